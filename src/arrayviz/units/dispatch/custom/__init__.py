"""The table of NumPy functions that have code of their own, and what that code shares."""

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any

from arrayviz.units import products, rules, scaling
from arrayviz.units.conversion import convert
from arrayviz.units.dispatch.by_signature import Relay, refuse_out
from arrayviz.units.dispatch.signatures import Signature
from arrayviz.units.libraries import Function, library_of
from arrayviz.units.operands import leaves_in, split
from arrayviz.units.rules import Exponent
from arrayviz.units.tags import ONE, wrap

FUNCTIONS: dict[str, Function] = {}


def handles(names: str) -> Function:
    """Register a function for each of these names, which it gets as its first argument."""

    def register(function: Function) -> Function:
        FUNCTIONS.update({name: partial(function, name) for name in names.split()})
        return function

    return register


@lru_cache(256)
def single_group(name: str, group: str, *results: Any, **options: Any) -> Function:
    result = list(results) if len(results) > 1 else results[0]
    return Relay(name, Signature((group,), result, **options)).__call__


def bare_call(name: str, *args: Any, **kwargs: Any) -> Any:
    if kwargs.pop("out", None) is not None:
        raise refuse_out(name)
    return library_of(leaves_in([*args, *kwargs.values()])).call(name, args, kwargs)


def as_quantity(value: Any) -> Any:
    leaf, tag = split(value)
    return wrap(leaf, tag or ONE)


def product(name: str, values: Sequence[Any], exponents: Sequence[Exponent], run: Function) -> Any:
    """`run(*leaves)`, for a result that goes as a product of powers of the values."""
    operands = [split(value) for value in values]
    tags = [tag for _, tag in operands]
    rules.powers(*exponents)(name, *(tag and tag.plain for tag in tags))
    leaves, scales = products.balanced(library_of(x for x, _ in operands), operands, exponents)
    return products.monomial(name, run(*leaves), tags, scales, exponents)


def value_in(name: str, value: Any, tag: Any) -> Any:
    """The bare values on the tag's own scale."""
    leaf, own = split(value)
    if own is None and library_of((leaf,)).fits_any_unit(leaf):
        return leaf
    leaf, own = split(convert(leaf, own or ONE, tag.plain, name=name))
    return scaling.times(leaf, (own or ONE).scale / tag.scale)
