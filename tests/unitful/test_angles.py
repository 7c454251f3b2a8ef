"""Code that converts its angles by multiplying with a number."""

import astropy.units as u
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.numpy import deg2rad, pi, rad2deg, sin

import arrayviz as av
from arrayviz.units.unitful import UnitError
from tests.unitful.checks import check, q

ANGLE = 30 * u.deg
TO_RADIANS = [
    lambda x: x * pi / 180,
    lambda x: x / 180 * pi,
    lambda x: pi / 180 * x,
    lambda x: x / 57.29578,
    lambda x: 2 * pi * x / 360,
    lambda x: 0.37 * x * 3.14159 / 180 / 0.37,
    lambda x: 2 * (x * pi / 360),
    lambda x: x * deg2rad(1.0),
    lambda x: jax.jit(lambda y: y * pi)(x) / 180,
    lambda x: jnp.dot(x, pi / 180),
    lambda x: x / 206265,
    jnp.radians,
]


@pytest.mark.parametrize("unit", ["deg", "rad", "arcsec"])
@pytest.mark.parametrize("convert", TO_RADIANS)
def test_a_conversion_keeps_the_angle_whatever_its_unit(convert, unit):
    angle, sine = av.unitful(lambda x: (convert(x), sin(convert(x))))(q(ANGLE.to_value(unit), unit))
    assert angle.unit == u.rad
    check(angle, 30, "deg")
    check(sine, 0.5, "")


@pytest.mark.parametrize(
    ("function", "argument", "value", "unit"),
    [
        (lambda x: jnp.arctan2(x, x) * 180 / pi, q(2, "km"), 45, "deg"),
        (lambda x: x * 180 / pi * 3600, q(pi / 6, "rad"), 108000, "arcsec"),
        (lambda x: rad2deg(x) * 3600, q(pi / 6, "rad"), 108000, "arcsec"),
        (lambda x: deg2rad(x) / 3600, q(108000, "arcsec"), pi / 6, "rad"),
        (lambda x: x * pi / 180 / 60, q(1800, "arcmin"), pi / 6, "rad"),
        (lambda x: x * pi / 180, q(30, "deg/s"), pi / 6, "rad / s"),
        (lambda x: x * x * (pi / 180) ** 2, q(30, "deg"), (pi / 6) ** 2, "rad2"),
        (lambda x: jnp.asarray(2 * u.km) * pi / 180 * x, q(30, "deg"), pi / 3, "km rad"),
        (lambda x: jnp.exp(1j * pi / 180 * x).imag, q(30, "deg"), 0.5, ""),
        (lambda x: x + 0.1 * sin(x) * 180 / pi, q(30, "deg"), 30 + 9 / pi, "deg"),
        (lambda x: jnp.angle(x + 1j * x, deg=True), q(2, "V"), 45, "deg"),
        # These are only products.
        (lambda x: pi * x**2, q(2, "deg"), 4 * pi, "deg2"),
        (lambda x: 2 * pi * x, q(2, "deg"), 4 * pi, "deg"),
        (lambda x: x * pi / 180, q(2, "km"), pi / 90, "km"),
        (lambda x: x - 1e-3 * x, q(2, "mas"), 1.998, "mas"),
        (lambda x: x * 1000, q(2, "arcsec"), 2000, "arcsec"),
        (jnp.mean, q(np.ones(60), "arcmin"), 1, "arcmin"),
        (lambda x: x.sum() / len(x), q(np.ones(3600), "arcsec"), 1, "arcsec"),
        (lambda x: x * av.Quantity(60, ""), q(2, "deg"), 120, "deg"),
    ],
)
def test_results_and_their_units(run, function, argument, value, unit):
    result = run(function, argument)
    assert result.unit == u.Unit(unit)
    check(result, value, unit)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x * 3.14 / 180,
        lambda x: x * 60,
        lambda x: x * 3600,
        lambda x: 0.37 * pi / 180 * x,
        lambda x: jnp.arange(3.0) * pi / 180 * x,
        jax.grad(lambda x: sin(x * pi / 180)),
        jax.jacfwd(jax.jit(lambda x: sin(x * pi / 180))),
    ],
)
def test_what_is_in_doubt_is_refused_at_its_line(function):
    with pytest.raises(UnitError, match=r"(?s)conversion from deg.*test_angles.py"):
        av.unitful(function)(q(30, "deg"))


@pytest.mark.parametrize(
    ("function", "angle"),
    [
        (lambda ra: sin(deg2rad(ra * 15)), q(6, "hourangle")),
        (lambda ra: sin(deg2rad(ra) * 15), q(6, "hourangle")),
        (lambda a: sin(a * 0.0175), q(30, "deg")),
        (lambda a: jnp.tan(jnp.where(a > 0, a / 57.0, a) + a), q(30, "deg")),
        (lambda a: jnp.exp(0.0175j * a), q(30, "deg")),
        (lambda a: sin(jax.lax.fori_loop(0, 1, lambda _, x: x * 0.0175, a)), q(30, "deg")),
        (lambda a: sin(a * 4.85e-6), q(30, "arcsec")),
    ],
)
def test_any_other_factor_before_a_trigonometric_function_is_refused(function, angle):
    with pytest.raises(UnitError, match=r"(?s)may or may not be a conversion.*test_angles.py"):
        av.unitful(function)(angle)


@pytest.mark.parametrize(
    ("function", "angle", "degrees"),
    [
        (lambda ra: sin(ra * 15 * pi / 180), q(2, "hourangle"), 30),
        (lambda ra: sin(ra * pi / 12), q(2, "hourangle"), 30),
        (lambda a: sin(2 * a), q(15, "deg"), 30),
        (lambda a: sin(3 * a / 4), q(40, "deg"), 30),
        (lambda a: sin(0.5 * (a + a)), q(2, "hourangle"), 30),
        (lambda a: sin(0.37 * deg2rad(a)), q(100, "deg"), 37),
        (lambda a: sin(0.0175 * a), q(30, "rad"), np.degrees(0.525)),
        (lambda a: sin(a * av.Quantity(15, "")), q(2, "deg"), 30),
    ],
)
def test_factors_that_cannot_be_conversions(function, angle, degrees):
    check(av.unitful(function)(angle), np.sin(np.radians(degrees)), "")


def test_a_derivative_from_outside():
    slope = av.grad(av.unitful(lambda x: sin(x * pi / 180)))(q(60, "deg"))
    check(slope, 0.5, "1/rad")
