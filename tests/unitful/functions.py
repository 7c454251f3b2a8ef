"""Functions whose physical result cannot depend on the units of their arguments.

Each is an expression in these names, with the powers of length and time in each of its results:

    x, y    vectors of lengths            t    a vector of times
    A, B    matrices of lengths           S    a positive definite matrix of lengths
    a, b    lengths, with a < b           w    a vector of angles
    r       a vector of ratios of lengths, between 0 and 1
"""

BARE, ONE, L, T = None, (0, 0), (1, 0), (0, 1)
AREA, PER_L, SPEED, LT = (2, 0), (-1, 0), (1, -1), (1, 1)
ANGLE = "rad"


def each(template, names):
    return "; ".join(template.replace("F", name) for name in names.split())


_GROUPS = [
    (L, each("jnp.F(x, y)", """add subtract maximum minimum fmax fmin hypot remainder fmod mod
        append copysign""")),
    (L, each("jnp.F(x)", """abs fabs negative positive real conj sum nansum mean nanmean median
        nanmedian std nanstd max min nanmax nanmin ptp cumsum nancumsum cumulative_sum sort flip
        diff ediff1d gradient average ravel diag diagflat nan_to_num atleast_2d squeeze copy
        sort_complex linalg.norm linalg.vector_norm fft.fft fft.ifft fft.rfft fft.irfft
        fft.fftshift fft.hfft""")),
    (L, each("jnp.F(A)", """transpose trace diagonal tril triu rot90 fliplr flipud fft.fft2 fft.fftn
        linalg.norm linalg.matrix_norm linalg.svdvals""")),
    (L, each("jnp.F([x, y])", "concatenate stack hstack vstack dstack column_stack block array")),
    (L, """jnp.where(x > y, x, y); jnp.where(x > y, x, 0); jnp.clip(x, a, b); jnp.clip(x, 0, b);
        jnp.roll(x, 2); jnp.tile(x, 2); jnp.repeat(x, 2); jnp.pad(x, 1); jnp.pad(x, 1, 'mean');
        jnp.pad(x, 2, 'reflect'); jnp.pad(x, 1, constant_values=a); jnp.linspace(a, b, 5);
        jnp.linspace(0, b, 5); jnp.geomspace(a, b, 5); jnp.full(3, a); jnp.take(x, jnp.arange(2));
        jnp.insert(x, 1, a); jnp.delete(x, 1); jnp.select([x > y], [x], y);
        jnp.quantile(x, 0.3); jnp.nanpercentile(x, 30); jnp.average(x, weights=t);
        jnp.partition(x, 2); jnp.unique(x, size=4); jnp.diff(x, prepend=a);
        jnp.max(x, where=x > a, initial=-jnp.inf); jnp.cbrt(x * y * x); jnp.sqrt(x * y);
        jnp.histogram(x, 3)[1]; jnp.histogram(t, 3, weights=x)[0]; jnp.linalg.norm(x, 3);
        jnp.linalg.norm(x, jnp.inf); jnp.linalg.norm(A, 2); jnp.linalg.eigvalsh(S);
        jnp.sort(jnp.linalg.eigvals(S).real); jnp.linalg.qr(A)[1]; jnp.linalg.svd(A)[1];
        jnp.polyval(x, r); jnp.ldexp(x, 3); jnp.divmod(x, y)[1]; jnp.abs(x + 1j * y);
        jnp.bincount(jnp.arange(4) % 2, x, length=2); jnp.fill_diagonal(A, a, inplace=False);
        jnp.piecewise(x, [x > y], [lambda v: 2 * v, lambda v: v + a]);
        jnp.apply_along_axis(jnp.sum, 0, A); jnp.add.reduce(x); jnp.maximum.accumulate(x);
        x.at[1].set(a); x.at[1:3].add(y[:2]); x.at[jnp.array([0, 0])].max(y[:2]);
        x.at[0].multiply(r[0]); x[jnp.argsort(t)]; jax.nn.relu(x - y); jax.nn.leaky_relu(x - y);
        lax.top_k(x, 2)[0]; lax.cummax(x); lax.clamp(a, x, b); lax.associative_scan(jnp.add, x);
        lax.reduce(x, 0.0, lambda p, q: jnp.hypot(p, q), (0,)); lax.map(lambda v: v + a, x);
        lax.reduce_window(x, -jnp.inf, lax.max, (2,), (1,), 'VALID');
        lax.dynamic_update_slice(x, y[:2], (1,)); jax.ops.segment_sum(x, jnp.arange(4) // 2, 2);
        jax.random.normal(key, (3,)) * a + b; jax.random.uniform(key, (3,), minval=a, maxval=b);
        jax.random.choice(key, x); jax.random.permutation(key, x);
        jax.random.multivariate_normal(key, x, S * a); jax.image.resize(x, (8,), 'linear');
        jsp.fft.dct(x); jsp.linalg.lu(A)[2]; jsp.linalg.block_diag(A, B); jsp.linalg.toeplitz(x);
        jsp.signal.detrend(x) + y; jsp.ndimage.map_coordinates(x, [r], 1); jsp.stats.sem(x);
        jsp.stats.norm.ppf(r, a, b); jsp.linalg.polar(A, method='svd')[1]; 10 ** jnp.log10(x);
        jsp.linalg.eigh(S, eigvals_only=True); jsp.special.xlogy(x, r)"""),
    (AREA, each("jnp.F(x, y)", "multiply dot vdot inner outer kron convolve correlate vecdot cov")),
    (AREA, """jnp.square(x); jnp.var(x); jnp.nanvar(x); jnp.power(x, 2); jnp.float_power(x, 2);
        A @ B; jnp.tensordot(A, B); jnp.einsum('ij,j->i', A, x); jnp.cross(x[:3], y[:3]);
        jnp.linalg.matrix_power(A, 2); jnp.linalg.det(S[:2, :2]); jnp.prod(x[:2]);
        jsp.signal.fftconvolve(x, y); jsp.signal.convolve2d(A, B)"""),
    (PER_L, """jnp.reciprocal(x); jnp.linalg.inv(S); jnp.linalg.pinv(S); jsp.linalg.inv(S);
        jnp.histogram(x, 3, density=True)[0]; jsp.stats.gamma.pdf(x, 2.0, scale=b);
        jsp.stats.t.pdf(x, 3.0, a, b); jsp.stats.gaussian_kde(x)(y);
        jax.grad(lambda m: jsp.stats.norm.logpdf(x, m, b).sum())(a)"""),
    (PER_L, each("jsp.stats.F.pdf(x, a, b)", "norm cauchy laplace logistic expon uniform")),
    (SPEED, """jnp.divide(x, t); jnp.gradient(x, t[0]); jax.grad(lambda v: (v * v / t).sum())(x);
        jax.jacfwd(lambda s: x * jnp.sin(s / t))(t[0])"""),
    ((-1, 1), """jnp.linalg.solve(S, t); jnp.linalg.lstsq(S, t)[0]; jsp.linalg.solve(S, t);
        jsp.linalg.solve_triangular(S, t); jsp.linalg.cho_solve(jsp.linalg.cho_factor(S), t);
        jsp.linalg.lu_solve(jsp.linalg.lu_factor(S), t);
        jsp.sparse.linalg.cg(lambda v: S @ v, t)[0]"""),
    (LT, "jnp.trapezoid(x, t); jsp.integrate.trapezoid(x, t)"),
    (T, "jnp.interp(x, jnp.sort(y), t); jnp.interp(x, jnp.sort(y), t, left=0, right=t[0])"),
    ((1.5, 0), "x ** 1.5"),
    ((0.5, 0), "jnp.linalg.cholesky(S); jsp.linalg.cholesky(S)"),
    ((4, 0), "jnp.linalg.det(S); jsp.linalg.det(S)"),
    ((-4, 0), "jsp.stats.multivariate_normal.pdf(x, y, S * b)"),
    (ONE, each("jnp.F(r)", "exp exp2 expm1 log log2 log10 log1p cumprod prod sinc i0 tanh")),
    (ONE, each("jnp.F(r * 10)", "floor ceil round trunc rint")),
    (ONE, each("jnp.F(w)", "sin cos tan")),
    (ONE, each("jax.nn.F(r)", "softmax log_softmax sigmoid softplus gelu elu relu6")),
    (ONE, each("jsp.special.F(r)", "erf erfc erfinv gammaln digamma logit ndtr logsumexp i1 entr")),
    (ONE, each("jsp.stats.F.cdf(x, a, b)", "norm cauchy laplace logistic")),
    (ONE, """jnp.floor_divide(x, a); jnp.corrcoef(x, t); jnp.linalg.cond(S); 2 ** r; r ** r; r + 1;
        jnp.logaddexp(r, x / y); jnp.exp(1j * w); jnp.log(x) - jnp.log(y);
        jsp.linalg.expm(A / b / 9);
        jnp.abs(jnp.linalg.eigh(S)[1]); jax.nn.standardize(x, epsilon=0.0); jsp.linalg.lu(A)[1];
        jax.grad(jnp.linalg.norm)(x); jax.grad(jnp.hypot)(a, b)"""),
    (ANGLE, each("jnp.F(r)", "arcsin arccos arctan arcsinh arctanh")),
    (ANGLE, "jnp.arctan2(x, y); jnp.angle(x + 1j * y); jnp.unwrap(4 * w); w % (jnp.pi / 2)"),
    (BARE, each("jnp.F(x, y)", "less greater less_equal equal not_equal array_equal isin isclose")),
    (BARE, each("jnp.F(x - y)", "sign signbit isnan isfinite isinf argmax argmin argsort all")),
    (BARE, """jnp.searchsorted(jnp.sort(x), y); jnp.digitize(x, jnp.sort(y));
        jnp.histogram(x, 3)[0];
        jnp.count_nonzero(x); jnp.nonzero(x, size=2)[0]; jnp.lexsort((x, t));
        jnp.linalg.matrix_rank(S); (r * 10).astype(int);
        jnp.histogram2d(x, y, 2)[0]"""),
]  # fmt: skip
CASES = {text.strip(): unit for unit, texts in _GROUPS for text in texts.split(";")}
