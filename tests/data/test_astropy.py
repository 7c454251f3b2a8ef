"""astropy's images, times, coordinates and distributions."""

import astropy.units as u
import numpy as np
import pytest
from astropy import uncertainty
from astropy.coordinates import SkyCoord
from astropy.nddata import CCDData, NDData, StdDevUncertainty
from astropy.time import Time, TimeDelta

import arrayviz as av
from tests.data.checks import assert_statistics, values_of
from tests.render import pixels

RAMP = np.arange(48.0).reshape(6, 8)


def test_ccd_data_has_its_unit_mask_and_origin():
    image = CCDData(RAMP, unit="adu", mask=RAMP > 44, uncertainty=StdDevUncertainty(RAMP))
    summary = av.inspect(image)
    assert_statistics(summary, np.ma.masked_greater(RAMP, 44))
    assert (summary.unit, summary.traits) == ("adu", ("uncertainty: std",))
    np.testing.assert_array_equal(pixels.plane(NDData(RAMP)), pixels.plane(RAMP)[::-1])
    assert av.inspect(NDData(RAMP, mask=False)).stats.count == 48


@pytest.mark.parametrize("scale", ["utc", "tai", "tdb"])
@pytest.mark.parametrize("precision", [0, 3, 9])
def test_times_are_the_dates_that_astropy_prints(scale, precision):
    days = np.random.default_rng(0).uniform(45_000, 59_000, (4, 5))
    # The day of a leap second is longer than the others.
    days[0, 0] = 57753.9
    time = Time(days, format="mjd", scale=scale, precision=precision)
    printed = Time(time, precision=max(precision, 3)).isot
    np.testing.assert_array_equal(values_of(time), printed.astype("datetime64"))
    assert scale.upper() in av.inspect(time).traits


def test_masked_scalar_and_ancient_times():
    time = Time(["2020-01-01", "2021-01-01", "2022-01-01"])
    time[2] = np.ma.masked
    assert "1 masked" in (text := repr(av.inspect(time)))
    assert "range 2020-01-01 … 2021-01-01" in text
    assert repr(av.inspect(time[0])).startswith("2020-01-01T00:00:00.000")
    assert "2017-01-01T00:00:00.500" in av.brief(Time("2016-12-31T23:59:60.5"))
    assert "1066-10-14" in av.brief(Time("1066-10-14", scale="tt"))
    assert "beyond the years" in av.inspect(Time("1066-10-14", scale="tt", precision=9)).unread


def test_time_deltas_have_a_unit():
    for delta, unit in (
        (TimeDelta([1, 2.5], format="jd"), "d"),
        (TimeDelta([1e-9, 3], format="sec"), "s"),
    ):
        assert av.inspect(delta).unit == unit
        np.testing.assert_allclose(values_of(delta), delta.to_value(unit), rtol=1e-12)


@pytest.mark.parametrize(
    "given",
    [
        {"ra": [10, 20] * u.deg, "dec": [1, 2] * u.deg},
        {"l": 1 * u.deg, "b": 2 * u.deg, "distance": 3 * u.kpc, "frame": "galactic"},
        {"ra": 1 * u.deg, "dec": 2 * u.deg, "radial_velocity": 3 * u.km / u.s},
        {
            "ra": 1 * u.deg,
            "dec": 2 * u.deg,
            "pm_ra_cosdec": 3 * u.mas / u.yr,
            "pm_dec": 4 * u.mas / u.yr,
        },
        {"x": 1 * u.pc, "y": 2 * u.pc, "z": 3 * u.pc, "representation_type": "cartesian"},
    ],
)
def test_sky_coordinates_are_a_table_of_what_was_given(given):
    summary = av.inspect(SkyCoord(**given))
    components = {name: value for name, value in given.items() if not isinstance(value, str)}
    assert summary.columns == tuple(components)
    for name, value in components.items():
        assert summary[name].unit == str(value.unit)
        assert_statistics(summary[name], value.value)


def test_a_point_on_the_sky_in_a_container_shows_where_it_is():
    assert "ra 1.0 deg, dec 2.0 deg, icrs" in repr(av.inspect([SkyCoord(1, 2, unit="deg"), RAMP]))


def with_spread(means, spreads):
    return uncertainty.Distribution(np.stack([means - spreads, means + spreads], -1))


def test_a_distribution_shows_each_mean_and_spread():
    lengths = with_spread([1.0, 20.126, 3e9, 5] * u.m, [0.1, 0.14, 2e7, 0] * u.m)
    summary = av.inspect(lengths)
    assert "[1.0 ± 0.1, 20.13 ± 0.14, (3.00 ± 0.02)e9, 5 ± 0]" in repr(summary)
    assert summary.unit == "m"
    assert_statistics(summary, lengths.pdf_mean().value)
    assert repr(av.inspect(lengths[0])).startswith("1.0 ± 0.1  m")
    assert "1.0 ± 0.1" in av.brief(with_spread(np.array(1.0), 0.1))
    assert "1.0 ± 0.1" in repr(av.inspect({"a": with_spread(np.array(1.0), 0.1)}))


def test_a_large_distribution_is_read_in_pieces(as_if_large):
    means = np.arange(2000.0).reshape(40, 50)
    summary = av.inspect(with_spread(means, 0.5))
    assert_statistics(summary, means)
    assert "1999.0 ± 0.5" in repr(summary)
