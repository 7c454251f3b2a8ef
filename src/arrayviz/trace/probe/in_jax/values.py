"""An array, with what the probe knows about it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from arrayviz.trace.probe.in_jax.twins import widened
from arrayviz.trace.probe.lines import Origin


@dataclass(slots=True, eq=False)
class Value:
    array: Any
    # The same value from the wider run. None if it is exact, as an argument is taken to be.
    twin: Any = None
    origin: Origin | None = None
    unit: str | None = None
    # For a quantity that may be beyond its dtype's range, gives the value in float64.
    in_full: Callable[[], Any] | None = None

    def exact(self, against: str) -> Any:
        return widened(self.array, against) if self.twin is None else self.twin
