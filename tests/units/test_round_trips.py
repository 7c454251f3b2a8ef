"""A pending scale survives each way through JAX, on later calls as on the first."""

import astropy.units as u
import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from astropy.constants import c, h, m_e
from jax import lax
from jax.experimental import checkify

from arrayviz import Quantity

FORMULAS = [
    (lambda x: x * c**2, [1, 2] * u.kg),
    (lambda x: x.to("g"), [1e6, 2e6] * u.Msun),
    (lambda x: h**2 / (m_e * x**2), [1, 2] * u.nm),
]
identity = jax.jit(lambda y: y)


def then(first, second):
    return lambda x: second(first(x))


def sharded(f):
    mesh = jax.sharding.Mesh(jax.devices()[:2], ("i",))
    return jax.shard_map(f, mesh=mesh, in_specs=jax.P("i"), out_specs=jax.P("i"))


def with_rule(f):
    custom = jax.custom_jvp(f)
    custom.defjvp(lambda primals, tangents: jax.jvp(f, primals, tangents))
    return custom


WAYS = {
    "jit": jax.jit,
    "vmap of jit": lambda f: jax.vmap(jax.jit(f)),
    "into jit": lambda f: then(f, identity),
    "from jit into jit": lambda f: then(jax.jit(f), identity),
    "shard_map": sharded,
    "remat": jax.checkpoint,
    "custom_jvp": with_rule,
    "map": lambda f: lambda x: lax.map(f, x),
    "cond": lambda f: lambda x: lax.cond(True, f, f, x),
    "jvp": lambda f: lambda x: jax.jvp(f, (x,), (x,))[0],
    "vjp": lambda f: lambda x: jax.vjp(f, x)[0],
    "export": lambda f: lambda x: jax.export.export(jax.jit(f))(x).call(x),
    "checkify": lambda f: then(checkify.checkify(f), lambda pair: pair[1]),
    "filter_jit": eqx.filter_jit,
    "partition": lambda f: then(f, lambda y: eqx.combine(*eqx.partition(y, eqx.is_array))),
    "tree.map": lambda f: lambda x: jax.tree.map(lambda a, b: (a + b) / 2, f(x), f(x)),
}


@pytest.mark.parametrize("outer", [lambda f: f, jax.jit], ids=["eager", "jit"])
@pytest.mark.parametrize("way", WAYS)
def test_every_call_agrees_with_astropy(way, outer):
    for formula, first in FORMULAS:
        transformed = outer(WAYS[way](formula))
        for x in (first, first, 1.5 * first):
            result = transformed(Quantity(jnp.float32(x.value), x.unit)).to_astropy()
            np.testing.assert_allclose((result / formula(x)).to_value(""), 1, rtol=1e-5)
