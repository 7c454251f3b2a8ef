"""From a syntax tree to one reading of it, in which each name has one meaning."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from arrayviz.units.calculator.ambiguity import slips, symbols
from arrayviz.units.calculator.ambiguity.choices import Choices, Doubt
from arrayviz.units.calculator.ambiguity.parts import with_parts
from arrayviz.units.calculator.ambiguity.placement import (
    UNIT,
    VALUE,
    YOURS,
    Line,
    Verdict,
    only_units,
    verdict_on,
)
from arrayviz.units.calculator.ambiguity.slashes import grouped, with_dots, with_reciprocals
from arrayviz.units.calculator.errors import inside_function
from arrayviz.units.calculator.evaluation.functions import LOGARITHMIC_UNITS
from arrayviz.units.calculator.names import spellings
from arrayviz.units.calculator.names.scope import Meanings
from arrayviz.units.calculator.records import Mark
from arrayviz.units.calculator.tree import Factor, Node
from arrayviz.units.vocabulary import is_point, step_of, unit_named


class Reader:
    """Reads a line in the way that `choices` says."""

    def __init__(self, line: Line, choices: Choices) -> None:
        self.line = line
        self.choices = choices

    def read(self, node: Node, verdict: Verdict | None = None) -> Node:
        """`verdict`, if given, holds for all the names in the node."""
        if node.kind == "name":
            return self._leaf(node, verdict)
        if node.kind == "chain":
            return self._chain(node.value, verdict)
        if node.kind == "group":
            return replace(self.read(node.children[0], verdict), start=node.start, end=node.end)
        if node.kind == "apply":
            return self._application(node)
        if not node.children:
            return node
        verdicts = [verdict] * len(node.children)
        if node.kind == "conversion":
            verdicts[1] = UNIT
        elif node.kind == "power":
            verdicts[1] = None
            if node.exponent == -1 and node.children[0].kind == "group":
                node = replace(
                    node, children=(with_reciprocals(node.children[0]), node.children[1])
                )
        elif node.kind == "call" and node.text in LOGARITHMIC_UNITS:
            verdicts[0] = UNIT
        return replace(node, children=tuple(map(self.read, node.children, verdicts)))

    def _leaf(self, name: Node, verdict: Verdict | None) -> Node:
        meanings: Meanings = name.value
        contested = meanings.is_value and meanings.unit is not None

        def leaf(kind: str, value: Any, contested: bool = contested) -> Node:
            return Node(kind, name.text, name.start, name.end, (), value, contested)

        if name.text in spellings.EITHER:
            both = (leaf("unit", unit_named(each), True) for each in spellings.EITHER[name.text])
            return self.choices.pick(name, Doubt.EITHER, *both)
        if meanings.variable is not None:
            value, verdict = leaf("variable", meanings.variable), verdict or YOURS
        else:
            value, verdict = leaf("constant", meanings.constant), verdict or VALUE
        if meanings.unit is None or (contested and verdict.doubt is None):
            return value
        unit = leaf("unit", meanings.unit)
        if contested and verdict.doubt is not None:
            options = (unit, value) if verdict.is_unit else (value, unit)
            if self.choices.pick(name, verdict.doubt, *options) is value:
                return value
        if second := spellings.SECOND_MEANINGS.get(name.text):
            other = leaf("unit", unit_named(second), True)
            return self.choices.pick(name, Doubt.SURELY, unit, other)
        return unit

    def _chain(self, factors: Sequence[Factor], verdict: Verdict | None) -> Node:
        factors = with_parts(with_dots(factors), self.choices)
        done: list[Factor] = []
        for i in range(len(factors)):
            for factor in symbols.by_neighbours(done, factors, i, self.choices):
                node, rest = factor.node, factors[i + 1 :]
                if factor.operator == "/" and done[-1].node.literal == 1 and node.kind == "group":
                    node = with_reciprocals(node)
                if node.kind == "list" and len(node.children) == 1 and only_units(node.children[0]):
                    unit = self.read(replace(node, kind="group"), UNIT)
                    node = symbols.in_square_brackets(unit, done, self.choices)
                else:
                    node = self.read(node, verdict or verdict_on(done, [factor, *rest], self.line))
                done.append(factor._replace(node=node))
            if verdict is not UNIT:
                slips.refuse_missing_variable(done, factors[i + 1 :], factors)
        slips.refuse_stray_factors(done)
        return grouped(_with_steps(symbols.with_angstrom(done)), self.choices)

    def _application(self, call: Node) -> Node:
        """The last child is the body of the function, whose places are in another text."""
        *arguments, body = call.children
        arguments = [self.read(argument) for argument in arguments]
        forks, first = self.choices.forks, len(self.choices.forks)
        with inside_function(call.text, call):
            body = Reader(Line(is_formula=True, datum=None), self.choices).read(body)
        place = Mark(call.start, call.end)
        forks[first:] = [fork._replace(place=place) for fork in forks[first:]]
        return replace(call, children=(*arguments, body))


def _with_steps(factors: list[Factor]) -> list[Factor]:
    """In °C/min or J/(kg °C), a degree is a step."""

    def stepped(node: Node) -> Node:
        if node.kind == "unit":
            return replace(node, value=step_of(node.value))
        return replace(node, children=tuple(map(stepped, node.children)))

    for i, factor in enumerate(factors):
        node = factor.node
        if node.base.kind != "unit" or not is_point(node.base.value):
            continue
        after_unit = i > 0 and factors[i - 1].node.is_unit
        before_unit = i + 1 < len(factors) and factors[i + 1].node.is_unit
        if after_unit or before_unit or factor.operator == "/" or node.kind == "power":
            factors[i] = factor._replace(node=stepped(node))
    return factors
