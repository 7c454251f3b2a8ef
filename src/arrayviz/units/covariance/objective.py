"""The user's function of a tree with units, as a function of one vector of plain numbers."""

import math
from typing import Any, NamedTuple

import astropy.units as u
import jax
import jax.numpy as jnp
import numpy as np

from arrayviz.arrays.containers import key_step
from arrayviz.arrays.records import Values
from arrayviz.backends import Function, library_for
from arrayviz.backends.dtypes import Array, normal_range
from arrayviz.units import rules
from arrayviz.units.autodiff import grad
from arrayviz.units.covariance.compiling import compiled
from arrayviz.units.dispatch.calls import as_operand
from arrayviz.units.operands import is_quantity
from arrayviz.units.quantity import Quantity
from arrayviz.units.range.eager import on_host_in_float64
from arrayviz.units.tags import ONE, Tag, wrap

MOST_NUMBERS = 2000
# Each takes about as much memory as a gradient.
_DIRECTIONS_AT_ONCE = 32


class _Parameter(NamedTuple):
    # Its position among the leaves of the tree, and its numbers' in the vector.
    leaf: int
    span: slice
    shape: tuple[int, ...]
    tag: Tag | None
    dtype: np.dtype[Any]


class Objective:
    """The function at `values + scales * change`, for a vector `change`.

    A scale starts near its value, so that the derivatives fit float32 whatever the units are.
    """

    def __init__(self, function: Function, params: Any) -> None:
        self._function = function
        pairs, self._structure = jax.tree.flatten_with_path(params, is_leaf=is_quantity)
        self._leaves = [leaf for _, leaf in pairs]
        self._parameters: list[_Parameter] = []
        names, values = list[str](), list[Values]()
        for position, (keys, leaf) in enumerate(pairs):
            path = "".join(key_step(k.key) if hasattr(k, "key") else str(k) for k in keys)
            path = path.removeprefix(".")
            if not _is_parameter(leaf, path or "params"):
                continue
            operand = as_operand(leaf)
            values.append(on_host_in_float64(operand))
            span = slice(len(names), len(names) + values[-1].size)
            if span.stop > MOST_NUMBERS:
                raise ValueError(f"av.covariance takes up to {MOST_NUMBERS} parameters.")
            names += [path + str(list(i) or "") or "params" for i in np.ndindex(values[-1].shape)]
            dtype = jnp.promote_types(jnp.result_type(operand._leaf, float), np.float32)
            tag = operand._tag if is_quantity(leaf) else None
            self._parameters.append(_Parameter(position, span, values[-1].shape, tag, dtype))
        if not names:
            raise ValueError("av.covariance found no numbers in params.")
        self.names = tuple(names)
        self.values = np.concatenate([each.ravel() for each in values])
        if not np.isfinite(self.values).all():
            first = np.argmin(np.isfinite(self.values))
            raise ValueError(f"{names[first]} is {self.values[first]}: the fit has failed.")
        owners = [p for p in self._parameters for _ in range(math.prod(p.shape))]
        self.units = tuple((owner.tag or ONE).unit for owner in owners)
        self.dtype = np.result_type(*(each.dtype for each in self._parameters))
        self.precisions = np.array([np.finfo(owner.dtype).eps for owner in owners], float)
        # Only a quantity can take a scale that its dtype cannot hold.
        self._scale_limits = np.transpose(
            [normal_range(float if p.tag else p.dtype) for p in owners]
        )
        self.scales = np.ones(len(names))
        self.rescale(np.ldexp(1.0, np.frexp(self.values)[1] - (self.values != 0)))

    def rescale(self, factors: Values) -> None:
        self.scales = np.clip(self.scales * factors, *self._scale_limits)
        # The scales are constants of the compiled code.
        self._value = compiled(self._evaluate)
        self._derivatives = compiled(self._differentiate)

    def value_at(self, change: Values) -> float:
        return float(self._value(jnp.asarray(change, self.dtype)))

    def derivatives(self, directions: Values) -> tuple[Values, Values]:
        """At no change: the gradient, and the Hessian times a square matrix of `directions`."""
        count = len(directions)
        # Batches of one size need only one compilation.
        size = math.ceil(count / math.ceil(count / _DIRECTIONS_AT_ONCE))
        rows = np.pad(directions.T.astype(self.dtype), ((0, -count % size), (0, 0)))
        start = jnp.zeros(count, self.dtype)
        results = [self._derivatives(start, batch) for batch in rows.reshape(-1, size, count)]
        products = np.concatenate([np.asarray(product, float) for _, product in results])
        return np.asarray(results[0][0], float), products[:count].T

    def _differentiate(self, change: Array, rows: Array) -> tuple[Array, Array]:
        gradient, linear = jax.linearize(grad(self._evaluate), change)
        return gradient, jax.vmap(linear)(rows)

    def _evaluate(self, change: Array) -> Any:
        leaves = list(self._leaves)
        for position, span, shape, tag, dtype in self._parameters:
            step = change[span].reshape(shape).astype(dtype)
            scale = self.scales[span].reshape(shape)
            if tag:
                step = Quantity(step) * Quantity(scale, rules.step(tag).unit)
                leaves[position] = Quantity(leaves[position]) + step
            else:
                leaves[position] = jnp.asarray(leaves[position], dtype) + step * scale.astype(dtype)
        return _as_number(self._function(jax.tree.unflatten(self._structure, leaves)))

    def as_steps(self, vector: Values) -> Any:
        """A tree like the parameters, in the units of their differences: mag for mag(AB)."""
        leaves: list[object] = [None] * len(self._leaves)
        for position, span, shape, tag, _ in self._parameters:
            part = vector[span].reshape(shape).copy()
            leaves[position] = wrap(part if shape else part.item(), tag and rules.step(tag))
        return jax.tree.unflatten(self._structure, leaves)


def _is_parameter(leaf: object, path: str) -> bool:
    """Other leaves, such as a model's flags and activation functions, are passed as they are."""
    kind: Any = type(leaf)
    if not (is_quantity(leaf) or library_for(kind)):
        return False
    array = as_operand(leaf)._leaf
    library = library_for(type(array))  # type: ignore[arg-type]
    if library is None or library.name not in ("numpy", "jax"):
        raise TypeError(f"JAX cannot differentiate {path}, which is a {type(array).__name__}.")
    if reason := library.unreadable(array):
        raise TypeError(f"av.covariance needs the value of {path}, which is {reason}.")
    if np.iscomplexobj(array):
        raise TypeError(f"{path} is complex. Pass its real and imaginary parts as two parameters.")
    return kind is not bool and jnp.issubdtype(jnp.result_type(array), jnp.number)


def _as_number(result: Any) -> Array:
    if is_quantity(result):
        result = Quantity(result)
        if result._tag.dimensions:
            raise u.UnitConversionError(
                f"A log-likelihood is a plain number, and this is in {result._tag.describe()}."
                " Divide each residual by its error."
            )
        result = result.to_value("")
    if isinstance(result, (tuple, list, dict)) or np.shape(result):
        found = (
            f"shape {result.shape}" if hasattr(result, "shape") else f"a {type(result).__name__}"
        )
        raise TypeError(f"The negative log-likelihood must be one number, and this gave {found}.")
    return result
