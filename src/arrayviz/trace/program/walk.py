"""From a jaxpr to its equations."""

import math
import sys
from collections.abc import Sequence
from itertools import count, takewhile
from typing import TYPE_CHECKING, Any

import numpy as np
from jax.extend.core import DropVar, Literal

from arrayviz.jaxprs import compat
from arrayviz.jaxprs.primitives import CALLS
from arrayviz.source import Author, SourceSpan, author_of, is_jax_file, nearer, user_span
from arrayviz.trace.expression import BadArgument
from arrayviz.trace.program.equations import Body, Constant, Equation, Role, Value

if TYPE_CHECKING:
    from arrayviz.trace.program.quantities import Units

MAX_EQUATIONS = 300_000
_COLLECTIVES = """
    all_gather all_gather_invariant all_gather_reduced all_to_all pbroadcast pgather pmax pmin
    ppermute precv psend psum psum2 psum_invariant ragged_all_to_all reduce_scatter
    unreduced_psum unreduced_reduce_scatter
"""
_CALLBACKS = "buffer_callback debug_callback debug_print io_callback pure_callback"
_ROLES: dict[str, Role] = {
    **dict.fromkeys(_COLLECTIVES.split(), "collective"),
    **dict.fromkeys(_CALLBACKS.split(), "callback"),
    "convert_unit": "unit conversion",
}
_CASTING_FUNCTIONS = {"astype", "_astype", "convert_element_type", "asarray", "array"}
# JAX's frames for a method of a tracer and for `jnp.float32(x)`, which lead to one of the above.
_FORWARDERS = {"meth", "__call__"}
_BODY_LABELS = {"cond_jaxpr": "condition", "body_jaxpr": "body"}


class Walk:
    """Reads one program. Variables are numbered through all its nested bodies."""

    def __init__(self) -> None:
        self.constants: list[Constant] = []
        self._numbers = count(1)
        self._count = 0
        # By id, since hashing a type is slow. The jaxpr keeps them all alive.
        self._types: dict[int, tuple[str, tuple[int, ...], bool]] = {}

    def body(
        self,
        jaxpr: Any,
        inputs: tuple[Value, ...],
        label: str = "",
        span: SourceSpan | None = None,
        backward: bool = False,
        cached: bool = False,
        units: "Units | None" = None,
    ) -> Body:
        """The inputs get new names unless they are given. `span` is that of the enclosing call.

        JAX traces its own jitted functions once for everyone, so the frames in such a `cached`
        body can be an earlier caller's.
        """
        jaxpr = compat.opened(jaxpr)
        self._count += len(jaxpr.eqns)
        if self._count > MAX_EQUATIONS:
            # Functions that each call the next one twice are small in JAX, and endless here.
            raise BadArgument(
                f"With every call expanded, there are over {MAX_EQUATIONS:,} equations."
            )
        scope = {variable: self._constant(variable) for variable in jaxpr.constvars}
        if len(inputs) != len(jaxpr.invars):
            inputs = tuple(self.define(variable, units) for variable in jaxpr.invars)
        scope.update(zip(jaxpr.invars, inputs, strict=True))
        equations = [
            self._equation(each, scope, span, backward, cached, units, position)
            for position, each in enumerate(jaxpr.eqns)
        ]
        return Body(label, inputs, tuple(equations), self._read(jaxpr.outvars, scope))

    def _equation(
        self,
        equation: Any,
        scope: dict[Any, Value],
        outer: SourceSpan | None,
        backward: bool,
        cached: bool,
        units: "Units | None",
        position: int,
    ) -> Equation:
        primitive, params, info = equation.primitive.name, equation.params, equation.source_info
        own = None if cached else user_span(compat.frames(info))
        span = nearer(own, outer) if outer else own
        backward = backward or compat.in_backward_pass(info)
        inputs = self._read(equation.invars, scope)
        bodies: tuple[Body, ...] = ()
        if params and (nested := compat.sub_jaxprs(params)):
            passed = inputs if primitive in CALLS else ()
            bodies = tuple(
                self.body(
                    each.jaxpr,
                    passed,
                    _label(each),
                    span,
                    backward,
                    is_cached(primitive, each.jaxpr, cached),
                    units and units.inside(position, index),
                )
                for index, each in enumerate(nested)
            )
        outputs = tuple([self.define(variable, units) for variable in equation.outvars])
        scope.update(zip(equation.outvars, outputs, strict=True))
        role = _ROLES.get(primitive)
        if primitive == "convert_element_type" and inputs[0].dtype != outputs[0].dtype:
            role = cast_role(info) if span is own else "implicit cast"
            if role == "implicit cast" and _is_routine(inputs[0], outputs[0]):
                role = None
        elif primitive in ("mul", "div") and inputs[1].literal and _converts_a_unit(info):
            role = "unit conversion"
        elif primitive == "dot_general" and inputs[0].dtype != inputs[1].dtype:
            # A matrix product promotes its operands with no equation to say so.
            role = "implicit cast"
        return Equation(primitive, inputs, outputs, span, role, backward, params, bodies)

    def _type(self, aval: Any) -> tuple[str, tuple[int, ...], bool]:
        if (known := self._types.get(id(aval))) is None:
            # Tokens have neither a dtype nor a shape.
            known = self._types[id(aval)] = (
                str(getattr(aval, "dtype", "token")),
                tuple(getattr(aval, "shape", ())),
                getattr(aval, "weak_type", False),
            )
        return known

    def define(self, variable: Any, units: "Units | None" = None, name: str = "") -> Value:
        name = name or ("_" if isinstance(variable, DropVar) else f"v{next(self._numbers)}")
        return Value(name, *self._type(variable.aval), units.of(variable) if units else None)

    def _constant(self, variable: Any) -> Value:
        aval = variable.aval
        value = Value(f"const{len(self.constants) + 1}", *self._type(aval))
        self.constants.append(Constant(value, math.prod(aval.shape) * aval.dtype.itemsize))
        return value

    def _read(self, atoms: Sequence[Any], scope: dict[Any, Value]) -> tuple[Value, ...]:
        return tuple(
            [self._literal(atom) if isinstance(atom, Literal) else scope[atom] for atom in atoms]
        )

    def _literal(self, literal: Any) -> Value:
        dtype, shape, weak = self._type(literal.aval)
        if shape:
            return self._constant(literal)
        number = np.asarray(literal.val).item()
        text = f"{number:.7g}" if isinstance(number, float) else str(number)
        is_whole_float = isinstance(number, float) and text.lstrip("-").isdigit()
        return Value(text + ".0" * is_whole_float, dtype, shape, weak, None, True)


def is_cached(primitive: str, body: Any, inside_cached: bool = False) -> bool:
    return (inside_cached or primitive == "jit") and is_jax_file(compat.function_file(body))


def cast_role(source_info: Any) -> Role:
    """A cast is explicit if the line that it is shown at called one of JAX's casting functions."""
    codes = [code for code, _ in compat.frames(source_info)]
    shown = user_span(compat.frames(source_info))
    inside = list(takewhile(lambda code: author_of(code.co_filename) is Author.MACHINERY, codes))
    if shown is None or codes[len(inside)].co_filename != shown.file:
        return "implicit cast"
    called = [code.co_name for code in reversed(inside)]
    name = next((name for name in called if name not in _FORWARDERS), None)
    return "explicit cast" if name in _CASTING_FUNCTIONS else "implicit cast"


def _converts_a_unit(source_info: Any) -> bool:
    """Quantities apply every factor of their own through one method."""
    units = sys.modules.get("arrayviz.backends.jax")
    applies = units and units.Jax.multiply.__code__
    return bool(applies) and any(code is applies for code, _ in compat.frames(source_info))


def _is_routine(operand: Value, result: Value) -> bool:
    """Whether a cast only gives a dtype to a Python number, or a branch number to a condition."""
    is_condition = (operand.dtype, result.dtype) == ("bool", "int32")
    return not operand.shape and (operand.weak or is_condition)


def _label(body: compat.SubJaxpr) -> str:
    if body.branch is None:
        return _BODY_LABELS.get(body.param, "")
    return f"{'branch' if body.param == 'branches' else 'part'} {body.branch}"
