"""The calculator: a scalar line, the one-shot command, and an array expression."""

import os
import subprocess
import sys

import astropy.constants as const
import astropy.units as u
import jax
import jax.numpy as jnp
import numpy as np

import arrayviz as av
from arrayviz.units.calculator import Calculator
from benchmarks.timing import duration, medians, print_table

LINES = {
    "60 miles/hour to m/s": lambda: (60 * u.imperial.mi / u.h).to("m/s"),
    "sqrt(2 G M_earth / R_earth) to km/s": lambda: np.sqrt(
        2 * const.G * const.M_earth / const.R_earth
    ).to("km/s"),
    "1 eV / h to THz": lambda: (1 * u.eV / const.h).to("THz"),
    "500 nm to eV": lambda: (500 * u.nm).to("eV", u.spectral()),
    "(70 ± 2) km/s/Mpc": lambda: 70 * u.km / u.s / u.Mpc,
    "20 mag(AB) to µJy": lambda: (20 * u.ABmag).to("uJy"),
}
EXPRESSIONS = {
    "x / t": lambda x, t: x / t,
    "x / t to m/s": lambda x, t: (x / t).to("m/s"),
    "sqrt(x^2 + (3 km)^2)": lambda x, t: np.sqrt(x**2 + av.Quantity(3, "km") ** 2),
    "mean(x / t)": lambda x, t: np.mean(x / t),
}


def scalar_row(line, in_astropy):
    times = medians(
        {
            "value": lambda: av.calculate(line),
            "shown": lambda: Calculator().run(line)._repr_html_(),
            "astropy": in_astropy,
        },
        calls=20,
    )
    return [f"`{line}`", *map(duration, times.values())]


def command_row():
    # The first round caches the bytecode, as an installation has, and the grammar.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

    def process(*arguments):
        return lambda: subprocess.run([sys.executable, *arguments], check=True, capture_output=True)

    ours, baseline = medians(
        {
            "ours": process("-m", "arrayviz", "units", "60 miles/hour to m/s"),
            "baseline": process("-c", "import astropy.units, astropy.constants"),
        },
        rounds=7,
    ).values()
    return [duration(ours), duration(baseline), f"{ours / baseline:.2f}"]


def array_row(xp, line, in_python):
    values = xp.linspace(1, 2, 10_000_000, dtype="float32")
    names = {"x": av.Quantity(values, "km"), "t": av.Quantity(values + 1, "s")}
    ours, python = medians(
        {
            "ours": lambda: jax.block_until_ready(av.calculate(line, names)),
            "python": lambda: jax.block_until_ready(in_python(**names)),
        }
    ).values()
    return [f"`{line}`", xp.__name__, duration(ours), duration(python), f"{ours / python:.2f}"]


if __name__ == "__main__":
    print_table(
        "A scalar line, warm (target: under 1 ms)",
        ["line", "`calculate`", "with HTML", "astropy, written in Python"],
        [scalar_row(*pair) for pair in LINES.items()],
    )
    print_table(
        "The one-shot command (target: 1.4x)",
        ["`arrayviz units`", "importing astropy", "ratio"],
        [command_row()],
    )
    print_table(
        "1e7 float32 elements (target: 1.2x)",
        ["line", "library", "`calculate`", "the same in Python", "ratio"],
        [array_row(xp, *pair) for xp in (jnp, np) for pair in EXPRESSIONS.items()],
    )
