"""Checking the options of `av.show`. Each error names its option and says what would do."""

import difflib
import math
import operator
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, cast, get_args

import numpy as np

from arrayviz.arrays import layouts, scales
from arrayviz.arrays.brief import is_array
from arrayviz.arrays.cropping import Selection
from arrayviz.arrays.dtypes import is_time
from arrayviz.arrays.records import Index, Kind, Layout, Summary, Values
from arrayviz.arrays.request import Limits
from arrayviz.arrays.selection import along_axis, parse_slice
from arrayviz.arrays.source import source_of
from arrayviz.arrays.summaries import statistics_of

_SYNONYMS = {"lines": "line", "rgb": "image", "hist": "histogram", "contactsheet": "sheet"}
_SMALLEST, _LARGEST = 16, 2000
_CMAP_STOPS = 33


def _name(option: str, given: object, known: Collection[str]) -> str:
    """Whatever its case and its separators."""
    if not isinstance(given, str):
        raise TypeError(f"{option}= takes one of {_listed(known)}, not {type(given).__name__}")
    name = re.sub(r"[\s_-]", "", given.lower())
    name = _SYNONYMS.get(name, name)
    if name not in known:
        raise ValueError(f"{option}={given[:50]!r} is none of {_listed(known)}")
    return name


def _listed(names: Iterable[str]) -> str:
    return ", ".join(map(repr, names))


def _integer(option: str, given: Any) -> int:
    try:
        if isinstance(given, bool | np.bool_):
            raise TypeError
        return operator.index(given)
    except TypeError:
        raise TypeError(f"{option}= takes integers, not {type(given).__name__}") from None


def _axis(option: str, given: object, shape: Index) -> int:
    axis = _integer(option, given)
    if not -len(shape) <= axis < len(shape):
        raise ValueError(f"{option}= names axis {axis}, but the shape is {shape}")
    return axis % len(shape)


def kind_of(kind: object) -> Kind | None:
    return None if kind is None else cast(Kind, _name("kind", kind, get_args(Kind)))


def is_flipped(origin: object) -> bool | None:
    return None if origin is None else _name("origin", origin, ("upper", "lower")) == "lower"


def numbered(option: str, given: Any, dims: tuple[str, ...] | None) -> Any:
    """An axis, a sequence of axes or a dict by axis, with numbers in place of their names."""
    if isinstance(given, Mapping):
        return {numbered(option, axis, dims): item for axis, item in given.items()}
    if isinstance(given, tuple | list):
        return tuple(numbered(option, axis, dims) for axis in given)
    if not isinstance(given, str) or not dims:
        return given
    if given not in dims:
        raise ValueError(f"{option}= names the axis {given[:50]!r}, but they are {_listed(dims)}")
    return dims.index(given)


def axes_of(axes: object, shape: Index) -> Index:
    if axes is None:
        return ()
    given = axes if isinstance(axes, tuple | list) else [axes]
    drawn = tuple(_axis("axes", each, shape) for each in given)
    if len(drawn) not in (1, 2) or len(set(drawn)) < len(drawn):
        raise ValueError(f"axes= takes one axis for a line or two different ones, not {axes}")
    return drawn


def selection_of(index: Any, shape: Index, drawn: Index) -> Selection | None:
    if index is None:
        return None
    if isinstance(index, str):
        selection = parse_slice(index, shape)
    else:
        items = _items_by_axis(index, shape, drawn)
        for item in items.values():
            for each in (item.start, item.stop, item.step) if isinstance(item, slice) else [item]:
                if each is not None or not isinstance(item, slice):
                    _integer("index", each)
        selection = tuple(
            along_axis(axis, length, item if isinstance(item, slice) else int(item))
            for axis, length in enumerate(shape)
            for item in [items.get(axis, slice(None))]
        )
    if not all(selection):
        raise ValueError(f"index= leaves no elements along axis {[*map(len, selection)].index(0)}")
    return None if selection == tuple(map(range, shape)) else selection


def _items_by_axis(index: Any, shape: Index, drawn: Index) -> dict[int, Any]:
    if isinstance(index, Mapping):
        return {_axis("index", axis, shape): item for axis, item in index.items()}
    items = list(index) if isinstance(index, tuple) else [index]
    gaps = [place for place, item in enumerate(items) if item is ...]
    is_numpy = gaps or len(items) == len(shape) or any(isinstance(item, slice) for item in items)
    free = [axis for axis in range(len(shape)) if is_numpy or axis not in drawn]
    if len(gaps) > 1:
        raise ValueError("index= can have only one ellipsis")
    if len(items) - len(gaps) > len(free):
        raise ValueError(
            f"index= has {len(items) - len(gaps)} indices for {len(free)} axes of the shape {shape}"
        )
    if gaps:
        items[gaps[0] : gaps[0] + 1] = [slice(None)] * (len(shape) - len(items) + 1)
    return dict(zip(free, items, strict=False))


def size_of(size: object) -> tuple[int | None, int | None]:
    if size is None:
        return None, None
    given = [
        _integer("size", each) for each in (size if isinstance(size, tuple | list) else [size])
    ]
    if len(given) not in (1, 2) or not all(_SMALLEST <= each <= _LARGEST for each in given):
        raise ValueError(
            f"size= takes a width or (width, height), from {_SMALLEST} to {_LARGEST} pixels, "
            f"not {size}"
        )
    return given[0], given[1] if len(given) == 2 else None


def stretch_of(stretch: Any) -> tuple[str | None, Callable[[Values], Values] | None]:
    """Its name, and its function unless it is linear or log."""
    if stretch is None:
        return None, None
    if not isinstance(stretch, str) and hasattr(stretch, "inverse") and callable(stretch):
        name = type(stretch).__name__
    elif (name := _name("stretch", stretch, ("linear", "log", "sqrt", "asinh"))) in (
        "linear",
        "log",
    ):
        return name, None
    else:
        from astropy.visualization import AsinhStretch, SqrtStretch

        stretch = SqrtStretch() if name == "sqrt" else AsinhStretch()
    return name, stretch


def _symmetric(rising: Values, low: float, high: float) -> tuple[float, float]:
    return min(low, -high), max(high, -low)


def _zscale(rising: Values, low: float, high: float) -> tuple[float, float]:
    from astropy.visualization import ZScaleInterval

    # It takes every nth value up to a fixed number, which of sorted values would lose the top.
    spread = rising[np.linspace(0, len(rising) - 1, min(len(rising), 1000)).astype(np.intp)]
    # Where the values are all alike, rounding can leave its ends crossed.
    bottom, top = sorted(ZScaleInterval().get_limits(spread))
    return bottom, top


_NAMED_LIMITS: dict[str, Limits] = {
    "minmax": lambda rising, low, high: (low, high),
    "robust": scales.robust_limits,
    "symmetric": _symmetric,
    "zscale": _zscale,
}


def limits_of(limits: Any, summary: Summary) -> Limits | None:
    if limits is None:
        return None
    if isinstance(limits, str):
        return _NAMED_LIMITS[_name("limits", limits, _NAMED_LIMITS)]
    if hasattr(limits, "get_limits"):
        return lambda rising, low, high: limits.get_limits(rising)
    is_pair = (
        source_of(limits).summary.shape == (2,)
        if is_array(limits)
        else (isinstance(limits, tuple | list) and len(limits) == 2)
    )
    if not is_pair:
        raise TypeError(
            f"limits= takes (low, high), an astropy interval or one of {_listed(_NAMED_LIMITS)}"
        )
    bottom, top = (_limit(limits[end], summary) for end in (0, 1))
    if bottom is not None and top is not None and bottom >= top:
        raise ValueError(f"limits= must rise, but they run from {limits[0]} to {limits[1]}")
    return lambda rising, low, high: (bottom, top)


def _limit(given: Any, summary: Summary) -> float | None:
    """In the array's unit, or in ticks of its dtype."""
    if given is None:
        return None
    if is_time(summary.dtype):
        return int(np.array(given, summary.dtype).astype(np.int64))
    source = source_of(given if is_array(given) else np.asarray(given))
    own = source.summary
    is_real = own.size == 1 and "complex" not in own.dtype and not is_time(own.dtype)
    if not (stats := is_real and statistics_of(source)):
        raise TypeError(f"limits= takes real numbers, quantities or None, not {given!r:.50}")
    if stats.min is None:
        raise ValueError(f"limits= must be finite, not {given}; None leaves an end to the rules")
    if own.unit is None or own.unit == (summary.unit or ""):
        return stats.min
    from astropy import units

    try:
        return float(units.Unit(own.unit).to(summary.unit or "", stats.min, units.temperature()))
    except ValueError:
        ours = f"is in {summary.unit}" if summary.unit else "has no unit"
        raise ValueError(f"limits= is in {own.unit or 'no unit'}, but the array {ours}") from None


def cmap_of(cmap: Any) -> tuple[str, ...]:
    """Its colours from low to high."""
    if cmap is None:
        return ()
    if isinstance(cmap, tuple | list):
        return _colours(cmap)
    if isinstance(cmap, str):
        if cmap.strip().lower() in ("gray", "grey"):
            return _colours(["black", "white"])
        cmap = _matplotlib_cmap(cmap.strip())
    if not (callable(cmap) and hasattr(cmap, "N")):
        raise TypeError(
            f"cmap= takes a name, a list of colours or a matplotlib map, not {type(cmap).__name__}"
        )
    pixels = cmap(np.linspace(0, 1, _CMAP_STOPS), bytes=True)
    return tuple(f"#{pixel[:3].tobytes().hex()}" for pixel in pixels)


def _colours(names: Sequence[object]) -> tuple[str, ...]:
    from PIL import ImageColor

    if not 2 <= len(names) <= 256:
        raise ValueError(f"cmap= takes from 2 to 256 colours, not {len(names)}")
    try:
        return tuple(f"#{bytes(ImageColor.getrgb(str(name))[:3]).hex()}" for name in names)
    except ValueError as error:
        raise ValueError(f"cmap= takes colours such as 'navy' or '#000080': {error}") from None


def _matplotlib_cmap(name: str) -> Any:
    try:
        from matplotlib import colormaps
    except ImportError:
        raise ValueError(
            f"cmap={name!r} needs matplotlib; without it, give 'gray' or a list of colours"
        ) from None
    by_lower_case = {each.lower(): each for each in colormaps}
    if name.lower() not in by_lower_case:
        near = difflib.get_close_matches(name[:50].lower(), by_lower_case, 1)
        hint = f"; is it {by_lower_case[near[0]]!r}?" if near else ""
        raise ValueError(f"cmap={name[:50]!r} is no colour map of matplotlib's{hint}")
    return colormaps[name if name in colormaps else by_lower_case[name.lower()]]


def check_use(layout: Layout, used: Collection[str]) -> None:
    """Refuses an option that would have no effect."""
    idle: tuple[str, ...] = ()
    if layout.kind == "histogram":
        what, idle = "a histogram", ("cmap", "origin", "labels", "axes")
    elif layout.kind == "line":
        what, idle = "a line", ("cmap", "origin")
    elif layout.channel is not None:
        what, idle = "a colour image", ("cmap",)
    for option in idle:
        if option in used:
            raise ValueError(f"{option}= does not apply to {what}")


def labels_of(labels: Any, layout: Layout, whole: Index, shown: Index) -> dict[int, Sequence[str]]:
    """By axis, a name for each index of the whole array's shape `whole`."""
    if labels is None:
        return {}
    count = math.prod(shown[axis] for axis in layout.stack)
    is_sheet = layout.kind in ("sheet", "cube") and count > 1
    named_items = layout.stack if is_sheet or layout.kind == "line" else ()
    nameable = [*named_items, *(() if is_sheet else layout.axes)]
    if isinstance(labels, Mapping):
        by_axis = {_axis("labels", axis, whole): _names(names) for axis, names in labels.items()}
    else:
        names = _names(labels)
        fitting = [axis for axis in nameable if whole[axis] == len(names)]
        # The rows and the columns of an attention matrix have the same names.
        chosen = [axis for axis in fitting if axis in named_items][:1] or fitting or nameable[:1]
        by_axis = dict.fromkeys(chosen, names)
    for axis, names in by_axis.items():
        if axis not in nameable:
            raise ValueError(
                f"labels= names axis {axis}, but this picture has room for names only on "
                f"{layouts.axes_named(tuple(sorted(nameable)))}; index= picks one plane"
            )
        if len(names) != whole[axis]:
            lengths = " or ".join(f"{whole[each]} for axis {each}" for each in nameable)
            raise ValueError(f"labels= has {len(names)} names, but needs {lengths}")
    return dict(by_axis)


def _names(given: Any) -> list[str]:
    if isinstance(given, str | bytes) or not isinstance(given, Iterable):
        raise TypeError(f"labels= takes a list of names, not {type(given).__name__}")
    items = given.tolist() if hasattr(given, "tolist") and not hasattr(given, "unit") else given
    # Control characters are not allowed in an SVG, and a token may well be a newline.
    return [text if text.isprintable() else repr(text)[1:-1] for text in map(str, items)]
