"""MXNet's contexts. A quantity cannot hold its arrays."""

from collections.abc import Sequence
from typing import Any

import mxnet as mx

from arrayviz.backends.devices import HOST_MEMORY, Device
from arrayviz.backends.library import Library

_KINDS = {"cpu": HOST_MEMORY.kind, "gpu": "GPU"}


class MXNet(Library):
    name = "mxnet"
    packages = ("mxnet",)

    def devices(self, held: Sequence[Any]) -> list[Device]:
        # Pinned and shared memory have contexts too, but nothing runs there.
        contexts = {mx.cpu(), *(each.ctx for each in held if each.ctx.device_type in _KINDS)}
        # Counting the GPUs starts CUDA.
        if any(each.device_type == "gpu" for each in contexts):
            contexts |= set(map(mx.gpu, range(mx.context.num_gpus())))
        return [
            Device(str(each), _KINDS[each.device_type], each.device_type == "gpu", each)
            for each in sorted(contexts, key=str)
        ]

    def copied(self, array: Any, target: Any) -> Any:
        copy = array.detach().copyto(array.ctx if target is None else target)
        if array.grad is not None:
            copy.attach_grad()
            array.grad.copyto(copy.grad)
        return copy

    def wait(self, leaf: Any) -> None:
        leaf.wait_to_read()


LIBRARY = MXNet()
