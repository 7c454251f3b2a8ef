"""PyTorch's devices."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from arrayviz.jupyter.panel.devices.library import HOST, Device, Library, poll


class Torch(Library):
    name = "torch"
    packages = ("torch",)

    def devices(self, held: Sequence[Any]) -> list[Device]:
        torch = self.module
        # Unlike is_available, device_count asks NVML, which does not start CUDA.
        found = [self._gpu(index) for index in range(torch.cuda.device_count())]
        others = {each.device for each in held if each.device.type not in ("cpu", "cuda", "meta")}
        found += [Device(str(each), each.type, True, each) for each in sorted(others, key=str)]
        return [*found, replace(HOST, handle=torch.device("cpu"))]

    def _gpu(self, index: int) -> Device:
        cuda, handle = self.module.cuda, self.module.device("cuda", index)
        if not cuda.is_initialized():
            return Device(str(handle), "GPU", True, handle)
        facts, used = cuda.get_device_properties(index), cuda.memory_allocated(index)
        return Device(str(handle), facts.name, True, handle, used, facts.total_memory)

    def copied(self, array: Any, target: Any) -> Any:
        nn = self.module.nn
        if nn.parameter.is_lazy(array) or array.is_meta:
            return array
        target = array.device if target is None else target
        copy = array.detach().to(target, copy=True).requires_grad_(array.requires_grad)
        if isinstance(array, nn.Parameter):
            copy = nn.Parameter(copy, array.requires_grad)
        if (array.is_leaf or array.retains_grad) and array.grad is not None:
            copy.grad = array.grad.detach().to(target, copy=True)
        return copy

    def unlisted(self, container: object) -> list[Any]:
        torch = self.module
        modules = container.modules() if isinstance(container, torch.nn.Module) else ()
        attributes = (value for module in modules for value in vars(module).values())
        return [value for value in attributes if isinstance(value, torch.Tensor)]

    def wait(self, leaf: Any) -> None:
        if leaf.is_cuda:
            poll(self.module.cuda.current_stream(leaf.device).query)
        elif not (leaf.is_cpu or leaf.is_meta):
            self.module.accelerator.synchronize(leaf.device)
