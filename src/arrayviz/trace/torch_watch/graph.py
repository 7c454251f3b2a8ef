"""The forward operation that made each node of autograd's graph."""

import threading
from bisect import bisect_right
from typing import Any

import torch

from arrayviz.trace.torch_watch.operations import Operation
from arrayviz.trace.torch_watch.sites import Site

Maker = tuple[str, Site]


class Graph:
    """autograd numbers a thread's nodes as it makes them, just before their operations run."""

    def __init__(self) -> None:
        self._thread = threading.get_ident()
        self._count = 0
        # Each maker has the nodes from its number up to the next. None stands for unwatched code.
        self._numbers: list[int] = []
        self._makers: list[Maker | None] = []
        self._last_wrote = False

    def resume(self) -> None:
        """A watch begins."""
        self._numbers.append(self._count)
        self._makers.append(None)
        self._count, self._last_wrote = torch.autograd._get_sequence_nr(), False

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

    def maker_of(self, node: Any) -> Maker | None:
        number = node._sequence_nr()
        position = bisect_right(self._numbers, number)
        return self._makers[position - 1] if position and number < self._count else None
