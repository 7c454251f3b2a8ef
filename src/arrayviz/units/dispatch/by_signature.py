"""Running a NumPy function on quantities, as its `Signature` describes."""

import inspect
import sys
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, repeat
from typing import Any

import numpy as np

from arrayviz.units import products, rules, scaling
from arrayviz.units.dispatch.fast_functions import compiled
from arrayviz.units.dispatch.signatures import Signature
from arrayviz.units.dispatch.ufuncs import one_zero_point
from arrayviz.units.libraries import (
    HOST,
    NUMPY_HINTS,
    Function,
    Library,
    library_for,
    library_of,
    on_host,
)
from arrayviz.units.operands import has_unit, leaves_in, rule_tags, split
from arrayviz.units.peaks import SUMMED, reach
from arrayviz.units.tags import ONE, Operand, Tag, Tagged, wrap

# NumPy before 2.4 has no signatures for the functions that it writes in C.
_C_PARAMETERS = {
    "concatenate": "arrays axis out",
    "where": "condition x y",
    "dot": "a b out",
    "inner": "a b",
    "vdot": "a b",
    "bincount": "x weights minlength",
    "empty_like": "prototype",
}
# Parameters for which NumPy takes a list, and other libraries only an array.
_ARRAY_OPTIONS = frozenset(
    ("condition", "where", "indices", "obj", "q", "repeats", "a", "x", "sorter", "weights")
)
_PLAIN = frozenset((int, float, bool, str, type(None)))


@lru_cache(1024)
def parameters(name: str) -> tuple[str, ...]:
    """The names of the parameters that NumPy's function takes by position."""
    if name in _C_PARAMETERS:
        return tuple(_C_PARAMETERS[name].split())
    found = inspect.signature(HOST.function(name)).parameters.values()
    return tuple(p.name for p in found if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD))


def _position(names: tuple[str, ...], name: str) -> int:
    """A parameter's position. That of a keyword-only one is beyond every call's arguments."""
    return names.index(name) if name in names else sys.maxsize


def refuse_out(name: str) -> TypeError:
    return TypeError(
        f"{name} cannot write a Quantity into out=, or in place into an array."
        " Assign the result instead, as in x = x + q."
    )


def number(name: str, value: Any) -> Any:
    """An argument that has no unit, or else a dimensionless one."""
    if not has_unit(value):
        return value
    operand = split(value)
    factors = rules.dimensionless(name, operand[1] and operand[1].plain).factors
    return scaling.in_unit([operand], factors)[0]


def unify(
    name: str, operands: Sequence[Operand], library: Library, ordering: bool = False
) -> tuple[list[Any], Tag | None]:
    """The leaves in one unit and on one scale, and the tag for both."""
    if len(operands) == 1 or not any(tag for _, tag in operands):
        return [leaf for leaf, _ in operands], operands[0][1] if operands else None
    operands = one_zero_point(name, operands)
    factors, tag = rules.same(name, *rule_tags(operands))
    if library is not HOST and all(on_host(leaf) for leaf, _ in operands):
        return scaling.in_unit(operands, factors), tag
    leaves, scale = scaling.aligned(library, operands, factors, ordering)
    first = operands[0][1]
    if first and first.plain is tag and first.scale == scale:
        return leaves, first
    return leaves, (tag or ONE).scaled(scale)


def _refill(template: Any, leaves: Iterator[Any]) -> Any:
    if isinstance(template, (list, tuple)):
        return type(template)([_refill(item, leaves) for item in template])
    return next(leaves)


def _map_results(results: Any, exponents: Any, finish: Function) -> Any:
    if not isinstance(exponents, list):
        return results if exponents is None else finish(results, exponents)
    if not isinstance(results, (list, tuple)):
        return _map_results(results, exponents[0], finish)
    last = len(exponents) - 1
    items = [_map_results(r, exponents[min(i, last)], finish) for i, r in enumerate(results)]
    return results._make(items) if hasattr(results, "_make") else type(results)(items)


class Relay:
    """A NumPy function that takes quantities. Call it with the arguments and the keywords."""

    def __init__(self, name: str, signature: Signature, compile: bool = False) -> None:
        self.name, self.signature = name, signature
        self.names = names = parameters(name)
        self.out = _position(names, "out")
        # For each group, its members: position, name, and whether it is a sequence of arrays.
        self.groups: list[list[tuple[int, str, bool]]] = []
        for group in signature.groups:
            self.groups.append([])
            for word in group.split():
                key = word.strip("[]")
                key = names[int(key)] if key.isdigit() else key
                self.groups[-1].append((_position(names, key), key, word.startswith("[")))
        members = [member for group in self.groups for member in group]
        self.member_names = frozenset(key for _, key, _ in members) | {"out"}
        self.member_positions = {
            position: group for group, each in enumerate(self.groups) for position, _, _ in each
        }
        results = signature.result if isinstance(signature.result, list) else [signature.result]
        self.degrees = [
            max([signature.degree, *(abs(each[group]) for each in results if each)])
            for group in range(len(self.groups))
        ]
        # The power to which a product raises each operand, or 0 if the function forms none.
        self.degree = max(self.degrees) if sum(self.degrees) > 1 and name != "interp" else 0
        self.general = compiled(self.run, self.degree) if compile else self.run
        self.bound = SUMMED ** (1 / (self.degree or 1))
        self.takes_sequence = any(sequence for _, _, sequence in members[:1])
        self.route: Function = lru_cache(256)(self._route)

    def _route(self, kind: type, *tags: Tag | None) -> tuple[Function, Tag | None] | None:
        """The function and the result's tag, for groups that need no conversion."""
        library, result = library_for(kind), self.signature.result
        if library is None or library is HOST or isinstance(result, list):
            return None
        if any(tag and (tag.pending or tag.logarithmic) for tag in tags):
            return None
        return library.function(self.name), result and rules.monomial(self.name, tags, result)

    def __call__(self, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """The usual case first: device arrays whose units agree, and plain options."""
        if len(args) > self.out or (kwargs and not self._plain_keywords(kwargs)):
            return self.general(args, kwargs)
        quantity, positions = Tagged.public, self.member_positions
        tags: list[Tag | None] = [None, None]
        bare, kind, extent = list(args), None, 1.0
        for position, value in enumerate(args):
            if position not in positions:
                if type(value) not in _PLAIN and (has_unit(value) or type(value) is list):
                    return self.general(args, kwargs)
                continue
            many = self.takes_sequence and type(value) in (list, tuple)
            group = positions[position]
            for item in value if many else (value,):
                if type(item) is not quantity or (tags[group] or item._tag) is not item._tag:
                    return self.general(args, kwargs)
                tags[group], leaf = item._tag, item._leaf
                if type(leaf) is not kind:
                    if kind is not None:
                        return self.general(args, kwargs)
                    kind = type(leaf)
                if self.degree:
                    extent *= reach(item)
            bare[position] = [item._leaf for item in value] if many else value._leaf
        route = self.route(kind, *tags)
        if route is None or extent > self.bound:
            return self.general(args, kwargs)
        return wrap(route[0](*bare, **kwargs), route[1])

    def _plain_keywords(self, kwargs: dict[str, Any]) -> bool:
        for key, value in kwargs.items():
            if (
                key in self.member_names
                or key in NUMPY_HINTS
                or (type(value) not in _PLAIN and type(value) is not tuple)
            ):
                return False
        return not any(type(value) is tuple and has_unit(value) for value in kwargs.values())

    def run(self, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        name, signature = self.name, self.signature
        if kwargs.get("out") is not None or (len(args) > self.out and args[self.out] is not None):
            raise refuse_out(name)
        args, kwargs = list(args), {key: value for key, value in kwargs.items() if key != "out"}
        # The libraries agree on the order of the leading parameters, but not on their names.
        while (
            len(args) < len(self.names)
            and self.names[len(args)] in kwargs.keys() & self.member_names
        ):
            args.append(kwargs.pop(self.names[len(args)]))
        slots, operands = self._members(args, kwargs)
        library = library_of(
            [leaf for group in operands for leaf, _ in group] + leaves_in([*args, *kwargs.values()])
        )
        unified = [unify(name, group, library, signature.result is None) for group in operands]
        tags, scales = self._rebalance(library, unified, signature)
        for group, (leaves, _) in zip(slots, unified, strict=True):
            remaining = iter(leaves)
            for holder, key, sequence in group:
                holder[key] = _refill(holder[key], remaining) if sequence else next(remaining)
        named = zip(chain(self.names, repeat("an argument")), args, strict=False)
        args = [self._option(library, key, value) for key, value in named]
        kwargs = {key: self._option(library, key, value) for key, value in kwargs.items()}
        results = library.call(name, args, kwargs)
        weak = all(type(leaf) is float for group in operands for leaf, _ in group)

        def finish(leaf: Any, exponents: tuple[float, ...]) -> Any:
            used = [group for group, exponent in enumerate(exponents) if exponent]
            if weak and type(leaf) is np.float64:
                leaf = float(leaf)
            if used and not any(tags[group] for group in used):
                return scaling.times(leaf, scales[used[0]] ** exponents[used[0]])
            tag = tags[used[0]] if len(used) == 1 and exponents[used[0]] == 1 else None
            if tag and tag.scale == scales[used[0]] and library is not HOST:
                return wrap(leaf, tag)
            return products.monomial(name, leaf, tags, scales, exponents)

        return _map_results(results, signature.result, finish)

    def _members(self, args: list[Any], kwargs: dict[str, Any]) -> tuple[Any, list[list[Operand]]]:
        """Where each group's members are among the arguments, and their operands."""
        slots: list[list[tuple[Any, Any, bool]]] = []
        operands: list[list[Operand]] = []
        for group in self.groups:
            slots.append([])
            operands.append([])
            for position, name, sequence in group:
                holder: Any = args if position < len(args) else kwargs
                key = position if position < len(args) else name
                value = args[position] if position < len(args) else kwargs.get(name)
                if value is None or value is np._NoValue:  # type: ignore[attr-defined]
                    continue
                if sequence and self.name not in ("block", "pad") and type(value) in (list, tuple):
                    value = holder[key] = [wrap(*split(item)) for item in value]
                slots[-1].append((holder, key, sequence))
                operands[-1] += map(split, leaves_in(value) if sequence else (value,))
        return slots, operands

    def _rebalance(
        self, library: Library, unified: list[tuple[list[Any], Tag | None]], signature: Signature
    ) -> tuple[list[Tag | None], list[float]]:
        """Each group's tag and scale, with range moved out of the leaves where need be."""
        tags = [tag for _, tag in unified]
        scales = [tag.scale if tag else 1.0 for tag in tags]
        single = [group for group, (leaves, _) in enumerate(unified) if len(leaves) == 1]
        multiplies = sum(self.degrees[group] for group in single) > 1
        if single and (multiplies or library is not HOST) and self.name != "interp":
            operands = [(unified[group][0][0], tags[group]) for group in single]
            leaves, moved = products.balanced(library, operands, [self.degrees[g] for g in single])
            for group, leaf, scale in zip(single, leaves, moved, strict=True):
                unified[group][0][0], scales[group] = leaf, scale
        elif library is not HOST:
            for group, (leaves, _) in enumerate(unified):
                if leaves and all(map(on_host, leaves)):
                    together = np.concatenate([np.ravel(leaf) for leaf in leaves])
                    limits = scaling.limits_for(library, leaves)
                    shift = scaling.fitted(together, ONE, limits)[1].scale
                    if shift != 1:
                        leaves[:] = [leaf / shift for leaf in leaves]
                        scales[group] *= shift
        if signature.logarithmic == "refuse":
            for tag in tags:
                rules.linear(self.name, tag and tag.plain)
        elif signature.logarithmic == "step":
            tags = [tag and rules.step(tag) for tag in tags]
        missing = 2 - len(tags)
        return tags + [None] * missing, scales + [1.0] * missing

    def _option(self, library: Library, key: str, value: Any) -> Any:
        if has_unit(value):
            if key in ("condition", "where", "indices", "obj") or self.name == "bincount":
                raise TypeError(f"{key} of {self.name} cannot be a Quantity.")
            return number(f"{key} of {self.name}", value)
        if library is not HOST and type(value) is list and key in _ARRAY_OPTIONS:
            return split(value)[0]
        return value
