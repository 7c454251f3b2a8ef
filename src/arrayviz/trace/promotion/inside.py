"""What JAX does to dtypes inside a function, seen while the function runs."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import numpy as np

from arrayviz.arrays.records import Values
from arrayviz.arrays.walk import walk
from arrayviz.jaxprs import compat
from arrayviz.jaxprs.primitives import CALLS
from arrayviz.source import SourceSpan, nearer, user_span
from arrayviz.trace.expression import InputError
from arrayviz.trace.nnx import unseen_by_flax
from arrayviz.trace.program import TraceError, explain
from arrayviz.trace.program.equations import Body, Equation, Value
from arrayviz.trace.program.walk import Walk, cast_role, is_cached
from arrayviz.trace.promotion.calls import Call
from arrayviz.trace.promotion.casts import casts_in
from arrayviz.trace.promotion.conversions import conversion_hazard
from arrayviz.trace.promotion.dtypes import WITHOUT_X64
from arrayviz.trace.promotion.families import SYNONYMS, WITHOUT_POLES
from arrayviz.trace.promotion.hazards import blamed_on_x64, with_x64_advice
from arrayviz.trace.promotion.operands import Term, host_values, operand_of
from arrayviz.trace.promotion.operation import Operation
from arrayviz.trace.promotion.records import Hazard, Operand, Step
from arrayviz.trace.promotion.results import result_hazard

# Operations that can be checked from their operands alone, with no need of an axis.
_CHECKED = WITHOUT_POLES | {"divide", "power", "square", "exp", "dot"}
_COMPILED = "Arithmetic in compiled code was not checked. Under jax.disable_jit() it is."
_UNTRACED = (
    "Its casts were not checked: it sets a mesh, so it cannot be watched, and did not trace."
)
_TOO_LONG = "The casts of a compiled function were not checked: it is too large to read."


class _Suspect(NamedTuple):
    """A 64-bit argument that would be harmed if JAX took it as it is."""

    operand: Operand
    narrowed: Values
    hazard: Hazard


class Inside:
    """Collects a step for each distinct cast or fault at each place."""

    def __init__(self, call: Call) -> None:
        self._call = call
        self.notes: tuple[str, ...] = ()
        self.has_seen_any = False
        self._steps: dict[tuple[Any, ...], Step] = {}
        self._bodies: dict[Any, Body] = {}
        owner = getattr(call.function, "__self__", call.function)
        found = walk([owner, *call.args, *call.kwargs.values()]).found
        terms = (Term(operand, each) for _, each in found if (operand := operand_of(each)))
        self._suspects = [suspect for term in terms if (suspect := _suspect(term))]

    @property
    def steps(self) -> list[Step]:
        return list(self._steps.values())

    @contextmanager
    def watching(self) -> Iterator[None]:
        call = self._call
        if "set_mesh" not in getattr(getattr(call.function, "__code__", None), "co_names", ()):
            with unseen_by_flax(compat.watching(self._watch)):
                yield
            return
        # `jax.set_mesh` insists on JAX's own trace, so the function is traced for its casts.
        self.has_seen_any = True
        try:
            self._read(explain(call.function, *call.args, **call.kwargs).body, {}, None, False)
        except (TraceError, InputError):
            self._note(_UNTRACED)
        yield

    def _watch(
        self, primitive: Any, args: Sequence[Any], params: Mapping[str, Any], info: Any, result: Any
    ) -> None:
        self.has_seen_any = True
        span, backward = user_span(compat.frames(info)), compat.in_backward_pass(info)
        self._check_narrowing(args, span)
        before = len(self._steps)
        if primitive.name == "convert_element_type":
            operand, cast = _value(args[0]), _value(result)
            equation = Equation(
                primitive.name, (operand,), (cast,), span, cast_role(info), backward, params, ()
            )
            self._read(Body("", (operand,), (equation,), ()), {operand: args[0]}, span, backward)
        for _, _, jaxpr in compat.sub_jaxprs(params):
            if jaxpr not in self._bodies:
                cached = is_cached(primitive.name, jaxpr)
                self._bodies[jaxpr] = Body("", (), (), ())
                if not is_cached(primitive.name, jaxpr, True):
                    self._note(_COMPILED)
                try:
                    self._bodies[jaxpr] = Walk().body(jaxpr, (), cached=cached)
                except InputError:
                    self._note(_TOO_LONG)
            body = self._bodies[jaxpr]
            known = zip(body.inputs, args, strict=False)
            self._read(body, dict(known if primitive.name in CALLS else ()), span, backward)
        # A result that is wrong because a cast was is not reported again.
        if not any(step.hazards for step in self.steps[before:]):
            self._check_result(primitive.name, args, params, result, span)

    def _note(self, note: str) -> None:
        self.notes += (note,) * (note not in self.notes)

    def _read(
        self, body: Body, known: dict[Value, Any], outer: SourceSpan | None, backward: bool
    ) -> None:
        for equation, step in casts_in(body, known):
            span = nearer(equation.span, outer)
            if equation.role == "explicit cast" and span is not equation.span:
                step = replace(step, reason="Implicit cast, by a library.")
            if backward or equation.backward:
                step = replace(step, reason="The backward pass undoes a cast made on this line.")
            if span:
                self._add(step, span)

    def _add(self, step: Step, span: SourceSpan | None) -> None:
        key = (span, step.operands[0].dtype, step.dtype, step.reason)
        if key not in self._steps or (step.hazards and not self._steps[key].hazards):
            # With no frame of its own, it happened as the arguments went into a compiled function.
            self._steps[key] = replace(step, source=span.text if span else "argument", span=span)

    def _check_narrowing(self, args: Sequence[Any], span: SourceSpan | None) -> None:
        """JAX narrows an array before any primitive sees it, so it is recognised by its values."""
        for suspect in list(self._suspects):
            operand, narrowed, hazard = suspect
            operands = (each for each in args if np.shape(each) == narrowed.shape)
            if any(_is_copy(each, narrowed) for each in operands):
                result = replace(operand, library="jax", dtype=narrowed.dtype.name)
                reason = "Implicit cast, on the way into JAX."
                self._add(Step("", (operand,), result, reason, (hazard,)), span)
                self._suspects = [each for each in self._suspects if each is not suspect]

    def _check_result(
        self, name: str, args: Sequence[Any], params: Any, result: Any, span: SourceSpan | None
    ) -> None:
        if name == "integer_pow":
            name, args = "power", [*args, params["y"]]
        elif name == "jit" and is_cached(name, params["jaxpr"]) and len(result) == 1:
            name, result = params["name"].lstrip("_").removeprefix("reduce_"), result[0]
        if (name := SYNONYMS.get(name, name)) not in _CHECKED:
            return
        *terms, outcome = (
            Term(operand, each) for each in (*args, result) if (operand := operand_of(each))
        )
        with np.errstate(all="ignore"):
            hazard = result_hazard(Operation(name, terms, outcome))
        if hazard and hazard.kind != "underflow" and span:
            hazard = hazard if jax.enable_x64.value else with_x64_advice(hazard)
            operands = tuple(term.operand for term in terms)
            reason = f"{name} works in {outcome.operand.dtype}."
            self._add(Step("", operands, outcome.operand, reason, (hazard,)), span)


def _value(array: Any) -> Value:
    aval = jax.typeof(array)
    return Value("", str(aval.dtype), aval.shape, aval.weak_type)


def _suspect(term: Term) -> _Suspect | None:
    operand = term.operand
    if operand.library != "numpy" or operand.dtype not in WITHOUT_X64 or jax.enable_x64.value:
        return None
    if (values := host_values(term.value, operand)) is None:
        return None
    narrow = WITHOUT_X64[operand.dtype]
    with np.errstate(all="ignore"):
        hazard = conversion_hazard(values, narrow)
        return _Suspect(operand, values.astype(narrow), blamed_on_x64(hazard)) if hazard else None


def _is_copy(array: Any, values: Values) -> bool:
    operand = operand_of(array)
    found = host_values(array, operand) if operand and operand.dtype == values.dtype.name else None
    return found is not None and np.array_equal(found, values, equal_nan=True)
