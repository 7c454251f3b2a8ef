"""torch: its devices, and its tensors as the values of quantities. Autograd records each step."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import ml_dtypes
import numpy as np
import torch

from arrayviz.backends import Function
from arrayviz.backends.devices import HOST_MEMORY, Device
from arrayviz.backends.dtypes import Array, DType, Extent, host_extent, numpy_dtype, torch_dtype
from arrayviz.backends.eager import EagerLibrary

_PER_BYTE = {torch.quint4x2: 2, torch.quint2x4: 4}


class Torch(EagerLibrary):
    name = "torch"
    packages = ("torch",)
    array_types = (torch.Tensor,)
    device_types = (torch.device,)
    namespace = torch
    needs_arrays = True

    def replacements(self) -> Mapping[str, Function]:
        # Not at the top, since a card or the panel needs none of these.
        from arrayviz.backends.torch_functions import FUNCTIONS

        return FUNCTIONS

    def native(self, name: str) -> Function | None:
        return None

    def place(self, leaf: Array) -> str:
        return f"a torch tensor on {leaf.device}"

    def location(self, leaf: Array) -> Any:
        # torch lets a scalar on the CPU join a tensor anywhere.
        return None if leaf.is_cpu and not leaf.ndim else leaf.device

    def default_float(self, like: Any) -> Any:
        return numpy_dtype(torch.get_default_dtype())

    def is_traced(self, leaf: Array) -> bool:
        if not isinstance(leaf, torch.Tensor):
            return False
        return bool(leaf.is_meta or torch.compiler.is_compiling() or not _has_storage(leaf))

    def records_gradient(self, leaf: Array) -> bool:
        return isinstance(leaf, torch.Tensor) and leaf.requires_grad

    def unreadable(self, leaf: Array) -> str | None:
        if self.is_traced(leaf):
            return "meta" if leaf.is_meta else "traced"
        return "storage freed" if self.is_deleted(leaf) else None

    def to_host(self, leaf: Array) -> Any:
        if not isinstance(leaf, torch.Tensor):
            return np.asarray(leaf)
        self._check_storage(leaf)
        if leaf.dtype is torch.bfloat16:
            return leaf.float().numpy(force=True).astype(ml_dtypes.bfloat16)
        return leaf.to_dense().numpy(force=True)

    def _check_storage(self, leaf: Array) -> None:
        if self.is_deleted(leaf):
            raise ValueError("The tensor's storage was freed, so it has no values.")

    def from_host(self, array: Any, device: Any = None) -> Any:
        array = np.asarray(array)
        if array.dtype == ml_dtypes.bfloat16:
            return torch.tensor(array.astype(np.float32), dtype=torch.bfloat16, device=device)
        return torch.as_tensor(array.copy(), device=device)

    def upload(self, values: Any, like: Any) -> Any:
        if values.ndim:
            return self.from_host(values, like.device)
        # A copy from the host would wait for the device. A fill is queued like any kernel.
        return torch.full((), values.item(), dtype=torch_dtype(values.dtype), device=like.device)

    def to_device(self, leaf: Array, device: Any) -> Any:
        return leaf.to(device) if isinstance(leaf, torch.Tensor) else self.from_host(leaf, device)

    def cast(self, leaf: Array, dtype: Any, **options: Any) -> Any:
        return leaf.to(torch_dtype(dtype), **options)

    def is_in_host_memory(self, leaf: Array) -> bool:
        return bool(leaf.is_cpu) and not self.is_traced(leaf)

    def extent(self, leaf: Array) -> Extent:
        if self.is_in_host_memory(leaf):
            return host_extent(self.to_host(leaf))
        self._check_storage(leaf)
        return super().extent(leaf.detach())

    def widened(self, leaf: Array) -> Array:
        # Apple's GPUs have no float64.
        return super().widened(leaf.cpu() if leaf.is_mps else leaf)

    def narrowed(self, values: Array, dtype: DType | None, like: Array) -> Array:
        values = super().narrowed(values, dtype, like)
        return values.to(like.device) if like.is_mps and torch.is_tensor(values) else values

    def select(self, leaf: Array, index: Any) -> Any:
        parts = list(self._index(leaf, index))
        # torch has no negative steps, so such an axis is flipped first.
        used = [_axes_used(part) for part in parts]
        for position, part in enumerate(parts):
            if isinstance(part, slice) and (part.step or 1) < 0:
                from_end = any(each is ... for each in parts[:position])
                axis = -sum(used[position:]) if from_end else sum(used[:position])
                last = leaf.shape[axis] - 1
                start, stop, step = part.indices(last + 1)
                leaf, parts[position] = leaf.flip(axis), slice(last - start, last - stop, -step)
        return leaf[tuple(parts)]

    def wait(self, leaf: Array) -> None:
        if not (leaf.is_cpu or leaf.is_meta):
            torch.accelerator.synchronize(leaf.device)

    def traits(self, leaf: Array) -> dict[str, Any]:
        return {"requires_grad": leaf.requires_grad}

    def restored(self, array: Any, **traits: Any) -> Any:
        return self.from_host(array).requires_grad_(traits.get("requires_grad", False))

    def devices(self, held: Sequence[Any]) -> list[Device]:
        # Unlike is_available, device_count asks NVML, which does not start CUDA.
        found = [self._gpu(index) for index in range(torch.cuda.device_count())]
        others = {each.device for each in held if each.device.type not in ("cpu", "cuda", "meta")}
        found += [Device(str(each), each.type, True, each) for each in sorted(others, key=str)]
        return [*found, replace(HOST_MEMORY, handle=torch.device("cpu"))]

    def _gpu(self, index: int) -> Device:
        cuda, handle = torch.cuda, torch.device("cuda", index)
        if not cuda.is_initialized():
            return Device(str(handle), "GPU", True, handle)
        facts, used = cuda.get_device_properties(index), cuda.memory_allocated(index)
        return Device(str(handle), facts.name, True, handle, used, facts.total_memory)

    def copied(self, array: Any, target: Any) -> Any:
        nn = torch.nn
        if nn.parameter.is_lazy(array) or array.is_meta:
            return array
        self._check_storage(array)
        target = array.device if target is None else target
        copy = array.detach().to(target, copy=True).requires_grad_(array.requires_grad)
        if isinstance(array, nn.Parameter):
            copy = nn.Parameter(copy, array.requires_grad)
        if (array.is_leaf or array.retains_grad) and array.grad is not None:
            copy.grad = array.grad.detach().to(target, copy=True)
        return copy

    def unlisted(self, container: object) -> list[Any]:
        modules = container.modules() if isinstance(container, torch.nn.Module) else ()
        attributes = (value for module in modules for value in vars(module).values())
        return [value for value in attributes if isinstance(value, torch.Tensor)]

    def is_deleted(self, value: object) -> bool:
        return isinstance(value, torch.Tensor) and not self.is_traced(value) and is_freed(value)

    def is_ready(self, leaf: Array) -> bool:
        return not leaf.is_cuda or torch.cuda.current_stream(leaf.device).query()


def is_freed(tensor: Any) -> bool:
    """Whether a dense tensor reaches past its storage. torch reads it all the same, and crashes."""
    if tensor.layout is not torch.strided or tensor.is_nested:
        return False
    steps = zip(tensor.shape, tensor.stride(), strict=True)
    last = tensor.storage_offset() + sum((length - 1) * stride for length, stride in steps)
    needed = (last + 1) * tensor.element_size() // _PER_BYTE.get(tensor.dtype, 1)
    return bool(tensor.numel() and needed > tensor.untyped_storage().nbytes())


def _has_storage(tensor: Any) -> bool:
    """False inside `torch.func`'s transformations, whose tensors cannot be read."""
    try:
        return tensor.layout is not torch.strided or tensor.data_ptr() is not None
    except RuntimeError:
        return False


def _axes_used(part: Any) -> int:
    if isinstance(part, torch.Tensor) and part.dtype is torch.bool:
        return int(part.ndim)
    return int(part is not None and part is not ... and type(part) is not bool)


LIBRARY = Torch()
