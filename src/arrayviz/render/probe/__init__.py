"""The views of a probe, and of two probes compared."""

from arrayviz.render.probe import listing, parting

__all__ = ["listing", "parting"]
