"""How values and equations are written."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any, TypeAlias

from arrayviz.render.excerpt import clipped, location
from arrayviz.render.nodes import Span, Tone
from arrayviz.source import SourceSpan
from arrayviz.trace.program.equations import Equation, Role, Value
from arrayviz.trace.promotion.dtypes import short_dtype

# Gives the partition spec of a value, as `Program.spec` does. None where specs are not shown.
SpecOf: TypeAlias = Callable[[Value], Iterable[object] | None] | None

ROLE_TONES: dict[Role, Tone] = {
    "implicit cast": "warn",
    "explicit cast": "neutral",
    "unit conversion": "unit",
    "collective": "good",
    "callback": "warn",
}
# The parameters that say what an equation does, beyond what its types already show.
_PARAMETERS = """
    axes axis axis_name dimension dimensions fmt length permutation reverse start_indices y
"""
_SHOWN = _PARAMETERS.split()


def type_of(value: Value, spec_of: SpecOf = None) -> str:
    """`f32[8,3]`, with a tilde if it is weakly typed, and then its unit and partition spec."""
    text = f"{'~' * value.weak}{short_dtype(value.dtype)}[{','.join(map(str, value.shape))}]"
    if value.unit:
        text += f" {value.unit}"
    if spec_of and value.shape and (spec := spec_of(value)) is not None:
        text += f" P({', '.join(map(repr, spec))})"
    return text


def path_name(name: str) -> str:
    """A long path keeps its end, which tells it from its neighbours."""
    return name if len(name) <= 40 else f"…{name[-39:]}"


def where(span: SourceSpan | None) -> Span:
    return Span(location(span) if span else "", "muted")


def some(items: Sequence[str], limit: int, separator: str = ", ", width: int = 60) -> str:
    shown = separator.join(clipped(item, width) for item in items[:limit])
    return shown if len(items) <= limit else f"{shown}{separator}… {len(items) - limit:,} more"


def typed(values: Sequence[Value], limit: int, spec_of: SpecOf = None) -> str:
    shown = [f"{path_name(value.name)}: {type_of(value, spec_of)}" for value in values[:limit]]
    return some(shown + [""] * (len(values) - limit), limit, width=120)


def argument_of(name: str) -> str:
    """`params` for `params['w']`, but the whole of `args[0]`."""
    return re.split(r"(?<!^args)[.\[]", name, maxsplit=1)[0]


def arguments(values: Sequence[Value], limit: int, spec_of: SpecOf = None) -> str:
    """If there are too many to list, the leaves of each argument are only counted."""
    if len(values) <= limit:
        return typed(values, limit, spec_of)
    shown = []
    for name, grouped in groupby(values, lambda value: argument_of(value.name)):
        leaves = list(grouped)
        many = f"{path_name(name)}: {len(leaves):,} arrays"
        shown.append(many if len(leaves) > 1 else typed(leaves, 1, spec_of))
    return some(shown, limit, width=120)


def tally(counts: Mapping[str, int], limit: int) -> str:
    return some([name if n == 1 else f"{name} ×{n:,}" for name, n in counts.items()], limit)


def commonest(names: Iterable[str], limit: int) -> str:
    return tally(dict(Counter(names).most_common()), limit)


def operation(equation: Equation) -> str:
    """The primitive with its main parameters: `reduce_sum[axes=(0,)]`, `jit[relu]`."""
    params = equation.params
    if not params:
        return equation.primitive
    shown = [_function_name(equation)] if equation.bodies else []
    shown += [f"{name}={_setting(params[name])}" for name in _SHOWN if _is_set(params.get(name))]
    if equation.primitive == "dot_general":
        shown.append("contract={}·{}".format(*map(_setting, params["dimension_numbers"][0])))
    elif equation.primitive == "convert_unit":
        shown.append(
            f"×{params['factor']:.6g}" + f" {params['offset']:+.6g}" * bool(params["offset"])
        )
    elif equation.primitive == "wide":
        shown = [params["name"]]
    elif equation.primitive == "shard_map":
        shown += [f"{axis}={size}" for axis, size in params["mesh"].shape.items()]
    details = " ".join(filter(None, shown))
    return f"{equation.primitive}[{clipped(details, 40)}]" if details else equation.primitive


def _function_name(equation: Equation) -> str:
    if "call_jaxpr" in equation.params:
        return str(equation.params["call_jaxpr"].jaxpr.debug_info.func_name)
    return str(equation.params.get("name") or "")


def _is_set(value: Any) -> bool:
    return bool(value) if isinstance(value, tuple | bool) else value is not None


def _setting(value: Any) -> str:
    return ",".join(map(str, value)) if isinstance(value, tuple | list) else str(value)
