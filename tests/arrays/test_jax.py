"""Placement, and JAX's arrays that have no values to read."""

import gc
import weakref

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import NamedSharding, P
from jax.experimental import sparse

import arrayviz as av
from tests.arrays.devices import force_device_path, force_kernels

VALUES = np.random.default_rng(0).normal(size=(16, 8, 24)).astype("float32")
VALUES[13, 5, 20] = np.nan


@pytest.fixture(params=["in place", "copied", "on device"], autouse=True)
def reading(request, monkeypatch):
    if request.param == "copied":
        force_device_path(monkeypatch)
    elif request.param == "on device":
        force_kernels(monkeypatch)


def sharded(values, spec, **options):
    mesh = jax.make_mesh((4, 2), ("x", "y"))
    return jax.device_put(values, NamedSharding(mesh, spec, **options))


@pytest.mark.parametrize(
    ("spec", "replicas"), [(P("x", "y"), 1), (P(None, None, ("y", "x")), 1), (P("x"), 2), (P(), 8)]
)
@pytest.mark.parametrize("memory", ["device", "pinned_host"])
def test_sharded_reads_like_the_whole(spec, replicas, memory):
    array = sharded(VALUES, spec, memory_kind=memory)
    summary, whole = av.inspect(array), av.inspect(VALUES)
    assert (summary.stats.count, summary.stats.first_nan) == (VALUES.size - 1, (13, 5, 20))
    assert summary.stats.std == pytest.approx(np.nanstd(VALUES.astype(float)), rel=1e-6)
    np.testing.assert_array_equal(summary.thumbnail.planes[0].values[..., 0], VALUES)
    np.testing.assert_array_equal(summary.excerpt.values, whole.excerpt.values)
    placement = summary.placement
    assert (placement.memory, placement.replicas, placement.committed) == (memory, replicas, True)
    assert (placement.nbytes, placement.partial) == (VALUES.nbytes * replicas, False)
    for shard in array.addressable_shards:
        (ours,) = (each for each in placement.shards if each.device == str(shard.device))
        np.testing.assert_array_equal(VALUES[tuple(map(slice, ours.start, ours.stop))], shard.data)


def test_users_settings_do_not_get_in_the_way():
    array = jax.device_put(VALUES, jax.devices()[3])
    with (
        jax.set_mesh(jax.make_mesh((8,), ("x",))),
        jax.debug_nans(True),
        jax.transfer_guard("disallow"),
        jax.numpy_dtype_promotion("strict"),
        jax.numpy_rank_promotion("raise"),
    ):
        summary = av.inspect(array)
        assert jax.config.jax_debug_nans and not jax.config.jax_enable_x64
    assert (summary.unread, summary.stats.nan, summary.placement.devices) == ("", 1, ("cpu:3",))


def test_a_concrete_array_is_read_during_tracing():
    constant, seen = jnp.arange(4.0), []
    jax.jit(lambda x: seen.extend([av.inspect(x), av.inspect(constant)]))(constant)
    assert (seen[0].kind, seen[0].shape, seen[0].stats) == ("tracer", (4,), None)
    assert seen[1].stats.mean == 1.5


def test_a_record_keeps_nothing_alive_and_donation_still_works():
    gc.disable()
    try:
        array = jnp.arange(100_000.0)
        summary, gone = av.inspect(array), weakref.ref(array)
        jax.jit(lambda x: x + 1, donate_argnums=0)(array)
        assert av.inspect(array).kind == "deleted"
        del array
        assert gone() is None
    finally:
        gc.enable()
    assert summary.stats.max == 99_999


def test_weak_type():
    assert av.inspect(jnp.asarray(1.0)).weak_type
    assert not av.inspect(jnp.float32(1)).weak_type


def deleted():
    array = jnp.ones((2, 3))
    array.delete()
    return array


@pytest.mark.parametrize(
    ("make", "named", "shape"),
    [
        (deleted, "deleted", (2, 3)),
        (lambda: jax.random.key(0), "PRNG key", ()),
        (lambda: jax.random.split(jax.random.key(0), 3), "PRNG key", (3,)),
        (lambda: jax.new_ref(jnp.ones(4)), "Ref", (4,)),
        (lambda: sparse.BCOO.fromdense(jnp.eye(3)), "sparse BCOO", (3, 3)),
        (lambda: sparse.BCSR.fromdense(jnp.eye(3)), "sparse BCSR", (3, 3)),
        (lambda: jax.ShapeDtypeStruct((5,), "int8"), "ShapeDtypeStruct", (5,)),
        (lambda: jax.grad(lambda x: 1.0 * x.sum(), allow_int=True)(jnp.arange(3)), "float0", (3,)),
    ],
)
def test_things_without_values_say_what_they_are(make, named, shape):
    summary = av.inspect(make())
    assert (summary.shape, summary.stats) == (shape, None)
    assert named in repr(summary)
    assert "could not be read" not in repr(summary)


def test_the_terms_of_an_unreduced_sum_are_not_taken_for_its_values():
    left, right = sharded(np.ones((4, 4)), P(None, "x")), sharded(np.ones((4, 4)), P("x"))
    with jax.set_mesh(left.sharding.mesh):
        summary = av.inspect(jnp.einsum("ij,jk", left, right, out_sharding=P(unreduced={"x"})))
    assert (summary.shape, summary.stats, len(summary.placement.devices)) == ((4, 4), None, 8)
    assert summary.unread.startswith("unreduced")


def test_symbolic_shapes():
    shape = jax.export.symbolic_shape("batch, 4")
    assert "(batch, 4)" in repr(av.inspect({"x": jax.ShapeDtypeStruct(shape, "float32")}))
