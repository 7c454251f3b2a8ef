"""Quantity beside bare JAX, unxt and saiunit. Run: python -m benchmarks.units_speed [SIZE ...]"""

import statistics
import sys
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import quaxed.numpy
import saiunit
import unxt
from astropy.constants import c

import arrayviz as av
from benchmarks.timing import duration, medians, print_table

# Each runs with `np` as the library's own namespace. x and y are in m, k in km, t in s, w in deg.
SAME_UNITS = [
    "x + y", "x * t", "x / t", "2.5 * x", "x ** 2", "-x", "x < y", "x > 0", "x @ t",
    "x[3]", "x[1:]", "x.at[0].set(one)", "x.mean()", "x.sum(axis=0)", "x.std()", "x.max()",
    "x.reshape(10, -1)", "x.T", "x.astype('float16')", "np.sqrt(x)", "np.abs(x)",
    "np.maximum(x, y)", "np.mean(x)", "np.cumsum(x)", "np.dot(x, t)", "np.diff(x)",
    "np.concatenate([x, y])", "np.stack([x, y])", "np.where(mask, x, y)", "np.where(mask, x, 0)",
    "np.clip(x, one, y)", "np.linalg.norm(x)", "x * c", "c * x", "(x + y) * (x - y)",
]  # fmt: skip
# Bare JAX does the same operation without the conversion.
CONVERTING = [
    "x + k", "x < k", "np.sin(w)", "np.exp(ratio)", "np.concatenate([x, k])",
    "np.where(mask, x, k)", "to(k, 'm')", "to(k, 'nm')",
]  # fmt: skip
JITTED = ["jitted(x, t)", "with_constant(x, t)"]


def libraries():
    def sai(unit):
        names = {"m": "meter", "km": "kmeter", "nm": "nmeter", "s": "second", "deg": "degree"}
        return getattr(saiunit, names[unit])

    return {
        "JAX": SimpleNamespace(
            np=jnp, make=lambda x, unit: x, to=lambda x, unit: x * 1000.0, constant=float(c.value)
        ),
        "arrayviz": SimpleNamespace(
            np=np, make=av.Quantity, to=lambda q, unit: q.to(unit), constant=c
        ),
        "unxt": SimpleNamespace(
            np=quaxed.numpy,
            make=unxt.Quantity,
            to=lambda q, unit: q.uconvert(unit),
            constant=unxt.Quantity(c.value, "m/s"),
        ),
        "saiunit": SimpleNamespace(
            np=saiunit.math,
            make=lambda x, unit: saiunit.Quantity(x, unit=sai(unit)),
            to=lambda q, unit: q.to(sai(unit)),
            constant=float(c.value) * saiunit.meter / saiunit.second,
        ),
    }


def variables(library, size):
    values = jnp.linspace(1, 2, size)
    units = {"x": "m", "y": "m", "k": "km", "t": "s", "w": "deg"}
    names = {name: library.make(values + i, unit) for i, (name, unit) in enumerate(units.items())}
    return names | {
        "np": library.np,
        "to": library.to,
        "one": library.make(jnp.float32(1.5), "m"),
        "ratio": names["x"] / names["k"],
        "c": library.constant,
        "with_constant": jax.jit(lambda x, t: library.constant * x * t / x**2),
        "mask": values > 1.5,
        "jitted": jax.jit(lambda x, t: 0.5 * x * (x / t) ** 2),
    }


def contender(source, names, size):
    """The call, or None where the library cannot do it."""
    call = eval(f"lambda: {source}", names)
    try:
        jax.block_until_ready(call())
    except Exception:
        return None
    # Small operations finish within the call, and waiting would cost more than they do.
    return call if size < 10_000 else lambda: jax.block_until_ready(call())


def time_all(source, namespaces, size):
    calls = {name: contender(source, names, size) for name, names in namespaces.items()}
    calls = {name: call for name, call in calls.items() if call}
    rough = medians(calls, rounds=1)
    quick = {name: call for name, call in calls.items() if rough[name] < 2e-4}
    slow = {name: call for name, call in calls.items() if name not in quick}
    return medians(quick, rounds=15, calls=100) | medians(slow, rounds=5)


def main(sizes):
    for size in sizes:
        namespaces = {name: variables(each, size) for name, each in libraries().items()}
        rows, gains = [], []
        for sources, target in ((SAME_UNITS, 1.5), (CONVERTING, 2), (JITTED, 1.3)):
            for source in sources:
                times = time_all(source, namespaces, size)
                peers = [times[name] for name in ("unxt", "saiunit") if name in times]
                if peers and sources is not JITTED:
                    gains.append(min(peers) / times["arrayviz"])
                shown = [duration(times[name]) if name in times else "fails" for name in namespaces]
                ratio = times["arrayviz"] / times["JAX"]
                rows.append([f"`{source}`", *shown, f"{ratio:.2f}x", f"{target}x"])
        header = ["Operation", *namespaces, "arrayviz / JAX", "Target"]
        print_table(f"Units, {size:,} float32 elements", header, rows)
        gain = statistics.geometric_mean(gains)
        print(f"\nEagerly, by geometric mean: {gain:.2f}x as fast as the faster peer.")


if __name__ == "__main__":
    main([int(float(size)) for size in sys.argv[1:]] or [100, 10_000_000])
