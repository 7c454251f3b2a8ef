"""xarray's labelled arrays, around any other library's, and its datasets and trees."""

from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

import numpy as np

from arrayviz.arrays.adapters.numpy import dtype_name
from arrayviz.arrays.containers import key_step
from arrayviz.arrays.coordinates import rises
from arrayviz.arrays.host import HostPart
from arrayviz.arrays.packing import PLAIN, Packing
from arrayviz.arrays.records import Index, Placement, Summary, Values, changed
from arrayviz.arrays.source import Source, adapter_for, adapts, opens, source_of
from arrayviz.arrays.stored import stored_source
from arrayviz.arrays.unit_text import labels_for, title_in, unit_in


@adapts("xarray.DataArray", keeps_display=True)
def adapt_array(array: Any) -> Source:
    variables, coords, upward = dict(array.coords.variables), {}, []
    for axis, name in enumerate(array.dims):
        if (along := variables.get(name)) is None or along.dims != (name,):
            continue
        coords[axis] = along
        if _is_index(along) and along.dtype.kind in "iufmM" and len(values := along.values):
            upward += [axis] * rises(values)
            coords[axis] = _index_source(values, along.attrs)
    source = _labelled(array.variable, type(array).__name__, array.name, tuple(upward))
    scalars = {str(name): each for name, each in variables.items() if not each.ndim}
    return changed(source, coords=coords, scalar_coords=scalars)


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
    labelled = changed(
        summary,
        library="xarray",
        kind=kind + inside,
        dims=tuple(map(str, variable.dims)),
        title=title_in(attributes, name),
        upward=upward,
        **unit,
    )
    return changed(inner, summary=labelled, inner_library=inner.inner_library or summary.library)


def _index_source(values: Values, attributes: Mapping[str, Any]) -> Source:
    """With no more than a coordinate needs, since a small card takes only two milliseconds."""
    dtype, unit = dtype_name(values.dtype), labels_for(unit_in(attributes))
    summary = Summary("xarray", values.shape, dtype, values.nbytes, Placement(), **unit)
    return Source(summary, lambda: [HostPart(values, (0,))])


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
    # xarray has no public way to ask this. See `jaxprs.reliances`.
    inside: type = type(variable._data)
    is_extension = not isinstance(variable.dtype, np.dtype)
    if adapter_for(inside) or variable._in_memory or is_extension or _is_index(variable):
        return source_of(variable.data)
    return None


def _is_index(variable: Any) -> bool:
    """Whether it is a pandas index of plain values, and so in memory."""
    return (
        type(variable).__name__ == "IndexVariable"
        and isinstance(variable.dtype, np.dtype)
        and Packing.of_attributes(variable.attrs, variable.dtype) == PLAIN
    )
