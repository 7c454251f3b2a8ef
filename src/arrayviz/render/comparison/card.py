"""The card that compares two arrays."""

import math

from arrayviz.arrays.cropping import slice_text
from arrayviz.arrays.dtypes import has_statistics, is_time
from arrayviz.arrays.records import Summary
from arrayviz.comparison.records import Comparison, Gap, Metric, Place
from arrayviz.render import numbers
from arrayviz.render.arrays import labels
from arrayviz.render.comparison.pictures import pictures
from arrayviz.render.nodes import Block, Card, Line, Phrase, Span, Table, Tone

# Up to here the table says all that a picture could.
_TINY = 3


def pair_card(record: Comparison) -> Block:
    head = Line([verdict(record), *_counts(record)])
    return Card([head, *details(record, with_pictures=True)], tone_of(record.close))


def tone_of(is_close: bool) -> Tone:
    return "good" if is_close else "bad"


def verdict(record: Comparison) -> Span:
    text = "identical" if record.identical else "close" if record.close else "not close"
    return Span(text, tone_of(record.close))


def details(record: Comparison, *, with_pictures: bool) -> list[Block]:
    blocks: list[Block] = [Line([Span(cause.text, "highlight")]) for cause in record.causes]
    blocks.append(Line([_side("actual", record.actual), _side("expected", record.expected)]))
    if rows := _rows(record):
        blocks.append(
            Table(["", "", "at" * bool(record.expected.shape), "actual", "expected"], rows, "lrlrr")
        )
    if _are_numbers(record) and not record.problem:
        blocks.append(Line(_tolerance_and_rms(record)))
    return blocks + (pictures(record) if with_pictures and record.size > _TINY else [])


def _counts(record: Comparison) -> list[Phrase]:
    if record.problem:
        return [Span(record.problem, "strong")]
    elements = numbers.counted(record.size, "element")
    if record.identical or not record.expected.shape:
        items: list[Phrase] = [elements] if record.expected.shape else []
    elif record.close:
        verb = "differs" if record.different == 1 else "differ"
        items = [f"{elements}, of which {record.different:,} {verb} within the tolerance"]
    else:
        share = labels.share(record.mismatched, record.size)
        verb = "differs" if record.mismatched == 1 else "differ"
        items = [Span(f"{record.mismatched:,} of {elements} {verb} ({share})", "strong")]
        shape = record.expected.shape
        if record.mismatched > 1 and tuple(map(len, record.region)) != shape:
            items.append(f"all within {slice_text(record.region, shape)}")
    return items + shared_gap_chips(record)


def shared_gap_chips(record: Comparison) -> list[Phrase]:
    shared = record.shared_gaps.items()
    return [Span(f"{count:,} {_nan_or(kind, record)} in both", "warn") for kind, count in shared]


def gap_chip(gap: Gap, record: Comparison) -> Span:

    return Span(f"{gap.count:,} {_nan_or(gap.kind, record)} unmatched", "bad")


def _nan_or(kind: str, record: Comparison) -> str:
    return labels.nan_name(record.expected) if kind == "NaN" else kind


def _side(name: str, summary: Summary) -> Phrase:
    text = f"{summary.library} {labels.dtype_label(summary)} {numbers.shape(summary.shape)}"
    phrase = [Span(f"{name} ", "muted"), Span(text)]
    if summary.unit is not None:
        phrase += [Span(" "), Span(labels.unit_label(summary), "unit")]
    placement = summary.placement
    if len(placement.shards) > 1 or placement.platform not in ("", "cpu"):
        phrase += [Span(" "), Span(labels.devices_label(placement.devices), "info")]
    return phrase


def _are_numbers(record: Comparison) -> bool:
    dtypes = record.actual.dtype, record.expected.dtype
    return all(has_statistics(each) and not is_time(each) for each in dtypes) and {*dtypes} != {
        "bool"
    }


def _rows(record: Comparison) -> list[list[Phrase]]:
    rows: list[list[Phrase]] = [
        [gap_chip(gap, record), "", *_pair(gap.first, record)] for gap in record.gaps
    ]
    names: dict[Metric, str] = {"absolute": "largest error"}
    if _are_numbers(record):
        names |= {"relative": "largest relative", "ulps": f"most ULPs of {record.ulp_dtype}"}
    for metric, name in names.items():
        if peak := record.peaks.get(metric):
            error = absolute_error(record) if metric == "absolute" else numbers.number(peak.error)
            rows.append(
                [
                    Span(name if error else "first", "muted"),
                    Span(error, "strong"),
                    *_pair(peak, record),
                ]
            )
    return rows


def absolute_error(record: Comparison) -> str:
    """With its unit. Empty for text, objects and booleans, which are only equal or not."""
    dtypes = record.actual.dtype, record.expected.dtype
    if not all(map(has_statistics, dtypes)) or {*dtypes} == {"bool"}:
        return ""
    if is_time(record.expected.dtype) and "absolute" in record.peaks:
        peak = record.peaks["absolute"]
        return str(abs(peak.actual - peak.expected))  # type: ignore[operator]
    return _with_unit(numbers.number(record.max_abs), record)


def _with_unit(text: str, record: Comparison) -> str:
    return f"{text} {labels.unit_label(record.expected)}" if record.unit else text


def _pair(place: Place, record: Comparison) -> list[Phrase]:
    return [numbers.index(place.index) if place.index else "", *values(place, record)]


def values(place: Place, record: Comparison) -> list[str]:
    """Both, with enough digits to tell them apart."""
    pair = place.actual, place.expected
    telling = (n for n in range(4, 17) if _value(pair[0], n) != _value(pair[1], n))
    digits = 17 if any(isinstance(each, str) for each in pair) else next(telling, 17)
    texts = [_value(each, min(digits + 1, 17)) for each in pair]
    return [text if text == "masked" else _with_unit(text, record) for text in texts]


def _value(value: object, digits: int) -> str:
    if value is None:
        return "masked"
    if isinstance(value, complex):
        return f"{value:.{digits}g}"
    if isinstance(value, float):
        return numbers.number(value, digits) if math.isfinite(value) else str(value)
    return labels.shortened(str(value), 60)


def _tolerance_and_rms(record: Comparison) -> list[Phrase]:
    tolerance = record.tolerance
    facts = {}
    if record.size > 1 and record.peaks:
        facts["rms error"] = _with_unit(numbers.number(record.rms), record)
        if record.expected_rms:
            facts["relative rms"] = numbers.number(record.relative_rms, 3)
    facts["rtol"] = numbers.number(tolerance.rtol, 6)
    facts["atol"] = _with_unit(numbers.number(tolerance.atol, 6), record)
    items: list[Phrase] = [(Span(f"{name} ", "muted"), text) for name, text in facts.items()]
    return items + [Span(f"(defaults follow {tolerance.dtype})", "muted")] * bool(tolerance.dtype)
