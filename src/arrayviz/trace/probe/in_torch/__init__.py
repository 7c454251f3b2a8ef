"""Probing torch: each value is measured when its line ends."""

from arrayviz.trace.probe.in_torch.watcher import watching

__all__ = ["watching"]
