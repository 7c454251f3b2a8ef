"""The few values that a card shows: an excerpt, a thumbnail and a spread."""

import math
from collections.abc import Sequence

import numpy as np

from arrayviz.arrays.host_kernel import as_numbers
from arrayviz.arrays.reading import Reader
from arrayviz.arrays.records import Index, Spread, Thumbnail, Values
from arrayviz.arrays.tally import Tally

Where = tuple[int | None, ...]

# Noise does not compress, and this much of it fills half of a card's 32 kB.
_THUMBNAIL_CELLS = 11_000
_THUMBNAIL_ROWS, _THUMBNAIL_COLUMNS = 104, 320
_READ_WHOLE = 2**16
_SAMPLES = 4096
_LINE_STRETCHES = 1024
# Each sample is offset within its stretch, so that periodic data does not alias.
_STRETCH_OFFSETS = np.arange(_SAMPLES) + np.random.default_rng(0).random(_SAMPLES)


def choose_slice(shape: Index, through: Index) -> Where:
    """The plane of the two longest axes that holds the index `through`."""
    shown = sorted(range(len(shape)), key=lambda axis: shape[axis])[-2:]
    return tuple(None if axis in shown else through[axis] for axis in range(len(shape)))


def thumbnail(reader: Reader, tally: Tally, where: Where) -> Thumbnail:
    lengths = _shown(reader.shape, where)
    if len(lengths) == 1:
        positions = [_line_positions(lengths[0], tally)]
    else:
        rows = min(lengths[0], max(_THUMBNAIL_ROWS, min(176, _THUMBNAIL_CELLS // lengths[1])))
        columns = min(lengths[1], _THUMBNAIL_COLUMNS, _THUMBNAIL_CELLS // rows)
        positions = [_evenly(rows, lengths[0]), _evenly(columns, lengths[1])]
    sampled = tuple(map(len, positions)) != lengths
    is_whole = lengths == reader.shape and not sampled
    values = _floats(reader.whole() if is_whole else _read_slice(reader, where, positions), tally)
    if sampled and values.ndim == 2:
        _mark(values, lengths, where, tally.inf_at, np.inf)
        _mark(values, lengths, where, tally.nan_at, np.nan)
    return Thumbnail(values, tuple(positions), where, sampled)


def spread(reader: Reader, tally: Tally, picture: Thumbnail) -> Spread:
    size = math.prod(reader.shape)
    if picture.values.size == size or len(reader.shape) == 1:
        return Spread(picture.values, picture.sampled)
    if size <= _READ_WHOLE:
        return Spread(_floats(reader.whole(), tally), sampled=False)
    points = np.unravel_index(_scattered(size), reader.shape)
    return Spread(_floats(reader.gather(points), tally), sampled=True)


def plot_origin(low: float, high: float) -> int:
    """What thumbnails are measured from: not zero for integers that float64 would blur."""
    return low if isinstance(low, int) and (low > 2**53 or high < -(2**53)) else 0


def _shown(shape: Index, where: Where) -> Index:
    return tuple(length for length, held in zip(shape, where, strict=True) if held is None)


def _read_slice(reader: Reader, where: Where, positions: Sequence[Values]) -> Values:
    along = iter(positions)
    values = reader.window([next(along) if held is None else np.array([held]) for held in where])
    return values.reshape([len(each) for each in positions])


def _evenly(count: int, length: int) -> Values:
    return ((np.arange(count) + 0.5) * (length / count)).astype(np.intp)


def _scattered(length: int) -> Values:
    return np.minimum((_STRETCH_OFFSETS * (length / _SAMPLES)).astype(np.intp), length - 1)


def _line_positions(length: int, tally: Tally) -> Values:
    """A sample, and with it the ends, the extremes and the bad values."""
    if length <= _READ_WHOLE:
        return np.arange(length)
    extremes = (*tally.find_low(), *tally.find_high())
    bad = [
        _one_per_stretch(at[:, 0], length) for at in (tally.nan_at, tally.inf_at) if at is not None
    ]
    return np.sort(np.concatenate([_scattered(length), (0, length - 1, *extremes), *bad]))


def _one_per_stretch(positions: Values, length: int) -> Values:
    """Of rising positions, the first in each stretch. A plot has fewer columns than stretches."""
    stretches = positions // -(-length // _LINE_STRETCHES)
    return np.asarray(positions[np.diff(stretches, prepend=-1) != 0])


def _floats(values: Values, tally: Tally) -> Values:
    data = np.ma.getdata(values)
    numbers = as_numbers(data.ravel()).reshape(data.shape)
    origin = plot_origin(tally.low, tally.high)
    floats = (numbers - origin if origin else numbers).astype(np.float64)
    if data.dtype.kind in "mM":
        floats[np.isnat(data)] = np.nan
    mask = np.ma.getmask(values)
    return np.ma.MaskedArray(floats, mask.copy()) if mask.any() else floats


def _mark(cells: Values, lengths: Index, where: Where, rows: Values | None, value: float) -> None:
    """Puts `value` in each cell that covers one of the indices in `rows`."""
    if rows is None:
        return
    for axis, held in enumerate(where):
        if held is not None:
            rows = rows[rows[:, axis] == held]
    in_plane = rows[:, [held is None for held in where]]
    cells[tuple((in_plane * (np.array(cells.shape) / lengths)).astype(np.intp).T)] = value


def sample_positions(size: int) -> Values:
    return np.arange(size) if size <= _SAMPLES else _scattered(size)


def as_floats(values: Values) -> Values:
    return _floats(values, Tally())
