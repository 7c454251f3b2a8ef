"""What takes the place of the user's arrays, so that none is read, changed or kept."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import EllipsisType, NoneType
from typing import Any, TypeAlias

import numpy as np

from arrayviz.backends.dtypes import Array
from arrayviz.backends.recognition import package_of
from arrayviz.trace.history.lookups import has_adapter
from arrayviz.trace.history.records import OutOfReach
from arrayviz.trace.promotion.dtypes import name_of

Shape: TypeAlias = tuple[int, ...]

_MOST_LEAVES = 64
_PLAIN = (bool, int, float, complex, str, NoneType, EllipsisType)
_PYTHON_DTYPES = (bool, int, float, complex)
# Objects of libraries that are arguments, and never call back.
_SETTINGS = {
    "astropy": ("UnitBase", "FunctionUnitBase"),
    "jax": ("Sharding", "PartitionSpec", "P", "Mesh", "Precision"),
    "jaxlib": ("Sharding", "Device", "PartitionSpec"),
    "torch": ("device", "Size"),
}


@dataclass(frozen=True, eq=False)
class JaxInput:
    """An array, or a quantity if it has a `tag`, that will be a tracer once the trace begins."""

    path: str
    aval: Any
    tag: Any


def is_numpy_scalar(value: object) -> bool:
    cls = type(value)
    is_number = issubclass(cls, np.generic) and not issubclass(cls, np.flexible)
    return is_number and package_of(cls) in ("numpy", "ml_dtypes")


def is_astropy_quantity(value: object) -> bool:
    return package_of(type(value)) == "astropy" and issubclass(type(value), np.ndarray)


def is_quantity(value: object) -> bool:
    """Of our own class, and not of a subclass, whose methods would be the user's."""
    return type(value).__name__ == "Quantity" and type(value).__module__ == "arrayviz"


def leaf_of(value: Array) -> Array:
    """The bare array of a quantity, or else the value."""
    if is_quantity(value):
        return value.stored.leaf
    return value.view(np.ndarray) if is_astropy_quantity(value) else value


def is_jax(value: object) -> bool:
    """Whether this is a JAX array or tracer, or a quantity of one."""
    cls: type = type(leaf_of(value)) if is_quantity(value) else type(value)
    jax = sys.modules.get("jax")
    return jax is not None and issubclass(cls, (jax.Array, jax.core.Tracer))


def blank(like: Array, shape: Shape) -> Array:
    """Zeros with the library, dtype and unit of `like`, in the memory of one element."""
    cls, torch = type(like), sys.modules.get("torch")
    if cls in (np.ndarray, np.memmap) and like.dtype.kind not in "OSUT" and not like.dtype.names:
        return np.ndarray(shape, like.dtype, bytes(like.itemsize), strides=[0] * len(shape))
    if is_numpy_scalar(like):
        return np.zeros((), like.dtype)[()]
    if torch and cls in (torch.Tensor, torch.nn.Parameter) and like.layout is torch.strided:
        return torch.zeros((), dtype=like.dtype, device="cpu").expand(shape)
    if is_quantity(like):
        from arrayviz.units.tags import tagged

        return tagged(blank(leaf_of(like), shape), like._tag)
    if is_astropy_quantity(like) and cls.__name__ in ("Quantity", "Angle", "Magnitude"):
        return cls(blank(leaf_of(like), shape), like.unit, dtype=like.dtype, copy=False)
    raise OutOfReach(f"a {cls.__name__} has operations of its own")


def mapped(function: Callable[[Any, str], Any], value: Any, path: str = "") -> Any:
    """`function` of each leaf and its path, in Python's own containers and in slices."""
    cls = type(value)
    if cls is list or cls is tuple:
        return cls([mapped(function, item, f"{path}[{i}]") for i, item in enumerate(value)])
    if cls is dict and all(type(key) in (str, int) for key in value):
        return {key: mapped(function, item, f"{path}[{key!r}]") for key, item in value.items()}
    if cls is slice:
        return slice(*(function(each, path) for each in (value.start, value.stop, value.step)))
    if is_named_tuple(cls):
        items = zip(cls._fields, tuple.__iter__(value), strict=True)
        return tuple.__new__(cls, [mapped(function, item, f"{path}.{key}") for key, item in items])
    return function(value, path)


def is_named_tuple(cls: Any) -> bool:
    """With no special method of the user's, which a library would call."""
    if cls.__bases__ != (tuple,) or "_fields" not in vars(cls):
        return False
    special = (method for name, method in vars(cls).items() if name.startswith("__"))
    modules = (getattr(each, "__globals__", {}).get("__name__", "collections") for each in special)
    return all(module.startswith(("collections", "namedtuple_")) for module in modules)


def leaves(value: Any) -> Iterator[Any]:
    found: list[Any] = []
    mapped(lambda leaf, _: found.append(leaf), value)
    return iter(found)


class StandIns:
    """Makes the stand-ins of one expression, and tells them from arrays with real values."""

    def __init__(self) -> None:
        self.jax_inputs: dict[str, JaxInput] = {}
        # By id, what the expression calls each blank array.
        self.paths: dict[int, str] = {}
        self._blanks: dict[int, Array] = {}
        self._leaves = 0

    def is_blank(self, value: object) -> bool:
        return id(value) in self._blanks

    def blank(self, like: Array, shape: Shape) -> Array:
        made = blank(like, shape)
        return self._blanks.setdefault(id(made), made)

    def signature(self, value: Any) -> str:
        """Equal for values, made by `replaced`, that no operation could tell apart."""

        def of_leaf(leaf: Any, _: str) -> object:
            if type(leaf) is JaxInput:
                return leaf.aval, leaf.aval.sharding, leaf.tag and leaf.tag.unit
            if not has_adapter(leaf) and not is_numpy_scalar(leaf):
                return leaf
            bare = leaf_of(leaf)
            content = bare.shape if self.is_blank(leaf) else np.asarray(bare).tobytes()
            return type(leaf), type(bare), str(leaf.dtype), content, getattr(leaf, "unit", None)

        return repr(mapped(of_leaf, value))

    def replaced(self, value: Any, path: str) -> Any:
        """A value that the expression looks up, with a stand-in for each of its arrays."""
        return mapped(self._for_leaf, value, path)

    def _for_leaf(self, value: Any, path: str) -> Any:
        self._leaves += 1
        if self._leaves > _MOST_LEAVES:
            raise OutOfReach(f"it has more than {_MOST_LEAVES} inputs")
        if _is_plain(value):
            return value
        if not has_adapter(value):
            if not _is_setting(value):
                raise OutOfReach(f"{path} would have to run again")
            return value
        package = package_of(type(value))
        if package in ("jax", "jaxlib", "arrayviz") and is_jax(value):
            aval = sys.modules["jax"].typeof(leaf_of(value))
            tag = value._tag if package == "arrayviz" else None
            return self.jax_inputs.setdefault(path, JaxInput(path, aval, tag))
        # A constant such as G, or 3 km, is a number like any other.
        if is_quantity(value) and _is_plain(leaf_of(value)):
            return value
        if is_astropy_quantity(value) and not value.shape:
            return value.copy()
        if package not in ("numpy", "torch", "astropy", "arrayviz"):
            raise OutOfReach(f"{path} has operations of its own")
        made = self.blank(value, tuple(value.shape))
        self.paths[id(made)] = path
        return made


def _is_plain(value: object) -> bool:
    return type(value) in _PLAIN or is_numpy_scalar(value)


def _is_setting(value: Any) -> bool:
    """Whether this is a dtype, a unit, a device or the like."""
    cls = type(value)
    if issubclass(cls, type):
        is_a_librarys = package_of(value) in ("numpy", "jax", "ml_dtypes")
        return any(value is each for each in _PYTHON_DTYPES) or (
            is_a_librarys and bool(name_of(value))
        )
    package = package_of(cls)
    if package in ("numpy", "torch") and name_of(value):
        return True
    return any(base.__name__ in _SETTINGS.get(package, ()) for base in cls.__mro__)
