"""Values from all over an array, for its quantiles, its histogram and the choice of its picture."""

import math
from dataclasses import dataclass

import numpy as np

from arrayviz.arrays import scales
from arrayviz.arrays.canvas import from_origin
from arrayviz.arrays.host_kernel import as_numbers
from arrayviz.arrays.reading import Reader
from arrayviz.arrays.records import Histogram, Scale, Values

_READ_WHOLE = 2**16
_SAMPLES = 8192
# Each sample is offset within its stretch, so that periodic data does not alias.
_STRETCH_OFFSETS = np.arange(_SAMPLES) + np.random.default_rng(0).random(_SAMPLES)
# It divides 256, so that bytes which were scaled to floats fill the bins evenly.
_MOST_BINS = 32


@dataclass(frozen=True)
class Sample:
    """Finite, unmasked values as sorted floats, measured from `origin`."""

    rising: Values
    # Not zero for integers that float64 would blur.
    origin: int

    def quantile(self, share: float) -> float:
        value = scales.quantile(self.rising, share)
        # Adding zero turns -0.0 into 0.0.
        return self.origin + round(value) if self.origin else value + 0.0


def sample_of(reader: Reader) -> Values:
    """All of a small array, and else 8,192 elements from all over it."""
    size = math.prod(reader.shape)
    if size <= _READ_WHOLE:
        return reader.whole()
    return reader.gather(np.unravel_index(sample_positions(size), reader.shape))


def share_of_sample(rows: Reader, first_row: int, size: int) -> Values:
    """What a batch of rows has of the sample of a whole array of `size` elements, flattened."""
    if size <= _READ_WHOLE:
        return rows.whole().flatten()
    positions = sample_positions(size) - first_row * math.prod(rows.shape[1:])
    inside = positions[(positions >= 0) & (positions < math.prod(rows.shape))]
    return rows.gather(np.unravel_index(inside, rows.shape))


def sample_positions(size: int) -> Values:
    """Up to 8,192 rising positions under `size`."""
    if size <= _SAMPLES:
        return np.arange(size)
    return np.minimum((_STRETCH_OFFSETS * (size / _SAMPLES)).astype(np.intp), size - 1)


def sorted_sample(values: Values) -> Sample:
    shown = values.compressed() if isinstance(values, np.ma.MaskedArray) else values.ravel()
    numbers = np.sort(as_numbers(shown[~np.isnat(shown)] if shown.dtype.kind in "mM" else shown))
    if not numbers.size:
        return Sample(np.zeros(0), 0)
    low, high = numbers[0].item(), numbers[-1].item()
    if isinstance(low, int) and (low > 2**53 or high < -(2**53)):
        return Sample(from_origin(numbers, low), low)
    # Sorting leaves any NaN or inf at the ends.
    finite = (
        numbers if math.isfinite(low) and math.isfinite(high) else numbers[np.isfinite(numbers)]
    )
    return Sample(finite.astype(np.float64, copy=False), 0)


def as_floats(values: Values, origin: int = 0) -> Values:
    """With magnitudes for complex numbers, and NaN for NaT. A mask is kept."""
    data = np.asarray(values)
    numbers = as_numbers(data.ravel()).reshape(data.shape)
    floats = from_origin(numbers, origin) if origin else numbers.astype(np.float64)
    if data.dtype.kind in "mM":
        floats[np.isnat(data)] = np.nan
    return np.ma.MaskedArray(floats, np.ma.getmask(values)) if np.ma.is_masked(values) else floats


def histogram(rising: Values, scale: Scale, is_integral: bool, sampled: bool) -> Histogram:
    bins = min(_MOST_BINS, max(5, round(1.5 * math.sqrt(len(rising)))))
    low, high, weights = scale.low, scale.high, None
    edges: np.ndarray
    if scale.stretch == "log":
        edges = np.exp(np.linspace(math.log(low), math.log(high), bins + 1))
    elif is_integral and high - low < 2**32 and max(-low, high) < 2**52:
        first, integers = math.ceil(low), max(math.floor(high) - math.ceil(low) + 1, 1)
        bins = integers if integers <= 2 * bins else bins
        edges = first + np.arange(bins + 1) * integers // bins
        # Some bins hold one integer more than others, which must not show as a comb.
        weights = integers / bins / np.diff(edges)
    else:
        shares = np.arange(bins + 1) / bins
        edges = np.maximum.accumulate(low * (1 - shares) + high * shares)
    places = rising.searchsorted(edges)
    places[0], places[-1] = rising.searchsorted(low), rising.searchsorted(high, "right")
    counts = np.diff(places).clip(0) * (1.0 if weights is None else weights)
    return Histogram(counts, scale, int(places[0]), len(rising) - int(places[-1]), sampled)
