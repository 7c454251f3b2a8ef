"""The dispatch mode that reports each operation."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from arrayviz.trace.torch_watch.graph import Graph
from arrayviz.trace.torch_watch.operations import Gradient, Operation, tensors_in
from arrayviz.trace.torch_watch.sites import Modules, Site, current_frames

Observer = Callable[[Operation], None]


@contextmanager
def watching(
    after: Observer,
    variables: Mapping[str, object] = {},
    before: Observer | None = None,
    graph: Graph | None = None,
) -> Iterator[Modules]:
    """Calls `after` with each operation that torch runs in this block, and changes none of them.

    Operations are seen below autograd and autocast, so autocast's casts are among them, and so is
    the backward pass. Compiled functions run eagerly. What an observer itself does with tensors is
    not watched, autocast or differentiated.

    Args:
        after: Gets the operation with its outputs.
        variables: The modules among these give their names to module paths.
        before: Gets it before it runs, while the inputs that it overwrites are still there.
        graph: Shared between watches, it lets a backward pass name the lines of an earlier one.

    Example:
        with watching(lambda op: print(op.name, op.site.module), {"model": model}):
            model(x).sum().backward()
    """
    modules, graph = Modules(variables), graph or Graph()
    graph.resume()
    with (
        warnings.catch_warnings(),
        torch.compiler.set_stance("force_eager"),
        modules.followed(),
        _Watch(before, after, modules, graph),
    ):
        warnings.filterwarnings("ignore", "Using `torch.compile.module.` when there are global")
        yield modules


class _Watch(TorchDispatchMode):
    supports_higher_order_operators = True

    def __init__(
        self, before: Observer | None, after: Observer, modules: Modules, graph: Graph
    ) -> None:
        super().__init__()
        self._before, self._after, self._modules, self._graph = before, after, modules, graph

    def __torch_dispatch__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        operation = Operation(function, args, kwargs or {}, *self._origin())
        self._graph.note(operation)
        if self._before:
            _tell(self._before, operation)
        operation.result = function(*args, **operation.kwargs)
        outputs = tensors_in([operation.result]) + operation.written
        operation.outputs = list({id(each): each for each in outputs}.values())
        _tell(self._after, operation)
        return operation.result

    def _origin(self) -> tuple[Site, Gradient | None]:
        node = torch._C._current_autograd_node()
        maker = node and self._graph.maker_of(node)
        if maker and not current_frames(within_backward=True):
            return maker[1], Gradient(node.name(), maker[0])
        # A hook, a custom `backward` and a checkpoint's second run have lines of their own.
        module, call = self._modules.current
        if maker and not module:
            module, call = maker[1].module, maker[1].call
        site = Site(current_frames(), module, call)
        return site, node and Gradient(node.name(), None, getattr(node, "variable", None))


def _tell(observer: Observer, operation: Operation) -> None:
    # Some gradients are zeros that have no memory. Below their dispatch key, reading one crashes.
    with torch._C._SetExcludeDispatchKeyGuard(torch.DispatchKey.ZeroTensor, False):
        observer(operation)
