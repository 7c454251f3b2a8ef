"""JAX arrays, shard by shard, and the array-like things that have no values to read."""

import math
from dataclasses import replace
from functools import lru_cache
from typing import Any

import jax
import numpy as np

from arrayviz.arrays.adapters.jax_engine import JaxEngine, Shards
from arrayviz.arrays.device import DevicePart
from arrayviz.arrays.host import HostPart
from arrayviz.arrays.records import Index, MeshAxis, Placement, Shard, Summary
from arrayviz.arrays.source import Part, Source, adapts, source_of
from arrayviz.backends.jax import device_name

# Where NumPy can view a buffer without a copy.
HOST_PLATFORMS = frozenset({"cpu"})


@adapts(jax.Array, "jaxlib.ArrayImpl")
def adapt_array(array: Any) -> Source:
    if array.is_deleted():
        return _valueless(array, "deleted", "its buffer was donated or deleted")
    _, is_key, packed = _dtype_facts(array.dtype)
    if is_key:
        return _key_source(array)
    shard_bytes = (
        array.addressable_data(0).on_device_size_in_bytes()
        if packed and array.addressable_shards
        else None
    )
    summary = _summary(
        array.sharding, array.shape, array.dtype, array.weak_type, array.committed, shard_bytes
    )
    if summary.unread:
        return Source(summary)
    owner = (id(array), summary.placement.shards[0].nbytes)
    return Source(summary, lambda: _parts(array, summary.placement, packed), owner)


# A loop that logs meets the same few layouts over and over.
@lru_cache(maxsize=1024)
def _summary(
    sharding: Any,
    shape: Index,
    dtype: Any,
    weak_type: bool,
    committed: bool,
    shard_bytes: int | None,
) -> Summary:
    placement = _placement(sharding, shape, dtype.itemsize, committed, shard_bytes)
    unread = ""
    if getattr(getattr(sharding, "spec", None), "unreduced", None):
        unread = "unreduced: each device holds one term of a sum"
    elif not any(shard.local for shard in placement.shards):
        unread = "all of it is in other processes"
    name, nbytes = _dtype_facts(dtype)[0], math.prod(shape) * dtype.itemsize
    return Summary("jax", shape, name, nbytes, placement, weak_type, unread=unread)


@adapts(jax.core.Tracer)
def adapt_tracer(tracer: Any) -> Source:
    # Outside `jit` and `vmap`, differentiation carries the real values along.
    if (value := tracer.to_concrete_value()) is None:
        why = "it stands for a value while JAX transforms a function"
        return _valueless(tracer, "tracer", why)
    source = source_of(value if isinstance(value, jax.Array) else np.asarray(value, tracer.dtype))
    return source.relabelled(library="jax", kind="tracer", weak_type=tracer.weak_type)


@adapts(jax.ShapeDtypeStruct)
def adapt_struct(struct: Any) -> Source:
    return _valueless(struct, "ShapeDtypeStruct", "a shape and a dtype, with no values")


@adapts(jax.Ref)
def adapt_ref(ref: Any) -> Source:
    source = _valueless(ref, "Ref", "a mutable reference: ref[...] reads it")
    return source.relabelled(placement=_placement(ref.sharding, ref.shape, ref.dtype.itemsize))


@adapts("jax.JAXSparse")
def adapt_sparse(matrix: Any) -> Source:
    source = _valueless(
        matrix,
        f"sparse {type(matrix).__name__}",
        f"{matrix.nse:,} stored elements: .data has them, .todense() the whole array",
    )
    buffers = jax.tree.leaves(matrix)
    nbytes = sum(math.prod(each.shape) * each.dtype.itemsize for each in buffers)
    if any(
        isinstance(each, jax.core.Tracer) or not isinstance(each, jax.Array) for each in buffers
    ):
        return source.relabelled(nbytes=nbytes)
    placement = adapt_array(buffers[0]).summary.placement
    origin = (0,) * len(matrix.shape)
    share = nbytes * placement.replicas // max(len(placement.shards), 1)
    shards = tuple(Shard(device, origin, matrix.shape, share) for device in placement.devices)
    return source.relabelled(nbytes=nbytes, placement=replace(placement, shards=shards))


def _valueless(array: Any, kind: str, why: str) -> Source:
    dtype, _, _ = _dtype_facts(array.dtype)
    weak_type = getattr(array, "weak_type", False)
    summary = Summary("jax", tuple(array.shape), dtype, 0, Placement(), weak_type, kind=kind)
    return Source(replace(summary, nbytes=summary.size * array.dtype.itemsize, unread=why))


def _key_source(keys: Any) -> Source:
    about = f"{jax.random.key_impl(keys)}; jax.random.key_data gives the bits"
    if keys.ndim == 0 and keys.is_fully_addressable:
        about = f"{jax.random.key_impl(keys)} {np.asarray(jax.random.key_data(keys)).tolist()}"
    placement = _placement(keys.sharding, keys.shape, keys.dtype.itemsize, keys.committed)
    return _valueless(keys, "PRNG key", about).relabelled(placement=placement)


@lru_cache(maxsize=64)
def _dtype_facts(dtype: Any) -> tuple[str, bool, bool]:
    """The name, whether it is a key's, and whether several elements share a byte."""
    if dtype == jax.dtypes.float0:
        return "float0", False, False
    if jax.numpy.issubdtype(dtype, jax.dtypes.extended):
        return str(dtype), True, False
    return str(dtype), False, jax.dtypes.itemsize_bits(dtype) < 8


def _placement(
    sharding: Any,
    shape: Index,
    itemsize: int,
    committed: bool | None = None,
    shard_bytes: int | None = None,
) -> Placement:
    if isinstance(sharding, jax.NamedSharding):
        # JAX has no index map for the terms of an unreduced sum, which are laid out like replicas.
        sharding = sharding.update(spec=jax.P(*sharding.spec.partitions))
    shards = []
    local = sharding.addressable_devices
    for device, index in sharding.devices_indices_map(shape).items():
        spans = [range(length)[cut] for length, cut in zip(shape, index, strict=True)]
        nbytes = shard_bytes or math.prod(map(len, spans)) * itemsize
        start, stop = tuple(span.start for span in spans), tuple(span.stop for span in spans)
        shards.append(
            Shard(device_name(device), start, stop, nbytes, device in local, device.process_index)
        )
    placement = Placement(
        tuple(shards), device.platform, device.device_kind, sharding.memory_kind, committed
    )
    if not isinstance(sharding, jax.NamedSharding):
        return placement
    mesh = sharding.mesh
    axes = zip(mesh.axis_names, mesh.axis_sizes, mesh.axis_types, strict=True)
    entries = [*sharding.spec.partitions, *[None] * len(shape)][: len(shape)]
    return replace(
        placement,
        mesh=tuple(MeshAxis(str(name), size, kind.name) for name, size, kind in axes),
        spec=tuple(tuple(map(str, jax.tree.leaves(entry))) for entry in entries),
    )


def _parts(array: Any, placement: Placement, packed: bool) -> list[Part]:
    if len(placement.shards) == 1:
        if placement.platform in HOST_PLATFORMS and not packed:
            # The commonest case, in which nothing is transferred.
            return [HostPart(np.asarray(array), placement.shards[0].start)]
        blocks = {placement.shards[0].start: array}
    else:
        starts = {shard.device: shard.start for shard in placement.shards}
        # Replicas have the same start, so each element is read once.
        blocks = {
            starts[device_name(shard.device)]: shard.data for shard in array.addressable_shards
        }
    # NumPy would unpack sub-byte types into a copy, which JAX then keeps.
    if not packed and (placement.platform in HOST_PLATFORMS or placement.is_in_host_memory):
        with jax.transfer_guard_device_to_host("allow"):
            return [HostPart(np.asarray(data), start) for start, data in sorted(blocks.items())]
    origins = sorted(blocks)
    shards = Shards([blocks[start] for start in origins])
    return [
        DevicePart(JaxEngine(shards, number), start, blocks[start].shape)
        for number, start in enumerate(origins)
    ]
