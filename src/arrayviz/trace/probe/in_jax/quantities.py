"""The units that quantities give to arrays during a call."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple
from unittest.mock import patch

import jax

from arrayviz.arrays.walk import walk
from arrayviz.jaxprs import compat, unobtrusive
from arrayviz.trace.probe.findings import Attached


class Label(NamedTuple):
    tag: Any = None
    # What the array is multiplied by, if the value is beyond its dtype's range.
    scale: float = 1

    @property
    def unit(self) -> str | None:
        return None if self.tag is None else str(self.tag.unit)


class Tags:
    """Eager arrays have labels. So have some variables of jaxprs, and the others' are inferred."""

    def __init__(self, variables: Mapping[str, object]) -> None:
        self.labels: dict[Any, Any] = {}
        self._arrays = Attached[Label]()
        self._module = sys.modules.get("arrayviz.units.quantity")
        given = self._quantities_in(list(variables.values()))
        self._is_given = bool(given)
        for quantity in given:
            self._note(quantity)

    @contextmanager
    def noted(self) -> Iterator[None]:
        def set_field(quantity: Any, name: str, value: Any) -> None:
            object.__setattr__(quantity, name, value)
            if name == "_span":
                self._note(quantity)

        with ExitStack() as stack:
            if self._module:
                stack.enter_context(patch.object(self._module.Quantity, "__setattr__", set_field))
            if self._is_given:
                # A trace from before has no labels, and so no sign of a constant's unit.
                stack.enter_context(unobtrusive.tracing_again("units"))
            yield

    def of(self, array: object) -> Label:
        return self._arrays.get(array) or Label()

    def given(self, arrays: Sequence[object]) -> tuple[Any, ...]:
        """The tags of a program's operands, if units can be inferred from them."""
        return tuple(self.of(each).tag if self._is_given else None for each in arrays)

    def clear(self) -> None:
        self._arrays.clear()
        self.labels.clear()

    def _note(self, quantity: Any) -> None:
        leaf = quantity._leaf
        if (variable := compat.variable_of(leaf)) is not None:
            self.labels.setdefault(variable, quantity._tag)
        while isinstance(leaf, jax.core.Tracer):
            # Under an eager `grad` or `vmap`, the array itself is inside.
            leaf = getattr(leaf, "primal" if hasattr(type(leaf), "primal") else "val", None)
        if isinstance(leaf, jax.Array):
            self._arrays.set(leaf, Label(quantity._tag, quantity.stored.scale))

    def _quantities_in(self, values: list[object]) -> list[Any]:
        if not self._module:
            return []
        kind = self._module.Quantity
        return [each for _, each in walk(values).found if isinstance(each, kind)]
