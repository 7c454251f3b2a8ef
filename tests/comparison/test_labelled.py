"""Labelled arrays, tables and files: equal numbers under unequal labels are no match."""

import astropy.units as u
import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import xarray as xr
from astropy.table import QTable
from astropy.time import Time
from astropy.uncertainty import Distribution

import arrayviz as av
from tests.comparison.truth import assert_as_in_float64, use_small_chunks

X = np.random.default_rng(0).normal(size=(20, 20))


def test_dimensions_coordinates_and_units_of_xarray():
    def field(values=X, dims=("t", "x"), start=2_460_000.1, dtype="f8", units="km"):
        coords = {"t": (start + np.arange(20)).astype(dtype)}
        return xr.DataArray(values, coords, dims, attrs={"units": units})

    assert av.compare(field(X * 1000, units="m", dtype="f4"), field()).close
    assert av.compare(field(), X * u.km).identical
    assert "another order" in av.compare(field(dims=("x", "t")), field()).problem
    assert "coordinates along t" in av.compare(field(start=2_460_000.2), field()).problem
    assert av.compare(xr.Dataset({"h": field(X + 1)}), xr.Dataset({"h": field()})).worst == "h"
    with pytest.raises(ValueError, match="zorkmid"):
        av.compare(field(units="zorkmid"), field())


def test_tables_are_compared_by_column():
    frame = pd.DataFrame({"n": pd.array([1, None]), "name": pd.array(["a", None], "string")})
    assert av.compare(frame, frame.copy()).close
    assert av.compare(frame.fillna({"name": "b"}), frame).worst == "name"
    labelled = pd.Series([1.0, 2.0], ["a", "b"])
    assert not av.compare(labelled.set_axis(["b", "a"]), labelled)
    assert av.compare(QTable({"d": [1, 2] * u.km}), {"d": [1000, 2001] * u.m})["d"].max_abs == 1


def test_equal_readings_of_two_clocks_are_not_the_same_moment():
    noon = pd.Series(pd.to_datetime(["2020-01-01 12:00"]))
    assert not av.compare(noon.dt.tz_localize("Asia/Tokyo"), noon.dt.tz_localize("UTC"))
    moment = Time(["2020-01-01 12:00"], scale="tai")
    assert "TT against TAI" in av.compare(Time(moment.iso, scale="tt"), moment).problem
    assert av.compare(moment + 2 * u.us, moment).max_abs == 2000
    assert moment.precision == 3


def test_distributions_are_compared_by_their_samples():
    assert not av.compare(Distribution([[0.0, 2.0]] * u.m), Distribution([[1.0, 1.0]] * u.m))


def test_files_and_sparse_matrices_are_read_in_slabs(tmp_path, monkeypatch):
    use_small_chunks(monkeypatch)
    changed = np.where(X > 1, 0, X)
    assert_as_in_float64(av.compare(scipy.sparse.csr_array(changed), X), changed, X)
    np.savez(tmp_path / "x.npz", **{"layer.w": X})
    with h5py.File(tmp_path / "x.h5", "w") as file, np.load(tmp_path / "x.npz") as archive:
        file.create_dataset("layer/w", data=changed, chunks=(7, 7))
        assert_as_in_float64(av.compare(file, archive)["layer.w"], changed, X)
