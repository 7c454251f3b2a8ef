import gzip
import warnings

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import MaskedColumn, Table
from astropy.wcs import WCS

import arrayviz as av
from arrayviz.arrays.coordinates import labels_at
from arrayviz.arrays.source import source_of
from tests.data.checks import assert_same, assert_statistics, values_of
from tests.render import pixels

RAMP = np.arange(-600, 600, dtype="int16").reshape(30, 40)


@pytest.fixture(params=["small", "large"])
def any_size(request):
    if request.param == "large":
        request.getfixturevalue("as_if_large")


def written(path, data, **cards):
    """The cards go in last, so that astropy does not apply them to the data."""
    fits.writeto(path, data)
    with fits.open(path, "update", do_not_scale_image_data=True) as hdus:
        hdus[0].header.update(cards)
    return path


@pytest.mark.parametrize(
    "name, number", [("m13.fits", 0), ("1904-66_AZP.fits", 0), ("scale.fits", 0), ("comp.fits", 1)]
)
def test_real_images_are_read_and_not_loaded(real_fits, name, number):
    with fits.open(real_fits[name]) as hdus:
        hdu = hdus[number]
        header = hdu.header.tostring()
        summary = av.inspect(hdu)
        assert "data" not in vars(hdu)
        assert hdu.header.tostring() == header
        assert_statistics(summary, hdu.data)
        assert_statistics(av.inspect(hdu), hdu.data)


def test_the_unit_the_origin_and_the_wcs(real_fits):
    with fits.open(real_fits["1904-66_AZP.fits"]) as (hdu,):
        assert (hdu.header["BUNIT"], av.inspect(hdu).unit) == ("JY/BEAM", "Jy / beam")
        assert source_of(hdu).wcs().celestial.naxis == 2
        np.testing.assert_array_equal(pixels.plane(hdu), pixels.plane(hdu.data)[::-1])


@pytest.mark.parametrize("options", [{}, {"do_not_scale_image_data": True}])
def test_bscale_and_blank_before_and_after_loading(tmp_path, any_size, options):
    path = written(tmp_path / "a.fits", RAMP, BSCALE=0.25, BZERO=100, BLANK=-600)
    expected = np.ma.masked_equal(RAMP, -600) * 0.25 + 100
    with fits.open(path, **options) as (hdu,):
        assert_statistics(av.inspect(hdu, compute=True), expected)
        assert hdu.header["BSCALE"] == 0.25
        # astropy's own scaling makes a NaN of a blank.
        is_raw = hdu.data.dtype.kind == "i"
        assert_statistics(av.inspect(hdu), expected if is_raw else expected.filled(np.nan))


@pytest.mark.parametrize("dtype", ["uint16", "uint64", "int8"])
def test_integers_of_the_other_sign_are_exact(tmp_path, dtype):
    limits = np.iinfo(dtype)
    values = np.array([limits.min, 1, limits.max - 1], dtype)
    fits.writeto(tmp_path / "a.fits", values)
    with fits.open(tmp_path / "a.fits") as (hdu,):
        assert av.inspect(hdu).dtype == dtype
        assert_same(values_of(hdu), values)
        assert hdu.data.dtype == dtype
        assert_same(values_of(hdu), values)


def test_blank_among_unsigned_integers(tmp_path):
    path = written(tmp_path / "a.fits", np.array([0, 5, 65535], "uint16"), BLANK=32767)
    with fits.open(path) as (hdu,):
        assert av.inspect(hdu).stats.max == 5
        assert hdu.data is not None
        assert av.inspect(hdu).stats.max == 5


def test_a_scaled_and_tiled_image(tmp_path, any_size):
    hdu = fits.CompImageHDU(RAMP.astype("f4") / 4, tile_shape=(7, 16))
    hdu.scale("int16", bscale=0.25, bzero=3)
    hdu.writeto(tmp_path / "a.fits")
    assert_statistics(av.inspect(hdu, compute=True), RAMP / 4)
    with fits.open(tmp_path / "a.fits") as hdus:
        summary = av.inspect(hdus[1], compute=True)
        assert "data" not in vars(hdus[1])
        assert_statistics(summary, RAMP / 4)
        assert summary.dtype == hdus[1].data.dtype.name


def test_changes_to_loaded_data_show(tmp_path):
    with fits.open(written(tmp_path / "a.fits", RAMP)) as (hdu,):
        hdu.data[0, 0] = 9999
        assert av.inspect(hdu).stats.max == 9999


def test_a_large_or_zipped_file_waits_to_be_asked(tmp_path, as_if_large):
    path = written(tmp_path / "a.fits", RAMP)
    (tmp_path / "a.fits.gz").write_bytes(gzip.compress(path.read_bytes()))
    for each in (path, tmp_path / "a.fits.gz"):
        with fits.open(each) as (hdu,):
            assert av.inspect(hdu).stats is None
            assert_statistics(av.show(hdu), RAMP)
            assert av.show(hdu, index=np.s_[::-7, 3]).stats.min == RAMP[1, 3]


def test_a_cube_has_the_frequencies_that_wcslib_gives(tmp_path):
    wcs = WCS(naxis=3)
    wcs.wcs.ctype, wcs.wcs.cunit = ["RA---TAN", "DEC--TAN", "FREQ"], ["deg", "deg", "Hz"]
    wcs.wcs.crval, wcs.wcs.cdelt, wcs.wcs.crpix = [10, 20, 1420], [-0.1, 0.1, 2.5], [1, 1, 2]
    hdu = fits.PrimaryHDU(RAMP.reshape(4, 15, 20), wcs.to_header())
    assert av.inspect(hdu).dims == ("FREQ", "y", "x")
    labels = labels_at(source_of(hdu), 0, range(4))
    assert list(map(float, labels)) == wcs.spectral.pixel_to_world_values(range(4)).tolist()
    assert set(labels) <= set(pixels.texts(pixels.pictures(pixels.html_of(hdu))[0]))
    hdu.header["CTYPE3"] = "FREQ-LOG"
    assert not source_of(hdu).coords


def test_a_list_of_hdus(real_fits):
    with fits.open(real_fits["test0.fits"]) as hdus:
        tree = av.inspect(hdus)
        assert tree.leaves[0].text == "a header with no data"
        assert not any("data" in vars(hdu) for hdu in hdus)
        assert_statistics(tree["['SCI', 3]"], hdus["SCI", 3].data)


def test_a_closed_or_truncated_file_says_so(tmp_path):
    path = written(tmp_path / "a.fits", RAMP)
    with fits.open(path) as hdus:
        hdu = hdus[0]
    assert repr(av.inspect(hdus)) == "astropy HDUList  its file is closed"
    assert (av.show(hdu).shape, av.show(hdu).unread) == ((30, 40), "its file is closed")
    path.write_bytes(path.read_bytes()[:4000])
    with warnings.catch_warnings(action="ignore"), fits.open(path) as hdus:
        assert "the file ends before its data does" in av.inspect(hdus[0]).unread


@pytest.mark.parametrize("name", ["tb.fits", "tdim.fits", "chandra_time.fits"])
def test_real_tables_match_astropy_and_are_not_loaded(real_fits, any_size, name):
    with warnings.catch_warnings(action="ignore"):
        truth = Table.read(real_fits[name], unit_parse_strict="silent")
    with fits.open(real_fits[name]) as hdus:
        unloaded = av.inspect(hdus[1], compute=True)
        assert "data" not in vars(hdus[1])
        for summary in (unloaded, av.inspect(hdus[1].data), av.inspect(hdus[1])):
            assert summary.columns == tuple(truth.colnames)
            for column in truth.itercols():
                found = summary[column.name]
                assert found.unit == (column.unit and str(column.unit))
                if found.texts:
                    assert {text for text, _ in found.texts.commonest} == set(
                        np.char.rstrip(column.astype(str))
                    )
                else:
                    assert_statistics(found, np.ma.array(column))


def test_nulls_in_an_ascii_table(real_fits, any_size):
    with fits.open(real_fits["ascii.fits"]) as hdus:
        summary = av.inspect(hdus[1], compute=True)
        # The fourth row is null, for which astropy gives a NaN and a zero.
        for name in "ab":
            assert_statistics(summary[name], np.ma.array(hdus[1].data[name], mask=np.eye(5)[3]))


def test_a_table_with_nulls_scales_and_arrays_in_batches(tmp_path, any_size):
    rng, rows = np.random.default_rng(0), 300
    table = Table(
        {
            "count": MaskedColumn(rng.integers(0, 9, rows), mask=rng.random(rows) < 0.1),
            "id": rng.integers(0, 65535, rows).astype("uint16"),
            "spectrum": rng.normal(size=(rows, 3)),
            "name": rng.choice(["a", "bb"], rows),
        }
    )
    table["spectrum"][250, 1] = np.nan
    table.write(tmp_path / "a.fits")
    fits.setval(tmp_path / "a.fits", "TUNIT3", value="ERG/S/CM2/A", ext=1)
    with fits.open(tmp_path / "a.fits") as hdus:
        assert av.inspect(hdus[1])["spectrum"].unit == "erg / (Angstrom s cm2)"
        summary = av.inspect(hdus[1], compute=True)
    for name in ("count", "id", "spectrum"):
        assert_statistics(summary[name], np.ma.array(table[name]))
    assert summary["spectrum"].stats.first_nan == (250, 1)
    assert summary["id"].histogram.counts.sum() == pytest.approx(rows, rel=1e-3)
    assert dict(summary["name"].texts.commonest)["a"] == (table["name"] == "a").sum()


def test_odd_hdus(real_fits):
    with fits.open(real_fits["variable_length_table.fits"]) as hdus:
        assert "array([45, 56])" in repr(av.inspect(hdus[1]))
    with fits.open(real_fits["random_groups.fits"]) as hdus:
        assert "random groups" in repr(av.inspect(hdus))
    assert "0 rows × 0 columns" in repr(av.inspect(fits.BinTableHDU()))
    assert av.brief(fits.PrimaryHDU()) == "PrimaryHDU: a header with no data"


@pytest.mark.parametrize(
    ("dtype", "fill"), [("u2", None), ("u4", None), ("u8", None), ("u2", 65535), ("u4", 2**31)]
)
def test_unsigned_nulls_as_astropy_writes_them(tmp_path, dtype, fill):
    column = MaskedColumn([1, 2, 3], dtype=dtype, mask=[False, True, False], fill_value=fill)
    Table({"n": column}).write(tmp_path / "a.fits")
    with fits.open(tmp_path / "a.fits") as hdus:
        assert_statistics(av.inspect(hdus[1])["n"], np.ma.array(column))
