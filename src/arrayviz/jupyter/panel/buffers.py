"""The stretches of memory that arrays keep in use, each byte counted once."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from arrayviz.arrays.brief import is_array
from arrayviz.arrays.source import Source, source_of
from arrayviz.backends.devices import HOST_MEMORY, Device
from arrayviz.backends.recognition import package_of
from arrayviz.jupyter.panel.references import referents_of

# The system pages these in and out, so they are not counted as the host's memory.
MAPPED = Device("files", "mapped into memory")

_MOST_ATTRIBUTES = 100
# Their tables and labelled arrays keep their values in other arrays, which the search finds too.
_WRAPPING = ("pandas", "xarray", "astropy", "scipy")


class Buffer(NamedTuple):
    device: str
    # Buffers can overlap only within one space. It is 0 for the device's own addresses, and else
    # stands for a buffer whose address is not known.
    space: int
    start: int
    nbytes: int


def buffers_of(array: object) -> list[Buffer]:
    """Those that `array` has itself. A view or a wrapper has none: the array inside it has them."""
    try:
        return _buffers(array)
    except Exception:
        # It was donated meanwhile, or its adapter fails, which its row reports.
        return []


def _buffers(array: Any) -> list[Buffer]:
    if isinstance(array, np.ndarray) and is_array(_exporter(array.base)):
        return []
    if package_of(type(array)) in _WRAPPING and not isinstance(array, np.ndarray):
        return _arrow_buffers(array)
    source = source_of(array)
    shards = [each for each in source.summary.placement.shards if each.local]
    memory = source.summary.placement.memory
    if package_of(type(array)) == "jaxlib":
        from arrayviz.backends.jax import device_name

        local = array.addressable_shards if shards else ()
        data = {device_name(each.device): each.data for each in local}
        return [
            Buffer(
                HOST_MEMORY.name if source.summary.placement.is_in_host_memory else each.device,
                0,
                data[each.device].unsafe_buffer_pointer(),
                each.nbytes,
            )
            for each in shards
        ]
    if source.owner and shards and _has_address(array, source):
        return [
            Buffer(MAPPED.name if memory == "mapped file" else shards[0].device, 0, *source.owner)
        ]
    if source.summary.library == "jax" or _wraps_array(array):
        return []
    if source.owner and len(shards) == 1:
        device = (
            HOST_MEMORY.name if source.summary.placement.is_in_host_memory else shards[0].device
        )
        return [Buffer(device, source.owner[0], 0, source.owner[1])]
    return [Buffer(each.device, id(array), 0, each.nbytes) for each in shards]


def _arrow_buffers(array: Any) -> list[Buffer]:
    """A column that pandas keeps in Arrow has no NumPy array inside."""
    is_arrow = any(base.__name__ == "ArrowExtensionArray" for base in type(array).__mro__)
    return [Buffer(HOST_MEMORY.name, id(array), 0, array.nbytes)] if is_arrow else []


def _exporter(base: object) -> object:
    return base.obj if isinstance(base, memoryview) else base


def _has_address(array: Any, source: Source) -> bool:
    """Whether the source's owner is one stretch of memory. An adapter may give any id instead."""
    if source.summary.library == "torch" and hasattr(type(array), "layout"):
        return str(array.layout) == "torch.strided"
    return isinstance(array, np.ndarray)


def _wraps_array(array: object) -> bool:
    attributes = referents_of(array, _MOST_ATTRIBUTES)
    for namespace in [each for each in attributes if type(each) is dict]:
        attributes += referents_of(namespace, _MOST_ATTRIBUTES)
    return any(map(is_array, attributes))


def allocations(buffers: Iterable[Buffer]) -> dict[Buffer, Buffer]:
    """For each buffer, the whole stretch that it and those that overlap it lie in.

    `torch.from_numpy(x[100:])` knows only of its own part, and keeps all of `x` alive.
    """
    groups: list[tuple[Buffer, list[Buffer]]] = []
    for each in sorted(set(buffers)):
        whole, members = groups[-1] if groups else (None, [])
        if whole and whole[:2] == each[:2] and each.start < whole.start + whole.nbytes:
            nbytes = max(whole.nbytes, each.start + each.nbytes - whole.start)
            members.append(each)
            groups[-1] = whole._replace(nbytes=nbytes), members
        else:
            groups.append((each, [each]))
    return {member: whole for whole, members in groups for member in members}


def bytes_on_each_device(buffers: Iterable[Buffer]) -> Counter[str]:
    totals: Counter[str] = Counter()
    for each in buffers:
        totals[each.device] += each.nbytes
    return totals
