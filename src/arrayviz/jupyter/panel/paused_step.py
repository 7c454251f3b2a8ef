"""The variables as they were when Live was paused, in host memory."""

from collections.abc import Iterable, Mapping
from contextlib import suppress

from arrayviz.jupyter.panel.freezing import bytes_to_copy, copied
from arrayviz.jupyter.panel.paths import resolve
from arrayviz.jupyter.panel.protocol import Path, Refusal
from arrayviz.jupyter.panel.rows import arrays_in
from arrayviz.render import numbers

MOST_BYTES = 2**28
_MOST_ARRAYS = 10_000


class PausedStep:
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
                f"{''.join(path)[:200]} is not in the copy of the paused step, which has up to "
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
        nbytes = bytes_to_copy(arrays)
        if nbytes <= self._spare_bytes:
            self._spare_bytes -= nbytes
            self._spare_arrays -= len(arrays)
            self._copies[tuple(path)] = copied(value)
