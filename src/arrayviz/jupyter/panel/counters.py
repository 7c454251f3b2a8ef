"""The plain numbers that a running cell keeps changing, such as `step` and a float `loss`."""

import sys
from collections.abc import Mapping

from arrayviz.jupyter.panel.protocol import Json

_MOST_COUNTERS = 8
_LARGEST = 10**18


def is_number(value: object) -> bool:
    numpy = sys.modules.get("numpy")
    kinds = (numpy.integer, numpy.floating) if numpy else ()
    return type(value) in (int, float) or issubclass(type(value), kinds)


class Counters:
    def __init__(self) -> None:
        self._run = 0
        self._texts: dict[str, str] = {}
        self._moving: list[str] = []

    def moving(self, variables: Mapping[str, object], run: int) -> list[Json]:
        """Those that have changed between two moments of the cell numbered `run`."""
        if run != self._run:
            self._run, self._texts, self._moving = run, {}, []
        before = self._texts
        self._texts = {name: _text(value) for name, value in variables.items() if is_number(value)}
        moved = (name for name, text in self._texts.items() if before.get(name, text) != text)
        names = (name for name in dict.fromkeys([*self._moving, *moved]) if name in self._texts)
        self._moving = list(names)[:_MOST_COUNTERS]
        return [{"name": name, "text": self._texts[name]} for name in self._moving]


def _text(number: object) -> str:
    if hasattr(number, "__index__"):
        whole = number.__index__()
        return f"{whole:,}" if abs(whole) < _LARGEST else "huge"
    return f"{number:.4g}".replace("nan", "NaN")
