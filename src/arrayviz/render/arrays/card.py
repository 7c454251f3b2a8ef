"""The card of one array."""

from dataclasses import replace

from arrayviz.arrays.bad_values import has_bad_values
from arrayviz.arrays.dtypes import is_time
from arrayviz.arrays.records import UNKNOWN, Summary
from arrayviz.render import html, numbers
from arrayviz.render.arrays import flags, labels, values
from arrayviz.render.arrays.columns import column_blocks
from arrayviz.render.arrays.pictures import pictures
from arrayviz.render.arrays.placement import chunk_layout, placement_details, placement_title
from arrayviz.render.arrays.tree import field_table
from arrayviz.render.nodes import (
    Block,
    Card,
    Code,
    Drawers,
    Fold,
    Line,
    Phrase,
    Span,
    Stack,
    Tone,
)

# Up to here the values are what people came for, and the picture folds away.
_TINY = 12
# Up to here both are in view.
_SMALL = 100
_CARD_BYTES = 32_000
# Of those, the least that one of several lines needs.
_LANE_BYTES = 3000
# What the table of fields may take, and what it, the values and the lines share.
_FIELD_BYTES, _FIELD_AND_VALUE_BYTES = 23_000, 27_000
_MOST_FIELDS = 40


def card(summary: Summary, most_bytes: int = _CARD_BYTES) -> Block:
    """Its pictures get coarser, as far as they can, to keep its HTML within `most_bytes`."""
    if summary.dtype == UNKNOWN:
        return Line([Span(f"{summary.library} {summary.kind}", "muted"), summary.unread])
    if not summary.shape and summary.excerpt and not summary.fields:
        line, gradient = _scalar(summary), flags.gradient_lines(summary.gradient)
        return Stack([line, *gradient]) if gradient else line
    blocks, folds = _text_parts(summary)
    closing, closing_folds = _placement(summary)

    is_asked = bool(summary.thumbnail and summary.thumbnail.style)

    def with_pictures(drawn: list[Block]) -> Card:
        folded = []
        if drawn and summary.size <= _TINY and not is_asked:
            drawn, folded = [], [Fold([Span("picture", "muted")], drawn, in_text=False)]
        drawers = Drawers([*folds, *folded, *closing_folds])
        return Card([*blocks, *drawn, *closing, drawers], _tone(summary))

    def spare(drawn: list[Block]) -> int:
        return most_bytes - len(html.document(with_pictures(drawn)).encode())

    return with_pictures(pictures(summary, spare))


def _text_parts(summary: Summary) -> tuple[list[Block], list[Fold]]:
    """What stands above the pictures, and what is folded away under them."""
    badges = [*labels.badges(summary, with_index=True), *flags.field_badges(summary)]
    blocks: list[Block] = [Line([*_header(summary), *badges])]
    if names := _title_and_coordinates(summary):
        blocks.append(Line(names))
    if summary.unread or not summary.size:
        blocks.append(Line([Span(summary.unread or "empty: no elements", "muted")]))
    if summary.chunks:
        blocks.append(chunk_layout(summary))
    if summary.is_table:
        in_view, folded = column_blocks(summary)
        return [*blocks, *in_view], folded
    folds: list[Fold] = []
    fields, field_bytes = _fields(summary)
    if summary.excerpt:
        lanes = len(summary.thumbnail.lanes) if summary.thumbnail else 0
        room = _FIELD_AND_VALUE_BYTES - field_bytes - _LANE_BYTES * lanes
        title, text = values.printed(summary.excerpt, room)
        code = Code(text.split("\n"))
        if summary.size <= _SMALL and len(code.lines) <= 20:
            blocks.append(code)
        else:
            folds.append(Fold([Span(title, "muted")], [code], open=not summary.thumbnail))
    if summary.texts:
        blocks.append(Line([labels.texts_label(summary.texts, 100)]))
    if summary.stats:
        blocks.append(Line(_statistics(summary)))
        if summary.size > _TINY and (order := _order_statistics(summary)):
            blocks.append(Line(order))
    return [*blocks, *flags.gradient_lines(summary.gradient), *fields], folds


def _title_and_coordinates(summary: Summary) -> list[Phrase]:
    items: list[Phrase] = [Span(labels.shortened(summary.title, 100), "strong")] * bool(
        summary.title
    )
    for axis, along in summary.coords.items():
        taken = summary.thumbnail.indices[axis] if summary.thumbnail else range(summary.shape[axis])
        first, last = along.labels[taken[0]], along.labels[taken[-1]]
        extent = " … ".join(labels.shortened(end, 32) for end in dict.fromkeys((first, last)))
        if along.are_names and len(taken) <= _TINY:
            extent = ", ".join(labels.shortened(along.labels[index], 20) for index in taken)
        unit = f" {labels.shortened(along.unit, 40)}" if along.unit else ""
        items.append((Span(f"{labels.axis_name(summary, axis)} ", "muted"), extent + unit))
    for name, text in summary.selected_at:
        items.append((Span(f"{labels.shortened(name, 24)} ", "muted"), text))
    return items


def _placement(summary: Summary) -> tuple[list[Block], list[Fold]]:
    """In view if the array is split, which is too important to hide, and else folded away."""
    if summary.is_table or not (details := placement_details(summary)):
        return [], []
    placement = summary.placement
    in_text = len(placement.shards) > 1 or summary.size > _TINY
    fold = Fold([Span(placement_title(placement), "muted")], details, in_text=in_text)
    fold.open = len(placement.shards) > placement.replicas
    return ([fold], []) if fold.open else ([], [fold])


def _fields(summary: Summary) -> tuple[list[Block], int]:
    """The table of the fields that fit, those with bad values above all, and its bytes."""
    fields = summary.fields
    is_clean = [not (each.summary and has_bad_values(each.summary)) for each in fields]
    ranked = sorted(range(len(fields)), key=is_clean.__getitem__)
    for count in range(min(len(fields), _MOST_FIELDS), 0, -1):
        table = field_table([fields[number] for number in sorted(ranked[:count])])
        if (nbytes := len(html.draw(table).encode())) <= _FIELD_BYTES:
            note = Line([Span(f"only {count} of {len(fields):,} fields", "muted")])
            return [table, note] if count < len(fields) else [table], nbytes
    return [], 0


def _tone(summary: Summary) -> Tone:
    if has_bad_values(summary) or (summary.gradient and has_bad_values(summary.gradient)):
        return "bad"
    if summary.unread:
        return "neutral"
    return "info" if summary.unit is None else "unit"


def _header(summary: Summary) -> list[Phrase]:
    placement = summary.placement
    header: list[Phrase] = [
        Span(f"{summary.library} {labels.shortened(summary.kind, 60)}".rstrip(), "muted"),
    ]
    if summary.is_table:
        header.append(Span(labels.table_size(summary), "strong"))
    else:
        header.append(Span(labels.dtype_label(summary), "strong"))
        header.append(Span(labels.shape_label(summary), "strong"))
    if summary.unit is not None:
        header.append(_unit(summary))
    size = numbers.size(summary.nbytes)
    if len(placement.shards) == 1 and placement.nbytes != summary.nbytes:
        size += f" ({numbers.size(placement.nbytes)} stored)"
    return [*header, size, *_whereabouts(summary)]


def _unit(summary: Summary) -> Phrase:
    chip = labels.unit_chip(summary)
    remark = "not read as a unit" if summary.unit_error else summary.physical_type
    return (chip, Span(f" {remark}", "muted")) if remark else chip


def _whereabouts(summary: Summary) -> list[Phrase]:
    placement = summary.placement
    chips: list[Phrase] = []
    if placement.shards:
        memory = f" {placement.memory}" * (placement.memory.endswith("_host"))
        chips.append(Span(labels.devices_label(placement.devices) + memory, "info"))
    chips += [Span(trait, "neutral") for trait in summary.traits]
    if summary.stored is not None:
        chips.append(Span(labels.density(summary), "neutral"))
    if placement.partial:
        chips.append(Span("partial: local shards only", "warn"))
    return chips


def _scalar(summary: Summary) -> Line:
    text = values.one_line(summary)
    stats = summary.stats
    value = Span(text, "bad" if stats and (stats.nan or stats.inf) else "strong")
    items: list[Phrase] = [Span("masked", "warn") if stats and stats.masked else value]
    details = dict(summary.details)
    if uncertainty := details.get("uncertainty"):
        items.append(f"± {uncertainty}")
    if summary.unit is not None:
        items.append(_unit(summary))
    if name := details.get("name") or summary.title:
        items.append(Span(labels.shortened(name, 80), tooltip=details.get("reference", "")[:200]))
    items += [(Span(f"{name} ", "muted"), text) for name, text in summary.selected_at]
    what = " ".join(filter(None, (summary.library, summary.kind, labels.dtype_label(summary))))
    return Line([*items, Span(what, "muted"), *_whereabouts(summary)])


def _statistics(summary: Summary) -> list[Phrase]:
    stats = summary.stats
    assert stats
    if stats.mean is None or stats.std is None:
        return [labels.range_label(summary)]
    if summary.dtype == "bool":
        true = stats.count - stats.zeros
        facts = {
            "true": f"{true:,} ({labels.share(true, stats.count)})",
            "false": f"{stats.zeros:,}",
        }
    elif labels.is_flat(summary):
        facts = {"magnitude": f"{labels.range_label(summary)} {summary.unit or ''}".rstrip()}
    elif is_time(summary.dtype):
        facts = {"range": labels.range_label(summary)}
    else:
        unit = f" {labels.unit_label(summary)}" if summary.unit else ""
        facts = {
            "magnitude" if "complex" in summary.dtype else "range": labels.range_label(summary)
            + unit,
            "mean": labels.value_formatter(summary)(stats.mean),
            "std": numbers.number(stats.std),
            "zeros": f"{stats.zeros:,}"
            + f" ({labels.share(stats.zeros, stats.count)})" * bool(stats.zeros),
        }
    return [(Span(f"{name} ", "muted"), text) for name, text in facts.items()]


def _order_statistics(summary: Summary) -> list[Phrase]:
    """The median, the 1% and 99% points, and where the extremes are."""
    stats = summary.stats
    assert stats
    if stats.min is None or stats.max is None or not (stats.min_at and stats.max_at):
        return []
    if stats.min == stats.max or summary.dtype == "bool" or labels.is_flat(summary):
        return []
    facts = {}
    is_mostly_zero = summary.stored is not None and stats.p1 == stats.p99
    if not (stats.median is None or stats.p1 is None or stats.p99 is None or is_mostly_zero):
        # An outlier widens the range, and would leave too few digits to tell these apart.
        middle = replace(stats, min=stats.p1, max=stats.p99)
        text = labels.value_formatter(replace(summary, stats=middle))
        facts = {"median": text(stats.median), "1%": text(stats.p1), "99%": text(stats.p99)}
    items: list[Phrase] = [(Span(f"{name} ", "muted"), text) for name, text in facts.items()]
    if facts and stats.sampled:
        items.append(Span("(sampled)", "muted"))
    for name, index in (("min", stats.min_at), ("max", stats.max_at)):
        items.append((Span(f"{name} at ", "muted"), numbers.index(index)))
    return items
