"""The same expression in every library."""

import ast
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from importlib.util import find_spec
from itertools import product
from typing import Any, NamedTuple

import jax
import numpy as np

from arrayviz.trace.expression import BadArgument, Expression
from arrayviz.trace.promotion.calls import Call, dtype_argument
from arrayviz.trace.promotion.dtypes import (
    PYTHON_SCALARS,
    WITHOUT_X64,
    kind_of,
    name_of,
    numpy_dtype,
)
from arrayviz.trace.promotion.evaluation import Evaluation
from arrayviz.trace.promotion.families import NUMPY_KEYWORDS, SYNONYMS
from arrayviz.trace.promotion.libraries import MODULES, TITLES, dtype_in, namespace
from arrayviz.trace.promotion.operands import MAX_CHECKED, Term, host_values, is_large, operand_of
from arrayviz.trace.promotion.records import Comparison, Operand, Promotion


class Column(NamedTuple):
    title: str
    library: str
    x64: bool = False
    mode: str = "standard"


COLUMNS = (
    Column("JAX, x64 off", "jax"),
    Column("JAX, x64 on", "jax", x64=True),
    Column("JAX, strict", "jax", x64=True, mode="strict"),
    Column("NumPy", "numpy"),
    Column("torch", "torch"),
    Column("Array API", "array_api"),
    *([Column("dpnp", "dpnp")] if find_spec("dpnp") else []),
)


@contextmanager
def jax_settings(x64: bool, mode: str = "standard") -> Iterator[None]:
    """Both settings are for this thread only, and end with the block."""
    with jax.enable_x64(x64), jax.numpy_dtype_promotion(mode):
        yield


def in_each_library(title: str, trace: Callable[[str], Promotion]) -> Comparison:
    columns: dict[str, Promotion | None] = {}
    for column in COLUMNS:
        columns[column.title] = None
        if find_spec(MODULES[column.library]):
            is_jax = column.library == "jax"
            with jax_settings(column.x64, column.mode) if is_jax else nullcontext():
                columns[column.title] = trace(column.library)
    return Comparison(title, columns)


def compare(expression: Expression) -> Comparison:
    """Runs the expression on a copy of its arrays in each library."""
    shared: dict[ast.expr, Any] = {}
    settings = (jax.enable_x64.value, jax.numpy_dtype_promotion.value)
    return in_each_library(
        expression.source_of(expression.tree),
        lambda library: _Translation(expression, library, shared, settings).run(),
    )


class _Translation(Evaluation):
    """What involves no array, such as `np.sqrt(2)`, is evaluated once as written, and `shared`."""

    def __init__(
        self, expression: Expression, library: str, shared: dict[ast.expr, Any], settings: Any
    ) -> None:
        super().__init__(expression)
        self.library, self.shared, self.settings = library, shared, settings

    def atom(self, node: ast.expr, depth: int) -> Any:
        return self._once(node, depth, lambda: super(_Translation, self).atom(node, depth))

    def part(self, node: Any, depth: int, owner: Any, name: str, get: Any) -> Any:
        value = super().part(node, depth, owner, name, get)
        return value if operand_of(owner) else self._carried(node, depth, value)

    def method(self, node: ast.Call, depth: int, owner: Any, name: str) -> Any:
        operand = operand_of(owner)
        if operand and not hasattr(owner, name):
            return _Missing(name)
        return super().method(node, depth, owner, name)

    def call(self, node: ast.expr, depth: int, call: Call) -> Any:
        if not any(_is_carried(term.operand) for term in call.terms) and not call.runs_users_code:
            return self._once(node, depth, lambda: self.attempt(node, depth, [], call.run)[0])
        value, notes = self.attempt(node, depth, call.terms, lambda: self._translated(call))
        self.record(node, depth, call.name, call.terms, value, notes, call)
        return value

    def _once(self, node: ast.expr, depth: int, evaluate: Callable[[], Any]) -> Any:
        if node not in self.shared:
            with jax_settings(*self.settings):
                self.shared[node] = evaluate()
        return self._carried(node, depth, self.shared[node])

    def _carried(self, node: ast.expr, depth: int, value: Any) -> Any:
        source = self.expression.source_of(node)
        if type(value) in (list, tuple) and any(map(operand_of, value[:1])):
            return type(value)(self._carried(node, depth, item) for item in value)
        if (operand := operand_of(value, source)) is None or not _is_carried(operand):
            return value
        if is_large(operand):
            raise BadArgument(f"{source} has over {MAX_CHECKED:,} elements: compare a slice of it.")
        terms = [Term(operand, value)]
        copy, _ = self.attempt(node, depth, terms, lambda: _copy(value, operand, self.library))
        if self.library == "jax" and operand.dtype in WITHOUT_X64 and not jax.enable_x64.value:
            self.record(node, depth, "asarray", terms, copy)
        return copy

    def _translated(self, call: Call) -> Any:
        if not call.name:
            return self._checked(call.run())
        args = [self._argument(each) for each in call.args]
        spelling = {} if self.library == "torch" else NUMPY_KEYWORDS
        kwargs = {spelling.get(key, key): self._argument(v) for key, v in call.kwargs.items()}
        dtype = call.asked_dtype
        if call.receiver and isinstance(call.function, _Missing):
            args.insert(0, call.receiver.value)
        elif call.receiver or call.package in (self.library, None) or call.name == "set":
            return replace(call, args=args, kwargs=kwargs).run()
        if dtype and call.name in ("astype", "to", "type"):
            dtype = self._dtype(dtype)
            return (
                args[0].to(dtype)
                if self.library == "torch"
                else self._find("astype")(args[0], dtype)
            )
        module = str(getattr(call.function, "__module__", ""))
        group = next((each for each in ("linalg", "fft") if each in module), None)
        return self._find(call.name, group)(*args, **kwargs)

    def _argument(self, value: Any) -> Any:
        is_dtype = name_of(value) or (isinstance(value, str) and dtype_argument(value))
        return self._dtype(dtype_argument(value) or "") if is_dtype else value

    def _dtype(self, name: str) -> Any:
        if name in PYTHON_SCALARS and self.library == "jax":
            return type(PYTHON_SCALARS[name])
        return dtype_in(self.library, numpy_dtype(name).name)

    def _find(self, name: str, group: str | None = None) -> Any:
        module = namespace(self.library)
        module = getattr(module, group) if group else module
        names = [name, *(other for other, usual in SYNONYMS.items() if usual == name)]
        names += ["asarray"] if name in ("array", "tensor", "as_tensor") else []
        modules = [module, jax.nn] if self.library == "jax" else [module]
        for module, each in product(modules, names):
            if callable(function := getattr(module, each, None)):
                return function
        raise AttributeError(f"There is no {name} in {TITLES[self.library]}.")

    def _checked(self, result: Any) -> Any:
        operand = operand_of(result)
        if operand and _is_carried(operand) and operand.library != self.library:
            other = TITLES.get(operand.library, operand.library)
            raise TypeError(f"The function computes in {other}, whatever it is given.")
        return result


class _Missing:
    """A method of another library's arrays, which this one may have as a function."""

    def __init__(self, name: str) -> None:
        self.__name__ = name


def _is_carried(operand: Operand) -> bool:
    return operand.form in ("array", "0-d") and kind_of(operand.dtype) is not None


def _copy(value: Any, operand: Operand, library: str) -> Any:
    if (values := host_values(value, operand)) is None:
        raise TypeError(f"The values of {operand.source} cannot be read.")
    if operand.unit is not None:
        from arrayviz.units.quantity import Quantity

        leaf, _, unit = Quantity(value).stored
        inner = operand_of(leaf)
        return Quantity(_copy(leaf, inner, library) if inner and _is_carried(inner) else leaf, unit)
    if library == "jax" and operand.weak:
        return jax.numpy.copy(value)
    dtype = dtype_in(library, operand.dtype)
    if library == "torch":
        # torch cannot read NumPy's bfloat16.
        portable = values.astype("float32") if values.dtype.kind == "V" else values
        return namespace("torch").from_numpy(np.array(portable, order="C")).to(dtype)
    return namespace(library).asarray(values, copy=True)
