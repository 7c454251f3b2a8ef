"""From the reading of a line to the value that it gives, and to its record."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import astropy.units as u
import numpy as np

from arrayviz.units.calculator.ambiguity.readings import Reading
from arrayviz.units.calculator.constants import (
    Constant,
)
from arrayviz.units.calculator.errors import CalculatorError
from arrayviz.units.calculator.evaluation import targets, temperature
from arrayviz.units.calculator.evaluation.evaluator import Evaluation
from arrayviz.units.calculator.formatting import tidying
from arrayviz.units.calculator.formatting.text import (
    number_text,
    parts_text,
    quantity_text,
    uncertain_text,
    unit_text,
    written,
)
from arrayviz.units.calculator.kinds import kind_of
from arrayviz.units.calculator.names.scope import Parameter
from arrayviz.units.calculator.parsing.statements import Statement
from arrayviz.units.calculator.records import Answer
from arrayviz.units.calculator.tree import Node
from arrayviz.units.calculator.uncertainty import Sources, Uncertain, propagated
from arrayviz.units.calculator.values import (
    as_quantity,
    counted,
    host_number,
    is_discrete,
    is_logarithmic,
    number_of,
    unit_of,
)
from arrayviz.units.quantity import Quantity
from arrayviz.units.vocabulary import is_point, spellings
from arrayviz.units.vocabulary.names import long_name

# Longer arrays get a card.
_LISTED = 10


def result_of(reading: Reading) -> Any:
    """The value in a sensible unit."""
    value, tree = reading.value, reading.tree
    is_truth = is_discrete(value) and not isinstance(value, Quantity)
    if not is_truth:
        value = as_quantity(value)
        if not tree.is_as_typed or (tree.kind != "conversion" and _cancels(value.unit)):
            value = _tidy(value, tree)
    sources = reading.evaluation.sources
    if not sources.shifts:
        return value

    def shifted(sources: Sources) -> Any:
        try:
            with np.errstate(all="ignore"):
                return counted(Evaluation(sources=sources).value(tree))
        except CalculatorError as error:
            error.cause = f"Within its uncertainty, this goes wrong. {error.cause}"
            raise

    if not is_truth:
        largest = max(_terms(reading, value.unit), default=0.0)
        result = propagated(value, lambda each: as_quantity(shifted(each)), sources, largest)
        return replace(result, is_typed=tree.is_as_typed and not sources.linearised)
    others = (shifted(Sources(each, sign)) for each in sources.shifts for sign in (-1, 1))
    if any(not np.array_equal(other, value) for other in others):
        cause = "The answer changes within the uncertainty."
        raise CalculatorError(cause, "Subtract the two, to see by how much they differ.", tree)
    return value


def _terms(reading: Reading, unit: Any) -> Iterator[float]:
    """The sizes of the two scalars of which the line is the sum or the difference."""
    tree = reading.tree.children[0] if reading.tree.kind == "conversion" else reading.tree
    for node, value in reading.evaluation.steps if tree.text in ("+", "-") else ():
        if (
            node in tree.children
            and host_number(value)
            and unit_of(value).is_equivalent(unit, None)
        ):
            yield abs(number_of(as_quantity(value).to(unit)))


def _tidy(quantity: Quantity, tree: Node) -> Quantity:
    typed = quantity.unit
    from_constants = any((node.kind == "constant" and node.value.reference) for node in tree.walk())
    try:
        unit, is_new = tidying.tidied(typed, from_constants)
        if typed is u.percent and tree.text in ("*", ""):
            unit = u.one
        number = host_number(quantity)
        if number is not None and not is_logarithmic(unit):
            size = abs(number) * typed.to(unit)
            if is_new or from_constants or (unit != typed and not 1e-3 <= size < 1e6):
                unit = unit if is_new or len(unit.bases) < 2 else tidying.si_unit(unit)
                unit = tidying.by_size(unit, abs(number) * typed.to(unit))
        if unit is typed:
            return quantity
        tidy = quantity.to(unit, None)
    except (OverflowError, u.UnitsError):
        # The factor between the two units is past the range of float64.
        return quantity
    after = host_number(tidy)
    return quantity if number and after is not None and not 0 < abs(after) < math.inf else tidy


def _cancels(unit: Any) -> bool:
    return not is_logarithmic(unit) and len(unit.bases) > 1 and not unit.decompose().bases


def answer(statement: Statement, reading: Reading, value: Any) -> Answer:
    evaluation, unit = reading.evaluation, getattr(value, "unit", u.one)
    nominal = value.nominal if isinstance(value, Uncertain) else value
    text, also = _text(value, reading.tree, statement.digits), ()
    notes = [*_notes(reading.tree), *evaluation.notes]
    if isinstance(value, Quantity) and reading.tree.kind != "conversion":
        also = tuple(_other_forms(value, statement.digits))  # type: ignore[assignment]
    summary = None
    if not text:
        from arrayviz.arrays.inspection import inspect

        summary = inspect(nominal)
    if value is not nominal and not text:
        largest = np.max(value.error)
        notes.append(f"uncertain by up to {quantity_text(number_of(largest), largest.unit, 2)}")
    kind = "" if is_discrete(value) else kind_of(unit)
    return Answer(
        value,
        statement.name,
        written(reading.tree),
        text,
        kind,
        summary,  # type: ignore[arg-type]
        also,
        tuple(dict.fromkeys(evaluation.equivalencies)),
        tuple(dict.fromkeys(notes)),
        tuple(dict.fromkeys(_steps(evaluation.steps))) if statement.steps else (),
        statement.comment,
    )


def _text(value: Any, tree: Node, digits: int | None) -> str:
    shape = getattr(value, "shape", ())
    if len(shape) > 1 or math.prod(shape) > _LISTED:
        return ""
    if isinstance(value, Uncertain):
        return uncertain_text(value, digits)
    if is_discrete(value):
        return str(np.asarray(value).tolist())
    if value.itemsize < 8 or "complex64" in str(value.dtype):
        digits = digits or (6 if value.itemsize > 2 else 4)
    if shape:
        numbers = ", ".join(number_text(each, digits) for each in value.to_astropy().value.tolist())
        return f"[{numbers}] {unit_text(value.unit)}".rstrip()
    number = number_of(value)
    parts = targets.parts_of(tree.children[1], value.unit) if tree.kind == "conversion" else ()
    if parts and value.unit is parts[0] and type(number) is float and abs(number) < 1e9:
        return parts_text(number, parts, digits)
    return quantity_text(number, value.unit, digits)


def _other_forms(quantity: Quantity, digits: int | None) -> Iterator[str]:
    number, unit = host_number(quantity), quantity.unit
    if type(number) is not float or not number or not math.isfinite(number):
        return
    if is_point(unit) or is_logarithmic(unit):
        linear = quantity.physical if is_logarithmic(unit) else temperature.on_scale(quantity, u.K)
        linear = linear.to(u.Jy) if linear.unit is u.AB else linear
        if linear.unit.bases:
            yield quantity_text(number_of(linear), linear.unit, digits)
        return
    for other, factor in tidying.alternatives(unit, number):
        yield quantity_text(number * factor, other, digits)


def _notes(tree: Node) -> Iterator[str]:
    for node in tree.walk():
        if node.kind == "unit" and getattr(node.value, "name", "") in spellings.REMARKS:
            yield f"{node.text} is {spellings.REMARKS[node.value.name]}"
        elif isinstance(node.value, Parameter) or (
            not node.contested and node.text not in ("H0", "H_0")
        ):
            continue
        elif node.kind == "unit":
            yield f"{node.text} is the unit {long_name(node.value)}"
        elif node.kind == "variable":
            yield f"{node.text} is your variable"
        else:
            yield f"{node.text} is {'the ' * bool(node.value.reference)}{title_of(node.value)}"


def title_of(constant: Constant) -> str:
    """astropy's name for it, as it goes in a sentence."""
    first = constant.title.split()[0]
    common = first in ("Gravitational", "Gas", "Standard", "Electron")
    return constant.title.lower() if common else constant.title


def _steps(steps: list[tuple[Node, Any]]) -> Iterator[tuple[str, str, str]]:
    for node, value in steps:
        is_named = node.kind in ("conversion", "variable", "constant", "index")
        # Neither `4 pi` nor the parts of `9.8 m/s^2` are steps.
        if (type(value) is float and node.kind != "variable") or (
            not is_named and node.is_as_typed
        ):
            continue
        if isinstance(value, tuple):
            shape, unit = value
            text = f"{shape} array {unit_text(unit)}" if shape else unit_text(unit)
        else:
            quantity = as_quantity(value)
            quantity = quantity if is_named else _tidy(quantity, node)
            unit, text = quantity.unit, quantity_text(number_of(quantity), quantity.unit, 6)
        yield written(node), text.rstrip(), kind_of(unit)
