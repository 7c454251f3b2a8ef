"""Numbers, sizes and shapes as people read them."""

import math
from collections.abc import Sequence

_BYTE_UNITS = ("B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB")


def size(nbytes: float) -> str:
    power = min(int(math.log(nbytes, 1024)), len(_BYTE_UNITS) - 1) if nbytes >= 1 else 0
    scaled = nbytes / 1024**power
    return f"{scaled:.{4 if scaled >= 999.5 else 3}g} {_BYTE_UNITS[power]}"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def shape(dimensions: Sequence[object]) -> str:
    return str(tuple(dimensions))


def index(position: Sequence[object]) -> str:
    return f"[{', '.join(map(str, position))}]"


def number(value: float, digits: int = 4) -> str:
    """Integers in full; floats to `digits` significant digits, with no exponent below 1e7."""
    if isinstance(value, int):
        return str(int(value))
    if 1e4 <= abs(value) < 1e7:
        digits = max(digits, len(str(round(abs(value)))))
    return f"{value:.{digits}g}".replace("e+", "e").replace("e0", "e").replace("e-0", "e-")


def digits_to_tell_apart(low: float, high: float) -> int:
    """Significant digits that show the first two of the distance from `low` to `high`."""
    largest, half_spread = max(abs(low), abs(high)), high / 2 - low / 2
    if not half_spread:
        return 6
    return min(17, max(4, 2 + math.ceil(math.log10(largest / half_spread / 2))))
