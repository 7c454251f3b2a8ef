"""Random expressions over random units, against astropy in float64."""

import random

import astropy.units as u
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from astropy import constants

import arrayviz as av
from arrayviz import Quantity

KINDS = [
    ["m", "km", "nm", "Angstrom", "AU", "pc", "Gpc", "fm"],
    ["s", "ms", "fs", "yr", "Gyr"],
    ["kg", "g", "solMass", "u", "earthMass"],
    ["J", "erg", "eV", "TeV", "foe"],
    ["Jy", "W/(m2 Hz)", "erg/(s cm2 Hz)"],
    ["K", "mK"],
]
CONSTANTS = ["c", "h", "G", "k_B", "m_e", "M_sun", "L_sun", "sigma_T", "N_A"]
UNARY = [
    "({}) ** 2", "np.sqrt({})", "np.cbrt({})", "({}) ** -1.5", "1 / ({})", "({}).si", "({}).cgs",
    "({}) * 3e-25", "7e31 * ({})", "np.cumsum({})", "np.linalg.norm({}) * ones", "({})[::-1]",
    "abs(-({}))",
]  # fmt: skip
ALIKE = ["({}) + ({})", "np.hypot({}, {})", "np.maximum({}, {})", "np.where(mask, {}, {})"]
NAMES = {"np": np, "ones": np.ones(3), "mask": np.array([True, False, True]), **vars(constants)}


def expression(rng, inputs, depth):
    """Source text whose value is a positive array, so that no digits cancel."""
    if depth == 0:
        name = f"x{len(inputs)}"
        values = np.float32([rng.uniform(1, 9) for _ in range(3)]) * 10.0 ** rng.randint(-2, 2)
        inputs[name] = values.astype(float) * u.Unit(rng.choice(rng.choice(KINDS)))
        return name
    first, choice = expression(rng, inputs, depth - 1), rng.random()
    if choice < 0.3:
        return rng.choice(UNARY).format(first)
    if choice < 0.55:
        form = rng.choice(["({}) * {}", "({}) / {}", "{1} * ({0})", "{1} / ({0})"])
        return form.format(first, rng.choice(CONSTANTS))
    if choice < 0.8:
        return f"({first}) {rng.choice('*/')} ({expression(rng, inputs, rng.randrange(depth))})"
    # The same dimensions, through other units and other constants.
    other = rng.choice(["(({}) * {k} * 2.5 / {k}).si", "(({}) / {k}).cgs * {k}"])
    other = other.format(first, k=rng.choice(CONSTANTS))
    return rng.choice(ALIKE).format(*rng.sample([first, other], 2))


def example(seed):
    rng, inputs = random.Random(seed), {}
    source = expression(rng, inputs, rng.randint(2, 4))
    try:
        with np.errstate(all="raise"):
            expected = eval(source, {**NAMES, **inputs})
    except (ArithmeticError, u.UnitsError):
        return example(seed + 10**6)
    if not 1e-140 < expected.value.min() < 1e140:
        return example(seed + 10**6)
    return source, inputs, expected


@pytest.mark.parametrize("seed", range(60))
def test_expression_matches_astropy(seed):
    source, inputs, expected = example(seed)

    def evaluate(arguments):
        return eval(source, {**NAMES, **arguments})

    host = {name: Quantity(value) for name, value in inputs.items()}
    device = {name: Quantity(jnp.asarray(q.value), q.unit) for name, q in inputs.items()}
    for how, function, arguments in (
        ("host", evaluate, host),
        ("eager", evaluate, device),
        ("av.jit", av.jit(evaluate), device),
    ):
        result = function(arguments).to_astropy()
        assert result.unit == expected.unit, source
        tolerance = 1e-12 if how == "host" else 1e-5
        np.testing.assert_allclose(result.value, expected.value, tolerance, err_msg=how + source)


@pytest.mark.parametrize("dtype", [jnp.float16, jnp.bfloat16, jnp.float32])
def test_conversion_keeps_every_representable_answer(dtype):
    rng, info = random.Random(1), jnp.finfo(dtype)
    decades = np.log10([float(info.tiny) * 20, float(info.max) / 20])
    for _ in range(25):
        # Input and answer anywhere in the range, so the factor may be far outside it.
        value, answer = (float(dtype(10 ** rng.uniform(*decades))) for _ in range(2))
        unit = u.Unit(value / answer * u.m)
        q, zero = Quantity(jnp.asarray(value, dtype), "m"), Quantity(jnp.zeros((), dtype), unit)

        def routes(q, zero, unit=unit, factor=answer / value):
            converted = q.to(unit)
            return converted, zero + q, converted + zero, q * factor, np.stack([zero, q])[1]

        for result in (*routes(q, zero), *jax.jit(routes)(q, zero)):
            assert result.dtype == dtype
            assert float(result.value) == pytest.approx(answer, rel=3 * float(info.eps), abs=0)
        assert q > zero
        assert jax.jit(lambda q, zero: zero < q)(q, zero)
