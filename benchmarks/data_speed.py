"""Labelled arrays beside bare ones, tables beside pandas' `describe`, and files of 10 GB.

`python -m benchmarks.data_speed 0.01` runs it at a hundredth of the sizes.

The files are sparse: but for their last row they are holes, which read as zeros and take no disk.
So the times leave out the disk's own speed. The memory is what a real file would take.
"""

import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import psutil
import xarray as xr
from astropy.io import fits
from astropy.nddata import CCDData
from astropy.table import Table

import arrayviz as av
from arrayviz.arrays import progress
from benchmarks.timing import duration, medians, print_table

RNG = np.random.default_rng(0)
COLUMNS = 50_000


def card(x, **options):
    return av.inspect(x, **options)._repr_html_()


def labelled(scale):
    rows = []
    for shape in ((100, 100), (1000, 1000), (10, int(1000 * scale) + 5, 1000)):
        bare, dims = RNG.standard_normal(shape, "float32"), ("time", "y", "x")[-len(shape) :]
        coords = {name: np.arange(length) / 2 for name, length in zip(dims, shape, strict=True)}
        arrays = {
            "bare": bare,
            "DataArray": xr.DataArray(bare, coords, dims, "t2m", {"units": "K"}),
            "CCDData": CCDData(bare, unit="adu"),
            "ImageHDU": fits.ImageHDU(bare, fits.Header({"BUNIT": "Jy/beam"})),
        }
        contenders = {name: lambda x=x: card(x) for name, x in arrays.items()}
        base, *others = medians(contenders, rounds=15).values()
        rows.append([shape, duration(base), *(f"{each / base:.2f}x" for each in others)])
    print_table("The card of a labelled array (goal: within 1.2x)", ["shape", *arrays], rows)


def tables(scale):
    length = int(1e7 * scale)
    noise = RNG.standard_normal(length)
    numbers = pd.DataFrame(
        {
            "flux": noise,
            "gappy": np.where(RNG.random(length) < 0.01, np.nan, noise).astype("float32"),
            "count": RNG.integers(0, 1000, length),
        }
    )
    mixed = numbers.assign(
        nullable=pd.arrays.IntegerArray(numbers["count"].to_numpy(), noise > 2.5),
        when=pd.date_range("2020", periods=length, freq="s"),
        kind=pd.Categorical.from_codes(numbers["count"] % 3, ["star", "galaxy", "quasar"]),
    )
    cases = {
        "DataFrame, 3 numeric columns": (numbers, numbers),
        "astropy Table, the same": (Table.from_pandas(numbers), numbers),
        "DataFrame, also nullable, time and category": (mixed, mixed),
    }
    rows = []
    for name, (table, frame) in cases.items():
        ours, peer = medians(
            {"ours": lambda x=table: card(x), "peer": lambda x=frame: x.describe(include="all")},
            rounds=2,
        ).values()
        rows.append([name, duration(ours), duration(peer), f"{peer / ours:.1f}x"])
    header = ["table", "card", "describe", "speed-up"]
    print_table(f"A table of {length:,} rows (goal: 2x)", header, rows)


def write_fits(path, rows):
    header = fits.PrimaryHDU(np.zeros((1, COLUMNS), "float32")).header
    header["NAXIS2"] = rows
    size = rows * COLUMNS * 4
    with open(path, "wb") as file:
        file.write(header.tostring().encode())
        file.seek(size - COLUMNS * 4, 1)
        file.write(RNG.standard_normal(COLUMNS).astype(">f4").tobytes() + bytes(-size % 2880))


def write_hdf5(path, rows):
    with h5py.File(path, "w") as file:
        file.create_dataset("a", (rows, COLUMNS), "float32")[-1] = RNG.standard_normal(COLUMNS)


@contextmanager
def opened(path):
    with fits.open(path) if path.suffix == ".fits" else h5py.File(path) as file:
        yield file


def measure(small, large):
    """In a process of its own, whose memory has no room left over from other work."""
    with opened(small) as file:
        card(file, compute=True)
    start = time.perf_counter()
    with opened(large) as file:
        card(file)
        structure = time.perf_counter() - start
        process = psutil.Process()
        before = process.memory_info().rss
        sizes = [before]
        # Progress is reported from within the reading of each box.
        progress.QUIET_SECONDS = progress.INTERVAL_SECONDS = 0
        progress.listeners.append(lambda share: sizes.append(process.memory_info().rss))
        card(file, compute=True)
    print(structure, time.perf_counter() - start - structure, before, max(sizes))


def files(scale):
    rows, length = [], int(50_000 * scale)
    with tempfile.TemporaryDirectory() as folder:
        for name, suffix, write in (("FITS", "fits", write_fits), ("HDF5", "h5", write_hdf5)):
            small, large = (Path(folder) / f"{size}.{suffix}" for size in ("small", "large"))
            write(small, 20)
            write(large, length)
            command = [sys.executable, "-m", "benchmarks.data_speed", "measure", small, large]
            output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
            structure, statistics, before, peak = map(float, output.split())
            memory = (f"{each / 1e6:.0f} MB" for each in (peak - before, peak))
            rows.append([name, duration(structure), duration(statistics), *memory])
    header = ["file", "open and structure", "statistics and picture", "memory added", "process"]
    title = f"A sparse file of {length * COLUMNS * 4 / 1e9:g} GB (goals: 100 ms, 256 MB)"
    print_table(title, header, rows)


if __name__ == "__main__":
    if sys.argv[1:2] == ["measure"]:
        measure(*map(Path, sys.argv[2:]))
    else:
        for part in (labelled, tables, files):
            part(float(sys.argv[1]) if sys.argv[1:] else 1)
