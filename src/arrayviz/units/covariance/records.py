"""What `av.covariance` found."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from arrayviz.arrays.records import Values
from arrayviz.record import Record
from arrayviz.units.tags import Unit


@dataclass(frozen=True, repr=False, eq=False)
class Covariance(Record):
    """All but `errors` have an item for each number in the parameters, in JAX's order of leaves."""

    # The standard deviations, as a tree like the parameters, in float64 on the host.
    errors: Any
    correlation: Values
    # Paths such as `slope` and `weights[2]`.
    names: tuple[str, ...]
    units: tuple[Unit, ...]
    flat_values: Values
    flat_errors: Values
    # How far the minimum seems to be from each value, in errors.
    offsets: Values

    @property
    def matrix(self) -> Values:
        """The covariances as bare numbers: `[i, j]` is in the units of `i` times those of `j`."""
        matrix: Values = self.correlation * np.outer(self.flat_errors, self.flat_errors)
        return matrix
