"""`arrayviz units`, as a real process."""

import os
import subprocess
import sys

import pexpect
import pytest

COMMAND = [sys.executable, "-m", "arrayviz", "units"]


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache" / "arrayviz" / "grammar"


def run(*arguments, stdin=b""):
    done = subprocess.run([*COMMAND, *arguments], input=stdin, capture_output=True, timeout=60)
    return done.returncode, done.stdout.decode(), done.stderr.decode()


def test_one_expression(cache):
    assert run("60 miles/hour to m/s") == (0, "60 mi/h to m/s\n= 26.8224 m/s  speed\n", "")
    assert run("-40", "°C", "->", "°F", "--terse") == (0, "-40 °F\n", "")
    cache.write_bytes(cache.read_bytes()[:500])
    assert run("--terse", "(5 ± 0.1) m") == (0, "(5.0 ± 0.1) m\n", "")


def test_an_error_goes_to_standard_error():
    status, output, errors = run("3 parsek")
    assert (status, output) == (1, "")
    assert "    ^^^^^^\nDid you mean parsec?" in errors


def test_lines_from_windows_go_on_after_an_error():
    text = (
        "\ufeffd = 5 µm\r\n# note\r\n\r\nL = 3 m + 2 s\r\nd to nm".encode()
        + b"\r\n5 \xb5m\r\nL / 2"
    )
    status, output, errors = run("--terse", stdin=text)
    assert (status, output) == (1, "5 µm\n5000 nm\n")
    assert "line 4:" in errors
    assert "not UTF-8" in errors
    assert "L has no value, because a line above failed" in errors


def test_scalars_need_no_slow_import():
    slow = {"jax", "IPython", "prompt_toolkit", "psutil", "arrayviz.arrays.reading"}
    code = (
        "import sys; from arrayviz.cli import main;"
        "main(['units', 'sqrt(2 G M_earth / R_earth); 500 nm to eV; mean([1, 2] km); pc']);"
        f"assert not {slow} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, timeout=60)


def test_the_prompt_in_a_terminal(tmp_path):
    settings = {"XDG_STATE_HOME": str(tmp_path), "TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
    environment = {k: v for k, v in os.environ.items() if k != "NO_COLOR"} | settings

    def start():
        return pexpect.spawn(COMMAND[0], COMMAND[1:], env=environment, encoding="utf-8", timeout=60)

    def answers(keys, expected):
        # Bracketed paste is turned on when the prompt starts to read.
        prompt.expect_exact("\x1b[?2004h")
        prompt.send(keys)
        prompt.expect(expected)

    with start() as prompt:
        answers("width = 3 km", r"35mkm")
        prompt.send("\r")
        prompt.expect("length")
        answers("width + 2 s\r", "Cannot add length")
        answers("2 widt\t", "h")
        prompt.send(" to m\r")
        prompt.expect("6000 m")
        answers("half a line\x03", "\n")
        answers("1 mi to km\r", "1.609344 km")
        answers("\x04", pexpect.EOF)
        prompt.close()
        assert prompt.exitstatus == 0
    with start() as prompt:
        answers("", "units>")
        prompt.send("\x1b[A")
        prompt.expect("km")
        prompt.send("\r")
        prompt.expect("1.609344 km")
        answers("quit\r", pexpect.EOF)
