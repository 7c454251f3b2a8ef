"""Histograms of quantities. Edges take the sample's unit, and counts the weights'."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from arrayviz.units import rules
from arrayviz.units.dispatch.calls import as_operand
from arrayviz.units.dispatch.custom import as_given, as_quantity, handles, in_unit, tag_or_none
from arrayviz.units.operands import has_unit
from arrayviz.units.tags import ONE, Tag, relabelled


def _bins(name: str, bins: Any, tag: Tag) -> Any:
    if isinstance(bins, str):
        return bins
    if np.ndim(as_operand(bins)._leaf):
        return in_unit(name, bins, tag)
    if has_unit(bins):
        raise TypeError(f"bins of {name} is a count or an array of edges, not one Quantity.")
    return bins


def _range(name: str, limits: Any, tag: Tag) -> Any:
    return None if limits is None else tuple(in_unit(name, limit, tag) for limit in limits)


def _weights(weights: Any) -> Any:
    return None if weights is None else as_operand(weights)


def _counts_tag(name: str, weights: Any, axes: Sequence[Tag], density: Any) -> Tag | None:
    tag = None if weights is None else tag_or_none(weights)
    # The weights cancel in a density, but astropy keeps their unit, and so does this.
    return rules.monomial(name, (tag, *axes), (1, *[-1] * len(axes))) if density else tag


@handles("histogram_bin_edges")
def _edges(name: str, a: Any, bins: Any = 10, range: Any = None, weights: Any = None) -> Any:
    a = as_quantity(a)
    bins, range = _bins(name, bins, a._tag), _range(name, range, a._tag)
    return as_given(name, a._tag, (a, bins, range, _weights(weights)))


@handles("histogram")
def _histogram(
    name: str, a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> Any:
    a, weights = as_quantity(a), _weights(weights)
    bins, range = _bins(name, bins, a._tag), _range(name, range, a._tag)
    results = _counts_tag(name, weights, [a._tag], density), a._tag
    return as_given(name, results, (a, bins, range), density=density, weights=weights)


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
        tags = [column._tag for column in columns]
        table = np.stack([relabelled(column, ONE) for column in columns], axis=-1)
    else:
        sample = as_quantity(sample)
        table = sample if sample.ndim > 1 else sample[:, None]
        tags = [sample._tag] * table.shape[1]
    each = bins if isinstance(bins, (list, tuple)) or np.ndim(bins) else [bins] * len(tags)
    if len(each) != len(tags):
        raise ValueError(f"{name} has {len(tags)} coordinates, but bins for {len(each)}.")
    bins = [_bins(name, *pair) for pair in zip(each, tags, strict=True)]
    if range is not None:
        range = [_range(name, *pair) for pair in zip(range, tags, strict=True)]
    weights = _weights(weights)
    results = _counts_tag(name, weights, tags, density), tuple(tags)
    options = {"density": density, "weights": weights}
    counts, edges = as_given("histogramdd", results, (table, bins, range), **options)
    return counts, list(edges)


@handles("histogram2d")
def _histogram2d(name: str, x: Any, y: Any, bins: Any = 10, *args: Any, **kwargs: Any) -> Any:
    pair = isinstance(bins, (list, tuple)) and len(bins) == 2
    counts, edges = _histogramdd(name, [x, y], bins if pair else [bins, bins], *args, **kwargs)
    if not pair and np.ndim(as_operand(bins)._leaf):
        # Shared edges come in one unit. They are converted last, so that no value changes its bin.
        own, edges[1] = edges[1].unit, edges[1].to(edges[0].unit)
        if kwargs.get("density") or any(args[1:2]):
            counts = counts.to(counts.unit * own / edges[0].unit)
    return counts, *edges
