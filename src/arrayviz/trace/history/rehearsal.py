"""The evaluator of `%promote`, on stand-ins."""

import ast
import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from arrayviz.arrays.records import Values
from arrayviz.backends.recognition import package_of
from arrayviz.trace.history.functions import HOST_ROUTES, Callee, Route
from arrayviz.trace.history.lookups import has_adapter
from arrayviz.trace.history.miniatures import Job, host_result
from arrayviz.trace.history.records import OutOfReach
from arrayviz.trace.history.script import Script
from arrayviz.trace.history.stand_ins import is_jax, is_numpy_scalar, leaves
from arrayviz.trace.promotion.calls import Call, is_array
from arrayviz.trace.promotion.dtypes import WITHOUT_X64, Kind, kind_of
from arrayviz.trace.promotion.evaluation import Evaluation
from arrayviz.trace.promotion.hazards import blamed_on_x64
from arrayviz.trace.promotion.operands import Term, host_values
from arrayviz.trace.promotion.operation import Operation
from arrayviz.trace.promotion.records import Hazard

if TYPE_CHECKING:
    from arrayviz.trace.history.tracing import Trace

_ATTRIBUTES = {
    **dict.fromkeys(("shape", "ndim", "size", "dtype", "unit", "device", "at"), Route.VIEW),
    # Of `finfo` and `iinfo`.
    **dict.fromkeys(("eps", "tiny", "min", "max"), Route.VIEW),
    **dict.fromkeys(("T", "mT", "real", "imag", "value", "si", "cgs"), Route.MINIATURE),
}


@dataclass
class BlindOperation(Operation):
    """An operation whose only values are the numbers that were typed or named."""

    is_blank: Callable[[object], bool] = bool

    @cached_property
    def inputs(self) -> list[Values | None]:
        # An exponent need not be converted, and torch scales a 16-bit float in float32. So only
        # the values could tell whether these numbers came to harm.
        scales = self.library == "torch" and self.name in ("multiply", "divide")
        is_unknown = self.name == "power" or (scales and kind_of(self.dtype) is Kind.FLOAT)
        return [None if is_unknown else self._values(term) for term in self.mixed]

    @cached_property
    def output(self) -> Values | None:
        return self._values(self.result)

    def narrowing(self) -> Hazard | None:
        """`%promote` flags a 64-bit array only if its values suffer, which is unknown here."""
        if not self.x64_is_off or self.asked_dtype:
            return None
        for operand, value in self.mixed:
            if operand.shape and self.is_blank(value) and operand.dtype in WITHOUT_X64:
                narrow = WITHOUT_X64[operand.dtype]
                message = f"{operand.source} is {operand.dtype}, and is taken as {narrow}."
                return blamed_on_x64(Hazard("narrowed", message, ""))
        return None

    def _values(self, term: Term) -> Values | None:
        is_unknown = term.operand.library == "jax" or self.is_blank(term.value)
        return None if is_unknown else host_values(term.value, term.operand)


class Rehearsal(Evaluation):
    """With a `trace`, operations on JAX's arrays go to that."""

    def __init__(self, script: Script, trace: "Trace | None" = None) -> None:
        super().__init__(script.expression)
        self._known, self._callees = script.known, dict(script.callees)
        self._stand_ins, self._trace = script.stand_ins, trace
        self._methods: dict[ast.AST, Any] = {}
        self._starred: set[ast.expr] = set()
        self._latest: BlindOperation | None = None
        self.result: Any = None
        # For each call of a jitted function, the number of its step.
        self.jitted_steps: list[int] = []

    def evaluate(self, node: ast.expr, depth: int) -> Any:
        if isinstance(node, ast.Call):
            self._starred.update(each.value for each in node.args if isinstance(each, ast.Starred))
        if node in self._known:
            value = self._known[node]
        elif isinstance(node, ast.Constant):
            value = node.value
        elif isinstance(node, ast.Slice):
            bounds = (node.lower, node.upper, node.step)
            value = slice(*(each and self.evaluate(each, depth) for each in bounds))
        elif isinstance(node, ast.Dict) and all(node.keys):
            pairs = zip(filter(None, node.keys), node.values, strict=True)
            value = {
                self.evaluate(key, depth): self.evaluate(item, depth + 1) for key, item in pairs
            }
        elif isinstance(node, ast.IfExp | ast.BoolOp):
            raise OutOfReach("its course depends on values")
        else:
            value = super().evaluate(node, depth)
        if node in self._starred and not isinstance(value, list | tuple):
            raise OutOfReach("it unpacks an array")
        if self._trace:
            self._trace.note(value, partial(self.expression.source_of, node))
        self.result = value
        return value

    def atom(self, node: ast.expr, depth: int) -> Any:
        raise OutOfReach(f"{self.expression.source_of(node)} would have to run again")

    def operate(self, node: ast.expr, function: Callable[..., Any], *values: Any) -> Any:
        route: Route | None = Route.MINIATURE
        if function is getattr:
            is_field = values[1] in getattr(type(values[0]), "_fields", ())
            route = Route.VIEW if is_field else _ATTRIBUTES.get(values[1])
        elif function is operator.getitem:
            route = self._route_of_index(*values)
        elif function is operator.mul and not any(map(has_adapter, values)):
            route = None if any(isinstance(each, list | tuple | str) for each in values) else route
        if route is None:
            raise OutOfReach(f"{self.expression.source_of(node)} would have to run again")
        return self._perform(node, Job(Callee("", "", route), function, list(values), {}))

    def _route_of_index(self, owner: Any, key: Any) -> Route:
        items = key if isinstance(key, tuple) else (key,)
        arrays = [each for each in items if has_adapter(each) or self._stand_ins.is_blank(each)]
        if not has_adapter(owner) or is_jax(owner):
            return Route.VIEW
        if any("bool" in str(each.dtype) for each in arrays):
            raise OutOfReach("its shape depends on the values of a mask")
        others = (each for each in items if not any(each is array for array in arrays))
        if arrays and all(each in (slice(None), None, ...) for each in others):
            return Route.MINIATURE
        if arrays or any(isinstance(each, list) for each in items):
            raise OutOfReach("it would gather from a large array")
        return Route.VIEW

    def method(self, node: ast.Call, depth: int, owner: Any, name: str) -> Any:
        if node.func in self._known:
            return self._known[node.func]
        if is_jax(owner) or (
            package_of(type(owner)) in ("jax", "arrayviz") and not has_adapter(owner)
        ):
            callee = Callee(name, "jax", Route.TRACED)
        elif (has_adapter(owner) or is_numpy_scalar(owner)) and name in HOST_ROUTES:
            callee = Callee(name, package_of(type(owner)), HOST_ROUTES[name])
        else:
            raise OutOfReach(f"{self.expression.source_of(node.func)} would have to run again")
        self._callees[node.func], self._methods[node] = callee, owner
        # A tracer has nothing to wait for.
        return _waited if name == "block_until_ready" else getattr(owner, name)

    def call(self, node: ast.expr, depth: int, call: Call) -> Any:
        assert isinstance(node, ast.Call)
        callee = self._callees.get(node.func)
        if callee is None or "out" in call.kwargs or call.kwargs.get("inplace"):
            raise OutOfReach(f"{self.expression.source_of(node.func)} would have to run again")
        if call.function is _waited:
            return self._methods[node]
        job = Job(callee, call.function, call.args, call.kwargs)
        if node in self._methods and callee.route is not Route.TRACED:
            args = [self._methods[node], *call.args]
            job = job._replace(function=partial(_call_method, callee.name), args=args)
        value, _ = self.attempt(node, depth, call.terms, partial(self._perform, node, job))
        if callee.route is Route.JITTED:
            self.jitted_steps.append(len(self.steps))
        if callee.route is Route.JITTED or any(map(is_array, leaves(value))):
            self.record(node, depth, call.name, call.terms, value, (), call)
        return value

    def operation(self, name: str, terms: list[Term], result: Term, call: Call | None) -> Operation:
        self._latest = BlindOperation(name, terms, result, call, self._stand_ins.is_blank)
        return self._latest

    def record(self, *args: Any, **kwargs: Any) -> None:
        self._latest = None
        super().record(*args, **kwargs)
        step = self.steps[-1]
        if self._latest and (hazard := self._latest.narrowing()):
            self.steps[-1] = replace(step, hazards=(*step.hazards, hazard))

    def _perform(self, node: ast.expr, job: Job) -> Any:
        is_traced = job.callee.route in (Route.TRACED, Route.JITTED)
        if self._trace and (is_traced or any(map(is_jax, leaves([job.args, job.kwargs])))):
            return self._trace.perform(node, job)
        with np.errstate(all="ignore"):
            return host_result(job, self._stand_ins)


def _call_method(name: str, owner: Any, /, *args: Any, **kwargs: Any) -> Any:
    return getattr(owner, name)(*args, **kwargs)


def _waited() -> None:
    """Takes the place of `block_until_ready`."""
