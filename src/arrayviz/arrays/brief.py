"""Short text for any object, without the `repr` of an array, which can raise or hang."""

import reprlib

import numpy as np

from arrayviz.arrays.source import CLOSED, ClosedFile, adapter_for, source_of


def is_array(obj: object) -> bool:
    """NumPy's scalars can be inspected, but in a cell or a container they are plain numbers."""
    cls: type = type(obj)
    if adapter_for(cls) is None:
        return False
    # astropy's distribution of one number is a NumPy scalar too.
    return not issubclass(cls, np.generic) or hasattr(cls, "pdf_mean")


class _Brief(reprlib.Repr):
    def __init__(self) -> None:
        super().__init__()
        self.maxlevel, self.maxstring, self.maxother = 2, 80, 80
        self.maxtuple = self.maxlist = 10

    def repr1(self, x: object, level: int) -> str:
        if not is_array(x):
            return super().repr1(x, level)
        summary = source_of(x).summary
        if type(x) is np.ndarray and x.size <= self.maxlist:
            return f"array({super().repr1(x.tolist(), level - 1)})"
        return f"<{summary.dtype} array {summary.shape} {summary.unit or ''}".rstrip() + ">"


_BRIEF = _Brief()


def brief(obj: object) -> str:
    try:
        return " ".join(map(str.strip, _BRIEF.repr(obj).splitlines()))
    except Exception:
        return f"<{type(obj).__name__}>"


def reason(error: BaseException) -> str:
    """One line on why something could not be read."""
    if isinstance(error, ClosedFile):
        return CLOSED
    first_line = str(error).partition("\n")[0][:200]
    return f"could not be read ({type(error).__name__}: {first_line})"
