"""What a compiled program hands back beside its results, and the rows that are made of it."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from arrayviz.arrays.records import Index, Stats
from arrayviz.trace.probe.findings import Findings, Moment, source_text
from arrayviz.trace.probe.in_jax.places import within
from arrayviz.trace.probe.in_jax.tallies import NEVER, Tallies, merged
from arrayviz.trace.probe.lines import Origin
from arrayviz.trace.probe.records import Kept, Loop, Place, Row, Trend


class Enclosing(NamedTuple):
    """A loop. A `while` loop has no length."""

    order: int
    length: int | None


@jax.tree_util.register_static
@dataclass(frozen=True, eq=False)
class Site:
    """A value of the program that is measured. Its loops come outermost first."""

    origin: Origin
    shape: Index
    dtype: str
    unit: str | None
    loops: tuple[Enclosing, ...]


class Batch(NamedTuple):
    """The tallies of several sites in the same arrays, so that a loop merges them all at once."""

    sites: tuple[Site, ...]
    tallies: Tallies


class Copy(NamedTuple):
    """A kept value, and whether its line ran. Both have an axis for each scan around it."""

    site: Site
    value: Any
    ran: Any


@jax.tree_util.register_dataclass
@dataclass
class Harvest:
    batches: list[Batch] = field(default_factory=list)
    copies: list[Copy] = field(default_factory=list)

    def add(self, other: "Harvest") -> None:
        self.batches += other.batches
        self.copies += other.copies

    def packed(self) -> "Harvest":
        """With one batch for each dtype and number of stretches, and no residual known so far."""
        groups = defaultdict(list)
        for batch in self.batches:
            if not all(site.origin.is_residual() for site in batch.sites):
                groups[batch.tallies.low.dtype, len(batch.tallies.low)].append(batch)
        copies = [each for each in self.copies if not each.site.origin.is_residual()]
        return Harvest([_joined(each) for each in groups.values()], copies)


def _joined(batches: list[Batch]) -> Batch:
    fields = zip(*(each.tallies for each in batches), strict=True)
    sites = tuple(site for each in batches for site in each.sites)
    return Batch(sites, Tallies(*(jnp.concatenate(each, axis=1) for each in fields)))


def stretch_length(turns: int, stretches: int) -> int:
    return -(-turns // stretches)


class Call(NamedTuple):
    """One call of a program. `outside` has the origins of its results, inside it and out."""

    place: Place
    order: int
    harvest: Harvest
    outside: Mapping[Origin, Origin]

    def report(self, findings: Findings) -> None:
        copies = {each.site: each for each in self.harvest.copies}
        for sites, tallies in jax.device_get(self.harvest.batches):
            stretches = Tallies(*map(_in_float64, tallies))
            for column, (site, total) in enumerate(zip(sites, _totals(stretches), strict=True)):
                if total.counts[-1] and not site.origin.is_residual(self.outside):
                    own = Tallies(*(each[:, column] for each in stretches))
                    self._report(findings, site, total, own, copies.get(site))

    def _report(
        self, findings: Findings, site: Site, total: Tallies, own: Tallies, copy: Copy | None
    ) -> None:
        place = within(site.origin.place, self.place)
        has_error = findings.options.against is not None
        loop = None
        if site.loops:
            order, length = site.loops[0]
            loop = Loop(
                hash((self.order, order)),
                "while" if length is None else "scan",
                None if total.first_bad == NEVER else total.first_bad,
                _trend(own, math.prod(site.shape), length, has_error) if length else None,
            )
        value, moments = _kept(copy) if copy else (None, [])
        row = Row(
            place,
            source_text(place),
            site.shape,
            site.dtype,
            site.unit,
            _stats(total, math.prod(site.shape)),
            total.max_abs if has_error else None,
            total.error if has_error else None,
            total.counts[-1],
            loop,
            value,
        )
        findings.rows.append(((self.order, site.origin.order), row))
        is_stacked = any(each.length for each in site.loops)
        findings.kept += [
            ((self.order, *moment), Kept(row, run if is_stacked else None))
            for run, moment in enumerate(moments)
        ]


def _in_float64(array: Any) -> Any:
    return array.astype(np.float64) if array.dtype.kind == "f" else array


def _totals(stretches: Tallies) -> Iterator[Tallies]:
    """Each site's tally over all stretches, in Python numbers, with whole counts."""
    with np.errstate(all="ignore"):
        # There is a power of two of them.
        while len(stretches.low) > 1:
            halves = (Tallies(*(each[start::2] for each in stretches)) for start in (0, 1))
            stretches = merged(np, *halves)
    counts = (stretches.carries.astype(np.int64) << 32) + stretches.counts
    fields: Iterable[Any] = (each[0].tolist() for each in stretches._replace(counts=counts))
    return map(Tallies._make, zip(*fields, strict=True))


def _stats(total: Tallies, size: int) -> Stats | None:
    finite, nan, zeros, runs = total.counts
    counts = finite, nan, size * runs - finite - nan, zeros, 0
    if not finite:
        return Stats(*counts, None, None, None, None, None, None) if size else None
    mean = float(min(max(total.origin + total.offset, total.low), total.high))
    return Stats(*counts, total.low, total.high, mean, total.std, None, None)


def _trend(own: Tallies, size: int, length: int, has_error: bool) -> Trend:
    starts = np.arange(0, length, stretch_length(length, len(own.low)))
    own = Tallies(*(each[: len(starts)] for each in own))
    finite, _, _, runs = own.totals(np.float64).T
    numbers = (own.low, own.high, own.origin + own.offset, own.std)
    low, high, mean, std = (np.where(finite > 0, each, np.nan) for each in numbers)
    bad = (runs * size - finite).astype(np.int64)
    return Trend(starts, low, high, mean, std, bad, own.error if has_error else None)


def _kept(copy: Copy) -> tuple[Any, list[Moment]]:
    """The values of the runs that took place, along one axis, and when each was made."""
    site, ran = copy.site, np.asarray(copy.ran)
    scans = [each.order for each in site.loops if each.length]
    moments = [
        (*(n for pair in zip(scans, turns, strict=True) for n in pair), site.origin.order)
        for turns in np.argwhere(ran).tolist()
    ]
    if not scans:
        return copy.value, moments
    stacked = copy.value if ran.ndim == 1 else copy.value.reshape(ran.size, *site.shape)
    return stacked if ran.all() else stacked[np.flatnonzero(ran)], moments
