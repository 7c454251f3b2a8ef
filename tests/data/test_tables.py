"""Tables of pandas and astropy."""

import astropy.units as u
import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from astropy.table import Column, MaskedColumn, QTable, Table
from astropy.time import Time
from astropy.utils.iers import IERS_B

import arrayviz as av
from arrayviz.arrays.cropping import cropped
from arrayviz.arrays.reading import Reader
from arrayviz.arrays.source import source_of
from tests.data.checks import assert_same, assert_statistics, values_of
from tests.render import pixels


@pytest.fixture
def pd():
    return pytest.importorskip("pandas")


def test_the_real_table_of_the_earths_orientation():
    table = IERS_B.open()
    summary = av.inspect(table)
    assert (summary.shape, summary.columns) == ((len(table),), tuple(table.colnames))
    for name in table.colnames:
        assert_statistics(summary[name], np.asarray(table[name]))
    assert summary["PM_x"].unit == "arcsec"
    counts, _ = np.histogram(table["PM_x"].value, 32)
    np.testing.assert_array_equal(summary["PM_x"].histogram.counts, counts)
    # A small histogram for each column that is not constant.
    varied = sum(np.ptp(np.asarray(column)) > 0 for column in table.itercols())
    assert len(pixels.pictures(summary._repr_html_())) == varied


def test_every_kind_of_astropy_column():
    table = QTable(
        {
            "where": SkyCoord([10, 20, 30] * u.deg, [1, 2, 3] * u.deg),
            "when": Time([58000, 58001, 58002.5], format="mjd"),
            "spectrum": np.arange(15.0).reshape(3, 5) * u.Jy,
            "count": MaskedColumn([1, 99, 3], mask=[0, 1, 0]),
            "name": MaskedColumn(["<a>", "b", "<a>"], mask=[0, 1, 0]),
            "pair": np.array([(1, 2.5)] * 3, [("i", int), ("x", float)]),
        }
    )
    summary = av.inspect(table)
    assert (summary["where.ra"].unit, summary["where.dec"].stats.max) == ("deg", 3)
    assert (summary["spectrum"].shape, summary["spectrum"].stats.max) == ((3, 5), 14)
    assert (summary["count"].stats.max, summary["count"].stats.masked) == (3, 1)
    assert (summary["name"].texts.missing, summary["name"].texts.commonest) == (1, (("<a>", 2),))
    assert summary["pair.x"].stats.mean == 2.5
    text = repr(summary)
    assert "2017-09-04T00:00 … 2017-09-06T12:00" in text
    assert "[5, 6, 7, 8, …]" in text
    assert "<a>" not in summary._repr_html_()


def test_units_that_astropy_does_not_know():
    table = Table([Column([1.0], "a", unit="JY/BEAM"), Column([1.0], "b", unit="blorps")])
    summary = av.inspect(table)
    assert (summary["a"].unit, summary["a"].unit_error) == ("Jy / beam", "")
    assert summary["b"].unit == av.inspect(table["b"]).unit == "blorps"
    assert "blorps is no unit" in summary["b"].unit_error


def test_tables_with_nothing_in_them(pd):
    assert "0 rows × 0 columns" in repr(av.inspect(Table()))
    assert "0 rows × 0 columns" in av.brief(pd.DataFrame())
    assert av.inspect(QTable({"x": [] * u.m}))["x"].unit == "m"
    assert "3 rows × 0 columns" in repr(av.inspect(pd.DataFrame(index=[1, 2, 3])))


def test_every_kind_of_pandas_column(pd, as_if_large):
    rng, rows = np.random.default_rng(0), 700
    frame = pd.DataFrame(
        {
            "x": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(size=rows)),
            "n": pd.array(rng.integers(0, 9, rows), "Int64"),
            "ok": pd.array(rng.random(rows) < 0.3, "boolean"),
            "few": pd.arrays.SparseArray(rng.integers(0, 2, rows) * 2.5, fill_value=0.0),
            "kind": pd.Categorical(rng.choice(["star", "galaxy"], rows)),
            "name": [f"J{number}" for number in range(rows)],
            "when": pd.date_range("2020", periods=rows, freq="D", tz="Asia/Tokyo"),
            "month": pd.period_range("2020", periods=rows, freq="M"),
        }
    )
    frame.loc[[3, 600], ["n", "ok", "kind", "name", "when"]] = None
    frame.attrs["units"] = {"x": "km s-1"}
    before = frame.copy()
    summary = av.inspect(frame)
    for name in ("n", "ok", "few"):
        floats = frame[name].to_numpy(float, na_value=np.nan)
        assert_statistics(summary[name], np.ma.masked_invalid(floats))
    assert_statistics(summary["x"], frame.x.to_numpy())
    assert (summary["x"].unit, av.inspect(frame.x).unit, summary["n"].unit) == ("km / s",) * 2 + (
        None,
    )
    assert dict(summary["kind"].texts.commonest) == frame.kind.value_counts().to_dict()
    assert (summary["name"].texts.missing, summary["name"].texts.distinct) == (2, rows - 2)
    assert summary["when"].stats.nan == 2
    assert "Asia/Tokyo" in repr(summary)
    assert "2020-01-01 … 2021-11-30" in repr(summary)
    assert "2020-01, 2020-02" in repr(summary)
    pd.testing.assert_frame_equal(frame, before)


def test_large_nullable_integers_stay_exact(pd):
    series = pd.Series([2**62 + 1, None, 2**62 + 3], dtype="Int64")
    assert_same(values_of(series), np.ma.masked_equal([2**62 + 1, 0, 2**62 + 3], 0))
    assert av.inspect(series.to_frame("id"))["id"].stats.max == 2**62 + 3


def test_a_long_text_column_counts_every_gap_and_says_what_is_sampled(pd):
    codes = np.arange(70_000) % 2
    codes[12_345] = -1
    frame = pd.DataFrame({"kind": pd.Categorical.from_codes(codes, ["a", "b"])})
    assert "1 missing  2 distinct in a sample" in repr(av.inspect(frame))


def test_an_index_is_a_coordinate(pd):
    series = pd.Series(np.arange(30.0), pd.date_range("2020", periods=30, name="day"), name="rain")
    assert av.inspect(series).dims == ("day",)
    assert "rain  day 2020-01-01 … 2020-01-30" in repr(av.inspect(series))
    assert av.inspect(series.reset_index(drop=True)).dims is None
    levels = pd.MultiIndex.from_product([["a", "b"], [1, 2]], names=["x", "y"])
    assert "x, y (a, 1), (a, 2), (b, 1)" in repr(av.inspect(pd.DataFrame({"v": range(4)}, levels)))


def test_columns_whose_names_read_alike(pd):
    summary = av.inspect(pd.DataFrame([[1, 2, 3]], columns=[0, "0", 0]))
    assert [each.summary.stats.min for each in summary.fields] == [1, 2, 3]
    assert summary.columns == ("0", "0 (2)", "0 (3)")


def test_a_wide_table_keeps_its_nan_in_view(pd):
    values = np.ones((2, 50))
    values[1, 45] = np.nan
    in_view, _, _ = repr(av.inspect(pd.DataFrame(values))).partition("26 more columns")
    assert any(line.startswith("45 ") and "1 NaN" in line for line in in_view.splitlines())


def test_one_line_and_options():
    table = QTable({"x": [1.0, np.nan, 3] * u.m, "name": ["a", "b", "c"]})
    assert av.brief(table).startswith("QTable of 3 rows × 2 columns  x: 1 … 3 m, name: <U1  1 NaN")
    assert av.show(table)["x"].stats.nan == 1
    with pytest.raises(TypeError, match="kind= is for one array, such as one column"):
        av.show(table, kind="line")


def test_the_first_rows_have_their_index(pd):
    frame = pd.DataFrame({"v": range(100)}, pd.date_range("2020", periods=100, name="day"))
    html = av.inspect(frame)._repr_html_()
    assert "2020-01-05" in html and "2020-01-06" not in html


def test_dates_keep_their_zone_everywhere(pd):
    hours = pd.date_range("2020", periods=20, freq="h", tz="Asia/Tokyo")
    assert "2020-01-01T00:00 … 2020-01-01T19:00 Asia/Tokyo" in repr(av.inspect(pd.Series(0, hours)))
    assert "Asia/Tokyo" in av.brief(hours)
    assert "Asia/Tokyo" in av.brief(pd.DataFrame({"t": hours}))
    assert "TDB" in av.brief(Time("2020-01-01", scale="tdb"))


def test_integer_categories_beside_a_gap_stay_exact(pd):
    texts = av.inspect(pd.Series(pd.Categorical([2**60 + 1, None]))).texts
    assert (texts.commonest, texts.missing) == (((str(2**60 + 1), 1),), 1)


@pytest.mark.parametrize("dtype", ["date32", "timestamp[s]", "timestamp[s, tz=Asia/Tokyo]"])
def test_arrow_dates_with_gaps(pd, dtype):
    pytest.importorskip("pyarrow")
    days = pd.Series(pd.to_datetime(["2020-01-01", None, "2020-01-03"]))
    days = days.dt.tz_localize("Asia/Tokyo") if "tz" in dtype else days
    column = av.inspect(pd.DataFrame({"t": days.astype(f"{dtype}[pyarrow]")}))["t"]
    assert (column.stats.nan, column.time_zone) == (1, "Asia/Tokyo" * ("tz" in dtype))
    assert np.array(column.stats.max).astype(column.dtype) == np.datetime64("2020-01-03")


@pytest.mark.parametrize("text", ["<script>alert(1)</script>", "\x1b[2J\n", "\udcff"])
def test_names_and_values_stay_text(pd, text):
    names = pd.Index([text], dtype=object, name=text)
    frame = pd.DataFrame([[text]], names, names, dtype=object)
    frame.attrs["units"] = text
    for each in (frame, pd.Series(range(20), names.repeat(20), name=text), {"frame": frame}):
        record = av.inspect(each)
        assert b"<script" not in record._repr_html_().encode()
        assert "\x1b" not in repr(record) + av.brief(each)


def test_a_name_that_is_not_utf8_can_be_printed():
    assert repr(av.inspect(Table({"a\udcff": [1]}))).encode().count(b"udcff")


def test_a_column_of_records_keeps_its_units():
    column = Column(np.zeros(2, [("p", "f8"), ("v", "f8")]), unit="km, km/s")
    table = av.inspect(Table({"pv": column}))
    assert (table["pv.p"].unit, table["pv.v"].unit) == ("km", "km / s")


def test_a_lone_column_of_text_counts_its_gaps():
    column = MaskedColumn(["a", "b"] * 1000, mask=np.arange(2000) == 700)
    assert av.inspect(column).texts.missing == 1


@pytest.mark.parametrize("dtype", ["Int64", "category", "string"])
@pytest.mark.parametrize("taken", [range(900), range(899, 3, -7), range(5, 600, 11)])
def test_slices_of_a_column_with_gaps(pd, as_if_large, dtype, taken):
    series = pd.Series([None if n % 5 == 0 else n for n in range(900)], dtype="Int64").astype(dtype)
    expected = series.iloc[list(taken)]
    (part,) = cropped(Reader(source_of(series)), (taken,)).parts
    assert part.count_masked() == expected.isna().sum()
    assert part.gather([np.arange(len(taken))]).compressed().tolist() == expected.dropna().tolist()
