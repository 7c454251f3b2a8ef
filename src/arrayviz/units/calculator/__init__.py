"""The units calculator.

`session` takes a line through `parsing`, then `ambiguity`, which has `evaluation` try each way to
read it, and then `answering`. `names`, `constants`, `kinds`, `uncertainty` and `formatting` serve
them all. Front ends need only the names below.
"""

from arrayviz.units.calculator.answering.completion import Completion, completions
from arrayviz.units.calculator.errors import CalculatorError
from arrayviz.units.calculator.records import Answer, Failure, Lookup, Sheet
from arrayviz.units.calculator.session import Calculator, calculate
from arrayviz.units.calculator.uncertainty import Uncertain

__all__ = [
    "Answer",
    "Calculator",
    "CalculatorError",
    "Completion",
    "Failure",
    "Lookup",
    "Sheet",
    "Uncertain",
    "calculate",
    "completions",
]
