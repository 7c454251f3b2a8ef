"""torch tensors as the values of quantities. Every step is one that autograd records."""

from typing import Any

import ml_dtypes
import numpy as np
import torch

from arrayviz.units.libraries import Function
from arrayviz.units.libraries.dtypes import Array, DType, Extent, host_extent, numpy_dtype
from arrayviz.units.libraries.eager import EagerLibrary
from arrayviz.units.libraries.torch_functions import FUNCTIONS, torch_dtype

ARRAY_TYPES = (torch.Tensor,)
DEVICE_TYPES = (torch.device,)


class Torch(EagerLibrary):
    name = "torch"
    namespace = torch
    array_type = torch.Tensor
    replacements = FUNCTIONS
    needs_arrays = True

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

    def unreadable(self, leaf: Array) -> str | None:
        return "meta" if leaf.is_meta else "traced" if self.is_traced(leaf) else None

    def to_host(self, leaf: Array) -> Any:
        if not isinstance(leaf, torch.Tensor):
            return np.asarray(leaf)
        if leaf.dtype is torch.bfloat16:
            return leaf.float().numpy(force=True).astype(ml_dtypes.bfloat16)
        return leaf.to_dense().numpy(force=True)

    def from_host(self, array: Any, device: Any = None) -> Any:
        array = np.asarray(array)
        if array.dtype == ml_dtypes.bfloat16:
            return torch.tensor(array.astype(np.float32), dtype=torch.bfloat16, device=device)
        return torch.as_tensor(array.copy(), device=device)

    def upload(self, values: Any, like: Any) -> Any:
        return self.from_host(values, like.device)

    def to_device(self, leaf: Array, device: Any) -> Any:
        return leaf.to(device) if isinstance(leaf, torch.Tensor) else self.from_host(leaf, device)

    def cast(self, leaf: Array, dtype: Any, **options: Any) -> Any:
        return leaf.to(torch_dtype(dtype), **options)

    def is_in_host_memory(self, leaf: Array) -> bool:
        return bool(leaf.is_cpu) and not self.is_traced(leaf)

    def extent(self, leaf: Array) -> Extent:
        return host_extent(self.to_host(leaf)) if leaf.is_cpu else super().extent(leaf.detach())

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
