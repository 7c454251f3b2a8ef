"""Making, showing, storing and plotting quantities."""

import copy
import pickle
import pickletools
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import astropy.units as u
import jax
import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np
import pytest
from astropy.constants import c
from astropy.table import Column, MaskedColumn, QTable

import arrayviz.numpy as anp
from arrayviz import Quantity, with_unit

KM = Quantity(jnp.array([1.0, 2.0, 3.0]), "km")
HUGE = Quantity(jnp.array([1e6, 2e6]), "Msun").to("g")


def assert_is(q, value, unit):
    assert isinstance(q, Quantity)
    assert q.unit == u.Unit(unit)
    np.testing.assert_allclose(q.to_astropy().value, value, rtol=1e-6)


def test_wraps_without_moving_or_narrowing():
    for array in (jnp.ones(2, jnp.bfloat16), np.ones(2), np.ones(2, np.float16), 1.5):
        assert Quantity(array, "m").value is array
    assert Quantity([1, 2], "m").dtype == np.float64
    assert Quantity(jnp.arange(2), "m").dtype == jnp.float32
    assert type(Quantity(10**30, "m").value) is float


def test_python_scalars_stay_weak():
    half = Quantity(jnp.ones(2, jnp.float16), "m")
    for scalar in (Quantity(2, "m"), np.sqrt(Quantity(2, "m") * Quantity(2, "m")), 2 * u.m):
        assert (half + scalar).dtype == (scalar * half).dtype == jnp.float16
    with jax.enable_x64():
        assert (KM * c).dtype == jnp.float32
        assert jax.jit(lambda q: q * 2)(Quantity(1e44, "erg")).value == 2e44


@pytest.mark.parametrize(
    ("arguments", "value", "unit"),
    [
        (("3 km",), 3, "km"),
        ((3, "KM/S"), 3, "km/s"),
        (("3", "km"), 3, "km"),
        (("5 mile", "km"), 8.04672, "km"),
        ((1, "m·s⁻¹"), 1, "m/s"),
        ((Quantity(20) * u.ABmag,), 20, "mag(AB)"),
        (("3 km", "m"), 3000, "m"),
        ((2,), 2, ""),
        ((Fraction(1, 2), " km /\u00a0s "), 0.5, "km/s"),
        ((range(2), "mile"), [0, 1], u.imperial.mile),
        (([1 * u.km, Quantity(500, "m")],), [1, 0.5], "km"),
        (([[KM[0], 0], [KM[1], KM[2]]], "m"), [[1000, 0], [2000, 3000]], "m"),
        (([jnp.ones(()), 2], "m"), [1, 2], "m"),
        ((KM, "m"), [1000, 2000, 3000], "m"),
        ((Column([1, 2]), "m"), [1, 2], "m"),
        ((MaskedColumn([1, 2], unit="km"),), [1, 2], "km"),
        ((np.array([1, 2], ">i4"), "m"), [1, 2], "m"),
        ((1j, "V"), 1j, "V"),
    ],
)
def test_construction(arguments, value, unit):
    assert_is(Quantity(*arguments), value, unit)


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: Quantity(1, "parsek"), ValueError, "Did you mean parsec"),
        (lambda: Quantity(1, "m" * 10**6), ValueError, "at most 500"),
        (lambda: Quantity(None, "m"), TypeError, "NoneType"),
        (lambda: Quantity(["a"], "m"), TypeError, "holds numbers"),
        (lambda: Quantity(np.array([1], "m8[s]"), "m"), TypeError, "timedelta"),
        (lambda: Quantity(jax.random.key(0), "m"), TypeError, "key"),
        (lambda: Quantity([1 * u.m, 2], "m"), u.UnitConversionError, "length"),
        (lambda: Quantity(KM, "s"), u.UnitConversionError, "length.*time"),
        (lambda: Quantity(np.ma.array([1, 2], mask=[0, 1]), "m"), ValueError, "mask"),
        (lambda: Quantity([1, np.ma.masked], "m"), ValueError, "mask"),
        (lambda: KM[:2] * MaskedColumn([1, 2], mask=[0, 1]), ValueError, "mask"),
        (lambda: with_unit(KM, "m"), TypeError, "'km'.*already"),
        (lambda: with_unit([1 * u.m], "m"), TypeError, "already"),
        (lambda: with_unit(Column([1], unit="s"), "s"), TypeError, "already"),
        (lambda: KM.__setitem__(0, KM[1]), TypeError, r"\.at\["),
        (lambda: setattr(KM, "unit", u.m), AttributeError, "unit"),
        (lambda: KM[KM], TypeError, "index"),
        (lambda: KM.at[0].set(5), u.UnitConversionError, "length"),
        (lambda: KM.at[0].multiply(KM[0]), u.UnitTypeError, "dimensionless"),
        (lambda: KM.at[0].power(2), u.UnitTypeError, "dimensionless"),
        (lambda: np.add(KM, KM, out=np.zeros(3)), TypeError, "out="),
        (lambda: np.sum(KM, None, None, np.zeros(())), TypeError, "out="),
        (lambda: np.zeros(3).__imul__(KM), TypeError, "in place"),
        (lambda: np.put(KM, 0, KM[1]), TypeError, "immutable"),
        (lambda: np.savez("unused", KM), TypeError, "unit"),
        (lambda: Column(KM), TypeError, "to_value"),
        (lambda: jnp.ones(3).at[0].set(KM[0]), (TypeError, ValueError), "Quantity|unit"),
        (lambda: jax.jit(lambda p: KM**p)(2.0), ValueError, "known number"),
        (lambda: jax.jit(lambda x: x == KM)(jnp.zeros(3)), u.UnitConversionError, "traced"),
    ],
)
def test_bad_input(make, error, message):
    with pytest.raises(error, match=message):
        make()


@pytest.mark.parametrize(
    "q", [KM, Quantity([1, 2, 3], "km"), KM * 1e-20 * 1e20 * 2.0**-50 * 2.0**50]
)
def test_updates(q):
    half = Quantity(500, "m")
    assert_is(q.at[0].set(half), [0.5, 2, 3], "km")
    assert_is(q.at[1:].add(half), [1, 2.5, 3.5], "km")
    assert_is(q.at[np.array([0, 0])].subtract(half), [0, 2, 3], "km")
    assert_is(q.at[:].min(2500 * u.m), [1, 2, 2.5], "km")
    assert_is(q.at[:].max(half * 3), [1.5, 2, 3], "km")
    assert_is(q.at[2].multiply(Quantity(50, "%")), [1, 2, 1.5], "km")
    assert_is(q.at[2].divide(2), [1, 2, 1.5], "km")
    assert_is(q.at[2].apply(np.negative), [1, 2, -3], "km")
    assert_is(jax.jit(lambda i: q.at[i].set(0))(1), [1, 0, 3], "km")
    assert_is(jax.jit(lambda i: q[i])(1), 2, "km")
    assert_is(q.at[jnp.array(7)].get(mode="fill", fill_value=half), 0.5, "km")
    assert_is(q, [1, 2, 3], "km")


def test_bare_zeros_fit_any_unit_where_they_can_be_read():
    for _ in range(2):
        assert_is(np.where(KM[0] < KM, KM, jnp.zeros(3)), [0, 2, 3], "km")
        with pytest.raises(u.UnitConversionError):
            np.where(KM[0] < KM, KM, jnp.ones(3))


@pytest.mark.parametrize("transform", [lambda f: f, jax.jit])
def test_whole_multiples_survive_conversion(transform):
    def results(km, m):
        same = (km == m).all() & np.array_equal(km, m) & np.isin(km, m).all()
        return km // m, km % m, np.searchsorted(km, m), same

    km = Quantity(jnp.arange(1, 50), "km")
    quotient, remainder, places, same = transform(results)(km, km.to("m"))
    assert_is(quotient, np.ones(49), "")
    assert_is(remainder, np.zeros(49), "km")
    assert places.tolist() == list(range(49))
    assert same


def test_text():
    assert repr(KM) == "Quantity([1., 2., 3.], 'km', dtype=float32)"
    assert repr(Quantity(1.5, "m/s")) == "Quantity(1.5, 'm / s')"
    assert f"{KM[0]:.2f}|{KM:.1e}|{KM[0]}|{KM[0]:>8s}" == (
        "1.00 km|[1.0e+00 2.0e+00 3.0e+00] km|1.0 km|  1.0 km"
    )
    assert f"{HUGE:.2g}" == "[2e+39 4e+39] g"
    assert f"{KM[0]:latex}" == f"{1 * u.km:latex}"
    leaf, scale, unit = HUGE.stored
    assert (float(leaf[0]) * scale, unit) == (pytest.approx(1.98841e39), u.g)


def test_text_never_raises_or_hangs():
    seen = []
    jax.jit(lambda q: seen.extend([repr(q), f"{q * 1e50:.2f}"]))(KM)
    assert seen == ["Quantity(<float32[3], traced>, 'km')", "<float32[3], traced> km"]
    gone = Quantity(jnp.ones(2), "m")
    gone.value.delete()
    assert "deleted" in repr(gone)
    for shape in ((10**6, 10**6), (2,) * 30, (0,)):
        assert len(repr(Quantity(np.broadcast_to(1.0, shape), "m"))) < 400
    assert "e+50" in str(Quantity(jnp.ones(2, jnp.bfloat16), "m") * 1e50)


def test_astropy_round_trips():
    for x in ([1, 2] * u.km, [20, 21] * u.ABmag, np.float32([1, 2]) * u.m / u.km):
        for back in (Quantity(x).to_astropy(), u.Quantity(Quantity(x), subok=True)):
            assert (type(back), back.dtype, back.unit) == (type(x), x.dtype, x.unit)
            assert (back == x).all()
    table = QTable({"x": KM[:2], "mass": HUGE})
    table["t"] = Quantity([1, 2], "s")
    assert_is(Quantity(table["x"]), [1, 2], "km")
    assert_is(Quantity(table["mass"], "Msun"), [1e6, 2e6], "Msun")
    assert table["t"].unit == u.s


def stored_examples():
    return {
        "number": Quantity(1.5, "km/s"),
        "host": Quantity([1, 2], "mag(AB)"),
        "device": KM,
        "pending": HUGE,
        "half": Quantity(jnp.ones(2, jnp.bfloat16), "mile"),
    }


def assert_identical(q, other):
    assert (type(q.stored.leaf), q.dtype, q.unit) == (
        type(other.stored.leaf),
        other.dtype,
        other.unit,
    )
    np.testing.assert_allclose(q.to_astropy().value, other.to_astropy().value, rtol=1e-7)


def test_pickle_and_copy():
    custom = [Quantity(1, u.def_unit("smoot", 1.7018 * u.m)), Quantity(1, np.pi * u.m)]
    for q in [*stored_examples().values(), *custom]:
        for other in (pickle.loads(pickle.dumps(q)), copy.copy(q), copy.deepcopy(q)):
            assert_identical(other, q)


def test_pickles_of_format_1_open():
    stored = pickle.loads((Path(__file__).parent / "quantities_format_1.pickle").read_bytes())
    for name, q in stored_examples().items():
        assert_identical(stored[name], q)


def test_pickle_names_no_internal_module():
    words = {word for _, word, _ in pickletools.genops(pickle.dumps(HUGE)) if isinstance(word, str)}
    assert {w for w in words if w.startswith(("arrayviz", "jax", "astropy"))} == {"arrayviz", "jax"}


def test_pickle_from_a_later_release_says_so():
    state = KM.__reduce__()[2] | {"format": 2}
    with pytest.raises(pickle.UnpicklingError, match="Upgrade"):
        Quantity(0).__setstate__(state)


def test_host_work_imports_no_jax_and_a_later_import_registers():
    script = """
import pickle, sys
import arrayviz as av, arrayviz.numpy as anp, astropy.units as u
q = av.Quantity([500, 600], "nm")
repr(pickle.loads(pickle.dumps(anp.mean(q.at[0].set(q[1]).to("eV", u.spectral()) ** 2))))
assert not {"jax", "matplotlib", "astropy.table"} & set(sys.modules)
import jax
assert jax.tree.leaves(q)[0] is q.value
"""
    subprocess.run([sys.executable, "-W", "error", "-c", script], check=True, timeout=120)


def test_namespace():
    assert KM.__array_namespace__() is anp
    assert isinstance(anp.sin(jnp.ones(2)), jax.Array)
    assert isinstance(anp.sin(np.ones(2)), np.ndarray)
    assert isinstance(anp.zeros(2, anp.bfloat16), jax.Array)
    assert_is(anp.concat([KM, [500] * u.m]), [1, 2, 3, 0.5], "km")
    assert_is(anp.sqrt(4 * u.m**2), 2, "m")
    assert_is(anp.asarray([KM[0], KM[1]]), [1, 2], "km")
    assert_is(anp.full(2, KM[0]), [1, 1], "km")
    assert_is(anp.arange(0, KM[0], 500 * u.m), [0, 0.5], "km")
    assert_is(anp.fft.rfftfreq(4, Quantity(0.5, "s")), [0, 0.5, 1], "Hz")
    assert_is(anp.linalg.norm(KM), 14**0.5, "km")
    assert_is(anp.angle(Quantity(1j, "V"), deg=True), 90, "deg")
    assert_is(anp.broadcast_to(KM[0], (2,)), [1, 1], "km")
    assert jax.jit(anp.add.reduce)(KM.value) == 6
    assert_is(anp.add.reduce(KM), 6, "km")
    assert jax.jit(lambda q: anp.any(q > 0))(KM)


@pytest.fixture
def axes():
    figure, axes = plt.subplots()
    yield axes
    figure.canvas.draw()
    plt.close(figure)


SECONDS = Quantity([4, 5, 6], "s")


@pytest.mark.parametrize(
    "method", ["plot", "scatter", "errorbar", "step", "fill_between", "loglog"]
)
def test_plots_label_and_convert(axes, method):
    getattr(axes, method)(KM, SECONDS)
    getattr(axes, method)(KM.to("m") * 2, SECONDS.to("ms"))
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("km", "s")
    np.testing.assert_allclose(axes.dataLim.intervalx, [1, 6])
    assert axes.dataLim.y1 == pytest.approx(6)


def test_error_bars_in_another_unit(axes):
    axes.errorbar(KM, SECONDS, xerr=Quantity(500, "m"), yerr=Quantity(jnp.ones(3) * 250, "ms"))
    np.testing.assert_allclose(axes.dataLim.extents, [0.5, 3.75, 3.5, 6.25])


def test_magnitudes_with_error_bars(axes):
    axes.errorbar(KM, Quantity([20, 21, 22], "mag(AB)"), yerr=Quantity([0.5] * 3, "mag"))
    np.testing.assert_allclose(axes.dataLim.intervaly, [19.5, 22.5])
    assert axes.get_ylabel() == "mag(AB)"


def test_histogram_lines_and_limits(axes):
    counts, _, _ = axes.hist(KM, bins=Quantity([0, 1500, 4000], "m"))
    assert (counts.tolist(), axes.get_xlabel()) == ([1, 2], "km")
    axes.hist([KM, KM.to("m")], range=(Quantity(0, "m"), Quantity(4000, "m")))
    axes.axvline(KM[1].to("m"))
    axes.set_xlim(Quantity(500, "m"), KM[2])
    assert axes.get_xlim() == (0.5, 3)


def test_plot_beyond_float32_and_in_the_wrong_unit(axes):
    axes.plot(HUGE)
    assert axes.dataLim.y1 == pytest.approx(3.97682e39)
    with pytest.raises(TypeError, match="convert"):
        axes.scatter([0, 1, 2], KM)


def test_several_slashes_need_no_warning():
    assert Quantity("70 km/s/Mpc").unit == Quantity(70, "km/s/Mpc").unit == u.km / u.s / u.Mpc


def test_whole_multiples_on_the_host():
    assert float(Quantity(1, "km") // Quantity(100, "m")) == 10
    assert (Quantity(1, "km") % Quantity(100, "m")).value == 0
