"""The textbook formulas under jit, beside bare code whose constants were folded by hand.

Run: python -m benchmarks.formulas_speed [NAME ...]

The bare code is the same formula on data near 1, with every constant gathered into as few numbers
as a person would. Its values are not the physical ones, but its operations are.
"""

import statistics
import sys

import jax
import jax.numpy as jnp
import numpy as np

import arrayviz as av
from benchmarks.timing import duration, medians, print_table
from tests.units.test_formulas import FORMULAS, INPUTS, NAMES, in_system

SIZE = 1_000_000


def contenders(name):
    source, unit = FORMULAS[name]
    code = compile(source, name, "eval")
    random = np.random.default_rng(0)
    used = {key: in_system(INPUTS[key], "si") for key in INPUTS if key in code.co_names}
    near_one = {key: jnp.asarray(random.uniform(1, 2, SIZE), "float32") for key in used}
    ours = {key: av.Quantity(near_one[key] * q.value[0], q.unit) for key, q in used.items()}
    # XLA folds a chain of Python numbers into one.
    numbers = {key: 1.25 for key in code.co_names if hasattr(NAMES.get(key), "unit")}
    bare = jax.jit(lambda data: eval(code, NAMES | numbers | {"np": jnp} | data))

    def formula(data):
        return eval(code, NAMES | data).to(unit)

    jitted, own = jax.jit(formula), av.jit(formula)
    return {
        "bare": lambda: bare(near_one).block_until_ready(),
        "jax.jit": lambda: jitted(ours).block_until_ready(),
        "av.jit": lambda: own(ours).block_until_ready(),
    }


def main(names):
    rows, ratios = [], {"jax.jit": [], "av.jit": []}
    for name in names:
        times = medians(contenders(name), rounds=15, calls=5)
        for key, found in ratios.items():
            found.append(times[key] / times["bare"])
        rows.append([name, duration(times["bare"]), *(f"{r[-1]:.2f}x" for r in ratios.values())])
    print_table(f"Formulas in SI, {SIZE:,} float32 elements", ["Formula", "Bare", *ratios], rows)
    for key, found in ratios.items():
        over = sum(ratio > 1.5 for ratio in found)
        print(
            f"\n{key}: median {statistics.median(found):.2f}x, worst {max(found):.2f}x;"
            f" {over} of {len(found)} are over 1.5x."
        )


if __name__ == "__main__":
    main(sys.argv[1:] or list(FORMULAS))
