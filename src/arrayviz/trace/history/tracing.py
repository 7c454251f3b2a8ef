"""Rehearsing an expression inside a JAX trace, which gives its steps and its program at once."""

import ast
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from arrayviz.backends.dtypes import Array
from arrayviz.backends.recognition import package_of
from arrayviz.jaxprs import compat
from arrayviz.source import Author
from arrayviz.trace.history.functions import Route
from arrayviz.trace.history.miniatures import Job, check_size
from arrayviz.trace.history.records import Outcome, OutOfReach
from arrayviz.trace.history.rehearsal import Rehearsal
from arrayviz.trace.history.script import Script
from arrayviz.trace.history.stand_ins import (
    JaxInput,
    StandIns,
    is_astropy_quantity,
    is_jax,
    is_named_tuple,
    is_quantity,
    leaf_of,
    leaves,
    mapped,
)
from arrayviz.trace.program.equations import Equation
from arrayviz.trace.program.leaves import Leaf
from arrayviz.trace.program.program import Program, read_program
from arrayviz.trace.program.walk import is_cached
from arrayviz.trace.promotion.casts import casts_in
from arrayviz.trace.promotion.records import Step

# Reading more would take too long for something that follows every cell.
MOST_EQUATIONS = 150
_POSITION = ("lineno", "end_lineno", "col_offset", "end_col_offset")
_PARTS = ("function", "args", "kwargs")


class Trace:
    """One pass over the expression, with a tracer for each input."""

    def __init__(self, file: str, stand_ins: StandIns, tracers: dict[str, Any]) -> None:
        self._file, self._stand_ins, self._tracers = file, stand_ins, tracers
        # The tag of each variable that a quantity has held.
        self.labels: dict[Any, Any] = {}

    def entered(self, value: Any, _: str) -> Any:
        """The tracer of an input, with its unit. Any other value is as it was."""
        if type(value) is not JaxInput:
            return value
        tracer = self._tracers.get(value.path)
        if tracer is None:
            # The input is new, so this pass only looks for more of them, and is then repeated.
            tracer = jnp.zeros(value.aval.shape, value.aval.dtype)
        if value.tag is None:
            return tracer
        from arrayviz.units.tags import tagged

        return tagged(tracer, value.tag)

    def note(self, value: Any, source: Callable[[], str]) -> None:
        """Remembers a quantity's unit, and what a NumPy array is called in case JAX takes it."""

        def noted(leaf: Any, path: str) -> None:
            if self._stand_ins.is_blank(leaf):
                self._stand_ins.paths.setdefault(id(leaf), source() + path)
            elif is_quantity(leaf) and (variable := compat.variable_of(leaf_of(leaf))):
                self.labels.setdefault(variable, leaf._tag)

        mapped(noted, value)

    def perform(self, node: ast.expr, job: Job) -> Any:
        if job.callee.name == "arange" and len(job.args) + ("step" in job.kwargs) > 1:
            # JAX may leave this to NumPy, even in a trace.
            check_size(job)
        has_units = any(map(is_quantity, leaves(job.args)))
        job = job.with_arguments(lambda value: self._as_input(value, has_units))
        if job.callee.route is Route.JITTED:
            _check_cached(job)
        return _called_at(node, self._file, job)

    def _as_input(self, value: Any, has_units: bool) -> Any:
        """A blank array would be a constant of zeros in the program, so it becomes an input."""
        if not self._stand_ins.is_blank(value):
            return value
        leaf, path = leaf_of(value), self._stand_ins.paths[id(value)]
        if package_of(type(leaf)) == "torch" or (is_astropy_quantity(value) and not has_units):
            raise OutOfReach(f"{path} is not JAX's to compute with")
        return self.entered(_input_for(value, path, self._stand_ins), path)


def _input_for(blank: Array, path: str, stand_ins: StandIns) -> JaxInput:
    leaf, tag = leaf_of(blank), None
    if leaf is not blank:
        from arrayviz.units.tags import tag_of

        tag = tag_of(blank.unit)
    aval = jax.ShapeDtypeStruct(leaf.shape, jax.dtypes.canonicalize_dtype(leaf.dtype))
    return stand_ins.jax_inputs.setdefault(path, JaxInput(path, aval, tag))


def _called_at(node: ast.expr, file: str, job: Job) -> Any:
    """Calls from the node's place in the expression, which JAX then records for each equation."""
    place: Any = {name: getattr(node, name) for name in _POSITION}
    function, args, kwargs = (ast.Name(name, ast.Load(), **place) for name in _PARTS)
    starred, keywords = ast.Starred(args, ast.Load(), **place), ast.keyword(None, kwargs, **place)
    call = ast.Call(function, [starred], [keywords], **place)
    return eval(compile(ast.Expression(call), file, "eval"), job._asdict())


def _check_cached(job: Job) -> None:
    """Makes sure that calling a jitted function will run none of its Python."""
    if jax.config.values["jax_disable_jit"]:
        raise OutOfReach("jit is disabled, so the function would have to run again")
    try:
        with jax.no_tracing(True):
            traced = job.function.trace(*job.args, **job.kwargs)  # type: ignore[attr-defined]
    except RuntimeError:
        raise OutOfReach("the jitted function would have to be traced again") from None
    if not _is_plain(traced.out_tree):
        raise OutOfReach("the jitted function returns an object that would have to be built again")
    _check_length(traced.jaxpr)


def _is_plain(structure: Any) -> bool:
    if (node := structure.node_data()) is None:
        return True
    cls = node[0]
    is_safe = package_of(cls) in ("builtins", "arrayviz") or is_named_tuple(cls)
    return is_safe and all(map(_is_plain, structure.children()))


def _check_length(jaxpr: Any) -> None:
    waiting, count = [jaxpr], 0
    while waiting:
        equations = compat.opened(waiting.pop()).eqns
        if (count := count + len(equations)) > MOST_EQUATIONS:
            raise OutOfReach(f"its program has more than {MOST_EQUATIONS} equations")
        waiting += (body.jaxpr for each in equations for body in compat.sub_jaxprs(each.params))


def traced(script: Script) -> Outcome:
    """The steps and, if the result is JAX's, the program."""
    expression, known, _, stand_ins = script
    for each in leaves(list(known.values())):
        # JAX will probably take these, and finding that out would cost a second pass.
        if type(each) is np.ndarray and each.dtype.kind not in "Mm":
            _input_for(each, stand_ins.paths[id(each)], stand_ins)
    inputs = list(stand_ins.jax_inputs.values())
    passes: list[tuple[Rehearsal, Trace]] = []
    obstacles: list[str] = []

    def cell(*tracers: Any) -> list[Any]:
        paths = (each.path for each in inputs)
        trace = Trace(expression.file, stand_ins, dict(zip(paths, tracers, strict=True)))
        entered = {node: mapped(trace.entered, value) for node, value in known.items()}
        rehearsal = Rehearsal(script._replace(known=entered), trace)
        passes.append((rehearsal, trace))
        try:
            has_failed = rehearsal.run().error
        except OutOfReach as error:
            # JAX takes milliseconds to tidy the traceback of an error that passes through it.
            obstacles.append(str(error))
            return []
        return [leaf_of(rehearsal.result)] if not has_failed and is_jax(rehearsal.result) else []

    # The user may have asked JAX to log every trace.
    with jax.log_compiles(False), jax.explain_cache_misses(False):
        jaxpr = jax.make_jaxpr(cell)(*(each.aval for each in inputs))
    rehearsal, trace = passes.pop()
    if obstacles:
        raise OutOfReach(obstacles[0])
    if not jaxpr.out_avals:
        return Outcome(tuple(rehearsal.steps))
    if len(stand_ins.jax_inputs) > len(inputs):
        return traced(script)
    _check_length(jaxpr)
    variables = zip(compat.opened(jaxpr).invars, inputs, strict=True)
    labels = {**trace.labels, **{variable: each.tag for variable, each in variables if each.tag}}
    named = [Leaf(each.path, each.aval) for each in inputs]
    units = [rehearsal.steps[-1].unit]
    program = read_program(expression.text, jaxpr, None, named, units, labels or None)
    return Outcome(tuple(_with_inner_casts(rehearsal, program)), program)


def _with_inner_casts(rehearsal: Rehearsal, program: Program) -> list[Step]:
    """The casts in each jitted function come before the step of its call."""
    steps = list(rehearsal.steps)
    if not rehearsal.jitted_steps:
        return steps
    calls = [
        each
        for each in program.body.equations
        if each.primitive == "jit" and not is_cached("jit", each.params["jaxpr"])
    ]
    if len(calls) != len(rehearsal.jitted_steps):
        raise OutOfReach("a jitted function has been inlined")
    for number, call in reversed(list(zip(rehearsal.jitted_steps, calls, strict=True))):
        steps[number:number] = _casts_of(call)
    return steps


def _casts_of(call: Equation) -> Iterator[Step]:
    seen = set()
    for equation, step in casts_in(call.bodies[0], {}):
        span = equation.span
        key = (span, step.operands[0].dtype, step.dtype)
        if span and span.author is not Author.EXPRESSION and (step.hazards or key not in seen):
            seen.add(key)
            yield replace(step, source=span.text, span=span)
