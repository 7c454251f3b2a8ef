"""`%units` and `%%units` in a real shell."""

import pytest
from IPython.core.completer import provisionalcompleter
from IPython.core.error import UsageError

from arrayviz.jupyter.panel import calculating


def test_it_reads_and_assigns_the_kernels_variables(shell):
    shell.run_cell("import astropy.units as u, jax.numpy as jnp; x = jnp.arange(50.0); t = 2 * u.s")
    shown = repr(shell.run_cell("%units v = x km / t to m/s").result)
    assert "float32" in shown
    assert shell.user_ns["v"].value[1] == 500
    assert "24.5 km/s" in repr(shell.run_cell("%units max(ans) to km/s").result)


def test_a_sheet(shell):
    sheet = shell.run_cell("%%units --steps\n# Escape\nr = 2 R_earth\nsqrt(2 G M_earth / r)").result
    assert all(part in repr(sheet) for part in ("Escape", "7.90539 km/s", "specific energy"))
    assert shell.user_ns["r"].to_value("km") == pytest.approx(12756.2)


def test_bad_input_has_a_caret_and_no_traceback(shell, capsys):
    shell.run_cell("%units x = 3 km")
    assert isinstance(shell.run_cell("%units x = 3 m + {2 s}").error_in_exec, UsageError)
    errors = capsys.readouterr().err
    assert "^^^" in errors
    assert "Traceback" not in errors
    assert shell.user_ns["x"].to_value("km") == 3
    assert not shell.run_cell("%%units\n3 parsek\ny = 2 x").success
    assert shell.user_ns["y"].to_value("km") == 6


def test_inside_a_function(shell):
    shell.run_cell("def f(n):\n    result = %units n km to m\n    return result.value")
    assert shell.user_ns["f"](2).value == 2000


@pytest.mark.parametrize(
    ("text", "completed"),
    [
        ("%units 3 kilome", "%units 3 kilometer"),
        ("%units 3kilome", "%units 3kilometer"),
        ("%units 3 km/fortn", "%units 3 km/fortnight"),
        ("%%units\nx = 1 m\n2*wavel", "%%units\nx = 1 m\n2*wavelength"),
        ("kilome", None),
    ],
)
def test_tab(shell, text, completed):
    shell.user_ns["wavelength"] = 5.0
    with provisionalcompleter():
        found = list(shell.Completer.completions(text, len(text)))
    assert (text[: found[0].start] + found[0].text if found else None) == completed


def test_unloading_removes_the_completer(shell):
    shell.run_line_magic("unload_ext", "arrayviz")
    assert not shell.Completer.custom_matchers
    shell.run_line_magic("load_ext", "arrayviz")


def test_a_failed_line_changes_nothing(shell):
    shell.run_cell("%units dist = 5 km")
    for _ in range(2):
        assert not shell.run_cell("%units dist = 2 dist; new = 1 m; dist to mii").success
    assert "new" not in shell.user_ns
    assert shell.run_cell("%units ans").result.text == "5 km"
    shell.run_cell("%units dist = 2 dist; dist to mi")
    assert shell.user_ns["dist"].to_value("km") == 10


def test_a_failed_line_changes_nothing_in_the_panel(shell):
    calculating.calculate(shell, "dist = 5 km", False)
    reply, assigned = calculating.calculate(shell, "dist = 2 dist; dist to mii", False)
    assert (reply["failed"], assigned) == (True, [])
    assert "10 km" not in reply["html"]
    assert shell.user_ns["dist"].to_value("km") == 5


@pytest.mark.parametrize(
    ("name", "what"), [("u", "module"), ("np", "module"), ("f", "function"), ("Path", "class")]
)
def test_an_assignment_does_not_replace_code(shell, capsys, name, what):
    shell.run_cell("import astropy.units as u, numpy as np; from pathlib import Path; f = len")
    before = shell.user_ns[name]
    assert not shell.run_cell(f"%units {name} = 3 m/s").success
    assert f"{name} is a {what}" in capsys.readouterr().err
    assert shell.user_ns[name] is before
