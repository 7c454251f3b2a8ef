"""Where a program converts, and that the place never changes the result."""

import astropy.units as u
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from astropy.constants import G
from jax import lax

import arrayviz as av
from arrayviz.jaxprs import compat
from tests.unitful.checks import check, q

VALUES = np.linspace(1, 2, 8)


def energy(near, far, time):
    velocity = (far - near) / time
    return jnp.sum(0.5 * velocity**2 + jnp.sqrt(near * near + far * far) * velocity[0] / time)


def relaxation(near, far, time):
    for _ in range(30):
        near = near + 0.1 * (far - near) * (time / time[0])
    return near


def drift(r, v, dt):
    return lax.scan(lambda r, _: (v * dt[0] + r, None), r, length=50)[0]


def array_conversions(jaxpr, turns=1):
    """How often a whole array is multiplied by a factor, with a loop's body counted each turn."""
    count = 0
    for equation in compat.opened(jaxpr).eqns:
        if equation.primitive.name == "convert_unit" and equation.outvars[0].aval.shape:
            count += turns
        for body in compat.sub_jaxprs(equation.params):
            count += array_conversions(body.jaxpr, turns * equation.params.get("length", 1))
    return count


@pytest.mark.parametrize(
    ("function", "units", "count", "unit"),
    [
        (relaxation, ("m", "km", "s"), 60, "m"),
        # Once a turn, and never the carry.
        (drift, ("km", "m/s", "h"), 50, "km"),
        (lambda a, b: a * b, ("m", "km"), 0, "m km"),
        (lambda a, b: a + b, ("km", "m"), 1, "km"),
        (lambda a, b: a + b.sum(), ("km", "m"), 0, "km"),
        (lambda a, b: jnp.minimum(a, b) + jnp.maximum(a, b) - b, ("m", "km"), 1, "m"),
    ],
)
def test_the_number_of_conversions(run, function, units, count, unit):
    arguments = [q(VALUES + i, each) for i, each in enumerate(units)]
    assert array_conversions(jax.make_jaxpr(av.unitful(function))(*arguments)) == count
    result = run(function, *arguments)
    assert result.unit == u.Unit(unit)
    bare = function(*(each.to_astropy().decompose().value for each in arguments))
    check(result, bare, result.unit / result.unit.decompose().scale)


def test_a_constant_in_a_loop():
    def kick(v, m, r, dt):
        return lax.scan(lambda v, _: (G * m / r**2 * dt + v, None), v, length=5)[0]

    arguments = [q(VALUES, unit) for unit in ("km/s", "Mearth", "Rearth", "s")]
    step = (G * u.Mearth / u.Rearth**2).si.value
    check(jax.jit(av.unitful(kick))(*arguments), VALUES * 1e3 + 5 * step, "m/s")


def test_an_argument_that_is_returned_keeps_every_bit(run):
    arguments = q(VALUES, "ft"), q(VALUES / 7, "km"), q(VALUES, "s")
    _, far = run(lambda near, far, time: (relaxation(near, far, time), far), *arguments)
    np.testing.assert_array_equal(far.value, arguments[1].value)


def test_arguments_are_not_converted_where_a_power_would_leave_the_range():
    def function(near, far):
        return near + far + (far - near) + (near - far), far**6

    check(jax.jit(av.unitful(function))(q(1, "m"), q(1e5, "km"))[1], 1e30, "km6")


def test_the_default_tolerance_stays_in_the_unit_of_the_comparison(run):
    def function(near, far, time):
        return relaxation(near, far, time), jnp.isclose(far * 1e-9, far * 2e-9)

    assert run(function, q(VALUES, "m"), q(VALUES, "km"), q(VALUES, "s"))[1].all()


def test_the_units_of_a_converted_program_can_be_read():
    program = av.explain(av.unitful(energy), q(VALUES, "m"), q(VALUES, "km"), q(VALUES, "s"))
    marked = [each.unit for each in program.equations if each.role == "unit conversion"]
    assert marked == ["km", "m2", "km2 / s2"]
    assert all(each.unit for each in program.equations)


STEPS = [
    lambda x, y, v, t: (0.3 * x + y / 2, y, v, t),
    lambda x, y, v, t: (x, v * t / 4 + y, v, t),
    lambda x, y, v, t: (x, y, jnp.hypot(v, 2 * x / t), t),
    lambda x, y, v, t: (x, jnp.maximum(jnp.sqrt(x * y), y / 3), v, t),
    lambda x, y, v, t: (x, y, v, t + jnp.mean(x) / v),
    lambda x, y, v, t: (x * jnp.exp(-y / (y + v * t)), y, v, t),
    lambda x, y, v, t: (x, y, v, t * (1 + jnp.tanh(jnp.log(x) - jnp.log(y)) / 2)),
    lambda x, y, v, t: (lax.fori_loop(0, 3, lambda _, s: 0.1 * v * t + s, x), y, v, t),
    lambda x, y, v, t: (lax.cond(t.sum() > 0, lambda: y * 2, lambda: x), x, v, t),
]


@pytest.mark.parametrize("seed", range(12))
def test_random_programs_give_the_result_of_bare_si_values(seed):
    random = np.random.default_rng(seed)
    steps = random.choice(STEPS, 6)
    lengths = ["m", "km", "cm", "ft"]
    units = [
        random.choice(each) for each in (lengths, lengths, ["km/h", "m/s"], ["s", "min", "ms"])
    ]
    bare = [jnp.asarray(random.uniform(1, 2, 4), float) for _ in units]
    si = ("m", "m", "m/s", "s")

    def function(*state):
        for step in steps:
            state = step(*state)
        return state

    given = [av.Quantity(*pair).to(unit) for *pair, unit in zip(bare, si, units, strict=True)]
    results = jax.jit(av.unitful(function))(*given)
    for result, expected, unit in zip(results, jax.jit(function)(*bare), si, strict=True):
        check(result, expected, unit, rtol=5e-5)
