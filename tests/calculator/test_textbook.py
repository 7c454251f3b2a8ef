"""Two hundred lines from textbook problems, through all four front ends."""

import html
import math
import subprocess
import sys
from pathlib import Path

import astropy.units as u
import pytest
from astropy.units import imperial

import arrayviz as av
from arrayviz.jupyter.panel import calculating
from arrayviz.units.calculator import Calculator, CalculatorError, Uncertain

TRUTH = {**vars(imperial), **vars(u), **vars(math)}
LINES = Path(__file__).with_name("textbook.txt").read_text(encoding="utf-8").splitlines()
PROBLEMS = dict(line.split(" => ") for line in LINES if line and not line.startswith("#"))
REFUSED = {"G M_earth M_moon / (384,400 km)^2": "The comma could be a decimal comma."}


def cases():
    for text, truth in PROBLEMS.items():
        refusal = pytest.mark.xfail(reason=REFUSED.get(text), raises=CalculatorError, strict=True)
        yield pytest.param(text, truth, marks=[refusal] if text in REFUSED else [])


@pytest.mark.parametrize(("text", "truth"), list(cases()))
def test_the_answer_is_right(text, truth):
    expected, *error = (eval(part, TRUTH) for part in truth.split(" ± "))
    result = av.calculate(text).to(expected.unit)
    assert isinstance(result, Uncertain) == bool(error)
    if error:
        assert result.error.value == pytest.approx(error[0], rel=1e-4)
        result = result.nominal
    assert result.value == pytest.approx(expected.value, rel=1e-6, abs=0)


def test_the_four_front_ends_agree(shell, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    # Each problem starts with no variables, except at the command, which takes those that set none.
    shown = {}
    for text in PROBLEMS.keys() - REFUSED:
        answer = Calculator().run(text).outcomes[-1]
        shown[text] = answer.text
        returned = av.calculate(text)
        assert (repr(returned), returned.unit) == (repr(answer.value), answer.value.unit)
        before = set(shell.user_ns)
        reply, _ = calculating.calculate(shell, text, False)
        assert html.escape(answer.text) in reply["html"].replace("&nbsp;", " ")
        # Run again, a line finds its own variables, which must not change how it is read.
        result = shell.run_line_magic("units", text)
        assert getattr(result, "outcomes", [result])[-1].text == answer.text
        for name in set(shell.user_ns) - before:
            del shell.user_ns[name]
    plain = [text for text in shown if "=" not in text]
    command = [sys.executable, "-m", "arrayviz", "units", "--terse"]
    done = subprocess.run(command, input="\n".join(plain).encode(), capture_output=True, timeout=60)
    assert done.stdout.decode().splitlines() == [shown[text] for text in plain]
