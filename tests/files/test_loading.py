"""Other programs' files, and damaged ones."""

import gzip
import pickle
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import astropy
import astropy.units as u
import h5py
import numpy as np
import pytest
import xarray as xr
from astropy.io import fits
from astropy.table import MaskedColumn, QTable, Table

import arrayviz as av
from arrayviz import Quantity
from tests.files.trees import assert_same

ASTROPY = Path(astropy.__file__).parent


def test_numpy(tmp_path):
    np.save(tmp_path / "a.npy", np.arange(3).astype(">i4"))
    assert_same(av.load(tmp_path / "a.npy"), np.arange(3, dtype=np.int32))
    np.savez_compressed(tmp_path / "a.npz", np.eye(2), name="text")
    assert_same(av.load(tmp_path / "a.npz"), {"name": np.array("text"), "arr_0": np.eye(2)})


def test_real_fits_images():
    radio = ASTROPY / "modeling/tests/data/1904-66_AZP.fits"
    assert_same(av.load(radio), Quantity(fits.getdata(radio, memmap=False), u.Jy / u.beam))
    folder = ASTROPY / "io/fits/hdu/compressed/tests/data"
    np.testing.assert_array_equal(*(av.load(folder / x) for x in ("m13.fits", "m13_rice.fits")))
    assert list(av.load(ASTROPY / "io/fits/tests/data/test0.fits"))[:2] == ["SCI,1", "SCI,2"]


def test_real_fits_tables():
    folder = ASTROPY / "io/fits/tests/data"
    antennas = av.load(folder / "zerowidth.fits")["AIPS AN"]
    assert_same(
        antennas["STABXYZ"],
        Quantity(fits.getdata(folder / "zerowidth.fits", "AIPS AN", memmap=False)["STABXYZ"], "m"),
    )
    assert antennas["ORBPARM"].shape == (29, 0)
    # It was cut down to two rows after its checksums were written.
    assert av.load(folder / "chandra_time.fits")["energy"].unit == u.eV


def test_loading_first_of_all_imports_no_jax():
    radio = str(ASTROPY / "modeling/tests/data/1904-66_AZP.fits")
    code = f"import arrayviz, sys; print(arrayviz.load({radio!r}).unit, 'jax' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "Jy / beam False\n"


def test_scaling_and_blanks_in_fits(tmp_path):
    scaled, counts = (fits.ImageHDU(np.int16([0, 1, 2]), name=name) for name in ("T", "N"))
    scaled.header.update(BSCALE=0.5, BZERO=10, BLANK=0, BUNIT="K")
    counts.header.update(BLANK=2)
    fits.HDUList([fits.PrimaryHDU(), scaled, counts]).writeto(tmp_path / "a.fits")
    found = av.load(tmp_path / "a.fits")
    np.testing.assert_array_equal(found["T"].to_value("K"), [np.nan, 10.5, 11])
    assert found["N"].tolist() == [0, 1, None]


def test_a_fits_table(tmp_path):
    table = Table({"name": ["a", "bc"], "S/N": [True, False], "speed": [[1, 2], [3, 4]] * u.m})
    table["count"] = MaskedColumn([1, 2], mask=[False, True])
    table["time"] = MaskedColumn([1, 2], mask=[True, False], unit="s")
    table.write(tmp_path / "a.fits")
    found = av.load(tmp_path / "a.fits")
    assert [found[name].tolist() for name in ("name", "S/N", "count")] == [
        ["a", "bc"],
        [True, False],
        [1, None],
    ]
    assert_same(found["speed"], Quantity(table["speed"]))
    np.testing.assert_array_equal(found["time"].to_value("s"), [np.nan, 2])


def test_netcdf_as_xarray_reads_it(tmp_path):
    data = xr.Dataset({"t2m": ("time", [280.25, np.nan], {"units": "degK"})})
    packing = {"dtype": "int16", "scale_factor": 0.25, "add_offset": 273, "_FillValue": -99}
    data.to_netcdf(tmp_path / "a.nc", engine="h5netcdf", encoding={"t2m": packing})
    assert_same(av.load(tmp_path / "a.nc"), {"t2m": Quantity(data.t2m.values, "K")})


def test_hdf5_with_links_text_and_odd_units(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["run/time"], file["run/ticks"], file["title"] = [1.0], [2**60 + 1], "Å"
        file["run/time"].attrs["units"] = np.bytes_("days since 2000-01-01")
        file["run/ticks"].attrs["Unit"] = "ns"
        file["run/up"], file["latest"] = file["/"], h5py.SoftLink("/run/ticks")
    found = av.load(tmp_path / "a.h5")
    assert list(found["run"]) == ["ticks", "time"]
    assert_same(found["latest"], u.Quantity([2**60 + 1], "ns", dtype=np.int64))
    assert (found["title"], str(found["run"]["time"].unit)) == ("Å", "days since 2000-01-01")
    with pytest.raises(ValueError, match="since"):
        Quantity(found["run"]["time"])
    av.save(tmp_path / "b.h5", found)
    assert_same(av.load(tmp_path / "b.h5"), found)


def test_a_table_of_astropy_in_hdf5(tmp_path):
    QTable({"x": [1.0] * u.km}).write(tmp_path / "a.h5", path="g/t", serialize_meta=True)
    assert_same(av.load(tmp_path / "a.h5"), {"g": {"t": {"x": Quantity([1.0], "km")}}})


def test_what_another_program_changed_counts(tmp_path):
    av.save(tmp_path / "a.h5", {"x": Quantity([1.0], "mph"), "y": [np.ones(1, "bfloat16"), "z"]})
    with h5py.File(tmp_path / "a.h5", "a") as file:
        file["x"].attrs["units"], file["y/0"][0], file["new"] = "km/h", 1.0001, [1]
    expected = {
        "x": Quantity([1.0], "km/h"),
        "y": [np.float32([1.0001]), "z"],
        "new": np.ones(1, int),
    }
    assert_same(av.load(tmp_path / "a.h5"), expected)


def test_a_header_copied_to_other_data(tmp_path):
    av.save(tmp_path / "a.fits", {"x": np.ones(2)})
    fits.writeto(tmp_path / "b.fits", np.zeros(3), fits.getheader(tmp_path / "a.fits"))
    assert_same(av.load(tmp_path / "b.fits"), np.zeros(3))


def test_a_truncated_file(path):
    av.save(path, {"a": np.ones(720), "b": np.ones(720)})
    whole = path.read_bytes()
    # A FITS file that ends between two images is a valid one.
    for length in (0, 5, 100, 2880, 2900, 4 * 2880, 4 * 2880 - 1, len(whole) - 1):
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match=f"{path.name}: .*(truncated|empty)"):
            av.load(path)


def test_a_truncated_npy_or_stream(tmp_path):
    np.save(tmp_path / "a.npy", np.ones(100))
    av.save(tmp_path / "a.fits.gz", np.ones(100))
    assert gzip.decompress((tmp_path / "a.fits.gz").read_bytes()).startswith(b"SIMPLE")
    for path in tmp_path.iterdir():
        path.write_bytes(path.read_bytes()[:-20])
        with pytest.raises(ValueError, match=f"{path.name}: .*truncated"):
            av.load(path)


def test_a_changed_byte_is_found_where_there_is_a_checksum(tmp_path):
    values = np.full(100, 77, np.uint8)
    av.save(tmp_path / "a.npz", values)
    fits.writeto(tmp_path / "a.fits", values, checksum=True)
    for path in tmp_path.iterdir():
        assert_same(av.load(path), values)
        path.write_bytes(path.read_bytes().replace(b"M" * 100, b"M" * 99 + b"N"))
        with pytest.raises(ValueError, match=f"{path.name}.* damaged"):
            av.load(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"just some words, and many of them" * 200, "foreign"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b"<!DOCTYPE html><html>", "web page"),
        (pickle.dumps({}), "a pickle"),
        (b"\x93NUMPY\x01\x00", "a .npy file, whatever its name says"),
    ],
    ids=range(5),
)
def test_a_foreign_file(path, content, message):
    path.write_bytes(content)
    with pytest.raises(ValueError, match=f"{path.name}: .*{message}"):
        av.load(path)


class Witness:
    def __reduce__(self):
        return pytest.fail, ("It was unpickled.",)


def test_nothing_is_unpickled(tmp_path):
    np.save(tmp_path / "a.npy", np.array([Witness()]))
    np.savez(tmp_path / "a.npz", x=np.array([Witness()]))
    with ZipFile(tmp_path / "model.pt", "w") as archive:
        archive.writestr("model/data.pkl", pickle.dumps(Witness()))
    for path in tmp_path.iterdir():
        with pytest.raises(ValueError, match=f"{path.name}: .*(pickled objects|data.pkl)"):
            av.load(path)


def test_a_later_format_is_refused(tmp_path):
    np.savez(tmp_path / "a.npz", __arrayviz__=np.bytes_('{"format": 2}'))
    with pytest.raises(ValueError, match=r"format 2.*Upgrade"):
        av.load(tmp_path / "a.npz")


def test_a_missing_file_or_folder(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"a\.h5"):
        av.load(tmp_path / "a.h5")
    with pytest.raises(FileNotFoundError, match=r"No such folder.*results"):
        av.save(tmp_path / "results" / "a.h5", 1)


@pytest.mark.parametrize(
    ("package", "module", "suffix"), [("h5py", "hdf5", "h5"), ("safetensors",) * 3]
)
def test_a_missing_library(monkeypatch, tmp_path, package, module, suffix):
    monkeypatch.setitem(sys.modules, package, None)
    monkeypatch.delitem(sys.modules, f"arrayviz.files.formats.{module}", raising=False)
    with pytest.raises(ModuleNotFoundError, match=f"pip install {package}"):
        av.save(tmp_path / f"a.{suffix}", 1)


@pytest.mark.parametrize("label", ["gpm", "N/A"])
def test_a_label_with_two_meanings_stays_text(label, tmp_path):
    with h5py.File(tmp_path / "theirs.h5", "w") as file:
        file.create_dataset("x", data=[5500.0]).attrs["units"] = label
    assert av.load(tmp_path / "theirs.h5")["x"].unit == u.UnrecognizedUnit(label)
    av.save(tmp_path / "ours.h5", ours := av.Quantity([2.0], label))
    assert av.load(tmp_path / "ours.h5").unit == ours.unit
