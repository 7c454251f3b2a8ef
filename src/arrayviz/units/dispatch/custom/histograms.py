"""Histograms of quantities. Edges take the sample's unit, and counts the weights'."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from arrayviz.units import products
from arrayviz.units.dispatch.custom import as_quantity, bare_call, handles, value_in
from arrayviz.units.libraries import library_of
from arrayviz.units.operands import has_unit, split
from arrayviz.units.tags import Tag, wrap


def _bins(name: str, bins: Any, tag: Tag) -> Any:
    if isinstance(bins, str):
        return bins
    if np.ndim(split(bins)[0]):
        return value_in(name, bins, tag)
    if has_unit(bins):
        raise TypeError(f"bins of {name} is a count or an array of edges, not one Quantity.")
    return bins


def _range(name: str, limits: Any, tag: Tag) -> Any:
    return None if limits is None else tuple(value_in(name, limit, tag) for limit in limits)


def _weights(weights: Any) -> tuple[Any, Tag | None]:
    return (None, None) if weights is None else split(weights)


def _counts(name: str, counts: Any, weights: Tag | None, axes: Sequence[Tag], density: Any) -> Any:
    if not density:
        return wrap(counts, weights)
    # The weights cancel in a density, but astropy keeps their unit, and so does this.
    tags = [weights and weights.plain, *axes]
    scales = [1.0, *(axis.scale for axis in axes)]
    return products.monomial(name, counts, tags, scales, [1] + [-1] * len(axes))


@handles("histogram_bin_edges")
def _edges(name: str, a: Any, bins: Any = 10, range: Any = None, weights: Any = None) -> Any:
    a = as_quantity(a)
    bins, range = _bins(name, bins, a._tag), _range(name, range, a._tag)
    return wrap(bare_call(name, a._leaf, bins, range, _weights(weights)[0]), a._tag)


@handles("histogram")
def _histogram(
    name: str, a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> Any:
    a, (weights, weight_tag) = as_quantity(a), _weights(weights)
    bins, range = _bins(name, bins, a._tag), _range(name, range, a._tag)
    counts, edges = bare_call(name, a._leaf, bins, range, density=density, weights=weights)
    return _counts(name, counts, weight_tag, [a._tag], density), wrap(edges, a._tag)


@handles("histogramdd")
def _histogramdd(
    name: str,
    sample: Any,
    bins: Any = 10,
    range: Any = None,
    density: Any = None,
    weights: Any = None,
) -> Any:
    if isinstance(sample, (list, tuple)):
        columns = [as_quantity(column) for column in sample]
        tags, leaves = [column._tag for column in columns], [column._leaf for column in columns]
        table = library_of(leaves).function("stack")(leaves, axis=-1)
    else:
        sample = as_quantity(sample)
        table = sample._leaf if sample.ndim > 1 else sample._leaf[:, None]
        tags = [sample._tag] * table.shape[1]
    each = bins if isinstance(bins, (list, tuple)) or np.ndim(bins) else [bins] * len(tags)
    if len(each) != len(tags):
        raise ValueError(f"{name} has {len(tags)} coordinates, but bins for {len(each)}.")
    bins = [_bins(name, *pair) for pair in zip(each, tags, strict=True)]
    if range is not None:
        range = [_range(name, *pair) for pair in zip(range, tags, strict=True)]
    weights, weight_tag = _weights(weights)
    counts, edges = bare_call("histogramdd", table, bins, range, density=density, weights=weights)
    edges = [wrap(*pair) for pair in zip(edges, tags, strict=True)]
    return _counts(name, counts, weight_tag, tags, density), edges


@handles("histogram2d")
def _histogram2d(name: str, x: Any, y: Any, bins: Any = 10, *args: Any, **kwargs: Any) -> Any:
    pair = isinstance(bins, (list, tuple)) and len(bins) == 2
    if not pair and np.ndim(split(bins)[0]):
        y = as_quantity(y).to(as_quantity(x).unit)
    counts, edges = _histogramdd(name, [x, y], bins if pair else [bins, bins], *args, **kwargs)
    return counts, *edges
