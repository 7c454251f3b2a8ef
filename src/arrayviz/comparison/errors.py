"""The errors in one chunk of two arrays.

Every result is what float64 arithmetic gives, with exact differences of 64-bit integers. A large
chunk of narrow numbers is screened in float32, which is twice as fast, and only the elements that
its rounding leaves in doubt are measured again in float64.
"""

import math
import threading
from collections.abc import Callable
from typing import Any, TypeVar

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


class Scratch(threading.local):
    """Buffers that a thread reuses. Fresh ones would cost more in page faults than the work."""

    def __init__(self) -> None:
        self.buffers: dict[str, Values] = {}
        # For measuring again while the screen's buffers are still in use.
        self.spare_buffers: dict[str, Values] = {}


def measured(
    actual: Values, expected: Values, scratch: Scratch, use: "Callable[[Errors, Gaps], _Result]"
) -> _Result:
    """What `use` makes of the errors between two chunks, in which gaps count as pairs of zeros."""
    actual, expected = actual.reshape(-1), expected.reshape(-1)
    numbers = as_numbers(actual, expected)

    def attempt(dtype: type[np.floating]) -> _Result:
        if not can_hide_gaps(actual, expected):
            errors = Errors(*numbers, dtype, scratch.buffers, scratch.spare_buffers)
            if math.isfinite(errors.largest):
                return use(errors, Gaps())
        *filled, gaps = without_gaps(actual, expected, numbers)
        return use(
            Errors(filled[0], filled[1], dtype, scratch.buffers, scratch.spare_buffers), gaps
        )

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
    """Between two flat arrays of numbers, worked out in `dtype`. It overwrites `buffers`."""

    def __init__(
        self,
        actual: Values,
        expected: Values,
        dtype: type[np.floating],
        buffers: dict[str, Values],
        spare_buffers: dict[str, Values],
    ) -> None:
        self._actual, self._expected, self._dtype = actual, expected, dtype
        self._buffers, self._spare_buffers = buffers, spare_buffers
        self._is_screen = dtype is np.float32
        self._magnitudes: Values | None = None
        first, self._wide = self._widened("actual", actual), self._widened("expected", expected)
        signed = self._buffer("signed", np.result_type(first, self._wide))
        self.signed: Values = np.subtract(first, self._wide, out=signed)
        remainders = _remainder(actual, first), _remainder(expected, self._wide)
        if any(map(np.ndim, remainders)):
            self.signed += remainders[0] - remainders[1]
        self.absolute: Values = np.abs(signed, out=self._buffer("absolute"))
        self.largest = float(self.absolute.max())

    @property
    def magnitudes(self) -> Values:
        """Of `expected`."""
        if self._magnitudes is None:
            self._magnitudes = np.abs(self._wide, out=self._buffer("magnitudes"))
        return self._magnitudes

    def norm(self) -> float:
        return _norm(self.absolute) if self.largest else 0.0

    def expected_norm(self) -> float:
        return _norm(self._wide if self._wide.dtype == self._dtype else self.magnitudes)

    def total(self) -> complex:
        """The sum of the errors, with their signs."""
        return complex(np.einsum("i->", self.signed))

    def different(self) -> Values:
        flags: Values = np.greater(self.absolute, 0, out=self._buffer("different", np.bool_))
        return flags

    def beyond(self, tolerance: Tolerance) -> Values | None:
        """Flags of the errors that exceed the tolerance. None if it is plain that none does."""
        if self.largest <= tolerance.atol * (1 - _DOUBT):
            return None
        if not self._is_screen:
            return self._exceeding(tolerance, 1, "beyond")
        surely = self._exceeding(tolerance, 1 + _DOUBT, "beyond")
        perhaps = self._exceeding(tolerance, 1 - _DOUBT, "flags")
        if (doubtful := np.flatnonzero(np.not_equal(perhaps, surely, out=perhaps))).size:
            surely[doubtful] = self._again(doubtful)._exceeding(tolerance, 1, "beyond")
        return surely

    def peak(
        self, metric: Metric, precision: Precision | None, to_beat: float
    ) -> tuple[int, float] | None:
        """The position and size of the first largest error. None if it is under `to_beat`."""
        scores = self._scores(metric, precision)
        # Zero over zero is NaN, which fmax passes over.
        largest = self.largest if metric == "absolute" else float(np.fmax.reduce(scores))
        if not largest * (1 + _DOUBT) >= to_beat:
            return None
        least = largest * (1 - _DOUBT) if self._is_screen else largest
        near = np.greater_equal(scores, least, out=self._buffer("flags", np.bool_))
        if self._is_screen and largest < math.inf:
            # Picking out most of the elements would cost more than to measure them all.
            is_few = np.count_nonzero(near) < near.size // 8
            where = np.flatnonzero(near) if is_few else slice(None)
            found = self._again(where).peak(metric, precision, to_beat)
            return found and (
                found[0] if isinstance(where, slice) else int(where[found[0]]),
                found[1],
            )
        if metric == "absolute" and {self._actual.dtype.kind, self._expected.dtype.kind} <= {
            *"biu"
        }:
            return self._integer_peak(near)
        return int(near.argmax()), largest

    def _integer_peak(self, near: Values) -> tuple[int, int]:
        """Differences past 2**53 can tie as floats, so Python's integers decide among those."""
        where = np.flatnonzero(near) if self.largest >= 2**53 else np.array([near.argmax()])
        exact = np.abs(self._actual[where].astype(object) - self._expected[where].astype(object))
        return int(where[exact.argmax()]), int(exact.max())

    def _scores(self, metric: Metric, precision: Precision | None) -> Values:
        if metric == "absolute":
            return self.absolute
        scores, divisors = self._buffer("scores"), self.magnitudes
        if metric == "ulps":
            assert precision
            # With its mantissa cleared, a float is the power of two at or under it.
            bits = _EXPONENT_BITS[scores.itemsize]
            np.bitwise_and(divisors.view(bits.dtype), bits, out=scores.view(bits.dtype))
            divisors = np.maximum(scores, max(precision.tiny, 2.0**-1022), out=scores)
        np.divide(self.absolute, divisors, out=scores)
        if metric == "ulps" and precision:
            scores *= 2.0**precision.mantissa_bits
        return scores

    def _exceeding(self, tolerance: Tolerance, factor: float, name: str) -> Values:
        rtol, atol = (np.array([tolerance.rtol, tolerance.atol]) * factor).astype(self._dtype)
        limits = np.multiply(self.magnitudes, rtol, out=self._buffer("scores"))
        limits += atol
        flags: Values = np.greater(self.absolute, limits, out=self._buffer(name, np.bool_))
        return flags

    def _again(self, where: Values | slice) -> "Errors":
        actual, expected = self._actual[where], self._expected[where]
        return Errors(actual, expected, np.float64, self._spare_buffers, {})

    def _widened(self, name: str, values: Values) -> Values:
        if "complex" in values.dtype.name:
            dtype = np.dtype(np.clongdouble if values.itemsize > 16 else np.complex128)
        else:
            dtype = np.dtype(np.longdouble if values.itemsize > 8 else self._dtype)
        if values.dtype == dtype and values.flags.aligned:
            return values
        widened = self._buffer(name, dtype)
        np.copyto(widened, values, "unsafe")
        return widened

    def _buffer(self, name: str, dtype: Any = None) -> Values:
        dtype = np.dtype(self._dtype if dtype is None else dtype)
        nbytes = self._actual.size * dtype.itemsize
        if name not in self._buffers or self._buffers[name].size < nbytes:
            self._buffers[name] = np.empty(nbytes, np.uint8)
        buffer: Values = self._buffers[name][:nbytes].view(dtype)
        return buffer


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
