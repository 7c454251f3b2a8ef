"""The SYCL devices of dpnp and dpctl."""

from collections.abc import Sequence
from typing import Any

from arrayviz.arrays.adapters.sycl import device_name
from arrayviz.jupyter.panel.devices.library import Device, Library, Spans


class Sycl(Library):
    name = "dpnp"
    packages = ("dpctl", "dpnp")

    def devices(self, held: Sequence[Any]) -> list[Device]:
        # Sub-devices are known only from the arrays on them.
        queues = {each.sycl_queue for each in held}
        found = [*self.module.get_devices(), *(queue.sycl_device for queue in queues)]
        return [
            Device(name, each.name, not each.is_cpu, each, capacity=_capacity(each))
            for name, each in {device_name(each): each for each in found}.items()
        ]

    def copied(self, array: Any, target: Any) -> Any:
        # This gives the device's default queue, so arrays from different queues can be combined.
        moved = array if target is None else array.to_device(target)
        return moved.__array_namespace__().asarray(moved, copy=True)

    def running(self, target: Any, compiling: Spans) -> Any:
        # A process's default device is fixed when it starts.
        return super().running(None, compiling)

    def wait(self, leaf: Any) -> None:
        leaf.sycl_queue.wait()


def _capacity(device: Any) -> int | None:
    return None if device.is_cpu else int(device.global_mem_size)
