"""Tables, labelled arrays and open files in the panel and the explorer, against their libraries."""

import gc
import json
import weakref

import astropy.units as u
import dask.array as da
import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import xarray as xr
import zarr
from astropy import uncertainty
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.nddata import CCDData
from astropy.table import MaskedColumn, QTable
from astropy.time import Time
from astropy.wcs import WCS
from dask.callbacks import Callback

import arrayviz as av
from arrayviz.arrays import progress
from arrayviz.arrays.stored import BoxPart
from arrayviz.jupyter.panel.protocol import Refusal


def grid(ask, name, **params):
    reply = ask("frame", path=[name], windows=[[[0, 99, 1], [0, 99, 1]]], **params)
    texts = np.reshape(json.loads(reply["buffers"][0]), reply["windows"][0]["shape"])
    return reply, texts.tolist()


def catalogue():
    return QTable(
        {
            "name": ["Vega", "=1+1", "Deneb"],
            "flux": np.array([0.1, np.nan, 3], "f4") * u.Jy,
            "id": MaskedColumn([2**60 + 1, 2, 3], mask=[False, True, False]),
            "seen": Time(["2020-01-01", "2020-01-02", "2021-01-01"]),
            "v": [[1, 2], [3, np.inf], [5, 6]] * u.km / u.s,
        }
    )


def weather():
    coords = {
        "time": pd.date_range("2020", periods=2),
        "lat": ("lat", [-10.0, 0, 10], {"units": "deg"}),
    }
    values = np.arange(24.0).reshape(2, 3, 4)
    return xr.Dataset({"t2m": (("time", "lat", "x"), values, {"units": "K"})}, coords)


def sky_header(*types):
    header = fits.Header({"RADESYS": "ICRS"} if any("RA--" in each for each in types) else {})
    for number, name in enumerate(types, 1):
        value, step = (1.42e9, 10.0) if name == "FREQ" else (20.0 * number, 0.3 * (-1) ** number)
        cards = {"CTYPE": name, "CRVAL": value, "CDELT": step, "CRPIX": 2.0}
        header.update({f"{key}{number}": each for key, each in cards.items()})
    return header


def test_a_table_is_a_grid_with_every_digit(ask):
    ask.names["t"] = catalogue()
    reply, texts = grid(ask, "t")
    assert [(each["name"], each["unit"]) for each in reply["layout"]["columns"]] == [
        ("name", None),
        ("flux", "Jy"),
        ("id", None),
        ("seen", None),
        ("v", "km / s"),
    ]
    assert texts[:2] == [
        ["'Vega'", "0.1", str(2**60 + 1), "2020-01-01", "[1.0, 2.0]"],
        ["'=1+1'", "nan", "--", "2020-01-02", "[3.0, inf]"],
    ]
    assert grid(ask, "t", cut="::-2, 1:3")[1] == [["3.0", "3"], ["0.1", str(2**60 + 1)]]


def test_a_table_is_searched_by_column_for_extremes_and_by_row_for_bad_values(ask):
    ask.names["t"] = catalogue()

    def find(what, after, cut=""):
        return ask("find", path=["t"], what=what, after=after, cut=cut)["index"]

    assert [find("bad", after) for after in (None, [0, 4], [1, 0], [1, 1], [1, 4])] == [
        *[[1, 1]] * 3,
        [1, 4],
        [1, 1],
    ]
    assert [find("maximum", [0, 1]), find("minimum", [0, 2], "::-1")] == [[2, 1], [0, 2]]
    with pytest.raises(Refusal, match="Select a cell"):
        find("maximum", None)


def test_a_data_frame_has_its_index_and_its_missing_values(ask):
    columns = {"dtype": pd.array([1, None], "Int64"), "shape": ["x" * 500, None]}
    ask.names["df"] = pd.DataFrame(columns, pd.Index(["a", "b"], name="star"))
    reply, texts = grid(ask, "df")
    assert texts == [["1", repr("x" * 500)], ["--", "--"]]
    assert reply["windows"][0]["coordinates"] == [{"0": "a", "1": "b"}, {}]
    assert ask("locate", path=["df"], index=[1, 0])["places"] == ["star b"]
    ask("variables")
    ask.requests.report_changes("pass")
    assert ask.events[-1]["rows"] == []


def test_coordinates_follow_the_slice(ask):
    ask.names["ds"] = weather()
    where = {"path": ["ds", ".t2m"], "cut": "1, ::-1"}
    reply = ask("frame", **where, windows=[[[0, 1, 1], [0, 3, 1], [0, 4, 1]]], mode="heatmap")
    axes = [(each["name"], each["upward"], each["unit"]) for each in reply["layout"]["axes"]]
    assert axes == [("time", True, ""), ("lat", True, "deg"), ("x", False, "")]
    assert reply["windows"][0]["coordinates"] == [
        {"0": "2020-01-02"},
        {"0": "10", "1": "0", "2": "-10"},
        {},
    ]
    assert ask("locate", **where, index=[0, 0, 3])["places"] == ["time 2020-01-02", "lat 10 deg"]
    with pytest.raises(Refusal, match="shape has changed"):
        ask("locate", **where, index=[0, 3, 0])
    ask("variables")
    assert ask("search", text="2x3x4")["names"] == ["ds"]


@pytest.mark.parametrize(
    ("types", "shape"),
    [
        (("RA---TAN", "DEC--TAN"), (5, 7)),
        (("DEC--SIN", "RA---SIN"), (5, 7)),
        (("GLON-CAR", "GLAT-CAR"), (5, 7)),
        (("RA---TAN", "DEC--TAN", "FREQ"), (3, 5, 7)),
        (("FREQ", "RA---TAN", "DEC--TAN"), (3, 5, 7)),
        (("RA---TAN", "DEC--TAN", "FREQ"), (5, 7)),
    ],
)
def test_the_sky_position_is_astropys(ask, types, shape):
    header = sky_header(*types)
    wcs = WCS(header)
    ask.names["hdu"] = fits.ImageHDU(np.zeros(shape, "f4"), header)
    ask.names["ccd"] = CCDData(np.zeros(shape), unit="adu", wcs=wcs)
    index = [2, 4, 6][-len(shape) :]
    world = wcs.all_pix2world([[*index[::-1], 0][: wcs.naxis]], 0)[0]
    for name in ("hdu", "ccd"):
        places = ask("locate", path=[name], cut="..., ::-1", index=[*index[:-1], 0])["places"]
        first, longitude, _, latitude, _ = places[0].split()
        shown = SkyCoord(longitude, latitude, unit=("hourangle" if first == "RA" else "deg", "deg"))
        true = SkyCoord(world[wcs.wcs.lng], world[wcs.wcs.lat], unit="deg")
        assert shown.separation(true) < 0.01 * u.arcsec
        assert all(each["upward"] for each in ask("frame", path=[name])["layout"]["axes"])
    if "FREQ" in types[: len(shape)]:
        frequency = ask("locate", path=["hdu"], index=index)["places"][1].split()[1]
        assert float(frequency) == world[types.index("FREQ")]


def test_a_pixel_beyond_the_projection_and_a_distribution(ask):
    header = sky_header("RA---SIN", "DEC--SIN")
    ask.names["hdu"] = fits.ImageHDU(np.zeros((2, 900), "f4"), header)
    assert ask("locate", path=["hdu"], index=[0, 899])["places"] == ["off the sky"]
    ask.names["d"] = uncertainty.Distribution([[1.0, 3.0], [5.0, 6.0]] * u.km)
    assert ask("locate", path=["d"], index=[1])["places"] == ["± 0.5 km"]


def test_a_sparse_heat_map_has_the_largest_element_of_each_block(ask):
    entries = [1.0, -5.0, 2.0], ([7, 9, 999_999], [3, 8, 500_001])
    ask.names["s"] = scipy.sparse.coo_array(entries, shape=(10**6, 10**6)).tocsr()
    reply = ask("frame", path=["s"], windows=[[[0, 100, 10**4]] * 2], mode="heatmap")
    values, offsets = np.frombuffer(reply["buffers"][0]), np.frombuffer(reply["buffers"][2], "<u4")
    found = {at: (values[at], divmod(offsets[at], 10**4)) for at in np.flatnonzero(values)}
    assert found == {0: (-5, (9, 8)), 9950: (2, (9999, 1))}
    assert ask("find", path=["s"], what="maximum")["index"] == [999_999, 500_001]


def test_files_and_dask_are_read_only_when_asked(ask, tmp_path, monkeypatch):
    values = np.array([[1.0, np.nan], [3.0, 4.0]])
    np.savez(tmp_path / "a.npz", x=values)
    fits.writeto(tmp_path / "a.fits", values)
    zarr.open_group(tmp_path / "a.zarr").create_array("x", data=values)
    reads = []
    for method in (BoxPart.values_in, BoxPart.gather):
        monkeypatch.setattr(
            BoxPart, method.__name__, lambda *a, read=method: reads.append(1) or read(*a)
        )
    with (
        h5py.File(tmp_path / "a.h5", "w") as file,
        np.load(tmp_path / "a.npz") as archive,
        fits.open(tmp_path / "a.fits") as hdus,
        Callback(start=reads.append),
    ):
        file["x"] = values
        lazy = {"h5": file, "npz": archive, "zarr": zarr.open_group(tmp_path / "a.zarr")}
        lazy["dask"] = xr.Dataset({"x": (("a", "b"), da.from_array(values))})
        ask.names.update(lazy, fits=hdus)
        names = [*lazy, "fits"]
        rows = {row["name"]: row for row in ask("variables")["rows"]}
        assert all(rows[name]["lazy"] and rows[name]["nbytes"] == 32 for name in names)
        ask("badges", paths=[[name] for name in names], watch=names)
        ask.requests.report_changes(", ".join(names))
        assert ask.events[-1]["rows"] == []
        assert len(ask("search", text="float64")["names"]) == len(names)
        ask("memory")
        for name in lazy:
            assert ask("card", path=[name])["lazy"]
            assert ask("compare", path=[name], expected=["h5"])["lazy"]
            with pytest.raises(Refusal, match=rf"{name}\.x cannot be copied"):
                ask("snapshot", path=[name])
        assert reads == []
        for name in lazy:
            badges = ask("card", path=[name], read=True)["badges"]
            assert (badges["nan"], badges["read"]) == (1, True)
            window = ask("frame", path=[name, ".x"], windows=[[[1, 1, 1], [0, 2, 1]]])
            assert np.frombuffer(window["buffers"][0]).tolist() == [3, 4]


def test_a_huge_lazy_array_opens_as_a_grid(ask):
    ask.names["x"] = da.zeros((10**4, 10**4), chunks=2000)
    pictures = [ask("frame", path=["x"], cut=cut)["layout"]["start"] for cut in ("", ":99, :99")]
    assert [each["picture"] for each in pictures] == ["grid", "heatmap"]


def test_a_long_read_reports_its_progress_and_can_be_stopped(ask, monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr(progress, "INTERVAL_SECONDS", 0)
    ask.names["x"] = da.arange(40.0, chunks=10)
    assert ask("find", path=["x"], what="maximum")["index"] == [39]
    shares = [each["share"] for each in ask.events]
    assert (shares, shares[-1]) == (sorted(shares), 1)
    with Callback(start=lambda _: ask("stop")), pytest.raises(Refusal, match="Stopped"):
        ask("card", path=["x"], read=True)
    assert not ask("card", path=["x"], read=True)["lazy"]


def test_devices_counts_the_values_of_a_table_once(ask):
    size = 2**17
    ask.names.update(
        frame=pd.DataFrame({"a": np.ones(size)}),
        series=pd.Series(np.ones(size)),
        table=QTable({"a": np.ones(size) * u.m}),
        data=xr.Dataset({"a": ("x", np.ones(size))}),
        image=CCDData(np.ones(size), unit="adu"),
        hdu=fits.ImageHDU(np.ones(size)),
        times=Time(np.full(size // 2, 5e4), format="mjd"),
    )
    [host] = [each for each in ask("memory")["devices"] if each["name"] == "cpu"]
    held = {each["name"]: each["nbytes"] for each in host["variables"]["holders"]}
    for name in ("frame", "series", "table", "data", "image", "hdu", "times"):
        assert held[name] == pytest.approx(8 * size, rel=0.01), name


def test_compute_changes_no_table_and_copes_with_an_open_file(ask, tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["x"] = [5.0]
        ask.names.update(df=pd.DataFrame({"a": [1], "b": [2]}), t=catalogue(), ds=weather())
        ask.names["both"] = {"file": file, "x": np.ones(1)}
        code = "(df.pop('a'), t.sort('name'), ds.t2m.values.fill(0), both['file']['x'][0])"
        assert ask("compute", expression=code, device=None)["error"] is None
    assert list(ask.names["df"]) == ["a", "b"]
    assert ask.names["t"]["name"][0] == "Vega"
    assert ask.names["ds"].identical(weather())


def edit_table(table):
    table["flux"][0] = 7 * u.Jy


def edit_values(array):
    array.data.flat[0] = 7


@pytest.mark.parametrize(
    ("make", "edit"),
    [
        (catalogue, edit_table),
        (weather, lambda ds: edit_values(ds.t2m)),
        (lambda: scipy.sparse.eye_array(300, format="coo"), edit_values),
        (lambda: CCDData(np.ones((2, 2)), unit="adu", wcs=WCS(naxis=2)), edit_values),
        (lambda: pd.DataFrame({"a": [1.0, 2.0]}), lambda df: df.replace(1.0, 7.0, inplace=True)),
    ],
)
def test_a_snapshot_of_labelled_data_is_a_copy(ask, make, edit):
    ask.names["x"] = make()
    [snapshot] = ask("snapshot", path=["x"])["snapshots"]
    assert "not close" not in ask("compare", path=["x"], expected=snapshot["number"])["html"]
    edit(ask.names["x"])
    assert "not close" in ask("compare", path=["x"], expected=snapshot["number"])["html"]
    original = weakref.ref(ask.names.pop("x"))
    gc.collect()
    assert original() is None


def test_the_explorer_has_names_coordinates_and_the_sky():
    explorers = [
        av.explore(each)
        for each in (
            weather().t2m,
            catalogue(),
            fits.ImageHDU(np.eye(4), sky_header("RA---TAN", "DEC--TAN")),
        )
    ]
    cube, table, image = explorers
    assert [each.description for each in cube.sliders] == ["time", "lat", "x"]
    cube.sliders[0].value, cube.sliders[1].value = 1, 2
    assert "time 2020-01-02" in cube.picture.value
    assert "lat 10 deg" in cube.picture.value
    assert "flux [Jy]" in table.picture.value
    assert str(2**60 + 1) in table.picture.value
    image.sliders[0].value = image.sliders[1].value = 1
    assert "RA 01:20:00.000 Dec +40:00:00.00" in image.picture.value
    for each in explorers:
        each.close()
