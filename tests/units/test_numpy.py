"""NumPy's functions on quantities, call by call against astropy."""

import re
import warnings
from functools import partial

import astropy.units as u
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import arrayviz.numpy as anp
from arrayviz import Quantity
from arrayviz.units.dispatch.custom import FUNCTIONS
from arrayviz.units.dispatch.operators import OPERATIONS
from arrayviz.units.dispatch.protocols import name_of
from arrayviz.units.dispatch.signatures import SIGNATURES, UNSUPPORTED
from arrayviz.units.range.eager import Exact

INPUTS = {
    "a": [1.25, 3.5, 2.25, 4.75] * u.km,
    "b": [700, 3100, 2900, 130] * u.m,
    "t": [1, 2, 4, 7] * u.s,
    "r": [100, 250, 520, 910] * u.m / u.km,
    "w": [10, 45, 80, 340] * u.deg,
    "n": [1, np.nan, 3, np.inf] * u.km,
    "s": 2400 * u.m,
    "A": [[4, 1], [1, 3]] * u.kg,
    "B": [[500, 2000], [-700, 900]] * u.g,
    "T": np.arange(8.0).reshape(2, 2, 2) * u.K,
    "z": [1 + 2j, 3 - 1j] * u.V,
    "m": [20, 18.5, 21, 19] * u.ABmag,
    "e": [0.3, 0.1, 0.2, 0.4] * u.mag,
    "d": [1, 2, 3, 4] * u.dex(u.cm),
}
CONSTANTS = {"u": u, "k": np.array([True, False, True, True]), "i": np.array([2, 0, 1, 1])}


def each(template, names):
    return [template.replace("F", f"np.{name}") for name in names.split()]


def lines(text):
    return [call.strip() for line in text.splitlines() for call in line.split(";") if call.strip()]


UFUNC_CALLS = [
    *each("F(-a)", "abs fabs negative positive conj sign signbit rint floor ceil trunc square"),
    *each("F(a)", "sqrt cbrt reciprocal exp log sin arcsin modf frexp invert logical_not radians"),
    *each("F(a)", "absolute bitwise_not"),
    *each("F(n)", "isnan isinf isfinite isposinf isneginf"),
    *each("F(r)", "exp exp2 expm1 log log2 log10 log1p arcsin arccos arctan arcsinh arctanh modf"),
    *each("F(w)", "sin cos tan sinh cosh tanh deg2rad rad2deg radians degrees sinc exp"),
    *each(
        "F(a, b)", "add subtract multiply divide floor_divide remainder fmod divmod hypot matmul"
    ),
    *each("F(a, b)", "maximum minimum fmax fmin arctan2 copysign vecdot nextafter logaddexp"),
    *each("F(a, b)", "equal not_equal less less_equal greater greater_equal power gcd lcm"),
    *each("F(a, b)", "bitwise_and bitwise_or bitwise_xor logical_and logical_or logical_xor"),
    *each("F(a, t)", "add maximum less equal arctan2 floor_divide copysign mod true_divide"),
    *each("F(r, 0.3)", "add maximum less logaddexp logaddexp2 power float_power heaviside"),
    *each("F(0, a)", "add subtract maximum less arctan2 copysign multiply"),
    *lines("""
    np.arccosh(1 + r); np.power(a, 2); np.power(a, -0.5); np.power(2, r); np.power(a, i); r ** i
    np.power(a, np.array([2, 2, 2, 2])); np.ldexp(a, i); np.frexp(r.to('')); a ** (2 * u.one)
    np.add.reduce(a); np.add.accumulate(a); np.maximum.reduce(a, initial=s * 3); a ** 0
    np.multiply.outer(a, t); np.subtract.outer(a, b); np.multiply.reduce(r.to(''))
    np.multiply.reduce(a); np.add(a, b, dtype=np.float32); a + 1; 1 - r; a % s; 7.03 // r
    divmod(a, s)
    +a; abs(-a); A @ B; a == b; a == t; a != t; a == 5; a == None; a > 0; a < np.inf; a << u.m
    a / u.s; u.s * a; a * [1, 2, 3, 4]; k * a; a + np.zeros(4); (2 * u.m) ** r.max().to('').round()
    1 / t; z * t[0]; m - m[0]; m + e; e + m; m - e; e - m; m * 2; 2 * m; m / 2; m + m; m * t; m + 1
    m + a; -m; e * t; m > m[0]; m < 1e-4 * u.Jy; m.max(); m.mean(); m.std(); m.var(); m.sum()
    np.ptp(m); np.diff(m); np.sort(m); m.physical; d.physical; d.to('dex(km)'); d + e; np.sqrt(m)
    (m - m[0]) * t; m.round(); m.to(u.MagUnit(u.AB, u.mmag)) + e
    e.to('dex'); (m - m[0]).to(''); d.si; a.si; a.cgs; r.decompose()
    (A / t[0]).decompose([u.g, u.h])
    """),
]
FUNCTION_CALLS = [
    *each(
        "F(B)", "ravel transpose matrix_transpose squeeze flip fliplr flipud rot90 diag diagonal"
    ),
    *each(
        "F(B)", "diagflat tril triu copy sort trace shape size ndim atleast_3d zeros_like unstack"
    ),
    *each(
        "F(B)", "ones_like argmax argmin argsort count_nonzero diag_indices_from sum mean cumsum"
    ),
    *each("F(a)", "max min amax amin ptp std var median average diff ediff1d gradient atleast_2d"),
    *each("F(a)", "round around cumulative_sum all any cov corrcoef prod cumprod bincount roots"),
    *each("F(r.to(''))", "prod cumprod nanprod nancumprod i0"),
    *each("F(z)", "real imag angle abs sort_complex isreal iscomplex iscomplexobj isrealobj conj"),
    *each("F(n[:3])", "nanmax nanmin nansum nanmean nanmedian nanstd nanvar nancumsum nanargmax"),
    *each("F([a, b])", "concatenate stack hstack vstack dstack column_stack block"),
    *each("F([a, t])", "concatenate stack"),
    *each("F(a, t)", "dot vdot inner outer kron convolve correlate meshgrid"),
    *each("F(a, t)", "trapezoid gradient atleast_1d polyval linalg.outer linalg.vecdot append"),
    *each("F(a, b)", "append isclose allclose array_equal array_equiv isin"),
    *each("F(T, 2)", "split array_split hsplit vsplit dsplit tile repeat roll expand_dims"),
    *each("F(a)", "fft.fft fft.ifft fft.rfft fft.irfft fft.hfft fft.ihfft fft.fftshift fft.fftn"),
    *each("F(B)", "fft.fft2 fft.ifft2 fft.rfft2 fft.irfft2 fft.ifftn fft.rfftn fft.ifftshift"),
    *each("F(A)", "linalg.inv linalg.pinv linalg.det linalg.cholesky linalg.norm linalg.cond"),
    *each("F(A)", "linalg.eigvalsh linalg.svdvals linalg.matrix_rank linalg.matrix_norm linalg.qr"),
    *each("F(A)", "linalg.vector_norm linalg.trace linalg.diagonal linalg.slogdet linalg.eigvals"),
    *each("F(A)", "linalg.eigh linalg.eig linalg.svd"),
    *each("F(A, t[:2])", "linalg.solve linalg.tensorsolve linalg.matmul"),
    *lines("""
    np.reshape(a, (2, 2)); np.swapaxes(T, 0, 2); np.moveaxis(T, 0, 1)
    np.broadcast_to(a, (2, 4), subok=True); np.resize(a, (3,)); np.take(a, i); np.take(a, [0, 1])
    np.take_along_axis(a, i, 0); np.delete(a, 1); np.sum(a, initial=s); np.sum(a, where=k)
    np.sum(a, initial=5); np.sum(a=A, axis=0, keepdims=True); np.max(a, initial=s * 3)
    np.min(a, where=k, initial=s); np.max(a, None, None, False, s * 3); np.mean(a, where=k)
    np.std(a, ddof=1); np.var(A, 0); np.lexsort((a, b)); np.average(a, weights=t)
    np.average(a, weights=t, returned=True); np.average(a, weights=[1, 2, 3, 4])
    np.quantile(a, 0.3); np.quantile(a, [0.3, 0.6]); np.percentile(a, 30)
    np.percentile(a, 30 * u.percent); np.nanpercentile(a, 0.3 * u.one)
    np.nanquantile(a, 30 * u.percent); np.quantile(a, s); np.diff(a, prepend=s, append=b)
    np.diff(a, 2); np.diff(a, prepend=5); np.ediff1d(a, to_begin=s); np.clip(a, s, s * 2)
    np.clip(a, None, s); np.clip(a, a_min=s, a_max=None); np.clip(a, 0, s); np.clip(a, 1, 2)
    np.clip(a, min=s); a.clip(s, s * 2); a.clip(max=s); np.clip(r, 0.2, 0.6); np.where(k, a, b)
    a.clip(s)
    np.where(k, 0, b); np.where(k, a, 1); np.where(a, a, b); np.sort(a, kind='stable')
    np.select([k, ~k], [a, b]); np.select([k], [a], s); np.choose(i, [a, b, a * 2], mode='clip')
    np.insert(a, 1, s); np.concatenate([a, np.zeros(2)]); np.concatenate([a, [1]])
    np.concatenate([A, B], axis=1); np.concatenate(A); np.block([[A, B], [B, A]]); np.append(a, s)
    np.hstack([a, s]); np.append(a, [0, 0]); np.pad(a, 1); np.pad(a, 1, constant_values=s)
    np.pad(a, 1, constant_values=(s, s * 2)); np.pad(a, 1, 'edge')
    np.pad(a, 1, 'linear_ramp', end_values=s); np.pad(a, 1, constant_values=2); np.full_like(a, s)
    np.full_like(a, 3); np.full_like(a, np.nan); np.empty_like(a).shape
    np.nan_to_num(n, nan=s, posinf=s * 2); np.nan_to_num(n[:3]); np.round(a, 1); np.round(b, -2)
    np.linspace(s, a[3], 5); np.linspace(0, s, 3); np.linspace(s, a[3], 3, retstep=True)
    np.geomspace(s, a[3], 3); np.logspace(d[0], d[2], 3); np.logspace(s, s, 3)
    np.interp(t * 0.8, t, a); np.interp(s, np.sort(a), t); np.interp(t, t, i); np.interp(a, t, t)
    np.interp(i, [0, 1, 2, 3], a); np.searchsorted(np.sort(a), s); np.digitize(b, np.sort(a))
    np.isclose(a, b, atol=s / 4); np.isclose(a, b, atol=0.6); np.isclose(a, t); np.array_equal(a, t)
    np.gradient(A, t[1], s); np.gradient(A, t[1]); np.gradient(A, s, axis=0); np.gradient(i, t)
    np.trapezoid(a, dx=t[1]); np.trapezoid(a); np.trapezoid(i, t); np.unwrap(w)
    np.unwrap(w, period=100 * u.deg); np.cross(a[:3], t[:3]); np.tensordot(A, B, 1); np.dot(i, a)
    np.einsum('i,i,j->j', a, t, i); np.bincount(i, weights=a); np.unravel_index(a, (2, 2))
    np.partition(a, 1)[1]; np.broadcast_arrays(a, s, subok=True); np.linalg.norm(a, 0)
    np.linalg.norm(a, ord=1); np.linalg.norm(A, axis=0); np.linalg.matrix_power(A, 3)
    np.linalg.matrix_power(A, -1); np.linalg.multi_dot([A, B, t[:2]]); np.linalg.qr(A, 'r')
    np.linalg.svd(A, compute_uv=False); np.linalg.tensorinv(A, 1)
    np.linalg.matrix_rank(A, 3000 * u.g); np.linalg.lstsq(np.vstack([A, B]), t)
    np.linalg.solve(np.diag([1.0, 2]), t[:2]); np.linalg.solve(A, np.ones_like([1.0, 2]))
    np.histogram(a, 3); np.histogram(a, np.sort(b)); np.histogram(a, 2, (s / 5, s * 3))
    np.histogram(a, [1, 2]); np.histogram(a, 3, density=True); np.histogram(a, 3, weights=t)
    np.histogram_bin_edges(a, 3); np.histogram2d(a, t, 2)
    np.histogram2d(a, t, [np.sort(b), t], density=True); np.histogramdd([a, t], 2)
    np.histogramdd(B, 2, weights=t[:2]); np.histogram(i, 2, weights=a)
    np.histogram2d(a, b, np.sort(b)); np.apply_along_axis(np.var, 0, B)
    np.apply_over_axes(np.sum, T, [0, 2]); np.astype(a, np.float32)
    np.piecewise(a, [k], [lambda x: 2 * x, s]); np.may_share_memory(a, b); np.shares_memory(a, a)
    a.reshape(2, 2).T; a.reshape((2, 2)).mT; T.transpose(1, 0, 2); B.flatten(); a.dot(t); a.argmax()
    A.trace(); a[1:]; a[[0, 2]]; a[k]; a[None, ..., 0]; s[None]; list(a); len(a); a.sum(); a.var()
    a.cumsum(); z.real; z.imag; a.all(); a.tolist(); bool(s); float(r[0]); int(r[0] * 100)
    a.item(1); a.repeat(2); a.take(i); s.isscalar
    """),
]
# Their results' shapes or types depend on the values, so JAX cannot trace them.
EAGER_CALLS = [
    *each("F(a)", "unique unique_values unique_counts unique_all unique_inverse nonzero argwhere"),
    *each("F(a)", "flatnonzero trim_zeros"),
    *each("F(a, a[1:] * 1)", "union1d setdiff1d setxor1d intersect1d"),
    *lines("np.unique(a, return_counts=True); np.compress(k, a); np.extract(k, a)"),
]
UNTRACEABLE = lines("""
    np.bincount(i, weights=a); float(r[0]); int(r[0] * 100); a.item(1)
    np.pad(a, 1, 'linear_ramp', end_values=s); (2 * u.m) ** r.max().to('').round()
""")
MIXED_CALLS = lines("""
    np.concatenate([a, b]); np.stack([a, b]); np.where(k, a, b); np.dot(a, t); a.clip(s, s * 2)
    np.isclose(a, b); np.trapezoid(a, t); np.linalg.solve(A, t[:2]); np.linspace(s, a[3], 5)
""")
CALLS = UFUNC_CALLS + FUNCTION_CALLS + EAGER_CALLS


def evaluate(call, inputs, namespace=np):
    return eval(call, {"np": namespace, **CONSTANTS, **inputs})


def on_device(quantity):
    return Quantity(jnp.asarray(quantity.value), quantity.unit)


def from_beyond_the_range(quantity):
    """The same quantity, by way of a value that float32 cannot hold."""
    if isinstance(quantity.unit, u.FunctionUnitBase):
        return quantity
    return quantity * 2.0**200 / 2.0**200


def with_a_twin(quantity):
    """The same quantity, such that eager operations on it take the float64 route."""
    result = on_device(quantity)
    result._twin = Exact(1.0)
    return result


def assert_same(result, expected, tolerance):
    if isinstance(expected, (tuple, list)):
        assert len(result) == len(expected)
        for pair in zip(result, expected, strict=True):
            assert_same(*pair, tolerance)
        return
    assert isinstance(result, Quantity) == isinstance(expected, u.Quantity)
    if isinstance(expected, u.Quantity):
        assert result.unit == expected.unit
        result, expected = result.to_astropy().value, expected.value
    assert np.shape(result) == np.shape(expected)
    finite = np.abs(np.nan_to_num(np.asarray(expected, complex), posinf=0))
    np.testing.assert_allclose(result, expected, tolerance, tolerance * finite.max(initial=0))


def contenders(call):
    host = {name: Quantity(value) for name, value in INPUTS.items()}
    used = {name: INPUTS[name] for name in re.findall(r"(?<![.'])\b\w\b", call) if name in INPUTS}
    device = {name: on_device(value) for name, value in used.items()}
    yield "host", lambda: evaluate(call, host)
    yield "arrayviz.numpy", lambda: evaluate(call, host, anp)
    yield "device", lambda: evaluate(call, device)
    yield "float64", lambda: evaluate(call, {n: with_a_twin(v) for n, v in used.items()})
    if len(used) > 1 and call in UFUNC_CALLS + MIXED_CALLS and "initial" not in call:
        first = next(iter(used))
        yield "beside astropy", lambda: evaluate(call, {**device, first: INPUTS[first]})
    if call not in EAGER_CALLS + UNTRACEABLE:
        yield "jit", lambda: jax.jit(lambda inputs: evaluate(call, inputs))(device)
        yield "wide", lambda: jax.jit(partial(evaluate_widely, call))(device)


def evaluate_widely(call, inputs):
    return evaluate(call, {name: from_beyond_the_range(q) for name, q in inputs.items()})


@pytest.mark.parametrize("call", CALLS)
def test_behaves_as_astropy(call):
    if missing := [name for name in re.findall(r"np\.(\w+)", call) if not hasattr(np, name)]:
        pytest.skip(f"NumPy {np.__version__} has no {missing[0]}")
    if call == "np.diff(m)" and np.diff(INPUTS["m"]).unit != u.mag:
        pytest.skip("This astropy keeps the zero point in a difference of magnitudes")
    try:
        with warnings.catch_warnings(action="ignore"):
            expected = evaluate(call, INPUTS)
    except (TypeError, ValueError, NotImplementedError, u.UnitsError) as error:
        expected = error
    for name, run in contenders(call):
        try:
            if isinstance(expected, Exception):
                units_error = isinstance(expected, u.UnitsError)
                with pytest.raises(u.UnitsError if units_error else (TypeError, type(expected))):
                    run()
            else:
                assert_same(run(), expected, 1e-12 if name in ("host", "arrayviz.numpy") else 2e-5)
        except BaseException as error:
            error.add_note(f"{name}; astropy gives {expected!r}")
            raise


@pytest.mark.filterwarnings("ignore:.*fix is deprecated")
def test_fix_rounds_towards_zero():
    assert np.fix(on_device([-1.5, 2.5] * u.m)).value.tolist() == [-1, 2]


def test_every_numpy_function_is_classified():
    classified = [*OPERATIONS, *SIGNATURES, *FUNCTIONS, *UNSUPPORTED]
    assert len(classified) == len(set(classified))
    public = [vars(module).get(name) for module in (np, np.linalg, np.fft) for name in dir(module)]
    names = {f.__name__ for f in public if isinstance(f, np.ufunc)}
    names |= {name_of(f) for f in public if isinstance(f, type(np.sum))}
    assert len(names) > 300
    assert names - set(classified) == set()


def test_only_a_comparison_writes_into_a_plain_array():
    x, y = Quantity(jnp.array([1.0, 1.0, 2.0]), "km"), Quantity(1500.0, "m")
    out = np.zeros(3, bool)
    assert np.less(x, y, out=out, where=jnp.array([True, False, True])) is out
    assert out.tolist() == [True, False, False]
    for ufunc in (np.add, np.maximum, np.multiply):
        with pytest.raises(TypeError, match="out="):
            ufunc(x, y, out=np.zeros(3))


def test_the_dtype_of_a_comparison_is_that_of_its_result():
    x, y = Quantity(jnp.array([1.0, 2.0]), "km"), Quantity(jnp.array([1500.0, 1500.0]), "m")
    assert np.less(x, y, dtype=bool).tolist() == [True, False]
    assert np.isnan(x * np.nan, dtype=bool).all()
    with pytest.raises(TypeError, match="add cannot give int"):
        np.add(x, y, dtype=int)


@pytest.mark.parametrize("transform", [lambda f: f, jax.jit])
@pytest.mark.parametrize("triangle", ["L", "U"])
def test_eigenvalues_from_one_triangle(transform, triangle):
    matrix = np.array([[2, 5 + 1j], [1 - 3j, 3]])
    for function in (np.linalg.eigvalsh, lambda *args: np.linalg.eigh(*args).eigenvalues):
        result = transform(lambda a, f=function: f(a, triangle))(Quantity(jnp.asarray(matrix), "m"))
        np.testing.assert_allclose(result.to_value("m"), function(matrix, triangle), rtol=1e-5)
