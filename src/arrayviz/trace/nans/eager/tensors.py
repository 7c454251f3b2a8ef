"""torch's operations, as steps to follow."""

import cmath
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

import torch

from arrayviz.arrays.records import Values
from arrayviz.trace.nans.eager.flow import follow
from arrayviz.trace.nans.eager.ledger import Ledger
from arrayviz.trace.nans.eager.sources import Kind, Rank, Step, Where, compact
from arrayviz.trace.nans.values import (
    has_own_operations,
    is_finite,
    is_inexact,
    is_integer,
    on_host,
)
from arrayviz.trace.torch_watch import Operation, tensors_in, watching

_MOVING = {
    *("cat", "stack", "where", "masked_fill", "masked_select", "index", "index_select", "gather"),
    *("embedding", "flip", "roll", "repeat", "tril", "triu", "constant_pad_nd", "index_put"),
    *("scatter", "index_copy", "slice_backward", "select_backward", "slice_scatter"),
}
_CASTS = {"to", "copy", "clone"}
# These read nothing of the tensor that they write to.
_OVERWRITING = {"copy", "fill", "zero", "normal", "uniform", "bernoulli", "random"}
_OVER_LISTS = ("_foreach_", "_fused_adam", "_fused_sgd", "_fused_adagrad")


class TensorWatch:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        # Copies of what the running operation overwrites, by the id of the original.
        self._saved: dict[int, torch.Tensor] = {}
        # The tensors that a backward pass has given a `.grad`, by id.
        self.differentiated: dict[int, torch.Tensor] = {}
        # The first operation that made integers of a NaN, as `argmax` does, and its operand.
        self.decided: tuple[str, torch.Tensor] | None = None

    @contextmanager
    def watching(self, modules: Mapping[str, object]) -> Iterator[None]:
        with torch.autograd.set_detect_anomaly(False), watching(self._after, modules, self._before):
            yield

    def _before(self, operation: Operation) -> None:
        self._saved = {}
        if not operation.written or operation.is_uninitialised or operation.is_view:
            return
        read = {id(each) for each in tensors_in(_read_arguments(operation).values())}
        for tensor in filter(_is_watched, operation.written):
            if id(tensor) in read:
                copy = self._saved[id(tensor)] = tensor.clone()
                if not is_finite(tensor) and (
                    labels := self._ledger.read(tensor, _where(operation))
                ):
                    self._ledger.write(copy, labels)

    def _after(self, operation: Operation) -> None:
        if operation.gradient and (leaf := operation.gradient.leaf) is not None:
            self.differentiated[id(leaf)] = leaf
        if operation.is_uninitialised:
            if not operation.written and _is_watched(operation.outputs[0]):
                self._ledger.note_unwritten(operation.outputs[0])
        elif type(operation.result) is float and not cmath.isfinite(operation.result):
            if labels := self._ledger.read(operation.inputs[0].squeeze(), _where(operation)):
                self._ledger.write(operation.result, labels)
                self._ledger.extracted = operation.result
        elif not operation.is_view and not all(map(_is_fine, operation.outputs)):
            for step, results in self._steps(operation):
                follow(self._ledger, step, results)
        elif self._ledger and not self.decided and _gives_integers(operation):
            for tensor in filter(_is_watched, tensors_in(_read_arguments(operation).values())):
                labels = self._ledger.read(tensor, _where(operation))
                if labels and compact(labels.numbers).min() < Rank.COMPUTED_INF.first_label:
                    self._ledger.write(copy := tensor.clone(), labels)
                    self.decided = "a cast" if operation.name in _CASTS else operation.name, copy

    def _steps(self, operation: Operation) -> Iterator[tuple[Step, list[torch.Tensor]]]:
        name, where, outputs = operation.name, _where(operation), operation.outputs
        saved = partial(_mapped, lambda each: self._saved.get(id(each), each))
        read = saved(list(_read_arguments(operation).values()))
        if name.startswith(_OVER_LISTS):
            # Optimisers update many tensors in one operation, each apart from the others.
            count = len(operation.args[0])
            for item in range(count):
                own = [each[item] if isinstance(each, list) and each else each for each in read]
                if not all(map(_is_fine, results := outputs[item::count])):
                    short = name.removeprefix("_foreach").lstrip("_")
                    yield Step(short, where, Kind.ELEMENTWISE, _operands(own)), results
            return
        again = partial(_again, operation.function, saved(operation.args), saved(operation.kwargs))
        written = [self._saved.get(id(each), each) for each in operation.written]
        step = Step(
            name.lstrip("_"), where, _kind(operation), _operands(read), partial(again, written)
        )
        if step.kind is not Kind.ELEMENTWISE:
            # Beside tensors its finite numbers are axes and the like.
            kept = (each for each in step.operands if torch.is_tensor(each) or not is_finite(each))
            step = step._replace(operands=list(kept))
        yield step, [each if _is_watched(each) else 0 for each in outputs]


def _is_watched(tensor: torch.Tensor) -> bool:
    return is_inexact(tensor) and not (tensor.is_meta or has_own_operations(tensor))


def _gives_integers(operation: Operation) -> bool:
    outputs = [] if operation.is_view else operation.outputs
    return bool(outputs) and all(is_integer(each) for each in outputs)


def _is_fine(tensor: torch.Tensor) -> bool:
    return not _is_watched(tensor) or is_finite(tensor)


def _where(operation: Operation) -> Where:
    site, gradient = operation.site, operation.gradient
    module = str(site.module) if site.module else None
    return Where(site.span, module, site.callers, bool(gradient), gradient and gradient.of)


def _kind(operation: Operation) -> Kind:
    arguments = operation.arguments
    if operation.name in _MOVING and not (arguments.get("accumulate") or "reduce" in arguments):
        return Kind.MOVING
    is_pointwise = torch.Tag.pointwise in getattr(operation.function, "tags", ())
    return Kind.ELEMENTWISE if is_pointwise or operation.name in _CASTS else Kind.MIXING


def _read_arguments(operation: Operation) -> dict[str, Any]:
    """Without the tensors that only receive the result, or only lend it their shape."""
    name = operation.name
    is_unread = name in _OVERWRITING or name.endswith("_like") or name.startswith("new_")
    unread = ("out", "self") if is_unread else ("out",)
    return {key: value for key, value in operation.arguments.items() if key not in unread}


def _operands(arguments: list[Any]) -> list[Any]:
    found = []
    for argument in arguments:
        is_number = type(argument) in (int, float, complex)
        found += [argument] if is_number else tensors_in([argument])
    return found


def _mapped(change: Any, value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_mapped(change, each) for each in value]
    if isinstance(value, dict):
        return {key: _mapped(change, each) for key, each in value.items()}
    return change(value)


def _again(
    function: Any,
    args: list[Any],
    kwargs: dict[str, Any],
    written: list[torch.Tensor],
    replaced: Mapping[int, Values],
    in_double: bool,
) -> list[Values]:
    """The outputs of another run, which changes no tensor of the user's and no random state."""
    copies = {id(each): each.clone() for each in written}

    def stand_in(value: Any) -> Any:
        if not torch.is_tensor(value):
            is_float = isinstance(value, torch.dtype) and value.is_floating_point
            return torch.float64 if is_float and in_double else value
        tensor = copies.get(id(value), value.detach())
        if id(value) in replaced:
            tensor = torch.tensor(replaced[id(value)], device=value.device)
        if is_inexact(tensor):
            tensor = tensor.to(
                torch.promote_types(tensor.dtype, torch.float64) if in_double else value.dtype
            )
        if id(value) in copies:
            copies[id(value)] = tensor
        return tensor

    def unshared(value: Any) -> Any:
        return value.clone_state() if isinstance(value, torch.Generator) else stand_in(value)

    gpus = {each.device for each in tensors_in(args) if each.is_cuda}
    is_random = torch.Tag.nondeterministic_seeded in function.tags
    with torch.random.fork_rng(gpus) if is_random else nullcontext():
        result = function(*_mapped(unshared, args), **_mapped(unshared, kwargs))
    outputs = {id(each): each for each in (*tensors_in([result]), *copies.values())}
    return [on_host(each) for each in outputs.values()]
