"""What to say about a name that means nothing."""

from difflib import get_close_matches

from arrayviz.units.calculator.constants import constant_names
from arrayviz.units.calculator.errors import CalculatorError
from arrayviz.units.calculator.evaluation.functions import FUNCTIONS
from arrayviz.units.calculator.names import spellings
from arrayviz.units.calculator.names.members import has_members, members
from arrayviz.units.calculator.names.scope import LAST_RESULT, Scope, is_usable
from arrayviz.units.calculator.parsing.tokens import Token
from arrayviz.units.vocabulary.names import case_twins, long_name, unit_named, unit_names

_MOST_LISTED = 8


def unusable(token: Token, value: object) -> CalculatorError:
    return CalculatorError(
        f"{token.text} is a {type(value).__name__}, and not a number, an array or a quantity.",
        'Work it out in Python first, or pick a column, as in table["flux"].',
        token,
    )


def no_member(token: Token, owner: object, name: str) -> CalculatorError:
    names = list(members(owner)) if has_members(owner) else []
    if near := get_close_matches(name, names, 2):
        advice = f"Did you mean {' or '.join(near)}?"
    elif names:
        advice = f"It has {', '.join(names[:_MOST_LISTED])}{', …' * (len(names) > _MOST_LISTED)}."
    else:
        advice = "Check the variable and the key."
    return CalculatorError(f"There is no {token.text}.", advice, token)


def unknown_name(token: Token, scope: Scope, *, called: bool) -> CalculatorError:
    name = token.text
    if name in LAST_RESULT:
        return CalculatorError("There is no last result yet.", "Calculate something first.", token)
    cause = f"{name} is no unit, constant or variable."
    if name in spellings.HINTS and name not in scope.variables:
        return CalculatorError(cause, spellings.HINTS[name], token)
    if function := scope.function(name):
        return CalculatorError(f"{name} is a function.", f"It is {function}.", token)
    if name.lower() in FUNCTIONS:
        return CalculatorError(f"{name} is a function.", f"Write {name.lower()}(…).", token)
    if called and (near := get_close_matches(name, FUNCTIONS, 2) or len(name) > 3):
        advice = f"Did you mean {' or '.join(near)}?" if isinstance(near, list) else ""
        advice = advice or "The calculator has its own functions, and runs no Python."
        return CalculatorError(f"There is no function {name}.", advice, token)
    if name in scope.variables:
        return unusable(token, scope.variables[name])
    variables = [
        key
        for key, value in list(scope.variables.items())
        if isinstance(key, str) and is_usable(value)
    ]
    twins = [key for key in variables if key.lower() == name.lower()] + _case_twins(name)
    if twins:
        cause = f"{name} is no unit, constant or variable: upper and lower case matter in symbols."
    singular = name.removesuffix("s")
    near = [*twins[:2], *_joined_symbols(name), *twins[2:]] or _case_twins(singular)
    if not near and len(name) > 2:
        names = dict.fromkeys((*variables, *unit_names(), *constant_names()))
        near = get_close_matches(name, names, 2, 0.75) or get_close_matches(
            name.lower(), names, 2, 0.7
        )
    if not near:
        return CalculatorError(cause, f"Check the spelling, or define it: {name} = 3 km.", token)
    return CalculatorError(cause, f"Did you mean {' or '.join(map(_glossed, near[:3]))}?", token)


def _case_twins(name: str) -> list[str]:
    constants = [each for each in constant_names() if each.lower() == name.lower()]
    return list(dict.fromkeys((*case_twins(name), *constants)))


def _joined_symbols(name: str) -> list[str]:
    """`kgm` as `kg m`."""
    common = (*"msghKNJWVACFS", "kg", "Pa", "cm", "km", "Hz", "mol")
    return [
        f"{first} {name[len(first) :]}"
        for first in common
        if name.startswith(first) and name[len(first) :] in common
    ]


def _glossed(name: str) -> str:
    unit = unit_named(name)
    long = name if unit is None or len(name) > 3 else long_name(unit)
    return name if long == name else f"{name} ({long})"
