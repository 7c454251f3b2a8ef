"""Statistics, cards and trees beside lovely-jax, treescope and matplotlib, on new arrays."""

import io
import itertools
import statistics
import subprocess
import sys

import jax
import lovely_jax
import numpy as np
import treescope
from astropy.visualization import ZScaleInterval
from huggingface_hub import hf_hub_download
from IPython.core.interactiveshell import InteractiveShell
from matplotlib.figure import Figure
from safetensors.numpy import load_file

import arrayviz as av
from benchmarks.timing import duration, medians, print_table

RNG = np.random.default_rng(0)
NOISE = RNG.standard_normal(10**8, dtype="float32")
SHELL = InteractiveShell.instance()
SHELL.run_line_magic("load_ext", "arrayviz")


def new_array(shape, dtype="float32"):
    values = NOISE[: np.prod(shape)].reshape(shape)
    values = values.astype(dtype) if "float" in dtype else (values * 30).astype(dtype)
    return jax.device_put(values).block_until_ready()


def with_gaps(shape):
    values = np.array(new_array(shape))
    values[RNG.random(shape) < 0.01] = np.nan
    return lambda: jax.device_put(values.copy()).block_until_ready()


def our_card(x):
    return SHELL.display_formatter.format(x)[0]["text/html"]


def treescope_card(x):
    with treescope.active_autovisualizer.set_scoped(treescope.ArrayAutovisualizer()):
        return treescope.render_to_html(x, compressed=True)


def compare_statistics():
    cases = {f"float32 1e{power}": lambda n=10**power: new_array((n,)) for power in (4, 6, 7, 8)}
    cases["float32 3162 × 3162"] = lambda: new_array((3162, 3162))
    for shape in ((10**4, 10**4), (400, 500, 500), (33_333_333, 3)):
        cases[f"float32 {' × '.join(map(str, shape))}"] = lambda shape=shape: new_array(shape)
    cases["float32 1e7, 1% NaN"] = with_gaps((10**7,))
    for dtype in ("bfloat16", "float16", "int32", "int8"):
        cases[f"{dtype} 1e7"] = lambda dtype=dtype: new_array((10**7,), dtype)
    contenders = {
        "ours": lambda x: av.inspect(x).stats,
        "peer": lambda x: str(lovely_jax.lovely(x)),
        "max": lambda x: np.asarray(x).max(),
    }
    rows = []
    for name, fresh in cases.items():
        with np.errstate(all="ignore"):
            times = medians(contenders, fresh=fresh)
        rows.append([name, *map(duration, times.values()), f"{times['peer'] / times['ours']:.1f}x"])
    print_table("Statistics", ["array", "`av.inspect`", "lovely-jax", "`np.max`", "speed-up"], rows)


def sky(side):
    """Noise on a background, with stars."""
    values = 1000 + 10 * NOISE[: side * side].reshape(side, side)
    values[tuple(RNG.integers(side, size=(2, 2000)))] += RNG.pareto(1, 2000) * 500
    return values


def zscale_png(image):
    """What an inline backend does for `imshow`."""
    low, high = ZScaleInterval().get_limits(image)
    figure = Figure()
    figure.add_subplot().imshow(image, vmin=low, vmax=high)
    figure.savefig(io.BytesIO(), format="png")


def compare_images(side=4096):
    image = sky(side)
    bordered = image.copy()
    bordered[:, : side // 20] = np.nan
    cases = {
        "float32": image,
        "float32, big-endian as in FITS": image.astype(">f4"),
        "float32, with a NaN border": bordered,
        "uint16": image.clip(0, 2**16 - 1).astype("uint16"),
    }
    rows = []
    for name, values in cases.items():
        times = medians({"ours": our_card, "peer": zscale_png}, fresh=values.copy)
        size = f"{len(our_card(values).encode()) / 1e3:.0f} kB"
        speed_up = f"{times['peer'] / times['ours']:.1f}x"
        rows.append([name, *map(duration, times.values()), speed_up, size])
    header = ["sky image", "card", "matplotlib with ZScale", "speed-up", "HTML"]
    print_table(f"Images of {side} × {side}", header, rows)


def compare_cards():
    extra = itertools.count(1)
    path = hf_hub_download("sentence-transformers/all-MiniLM-L6-v2", "model.safetensors")
    weights = load_file(path)
    cases = {
        "3 elements": lambda: new_array((3,)),
        "1e4, 1-d": lambda: new_array((10**4,)),
        "1e4, 100 × 100": lambda: new_array((100, 100)),
        "1e6, 1-d, new shape": lambda: new_array((10**6 + next(extra),)),
        "1e6, 2-d, new shape": lambda: new_array((1000, 1000 + next(extra))),
        "batch, 128 × 32 × 32 × 3": lambda: new_array((128, 32, 32, 3)),
        "100 leaves of 64 × 64": lambda: {f"layer{i}": new_array((64, 64)) for i in range(100)},
        "MiniLM-L6-v2, 104 leaves": lambda: jax.block_until_ready(
            {name: jax.device_put(each.copy()) for name, each in weights.items()}
        ),
    }
    rows = []
    for name, fresh in cases.items():
        times = medians({"ours": our_card, "peer": treescope_card}, fresh=fresh, rounds=15)
        sizes = [
            f"{len(card(fresh()).encode()) / 1e3:.0f} kB" for card in (our_card, treescope_card)
        ]
        speed_up = f"{times['peer'] / times['ours']:.1f}x"
        rows.append([name, *map(duration, times.values()), speed_up, " / ".join(sizes)])
    header = ["object", "arrayviz", "treescope", "speed-up", "HTML, ours / theirs"]
    print_table("Whole displays", header, rows)


IN_A_NEW_SHELL = """
import resource, time
from IPython.core.interactiveshell import InteractiveShell
shell = InteractiveShell.instance()
start = time.perf_counter()
shell.run_line_magic("load_ext", "arrayviz")
"""
LOADING = "print(time.perf_counter() - start)"
BILLION = """
import jax.numpy as jnp, psutil
x = jnp.arange(10**9, dtype="float32").block_until_ready()
before, start = psutil.Process().memory_info().rss, time.perf_counter()
shell.display_formatter.format(x)
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
print(time.perf_counter() - start, peak - before)
"""


def in_a_new_shell(code):
    output = subprocess.check_output([sys.executable, "-c", IN_A_NEW_SHELL + code], text=True)
    return [float(word) for word in output.split()]


def measure_fresh_processes():
    loading = statistics.median(in_a_new_shell(LOADING)[0] for _ in range(5))
    seconds, extra = in_a_new_shell(BILLION)
    rows = [
        ["`%load_ext arrayviz`", duration(loading)],
        ["first card, 1e9 float32 elements", duration(seconds)],
        ["extra memory at its peak", f"{extra / 1e6:.0f} MB"],
    ]
    print_table("In a new process", ["step", "cost"], rows)


if __name__ == "__main__":
    compare_statistics()
    compare_images()
    compare_cards()
    measure_fresh_processes()
