"""Copies in host memory that read as their arrays did, whatever becomes of those."""

from collections.abc import Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import lru_cache

import psutil

from arrayviz.arrays.brief import is_array
from arrayviz.arrays.containers import children, is_container
from arrayviz.arrays.host import HostPart
from arrayviz.arrays.layers import boxed_array
from arrayviz.arrays.reading import Reader
from arrayviz.arrays.source import Part, Source, source_of
from arrayviz.arrays.sparse import SparsePart
from arrayviz.arrays.walk import walk
from arrayviz.comparison.operands import is_one_array, source_for
from arrayviz.jupyter.panel.protocol import Refusal
from arrayviz.jupyter.panel.rows import arrays_in
from arrayviz.render import numbers


def copied(value: object) -> object:
    """Lazy arrays are not read, and stay as they are."""
    return _Freezer().copy(value)


def bytes_to_copy(arrays: Iterable[object]) -> int:
    sources = [source_of(each) for each in {id(each): each for each in arrays}.values()]
    sources += [source_of(each.gradient) for each in sources if each.gradient is not None]
    return sum(each.summary.nbytes for each in sources if _has_values(each))


def whole_copy(value: object, name: str) -> tuple[object, int]:
    """A copy with every value in it, and its size. Anything less is refused."""
    walked = walk(value, name)
    arrays = [(path, each) for path, each in walked.found if is_array(each)]
    if not arrays or not walked.complete:
        raise Refusal(f"{name} has {'too many items to copy' if arrays else 'no array in it'}.")
    sources = {id(array): (path, source_for(array)) for path, array in arrays}
    for path, source in sources.values():
        if obstacle := _obstacle(source):
            raise Refusal(f"{path} cannot be copied: {obstacle}.")
    nbytes = bytes_to_copy(source for _, source in sources.values())
    if nbytes > psutil.virtual_memory().available // 2:
        raise Refusal(f"A copy of {numbers.size(nbytes)} would take over half of the free memory.")
    return _ComparableFreezer().copy(value), nbytes


def _obstacle(source: Source) -> str:
    if source.lazy:
        return "its values are not in memory. Load it into a variable first"
    if source.summary.placement.partial:
        return "other processes hold some of it"
    return source.summary.unread if source.parts is None else ""


def _has_values(source: Source) -> bool:
    has_any = source.parts is not None or source.summary.is_table
    return has_any and not source.lazy and source.summary.size > 0


class _Freezer:
    """Makes one copy, with what a card or a viewer reads."""

    def __init__(self) -> None:
        # Each original is kept beside its copy, or its id could be used again.
        self._done: dict[int, tuple[object, object]] = {}
        # Tells the arrays of this copy from all others.
        self._memory = object()

    def copy(self, value: object) -> object:
        if id(value) not in self._done:
            self._done[id(value)] = value, self._new_copy(value)
        return self._done[id(value)][1]

    def _new_copy(self, value: object) -> object:
        if is_array(value):
            return self._frozen(value)
        return self._as_dict(value) if arrays_in(value)[0] else value

    def _source_of(self, array: object) -> Source:
        return source_of(array)

    def _as_dict(self, container: object) -> object:
        """It has the same steps, so that none of the container's own code has to copy it."""
        copy = _dict_called(type(container).__name__)()
        # Noted before its children are copied, since one of them may be the container.
        self._done[id(container)] = container, copy
        copy.update((_key_for(step), self.copy(child)) for step, child in children(container))
        return copy

    def _frozen(self, array: object) -> Source:
        """It keeps the device and the unit."""
        source = self._source_of(array)
        if not _has_values(source):
            return source
        parts = _copied_parts(source) if source.parts else None
        wcs = source.wcs and source.wcs()
        gradient, spread = (
            None if each is None else self._frozen(each)
            for each in (source.gradient, source.spread)
        )
        return replace(
            source,
            parts=None if parts is None else lambda: parts,
            fields={name: self._frozen(each) for name, each in source.fields.items()},
            coords={axis: self._frozen(each) for axis, each in source.coords.items()},
            wcs=(lambda: wcs) if wcs else None,
            gradient=gradient,
            spread=spread,
            identity=source.identity and (self._memory, source.identity),
            batch_rows=0,
        )


class _ComparableFreezer(_Freezer):
    """Copies what a comparison reads, which includes the bits of a key and a list of numbers."""

    def _new_copy(self, value: object) -> object:
        if is_array(value) or boxed_array(value) is not None:
            return self._frozen(value)
        if is_one_array(value):
            return deepcopy(value)
        return self._as_dict(value) if is_container(type(value)) else value

    def _source_of(self, array: object) -> Source:
        return source_for(array)


def _copied_parts(source: Source) -> Sequence[Part]:
    reader = Reader(replace(source, scale=1))
    if all(isinstance(part, SparsePart) for part in reader.parts):
        return deepcopy(reader.parts)
    values = reader.whole().copy()
    return [HostPart.of(values, (0,) * values.ndim)]


@lru_cache(maxsize=256)
def _dict_called(name: str) -> type[dict[object, object]]:
    return type(name, (dict,), {})


@dataclass(eq=False, repr=False)
class _Spelled:
    text: str

    def __repr__(self) -> str:
        return self.text


def _key_for(step: str) -> object:
    return step[1:] if step.startswith(".") else _Spelled(step[1:-1])
