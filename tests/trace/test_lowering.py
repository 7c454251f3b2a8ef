import inspect
import re
from collections import Counter

import jax
import jax.numpy as jnp
import pytest
from jax.scipy.linalg import solve_triangular

import arrayviz as av
from arrayviz.trace.program import TraceError, program_of

A, X = jnp.eye(8), jnp.ones(8)
MESH = jax.make_mesh((8,), ("i",), axis_types=(jax.sharding.AxisType.Auto,))


def sample(a, x, key):
    solved = solve_triangular(a, x)
    (where,) = jnp.nonzero(x, size=2)
    bits = jax.random.bits(key, (8,))
    index = jax.shard_map(shard, mesh=MESH, in_specs=jax.P("i"), out_specs=jax.P("i"))(x)
    return jnp.sum(solved), where, bits, index


def shard(x):
    return x + jax.lax.axis_index("i")


def used(lowering, primitive, function, line):
    line += inspect.getsourcelines(function)[1]
    steps = [each for each in lowering.steps if (each.primitive, each.line) == (primitive, line)]
    return {name for step in steps for name in step.operations}


@pytest.mark.parametrize("platform", ["cpu", "cuda", "rocm", "tpu"])
def test_each_line_and_primitive(platform):
    lowering = av.explain(sample, A, X, jax.random.key(0)).lower(platform)
    solve = "custom_call @lapack_strsm_ffi" if platform == "cpu" else "triangular_solve"
    assert f"stablehlo.{solve}" in used(lowering, "triangular_solve", sample, 1)
    assert "stablehlo.scatter" in used(lowering, "scatter-add", sample, 2)
    assert {"stablehlo.reduce_window", "chlo.scan"} & used(lowering, "cumsum", sample, 2)
    assert "stablehlo.xor" in used(lowering, "random_bits", sample, 3)
    assert "stablehlo.partition_id" in used(lowering, "axis_index", shard, 1)
    assert "stablehlo.reduce" in used(lowering, "reduce_sum", sample, 5)
    assert (lowering.optimised is not None) == (platform == "cpu")
    assert solve in repr(lowering) and "arrayviz" not in lowering.text


def test_the_steps_add_up_to_jaxs_own_module():
    def f(a, x):
        return jnp.tanh(a @ x + 1).astype("float16") * 2

    total = Counter()
    for step in av.explain(f, A, X).lower("tpu").steps:
        total.update(step.operations)
    text = jax.jit(f).trace(A, X).lower(lowering_platforms=("tpu",)).as_text()
    assert total == Counter(re.findall(r"stablehlo\.(?!constant)\w+", text))


def twice(x):
    y = jnp.where(x > 0, x, x)
    return jnp.where(y > 0, y, x)


@pytest.mark.parametrize(
    "lower",
    [
        lambda: av.explain(twice, X).lower("cuda"),
        lambda: program_of(jax.make_jaxpr(twice)(X)).lower("cuda"),
        lambda: program_of(jax.jit(twice).lower(X)),
    ],
)
def test_a_function_emitted_once_counts_at_each_caller(lower):
    lowering = lower()
    assert used(lowering, "select_n", twice, 1) == {"stablehlo.select"}
    assert used(lowering, "select_n", twice, 2) == {"stablehlo.select"}


def test_the_optimised_program():
    def f(a, x):
        y = jnp.sin(a) * 2
        return y + x

    optimised = av.explain(f, A, X).lower().optimised
    compiled = jax.jit(f).lower(A, X).compile()
    assert optimised.flops == compiled.cost_analysis()["flops"]
    assert optimised.peak_bytes == 2 * A.nbytes + X.nbytes + optimised.memory.temporaries
    (fusion,) = optimised.fusions
    assert {"sine", "multiply", "add"} <= set(fusion.fused)
    assert {span.line_text for span in fusion.spans} == {"y = jnp.sin(a) * 2", "return y + x"}


def test_sharded_arguments_show_the_collectives_that_xla_adds():
    x = jax.device_put(jnp.ones(64), jax.NamedSharding(MESH, jax.P("i")))
    kernels = av.explain(jnp.sum, x).lower("CPU").optimised.kernels
    assert "all-reduce" in [kernel.operation for kernel in kernels]


def test_explicitly_sharded_arguments():
    mesh = jax.make_mesh((8,), ("i",), axis_types=(jax.sharding.AxisType.Explicit,))
    x = jax.device_put(jnp.ones(64), jax.NamedSharding(mesh, jax.P("i")))
    assert "stablehlo.reduce" in repr(av.explain(jnp.sum, x).lower())
    with jax.set_mesh(mesh):
        assert "stablehlo.reduce" in repr(av.explain(jnp.sum, x).lower("tpu"))


def test_files_with_odd_names(tmp_path):
    path = tmp_path / 'mödel "1".py'
    path.write_text("def f(x):\n    return x * x\n")
    names = {}
    exec(compile(path.read_text(), str(path), "exec"), names)
    lowered = jax.jit(names["f"]).lower(X)
    assert program_of(lowered).steps[0].span.text == "x * x"
    assert program_of(lowered.compile()).kernels[0].spans[0].text == "x * x"


def test_platform_names_and_failures():
    program = av.explain(jax.scipy.linalg.schur, A)
    assert av.explain(jnp.sin, X).lower(" GPU ").platform == "cuda"
    with pytest.raises(ValueError, match="cpu, cuda, rocm, tpu"):
        program.lower("abacus")
    with pytest.raises(TraceError, match=r"(?s)Cannot lower schur for tpu.*schur"):
        program.lower("tpu")


def test_a_callback_is_named_as_what_needs_the_device():
    program = av.explain(lambda x: jax.pure_callback(abs, x, x) + 1, jnp.ones(2))
    with pytest.raises(TraceError, match="callback needs a real cuda device") as raised:
        program.lower("cuda")
    assert raised.value.failure.span.text == "jax.pure_callback(abs, x, x)"
