"""The rules that choose an array's picture. docs/pictures.md states them for users."""

from dataclasses import replace

from arrayviz.arrays.records import Index, Kind, Layout, Where

MOST_LINES = 8
MOST_FACETS = 24
# A side shorter than this is a list of components, not a direction in a picture.
_SHORTEST_SIDE = 5
# How the shape of a convolution's weights begins, whose threes are no colours.
_KERNEL = (3, 3)


def choose_layout(shape: Index, is_pixels: bool = False) -> Layout:
    """`is_pixels` says whether the values are in the range of an image's: see `scales.white`."""
    axes = list(_others(shape))
    if len(axes) < 2:
        return Layout("line", tuple(axes or range(len(shape))[-1:]))
    if len(axes) == 2:
        short, long = sorted(axes, key=lambda axis: shape[axis])
        if shape[short] <= MOST_LINES and shape[long] >= max(4 * shape[short], 16):
            return Layout("line", (long,), stack=(short,))
        return Layout("heatmap", tuple(axes))
    # Batches are normalised for training, so theirs need not be in the range of pixels.
    is_batch = len(shape) > 3 and shape[:2] != _KERNEL
    channel = channel_axis(shape, axes, alpha=is_pixels) if is_pixels or is_batch else None
    plane = plane_axes(shape, [axis for axis in axes if axis != channel])
    return _stacked(shape, plane, channel)


def _stacked(shape: Index, plane: Index, channel: int | None) -> Layout:
    stack = _others(shape, (*plane, channel))
    if channel is not None:
        return Layout("sheet" if stack else "image", plane, channel, stack)
    is_cube = len(stack) == 1 and shape[stack[0]] > MOST_FACETS
    return Layout("cube" if is_cube else "sheet" if stack else "heatmap", plane, None, stack)


def _others(shape: Index, taken: tuple[int | None, ...] = ()) -> Index:
    return tuple(axis for axis, length in enumerate(shape) if length > 1 and axis not in taken)


def asked_layout(shape: Index, chosen: Layout, kind: Kind | None, drawn: Index) -> Layout:
    """`chosen` as the user's `kind` and `drawn` axes change it. Either may be missing."""
    if kind == "histogram":
        return Layout(kind, ())
    if kind and drawn and (kind == "line") != (len(drawn) == 1):
        needed = "one axis" if kind == "line" else "two axes"
        raise ValueError(f"kind={kind!r} draws {needed}, but axes= has {len(drawn)}")
    if kind == "line" or len(drawn) == 1:
        along = drawn or (max(reversed(range(len(shape))), key=lambda axis: shape[axis]),)
        return Layout("line", along, stack=_others(shape, along))
    if not kind and not drawn:
        return chosen
    if len(shape) < 2:
        raise ValueError(f"kind={kind!r} needs two axes or more, but the shape is {shape}")
    axes = _others(shape)
    channel = chosen.channel if kind in (None, "image", "sheet") else None
    channel = None if channel in drawn else channel
    if kind == "image" and channel is None and len(axes) > 2:
        fitting = [axis for axis in axes if shape[axis] in (3, 4) and axis not in drawn]
        if not fitting:
            raise ValueError(
                f"kind='image' needs an axis of 3 or 4 colours, but the shape is {shape}"
            )
        channel = fitting[-1]
    if len(axes) < 2:
        axes = tuple(sorted(sorted(range(len(shape)), key=lambda axis: shape[axis])[-2:]))
    plane: Index = chosen.axes if len(chosen.axes) == 2 and channel not in chosen.axes else ()
    plane = drawn or plane or plane_axes(shape, [axis for axis in axes if axis != channel])
    layout = _stacked(shape, plane, channel)
    if kind in ("projection", "cube") and not layout.stack:
        raise ValueError(f"kind={kind!r} needs three axes or more, but the shape is {shape}")
    return layout if kind in (None, "image") or not layout.stack else replace(layout, kind=kind)


def without_colours(layout: Layout) -> Layout:
    """A sheet on which each channel is a plane."""
    assert layout.channel is not None
    return Layout("sheet", layout.axes, None, tuple(sorted((*layout.stack, layout.channel))))


def axes_named(numbers: tuple[int, ...]) -> str:
    return f"{'axis' if len(numbers) == 1 else 'axes'} {', '.join(map(str, numbers))}"


def channel_axis(shape: Index, axes: list[int], alpha: bool) -> int | None:
    """Of three or more `axes`, the one for colours in (..., H, W, 3 or 4) or (..., 3, H, W)."""
    first, middle, last = (shape[axis] for axis in axes[-3:])
    if (last == 3 or (last == 4 and alpha)) and min(first, middle) >= _SHORTEST_SIDE:
        return axes[-1]
    if first == 3 and min(middle, last) >= _SHORTEST_SIDE:
        return axes[-3]
    return None


def plane_axes(shape: Index, axes: list[int]) -> Index:
    """The last two of `axes`, or the two before a last one that is far shorter, as in (H, W, C)."""
    if len(axes) > 2 and 4 * shape[axes[-1]] <= min(shape[axis] for axis in axes[-3:-1]):
        return tuple(axes[-3:-1])
    return tuple(axes[-2:])


def printed_slice(shape: Index, through: Index, drawn: Index) -> Where:
    """For the corner values, the plane that is `drawn`, or the longest, at the index `through`."""
    longest = sorted(range(len(shape)), key=lambda axis: shape[axis])[-2:]
    shown = drawn if len(drawn) == 2 else longest
    return tuple(None if axis in shown else through[axis] for axis in range(len(shape)))
