"""torch tensors as the values of quantities. Every step is one that autograd records."""

from typing import Any

import ml_dtypes
import numpy as np
import torch

from arrayviz.units.libraries import Function, host_glance, host_peak, numpy_dtype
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

    def place(self, leaf: Any) -> str:
        return f"a torch tensor on {leaf.device}"

    def location(self, leaf: Any) -> Any:
        # torch lets a scalar on the CPU join a tensor anywhere.
        return None if leaf.is_cpu and not leaf.ndim else leaf.device

    def default_float(self, like: Any) -> Any:
        return numpy_dtype(torch.get_default_dtype())

    def is_traced(self, leaf: Any) -> bool:
        if not isinstance(leaf, torch.Tensor):
            return False
        return bool(leaf.is_meta or torch.compiler.is_compiling() or not _has_storage(leaf))

    def unreadable(self, leaf: Any) -> str | None:
        return "meta" if leaf.is_meta else "traced" if self.is_traced(leaf) else None

    def to_host(self, leaf: Any) -> Any:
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

    def to_device(self, leaf: Any, device: Any) -> Any:
        return leaf.to(device) if isinstance(leaf, torch.Tensor) else self.from_host(leaf, device)

    def cast(self, leaf: Any, dtype: Any, **options: Any) -> Any:
        return leaf.to(torch_dtype(dtype), **options)

    def peak(self, leaf: Any) -> float | None:
        if self.is_traced(leaf):
            return None
        return host_peak(self.to_host(leaf)) if _is_viewable(leaf) else super().peak(leaf.detach())

    def glance(self, leaf: Any) -> float | None:
        readable = not self.is_traced(leaf) and _is_viewable(leaf)
        return host_glance(self.to_host(leaf)) if readable else None

    def select(self, leaf: Any, index: Any) -> Any:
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

    def wait(self, leaf: Any) -> None:
        if not (leaf.is_cpu or leaf.is_meta):
            torch.accelerator.synchronize(leaf.device)

    def traits(self, leaf: Any) -> dict[str, Any]:
        return {"requires_grad": leaf.requires_grad}

    def restored(self, array: Any, **traits: Any) -> Any:
        return self.from_host(array).requires_grad_(traits.get("requires_grad", False))


def _is_viewable(tensor: Any) -> bool:
    """Whether NumPy can read the tensor without a copy."""
    dense = tensor.layout is torch.strided
    return dense and tensor.is_cpu and tensor.dtype in (torch.float32, torch.float64)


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
