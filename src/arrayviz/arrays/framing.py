"""How large a picture is on the page, and so how many elements make a cell."""

import math
from dataclasses import dataclass
from typing import TypeAlias

# A width and a height in pixels.
Size: TypeAlias = tuple[int, int]

LINE: Size = (360, 84)
PLANE: Size = (384, 192)
# Each of a magnitude and a phase.
PAIR: Size = (200, 150)
SHEET: Size = (540, 210)
# A cube's projection and its sheet stand side by side.
PROJECTION: Size = (160, 160)
CUBE_SHEET: Size = (340, 210)
# Between the planes of a sheet. Their labels are in the gap above them.
GAP: Size = (4, 15)
# What compresses to about half of a card's 32 kB: a palette PNG, and a JPEG in colour.
MOST_CELLS, MOST_COLOUR_CELLS = 30_000, 70_000
# One element of a sparse array needs a cell of two pixels to be seen.
MOST_PATTERN_CELLS = 96 * 96
_LARGEST_CELL = 22
# A plane beyond these proportions is stretched, so that its short side can be read.
_NARROWEST, _WIDEST = 1 / 2, 4


@dataclass(frozen=True)
class Frame:
    size: Size
    columns: int
    # The rows and the columns of a block.
    steps: tuple[int, int]


def default_frame(rows: int, columns: int, count: int, room: Size, most_cells: int) -> Frame:
    """The largest that `count` planes can be in `room`, with no more than `most_cells`."""
    across, width, height = _fitted(rows, columns, count, room)
    shrink = min(1, _LARGEST_CELL * max(rows / height, columns / width))
    lengths, size = (rows, columns), (height * shrink, width * shrink)
    steps = [math.ceil(length / pixels) for length, pixels in zip(lengths, size, strict=True)]
    while count * math.prod(cells := _cells(lengths, steps)) > most_cells:
        # The axis with the smaller cells gives way, or both if they are alike.
        zooms = [pixels / each for pixels, each in zip(size, cells, strict=True)]
        steps = [
            step + (zoom <= 1.05 * min(zooms)) for step, zoom in zip(steps, zooms, strict=True)
        ]
    height, width = map(_snapped, size, _cells(lengths, steps))
    return Frame((int(width), int(height)), across, (steps[0], steps[1]))


def sized_frame(
    rows: int, columns: int, count: int, width: int, height: int | None, *, fills: bool
) -> Frame:
    """For a size that the user gave. If it `fills` that, a plane may change its proportions."""
    across = 1
    if not (fills and height):
        across, *size = _fitted(rows, columns, count, (width, height or 2 * width))
        width, height = map(round, size)
    assert height
    return Frame((width, height), across, (math.ceil(rows / height), math.ceil(columns / width)))


def _fitted(rows: int, columns: int, count: int, room: Size) -> tuple[int, float, float]:
    """How many planes stand in a row, and the width and height of each."""
    aspect = min(max(columns / rows, _NARROWEST), _WIDEST)
    gap = GAP if count > 1 else (0, 0)

    def height_with(across: int) -> float:
        down = math.ceil(count / across)
        return min((room[0] / across - gap[0]) / aspect, room[1] / down - gap[1])

    # Of arrangements that are as good, the one whose last row is fullest.
    across = max(range(1, count + 1), key=lambda each: (height_with(each), -(-count % each)))
    height = max(height_with(across), 4)
    return across, height * aspect, height


def _cells(lengths: tuple[int, int], steps: list[int]) -> list[int]:
    return [-(-length // step) for length, step in zip(lengths, steps, strict=True)]


def _snapped(pixels: float, cells: int) -> int:
    """Cells are sharpest if each takes a whole number of pixels, which is worth a little room."""
    whole = int(pixels // cells) * cells
    return whole if whole >= 0.85 * pixels else round(pixels)


def has_small_cells(size: Size, shape: tuple[int, ...]) -> bool:
    """Whether one cell is easily overlooked, of planes with `shape` by plane, row and column."""
    return min(size[0] / shape[2], size[1] / shape[1]) < 5


def lane_size(count: int) -> Size:
    return LINE if count == 1 else (300, max(28, min(52, 170 // count)))
