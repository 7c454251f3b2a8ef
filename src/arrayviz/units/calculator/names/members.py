"""The columns of tables and the arrays of datasets and files, as variables of a line.

The command line has no such variables, so what only they need is imported when it is used.
"""

from collections.abc import Mapping
from typing import Any

from arrayviz.arrays.containers import children, key_step
from arrayviz.arrays.source import Source, adapter_for, is_group, source_of
from arrayviz.units import labelled
from arrayviz.units.quantity import Quantity
from arrayviz.units.vocabulary import parse_unit


def has_members(owner: object) -> bool:
    """Whether it is a table, or a group such as a dataset or an open file."""
    cls: type = type(owner)
    return is_group(cls) or (adapter_for(cls) is not None and _is_table(owner))


def _is_table(array: object) -> bool:
    from arrayviz.arrays.summaries import source_or_excuse

    # Describing a plain array would add to the time of each line.
    is_plain = getattr(getattr(array, "dtype", None), "names", True) is None
    return not is_plain and source_or_excuse(array).summary.is_table


def members(owner: object) -> Mapping[str, object]:
    """By name. No values are read."""
    if not is_group(type(owner)):
        return source_of(owner).fields
    return {step.removeprefix("."): child for step, child in children(owner)}


def member(owner: Any, name: str) -> object:
    """`owner[name]`, but with the unit that the file has for it. LookupError if there is none."""
    if not has_members(owner):
        return owner[name]
    found = members(owner)
    key = key_step(name).removeprefix(".") if is_group(type(owner)) else name
    if key in found:
        return found[key]
    # FITS ignores case, and HDF5 takes a path.
    if len(twins := [each for each in found if each.lower() == key.lower()]) == 1:
        return found[twins[0]]
    first, _, rest = name.strip("/").partition("/")
    if rest and is_group(type(owner)):
        return member(member(owner, first), rest)
    raise KeyError(name)


class Labelled:
    """An array with its unit on a label, such as a DataArray. Only a calculation reads it."""

    def __init__(self, array: object) -> None:
        self._array = array
        self._quantity: Quantity | None = None
        self.source: Source = source_of(array)
        self.shape = self.source.summary.shape

    @property
    def unit(self) -> Any:
        """As the text that it is, if it cannot be read."""
        summary = self.source.summary
        text = summary.unit_text or summary.unit
        return text if text is None or summary.unit_error else parse_unit(text)

    def quantity(self) -> Quantity:
        """A missing value becomes NaN, or is refused."""
        import psutil

        summary = self.source.summary
        if summary.unit_error:
            raise ValueError(f"Its unit {summary.unit!r} cannot be read: {summary.unit_error}")
        if self.source.lazy and summary.nbytes > psutil.virtual_memory().available // 2:
            raise ValueError("It would take over half of the free memory. Slice it in Python.")
        if self._quantity is None:
            self._quantity = Quantity(self._array)
        return self._quantity


def as_variable(value: object) -> object:
    cls: type = type(value)
    return Labelled(value) if labelled.is_labelled(cls) else value
