"""The dispatch mode that reports each operation."""

import threading
import warnings
from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from arrayviz.trace.torch_watch.operations import Gradient, Operation, tensors_in
from arrayviz.trace.torch_watch.sites import Modules, Site, current_frames

Observer = Callable[[Operation], None]


@contextmanager
def watching(
    after: Observer, variables: Mapping[str, object] = {}, before: Observer | None = None
) -> Iterator[None]:
    """Calls `after` with each operation that torch runs in this block, and changes none of them.

    Operations are seen below autograd and autocast, so autocast's casts are among them, and so is
    the backward pass. Compiled functions run eagerly. What an observer itself does with tensors is
    not watched, autocast or differentiated.

    Args:
        after: Gets the operation with its outputs.
        variables: The modules among these give their names to module paths.
        before: Gets it before it runs, while the inputs that it overwrites are still there.

    Example:
        with watching(lambda op: print(op.name, op.site.module), {"model": model}):
            model(x).sum().backward()
    """
    modules = Modules(variables)
    with (
        warnings.catch_warnings(),
        torch.compiler.set_stance("force_eager"),
        modules.followed(),
        _Watch(before, after, modules),
    ):
        warnings.filterwarnings("ignore", "Using `torch.compile.module.` when there are global")
        yield


class _Nodes:
    """The forward operation that made each node of autograd's graph.

    autograd numbers a thread's nodes as it makes them, which is just before their operations run.
    """

    def __init__(self) -> None:
        self._thread = threading.get_ident()
        self._count = torch.autograd._get_sequence_nr()
        self._numbers: list[int] = []
        self._makers: list[tuple[str, Site]] = []
        self._last_wrote = False

    def note(self, operation: Operation) -> None:
        if threading.get_ident() != self._thread:
            return
        count = torch.autograd._get_sequence_nr()
        # A write into a view gets one more node after it has run, which is not this operation's.
        if count > self._count and (
            not self._last_wrote or any(each.requires_grad for each in operation.inputs)
        ):
            self._numbers.append(count - 1)
            name = operation.gradient and operation.gradient.of
            self._makers.append((name or operation.name, operation.site))
        self._count, self._last_wrote = count, bool(operation.written)

    def maker_of(self, node: Any) -> tuple[str, Site] | None:
        number = node._sequence_nr()
        position = bisect_right(self._numbers, number)
        return self._makers[position - 1] if position and number < self._count else None


class _Watch(TorchDispatchMode):
    supports_higher_order_operators = True

    def __init__(self, before: Observer | None, after: Observer, modules: Modules) -> None:
        super().__init__()
        self._before, self._after, self._modules, self._nodes = before, after, modules, _Nodes()

    def __torch_dispatch__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        operation = Operation(function, args, kwargs or {}, *self._origin())
        self._nodes.note(operation)
        if self._before:
            self._before(operation)
        operation.result = function(*args, **operation.kwargs)
        outputs = tensors_in([operation.result]) + operation.written
        operation.outputs = list({id(each): each for each in outputs}.values())
        self._after(operation)
        return operation.result

    def _origin(self) -> tuple[Site, Gradient | None]:
        node = torch._C._current_autograd_node()
        if node is not None and (maker := self._nodes.maker_of(node)):
            return maker[1], Gradient(node.name(), maker[0])
        site = Site(current_frames(), *self._modules.current)
        return site, node and Gradient(node.name(), None, getattr(node, "variable", None))
