import astropy.units as u
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from astropy.constants import G, c, h, k_B, m_e
from jax import lax
from jax.extend import core
from jax.scipy import linalg, stats

import arrayviz as av
from arrayviz.units.unitful import UnitError, control, primitives, registry
from tests.unitful.checks import check, q

M, KM, S = q([1, 2, 3], "m"), q([1, 2, 3], "km"), q(2, "s")
AB = q([18, 20], "mag(AB)")


def planck(nu, T):
    return 2 * h * nu**3 / c**2 / jnp.expm1(h * nu / (k_B * T))


def drift(r, v, dt):
    return lax.scan(lambda r, _: (v * dt + r, None), r, None, 3)[0]


def count_up(step, end):
    return lax.while_loop(lambda x: x < end, lambda x: x + step, 0.0)


def delayed(xs):
    return lax.scan(lambda pair, x: ((pair[1], x), None), (0.0, 0.0), xs)[0][0]


RIGHT = [
    (stats.norm.pdf, (q(1, "km"), q(900, "m"), q(100, "m")), 0.00241971, "1/m"),
    (jax.nn.relu, (q([-1, 2], "m"),), [0, 2], "m"),
    (jnp.interp, (q(1500, "m"), KM, q([1, 2, 3], "s")), 1.5, "s"),
    (jnp.hypot, (q(3, "m"), q(400, "cm")), 5, "m"),
    (optax.l2_loss, (q(1, "km"), q(990, "m")), 50, "m2"),
    (drift, (q(1, "km"), q(1, "m/s"), S), 1006, "m"),
    (lambda a, b: lax.cond(a > b, lambda: a, lambda: b), (M[0], KM[0]), 1, "km"),
    (lambda a, b: lax.switch(0, [lambda: a, lambda: b, lambda: 0 * a]), (M, KM), [1, 2, 3], "m"),
    (count_up, (q(300, "m"), KM[0]), 1.2, "km"),
    (delayed, (KM,), 2, "km"),
    (lambda r: lax.fori_loop(0, 3, lambda i, p: p * r[i], 1.0), (M / KM,), 1e-9, ""),
    (jax.checkpoint(jnp.add), (M, KM), [1001, 2002, 3003], "m"),
    (lambda x: jnp.empty(3).at[:].set(x) + jnp.array([0, np.inf, 0]), (M,), [1, np.inf, 3], "m"),
    (lambda x: x**1.5, (q([1, 4], "AU"),), [1, 8], "AU(3/2)"),
    (lambda x: x ** (1 / 3), (q(8, "m3"),), 2, "m"),
    (lambda a, b: jnp.exp(a / b), (M[0], KM[0]), 1.001001, ""),
    (jnp.floor_divide, (KM[0], q(300, "m")), 3, ""),
    (jnp.linalg.det, (jnp.eye(3) * S,), 8, "s3"),
    (jnp.deg2rad, (q(90, "deg"),), np.pi / 2, "rad"),
    (jnp.radians, (q(60, "arcmin"),), 1, "deg"),
    (lambda a, b: jnp.rad2deg(jnp.arctan2(a, b)), (KM[0], q(1000, "m")), 45, "deg"),
    (lambda x: x % (2 * jnp.pi), (q(450, "deg"),), 90, "deg"),
    (jnp.mean, (AB,), 19, "mag(AB)"),
    (jnp.std, (AB,), 1, "mag"),
    (jnp.add, (AB, q(0.3, "mag")), [18.3, 20.3], "mag(AB)"),
    (jnp.mean, (q([10, 20], "deg_C"),), 15, "deg_C"),
    (jnp.std, (q([10, 20], "deg_C"),), 5, "K"),
    (jnp.subtract, (q(30, "deg_C"), q(68, "deg_F")), 10, "K"),
    (jnp.add, (q(9, "deg_R"), q(20, "deg_C")), 25, "deg_C"),
    (jnp.interp, (q(1, "s"), q([0, 2], "s"), q([10, 20], "deg_C")), 15, "deg_C"),
    (planck, (q(600, "THz"), q(5772, "K")), 2.1850e-8, "W/(m2 Hz)"),
    (lambda a: h**2 / (2 * m_e * a**2), (q(1, "nm"),), 1.50412, "eV"),
    (jnp.percentile, (M, q(50, "%")), 2, "m"),
    (lambda x: jnp.heaviside(x - x[1], 0.5), (M,), [0, 0.5, 1], ""),
    (jnp.add, (q(1, "cm3"), q(0, "pc3")), 1, "cm3"),
    (jnp.square, (q([1e-10, 1e14], "m"),), [1e-20, 1e28], "m2"),
    (lambda x: jnp.minimum(x[0], x[1]) ** 2, (q([1e-3, 1e30], "m"),), 1e-6, "m2"),
]

REFUSED = [
    (lambda x: x + 1.0, M, "'m'.*bare number 1"),
    (lambda x: jnp.where(x > 0, x, 1.0), M, "bare number 1"),
    (lambda x: jnp.hypot(x, 5.0), M, "bare number 5"),
    (lambda x: jnp.interp(x, x, x, left=5.0), M, "bare number 5"),
    (lambda x: jnp.histogram(x, 2, range=(0, 5)), M, "not convertible"),
    (lambda x: x.at[9].get(mode="fill", fill_value=5.0), M, "bare number 5"),
    (lambda x: lax.fori_loop(0, 3, lambda i, p: p * x[i], 1.0), M, "carry starts as"),
    (lambda x: lax.cond(x[0] > 0, lambda: x, lambda: x * x), M, "one branch"),
    (lambda x: x ** (x / x), M, "exponent"),
    (lambda x: x.at[0].apply(jnp.square), M, "dimensionless"),
    (lambda x: x.astype(int), M, "depend on the unit"),
    (jnp.floor, M, "depend on the unit"),
    (jnp.round, M, "depend on the unit"),
    (jnp.log, M, "logarithm depends on the unit"),
    (lambda x: stats.norm.logpdf(x, x, x), M, "logarithm depends on the unit"),
    (stats.cauchy.cdf, M, "'m'"),
    (jnp.cumprod, M, "dimensionless"),
    (jax.nn.softmax, M, "dimensionless"),
    (jnp.sin, M, "angle"),
    (lambda x: linalg.lu_factor(jnp.diag(x)), M, "packed LU"),
    (lambda x: jnp.tril(linalg.lu_factor(jnp.diag(x))[0]), M, "packed LU"),
    (lambda x: x % 360, q(450, "deg"), "'deg'"),
    (lambda x: x + 1 * u.rad / u.s, q(1, "Hz"), "'Hz'"),
    (lambda x: x > 1 * u.K, q(20, "deg_C"), "'deg_C'"),
    (jnp.sum, AB, "mag"),
    (lambda x: x.at[0].add(x[1]), AB, "logarithmic"),
    (lambda x: 0 - x, AB, "mag"),
    (lambda x: x * x, AB, "logarithmic"),
]


@pytest.mark.parametrize(("function", "args", "value", "unit"), RIGHT)
def test_right_answers(run, function, args, value, unit):
    check(run(function, *args), value, unit, rtol=5e-5)


@pytest.mark.parametrize(("function", "argument", "message"), REFUSED)
def test_refusals(run, function, argument, message):
    with pytest.raises(UnitError, match=message):
        run(function, argument)


def test_concrete_arguments_are_kept_in_range():
    check(av.unitful(lambda p: (p * 3e8) ** 2)(q(5e-22, "m")), 2.25e-26, "m2")
    check(av.unitful(lambda x: x * x * x * x * x)(q(4e9, "m")), 4e9**5, "m5")
    check(av.unitful(lambda p: (p * c) ** 2)(q(5.344286e-22, "kg m/s")), 1, "MeV2")
    for value in (2.0, 2e25):
        check(av.unitful(jnp.square)(q(np.full(20_000, value), "m")), value**2, "m2")
    force = av.unitful(lambda a, b, r: a * b * G / r**2)
    check(force(q(2e30, "kg"), q(6e24, "kg"), q(1.5e11, "m")), G.value * 12e54 / 2.25e22, "N")
    check(av.unitful(planck)(q(6e14, "Hz"), q(5772, "K")), 2.1850e-8, "W/(m2 Hz)", 5e-5)
    check(av.unitful(jnp.interp)(1.5e-15 * M[0], 1e-15 * M, KM), 1.5, "km")


def test_a_mismatch_shows_the_line_and_where_each_unit_came_from():
    def fall(height, speed, time):
        rate = speed / time
        return 2 * (height["top"] + rate)

    with pytest.raises(u.UnitConversionError) as raised:
        av.unitful(fall)({"top": M}, KM / S, time=S)
    line = fall.__code__.co_firstlineno
    reason, source, carets, first, second = str(raised.value).splitlines()
    assert "'m' (length) and 'km / s2' (acceleration)" in reason
    assert source.startswith(f"test_rules.py:{line + 2}")
    assert source[carets.index("^") : len(carets)] == 'height["top"] + rate'
    assert first.endswith("the argument height['top']")
    assert second.endswith(f"speed / time at test_rules.py:{line + 1}")


def test_a_users_function_does_not_get_the_rule_of_its_namesake():
    @jax.jit
    def hypot(x):
        return jnp.maximum(x, 1.0)

    @jax.jit
    def deg2rad(x):
        return 2 * x

    with pytest.raises(UnitError):
        av.unitful(hypot)(M)
    check(av.unitful(deg2rad)(M), [2, 4, 6], "m")


def test_every_public_primitive_is_classified():
    modules = (core.primitives, lax, lax.linalg)
    found = [value for module in modules for value in vars(module).values()]
    names = {each.name for each in found if isinstance(each, core.Primitive)}
    assert len(names) > 150
    assert not names - primitives.FAMILIES.keys() - control.FAMILIES.keys()


def test_a_primitive_without_a_rule_and_with_one(monkeypatch):
    monkeypatch.setattr(registry, "REGISTERED", {})
    area_p = core.Primitive("area")
    area_p.def_abstract_eval(lambda a, b: a)
    jax.interpreters.mlir.register_lowering(
        area_p, jax.interpreters.mlir.lower_fun(jnp.multiply, multiple_results=False)
    )
    area = av.unitful(lambda a, b: area_p.bind(a, b))
    check(area(M / KM, KM / M), 1, "")
    with pytest.raises(UnitError, match="primitive area has no unit rule"):
        area(M, KM)
    av.unitful.register(area_p)(lambda a, b: a * b)
    check(area(M, KM), [1e3, 4e3, 9e3], "m2")
    av.unitful.register(area_p)(lambda a, b: ((u.cm, u.cm), u.cm**2))
    assert area(M, KM).unit == u.cm**2
    check(area(M, KM), [1e3, 4e3, 9e3], "m2")
    with pytest.raises(UnitError, match="'s'"):
        area(M, M / M * S)
