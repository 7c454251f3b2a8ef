"""Refuses to combine arrays by position where xarray or pandas would go by name or by label."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from arrayviz.arrays.source import source_of
from arrayviz.units.calculator.errors import CalculatorError
from arrayviz.units.calculator.names.members import Labelled
from arrayviz.units.calculator.tree import Node
from arrayviz.units.labelled import values_of

# After these, an axis that has kept its length need not be the same axis.
_REARRANGING = ("transpose", "sort", "argsort", "ravel", "dot", "@", "interp", "percentile")


class Axis(NamedTuple):
    name: str
    # An array, or None.
    coordinates: object


class NamedAxes:
    """For each part of a line, the axes that its value has from labelled arrays."""

    def __init__(self) -> None:
        self._of: dict[Node, tuple[Axis, ...]] = {}

    def note(self, node: Node, value: Any) -> None:
        """Raises if the operands that gave `value` were lined up wrongly."""
        if isinstance(node.value, Labelled):
            source = node.value.source
            names = source.summary.dims or ("index",) * (source.summary.library == "pandas")
            self._of[node] = tuple(Axis(each, source.coords.get(i)) for i, each in enumerate(names))
        elif self._of and node.kind not in ("index", "list") and node.text not in _REARRANGING:
            named = [child for child in node.children if self._of.get(child)]
            if named:
                widest = max(named, key=lambda child: len(self._of[child]))
                for child in named:
                    _check(self._of[widest], self._of[child], (widest, child))
                if len(getattr(value, "shape", ())) >= len(self._of[widest]):
                    self._of[node] = self._of[widest]


def _check(first: Sequence[Axis], second: Sequence[Axis], places: Sequence[Node]) -> None:
    for one, other in zip(reversed(first), reversed(second), strict=False):
        if one.name != other.name and one.name and other.name:
            cause = f"This would pair the axis {one.name} with the axis {other.name}."
            advice = "Arrays line up from their last axis. Write x[:, None], or use Python."
            raise CalculatorError(cause, advice, *places)
        if not _are_same(one, other):
            cause = f"The labels along {one.name} differ, so the elements would not match."
            raise CalculatorError(
                cause, "Align them in Python, or write x[:] to go by position.", *places
            )


def _are_same(one: Axis, other: Axis) -> bool:
    if one.coordinates is other.coordinates:
        return True
    if one.coordinates is None or other.coordinates is None:
        # A series with no labels of its own is numbered from 0.
        given = other.coordinates if one.coordinates is None else one.coordinates
        labels = values_of(source_of(given))
        return one.name != "index" or np.array_equal(labels, np.arange(len(labels)))
    labels, others = (values_of(source_of(each.coordinates)) for each in (one, other))
    return np.array_equal(labels, others)
