"""The nodes of a parsed line."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from arrayviz.units.calculator.constants import is_body
from arrayviz.units.calculator.errors import DEEPEST_TREE, CalculatorError


class Measured(float):
    """A number that was typed with an uncertainty."""

    error: float
    source: Hashable

    def __new__(cls, value: float, error: float, source: Hashable = None) -> Self:
        number = super().__new__(cls, value)
        number.error, number.source = error, source
        return number

    def __mul__(self, factor: float) -> "Measured":
        return Measured(float(self) * factor, self.error * factor, self.source)


@dataclass(slots=True, eq=False)
class Node:
    """`text` is a name or an operator.

    The grammar makes `name`, `chain` and `group` nodes. A reading has none: it has `unit`,
    `constant` and `variable` leaves, joined by `binary` nodes. An `apply` node calls a function of
    the user's: its children are the arguments and then the body.
    """

    kind: str
    text: str
    start: int
    end: int
    children: tuple["Node", ...] = ()
    value: Any = None
    # Whether the name of this leaf has another meaning too.
    contested: bool = False
    depth: int = field(init=False)

    def __post_init__(self) -> None:
        self.depth = 1 + max([child.depth for child in self.children], default=0)
        if self.depth > DEEPEST_TREE:
            cause = f"The expression is nested more than {DEEPEST_TREE} operations deep."
            raise CalculatorError(cause, "Split it over several lines.", self)

    def walk(self) -> Iterator["Node"]:
        pending = [self]
        while pending:
            node = pending.pop()
            yield node
            pending += reversed(node.children)

    def factors(self, power: float = 1) -> Iterator[tuple["Node", float]]:
        """The factors of a product, each with its power."""
        if self.is_product:
            yield from self.children[0].factors(power)
            yield from self.children[1].factors(-power if self.text == "/" else power)
        elif self.kind == "unary" or (self.kind == "power" and self.exponent is not None):
            yield from self.children[0].factors(power * (self.exponent or 1))
        else:
            yield self, power

    @property
    def base(self) -> "Node":
        """The node without its sign and exponent."""
        node = self
        while node.kind in ("power", "unary"):
            node = node.children[0]
        return node

    @property
    def exponent(self) -> float | None:
        """1 if it has none, and None if it is not a plain number."""
        return self.children[1].literal if self.kind == "power" else 1

    @property
    def literal(self) -> float | None:
        if self.kind == "number":
            return None if isinstance(self.value, Measured) else float(self.value)
        if self.kind not in ("unary", "group", "chain") or len(self.children) != 1:
            return None
        inner = self.children[0].literal
        return -inner if inner is not None and self.text == "-" else inner

    @property
    def is_numeric(self) -> bool:
        """Whether it is made of numbers alone."""
        return all(node.children or node.kind == "number" for node in self.walk())

    @property
    def is_unit(self) -> bool:
        """Whether it is made of units alone."""
        if self.kind == "binary":
            return self.is_product and all(child.is_unit for child in self.children)
        if self.kind == "call":
            return self.text in ("mag", "dex", "dB")
        return self.children[0].is_unit if self.kind == "power" else self.kind == "unit"

    @property
    def is_product(self) -> bool:
        return self.kind == "binary" and self.text in ("", "*", "/")

    @property
    def is_as_typed(self) -> bool:
        """Whether it names its own unit: a conversion, a variable, or one number and units."""
        node = self
        if node.kind in ("conversion", "variable", "constant", "index"):
            return True
        while node.kind == "unary" or node.text == "±" or node.is_product:
            last = node.children[-1]
            if node.is_product and not last.is_unit:
                break
            if node.text == "/" and is_body(last.base.value):
                return False
            node = node.children[0]
        return node.is_unit or node.is_numeric


class Factor(NamedTuple):
    """One link of a product: the operator before it, "" for none, and whether spaces set it off."""

    operator: str
    spaced: bool
    node: Node

    @property
    def is_joined(self) -> bool:
        """Whether it continues a run such as `kg m/s`."""
        return self.operator == "" or (self.operator == "/" and not self.spaced)


def binary(operator: str, left: Node, right: Node) -> Node:
    return Node("binary", operator, left.start, right.end, (left, right))
