"""What the Python stack says about a trace or a compilation that is under way."""

import inspect
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import dropwhile, takewhile
from types import CodeType, FrameType
from typing import Any

import jax

from arrayviz.source import Author, SourceSpan, author_of, is_jax_file, user_span

_TRANSFORMATIONS = {
    **dict.fromkeys(("grad_f", "value_and_grad_f"), "grad"),
    "jacfun": "a Jacobian",
    "vmap_f": "vmap",
    **{name: name for name in ("jvp", "vjp", "linearize")},
}
_CONTROL_FLOW = {"scan", "map", "while_loop", "fori_loop", "cond", "switch"}
_MOST_CALLS = 200_000


class Stack:
    """The frames behind one of JAX's reports, innermost first."""

    def __init__(self) -> None:
        self.frames = list(dropwhile(lambda frame: not _is_jax(frame), _frames(sys._getframe())))
        self._jax_names = [frame.f_code.co_name for frame in takewhile(_is_plumbing, self.frames)]

    @property
    def call(self) -> SourceSpan | None:
        return user_span((frame.f_code, frame.f_lasti) for frame in self.frames)

    @property
    def is_jit_call(self) -> bool:
        """False where JAX traces the body of a loop, a branch or a checkpoint."""
        return "cache_miss" in self._jax_names

    @property
    def is_lowering(self) -> bool:
        """A primitive's lowering rule may trace a function, which is part of the compilation."""
        return any(frame.f_code.co_name == "lower_jaxpr_to_module" for frame in self.frames)

    @property
    def is_arrayviz_call(self) -> bool:
        """Quantities jit some of their own arithmetic."""
        caller = next((frame for frame in self.frames if not _is_jax(frame)), None)
        return caller is not None and caller.f_globals.get("__name__", "").startswith("arrayviz.")

    @property
    def control_flow(self) -> str | None:
        return next((name for name in reversed(self._jax_names) if name in _CONTROL_FLOW), None)

    @property
    def transformation(self) -> str | None:
        names = (frame.f_code.co_name for frame in reversed(self.frames) if _is_jax(frame))
        return next((_TRANSFORMATIONS[name] for name in names if name in _TRANSFORMATIONS), None)

    def given(self, parameters: Sequence[str]) -> dict[str, Any]:
        """The arguments as the user's line passed them, named after `parameters`."""
        below = list(takewhile(lambda frame: _author(frame) is not Author.USER, self.frames))
        values = inspect.getargvalues(below[-1])
        if not (values.varargs and values.keywords):
            return {}
        positional = values.locals.get(values.varargs, ())
        names = [*parameters, *(f"args[{i}]" for i in range(len(parameters), len(positional)))]
        return dict(zip(names, positional, strict=False), **values.locals.get(values.keywords, {}))

    def jitted(self, name: str) -> CodeType | None:
        """The code of the jitted function of this name, if the user's line can see one."""
        frame = next((each for each in self.frames if _author(each) is Author.USER), None)
        if frame is None or (call := self.call) is None:
            return None
        for variable in (*re.findall(r"\w+", call.text), name):
            value = frame.f_locals.get(variable, frame.f_globals.get(variable))
            if isinstance(value, jax.stages.Wrapped) and getattr(value, "__name__", "") == name:
                code = getattr(inspect.unwrap(value), "__code__", None)
                return code if code and author_of(code.co_filename) < Author.MACHINERY else None
        return None


def _frames(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


def _author(frame: FrameType) -> Author:
    return author_of(frame.f_code.co_filename)


def _is_jax(frame: FrameType) -> bool:
    return is_jax_file(frame.f_code.co_filename)


def _is_plumbing(frame: FrameType) -> bool:
    return _author(frame) is Author.MACHINERY


@cache
def is_builtin(name: str) -> bool:
    """Whether JAX has a function of this name, arrayviz a jitted one, or either a primitive."""
    primitive = name.replace("-", "_") + "_p"
    for key, module in list(sys.modules.items()):
        if key.startswith(("jax.", "arrayviz.")):
            names = vars(module)
            is_compiled = key.startswith("jax.") or isinstance(names.get(name), jax.stages.Wrapped)
            if primitive in names or (name in names and is_compiled):
                return True
    return False


def arguments_of(frame: FrameType) -> dict[str, Any]:
    values = inspect.getargvalues(frame)
    arguments = {name: values.locals[name] for name in values.args}
    if values.varargs:
        extra = enumerate(values.locals[values.varargs])
        arguments |= {f"{values.varargs}[{position}]": value for position, value in extra}
    return arguments | (values.locals[values.keywords] if values.keywords else {})


class Ambush:
    """Waits for JAX to call the function that it is about to trace, and shows its frame.

    There the arguments have their own names, whatever wraps the function, and static ones can be
    told from traced ones. A callable object or a `partial` has no name to wait for, and then the
    first function of the user's will do.
    """

    def __init__(self, name: str, receive: Callable[[FrameType], None]) -> None:
        self._name, self._receive = name, receive
        self._calls_left = _MOST_CALLS
        self._has_guess = False
        # A profiler that is running must be left to run.
        if sys.getprofile() is None or isinstance(sys.getprofile(), Ambush):
            sys.setprofile(self)

    def __call__(self, frame: FrameType, event: str, _: object) -> None:
        if event != "call":
            return
        self._calls_left -= 1
        name, author = frame.f_code.co_name, _author(frame)
        if frame.f_globals.get("__name__", "").startswith("namedtuple_"):
            return
        if author < Author.MACHINERY and name == self._name:
            self._calls_left = 0
            self._receive(frame)
        elif author is Author.USER and not self._has_guess and not _rebuilds(name):
            self._has_guess = True
            self._calls_left = 0 if name == "__call__" else 2000
            self._receive(frame)
        if self._calls_left <= 0:
            end_ambush()


def _rebuilds(name: str) -> bool:
    """Whether JAX may call a function of this name to compare or rebuild the arguments."""
    return (name.startswith("__") and name != "__call__") or "flatten" in name


def end_ambush() -> None:
    if isinstance(sys.getprofile(), Ambush):
        sys.setprofile(None)
