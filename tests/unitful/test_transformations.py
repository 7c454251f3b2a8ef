import astropy.units as u
import diffrax
import jax
import jax.numpy as jnp
import lineax
import numpy as np
import optax
import optimistix
import pytest
from astropy.constants import G
from jax import lax

import arrayviz as av
from tests.unitful.checks import check, q

M, KM = q(3, "m"), q(0.004, "km")


@jax.custom_jvp
def forward_rule(a, b):
    return a * a + b * b


# Deliberately not the true derivative, to show that the rule is the one in use.
forward_rule.defjvp(lambda p, t: (forward_rule(*p), p[1] * t[0] + 3 * p[0] * t[1]))


@jax.custom_vjp
def backward_rule(a, b):
    return a * a + b * b


backward_rule.defvjp(
    lambda a, b: (backward_rule(a, b), (a, b)), lambda r, g: (r[1] * g, 3 * r[0] * g)
)
ORDERS = {
    "inside": lambda f: av.unitful(jax.grad(f, (0, 1))),
    "outside": lambda f: av.grad(av.unitful(f), (0, 1)),
    "compiled": lambda f: jax.jit(av.grad(av.unitful(jax.jit(f)), (0, 1))),
}


@pytest.mark.parametrize("gradient", ORDERS.values(), ids=ORDERS)
@pytest.mark.parametrize(
    ("function", "expected", "unit"),
    [
        (forward_rule, (4, 9), "m"),
        (backward_rule, (4, 9), "m"),
        (jnp.hypot, (0.6, 0.8), ""),
        (lambda a, b: (a + b) ** 1.5, [1.5 * 7**0.5] * 2, "m(1/2)"),
        (lambda a, b: lax.fori_loop(0, 2, lambda i, s: s + a * b + a * a, 0.0), (20, 6), "m"),
        (lambda a, b: jnp.linalg.solve(jnp.eye(2) * (a + b), jnp.ones(2))[0], [-1 / 49] * 2, "m-2"),
    ],
)
def test_gradients(gradient, function, expected, unit):
    for result, value in zip(gradient(function)(M, KM), expected, strict=True):
        check(result, value, unit)


def test_second_derivatives_and_degrees():
    check(av.unitful(jax.hessian(lambda x: x**3))(M), 18, "m")
    check(av.hessian(av.unitful(jnp.hypot))(M, KM), 16 / 125, "1/m")
    slope = av.unitful(jax.grad(lambda x: jnp.sin(jnp.radians(x))))(q(60, "deg"))
    check(slope, 0.5, "")


def test_vmap_on_either_side():
    near, far = q([1, 2], "m"), q([1, 2], "km")
    for function in (jax.vmap(av.unitful(jnp.add)), av.unitful(jax.vmap(jnp.add))):
        check(function(near, far), [1001, 2002], "m")


def test_shard_map(run):
    mesh = jax.make_mesh((4,), "i", (jax.sharding.AxisType.Auto,))
    total = jax.shard_map(
        lambda a, b: lax.psum(forward_rule(a, b) + a * b, "i"),
        mesh=mesh,
        in_specs=jax.P("i"),
        out_specs=jax.P(),
    )
    check(run(total, q([3] * 4, "m"), q([0.004] * 4, "km")), [4 * 37], "m2")


def test_custom_root():
    def newton(f, start):
        return lax.fori_loop(0, 9, lambda _, r: r - f(r) / (2 * r), start)

    def root(area, guess):
        return lax.custom_root(lambda r: r * r - area, guess, newton, lambda g, v: v / g(1.0))

    check(av.unitful(root)(M * M, KM), 3, "m")


def test_lineax_and_optimistix():
    def solve(matrix, vector):
        return lineax.linear_solve(lineax.MatrixLinearOperator(matrix), vector).value

    def root(area, guess):
        solver = optimistix.Newton(rtol=1e-5, atol=0.0)
        return optimistix.root_find(lambda r, _: r * r - area, solver, guess, throw=False).value

    check(av.unitful(solve)(q([[2, 1], [1, 3]], "h"), q([4, 7], "km")), [1, 2], "km/h")
    check(av.unitful(root)(M * M, KM), 3, "m")


def test_optax_clips_by_a_norm_with_a_unit():
    def clip(update, most):
        return optax.clip_by_global_norm(most).update(update, optax.EmptyState())[0]

    check(av.unitful(clip)(q([3, 4], "km"), q(50, "m")), [30, 40], "m")


def test_arguments_that_are_not_arrays_reach_the_function():
    @av.unitful
    def shape(parts, power, *, mode="sum", count=1):
        total = parts["a"] + parts["b"][0] if mode == "sum" else parts["a"]
        return {"value": jnp.tile(total**power, count), "mode": mode, "big": total > parts["a"]}

    parts = {"a": M, "b": [0.004 * u.km]}
    result = shape(parts, 2, count=2)
    check(result["value"], [49, 49], "m2")
    assert result["mode"] == "sum" and result["big"].dtype == bool
    check(shape(parts, 0.5, mode="first")["value"], [3**0.5], "m(1/2)")


def test_concrete_zeros_and_exponents_as_arguments():
    add = av.unitful(jnp.add)
    check(add(M, jnp.zeros(2)), [3, 3], "m")
    with pytest.raises(u.UnitsError):
        add(M, jnp.ones(2))
    check(av.unitful(jnp.power)(M, jnp.array(2.0)), 9, "m2")
    check(av.unitful(jnp.power)(M, jnp.array(3.0)), 27, "m3")


def test_closed_over_tracers_and_nesting():
    check(jax.jit(lambda a, b: av.unitful(lambda x: x + b)(a))(M, KM), 7, "m")
    check(av.grad(lambda b: av.unitful(lambda x: x * b)(M))(KM), 3, "m")
    check(av.unitful(lambda a: av.unitful(jnp.add)(a, KM) * a)(M), 21, "m2")


def kepler(mean_anomaly, e):
    def step(state):
        E, _ = state
        change = (E - e * jnp.sin(E) - mean_anomaly) / (1 - e * jnp.cos(E))
        return E - change, change

    start = (mean_anomaly, jnp.ones_like(mean_anomaly))
    return lax.while_loop(lambda state: jnp.abs(state[1]).max() > 1e-6, step, start)[0]


@pytest.mark.parametrize("unit", ["deg", "rad"])
def test_a_kepler_solver(run, unit):
    mean = [10, 60, 200] * u.deg
    E = run(kepler, q(mean.to_value(unit), unit), 0.3).to_value("rad")
    np.testing.assert_allclose(E - 0.3 * np.sin(E), mean.to_value("rad"), rtol=1e-5)


def n_body(r, v, m, dt, gravity):
    def acceleration(r):
        d = r[None] - r[:, None]
        distance = jnp.where(jnp.eye(len(m), dtype=bool), jnp.inf, jnp.linalg.norm(d, axis=-1))
        return gravity * jnp.sum(m[None, :, None] * d / distance[..., None] ** 3, axis=1)

    def step(state, _):
        r, v = state
        v = v + 0.5 * dt * acceleration(r)
        r = dt * v + r
        return (r, v + 0.5 * dt * acceleration(r)), r

    return lax.scan(step, (r, v), length=100)[1]


BODIES = (
    [[0, 0], [1, 0], [0, 5.2]] * u.AU,
    [[0, 0], [0, 29.8], [-13.1, 0]] * u.km / u.s,
    [1, 3e-6, 1e-3] * u.Msun,
    1 * u.d,
    G,
)


def check_n_body(result):
    with jax.enable_x64():
        expected = np.asarray(n_body(*(each.si.value for each in BODIES)))
    np.testing.assert_allclose(result.to_value("m"), expected, atol=1e-5 * u.AU.to("m"))


def test_an_n_body_integrator(run):
    check_n_body(run(n_body, *map(av.Quantity, BODIES)))


def test_an_n_body_integrator_in_si_and_float32():
    check_n_body(av.unitful(n_body)(*(each.si for each in BODIES)))


def pull(t, state, mass):
    r, v = state
    return v, -G * mass * r / jnp.linalg.norm(r) ** 3


SPEED = np.sqrt(G * u.Msun / u.AU).to_value("km/s")
PERIOD = (2 * np.pi * u.AU / (SPEED * u.km / u.s)).to_value("d")
START = (q([1, 0], "AU"), q([0, SPEED], "km/s"))


@pytest.mark.parametrize("atol", [None, (q(100, "km"), q(1, "cm/s"))])
def test_an_orbit_with_the_diffrax_adapter(atol):
    times = q([0, PERIOD / 4, PERIOD], "d")
    r, v = av.diffeqsolve(pull, START, times, 1 * u.Msun, rtol=1e-6, atol=atol)
    assert (r.unit, v.unit) == (u.AU, u.km / u.s)
    np.testing.assert_allclose(r.value, [[1, 0], [0, 1], [1, 0]], atol=1e-3)


@pytest.mark.parametrize("adaptive", [False, True])
def test_an_orbit_through_diffrax_itself(adaptive):
    @av.unitful
    def orbit(start, end, step, mass, atol):
        control = diffrax.PIDController(1e-6, atol) if adaptive else diffrax.ConstantStepSize()
        term, solver = diffrax.ODETerm(pull), diffrax.Tsit5()
        return diffrax.diffeqsolve(
            term, solver, 0.0, end, step, start, mass, stepsize_controller=control
        ).ys

    r, v = orbit(START, q(PERIOD / 4, "d"), q(24, "h"), 1 * u.Msun, 0.0)
    np.testing.assert_allclose(r.to_value("AU"), [[0, 1]], atol=1e-3)
    np.testing.assert_allclose(v.to_value("km/s"), [[-SPEED, 0]], atol=3e-2)


def test_a_gradient_from_outside_through_diffrax():
    def height(mass, start, end):
        term = diffrax.ODETerm(lambda t, state, _: (state[1], -G * mass / state[0] ** 2))
        state = start, 0 * start / end
        return diffrax.diffeqsolve(term, diffrax.Heun(), 0.0, end, end / 20, state).ys[0][0]

    slope = av.grad(av.unitful(height))(q(1, "Mearth"), q(7000, "km"), q(10, "s"))
    check(slope, -G.value / 7e6**2 * 50, "m/kg", rtol=1e-3)


def test_a_rate_in_the_wrong_unit_is_refused():
    with pytest.raises(u.UnitsError, match="not convertible"):
        av.diffeqsolve(lambda t, y, _: -y, M, q([0, 1], "s"))
