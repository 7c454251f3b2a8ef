"""The interactive prompt: history, completion and highlighting."""

import re
from collections.abc import Callable, Iterator

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.lexers import Lexer

from arrayviz.cli.terminal import Terminal, own_file
from arrayviz.units.calculator import Calculator, completions
from arrayviz.units.calculator.evaluation.functions import FUNCTIONS
from arrayviz.units.calculator.names.scope import Scope
from arrayviz.units.calculator.parsing.tokens import NAME
from arrayviz.units.calculator.parsing.words import RESERVED

_HELP = """\
60 miles/hour to m/s          convert with to, in or ->; si and cgs are targets too
sqrt(2 G M_earth / R_earth)   constants and functions
d = 4.2 ly                    a variable; ans is the last result
(70 ± 2) km/s/Mpc             an uncertainty; +- and 5.0(2) work too
f(v) = 400 kg * v^2           a function
d / c to yr --steps           show the steps; --digits 12 shows more digits
pc                            look up a unit or a constant
Tab completes, Up and Ctrl-R recall, Ctrl-D or quit leaves."""
_PIECES = re.compile(rf"(#.*)|(\d[\d.]*(?:[eE][+-]?\d+)?)|({NAME}|°[CF]?)|.")


class _Names(Completer):
    def __init__(self, calculator: Calculator) -> None:
        self.calculator = calculator

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterator[Completion]:
        cursor = document.cursor_position
        for each in completions(document.text, cursor, self.calculator.namespace):
            yield Completion(each.text, each.start - cursor, display_meta=each.detail or each.role)


class _Colours(Lexer):
    def __init__(self, calculator: Calculator) -> None:
        self.calculator = calculator

    def lex_document(self, document: Document) -> Callable[[int], StyleAndTextTuples]:
        return lambda number: [
            (self._style(piece), piece[0]) for piece in _PIECES.finditer(document.lines[number])
        ]

    def _style(self, piece: re.Match[str]) -> str:
        comment, number, name = piece.groups()
        if not name:
            return "ansibrightblack" if comment else "ansigreen" if number else ""
        meanings = Scope(self.calculator.namespace, self.calculator.last).meanings(name)
        if meanings.variable is not None:
            return ""
        if name in RESERVED:
            return "bold"
        if meanings.unit is not None:
            return "ansimagenta"
        return "ansicyan" if meanings.constant else "ansiblue" if name in FUNCTIONS else ""


def _history() -> History:
    path = own_file("XDG_STATE_HOME", ".local/state", "units_history")
    return FileHistory(path) if path else InMemoryHistory()


def converse(terminal: Terminal) -> None:
    calculator = terminal.calculator
    session: PromptSession[str] = PromptSession(
        [("bold", "units> ")],
        history=_history(),
        completer=_Names(calculator),
        complete_while_typing=False,
        lexer=_Colours(calculator),
    )
    print("Type help for examples, and Ctrl-D to leave.")
    while True:
        try:
            text = session.prompt()
            command = text.strip().lower().removesuffix("()")
            if command in ("quit", "exit"):
                return
            if command in ("help", "?"):
                print(_HELP)
            else:
                terminal.run(text)
        except KeyboardInterrupt:
            continue
        except EOFError:
            return
