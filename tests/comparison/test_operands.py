"""Arrays of any library, placement and unit, and what is refused."""

import astropy.units as u
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import arrayviz as av
from tests.arrays.devices import force_kernels
from tests.comparison.truth import assert_as_in_float64, use_small_chunks

RANDOM = np.random.default_rng(0)
EXPECTED = RANDOM.normal(size=(16, 24)).astype(np.float32)
ACTUAL = (EXPECTED + RANDOM.normal(size=(16, 24)) * 1e-5).astype(np.float32)
ACTUAL[9, 13] = np.nan


def sharded(values, *spec):
    mesh = jax.sharding.Mesh(np.reshape(jax.devices()[:4], (2, 2)), ("x", "y"))
    return jax.device_put(values, jax.NamedSharding(mesh, jax.P(*spec)))


def test_shardings_need_not_agree(monkeypatch):
    use_small_chunks(monkeypatch)
    result = av.compare(sharded(ACTUAL, "x", "y"), sharded(EXPECTED, None, "x"))
    assert_as_in_float64(result, ACTUAL, EXPECTED)
    assert "cpu:0–3" in repr(result)


def test_arrays_on_an_accelerator_are_fetched_in_slabs(monkeypatch):
    use_small_chunks(monkeypatch)
    force_kernels(monkeypatch)
    assert_as_in_float64(av.compare(sharded(ACTUAL, "x"), EXPECTED), ACTUAL, EXPECTED)


def test_torch_against_jax_changes_neither(monkeypatch):
    torch = pytest.importorskip("torch")
    use_small_chunks(monkeypatch)
    tensor = torch.tensor(EXPECTED, requires_grad=True)
    for expected in (tensor, tensor.bfloat16(), tensor.T.contiguous().T, tensor.to_sparse()):
        truth = expected.detach().to_dense().float().numpy()
        assert_as_in_float64(av.compare(jnp.asarray(ACTUAL), expected), ACTUAL, truth)
    assert tensor.grad is None and tensor.requires_grad
    phases = torch.complex(tensor, tensor.flip(0))
    assert av.compare(phases.conj(), phases).causes[0].kind == "conjugate"
    with pytest.raises(ValueError, match="actual has no values"):
        av.compare(tensor.to("meta"), tensor)


def test_a_lazy_array_is_computed(monkeypatch):
    array = pytest.importorskip("dask.array")
    use_small_chunks(monkeypatch)
    assert_as_in_float64(av.compare(array.from_array(ACTUAL, 10), EXPECTED), ACTUAL, EXPECTED)


def test_units_are_converted_to_that_of_expected():
    kilometres = av.Quantity(jnp.array([1.0, 2.0, 3.5]), "km")
    metres = [1000, 2000, 3000] * u.m
    result = av.compare(kilometres, metres)
    assert (result.mismatched, result.max_abs, result.max_abs_at, result.unit) == (
        1,
        500,
        (2,),
        "m",
    )
    assert av.compare(metres, kilometres).max_abs == 0.5
    assert av.compare(kilometres, metres, atol=0.6 * u.km).close
    assert not av.compare(kilometres, metres, atol=0.6).close
    assert av.compare([3000] * u.m, [3] * u.km).identical
    assert av.compare([50] * u.percent, [0.5]).identical


def test_scales_with_an_offset_or_a_logarithm():
    kelvins = np.float32([273.15, 293.15]) * u.K
    assert av.compare(kelvins, np.float32([0, 20]) * u.deg_C).close
    fahrenheit = av.Quantity(np.array([32.0, 77.0]), "°F")
    assert av.compare(fahrenheit, kelvins).max_abs == pytest.approx(5, rel=1e-5)
    assert av.compare(fahrenheit, kelvins, atol=5.1 * u.deg_C).close
    assert av.compare([20.0] * u.ABmag, ([20.0] * u.ABmag).to(u.Jy)).close


def test_a_value_beyond_its_dtype_is_compared_by_its_value():
    side = av.Quantity(jnp.array([1e30, 2e30]), "m")
    assert av.compare(side * side, [1e60, 4e60] * u.m**2).close
    assert av.compare(side * side, [1e60, 5e60] * u.m**2).max_abs == pytest.approx(1e60)


def test_pint_s_units_mean_what_pint_says():
    registry = pytest.importorskip("pint").get_application_registry()
    picohours = registry.Quantity(np.array([1.0, 2.0]), "ph")
    assert av.compare(picohours, [3.6, 7.2] * u.ns).close
    assert av.compare([3.6, 10.8] * u.ns, picohours).max_abs == pytest.approx(1)


@pytest.mark.parametrize(
    ("actual", "expected", "words"),
    [
        ([1] * u.m, [1] * u.s, "actual is in 'm' .* expected is in 's'"),
        ([1] * u.m, np.ones(1), "expected has no unit"),
        (np.ones(1), [1] * u.rad, "actual has no unit"),
    ],
)
def test_units_that_do_not_convert_are_refused(actual, expected, words):
    with pytest.raises(u.UnitConversionError, match=words):
        av.compare(actual, expected)


def test_dates_text_and_keys():
    days = np.array(["2020-01-01", "NaT"], "M8[D]")
    assert av.compare(days.astype("M8[s]"), days).identical
    assert "3 hours" in repr(av.compare(days + np.timedelta64(3, "h"), days))
    assert av.compare(np.array(["a", "bb"]), np.array(["a", "b"])).max_abs_at == (1,)
    assert av.compare(jax.random.key(0), jax.random.key(0)).identical
    assert not av.compare(jax.random.key(0), jax.random.key(1))


def test_bad_input_is_named():
    x, deleted = np.ones(3), jax.device_put(np.ones(3, np.float32))
    deleted.delete()
    for arguments, options, words in [
        ((x, "x"), {}, "expected must be an array.* a str"),
        ((None, x), {}, "actual must be an array.* a NoneType"),
        ((x, {"x": x}), {}, "actual is one array, and expected is a dict"),
        ((x, np.array(["a"] * 3)), {}, "numbers .* text"),
        ((x, deleted), {}, "expected has no values.* deleted"),
        ((x, x), {"rtol": -1}, "rtol must be finite and not negative"),
        (({"x": x}, {"x": x}), {"atol": np.nan}, "atol must be finite"),
        ((x, x), {"atol": "1e-3"}, "atol must be one real number"),
        ((x, x), {"atol": x}, "atol must be one real number"),
        ((x * u.m, x * u.m), {"atol": 1 * u.s}, "atol: 's'"),
        ((x * u.m, x * u.m), {"rtol": 1 * u.m}, "rtol: 'm'"),
    ]:
        with pytest.raises((TypeError, ValueError), match=words):
            av.compare(*arguments, **options)
    with pytest.raises(ValueError, match="actual has no values"):
        jax.eval_shape(lambda traced: av.compare(traced, x), x)
