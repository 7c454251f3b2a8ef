"""What the dtype steps and the jaxpr add to a cell: its time and bytes with and without them.

"New" is an expression that the session has not seen, and "again" the same cell run once more.
"""

import itertools
import re
import sys
from importlib.util import find_spec

from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from benchmarks.timing import duration, medians, print_table

ROUNDS = 2 if "--quick" in sys.argv else 41
SETUP = """
import jax, jax.numpy as jnp, numpy as np, arrayviz as av
x, w, b = jnp.ones((64, 64), "bfloat16"), jnp.ones((64, 64)), jnp.ones(64)
a, large = np.ones((64, 64), "float16"), np.ones((1000, 1000), "float32")
distance, time = av.Quantity(w, "km"), av.Quantity(w, "s")
def plain(x): return x * 2
layer = jax.jit(lambda x, w, b: jax.nn.gelu(x @ w + b))
"""
CELLS = [
    "x * np.float32(2)",
    "jnp.tanh(x @ w + b)",
    "(x - x.mean(0)) / jnp.sqrt(x.var(0) + 1e-5) * b + b",
    "distance / time",
    "layer(x, w, b)",
    "plain(x)",
    "a * np.sqrt(2)",
    "(large - large.mean(0)).max(1)",
]
if find_spec("torch"):
    SETUP += "import torch; t = torch.ones(64, 64)"
    CELLS.append("(t.half() * 2 + t).sum(0)")

shell = InteractiveShell.instance(config=Config({"HistoryManager": {"enabled": False}}))
shell.run_line_magic("load_ext", "arrayviz")
settings = next(each for each in shell.configurables if type(each).__name__ == "ArrayViz")
sizes = []
shell.displayhook.write_output_prompt = lambda: None
shell.displayhook.update_user_ns = lambda result: None
shell.displayhook.write_format_data = lambda data, _: sizes.append(len(data["text/html"].encode()))
shell.run_cell(SETUP).raise_error()
numbers = itertools.count()


def run(cell, history):
    settings.history = history
    shell.run_cell(cell).raise_error()
    return sizes[-1]


def renamed(cell):
    """The same work under other text, which nothing has remembered."""
    name = next(each for each in ("x", "distance", "large", "a", "t") if each in names_in(cell))
    alias = f"{name}{next(numbers)}"
    shell.user_ns[alias] = shell.user_ns[name]
    return re.sub(rf"\b{name}\b", alias, cell)


def names_in(cell):
    return re.findall(r"\w+", cell)


rows = []
for cell in CELLS:
    times = medians(
        {
            "off": lambda new: run(new, False),
            "new": lambda new: run(new, True),
            "again": lambda _, cell=cell: run(cell, True),
        },
        rounds=ROUNDS,
        fresh=lambda cell=cell: renamed(cell),
    )
    added = [f"{(times[name] - times['off']) * 1e3:+.1f} ms" for name in ("new", "again")]
    kilobytes = (run(cell, True) - run(cell, False)) / 1000
    rows.append([f"`{cell}`", duration(times["off"]), *added, f"{kilobytes:+.1f} kB"])
print_table("The folds of a card", ["Cell", "Without", "New", "Again", "HTML"], rows)
