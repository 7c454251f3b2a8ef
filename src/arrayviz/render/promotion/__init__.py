"""Views of promotion traces, of their comparison, and of JAX's lattice."""

from arrayviz.render.promotion import comparison, lattice, steps

__all__ = ["comparison", "lattice", "steps"]
