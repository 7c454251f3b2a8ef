"""Columns of tables, arrays of datasets and the contents of open files, as variables."""

import astropy.units as u
import dask.array as da
import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import xarray as xr
import zarr
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.nddata import CCDData
from astropy.table import MaskedColumn, Table
from astropy.time import Time, TimeDelta

import arrayviz as av
from arrayviz.units.calculator import CalculatorError, completions


def never():
    raise AssertionError("It was computed.")


@pytest.fixture(scope="module")
def names(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    table = Table({"flux": [1.0, 2.0] * u.Jy, "g mag": [3.0, 4.0]})
    table.write(folder / "t.fits")
    table["gappy"] = MaskedColumn([1.0, 2.0], mask=[False, True], unit="m")
    table["odd"] = [1.0, 2.0]
    table["odd"].unit = u.Unit("blips", parse_strict="silent")
    np.savez(folder / "a.npz", x=[1, 2])
    store = zarr.create_array({}, data=np.array([1.0, 2.0]), attributes={"units": "km"})
    frame = pd.DataFrame({"d": [1.0, 2.0], "n": pd.array([1, None], "Int64")})
    frame.attrs["units"] = {"d": "pc"}
    dataset = xr.Dataset(
        {
            "t2m": (("lat", "lon"), [[273.15, 283.15], [293.15, 303.15]], {"units": "K"}),
            "wind": ("lon", [1.0, 2.0], {"units": "m s-1"}),
            "odd": ("lon", [1.0, 2.0], {"units": "blips"}),
            "packed": ("lon", [4, -9], {"units": "m", "scale_factor": 0.5, "_FillValue": -9}),
        },
        {"lat": ("lat", [0.0, 60.0], {"units": "degrees_north"}), "lon": [10, 20]},
    )
    with h5py.File(folder / "closed.h5", "w") as closed:
        closed["x"] = [1.0]
    with (
        h5py.File(folder / "a.h5", "w") as file,
        fits.open(folder / "t.fits") as hdus,
        np.load(folder / "a.npz") as archive,
    ):
        file["run/v"] = [1.0, 2.0]
        file["run/v"].attrs["units"] = "km/s"
        yield {
            "table": table,
            "df": frame,
            "ds": dataset,
            "f": file,
            "closed": closed,
            "events": hdus[1],
            "archive": archive,
            "store": store,
            "wind": dataset.wind,
            "backwards": dataset.wind[::-1],
            "shuffled": frame.d[::-1],
            "image": fits.ImageHDU(np.ones(2), fits.Header({"BUNIT": "mJy"})),
            "ccd": CCDData(np.ones(2), unit="adu"),
            "masked": CCDData(np.ones(2), unit="adu", mask=np.array([True, False])),
            "stars": SkyCoord([15, 30], [0, 1], unit="deg"),
            "when": Time(["2020-01-01"]),
            "span": TimeDelta([1.0], format="jd"),
            "matrix": scipy.sparse.eye_array(10**6),
            "m": table,
            "kg": xr.DataArray(da.map_blocks(never, chunks=((2,),), meta=np.ones(0))),
        }


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("table.flux to mJy", [1, 2] * u.Jy),
        ("table['g mag'] mag", [3, 4] * u.mag),
        ("ds.t2m to degC", [[0, 10], [20, 30]] * u.deg_C),
        ("ds.t2m.max()", 303.15 * u.K),
        ('ds["wind"] * 2 s', [2, 4] * u.m),
        ("wind * ds.wind", [1, 4] * u.m**2 / u.s**2),
        ("ds.t2m[0] * ds.wind", [273.15, 566.3] * u.K * u.m / u.s),
        ("mean(ds.t2m, axis=1) * cos(ds.lat)", [278.15, 149.075] * u.K),
        ("ds.t2m * cos(ds.lat)[:, None]", [[273.15, 283.15], [146.575, 151.575]] * u.K),
        ("ds.packed", [2, np.nan] * u.m),
        ("df.d to ly", [1, 2] * u.pc),
        ('df["n"] * df.d', [1, np.nan] * u.pc),
        ("shuffled[:] + df.d", [3, 3] * u.pc),
        ("f.run.v", [1, 2] * u.km / u.s),
        ('f["/run/v"] to m/s', [1, 2] * u.km / u.s),
        ('events["FLUX"]', [1, 2] * u.Jy),
        ("archive.x km", [1, 2] * u.km),
        ("store to m", [1, 2] * u.km),
        ("image + table.flux", [1.001, 2.001] * u.Jy),
        ("ccd / 2 s", [0.5, 0.5] * u.adu / u.s),
        ("stars.ra to hourangle", [1, 2] * u.hourangle),
        ("span to h", [24] * u.h),
        ("3 m.s-1", 3 * u.m / u.s),
        ("3 u.kg to g", 3 * u.kg),
    ],
)
def test_values_and_units(names, text, expected):
    value = av.calculate(text, names).to_astropy().to_value(expected.unit)
    np.testing.assert_allclose(value, expected.value, atol=1e-9)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ds.odd * 2", "blips"),
        ("ds.odd km", "blips"),
        ("table.odd to m", "blips"),
        ("mean(table.gappy)", "mask"),
        ("mean(masked)", "mask"),
        ("ds.t2m + 1 km", "temperature"),
        ("ds.t2n", "Did you mean t2m"),
        ("df.mass", "It has d, n"),
        ("ds * 2", "is a Dataset"),
        ("df * 2", "is a DataFrame"),
        ("closed.x", "closed"),
        ("when + 1 s", "Time"),
        ("matrix * 2", "dia_array"),
        ("ds.t2m * cos(ds.lat)", "axis lon with the axis lat"),
        ("wind - 2 backwards", "labels along lon differ"),
        ("df.d - shuffled", "labels along index differ"),
    ],
)
def test_refusals(names, text, message):
    with pytest.raises(CalculatorError, match=message):
        av.calculate(text, names)


def test_tab_offers_columns(names):
    def offered(text):
        return [text[: each.start] + each.text for each in completions(text, None, names)]

    assert offered("2 ds.t") == ["2 ds.t2m"]
    assert offered('table["g') == ['table["g mag"]', 'table["gappy"]']
    assert offered("tabl")[0] == "table"
    assert offered("closed.") == []
