"""Why an operation gave a NaN or an infinity, and what to do about it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from arrayviz.jaxprs import compat
from arrayviz.jaxprs.primitives import CALLS
from arrayviz.trace.nans.control import can_enter
from arrayviz.trace.nans.events import Event
from arrayviz.trace.nans.overflow import overflow
from arrayviz.trace.nans.records import Number

_NEGATIVE_LOG = "The logarithm of a negative number is undefined."
_NEGATIVE_ROOT = "The square root of a negative number is undefined."
_DOMAINS = {
    **dict.fromkeys(("log", "log2"), _NEGATIVE_LOG),
    **dict.fromkeys(("sqrt", "rsqrt"), _NEGATIVE_ROOT),
    **{
        name: f"{name} is defined only from -1 to 1."
        for name in ("acos", "asin", "atanh", "erf_inv")
    },
    "acosh": "acosh is defined only from 1 up.",
    "log1p": "log1p is undefined below -1.",
    "pow": "A negative number has no real fractional power.",
    "div": "0 / 0 is undefined.",
    "rem": "The remainder of a division by zero is undefined.",
    "gather": "An index is out of bounds, and the gather fills its place with NaN.",
    "cholesky": "The matrix is not positive definite, at this precision.",
}
_POLES = {
    **dict.fromkeys(("log", "log2"), "The logarithm of zero is -inf."),
    **{
        name: f"{name} is infinite at this point."
        for name in ("atanh", "digamma", "erf_inv", "log1p", "polygamma", "rsqrt", "zeta")
    },
    "gather": "An index is out of bounds, and the gather fills its place with this value.",
}
_OF_INFINITY = {
    **dict.fromkeys(
        ("add", "add_any", "sub", "reduce_sum", "cumsum", "psum", "psum_invariant"), "inf - inf"
    ),
    **dict.fromkeys(("mul", "reduce_prod", "cumprod"), "0 × inf"),
    **dict.fromkeys(("dot_general", "conv_general_dilated"), "0 × inf or inf - inf"),
    "div": "inf / inf",
}
_SPECTRA = {"eigh": "eigenvalues", "svd": "singular values"}
GIVEN = {
    "argument": "It came in with an argument.",
    "constant": (
        "It is a constant here: a literal, an array that was closed over or computed outside "
        "JAX, or what a JAX function returns for input that it has no answer for."
    ),
}
_ROUNDING = (
    "It appears only in compiled code, where fused operations round differently. Run one at a "
    "time, they stay finite."
)
MASKED_ROW = "Every element of this row is -inf, as when all are masked, so its softmax is 0 / 0."


def advice_in_gradient(namespace: str) -> tuple[str, ...]:
    return (
        f"The backward pass uses this value even where {namespace}.where masks it, and 0 × NaN and "
        "0 × inf are NaN. Keep the input away from this point, as in "
        f"f({namespace}.where(ok, x, 1.0)).",
    )


def explanation(
    event: Event, parts: Sequence[Any], value: Number, backward: bool
) -> tuple[str, tuple[str, ...]]:
    """The reason and the advice. `parts` are the operands' elements behind `value`."""
    if event.origin != "operation":
        masking = "Masking the loss does not keep it out of the gradient: replace it before use."
        return GIVEN[event.origin], (masking,) * backward
    name = event.place.primitive.name
    if np.isfinite(value) or name in CALLS | {"scan", "while", "cond", "shard_map"}:
        return _ROUNDING if _is_replayed(event) else f"It comes out of this {name}.", ()
    if name == "wide":
        # Its operands are the inputs of a whole formula, and not those of the last step.
        return _of_formula(event.place.operation, value), ()
    if reason := _degenerate(event, parts):
        return reason, ("Move them apart, or differentiate only the values and not the vectors.",)
    if reason := undefined(name, parts, value, backward):
        return reason, advice_in_gradient("jnp") * backward
    # Some 8-bit floats have no infinity, and overflow to NaN.
    if (np.isinf(value) or name == "convert_element_type") and (found := overflow(event, parts)):
        return found
    return f"{name} gives {'NaN' if np.isnan(value) else 'an infinity'} for these operands.", ()


def _of_formula(name: str, value: Number) -> str:
    if np.isnan(value):
        return _DOMAINS.get(name, f"{name} gives NaN in the formula of these inputs.")
    return "The formula of these inputs divides by zero, or its result does not fit in this unit."


def _degenerate(event: Event, parts: Sequence[Any]) -> str | None:
    """The derivative of a decomposition divides by the gaps in its spectrum."""
    place = event.place
    divides = place.primitive.name in ("div", "integer_pow") and parts[-1] == 0
    spectra = [_SPECTRA[name] for name in place.functions if name in _SPECTRA]
    if divides and spectra:
        return f"Two {spectra[0]} are equal, and there the vectors have no derivative."
    return None


def _is_replayed(event: Event) -> bool:
    place = event.place
    return not compat.sub_jaxprs(place.params) or can_enter(place, event.operands)


def undefined(name: str, parts: Sequence[Any], value: Number, backward: bool) -> str | None:
    """The reason, unless the true result is a number that is merely too large."""
    if np.isnan(value) and any(np.isinf(part).any() for part in parts):
        return f"{_OF_INFINITY.get(name, f'{name} of an infinity')} is undefined."
    if name == "triangular_solve" and not np.diagonal(parts[0]).all():
        return "The matrix is singular: a pivot is zero."
    if np.isnan(value):
        return _DOMAINS.get(name)
    if name == "div" and parts[1] == 0:
        if backward and parts[0] == 0.5:
            return "The derivative of a square root, 0.5 / sqrt(x), is infinite at zero."
        return "Division by zero."
    if name in ("pow", "integer_pow") and parts[0] == 0:
        return "Zero to a negative power is infinite."
    if name == "lgamma" and parts[0] <= 0:
        return "The gamma function is infinite at zero and the negative integers."
    if name in ("reduce_max", "reduce_min") and not parts[0].size:
        return "There are no elements to choose from."
    return _POLES.get(name)
