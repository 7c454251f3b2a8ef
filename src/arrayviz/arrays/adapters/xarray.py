"""xarray's labelled arrays, around any other library's, and its datasets and trees."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from arrayviz.arrays.adapters.numpy import dtype_name
from arrayviz.arrays.containers import key_step
from arrayviz.arrays.coordinates import rises
from arrayviz.arrays.packing import PLAIN, Packing
from arrayviz.arrays.records import Index, Placement, Summary
from arrayviz.arrays.source import Source, adapter_for, adapts, opens, source_of
from arrayviz.arrays.stored import stored_source
from arrayviz.arrays.unit_text import labels_for, title_in, unit_in


@adapts("xarray.DataArray", keeps_display=True)
def adapt_array(array: Any) -> Source:
    variables = array.coords.variables
    coords = {
        axis: variables[name]
        for axis, name in enumerate(array.dims)
        if name in variables and variables[name].dims == (name,)
    }
    upward = tuple(axis for axis, along in coords.items() if _rises(along))
    source = _labelled(array.variable, type(array).__name__, array.name, upward)
    scalars = {str(name): each for name, each in variables.items() if not each.ndim}
    return replace(source, coords=coords, scalar_coords=scalars)


@adapts("xarray.Variable", keeps_display=True)
def adapt_variable(variable: Any) -> Source:
    return _labelled(variable, "Variable", None, ())


@opens("xarray.Dataset", "xarray.DataTree", keeps_display=True)
def members(dataset: Any) -> Iterator[tuple[str, object]]:
    # A dataset would answer `.children` with its variable of that name.
    subtrees = dataset.children if hasattr(type(dataset), "children") else ()
    names = chain(dataset.data_vars, dataset.coords, subtrees)
    return ((key_step(name), dataset[name]) for name in names)


def _labelled(variable: Any, kind: str, name: object, upward: Index) -> Source:
    attributes = variable.attrs
    inner = _values(variable, Packing.of_attributes(attributes, variable.dtype))
    summary = inner.summary
    inside = f" ({summary.library})" * (summary.library not in ("numpy", "pandas", "xarray"))
    # A quantity's own unit is the one that its arithmetic has kept up to date.
    unit = labels_for(unit_in(attributes)) if summary.unit is None else {}
    labelled = replace(
        summary,
        library="xarray",
        kind=kind + inside,
        dims=tuple(map(str, variable.dims)),
        title=title_in(attributes, name),
        upward=upward,
        **unit,
    )
    return replace(inner, summary=labelled, inner_library=inner.inner_library or summary.library)


def _values(variable: Any, packing: Packing) -> Source:
    inner = _held(variable)
    if inner and packing == PLAIN:
        return inner
    dtype, traits = packing.dtype(variable.dtype), packing.traits(variable.dtype)
    summary = Summary(
        "xarray",
        variable.shape,
        dtype_name(dtype),
        variable.size * dtype.itemsize,
        inner.summary.placement if inner else Placement(),
        traits=traits if inner else ("on disk", *traits),
    )
    preferred = variable.encoding.get("preferred_chunks", {})
    chunk = tuple(preferred.get(name, 1) for name in variable.dims)
    if variable.chunks:
        chunk = tuple(max(*lengths, 1) for lengths in variable.chunks)
    # Reading a slice leaves the variable itself unloaded.
    return stored_source(
        summary,
        lambda box: packing(np.asarray(variable[box].values)),
        lazy=inner is None or inner.lazy,
        chunk=chunk if all(type(length) is int for length in chunk) else None,
    )


def _held(variable: Any) -> Source | None:
    """The array inside. None if that is still in a file, from which `.data` would load it."""
    inside: type = type(variable._data)
    if _is_in_memory(variable) or not isinstance(variable.dtype, np.dtype) or adapter_for(inside):
        return source_of(variable.data)
    return None


def _is_in_memory(variable: Any) -> bool:
    # xarray has no public way to ask this. See `jaxprs.reliances`.
    return type(variable).__name__ == "IndexVariable" or bool(variable._in_memory)


def _rises(coordinate: Any) -> bool:
    return bool(coordinate.size) and _is_in_memory(coordinate) and rises(coordinate.values)
