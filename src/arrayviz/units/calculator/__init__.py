"""The units calculator.

A line goes from text to tokens (`scanning`, `phrasing`), to a syntax tree (`grammar`), to one or
more readings (`naming`, `grouping`), of which `readings` keeps the one whose units work out.
Front ends need only the names below.
"""

from arrayviz.units.calculator.completion import Completion, completions
from arrayviz.units.calculator.errors import CalculatorError
from arrayviz.units.calculator.records import Answer, Failure, Lookup, Sheet
from arrayviz.units.calculator.session import Calculator, calculate

__all__ = [
    "Answer",
    "Calculator",
    "CalculatorError",
    "Completion",
    "Failure",
    "Lookup",
    "Sheet",
    "calculate",
    "completions",
]
