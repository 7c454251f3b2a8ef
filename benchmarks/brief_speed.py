"""`av.brief` beside lovely-jax's line of text, on new arrays.

`python -m benchmarks.brief_speed 5` stops at 1e5 elements.
"""

import sys

import jax
import lovely_jax
import numpy as np

import arrayviz as av
from benchmarks.timing import duration, medians, print_table

RNG = np.random.default_rng(0)
CONTENDERS = {"ours": av.brief, "peer": lambda x: str(lovely_jax.lovely(x))}


def kinds_of_data(size):
    noise = RNG.standard_normal(size, dtype="float32")
    yield "float32", noise
    yield "float32, 1% NaN", np.where(RNG.random(size, dtype="float32") < 0.01, np.nan, noise)
    yield "int32", (noise * 1000).astype("int32")
    yield "int8", (noise * 20).astype("int8")


def compare(largest_power):
    rows = []
    for power in range(3, largest_power + 1):
        for name, values in kinds_of_data(10**power):

            def fresh(values=values):
                return jax.device_put(values.copy()).block_until_ready()

            # One call on a small array is too short to time.
            calls = max(1, 10**5 // values.size)
            with np.errstate(all="ignore"):
                times = medians(CONTENDERS, fresh=fresh, calls=calls)
            speed_up = f"{times['peer'] / times['ours']:.1f}x"
            rows.append([f"1e{power}", name, *map(duration, times.values()), speed_up])
    print_table("One line", ["elements", "data", "`av.brief`", "lovely-jax", "speed-up"], rows)


if __name__ == "__main__":
    compare(int(sys.argv[1]) if len(sys.argv) > 1 else 8)
