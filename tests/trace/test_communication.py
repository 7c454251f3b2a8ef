"""Partition specs and communication on 8 devices, against the program that JAX compiles."""

import math
import re
from collections import Counter

import jax
import jax.numpy as jnp
import pytest
from jax import P, lax

import arrayviz as av
from arrayviz.trace.program import hlo, program_of
from arrayviz.trace.program.communication import _groups
from arrayviz.trace.program.specs import spec_from

AUTO = jax.sharding.AxisType.Auto
LINE = jax.make_mesh((8,), ("data",), axis_types=(AUTO,))
GRID = jax.make_mesh((2, 4), ("data", "model"), axis_types=(AUTO, AUTO))


def on(mesh, shape, *spec):
    return jax.ShapeDtypeStruct(shape, "float32", sharding=jax.NamedSharding(mesh, P(*spec)))


def layer(W1, W2, x):
    h = jax.nn.relu(x @ W1)
    return h @ W2


def gradients(W1, W2, x):
    return jax.grad(lambda *w: (layer(*w, x) ** 2).sum(), (0, 1))(W1, W2)


def compiled_bytes(compiled):
    """The sizes of the collectives' results, where the product reads those of their operands."""
    found = Counter()
    pattern = r"= (.*) (all-\w+|all-to-all|reduce-scatter|collective-permute)\("
    for types, kind in re.findall(pattern, compiled.as_text()):
        for shape in re.findall(r"f32\[([\d,]*)\]", types):
            found[kind] += 4 * math.prod(int(each) for each in shape.split(",") if each)
    return found


def summary(program):
    return sorted(
        (each.span.text, each.kind, each.operand, each.axes, each.nbytes, each.times.known)
        for each in program.communication
    )


LAYOUTS = {
    "data-parallel": (
        gradients,
        (on(LINE, (16, 32)), on(LINE, (32, 8)), on(LINE, (64, 16), "data")),
        [
            ("h @ W2", "all-reduce", "h @ W2", ("data",), 32 * 8 * 4, 1),
            ("x @ W1", "all-reduce", "x @ W1", ("data",), 16 * 32 * 4, 1),
        ],
        "all-reduce of a gradient over data, 2 KiB for each device",
    ),
    "tensor-parallel": (
        layer,
        (on(GRID, (16, 32), None, "model"), on(GRID, (32, 8), "model"), on(GRID, (64, 16), "data")),
        [("h @ W2", "all-reduce", "h @ W2", ("model",), 32 * 8 * 4, 1)],
        "all-reduce of h @ W2 over model, 1 KiB for each device",
    ),
    "fully sharded": (
        layer,
        (on(LINE, (256, 256), "data"), on(LINE, (256, 64), "data"), on(LINE, (4096, 256), "data")),
        [
            ("h @ W2", "all-gather", "W2", ("data",), 256 * 64 * 4, 1),
            ("x @ W1", "all-gather", "W1", ("data",), 256 * 256 * 4, 1),
        ],
        "all-gather of W1 over data, 256 KiB for each device",
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_bytes_agree_with_the_compiled_program(layout):
    function, arguments, by_hand, sentence = LAYOUTS[layout]
    program = av.explain(function, *arguments)
    assert summary(program) == by_hand
    compiled = jax.jit(function).lower(*arguments).compile()
    for transfers in (program.communication, program_of(compiled).communication):
        ours = Counter()
        for each in transfers:
            ours[each.kind] += each.nbytes
        assert ours == compiled_bytes(compiled)
    results = zip(program.body.outputs, jax.tree.leaves(compiled.output_shardings), strict=True)
    for value, sharding in results:
        assert sharding.is_equivalent_to(jax.NamedSharding(sharding.mesh, program.spec(value)), 2)
    for text in (repr(program), repr(program.lower("tpu"))):
        assert sentence in text and "for all 8 devices together" in text
        assert f"{ours.total() // 1024} KiB of communication for each device" in text


def test_each_value_has_its_spec_and_the_peak_is_for_one_device():
    program = av.explain(layer, *LAYOUTS["tensor-parallel"][1])
    assert program.spec(program.equations[0].outputs[0]) == P("data", "model")
    assert all(program.spec(value) is not None for value in program.values[1:])
    assert "v1: f32[64,32] P('data', 'model')" in repr(program)
    arguments = 16 * 32 // 4 + 32 * 8 // 4 + 64 * 16 // 2
    assert program.peak.nbytes == 4 * (arguments + 2 * 64 * 32 // 8)
    assert program.flops == 2 * 64 * 16 * 32 + 64 * 32 + 2 * 64 * 32 * 8


def stack(params, x):
    return lax.scan(lambda x, w: (x @ w, None), x, params["w"])[0]


def test_a_loop_multiplies_what_is_sent():
    arguments = {"w": on(LINE, (24, 16, 16), None, "data")}, on(LINE, (512, 16), "data")
    expected = [("x @ w", "all-gather", "params['w']", ("data",), 1024, 24)]
    traced = jax.jit(stack).trace(*arguments)
    for each in (av.explain(stack, *arguments), program_of(traced)):
        assert summary(each) == expected
        assert "24 KiB for each device" in repr(each) and "f32[16,16] P('data', None)" in repr(each)
    (transfer,) = program_of(traced.lower().compile()).communication
    assert (transfer.operand, transfer.times.known) == ("params['w']", 24)
    assert transfer.line == stack.__code__.co_firstlineno + 1
    bare = repr(program_of(traced.jaxpr))
    assert "Communication unknown" in bare and "No communication" not in bare


def test_collectives_that_the_user_wrote():
    def shard(x):
        gathered = lax.all_gather(x, "model", tiled=True)
        shifted = lax.ppermute(x * 2, "data", [(0, 1), (1, 0)])
        scattered = lax.psum_scatter(gathered, "model", tiled=True)
        return lax.while_loop(
            lambda v: v.sum() < 1, lambda v: lax.psum(v, ("data", "model")), shifted + scattered
        )

    spec = P(("data", "model"))
    mapped = jax.shard_map(shard, mesh=GRID, in_specs=spec, out_specs=spec, check_vma=False)
    program = av.explain(mapped, jnp.ones(64))
    assert sorted((each[1], *each[3:]) for each in summary(program)) == [
        ("all-gather", ("model",), 128, 1),
        ("all-reduce", ("data", "model"), 32, None),
        ("collective-permute", ("data",), 32, 1),
        ("reduce-scatter", ("model",), 32, 1),
    ]
    assert all(each.span.text.startswith("lax.") for each in program.communication)
    assert "192 B + 32 B × n of communication" in repr(program)
    # Each of the 8 devices doubles, adds and sums its 8 numbers.
    assert program.cost.flops.fixed == 8 * (8 + 8 + 7)


def test_explicit_axes_after_their_mesh_has_been_left():
    mesh = jax.make_mesh((8,), ("i",), axis_types=(jax.sharding.AxisType.Explicit,))
    with jax.set_mesh(mesh):
        program = av.explain(lambda x: jax.reshard(x * 2, P()), on(mesh, (64,), "i"))
    assert [each[1:] for each in summary(program)] == [("all-gather", "x * 2", ("i",), 256, 1)]
    assert "v1: f32[64] P('i')" in repr(program) and "→ f32[64] P()" in repr(program)


def test_only_a_sharded_program_speaks_of_communication():
    assert "No communication" in repr(av.explain(jnp.sin, on(LINE, (64,), "data")))
    plain = av.explain(jnp.sin, jnp.ones(64))
    assert plain.communication == () and plain.spec(plain.body.inputs[0]) is None
    assert "ommunication" not in repr(plain)


@pytest.mark.parametrize(
    ("text", "groups"),
    [
        ("{{0,2},{1,3}}", [[0, 2], [1, 3]]),
        ("{}", [[0, 1, 2, 3]]),
        ("[2,2]<=[2,2]T(1,0)", [[0, 2], [1, 3]]),
        ("mesh['a'=2,'b'=2] {'a'}", [[0, 2], [1, 3]]),
        ("mesh['a'=2,'b'=2], device_ids=([2,2]T(1,0)) {'a'}", [[0, 1], [2, 3]]),
        ("mesh['a'=4] {'a':(1)2}", [[0, 2], [1, 3]]),
    ],
)
def test_each_way_that_xla_writes_groups_of_devices(text, groups):
    attributes = f", replica_groups={text}, dimensions={{0}}"
    assert _groups(hlo.Instruction("", "", "all-gather", "", attributes, False), 4) == groups


@pytest.mark.parametrize(
    ("text", "spec"),
    [
        ("replicated", P()),
        ("devices=[2,1,4]<=[8] last_tile_dim_replicate", P("data", None)),
        ("devices=[4,2]<=[2,4]T(1,0)", P("model", "data")),
        ("devices=[8]0,4,1,5,2,6,3,7", P(("model", "data"))),
        ("devices=[4,2]<=[8]", P(("data", "model:(1)2"), "model:(2)2")),
        ("mesh['data'=2,'model'=4], [{}, {'model', 'data'}]", P(None, ("model", "data"))),
        ("devices=[8]0,1,2,3,4,5,7,6", None),
        ("manual", None),
    ],
)
def test_each_way_that_xla_writes_a_sharding(text, spec):
    assert spec_from(text, [{"data": 2, "model": 4}]) == spec


def test_the_compiler_settles_a_conflict_between_shardings():
    """The tokens split the batch and the scale splits the features, over the same axis."""

    def embed(table, scale, tokens):
        return jnp.square(table[tokens] * scale)

    tokens = jax.ShapeDtypeStruct((64,), "int32", sharding=jax.NamedSharding(LINE, P("data")))
    arguments = on(LINE, (32, 16), "data"), on(LINE, (16,), "data"), tokens
    program = av.explain(embed, *arguments)
    ours = jax.NamedSharding(LINE, program.spec(program.body.outputs[0]))
    assert ours.is_equivalent_to(jax.jit(embed).lower(*arguments).compile().output_shardings, 2)


def test_a_step_that_updates_its_model_in_place_still_reduces_its_gradient():
    def step(model, x):
        loss, gradient = jax.value_and_grad(lambda w: (x @ w).sum())(model["w"])
        model["w"] -= gradient
        return loss

    model = {"w": (w := on(LINE, (16, 32))), "unused": on(LINE, (4,))}
    program = av.explain(step, model, on(LINE, (64, 16), "data"))
    assert sorted(each.nbytes for each in program.communication) == [4, 16 * 32 * 4]
    assert [value.shape for value in program.body.outputs] == [(), (16, 32)]
    assert model["w"] is w


def test_a_step_that_xla_simplifies_away_keeps_the_spec_of_its_operand():
    program = av.explain(lambda x: jnp.sin(x**1 + 0.0), on(GRID, (8, 8), "model", "data"))
    assert {program.spec(value) for value in program.values[1:]} == {P("model", "data")}
