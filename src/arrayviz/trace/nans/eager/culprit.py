"""A label, as the record that the user sees."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from arrayviz.trace.nans.causes import GIVEN, MASKED_ROW, advice_in_gradient, undefined
from arrayviz.trace.nans.culprit import count_like, operand_record
from arrayviz.trace.nans.eager.sources import FINITE, Kind, Labels, Rank, Source, Step
from arrayviz.trace.nans.overflow import overflow_of, widened
from arrayviz.trace.nans.records import Culprit, Number
from arrayviz.trace.nans.values import dtype_name, is_inexact, library_of

Selection = tuple[int | slice, ...]

# The names under which `causes` knows the operations of torch and NumPy.
_SYNONYMS = {
    **{f"arc{name}": f"a{name}" for name in ("cos", "sin", "cosh", "tanh")},
    **dict.fromkeys(("mm", "bmm", "addmm", "matmul", "dot", "linear"), "dot_general"),
    **dict.fromkeys(("remainder", "fmod", "mod"), "rem"),
    **dict.fromkeys(("sum", "mean"), "reduce_sum"),
    "prod": "reduce_prod",
    "log10": "log",
    "erfinv": "erf_inv",
    "floordiv": "div",
    "convolution": "conv_general_dilated",
}
_WITHOUT_POLES = {
    *("add", "sub", "mul", "div", "pow", "exp", "square", "reduce_sum", "reduce_prod", "cumsum"),
    *("dot_general", "conv_general_dilated", "norm", "linalg_vector_norm", "var", "std"),
}
_USUAL_CAUSES = {
    **dict.fromkeys(("std", "var"), ("With a correction of 1, it needs at least two elements.",)),
    **dict.fromkeys(
        ("nll_loss_forward", "nll_loss2d_forward"),
        ("If every target is ignore_index, or has weight 0, the mean loss is 0 / 0.",),
    ),
    "xlogy": ("It takes the logarithm of its second operand, which must be positive.",),
}
_HALF_EPSILON = "Adam's eps of 1e-8 is 0 in float16: keep the weights in float32, or raise eps."
_UNMASK = "Leave one element of each row unmasked, or mask with a finite number."
_UNWRITTEN = "It is whatever lay in memory that was allocated, as by empty, and never written to."
_WRITTEN = "It is written in the code."
_UNWATCHED = "It is a literal, or was made before the call or by code that cannot be watched."


def culprit_of(labels: Labels, label: float) -> Culprit:
    source, backward = labels.source_at(label), not label.is_integer()
    found = _record(source, label, backward)
    if source.rank is not Rank.NAN or not source.inherited:
        return found
    if (earlier := float(source.inherited.numbers[found.index])) == FINITE:
        return found
    root = source.inherited.source_at(earlier)
    # An infinity written in the code is there on purpose, as a mask is, so its use is at fault.
    is_data = root.origin == "argument" and found.reason != MASKED_ROW
    if root.rank is Rank.COMPUTED_INF or (root.rank is Rank.GIVEN_INF and is_data):
        cause = _record(root, earlier, backward or not earlier.is_integer())
        return replace(cause, becomes_nan=found)
    return found


def _record(source: Source, label: float, backward: bool) -> Culprit:
    values, where, step = source.values, source.where, source.step
    index = tuple(map(int, np.unravel_index(int(label) - source.start, values.shape)))
    number = widened(values[index]).item()
    found = Culprit(
        source.origin,
        step.name if step else None,
        where.span,
        number,
        source.dtype,
        values.shape,
        index,
        count_like(number, values),
        _given(source),
        argument=source.path,
        callers=where.callers,
        backward=backward,
        module=where.module,
        derivative_of=where.derivative_of,
    )
    if not step or source.origin != "operation":
        return found
    selections = [_selection(step, each.shape, index) for each in source.operands]
    parts = [widened(each[at]) for each, at in zip(source.operands, selections, strict=True)]
    dtypes = map(dtype_name, step.operands)
    shapes = (each.shape for each in source.operands)
    operands = tuple(map(operand_record, dtypes, shapes, selections, parts))
    reason, advice = _explanation(source, step, parts, index, number, backward)
    return replace(found, operands=operands, reason=reason, advice=advice)


def _given(source: Source) -> str:
    if source.rank is Rank.UNWRITTEN:
        return _UNWRITTEN
    if source.path:
        return GIVEN["argument"] if source.origin == "argument" else "It was there before the call."
    return _WRITTEN if source.step else _UNWATCHED


def _selection(step: Step, shape: tuple[int, ...], index: tuple[int, ...]) -> Selection:
    """The part of an operand that the result's element at `index` is computed from."""
    if step.kind is not Kind.ELEMENTWISE or len(shape) > len(index):
        return (slice(None),) * len(shape)
    own = index[len(index) - len(shape) :]
    return tuple(min(at, length - 1) for at, length in zip(own, shape, strict=True))


def _explanation(
    source: Source,
    step: Step,
    parts: list[np.ndarray],
    index: tuple[int, ...],
    number: Number,
    backward: bool,
) -> tuple[str, tuple[str, ...]]:
    name = _SYNONYMS.get(step.name, step.name)
    if step.remark:
        return step.remark, ()
    if "softmax" in name and not step.where.backward and _is_masked(source, step):
        return MASKED_ROW, (_UNMASK,)
    if not all(part.size for part in parts):
        return f"{step.name} of no elements is undefined.", ()
    if name in ("add", "sub") and len(parts) == 3:
        # With `alpha`, it multiplies too.
        name = "dot_general"
    if name == "reciprocal":
        name, parts = "div", [np.ones(()), *parts]
    if name == "div" and step.where.derivative_of == "sqrt" and parts[-1] == 0:
        reason: str | None = "The derivative of a square root, 0.5 / sqrt(x), is infinite at zero."
    elif name == "addcdiv" and parts[2] == 0:
        reason = undefined("div", parts[1:3], number, False)
        if reason and source.dtype == "float16":
            return reason, (_HALF_EPSILON,)
    else:
        reason = undefined(name, parts, number, False)
    if reason:
        is_torch = any(library_of(each) == "torch" for each in step.operands)
        return reason, advice_in_gradient("torch") if backward and is_torch else ()
    magnitude = _true_magnitude(source, step, index)
    # An infinity in double precision too may be a pole. Some 8-bit floats overflow to NaN.
    is_too_large = np.isfinite(magnitude) or name in _WITHOUT_POLES
    if is_too_large and (np.isinf(number) or name == "to"):
        return overflow_of(name, source.dtype, magnitude)
    kind = "NaN" if np.isnan(number) else "an infinity"
    return f"{step.name} gives {kind} for these operands.", _USUAL_CAUSES.get(name, ())


def _is_masked(source: Source, step: Step) -> bool:
    scores = source.operands[0] if step.operands else np.zeros(())
    return bool(np.isneginf(scores).any() and not np.isposinf(scores).any())


def _true_magnitude(source: Source, step: Step, index: tuple[int, ...]) -> float:
    """The element's size in double precision, or NaN if the step cannot be run again."""
    pairs = zip(step.operands, source.operands, strict=True)
    replaced = {id(operand): values for operand, values in pairs if is_inexact(operand)}
    if step.again and replaced:
        # An operator may have no kernel for doubles.
        with suppress(Exception):
            return float(abs(step.again(replaced, True)[source.position][index]))
    return np.nan
