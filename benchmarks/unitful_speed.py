"""What `unitful` costs: compiled, while tracing, and eagerly beside unxt with quax."""

import diffrax
import jax
import jax.numpy as jnp
import numpy as np
import quax
import unxt

import arrayviz as av
from benchmarks.timing import duration, medians, print_table
from tests.unitful.test_conversions import energy, relaxation


def speed(near, far, time):
    return (near + far) / time


FUNCTIONS = (speed, energy, relaxation)
UNITS = ("m", "km", "s")


def inputs(size):
    """The arguments as bare arrays in SI, as our quantities, and as unxt's."""
    random = np.random.default_rng(0)
    arrays = [jnp.asarray(random.uniform(1, 2, size), "float32") for _ in UNITS]
    bare = [arrays[0], arrays[1] * 1000, arrays[2]]
    return bare, list(map(av.Quantity, arrays, UNITS)), list(map(unxt.Quantity, arrays, UNITS))


def call(function, arguments):
    return lambda: jax.block_until_ready(function(*arguments))


def trace(function, arguments, wrapper):
    """A new function each time, which no cache has seen."""
    return lambda: jax.jit(wrapper(lambda *args: function(*args))).trace(*arguments)


def row(function, size, contenders, reference, calls):
    times = medians(contenders, calls=calls)
    ratio = f"{times['unitful'] / times[reference]:.2f}"
    return [function.__name__, f"{size:,}", *map(duration, times.values()), ratio]


def decay_row(size):
    start, ts = jnp.linspace(1, 2, size), jnp.linspace(0, 5, 10)

    def field(t, y, lifetime):
        return -y / lifetime

    def bare(y0, ts, lifetime):
        options = {
            "saveat": diffrax.SaveAt(ts=ts),
            "stepsize_controller": diffrax.PIDController(rtol=1e-5, atol=2e-5),
        }
        term, solver = diffrax.ODETerm(field), diffrax.Tsit5()
        return diffrax.diffeqsolve(term, solver, 0, ts[-1], None, y0, lifetime, **options).ys

    ours = av.Quantity(start, "kg"), av.Quantity(ts, "min"), av.Quantity(90.0, "s")
    contenders = {
        "bare": call(jax.jit(bare), (start, ts, 1.5)),
        "unitful": call(jax.jit(lambda *args: av.diffeqsolve(field, *args)), ours),
    }
    return row(field, size, contenders, "bare", 3)[1:]


def main():
    compiled, traced, eager = [], [], []
    for function in FUNCTIONS:
        for size in (100, 1_000_000):
            bare, ours, theirs = inputs(size)
            calls = 50 if size == 100 else 3
            contenders = {
                "bare": call(jax.jit(function), bare),
                "unitful": call(jax.jit(av.unitful(function)), ours),
            }
            compiled.append(row(function, size, contenders, "bare", calls))
            contenders = {
                "bare": call(function, bare),
                "quax": call(quax.quaxify(function), theirs),
                "unitful": call(av.unitful(function), ours),
            }
            eager.append(row(function, size, contenders, "quax", 3))
        contenders = {
            "bare": trace(function, bare, lambda f: f),
            "unitful": trace(function, ours, av.unitful),
        }
        traced.append(row(function, size, contenders, "bare", 3))
    header = ["function", "elements", "bare JAX"]
    print_table("Under jit", [*header, "unitful", "ratio"], compiled)
    print_table("Tracing", [*header, "unitful", "ratio"], traced)
    print_table("Eager", [*header, "unxt with quaxify", "unitful", "ratio to unxt"], eager)
    decays = list(map(decay_row, (10, 10_000, 100_000)))
    print_table("An ODE under jit", ["elements", "diffrax", "`av.diffeqsolve`", "ratio"], decays)


if __name__ == "__main__":
    main()
