import inspect

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import arrayviz as av

HALF = jnp.ones(2, "float16")
SMALL = jnp.array([1, 2], "int8")
LARGE = jnp.array([16777217, 1])


def mixed(half, small, large):
    scaled = half * np.sqrt(2)
    shifted = small + 1000
    rounded = scaled.astype(jnp.bfloat16)
    return rounded, shifted, scaled + large


def casts(expression, **names):
    trace = av.promotion(expression, {**globals(), **names})
    assert trace.error is None
    return [step for step in trace.steps if step.span]


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit, jax.vmap, jax.checkpoint])
def test_each_cast_is_at_its_line(wrap):
    first = inspect.getsourcelines(mixed)[1]
    found = casts("f(HALF, SMALL, LARGE)", f=wrap(mixed))
    assert [(step.line - first, step.source, step.dtype, step.reason[:8]) for step in found] == [
        (1, "half * np.sqrt(2)", "float32", "Implicit"),
        (2, "small + 1000", "int8", "Implicit"),
        (3, "scaled.astype(jnp.bfloat16)", "bfloat16", "Explicit"),
        (4, "scaled + large", "float32", "Implicit"),
    ]
    assert [[hazard.kind for hazard in step.hazards] for step in found] == [
        ["half precision widened"],
        ["wrap-around"],
        [],
        ["lost digits"],
    ]


def test_the_function_runs_once_on_real_values():
    seen = []

    def branching(x):
        seen.append(x)
        return x + SMALL if x.sum() > 0 else x

    assert [step.source for step in casts("f(x)", f=branching, x=jnp.ones(2))] == ["x + SMALL"]
    assert len(seen) == 1 and np.array_equal(seen[0], [1, 1])


def test_harmless_functions_have_no_flags():
    def layer(x):
        return jax.nn.softmax(x * 0.5).mean() + jnp.var(x) + jnp.where(x > 0, x, 0) + SMALL

    for function in (layer, jax.jit(layer)):
        found = casts("f(HALF)", f=function)
        assert found and not any(step.hazards for step in found)


@pytest.mark.parametrize(
    ("function", "source", "kind"),
    [
        (lambda n, h: 1 + n * 100, "n * 100", "wrap-around"),
        (lambda n, h: n**7, "n**7", "wrap-around"),
        (lambda n, h: jnp.exp(h * 12) / 2, "jnp.exp(h * 12)", "overflow"),
        (lambda n, h: jnp.sum(h * 60000), "jnp.sum(h * 60000)", "overflow"),
        (lambda n, h: jnp.linalg.norm(h * 300), "jnp.linalg.norm(h * 300)", "overflow"),
        (lambda n, h: h + np.ones(2), "h + np.ones(2)", "half precision widened"),
    ],
)
def test_arithmetic_that_leaves_the_range(function, source, kind):
    found = [step for step in casts("f(SMALL, HALF)", f=function) if step.hazards]
    assert [(step.source, step.hazards[0].kind) for step in found] == [(source, kind)]


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit])
def test_a_numpy_argument_is_blamed_only_if_jax_narrows_it(wrap):
    dates = np.array([2460000.123456, 2460001.5])
    trace = av.promotion("f(t)", {"f": wrap(lambda t: jnp.sin(t) * 2), "t": dates})
    assert [(hazard.kind, hazard.x64) for hazard in trace.hazards] == [("lost digits", True)]
    assert not av.promotion("f(t)", {"f": lambda t: jnp.sin(t - 2460000), "t": dates}).hazards


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit])
@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda h: h / (h + 1e-8), ["underflow"]),
        (lambda h: jnp.where(h > 2, h, -1e9), ["overflow"]),
        (lambda h: h * 100000, ["overflow"]),
        (lambda h: jnp.where(h > 2, h + 0.0, -jnp.inf) + 1e-3, []),
        (lambda h: jnp.clip(h.astype("float32"), 1e-8, 1e9), []),
        (lambda h: jnp.zeros(256, "uint8") + jnp.ones(257, "uint8")[0] + h[0], []),
        (lambda h: jnp.clip(h.astype("uint8"), 0, 256), ["wrap-around"]),
    ],
)
@pytest.mark.filterwarnings("ignore:overflow encountered in cast")
def test_numbers_that_a_dtype_cannot_hold(wrap, function, expected):
    trace = av.promotion("f(x)", {"f": wrap(function), "x": HALF})
    assert [hazard.kind for hazard in trace.hazards] == expected
    shown = repr(av.explain(function, HALF))
    assert [each for each in ("wrap-around", "overflow", "underflow") if each in shown] == expected


def test_compiled_arithmetic_is_said_to_be_unchecked():
    names = {"f": jax.jit(lambda n: n * 100), "n": SMALL}
    assert "disable_jit" in av.promotion("f(n)", names).steps[-1].notes[0]
    with jax.disable_jit():
        trace = av.promotion("f(n)", names)
    assert (trace.hazards[0].kind, trace.steps[-1].notes) == ("wrap-around", ())


def test_loops_custom_derivatives_and_gradients():
    def total(x):
        x = jax.nn.relu(x)
        return jax.lax.scan(lambda carry, row: (carry + row, None), jnp.float32(0), x)[0]

    found = casts("jax.grad(f)(HALF)", f=total)
    assert [(step.source, step.dtype) for step in found] == [
        ("carry + row", "float32"),
        ("carry + row", "float16"),
    ]
    assert "backward" in found[1].reason


def test_a_python_loop_reports_a_cast_once():
    def repeated(x):
        for _ in range(20):
            x = x + SMALL
        return x

    assert len(casts("f(x)", f=repeated, x=jnp.ones(2))) == 1


def test_values_in_compiled_code_are_said_to_be_unchecked():
    (step,) = casts("f(LARGE)", f=jax.jit(lambda x: (x * 2).astype("int8")))
    assert "not checked" in step.notes[0]


def test_a_function_that_sets_a_mesh():
    def on_mesh(x):
        with jax.set_mesh(jax.make_mesh((8,), ("i",))):
            return jnp.ones(8)

    assert av.promotion("f(HALF)", {"f": on_mesh, "HALF": HALF}).dtype == "float32"


def test_a_flax_model_is_updated_once():
    nnx = pytest.importorskip("flax.nnx", exc_type=ImportError)
    dropout = nnx.Dropout(0.5, rngs=nnx.Rngs(0))

    def apply(x):
        return dropout(x) + SMALL

    assert av.promotion("f(x)", {"f": apply, "x": HALF}).dtype == "float16"
    assert dropout.rngs.count[...] == 1
    assert casts("f(model, HALF)", f=lambda model, x: model(x) + SMALL, model=dropout)


@pytest.mark.parametrize("layer", ["Dropout", "BatchNorm"])
def test_a_flax_model_that_changes_shows_the_line_that_widens(layer):
    nnx = pytest.importorskip("flax.nnx", exc_type=ImportError)

    class Model(nnx.Module):
        def __init__(self):
            size, options = {"Dropout": (0.5, {}), "BatchNorm": (3, {"dtype": jnp.bfloat16})}[layer]
            self.layer = getattr(nnx, layer)(size, rngs=nnx.Rngs(0), **options)

        def __call__(self, x):
            return self.layer(x) * np.float32(2)

    model, twin, x = Model(), Model(), jnp.ones((2, 3), jnp.bfloat16)
    (step,) = (each for each in av.promotion("model(x)", locals()).steps if each.hazards)
    assert step.source == "self.layer(x) * np.float32(2)"
    assert step.hazards[0].kind == "half precision widened"
    twin(x)
    assert str(nnx.state(model)) == str(nnx.state(twin))
    assert jnp.array_equal(model(x), twin(x))


def test_a_function_is_watched_whatever_its_arguments():
    assert av.promotion("f()", {"f": lambda: HALF * np.float32(2)}).hazards


def test_what_was_not_looked_at_says_so():
    def on_mesh(x):
        with jax.set_mesh(jax.make_mesh((8,), ("i",))):
            return x

    for f, x in ((on_mesh, HALF), (lambda x: x.astype("float16"), np.array([1e9]))):
        assert "not checked" in av.promotion("f(x)", {"f": f, "x": x}).steps[-1].notes[-1]


def test_an_error_inside_shows_the_line_and_the_casts_before_it():
    def broken(x):
        y = x + SMALL
        return y.reshape(5)

    cast, failure = av.promotion("f(x)", {"f": broken, "x": HALF}).steps
    assert (cast.source, failure.span.text) == ("x + SMALL", "y.reshape(5)")
    assert isinstance(HALF + 1, jax.Array)


def test_many_harmless_casts_fold_away_behind_the_hazard():
    def f(flags, half):
        a, b, c, d = flags * 1.0, flags * 2.0, flags * 3.0, flags * 4.0
        e, g, h = flags * 5.0, flags * 6.0, flags * 7.0
        return (a, b, c, d, e, g, h), half * np.sqrt(2)

    names = {"f": f, "flags": jnp.ones(3, bool), "half": jnp.ones(3, "float16")}
    in_view, _, folded = av.promotion("f(flags, half)", names)._repr_html_().partition("<details")
    assert "half precision widened" in in_view
    assert "flags * 7.0" in folded
    assert "flags * 7.0" not in in_view


def project(x, w):
    return (x + 1) @ w


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(x + 1) @ w", "x + 1 is f32[2,7,4]  w is f32[5,3]"),
        ("project(x, w)", "x + 1 is f32[2,7,4]  w is f32[5,3]"),
        ("np.concatenate([x, w])", "x is f32[2,7,4]  w is f32[5,3]"),
        ("x.reshape(5, -1)", "x is f32[2,7,4]"),
    ],
)
@pytest.mark.parametrize("library", [jnp, np])
def test_a_shape_error_has_each_operands_whole_shape(text, expected, library):
    x, w = library.ones((2, 7, 4), "float32"), library.ones((5, 3), "float32")
    assert expected in repr(av.promotion(text, {"x": x, "w": w, "np": np, "project": project}))
