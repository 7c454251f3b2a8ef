"""A sentence on why an operation gave the dtype that it did."""

import sys
from collections.abc import Sequence
from dataclasses import replace

from arrayviz.trace.promotion.dtypes import HALVES, WITHOUT_X64, Kind, bits_of, is_unsigned, kind_of
from arrayviz.trace.promotion.families import (
    ACCUMULATING,
    COMPARISONS,
    COUNTING,
    FILLING,
    MIXING,
    STORING,
)
from arrayviz.trace.promotion.libraries import TITLES, common_dtype
from arrayviz.trace.promotion.operation import Operation
from arrayviz.trace.promotion.records import Operand

_KINDS = {
    Kind.BOOL: "a bool",
    Kind.INTEGER: "an integer",
    Kind.FLOAT: "a float",
    Kind.COMPLEX: "a complex number",
}


def reason_for(operation: Operation) -> str:
    return " ".join(filter(None, [_dtype_reason(operation), _unit_reason(operation)]))


def _dtype_reason(operation: Operation) -> str:
    name, dtype = operation.name, operation.dtype
    operands = [term.operand for term in operation.mixed]
    title = TITLES.get(operation.library, "the library")
    if operation.library == "python":
        return f"The result is a Python {dtype}, which has no dtype yet."
    if not name:
        return f"The function returns {dtype}."
    if (asked := operation.asked_dtype) in WITHOUT_X64 and operation.x64_is_off:
        return f"{asked} was asked for, but x64 is off."
    if asked:
        return f"{asked} was asked for" + (f", which is {dtype} here." if asked != dtype else ".")
    if name in COMPARISONS:
        common = operation.common_dtype
        if operation.library == "numpy" and common and kind_of(common) is Kind.INTEGER:
            return "NumPy compares integers exactly."
        return f"The operands are compared as {common}." if common else "A comparison gives bool."
    if name == "set" or name == "full_like":
        return f"The value is stored in the array's own {dtype}."
    if kind_of(dtype) is None or not operands:
        return f"{name} gives {dtype} by default."
    if all(each.library == "python" for each in operands):
        if name in STORING | FILLING or name in MIXING:
            return f"{dtype} is {title}'s default for a Python {operands[0].dtype}."
        return f"{name} gives {dtype} by default."
    if name in COUNTING:
        return f"{name} gives indices or counts, which are {dtype} in {title}."
    if (common := operation.common_dtype or dtype) == dtype:
        return mixing_reason(operands, dtype, operation.library, operation.x64_is_off)
    if dtype == "bool":
        return f"{name} gives bool."
    if operation.library == "torch" and _is_autocast(operation) and kind_of(common) is Kind.FLOAT:
        return f"Autocast runs {name} in {dtype}."
    if name in ("to", "type", "type_as"):
        return f"{dtype} was asked for."
    arrays = [term.operand for term in operation.terms if term.operand.library != "python"]
    if len(arrays) > len(operands) and common_dtype(arrays, operation.library) == dtype:
        return mixing_reason(arrays, dtype, operation.library, operation.x64_is_off)
    on_host = [each for each in operands if each.library == "numpy" and not each.shape]
    if on_host and operation.result.operand.unit is not None and dtype in HALVES | {"float32"}:
        return f"Beside a quantity, a scalar on the host takes on {dtype}."
    if name in ACCUMULATING:
        return f"For more room, {title} accumulates {common} in {dtype}."
    if kind_of(common) in (Kind.BOOL, Kind.INTEGER) and kind_of(dtype) is Kind.FLOAT:
        what = "True division" if name == "divide" else name
        return f"{what} needs floats, and {title} picks {dtype} for {common}."
    return f"{name} turns {common} into {dtype}."


def _is_autocast(operation: Operation) -> bool:
    device = getattr(operation.result.value, "device", None)
    is_cast = (
        operation.name in ("to", "type", "type_as") or kind_of(operation.dtype) is not Kind.FLOAT
    )
    if is_cast or getattr(device, "type", "meta") == "meta":
        return False
    return bool(sys.modules["torch"].is_autocast_enabled(device.type))  # type: ignore[union-attr]


def mixing_reason(operands: Sequence[Operand], dtype: str, library: str, x64_is_off: bool) -> str:
    """Why `library` promotes the operands to `dtype`."""
    title = TITLES.get(library, "the library")
    yielding = [each for each in operands if _yields(each, operands, library)]
    strong = [each for each in operands if each not in yielding]
    dtypes = list(dict.fromkeys(each.dtype for each in strong))
    if x64_is_off and (wide := [each for each in dtypes if each in WITHOUT_X64]):
        narrowing = f"JAX takes {wide[0]} as {WITHOUT_X64[wide[0]]} while x64 is off."
        narrowed = [replace(e, dtype=WITHOUT_X64.get(e.dtype, e.dtype)) for e in operands]
        if {each.dtype for each in narrowed} == {dtype}:
            return narrowing
        return f"{narrowing} {mixing_reason(narrowed, dtype, library, x64_is_off)}"
    if not strong:
        return f"Nothing here has a fixed dtype, so the result is a weak {dtype}."
    highest = max(kind_of(each) or 0 for each in dtypes)
    if len(dtypes) > 1 and all((kind_of(each.dtype) or 0) <= highest for each in yielding):
        scalar = next((each for each in strong if not each.shape and each.form != "dtype"), None)
        if scalar and scalar.dtype == dtype and any(each.shape for each in strong):
            return f"{_subject(scalar)} is not weak in {title}: its {dtype} counts in full."
        return _between(dtypes, dtype, library, x64_is_off)
    others = [each for each in yielding if each.dtype != dtype or each.weak or dtypes != [dtype]]
    if not others:
        return f"{('It stays', 'Both are', 'All are')[min(len(operands), 3) - 1]} {dtype}."
    other = max(others, key=lambda each: kind_of(each.dtype) or 0)
    if dtypes == [dtype]:
        how = "ranks below a tensor in torch" if library == "torch" else "is weak"
        return f"{_subject(other)} {how}, so it takes on {dtype}."
    outcome = f"{title} uses its default, {dtype}"
    if highest == Kind.FLOAT:
        outcome = f"the result is {dtype}, to match"
    elif library == "jax":
        outcome = f"the result is a weak {dtype}, which can still narrow"
    elif other.form == "0-d":
        outcome = f"its {dtype} wins"
    return f"{_subject(other)} is of a higher kind than {' and '.join(dtypes)}, so {outcome}."


def _yields(operand: Operand, operands: Sequence[Operand], library: str) -> bool:
    if library != "torch":
        return operand.is_weak_in(library)
    if operand.form == "0-d":
        return any(each.form in ("array", "dtype") for each in operands)
    return operand.form in ("Python scalar", "NumPy scalar")


def _subject(operand: Operand) -> str:
    if operand.library == "python":
        return f"A Python {operand.dtype}"
    if operand.weak:
        return f"The {operand.dtype} made from Python numbers"
    return "A NumPy scalar" if operand.form == "NumPy scalar" else f"A 0-d {operand.dtype}"


def _between(dtypes: list[str], result: str, library: str, x64_is_off: bool) -> str:
    listed = f"{', '.join(dtypes[:-1])} and {dtypes[-1]}"
    kinds = [kind_of(each) or Kind.BOOL for each in dtypes]
    low, high = min(kinds), max(kinds)
    if high is Kind.INTEGER and len({is_unsigned(each) for each in dtypes if each != "bool"}) > 1:
        if kind_of(result) is Kind.FLOAT:
            return f"No integer holds both {listed}, so they meet in {result}."
        if x64_is_off and "uint32" in dtypes:
            return f"{listed} need int64, but x64 is off."
        return f"{result} is the smallest integer that holds both {listed}."
    if result not in dtypes:
        return f"{result} is the smallest dtype that holds {listed}."
    if low == high:
        return f"Within one kind the wider dtype wins, which is {result}."
    loser = dtypes[kinds.index(low)]
    if low is Kind.INTEGER and library != "numpy" and bits_of(loser) >= bits_of(result):
        return f"In {TITLES.get(library, library)}, a float outranks an integer of any width."
    return f"{_KINDS[high].capitalize()} outranks {_KINDS[low]}, so {loser} becomes {result}."


def _unit_reason(operation: Operation) -> str:
    unit = operation.result.operand.unit
    keeps_unit = operation.name in ("add", "subtract", "maximum", "minimum", "where", "concatenate")
    others = {term.operand.unit for term in operation.mixed} - {unit, None}
    if unit and keeps_unit and others:
        converted = ", ".join(sorted(each or "dimensionless" for each in others))
        return f"{converted} is converted to {unit}."
    return ""
