"""Probes of JAX functions, against NumPy in float64."""

import gc
import weakref

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import arrayviz as av

X = np.random.default_rng(0).normal(size=(4, 6)).astype(np.float32)
W = np.random.default_rng(1).normal(size=(6, 6)).astype(np.float32) / 2
X64, W64 = X.astype(np.float64), W.astype(np.float64)
eager_and_jitted = pytest.mark.parametrize("wrap", [lambda f: f, jax.jit], ids=["eager", "jit"])


def rows_of(probe, text, backward=False):
    return [row for row in probe.rows if text in row.source and row.backward == backward]


def assert_describes(row, truth, rel=1e-5):
    truth = np.asarray(truth, np.float64)
    finite, stats = truth[np.isfinite(truth)], row.stats
    counts = finite.size, np.isnan(truth).sum(), np.isinf(truth).sum(), (truth == 0).sum()
    assert (stats.count, stats.nan, stats.inf, stats.zeros) == counts
    assert (stats.min, stats.max) == pytest.approx((finite.min(), finite.max()), rel=rel, abs=0)
    assert stats.mean == pytest.approx(finite.mean(), rel=rel, abs=rel * finite.std())
    assert stats.std == pytest.approx(finite.std(), rel=rel, abs=0)


def layer(w, x):
    hidden = jnp.tanh(x @ w + 1)
    active = jax.nn.relu(hidden)
    return jnp.sin(active).sum()


@eager_and_jitted
def test_each_line_has_one_row(wrap):
    probe = av.probe(wrap(layer), jnp.asarray(W), x=jnp.asarray(X))
    first = layer.__code__.co_firstlineno
    assert [(row.line - first, row.shape, row.dtype) for row in probe.rows] == [
        (1, (4, 6), "float32"),
        (2, (4, 6), "float32"),
        (3, (), "float32"),
    ]
    assert probe.rows[1].source == "active = jax.nn.relu(hidden)"
    hidden = np.tanh(X64 @ W64 + 1)
    assert_describes(probe.rows[0], hidden)
    assert_describes(probe.rows[1], hidden.clip(0))
    assert probe.result == pytest.approx(np.sin(hidden.clip(0)).sum(), rel=1e-5)
    assert all(row.value is row.error is row.unit is None for row in probe.rows)


@pytest.mark.parametrize(
    "gradient",
    [jax.grad(layer), jax.jit(jax.grad(layer)), jax.grad(jax.jit(layer))],
    ids=["eager", "jit of grad", "grad of jit"],
)
def test_a_gradient_has_forward_values_and_cotangents_but_no_residuals(gradient):
    probe = av.probe(gradient, jnp.asarray(W), jnp.asarray(X))
    hidden = np.tanh(X64 @ W64 + 1)
    (forward,) = rows_of(probe, "hidden = ")
    assert_describes(forward, hidden)
    (backward,) = rows_of(probe, "active = ", backward=True)
    assert_describes(backward, np.cos(hidden) * (hidden > 0))
    assert probe.rows[-1].backward
    assert_describes(
        probe.rows[-1], X64.T @ (np.cos(hidden) * (hidden > 0) * (1 - hidden**2)), 1e-4
    )


def test_vmap_a_custom_derivative_and_a_python_loop():
    @jax.custom_vjp
    def clipped(x):
        return x

    clipped.defvjp(lambda x: (x, None), lambda _, g: (jnp.clip(g, -0.5, 0.5),))

    def f(x):
        for _ in range(3):
            x = x * 2
        return (clipped(x) ** 2).sum()

    probe = av.probe(jax.jit(jax.vmap(jax.grad(f))), jnp.asarray(X))
    for row, factor in zip(rows_of(probe, "x = x * 2"), (2, 4, 8), strict=True):
        assert_describes(row, X64 * factor)
    np.testing.assert_allclose(probe.result, (16 * X64).clip(-0.5, 0.5) * 8, rtol=1e-6)


@eager_and_jitted
def test_unpacking_has_a_row_for_each_part(wrap):
    def f(x):
        a, b, c, d = x
        return a * b + c * d

    *parts, _ = av.probe(wrap(f), jnp.asarray(X)).rows
    for row, truth in zip(parts, X, strict=True):
        assert_describes(row, truth)


def test_hard_values_inside_a_program():
    normal = np.random.default_rng(2).normal(size=50)
    arrays = [
        np.float32([np.nan, np.inf, -np.inf, 0, -0.0, 2, 5]),
        np.float32(normal * 1e-30),
        np.float32(np.where(normal > 0, normal, np.finfo(np.float32).min)),
        np.float32(1e4 + normal),
        np.int32([2**31 - 1, 2**31 - 2, 2**31 - 7]),
        np.uint32([0, 2**32 - 1, 7]),
        normal > 0,
        normal.astype(jnp.bfloat16),
        np.float32([-3, -1, -1e-42]),
        np.float32([0, *np.resize(1e6 + normal, 2_000_000)]),
    ]
    probe = av.probe(
        jax.jit(lambda each: [x[::-1] for x in each]), [*arrays, np.complex64([3j, 4])]
    )
    for row, truth in zip(probe.rows, [*arrays, [3, 4]], strict=True):
        assert_describes(row, truth)
    assert probe.rows[4].stats.min == 2**31 - 7


def test_a_narrow_value_is_measured_after_its_rounding():
    probe = av.probe(jax.jit(lambda x: x * x), jnp.float16([3.3, 300]))
    assert (probe.rows[0].stats.max, probe.rows[0].stats.inf) == (np.float16(3.3) ** 2, 1)


def simulate(x):
    def step(state, i):
        grown = state * 1.01
        late = lax.cond(i > 149, lambda: jnp.sqrt(-abs(grown)), lambda: grown)
        return grown, late[0]

    return lax.scan(step, x, jnp.arange(200))


def test_a_scan_has_statistics_over_all_turns_and_their_trend():
    probe = av.probe(simulate, jnp.asarray(X[0]), keep=True)
    truth = X64[0] * float(np.float32(1.01)) ** np.arange(1, 201)[:, None]
    (grown,) = rows_of(probe, "grown = ")
    assert (grown.shape, grown.runs) == ((6,), 200)
    assert_describes(grown, truth)
    np.testing.assert_allclose(grown.value, truth, rtol=1e-5)
    trend = grown.loop.trend
    np.testing.assert_allclose(trend.max, np.maximum.reduceat(truth.max(1), trend.starts), 1e-5)
    np.testing.assert_allclose(trend.mean, truth.reshape(50, -1).mean(1), 1e-4)
    branch, late = rows_of(probe, "late = ")
    assert (branch.runs, branch.stats.nan, branch.value.shape) == (50, 300, (50, 6))
    assert (late.runs, late.loop.first_bad) == (200, 150)
    assert "not finite from turn 150 of the scan" in repr(probe)
    np.testing.assert_allclose(probe.result[0], truth[-1], rtol=1e-5)


def test_a_scan_in_a_while_loop_and_a_branch_that_is_not_taken():
    def f(x):
        def turn(x):
            return lax.scan(
                lambda x, step: (x + step, None),
                x,
                jnp.float32([1, 2]),
                reverse=True,
            )[0]

        x = lax.while_loop(lambda x: x < 9, turn, x)
        return lax.cond(x < 0, lambda: jnp.log(x), lambda: x)

    probe = av.probe(jax.jit(f), jnp.float32(0))
    (inner,) = [row for row in probe.rows if row.span.text == "x + step"]
    assert_describes(inner, [2, 3, 5, 6, 8, 9])
    assert (probe.result, inner.runs, inner.loop.kind) == (9, 6, "while")
    assert "jnp.log(x)" not in [row.span.text for row in probe.rows]


def test_what_is_not_entered_is_named():
    count = jax.vmap(lambda x: lax.while_loop(lambda x: x < 9, lambda x: x * 2, x))
    probe = av.probe(count, jnp.float32([1, 5]))
    assert probe.result.tolist() == [16, 10]
    assert probe.notes == ("The lines inside a while loop under vmap have no rows.",)


def variance(x):
    square = (x * x).mean()
    mean = x.mean()
    spread = square - mean * mean
    return spread * 2


@eager_and_jitted
def test_the_error_grows_at_a_cancellation(wrap):
    x = 300 + X
    probe = av.probe(wrap(variance), jnp.asarray(x), against=np.float64)
    assert probe.grows_at.source.startswith("spread = ")
    truth = 2 * x.astype(np.float64).var()
    last = probe.rows[-1]
    assert last.error == pytest.approx(abs(last.stats.max / truth - 1), rel=1e-3)
    assert probe.rows[0].error < 1e-6
    assert probe.result.dtype == np.float32 and not jax.config.jax_enable_x64


def test_the_wider_run_has_constants_as_written_and_goes_through_loops_and_scatters():
    def decay(x):
        x = lax.fori_loop(0, 100, lambda _, x: x * 0.999, x)
        return x.at[jnp.array([0, 0])].add(x)

    probe = av.probe(jax.jit(decay), jnp.ones(2, jnp.bfloat16), against="float32")
    assert probe.result.tolist() == [3, 1]
    assert probe.rows[-1].error == pytest.approx(1 / 0.999**100 - 1, rel=1e-3)
    assert probe.notes == ()


@eager_and_jitted
def test_both_runs_have_the_same_noise(wrap):
    def noisy(key):
        return jax.random.uniform(key, (8,), jnp.bfloat16) * 3

    probe = av.probe(wrap(noisy), jax.random.key(0), against="float32")
    assert 0 < probe.rows[-1].error < 2**-8 and probe.grows_at is None


def test_what_cannot_run_wider_is_not_called_clean():
    probe = av.probe(lambda x: jnp.nextafter(x, 9), jnp.asarray(X), against="float64")
    assert "not all was measured" in repr(probe) and "nextafter did not run" in repr(probe)


def test_the_call_happens_once_with_its_effects_and_its_python_branches():
    calls = []

    def f(x):
        if x.max() > 0:
            calls.append("python")
        return jax.jit(lambda x: (jax.debug.callback(calls.append, x[0, 0]), x + 1)[1])(x)

    av.probe(f, jnp.asarray(X), against="float64")
    jax.effects_barrier()
    assert calls == ["python", X[0, 0]]


def test_a_second_probe_compiles_nothing_and_sees_new_closed_over_values():
    compiled, scale, jitted = [], [jnp.float32(1)], jax.jit(layer)

    def f(x):
        return jitted(jnp.asarray(W), x) * scale[0]

    def listener(event, *_, **__):
        compiled.extend([event] * ("backend_compile" in event))

    x = jnp.asarray(X)
    first = av.probe(f, x)
    scale[0] = jnp.float32(3)
    jax.monitoring.register_event_duration_secs_listener(listener)
    try:
        second = av.probe(f, x)
    finally:
        jax.monitoring.unregister_event_duration_listener(listener)
    assert not compiled
    assert second.rows[-1].stats.max == pytest.approx(3 * first.rows[-1].stats.max)


def test_no_array_is_kept_alive():
    made = []

    def f(x):
        doubled = x * 2
        made.append(weakref.ref(doubled))
        return jax.jit(lambda y: y + doubled)(x).sum()

    probe = av.probe(f, jnp.asarray(X), against="float64")
    gc.collect()
    assert made[0]() is None and len(probe.rows) > 1


def test_shardings_hold():
    mesh = jax.make_mesh((2,), ("a",), (jax.sharding.AxisType.Auto,), devices=jax.devices()[:2])
    rows, columns = (jax.NamedSharding(mesh, spec) for spec in (jax.P("a"), jax.P(None, "a")))
    probe = av.probe(jax.jit(lambda x: x * 2, out_shardings=columns), jax.device_put(X, rows))
    assert probe.result.sharding.is_equivalent_to(columns, 2)
    assert_describes(probe.rows[-1], 2 * X64)


@eager_and_jitted
def test_quantities_have_units_and_any_magnitude(wrap):
    from astropy.constants import G

    def force(big, small, distance):
        product = G * big * small
        return (product / distance**2).to("kN")

    given = [av.Quantity(jnp.float32([n]), u) for n, u in ((2e30, "kg"), (6e24, "kg"), (1e11, "m"))]
    probe = av.probe(wrap(force), *given)
    assert [(row.unit, row.dtype) for row in probe.rows] == [
        ("m3 kg / s2", "float32"),
        ("kN", "float32"),
    ]
    truth = G.value * 1.2e55
    assert [row.stats.max for row in probe.rows] == pytest.approx([truth, truth / 1e25], rel=1e-5)


def test_equinox_modules_are_named():
    eqx = pytest.importorskip("equinox")
    model = eqx.nn.Linear(6, 6, key=jax.random.key(0))
    probe = av.probe(eqx.filter_jit(lambda model, x: model(x)), model, jnp.asarray(X[0]))
    assert probe.rows[-1].module == "Linear"
    assert_describes(probe.rows[-1], np.float64(model.weight) @ X64[0] + np.float64(model.bias))


def test_nnx_state_ends_as_after_one_plain_call():
    nnx = pytest.importorskip("flax.nnx", exc_type=ImportError)

    def make():
        rngs = nnx.Rngs(0)
        return nnx.Sequential(nnx.BatchNorm(6, rngs=rngs), nnx.Dropout(0.5, rngs=rngs))

    plain, probed, x = make(), make(), jnp.asarray(X)
    # The model is closed over, so no clone of an argument could stand in for it.
    np.testing.assert_array_equal(av.probe(lambda x: probed(x), x).result, plain(x))
    np.testing.assert_array_equal(probed(x), plain(x))
    np.testing.assert_array_equal(probed.layers[0].mean[...], plain.layers[0].mean[...])


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda x: av.probe(x), TypeError, "needs a function"),
        (lambda x: av.probe(jnp.sin, x, against="bfloat16"), ValueError, "float32 or float64"),
        (lambda x: av.probe(jnp.sin, x, keep="all"), TypeError, "True or False"),
        (lambda x: av.probe(np.sin, X), ValueError, "NumPy's operations are not watched"),
        (jax.jit(lambda x: av.probe(jnp.sin, x).result), TypeError, "outside jit"),
        (lambda x: av.probe(lambda x: x @ x, x), TypeError, "dot_general"),
    ],
)
def test_bad_input(call, error, cause):
    with pytest.raises(error, match=cause):
        call(jnp.asarray(X))
    assert jax.make_jaxpr(lambda x: x * 0.5)(X).eqns[0].primitive.name == "mul"
