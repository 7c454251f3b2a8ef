"""Every adapter is held to the same statistics, windows and card."""

from dataclasses import replace

import numpy as np
import pytest

import arrayviz as av
from arrayviz.arrays import fetching
from arrayviz.arrays.array_api_engine import ArrayApiEngine
from arrayviz.arrays.device import DevicePart
from arrayviz.arrays.reading import Reader
from arrayviz.arrays.source import source_of
from tests.arrays.devices import force_device_path, force_kernels
from tests.arrays.truth import assert_blocks_match, assert_matches_float64, normal, planted
from tests.backends.libraries import GPU_LIBRARIES, LIBRARIES, needs, strict_array

# The way that an accelerator is read, forced on a CPU.
KERNELS = {"torch-kernels": ("torch", "torch"), "dpnp-kernels": ("sycl", "dpnp-device")}
VALUES = {
    "gaps": planted(normal((5, 60, 70)), ((4, 2, 1), np.nan), ((1, 9), -np.inf), (2, 0)),
    "large mean": (1e6 + normal(200_000, "float64")).astype("float32"),
    "huge": np.linspace(1e30, 3e38, 100, dtype="float32"),
    "tiny": np.linspace(1e-26, 2e-26, 100, dtype="float32"),
    "float64": 1e200 * normal((20, 30), "float64"),
    "float16": np.full((40, 50), 60000, "float16"),
    "int8": np.arange(-128, 128, dtype="int8"),
    "int32": np.arange(600, dtype="int32").reshape(20, 30) * 3_000_000,
    "bool": normal((30, 50)) > 1,
    "complex": planted(normal((9, 9)) * np.complex64(1 + 2j), ((3, 4), np.nan)),
    "0-d": np.array(2.5, "float32"),
}


@pytest.fixture(
    params=[
        *LIBRARIES,
        *KERNELS,
        "torch-copied",
        *(pytest.param(name, marks=pytest.mark.gpu) for name in GPU_LIBRARIES),
    ]
)
def put(request, monkeypatch):
    if request.param in KERNELS:
        adapter, library = KERNELS[request.param]
        needs(library.partition("-")[0])
        force_kernels(monkeypatch, adapter)
        return LIBRARIES[library]
    if request.param == "torch-copied":
        needs("torch")
        force_device_path(monkeypatch, "torch")
        return LIBRARIES["torch"]
    return (LIBRARIES | GPU_LIBRARIES)[request.param]


@pytest.mark.parametrize("name", VALUES)
def test_statistics(put, name):
    assert_matches_float64(put(VALUES[name]), VALUES[name])


def assert_windows_match(reader, values):
    rng = np.random.default_rng(0)
    for _ in range(3):
        indices = [rng.integers(length, size=rng.integers(1, 9)) for length in values.shape]
        np.testing.assert_array_equal(reader.window(indices), values[np.ix_(*indices)])
    tally = reader.tally()
    sizes = np.abs(values) if values.dtype.kind == "c" else values
    finite = sizes[np.isfinite(sizes)]
    assert (sizes[tally.find_low()], sizes[tally.find_high()]) == (finite.min(), finite.max())


@pytest.mark.parametrize("name", ["gaps", "int32", "bool", "complex", "0-d"])
def test_windows_and_extremes(put, name):
    assert_windows_match(Reader(source_of(put(VALUES[name]))), VALUES[name])


@pytest.mark.parametrize(
    ("name", "steps", "lane_axis"),
    [("gaps", (2, 25, 16), None), ("int32", (7, 4), None), ("complex", (4, 1), 1)],
)
def test_blocks(put, name, steps, lane_axis):
    assert_blocks_match(Reader(source_of(put(VALUES[name]))), VALUES[name], steps, lane_axis)


def test_card_and_table(put, shell):
    array = put(VALUES["gaps"])
    summary = av.inspect(array, compute=True)
    assert (summary.shape, summary.dtype, summary.nbytes) == ((5, 60, 70), "float32", 84_000)
    drawn = summary.thumbnail.planes[0].values[..., 0]
    if summary.stored is None:
        np.testing.assert_array_equal(drawn, VALUES["gaps"])
    else:
        # A sparse array is drawn in blocks of 2 × 2, each as its NaN or its largest element.
        blocks = VALUES["gaps"].reshape(5, 30, 2, 35, 2)
        np.testing.assert_array_equal(abs(drawn), abs(blocks).max((2, 4)))
    assert "1 NaN at [4, 2, 1]" in summary._repr_html_()
    for shown in (array, {"x": array}):
        bundle, _ = shell.display_formatter.format(shown)
        assert "arrayviz" in bundle["text/html"]
        assert "(5, 60, 70)" in bundle["text/plain"]


@pytest.mark.parametrize("name", ["gaps", "huge", "int8", "int32", "bool", "complex", "0-d"])
@pytest.mark.parametrize("most_copied", [0, 2**20])
def test_device_kernels_need_only_the_standard_and_no_float64(name, most_copied, monkeypatch):
    monkeypatch.setattr(fetching, "MOST_COPIED_BYTES", most_copied)
    values = VALUES[name]
    array = strict_array(values, "no_float64")
    engine = ArrayApiEngine(array.__array_namespace__(), array, np.from_dlpack, box_elements=5000)
    part = DevicePart(engine, (0,) * values.ndim, values.shape)
    reader = Reader(replace(source_of(array), parts=lambda: [part]))
    assert_windows_match(reader, values)
    assert reader.tally().stats().std == pytest.approx(av.inspect(values).stats.std, rel=1e-6)


def test_promotion_trace(put):
    array = put(np.full((2, 3), 3e38, "float32"))
    expected = [] if source_of(array).lazy else ["overflow"]
    with np.errstate(over="ignore"):
        (step,) = av.promotion("x + x", {"x": array}).steps
    assert step.dtype == "float32"
    assert [hazard.kind for hazard in step.hazards] == expected
