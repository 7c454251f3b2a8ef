"""An array with an astropy unit."""

import copy
from collections.abc import Iterator
from importlib import import_module
from typing import Any, NamedTuple, NoReturn

import astropy.units as u
import numpy as np

from arrayviz.backends import HOST, library_named, library_of, library_of_device
from arrayviz.backends.dtypes import Array
from arrayviz.units import formatting, rules, storage
from arrayviz.units.dispatch import protocols
from arrayviz.units.dispatch.calls import as_operand
from arrayviz.units.dispatch.conversion import cast, convert, convert_on_request
from arrayviz.units.dispatch.indexing import At, select
from arrayviz.units.interop import callers, hooks
from arrayviz.units.interop.torch import torch_function
from arrayviz.units.methods import ArrayMethods
from arrayviz.units.operands import as_float, has_unit, split_text
from arrayviz.units.range import eager, limits, spans
from arrayviz.units.tags import ONE, Tag, Tagged, Unit, tag_of, tagged, unscaled, wrap

_UNIT_FORMATS = ("latex", "latex_inline", "unicode", "console", "generic")


class Stored(NamedTuple):
    """What a Quantity holds: its value is `leaf * scale`, in `unit`.

    The scale is 1, unless the value can be read and its dtype cannot hold it.
    """

    leaf: Array
    scale: float
    unit: Unit


class Quantity(ArrayMethods):
    """An immutable array with an astropy unit, for JAX's transformations and NumPy's functions.

    Args:
        value: A number, a list, an array of NumPy, JAX, torch, dpnp or CuPy, or something with a
            unit of its own, such as a quantity, a table's column, a DataArray or a FITS image. It
            stays where it is, and integers become floats.
        unit: An astropy unit or its name. A value that has a unit is converted to this one.

    >>> (Quantity(3, "km") / Quantity(2, "s")).to("m/s")
    Quantity(1500.0, 'm / s')
    """

    __slots__ = ()
    # Pickles name the class by its public path, so that it is free to move.
    __module__ = "arrayviz"

    def __init__(self, value: Any, unit: Any = None) -> None:
        operand = tagged(*split_text(value)) if isinstance(value, str) else as_operand(value)
        if type(operand) is Tagged.public:
            operand = _with_floats(operand, operand._tag)
            if unit is not None:
                operand = convert(operand, tag_of(unit), name="Quantity")
        else:
            operand = _with_floats(operand, ONE if unit is None else tag_of(unit))
        self._become(operand)

    def _become(self, other: Tagged) -> None:
        self._leaf, self._tag, self._twin = other._leaf, other._tag, other._twin
        # An array that is changed in place needs a new Quantity, which must measure it again.
        self._span = spans.GIVEN

    @property
    def unit(self) -> Any:
        return self._tag.unit

    @property
    def value(self) -> Any:
        """The bare array, in `unit`. It raises OverflowError if the dtype cannot hold that."""
        return self._leaf if self._twin is None else limits.value_of(self)

    @property
    def stored(self) -> Stored:
        """The array as it is held, the scale of a value that is beyond its dtype, and the unit.

        This computes nothing and never raises.
        """
        return Stored(self._leaf, eager.scale_of(self), self._tag.unit)

    def to(self, unit: Any, equivalencies: Any = ()) -> "Quantity":
        """The same quantity in another unit, through astropy's `equivalencies` if need be."""
        converted: Quantity = convert_on_request(self, tag_of(unit), equivalencies)
        return converted

    def to_value(self, unit: Any = None, equivalencies: Any = ()) -> Any:
        """The bare array, in `unit`."""
        return (self if unit is None else self.to(unit, equivalencies)).value

    def to_astropy(self) -> Any:
        """A copy on the host, as an astropy Quantity: in float64 if the range needs it."""
        values = library_of((self._leaf,)).to_host(self._leaf)
        if type(self._twin) is eager.Exact or values.dtype.kind == "V":
            values = eager.on_host_in_float64(self)
        return u.Quantity(values, self.unit, dtype=values.dtype, subok=True)

    def to_numpy(self) -> Any:
        """As `to_astropy`, under the name by which matplotlib asks: the unit is kept."""
        return hooks.Exported(self.to_astropy().view(np.ndarray), self.unit)

    def _in_system(self, unit: Any) -> "Quantity":
        if self._tag.logarithmic:
            return self.to(rules.measuring(self._tag, unscaled(unit.physical_unit)).unit)
        return self.to(unscaled(unit))

    @property
    def si(self) -> "Quantity":
        return self._in_system(self.unit.si)

    @property
    def cgs(self) -> "Quantity":
        return self._in_system(self.unit.cgs)

    def decompose(self, bases: Any = ()) -> "Quantity":
        """The same quantity in irreducible units, or in `bases`."""
        return self._in_system(self.unit.decompose([tag_of(base).unit for base in bases]))

    @property
    def physical(self) -> "Quantity":
        """What a magnitude or dex measures, in its linear unit."""
        return self.to(self.unit.physical_unit) if self._tag.logarithmic else self

    def __lshift__(self, unit: Any) -> "Quantity":
        return self.to(unit)

    @property
    def at(self) -> At:
        """Updates that return a new Quantity, as in `q.at[0].set(x)`."""
        return At(self)

    def __getitem__(self, index: Any) -> Any:
        return select(self, index)

    def __setitem__(self, index: Any, value: Any) -> NoReturn:
        raise TypeError("A Quantity is immutable. Write q = q.at[index].set(value).")

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("A scalar Quantity has no length.")
        return self.shape[0]

    def __iter__(self) -> Iterator["Quantity"]:
        if not self.shape:
            raise TypeError("A scalar Quantity is not iterable.")
        if self._twin is not None:
            return (self[row] for row in range(len(self)))
        return (wrap(row, self._tag) for row in self._leaf)

    def item(self, *index: Any) -> Any:
        """One element, as a Quantity of a Python number."""
        leaf = self._leaf
        library = library_of((leaf,))
        if type(self._twin) is eager.Exact:
            leaf = eager.on_host_in_float64(self)
        elif library.name != "jax":
            leaf = library.to_host(leaf)
        return wrap(leaf.item(*index), self._tag)

    def tolist(self) -> NoReturn:
        raise NotImplementedError("A list has no unit. Write q.to_value(unit).tolist() or list(q).")

    def astype(self, dtype: Any, **options: Any) -> Any:
        """The same quantity in another dtype. A float keeps a value that is beyond its range."""
        return cast(self, dtype, **options)

    def to_device(self, device: Any, *, stream: Any = None) -> Any:
        """The quantity on a device, sharding or queue of any library, which then holds it.

        "cpu" is the host, where the value is a NumPy array; a torch tensor stays a tensor.
        """
        own, quantity = library_of((self._leaf,)), self
        if isinstance(device, str) and device == "cpu" and own.name != "torch":
            return eager.with_leaf(self, own.to_host)
        library = library_of_device(device) or (library_named("jax") if own is HOST else own)
        if library is not own:
            quantity = self if own is HOST else eager.with_leaf(self, own.to_host)
            quantity = limits.narrowed_for(library, quantity)
        return eager.with_leaf(quantity, lambda leaf: library.to_device(leaf, device))

    def block_until_ready(self) -> "Quantity":
        library_of((self._leaf,)).wait(self._leaf)
        return self

    def _number(self, spelling: str) -> Any:
        """The value of a dimensionless quantity. Any other would lose its unit."""
        if self._tag.dimensions:
            raise u.UnitTypeError(
                f"{spelling} would drop the unit {self._tag.describe()}."
                f" Write q.to_value('{self.unit}') for the bare value, or q.to_astropy()."
            )
        return self.to(u.one)

    def __float__(self) -> float:
        number = self._number("float(q)")
        return float(number._leaf) * eager.scale_of(number)

    def __complex__(self) -> complex:
        number = self._number("complex(q)")
        return complex(number._leaf) * eager.scale_of(number)

    def __int__(self) -> int:
        return int(float(self._number("int(q)")))

    def __bool__(self) -> NoReturn:
        raise ValueError("The truth of a Quantity is ambiguous. Compare it, as in q != 0.")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        if callers.is_histogram():
            return self.to_numpy()
        if callers.is_astropy_constructor():
            return np.array(self.to_astropy().view(np.ndarray), dtype)
        if dtype is not None and dtype.kind == "O":
            return hooks.as_objects(self)
        return np.array(self._number("Making a plain array").value, dtype, copy=copy)

    @property
    def __jax_array__(self) -> NoReturn:
        # JAX's operators look for this too, and must not find it: `array * q` has to reach
        # `__rmul__`. So only the argument check of jax.numpy gets the message.
        if not callers.is_argument_check():
            raise AttributeError("__jax_array__")
        raise u.UnitTypeError(
            f"This function of JAX would drop the unit {self._tag.describe()}. If NumPy has one of"
            " the same name, call that, or the one in arrayviz.numpy. Any other, such as those of"
            " jax.scipy and jax.nn, takes quantities as av.unitful(function)(...). An operator"
            " needs a unit on both sides: write av.Quantity(array) * constant. For the bare"
            f" values, pass q.to_value('{self.unit}')."
        )

    def __array_namespace__(self, *, api_version: str | None = None) -> Any:
        return import_module("arrayviz.numpy")

    __array_ufunc__ = protocols.array_ufunc
    __array_function__ = protocols.array_function
    __torch_function__: Any = classmethod(torch_function)

    def __repr__(self) -> str:
        return formatting.as_repr(self)

    def __str__(self) -> str:
        return formatting.as_text(self)

    def __format__(self, spec: str) -> str:
        if spec in _UNIT_FORMATS:
            return format(self.to_astropy(), spec)
        if spec.endswith("s"):
            return format(str(self), spec)
        return formatting.as_text(self, spec)

    def __reduce__(self) -> tuple[Any, ...]:
        return Quantity, (0.0,), storage.dump(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._become(storage.load(state))

    def __copy__(self) -> Any:
        return eager.with_leaf(self, copy.copy)

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        leaf = self._leaf
        if library_of((leaf,)).name == "dpnp":
            # deepcopy would go by way of pickle, which dpnp lacks.
            return eager.with_leaf(self, type(leaf).copy)
        return eager.with_leaf(self, lambda leaf: copy.deepcopy(leaf, memo))


def _with_floats(operand: Tagged, tag: Tag) -> Any:
    leaf = as_float(operand._leaf)
    if leaf is not operand._leaf and hasattr(leaf, "dtype"):
        limits.refuse_epochs(operand._leaf, tag, leaf.dtype)
    return tagged(leaf, tag, operand._twin)


def with_unit(x: Any, unit: Any) -> Quantity:
    """Tag a bare array with a unit. To convert something that has one, use `.to(unit)`.

    Args:
        x: A number or an array. It raises TypeError if that has a unit already.
        unit: An astropy unit or its name.

    >>> with_unit(np.array([1.0, 2.0]), "km")
    Quantity([1., 2.], 'km')
    """
    if has_unit(x) or isinstance(x, str):
        present: Tag = Quantity(x)._tag
        raise TypeError(
            f"with_unit tags a bare array, and this is in {present.describe()} already."
            f" To convert it, write Quantity(x, '{tag_of(unit).unit}')."
        )
    return Quantity(x, tag_of(unit).unit)


Tagged.public = Quantity
hooks.install(Quantity)
