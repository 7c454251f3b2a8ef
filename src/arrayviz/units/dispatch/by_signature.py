"""The planner of the NumPy functions that a `Signature` describes."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from arrayviz.backends import HOST, parameters
from arrayviz.backends.dtypes import is_inexact, numpy_dtype
from arrayviz.units import rules
from arrayviz.units.dispatch.signatures import SIGNATURES, Several, Signature
from arrayviz.units.dispatch.slots import (
    Call,
    Slot,
    Stacked,
    as_number,
    as_slot,
    on_one_zero_point,
    rule_tags,
    scaled_up,
    slots_in,
)
from arrayviz.units.operands import leaves_in
from arrayviz.units.range import spans
from arrayviz.units.range.plans import Plan, Results
from arrayviz.units.tags import Tag

# Parameters for which NumPy takes a list, and other libraries only an array.
_ARRAY_OPTIONS = frozenset(
    ("condition", "where", "indices", "obj", "q", "repeats", "a", "x", "sorter", "weights")
)
# These often mix units, and their shapes depend on no value, so a conversion joins their kernel.
_COMPILABLE = frozenset(
    """where clip select append concatenate stack hstack vstack dstack column_stack diff
    searchsorted digitize""".split()  # noqa: SIM905
)
_MOST_COMPILED_OPERANDS = 32


def refuse_out(name: str) -> TypeError:
    return TypeError(
        f"{name} cannot write a Quantity into out=, or in place into an array."
        " Assign the result instead, as in x = x + q."
    )


def unified(
    name: str, slots: Sequence[Slot], only_order: bool = False
) -> tuple[list[Slot], Tag | None]:
    """The slots in one unit, and that unit."""
    if len(slots) == 1 or not any(slot.tag for slot in slots):
        return list(slots), slots[0].tag if slots else None
    slots = on_one_zero_point(name, slots)
    factors, tag = rules.same(name, *rule_tags(slots))
    slots = list(map(Slot.times, slots, factors))
    return scaled_up(slots)[0] if only_order else slots, tag


@lru_cache(1024)
def planner_for(name: str, signature: Signature | None = None) -> Callable[..., Plan]:
    """The planner of NumPy's function `name`, by default with its entry in `SIGNATURES`."""
    signature = signature or SIGNATURES[name]
    return lambda call, /, *args, **kwargs: _plan(call, signature, list(args), kwargs)


def _plan(call: Call, signature: Signature, args: list[Any], kwargs: dict[str, Any]) -> Plan:
    name, names = call.name, parameters(call.name)
    groups = [list(_members(group, names)) for group in signature.groups]
    members = {key for group in groups for key, _ in group}
    # The libraries agree on the order of the leading parameters, but not on their names.
    while len(args) < len(names) and names[len(args)] in kwargs.keys() & members:
        args.append(kwargs.pop(names[len(args)]))
    positional = [*names, *(f"argument {n}" for n in range(len(names), len(args)))][: len(args)]
    given = dict(zip(positional, args, strict=True)) | kwargs
    if given.get("out") is not None:
        raise refuse_out(name)
    for key in given.keys() - members:
        given[key] = _option(call, key, given[key])
    tags, positions = [], []
    for group in groups:
        present = [pair for pair in group if not _is_absent(given.get(pair[0]))]
        slots = [as_slot(item) for key, _ in present for item in leaves_in(given[key])]
        slots, tag = unified(name, slots, only_order=signature.result is None)
        remaining = iter(slots)
        for key, is_sequence in present:
            given[key] = _refilled(given[key], remaining, _list_depth(name, is_sequence))
        tags.append(_group_tag(name, signature, tag))
        positions.append([slot.position for slot in slots if slot.position is not None])
    degrees = [(each, _degree(signature, group)) for group, each in enumerate(positions) if each]
    first = signature.result[0] if type(signature.result) is Several else signature.result
    converts = any(slot.factor != 1 for slot in slots_in(list(given.values())))
    return call.plan(
        [given[key] for key in positional],
        _results(name, signature.result, (*tags, None)[:2]),
        spans.polynomial(degrees) if signature.degree else None,
        kwargs={key: given[key] for key in kwargs if key != "out"},
        powers=[pair for pair in zip(positions, first or (), strict=False) if all(pair)],
        tells_span=not signature.degree and len(call.kinds) == 1,
        multiplies=sum(degree for _, degree in degrees) > 1,
        dtype=_float_dtype(given.get("dtype")),
        is_compilable=converts
        and name in _COMPILABLE
        and len(call.kinds) <= _MOST_COMPILED_OPERANDS,
    )


def _members(group: str, names: Sequence[str]) -> Iterator[tuple[str, bool]]:
    """Each parameter's name, and whether it is a sequence of arrays."""
    for word in group.split():
        key = word.strip("[]")
        yield names[int(key)] if key.isdigit() else key, word.startswith("[")


def _is_absent(value: Any) -> bool:
    return value is None or value is np._NoValue  # type: ignore[attr-defined]


def _float_dtype(dtype: Any) -> np.dtype[Any] | None:
    return numpy_dtype(dtype) if dtype is not None and is_inexact(numpy_dtype(dtype)) else None


def _list_depth(name: str, is_sequence: bool) -> float:
    """How many levels of lists the function takes as lists. Those below are arrays."""
    return 0 if not is_sequence else np.inf if name in ("block", "pad") else 1


def _refilled(template: Any, slots: Iterator[Slot], depth: float) -> Any:
    if not isinstance(template, (list, tuple)):
        return next(slots)
    items = type(template)([_refilled(item, slots, depth - 1) for item in template])
    return Stacked(items) if depth == 0 else items


def _option(call: Call, key: str, value: Any) -> Any:
    """An argument outside every group, which can only be a plain number."""
    if any(slot.tag for slot in slots_in(value)):
        if key in ("condition", "where", "indices", "obj") or call.name == "bincount":
            raise TypeError(f"{key} of {call.name} cannot be a Quantity.")
        slots = (as_number(f"{key} of {call.name}", as_slot(item)) for item in leaves_in(value))
        return _refilled(value, slots, 0)
    needs_array = call.library is not HOST and type(value) is list and key in _ARRAY_OPTIONS
    return Stacked(value) if needs_array else value


def _group_tag(name: str, signature: Signature, tag: Tag | None) -> Tag | None:
    if signature.logarithmic == "refuse":
        rules.linear(name, tag)
    return rules.step(tag) if tag and signature.logarithmic == "step" else tag


def _degree(signature: Signature, group: int) -> float:
    """The highest power to which the function raises a group's values."""
    results = signature.result if type(signature.result) is Several else [signature.result]
    return max([signature.degree, *(abs(each[group]) for each in results if each)])


def _results(name: str, exponents: Any, tags: tuple[Tag | None, ...]) -> Results:
    if type(exponents) is Several:
        return [_results(name, each, tags) for each in exponents]
    used = [tag for tag, exponent in zip(tags, exponents or (), strict=False) if exponent]
    if exponents is None or (used and not any(used)):
        return None
    return rules.monomial(name, tags, exponents)
