import astropy.units as u
import jax.numpy as jnp
import numpy as np

import arrayviz as av


def q(value, unit):
    return av.Quantity(jnp.asarray(value, float), unit)


def check(result, value, unit, rtol=1e-5):
    """In float64 on the host, so that the comparison has no range of its own."""
    actual = u.Quantity(result.to_astropy(), dtype=float, subok=True).to_value(unit)
    np.testing.assert_allclose(actual, value, rtol=rtol)
