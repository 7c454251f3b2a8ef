"""What JAX or torch traced and compiled, and why."""

from arrayviz.trace.recompiles.records import Recompiles
from arrayviz.trace.recompiles.watch import Watch

__all__ = ["Recompiles", "Watch"]
