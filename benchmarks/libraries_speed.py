"""Statistics of each installed library's arrays, beside NumPy's, lovely-tensors and one `max`."""

import importlib.util

import numpy as np

import arrayviz as av
from benchmarks.timing import duration, medians, print_table

VALUES = np.random.default_rng(0).standard_normal(10**7, dtype="float32")
ON_CPU = {
    "JAX": ("jax.numpy", lambda jnp: jnp.asarray(VALUES, device=_jax_cpu())),
    "torch": ("torch", lambda torch: torch.tensor(VALUES)),
    "array-api-strict": ("array_api_strict", lambda xp: xp.asarray(VALUES, copy=True)),
    "pint": ("pint", lambda pint: pint.Quantity(VALUES.copy(), "m")),
    "dpnp, shared memory": ("dpnp", lambda dpnp: dpnp.asarray(VALUES, usm_type="shared")),
    "dpnp, device memory": ("dpnp", lambda dpnp: dpnp.asarray(VALUES, usm_type="device")),
    "MXNet": ("mxnet", lambda mx: mx.np.array(VALUES)),
}


def _jax_cpu():
    return importlib.import_module("jax").devices("cpu")[0]


def installed(name):
    return importlib.util.find_spec(name.partition(".")[0]) and importlib.import_module(name)


def against(array, other):
    """Our time, the other function's, and the ratio of the two."""
    times = medians({"ours": lambda: av.inspect(array).stats, "other": other}, rounds=31)
    return *map(duration, times.values()), times["ours"] / times["other"]


def compare_on_cpu():
    rows = []
    for name, (module, make) in ON_CPU.items():
        if library := installed(module):
            *times, ratio = against(make(library), lambda: av.inspect(VALUES).stats)
            rows.append([name, *times, f"{ratio:.2f}x"])
    print_table("1e7 float32 on the CPU", ["library", "`av.inspect`", "as NumPy", "ratio"], rows)
    if lovely := installed("lovely_tensors"):
        tensor = installed("torch").tensor(VALUES)
        *times, ratio = against(tensor, lambda: str(lovely.lovely(tensor)))
        header = ["`av.inspect`", "lovely-tensors", "speed-up"]
        print_table("1e7 float32 in torch", header, [[*times, f"{1 / ratio:.1f}x"]])


def gpu_arrays():
    values = np.tile(VALUES, 100)
    if (jax := installed("jax")) and jax.default_backend() == "gpu":
        yield "JAX", jax.device_put(values)
    if (torch := installed("torch")) and torch.cuda.is_available():
        yield "torch", torch.tensor(values, device="cuda")
    if (cupy := installed("cupy")) and cupy.is_available():
        yield "CuPy", cupy.asarray(values)


def against_bare(array):
    """The time of a product of quantities over that of the bare arrays, to the last element."""
    quantity = av.Quantity(array, "m")
    runs = {
        "ours": lambda: float((quantity * quantity).value[-1]),
        "bare": lambda: float((array * array)[-1]),
    }
    times = medians(runs, rounds=31)
    return times["ours"] / times["bare"]


def compare_on_gpu():
    rows = []
    for name, array in gpu_arrays():
        *times, ratio = against(array, lambda array=array: float(array.max()))
        small = array[:1000]
        card = medians({"card": lambda small=small: av.inspect(small)._repr_html_()}, rounds=31)
        quantities = against_bare(array[: len(VALUES)])
        rows.append([name, *times, f"{ratio:.1f}x", duration(card["card"]), f"{quantities:.2f}x"])
    if rows:
        header = ["library", "`av.inspect`", "`max`", "ratio", "card of 1,000", "`q * q` of 1e7"]
        print_table("1e9 float32 on the GPU", header, rows)


if __name__ == "__main__":
    compare_on_cpu()
    compare_on_gpu()
