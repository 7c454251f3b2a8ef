"""A call that is about to be made: whose function it is, and which arguments are operands."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from types import BuiltinFunctionType
from typing import Any

import numpy as np

from arrayviz.backends.recognition import package_of
from arrayviz.trace.promotion.dtypes import name_of, spelled
from arrayviz.trace.promotion.families import SYNONYMS, TORCH_CASTS
from arrayviz.trace.promotion.operands import Term, numbers_of, operand_of

_ARRAY_PACKAGES = {
    "numpy",
    "jax",
    "jaxlib",
    "torch",
    "dpnp",
    "array_api_strict",
    "ml_dtypes",
    "arrayviz",
}
_MAX_ITEMS = 64


@dataclass
class Call:
    """`terms` are the operands among the arguments, after the `receiver` of an array's method."""

    function: Any
    args: list[Any]
    kwargs: dict[str, Any]
    terms: list[Term]
    receiver: Term | None
    # The `x`, `i` and "add" of `x.at[i].add(y)`.
    update: tuple[Any, Any, str] | None

    def run(self) -> Any:
        return self.function(*self.args, **self.kwargs)

    @cached_property
    def package(self) -> str | None:
        """The array library that the function belongs to, if any."""
        if self.receiver:
            return self.receiver.operand.library
        if _is_torch_object(getattr(self.function, "__self__", self.function)):
            return None
        module = getattr(self.function, "__module__", None) or package_of(type(self.function))
        if isinstance(self.function, np.ufunc):
            return "numpy"
        package = str(module).partition(".")[0]
        return package if package in _ARRAY_PACKAGES else None

    @cached_property
    def name(self) -> str:
        """NumPy's name for the operation. Empty if it is not an array library's."""
        if self.function is abs:
            return "abs"
        if self.package is None:
            return ""
        if self.update:
            return "set"
        if self._implied_dtype:
            return "astype"
        name = str(getattr(self.function, "__name__", type(self.function).__name__)).lstrip("_")
        name = name.removeprefix("linalg_")
        return "astype" if name == "convert_element_type" else SYNONYMS.get(name, name)

    @property
    def runs_users_code(self) -> bool:
        functions = (each for each in (*self.args, *self.kwargs.values()) if callable(each))
        return not self.name or any(not isinstance(each, type) for each in functions)

    @property
    def may_hide_numpy(self) -> bool:
        """Whether it gives NumPy's arrays to Python code, in which NumPy cannot be watched."""
        is_python = not self.name and not isinstance(self.function, BuiltinFunctionType | type)
        return is_python and any(term.operand.library == "numpy" for term in self.terms)

    @property
    def runs_a_graph(self) -> bool:
        """Whether it is torch's backward pass, which has the casts of the user's forward one."""
        return self.package == "torch" and self.name in ("backward", "grad")

    @property
    def positional(self) -> list[Any]:
        return [self.receiver.value, *self.args] if self.receiver else self.args

    @cached_property
    def asked_dtype(self) -> str | None:
        given = (dtype_argument(each) for each in (*self.args, *self.kwargs.values()))
        return (self._implied_dtype or next(filter(None, given), None)) if self.name else None

    @cached_property
    def _implied_dtype(self) -> str | None:
        """For `jnp.float16(x)` and torch's `x.half()`."""
        method = getattr(self.function, "__name__", "") if self.receiver else ""
        return name_of(self.function) or TORCH_CASTS.get(method)


def _is_torch_object(value: Any) -> bool:
    """A module or an optimiser is a program of many operations, though its class is torch's."""
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.nn.Module | torch.optim.Optimizer)


def dtype_argument(value: Any) -> str | None:
    """Python's own types keep their names, since each library has its own width for them."""
    if any(value is each for each in (bool, int, float, complex)):
        return str(value.__name__)
    return spelled(value) if isinstance(value, str) else name_of(value)


def is_array(value: Any) -> bool:
    operand = operand_of(value)
    return operand is not None and operand.library != "python"


def terms_of(value: Any, source: str, item_sources: Sequence[str]) -> list[Term]:
    """The operands in an argument, which may be a list of arrays or of numbers."""
    if not isinstance(value, list | tuple):
        operand = operand_of(value, source)
        return [Term(operand, value)] if operand else []
    if numbers := numbers_of(value, source):
        return [Term(numbers, value)]
    if len(item_sources) != len(value):
        item_sources = [f"{source}[{index}]" for index in range(min(len(value), _MAX_ITEMS))]
    operands = map(operand_of, value, item_sources)
    return [Term(operand, item) for operand, item in zip(operands, value, strict=False) if operand]
