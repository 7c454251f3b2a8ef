"""Following equations into StableHLO and HLO, by a tag in each one's name stack."""

import re
from itertools import count
from typing import Any

from arrayviz.jaxprs import compat

_TAG = re.compile(r"arrayviz-equation-(\d+)")


def tagged(jaxpr: Any) -> Any:
    """A copy in which each equation carries its position in `Program.equations`."""
    numbers = count()

    def tag(equation: Any) -> Any:
        info = equation.source_info
        stack = info.name_stack.extend(f"arrayviz-equation-{next(numbers)}")
        return equation.replace(source_info=info.replace(name_stack=stack))

    return compat.map_equations(jaxpr, tag)


def position_in(location: str) -> int | None:
    """That of the innermost equation in an operation's location or metadata."""
    return max(map(int, _TAG.findall(location)), default=None)
