"""JAX's promotion lattice, worked out by asking JAX about every pair of dtypes."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import permutations

import jax

from arrayviz.trace.promotion.comparison import in_each_library, jax_settings
from arrayviz.trace.promotion.dtypes import PYTHON_SCALARS, kind_of, name_of, numpy_dtype
from arrayviz.trace.promotion.libraries import promoted, stand_in
from arrayviz.trace.promotion.reasons import mixing_reason
from arrayviz.trace.promotion.records import Comparison, Edge, Join, Operand, Promotion, Step

_USUAL = """
    bool int* uint8 int8 uint16 int16 uint32 int32 uint64 int64 float* bfloat16 float16 float32
    float64 complex* complex64 complex128
"""


def join(operands: Sequence[Operand]) -> Join:
    dtypes = tuple(dict.fromkeys(_node(each.dtype, each.weak) for each in operands))
    nodes = tuple(dict.fromkeys([*_USUAL.split(), *dtypes]))
    with jax_settings(x64=True):
        edges, top = _edges(nodes), _joined(dtypes)
    paths = tuple(_path(each, top, edges) for each in dtypes) if top else ()
    return Join(dtypes, nodes, edges, top, paths, _step(operands, "jax"))


def compare_dtypes(operands: Sequence[Operand]) -> Comparison:
    title = _title(operands)
    return in_each_library(title, lambda library: Promotion(title, (_step(operands, library),)))


def _title(operands: Sequence[Operand]) -> str:
    return ", ".join(each.source for each in operands)


def _step(operands: Sequence[Operand], library: str) -> Step:
    title = _title(operands)
    try:
        dtype = str(name_of(promoted(list(operands), library)))
    except (TypeError, ValueError, RuntimeError) as error:
        reason = "These dtypes do not mix."
        return Step(title, tuple(operands), None, reason, error=f"{type(error).__name__}: {error}")
    is_jax = library == "jax"
    weak = is_jax and _result([stand_in(each, "jax") for each in operands])[1]
    reason = mixing_reason(operands, dtype, library, is_jax and not jax.enable_x64.value)
    return Step(title, tuple(operands), Operand(title, library, dtype, "dtype", weak), reason)


def _node(dtype: str, weak: bool) -> str:
    kind = kind_of(dtype)
    return f"{list(PYTHON_SCALARS)[kind]}*" if weak and kind else dtype


def _result(types: Sequence[object]) -> tuple[str, bool]:
    dtype, weak = jax.dtypes.result_type(*types, return_weak_type_flag=True)
    return str(dtype), weak


def _joined(nodes: Sequence[str]) -> str | None:
    types = [PYTHON_SCALARS[each[:-1]] if "*" in each else numpy_dtype(each) for each in nodes]
    try:
        return _node(*_result(types))
    except (TypeError, ValueError):
        return None


@lru_cache(maxsize=8)
def _edges(nodes: tuple[str, ...]) -> tuple[Edge, ...]:
    """A dtype is below another if that is their join. Edges that others imply are left out."""
    above: dict[str, set[str]] = {node: set() for node in nodes}
    for lower, higher in permutations(nodes, 2):
        if _joined((lower, higher)) == higher:
            above[lower].add(higher)
    return tuple(
        Edge(lower, higher)
        for lower in nodes
        for higher in nodes
        if higher in above[lower] and not any(higher in above[mid] for mid in above[lower])
    )


def _path(start: str, end: str, edges: Sequence[Edge]) -> tuple[str, ...]:
    paths: list[tuple[str, ...]] = [(start,)]
    for path in paths:
        if path[-1] == end:
            return path
        paths += [(*path, higher) for lower, higher in edges if lower == path[-1]]
    return (start, end)
