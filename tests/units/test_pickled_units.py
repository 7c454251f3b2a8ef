"""A pickle keeps the meaning that its unit had when it was written."""

import pickle
import subprocess
import sys

import astropy.units as u
import pytest
from astropy.units import imperial

import arrayviz as av
from arrayviz import Quantity
from arrayviz.units.vocabulary import spellings


@pytest.mark.parametrize(
    ("name", "unit"),
    [
        ("mph", u.mph),
        ("kph", u.kph),
        ("mbit", u.mbit),
        ("Gal", u.Gal),
        ("pa", u.pa),
        ("erg / (A s)", u.erg / u.A / u.s),
        ("ct / S", u.ct / u.S),
        ("J / deg_C", u.J / u.deg_C),
    ],
)
def test_a_name_in_format_1_is_astropys(name, unit):
    opened = Quantity(0.0)
    opened.__setstate__(
        {"format": 1, "value": 60.0, "library": "numpy", "unit": name, "scale": 1.0}
    )
    assert opened.unit == unit
    assert pickle.loads(pickle.dumps(opened)).unit == unit


def test_every_added_unit_opens_in_a_fresh_process():
    added = {meaning: name for name, meaning in (spellings.DERIVED | spellings.COUNTED).items()}
    texts = [
        *added.values(),
        "Δ°C",
        "Δ°F",
        "degF",
        "TFLOP/s",
        "tokens/s",
        "J/(kg degC)",
        "kWh/day",
        "MeV/c2",
        "[cm/s2]",
    ]
    code = """
import pickle, sys
import astropy.units as u
from arrayviz import Quantity
stored = pickle.load(sys.stdin.buffer)
for text, opened in stored.items():
    assert abs(opened.to_value(text) - 2) < 1e-12, text
assert (Quantity(20, "degC") + stored["Δ°F"]).unit == u.deg_C
assert stored["Δ°C"].to_value("degC", u.temperature()) == 2
"""
    stored = pickle.dumps({text: Quantity(2.0, text) for text in texts})
    subprocess.run([sys.executable, "-c", code], input=stored, check=True, timeout=120)


@pytest.mark.parametrize(
    ("text", "unit"), [("mph", imperial.mi / u.h), ("kph", u.km / u.h), ("mb", u.hPa)]
)
def test_typed_text_has_one_meaning_everywhere(text, unit):
    assert Quantity(60, text).to_value(unit) == pytest.approx(60)
    assert Quantity(f"60 {text}").to_value(unit) == pytest.approx(60)
    assert av.calculate(f"60 {text}").to_value(text) == pytest.approx(60)
