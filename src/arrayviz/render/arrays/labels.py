"""The phrases that cards and tables have in common."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from arrayviz.arrays.dtypes import is_constant_magnitude, is_time, time_texts
from arrayviz.arrays.records import Stats, Summary, Texts
from arrayviz.render import fitting, numbers
from arrayviz.render.nodes import Span

Formatter = Callable[[float], str]


def shortened(text: str, longest: int) -> str:
    half = longest // 2
    return text if len(text) <= longest else f"{text[:half]}…{text[-half:]}"


def dtype_label(summary: Summary) -> str:
    return "weak " * summary.weak_type + shortened(summary.dtype, 80)


def unit_label(summary: Summary) -> str:
    return shortened(summary.unit or "dimensionless", 120)


def unit_chip(summary: Summary) -> Span:
    """A unit that could not be read stands out, with the cause as its tooltip."""
    if summary.unit_error:
        return Span(unit_label(summary), "warn", summary.unit_error[:300])
    is_respelled = summary.unit_text and summary.unit_text != summary.unit
    return Span(unit_label(summary), "unit", f"written as {summary.unit_text}" * bool(is_respelled))


def axis_name(summary: Summary, axis: int) -> str:
    """Empty if the axis has none."""
    name = shortened(summary.dims[axis], 24) if summary.dims else ""
    return name if name.isprintable() else repr(name)[1:-1]


def shape_label(summary: Summary) -> str:
    """With the names of the axes, if they have any: "(time: 12, lat: 90)"."""
    if summary.is_table or not summary.dims:
        return numbers.shape(summary.shape)
    names = (axis_name(summary, axis) for axis in range(len(summary.shape)))
    pairs = zip(names, summary.shape, strict=True)
    return f"({', '.join(f'{name}: {length}' if name else str(length) for name, length in pairs)})"


def table_size(summary: Summary) -> str:
    columns, shape = numbers.counted(len(summary.columns), "column"), summary.shape
    rows = numbers.counted(shape[0], "row") if len(shape) == 1 else numbers.shape(shape)
    return f"{rows} × {columns}" if shape else columns


def unread_cause(summary: Summary) -> str:
    """Without the advice on how to read it, which each of many rows would repeat."""
    return summary.unread.partition(": av.")[0]


def density(summary: Summary) -> str:
    """Of a sparse array."""
    assert summary.stored is not None
    percent = numbers.number(100 * summary.stored / max(summary.size, 1), 3)
    return f"{summary.stored:,} stored, density {percent}%"


def texts_label(texts: Texts, longest: int = 60) -> str:
    """The commonest values with their shares, or a few examples if none comes twice."""
    if not texts.commonest:
        return "all missing" if not texts.count else ""
    seen = max(texts.seen, 1)
    repeats = texts.commonest[0][1] > 1
    items = (
        f"{text or repr('')} {share(count, seen) if count == seen else f'{count / seen:.0%}'}"
        if repeats and 100 * count >= seen
        else text or repr("")
        for text, count in texts.commonest
    )
    listed = ", ".join(items) + ", …" * (texts.distinct > len(texts.commonest))
    listed = listed if listed.isprintable() else repr(listed)[1:-1]
    where = " in a sample" * texts.sampled
    return fitting.clipped(f"{texts.distinct:,} distinct{where}: {listed}", longest)


def devices_label(devices: Sequence[str]) -> str:
    """ "cpu:0–7" for a run of devices."""
    if len(devices) < 3:
        return ", ".join(devices)
    platform, _, _ = devices[0].partition(":")
    ids = sorted(int(id) for each in devices if (id := each.removeprefix(f"{platform}:")).isdigit())
    if len(ids) == len(devices) == ids[-1] - ids[0] + 1:
        return f"{platform}:{ids[0]}–{ids[-1]}"
    return ", ".join(devices) if len(devices) < 5 else f"{len(devices)} devices"


def is_flat(summary: Summary) -> bool:
    """Whether the values are complex, with magnitudes that differ only by rounding."""
    stats = summary.stats
    if not stats or stats.min is None or stats.max is None:
        return False
    return is_constant_magnitude(summary.dtype, stats.min, stats.max)


def value_formatter(summary: Summary) -> Formatter:
    """Formats values of the array, with enough digits to tell its ends apart."""
    stats = summary.stats
    assert stats and stats.min is not None and stats.max is not None
    if is_time(summary.dtype):
        return lambda ticks: str(np.array(int(ticks)).astype(summary.dtype))
    digits = 6 if is_flat(summary) else numbers.digits_to_tell_apart(stats.min, stats.max)
    return partial(numbers.number, digits=digits)


def range_label(summary: Summary) -> str:
    stats = summary.stats
    if summary.texts:
        return texts_label(summary.texts)
    if not stats:
        return "empty" if not summary.unread and not summary.size else ""
    if stats.min is None or stats.max is None:
        causes = {nan_name(summary): stats.nan, "inf": stats.inf, "masked": stats.masked}
        return "all " + " or ".join(name for name, count in causes.items() if count)
    if summary.dtype == "bool":
        return f"{stats.count - stats.zeros:,} true"
    if is_time(summary.dtype):
        return time_range(summary, stats)
    text = value_formatter(summary)
    if stats.min == stats.max or is_flat(summary):
        return text(stats.min)
    return f"{text(stats.min)} … {text(stats.max)}"


def time_range(summary: Summary, stats: Stats) -> str:
    ends = np.array([stats.min, stats.max], np.int64).astype(summary.dtype)
    # A NumPy user chose the dtype's unit, but pandas and xarray keep whole days in microseconds.
    texts = map(str, ends) if summary.library == "numpy" else time_texts(ends)
    return " … ".join(dict.fromkeys(texts))


def nan_name(summary: Summary) -> str:
    return "NaT" if is_time(summary.dtype) else "NaN"


def badges(summary: Summary, with_index: bool) -> list[Span]:
    stats = summary.stats
    if summary.texts and summary.texts.missing:
        return [Span(f"{summary.texts.missing:,} missing", "warn")]
    if not stats:
        return []
    found = []
    for count, name, first in (
        (stats.nan, nan_name(summary), stats.first_nan),
        (stats.inf, "inf", stats.first_inf),
    ):
        if count:
            place = f"{'at' if count == 1 else 'first at'} {numbers.index(first)}" if first else ""
            text = f"{count:,} {name}" + f"{', ' if count > 1 else ' '}{place}" * (
                with_index and bool(place)
            )
            found.append(Span(text, "bad", "" if with_index else place))
    if stats.masked:
        found.append(Span(f"{stats.masked:,} masked", "warn"))
    return found


def share(part: int, whole: int) -> str:
    """A percentage that reads 0 or 100 only if it is."""
    percent = 100 * part / whole
    if 0 < percent < 0.1:
        return "<0.1%"
    return ">99.9%" if 99.9 < percent < 100 else f"{percent:.3g}%"
