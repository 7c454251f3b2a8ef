"""Each case marks the line that is to blame with a comment that names the primitive."""

import dataclasses
import gc
import math
import weakref
from functools import partial

import astropy.units as u
import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from jax import lax
from jax.extend import source_info_util
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as P

import arrayviz as av
from tests.trace.blaming import Cases, blame

X = np.array([4.0, -1.0, 0.0, 9.0], np.float32)
case = Cases()


@case(index=(1,), count=1, reaches="result[1]")
def plain(x):
    return jnp.sqrt(x) + 1  # sqrt


@case(index=(3,))
def masked_by_where(x):
    safe = jnp.where(x > 0, jnp.log(x), 0.0)
    return safe + jnp.sqrt(5 - x)  # sqrt


@case(index=(3,), count=2)
def one_of_two_elements_is_masked(x):
    y = jnp.arccos(x / 3.5)  # acos
    return y[1:].sum()


@case()
def masked_by_nansum(x):
    return jnp.nansum(jnp.sqrt(x)) * jnp.log(x[1])  # log


@case(index=(3,))
def masked_by_scatter(x):
    y = jnp.sqrt(x).at[1].set(0.0)
    return y.at[jnp.array([0, 0, 2, 2])].add(jnp.log1p(4 - x))  # log1p


@case()
def masked_by_maximum(x):
    y = jnp.maximum(jnp.log(jnp.abs(x)), -10)
    return y + jnp.exp(x * 20)  # exp


@case(index=(3,))
def masked_by_gather_sort_and_pad(x):
    early = jnp.sort(jnp.sqrt(x))[:3]
    late = jnp.log(8 - x)  # log
    return jnp.pad(jnp.concatenate([early, late])[jnp.array([6, 0])], 1)[::-1]


@case(index=(3,))
def masked_row_of_a_product(x):
    rows = jnp.stack([jnp.sqrt(x), jnp.log(8 - x)])  # log
    return (rows @ jnp.ones((4, 3)))[1]


@case(index=(3,))
def masked_column_of_a_batched_product(x):
    columns = jnp.stack([jnp.sqrt(x), jnp.log(8 - x)], 1)  # log
    return jnp.einsum("bij,bjk->kbi", jnp.ones((2, 3, 4)), jnp.stack([columns] * 2))[1]


@case(index=(3,))
def outside_the_window(x):
    y = jnp.concatenate([jnp.sqrt(x), jnp.log(8 - x)])  # log
    return jnp.convolve(y, jnp.ones(2), mode="valid")[3:]


@case(index=(3,))
def later_in_a_cumulative_sum(x):
    y = jnp.concatenate([jnp.log(8 - x), jnp.sqrt(x)])  # log
    return jnp.cumsum(y)[4]


@case(value=math.inf, index=(3,))
def overflow_becomes_nan(x):
    e = jnp.exp(x * 10)  # exp
    return e / e.sum()


@case(value=-math.inf)
def entropy(x):
    p = jnp.abs(x)
    logs = jnp.log(p)  # log
    return (p * logs).sum()


@case()
def harmless_attention_mask(x):
    weights = jax.nn.softmax(jnp.where(jnp.tri(4, dtype=bool), x, -jnp.inf))
    return weights @ jnp.sqrt(x)  # sqrt


@case(index=(0, 0))
def fully_masked_row(x):
    scores = jnp.where(jnp.tri(4, k=-1, dtype=bool), x, -jnp.inf)
    return jax.nn.softmax(scores)  # sub


@case()
def overflow_beside_a_mask(x):
    mask = jnp.where(x > 0, 0, -jnp.inf)
    return jax.nn.softmax(mask + jnp.where(x > 0, jnp.exp(x * 10), 0))  # exp


@case(origin="constant")
def literal(x):
    return jnp.where(x > 0, x, jnp.nan) * 2  # select_n


GAPS = np.array([1, 2, np.nan, 4], np.float32)


@case(origin="constant", index=(2,))
def closed_over(x):
    return (x * GAPS).sum()  # mul


@case()
def through_the_median(x):
    y = jnp.sqrt(x)  # sqrt
    return jnp.median(y)


@case()
def out_of_bounds(x):
    return jnp.take(x, jnp.array([1, 7]))  # gather


@case(index=(1,))
def vmapped(x):
    return jax.vmap(lambda v: jnp.sqrt(v) * jnp.ones(3))(x)  # sqrt


@case(iteration=6)
def scan_that_resets_its_carry(x):
    def step(carry, i):
        early = jnp.sqrt(jnp.where(i == 2, -1.0, 1.0))
        carry = jnp.where(i == 6, 0.0, carry + early)
        return carry + jnp.log(jnp.where(i == 6, -1.0, 1.0)), None  # log

    return lax.scan(step, x[0], jnp.arange(10))[0]


@case(iteration=1)
def scan_in_reverse(x):
    return lax.scan(lambda c, v: (c + jnp.sqrt(v), c), 0.0, x, reverse=True)[1]  # sqrt


@case(iteration=3)
def one_row_of_a_scan(x):
    return lax.scan(lambda c, v: (c, jnp.arcsin(v / 2)), 0.0, x)[1][2:]  # asin


@case(iteration=2)
def nested_scans(x):
    def inner(c, j):
        return (c[0], c[1] + jnp.sqrt(31.5 - 10 * c[0] - j)), None  # sqrt

    def outer(c, i):
        return lax.scan(inner, (i, c), jnp.arange(5.0))[0][1], None

    return lax.scan(outer, x[0], jnp.arange(6.0))[0]


@case(iteration=5)
def while_loop(x):
    def body(state):
        return state[0] + 1, state[1] * state[1]  # mul

    return lax.while_loop(lambda state: state[0] < 20, body, (0, x[0]))[1]


@case(iteration=5, index=(3,))
def vmapped_while(x):
    def run(limit):
        def body(state):
            return state[0] + 1, state[1] + jnp.sqrt(4.5 - state[0])  # sqrt

        return lax.while_loop(lambda state: state[0] < limit, body, (0.0, 0.0))[1]

    return jax.vmap(run)(x)


@case(iteration=5)
def branches_in_a_loop(x):
    def root(v):
        return jnp.sqrt(4.5 - v)  # sqrt

    def body(i, total):
        return total + lax.switch(i % 3, [jnp.cos, lambda v: v * 2 + 1, root], i * 1.0)

    return lax.fori_loop(0, 9, body, x[0])


@case()
def branch_not_taken(x):
    return lax.cond(x[0] > 0, lambda: jnp.sqrt(x), lambda: jnp.log(x))  # sqrt


@case(iteration=2, origin="constant")
def constant_scanned_over(x):
    return lax.scan(lambda c, v: (c * v, None), x, GAPS)[0]  # mul


@case(iteration=0)
def random_keys(x):
    def step(key, _):
        key, sub = jax.random.split(key)
        return key, jnp.log(jax.random.normal(sub, (50,)))  # log

    return lax.scan(step, jax.random.key(0), length=3)


@case(backward=True, index=(1,))
def where_trap(x):
    def loss(x):
        roots = jnp.sqrt(x)  # sqrt
        return jnp.where(x > 0, roots, 0).sum()

    return jax.grad(loss)(x)


@case(backward=True)
def norm_at_zero(x):
    return jax.grad(lambda v: jnp.linalg.norm(v))(x * 0)  # div


@case(backward=True, iteration=2)
def gradient_of_a_rematerialised_scan(x):
    @jax.checkpoint
    def step(c, v):
        return c + jnp.where(v > 0, jnp.log(v), 0), None  # div

    return jax.grad(lambda v: lax.scan(step, 0.0, v)[0])(jnp.abs(x))


@case(backward=True)
def custom_backward_rule(x):
    @jax.custom_vjp
    def same(v):
        return v

    def backward(v, g):
        return (g * jnp.sqrt(v),)  # sqrt

    same.defvjp(lambda v: (v, v), backward)
    # JAX 0.10 gives the operations of a backward rule the line of the forward call.
    return jax.grad(lambda v: same(v).sum())(x)  # sqrt


@case()
def called_by_a_jitted_function_of_jax(x):
    def branch(v):
        return jnp.sqrt(v)  # sqrt

    return jnp.piecewise(x, [x < 5], [branch, 0.0])


@case()
def custom_forward_rule(x):
    @jax.custom_jvp
    def root(v):
        return jnp.sqrt(v)  # sqrt

    root.defjvps(lambda t, *_: t)
    return jax.nn.relu(root(x))


@case(dtype="complex64")
def complex_numbers(x):
    return jnp.fft.fft(jnp.log(x + 0j))  # log


@case(dtype="float16")
def half_precision(x):
    return (x * 1e4).astype(jnp.float16)  # convert_element_type


@case(dtype="bfloat16")
def brain_floats(x):
    return jnp.sqrt(x.astype(jnp.bfloat16)).sum()  # sqrt


@case()
def cholesky_in_a_batch(x):
    matrices = jnp.stack([jnp.diag(jnp.sqrt(x)), jnp.diag(x)])
    return jnp.linalg.cholesky(matrices)[1]  # cholesky


@case()
def singular_matrix(x):
    return jnp.linalg.solve(jnp.diag(x), jnp.ones(4))  # triangular_solve


@case()
def into_linear_algebra(x):
    matrix = jnp.diag(jnp.sqrt(x))  # sqrt
    return jnp.linalg.eigh(matrix)[0] + jnp.linalg.det(matrix)


@case(shard=3, index=(0,))
def shards(x):
    def local(v):
        early = jnp.where(v > 0, jnp.sqrt(v), 0)
        return lax.psum(early + jnp.log(8 - v), "i")  # log

    mesh = jax.make_mesh((4,), ("i",), (AxisType.Auto,))
    return jax.shard_map(local, mesh=mesh, in_specs=P("i"), out_specs=P())(x)


@case(shard=1, iteration=0)
def loop_in_shards(x):
    def step(v, _):
        return lax.ppermute(jnp.sqrt(v), "i", [(0, 1), (1, 2), (2, 3)]), None  # sqrt

    mesh = jax.make_mesh((4,), ("i",), (AxisType.Auto,))
    run = partial(lax.scan, step, length=2)
    return jax.shard_map(lambda v: run(v)[0], mesh=mesh, in_specs=P("i"), out_specs=P("i"))(x)


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit], ids=["eager", "jit"])
@pytest.mark.parametrize("name", case)
def test_blame(name, wrap):
    case.check(name, jnp.asarray(X), wrap=wrap)


def test_an_earlier_caller_of_a_jax_function_is_not_blamed():
    @jax.custom_vjp
    def earlier(v):
        return v

    earlier.defvjp(lambda v: (v, v), lambda v, g: (g * jnp.sqrt(v),))
    # No other test has this shape, so this is the trace of sqrt that JAX keeps.
    x = -jnp.ones((1, 7, 1))
    jax.grad(lambda v: earlier(v).sum())(x)
    assert blame(custom_backward_rule, x).primitive == "sqrt"
    jnp.sqrt(x[0])
    assert blame(through_the_median, x[0]).primitive == "sqrt"


def test_finite_results_have_no_culprit():
    def masked(x):
        return jnp.where(x > 0, jnp.log(x), 0), jax.nn.softmax(jnp.where(x > 0, x, -jnp.inf))

    assert av.first_nan(masked, X) is None
    assert av.first_nan(jax.jit(masked), X) is None
    assert av.first_nan(lambda: (3, jax.random.key(0))) is None


def test_operands_and_iterations():
    culprit = blame(nested_scans, X)
    assert [(turn.number, turn.length) for turn in culprit.loops] == [(3, 6), (2, 5)]
    assert [operand.value for operand in culprit.operands] == [-0.5]


def test_infinity_leads_to_the_operation_that_made_a_nan_of_it():
    culprit = blame(overflow_becomes_nan, jnp.asarray(X))
    assert culprit.becomes_nan.primitive == "div"
    assert [operand.value for operand in culprit.becomes_nan.operands] == [math.inf] * 2
    assert f"{math.exp(90):.3g}" in culprit.reason
    assert "float64" in culprit.advice[0]


def test_overflow_names_the_dtypes_that_would_do():
    assert "bfloat16 or float32" in blame(half_precision, jnp.asarray(X)).advice[0]
    assert "no dtype" in av.first_nan(jnp.exp, 1000.0).reason
    product = av.first_nan(jnp.matmul, *[jnp.full((2, 2), 200, jnp.float16)] * 2)
    assert "8e+04" in product.reason
    assert [operand.where for operand in product.operands] == [(0, ":"), (":", 0)]


def test_overflow_names_a_unit_that_would_do():
    @jax.jit
    def volume(r):
        return r * r * r  # mul

    culprit = blame(volume, av.Quantity(jnp.array([3e16, 6e16]), "m"))
    assert "r in pc" in culprit.advice[0]


@pytest.mark.parametrize(
    "make", [jnp.asarray, np.asarray, partial(av.Quantity, unit="m"), lambda v: v * u.m]
)
def test_argument(make):
    culprit = av.first_nan(lambda scale, data: data["y"] * scale, 2, data={"y": make(GAPS)})
    assert (culprit.argument, culprit.index, culprit.primitive) == ("data.y", (2,), None)


def test_weights_of_a_model_that_is_called():
    model = eqx.nn.Linear(4, 4, key=jax.random.key(0))
    model = eqx.tree_at(lambda layer: layer.bias, model, jnp.asarray(GAPS))
    assert av.first_nan(model, X).argument == "<Linear>.bias"


def test_masked_argument_is_not_blamed():
    def function(data, x):
        return jnp.nan_to_num(data) + jnp.sqrt(x)  # sqrt

    blame(function, GAPS, X)


def test_python_and_numpy_arguments():
    assert av.first_nan(lambda x, rate: x * rate, jnp.ones(2), math.nan).argument == "rate"
    assert av.first_nan(lambda x: 1 / x, X).primitive == "div"
    assert av.first_nan(lambda x: np.sqrt(x), X).primitive == "sqrt"
    static = jax.jit(lambda x, mode, n: jnp.sqrt(x[:n]), static_argnums=(1, 2))
    assert av.first_nan(static, X, "fast", 2).shape == (2,)


def test_python_control_flow_and_plain_results():
    @dataclasses.dataclass
    class Fit:
        loss: float

    def descend(x):
        while x > -1:
            x = x - 1
            loss = jnp.log(x + 0.5)  # log
        return Fit(float(loss))

    assert blame(descend, jnp.float32(3)).reaches == "result.loss"


def test_python_loop_over_a_jitted_step():
    @jax.jit
    def step(x, total):
        return x - 1, total / 2 + jnp.sin(x) * jnp.cos(x) ** 2 + jnp.sqrt(x)  # sqrt

    def run(x):
        total = 0.0
        for _ in range(60):
            x, total = step(x, total)
        return total[1]

    assert blame(run, jnp.array([0.5, 50.5])).operands[0].value == -0.5


def test_training_step():
    model = eqx.nn.MLP(3, 2, 8, 2, key=jax.random.key(0))
    optimiser = optax.chain(optax.clip_by_global_norm(1.0), optax.adam(1e-3))

    def loss(model, x):
        y = jax.vmap(model)(x)
        return jnp.linalg.norm(y[:, None] - y, axis=-1).mean()  # div

    @eqx.filter_jit(donate="all")
    def step(model, state, x):
        value, grads = eqx.filter_value_and_grad(loss)(model, x)
        updates, state = optimiser.update(grads, state)
        return eqx.apply_updates(model, updates), state, value

    x = jax.random.normal(jax.random.key(1), (5, 3))
    culprit = blame(step, model, optimiser.init(eqx.filter(model, eqx.is_array)), x)
    assert culprit.backward
    assert "square root" in culprit.reason
    assert not x.is_deleted()


def test_flax_module_is_left_as_it_was():
    nnx = pytest.importorskip("flax.nnx", exc_type=ImportError)
    model = nnx.Linear(4, 2, rngs=nnx.Rngs(0))
    optimiser = nnx.Optimizer(model, optax.sgd(0.1), wrt=nnx.Param)

    @nnx.jit
    def step(model, optimiser, x):
        value, grads = nnx.value_and_grad(lambda m: m(jnp.log(x)).sum())(model)  # log
        optimiser.update(model, grads)
        return value

    blame(step, model, optimiser, jnp.asarray(X))
    assert np.isfinite(model.kernel[...]).all()


def test_nan_that_only_fused_arithmetic_gives():
    @jax.jit
    def difference(a, square):
        return jnp.sqrt(a * a - square)  # sqrt

    a = jnp.linspace(0.1, 3, 64)
    if not jnp.isnan(difference(a, a * a)).any():
        pytest.skip("This processor does not fuse multiplication and addition.")
    assert "fused" in blame(difference, a, a * a).reason


def test_argument_too_large_for_float32():
    culprit = av.first_nan(jnp.sin, np.array([1.0, 1e300]))
    assert (culprit.index, culprit.becomes_nan.primitive) == ((1,), "sin")
    assert "1e+300" in culprit.reason


def test_explicit_sharding():
    mesh = jax.make_mesh((4,), ("i",), (AxisType.Explicit,))

    @jax.jit
    def function(x):
        y = lax.fori_loop(0, 3, lambda _, v: jnp.sqrt(v) + 1, x)  # sqrt
        return (y[:, None] * jnp.ones(2)).T.sum(1)

    with jax.set_mesh(mesh):
        assert blame(function, jax.device_put(X, NamedSharding(mesh, P("i")))).index == (1,)


def test_long_scan():
    def step(x, i):
        return x + jnp.log(9876.5 - i) * 1e-3, x  # log

    assert blame(lambda x: lax.scan(step, x, jnp.arange(10_000)), X).iteration == 9877


def test_settings_do_not_get_in_the_way():
    with (
        jax.debug_nans(True),
        jax.debug_infs(True),
        jax.numpy_rank_promotion("raise"),
        jax.numpy_dtype_promotion("strict"),
    ):
        blame(scan_in_reverse, jnp.asarray(X))
        assert jax.config.jax_debug_nans
    with jax.enable_x64(True):
        assert blame(while_loop, X.astype(float)).iteration == 8


def test_effects_happen_once(capsys):
    counter = jax.new_ref(0.0)

    @jax.jit
    def count(x):
        counter[...] += 1
        return jnp.sqrt(x)

    @jax.jit
    def talk(x):
        jax.debug.print("hello")
        return jnp.sqrt(x)  # sqrt

    blame(talk, jnp.asarray(X))
    assert av.first_nan(count, jnp.asarray(X)).primitive == "jit"
    jax.effects_barrier()
    assert (capsys.readouterr().out, counter[...]) == ("hello\n", 1)


def test_keeps_no_array_alive():
    x = jnp.asarray(X) + 0
    reference = weakref.ref(x)
    culprit = blame(scan_in_reverse, x)
    del x
    gc.collect()
    assert culprit
    assert reference() is None


def test_bad_input():
    with pytest.raises(TypeError, match="needs a function"):
        av.first_nan(X)
    with pytest.raises(TypeError, match="returned a NoneType"):
        av.first_nan(lambda: None)
    with pytest.raises(TypeError, match="outside jit"):
        jax.jit(lambda x: av.first_nan(jnp.sqrt, x))(X)
    with pytest.raises(ZeroDivisionError):
        av.first_nan(lambda: 1 / 0)


@pytest.mark.parametrize(
    ("vectors", "spectrum"),
    [
        (lambda a: jnp.linalg.eigh(a)[1], "eigenvalues"),
        (lambda a: jnp.linalg.svd(a, full_matrices=False)[0], "singular values"),
    ],
)
def test_a_gradient_at_a_repeated_value_of_the_spectrum(vectors, spectrum):
    culprit = av.first_nan(jax.grad(lambda a: vectors(a).sum()), np.eye(3, dtype=np.float32))
    assert f"Two {spectrum} are equal" in culprit.reason


def test_a_jax_function_first_traced_under_another_stack_is_blamed_at_its_caller():
    """JAX's interpreters run each equation's rules under that equation's stack."""
    x = -jnp.ones((1, 13, 1, 3))
    earlier = jax.make_jaxpr(lambda v: lax.sin(v))(x).eqns[0]
    with source_info_util.user_context(earlier.source_info.traceback):
        jnp.sqrt(x)

    def later(v):
        return jnp.sqrt(v)  # sqrt

    assert blame(later, x).primitive == "sqrt"
