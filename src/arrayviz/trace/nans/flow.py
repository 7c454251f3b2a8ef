"""Which elements of a primitive's operands each element of its results is computed from.

Each rule gives, for every result, the least label among those elements.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from jax import lax

from arrayviz.jaxprs import primitives
from arrayviz.trace.nans.labels import CONSTANT, FINITE, filled, is_inexact

_REARRANGEMENTS = (primitives.RESHAPINGS | primitives.JOININGS) - {"pbroadcast"}
# These only pass elements on, so they never make a NaN or an infinity.
MOVES = primitives.IDENTITIES | _REARRANGEMENTS | {"select_n", "neg", "sort", "top_k"}


class Call(NamedTuple):
    """A primitive that has run. `xp` is NumPy if its values are known, `jax.numpy` if traced."""

    xp: Any
    primitive: Any
    params: Mapping[str, Any]
    operands: Sequence[Any]
    labels: Sequence[Any]
    results: Sequence[Any]

    def label(self, position: int) -> Any:
        return filled(self.xp, self.labels[position], self.operands[position])

    def least(self, labels: Sequence[Any]) -> Any:
        return reduce(self.xp.minimum, [label for label in labels if label is not None])

    def minimum(self, label: Any, axes: Sequence[int] | None, keepdims: bool = False) -> Any:
        axis = None if axes is None else tuple(axes)
        return self.xp.min(label, axis=axis, keepdims=keepdims, initial=FINITE)


def inherited(call: Call) -> list[Any]:
    """The labels that the results inherit, in the results' shapes."""
    xp = call.xp
    labels = _RULES.get(call.primitive.name, _unknown)(call)
    return [
        None if label is None else xp.broadcast_to(xp.asarray(label), np.shape(result))
        for label, result in zip(labels, call.results, strict=True)
    ]


def relayed(call: Call, given: Sequence[Any]) -> Call:
    """Has `where(isnan(x), nan, ...)`, as in `median`, pass on the blame for the NaN in x.

    `given` are the labels from before the constants were given theirs.
    """
    test = call.labels[0]
    if call.primitive.name != "select_n" or test is None:
        return call
    labels = [
        call.xp.where(label == FINITE, FINITE, call.least([label, test]))
        if before is CONSTANT
        else label
        for label, before in zip(call.labels, given, strict=True)
    ]
    return call._replace(labels=labels)


def _elementwise(call: Call) -> list[Any]:
    return [call.least(call.labels)]


def _select(call: Call) -> list[Any]:
    which = call.xp.asarray(call.operands[0])
    label = call.label(1)
    for case in range(1, len(call.operands) - 1):
        label = call.xp.where(which == case, call.label(case + 1), label)
    return [label]


def _if_chosen(xp: Any, label: Any, operand: Any, result: Any) -> Any:
    """A maximum of +inf owes nothing to a -inf beside it."""
    operand = xp.asarray(operand)
    return xp.where((operand == xp.asarray(result)) | xp.isnan(operand), label, FINITE)


def _extreme(call: Call) -> list[Any]:
    pairs = [pair for pair in zip(call.labels, call.operands, strict=True) if pair[0] is not None]
    return [call.least([_if_chosen(call.xp, *pair, call.results[0]) for pair in pairs])]


def _reduce_extreme(call: Call) -> list[Any]:
    axes = tuple(call.params["axes"])
    result = call.xp.expand_dims(call.xp.asarray(call.results[0]), axes)
    return [call.minimum(_if_chosen(call.xp, call.labels[0], call.operands[0], result), axes)]


def reduced_axes(params: Mapping[str, Any]) -> Sequence[int]:
    axes: Sequence[int] = params["axes"] if "axes" in params else params["dimensions"]
    return axes


def _reduction(call: Call) -> list[Any]:
    label = call.xp.broadcast_to(call.least(call.labels), np.shape(call.operands[0]))
    return [call.minimum(label, reduced_axes(call.params))] * len(call.results)


def _cumulative(call: Call) -> list[Any]:
    return [lax.cummin(call.labels[0], call.params["axis"], call.params["reverse"])]


def _rearranged(call: Call) -> list[Any]:
    """The same primitive, on the labels."""
    operands = [
        call.label(position)
        if is_inexact(operand) or call.labels[position] is not None
        else operand
        for position, operand in enumerate(call.operands)
    ]
    params = dict(call.params)
    if "fill_value" in params:
        params["fill_value"] = int(FINITE)
    moved = call.primitive.bind(*operands, **params)
    return list(moved) if call.primitive.multiple_results else [moved]


def _permuted(call: Call) -> list[Any]:
    # A shard that is sent nothing gets zeros, which as labels would be NaNs.
    return [~call.primitive.bind(~call.labels[0], **call.params)]


def _scatter(call: Call) -> list[Any]:
    params = call.params
    overwrites = call.primitive.name == "scatter" and params["update_jaxpr"] is None
    scatter = lax.scatter if overwrites else lax.scatter_min
    operands = call.label(0), call.operands[1], call.label(2)
    return [scatter(*operands, params["dimension_numbers"], mode=params["mode"])]


def _sort(call: Call) -> list[Any]:
    count = len(call.operands)
    both = call.primitive.bind(*call.operands, *map(call.label, range(count)), **call.params)
    return list(both[count:])


def _top_k(call: Call) -> list[Any]:
    positions = call.xp.asarray(call.results[1])
    return [call.xp.take_along_axis(call.labels[0], positions, call.params.get("axis", -1)), None]


def _dot(call: Call) -> list[Any]:
    contracted, batch = call.params["dimension_numbers"]
    free = [
        [axis for axis in range(np.ndim(operand)) if axis not in (*summed, *shared)]
        for operand, summed, shared in zip(call.operands, contracted, batch, strict=True)
    ]
    sides = []
    for side, label in enumerate(call.labels):
        if label is not None:
            label = label.transpose([*batch[side], *free[side], *contracted[side]])
            label = call.minimum(label, range(label.ndim - len(contracted[side]), label.ndim))
            start = len(batch[side]) if side else label.ndim
            others = tuple(range(start, start + len(free[1 - side])))
            sides.append(call.xp.expand_dims(label, others))
    return [call.least(sides)]


def _convolution(call: Call) -> list[Any]:
    params, xp = call.params, call.xp
    if params["batch_group_count"] > 1:
        return _unknown(call)
    image_axes, kernel_axes, result_axes = params["dimension_numbers"]
    image, kernel = call.label(0).transpose(image_axes), call.label(1).transpose(kernel_axes)
    groups = params["feature_group_count"]
    image = call.minimum(image.reshape(image.shape[0], groups, -1, *image.shape[2:]), [2])
    image = lax.reduce_window(
        image,
        FINITE,
        lax.min,
        (1, 1, *kernel.shape[2:]),
        (1, 1, *params["window_strides"]),
        ((0, 0), (0, 0), *params["padding"]),
        (1, 1, *params["lhs_dilation"]),
        (1, 1, *params["rhs_dilation"]),
    )
    image = xp.repeat(xp.asarray(image), kernel.shape[0] // groups, axis=1)
    kernel = call.minimum(kernel, range(1, kernel.ndim), keepdims=True).swapaxes(0, 1)
    return [xp.minimum(image, kernel).transpose(np.argsort(result_axes).tolist())]


def _window(call: Call) -> list[Any]:
    keys = "window_dimensions window_strides padding base_dilation window_dilation"
    window = [call.params[key] for key in keys.split()]
    return [lax.reduce_window(call.label(0), FINITE, lax.min, *window)] * len(call.results)


def _batched(call: Call, batch_rank: int) -> list[Any]:
    """Everything in a result comes from everything in the operands of the same batch."""
    labels = [label for label in call.labels if label is not None]
    least = call.least([call.minimum(label, range(batch_rank, label.ndim)) for label in labels])
    return [
        call.xp.expand_dims(least, tuple(range(batch_rank, np.ndim(result))))
        for result in call.results
    ]


def _across_shards(call: Call) -> list[Any]:
    params = call.params
    groups = params.get("axis_index_groups")
    return [lax.pmin(call.labels[0], params["axes"], axis_index_groups=groups)]


def _reduce_scatter(call: Call) -> list[Any]:
    params = call.params
    name, axis = params["axis_name"], params["scatter_dimension"]
    label = lax.pmin(call.labels[0], name, axis_index_groups=params["axis_index_groups"])
    size = label.shape[axis] // params["axis_size"]
    start = lax.axis_index(name) % params["axis_size"] * size
    return [lax.dynamic_slice_in_dim(label, start, size, axis).reshape(call.results[0].shape)]


def _unknown(call: Call) -> list[Any]:
    """The same element of an operand of the same shape, if it is labelled; otherwise any."""
    labels = [label for label in call.labels if label is not None]
    anywhere = call.least([call.minimum(label, None) for label in labels])
    found = []
    for result in call.results:
        same = call.least([FINITE, *(each for each in labels if each.shape == np.shape(result))])
        found.append(call.xp.where(same == FINITE, anywhere, same))
    return found


_RULES: dict[str, Callable[[Call], list[Any]]] = {
    **dict.fromkeys(primitives.ELEMENTWISE, _elementwise),
    **dict.fromkeys(("max", "min", "clamp"), _extreme),
    **dict.fromkeys(primitives.REDUCTIONS, _reduction),
    **dict.fromkeys(("reduce_max", "reduce_min"), _reduce_extreme),
    **dict.fromkeys(primitives.CUMULATIVE, _cumulative),
    **dict.fromkeys(primitives.IDENTITIES, lambda call: list(call.labels)),
    **dict.fromkeys(_REARRANGEMENTS | {"gather"}, _rearranged),
    **dict.fromkeys(primitives.SCATTERS, _scatter),
    **dict.fromkeys(primitives.WINDOWS, _window),
    **dict.fromkeys(primitives.MATRIX, lambda call: _batched(call, np.ndim(call.operands[0]) - 2)),
    **dict.fromkeys(("psum", "psum_invariant", "pmax", "pmin"), _across_shards),
    "conv_general_dilated": _convolution,
    "dot_general": _dot,
    "fft": lambda call: _batched(call, np.ndim(call.operands[0]) - len(call.params["fft_lengths"])),
    "ppermute": _permuted,
    "reduce_scatter": _reduce_scatter,
    "select_n": _select,
    "sort": _sort,
    "top_k": _top_k,
    "tridiagonal_solve": lambda call: _batched(call, np.ndim(call.operands[0]) - 1),
}
