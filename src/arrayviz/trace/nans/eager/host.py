"""The operators and calls of the user's code that give NumPy's or Python's numbers, as steps."""

import operator
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial, reduce
from traceback import walk_stack
from types import FrameType, ModuleType
from typing import Any

import numpy as np

from arrayviz.arrays.records import Values
from arrayviz.source import Author, SourceSpan, author_of, user_span
from arrayviz.trace.nans.eager.flow import follow
from arrayviz.trace.nans.eager.ledger import Ledger, is_dense_tensor, owner_of
from arrayviz.trace.nans.eager.rewriting import CALL, Site, twin_of
from arrayviz.trace.nans.eager.sources import Kind, Labels, Step, Where
from arrayviz.trace.nans.values import (
    Numbers,
    is_finite,
    library_of,
    on_host,
    unwrapped,
    wrapper_of,
)

_MOVING = {
    *("getitem", "where", "take", "take_along_axis", "concatenate", "stack", "hstack", "vstack"),
    *("column_stack", "append", "flip", "roll", "repeat", "tile", "reshape", "ravel", "flatten"),
    *("array", "asarray", "copy", "diag", "tril", "triu"),
}
_ELEMENTWISE = {"astype", "clip", "round", "float", "abs", "item"}
# As JAX and torch name them.
_NAMES = {"truediv": "div", "divide": "div", "multiply": "mul", "subtract": "sub", "power": "pow"}
_TO_TORCH = {"from_numpy", "tensor", "as_tensor", "asarray"}
_IN_PLACE = {"iadd", "isub", "imul", "itruediv", "ifloordiv", "imod", "ipow", "imatmul"}
_CALLEE = "<callee>"
# How many lists deep an operand is looked for.
_DEEPEST = 4
# Each Python number that is labelled takes memory of its own.
_MOST_LISTED = 10_000
_PLAIN = {bool, int, str, type(None)}

_current: ContextVar["HostWatch | None"] = ContextVar("watch", default=None)


class Hooks:
    """What rewritten code calls. Outside a watch, as in a generator that outlives it, they idle."""

    def operators(self) -> ModuleType:
        return operator

    def callee(self, site: Site, function: Any) -> Any:
        if (watch := _current.get()) is None:
            return function
        twin = twin_of(function, self)
        watch.pending[id(sys._getframe(1)), site] = {_CALLEE: function if twin is None else None}
        return function if twin is None else twin

    def operand(self, site: Site, key: int | str, value: Any) -> Any:
        if watch := _current.get():
            frame = sys._getframe(1)
            is_overwritten = key == "out" or (key == 0 and site[0] in _IN_PLACE)
            noted = watch.pending.setdefault((id(frame), site), {})
            noted[key] = value
            if is_overwritten and isinstance(value, np.ndarray):
                noted["<saved>"] = value, watch.saved(value, _where(frame, site))
        return value

    def done(self, site: Site, result: Any) -> Any:
        if watch := _current.get():
            frame = sys._getframe(1)
            noted = watch.pending.pop((id(frame), site), {})
            function = noted.pop(_CALLEE, None) if site[0] == CALL else getattr(operator, site[0])
            if function is not None and type(result) not in _PLAIN:
                watch.ran(function, noted, result, partial(_where, frame, site))
            watch.reported = ""
        return result

    def stored(self, site: Site, owner: Any, key: Any, value: Any) -> None:
        if (watch := _current.get()) and isinstance(owner, np.ndarray):
            watch.stored(owner, key, value, partial(_where, sys._getframe(1), site))


HOOKS = Hooks()


class HostWatch:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        # The operands so far of what each frame is evaluating.
        self.pending: dict[tuple[int, Site], dict[int | str, Any]] = {}
        # NumPy's first floating-point error since the last step.
        self.reported = ""
        # Labelled values that went into JAX, which sees them as constants.
        self.given_to_jax: list[tuple[Values, Labels]] = []

    @contextmanager
    def watching(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            with np.errstate(all="log", under="ignore", call=self):
                yield
        finally:
            _current.reset(token)

    def write(self, message: str) -> None:
        """NumPy calls this with "Warning: overflow encountered in exp"."""
        if not self.reported:
            span = user_span((frame.f_code, frame.f_lasti) for frame in _stack(sys._getframe(1)))
            place = f", at {span.place}:{span.line}" if span and span.place else ""
            self.reported = message.removeprefix("Warning: ").strip() + place

    def call(self, function: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
        """A call that is in no source code."""
        if (twin := twin_of(function, HOOKS)) is not None:
            return twin(*args, **kwargs)
        result = function(*args, **kwargs)
        self.ran(function, {"*0": args, "**0": kwargs}, result, Where)
        return result

    def saved(self, array: Values, where: Where) -> Values:
        copy = array.copy()
        if labels := self._ledger.read(array, where):
            self._ledger.write(copy, labels)
        return copy

    def stored(self, array: Values, key: Any, value: Any, where: Callable[[], Where]) -> None:
        values = _numbers_in(value)
        if array.dtype.kind not in "fc" or len(values) != 1 or is_finite(part := array[key]):
            return
        part = np.array(part)
        follow(self._ledger, Step("setitem", where(), Kind.ELEMENTWISE, values), [part])
        if labels := self._ledger.read(part, where()):
            self._ledger.write(array, labels, key)

    def ran(
        self, function: Any, noted: dict[int | str, Any], result: Any, where: Callable[[], Where]
    ) -> None:
        if self._ledger and type(result) is list and _name_of(function) == "tolist":
            self._listed(function.__self__, result, where())
        results = _results_in(result)
        libraries = {library_of(each) for each in results}
        if libraries == {"host"}:
            if not all(map(is_finite, results)):
                self._follow(function, noted, results, where())
        elif self._ledger and libraries:
            self._cross_over(function, noted, results, where)

    def _listed(self, array: Any, items: list[Any], where: Where) -> None:
        """Gives the Python numbers that an array has become the labels of its elements."""
        arrays = _numbers_in(array, 0)
        if len(arrays) == 1 and (labels := self._ledger.read(arrays[0], where)):
            for index in np.argwhere(np.isfinite(labels.numbers))[:_MOST_LISTED]:
                own = Labels(np.asarray(labels.numbers[tuple(index)]), labels.sources)
                self._ledger.write(reduce(operator.getitem, index, items), own)

    def _follow(
        self, function: Any, noted: dict[int | str, Any], results: list[Numbers], where: Where
    ) -> None:
        overwritten, copy = noted.pop("<saved>", (None, None))
        noted.pop("out", None)
        args, kwargs = _arguments(noted)
        name = _name_of(function)
        if isinstance(receiver := getattr(function, "__self__", None), np.ndarray | np.generic):
            function = getattr(type(receiver), name)
        args = [receiver, *args] if _numbers_in(receiver, 0) else args
        args = [copy if each is overwritten is not None else each for each in args]
        # Taking an item out of a list or a dict computes nothing.
        if name == "getitem" and not (library_of(args[0]) or wrapper_of(args[0])):
            return
        operands = _numbers_in([*args, *kwargs.values()])
        owners = {id(owner_of(each)) for each in operands}
        ledger = self._ledger
        if overwritten is None and all(
            id(owner_of(each)) in owners or ledger.knows(each) or is_finite(each)
            for each in results
        ):
            # A view, or what was there before.
            return
        step = _step(function, name, args, kwargs, operands, where)
        if step.kind is Kind.MIXING and not (step.again and step.operands):
            if ledger.extracted and all(type(each) is float for each in results):
                step = step._replace(operands=[*step.operands, ledger.extracted])
            inside = f" Inside it, NumPy reported: {self.reported}." * bool(self.reported)
            step = step._replace(
                remark=f"It comes out of this {name}, which is taken whole.{inside}"
            )
        if name.startswith("empty") and step.again:
            ledger.note_unwritten(results[0])
        else:
            follow(ledger, step, results)

    def _cross_over(
        self,
        function: Any,
        noted: dict[int | str, Any],
        results: list[Numbers],
        where: Callable[[], Where],
    ) -> None:
        """Keeps the labels of NumPy's values as they go into another library."""
        for operand in _numbers_in(list(noted.values())):
            if library_of(operand) != "host" or not self._ledger.was_written(operand):
                continue
            if (labels := self._ledger.read(operand, where())) is None:
                continue
            if library_of(results[0]) == "jax":
                self.given_to_jax.append((on_host(operand).copy(), labels))
            elif _name_of(function) in _TO_TORCH and is_dense_tensor(results[0]):
                with suppress(ValueError):
                    self._ledger.write(results[0], labels)


def _step(
    function: Any,
    name: str,
    args: list[Any],
    kwargs: dict[str, Any],
    operands: list[Numbers],
    where: Where,
) -> Step:
    is_operator = getattr(function, "__module__", None) == "_operator"
    if is_operator and name in _IN_PLACE:
        name = name[1:]
        function = getattr(operator, name)
    kind = Kind.MOVING if name in _MOVING else Kind.MIXING
    is_ufunc = isinstance(function, np.ufunc) and function.signature is None
    if is_ufunc or name in _ELEMENTWISE or (is_operator and name not in ("getitem", "matmul")):
        kind = Kind.ELEMENTWISE
    module = getattr(getattr(function, "__objclass__", function), "__module__", None) or ""
    is_numpys = module.partition(".")[0] == "numpy" and "random" not in module
    given = [*args, *kwargs.values()]
    is_pure = (is_numpys or is_ufunc or is_operator) and not any(
        (callable(each) and not isinstance(each, type)) or wrapper_of(each) for each in given
    )
    can_repeat = is_pure and all(library_of(each) == "host" for each in operands)
    if kind is not Kind.ELEMENTWISE:
        # Beside arrays its integers are axes and the like.
        operands = [each for each in operands if not isinstance(each, int)]
    again = partial(_again, function, args, kwargs) if can_repeat else None
    return Step(_NAMES.get(name, name), where, kind, operands, again)


def _again(
    function: Any,
    args: list[Any],
    kwargs: dict[str, Any],
    replaced: Mapping[int, Values],
    in_double: bool,
) -> list[Values]:
    def stand_in(value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(stand_in, value))
        if id(value) not in replaced:
            # Some functions write to an argument, if they are told that they may.
            return value.copy() if isinstance(value, np.ndarray) else value
        array = replaced[id(value)]
        return array.astype(np.result_type(array, float) if in_double else array.dtype)[()]

    kept = {key: stand_in(each) for key, each in kwargs.items() if not in_double or key != "dtype"}
    return [on_host(each) for each in _results_in(function(*stand_in(args), **kept))]


def _numbers_in(value: Any, depth: int = _DEEPEST) -> list[Numbers]:
    cls = type(value)
    if library_of(value):
        is_other = isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "OSUMm"
        return [] if is_other else [value]
    if wrapper_of(value):
        return [each for _, part in unwrapped(value) for each in _numbers_in(part, 0)]
    if depth and issubclass(cls, tuple | list | dict):
        items = value.values() if isinstance(value, dict) else value
        return [each for item in items for each in _numbers_in(item, depth - 1)]
    return []


def _results_in(value: Any) -> list[Numbers]:
    """A function gives several results as a tuple. A list or a dict only holds what was made."""
    return _numbers_in(value, int(issubclass(type(value), tuple)))


def _arguments(noted: dict[int | str, Any]) -> tuple[list[Any], dict[str, Any]]:
    args: list[Any] = []
    kwargs: dict[str, Any] = {}
    for key, value in noted.items():
        if isinstance(key, int):
            args.append(value)
        elif key.startswith("**"):
            kwargs.update(value)
        elif key.startswith("*"):
            args += value
        else:
            kwargs[key] = value
    return args, kwargs


def _name_of(function: Any) -> str:
    return str(getattr(function, "__name__", type(function).__name__))


def _stack(frame: FrameType) -> Iterator[FrameType]:
    """From `frame` out to the part of arrayviz that called the user's code."""
    for each, _ in walk_stack(frame):
        if author_of(each.f_code.co_filename) is Author.EXAMINER:
            return
        yield each


def _where(frame: FrameType, site: Site) -> Where:
    outer = [each for each in _stack(frame) if author_of(each.f_code.co_filename) is Author.USER]
    callers = (user_span([(each.f_code, each.f_lasti)]) for each in reversed(outer[1:]))
    span = SourceSpan(frame.f_code.co_filename, *site[1:])
    return Where(span, callers=tuple(filter(None, callers)))
