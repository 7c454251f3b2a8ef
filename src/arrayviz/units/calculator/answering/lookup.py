"""What a bare unit, constant or function is."""

import math
import re
from dataclasses import replace
from typing import Any

import astropy.units as u

from arrayviz.units.calculator.constants import (
    IMAGINARY,
    Constant,
    constant_named,
    is_body,
)
from arrayviz.units.calculator.errors import CalculatorError
from arrayviz.units.calculator.evaluation import temperature
from arrayviz.units.calculator.evaluation.functions import FUNCTIONS
from arrayviz.units.calculator.formatting import tidying
from arrayviz.units.calculator.formatting.text import number_text, quantity_text, unit_text
from arrayviz.units.calculator.kinds import kind_of
from arrayviz.units.calculator.names.scope import Function, Meanings, Scope
from arrayviz.units.calculator.parsing.splitting import split_letters
from arrayviz.units.calculator.parsing.statements import Statement
from arrayviz.units.calculator.parsing.tokens import Cursor, scan
from arrayviz.units.calculator.records import Entry, Lookup
from arrayviz.units.calculator.values import is_logarithmic, number_of, unit_of
from arrayviz.units.quantity import Quantity
from arrayviz.units.vocabulary import is_point, parse_unit, spellings
from arrayviz.units.vocabulary.names import long_name

_FAMILIAR = (
    "Å nm mm cm m km inch ft mi nmi R_earth R_sun AU lyr pc Mpc ms s min h d wk yr Gyr u g kg t oz "
    "lb M_earth M_jup M_sun eV MeV erg J cal kcal kWh BTU Ry W kW hp L_sun Pa bar atm psi Torr dyn "
    "N lbf mas arcsec arcmin deg rad cycle mL L gallon cup foz barn acre ha mph kn G T Hz GHz "
    "bit byte KiB MiB GiB MB GB percent ppm Jy sr sqdeg"
)
_MOST = 8


def look_up(statement: Statement, scope: Scope) -> Lookup | None:
    """None unless the statement is one name, which is no variable."""
    if re.match(r"[\d(\[]", statement.expression):
        return None
    tokens = scan(statement.line, statement.start, statement.end, FUNCTIONS.__contains__)
    if len(tokens) != 1 or tokens[0].kind != "NAME":
        return None
    name = tokens[0].text
    meanings = scope.meanings(name)
    if function := scope.function(name):
        return definition(function)
    is_product = split_letters(Cursor([], scope), replace(tokens[0], value=meanings))
    if meanings.variable is not None or meanings.constant is IMAGINARY or is_product:
        return None
    entries = []
    body = constant_named(name) if is_body(meanings.unit) else None
    if meanings.unit is not None and not body:
        entries.append(_unit(meanings.unit, statement.digits))
    if constant := meanings.constant or body:
        entries.append(_constant(constant, statement.digits))
    if name in FUNCTIONS:
        _, fewest, most = FUNCTIONS[name]
        arguments = ", ".join("xyz"[:fewest]) + ", …" * (most > fewest)
        entries.append(Entry("function", name, f"{name}({arguments})"))
    return Lookup(name, tuple(entries)) if entries else None


def definition(function: Function) -> Lookup:
    return Lookup(function.name, (Entry("function", function.name, repr(function)),))


def refuse_two_meanings(statement: Statement, scope: Scope) -> None:
    """A look-up shows both meanings of `h`, but a value can only be one of them."""
    name = statement.expression
    meanings = scope.meanings(name) if name.isidentifier() else Meanings()
    if meanings.constant and meanings.unit is not None:
        raise CalculatorError(
            f"{name} is both a unit and a constant.",
            f"Write {long_name(meanings.unit)} or const.{meanings.constant.name}.",
            statement,
        )


def _unit(unit: Any, digits: int | None) -> Entry:
    one = Quantity(1.0, unit)
    if is_point(unit):
        zero = Quantity(0.0, unit)
        scales = [each for each in (u.K, u.deg_C, u.imperial.deg_F) if each is not unit]
        first, *others = (_text(temperature.on_scale(zero, each), digits) for each in scales)
        definition = f"{_text(zero, digits)} = {first}"
    elif is_logarithmic(unit):
        zero = Quantity(0.0, unit)
        definition = (
            f"{_text(zero, digits)} = {_text(zero.to(tidying.si_unit(unit.physical_unit)), digits)}"
        )
        others = []
    else:
        si = tidying.si_unit(unit)
        si = si if unit_text(si) != unit_text(unit) else tidying.base_unit(unit)
        is_base = unit_text(si) == unit_text(unit)
        definition = (
            "a base unit" if is_base else f"{_text(one, digits)} = {_text(one.to(si), digits)}"
        )
        others = _conversions(one, digits, {unit_text(unit), unit_text(si)})
    remark = spellings.REMARKS.get(getattr(unit, "name", ""), "")
    return Entry("unit", long_name(unit), definition, kind_of(unit), remark, tuple(others))


def _constant(constant: Constant, digits: int | None) -> Entry:
    value = constant.value
    if not isinstance(value, Quantity):
        return Entry("constant", constant.title, number_text(value, digits or 16))
    others = _conversions(value, digits, {unit_text(value.unit), constant.name})
    if not others:
        units = [tidying.cgs_unit(value.unit)]
        if u.J in value.unit.bases:
            units.append(value.unit * u.eV / u.J)
        others = [
            _text(value.to(unit), digits)
            for unit in units
            if unit is not None and unit != value.unit
        ]
    kind = kind_of(unit_of(value))
    return Entry(
        "constant", constant.title, _text(value, digits), kind, constant.reference, tuple(others)
    )


def _text(quantity: Quantity, digits: int | None) -> str:
    return quantity_text(number_of(quantity), quantity.unit, digits)


def _conversions(quantity: Quantity, digits: int | None, shown: set[str]) -> list[str]:
    """In the familiar units that are nearest in size."""
    familiar = [*map(parse_unit, _FAMILIAR.split()), u.km / u.s, u.km / u.h]
    converted = [
        quantity.to(unit)
        for unit in familiar
        if unit.is_equivalent(quantity.unit, None) and unit_text(unit) not in shown
    ]
    nearest = sorted(converted, key=lambda each: abs(math.log(number_of(each))))[:_MOST]
    return [_text(each, digits) for each in sorted(nearest, key=number_of, reverse=True)]
