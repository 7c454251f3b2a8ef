"""What each NumPy function does with units.

A function's arguments fall into groups, and the members of a group are brought to one unit. Each
result is a product of powers of the groups' units. A group lists parameters by name or position;
brackets mark a (nested) sequence of arrays. A quantity outside every group must be dimensionless.
"""

from typing import Any, NamedTuple

# Results, as exponents of the groups' units.
BARE = None
X, Y = (1, 0), (0, 1)
NUMBER = (0, 0)
SQUARE = (2, 0)
PRODUCT = (1, 1)
INVERSE = (-1, 0)
Y_PER_X = (-1, 1)


class Several(tuple[Any, ...]):
    """A tuple of results. The last entry stands for all that follow."""

    def __new__(cls, *results: Any) -> "Several":
        return super().__new__(cls, results)


class Signature(NamedTuple):
    groups: tuple[str, ...]
    result: Any
    # For a unit such as mag(AB): "keep" it, "refuse" it, or give its "step" (mag, and Δ°C for °C).
    logarithmic: str = "keep"
    # The highest power of the values that the function forms on the way. It is 0 if the function
    # only moves or compares them.
    degree: int = 1


def _same(group: str = "0", **options: Any) -> Signature:
    return Signature((group,), X, **options)


def _moving(group: str = "0", result: Any = X) -> Signature:
    return Signature((group,), result, degree=0)


def _bare(group: str = "0") -> Signature:
    return _moving(group, BARE)


_FFTS = "fft ifft rfft irfft fft2 ifft2 rfft2 irfft2 fftn ifftn rfftn irfftn hfft ihfft"

_FAMILIES = {
    """reshape ravel moveaxis rollaxis swapaxes transpose matrix_transpose expand_dims squeeze
    broadcast_to flip fliplr flipud rot90 roll real imag diag diagonal diagflat tril triu copy
    resize delete trim_zeros take take_along_axis tile repeat sort sort_complex partition
    unique_values fft.fftshift fft.ifftshift linalg.diagonal linalg.matrix_transpose""": _moving(),
    "mean nanmean median nanmedian quantile nanquantile": _same(),
    "split array_split hsplit vsplit dsplit unstack": _moving(),
    "compress extract": _moving("1"),
    "max min amax amin nanmax nanmin": _moving("0 initial"),
    "minmax": _moving("0 [initial]"),
    "sum nansum": _same("0 initial", logarithmic="refuse"),
    "cumsum nancumsum cumulative_sum trace linalg.trace": _same(logarithmic="refuse"),
    " ".join(f"fft.{name}" for name in _FFTS.split()): _same(logarithmic="refuse"),
    "ptp": _same(logarithmic="step"),
    "std nanstd": _same("0 mean", logarithmic="step", degree=2),
    "var nanvar": Signature(("0 mean",), SQUARE, "step"),
    "diff": _same("0 prepend append", logarithmic="step"),
    "ediff1d": _same("0 to_end to_begin", logarithmic="step"),
    "concatenate stack hstack vstack dstack column_stack block": _moving("[0]"),
    "choose": _moving("[1]"),
    "select": _moving("[1] default"),
    "append union1d setdiff1d setxor1d": _moving("0 1"),
    "insert": _moving("0 values"),
    "where": _moving("1 2"),
    "clip": _moving("0 1 2 min max"),
    "pad": _moving("0 [constant_values] [end_values]"),
    "full_like": _moving("0 fill_value"),
    "nan_to_num": _moving("0 nan posinf neginf"),
    "linspace": _same("1 0"),
    "geomspace": _same("1 0"),
    "unique unique_all unique_counts unique_inverse top_k": _moving("0", Several(X, BARE)),
    "intersect1d": _moving("0 1", Several(X, BARE)),
    """argmax argmin nanargmax nanargmin argsort argpartition nonzero argwhere
    flatnonzero count_nonzero isposinf isneginf isreal iscomplex""": _bare(),
    "linalg.cond": Signature(("0",), BARE),
    "searchsorted digitize isin in1d": _bare("0 1"),
    "interp": Signature(("0 1 period", "2 left right"), Y),
    "bincount": _same("weights", logarithmic="refuse"),
    "average": Signature(("0", "weights"), Several(X, Y)),
    """dot vdot inner outer kron cross tensordot convolve correlate linalg.cross linalg.matmul
    linalg.outer linalg.tensordot linalg.vecdot""": Signature(("0", "1"), PRODUCT, "refuse"),
    "linalg.eigvals linalg.eigvalsh linalg.svdvals linalg.matrix_norm": _same(
        logarithmic="refuse", degree=2
    ),
    "linalg.inv linalg.tensorinv linalg.pinv": Signature(("0",), INVERSE),
    "linalg.solve linalg.tensorsolve": Signature(("0", "1"), Y_PER_X),
    "linalg.lstsq": Signature(("0", "1"), Several(Y_PER_X, (0, 2), BARE, X)),
    "linalg.cholesky": Signature(("0",), (0.5, 0)),
    "linalg.eig linalg.eigh": Signature(("0",), Several(X, NUMBER), "refuse", degree=2),
}
SIGNATURES = {name: each for names, each in _FAMILIES.items() for name in names.split()}

_REASONS = {
    "it has no meaning for a value with a unit": """all any packbits unpackbits unravel_index
        ravel_multi_index ix_ busday_count busday_offset is_busday datetime_as_string
        linalg.slogdet bitwise_and bitwise_or bitwise_xor bitwise_count invert left_shift
        right_shift logical_and logical_or logical_xor logical_not isnat gcd lcm""",
    "its result would need several units": """cov corrcoef poly polyadd polyder polydiv polyfit
        polyint polymul polysub polyval roots vander""",
    "the file would not hold the unit": "save savez savez_compressed savetxt",
    "a Quantity is immutable (use q.at[index].set(value))": """put put_along_axis putmask place
        copyto fill_diagonal""",
}
UNSUPPORTED = {name: reason for reason, names in _REASONS.items() for name in names.split()}
