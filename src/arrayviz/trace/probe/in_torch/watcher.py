"""From torch's operations to rows."""

import weakref
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import takewhile
from typing import NamedTuple

import torch

from arrayviz.source import Author, author_of
from arrayviz.trace import torch_watch
from arrayviz.trace.probe.findings import Attached, Findings, Moment, source_text, statistics
from arrayviz.trace.probe.in_torch.twins import Twins, is_plain
from arrayviz.trace.probe.lines import Lines, Origin
from arrayviz.trace.probe.records import Place, Row
from arrayviz.trace.torch_watch import Operation, Site

# After their result, these give what their backward pass needs, such as a layer norm's mean.
_WITH_RESIDUALS = (
    *("native_", "cudnn_", "miopen_", "_native_", "_scaled_dot_", "_batch_norm", "_weight_norm"),
    *("max_pool", "adaptive_max_pool", "nll_loss", "log_sigmoid", "_ctc_loss", "_embedding_bag"),
    "mkldnn_rnn",
)


@contextmanager
def watching(findings: Findings, variables: Mapping[str, object]) -> Iterator[None]:
    watcher = _Watcher(findings)
    try:
        with torch_watch.watching(watcher.after, variables, watcher.before):
            yield
        watcher.end()
    finally:
        watcher.close()


@dataclass
class _Call:
    """The operations in a row that have one site: a torch function's parts, or a loop's turns."""

    site: Site | None
    began: int
    operations: list[Hashable] = field(default_factory=list)
    # What would be the results of a loop's turns, if this proves to be a loop.
    turns: list[tuple[Moment, Row]] = field(default_factory=list)

    @property
    def is_loop(self) -> bool:
        turns = self.operations.count(self.operations[0])
        return self.operations == self.operations[: len(self.operations) // turns] * turns


class _Made(NamedTuple):
    # Detached, so that `original` dies when the program has no more use for it.
    tensor: torch.Tensor
    original: weakref.ref[torch.Tensor] | None = None
    call: _Call | None = None
    operation: int = 0

    @property
    def is_scratch(self) -> bool:
        """Whether a torch function made it for itself, as attention makes its weights."""
        is_dead = self.original is not None and self.original() is None
        return is_dead and self.call is not None and self.operation < len(self.call.operations)


class _Watcher:
    def __init__(self, findings: Findings) -> None:
        self.lines = Lines(self._measure, findings.clock)
        self._findings = findings
        self._call = _Call(None, 0)
        self._place = Place()
        self._origins = Attached[Origin]()
        self._twins = Twins(findings) if findings.options.against else None

    def before(self, operation: Operation) -> None:
        if not _is_bookkeeping(operation):
            inputs, self._place = operation.inputs, _place(operation)
            operands = [(self._origins.get(each), _Made(each)) for each in inputs]
            self.lines.begin(self._place, self._identity(operation, inputs), operands)
        if self._twins:
            self._twins.prepare(operation)

    def after(self, operation: Operation) -> None:
        if self._twins:
            self._twins.run(operation)
        if operation.name == "detach" and (origin := self._origins.get(operation.args[0])):
            self._origins.set(operation.result, origin)
        if _is_bookkeeping(operation) or operation.is_uninitialised:
            return
        has_residuals = not operation.gradient and operation.name.startswith(_WITH_RESIDUALS)
        for tensor in operation.outputs[: 1 if has_residuals else None]:
            made = _Made(
                tensor.detach(), weakref.ref(tensor), self._call, len(self._call.operations)
            )
            self._origins.set(tensor, self.lines.made(self._place, made))

    def end(self) -> None:
        self.lines.end()
        self._end_call()

    def close(self) -> None:
        self._origins.clear()
        if self._twins:
            self._twins.clear()

    def _identity(self, operation: Operation, inputs: list[torch.Tensor]) -> Hashable:
        """Only the first operation of a call can be the one that a loop comes round to."""
        if operation.gradient or operation.site != self._call.site:
            self._end_call()
            self._call = _Call(operation.site, next(self._findings.clock))
        if operation.gradient:
            return None
        # A function that starts with a view often ends with one, of another rank.
        kind = operation.function, operation.is_view and inputs[0].ndim
        self._call.operations.append(kind)
        return (operation.site, operation.function) if kind == self._call.operations[0] else None

    def _end_call(self) -> None:
        if self._call.turns and self._call.is_loop:
            for turn in self._call.turns:
                self._findings.add(*turn)

    def _measure(self, origin: Origin, made: _Made) -> None:
        if made.is_scratch:
            return
        tensor, place = made.tensor.detach(), origin.place
        row = Row(
            place,
            source_text(place),
            () if tensor.is_nested else tuple(tensor.shape),
            str(tensor.dtype).removeprefix("torch."),
            None,
            statistics(tensor),
            *(self._twins.error_of(tensor) if self._twins else (None, None)),
            # A later operation may write into it.
            value=tensor.clone() if self._findings.options.keep and is_plain(tensor) else None,
        )
        # Only an operand has no `original`.
        if made.original is None and origin.order > self._call.began:
            self._call.turns.append(((origin.order,), row))
        else:
            self._findings.add((origin.order,), row)


def _is_bookkeeping(operation: Operation) -> bool:
    """autograd starts from a 1, detaches what it saves, and adds gradients into `.grad`."""
    gradient = operation.gradient
    if operation.name == "ones_like" and "memory_format" in operation.kwargs:
        return bool(operation.args[0].requires_grad and operation.args[0].numel() == 1)
    return operation.name == "detach" or bool(gradient and gradient.node.endswith("AccumulateGrad"))


def _place(operation: Operation) -> Place:
    gradient, place = operation.gradient, _place_of(operation.site)
    if gradient is None:
        return _titled(place, operation.name)
    if gradient.of is None:
        # The forward pass ran before the probe, so only autograd's name for the step is known.
        return Place(backward=True, title=gradient.node)
    return _titled(place, gradient.of)._replace(backward=True)


def _titled(place: Place, name: str) -> Place:
    return place if place.span or place.title else place._replace(title=name)


def _place_of(site: Site) -> Place:
    """The user's line, unless that calls a library's module, which has lines of its own."""
    inside = takewhile(lambda each: author_of(each[0].co_filename) is not Author.USER, site.frames)
    span = site.innermost if any(code.co_name == "forward" for code, _ in inside) else site.span
    if site.module is None:
        return Place(span)
    return Place(span, site.module.path, False, site.module.class_name, site.call)
