"""MXNet's `NDArray` and `mx.np.ndarray`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import mxnet
import numpy as np

from arrayviz.arrays import boxes
from arrayviz.arrays.boxes import Box
from arrayviz.arrays.copied import CopiedPart
from arrayviz.arrays.host import HostPart
from arrayviz.arrays.records import Placement, Summary, Values
from arrayviz.arrays.source import Part, Source, adapts
from arrayviz.arrays.sparse import SparsePart

_MEMORY = {"cpu": "host", "cpu_pinned": "pinned_host", "cpu_shared": "shared", "gpu": "device"}


@adapts(mxnet.nd.NDArray)
def adapt(array: Any) -> Source:
    dtype, context, is_dense = np.dtype(array.dtype), array.ctx, array.stype == "default"
    owner = array.handle.value
    if isinstance(array, mxnet.np.ndarray):
        kind, array = "ndarray", array.as_nd_ndarray()
    else:
        kind = type(array).__name__
    nbytes = math.prod(array.shape) * dtype.itemsize
    stored = nbytes if is_dense else int(array.data.size) * dtype.itemsize + 8 * array.indices.size
    if array.stype == "csr":
        stored += 8 * (array.shape[0] + 1)
    placement = Placement.on(
        str(context),
        array.shape,
        stored,
        platform=context.device_type.partition("_")[0],
        memory=_MEMORY[context.device_type],
    )
    summary = Summary(
        "mxnet",
        array.shape,
        dtype.name,
        nbytes,
        placement,
        kind=kind,
        traits=() if is_dense else (array.stype,),
        details=(("storage type", array.stype),),
    )
    if dtype.names == ("bfloat16",):
        # Its DLPack capsule fails, and prints a traceback when it is freed.
        unread = "not read: MXNet cannot export bfloat16"
        return Source(summary, owner=(owner, stored)).relabelled(dtype="bfloat16", unread=unread)
    return Source(summary, lambda: [_part(array)], (owner, stored))


def _part(array: Any) -> Part:
    origin = (0,) * array.ndim
    if array.stype != "default":
        coordinates = [array.indices.asnumpy()]
        if array.stype == "csr":
            per_row = np.diff(array.indptr.asnumpy())
            coordinates.insert(0, np.repeat(np.arange(per_row.size), per_row))
        return SparsePart(array.shape, np.array(coordinates), array.data.asnumpy())
    # MXNet's DLPack is older than the standard's bool.
    if array.ctx.device_type == "gpu" or np.dtype(array.dtype) == bool:
        return _copied(array)
    return HostPart(np.from_dlpack(_Exporter(array)), origin)


@dataclass(frozen=True)
class _Exporter:
    """Today's DLPack protocol around MXNet's older one."""

    array: Any

    def __dlpack__(self, **options: object) -> Any:
        return self.array.to_dlpack_for_read()


def _copied(array: Any) -> Part:
    """MXNet has no Array API to run kernels with."""
    flat = array.as_np_ndarray().reshape(-1)

    def copy(box: Box) -> Values:
        start, shape = boxes.start_of(box), boxes.shape_of(box)
        first = int(np.ravel_multi_index(start, array.shape)) if start else 0
        return np.reshape(flat[first : first + math.prod(shape)].asnumpy(), shape)

    def pick(indices: Sequence[Values]) -> Values:
        wanted = np.ravel_multi_index(tuple(indices), array.shape) if indices else np.array(0)
        points = mxnet.np.array(wanted.ravel(), dtype="int64", ctx=array.ctx)
        return np.reshape(mxnet.np.take(flat, points).asnumpy(), wanted.shape)

    return CopiedPart(copy, pick, (0,) * array.ndim, array.shape)
