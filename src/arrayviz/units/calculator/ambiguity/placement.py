"""What its place in a product says about a name that collides.

A name that follows a number or a unit is a unit. A name in a formula is a variable, or else a
constant. Where its place does not tell, `Choices` has both tried.
"""

from collections.abc import Sequence
from enum import Enum, auto

from arrayviz.units.calculator.errors import CalculatorError
from arrayviz.units.calculator.names import catalogue
from arrayviz.units.calculator.names.scope import Meanings
from arrayviz.units.calculator.tree import Factor, Node

# Symbols that are more often a variable than a part of a compound unit.
_SELDOM_UNITS = frozenset("abdtkuBCDFGHPRST")
# Constants under a name that is not astropy's, which give way to the unit more readily.
_INFORMAL = ("g", "kB")
# After another unit these are as likely to be the constant: `1 keV/kB`, `8 kpc/G`.
_SELDOM_IN_COMPOUNDS = frozenset({"G", "R", "kB"})
FOR_K = "Write K for kelvin, e3 for a thousand, k_B or kayser."


class Place(Enum):
    UNIT = auto()
    VALUE = auto()
    OPEN = auto()


def meanings_of(node: Node) -> Meanings:
    return node.base.value if node.base.kind == "name" else Meanings()  # type: ignore[no-any-return]


def only_units(node: Node) -> bool:
    """Whether everything in it could be a unit."""
    node = node.base
    if node.kind in ("group", "chain"):
        return all(map(only_units, node.children))
    return meanings_of(node).unit is not None


def is_plain_unit(node: Node) -> bool:
    """Whether it is a unit, and nothing that a formula would have."""
    if node.base.kind in ("group", "chain"):
        return only_units(node) and any(map(is_plain_unit, node.base.children))
    meanings = meanings_of(node)
    is_body = node.base.text in catalogue.BODIES
    return meanings.unit is not None and not meanings.is_value and not is_body


def _is_plain_value(node: Node) -> bool:
    return node.base.text in catalogue.BODIES or not (only_units(node) or node.is_numeric)


def place_of(done: Sequence[Factor], rest: Sequence[Factor]) -> Place | None:
    """Where the first of `rest` stands, after the factors that are `done`."""
    factor, before = rest[0], done[-1].node if done else None
    name, meanings = factor.node.base.text, meanings_of(factor.node)
    after_unit = before is not None and before.is_unit
    after_number = before is not None and before.is_numeric
    if factor.node.base.kind == "group":
        inner = factor.node.base.children[0]
        if not only_units(inner) or len(inner.children) < 2 or inner.kind != "chain":
            return None
        names = {each.base.text for each in inner.children}
        if names & catalogue.BODIES:
            return None
        if (after_unit or after_number) and factor.operator == "/":
            if names & _SELDOM_IN_COMPOUNDS:
                return Place.OPEN
            named = any(meanings_of(each).variable is not None for each in inner.children)
            return Place.UNIT if (after_unit and is_plain_unit(inner)) or not named else Place.OPEN
        return Place.OPEN if (after_unit or after_number) and not factor.operator else None
    if meanings.unit is None or not meanings.is_value:
        return None
    run = []
    for later in rest[1:]:
        if not later.is_joined or later.node.is_numeric:
            break
        run.append(later)
    is_variable = meanings.variable is not None
    informal = name in _INFORMAL and not is_variable
    joined = Place.OPEN if is_variable and name in _SELDOM_UNITS else Place.UNIT
    has_unit = any(is_plain_unit(later.node) for later in run)

    if name == "G" and any(f.node.base.text in catalogue.BODIES for f in (*done, *rest)):
        return Place.VALUE
    if before and after_unit:
        if name in _SELDOM_IN_COMPOUNDS or (
            name == "h" and before.base.text.endswith(("eV", "Hz"))
        ):
            return Place.OPEN
        if factor.is_joined:
            # Nobody means kilogram grams by `70 kg g`.
            same_kind = before.kind == "unit" and before.value.is_equivalent(meanings.unit)
            repeats = same_kind and (is_variable or (informal and not factor.operator))
            return Place.OPEN if repeats else joined
        if factor.operator == "/":
            return Place.UNIT if informal else Place.OPEN
        return Place.VALUE if factor.spaced and (is_variable or informal) else Place.OPEN
    if after_number and not factor.operator:
        if run and not run[0].operator and _is_plain_value(run[0].node):
            return Place.OPEN if informal else Place.VALUE
        if has_unit:
            return joined
        if name == "k" and not is_variable:
            raise CalculatorError("k alone is no unit here.", FOR_K, factor.node)
        if name == "R" or any(meanings_of(f.node).variable is not None for f in (factor, *run)):
            return Place.OPEN
        in_formula = any(_is_plain_value(later.node) for later in rest[1:])
        return Place.OPEN if in_formula and not informal else Place.UNIT
    if is_variable:
        # A unit may follow a bare array, as it follows a number.
        array = (
            before.value if before and before.kind == "variable" and not factor.operator else None
        )
        return (
            Place.OPEN
            if getattr(array, "shape", ()) and not hasattr(array, "unit")
            else Place.VALUE
        )
    if has_unit and not any(_is_plain_value(later.node) for later in run):
        return Place.UNIT if informal else Place.OPEN
    if after_number and len(done) == len(rest) == 1:
        return Place.UNIT if factor.is_joined else Place.OPEN
    ends_run = before is not None and not factor.operator and not run
    return Place.OPEN if ends_run and before and before.base.kind != "constant" else Place.VALUE
