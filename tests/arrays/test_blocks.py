"""Block reductions against NumPy, for every way of reading an array."""

from dataclasses import replace

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import arrayviz as av
from arrayviz.arrays import host
from arrayviz.arrays.array_api_engine import ArrayApiEngine
from arrayviz.arrays.canvas import Canvas
from arrayviz.arrays.copied import CopiedPart
from arrayviz.arrays.device import DevicePart
from arrayviz.arrays.reading import Reader
from arrayviz.arrays.source import source_of
from arrayviz.arrays.sparse import SparsePart
from tests.arrays.devices import force_kernels
from tests.arrays.truth import assert_blocks_match, normal, planted
from tests.backends.libraries import strict_array

ELEMENTS = {
    "float32": st.sampled_from([np.nan, np.inf, -np.inf, 0]) | st.integers(-99, 99),
    ">f8": st.integers(-99, 99),
    "int8": st.integers(-128, 127),
    "bool": st.booleans(),
    "complex64": st.sampled_from([np.nan, 0, 1j, 3 - 4j, -2]),
}


@st.composite
def cases(draw):
    dtype = draw(st.sampled_from(list(ELEMENTS)))
    values = draw(hnp.arrays(dtype, hnp.array_shapes(max_side=7), elements=ELEMENTS[dtype]))
    steps = draw(st.tuples(*(st.integers(1, length) for length in values.shape)))
    lanes = draw(st.sampled_from([None, *(axis for axis, step in enumerate(steps) if step == 1)]))
    return values, steps, lanes


def reader_of(values, parts):
    return Reader(replace(source_of(values), parts=lambda: parts))


def halves(values, data, make):
    """Two parts, whose border need not be a block's."""
    axis = data.draw(st.integers(0, values.ndim - 1))
    cut = data.draw(st.integers(0, values.shape[axis]))
    starts = [tuple(first * (each == axis) for each in range(values.ndim)) for first in (0, cut)]
    pieces = zip(np.split(values, [cut], axis), starts, strict=True)
    return reader_of(values, [make(piece, start) for piece, start in pieces if piece.size])


@settings(max_examples=200)
@given(cases(), st.data())
def test_on_the_host_in_any_layout(case, data):
    values, steps, lanes = case
    order = data.draw(st.permutations(range(values.ndim)))
    values = values.transpose(order).copy().transpose(np.argsort(order))
    once = tuple(slice(data.draw(st.sampled_from([None, None, 1]))) for _ in values.shape)
    values = np.broadcast_to(values[once], values.shape)
    if data.draw(st.booleans()):
        values = np.ma.MaskedArray(values, data.draw(hnp.arrays(bool, values.shape)))

    def part(piece, start):
        mask = np.ma.getmaskarray(piece) if np.ma.isMaskedArray(piece) else None
        return host.HostPart(np.asarray(piece), start, mask)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(host, "_CHUNK_BYTES", data.draw(st.sampled_from([16, 100, 2**21])))
        patch.setattr(host, "_MOST_GAPS", data.draw(st.sampled_from([3, 2**17])))
        assert_blocks_match(halves(values, data, part), values, steps, lanes)


def on_a_device(piece, start):
    array = strict_array(
        piece.astype("float32" if piece.dtype == ">f8" else piece.dtype), "device1"
    )
    engine = ArrayApiEngine(array.__array_namespace__(), array, np.from_dlpack, box_elements=40)
    return DevicePart(engine, start, piece.shape)


def sparse(piece, start):
    part = SparsePart(piece.shape, np.array(np.nonzero(piece)), piece[np.nonzero(piece)])
    part.start = start
    return part


def copied(piece, start):
    return CopiedPart(lambda box: piece[box].copy(), piece.__getitem__, start, piece.shape)


@pytest.mark.parametrize("make", [on_a_device, sparse, copied])
@settings(max_examples=40)
@given(cases(), st.data())
def test_other_parts(make, case, data):
    values, steps, lanes = case
    assert_blocks_match(halves(values, data, make), values, steps, lanes)


@pytest.mark.parametrize("on_device", [False, True])
def test_a_sharded_array_has_the_picture_of_the_whole(on_device, monkeypatch):
    if on_device:
        force_kernels(monkeypatch)
    values = planted(1e5 + normal((502, 402)), ((400, 3), np.nan), ((100, 300), 2e5))
    mesh = jax.make_mesh((2,), ("x",), devices=jax.devices()[:2])
    (ours,) = av.inspect(
        jax.device_put(values, jax.NamedSharding(mesh, jax.P("x")))
    ).thumbnail.planes
    (whole,) = av.inspect(values.astype(float)).thumbnail.planes
    assert ours.steps == (3, 3)
    np.testing.assert_allclose(ours.values, whole.values, atol=0.02, rtol=0)


def test_what_other_processes_hold_is_masked():
    values = np.ones((40, 8))
    reader = reader_of(values, [host.HostPart(values[:15], (0, 0))])
    canvas = Canvas(values.shape, (10, 8))
    reader.tally(canvas.grid)
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(canvas.cells().mean.ravel(), [1, 1, np.nan, np.nan])


@pytest.mark.parametrize("shape", [(900, 700), (10**6,), (10**5, 3), (8, 300, 300), (300, 300, 3)])
def test_a_picture_takes_no_second_pass(shape, monkeypatch):
    read = []

    def counting(method):
        return lambda chunk, *args: read.append(chunk.data.size) or method(chunk, *args)

    for name in ("tally", "draw"):
        monkeypatch.setattr(host._Chunk, name, counting(getattr(host._Chunk, name)))
    assert av.inspect(normal(shape)).thumbnail
    assert sum(read) == np.prod(shape)
