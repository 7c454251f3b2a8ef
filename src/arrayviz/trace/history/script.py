"""An expression made ready for a rehearsal: it no longer refers to any array of the user's."""

import ast
from collections.abc import Collection
from typing import Any, NamedTuple

from arrayviz.trace.expression import Expression
from arrayviz.trace.history.functions import Callee, Route, callee_of
from arrayviz.trace.history.stand_ins import StandIns


class Script(NamedTuple):
    expression: Expression
    # The value of each lookup, with stand-ins for its arrays.
    known: dict[ast.AST, Any]
    # What each lookup that is called is.
    callees: dict[ast.AST, Callee]
    stand_ins: StandIns

    @property
    def needs_jax(self) -> bool:
        packages = {each.package for each in self.callees.values()}
        return bool(self.stand_ins.jax_inputs) or "jax" in packages

    def key(self) -> str:
        """Equal for scripts with the same outcome. Empty if the outcome must not be kept."""
        # The program of a jitted function holds the arrays that it has captured.
        if any(each.route is Route.JITTED for each in self.callees.values()):
            return ""
        parts = (
            str(id(value)) if node in self.callees else self.stand_ins.signature(value)
            for node, value in self.known.items()
        )
        return "\n".join([self.expression.text, *parts])


def script_of(
    expression: Expression, found: dict[ast.AST, Any], called: Collection[ast.expr]
) -> Script:
    """Refuses, with `OutOfReach`, any value that an operation could call back through."""
    script = Script(expression, {}, {}, StandIns())
    for node, value in found.items():
        assert isinstance(node, ast.expr)
        if node in called and (callee := callee_of(value)):
            script.known[node], script.callees[node] = value, callee
            if isinstance(node, ast.Attribute):
                # The evaluator asks for the `np` of `np.sqrt`, in case it is an array.
                script.known[node.value] = None
        else:
            script.known[node] = script.stand_ins.replaced(value, expression.source_of(node))
    return script
