import dataclasses
import subprocess
import sys
from unittest.mock import MagicMock

import astropy.units as u
import jax.numpy as jnp
import numpy as np
import pexpect
import pytest
from astropy.table import QTable

from arrayviz.arrays import progress, threads


def shown(shell, obj, **options):
    return shell.display_formatter.format(obj, **options)[0]


def is_card(bundle):
    return "arrayviz" in bundle.get("text/html", "")


def run_python(code):
    done = subprocess.run(
        [sys.executable, "-W", "error", "-c", code], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


@dataclasses.dataclass
class Holder:
    values: object


class Pretty(Holder):
    def _repr_html_(self):
        return "<i>mine</i>"


class Tagged(np.ndarray):
    def __repr__(self):
        return "3 furlongs"


class Raises:
    def __getattribute__(self, name):
        if name in ("shape", "dtype", "unit", "__array__"):
            raise RuntimeError(name)
        return super().__getattribute__(name)


def test_arrays_and_their_containers_get_cards(shell):
    huge = np.broadcast_to(1.0, (4,) * 20)
    for obj in (np.ones(3), jnp.ones(3), huge << u.m, {"a": [huge]}, (huge,), Holder(huge)):
        bundle = shown(shell, obj)
        assert set(bundle) == {"text/plain", "text/html"}
        assert is_card(bundle)
        assert "float" in bundle["text/plain"]


def test_everything_else_is_as_before(shell):
    others = [
        *(
            1,
            "a",
            None,
            [1, [2]],
            {"a": 1},
            np.float64(2),
            [np.int8(1)],
            Holder(1),
            u.m,
            np.ndarray,
        ),
        *(Pretty(np.ones(2)), np.ones(2).view(Tagged), QTable({"a": [1] * u.m}), Raises()),
        MagicMock(spec=np.ndarray),
    ]
    loaded = [shown(shell, obj) for obj in others]
    shell.run_line_magic("unload_ext", "arrayviz")
    assert loaded == [shown(shell, obj) for obj in others]


def test_a_printer_that_the_user_registers_wins(shell):
    plain = shell.display_formatter.formatters["text/plain"]
    plain.for_type(np.ndarray, lambda obj, printer, cycle: printer.text("mine"))
    try:
        assert shown(shell, np.ones(2)) == {"text/plain": "mine"}
    finally:
        plain.pop(np.ndarray)


def test_a_printer_registered_by_name_wins(shell):
    html = shell.display_formatter.formatters["text/html"]
    html.for_type_by_name("numpy", "ndarray", lambda obj: "mine")
    try:
        assert shown(shell, np.ma.ones(2))["text/html"] == "mine"
        assert is_card(shown(shell, jnp.ones(2)))
    finally:
        html.pop("numpy.ndarray")


# treescope touches names that NumPy has deprecated.
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_treescope_keeps_its_place_and_loading_says_so(shell, capsys, monkeypatch):
    treescope = pytest.importorskip("treescope")
    monkeypatch.setattr(shell, "config", shell.config.copy())
    treescope.register_as_default(streaming=False)
    try:
        shell.run_line_magic("reload_ext", "arrayviz")
        assert "leaves arrays to treescope" in capsys.readouterr().out
        assert "treescope" in shown(shell, jnp.ones(2))["text/html"]
        shell.run_line_magic("config", "ArrayViz.override = True")
        assert is_card(shown(shell, jnp.ones(2)))
    finally:
        shell.display_formatter.formatters["text/html"].pop(object)


def test_only_a_long_list_of_numpy_floats_becomes_a_curve(shell):
    losses = list(np.linspace(1, 0, 200, dtype="float32"))
    assert "1 curve of 200 steps" in shown(shell, losses)["text/plain"]
    for other in (losses[:50], list(map(float, losses)), list(np.arange(200))):
        assert not is_card(shown(shell, other))


def test_arrays_magic_finds_bad_fields_and_scalars(shell):
    rows = np.array([(1, np.nan)] * 20, [("id", "i4"), ("flux", "f4")])
    shell.push({"rows": rows, "loss": np.float32("inf"), "lr": np.float32(1), "inf": np.inf})
    header, *lines = repr(shell.run_line_magic("arrays", "--stats")).splitlines()
    assert "20 NaN in rows['flux']" in header and "1 inf in loss" in header
    assert [line.split()[0] for line in lines] == ["path", "rows", "loss"]


def test_include_and_exclude(shell):
    assert set(shown(shell, np.ones(2), include=["text/plain"])) == {"text/plain"}
    assert set(shown(shell, np.ones(2), exclude=["text/plain"])) == {"text/html"}


def test_loading_twice_then_unloading_restores_everything(shell):
    def state():
        line_magics = dict(shell.magics_manager.magics["line"])
        wrapped = {*vars(shell.display_formatter), *vars(shell.displayhook)}
        return line_magics, list(shell.configurables), wrapped

    shell.run_line_magic("unload_ext", "arrayviz")
    shell.register_magic_function(lambda line: "mine", magic_name="arrays")
    before = state()
    for magic in ("load_ext", "load_ext", "reload_ext"):
        shell.run_line_magic(magic, "arrayviz")
        assert is_card(shown(shell, np.ones(2)))
    shell.run_line_magic("unload_ext", "arrayviz")
    assert state() == before
    assert shown(shell, np.ones(2)) == {"text/plain": "array([1., 1.])"}


def test_settings(shell, monkeypatch):
    monkeypatch.setattr(shell, "config", shell.config.copy())
    shell.run_line_magic("config", "ArrayViz.pictures = False")
    assert "<img" not in shown(shell, np.arange(50))["text/html"]
    shell.run_line_magic("config", "ArrayViz.trees = False")
    assert not is_card(shown(shell, [np.ones(2)]))
    assert is_card(shown(shell, np.ones(2)))


def test_arrays_magic_lists_largest_first_with_totals(shell):
    shell.push({"small": jnp.ones(2), "model": {"w": jnp.ones(100)}, "mid": np.ones(9), "n": 3})
    shell.run_cell("alias = mid; mid")
    listing = shell.run_line_magic("arrays", "")
    assert list(listing.summaries) == ["model.w", "mid", "alias", "small"]
    assert listing.bytes_by_device == {"cpu:0": 408, "cpu": 72}
    assert listing["mid"].stats is None
    assert shell.run_line_magic("arrays", "--stats")["mid"].stats.mean == 1


def test_arrays_magic_with_no_arrays(shell):
    assert "0 arrays" in shown(shell, shell.run_line_magic("arrays", ""))["text/plain"]


@pytest.mark.parametrize("wrap", [lambda x: x, lambda x: [x]])
def test_an_interrupt_leaves_a_card_without_statistics(shell, monkeypatch, wrap):
    heard = []

    def interrupt(share):
        heard.append(share)
        if share is not None:
            raise KeyboardInterrupt

    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    # Another thread could finish the whole read before the first report.
    monkeypatch.setattr(threads, "THREADS", 1)
    progress.listeners.append(interrupt)
    try:
        text = shown(shell, wrap(np.zeros(10**7)))["text/plain"]
    finally:
        progress.listeners.remove(interrupt)
    assert "interrupted" in text
    assert "(10000000,)" in text
    assert 0 < heard[0] < 1
    assert heard[1:] == [None]


def test_nothing_is_imported_or_started_that_the_user_has_not():
    assert run_python("""
import sys
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config
shell = InteractiveShell.instance(config=Config({"HistoryManager": {"enabled": False}}))
imported = lambda: ",".join(n for n in ("numpy", "jax", "astropy") if n in sys.modules) or "none"
shell.run_line_magic("load_ext", "arrayviz")
shell.display_formatter.format([1, {"a": 2}])
print(imported())
import numpy
shell.display_formatter.format({"a": numpy.ones((50, 50))})
shell.display_formatter.format(numpy.ones((50, 50)))
shell.displayhook.write_output_prompt = lambda: None
shell.displayhook.write_format_data = lambda data, _: print("widened" in data["text/plain"])
shell.run_cell("import numpy as np; np.ones(2, 'float16') * np.sqrt(2)")
print(imported())
import jax
shell.display_formatter.format([jax.ShapeDtypeStruct((2,), "float32"), numpy.ones(2)])
jax.config.update("jax_num_cpu_devices", 3)  # Raises once a backend has started.
print(imported(), "text/html" in shell.display_formatter.format(jax.numpy.ones(2))[0])
""") == ["none", "True", "numpy", "numpy,jax", "True"]


def test_terminal_ipython_shows_colour(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.setenv("TERM", "xterm-256color")
    monkeypatch.delenv("NO_COLOR", raising=False)
    arguments = ["-m", "IPython", "--simple-prompt", "--ext", "arrayviz"]
    with pexpect.spawn(sys.executable, arguments, encoding="utf-8", timeout=60) as terminal:
        terminal.expect_exact("In [1]:")
        terminal.sendline("import numpy; numpy.array([1, numpy.nan])")
        terminal.expect(r"\x1b\[[0-9;]+m1 NaN at \[1\]")
        terminal.expect_exact("[ 1., nan]")
