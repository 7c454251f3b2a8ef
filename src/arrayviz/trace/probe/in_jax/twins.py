"""JAX's primitives a second time, in a wider dtype."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from arrayviz.jaxprs import compat
from arrayviz.jaxprs.primitives import SCATTERS, names

# What these give depends on their operands' dtype, or on code that is not JAX's.
_TIED_TO_DTYPE = names("""
    bitcast_convert_type buffer_callback ffi_call io_callback nextafter pure_callback
    rng_uniform wide
""")
# These take any dtype, if their bodies do.
_WITH_PLAIN_BODIES = SCATTERS | names("""
    cond custom_linear_solve reduce reduce_window scan select_and_scatter while
""")


def has_numbers(value: Any) -> bool:
    """Of an array or its type. Keys, references and tokens have none."""
    dtype = getattr(value, "dtype", None)
    is_reference = isinstance(getattr(value, "aval", value), jax.ref.AbstractRef)
    if dtype is None or is_reference or isinstance(value, jax.Ref):
        return False
    return bool(jnp.issubdtype(dtype, jnp.number) or dtype == np.bool_)


def wider(dtype: Any, against: str) -> Any:
    if not jnp.issubdtype(dtype, jnp.inexact):
        return dtype
    is_complex = jnp.issubdtype(dtype, jnp.complexfloating)
    wide = np.result_type(against, np.complex64) if is_complex else np.dtype(against)
    return wide if dtype.itemsize < wide.itemsize else dtype


def wider_type(aval: Any, against: str) -> Any:
    return aval.update(dtype=wider(aval.dtype, against)) if has_numbers(aval) else aval


def widened(value: Any, against: str) -> Any:
    aval = jax.typeof(value)
    wide = wider_type(aval, against)
    return value if wide == aval else lax.convert_element_type(value, wide.dtype)


def bound(primitive: Any, operands: Sequence[Any], params: Mapping[str, Any]) -> list[Any]:
    results = primitive.bind(*operands, **primitive.get_bind_params(params))
    return list(results) if primitive.multiple_results else [results]


def second_run(
    primitive: Any,
    params: Mapping[str, Any],
    operands: Sequence[Any],
    against: str,
    widen_body: Callable[[Any], Any],
) -> list[Any] | None:
    """The results for wide operands, or None if the primitive cannot take those."""
    name, bodies = primitive.name, compat.sub_jaxprs(params)
    if name in _TIED_TO_DTYPE or (bodies and name not in _WITH_PLAIN_BODIES):
        return None
    if name == "reduce_precision":
        return list(operands)
    params = {
        key: wider(each, against) if isinstance(each, np.dtype) else each
        for key, each in compat.with_bodies(params, [widen_body(b.jaxpr) for b in bodies]).items()
    }
    if "precision" in params:
        # Accelerators multiply float32 matrices in fewer bits by default.
        params["precision"] = (lax.Precision.HIGHEST,) * 2
    try:
        return bound(primitive, operands, params)
    except (TypeError, ValueError, NotImplementedError):
        return None
