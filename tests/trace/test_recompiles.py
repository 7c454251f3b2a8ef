import cProfile
import dataclasses
import gc
import logging
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as P

import arrayviz as av
from arrayviz.trace.recompiles import Watch, watch

X, LONGER = np.ones(8, np.float32), np.ones(16, np.float32)


@pytest.fixture(autouse=True)
def no_history():
    watch._LATEST.clear()


def watched(*calls):
    with Watch() as running:
        for call in calls:
            call()
    assert repr(running.report)
    assert running.report._repr_html_()
    return running.report


def changes(report, name=None):
    (function,) = [each for each in report.functions if name in (None, each.name)]
    return [[tuple(filter(None, change)) for change in build.changes] for build in function.builds]


@dataclasses.dataclass(frozen=True)
class Settings:
    depth: int
    mode: str = "fast"


def on_device(number):
    return jax.device_put(X, jax.devices()[number])


def sharded(*spec):
    mesh = jax.make_mesh((2,), ("i",), (AxisType.Auto,))
    return jax.device_put(X, NamedSharding(mesh, P(*spec)))


PAIRS = {
    "shape": lambda: ((X,), (LONGER,), ("shape", "x", "(8,)", "(16,)")),
    "dtype": lambda: ((X,), (X.astype(np.int32),), ("dtype", "x", "float32", "int32")),
    "weak": lambda: ((1.0,), (np.float32(1),), ("weak type", "x", "weak", "strong")),
    "unit": lambda: ((av.Quantity(X, "m"),), (av.Quantity(X, "km"),), ("unit", "x", "m", "km")),
    "static": lambda: ((X, -1), (X, -2), ("static argument", "n", "-1", "-2")),
    "text": lambda: ((X, "a b"), (X, "a c"), ("static argument", "n", "'a b'", "'a c'")),
    "field": lambda: ((X, Settings(1)), (X, Settings(2)), ("static argument", "n.depth", "1", "2")),
    "leaf": lambda: (({"w": X},), ({"w": LONGER},), ("shape", "x.w", "(8,)", "(16,)")),
}


@pytest.mark.parametrize("first_watched", [True, False])
@pytest.mark.parametrize(
    "jit", [partial(jax.jit, static_argnums=1), eqx.filter_jit], ids=["jax", "eqx"]
)
@pytest.mark.parametrize("name", PAIRS)
def test_what_changed(name, jit, first_watched, request):
    def function(x, n=0):
        return x

    # equinox shares one `jit` between the functions of a name.
    function.__qualname__ = request.node.name
    function = jit(function)
    before, after, expected = PAIRS[name]()
    if name == "weak":
        before = (jnp.asarray(1.0),)
    calls = [partial(function, *before), partial(function, *after), partial(function, *after)]
    if not first_watched:
        calls.pop(0)()
    *first, found = changes(watched(*calls))
    assert first == [[("first call",)]] * first_watched
    if found != [expected]:
        # Of a call that was not watched, JAX 0.12 does not tell the static values.
        assert not first_watched
        assert expected[0] in ("static argument", "unit")
        assert any(each[0] == expected[0] and expected[3] in each[-1] for each in found)


def test_compares_with_the_last_build_and_names_every_change():
    @partial(jax.jit, static_argnames="n")
    def function(x, rate, n):
        return x * rate

    report = watched(
        lambda: function(X, 0.1, n=1),
        lambda: function(LONGER, 0.2, n=1),
        lambda: function(X[:2], 0.3, n=2),
    )
    assert changes(report)[2] == [
        ("shape", "x", "(16,)", "(2,)"),
        ("static argument", "n", "1", "2"),
    ]
    (found,) = report.functions
    assert (found.traces, found.compiles) == (3, 3)
    assert all(build.trace_seconds > 0 < build.compile_seconds for build in found.builds)
    assert found.builds[1].call.text == "function(LONGER, 0.2, n=1)"
    assert changes(watched(lambda: function(X[:3], 0.1, n=2))) == [[("shape", "x", "(2,)", "(3,)")]]
    assert "Nothing was traced" in repr(watched(lambda: function(X, 0.5, n=1)))


def test_structure():
    function = jax.jit(lambda x: x)
    trees = [
        {"a": X},
        {"a": X, "b": [X]},
        {"a": None, "b": [X, X]},
        {"a": None, "b": [X, av.Quantity(X, "s")]},
    ]
    assert changes(watched(*(partial(function, tree) for tree in trees)))[1:] == [
        [("structure", "x.b", "absent", "list of 1")],
        [
            ("structure", "x.a", "float32 array (8,)", "None"),
            ("structure", "x.b", "list of 1", "list of 2"),
        ],
        [("unit", "x.b[1]", "no unit", "s")],
    ]


def test_sharding():
    function = jax.jit(lambda x: x + 1)
    arrays = [X, on_device(1), on_device(2), sharded("i"), sharded()]
    places = ["uncommitted", "cpu:1", "cpu:2", "P('i') on mesh(i=2)", "P() on mesh(i=2)"]
    assert changes(watched(*(partial(function, each) for each in arrays)))[1:] == [
        [("sharding", "x", *places[i : i + 2])] for i in range(4)
    ]


@pytest.mark.parametrize("place", [lambda: on_device(1), lambda: sharded("i")])
def test_sharding_of_a_function_compiled_before(place):
    @jax.jit
    def add(x):
        return x + 1

    add(X)
    x = place()
    assert changes(watched(lambda: add(x)))[0][0][:2] == ("sharding", "x")


@pytest.mark.parametrize("jit", [jax.jit, eqx.filter_jit])
def test_lambdas_made_in_a_loop(jit):
    def loop():
        for rate in range(4):
            jit(lambda x, rate=rate: x * 2)(X)

    report = watched(loop)
    assert changes(report)[1:] == [[("new function object",)]] * 3
    assert "×" in repr(report)


def test_methods():
    class Model:
        @partial(jax.jit, static_argnums=0)
        def apply(self, x):
            return x

        def __call__(self, x):
            return x

    one, other = Model(), Model()
    called = jax.jit(one)
    report = watched(
        lambda: one.apply(X), lambda: other.apply(X), lambda: called(X), lambda: called(LONGER)
    )
    assert changes(report, "Model.apply")[1] == [
        ("static argument", "self", "another Model object, not equal to the last")
    ]
    assert changes(report, "Model.__call__")[1] == [("shape", "x", "(8,)", "(16,)")]


def test_equinox_module():
    class Layer(eqx.Module):
        weight: jax.Array
        power: int = eqx.field(static=True)

    @eqx.filter_jit
    def forward(layer, x):
        return (layer.weight * x) ** layer.power

    report = watched(lambda: forward(Layer(X, 2), X), lambda: forward(Layer(X, 3), X))
    assert changes(report)[1] == [("static argument", "layer.power", "2", "3")]


def test_nested_jits_and_loop_bodies():
    @jax.jit
    def inner(v):
        return jnp.sin(v)

    @jax.jit
    def outer(x):
        return lax.fori_loop(0, 2, lambda _, v: inner(v), lax.scan(lambda c, v: (c, v), 0, x)[1])

    report = watched(lambda: outer(X), lambda: outer(LONGER))
    assert [(f.name, f.traces, f.compiles) for f in report.functions] == [
        ("outer", 2, 2),
        ("inner", 2, 0),
    ]
    assert changes(report, "inner")[1] == [("shape", "v", "(8,)", "(16,)")]
    assert report.functions[1].builds[0].inside == "outer"


def test_transformations():
    @jax.jit
    def loss(x):
        return jnp.sin(x).sum()

    report = watched(
        *(partial(jax.grad(loss), x) for x in (X, X, LONGER)),
        lambda: jax.vmap(loss)(X.reshape(1, 8)),
    )
    assert changes(report) == [
        [("first call",)],
        [("shape", "x", "(8,)", "(16,)")],
        [("transformation", "called under vmap")],
    ]


@pytest.mark.parametrize(
    "run",
    [
        lambda: lax.scan(lambda c, v: (c + v, c), 0.0, X),
        lambda: lax.fori_loop(0, 3, lambda _, v: v + 1, X),
    ],
)
def test_loops_outside_jit(run):
    assert changes(watched(run, run, run)) == [[("first call",)]] + [[("new function object",)]] * 2


def test_axis_that_the_function_does_not_see():
    function = jax.pmap(lambda x: x + 1)
    report = watched(lambda: function(X[:2]), lambda: function(X[:4]))
    assert changes(report)[1] == [("shape", "x", "(2,)", "(4,)")]


def carry_on(carry, x):
    return carry, x


def test_scan_over_another_length():
    report = watched(*(partial(lambda x: lax.scan(carry_on, 0.0, x), x) for x in (X, X, LONGER)))
    assert changes(report) == [[("first call",)], [("shape", "args[2]", "(8,)", "(16,)")]]


def test_two_uses_of_one_function_are_not_a_recompile():
    plain, mapped = jax.jit(carry_on), jax.jit(jax.vmap(carry_on))
    assert changes(watched(lambda: plain(X, X), lambda: mapped(X, X))) == [[("first call",)]] * 2


def test_setting():
    function = jax.jit(lambda x: x @ x)

    def precisely():
        with jax.default_matmul_precision("highest"):
            function(X)

    assert changes(watched(lambda: function(X), precisely))[1] == [
        ("setting", "jax_default_matmul_precision", "None", "highest")
    ]


def test_eager_operations_are_kept_apart():
    def eager():
        for size in range(41, 44):
            x = jnp.where(jnp.arange(size) > 1, jnp.linalg.norm(jnp.ones(size)), 0).at[0].add(1)
            jax.grad(lambda v: jax.nn.softmax(jax.nn.relu(v))[0])(x)
            jax.random.normal(jax.random.key(0), (size,))
            (av.Quantity(x, "m") + av.Quantity(x, "km")).mean()

    report = watched(eager)
    assert not report.functions
    assert len(report.eager) == 4


def test_an_eager_unitful_function_in_another_unit():
    def total(near, far):
        return near + far

    calls = [
        lambda unit=unit: av.unitful(total)(av.Quantity(X, "m"), av.Quantity(X, unit))
        for unit in ("m", "km")
    ]
    assert changes(watched(*calls))[1] == [("unit", "far", "m", "km")]


def test_what_a_library_traces_while_lowering_is_not_listed():
    @jax.jit
    def checked(x):
        return eqx.internal.unvmap_max(x.astype(int)) + eqx.internal.unvmap_max(x[1:].astype(int))

    report = watched(lambda: checked(X), lambda: checked(LONGER))
    assert [function.name for function in report.functions] == ["checked"]


def test_an_object_that_only_looks_the_same_gets_its_own_advice():
    scaled = jax.jit(lambda x, options: 2 * x, static_argnums=1)
    first, second = object(), object()
    assert "__eq__" in repr(watched(lambda: scaled(X, first), lambda: scaled(X, second)))


def test_other_threads():
    function = jax.jit(lambda x: x + 1)
    with ThreadPoolExecutor(1) as pool:
        report = watched(lambda: list(pool.map(function, [X, LONGER])))
    assert changes(report) == [[("first call",)], [("shape", "x", "(8,)", "(16,)")]]


def state():
    loggers = logging.root.manager.loggerDict.items()
    jax_loggers = [
        each for name, each in loggers if name.startswith("jax") and hasattr(each, "level")
    ]
    settings = [(each.level, list(each.filters), list(each.handlers)) for each in jax_loggers]
    return dict(jax.config.values), jax.config.jax_explain_cache_misses, settings, sys.getprofile()


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
@pytest.mark.parametrize("level", [logging.WARNING, logging.ERROR])
def test_leaves_jax_as_it_was(error, level, caplog):
    @jax.jit
    def failing(x):
        if x.size > 8:
            raise error
        return x

    caplog.set_level(level, "jax")
    failing(X)
    before = state()
    with pytest.raises(error), Watch() as running:
        failing(LONGER)
    assert state() == before
    assert not caplog.records
    assert changes(running.report) == [[("shape", "x", "(8,)", "(16,)")]]


def test_logs_that_the_user_asked_for_still_arrive(caplog):
    with jax.explain_cache_misses(True), jax.log_compiles(True):
        watched(lambda: jax.jit(lambda x: x)(X))
    assert "TRACING CACHE MISS" in caplog.text
    assert "Compiling" in caplog.text


def test_under_a_profiler():
    function = jax.jit(lambda x: x)
    with cProfile.Profile():
        report = watched(lambda: function(X), lambda: function(LONGER))
    assert changes(report)[1] == [("shape", "x", "(8,)", "(16,)")]


def test_keeps_nothing_alive():
    x = jnp.ones(3)
    reference = weakref.ref(x)
    with jax.checking_leaks():
        report = watched(partial(jax.jit(lambda x: x + 1), x))
    del x
    gc.collect()
    assert report.functions
    assert reference() is None
