"""The errors in one chunk of two arrays.

Every result is what float64 arithmetic gives, with exact differences of 64-bit integers. A large
chunk of narrow numbers is screened in float32, which is twice as fast, and only the elements that
its rounding leaves in doubt are measured again in float64.
"""

import math
import threading
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

import numpy as np

from arrayviz.arrays.records import Values
from arrayviz.comparison.gaps import Gaps, as_numbers, can_hide_gaps, without_gaps
from arrayviz.comparison.records import Metric, Tolerance
from arrayviz.comparison.tolerances import Precision

# More than the relative error of the few float32 operations behind any one result.
_DOUBT = 2.0**-20
# Under this many elements, screening saves less than it costs.
LEAST_SCREENED = 2**14
# Short rows keep float32 sums accurate, and BLAS leaves them in the calling thread.
_ROW = 1024
_EXPONENT_BITS: dict[int, np.unsignedinteger] = {
    4: np.uint32(0xFF << 23),
    8: np.uint64(0x7FF << 52),
}
_Result = TypeVar("_Result")


class Position(NamedTuple):
    """An error, and how far into the chunk it is."""

    at: int
    error: float


class Scratch(threading.local):
    """Buffers that a thread reuses. Fresh ones would cost more in page faults than the work."""

    def __init__(self) -> None:
        self._buffers: dict[tuple[str, object], Values] = {}

    def take(self, name: str, size: int, dtype: type) -> Values:
        buffer = self._buffers.get((name, dtype))
        if buffer is None or buffer.size < size:
            buffer = self._buffers[name, dtype] = np.empty(size, dtype)
        return buffer[:size]


def measured(
    actual: Values, expected: Values, scratch: Scratch, use: "Callable[[Errors, Gaps], _Result]"
) -> _Result:
    """What `use` makes of the errors between two chunks, in which gaps count as pairs of zeros."""
    actual, expected = actual.reshape(-1), expected.reshape(-1)
    numbers = as_numbers(actual, expected)

    def attempt(dtype: type) -> _Result:
        if not can_hide_gaps(actual, expected):
            errors = Errors(*numbers, dtype, scratch)
            if math.isfinite(errors.largest):
                return use(errors, Gaps())
        first, second, gaps = without_gaps(actual, expected, numbers)
        return use(Errors(first, second, dtype, scratch), gaps)

    if actual.size >= LEAST_SCREENED and all(np.can_cast(n.dtype, np.float32) for n in numbers):
        try:
            with np.errstate(all="ignore", over="raise", under="raise"):
                return attempt(np.float32)
        except FloatingPointError:
            # Something left float32's range, where the screen's doubt has no bound.
            pass
    with np.errstate(all="ignore"):
        return attempt(np.float64)


class Errors:
    """Between two flat arrays of numbers, worked out in float32 (the screen) or float64.

    Its arrays are in `scratch`, and last until the thread makes another of the same dtype.
    """

    def __init__(self, actual: Values, expected: Values, dtype: type, scratch: Scratch) -> None:
        self._actual, self._expected, self._dtype, self._scratch = actual, expected, dtype, scratch
        self._is_screen = dtype is np.float32
        self._magnitudes: Values | None = None
        # The absolute errors take the place of the signed ones, to keep the cache for the rest.
        first, self._wide = self._widened("errors", actual), self._widened("expected", expected)
        remainders = _remainder(actual, first), _remainder(expected, self._wide)
        signed = self._buffer("errors", np.promote_types(first.dtype, self._wide.dtype).type)
        np.subtract(first, self._wide, out=signed)
        if any(map(np.ndim, remainders)):
            signed += remainders[0] - remainders[1]
        # The sum of the errors, with their signs.
        self.total = complex(np.einsum("i->", signed))
        self.absolute: Values = np.abs(signed, out=self._buffer("errors"))
        self.largest = float(self.absolute.max())

    @property
    def magnitudes(self) -> Values:
        """Of `expected`."""
        if self._magnitudes is None:
            self._magnitudes = np.abs(self._wide, out=self._buffer("expected"))
        return self._magnitudes

    def norm(self) -> float:
        return _norm(self.absolute)

    def expected_norm(self) -> float:
        return _norm(self._wide if self._wide.dtype == self._dtype else self.magnitudes)

    def different(self) -> Values:
        flags: Values = np.greater(self.absolute, 0, out=self._flags("different"))
        return flags

    def beyond(self, tolerance: Tolerance) -> Values | None:
        """Flags of the errors that exceed the tolerance. None if it is plain that none does."""
        if self.largest <= tolerance.atol * (1 - _DOUBT):
            return None
        margin = 1 + _DOUBT * self._is_screen
        bounds: Values = np.array([tolerance.rtol * margin, tolerance.atol * margin])
        rtol, atol = bounds.astype(self._dtype)
        limits = np.multiply(self.magnitudes, rtol, out=self._buffer("scores"))
        limits += atol
        surely: Values = np.greater(self.absolute, limits, out=self._flags("beyond"))
        if self._is_screen:
            limits *= 1 - 2 * _DOUBT
            doubtful = np.greater(self.absolute, limits, out=self._flags("near"))
            doubtful ^= surely
            if doubtful.any():
                where = np.flatnonzero(doubtful)
                flags = self._again(where).beyond(tolerance)
                surely[where] = False if flags is None else flags
        return surely

    def peaks(
        self, precision: Precision | None, to_beat: Mapping[Metric, float]
    ) -> Iterator[tuple[Metric, Position]]:
        """The first largest error by each metric, unless it is under the one `to_beat`."""
        for metric in ("absolute", "relative", "ulps") if precision else ("absolute", "relative"):
            scores = self._scores(metric, precision)
            # Zero over zero is NaN, which fmax passes over.
            largest = self.largest if metric == "absolute" else float(np.fmax.reduce(scores))
            if largest * (1 + _DOUBT) >= to_beat[metric]:
                yield metric, self._peak(metric, precision, scores, largest)
            # Relative errors bound those in ULPs, which so need measuring in few chunks.
            most_ulps = precision and largest * 2.0 ** (precision.mantissa_bits + 1)
            if metric == "relative" and most_ulps and most_ulps * (1 + _DOUBT) < to_beat["ulps"]:
                return

    def _peak(
        self, metric: Metric, precision: Precision | None, scores: Values, largest: float
    ) -> Position:
        is_in_doubt = self._is_screen and largest < math.inf
        least = largest * (1 - _DOUBT) if is_in_doubt else largest
        near = np.greater_equal(scores, least, out=self._flags("near"))
        if is_in_doubt:
            # Picking out most of the elements would cost more than to measure them all.
            where = np.flatnonzero(near) if np.count_nonzero(near) < near.size // 8 else None
            again = self._again(slice(None) if where is None else where)
            scores = again._scores(metric, precision)
            at, error = again._peak(metric, precision, scores, float(np.fmax.reduce(scores)))
            return Position(at if where is None else int(where[at]), error)
        if metric == "absolute" and {self._actual.dtype.kind, self._expected.dtype.kind} <= {
            *"biu"
        }:
            return self._integer_peak()
        return Position(int(near.argmax()), largest)

    def _integer_peak(self) -> Position:
        """Differences past 2**53 are blurred as floats. Their low 64 bits supply the rest."""
        where = np.flatnonzero(self.absolute >= self.largest * (1 - 2.0**-50))
        actual, expected = self._actual[where], self._expected[where]
        wrapped = actual.astype(np.uint64) - expected.astype(np.uint64)
        rough = int(self.largest)
        sizes = np.where(actual > expected, wrapped, -wrapped)
        corrections = (sizes - np.uint64(rough % 2**64)).view(np.int64)
        return Position(int(where[corrections.argmax()]), rough + int(corrections.max()))

    def _scores(self, metric: Metric, precision: Precision | None) -> Values:
        if metric == "absolute":
            return self.absolute
        scores = self._buffer("scores")
        if metric == "relative" or not precision:
            np.divide(self.absolute, self.magnitudes, out=scores)
            return scores
        # With its mantissa cleared, a float is the power of two at or under it.
        bits = _EXPONENT_BITS[scores.itemsize]
        np.bitwise_and(self.magnitudes.view(bits.dtype), bits, out=scores.view(bits.dtype))
        if scores.min() < (tiny := max(precision.tiny, 2.0**-1022)):
            np.maximum(scores, tiny, out=scores)
        np.divide(self.absolute, scores, out=scores)
        scores *= 2.0**precision.mantissa_bits
        return scores

    def _again(self, where: Values | slice) -> "Errors":
        return Errors(self._actual[where], self._expected[where], np.float64, self._scratch)

    def _widened(self, name: str, values: Values) -> Values:
        dtype = _wide_type(values.dtype, self._dtype)
        if values.dtype == dtype and values.flags.aligned:
            return values
        widened = self._buffer(name, dtype)
        np.copyto(widened, values, "unsafe")
        return widened

    def _buffer(self, name: str, dtype: type | None = None) -> Values:
        return self._scratch.take(name, self._actual.size, dtype or self._dtype)

    def _flags(self, name: str) -> Values:
        return self._buffer(name + " in the screen" * self._is_screen, np.bool_)


@lru_cache(maxsize=128)
def _wide_type(dtype: np.dtype[Any], real: type) -> type:
    if "complex" in dtype.name:
        return np.clongdouble if dtype.itemsize > 16 else np.complex128
    return np.longdouble if dtype.itemsize > 8 else real


def _remainder(values: Values, floats: Values) -> Values | float:
    """What `floats` lost of `values`, if those are integers too long for float64."""
    is_long = values.dtype.kind in "iu" and values.itemsize == 8
    if not is_long or max(floats.max(), -floats.min()) < 2**53:
        return 0.0
    # Each of the two parts fits a float exactly.
    low = values & values.dtype.type(2047)
    remainder: Values = ((values - low).astype(np.float64) - floats) + low
    return remainder


def _norm(values: Values) -> float:
    whole = values.size - values.size % _ROW
    rows, rest = values[:whole].reshape(-1, _ROW), values[whole:]
    with np.errstate(all="ignore"):
        squares = float(np.vecdot(rows, rows).sum(dtype=np.float64)) + float(rest.dot(rest))
        if 1e-20 < squares < math.inf:
            return math.sqrt(squares)
        # The squares may have left the dtype's range.
        largest = float(max(values.max(), -values.min()))
        return largest * _norm(values / largest) if 0 < largest < math.inf else largest
