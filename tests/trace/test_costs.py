"""FLOPs, bytes and the peak of memory, against counts by hand and against XLA."""

import inspect

import jax
import jax.numpy as jnp
import pytest
from jax import lax

import arrayviz as av


def f32(*shape):
    return jax.ShapeDtypeStruct(shape, "float32")


def by_line(program, function):
    first = inspect.getsourcelines(function)[1]
    return {each.line - first: each for each in program.lines}


def block(x, w):
    q, k, v = x @ w["q"], x @ w["k"], x @ w["v"]
    scores = q @ k.T * 0.125
    weights = jnp.exp(scores - scores.max(-1, keepdims=True))
    x = x + (weights / weights.sum(-1, keepdims=True)) @ v
    hidden = jax.nn.relu(x @ w["up"])
    return x + hidden @ w["down"], None


def test_a_scanned_transformer_block_agrees_with_a_count_by_hand():
    layers, t, d, h = 24, 16, 64, 256
    w = {name: f32(layers, d, d) for name in "qkv"}
    w |= {"up": f32(layers, d, h), "down": f32(layers, h, d)}
    program = av.explain(lambda w, x: lax.scan(block, x, w)[0], w, f32(t, d))
    by_hand = {
        1: 3 * 2 * t * d * d,
        2: 2 * t * t * d + t * t,
        3: t * (t - 1) + 2 * t * t,
        4: t * (t - 1) + t * t + 2 * t * t * d + t * d,
        5: 2 * t * d * h + t * h,
        6: 2 * t * h * d + t * d,
    }
    lines = by_line(program, block)
    assert {n: lines[n].flops for n in lines} == {n: layers * each for n, each in by_hand.items()}
    assert program.flops == layers * sum(by_hand.values())
    assert (lines[1].nbytes, lines[5].nbytes) == (layers * 3 * t * d * 4, layers * 2 * t * h * 4)
    assert "36.4M FLOPs" in repr(program) and "on one device" in repr(program)
    assert "×24" in repr(program)


def test_a_lowering_shows_the_whole_loop_and_not_xlas_single_trip():
    program = av.explain(
        lambda w, x: lax.scan(lambda x, w: (x @ w, None), x, w), f32(24, 128, 128), f32(32, 128)
    )
    text = repr(program.lower())
    assert "25.2M FLOPs" in text and "1.05M" not in text


def conv(x, kernel, **options):
    return lax.conv_general_dilated(x, kernel, (2, 2), "VALID", **options)


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        (lambda a, b: jnp.einsum("bij,bkj->bik", a, b), (f32(3, 4, 5), f32(3, 6, 5))),
        (conv, (f32(2, 3, 9, 9), f32(4, 3, 3, 3))),
        (lambda x, k: conv(x, k, feature_group_count=2), (f32(2, 4, 9, 9), f32(6, 2, 3, 3))),
        (lambda x: (x * x + 1).sum(0), (f32(7, 5),)),
        (lambda x: lax.reduce_window(x, 0.0, lax.add, (3,), (2,), "VALID"), (f32(11),)),
        (lambda x: lax.reduce(x, 1.0, lambda a, b: a * b + b, (0,)), (f32(6, 2),)),
    ],
)
def test_flops_agree_with_xla_where_it_has_no_loop(function, arguments):
    expected = jax.jit(function).lower(*arguments).cost_analysis()["flops"]
    assert av.explain(function, *arguments).flops == expected


@pytest.mark.parametrize(
    ("function", "flops"),
    [
        (lambda a: a.T.reshape(-1)[:5].astype("float16"), 0),
        (lambda a: jnp.where(a > 0, jnp.sort(a), 0), 0),
        (lambda a: a.astype("int8") @ a.astype("int8"), 2 * 6**3),
        (lambda a: a.astype("complex64") @ a.astype("complex64"), 8 * 6**3),
        (lambda a: a.at[jnp.arange(2)].add(1.0), 12),
        (lambda a: jnp.fft.fft(a[:, :4].astype("complex64")), 6 * 5 * 4 * 2),
        (lambda a: lax.linalg.triangular_solve(a, a), 6**3),
        (lambda a: lax.ragged_dot(a, jnp.stack([a, a]), jnp.array([2, 4])), 2 * 6**3),
        # One factorisation and two triangular solves, and none of the derivative's bodies.
        (lambda a: jnp.linalg.solve(a, a), 2 * 6**3 // 3 + 2 * 6**3),
        (lambda a: lax.fori_loop(0, 5, lambda _, b: lax.map(jnp.sin, b), a), 5 * 36),
        (lambda a: lax.scan(lambda b, _: (b @ b, None), a, length=0)[0], 0),
        (lambda a: jax.ref.addupdate(jax.new_ref(a), 0, a[0]), 6),
        (lambda a: jax.checkpoint(jax.jit(jnp.sin))(a), 36),
    ],
)
def test_flops_by_hand(function, flops):
    assert av.explain(function, f32(6, 6)).flops == flops


def test_the_backward_pass_of_a_product_is_twice_the_forward_one():
    def loss(a, b):
        product = a @ b
        return product.sum()

    program = av.explain(jax.grad(loss, (0, 1)), f32(4, 8), f32(8, 2))
    assert program.flops == 3 * 2 * 4 * 8 * 2 + 7
    assert "FLOPs forward backward" in " ".join(repr(program).split())
    assert "a @ b 128 256 " in " ".join(repr(program).split())


def iterate(a, x):
    def body(v):
        return a @ v

    return lax.while_loop(lambda v: v.sum() < 1, body, x)


def test_a_while_loop_is_never_taken_for_one_trip():
    program = av.explain(iterate, f32(4, 4), f32(4))
    assert program.flops is None and by_line(program, iterate)[2].flops is None
    assert program.cost.flops.fixed == 3 and list(program.cost.flops.per_trip.values()) == [35]
    assert "3 + 35 × n FLOPs" in repr(program) and "trips of the while loop at" in repr(program)
    scanned = av.explain(lambda a, xs: lax.map(lambda x: iterate(a, x), xs), f32(4, 4), f32(10, 4))
    assert "30 + 350 × n FLOPs" in repr(scanned)
    nested = av.explain(
        lambda a, x: lax.while_loop(lambda v: v[0] < 9, lambda v: iterate(a, v), x),
        f32(4, 4),
        f32(4),
    )
    assert "3 × n + 35 × n × n2 FLOPs" in repr(nested)


@pytest.mark.parametrize(
    ("function", "name"),
    [(lax.linalg.eigh, "eigh"), (lambda a: jax.pure_callback(abs, a, a), "pure_callback")],
)
def test_an_uncounted_primitive_is_never_taken_for_free(function, name):
    program = av.explain(lambda a: function(a @ a), f32(4, 4))
    assert program.flops is None and program.cost.uncounted == (name,)
    assert "+ ? FLOPs" in repr(program) and f"{name}, which are not counted" in repr(program)


def test_the_dearest_branch_counts():
    program = av.explain(lambda a: lax.cond(True, lambda: a @ a, lambda: a + a), f32(4, 4))
    assert program.flops == program.lines[0].flops == 128 and "≤ 128 FLOPs" in repr(program)


def test_symbolic_shapes_are_not_counted():
    program = av.explain(jnp.sin, f32(*jax.export.symbolic_shape("n, 3")))
    assert program.flops is program.peak is None and "not counted" in repr(program)


def staged(v1):
    wide = jnp.outer(v1, v1)
    both = jax.jit(jnp.sin)(wide) + wide
    return jnp.cos(both.sum(0))


def test_the_values_at_the_peak():
    peak = av.explain(staged, f32(100)).peak
    assert peak.nbytes == 3 * 40_000 + 400 and peak.at.primitive == "add"
    assert {each.maker.source if each.maker else each.value.name for each in peak.values} == {
        *("jnp.outer(v1, v1)", "jax.jit(jnp.sin)(wide)", "jax.jit(jnp.sin)(wide) + wide", "v1")
    }
    assert len({each.value.name for each in peak.values}) == 4


def test_a_scan_keeps_what_the_gradient_needs_unless_it_is_recomputed():
    def peak(wrap):
        def body(x, _):
            return jnp.sin(jnp.sin(jnp.sin(x))), None

        return av.explain(
            jax.grad(lambda x: lax.scan(wrap(body), x, length=100)[0].sum()), f32(250)
        ).peak

    plain, recomputed = peak(lambda body: body), peak(jax.checkpoint)
    assert 300_000 < plain.nbytes < 310_000 and 100_000 < recomputed.nbytes < 112_000
    assert plain.values[0].value.shape == (100, 250) and "sin" in plain.values[0].maker.source


def test_the_bodies_that_a_solver_keeps_for_its_derivative_take_no_memory():
    peak = av.explain(jax.scipy.sparse.linalg.cg, f32(100, 100), f32(100)).peak
    assert [each.value.name for each in peak.values if not each.maker] == ["A", "b"]
    assert 40_400 < peak.nbytes < 45_000


def test_a_choice_by_platform_counts_the_branch_that_runs_here():
    def choose(a):
        return lax.platform_dependent(a, tpu=lambda a: a @ a, default=lambda a: a + a)

    program = av.explain(choose, f32(4, 4))
    assert program.flops == 16 and "≤" not in repr(program)


def test_an_annotation_makes_no_bytes():
    program = av.explain(lambda a: jnp.sin(lax.stop_gradient(a * 2)), f32(100))
    assert (program.cost.nbytes.known, program.peak.nbytes) == (800, 1200)
