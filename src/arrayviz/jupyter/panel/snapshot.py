"""The variables as they were when Live was paused, in host memory."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from arrayviz.arrays.brief import is_array
from arrayviz.arrays.containers import children
from arrayviz.arrays.host import HostPart
from arrayviz.arrays.reading import Reader
from arrayviz.arrays.source import Source, adapts, source_of
from arrayviz.jupyter.panel.paths import resolve
from arrayviz.jupyter.panel.protocol import Path, Refusal
from arrayviz.jupyter.panel.rows import arrays_in
from arrayviz.render import numbers

MOST_BYTES = 2**28
_MOST_ARRAYS = 10_000


class Snapshot:
    def __init__(self, namespace: Mapping[str, object], paths: Iterable[Path]) -> None:
        """Copies what is at each of `paths` in turn, if it still fits."""
        self._copies: dict[tuple[str, ...], object] = {}
        self._spare_bytes, self._spare_arrays = MOST_BYTES, _MOST_ARRAYS
        for path in paths:
            # What cannot be copied is refused when it is asked for.
            with suppress(Exception):
                if self._nearest(path) is None:
                    self._keep(path, resolve(namespace, path))

    def at(self, path: Path) -> object:
        if (kept := self._nearest(path)) is None:
            raise Refusal(
                f"{''.join(path)[:200]} is not in the paused snapshot, which holds up to "
                f"{numbers.size(MOST_BYTES)}. Resume to read it."
            )
        name = "".join(kept)
        return resolve({name: self._copies[kept]}, [name, *path[len(kept) :]])

    def _nearest(self, path: Path) -> tuple[str, ...] | None:
        starts = (tuple(path[:length]) for length in range(1, len(path) + 1))
        return next((each for each in starts if each in self._copies), None)

    def _keep(self, path: Path, value: object) -> None:
        arrays, complete = arrays_in(value)
        if not complete or len(arrays) > self._spare_arrays:
            return
        sources = [source_of(each) for each in {id(each): each for each in arrays}.values()]
        sources += [source_of(each.gradient) for each in sources if each.gradient is not None]
        nbytes = sum(each.summary.nbytes for each in sources if _has_values(each))
        if nbytes <= self._spare_bytes:
            self._spare_bytes -= nbytes
            self._spare_arrays -= len(arrays)
            self._copies[tuple(path)] = _copied(value, {})


@dataclass(frozen=True)
class _Frozen:
    """Reads as the array did, with its device and its unit."""

    source: Source


@adapts(_Frozen)
def _adapt(array: _Frozen) -> Source:
    return array.source


def _has_values(source: Source) -> bool:
    return source.parts is not None and not source.lazy and source.summary.size > 0


def _frozen(source: Source) -> _Frozen:
    if not _has_values(source):
        return _Frozen(source)
    values = Reader(replace(source, scale=1)).whole().copy()
    mask = np.ma.getmaskarray(values) if np.ma.isMaskedArray(values) else None
    part = HostPart(np.asarray(values), (0,) * values.ndim, mask)
    fields = {name: _frozen(source_of(column)) for name, column in source.fields.items()}
    gradient = None if source.gradient is None else _frozen(source_of(source.gradient))
    return _Frozen(replace(source, parts=lambda: [part], fields=fields, gradient=gradient))


def _copied(value: object, done: dict[int, tuple[object, object]]) -> object:
    """A container becomes a dict with the same steps, so that none of its own code copies it."""
    if id(value) in done:
        return done[id(value)][1]
    if is_array(value):
        done[id(value)] = value, _frozen(source_of(value))
    elif arrays_in(value)[0]:
        done[id(value)] = value, (copy := _dict_called(type(value).__name__)())
        copy.update((_key_for(step), _copied(child, done)) for step, child in children(value))
    else:
        return value
    return done[id(value)][1]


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
