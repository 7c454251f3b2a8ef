"""Quantities of torch, dpnp and CuPy arrays, and beside other libraries' quantities."""

import copy
import pickle
import re
import warnings

import astropy.units as u
import jax.numpy as jnp
import numpy as np
import pytest
from astropy.constants import c, h, k_B

import arrayviz as av
import arrayviz.numpy as anp
from arrayviz import Quantity
from tests.backends.libraries import GPU_LIBRARIES, LIBRARIES, needs
from tests.units import test_numpy as table
from tests.units import test_range as ranges

MAKERS = {**LIBRARIES, **GPU_LIBRARIES}
# What a library lacks. Every other call must give astropy's answer.
REFUSED = {
    "torch": """diag_indices_from sort_complex correlate array_equiv lexsort choose insert
        linear_ramp geomspace lstsq histogram2d histogramdd apply_along_axis unique_all
        trim_zeros""",
    "dpnp": "initial= where= None,.False lexsort",
    # Nothing is excused until a run on a GPU has shown it to be missing.
    "cupy": "",
}
# The sign of a singular vector or eigenvector is the library's choice.
ARBITRARY = ("np.linalg.svd(A)", "np.linalg.eig(A)", "np.linalg.eigh(A)", "np.linalg.qr(A)")
NEIGHBOURS = table.lines("""
    np.median(T, axis=(0, 2)); np.median(B, 0, keepdims=True); np.median(n[:3]); np.var(B, ddof=1)
    np.nanquantile(n[:3], [0, 0.25, 1]); np.std(T, (0, 1)); np.max(B, 1); B.min(0); B.argmax(1)
    np.sort(B, 0); np.sort(B, None); np.transpose(T); np.repeat(B, [1, 2], 1); B.repeat(2)
    np.split(a, [1, 3]); np.array_split(a, 3); np.cumsum(B, 1); np.flip(T, 1); np.roll(B, 1, 0)
    np.take(B, [-1, 0], 1); np.dot(T, B); np.dot(B, T); np.trace(T); np.squeeze(s[None, None], 0)
    np.tile(a, (2, 1)); np.diag(a, 1); np.triu(B, 1); np.sign(n); np.nanmax(B, 0); np.nanvar(B, 1)
    np.average(B, 0, t[:2]); np.convolve(a, t[:3], 'same'); np.convolve(t[:2], a, 'valid')
    np.convolve(a, t[:2], 'same'); np.pad(B, (1, 2), 'reflect'); np.digitize(b, np.sort(a)[::-1])
    np.gradient(a, t, edge_order=2); np.meshgrid(a, t, indexing='ij'); np.clip(a, s * 2, s)
    np.interp(t * 3 - 4 * u.s, t, a); a[::-1]; T[..., ::-1, 0]; a[3:0:-2]; -a % s
    np.linspace(s, a[3], 4, endpoint=False); np.round(a * 2); np.fft.fft(B, axis=0)
    np.unwrap(-w); np.delete(B, 0, 1); np.concatenate([A, B], None); np.histogram(b, 4)
""")


@pytest.fixture(
    params=[
        "torch",
        "dpnp-device",
        pytest.param("torch-gpu", marks=pytest.mark.gpu),
        pytest.param("cupy", marks=pytest.mark.gpu),
    ]
)
def array(request):
    def make(values, dtype=np.float32):
        dtype = np.complex64 if np.iscomplexobj(values) else dtype
        return MAKERS[request.param](np.asarray(values, dtype))

    make.library = request.param.partition("-")[0]
    make.sample = make([0.0])
    return make


@pytest.fixture
def torch():
    return needs("torch")


def on_host(result, sample):
    """The result for NumPy to compare, once it is known to be where `sample` is."""
    if isinstance(result, (tuple, list)):
        return [on_host(each, sample) for each in result]
    leaf = result.stored.leaf if isinstance(result, Quantity) else result
    if isinstance(leaf, (int, float)):
        return result
    assert type(leaf) is type(sample)
    assert leaf.device == sample.device
    return result if isinstance(result, Quantity) else np.array(leaf.tolist())


def assert_gives(result, expected, array):
    table.assert_same(on_host(result, array.sample), expected, 2e-5)


@pytest.mark.parametrize("call", table.CALLS + NEIGHBOURS)
def test_behaves_as_astropy_or_refuses(call, array):
    names = re.findall(r"(?<![.'])\b\w\b(?!=)", call)
    used = {name: table.INPUTS[name] for name in names if name in table.INPUTS}
    device = {name: Quantity(array(value.value), value.unit) for name, value in used.items()}
    try:
        with warnings.catch_warnings(action="ignore"):
            expected = table.evaluate(call, used)
    except (TypeError, ValueError, NotImplementedError, u.UnitsError) as error:
        with pytest.raises(
            u.UnitsError if isinstance(error, u.UnitsError) else (TypeError, type(error))
        ):
            table.evaluate(call, device)
        return
    variants = [device]
    if len(used) > 1 and call in table.UFUNC_CALLS + table.MIXED_CALLS:
        variants += [{**device, name: Quantity(used[name])} for name in used if name not in "sm"]
    for inputs in variants:
        try:
            result = table.evaluate(call, inputs)
        except (TypeError, NotImplementedError):
            if not any(re.search(gap, call) for gap in REFUSED[array.library].split()):
                raise
            continue
        if call in ARBITRARY:
            result, expected = [abs(each) for each in result], [abs(each) for each in expected]
        if inputs is device:
            result = on_host(result, array.sample)
        elif not isinstance(result, (Quantity, tuple, bool)):
            result = np.array(result.tolist())
        table.assert_same(result, expected, 2e-5)


@pytest.mark.parametrize(("source", "x"), ranges.CASES + ranges.EAGER_CASES)
@pytest.mark.parametrize("as_on_gpu", [False, True])
def test_range(source, x, as_on_gpu, array, monkeypatch):
    if as_on_gpu:
        if not getattr(array.sample, "is_cpu", False):
            pytest.skip("it is read as a device's already")
        monkeypatch.setattr("arrayviz.backends.torch.Torch.is_in_host_memory", lambda *_: False)
    expected = eval(source, {**ranges.NAMES, "x": x})
    result = eval(source, {**ranges.NAMES, "x": Quantity(array(x.value), x.unit)})
    assert (result.dtype, result.unit) == (array.sample.dtype, expected.unit)
    np.testing.assert_allclose(result.to_astropy().value, expected.value, rtol=2e-5)


@pytest.mark.parametrize(
    "source",
    table.lines("""
    x * q; x / q; x @ q; x == q; q * c; c * q; np.ones(3) * q; [1, 2, 3] * u.m + q; q > 1500 * u.m
    q.to('eV', u.spectral()); (q / c * h / k_B / u.s**2).to('K'); np.multiply.outer(q, x)
    """),
)
def test_operands_on_either_side(source, array):
    names = {**ranges.NAMES, "x": np.array([1.0, 2, 3]), "q": [1, 2, 3] * u.km}
    if array.library == "dpnp" and "outer" in source:
        source = source.replace("np.", "anp.")
    expected = eval(source, {**names, "anp": np})
    x = array([1, 2, 3])
    result = eval(source, {**names, "anp": anp, "x": x, "q": Quantity(x, "km")})
    assert_gives(result, expected, array)


def test_updates_leave_the_original(array):
    q = Quantity(array([1, 2, 3]), "km")
    assert_gives(q.at[0].set(5 * u.m), [0.005, 2, 3] * u.km, array)
    assert_gives(q.at[[0, 0, 2]].add(Quantity(500, "m")), [2, 2, 3.5] * u.km, array)
    assert_gives(q.at[np.array([2, 2])].min([2, 1] * u.m), [1, 2, 0.001] * u.km, array)
    assert_gives(q.at[q > 1 * u.km].multiply(2), [1, 4, 6] * u.km, array)
    assert_gives(q.at[1:].max(2500 * u.m), [1, 2.5, 3] * u.km, array)
    assert_gives(Quantity([0, 0], "m").at[1].set(q[0]), [0, 1000] * u.m, array)
    assert_gives(q, [1, 2, 3] * u.km, array)


def test_a_result_does_not_follow_later_changes_to_its_operand(array):
    x = array([1, 2])
    grams = Quantity(x, "Msun").to("g")
    x *= 2
    assert_gives(grams, ([1, 2] * u.Msun).to("g"), array)


def test_in_place_operators_keep_the_unit(array):
    x = before = array([1, 2])
    x *= Quantity(3, "m")
    assert_gives(x, [3, 6] * u.m, array)
    assert before.tolist() == [1, 2]


def test_half_precision_and_integers(array):
    half = Quantity(array([0.01], np.float16), "km").to("cm")
    assert (half.itemsize, half.value.tolist()) == (2, [1000])
    assert_gives(Quantity(array([100000], np.int32), "m") ** 2, [1e10] * u.m**2, array)


def test_pickle_copy_and_text(array):
    q = Quantity(array([1e6, 2e6]), "Msun").to("g")
    for other in (pickle.loads(pickle.dumps(q)), copy.deepcopy(q)):
        assert type(other.stored.leaf) is type(array.sample)
        assert (other.to_astropy() == q.to_astropy()).all()
    assert f"{q:.3g}" == "[1.99e+39 3.98e+39] g"
    with pytest.raises(OverflowError, match="astype"):
        _ = q.value


def test_namespace_on_bare_arrays(array):
    x = array([1, 2, 4, 9])
    assert_gives(anp.median(anp.abs(anp.asarray(x))), 3, array)
    assert_gives(anp.std(anp.concat([x, x])), np.std([1, 2, 4, 9]), array)
    step = Quantity(x[1], "s")
    assert_gives(anp.arange(0, 3 * step, step), [0, 2, 4] * u.s, array)
    assert_gives(anp.fft.rfftfreq(4, step), [0, 0.125, 0.25] / u.s, array)


def test_mixing_libraries_names_both(array):
    ours, theirs = Quantity(array([1, 2]), "m"), Quantity(jnp.ones(2), "km")
    for source in table.lines("""
        a + b; b * a; a.value * b; np.stack([a, b]); a.at[0].set(b[0]); np.where(b > 0, a, a)
    """):
        with pytest.raises(TypeError, match=f"(?i)(?=.*{array.library})(?=.*JAX array on cpu:0)"):
            eval(source, {"np": np, "a": ours, "b": theirs})
    assert_gives(ours + theirs.to_device(ours.device), [1001, 1002] * u.m, array)


def test_the_librarys_own_functions_never_drop_the_unit(array):
    library, q = needs(array.library), Quantity(array([1, 2]), "km")
    for name in ("sin", "exp", "asarray", "std", "sort"):
        with pytest.raises((TypeError, ValueError)):
            getattr(library, name)(q)


def test_dpnp_queues_and_memory():
    dpnp, dpctl = needs("dpnp"), needs("dpctl")
    queue = dpctl.SyclQueue()
    own = Quantity(dpnp.ones(2, sycl_queue=queue, usm_type="shared"), "m")
    result = (own + [1, 2] * u.km).value
    assert (result.sycl_queue, result.usm_type) == (queue, "shared")
    other = Quantity(dpnp.ones(2).get_array(), "km")
    names = [f"queue {hash(q.value.sycl_queue):x}" for q in (own, other)]
    for combine in (np.add, np.append):
        with pytest.raises(ValueError, match=".*".join(names)):
            combine(own, other)
    assert (own + other.to_device(queue)).value.tolist() == [1001, 1001]


def test_torch_devices(torch):
    here, there = (Quantity(torch.ones(2, device=name), "m") for name in ("cpu", "meta"))
    with pytest.raises(ValueError, match=r"add cannot combine .* on cpu with .* on meta"):
        here + there
    assert (there * h + [1, 2] * u.km * h).to("cm J s").device.type == "meta"
    assert "meta" in repr(there)


def test_torch_functions(torch):
    q = Quantity(torch.tensor([[30.0, 90.0]]), "deg")
    table.assert_same(torch.sin(q), [[0.5, 1]] * u.one, 1e-6)
    table.assert_same(torch.mean(q, dim=1, keepdim=True), [[60]] * u.deg, 1e-6)
    table.assert_same(torch.cat([q, q.to("rad")], 1), [[30, 90, 30, 90]] * u.deg, 1e-6)
    table.assert_same(torch.clamp(q, max=Quantity(1, "rad")), [[30, 57.29578]] * u.deg, 1e-6)
    for call in (torch.nn.Linear(2, 1), lambda q: torch.add(q, q, alpha=2), torch.ones(1, 2).copy_):
        with pytest.raises(TypeError, match="would drop the unit"):
            call(q)
    with pytest.raises(TypeError, match="would drop the unit"):
        torch.ones(1, 2)[...] = q


@pytest.mark.parametrize(
    "source",
    table.lines("""
    (h * c / q / k_B).to('K'); q.to('eV', u.spectral()); np.median(q); q.std(); q[::-1] * q
    q.at[[0, 0]].multiply(q[1] / q[2]); np.interp(1500 * u.m, q, q**2); np.linspace(q[0], q[2], 4)
    np.concatenate([q, [1] * u.m]); (q / u.km * u.Jy).to('mag(AB)'); np.gradient(q**2, q)
    np.where(q > 2 * u.km, q, 0); np.full_like(q, q[0]); np.clip(q, q[1] * 0.7, None)
    """),
)
def test_torch_gradients_match_finite_differences(source, torch):
    x = torch.tensor([1.0, 2.5, 3.0], dtype=torch.float64, requires_grad=True)

    def run(x):
        return eval(source, {**ranges.NAMES, "q": Quantity(x, "km")}).value

    size = run(x).detach().abs().max()
    assert torch.autograd.gradcheck(lambda x: run(x) / size, x)


def test_torch_gradient_through_values_beyond_float32(torch):
    def radiance(kelvin):
        nu, temperature = Quantity(600, "THz"), Quantity(kelvin, "K")
        planck = 2 * h * nu**3 / c**2 / np.expm1(h * nu / (k_B * temperature))
        return planck.to_value("W/(m2 Hz)")

    kelvin = torch.nn.Parameter(torch.tensor(5772.0))
    radiance(kelvin).backward()
    slope = pytest.approx(radiance(5772.5) - radiance(5771.5), rel=1e-4, abs=0)
    assert kelvin.grad.item() == slope
    assert torch.func.vmap(torch.func.grad(radiance))(kelvin.detach()[None]).item() == slope
    assert pickle.loads(pickle.dumps(Quantity(kelvin, "K"))).value.requires_grad
    assert "requires_grad=True" in repr(Quantity(kelvin, "K") * 2)


@pytest.fixture
def operations(torch, monkeypatch):
    """With CPU tensors taken for a GPU's: runs code, and lists each operation with its size."""
    from torch.utils._python_dispatch import TorchDispatchMode

    monkeypatch.setattr("arrayviz.backends.torch.Torch.is_in_host_memory", lambda *_: False)
    seen, to_numpy = [], torch.Tensor.numpy

    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            result = function(*args, **kwargs or {})
            is_new = torch.is_tensor(result) and not function.is_view
            name = function.overloadpacket.__name__
            # The first makes a tensor of host data, and the second is `.item()`.
            is_transfer = name in ("lift_fresh", "_local_scalar_dense")
            seen.append(("wait" if is_transfer else name, result.numel() if is_new else 0))
            return result

    def fetch(tensor, **options):
        seen.append(("wait", 0))
        return to_numpy(tensor, **options)

    def record(source, **names):
        seen.clear()
        with Recorder():
            eval(source, {**ranges.NAMES, **names})
        return list(seen)

    monkeypatch.setattr(torch.Tensor, "numpy", fetch)
    return record


@pytest.mark.parametrize("source", ["q * 2.0", "2 * q", "q / 3", "q > 0", "q + q", "-q * 0.5"])
def test_torch_arithmetic_costs_no_more_waits_or_memory_than_bare(source, torch, operations):
    x = torch.ones(1000)
    ours, bare = operations(source, q=Quantity(x, "m")), operations(source, q=x)
    assert "wait" not in dict(ours)
    assert [size for _, size in ours if size > 1] == [size for _, size in bare if size > 1]


def test_torch_range_is_checked_with_one_wait_and_in_pieces(torch, operations):
    q = Quantity(torch.ones(3, 2**21), "m")
    seen = operations("q * q", q=q)
    assert [name for name, _ in seen].count("wait") == 1
    assert [name for name, size in seen if size > 2**22] == ["mul"]


def test_torch_range_is_still_checked_after_a_plain_factor(torch, operations):
    half = 0.5 * Quantity(torch.tensor([0, 2e30]), "kg")
    squared = (half * half).to("Msun2").value.tolist()
    assert squared == pytest.approx([0, (1e30 * u.kg).to_value("Msun") ** 2], rel=1e-5)


def test_torch_range_is_checked_after_a_constant_each_time(torch, operations):
    magnitudes = Quantity(torch.tensor([20.0, 30.0]), u.ABmag)
    for _ in range(2):
        squared = magnitudes.to("erg/(s cm2 Hz)") ** 2
        np.testing.assert_allclose(squared.to_astropy().value, [1.31826e-55, 1.31826e-63], 1e-4)


def test_torch_quantity_with_a_freed_storage(torch):
    q = Quantity(torch.ones(100), "m")
    q.value.untyped_storage().resize_(0)
    assert "storage freed" in repr(q)
    assert "storage freed" in repr(av.inspect(q))
    with pytest.raises(ValueError, match="freed"):
        q.to_astropy()


def test_torch_bfloat16(torch):
    q = Quantity(torch.ones(2, dtype=torch.bfloat16), "km") + 500 * u.m
    assert pickle.loads(pickle.dumps(q)).dtype == torch.bfloat16
    assert str(q) == "[1.5 1.5] km"


@pytest.mark.parametrize("package", ["pint", "unxt", "saiunit"])
def test_other_libraries_quantities_are_converted(package):
    module, values = needs(package), jnp.array([1.0, 2.0])
    metres = (
        module.Quantity(values, unit=module.meter)
        if package == "saiunit"
        else module.Quantity(values, "m")
    )
    q = Quantity(values, "km")
    table.assert_same(Quantity(metres, "cm"), [100, 200] * u.cm, 1e-6)
    table.assert_same(metres + q, [1001, 2002] * u.m, 1e-6)
    table.assert_same(np.multiply(metres, q), [1, 4] * u.m * u.km, 1e-6)
    table.assert_same(np.concatenate([metres, q]), [1, 2, 1000, 2000] * u.m, 1e-6)
    table.assert_same(av.grad(lambda x: (x * q).sum())(metres), [1, 2] * u.km, 1e-6)
    with pytest.raises(TypeError, match="already"):
        av.with_unit(metres, "s")
    if package == "saiunit":
        with pytest.raises(TypeError):
            q * module.second
