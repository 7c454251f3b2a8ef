"""Where the NaN or infinity in a result came from."""

from arrayviz.trace.nans.records import AllFinite, Culprit
from arrayviz.trace.nans.search import first_nan, first_nan_in_expression

__all__ = ["AllFinite", "Culprit", "first_nan", "first_nan_in_expression"]
