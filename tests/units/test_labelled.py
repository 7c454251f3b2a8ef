"""Arrays that keep their unit as a label, as quantities and as operands."""

import operator

import astropy.units as u
import h5py
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from astropy.io import fits
from astropy.nddata import CCDData, NDData
from astropy.time import Time, TimeDelta

import arrayviz as av
from arrayviz import Quantity

MINUTES = np.array([1.0, 2.0])


def series():
    result = pd.Series(MINUTES)
    result.attrs["units"] = "min"
    return result


LABELLED = {
    "DataArray": lambda: xr.DataArray(MINUTES, attrs={"units": "minutes"}),
    "Variable": lambda: xr.Variable("x", MINUTES, {"units": "min"}),
    "around a quantity": lambda: xr.DataArray(Quantity(MINUTES, "min")),
    "CCDData": lambda: CCDData(MINUTES, unit="min", mask=np.zeros(2, bool)),
    "PrimaryHDU": lambda: fits.PrimaryHDU(MINUTES, fits.Header({"BUNIT": "MIN"})),
    "ImageHDU": lambda: fits.ImageHDU(np.int16(MINUTES), fits.Header({"BUNIT": "min"})),
    "TimeDelta": lambda: TimeDelta(MINUTES * u.min),
    "Series": series,
}


@pytest.fixture(params=LABELLED)
def minutes(request):
    return LABELLED[request.param]()


def test_the_unit_is_taken(minutes):
    np.testing.assert_allclose(Quantity(minutes, "s").value, [60, 120])
    np.testing.assert_allclose(Quantity([minutes, minutes]).to_value("s"), [[60, 120]] * 2)
    with pytest.raises(TypeError, match="already"):
        av.with_unit(minutes, "s")


@pytest.mark.parametrize("operation", [operator.mul, operator.add, np.divide, np.maximum])
def test_either_operand_keeps_its_unit(minutes, operation):
    ours, truth = Quantity(np.array([30.0, 90.0]), "s"), MINUTES * u.min
    for order in (1, -1):
        expected = operation(*(ours.to_astropy(), truth)[::order])
        found = operation(*(ours, minutes)[::order])
        assert u.allclose(Quantity(found).to_astropy(), expected)


def test_an_array_without_a_unit_is_bare():
    assert Quantity(xr.DataArray([1, 2]), "km").unit == u.km
    assert isinstance(xr.DataArray([1, 2]) * Quantity(2, "km"), xr.DataArray)


def test_a_jax_array_stays_on_its_device():
    values = jax.device_put(jnp.ones(2), jax.devices()[2])
    assert Quantity(xr.DataArray(values, attrs={"units": "m s-1"})).value is values
    traced = jax.eval_shape(lambda x: Quantity(xr.DataArray(x, attrs={"units": "m"})), values)
    assert traced.unit == u.m


def test_packed_values_are_decoded(tmp_path):
    attributes = {"units": "K", "scale_factor": 0.5, "add_offset": 270, "_FillValue": -9}
    stored = np.int16([2, -9])
    hdu = fits.PrimaryHDU(stored)
    hdu.header.update(BUNIT="K", BSCALE=0.5, BZERO=270, BLANK=-9)
    hdu.writeto(tmp_path / "a.fits")
    with (
        h5py.File(tmp_path / "a.h5", "w") as file,
        fits.open(tmp_path / "a.fits") as scaled,
        fits.open(tmp_path / "a.fits", do_not_scale_image_data=True) as raw,
    ):
        file.create_dataset("t", data=stored).attrs.update(attributes)
        for packed in (xr.DataArray(stored, attrs=attributes), file["t"], scaled[0], raw[0]):
            np.testing.assert_array_equal(Quantity(packed).to_value("K"), [271, np.nan])


def masked_delta():
    delta = TimeDelta(MINUTES * u.min)
    delta[0] = np.ma.masked
    return delta


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: CCDData(MINUTES, unit="adu", mask=np.array([True, False])), "no mask"),
        (lambda: [NDData(MINUTES, mask=np.array([True, False]))], "no mask"),
        (masked_delta, "no mask"),
        (lambda: xr.DataArray(MINUTES, attrs={"units": "blorps"}), "blorps"),
        (lambda: xr.DataArray(MINUTES, attrs={"units": "days since 2000-01-01"}), "since"),
        (lambda: xr.DataArray(MINUTES, attrs={"units": "gpm"}), "geopotential"),
        (lambda: xr.DataArray(MINUTES, attrs={"units": "n/a"}), "not applicable"),
        (fits.PrimaryHDU, "no values"),
    ],
)
def test_nothing_is_dropped(make, message):
    for use in (Quantity, lambda x: Quantity(1, "m") * x):
        with pytest.raises(ValueError, match=message):
            use(make())


def test_a_table_with_units_is_refused():
    frame = pd.DataFrame({"a": MINUTES})
    assert Quantity(frame, "m").shape == (2, 1)
    frame.attrs["units"] = {"a": "min"}
    for table in (frame, xr.Dataset({"a": LABELLED["DataArray"]()})):
        for use in (Quantity, lambda x: x * Quantity(1, "m"), lambda x: Quantity(1, "m") + x):
            with pytest.raises(TypeError, match="Take one"):
                use(table)


def test_a_date_is_no_quantity():
    with pytest.raises(TypeError, match="not Time"):
        Quantity(Time("2020-01-01"))
