"""`unitful`: from quantities to bare arrays, through the converted program, and back."""

import inspect
import itertools
import math
from collections.abc import Callable, Iterator, MappingView, Sequence
from functools import partial, wraps
from typing import Any

import jax
import numpy as np
from jax.extend import core

from arrayviz.backends import Function
from arrayviz.backends.dtypes import Array, is_inexact, is_narrow, normal_range
from arrayviz.jaxprs import compat, compiling
from arrayviz.source import is_jax_file
from arrayviz.units.operands import is_quantity, split
from arrayviz.units.quantity import Quantity
from arrayviz.units.range import boundary
from arrayviz.units.range.primitive import shift_p
from arrayviz.units.range.traced import Input, Twin, twin_of
from arrayviz.units.tags import Tagged, tag_of, unscaled, wrap
from arrayviz.units.unitful import guard, logarithms, probes, registry
from arrayviz.units.unitful.errors import UnitError
from arrayviz.units.unitful.facts import BARE, Fact, of_array
from arrayviz.units.unitful.inference import Inference, packed_factors
from arrayviz.units.unitful.rewriting import rewritten

_COMPILED_AT_ONCE = 4
_QUANTITY_ATTRIBUTES = frozenset(dir(Quantity)) - frozenset(dir(jax.Array))
_WRITE_FOR_BARE_ARRAYS = (
    "Inside av.unitful and av.diffeqsolve the function gets bare JAX arrays, whose units are"
    " followed and converted for it. Write jnp in place of np, as in jnp.linalg.norm, and leave out"
    " .to(), .value and .unit."
)


def _is_whole(node: Any) -> bool:
    # JAX warns about an iterator unless it is told that it is a leaf.
    return isinstance(node, (Iterator, MappingView)) or is_quantity(node)


def _is_array(node: Any) -> bool:
    return isinstance(node, jax.Array) or (
        isinstance(node, np.ndarray) and node.dtype.kind in "fiucb"
    )


class _Call:
    """A call's arguments: the arrays, and everything else, which reaches the function as it is."""

    def __init__(self, args: Any, kwargs: Any) -> None:
        self.nodes, self.structure = jax.tree.flatten((args, kwargs), is_leaf=_is_whole)
        self.positions: list[int] = []
        self.inputs: list[Input] = []
        self.facts: list[Fact] = []
        # Whether a quantity is far from 1, or comes from a formula that has met a constant.
        self.has_constant = False
        for position, node in enumerate(self.nodes):
            if is_quantity(node):
                quantity = node if isinstance(node, Tagged) else Quantity(node)
                twin = twin_of(quantity)
                self.has_constant |= twin.has_constant
                self.inputs.append(boundary.as_input(quantity))
                # A magnitude that can be read needs no estimate, and would only split the cache.
                typical = twin.typical if guard.is_traced(quantity._leaf) else None
                self.facts.append(Fact(quantity._tag, typical=typical))
            elif _is_array(node):
                self.inputs.append(Input(split(node)[0]))
                self.facts.append(BARE)
            else:
                continue
            self.positions.append(position)
        self.arrays = [each.array for each in self.inputs]

    def rebuilt(self, arrays: Sequence[Any]) -> Any:
        nodes = list(self.nodes)
        for position, array in zip(self.positions, arrays, strict=True):
            nodes[position] = array
        return jax.tree.unflatten(self.structure, nodes)

    def names(self, function: Function) -> list[str]:
        """What the function calls each array."""
        paths = jax.tree.flatten_with_path(self.rebuilt(self.positions), is_leaf=_is_whole)[0]
        try:
            parameters = list(inspect.signature(function).parameters.values())
        except (TypeError, ValueError):
            parameters = []
        known = {i: p.name for i, p in enumerate(parameters) if p.kind <= p.POSITIONAL_OR_KEYWORD}
        names = []
        for position in self.positions:
            _, argument, *rest = paths[position][0]
            name = getattr(argument, "key", None) or known.get(
                argument.idx, f"args[{argument.idx}]"
            )
            names.append(name + jax.tree_util.keystr(tuple(rest)))
        return names


class _Trace:
    """The function, traced on one call's arguments."""

    def __init__(self, function: Function, call: _Call) -> None:
        def bare(*arrays: Array) -> list[Array]:
            args, kwargs = call.rebuilt(arrays)
            nodes, self._structure = jax.tree.flatten(function(*args, **kwargs), is_leaf=_is_whole)
            nodes = [guard.marked(node) if is_quantity(node) else node for node in nodes]
            self._static = {i: node for i, node in enumerate(nodes) if not _is_array(node)}
            return [node for node in nodes if _is_array(node)]

        bare.__name__ = getattr(function, "__name__", "unitful")
        try:
            with guard.guarded():
                jaxpr = jax.make_jaxpr(bare)(*call.arrays)
        except (AttributeError, jax.errors.TracerArrayConversionError) as error:
            if _is_meant_for_quantities(error):
                raise TypeError(
                    f"{str(error).splitlines()[0]}. {_WRITE_FOR_BARE_ARRAYS}"
                ) from error
            raise
        if _has_users_bodies(jaxpr):
            # JAX keeps the trace of a loop's body or a nested jit, whatever those close over.
            guard.forget_traces()
        self.constants = list(jaxpr.consts)
        self.jaxpr = compat.taking_constants(jaxpr)

    def rebuilt(self, results: Sequence[Any]) -> Any:
        nodes = list(results)
        for position, node in self._static.items():
            nodes.insert(position, node)
        return jax.tree.unflatten(self._structure, nodes)


def _is_meant_for_quantities(error: Exception) -> bool:
    if isinstance(error, AttributeError):
        return guard.is_traced(error.obj) and error.name in _QUANTITY_ATTRIBUTES
    return True


def _has_users_bodies(jaxpr: Any) -> bool:
    bodies = (b for each in compat.all_equations(jaxpr) for b in compat.sub_jaxprs(each.params))
    return not all(is_jax_file(compat.function_file(body.jaxpr)) for body in bodies)


class _Program:
    """A traced function with its conversions in place."""

    def __init__(
        self, jaxpr: Any, facts: Sequence[Fact], has_constant: bool, at_once: bool = False
    ) -> None:
        annotated = Inference().body(jaxpr, facts)
        self._results = list(map(_leaving, annotated.results, jaxpr.out_avals))
        self._tags = [fact.tag for fact in self._results]
        self._jaxpr = rewritten(annotated.deliver(self._results))
        # `%jaxpr` shows each step, which the one equation of a wide program would hide.
        self._is_wide = (has_constant or boundary.has_constant(self._jaxpr)) and not guard.active()

        def plain(*arrays: Array) -> Any:
            return core.jaxpr_as_fun(self._jaxpr)(*arrays)

        def scaled(*inputs: Input) -> Any:
            return boundary.scaled_results(self._jaxpr, inputs, self._tags)

        plain.__name__ = scaled.__name__ = compat.opened(jaxpr).debug_info.func_name
        self._plain, self._scaled = (compiling.Repeated(f, at_once) for f in (plain, scaled))

    def run(self, inputs: Sequence[Input]) -> list[Any]:
        if not self._is_wide:
            arrays = [
                each.array if each.exponent is None else shift_p.bind(*each) for each in inputs
            ]
            is_staged = any(map(compat.variable_of, arrays)) and not guard.active()
            results = compat.call_jaxpr(self._jaxpr, arrays) if is_staged else self._plain(arrays)
            return list(map(wrap, results, self._tags))
        if not any(guard.is_traced(each.array) for each in inputs):
            leaves, exponents = self._scaled(inputs)
            return boundary.as_quantities(leaves, exponents, self._tags)
        results = boundary.run(self._jaxpr, inputs, self._tags)
        for result, fact in zip(results, self._results, strict=True):
            if isinstance(result, Tagged) and type(result._twin) is Twin:
                result._twin = result._twin._replace(typical=fact.typical)
        return results


def _leaving(fact: Fact, aval: Any) -> Fact:
    """What a result leaves the program as."""
    fact = logarithms.settled(fact)
    if fact.fault:
        raise fact.fault
    if fact.packed:
        raise packed_factors(fact).at(None)
    if fact.tag is None or not is_inexact(aval.dtype):
        return BARE
    tag, typical = fact.tag, None if fact.wild else fact.typical
    if typical is None or tag.logarithmic or not is_narrow(aval.dtype):
        return Fact(tag, typical=None)
    least, peak = map(math.log2, normal_range(aval.dtype))
    in_si = typical + math.log2(abs(tag.size))
    if not least < typical < peak and least < in_si < peak:
        # Constants alone would make it inf or 0 in a mixture such as J s THz3 / m2.
        return Fact(tag_of(unscaled(tag.unit.decompose())), typical=in_si)
    return Fact(tag, typical=typical)


def _program(function: Function, call: _Call, trace: _Trace) -> _Program:
    facts = [*map(of_array, trace.constants), *call.facts]
    make = partial(_Program, trace.jaxpr, facts, call.has_constant)
    arrays = [*trace.constants, *call.arrays]
    try:
        if guard.active() or any(map(compat.variable_of, arrays)):
            # The enclosing `jit` has a cache of its own.
            return make()
        key = compiling.fingerprint(trace.jaxpr, any(map(guard.is_traced, arrays)))
        # With the code, so that errors and NaNs are reported at the lines of this function.
        code = getattr(function, "__code__", None)
        key = key, code, call.has_constant, *facts, *registry.REGISTERED.items()
        # A function that keeps giving new programs is not worth compiling in advance.
        made = compiling.cached(("programs of", code), itertools.count)
        program: _Program = compiling.cached(key, lambda: make(next(made) < _COMPILED_AT_ONCE))
        return program
    except UnitError:
        pass
    # Bare arguments may be zeros or exponents. If they are not, the error gets their names.
    named = zip(call.facts, call.arrays, call.names(function), strict=True)
    facts[len(trace.constants) :] = [
        (fact if fact.tag else of_array(array))._replace(origin=name) for fact, array, name in named
    ]
    return _Program(trace.jaxpr, facts, call.has_constant)


def _run(function: Function, args: Any, kwargs: Any) -> Any:
    outer = guard.active()
    if outer and outer.labels is None:
        # The enclosing `unitful` knows the units of these arrays.
        args, kwargs = jax.tree.map(
            lambda node: guard.marked(node) if is_quantity(node) else node,
            (args, kwargs),
            is_leaf=_is_whole,
        )
        return function(*args, **kwargs)
    probes.check_new_jax(_with_units)
    return _with_units(function, args, kwargs)


def _with_units(function: Function, args: Any, kwargs: Any) -> Any:
    call = _Call(args, kwargs)
    trace = _Trace(function, call)
    inputs = [*map(Input, trace.constants), *call.inputs]
    return trace.rebuilt(_program(function, call, trace).run(inputs))


class _Unitful:
    """Runs a function that was written for bare JAX arrays on quantities.

    It works out the unit of every value, puts in the conversions, and returns quantities.

    Args:
        function: Any function of JAX arrays. Arrays and quantities among its arguments are traced,
            and all else reaches it as it is.

    >>> unitful(jnp.hypot)(Quantity(3.0, "m"), Quantity(400.0, "cm"))
    Quantity(5.0, 'm')
    """

    def __call__(self, function: Function) -> Function:
        if not callable(function):
            raise TypeError(
                f"unitful needs a function, not {type(function).__name__}: write unitful(f)(x)."
            )

        @wraps(function, updated=())
        def with_units(*args: Any, **kwargs: Any) -> Any:
            return _run(function, args, kwargs)

        return with_units

    def register(self, primitive: core.Primitive | str) -> Callable[[Function], Function]:
        """A decorator for the unit rule of a primitive, which may be given by name.

        The rule gets each operand's astropy unit, and the primitive's parameters as keywords. It
        returns the result's unit: None for a bare array, and a list for several results. To have
        the operands converted first, it returns `(their units, the result's unit)`.
        """
        if not isinstance(primitive, (core.Primitive, str)):
            raise TypeError(f"register takes a primitive or its name, not {primitive!r}.")

        def decorator(rule: Function) -> Function:
            registry.REGISTERED[primitive] = partial(registry.registered, rule)
            return rule

        return decorator


unitful = _Unitful()
