"""Telling what an object is by the names of its classes, which imports nothing."""

from typing import Any


def package_of(cls: type) -> str:
    return str(cls.__module__).partition(".")[0]


def bare(array: Any) -> Any:
    """The array inside a quantity of ours or of pint's. The other kinds are JAX's pytrees."""
    if is_ours(array):
        return array.stored[0]
    return array.magnitude if _is_a(array, "pint", "PlainQuantity") else array


def is_ours(array: object) -> bool:
    return _is_a(array, "arrayviz", "Quantity")


def _is_a(array: object, package: str, name: str) -> bool:
    return any(
        base.__name__ == name and package_of(base) == package for base in type(array).__mro__
    )
