"""An array's statistics with its picture, quantiles and histogram."""

from dataclasses import replace

from arrayviz.arrays import layouts, sampling, scales
from arrayviz.arrays.cropping import cropped
from arrayviz.arrays.dtypes import is_constant_magnitude
from arrayviz.arrays.host import HostPart
from arrayviz.arrays.lanes import with_lanes
from arrayviz.arrays.planes import with_planes
from arrayviz.arrays.reading import Reader
from arrayviz.arrays.records import Histogram, Index, Layout, Stats, Thumbnail
from arrayviz.arrays.request import Request
from arrayviz.arrays.sampling import Sample
from arrayviz.arrays.stacks import Subject
from arrayviz.arrays.tally import Tally


def read_with_pictures(
    reader: Reader, dtype: str, request: Request
) -> tuple[Stats, Thumbnail | None, Histogram | None]:
    """Of the slice that `request` selects. Every index in the result is into the whole array."""
    indices = request.selection or tuple(map(range, reader.shape))
    reader = cropped(reader, indices)
    # The sample comes first, since the blocks to reduce depend on whether this is an image.
    sample = sampling.sorted_sample(sampling.sample_of(reader))
    layout = request.layout or _layout(reader, sample, dtype)
    subject = Subject(reader, indices, dtype, sample, layout, request)
    thumbnail = Thumbnail(layout, indices, sample.origin, style=request.style)
    if layout.kind == "histogram":
        tally = reader.tally()
    else:
        thumbnail, tally = (with_lanes if layout.kind == "line" else with_planes)(
            thumbnail, subject
        )
    stats = _statistics(subject, tally)
    return stats, thumbnail if stats.count else None, _histogram(subject, tally, stats.sampled)


def default_layout(reader: Reader, dtype: str) -> Layout:
    """What the rules choose. Only an array that might be an image is sampled for that."""
    if layouts.choose_layout(reader.shape, True) == (layout := layouts.choose_layout(reader.shape)):
        return layout
    return _layout(reader, sampling.sorted_sample(sampling.sample_of(reader)), dtype)


def _layout(reader: Reader, sample: Sample, dtype: str) -> Layout:
    return layouts.choose_layout(reader.shape, scales.white(sample.rising, dtype) is not None)


def _statistics(subject: Subject, tally: Tally) -> Stats:
    def in_whole(index: Index | None) -> Index | None:
        return index and tuple(each[at] for each, at in zip(subject.indices, index, strict=True))

    stats, sample = tally.stats(), subject.sample
    has_sample = len(sample.rising) > 0
    return replace(
        stats,
        first_nan=in_whole(stats.first_nan),
        first_inf=in_whole(stats.first_inf),
        min_at=in_whole(tally.find_low()) if stats.count else None,
        max_at=in_whole(tally.find_high()) if stats.count else None,
        median=sample.quantile(0.5) if has_sample else None,
        p1=sample.quantile(0.01) if has_sample else None,
        p99=sample.quantile(0.99) if has_sample else None,
        sampled=len(sample.rising) < stats.count,
    )


def _histogram(subject: Subject, tally: Tally, sampled: bool) -> Histogram | None:
    sample, ends = subject.sample, subject.ends(tally)
    if part := subject.sparse_part:
        # Of its elements that are not zero, which a sample of them all would miss.
        stored = part.stored[part.stored != 0]
        chosen = stored[sampling.sample_positions(stored.size)]
        sample, sampled = sampling.sorted_sample(chosen), chosen.size < stored.size
        own = HostPart(stored, (0,)).tally()
        ends = (float(own.low), float(own.high)) if own.count and not sample.origin else (0, 0)
    is_asked = subject.layout.kind == "histogram"
    is_flat = ends[0] == ends[1] or is_constant_magnitude(subject.dtype, *ends)
    if not len(sample.rising) or (is_flat and not is_asked):
        return None
    scale = scales.fitted_scale(sample.rising, *ends)
    if is_asked:
        scale = subject.request.scale(scale, sample.rising, ends, sample.origin, is_map=False)
    histogram = sampling.histogram(sample.rising, scale, isinstance(tally.low, int), sampled)
    return replace(histogram, nonzero_ends=ends) if part else histogram
