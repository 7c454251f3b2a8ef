"""Forcing arrays in host memory onto the path that those on an accelerator take."""

from arrayviz.arrays import fetching


def force_device_path(monkeypatch, adapter="jax"):
    """As on a GPU: small blocks are copied to the host, and large ones reduced in place."""
    monkeypatch.setattr(f"arrayviz.arrays.adapters.{adapter}.HOST_PLATFORMS", frozenset())


def force_kernels(monkeypatch, adapter="jax"):
    """Has even the smallest block reduced by the device kernels."""
    force_device_path(monkeypatch, adapter)
    monkeypatch.setattr(fetching, "MOST_COPIED_BYTES", 0)
