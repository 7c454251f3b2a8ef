"""What a thread's stack says of it: which loops it is in, and whether it is importing."""

import dis
import inspect
import sys
import threading
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from types import CodeType, FrameType
from typing import NamedTuple

from arrayviz.source import Author, author_of

# Each turn of a comprehension ends with one of these, in the middle of a statement.
_COLLECTING = ("LIST_APPEND", "SET_ADD", "MAP_ADD")


class Loop(NamedTuple):
    """A `for` or a `while`: the id of its code, and the offsets where each turn begins and ends."""

    code: int
    top: int
    end: int

    def is_between_turns(self, frame: FrameType) -> bool:
        # From Python 3.12, a loop on one line is reported at its end and not at its top.
        return id(frame.f_code) == self.code and frame.f_lasti in (self.top, self.end)


def outwards(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


def stack_of(thread: threading.Thread) -> list[FrameType]:
    """Its frames, the innermost first."""
    return list(outwards(sys._current_frames().get(thread.ident or 0)))


def is_importing(thread: threading.Thread) -> bool:
    names = (frame.f_globals.get("__name__") for frame in stack_of(thread))
    return "importlib._bootstrap" in names


def loops_of_cell(namespace: dict[str, object]) -> set[Loop]:
    """The user's loops that the main thread is in, or failing those a library's, as in `fit()`."""
    stack = stack_of(threading.main_thread())
    while stack and stack[-1].f_globals is not namespace:
        stack.pop()
    for author in (Author.USER, Author.LIBRARY):
        found = {
            Loop(id(frame.f_code), top, end)
            for frame in stack
            if author_of(frame.f_code.co_filename) is author
            for top, end in _spans(frame.f_code).items()
            if top <= frame.f_lasti <= end
        }
        if found:
            return found
    return set()


@lru_cache(maxsize=256)
def _spans(code: CodeType) -> dict[int, int]:
    """For the top of each loop in `code`, the offset of the last jump back to it."""
    if code.co_flags & inspect.CO_GENERATOR:
        # It runs in the middle of its consumer's statement.
        return {}
    instructions = (each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG")
    jumps = [
        (before.opname, each.argval, each.offset)
        for before, each in pairwise(instructions)
        if "JUMP_BACKWARD" in each.opname and "NO_INTERRUPT" not in each.opname
    ]
    comprehensions = {top for before, top, _ in jumps if before in _COLLECTING}
    return {top: end for _, top, end in jumps if top not in comprehensions}
