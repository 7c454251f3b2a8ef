import jax.numpy as jnp
import numpy as np
import pytest


@pytest.fixture(params=["jax", "numpy", "torch"])
def library(request):
    if request.param == "torch":
        pytest.importorskip("torch")
    return request.param


@pytest.fixture
def names(library):
    """`xp` is the library, `i8(1)` makes one of its 1-d arrays, and `scalar` a 0-d one."""
    xp = {"jax": jnp, "numpy": np}.get(library) or pytest.importorskip("torch")

    def maker(dtype):
        return lambda *values: xp.asarray(np.array(values, dtype))

    dtypes = {
        f"{kind[0]}{bits}": f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32)
    }
    dtypes |= {"f16": "float16", "f32": "float32", "c64": "complex64", "b": "bool"}
    made = {name: maker(dtype) for name, dtype in dtypes.items()}
    return {**made, "xp": xp, "np": np, "scalar": lambda value: xp.asarray(np.array(value))}
