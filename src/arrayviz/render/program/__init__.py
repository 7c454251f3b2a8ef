"""Views of jaxprs, of their lowering, and of failures to trace them."""

from arrayviz.render.program import failure, lowering, overview

__all__ = ["failure", "lowering", "overview"]
