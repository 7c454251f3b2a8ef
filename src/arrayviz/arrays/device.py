"""A block on an accelerator, reduced there by kernels written against the Array API."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

from arrayviz.arrays import boxes, progress
from arrayviz.arrays.boxes import Box
from arrayviz.arrays.records import Index, Values
from arrayviz.arrays.tally import Tally, merge

# kernel(xp, values, *constants) gives a few small arrays, and never branches on the values.
Kernel: TypeAlias = Callable[..., dict[str, Any]]


class Engine(Protocol):
    """How one library runs kernels on one of its arrays."""

    @property
    def box_elements(self) -> int:
        """The most elements to give a kernel at once; under 2**31."""

    def run(self, kernel: Kernel, box: Box, *constants: object) -> dict[str, Values]:
        """Runs `kernel` on `box`, widened to at least 32 bits, and fetches the results."""

    def gather(self, indices: Sequence[Values]) -> Values: ...


@dataclass(frozen=True)
class DevicePart:
    engine: Engine
    start: Index
    shape: Index

    def gather(self, indices: Sequence[Values]) -> Values:
        return self.engine.gather(indices)

    def tally(self) -> Tally:
        pieces = list(boxes.boxes(self.shape, self.engine.box_elements))
        stretches = boxes.stretches_per_box(len(pieces))
        return merge([self._tally_box(box, stretches) for box in pieces])

    def _tally_box(self, box: Box, stretches: int) -> Tally:
        engine, shape = self.engine, boxes.shape_of(box)
        found = {name: value.item() for name, value in engine.run(_statistics, box).items()}

        def finder(end: str) -> Callable[[], Index]:
            return lambda: boxes.unravel(int(engine.run(_extremes, box)[end]), shape)

        count, nan = found["count"], found["nan"]
        tally = Tally(count, nan, math.prod(shape) - count - nan, found["zeros"])
        if count:
            tally.low, tally.high = found["low"], found["high"]
            tally.find_low, tally.find_high = finder("low"), finder("high")
            mean, mean_square = found["sum"] / count, found["squares"] / count
            tally.origin = found["origin"]
            tally.offset = found.get("centre", 0) + mean * 2 * found["half_spread"]
            tally.std = math.sqrt(max(mean_square - mean**2, 0)) * 2 * found["half_spread"]
        if tally.nan or tally.inf:
            bad = engine.run(_bad_values, box, stretches)
            tally.nan_at = boxes.index_rows(bad["nan"], shape) if tally.nan else None
            tally.inf_at = boxes.index_rows(bad["inf"], shape) if tally.inf else None
        progress.advance(math.prod(shape))
        return tally.scaled(2 if "halved" in found else 1).moved(boxes.start_of(box))


def _reals(xp: Any, x: Any) -> Any:
    """Complex numbers as half their magnitude, which cannot overflow."""
    return xp.abs(x * 0.5) if xp.isdtype(x.dtype, "complex floating") else x


def _candidates(xp: Any, x: Any) -> tuple[Any, Any]:
    """The values to take the minimum of, and those to take the maximum of."""
    if xp.isdtype(x.dtype, "integral"):
        return x, x
    finite, values = xp.isfinite(x), _reals(xp, x)
    return xp.where(finite, values, math.inf), xp.where(finite, values, -math.inf)


def _count(xp: Any, flags: Any) -> Any:
    return xp.sum(xp.astype(flags, xp.int32), dtype=xp.int32)


def _statistics(xp: Any, x: Any) -> dict[str, Any]:
    """Two passes once fused: counts, range and a first mean, then moments about that mean."""
    finite = xp.isfinite(x)
    lows, highs = _candidates(xp, x)
    low, high, count = xp.min(lows), xp.max(highs), _count(xp, finite)
    found = {"low": low, "high": high, "count": count}
    found |= {"nan": _count(xp, xp.isnan(x)), "zeros": _count(xp, x == 0)}
    if xp.isdtype(x.dtype, "complex floating"):
        found["halved"] = count
    if not xp.isdtype(x.dtype, "integral"):
        moments = _moments(xp, xp.where(finite, _reals(xp, x), 0), finite, count, low, high)
        return found | {"origin": moments.pop("centre")} | moments
    origin = xp.minimum(xp.maximum(xp.zeros_like(low), low), high)
    values, low, high = (xp.astype(each - origin, xp.float32) for each in (x, low, high))
    return found | {"origin": origin} | _moments(xp, values, finite, count, low, high)


def _moments(xp: Any, values: Any, finite: Any, count: Any, low: Any, high: Any) -> dict[str, Any]:
    divisor = xp.astype(count, values.dtype)
    total, shrunk_total = xp.sum(values), xp.sum(values * 2.0**-32)
    centre = xp.where(xp.isfinite(total), total / divisor, shrunk_total / divisor * 2.0**32)
    centre = xp.minimum(xp.maximum(centre, low), high)
    # Bounded so that its reciprocal is a normal number: devices flush the others to zero.
    bound = float(xp.finfo(values.dtype).max) / 2**10
    half_spread = xp.clip(high * 0.5 - low * 0.5, 1 / bound, bound)
    deviations = xp.where(finite, (values * 0.5 - centre * 0.5) / half_spread, 0)
    sums = {"sum": xp.sum(deviations), "squares": xp.sum(deviations * deviations)}
    return {"centre": centre, "half_spread": half_spread} | sums


def _extremes(xp: Any, x: Any) -> dict[str, Any]:
    lows, highs = _candidates(xp, x)
    return {"low": xp.argmin(lows), "high": xp.argmax(highs)}


def _bad_values(xp: Any, x: Any, stretches: int) -> dict[str, Any]:
    nan = xp.isnan(x)
    flags = {"nan": nan, "inf": xp.isinf(x) & ~nan}
    # The standard has no argmax of booleans.
    return {
        name: boxes.first_in_each_stretch(xp, xp.astype(each, xp.int8), stretches)
        for name, each in flags.items()
    }
