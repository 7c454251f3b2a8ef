"""What the result of an operation should have been, from NumPy in double precision."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from arrayviz.arrays.records import Values
from arrayviz.trace.promotion import families
from arrayviz.trace.promotion.blocks import Extent, Found, blocks, extent, find
from arrayviz.trace.promotion.calls import dtype_argument, is_array
from arrayviz.trace.promotion.operands import host_values, operand_of
from arrayviz.trace.promotion.operation import Operation

_IGNORED_KEYWORDS = {"dtype", "precision", "preferred_element_type"}
# These widen their operand as they go.
_TAKE_A_DTYPE = families.ACCUMULATING | {"mean"}


@dataclass(frozen=True)
class Exact:
    """`function(*arrays)` is what `result` should be, element by element."""

    result: Values
    function: Callable[..., Any]
    arrays: list[Values]

    def of(self, *stretches: Any) -> Any:
        return self.function(*map(_widened, stretches))

    def find(self, test: Callable[[Values, Values], Any]) -> Found:
        """Tests the result and the exact values, which also make the `first` that is found."""
        found = find(lambda got, *given: test(got, self.of(*given)), self.result, *self.arrays)
        return found._replace(first=(found.first[0], self.of(*found.first[1:]))) if found else found

    def extent(self) -> Extent:
        return extent(self.of(*given) for given in blocks(*self.arrays))


def exact_result(operation: Operation) -> Exact | None:
    """None if it cannot be worked out."""
    result, inputs = operation.output, [each for each in operation.inputs if each is not None]
    if result is None or len(inputs) < len(operation.inputs):
        return None
    if operation.name in families.ELEMENTWISE | families.COMPARISONS:
        function = _shifted if operation.name == "left_shift" else getattr(np, operation.name)
        is_plain = len(inputs) == len(operation.terms) == getattr(function, "nin", 2)
        if not is_plain or _keywords(operation) or operation.converts_units:
            return None
        if not _broadcast_to(inputs, result.shape):
            return None
        if np.ma.isMaskedArray(operation.result.value):
            # What is masked was read as zero.
            arrays = [np.ma.getmaskarray(operation.result.value), *inputs]
            return Exact(result, lambda mask, *given: np.where(mask, 0, function(*given)), arrays)
        return Exact(result, function, inputs)
    whole = repeated(operation)
    if whole is None or whole.size != result.size:
        return None
    return Exact(result, lambda values: values, [whole.reshape(result.shape)])


def repeated(operation: Operation) -> Values | None:
    """The same call in NumPy, for an operation that needs its operands whole."""
    call, name = operation.call, operation.name
    args = call.positional if call else [term.value for term in operation.terms]
    # An operand was overwritten, or NumPy would write to the user's array again.
    if any(each is operation.result.value for each in args) or "out" in _keywords(operation):
        return None
    try:
        if call and call.update:
            return _updated(*call.update, *args)
        # Without the call there is no knowing the axis, which only a total does not need.
        repeatable = families.REPEATABLE if call else ("matmul", "dot", "sum")
        if name not in repeatable or operation.converts_units:
            return None
        keywords = _keywords(operation)
        args = [_on_host(each) for each in args if not dtype_argument(each)]
        if name in _TAKE_A_DTYPE:
            keywords["dtype"] = _widened(np.empty(0, args[0].dtype)).dtype
        else:
            args = [_widened(each) if isinstance(each, np.ndarray) else each for each in args]
        if operation.library == "torch" and name in ("var", "std"):
            keywords.setdefault("ddof", 1)
        return np.asarray(getattr(np.linalg if name == "norm" else np, name)(*args, **keywords))
    except (TypeError, ValueError, IndexError):
        # Each library has arguments that NumPy lacks, and JAX takes an index that is out of range.
        return None


def _updated(array: Any, index: Any, method: str, values: Any, *_: Any) -> Values | None:
    if method not in ("add", "subtract", "multiply"):
        return None
    updated = _widened(_on_host(array)).copy()
    index = tuple(map(_on_host, index)) if isinstance(index, tuple) else _on_host(index)
    getattr(np, method).at(updated, index, _widened(_on_host(values)))
    return updated


def _keywords(operation: Operation) -> dict[str, Any]:
    given = operation.call.kwargs if operation.call else {}
    kept = given.keys() - _IGNORED_KEYWORDS
    return {families.NUMPY_KEYWORDS.get(key, key): given[key] for key in kept}


def _on_host(value: Any) -> Any:
    if not is_array(value) or (operand := operand_of(value)) is None:
        return value
    if (values := host_values(value, operand)) is None:
        raise ValueError("The values are out of reach.")
    return values


def _widened(values: Any) -> Values:
    return np.asarray(values, complex if np.iscomplexobj(values) else float)


def _broadcast_to(arrays: list[Values], shape: tuple[int, ...]) -> bool:
    try:
        return np.broadcast_shapes(*(each.shape for each in arrays)) == shape
    except ValueError:
        return False


def _shifted(value: Values, count: Values) -> Any:
    return value * 2**count
