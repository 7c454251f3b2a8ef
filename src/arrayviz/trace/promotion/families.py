"""Operations by name, in families that treat dtypes alike."""

import ast


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Operations go by NumPy's names for them.
OPERATORS: dict[type[ast.AST], tuple[str, str]] = {
    ast.Add: ("add", "add"),
    ast.Sub: ("subtract", "sub"),
    ast.Mult: ("multiply", "mul"),
    ast.Div: ("divide", "truediv"),
    ast.FloorDiv: ("floor_divide", "floordiv"),
    ast.Mod: ("remainder", "mod"),
    ast.Pow: ("power", "pow"),
    ast.MatMult: ("matmul", "matmul"),
    ast.LShift: ("left_shift", "lshift"),
    ast.RShift: ("right_shift", "rshift"),
    ast.BitAnd: ("bitwise_and", "and_"),
    ast.BitOr: ("bitwise_or", "or_"),
    ast.BitXor: ("bitwise_xor", "xor"),
    ast.Eq: ("equal", "eq"),
    ast.NotEq: ("not_equal", "ne"),
    ast.Lt: ("less", "lt"),
    ast.LtE: ("less_equal", "le"),
    ast.Gt: ("greater", "gt"),
    ast.GtE: ("greater_equal", "ge"),
    ast.USub: ("negative", "neg"),
    ast.UAdd: ("positive", "pos"),
    ast.Invert: ("invert", "invert"),
}
SYNONYMS = {
    **{python: name for name, python in OPERATORS.values()},
    "div": "divide",
    "true_divide": "divide",
    "absolute": "abs",
    "cat": "concatenate",
    "concat": "concatenate",
    "clamp": "clip",
    "mm": "matmul",
    "bmm": "matmul",
    "atan2": "arctan2",
    "cumulative_sum": "cumsum",
}
NUMPY_KEYWORDS = {"dim": "axis", "keepdim": "keepdims"}
COMPARISONS = _names("equal not_equal less less_equal greater greater_equal")
# Those that first convert their operands to one dtype.
MIXING = COMPARISONS | _names("""
    add subtract multiply divide floor_divide remainder power matmul left_shift right_shift
    bitwise_and bitwise_or bitwise_xor maximum minimum fmax fmin fmod hypot arctan2 logaddexp dot
    vdot inner outer kron tensordot einsum where clip concatenate stack hstack vstack append
    dstack column_stack block cross vecdot
""")
TORCH_CASTS = {
    "half": "float16",
    "float": "float32",
    "double": "float64",
    "int": "int32",
    "long": "int64",
    "short": "int16",
    "char": "int8",
    "byte": "uint8",
    "bool": "bool",
    "bfloat16": "bfloat16",
}
# Those that store their first operand in the result's dtype.
STORING = _names("astype asarray array to type type_as tensor as_tensor device_put set")
FILLING = _names("full full_like")
ACCUMULATING = _names("sum prod cumsum cumprod trace nansum nanprod nancumsum")
SUMMING = _names("sum cumsum nansum nancumsum mean set")
GENERATING = _names("arange linspace")
COUNTING = _names("""
    argmax argmin argsort argwhere nonzero searchsorted digitize bincount count_nonzero
""")
# Those that NumPy can repeat in float64, to tell what the result should have been.
ELEMENTWISE = _names("""
    add subtract multiply divide power negative abs square exp exp2 expm1 sinh cosh reciprocal
    floor_divide hypot left_shift
""")
REPEATABLE = (
    ACCUMULATING
    | GENERATING
    | _names("""
    mean var std norm ptp diff matmul dot vdot vecdot inner outer kron cross tensordot einsum
    convolve correlate polyval
""")
)
# Of finite operands these give a finite result, so an inf is an overflow even with no repeat.
WITHOUT_POLES = _names("""
    add subtract multiply set sum mean var std norm median round ldexp rad2deg det matrix_power fft
    matmul addmm baddbmm dot_general linear conv conv1d conv2d conv3d conv_general_dilated
    mse_loss einsum mv addmv addcmul convolution convolution_backward native_layer_norm
    native_layer_norm_backward mse_loss_backward linalg_vector_norm
""")
