"""The nodes of a parsed line."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from arrayviz.units.calculator.errors import DEEPEST_TREE, CalculatorError


@dataclass(slots=True, eq=False)
class Node:
    """`text` is a name or an operator.

    The grammar makes `name`, `chain` and `group` nodes. A reading has none: it has `unit`,
    `constant` and `variable` leaves, joined by `binary` nodes.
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
            return float(self.value)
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
            return self.text in ("", "*", "/") and all(child.is_unit for child in self.children)
        if self.kind == "call":
            return self.text in ("mag", "dex", "dB")
        return self.children[0].is_unit if self.kind == "power" else self.kind == "unit"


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
