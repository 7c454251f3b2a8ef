"""Heat maps, colour images and contact sheets."""

from collections.abc import Callable

import numpy as np

from arrayviz.arrays import cells, framing
from arrayviz.arrays.records import Planes, Values
from arrayviz.render import svg
from arrayviz.render.arrays import axes, colours, labels, rasters
from arrayviz.render.arrays.axes import Wording
from arrayviz.render.nodes import Picture

_ROW = 14


def planes_picture(
    planes: Planes, wording: Wording, alt: str, room: Callable[[], float]
) -> Picture:
    """`room` gives the bytes that its data URI may take."""
    count, (width, height) = len(planes.wheres), planes.size
    titles = _titles(planes, wording)
    top = framing.GAP[1] - 3 if any(titles) else 4
    pitch = (width + framing.GAP[0], height + framing.GAP[1])
    corners = [
        (number % planes.columns * pitch[0], number // planes.columns * pitch[1])
        for number in range(count)
    ]
    across, down = min(count, planes.columns) * pitch[0] - framing.GAP[0], corners[-1][1] + height
    ticks, left, below = _index_labels(planes, wording) if count == 1 else ("", 0, 0)
    bar_height = max(down, 40)
    bar, bar_width = _colour_bar(planes, wording, bar_height)
    gaps = _gaps(planes.values)
    key, key_width = wording.key(gaps)
    bottom = max(down + below, bar_height + 3)
    widest = max(across + bar_width, key_width, svg.text_width(titles[0]) * (count == 1))
    size = (left + widest, top + bottom + _ROW * bool(key))

    def draw() -> str:
        values = planes.values[:, ::-1] if wording.is_flipped else planes.values
        if planes.is_pattern:
            values = np.ma.masked_equal(values, 0)
        body = (
            rasters.CHEQUER * ("masked" in gaps)
            + _tiles(planes, corners, "masked" in gaps)
            + _rings(planes, gaps, corners, wording.is_flipped)
            + _title_labels(planes, titles, corners)
            + ticks
            + svg.shifted(across, 0, bar)
            + svg.shifted(0, bottom + _ROW - 3, key) * bool(key)
        )
        # The image is in base 64 inside an SVG that is in base 64 itself.
        spare = room() * 3 / 4 - len(body.encode()) - 400
        column = values.reshape(-1, *values.shape[2:])
        if wording.thumbnail.layout.channel is None:
            uri = rasters.heat_map(column[..., 0], planes.scale, _stops(planes, wording), spare)
        else:
            uri = rasters.colour_image(column, planes.scale, spare)
        image = (
            f'<defs><image id="p" href="{uri}" width="{width}" height="{height * count}" '
            f'preserveAspectRatio="none" style="image-rendering:{_rendering(planes)}"/></defs>'
        )
        return svg.image(*size, image + svg.shifted(left, top, body))

    return Picture(draw, *size, alt)


def _rendering(planes: Planes) -> str:
    """Sharp cells, unless they are so small that unequal widths would show."""
    zooms = [
        pixels / count
        for pixels, count in zip(planes.size, planes.values.shape[2:0:-1], strict=True)
    ]
    return (
        "auto" if max(zooms) < 2 and not all(zoom.is_integer() for zoom in zooms) else "pixelated"
    )


def _stops(planes: Planes, wording: Wording) -> tuple[str, ...]:
    if wording.style.cmap:
        return wording.style.cmap
    if planes.part == "phase":
        return colours.CYCLIC
    if planes.is_pattern:
        return colours.PATTERN_SIGNED if planes.scale.diverging else colours.PATTERN
    return colours.stops_for(planes.scale, wording.summary.dtype)


def _tiles(planes: Planes, corners: list[tuple[int, int]], has_mask: bool) -> str:
    """Each is a window on the one image, in which the planes stand one above the other."""
    width, height = planes.size
    behind = "".join(f"M{x} {y}h{width}v{height}H{x}" for x, y in corners)
    ground = "#8882" if planes.is_pattern else "url(#m)" if has_mask else ""
    return f'<path d="{behind}" fill="{ground}"/>' * bool(ground) + "".join(
        f'<svg x="{x}" y="{y}" width="{width}" height="{height}">'
        f'<use href="#p" y="{-number * height}"/></svg>'
        for number, (x, y) in enumerate(corners)
    )


def _titles(planes: Planes, wording: Wording) -> list[str]:
    if planes.is_projection:
        what = "largest" if planes.is_pattern else "mean"
        return [f"{what} along {wording.along(wording.thumbnail.layout.stack)}"]
    if len(planes.wheres) == 1:
        return [planes.part]
    longest = max(3, (planes.size[0] + 2) // 6)
    return [labels.shortened(wording.item(where), longest) for where in planes.wheres]


def _title_labels(planes: Planes, titles: list[str], corners: list[tuple[int, int]]) -> str:
    """In a sheet, the title of a plane with a bad value has the colour of its mark."""
    shown = np.ma.filled(planes.values, 0)
    nan, inf = (np.asarray(test(shown).any(axis=(1, 2, 3))) for test in (np.isnan, np.isinf))
    texts = []
    for title, (x, y), has_nan, has_inf in zip(titles, corners, nan, inf, strict=True):
        text = svg.label(x, y - 3, title) * bool(title)
        if len(titles) > 1 and (has_nan or has_inf):
            text = f'<g fill="{colours.NAN if has_nan else colours.INF}">{text}</g>'
        texts.append(text)
    return "".join(texts)


def _index_labels(planes: Planes, wording: Wording) -> tuple[str, int, int]:
    """The labels of the rows and columns, and the room that they take on the left and below."""
    (width, height), (row_axis, column_axis) = planes.size, wording.thumbnail.layout.axes
    is_flipped = wording.is_flipped
    if named := wording.ticks(row_axis, height, 10):
        rows = [(height * (1 - at if is_flipped else at) + 4, name) for at, name in named]
    else:
        places = (height - 1, 9) if is_flipped else (9, height - 1)
        rows = list(zip(places, wording.first_and_last(row_axis), strict=True))
    body = "".join(svg.label(-5, y, name, "end") for y, name in rows)
    left = svg.text_width(*(name for _, name in rows)) + 6
    if (title := wording.axis_title(row_axis)) and not named and height >= 3 * _ROW:
        if svg.text_width(title) > max(left, height - 2 * _ROW):
            title = labels.axis_name(wording.summary, row_axis)
        if max(left, 26) < svg.text_width(title) <= height - 2 * _ROW:
            turned = f'<g transform="rotate(-90)">{svg.label(-height / 2, -6, title, "middle")}</g>'
            body, left = body + turned, max(left, _ROW + 4)
        else:
            body += svg.label(-5, height / 2 + 4, title, "end")
            left = max(left, svg.text_width(title) + 6)
    if named := wording.ticks(column_axis, width, 10):
        columns, below = axes.column_names(named, width, height)
        return body + columns, max(left, below // 2), below
    ends, title = wording.first_and_last(column_axis), wording.axis_title(column_axis)
    columns, lines = axes.under_axis(ends, title, width, height + 12)
    return body + columns, left, _ROW + 12 * (lines - 1)


def _colour_bar(planes: Planes, wording: Wording, height: int) -> tuple[str, int]:
    if wording.thumbnail.layout.channel is not None:
        return "", 1
    scale, stops = planes.scale, _stops(planes, wording)
    bottom, top = wording.ends(scale, *planes.ends)
    if planes.part == "phase":
        bottom, top = "−π", "π"
    elif planes.ends == (0, 0) and scale.low == 0:
        top = ""
    gradient = "".join(
        f'<stop offset="{position / (len(stops) - 1):.2f}" stop-color="{colour}"/>'
        for position, colour in enumerate(stops)
    )
    middle = "0" if scale.diverging else "" if scale.stretch == "linear" else scale.stretch
    body = (
        f'<linearGradient id="g" x2="0" y1="1" y2="0">{gradient}</linearGradient>'
        f'<rect x="8" width="8" height="{height}" rx="2" fill="url(#g)"/>'
        + svg.label(20, 8, top)
        + svg.label(20, height / 2 + 4, middle) * bool(middle)
        + svg.label(20, height, bottom)
    )
    return body, 22 + svg.text_width(bottom, middle, top)


def _gaps(values: Values) -> dict[str, Values]:
    """For each kind of mark that is in `values`, its cells by plane, row and column."""
    if not np.ma.is_masked(values) and np.isfinite(values).all():
        return {}
    shown = np.ma.filled(values, 0)
    flags = {"nan": np.isnan(shown), "inf": np.isinf(shown), "masked": np.ma.getmaskarray(values)}
    return {kind: np.asarray(each.any(axis=3)) for kind, each in flags.items() if each.any()}


def _rings(
    planes: Planes, gaps: dict[str, Values], corners: list[tuple[int, int]], is_flipped: bool
) -> str:
    """Circles at bad cells and lone outliers that are too few and small to be seen by colour."""
    (width, height), (_, rows, columns, _) = planes.size, planes.values.shape
    if not framing.has_small_cells(planes.size, planes.values.shape):
        return ""

    def circles(flags: Values, look: str) -> str:
        if not 0 < np.count_nonzero(flags) <= cells.MOST_RINGS:
            return ""
        centres = (
            (
                corners[plane][0] + (x + 0.5) * width / columns,
                corners[plane][1] + (y + 0.5) * height / rows,
            )
            for plane, y, x in np.argwhere(flags).tolist()
        )
        return "".join(f'<circle cx="{x:.1f}" cy="{y:.1f}" r="4.5" {look}/>' for x, y in centres)

    marks = {**gaps, "outlier": planes.lone_outliers}
    ring = f'fill="none" stroke="{"#111" if planes.scale.diverging else "#fff"}"'
    return "".join(
        circles(
            flags[:, ::-1] if is_flipped else flags,
            ring
            if kind == "outlier"
            else f'fill="{axes.MARKS[kind]}" stroke="#fff" stroke-width="1.5"',
        )
        for kind, flags in marks.items()
        if kind != "masked" and flags is not None
    )
