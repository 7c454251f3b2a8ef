"""Trees of arrays and quantities in .npz, .safetensors, HDF5 and FITS files.

A saved file is an ordinary one of its format: each array has its true values, and its unit where
the format keeps units. A `manifest` beside them restores only what the format has no place for.
"""

from arrayviz.files.loading import load
from arrayviz.files.saving import save

__all__ = ["load", "save"]
