"""Comparing two containers, leaf by leaf."""

from collections.abc import Iterator

from arrayviz.arrays.containers import children, is_container, key_step
from arrayviz.arrays.layers import boxed_array
from arrayviz.arrays.source import adapter_for
from arrayviz.arrays.walk import MOST_VISITS, Remark, walk
from arrayviz.comparison import paths
from arrayviz.comparison.operands import fields_of, is_one_array, source_for
from arrayviz.comparison.pairs import compare_arrays, unpaired
from arrayviz.comparison.records import Comparison, Tolerance, TreeComparison
from arrayviz.comparison.tolerances import given


def compare_trees(
    actual: object, expected: object, *, rtol: float | None, atol: object
) -> TreeComparison:
    for name, tolerance in (("rtol", rtol), ("atol", atol)):
        if tolerance is not None:
            given(name, tolerance)
    _check_containers(actual, expected)
    ours, theirs = leaves_of(actual, "actual"), leaves_of(expected, "expected")
    skipped = [
        path for side in (theirs, ours) for path, leaf in side.items() if _has_no_values(leaf)
    ]
    ours, theirs = (
        {path: leaf for path, leaf in side.items() if not _has_no_values(leaf)}
        for side in (ours, theirs)
    )
    partners = paths.matched(ours, theirs)
    taken = set(partners.values())
    leaves = {
        path: _compared(ours[partner], theirs[path], rtol, atol)
        for path, partner in partners.items()
    }
    paired = [path for path, each in leaves.items() if not each.problem]
    paired.sort(key=lambda path: leaves[path].severity, reverse=True)
    return TreeComparison(
        {path: leaves[path] for path in (*paired, *leaves)},
        missing=tuple(path for path in theirs if path not in partners),
        extra=tuple(path for path in ours if path not in taken),
        skipped=tuple(dict.fromkeys(skipped)),
    )


def _check_containers(actual: object, expected: object) -> None:
    sides = {"actual": actual, "expected": expected}
    others = {name: obj for name, obj in sides.items() if not _has_children(obj)}
    for name, obj in others.items():
        if not is_one_array(obj):
            raise TypeError(
                f"{name} must be an array, a quantity, a number or a container of those, "
                f"but is a {type(obj).__name__}"
            )
    if others:
        described = (
            f"{name} is one array" if name in others else f"{name} is a {type(obj).__name__}"
            for name, obj in sides.items()
        )
        raise TypeError(f"cannot compare an array with a container: {', and '.join(described)}")


def _compared(actual: object, expected: object, rtol: float | None, atol: object) -> Comparison:
    """A pair that cannot be compared fails with its reason, and the others are still compared."""
    try:
        return compare_arrays(actual, expected, rtol=rtol, atol=atol)
    except (TypeError, ValueError, OverflowError) as error:
        summaries = source_for(actual).summary, source_for(expected).summary
        problem = str(error).removeprefix("cannot compare: ")
        return unpaired(Comparison(*summaries, Tolerance(0.0, 0.0)), problem)


def _has_children(obj: object) -> bool:
    cls: type = type(obj)
    return bool(fields_of(obj)) if adapter_for(cls) else is_container(cls) and cls is not Remark


def _has_no_values(leaf: object) -> bool:
    """Whether it is a function, or what JAX gives as the gradient of an integer."""
    cls: type = type(leaf)
    if adapter_for(cls):
        return source_for(leaf).summary.dtype == "float0"
    return callable(leaf) and not isinstance(leaf, type) and not is_one_array(leaf)


def leaves_of(root: object, name: str) -> dict[str, object]:
    """Arrays, lists of numbers and other plain values, by path. None stands for no leaf."""
    walked = walk(root, stand_in_for=boxed_array)
    if not walked.complete:
        raise ValueError(f"{name} has over {MOST_VISITS:,} items: compare it in parts")
    leaves: dict[str, object] = {}
    for path, leaf in _opened(walked.found, root):
        if isinstance(leaf, Remark):
            raise ValueError(f"{name} cannot be compared at {path or 'the top'}: {leaf.text}")
        if path in leaves:
            raise ValueError(f"{name} has two leaves with the path {path}")
        leaves[path] = leaf
    return leaves


def _opened(found: list[tuple[str, object]], root: object) -> Iterator[tuple[str, object]]:
    """A walk does not enter structured arrays, or containers that hold no array."""
    stack = found[::-1]
    while stack:
        path, item = stack.pop()
        if not _has_children(item) or (item is not root and is_one_array(item) and item):
            if item is not None:
                yield path, item
            continue
        fields = fields_of(item)
        inside = ((key_step(k), v) for k, v in fields.items()) if fields else children(item)
        stack += reversed(
            [(path + step if path else step.removeprefix("."), v) for step, v in inside]
        )
