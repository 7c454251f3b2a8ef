"""Changing the units of the arguments never changes the physical result."""

import zlib

import astropy.units as u
import jax
import jax.numpy as jnp
import jax.scipy as jsp
import numpy as np
import pytest

import arrayviz as av
from tests.unitful.functions import ANGLE, CASES

NAMES = {"jax": jax, "jnp": jnp, "jsp": jsp, "lax": jax.lax}
LENGTHS = [u.m, u.km, u.cm, u.AU, u.nm, u.imperial.ft]
CHOICES = {
    **dict.fromkeys("xyABSab", LENGTHS),
    "t": [u.s, u.h, u.ms, u.yr],
    "w": [u.deg, u.arcmin, u.rad],
    "r": [u.m / u.km, u.percent, u.km / u.cm],
}


def arguments(random):
    """Quantities in SI."""
    root = random.normal(size=(4, 4))
    lengths = {
        **{name: random.uniform(1, 3, 4) for name in "xy"},
        **{name: random.normal(size=(4, 4)) for name in "AB"},
        "S": root @ root.T + 4 * np.eye(4),
        "a": random.uniform(1.2, 1.6),
        "b": random.uniform(2, 2.6),
    }
    return {
        **{name: value * u.m for name, value in lengths.items()},
        "t": random.uniform(1, 3, 4) * u.s,
        "w": random.uniform(0, 1.4, 4) * u.rad,
        "r": random.uniform(0.05, 0.95, 4) * u.one,
    }


def test_there_are_enough_functions():
    assert sum(text.startswith(("jnp.", "jsp.")) for text in CASES) >= 250


@pytest.mark.parametrize("text", CASES)
def test_the_result_is_that_of_bare_si_values(text):
    random = np.random.default_rng(zlib.crc32(text.encode()))
    code = compile(text, "<case>", "eval")
    given = arguments(random)
    pick = {name: CHOICES[name][random.integers(len(CHOICES[name]))] for name in given}

    def function(values):
        return eval(code, {**NAMES, **values, "key": jax.random.key(0)})

    def both(bare, quantities):
        return function(bare), av.unitful(function)(quantities)

    with jax.enable_x64():
        bare = {name: q.value for name, q in given.items()}
        quantities = {name: av.Quantity(q.to(pick[name])) for name, q in given.items()}
        lowered = jax.jit(both).lower(bare, quantities)
        expected, result = lowered.compile({"xla_backend_optimization_level": 0})(bare, quantities)
        unit = CASES[text]
        if unit is not None:
            result = result.to_value(u.rad if unit is ANGLE else u.m ** unit[0] * u.s ** unit[1])
        assert isinstance(result, jax.Array)
        np.testing.assert_allclose(result, expected, rtol=1e-7, atol=1e-11)
