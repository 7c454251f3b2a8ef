"""PyTorch tensors: dense, sparse, quantized and meta."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from arrayviz.arrays.array_api_engine import ArrayApiEngine, Fetcher
from arrayviz.arrays.device import DevicePart
from arrayviz.arrays.host import HostPart
from arrayviz.arrays.memory import distinct_elements
from arrayviz.arrays.records import Placement, Summary, Values
from arrayviz.arrays.source import Part, Source, adapts
from arrayviz.arrays.sparse import SparsePart
from arrayviz.backends.dtypes import numpy_dtype
from arrayviz.backends.torch import is_freed

# Where NumPy can view a buffer without a copy.
HOST_PLATFORMS = frozenset({"cpu"})
# Types that torch stores but hardly computes with.
_WIDER = {torch.uint16: torch.int32, torch.uint32: torch.int64, torch.complex32: torch.complex64}
_SAME_SIZE = {1: torch.uint8, 2: torch.int16}


@adapts(torch.Tensor)
def adapt(tensor: Any) -> Source:
    cls, dtype = type(tensor), _name(tensor.dtype)
    kind = "" if cls is torch.Tensor else cls.__name__
    if torch.nn.parameter.is_lazy(tensor) or tensor.is_nested:
        why = "nested: .unbind() gives its tensors" if tensor.is_nested else "it has no shape yet"
        return Source(Summary("torch", (), dtype, 0, Placement(), kind=kind, unread=why))
    shape, nbytes = tuple(tensor.shape), tensor.numel() * tensor.element_size()
    summary = Summary("torch", shape, dtype, nbytes, Placement(), kind=kind, traits=_traits(tensor))
    if tensor.is_meta:
        return Source(replace(summary, kind="meta", unread="a shape and a dtype, with no values"))
    if cls.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        # Reading a distributed or fake tensor runs its own code, which may start a collective.
        return Source(replace(summary, unread="not read: the subclass has operations of its own"))
    if tensor.is_mkldnn:
        return Source(replace(summary, unread="in oneDNN's own layout: .to_dense() reads it"))
    if tensor.layout != torch.strided:
        return _sparse_source(tensor.detach(), summary)
    storage = tensor.untyped_storage()
    if is_freed(tensor):
        unread = "its storage is too small for its shape, as FSDP leaves parameters"
        placement = _placement(tensor, storage.nbytes())
        summary = replace(summary, kind="storage freed", placement=placement, unread=unread)
        return Source(summary, owner=(storage.data_ptr(), storage.nbytes()))
    distinct = distinct_elements(shape, tensor.stride())
    placement = _placement(tensor, min(distinct * tensor.element_size(), storage.nbytes()))
    details = {"strides": str(tensor.stride()) * bool(shape)}
    signs = tensor.is_conj(), tensor.is_neg()
    if tensor.is_quantized:
        details["quantization"] = _name(tensor.qscheme())
    return Source(
        replace(
            summary,
            placement=placement,
            details=tuple((name, text) for name, text in details.items() if text),
        ),
        lambda: [_part(tensor)],
        (storage.data_ptr(), storage.nbytes()),
        identity=(tensor.device, tensor.data_ptr(), shape, tensor.stride(), dtype, signs),
        # Asking any other tensor for its gradient makes torch warn.
        gradient=tensor.grad if tensor.is_leaf or tensor.retains_grad else None,
    )


def _name(thing: object) -> str:
    return str(thing).removeprefix("torch.")


def _traits(tensor: Any) -> tuple[str, ...]:
    is_dense = tensor.layout == torch.strided
    facts = {
        _name(tensor.layout): not is_dense,
        "strided view": is_dense and not tensor.is_contiguous(),
        "conj": tensor.is_conj(),
        "requires_grad": tensor.requires_grad,
        type(tensor.grad_fn).__name__: tensor.grad_fn is not None,
    }
    return tuple(fact for fact, holds in facts.items() if holds)


def _placement(tensor: Any, nbytes: int) -> Placement:
    device = tensor.device
    memory = "host" if device.type == "cpu" else "device"
    if tensor.layout == torch.strided and tensor.is_pinned():
        memory = "pinned_host"
    return Placement.on(
        str(device),
        tuple(tensor.shape),
        nbytes,
        platform=device.type,
        device_kind=torch.cuda.get_device_name(device) if tensor.is_cuda else "",
        memory=memory,
    )


def _part(tensor: Any) -> Part:
    # A viewer keeps its source while a running cell frees and refills the storage.
    if is_freed(tensor):
        raise ValueError("storage freed")
    origin, tensor = (0,) * tensor.ndim, tensor.detach()
    if tensor.is_quantized and tensor.qscheme() != torch.per_tensor_affine:
        # torch cannot index these, so they are decoded whole.
        tensor = tensor.dequantize()
    encoded = tensor.is_quantized or tensor.is_conj() or tensor.is_neg()
    if tensor.device.type in HOST_PLATFORMS and not (encoded or tensor.dtype == torch.complex32):
        return HostPart(_view(tensor), origin)
    import array_api_compat.torch as xp

    return DevicePart(_Engine(xp, tensor, _to_host, _decode), origin, tuple(tensor.shape))


class _Engine(ArrayApiEngine):
    def fetcher(self) -> Fetcher:
        return _Fetcher(self.xp, self.to_host, self.data.device)


class _Fetcher(Fetcher):
    def arrays(self, arrays: Sequence[Any]) -> list[Values]:
        """One transfer, of all their bytes. With the widest dtypes first, each stays aligned."""
        order = sorted(range(len(arrays)), key=lambda number: -arrays[number].element_size())
        joined = _to_host(torch.cat([_bytes_of(arrays[number]) for number in order]))
        found, start = {}, 0
        for number in order:
            array = arrays[number]
            found[number] = np.ndarray(array.shape, numpy_dtype(array.dtype), joined, start)
            start += array.nbytes
        return [found[number] for number in range(len(arrays))]


def _bytes_of(tensor: Any) -> Any:
    # A single element counts as contiguous with any stride, which `view` does not accept.
    return tensor.contiguous().as_strided((tensor.numel(),), (1,)).view(torch.uint8)


def _to_host(tensor: Any) -> Values:
    return _view(tensor.cpu())


def _decode(piece: Any) -> Any:
    if piece.is_quantized:
        return piece.dequantize()
    return piece.resolve_conj().resolve_neg().to(_WIDER.get(piece.dtype, piece.dtype))


def _view(tensor: Any) -> Values:
    """Not `.numpy()`, which forbids the tensor to be resized ever after."""
    name = _name(tensor.dtype)
    if not name.startswith(("bfloat", "float8")):
        return np.from_dlpack(tensor)
    bits: Values = np.from_dlpack(tensor.view(_SAME_SIZE[tensor.element_size()]))
    return np.asarray(bits.view(numpy_dtype(tensor.dtype)))


def _sparse_source(tensor: Any, summary: Summary) -> Source:
    if tensor.layout == torch.sparse_coo:
        buffers = [tensor._indices(), tensor._values()]
    elif tensor.layout in (torch.sparse_csr, torch.sparse_bsr):
        buffers = [tensor.crow_indices(), tensor.col_indices(), tensor.values()]
    else:
        buffers = [tensor.ccol_indices(), tensor.row_indices(), tensor.values()]
    nbytes = sum(each.nbytes for each in buffers)
    summary = replace(summary, placement=_placement(tensor, nbytes), stored=buffers[-1].numel())
    if any(map(is_freed, buffers)):
        return Source(replace(summary, unread="storage freed: that of its indices or values"))
    if not tensor.is_cpu:
        return Source(replace(summary, unread="sparse: .values() has the stored elements"))

    def parts() -> list[Part]:
        entries = tensor.to_sparse_coo().coalesce()
        return [SparsePart(summary.shape, _view(entries.indices()), _view(entries.values()))]

    return Source(summary, parts, (buffers[-1].data_ptr(), nbytes))
