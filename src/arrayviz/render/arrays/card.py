"""The card of one array."""

from arrayviz.arrays.bad_values import has_bad_values
from arrayviz.arrays.dtypes import is_time
from arrayviz.arrays.preview import plot_origin
from arrayviz.arrays.records import Summary
from arrayviz.render import html, numbers
from arrayviz.render.arrays import flags, labels, plots, values
from arrayviz.render.arrays.placement import chunk_layout, placement_details, placement_title
from arrayviz.render.arrays.tree import field_table
from arrayviz.render.nodes import (
    Beside,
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
# Of a card's 32 kB, what the table of fields may take, and what it and the values share.
_FIELD_BYTES, _FIELD_AND_VALUE_BYTES = 23_000, 27_000
_MOST_FIELDS = 40


def card(summary: Summary) -> Block:
    if not summary.shape and summary.excerpt and not summary.fields:
        line, gradient = _scalar(summary), flags.gradient_lines(summary.gradient)
        return Stack([line, *gradient]) if gradient else line
    badges = [*labels.badges(summary, with_index=True), *flags.field_badges(summary)]
    blocks: list[Block] = [Line([*_header(summary), *badges])]
    if summary.unread or not summary.size:
        blocks.append(Line([Span(summary.unread or "empty: no elements", "muted")]))
    if summary.chunks:
        blocks.append(chunk_layout(summary))
    folds: list[Fold] = []
    fields, field_bytes = _fields(summary)
    if summary.excerpt:
        title, text = values.printed(summary.excerpt, _FIELD_AND_VALUE_BYTES - field_bytes)
        code = Code(text.split("\n"))
        if summary.size <= _SMALL and len(code.lines) <= 20:
            blocks.append(code)
        else:
            folds.append(Fold([Span(title, "muted")], [code], open=not summary.thumbnail))
    if summary.stats:
        blocks.append(Line(_statistics(summary)))
    blocks += [*flags.gradient_lines(summary.gradient), *fields]
    if pictures := _pictures(summary):
        if summary.size > _TINY:
            blocks.append(pictures)
        else:
            folds.append(Fold([Span("picture", "muted")], [pictures], in_text=False))
    if details := placement_details(summary):
        placement = summary.placement
        in_text = len(placement.shards) > 1 or summary.size > _TINY
        fold = Fold([Span(placement_title(placement), "muted")], details, in_text=in_text)
        # How an array is split is too important to hide.
        fold.open = len(placement.shards) > placement.replicas
        (blocks if fold.open else folds).append(fold)
    return Card([*blocks, Drawers(folds)], _tone(summary))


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
        Span(labels.dtype_label(summary), "strong"),
        Span(numbers.shape(summary.shape), "strong"),
    ]
    if summary.unit is not None:
        header.append(_unit(summary))
    size = numbers.size(summary.nbytes)
    if len(placement.shards) == 1 and placement.nbytes != summary.nbytes:
        size += f" ({numbers.size(placement.nbytes)} stored)"
    return [*header, size, *_whereabouts(summary)]


def _unit(summary: Summary) -> Phrase:
    chip = Span(labels.unit_label(summary), "unit")
    return (chip, Span(f" {summary.physical_type}", "muted")) if summary.physical_type else chip


def _whereabouts(summary: Summary) -> list[Phrase]:
    placement = summary.placement
    chips: list[Phrase] = []
    if placement.shards:
        memory = f" {placement.memory}" * (placement.memory.endswith("_host"))
        chips.append(Span(labels.devices_label(placement.devices) + memory, "info"))
    chips += [Span(trait, "neutral") for trait in summary.traits]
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
    if name := details.get("name"):
        items.append(Span(labels.shortened(name, 80), tooltip=details.get("reference", "")[:200]))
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


def _pictures(summary: Summary) -> Block | None:
    thumbnail, spread, stats = summary.thumbnail, summary.spread, summary.stats
    if not (thumbnail and spread and stats) or stats.min is None or stats.max is None:
        return None
    text, origin = labels.value_formatter(summary), plot_origin(stats.min, stats.max)

    def plotted(value: float) -> str:
        return text(origin + round(value) if isinstance(stats.min, int) else value)

    where = thumbnail.where
    lengths = tuple(
        length for length, held in zip(summary.shape, where, strict=True) if held is None
    )
    caption = ", ".join(
        [f"slice {values.slice_label(where)}"] * (len(where) > 2)
        + ["magnitude"] * ("complex" in summary.dtype)
        + ["sampled"] * thumbnail.sampled
    )
    plot = plots.line_plot if len(lengths) == 1 else plots.heat_map
    pictures = [plot(thumbnail, lengths, plotted, caption)]
    if stats.min != stats.max:
        pictures.append(plots.histogram(spread, stats.min, stats.max, text))
    return Beside(pictures)
