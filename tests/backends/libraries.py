"""Ways to put a NumPy array into each library, in each kind of memory."""

import numpy as np
import pytest


def needs(module):
    return pytest.importorskip(module)


def on_gpu(module, has_gpu):
    library = needs(module)
    if not has_gpu(library):
        pytest.skip(f"{module} has no GPU")
    return library


def jax_array(values, platform="cpu"):
    jax = needs("jax")
    if platform == "gpu":
        on_gpu("jax", lambda jax: jax.default_backend() == "gpu")
    with jax.enable_x64(True):
        return jax.device_put(values, jax.devices(platform)[0])


def strict_array(values, device="CPU_DEVICE"):
    xp = needs("array_api_strict")
    if values.dtype == "float16":
        pytest.skip("the standard has no float16")
    return xp.asarray(values, device=xp.Device(device))


def torch_sparse(values):
    if not values.ndim:
        pytest.skip("nothing to be sparse along")
    return needs("torch").tensor(values).to_sparse(max(values.ndim - 1, 1))


def mxnet_array(values, interface, context):
    mx = needs("mxnet")
    if values.dtype.kind == "c" or (interface == "nd" and not values.ndim):
        pytest.skip("MXNet has no such array")
    return getattr(mx, interface).array(values, dtype=values.dtype, ctx=getattr(mx, context)())


def dask_array(values):
    return needs("dask.array").from_array(values, [length // 3 + 1 for length in values.shape])


def unxt_quantity(values):
    with needs("jax").enable_x64(True):
        return needs("unxt").Quantity(jax_array(values), "km/s")


def saiunit_quantity(values):
    return needs("saiunit").Quantity(jax_array(values), unit=needs("saiunit").mV)


LIBRARIES = {
    "numpy": np.asarray,
    "astropy": lambda values: needs("astropy.units").Quantity(values, "m", dtype=values.dtype),
    "jax": jax_array,
    "torch": lambda values: needs("torch").tensor(values),
    "torch-sparse": torch_sparse,
    "array-api-strict": strict_array,
    "dask": dask_array,
    "pint": lambda values: needs("pint").Quantity(values, "km/s"),
    "unxt": unxt_quantity,
    "saiunit": saiunit_quantity,
    "dpnp-device": lambda values: needs("dpnp").asarray(values, usm_type="device"),
    "dpnp-shared": lambda values: needs("dpnp").asarray(values, usm_type="shared"),
    "dpnp-usm-host": lambda values: needs("dpnp.tensor").asarray(values, usm_type="host"),
    "mxnet-np": lambda values: mxnet_array(values, "np", "cpu"),
    "mxnet-nd-pinned": lambda values: mxnet_array(values, "nd", "cpu_pinned"),
}
GPU_LIBRARIES = {
    "jax-gpu": lambda values: jax_array(values, "gpu"),
    "torch-gpu": lambda values: on_gpu("torch", lambda torch: torch.cuda.is_available()).tensor(
        values, device="cuda"
    ),
    "cupy": lambda values: on_gpu("cupy", lambda cupy: cupy.is_available()).asarray(values),
}
