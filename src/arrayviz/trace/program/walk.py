"""From a jaxpr to its equations."""

import math
import sys
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import count, takewhile
from numbers import Integral
from types import CodeType
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from jax.extend.core import DropVar, Literal

from arrayviz.jaxprs import compat
from arrayviz.jaxprs.primitives import CALLBACKS, CALLS, COLLECTIVES, ELEMENTWISE
from arrayviz.source import Author, SourceSpan, author_of, is_jax_file, nearer, user_span
from arrayviz.trace.expression import BadArgument
from arrayviz.trace.program.equations import Body, Constant, Equation, Frame, Role, Value

if TYPE_CHECKING:
    from arrayviz.trace.program.quantities import Units

MAX_EQUATIONS = 300_000
_ROLES: dict[str, Role] = {
    **dict.fromkeys(COLLECTIVES, "collective"),
    **dict.fromkeys(CALLBACKS, "callback"),
    "convert_unit": "unit conversion",
}
_CASTING_FUNCTIONS = {"astype", "_astype", "convert_element_type", "asarray", "array"}
# JAX's frames for a method of a tracer and for `jnp.float32(x)`, which lead to one of the above.
_FORWARDERS = {"meth", "__call__"}
_BODY_LABELS = {"cond_jaxpr": "condition", "body_jaxpr": "body"}


class _Place(NamedTuple):
    """Where an equation comes from. `is_own` is false if `span` is that of an enclosing call."""

    span: SourceSpan | None = None
    stack: tuple[Frame, ...] = ()
    is_own: bool = False
    converts_a_unit: bool = False


class _Type(NamedTuple):
    dtype: str
    shape: tuple[int, ...]
    weak: bool
    nbytes: int


_NOWHERE = _Place()


class Walk:
    """Reads one program. Variables are numbered through all its nested bodies."""

    def __init__(self) -> None:
        self.constants: list[Constant] = []
        # Each variable is at the index of its number.
        self.values = [Value("", "token", (), False)]
        self.is_symbolic = False
        self._numbers = count(1)
        self._given_names: set[str] = set()
        self._count = 0
        # By id, since hashing a type is slow. The jaxpr keeps them all alive.
        self._types: dict[int, _Type] = {}
        self._literals: dict[tuple[int, bytes], Value] = {}
        # By the id of the enclosing call's place, and then by JAX's traceback.
        self._places: dict[int, dict[Any, _Place]] = {}

    def body(
        self,
        jaxpr: Any,
        inputs: tuple[Value, ...],
        label: str = "",
        outer: _Place = _NOWHERE,
        backward: bool = False,
        cached: bool = False,
        units: "Units | None" = None,
    ) -> Body:
        """The inputs get new names unless they are given. `outer` is the enclosing call's place.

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
        places = self._places.setdefault(id(outer), {})
        equations = []
        for position, equation in enumerate(jaxpr.eqns):
            info = equation.source_info
            traceback = None if cached else info.traceback
            if (place := places.get(traceback)) is None:
                place = places[traceback] = _place(() if cached else compat.frames(info), outer)
            equations.append(
                self._equation(equation, scope, place, backward, cached, units, position)
            )
        return Body(label, inputs, tuple(equations), self._read(jaxpr.outvars, scope))

    def _equation(
        self,
        equation: Any,
        scope: dict[Any, Value],
        place: _Place,
        backward: bool,
        cached: bool,
        units: "Units | None",
        position: int,
    ) -> Equation:
        primitive, params, info = equation.primitive.name, equation.params, equation.source_info
        backward = backward or compat.in_backward_pass(info)
        inputs = self._read(equation.invars, scope)
        bodies: tuple[Body, ...] = ()
        if primitive not in ELEMENTWISE and (nested := compat.sub_jaxprs(params)):
            passed = inputs if primitive in CALLS else ()
            bodies = tuple(
                self.body(
                    each.jaxpr,
                    passed,
                    _label(each),
                    place,
                    backward,
                    is_cached(primitive, each.jaxpr, cached),
                    units and units.inside(position, index),
                )
                for index, each in enumerate(nested)
            )
        outputs: tuple[Value, ...] = ()
        for variable in equation.outvars:
            scope[variable] = value = self.define(variable, units)
            outputs += (value,)
        role = _ROLES.get(primitive)
        if primitive == "convert_element_type" and inputs[0].dtype != outputs[0].dtype:
            role = cast_role(info) if place.is_own else "implicit cast"
            if role == "implicit cast" and _is_routine(inputs[0], outputs[0]):
                role = None
        elif primitive in ("mul", "div") and inputs[1].literal and place.converts_a_unit:
            role = "unit conversion"
        elif primitive == "dot_general" and inputs[0].dtype != inputs[1].dtype:
            # A matrix product promotes its operands with no equation to say so.
            role = "implicit cast"
        return Equation(
            primitive, inputs, outputs, place.span, role, backward, params, bodies, place.stack
        )

    def _type(self, aval: Any) -> _Type:
        if (known := self._types.get(id(aval))) is None:
            # Tokens have neither a dtype nor a shape.
            dtype, shape = getattr(aval, "dtype", "token"), tuple(getattr(aval, "shape", ()))
            is_concrete = all(isinstance(length, Integral) for length in shape)
            self.is_symbolic |= not is_concrete
            nbytes = int(math.prod(shape)) * getattr(dtype, "itemsize", 0) if is_concrete else 0
            weak = getattr(aval, "weak_type", False)
            known = self._types[id(aval)] = _Type(_dtype_name(dtype), shape, weak, nbytes)
        return known

    def define(self, variable: Any, units: "Units | None" = None, name: str = "") -> Value:
        if name:
            self._given_names.add(name)
        elif type(variable) is DropVar:
            name = "_"
        else:
            # An argument can be called `v1`.
            while (name := f"v{next(self._numbers)}") in self._given_names:
                pass
        dtype, shape, weak, nbytes = self._type(variable.aval)
        unit = units.of(variable) if units else None
        value = Value(name, dtype, shape, weak, unit, False, len(self.values), nbytes)
        self.values.append(value)
        return value

    def _constant(self, variable: Any) -> Value:
        value = self.define(variable, name=f"const{len(self.constants) + 1}")
        self.constants.append(Constant(value, value.nbytes))
        return value

    def _read(self, atoms: Sequence[Any], scope: dict[Any, Value]) -> tuple[Value, ...]:
        return tuple(
            [self._literal(atom) if type(atom) is Literal else scope[atom] for atom in atoms]
        )

    def _literal(self, literal: Any) -> Value:
        dtype, shape, weak, _ = self._type(literal.aval)
        if shape:
            return self._constant(literal)
        array = np.asarray(literal.val)
        key = id(literal.aval), array.tobytes()
        if (known := self._literals.get(key)) is None:
            number = array.item()
            text = f"{number:.7g}" if isinstance(number, float) else str(number)
            text += ".0" * (isinstance(number, float) and text.lstrip("-").isdigit())
            known = self._literals[key] = Value(text, dtype, shape, weak, None, True)
        return known


# NumPy works out the name of a dtype anew each time, in Python.
_dtype_name = cache(str)


def _place(raw_frames: Iterable[tuple[CodeType, int]], outer: _Place) -> _Place:
    """JAX cuts the stacks inside a body at the body's function, so `outer` gives the rest."""
    frames = list(raw_frames)
    own = user_span(frames)
    span = nearer(own, outer.span) if outer.span else own
    stack = []
    for code, offset in frames:
        author = author_of(code.co_filename)
        if author is Author.EXAMINER:
            break
        if author is not Author.MACHINERY and (at := user_span([(code, offset)])):
            stack.append(Frame(code.co_qualname, at))
    whole = (*outer.stack, *reversed(stack)) if stack else outer.stack
    return _Place(span, whole, span is own, _converts_a_unit(frames))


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


def _converts_a_unit(frames: Sequence[tuple[CodeType, int]]) -> bool:
    """Quantities apply every factor of their own through one method."""
    units = sys.modules.get("arrayviz.backends.jax")
    applies = units and units.Jax.multiply.__code__
    return bool(applies) and any(code is applies for code, _ in frames)


def _is_routine(operand: Value, result: Value) -> bool:
    """Whether a cast only gives a dtype to a Python number, or a branch number to a condition."""
    is_condition = (operand.dtype, result.dtype) == ("bool", "int32")
    return not operand.shape and (operand.weak or is_condition)


def _label(body: compat.SubJaxpr) -> str:
    if body.branch is None:
        return _BODY_LABELS.get(body.param, "")
    return f"{'branch' if body.param == 'branches' else 'part'} {body.branch}"
