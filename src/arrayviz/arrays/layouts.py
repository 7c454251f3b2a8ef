"""The rules that choose an array's picture. docs/pictures.md states them for users."""

from arrayviz.arrays.records import Index, Layout

MOST_LINES = 8
MOST_FACETS = 24
# A side shorter than this is a list of components, not a direction in a picture.
_SHORTEST_SIDE = 5


def choose_layout(shape: Index, is_pixels: bool = False) -> Layout:
    """`is_pixels` says whether the values are in the range of an image's: see `scales.white`."""
    axes = [axis for axis, length in enumerate(shape) if length > 1]
    if len(axes) < 2:
        return Layout("line", tuple(axes or range(len(shape))[-1:]))
    if len(axes) == 2:
        short, long = sorted(axes, key=lambda axis: shape[axis])
        if shape[short] <= MOST_LINES and shape[long] >= max(4 * shape[short], 16):
            return Layout("line", (long,), stack=(short,))
        return Layout("heatmap", tuple(axes))
    # Batches are normalised for training, so theirs need not be in the range of pixels.
    channel = channel_axis(shape, axes, alpha=is_pixels) if is_pixels or len(axes) > 3 else None
    plane = plane_axes(shape, [axis for axis in axes if axis != channel])
    stack = tuple(axis for axis in axes if axis not in (*plane, channel))
    if channel is not None:
        return Layout("sheet" if stack else "image", plane, channel, stack)
    is_cube = len(stack) == 1 and shape[stack[0]] > MOST_FACETS
    return Layout("cube" if is_cube else "sheet", plane, None, stack)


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
