import functools
import gc
import inspect
import weakref

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from jax.extend.core import jaxprs_in_params

import arrayviz as av
from arrayviz.trace.program import TraceError, explain_expression, program_of

X = jnp.ones(8)
MESH = jax.make_mesh((8,), ("i",), axis_types=(jax.sharding.AxisType.Auto,))
sharded = functools.partial(jax.shard_map, mesh=MESH, in_specs=jax.P("i"), out_specs=jax.P("i"))


@jax.custom_vjp
def doubled(x):
    return x * 2


doubled.defvjp(lambda x: (x * 2, None), lambda _, g: (g,))


def nested(x):
    x = jax.jit(lambda a: jnp.exp(a))(x)
    x, _ = jax.lax.scan(lambda a, _: (jnp.sin(a), None), x, length=3)
    x = jax.lax.while_loop(lambda a: a.max() < 1, lambda a: jnp.cos(a), x)
    x = jax.lax.cond(True, lambda a: jnp.tan(a), lambda a: jnp.tanh(a), x)
    x = jax.checkpoint(lambda a: jnp.log(a))(x)
    x = sharded(lambda a: jax.lax.pmax(a, "i"))(x)
    return jax.nn.relu(x)


def lines_of(program, function):
    first = inspect.getsourcelines(function)[1]
    return [(each.primitive, each.line - first) for each in program.equations]


def count(jaxpr):
    return sum(1 + sum(map(count, jaxprs_in_params(each.params))) for each in jaxpr.eqns)


def test_nested_equations_come_in_program_order_at_their_lines():
    program = av.explain(nested, X)
    wanted = "jit exp scan sin while reduce_max cos cond tanh tan remat2 log shard_map pmax max"
    found = [pair for pair in lines_of(program, nested) if pair[0] in wanted.split()]
    assert found == [
        *[("jit", 1), ("exp", 1), ("scan", 2), ("sin", 2)],
        *[("while", 3), ("reduce_max", 3), ("cos", 3), ("cond", 4), ("tanh", 4), ("tan", 4)],
        *[("remat2", 5), ("log", 5), ("shard_map", 6), ("pmax", 6), ("jit", 7), ("max", 7)],
    ]
    assert len(program.equations) == count(jax.make_jaxpr(nested)(X).jaxpr)


def test_an_equation_has_its_types_and_source():
    _, product = av.explain(lambda a, ü: ü.T @ a, X, ü=jnp.ones((8, 3), "float16")).equations
    assert (product.primitive, product.dtype, product.shape) == ("dot_general", "float32", (3,))
    assert (product.source, product.unit, product.role) == ("ü.T @ a", None, "implicit cast")
    assert [each.name for each in product.inputs] == ["v1", "a"]


def test_a_cached_library_function_is_shown_at_each_caller():
    def twice(x):
        a = jnp.where(x > 0, x, x)
        return jnp.where(a > 0, a, a)

    assert [line for name, line in lines_of(av.explain(twice, X), twice) if name == "select_n"] == [
        1,
        2,
    ]


def test_frames_that_jax_cached_from_another_caller_are_not_shown():
    av.explain(lambda x: jnp.nonzero(x, size=5), jnp.ones(7))
    program = av.explain(lambda n: jnp.remainder(n, 7), jnp.ones(5, "int32"))
    assert {each.source for each in program.equations} == {"jnp.remainder(n, 7)"}


def test_a_library_function_alone_is_shown_at_its_own_lines():
    program = av.explain(optax.l2_loss, X, X)
    assert all("optax" in each.span.file for each in program.equations)


@pytest.mark.parametrize(
    ("function", "roles"),
    [
        (lambda n: n.astype("float32"), ["explicit cast"]),
        (lambda n: jnp.float16(n), ["explicit cast"]),
        (lambda n: jnp.asarray(n, "int32"), ["explicit cast"]),
        (lambda n: jax.lax.convert_element_type(n, "int32"), ["explicit cast"]),
        (lambda n: n + X, ["implicit cast"]),
        (lambda n: jax.jit(optax.tree.cast, static_argnums=1)(n, "float32"), ["implicit cast"]),
        (lambda n: jnp.sqrt(n), ["implicit cast"]),
        (lambda n: jnp.where(n > 0, n, 0) * 2, []),
        (lambda n: sharded(lambda a: jax.lax.all_gather(a, "i"))(n), ["collective"]),
        (lambda n: sharded(lambda a: jax.lax.psum(a, "i"))(n), ["collective"]),
        (lambda n: jax.debug.print("{}", n), ["callback"]),
        (lambda n: jax.pure_callback(np.abs, n, n), ["callback"]),
    ],
)
def test_roles(function, roles):
    program = av.explain(function, jnp.ones(8, "int8"))
    assert [each.role for each in program.equations if each.role] == roles
    assert all(role in repr(program) for role in roles)


def test_constants_and_spoilt_literals_are_called_out():
    table = np.ones((1000, 100), "float32")
    text = repr(av.explain(lambda n: (n + 1000, n - 100, jnp.sum(table), X + 1), jnp.int8(1)))
    assert text.count("captured constant") == 1 and "391 KiB" in text
    assert text.count("wrap-around") == 1 and "1000 does not fit in int8 and becomes -24" in text


def test_nothing_is_executed_or_kept():
    calls = []
    x = jnp.ones(3)
    donating = jax.jit(lambda a: jax.pure_callback(calls.append, a, a), donate_argnums=0)
    program = av.explain(donating, x)
    program.lower()
    assert not calls and not x.is_deleted()
    alive = weakref.ref(x)
    del x
    gc.collect()
    assert alive() is None
    huge = jax.ShapeDtypeStruct((10**6, 10**6), "float32")
    assert av.explain(jnp.matmul, huge, huge).equations[0].shape == (10**6, 10**6)


def test_only_arrays_are_traced():
    def f(tree, rows, mode, *rest, scale):
        return tree["w"].reshape(rows, -1) * scale if mode == "on" else None, "text", rest

    program = av.explain(f, {"w": X, "name": "layer"}, 2, "on", np.ones(2), scale=0.5)
    assert [each.name for each in program.body.inputs] == ["tree['w']", "args[3]"]
    assert [each.primitive for each in av.explain(lambda x: x * x, 2.0).equations] == ["mul"]


@pytest.mark.parametrize(
    ("text", "inputs"),
    [
        ("jnp.sin(x) + p['b']", ["x", "p['b']"]),
        ("x[mask] * np.sqrt(host)[:1]", ["x"]),
        ("jnp.add(x, host)", ["x", "host"]),
        ("host * 2", ["host"]),
        ("sum(x * k for k in range(n))", ["x"]),
        ("jax.grad(lambda t: t * t)(-2.0)", ["args[0]"]),
        ("jnp.arange(n)", []),
    ],
)
def test_expressions(text, inputs):
    names = {"x": X, "p": {"b": X}, "host": np.ones(8), "mask": np.arange(8) > 3, "n": 2}
    program = explain_expression(text, {**globals(), **names})
    assert [each.name for each in program.body.inputs] == inputs
    assert program.equations and all(each.source in text for each in program.equations)


def test_jaxs_own_objects():
    traced = jax.jit(nested).trace(X)
    expected = lines_of(av.explain(nested, X), nested)
    jaxpr = jax.make_jaxpr(nested)(X)
    for each in (jaxpr, jaxpr.jaxpr, traced):
        assert lines_of(program_of(each), nested) == expected
        assert program_of(each).name == "nested"
    for stage in (traced.lower(), traced.lower().compile()):
        assert "test_program.py:" in repr(program_of(stage))
    assert program_of(X) is None


@pytest.mark.parametrize(
    "function",
    [
        lambda x: jax.random.normal(jax.random.split(jax.random.key(0))[0], x.shape),
        lambda x: jax.grad(lambda a: doubled(a).sum())(x) + doubled(x),
        lambda x: jnp.linalg.solve(jnp.outer(x, x), x),
        lambda x: jax.scipy.sparse.linalg.cg(lambda a: 2 * a, x)[0],
        lambda x: x.at[2].add(1).at[jnp.array([1, 2])].max(3),
        lambda x: jnp.sort(x) + jnp.fft.fft(x).real + jnp.cumsum(x),
        lambda x: jax.lax.switch(x.argmax(), [jnp.sin, jnp.cos, jnp.exp], x),
        lambda x: jax.lax.reduce(x, 0.0, lambda a, b: a * 2 + b, (0,)),
        lambda x: jnp.einsum("i,j", x, jnp.searchsorted(x, x)),
        lambda x: jax.new_ref(x)[...],
        lambda x: jax.lax.create_token(),
        lambda x: jax.lax.with_sharding_constraint(x, jax.NamedSharding(MESH, jax.P("i"))),
        lambda x: (x, 1.0, True),
        lambda x: None,
    ],
)
def test_every_kind_of_program_displays_and_lowers(function):
    program = av.explain(function, X)
    assert len(program.equations) == count(program.jaxpr.jaxpr)
    assert f"{len(program.equations)} equation" in program._repr_html_()
    lowering = program.lower("tpu")
    assert {step.primitive for step in lowering.steps} <= {
        "",
        *(each.primitive for each in program.equations),
    }
    assert "StableHLO for tpu" in repr(lowering)


def test_symbolic_shapes():
    shape = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n, 3"), "float32")
    assert "f32[n,3]" in repr(av.explain(jnp.sin, shape))


def test_a_training_step_is_summed_up_by_line():
    model = eqx.nn.MLP(4, 1, 32, 2, key=jax.random.key(0))
    optimiser = optax.adam(1e-3)

    def loss(model, x):
        return jnp.mean(jax.vmap(model)(x) ** 2)

    @eqx.filter_jit
    def step(model, state, x):
        updates, state = optimiser.update(eqx.filter_grad(loss)(model, x), state)
        return eqx.apply_updates(model, updates), state

    state = optimiser.init(eqx.filter(model, eqx.is_array))
    program = av.explain(step, model, state, jnp.ones((16, 4), "bfloat16"))
    assert not [each for each in program.equations[1:] if each.span.file != __file__]
    backward = {each.source for each in program.equations if each.backward}
    assert "jax.vmap(model)(x)" in backward
    summary = repr(program).partition("\nEquations")[0]
    assert len(summary.partition("\nline ")[2].splitlines()) == 4
    assert "(model: 6 arrays, state: 13 arrays, x: bf16[16,4])" in summary
    assert program.body.inputs[0].name == "model.layers[0].weight" and "bf16 → f32" in summary


def test_untraceable_code_gets_the_reason_and_the_line():
    def branching(x):
        if x.sum() > 0:
            return x

    with pytest.raises(TraceError) as raised:
        av.explain(jax.jit(branching), X)
    failure = raised.value.failure
    assert failure.span.line == inspect.getsourcelines(branching)[1] + 1
    assert isinstance(raised.value.__cause__, jax.errors.TracerBoolConversionError)
    text = str(raised.value)
    assert "boolean conversion" in text and "if x.sum() > 0:" in text and "lax.cond" in text
    assert len(text.splitlines()) <= 6 and "site-packages" not in text


def test_bad_arguments():
    with pytest.raises(TypeError, match=r"write explain\(f, x\)"):
        av.explain(X + 1)
    with pytest.raises(TraceError, match="missing 1 required"):
        av.explain(nested)
    with pytest.raises(TraceError, match="sorting"):
        av.explain(lambda tree: tree, {1: X, "a": X})
    cyclic = [X]
    cyclic.append(cyclic)
    with pytest.raises(ValueError, match="cycle"):
        av.explain(lambda tree: tree, cyclic)
    with pytest.raises(ValueError, match="is a function"):
        explain_expression("nested", globals())


def test_a_program_that_doubles_at_each_level_is_refused():
    function = jnp.sin
    for _ in range(40):
        function = jax.jit(lambda x, inner=function: inner(inner(x)))
    with pytest.raises(ValueError, match="over 300,000 equations"):
        av.explain(function, X)


def test_torch_tensors_are_refused():
    torch = pytest.importorskip("torch")
    with pytest.raises(ValueError, match="t is a torch array"):
        av.explain(lambda t: t + 1, torch.ones(2))
    with pytest.raises(ValueError, match="t is a torch array"):
        explain_expression("x * 2, t", {"x": X, "t": torch.ones(2)})


@pytest.mark.parametrize("text", ["jax.make_jaxpr(jnp.sin)(X)", "jax.jit(jnp.sin).lower(X)"])
def test_a_program_is_not_traced_as_an_empty_one(text):
    with pytest.raises(ValueError, match="a program already"):
        explain_expression(text, globals())


def test_a_unit_error_names_the_users_variable():
    with pytest.raises(TraceError, match=r"from the argument length\b"):
        explain_expression("length + 1", {"length": av.Quantity(jnp.ones(2), "m")})
