import numpy as np
import pytest

import arrayviz as av
from tests.data.checks import assert_statistics
from tests.render import pixels

xr = pytest.importorskip("xarray")


@pytest.fixture
def weather():
    lat = np.linspace(-60, 60, 7)
    t2m = 280 + lat[:, None] / 6 + np.arange(3)[:, None, None] + np.zeros(9)
    return xr.Dataset(
        {"t2m": (("time", "lat", "lon"), t2m, {"units": "K", "long_name": "air temperature"})},
        {
            "time": np.array(["2020-01", "2020-02", "2020-03"], "M8[M]").astype("M8[ns]"),
            "lat": ("lat", lat, {"units": "degrees_north"}),
            "lon": np.arange(9) * 40,
        },
    )


def labels_in(shown):
    return pixels.texts(pixels.pictures(pixels.html_of(shown))[0])


def test_names_unit_and_statistics(weather):
    summary = av.inspect(weather.t2m)
    assert (summary.dims, summary.unit) == (("time", "lat", "lon"), "K")
    assert_statistics(summary, weather.t2m.values)
    assert "t2m: air temperature  time 2020-01-01 … 2020-03-01  lat -60 … 60 deg" in repr(summary)
    assert av.brief(weather.t2m).startswith("float64 (time: 3, lat: 7, lon: 9) K  270 … 292")
    assert av.inspect(np.ones(3)).dims is None


def test_coordinates_label_facets_axes_and_lines(weather):
    assert {"2020-01-01", "2020-02-01", "2020-03-01"} <= set(labels_in(weather.t2m))
    assert {"-60", "60", "lat (deg)", "0", "320", "lon"} <= set(labels_in(weather.t2m[0]))
    assert "time 2020-02-01" in repr(av.inspect(weather.t2m[1]))
    lines = xr.DataArray(np.eye(2, 40), {"city": ["Oslo", "<Lima>"]}, ("city", "day"))
    assert "&lt;Lima&gt;" in pixels.html_of(lines)


def test_north_is_up_whichever_way_latitude_runs(weather):
    plane = weather.t2m[0]
    rising = pixels.plane(plane)
    np.testing.assert_array_equal(rising, pixels.plane(plane[::-1]))
    np.testing.assert_array_equal(rising, pixels.plane(plane.values)[::-1])
    np.testing.assert_array_equal(rising, pixels.plane(av.show(plane, origin="upper"))[::-1])


def test_show_takes_the_names_of_axes(weather):
    shown = av.show(weather.t2m, axes=("lon", "lat"), index={"time": 2})
    assert (shown.thumbnail.layout.axes, shown.stats.min) == ((2, 1), 272)
    assert "time 2020-03-01  lat" in repr(shown)
    with pytest.raises(ValueError, match="'depth', but they are 'time', 'lat', 'lon'"):
        av.show(weather.t2m, axes="depth")


def test_a_dataset_and_a_tree_are_containers(weather):
    tree = av.inspect(weather)
    assert list(tree.summaries) == ["t2m", "time", "lat", "lon"]
    assert (tree["t2m"].stats.max, tree["lat"].unit) == (292, "deg")
    assert av.inspect(xr.DataTree.from_dict({"run/a": weather}))["run.a.t2m"].unit == "K"


@pytest.mark.parametrize(
    "attributes, unit",
    [
        ({"units": "m s-1"}, "m / s"),
        ({"Units": b"JY/BEAM"}, "Jy / beam"),
        ({"unit": "1"}, ""),
        ({"units": " "}, None),
    ],
)
def test_units_go_through_the_vocabulary(attributes, unit):
    summary = av.inspect(xr.DataArray([1.0], attrs=attributes))
    assert (summary.unit, summary.unit_error) == (unit, "")


def test_a_unit_that_cannot_be_read_stays_text():
    summary = av.inspect(xr.DataArray([1.0, 2], attrs={"units": "<b>blorps"}))
    assert summary.unit == "<b>blorps"
    assert "not read as a unit" in repr(summary)
    assert "<b>blorps" not in summary._repr_html_()
    assert av.inspect(xr.DataArray(1.0, attrs={"units": "N/A"})).unit == "N/A"


def test_values_that_are_still_packed():
    attributes = {"scale_factor": 0.5, "add_offset": 10, "_FillValue": -1, "_Unsigned": "true"}
    array = xr.DataArray(np.array([-1, 0, 4, -56], "int8"), attrs=attributes)
    decoded = xr.decode_cf(array.to_dataset(name="a")).a.values
    assert_statistics(av.inspect(array), np.ma.masked_invalid(decoded))


def test_a_variable_in_a_file_stays_there(weather, tmp_path, as_if_large):
    pytest.importorskip("h5netcdf")
    weather.to_netcdf(tmp_path / "a.nc", engine="h5netcdf")
    with xr.open_dataset(tmp_path / "a.nc", engine="h5netcdf") as opened:
        summary = av.inspect(opened.t2m)
        assert summary.stats is None
        assert "lat -60 … 60 deg" in repr(summary)
        assert_statistics(av.inspect(opened, compute=True)["t2m"], weather.t2m.values)
        assert not opened.t2m.variable._in_memory
        assert av.inspect(opened.t2m.load()).stats.max == 292


def test_dask_is_computed_on_request_only(weather):
    pytest.importorskip("dask.array")
    calls = []

    def counted(block):
        calls.append(block.shape)
        return block

    chunked = weather.t2m.chunk(time=1)
    lazy = chunked.copy(data=chunked.data.map_blocks(counted, meta=np.ones((0, 0, 0))))
    assert av.inspect(lazy).stats is None
    assert "not computed" in av.brief(lazy)
    assert not calls
    assert_statistics(av.inspect(lazy, compute=True), weather.t2m.values)
    assert lazy.chunks


def test_a_calendar_of_360_days():
    pytest.importorskip("cftime")
    days = xr.date_range("2000", periods=60, calendar="360_day", use_cftime=True)
    array = xr.DataArray(np.arange(60.0), {"time": days}, "time", "rain")
    assert "time 2000-01-01 … 2000-02-30" in repr(av.inspect(array))
    assert av.inspect(array.to_dataset())["time"].texts.distinct == 60


def test_a_dataset_gives_the_range_of_its_dates(weather):
    assert "2020-01-01 … 2020-03-01" in repr(av.inspect(weather))


def test_attributes_that_are_no_numbers():
    array = xr.DataArray([1.0, 2.0])
    assert av.inspect(array.assign_attrs(missing_value="none")).stats.count == 2
    assert "'-999.f'" in av.inspect(array.assign_attrs(missing_value="-999.f")).unread
    assert "2 numbers" in av.inspect(array.assign_attrs(scale_factor=[1, 2])).unread
