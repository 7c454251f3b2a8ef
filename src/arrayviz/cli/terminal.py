"""Prints results to standard output and errors to standard error."""

import io
import os
import sys
from collections.abc import Iterable
from itertools import takewhile
from pathlib import Path
from typing import TextIO

from arrayviz.render import display
from arrayviz.units.calculator import Answer, Calculator, Failure
from arrayviz.units.calculator.parsing import grammar
from arrayviz.units.calculator.records import Outcome, Remark


class Terminal:
    def __init__(self, steps: bool, digits: int | None, terse: bool) -> None:
        grammar.prepare(own_file("XDG_CACHE_HOME", ".cache", "grammar"))
        self.calculator = Calculator()
        self.steps, self.digits, self.terse = steps, digits, terse
        self.failed = False
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding="utf-8", errors="backslashreplace")

    def run(self, text: str) -> None:
        self._print(self.calculator.run(text, steps=self.steps, digits=self.digits).outcomes)

    def run_input(self) -> None:
        """Answers each line as it comes."""
        stream = io.TextIOWrapper(sys.stdin.buffer, encoding="utf-8-sig", errors="replace")
        lines = takewhile(lambda line: line.strip() not in ("exit", "quit"), stream)
        numbered = enumerate((line.rstrip("\n") for line in lines), 1)
        self._print(self.calculator.outcomes(numbered, steps=self.steps, digits=self.digits))

    def _print(self, outcomes: Iterable[Outcome]) -> None:
        for outcome in outcomes:
            if isinstance(outcome, Failure):
                self.failed = True
                _show(outcome, sys.stderr)
            elif self.terse and isinstance(outcome, Answer) and outcome.text:
                print(outcome.text, flush=True)
            elif not isinstance(outcome, Remark):
                _show(outcome, sys.stdout)


def own_file(variable: str, default: str, name: str) -> Path | None:
    """A file that only the user can read, in one of XDG's folders. None if it cannot be written."""
    try:
        path = Path(os.environ.get(variable) or Path.home() / default) / "arrayviz" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
    except (OSError, RuntimeError):
        return None
    return path


def _show(outcome: Outcome, stream: TextIO) -> None:
    if stream.isatty():
        from rich.console import Console

        Console(file=stream).print(display.as_rich(outcome), soft_wrap=True)
    else:
        print(display.as_text(outcome), file=stream, flush=True)
