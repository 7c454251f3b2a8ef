"""Each public function, magic, display and panel request, as its input grows tenfold, twice.

A cost that grows faster than its input shows as a growth above 10.
"""

import gc
from tempfile import TemporaryDirectory

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import scipy.sparse
import xarray as xr
from IPython.core.interactiveshell import InteractiveShell

import arrayviz as av
from arrayviz.jupyter.panel.requests import Requests
from benchmarks.timing import duration, medians, print_table

jax.config.update("jax_num_cpu_devices", 64)
SHELL = InteractiveShell.instance()
SHELL.run_line_magic("load_ext", "arrayviz")
RNG = np.random.default_rng(0)

BY_ELEMENTS = [
    "show(x)", "show(integers)", "show(half)", "show(transposed)", "show(strided)",
    "show(masked)", "show(sharded)", "show(q)", "av.explore(x).close()", "av.with_unit(x, 'm')",
    "av.grad(cubes)(q)", "av.value_and_grad(cubes)(q)", "av.jacrev(cubes)(q)",
    "av.jacfwd(scaled)(one)", "av.hessian(scaled)(one)", "unitful(q)",
    "av.calculate('mean(q) to km', {'q': q})", "magic('units', 'q / 2 s to km/h')",
    "magic('promote', 'x * 0.5 + integers')", "magic('promote', '--compare x + integers')",
    "magic('jaxpr', 'jnp.sin(x).sum()')", "magic('jaxpr', '--lower jnp.sin(x).sum()')",
    "magic('firstnan', 'jnp.log(x).sum()')", "panel.card(['x'])",
    "panel.badges([['x']], [])", "ask('jaxpr')('x + 1', '')",
    "ask('frame')(['sharded'], windows=[[[0, 64, 1], [0, 64, 10]]])",
    "ask('find')(['x'], 'maximum')", "ask('compute')('x + 1', None)",
    "ask('calculate')('max(q) to km', False)",
    "av.brief(x)", "show(av.show(x, stretch='log'))", "jitted(q)", "magic('on', 'cpu:1 x + 1')",
    "show(av.inspect(labelled))", "show(av.inspect(table))", "show(sparse)",
    "show(av.compare(half, x, rtol=1e-3))", "show(av.compare(sharded, transposed.T))",
    "ask('compare')(['half'], ['x'])", "magic('probe', 'jnp.sin(x).sum()')",
    "magic('probe', '--against float32 jnp.sin(half).sum()')", "saved_and_loaded(q)",
    # The same work in bare JAX.
    "jax.grad(cubes)(x)", "jnp.hypot(x, x[0]).mean()", "x * 0.5 + integers",
]  # fmt: skip
BY_LEAVES = [
    "show(leaves)", "magic('arrays', '')", "av.result_type(*leaves.values())", "panel.variables()",
    "panel.children(['leaves'], 200)", "ask('devices')(False)", "ask('names')('lea', 3)",
    "ask('memory')()", "panel.search('leaf7 float32')", "show(av.explain(total, leaves))",
    "av.brief(leaves)", "show(av.compare(leaves, reversed_leaves))", "saved_and_loaded(leaves)",
]  # fmt: skip


def show(obj):
    return SHELL.display_formatter.format(obj)


def saved_and_loaded(tree):
    with TemporaryDirectory() as folder:
        av.save(path := f"{folder}/tree.safetensors", tree)
        return av.load(path)


def interfaces():
    return {
        "av": av,
        "jax": jax,
        "jnp": jnp,
        "show": show,
        "saved_and_loaded": saved_and_loaded,
        "magic": lambda name, line: show(SHELL.run_line_magic(name, line)),
        "panel": (panel := Requests(SHELL, lambda event: None)),
        "ask": lambda name: panel.handler(name, True),
    }


def arrays(size):
    values = RNG.standard_normal((size // 640, 640), dtype="float32")
    x, mesh = jnp.asarray(values), jax.make_mesh((64,), ("i",))
    q = av.Quantity(x, "m")
    return {
        "x": x,
        "q": q,
        "one": av.Quantity(jnp.float32(1), "s"),
        "integers": (x * 100).astype("int16"),
        "half": x.astype("bfloat16"),
        "transposed": values.T,
        "strided": np.repeat(values, 2, axis=1)[:, ::2],
        "masked": np.ma.masked_greater(values, 2),
        "sharded": jax.device_put(x, jax.NamedSharding(mesh, jax.P(None, "i"))),
        "labelled": xr.DataArray(values, {"time": np.arange(len(values))}, ("time", "channel")),
        "table": pd.DataFrame(values.reshape(-1, 8)),
        "sparse": scipy.sparse.csr_array(np.where(values > 1, values, 0)),
        "jitted": av.jit(lambda q: (q * q).sum()),
        "cubes": lambda q: (q**3).sum(),
        "scaled": lambda t: ((q * t) ** 2).sum(),
        "unitful": av.unitful(lambda x: jnp.hypot(x, x[0]).mean()),
    }


def leaves(count):
    tree = {f"leaf{i}": jax.device_put(RNG.standard_normal(50, "float32")) for i in range(count)}
    return {
        "leaves": tree,
        "reversed_leaves": {name: np.asarray(leaf)[::-1] for name, leaf in tree.items()},
        "total": lambda tree: sum(tree.values()),
    }


def sweep(title, sources, make, sizes):
    times = {source: [] for source in sources}
    for size in sizes:
        SHELL.reset(new_session=False)
        SHELL.push(make(size) | interfaces())
        for source in sources:
            call = eval(f"lambda: {source}", SHELL.user_ns)
            timed = {"call": lambda call=call: jax.block_until_ready(call())}
            times[source].append(medians(timed, rounds=3)["call"])
    rows = [
        [f"`{source}`", *map(duration, each), f"{each[-1] / each[-2]:.1f}"]
        for source, each in times.items()
    ]
    print_table(title, ["call", *(f"{size:,}" for size in sizes), "last growth"], rows)


if __name__ == "__main__":
    sweep("By elements", BY_ELEMENTS, arrays, (128_000, 1_280_000, 12_800_000))
    sweep("By leaves", BY_LEAVES, leaves, (100, 1000, 10_000))
    # A full collection, which walks all of JAX, sets in between the last two sizes.
    gc.disable()
    sweep("By leaves, with Python's collector off", BY_LEAVES, leaves, (100, 1000, 10_000))
