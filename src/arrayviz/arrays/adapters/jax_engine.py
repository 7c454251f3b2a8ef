"""Runs kernels on the shards of a JAX array, fused, on the devices that hold them.

JAX compiles a function anew for each device. So the shards of an array are given to one program
for all their devices, in which each device picks its own job and nothing passes between them.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import zip_longest
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from arrayviz.arrays.boxes import shape_of, start_of
from arrayviz.arrays.engine import Job, Kernel, Launched, Results
from arrayviz.arrays.records import Index, Values

# Points are padded to a power of two, so that few sizes need compiling. A card's all fit in this.
_FEWEST_POINTS = 2**13
_AXIS = "shards"


class Shards:
    """The distinct local shards of one array, which all have the same shape."""

    def __init__(self, blocks: Sequence[jax.Array]) -> None:
        # Aliases of the same buffers. They are committed, so that work on them does not move to
        # the default device, and the host copy that JAX caches goes when they do.
        self.blocks = [
            jax.make_array_from_single_device_arrays(each.shape, each.sharding, [each])
            for each in blocks
        ]

    @cached_property
    def mesh(self) -> jax.sharding.Mesh | None:
        devices = [device for each in self.blocks for device in each.devices()]
        return jax.sharding.Mesh(devices, (_AXIS,)) if len(devices) > 1 else None

    @cached_property
    def joined(self) -> jax.Array:
        """The shards end to end along the first axis, without a copy."""
        if self.mesh is None:
            return self.blocks[0]
        length, *others = self.blocks[0].shape
        sharding = jax.NamedSharding(self.mesh, jax.P(_AXIS))
        shape = (length * len(self.blocks), *others)
        return jax.make_array_from_single_device_arrays(shape, sharding, self.blocks)

    def own(self, results: Any, number: int) -> Any:
        """One device's share of results that have a leading axis over the devices."""
        if self.mesh is None:
            return results
        return jax.tree.map(lambda each: each.addressable_data(number), results)


class _Variant(NamedTuple):
    """What a job is compiled for."""

    kernel: Kernel
    shape: Index
    constants: tuple[object, ...]
    number_count: int


class _Ticket(NamedTuple):
    shards: Shards
    number: int
    job: Job


@dataclass(frozen=True)
class JaxEngine:
    shards: Shards
    number: int

    @property
    def box_elements(self) -> int:
        # XLA's CPU back end does not fuse into reductions, so its temporaries are real.
        block: Any = self.shards.blocks[self.number]
        return 2**20 if block.device.platform == "cpu" else 2**28

    def launch(self, job: Job) -> Launched:
        # The program starts when the jobs for the array's other shards are known too.
        return Launched(_run_and_fetch, _Ticket(self.shards, self.number, job))

    def launch_copy(self) -> Launched:
        return Launched(_fetch, {"values": self.shards.blocks[self.number]})

    def gather(self, indices: Sequence[Values]) -> Values:
        shape = np.broadcast_shapes(*(each.shape for each in indices))
        count, shards = int(np.prod(shape)), self.shards
        padding = (0, max(_FEWEST_POINTS, 1 << (count - 1).bit_length()) - count)
        points = tuple(np.pad(np.broadcast_to(each, shape).ravel(), padding) for each in indices)
        with _neutral_settings():
            found = shards.own(_gather(shards.joined, points, shards.mesh), self.number)
        return np.array(_fetch([found])[0].ravel()[:count]).reshape(shape)


def _fetch(results: Sequence[Any]) -> list[Any]:
    with jax.core.eval_context(), jax.transfer_guard("allow"):
        return list(jax.device_get(results))


def _run_and_fetch(tickets: Sequence[_Ticket]) -> list[Results]:
    queues: dict[Shards, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for position, ticket in enumerate(tickets):
        queues[ticket.shards][ticket.number].append(position)
    results: dict[int, Any] = {}
    with _neutral_settings():
        for by_device in queues.values():
            for together in zip_longest(*by_device.values()):
                positions = [each for each in together if each is not None]
                started = _start([tickets[each] for each in positions])
                results.update(zip(positions, started, strict=True))
    fetched = _fetch([results[position] for position in range(len(tickets))])
    return [{name: each[0, ...] for name, each in found.items()} for found in fetched]


def _start(tickets: Sequence[_Ticket]) -> list[Any]:
    """Runs one program with up to one job for each shard of an array."""
    shards, jobs = tickets[0].shards, [each.job for each in tickets]
    wanted = [_Variant(j.kernel, shape_of(j.box), j.constants, len(j.numbers)) for j in jobs]
    variants = tuple(dict.fromkeys(wanted))
    # A row for each device: the variant to run, or -1, the start of its box, and its numbers.
    width = 1 + len(jobs[0].box) + max(len(job.numbers) for job in jobs)
    orders = np.full((len(shards.blocks), width), -1, np.int64)
    for (_, number, job), variant in zip(tickets, wanted, strict=True):
        row = (variants.index(variant), *start_of(job.box), *job.numbers)
        orders[number, : len(row)] = row
    found = _run(shards.joined, orders, variants, shards.mesh)
    return [
        shards.own(found[variants.index(variant)], ticket.number)
        for ticket, variant in zip(tickets, wanted, strict=True)
    ]


@contextmanager
def _neutral_settings() -> Iterator[None]:
    """Keeps the user's mesh, guards and checks from the kernels, in this thread alone.

    x64 is on so that 64-bit arrays are not narrowed and indices reach past 2**31.
    """
    with (
        jax.core.eval_context(),
        jax.set_mesh(None),
        jax.default_device(None),
        jax.enable_x64(True),
        jax.disable_jit(False),
        jax.debug_nans(False),
        jax.debug_infs(False),
        jax.log_compiles(False),
        jax.transfer_guard("allow"),
        jax.numpy_dtype_promotion("standard"),
    ):
        yield


def _on_each_shard(function: Any, mesh: Any, *specs: jax.P) -> Any:
    return jax.shard_map(
        function, mesh=mesh, in_specs=specs, out_specs=jax.P(_AXIS), check_vma=False
    )


@partial(jax.jit, static_argnums=(2, 3))
def _run(data: Any, orders: Any, variants: tuple[_Variant, ...], mesh: Any) -> Any:
    if mesh is None:
        return [_apply(variants[0], data, orders[0])]

    def on_shard(block: Any, own_orders: Any) -> Any:
        found = []
        for number, variant in enumerate(variants):
            run = partial(_apply, variant, block, own_orders[0])
            blank = partial(jax.tree.map, jnp.zeros_like, jax.eval_shape(run))
            found.append(jax.lax.cond(own_orders[0, 0] == number, run, blank))
        return found

    return _on_each_shard(on_shard, mesh, jax.P(_AXIS), jax.P(_AXIS))(data, orders)


def _apply(variant: _Variant, block: Any, order: Any) -> Any:
    """The kernel's results, each with a leading axis of length one."""
    start, numbers = order[1 : 1 + block.ndim], order[1 + block.ndim :][: variant.number_count]
    values = block
    if variant.shape != block.shape:
        values = jax.lax.dynamic_slice(block, list(start), variant.shape)
    if values.dtype.itemsize < 4:
        is_float = jnp.issubdtype(values.dtype, jnp.floating)
        values = values.astype(jnp.float32 if is_float else jnp.int32)
    found = variant.kernel(jnp, values, *variant.constants, *numbers)
    return {name: each[None] for name, each in found.items()}


@partial(jax.jit, static_argnums=2)
def _gather(data: Any, points: tuple[Any, ...], mesh: Any) -> Any:
    if mesh is None:
        return data[points]
    return _on_each_shard(lambda block, at: block[at], mesh, jax.P(_AXIS), jax.P())(data, points)
