"""Where an operation was asked for: the Python stack, and the module that was running."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from types import CodeType, FrameType
from typing import NamedTuple

import torch
from torch.nn.modules.module import register_module_forward_hook, register_module_forward_pre_hook

from arrayviz.source import Author, SourceSpan, author_of, user_span

_UNSHOWN = (Path(torch.__file__).parent, Path(__file__).parent)
_BACKWARD_PASSES = (torch.autograd.backward.__code__, torch.autograd.grad.__code__)


class ModulePath(NamedTuple):
    """A module, by the outermost one that holds it. As text it is `model.blocks.0.attention`."""

    # The outermost module's variable, or else its class.
    root: str
    # As `named_modules` gives it, so empty for the outermost module itself.
    path: str
    class_name: str

    def __str__(self) -> str:
        return f"{self.root}.{self.path}" if self.path else self.root


class Site(NamedTuple):
    """`frames` are code and instruction offsets, innermost first, without torch's own."""

    frames: tuple[tuple[CodeType, int], ...]
    module: ModulePath | None
    # Which call of a module it is in, counted from 1 over all modules. 0 outside them.
    call: int

    @property
    def span(self) -> SourceSpan | None:
        """The user's innermost line; failing that a library's, or the typed expression."""
        return user_span(self.frames)

    @property
    def innermost(self) -> SourceSpan | None:
        """The line that called torch, even if it is in a library such as transformers."""
        return user_span(self.frames[:1])

    @property
    def callers(self) -> tuple[SourceSpan, ...]:
        """The user's lines that led to `span`, outermost first."""
        own = [frame for frame in self.frames if author_of(frame[0].co_filename) is Author.USER]
        return tuple(span for frame in reversed(own[1:]) if (span := user_span([frame])))


def current_frames(within_backward: bool = False) -> tuple[tuple[CodeType, int], ...]:
    """The stack, up to the part of arrayviz that called the code being watched.

    With `within_backward` it ends sooner, where the innermost backward pass began.
    """
    frames = []
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and (shown := _is_shown(frame.f_code.co_filename)) is not None:
        if within_backward and any(frame.f_code is each for each in _BACKWARD_PASSES):
            break
        if shown:
            frames.append((frame.f_code, frame.f_lasti))
        frame = frame.f_back
    return tuple(frames)


@lru_cache(maxsize=2048)
def _is_shown(file: str) -> bool | None:
    """None for a file at which the stack ends."""
    if any(map(Path(file).is_relative_to, _UNSHOWN)):
        return False
    author = author_of(file)
    return None if author is Author.EXAMINER else author is not Author.MACHINERY


class Modules:
    """The paths of modules, and which of them is running."""

    def __init__(self, variables: Mapping[str, object]) -> None:
        # Each module is kept, so that its id cannot pass to another.
        self._paths: dict[int, tuple[torch.nn.Module, ModulePath]] = {}
        self._running: list[tuple[ModulePath, int]] = []
        self._calls = 0
        self._raised: tuple[BaseException, ModulePath] | None = None
        roots = [pair for pair in variables.items() if isinstance(pair[1], torch.nn.Module)]
        for name, module in roots:
            self._name(module, name, "")

    @property
    def current(self) -> tuple[ModulePath | None, int]:
        """The innermost module that is running, and the number of that call."""
        return self._running[-1] if self._running else (None, 0)

    def that_raised(self, error: BaseException) -> ModulePath | None:
        """The innermost module that `error` came out of."""
        return self._raised[1] if self._raised and self._raised[0] is error else None

    @contextmanager
    def followed(self) -> Iterator[None]:
        with (
            register_module_forward_pre_hook(self._enter),
            register_module_forward_hook(self._leave, always_call=True),
        ):
            yield

    def _name(self, outer: torch.nn.Module, root: str, prefix: str) -> None:
        for path, module in outer.named_modules(prefix=prefix):
            named = ModulePath(root, path, type(module).__name__)
            self._paths.setdefault(id(module), (module, named))

    def _enter(self, module: torch.nn.Module, _: object) -> None:
        if id(module) not in self._paths:
            # No known module holds it, as when `forward` makes one. So it goes by its class.
            name = type(module).__name__
            if outer := self.current[0]:
                self._name(module, outer.root, f"{outer.path}.{name}".lstrip("."))
            else:
                self._name(module, name, "")
        self._calls += 1
        self._running.append((self._paths[id(module)][1], self._calls))

    def _leave(self, *_: object) -> None:
        error, module = sys.exception(), self.current[0]
        if error and module and not self.that_raised(error):
            self._raised = error, module
        # An earlier hook may have raised before `_enter` ran.
        del self._running[-1:]
