"""torch's operations a second time, in a wider dtype.

A twin belongs to a storage, not to a tensor. So views, writes in place and the tensors that
autograd saves all find theirs, at their own strides and offset.
"""

from typing import Any, NamedTuple

import array_api_compat.torch as xp
import torch

from arrayviz.trace.probe.errors import distance
from arrayviz.trace.probe.findings import Attached, Findings
from arrayviz.trace.torch_watch import Operation, tensors_in
from arrayviz.trace.torch_watch.operations import signature_of

_COMPLEX = {torch.float32: torch.complex64, torch.float64: torch.complex128}
# Attention and recurrent layers count as random even when these arguments are zero.
_DROPOUT_RATES = {"dropout_p", "dropout"}


class _Storage(NamedTuple):
    # The dtype that the original is read as.
    dtype: torch.dtype
    elements: torch.Tensor


def is_plain(tensor: torch.Tensor) -> bool:
    """Whether its elements are numbers in one storage."""
    is_special = tensor.is_nested or tensor.is_quantized or tensor.is_meta
    is_subclass = type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__
    return tensor.layout == torch.strided and not (is_special or is_subclass)


class Twins:
    """A tensor with no twin, such as an argument or a weight, is taken as exact."""

    def __init__(self, findings: Findings) -> None:
        self._wide: torch.dtype = getattr(torch, str(findings.options.against))
        self._not_widened = findings.not_widened
        self._storages = Attached[_Storage]()

    def clear(self) -> None:
        self._storages.clear()

    def prepare(self, operation: Operation) -> None:
        """Gives a twin to what the operation will overwrite, so that its second run can too."""
        for tensor in () if _only_views(operation) else operation.written:
            if is_plain(tensor) and self._twin(tensor) is None:
                self._attach(tensor, tensor.as_strided((_capacity(tensor),), (1,), 0))

    def run(self, operation: Operation) -> None:
        outputs = operation.outputs
        if not outputs or operation.is_view or operation.is_uninitialised:
            return
        twins = self._second_run(operation)
        given = {id(each.untyped_storage()) for each in operation.inputs if is_plain(each)}
        for number, tensor in enumerate(outputs):
            if not is_plain(tensor):
                continue
            twin = twins[number] if number < len(twins) else None
            if id(tensor.untyped_storage()) in given:
                is_written = any(tensor is each for each in operation.written)
                if is_written and not twins and (own := self._twin(tensor)) is not None:
                    own.copy_(tensor)
            elif twin is not None and twin.shape == tensor.shape:
                self._attach(tensor, tensor.new_empty(_capacity(tensor)))
                self._exact(tensor).copy_(twin)

    def error_of(self, tensor: torch.Tensor) -> tuple[float | None, float | None]:
        if not (is_plain(tensor) and tensor.numel()):
            return None, None
        if (twin := self._twin(tensor)) is None:
            return 0.0, 0.0
        dtype = twin.dtype if twin.is_floating_point() or twin.is_complex() else self._wide
        gap, error = distance(xp, tensor.to(dtype), twin.to(dtype))
        return gap.item(), error.item()

    def _second_run(self, operation: Operation) -> list[torch.Tensor]:
        """The twins of the outputs, or none if the outputs themselves have to stand in."""
        function = operation.function
        is_aten = getattr(function, "namespace", None) == "aten"
        if is_aten and _is_random(operation):
            # Both runs must have the same noise, and the generator must move only once.
            if not operation.name.endswith("_like") and self._passes_on_error(operation):
                self._not_widened[operation.name] = None
            return []
        try:
            # An operator from elsewhere may have effects, as a collective has.
            if is_aten and all(map(is_plain, operation.inputs + operation.outputs)):
                kwargs = {name: self._widened(each) for name, each in operation.kwargs.items()}
                return tensors_in([function(*self._widened(operation.args), **kwargs)]) or [
                    self._exact(each) for each in operation.written
                ]
        except (RuntimeError, IndexError):
            # The device has no kernel for the wider dtype, or the two runs' shapes have parted.
            pass
        self._not_widened[operation.name] = None
        return []

    def _passes_on_error(self, operation: Operation) -> bool:
        """Whether an input has a twin that the outputs do not simply share or replace."""
        outputs = [id(each.untyped_storage()) for each in operation.outputs if is_plain(each)]
        return any(
            self._twin(each) is not None and id(each.untyped_storage()) not in outputs
            for each in operation.inputs
        )

    def _widened(self, argument: Any) -> Any:
        if isinstance(argument, torch.Tensor):
            return self._exact(argument)
        if isinstance(argument, list | tuple):
            return [self._widened(each) for each in argument]
        return self._wider(argument) if isinstance(argument, torch.dtype) else argument

    def _wider(self, dtype: torch.dtype) -> torch.dtype:
        wide = _COMPLEX[self._wide] if dtype.is_complex else self._wide
        is_inexact = dtype.is_floating_point or dtype.is_complex
        return wide if is_inexact and dtype.itemsize < wide.itemsize else dtype

    def _exact(self, tensor: torch.Tensor) -> torch.Tensor:
        twin = self._twin(tensor)
        return tensor.detach().to(self._wider(tensor.dtype)) if twin is None else twin

    def _twin(self, tensor: torch.Tensor) -> torch.Tensor | None:
        found = self._storages.get(tensor.untyped_storage()) if is_plain(tensor) else None
        if found is None or len(found.elements) * found.dtype.itemsize != _bytes(tensor):
            return None
        elements = found.elements
        if found.dtype != tensor.dtype:
            # `view_as_real`, `real` and their kin have twins. A float's bits have none.
            if found.dtype.to_real() != tensor.dtype.to_real():
                return None
            elements = elements.view(self._wider(tensor.dtype))
        twin = elements.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())
        twin = twin.conj() if tensor.is_conj() else twin
        return -twin if tensor.is_neg() else twin

    def _attach(self, tensor: torch.Tensor, elements: torch.Tensor) -> None:
        wide = elements.detach().to(self._wider(tensor.dtype), copy=True)
        self._storages.set(tensor.untyped_storage(), _Storage(tensor.dtype, wide))


def _bytes(tensor: torch.Tensor) -> int:
    return _capacity(tensor) * int(tensor.element_size())


def _capacity(tensor: torch.Tensor) -> int:
    return int(tensor.untyped_storage().nbytes() // tensor.element_size())


def _only_views(operation: Operation) -> bool:
    return torch.Tag.inplace_view in getattr(operation.function, "tags", ())


def _is_random(operation: Operation) -> bool:
    if torch.Tag.nondeterministic_seeded not in operation.function.tags:
        return False
    rates = _DROPOUT_RATES.intersection(signature_of(operation.function).parameters)
    return not rates or any(operation.arguments.get(name) for name in rates)
