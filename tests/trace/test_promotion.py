import ast
import gc
import itertools
import tracemalloc
import warnings
import weakref

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import arrayviz as av

RAISES = None
WRAP, DIGITS, OVERFLOW = "wrap-around", "lost digits", "overflow"
HALF, ORDER = "half precision widened", "depends on order"

# For JAX, NumPy and torch: the dtype, then the first value and the hazard if they matter.
CASES = {
    "i8(1) + 1.0 + f16(1)": [["float16"], ["float64", 3, ORDER], ["float32", 3, ORDER]],
    "i8(1) + f16(1) + 1.0": [["float16"]] * 3,
    "(i8(1) + u8(1)) + f16(1)": [["float16"], ["float32", 3, ORDER], ["float16"]],
    "(i8(1) + f16(1)) + u8(1)": [["float16"]] * 3,
    "i32(16777217) + f32(0)": [
        ["float32", 16777216, DIGITS],
        ["float64", 16777217],
        ["float32", 16777216, DIGITS],
    ],
    "i32(100000) + f16(0)": [
        ["float16", np.inf, OVERFLOW],
        ["float64"],
        ["float16", np.inf, OVERFLOW],
    ],
    "u32(4e9) + i32(0)": [["int32", -294967296, WRAP], ["int64"], RAISES],
    "i8(1) + 1000": [["int8", -23, WRAP], RAISES, ["int8", -23, WRAP]],
    "u8(232) == 1000": [["bool", True, WRAP], ["bool", False], ["bool", True, WRAP]],
    "i8(100) + scalar(1000)": [["int32", 1100], ["int64", 1100], ["int8", 76, WRAP]],
    "f16(1) * 2.0": [["float16"]] * 3,
    "f16(0) * np.sqrt(2)": [["float32", 0, HALF], ["float64", 0, HALF], ["float16"]],
    "xp.sqrt(i8(4))": [["float32"], ["float16"], ["float32"]],
}


def kinds(trace):
    return [hazard.kind for hazard in trace.hazards]


def really(expression, names):
    with warnings.catch_warnings(action="ignore"):
        return eval(expression, dict(names))


def dtype_name(value):
    return str(value.dtype).removeprefix("torch.")


@pytest.mark.parametrize("expression", CASES)
def test_known_cases(expression, library, names):
    expected = CASES[expression][["jax", "numpy", "torch"].index(library)]
    trace = av.promotion(expression, names)
    if expected is RAISES:
        with pytest.raises(Exception) as raised:
            really(expression, names)
        assert trace.steps[-1].error == f"{raised.type.__name__}: {raised.value}"
        return
    real = really(expression, names)
    assert trace.steps[-1].dtype == expected[0] == dtype_name(real)
    assert expected[1:2] in ([], [real[0].item()])
    assert kinds(trace) == expected[2:]
    for step in trace.steps:
        assert step.dtype == dtype_name(really(step.source, names))
        assert step.reason.endswith(".")
    assert all(hazard.fix for hazard in trace.hazards)


@pytest.mark.parametrize(
    ("expression", "dtype", "values", "kind"),
    [
        ("jnp.asarray(np.array([2**40 + 1]))", "int32", "[1]", WRAP),
        ("jnp.asarray(np.array([2460000.123456]))", "float32", "[2460000.0]", DIGITS),
        ("jnp.array([2460000.123456])", "float32", "[2460000.0]", DIGITS),
        ("jnp.zeros(1) + np.array([2**40 + 1])", "float32", "[1.0]", WRAP),
        ("jnp.ones(1).astype('float64')", "float32", "[1.0]", "narrowed"),
        ("jnp.zeros(1).at[0].add(np.float64(2460000.1))", "float32", "[2460000.0]", DIGITS),
        ("jnp.sin(np.array([1e300]))", "float32", "[nan]", OVERFLOW),
        ("jnp.asarray(1 + np.arange(2) * 1e-10)", "float32", "[1.0, 1.0]", DIGITS),
        ("jnp.array([1 + 1e-10], jnp.float64)", "float32", "[1.0]", DIGITS),
    ],
)
def test_narrowing_for_x64(expression, dtype, values, kind):
    step = av.promotion(expression, {"jnp": jnp, "np": np}).steps[-1]
    assert (step.dtype, step.values) == (dtype, values)
    (hazard,) = step.hazards
    assert (hazard.kind, hazard.x64) == (kind, True)
    assert "jax_enable_x64" in hazard.fix
    with jax.enable_x64(True):
        assert not av.promotion(expression, {"jnp": jnp, "np": np}).hazards


@pytest.mark.parametrize(
    ("expression", "kind"),
    [
        ("i8(100) + i8(100)", WRAP),
        ("u8(1) - u8(2)", WRAP),
        ("i32(100000) * i32(100000)", WRAP),
        ("i16(200) ** 2", WRAP),
        ("-i8(-128)", WRAP),
        ("abs(i8(-128))", WRAP),
        ("i8(1) << 7", WRAP),
        ("i8(100, 100) @ i8(1, 1)", WRAP),
        ("xp.multiply(u8(16), u8(16))", WRAP),
        ("xp.sum(i8(100, 100), dtype=xp.int8)", WRAP),
        ("xp.asarray(i32(300), dtype=xp.uint8)", WRAP),
        ("f16(300) * f16(300)", OVERFLOW),
        ("xp.exp(f16(12))", OVERFLOW),
        ("f32(1e30) * f32(1e30)", OVERFLOW),
        ("xp.sum(f16(60000, 60000))", OVERFLOW),
        ("xp.asarray(f32(1e6), dtype=xp.float16)", OVERFLOW),
        ("xp.asarray(f32(1e6), dtype=xp.int16)", OVERFLOW),
        ("xp.asarray(i32(2049), dtype=xp.float16)", DIGITS),
        ("f16(0) + 1e-10", "underflow"),
        ("f32(1e-30) * f32(1e-30)", "underflow"),
        ("f32(0) + 2460000.123456", DIGITS),
        ("xp.diff(u8(5, 3), axis=0)", WRAP),
        ("xp.einsum('i,i', i8(100, 100), i8(1, 1))", WRAP),
        ("xp.kron(i8(100), i8(2))", WRAP),
        ("xp.nansum(f16(60000, 60000))", OVERFLOW),
        ("xp.linalg.det(f32(1e30, 0, 0, 1e30).reshape(2, 2))", OVERFLOW),
        ("xp.arange(300, dtype=xp.uint8)", WRAP),
        ("xp.linspace(2460000, 2460001, 50, dtype=xp.float32)", DIGITS),
        ("xp.full_like(i32(1), 0.5)", DIGITS),
        ("b(True).any() and i8(100) + i8(100)", WRAP),
    ],
)
def test_hazards_in_every_library(expression, kind, names):
    assert kinds(av.promotion(expression, names)) == [kind]


@pytest.mark.parametrize(
    "expression",
    [
        "f32(1, 2) * 0.1 + f32(3, 4)",
        "i32(5) + f32(0.5)",
        "i8(1) + 100",
        "u8(3) == 200",
        "f16(1) + f32(1)",
        "f16(1) * 0.1 + 1e-8",
        "f16(3) + 1000.1",
        "f32(1) / 299792458",
        "f32(1) * 1.989e30",
        "f32(np.inf) + f32(1)",
        "f32(np.nan) * 2",
        "f32(1) / f32(0)",
        "f32(0) * f32(1e-30)",
        "xp.log(f32(0))",
        "xp.exp(f32(-200, 0, 1))",
        "i32(7) / 2",
        "xp.asarray(i8(1), dtype=float)",
        "i32(-7) // 2",
        "xp.asarray(f32(0.1, 1000.7), dtype=xp.float16)",
        "xp.asarray(f32(2.7), dtype=xp.int8)",
        "xp.asarray(np.linspace(0, 1, 50))",
        "xp.asarray(np.random.default_rng(0).normal(size=9999))",
        "xp.where(b(True), f16(1), f16(2))",
        "xp.concatenate([i8(1), i8(2)], 0)",
        "i8(100, 100).sum()",
        "i8(1, 2).reshape(2, 1).T[0]",
        "xp.zeros(1000, dtype=xp.int8)",
        "c64(1j) * 2.0",
        "b(True) + 1",
        "f32() + i32()",
        "f16(1) < 1e9",
        "xp.linspace(1e6, 1.5e6, 1000, dtype=xp.float32)",
        "xp.asarray(np.random.default_rng(0).random(99) * 1e7)",
        "xp.cumsum(i32(2**20, 2**20, 1, 1).reshape(2, 2), 1)",
        "f16(0.1, 0.2, -0.3).sum()",
        "xp.linalg.det(f32(np.inf).reshape(1, 1))",
    ],
)
def test_harmless_code_has_no_flags(expression, names):
    trace = av.promotion(expression, names)
    assert trace.dtype == dtype_name(really(expression, names))
    assert not trace.hazards


def test_every_pair_of_dtypes_and_scalars(names):
    arrays = [f"{name}(1)" for name in ("b", "u8", "i8", "i32", "f16", "f32", "c64")]
    others = [*arrays, "True", "2", "2.0", "2j", "np.float32(2)", "scalar(2)"]
    for left, right in itertools.product(arrays, others):
        trace = av.promotion(f"{left} * {right}", names)
        assert trace.dtype == dtype_name(really(f"{left} * {right}", names))
        assert set(kinds(trace)) <= {HALF}
        assert "None" not in trace.steps[-1].reason


@settings(max_examples=150)
@given(st.sampled_from(["int8", "uint8", "int32", "int64"]), st.sampled_from("+-*"), st.data())
def test_wrap_around_is_flagged_exactly_when_it_happens(dtype, symbol, data):
    numbers = st.integers(int(np.iinfo(dtype).min), int(np.iinfo(dtype).max))
    a, b = data.draw(numbers), data.draw(numbers)
    names = {"a": np.array([a], dtype), "b": np.array([b], dtype)}
    wraps = really(f"a {symbol} b", names)[0].item() != eval(f"({a}) {symbol} ({b})")
    assert kinds(av.promotion(f"a {symbol} b", names)) == [WRAP] * wraps


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "uint32"])
def test_the_suggested_dtype_gives_the_right_value(dtype):
    names = {"a": np.array([-2]).astype(dtype), "b": np.array([-1]).astype(dtype)}
    (hazard,) = av.promotion("a - b", names).hazards
    wider = hazard.fix.split()[1].rstrip(":")
    assert really(f"a.astype('{wider}') - b", names)[0] == -1


def test_the_suggested_order_gives_the_promised_dtype():
    names = {"a": np.ones(1, "int8"), "b": np.ones(1, "uint8"), "h": np.ones(1, "float16")}
    (hazard,) = av.promotion("a * b * (h + h)", names).hazards
    assert really(hazard.fix.partition(": ")[2], names).dtype == np.float16


def test_operands_say_what_they_are():
    names = {"w": jnp.full(2, 1.0), "z": jnp.float16(1), "s": np.float32(1), "jnp": jnp}
    (step,) = av.promotion("jnp.stack([w[0], z, s, 1.0])", names).steps[1:]
    assert [(each.source, each.form, each.weak) for each in step.operands] == [
        ("w[0]", "0-d", True),
        ("z", "0-d", False),
        ("s", "NumPy scalar", False),
        ("1.0", "Python scalar", True),
    ]


def test_devices_are_shown():
    there = jax.device_put(jnp.ones(2), jax.devices()[3])
    trace = av.promotion("a + 1", {"a": there})
    assert trace.steps[0].result.devices == ("cpu:3",)
    here = jax.device_put(jnp.ones(2), jax.devices()[1])
    failed = av.promotion("a + b", {"a": there, "b": here})
    assert "incompatible devices" in failed.error
    assert "on cpu:3" in repr(failed) and "on cpu:1" in repr(failed)


@pytest.mark.parametrize(
    "expression",
    [
        "note(a) + note(b) * note(1)",
        "note(a) if note(False) else note(b)",
        "note(0) and note(a) or note(b)",
        "sum(note(each) for each in (a, b))",
        "np.add(*[note(a), note(b)], **{'dtype': note('float32')})",
        "np.stack([note(a), note(b)])[note(0) : note(1), ::2].T",
        "(c := note(a)) + c",
        "note(1) < note(0) < note(2)",
        "(note(a)\n  + 1)  # two lines",
    ],
)
def test_evaluation_is_pythons(expression):
    def run(evaluate):
        seen = []
        names = {"a": jnp.ones(2), "b": jnp.arange(2), "np": np}
        names["note"] = lambda value: seen.append(value) or value
        return evaluate(expression, names), repr(seen), names

    trace, seen, names = run(av.promotion)
    real, really_seen, _ = run(really)
    assert seen == really_seen
    assert trace.dtype == str(getattr(real, "dtype", "bool"))
    assert "c" not in names


def test_a_failing_step_ends_the_trace():
    trace = av.promotion("(a * 2 + b) / 3", {"a": np.ones(2), "b": np.ones(3)})
    assert [(step.source, step.dtype) for step in trace.steps] == [
        ("a * 2", "float64"),
        ("a * 2 + b", None),
    ]
    assert "could not be broadcast" in trace.steps[-1].error


@pytest.mark.parametrize(
    "value",
    [
        np.array(["a"]),
        np.array([None]),
        np.array(["2020-01-01"], "M8[D]"),
        np.zeros(2, "i4,f4"),
        np.ma.array([1, 2], mask=[1, 0]),
        np.ones(2, ">f4"),
        np.ones(2, np.longdouble),
        np.ones(2, jnp.bfloat16),
        jnp.ones(2, jnp.float8_e4m3fn),
        jnp.ones(2, jnp.int4),
        jax.random.key(0),
        jax.ShapeDtypeStruct((2,), "float32"),
        10**400,
        "text",
        [1, [2]],
        None,
    ],
    ids=lambda value: str(getattr(value, "dtype", type(value).__name__)),
)
@pytest.mark.parametrize("expression", ["x", "x + x", "x * 2.5", "x == 1", "np.asarray(x)"])
def test_odd_operands_give_the_real_outcome(expression, value):
    names = {"x": value, "np": np}
    trace = av.promotion(expression, names)
    try:
        really(expression, names)
    except Exception as error:
        assert trace.error.startswith(type(error).__name__)
    else:
        assert trace.error is None
    assert expression in repr(trace)


def test_work_in_place_and_donation_are_not_misread():
    a = np.array([100], "int8")
    assert not av.promotion("np.add(a, 20, out=a)", {"a": a, "np": np}).hazards
    assert a[0] == 120
    double = jax.jit(lambda x: x * 2, donate_argnums=0)
    assert av.promotion("f(x) + 1", {"f": double, "x": jnp.ones(3)}).dtype == "float32"


def test_large_arrays_say_that_they_were_not_checked():
    large = np.broadcast_to(np.int8(1), (2**24 + 1,))
    assert "not checked" in av.promotion("a + a", {"a": large}).steps[0].notes[0]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("np.ones((5000, 2), 'float16').sum(0)", [DIGITS]),
        ("jnp.ones((5000, 2), 'float16').sum(0)", []),
        ("jnp.zeros(2, 'uint8').at[jnp.zeros(300, int)].add(1)", [WRAP]),
        ("jnp.zeros(2, 'uint8').at[jnp.arange(300)].add(1)", []),
        ("jnp.full(2, 300, 'float16').at[0].multiply(300)", [OVERFLOW]),
        ("jnp.full(2, np.inf, 'float16').at[0].set(1)", []),
        ("jnp.zeros(2, int).at[0].set(2.7)", [DIGITS]),
        pytest.param(
            "np.clip(np.ones(2, 'uint8'), -1, 300)",
            [],
            marks=pytest.mark.skipif(np.__version__.startswith("2.0."), reason="NumPy refuses it"),
        ),
        ("np.ma.array(np.uint8([200, 5])) - np.ma.array(np.uint8([1, 1]), mask=[1, 0])", []),
    ],
)
def test_hazards_of_one_library(expression, expected):
    trace = av.promotion(expression, {"np": np, "jnp": jnp})
    assert (trace.error, kinds(trace)) == (None, expected)


@pytest.mark.parametrize(
    ("expression", "reason"),
    [
        ("xp.column_stack([i8(1), f16(1)])", "A float outranks an integer"),
        ("xp.argmax(f32(1))", "indices"),
        ("xp.isnan(f32(1))", "gives bool"),
        ("scalar(np.float32(1)) * i8(1)", "A 0-d float32"),
    ],
)
def test_reasons(expression, reason, names):
    assert reason in av.promotion(expression, names).steps[-1].reason


def test_an_overflow_on_the_way_is_not_blamed_on_the_result():
    (hazard,) = av.promotion("np.linalg.norm(np.float16([300, 400]))", {"np": np}).hazards
    assert hazard.message.startswith("500 fits, but")


def test_what_is_evaluated_whole_says_so():
    trace = av.promotion("[a + 100 for a in (x,)][0]", {"x": np.int8([100])})
    assert "not checked" in repr(trace)


@pytest.mark.parametrize(
    ("expression", "kind"),
    [
        ("n * 1000", WRAP),
        ("n + n", None),
        ("n.sum()", WRAP),
        ("n.astype('float16')", OVERFLOW),
        ("x * 1e33", OVERFLOW),
        ("x * (x < 0)", None),
        ("jnp.asarray(dates)", DIGITS),
    ],
)
def test_checks_copy_no_whole_array(expression, kind):
    n = jnp.arange(4_000_000)
    names = {"n": n, "x": n * 1.0, "dates": 2.46e6 + np.arange(n.size) / n.size, "jnp": jnp}
    av.promotion(expression, names)
    tracemalloc.start()
    trace = av.promotion(expression, names)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert kinds(trace) == [kind] * bool(kind)
    # JAX itself narrows a NumPy array on the host.
    assert peak < n.nbytes * (1.25 if "dates" in expression else 0.25)


def test_a_hazard_is_counted_across_blocks_and_shards():
    values = np.ones((400, 400), "int8")
    values[300, 7], values[399, 399] = 100, 101
    sharding = jax.NamedSharding(jax.make_mesh((8,), ("i",)), jax.P(None, "i"))
    for array in (values, values.T, jax.device_put(values, sharding)):
        (hazard,) = av.promotion("a + a", {"a": array}).hazards
        assert hazard.message == (
            "200 is out of range and wraps to -56 in int8 (2 of 160,000 values)."
        )


def test_no_array_is_kept():
    names = {"a": jnp.ones(3), "f": lambda x: x.astype("int8")}
    alive = weakref.ref(names["a"])
    trace = av.promotion("f(a) + a", names)
    names.clear()
    gc.collect()
    assert alive() is None and trace.dtype == "float32"


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        ("a +", SyntaxError, "Syntax error at column 4"),
        ("b = a", SyntaxError, "not a statement"),
        (" ", SyntaxError, "empty"),
        ("a\0", SyntaxError, "null"),
        ("(yield)", SyntaxError, "yield"),
        ("a" + "+a" * 200, SyntaxError, "100 operations deep"),
        ("a" + "+a" * 9000, SyntaxError, "longer than"),
        ("a + aa", NameError, "'aa' is not defined. Did you mean 'a'"),
        (ast.Name("a"), TypeError, "must be a string"),
    ],
    ids=range(9),
)
def test_bad_text(text, error, message):
    with pytest.raises(error, match=message):
        av.promotion(text, {"a": 1})
