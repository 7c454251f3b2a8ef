"""Where in the user's source something happened."""

import linecache
import sys
import sysconfig
from collections.abc import Iterable
from enum import IntEnum
from functools import lru_cache
from hashlib import sha1
from itertools import islice
from pathlib import Path
from types import CodeType
from typing import NamedTuple

_PACKAGE = Path(__file__).parent
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
_EXPRESSION = "<expression "
_MOST_EXPRESSIONS = 1000
_expressions: dict[str, None] = {}
# The number of each cell whose body a magic has compiled, by the file name of that body.
cells_of_magics: dict[str, int] = {}


class Author(IntEnum):
    """Who wrote a file. Of the frames behind an operation, the lowest is the one to show."""

    USER = 0
    LIBRARY = 1
    EXPRESSION = 2
    # JAX, arrayviz and the standard library, which are never shown.
    MACHINERY = 3
    # The part of arrayviz that calls the code being examined: frames beyond it are unrelated.
    EXAMINER = 4


class SourceSpan(NamedTuple):
    """A stretch of source code. Lines count from 1; columns are UTF-8 offsets, as in `ast`."""

    file: str
    line: int
    end_line: int
    column: int
    end_column: int

    @property
    def author(self) -> Author:
        return author_of(self.file)

    @property
    def place(self) -> str:
        """A short name for the file: `In[3]`, `model.py`, or nothing for a typed expression."""
        if self.author is Author.EXPRESSION:
            return ""
        return _cell_name(self.file) or Path(self.file).name

    def split(self, line: int) -> tuple[str, str, str]:
        """The text of a line before, inside and after the span. Empty if the file is gone."""
        encoded = linecache.getline(self.file, line).rstrip().encode()
        start = self.column if line == self.line else len(encoded) - len(encoded.lstrip())
        end = self.end_column if line == self.end_line else len(encoded)
        before, inside, after = encoded[:start], encoded[start:end], encoded[end:]
        return (
            before.decode(errors="replace"),
            inside.decode(errors="replace"),
            after.decode(errors="replace"),
        )

    @property
    def text(self) -> str:
        """The spanned code, on one line."""
        lines = range(self.line, self.end_line + 1)
        return " ".join(self.split(line)[1] for line in lines).strip()

    @property
    def line_text(self) -> str:
        return linecache.getline(self.file, self.line).strip()


def register_expression(text: str) -> str:
    """A file name to compile typed text under, so that its spans can be read back."""
    file = f"{_EXPRESSION}{sha1(text.encode(), usedforsecurity=False).hexdigest()[:12]}>"
    # Put last, so that the oldest go first.
    _expressions[file] = _expressions.pop(file, None)
    if len(_expressions) > _MOST_EXPRESSIONS:
        linecache.cache.pop(oldest := next(iter(_expressions)), None)
        del _expressions[oldest]
    linecache.cache[file] = (len(text), None, text.splitlines(keepends=True), file)
    return file


@lru_cache(maxsize=2048)
def author_of(file: str) -> Author:
    path = Path(file)
    if file.startswith(_EXPRESSION):
        return Author.EXPRESSION
    if path.is_relative_to(_PACKAGE):
        return Author.EXAMINER if path.is_relative_to(_PACKAGE / "trace") else Author.MACHINERY
    if is_jax_file(file):
        return Author.MACHINERY
    if {"site-packages", "dist-packages"} & set(path.parts):
        return Author.LIBRARY
    if file.startswith(("<frozen ", _STANDARD_LIBRARY)):
        return Author.MACHINERY
    return Author.USER


@lru_cache(maxsize=2048)
def is_jax_file(file: str) -> bool:
    modules = (sys.modules.get(name) for name in ("jax", "jaxlib"))
    return any(Path(file).is_relative_to(module.__path__[0]) for module in modules if module)


def user_span(frames: Iterable[tuple[CodeType, int]]) -> SourceSpan | None:
    """The span to show for a stack of (code, instruction offset), given innermost first.

    It is the user's innermost frame; failing that a library's, or the typed expression.
    """
    best, found = Author.MACHINERY, None
    for code, offset in frames:
        author = author_of(code.co_filename)
        if author is _MACHINERY:
            continue
        if author < best:
            best, found = author, (code.co_filename, code, offset)
        if author is not Author.LIBRARY:
            break
    return _span(*found) if found else None


_MACHINERY = Author.MACHINERY  # Reading an enum's member is slow for the loop above.


def error_span(error: BaseException) -> SourceSpan | None:
    frames = []
    traceback = error.__traceback__
    while traceback is not None:
        frames.append((traceback.tb_frame.f_code, traceback.tb_lasti))
        traceback = traceback.tb_next
    # JAX rebuilds the tracebacks that it filters, without their instruction offsets.
    return user_span(frame for frame in reversed(frames) if frame[1] >= 0)


def nearer(inner: SourceSpan | None, outer: SourceSpan | None) -> SourceSpan | None:
    """The span to show for an operation inside a call, given its own and the call's."""
    if inner is None or (outer is not None and outer.author < inner.author):
        return outer
    return inner


@lru_cache(maxsize=8192)
def _span(file: str, code: CodeType, offset: int) -> SourceSpan:
    # Code objects from different files can be equal, so the file is part of the key.
    line, end_line, column, end_column = next(islice(code.co_positions(), offset // 2, None))
    line = line or code.co_firstlineno
    return SourceSpan(file, line, end_line or line, column or 0, end_column or 0)


def _cell_name(file: str) -> str | None:
    """`In[3]`, if `file` is the name that IPython gave to that cell."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if shell is None:
        return None
    if hasattr(shell.compile, "format_code_name"):
        kind_and_name = shell.compile.format_code_name(file)
        return str(kind_and_name[1]) if kind_and_name else None
    # IPython 7 does not record it, so the cell is found by its text.
    numbers = {cell.strip(): n for n, cell in enumerate(shell.history_manager.input_hist_parsed)}
    number = cells_of_magics.get(file) or numbers.get("".join(linecache.getlines(file)).strip())
    return f"In[{number}]" if number else None
