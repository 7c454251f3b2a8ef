"""`av.save` and `av.load` beside each format's own library. The goal is at most 1.2x.

Both sides write the same arrays with the same units, over an existing file in the page cache.
Pass a number to scale the sizes, as in `python -m benchmarks.files_speed 0.01`.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import h5py
import numpy as np
from astropy.io import fits
from safetensors.numpy import load_file, save_file

import arrayviz as av
from benchmarks.timing import duration, medians, print_table

SCALE = float(sys.argv[1]) if len(sys.argv) > 1 else 1
# The number of arrays, and of elements in each. The second is the size of MiniLM.
TREES = ((1, 16_000_000), (104, 218_000), (200, 100))


def save_npz(path, arrays):
    np.savez(path, **arrays)


def load_npz(path):
    with np.load(path) as file:
        return dict(file)


def save_safetensors(path, arrays):
    save_file(arrays, path, {f"{name}.units": "m" for name in arrays})


def save_h5(path, arrays):
    with h5py.File(path, "w") as file:
        for name, values in arrays.items():
            file.create_dataset(name, data=values).attrs["units"] = "m"


def load_h5(path):
    with h5py.File(path) as file:
        return {name: (each[...], each.attrs["units"]) for name, each in file.items()}


def save_fits(path, arrays):
    images = [fits.ImageHDU(x, fits.Header({"BUNIT": "m"}), name) for name, x in arrays.items()]
    fits.HDUList([fits.PrimaryHDU(), *images]).writeto(path, overwrite=True)


def load_fits(path):
    """In the machine's byte order, without which JAX and torch refuse an array."""
    with fits.open(path) as hdus:
        return {each.name: (each.data.astype("f4"), each.header["BUNIT"]) for each in hdus[1:]}


LIBRARIES = {
    "npz": (save_npz, load_npz),
    "safetensors": (save_safetensors, load_file),
    "h5": (save_h5, load_h5),
    "fits": (save_fits, load_fits),
}


def measure(folder, suffix, arrays):
    save, load = LIBRARIES[suffix]
    theirs, ours = (Path(folder, f"{name}.{suffix}") for name in ("theirs", "ours"))
    tree = {name: av.Quantity(values, "m") for name, values in arrays.items()}
    steps = (
        {"theirs": lambda: save(theirs, arrays), "ours": lambda: av.save(ours, tree)},
        {"theirs": lambda: load(theirs), "ours": lambda: av.load(ours)},
    )
    for step in steps:
        times = medians(step, rounds=5)
        yield from map(duration, times.values())
        yield f"{times['ours'] / times['theirs']:.2f}x"


def main():
    random = np.random.default_rng(0)
    rows = []
    for count, size in TREES:
        size = max(1, int(size * SCALE))
        arrays = {f"w{n}": random.random(size, np.float32) for n in range(count)}
        for suffix in LIBRARIES:
            with TemporaryDirectory() as folder:
                rows.append([suffix, f"{count} × {size:,}", *measure(folder, suffix, arrays)])
    header = [
        "Format",
        "float32 arrays",
        "Its save",
        "av.save",
        "Ratio",
        "Its load",
        "av.load",
        "Ratio",
    ]
    print_table("Saving and loading", header, rows)


if __name__ == "__main__":
    main()
