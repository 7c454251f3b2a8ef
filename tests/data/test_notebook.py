"""The end of a cell, `%arrays`, and what is imported."""

import subprocess
import sys

import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.nddata import CCDData
from astropy.table import Table
from astropy.time import Time
from scipy import sparse

pd, xr, h5py = map(pytest.importorskip, ("pandas", "xarray", "h5py"))


def shown(shell, obj):
    return shell.display_formatter.format(obj)[0]


def test_a_class_with_a_display_of_its_own_keeps_it(shell):
    series, array = pd.Series([1.0], ["a"]), xr.DataArray([1.0], name="a")
    things = [series, series.index, series.to_frame(), array, array.to_dataset(), Table({"a": [1]})]
    things += [Time("2020-01-01"), SkyCoord(1, 2, unit="deg"), (series, 1), {"a": array}]
    loaded = [shown(shell, each) for each in things]
    shell.run_line_magic("unload_ext", "arrayviz")
    for ours, each in zip(loaded, things, strict=True):
        theirs = shown(shell, each)
        assert (ours.keys(), ours["text/plain"]) == (theirs.keys(), theirs["text/plain"])


def test_the_others_get_cards_and_all_are_listed(shell, tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["run/x"] = np.ones(5)
        hdu = fits.ImageHDU(np.ones((2, 2)), name="SCI")
        things = {"file": file, "hdus": fits.HDUList([fits.PrimaryHDU(), hdu])}
        things |= {"ccd": CCDData([1.0], unit="adu"), "matrix": sparse.eye_array(9)}
        for each in (*things.values(), hdu, file["run/x"]):
            assert 'class="arrayviz' in shown(shell, each)["text/html"]
        frame = pd.DataFrame({"x": [1, np.nan]})
        shell.push(things | {"frame": frame, "ds": xr.Dataset({"t": ("x", [1], {"units": "K"})})})
        listed = shell.run_line_magic("arrays", "")
        assert set(listed.summaries) == {"file.run.x", "hdus.SCI", "ccd", "matrix", "frame", "ds.t"}
        read = shell.run_line_magic("arrays", "--stats")
        assert "1 NaN in frame['x']" in repr(read)
        assert read["file.run.x"].stats is None


def test_no_library_is_imported_for_the_user():
    code = """
import sys, numpy as np, arrayviz as av
repr(av.inspect({"a": np.ones(3)}))
others = {"pandas", "xarray", "h5py", "zarr", "scipy", "astropy", "dask", "jax"}
assert not others & set(sys.modules), others & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
