import astropy.constants
import astropy.units as u
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.extend.core import jaxpr_as_fun

import arrayviz as av
from arrayviz.trace.program import TraceError, explain_expression, program_of
from arrayviz.trace.promotion import answer

METRES = av.Quantity(jnp.ones(3), "m")
KILOMETRES = av.Quantity(jnp.ones(3), "km")
SECONDS = av.Quantity(jnp.ones(3, "float16"), "s")


def speed(near, far, time):
    return (near + far) / time * 2


def summary(program):
    return [(each.primitive, each.role, each.unit) for each in program.equations]


@pytest.mark.parametrize("far", [KILOMETRES, np.ones(3) * u.km], ids=["ours", "astropy"])
def test_conversions_are_marked_and_every_value_has_a_unit(far):
    program = av.explain(speed, METRES, far, SECONDS)
    assert summary(program) == [
        ("mul", "unit conversion", "m"),
        ("add", None, "m"),
        ("convert_element_type", "implicit cast", "s"),
        ("div", None, "m / s"),
        ("mul", None, "m / s"),
    ]
    assert program.equations[0].source == "near + far"
    assert "(near: f32[3] m, far: f32[3] km, time: f16[3] s) → f32[3] m / s" in repr(program)
    assert "stablehlo.multiply" in repr(program.lower("tpu"))


def test_quantities_in_expressions_and_bare_jaxprs():
    program = explain_expression("x * q.to('km')", {"x": jnp.ones(3), "q": np.ones(3) * u.m})
    assert summary(program) == [("div", "unit conversion", "km"), ("mul", None, "km")]
    bare = program_of(jax.make_jaxpr(speed)(METRES, KILOMETRES, SECONDS))
    assert bare.equations[0].role == "unit conversion"


def test_code_for_bare_arrays_is_explained_through_unitful():
    def length(near, far):
        return jax.lax.scan(lambda total, x: (total + jnp.sqrt(x * far[0]), None), 0.0, near)[0]

    for function in (length, av.unitful(length), jax.jit(av.unitful(length))):
        program = av.explain(function, METRES, KILOMETRES)
        units = {each.primitive: u.Unit(each.unit) for each in program.equations}
        assert units["mul"] == u.m * u.km
        assert units["scan"] == units["add"] == (u.m * u.km) ** 0.5


def test_the_conversions_of_unitful_are_marked():
    program = av.explain(av.unitful(lambda a, b: jnp.maximum(a, b)), METRES, KILOMETRES)
    assert summary(program) == [("convert_unit", "unit conversion", "m"), ("max", None, "m")]
    assert "convert_unit[×1000]" in repr(program)
    assert "stablehlo.multiply" in repr(program.lower("tpu"))


@pytest.mark.parametrize("text", ["x * (3 * u.m)", "(3 * u.m) * x", "jnp.abs(x * u.m)", "f(x)"])
def test_a_constant_keeps_its_unit(text):
    stretch = jax.jit(lambda x: x * (3 * u.m))
    with pytest.raises(u.UnitTypeError):
        stretch(jnp.ones(3))
    program = explain_expression(text, {"x": jnp.ones(3), "u": u, "jnp": jnp, "f": stretch})
    assert program.body.outputs[0].unit == program.equations[-1].unit == "m"


def test_a_bare_number_added_to_a_constant_is_shown_at_its_line():
    with pytest.raises(TraceError) as raised:
        av.explain(lambda x: x * astropy.constants.c + 1.0, jnp.ones(3))
    assert raised.value.failure.span.text == "x * astropy.constants.c + 1.0"


def test_work_on_bare_values_has_no_unit():
    program = av.explain(lambda q: jnp.exp(q.value) * 2, METRES)
    assert [each.unit for each in program.equations] == [None, None]


def test_a_cast_that_a_quantity_makes_is_implicit():
    program = av.explain(lambda a, b: a + b, METRES, KILOMETRES.astype("float16"))
    assert [each.role for each in program.equations] == ["implicit cast", "unit conversion", None]


def test_scalar_quantities_alone_are_inputs():
    program = av.explain(speed, av.Quantity(1.0, "m"), av.Quantity(2.0, "m"), av.Quantity(3.0, "s"))
    assert [each.unit for each in program.body.inputs] == ["m", "m", "s"]


def test_a_formula_with_a_constant_is_one_wide_equation():
    program = av.explain(lambda q: q * q * astropy.constants.h, METRES)
    assert summary(program)[-1] == ("wide", None, "m2 J s")
    (result,) = jaxpr_as_fun(program.jaxpr)(METRES.value)
    assert float(result[-1]) == pytest.approx(astropy.constants.h.value, rel=1e-5, abs=0)


def test_a_unit_mismatch_is_shown_at_its_line():
    with pytest.raises(TraceError) as raised:
        av.explain(speed, METRES, SECONDS, SECONDS)
    assert raised.value.failure.span.text == "near + far"
    assert "'m'" in str(raised.value) and "'s'" in str(raised.value)


@pytest.mark.parametrize("wrap", [lambda q: q, av.Quantity.to_astropy], ids=["ours", "astropy"])
def test_units_at_each_step(wrap):
    names = {"a": wrap(METRES), "b": wrap(KILOMETRES), "t": wrap(SECONDS)}
    trace = av.promotion("(a + b) / t", names)
    assert [(step.dtype, step.unit) for step in trace.steps] == [
        ("float32", "m"),
        ("float32", "m / s"),
    ]
    assert "km is converted to m" in trace.steps[0].reason
    assert trace.steps[0].values == "[1001.0, 1001.0, 1001.0]"
    assert not trace.hazards
    assert "Unit" in av.promotion("a + t", names).error


@pytest.mark.parametrize(
    "expression", ["a * h * h", "a * 1e60", "a * half", "half * half", "a.to('pc') ** 3", "a > a"]
)
def test_what_a_quantity_keeps_in_range_is_no_hazard(expression):
    names = {"a": METRES, "h": astropy.constants.h, "half": av.Quantity(0.5, "kg")}
    trace = av.promotion(expression, names)
    assert trace.dtype == str(eval(expression, names).dtype)
    assert not trace.hazards


def test_hazards_with_units():
    dates = av.Quantity(np.array([2460000.123456]), "d")
    names = {"dates": dates, "step": av.Quantity(jnp.ones(1), "d"), "t": SECONDS, "np": np}
    assert av.promotion("step + dates", names).hazards[0].x64
    assert av.promotion("t * np.sqrt(2)", names).hazards[0].kind == "half precision widened"


def test_inside_a_function_of_quantities():
    trace = av.promotion("speed(METRES, KILOMETRES, SECONDS)", globals())
    assert [(step.source, step.unit) for step in trace.steps] == [
        ("(near + far) / time", None),
        ("speed(METRES, KILOMETRES, SECONDS)", "m / s"),
    ]


def test_comparison_and_result_type_keep_units():
    columns = answer("METRES + KILOMETRES", globals(), compare=True).columns
    for title in ("JAX, x64 on", "NumPy"):
        step = columns[title].steps[-1]
        assert (step.unit, step.values) == ("m", "[1001.0, 1001.0, 1001.0]")
    assert av.result_type(SECONDS, av.Quantity(2.0, "m")) == np.float16
