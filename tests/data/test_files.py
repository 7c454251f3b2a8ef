"""HDF5, zarr and `.npz`, and the reading in boxes that they share."""

import tracemalloc
import warnings

import astropy.units as u
import numpy as np
import pytest
from astropy.table import QTable

import arrayviz as av
from arrayviz.arrays import progress, stored
from arrayviz.arrays.containers import children
from arrayviz.arrays.cropping import cropped
from arrayviz.arrays.reading import Reader
from arrayviz.arrays.records import Placement, Summary
from arrayviz.arrays.source import source_of
from tests.arrays.truth import assert_blocks_match, normal, planted
from tests.data.checks import assert_same, assert_statistics
from tests.render import pixels

CUBE = planted(normal((6, 20, 30)), ((4, 17, 3), np.nan))
RECORDS = np.array([(n, [n, -n]) for n in range(300)], [("id", "i4"), ("xy", "f8", 2)])


@pytest.fixture
def h5(tmp_path):
    with pytest.importorskip("h5py").File(tmp_path / "a.h5", "w") as file:
        yield file


@pytest.fixture
def zarr():
    return pytest.importorskip("zarr", minversion="3")


@pytest.fixture(params=["h5py", "h5py chunks", "zarr", "npz", "npz compressed", "npz Fortran"])
def on_disk(request, tmp_path):
    kind = request.param
    if "h5py" in kind:
        options = {"chunks": (4, 7, 8), "compression": "gzip"} if "chunks" in kind else {}
        yield request.getfixturevalue("h5").create_dataset("a", data=CUBE, **options)
    elif kind == "zarr":
        yield request.getfixturevalue("zarr").create_array(
            tmp_path / "a", data=CUBE, chunks=(4, 14, 16)
        )
    else:
        save = np.savez_compressed if "compressed" in kind else np.savez
        save(
            tmp_path / "a.npz", first=[1], a=np.asfortranarray(CUBE) if "Fortran" in kind else CUBE
        )
        with np.load(tmp_path / "a.npz") as archive:
            yield dict(children(archive))[".a"]


def test_structure_at_once_and_the_rest_on_request(on_disk, as_if_large):
    summary = av.inspect(on_disk)
    assert (summary.shape, summary.dtype, summary.stats) == (CUBE.shape, "float32", None)
    assert "not read" in av.brief(on_disk)
    summary, in_memory = av.show(on_disk), av.inspect(CUBE)
    assert_statistics(summary, CUBE)
    for name in ("first_nan", "min_at", "max_at", "median"):
        assert getattr(summary.stats, name) == getattr(in_memory.stats, name)
    np.testing.assert_array_equal(pixels.plane(summary), pixels.plane(in_memory))
    window = Reader(source_of(on_disk)).window([[5, 0], [19, 2, 3], [29, 0]])
    assert_same(window, CUBE[np.ix_([5, 0], [19, 2, 3], [29, 0])])


@pytest.mark.parametrize("chunk", [None, (4, 7, 8), (6, 20, 30)])
def test_slices_of_any_step_read_in_bounded_boxes(as_if_large, chunk):
    masked, sizes = np.ma.masked_greater(CUBE, 2), []

    def read(box):
        sizes.append(masked[box].nbytes)
        return masked[box]

    summary = Summary("test", CUBE.shape, "float32", CUBE.nbytes, Placement())
    reader = Reader(stored.stored_source(summary, read, lazy=True, chunk=chunk))
    assert_blocks_match(reader, masked, (4, 9, 11))
    rng = np.random.default_rng(0)
    for _ in range(12):
        cuts = tuple(slice(rng.integers(n), None, rng.choice([1, 2, -1, -9])) for n in CUBE.shape)
        crop = cropped(
            reader, tuple(range(n)[cut] for n, cut in zip(CUBE.shape, cuts, strict=True))
        )
        expected = masked[cuts]
        points = [rng.integers(n, size=40) for n in expected.shape]
        assert_same(crop.gather(points), expected[tuple(points)])
        good = np.ma.masked_invalid(expected)
        tally = crop.tally()
        assert (tally.count, tally.masked) == (good.count(), np.ma.count_masked(expected))
        assert not tally.count or expected[tally.find_low()] == good.min()
    assert max(sizes) <= max(2048, 4 * np.prod(chunk or 1))


def test_a_large_file_takes_little_memory_and_reports_progress(h5, monkeypatch):
    monkeypatch.setattr(stored, "BOX_BYTES", 2**19)
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr(progress, "INTERVAL_SECONDS", 0)
    monkeypatch.setattr(progress, "listeners", [(shares := []).append])
    dataset = h5.create_dataset("a", (2**23,), "f4", chunks=(2**16,))
    dataset[-1] = 7
    av.inspect(h5.create_dataset("imports", data=np.arange(99.0)), compute=True)
    shares.clear()
    tracemalloc.start()
    try:
        stats = av.inspect(dataset, compute=True).stats
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (stats.count, stats.max_at) == (2**23, (2**23 - 1,))
    assert peak < dataset.nbytes / 8
    assert shares[-2:] == [1, None]
    assert len(set(shares)) > 30


def test_hdf5_attributes_fill_values_and_scales(h5):
    packed = h5.create_dataset("run/t", (4, 30), "i2", fillvalue=-999)
    packed[:3] = np.arange(90).reshape(3, 30)
    packed.attrs.update(units=np.bytes_("degC"), scale_factor=[0.5], missing_value=np.int16(7))
    h5["depth"] = [5.0, 10, 20, 40]
    h5["depth"].attrs["units"] = "m"
    h5["depth"].make_scale()
    packed.dims[0].attach_scale(h5["depth"])
    summary = av.inspect(packed, compute=True)
    assert_statistics(summary, np.ma.masked_where(np.isin(packed[:], (-999, 7)), packed[:] / 2))
    assert (summary.unit, summary.dims) == ("deg_C", ("depth", ""))
    assert "/run/t  depth 5 … 40 m" in repr(summary)


def test_an_hdf5_file_with_everything_in_it(h5, as_if_large):
    import h5py

    h5["a/b/x"], h5["a/b/loop"], h5["step"], h5["note"] = np.ones(20), h5, 7, "hello"
    h5["gone"], h5["far"] = h5py.SoftLink("/nowhere"), h5py.ExternalLink("other.h5", "/x")
    h5["records"], h5["names"], h5["void"] = RECORDS, ["a", "b", "a"], h5py.Empty("f4")
    h5.create_dataset("none", (0, 3), "f4")
    text = repr(av.inspect(h5))
    for said in ("cycle back to /", "broken link to /nowhere", "link to /x in other.h5", "hello"):
        assert said in text
    assert av.inspect(h5)["a.b.x"].stats is None
    assert av.inspect(h5["records"])["xy"].shape == (300, 2)
    tree = av.inspect(h5, compute=True)
    assert_statistics(tree["records"]["xy"], RECORDS["xy"])
    assert tree["names"].texts.commonest == (("a", 2), ("b", 1))
    assert "0 arrays" in repr(av.inspect(h5.create_group("empty")))


def test_a_closed_file_gets_one_line(h5, tmp_path):
    dataset = h5.create_dataset("a", data=CUBE)
    h5.close()
    np.savez(tmp_path / "a.npz", a=CUBE)
    (archive := np.load(tmp_path / "a.npz")).close()
    for closed, name in ((h5, "h5py File"), (dataset, "h5py Dataset"), (archive, "numpy NpzFile")):
        assert repr(av.inspect(closed)) == repr(av.show(closed)) == f"{name}  its file is closed"
        assert av.brief(closed).endswith(": its file is closed")
        assert "its file is closed" in repr(av.inspect([closed, np.ones(2)]))


@pytest.mark.parametrize("version", [2, 3])
def test_zarr_as_xarray_writes_it(zarr, tmp_path, version):
    xr = pytest.importorskip("xarray")
    values = np.array([[1.5, np.nan], [3, 4]])
    array = xr.DataArray(values, dims=("y", "x"), attrs={"units": "Pa"})
    encoding = {
        "p": {"_FillValue": -9999.0},
        "q": {"dtype": "i2", "scale_factor": 0.5, "_FillValue": -1},
    }
    with warnings.catch_warnings(action="ignore"):
        xr.Dataset({"p": array, "q": array}).to_zarr(
            tmp_path / "a", zarr_format=version, encoding=encoding, consolidated=False
        )
    tree = av.inspect(zarr.open_group(tmp_path / "a"), compute=True)
    for name in "pq":
        assert (tree[name].dims, tree[name].unit) == (("y", "x"), "Pa")
        assert_statistics(tree[name], np.ma.masked_invalid(values))


def test_the_fill_value_of_plain_zarr_is_data(zarr):
    assert_statistics(av.show(zarr.full((4, 5), 7.0)), np.full((4, 5), 7))


def test_an_archive_is_never_unpickled(tmp_path, as_if_large):
    class Trap:
        def __reduce__(self):
            return pytest.fail, ("unpickled",)

    np.savez(tmp_path / "a.npz", trap=np.array([Trap()]), records=RECORDS, step=7, none=[])
    with np.load(tmp_path / "a.npz", allow_pickle=True) as archive:
        tree = av.show(archive)
    assert tree["trap"].unread == "not read: its objects are pickled"
    assert (tree["step"].stats.max, tree["records"]["id"].stats.max) == (7, 299)


def test_the_units_of_records_in_hdf5(h5):
    records = np.ones(3, [("t", "f4"), ("at", [("x", "f4"), ("y", "f4")]), ("id", "i4")])
    records["at"]["y"][1] = np.nan
    h5["listed"], h5["one"] = records, records
    h5["listed"].attrs["units"], h5["one"].attrs["units"] = ["s", "km", ""], "m"
    listed = av.inspect(h5["listed"], compute=True)
    units = {name: listed[name].unit for name in listed.columns}
    assert units == {"t": "s", "at.x": "km", "at.y": "km", "id": None}
    assert listed["at.y"].stats.first_nan == (1,)
    assert av.inspect(h5["one"])["t"].unit == "m"


def test_a_table_that_astropy_wrote_to_hdf5(h5, as_if_large):
    counts = np.ma.masked_greater(np.arange(500), 400)
    QTable({"d": np.arange(500) * u.km, "n": counts}).write(h5, path="t", serialize_meta=True)
    table = av.inspect(h5["t"], compute=True)
    assert (table.columns, table["d"].unit) == (("d", "n"), "km")
    assert_statistics(table["n"], counts)


def test_an_empty_group_and_a_name_that_is_not_utf8(h5):
    h5.create_group("a")
    h5[b"b\xff"], h5["c"] = [1], [2]
    tree = av.inspect(h5)
    assert list(tree.summaries) == ["c"]
    assert "an empty group" in repr(tree) and "not UTF-8" in repr(tree)
    assert "an empty group" in av.brief(h5["a"])
