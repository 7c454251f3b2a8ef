"""`unitful`: from quantities to bare arrays, through the converted program, and back."""

import inspect
import math
from collections.abc import Callable, Iterator, MappingView, Sequence
from functools import cached_property, partial, wraps
from typing import Any
from weakref import WeakKeyDictionary

import jax
import numpy as np
from jax.extend import core

from arrayviz.jaxprs import compat
from arrayviz.units import scaling
from arrayviz.units.interop.pytree import settled
from arrayviz.units.libraries import SINGLE, Function, host_peak, on_host
from arrayviz.units.operands import as_float, has_unit, split
from arrayviz.units.tags import Tag, Tagged, wrap
from arrayviz.units.unitful import guard, registry
from arrayviz.units.unitful.centring import centring_for, may_be_extreme
from arrayviz.units.unitful.closures import snapshot
from arrayviz.units.unitful.errors import UnitError
from arrayviz.units.unitful.facts import BARE, Fact, of_array, size_of
from arrayviz.units.unitful.rewriting import rewritten
from arrayviz.units.unitful.working import planned

_MOST_PROGRAMS = 64
# After this many new programs in a row, the next is compiled only if it is needed twice.
_PATIENCE = 4
_SAMPLE = 1024


def _is_whole(node: Any) -> bool:
    # JAX warns about an iterator unless it is told that it is a leaf.
    return isinstance(node, (Tagged, Iterator, MappingView))


def _is_quantity(node: Any) -> bool:
    return not isinstance(node, (list, tuple)) and has_unit(node)


def _is_array(node: Any) -> bool:
    return isinstance(node, jax.Array) or (
        isinstance(node, np.ndarray) and node.dtype.kind in "fiucb"
    )


def _fact(leaf: Any, tag: Tag) -> Fact:
    if guard.is_traced(leaf):
        return Fact(tag, degree=may_be_extreme(tag, leaf.dtype))
    return Fact(tag, _size(leaf))


def _size(leaf: Any) -> float | None:
    """The magnitude of an argument, so coarsely that few calls differ in it."""
    is_large = np.size(leaf) > 16 * _SAMPLE
    if is_large and (on_host(leaf) or [each.platform for each in leaf.devices()] == ["cpu"]):
        # Ordinary values are left as they are, so a sample is enough to find that they are.
        sample = np.asarray(leaf).flat[:: leaf.size // _SAMPLE]
        if scaling.within(host_peak(sample), SINGLE.free):
            return 1.0
    peak = size_of(leaf)
    if not peak:
        return None
    return 1.0 if scaling.within(peak, SINGLE.free) else 2.0 ** (16 * round(math.log2(peak) / 16))


class _Call:
    """A call's arguments: the arrays, and everything else, which reaches the function as it is."""

    def __init__(self, args: Any, kwargs: Any) -> None:
        self.nodes, self.structure = jax.tree.flatten((args, kwargs), is_leaf=_is_whole)
        self.positions: list[int] = []
        self.arrays: list[Any] = []
        self.inputs: list[Fact] = []
        self.static: list[Any] = []
        for position, node in enumerate(self.nodes):
            if _is_quantity(node):
                leaf, tag = split(node)
                assert tag
                leaf, tag = settled(as_float(leaf), tag)
                self.inputs.append(_fact(leaf, tag))
            elif _is_array(node):
                leaf = split(node)[0]
                self.inputs.append(BARE)
            else:
                self.static.append(node)
                continue
            self.positions.append(position)
            self.arrays.append(leaf)

    def key(self, reachable: Any) -> Any:
        """All that the program depends on, or None if that is not known."""
        static = snapshot(*self.static)
        if reachable is None or static is None:
            return None
        config: Any = jax.config
        settings = (config.jax_enable_x64, config.jax_default_matmul_precision)
        context = (*settings, jax.sharding.get_abstract_mesh(), *registry.REGISTERED.values())
        types = tuple(map(jax.typeof, self.arrays))
        return reachable, static, self.structure, *self.positions, *self.inputs, types, context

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


class _Program:
    """A function traced for one kind of call, with its conversions in place."""

    def __init__(self, function: Function, call: _Call) -> None:
        def bare(*arrays: Any) -> list[Any]:
            args, kwargs = call.rebuilt(arrays)
            nodes, self._structure = jax.tree.flatten(function(*args, **kwargs), is_leaf=_is_whole)
            nodes = [guard.marked(node) if _is_quantity(node) else node for node in nodes]
            self._static = {i: node for i, node in enumerate(nodes) if not _is_array(node)}
            return [node for node in nodes if _is_array(node)]

        bare.__name__ = getattr(function, "__name__", "unitful")
        with guard.guarded():
            jaxpr = jax.make_jaxpr(bare)(*call.arrays)
        facts = list(call.inputs)
        # Whether it holds for any values of the bare arguments.
        self.reusable = True
        try:
            self._convert(jaxpr, facts)
        except UnitError:
            # Bare arguments may be zeros or exponents. If not, the error gets their names.
            self.reusable = False
            facts = [
                (fact if fact.tag else of_array(array))._replace(origin=name)
                for fact, array, name in zip(facts, call.arrays, call.names(function), strict=True)
            ]
        if not self.reusable:
            self._convert(jaxpr, facts)

    def run(self, *arrays: Any, stepwise: bool = False) -> Any:
        """As one `jit` equation, or an equation at a time, which needs no compilation."""

        def call(*arrays: Any) -> Any:
            if stepwise:
                return core.jaxpr_as_fun(self._jaxpr)(*arrays)
            return compat.call_jaxpr(self._jaxpr, arrays)

        return self._centring.run(call, arrays) if self._centring else call(*arrays)

    @cached_property
    def compiled(self) -> Function:
        def run(*arrays: Any) -> Any:
            return self.run(*arrays)

        run.__name__ = self._jaxpr.jaxpr.debug_info.func_name
        return jax.jit(run)

    def _convert(self, jaxpr: Any, facts: Sequence[Fact]) -> None:
        annotated = planned(jaxpr, facts)
        # `%jaxpr` could not name a unit that is chosen while the program runs.
        self._centring = centring = None if guard.active() else centring_for(annotated)
        results = annotated.results
        self._tags = centring.tags(results) if centring else [fact.tag for fact in results]
        self._jaxpr = rewritten(annotated)

    def results(self, arrays: Sequence[Any]) -> Any:
        nodes = [
            scaling.scaled(array, tag, tag.scale) if tag and tag.pending else wrap(array, tag)
            for array, tag in zip(arrays, self._tags, strict=True)
        ]
        for position, node in self._static.items():
            nodes.insert(position, node)
        return jax.tree.unflatten(self._structure, nodes)


class _Programs:
    """One function's recent programs."""

    def __init__(self) -> None:
        self.by_key: dict[Any, _Program] = {}
        self.misses = 0
        self.reachable: Any = None


_programs: WeakKeyDictionary[Function, _Programs] = WeakKeyDictionary()


def _run(function: Function, programs: _Programs, args: Any, kwargs: Any) -> Any:
    outer = guard.active()
    if outer and outer.labels is None:
        # The enclosing `unitful` knows the units of these arrays.
        args, kwargs = jax.tree.map(
            lambda node: guard.marked(node) if _is_quantity(node) else node,
            (args, kwargs),
            is_leaf=_is_whole,
        )
        return function(*args, **kwargs)
    call = _Call(args, kwargs)
    if not outer and any(map(compat.variable_of, call.arrays)):
        # The enclosing `jit` has a cache of its own.
        program = _Program(function, call)
        return program.results(program.run(*call.arrays))
    reachable = None if outer else snapshot(function)
    key = call.key(reachable)
    if key and (cached := programs.by_key.get(key)):
        programs.misses = 0
        return cached.results(cached.compiled(*call.arrays))
    if reachable and programs.reachable not in (None, reachable):
        # What changed may be inside a loop's body or a nested jit, whose traces JAX keeps.
        guard.forget_traces()
    programs.reachable = reachable or programs.reachable
    program = _Program(function, call)
    run: Function = partial(program.run, stepwise=True)
    if key and program.reusable:
        if len(programs.by_key) >= _MOST_PROGRAMS:
            programs.by_key.clear()
        programs.by_key[key] = program
        programs.misses += 1
        if programs.misses <= _PATIENCE:
            run = program.compiled
    return program.results(run(*call.arrays))


class _Unitful:
    """Runs a function that was written for bare JAX arrays on quantities.

    It works out the unit of every value, puts in the conversions, and returns quantities. Arrays
    and quantities among the arguments are traced, and all else reaches the function as it is.

    >>> unitful(jnp.hypot)(Quantity(3.0, "m"), Quantity(400.0, "cm"))
    Quantity(5.0, 'm')
    """

    def __call__(self, function: Function) -> Function:
        if not callable(function):
            raise TypeError(
                f"unitful needs a function, not {type(function).__name__}: write unitful(f)(x)."
            )
        try:
            programs = _programs.setdefault(function, _Programs())
        except TypeError:
            programs = _Programs()

        @wraps(function, updated=())
        def with_units(*args: Any, **kwargs: Any) -> Any:
            return _run(function, programs, args, kwargs)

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
