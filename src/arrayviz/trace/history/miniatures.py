"""Asking NumPy or torch for the dtype and shape of a result, at a cost that no size changes.

Neither library has a cheap way to evaluate without values. So each long axis is given a short
length of its own, the real function runs on tiny arrays, and the lengths are translated back.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from arrayviz.backends.dtypes import Array
from arrayviz.trace.history.functions import Callee, Route
from arrayviz.trace.history.lookups import has_adapter
from arrayviz.trace.history.records import OutOfReach
from arrayviz.trace.history.stand_ins import (
    Shape,
    StandIns,
    blank,
    is_jax,
    is_numpy_scalar,
    leaves,
    mapped,
)

# Axes up to this long keep their length.
_SHORT = 3
# Two apart, since `diff` makes an axis one shorter.
_LABELS = (5, 7, 9, 11, 13)
_MOST_ELEMENTS = 2**16
# An array that is made from typed numbers keeps its values, up to this many.
_MOST_KNOWN = 64
_INVERTING = ("inv", "solve", "cholesky")


class Job(NamedTuple):
    """An operation and its arguments. A method's array is the first of them."""

    callee: Callee
    function: Callable[..., Any]
    args: list[Any]
    kwargs: dict[str, Any]

    def run(self) -> Any:
        return self.function(*self.args, **self.kwargs)

    def arrays(self) -> list[Array]:
        found = leaves([self.args, self.kwargs])
        return [each for each in found if has_adapter(each) or is_numpy_scalar(each)]

    def with_arguments(self, change: Callable[[Any], Any]) -> "Job":
        args, kwargs = mapped(lambda leaf, _: change(leaf), [self.args, self.kwargs])
        return self._replace(args=args, kwargs=kwargs)


def host_result(job: Job, stand_ins: StandIns) -> Any:
    """The real result if the operands are known and small, and otherwise a stand-in for it."""
    job, route = _on_the_host(job), job.callee.route
    if _is_resized(job):
        raise OutOfReach(f"{job.callee.name} could make a large array again")
    if not any(map(stand_ins.is_blank, job.arrays())):
        if route is Route.MAKER:
            check_size(job)
        result = job.run()
        if not has_adapter(result) or is_jax(result):
            return result
        if math.prod(result.shape) <= _MOST_KNOWN and not job.callee.name.startswith("empty"):
            return result
        return stand_ins.blank(result, tuple(result.shape))
    if route is Route.SCALAR or route is Route.MAKER:
        raise OutOfReach(f"{job.callee.name} needs the values of an array")
    if route is Route.VIEW:
        if any(map(stand_ins.is_blank, leaves([job.args[1:], job.kwargs]))):
            raise OutOfReach("its shape depends on the values of an array")
        sample = _viewed(job)
        if not _is_array(sample):
            return sample
        return stand_ins.blank(sample, tuple(sample.shape))
    return stand_ins.blank(*(_joined(job) if route is Route.JOIN else _from_miniature(job)))


def check_size(job: Job) -> None:
    """Refuses to make a large array from numbers."""
    args, name = job.args, job.callee.name
    if name == "arange":
        bounds = [each for each in args if not isinstance(each, type | str | np.dtype)]
        start, stop = bounds[:2] if len(bounds) > 1 else (job.kwargs.get("start", 0), bounds[0])
        step = bounds[2] if len(bounds) > 2 else job.kwargs.get("step", 1)
        size = abs((job.kwargs.get("stop", stop) - start) / step)
    elif name in ("linspace", "logspace"):
        size = args[2] if len(args) > 2 else job.kwargs.get("num", job.kwargs.get("steps", 50))
    else:
        sizes = leaves(
            [args[:1] if name == "full" else args, *map(job.kwargs.get, ("shape", "size"))]
        )
        lengths = [int(each) for each in sizes if isinstance(each, int | np.integer)]
        size = max(lengths) ** 2 if name in ("eye", "identity") else math.prod(lengths)
    if size > _MOST_ELEMENTS:
        raise OutOfReach(f"{name} would make a large array again")


def _is_resized(job: Job) -> bool:
    """Whether an argument, and not an operand's shape, sets the size of the result."""
    if job.callee.route is not Route.MINIATURE:
        return False
    is_padded = "fft" in job.callee.name and len(job.args) > 1
    return is_padded or not job.kwargs.keys().isdisjoint(("n", "s", "shape"))


def _is_array(value: object) -> bool:
    return has_adapter(value) or is_numpy_scalar(value)


def _on_the_host(job: Job) -> Job:
    """A dtype does not depend on the device, and a rehearsal must not touch an accelerator."""
    if job.callee.package != "torch":
        return job
    if job.callee.name == "cuda":
        return job._replace(function=lambda tensor: tensor, args=job.args[:1], kwargs={})
    if "device" in job.kwargs or job.callee.route is Route.MAKER or job.callee.name == "tensor":
        job = job._replace(kwargs={**job.kwargs, "device": "cpu"})
    names_a_device = any(type(each).__name__ in ("str", "int", "device") for each in job.args[1:2])
    if job.callee.name == "to" and names_a_device:
        return job._replace(args=[job.args[0], "cpu", *job.args[2:]])
    return job


def _viewed(job: Job) -> Any:
    # These two would copy a NumPy array, where `reshape` need not.
    if job.callee.name in ("ravel", "flatten") and job.callee.package != "torch":
        return job.args[0].reshape(-1)
    if job.kwargs.get("copy"):
        raise OutOfReach("it would copy a large array")
    return job.run()


def _labels(arrays: list[Array]) -> dict[int, int]:
    """The length that each long axis has in a miniature."""
    lengths = dict.fromkeys(length for each in arrays for length in each.shape if length > _SHORT)
    if len(lengths) > len(_LABELS):
        raise OutOfReach("its arrays have too many different axes")
    return dict(zip(lengths, _LABELS, strict=False))


def _sample(job: Job, labels: dict[int, int]) -> Array:
    def shrunk(value: Any) -> Any:
        if not has_adapter(value) or not value.shape:
            return value
        shape = tuple(labels.get(length, length) for length in value.shape)
        if math.prod(shape) > _MOST_ELEMENTS:
            raise OutOfReach("its arrays have too many axes")
        return blank(value, shape)

    job = job.with_arguments(shrunk)
    if job.callee.name in _INVERTING:
        job.args[0] = _with_unit_diagonal(job.args[0])
    sample = job.run()
    if not _is_array(sample):
        raise OutOfReach(f"{job.callee.name} gives no single array")
    return sample


def _with_unit_diagonal(zeros: Array) -> Array:
    """Zeros have no inverse."""
    matrix = zeros + zeros
    diagonal = list(range(matrix.shape[-1]))
    matrix[..., diagonal, diagonal] = 1
    return matrix


def _restored(length: int, labels: dict[int, int], shortened_by: int = 0) -> int:
    if length <= _SHORT:
        return length
    for real, label in labels.items():
        if label - length in (0, shortened_by):
            return real - (label - length)
    raise OutOfReach("the shape of a step cannot be told from its operands' shapes")


def _from_miniature(job: Job) -> tuple[Array, Shape]:
    labels = _labels(job.arrays())
    sample = _sample(job, labels)
    shortened_by = int(job.callee.name == "diff")
    return sample, tuple(_restored(length, labels, shortened_by) for length in sample.shape)


def _joined(job: Job) -> tuple[Array, Shape]:
    """The joined axis is the one that differs from joining the first array alone."""
    parts, rest = job.args[0], job.args[1:]
    if type(parts) not in (list, tuple) or not all(map(_is_array, parts)):
        raise OutOfReach(f"{job.callee.name} is not given a list of arrays")
    labels = _labels(list(parts))
    whole, first = (
        _sample(job._replace(args=[some, *rest]), labels) for some in (parts, parts[:1])
    )
    others = [
        _restored(length, labels) if length == alone else None
        for length, alone in zip(whole.shape, first.shape, strict=True)
    ]
    size = sum(math.prod(each.shape) for each in parts)
    joined = size // math.prod(each for each in others if each)
    return whole, tuple(joined if each is None else each for each in others)
