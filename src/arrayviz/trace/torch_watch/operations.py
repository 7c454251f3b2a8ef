"""One of torch's operations, with what it read and what it made."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

import torch

from arrayviz.trace.torch_watch.sites import Site

_UNINITIALISED = {
    *("empty", "empty_like", "empty_strided", "empty_permuted"),
    *("new_empty", "new_empty_strided", "resize", "resize_as"),
}
# These give a second tensor over the same memory, though their schemas do not say so.
_UNDECLARED_VIEWS = {"_unsafe_view", "unsafe_split", "unsafe_split_with_sizes", "unsafe_chunk"}
# Nor do the schemas of the batch norms say that they update these arguments.
_RUNNING_STATISTICS = ("running_mean", "running_var")


class Gradient(NamedTuple):
    """The step of a backward pass that an operation belongs to."""

    # autograd's name for it, such as `SqrtBackward0`.
    node: str
    # The forward operation that it differentiates. None if that ran before the watch began, for
    # the step that adds a gradient into `.grad`, and in Python code that the backward pass calls.
    of: str | None
    # In that step, the tensor whose `.grad` it is.
    leaf: torch.Tensor | None = None


class Signature(NamedTuple):
    name: str
    parameters: tuple[str, ...]
    written: tuple[str, ...]
    may_be_view: bool


@dataclass(slots=True)
class Operation:
    """One call of an ATen operator. It holds its tensors, so keep only what you need of it."""

    function: Any
    args: Sequence[Any]
    kwargs: Mapping[str, Any]
    # In a backward pass, that of the forward operation if it is known.
    site: Site
    # None in a forward pass.
    gradient: Gradient | None
    # The tensors that it returned or wrote into, once it has run.
    outputs: list[torch.Tensor] = field(default_factory=list)
    result: Any = None

    @property
    def name(self) -> str:
        """`add` for `aten.add.Tensor`, and for `aten.add_.Tensor` too."""
        return signature_of(self.function).name

    @property
    def arguments(self) -> dict[str, Any]:
        """Those that were given, by the names in the operator's schema."""
        names = signature_of(self.function).parameters or map(str, range(len(self.args)))
        return {**dict(zip(names, self.args, strict=False)), **self.kwargs}

    @property
    def inputs(self) -> list[torch.Tensor]:
        return tensors_in((*self.args, *self.kwargs.values()))

    @property
    def written(self) -> list[torch.Tensor]:
        """The inputs that it changes in place."""
        names = signature_of(self.function).written
        return tensors_in(map(self.arguments.get, names)) if names else []

    @property
    def is_view(self) -> bool:
        """Whether it computed nothing, and only gave another look at its input's memory."""
        if not signature_of(self.function).may_be_view:
            return False
        # In inference mode `to`, `reshape` and `contiguous` arrive whole, and they may copy.
        return all(torch._C._is_alias_of(each, self.args[0]) for each in self.outputs[:1])

    @property
    def is_uninitialised(self) -> bool:
        """Whether its output is memory that nothing has written to, as that of `empty` is."""
        return self.name in _UNINITIALISED


@cache
def signature_of(function: Any) -> Signature:
    name = function.__name__.partition(".")[0]
    name = name if name.endswith("__") else name.removesuffix("_")
    # The operator behind `to`, `half` and autocast.
    name = "to" if name == "_to_copy" else name
    if not hasattr(function, "_schema"):
        # An operator that takes functions, such as `cond`.
        return Signature(name, (), (), False)
    parameters = function._schema.arguments
    written = tuple(
        each.name
        for each in parameters
        if (each.alias_info and each.alias_info.is_write)
        or (each.name in _RUNNING_STATISTICS and "backward" not in name)
    )
    is_view = function.is_view or torch.Tag.inplace_view in function.tags
    names = tuple(each.name for each in parameters)
    return Signature(name, names, written, is_view or name in _UNDECLARED_VIEWS)


def tensors_in(values: Iterable[object]) -> list[torch.Tensor]:
    """The tensors among `values`, and in the lists and tuples among them."""
    found = []
    for value in values:
        if isinstance(value, torch.Tensor):
            found.append(value)
        elif isinstance(value, list | tuple):
            found += tensors_in(value)
    return found
