"""JAX's primitives, by what they do with the elements of their operands.

The NaN search, the count of FLOPs, the unit rules of `unitful` and wide arithmetic each give a rule
to these kinds, so a new primitive of a known kind is added here alone.
"""


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Each result is the operand in the same position, perhaps in another place or layout.
IDENTITIES = names("""
    copy device_put layout_constraint mesh_cast name optimization_barrier pvary relayout reshard
    sharding_constraint stage stop_gradient with_memory_space_constraint
""")
# The identities that only tell JAX or XLA something, and never copy.
ANNOTATIONS = names("name optimization_barrier pvary stop_gradient")
# The results hold elements of the first operand. Any other operand is an index.
RESHAPINGS = names("""
    all_gather all_gather_invariant all_to_all broadcast_in_dim dynamic_slice pbroadcast reshape rev
    slice split squeeze tile transpose unstack
""")
# The result holds elements of several operands.
JOININGS = names("concatenate dynamic_update_slice pad stack")
# The result holds the largest or least elements of the operand.
EXTREMES = names("cummax cummin pmax pmin reduce_max reduce_min")
# The results hold only elements of the first operand, wherever those are constant.
COPIES = (IDENTITIES - {"device_put", "optimization_barrier"}) | RESHAPINGS | EXTREMES

COMPARISONS = names("eq ge gt le lt ne")
TRIGONOMETRIC = names("cos cosh sin sinh tan tanh")
INVERSE_TRIGONOMETRIC = names("acos acosh asin asinh atan atanh")
ROUNDINGS = names("ceil floor round")
# Elementwise, and defined for plain numbers alone.
SPECIAL_FUNCTIONS = names("""
    acospi asinpi atanpi bessel_i0e bessel_i1e cospi digamma erf erf_inv erfc exp2 exp2m1 expm1
    igamma igamma_grad_a igammac lgamma log1p log2p1 logistic one_minus_square polygamma
    regularized_incomplete_beta sinpi tanpi zeta
""")
_ARITHMETIC = names("""
    abs add add_any and atan2 atan2pi cbrt clamp complex conj convert_element_type div exp fma
    fmuladd imag integer_pow log log2 max min mul neg nextafter not or polynomial pow real
    reduce_precision rem rsqrt select_n sign sqrt square sub
""")
ELEMENTWISE = _ARITHMETIC | TRIGONOMETRIC | INVERSE_TRIGONOMETRIC | ROUNDINGS | SPECIAL_FUNCTIONS

REDUCTIONS = names("reduce reduce_max reduce_min reduce_or reduce_prod reduce_sum")
CUMULATIVE = names("cumlogsumexp cummax cummin cumprod cumsum")
WINDOWS = names("reduce_window reduce_window_max reduce_window_min reduce_window_sum")
SCATTERS = names("scatter scatter-add scatter-max scatter-min scatter-mul scatter-sub")
MATRIX = names("""
    cholesky cholesky_update eig eigh geqp3 geqrf hessenberg householder_product lu ormqr qr schur
    svd symmetric_product triangular_solve tridiagonal
""")
# Scaling the operand by s scales each result by this power of s. None marks a result of indices,
# and the last entry stands for all that follow.
RESULT_POWERS: dict[str, tuple[float | None, ...]] = {
    "approx_top_k": (1, None),
    "top_k": (1, None),
    "qr": (0, 1, None),
    "svd": (1, 0),
    "eig": (1, 0),
    "schur": (1, 0),
    "eigh": (0, 1),
}

COLLECTIVES = names("""
    all_gather all_gather_invariant all_gather_reduced all_to_all pbroadcast pgather pmax pmin
    ppermute precv psend psum psum2 psum_invariant ragged_all_to_all reduce_scatter
    unreduced_psum unreduced_reduce_scatter
""")
CALLBACKS = names("buffer_callback debug_callback debug_print io_callback pure_callback")
# These name devices.
PLACINGS = names("device_put reshard shard_map sharding_constraint")
# These run their one body on their own operands, in order.
CALLS = names("call checkpoint closed_call custom_jvp_call custom_vjp_call jit remat2")
