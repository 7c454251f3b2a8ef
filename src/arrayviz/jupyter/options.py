"""Options of a magic whose argument is a Python expression.

IPython's own parsers would take the expression's quotes and minus signs for their own.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from IPython.core.error import UsageError

# Word processors turn two hyphens into a dash.
_DASHES = "(?:--|[–—])"


def split_options(
    line: str, flags: Sequence[str], valued: Sequence[str] = ()
) -> tuple[dict[str, str], str]:
    """The options before or after the expression, and the expression. A flag's value is empty."""
    known = [rf"({'|'.join(flags)})"]
    known += [rf"({'|'.join(valued)})(?:\s*=\s*|\s+)[\"']?(\w+)[\"']?"] if valued else []
    option = f"{_DASHES}(?:{'|'.join(known)})"
    pattern = re.compile(rf"^{option}(?:\s+|$)|\s+{option}(?:\s+#.*)?$", re.IGNORECASE)
    options = {}
    line = line.strip()
    while match := pattern.search(line):
        name, *value = filter(None, match.groups())
        options[name.lower()] = "".join(value)
        line = line[: match.start()] + line[match.end() :]
    if unknown := re.match(rf"{_DASHES}[^\W\d][\w-]*", line):
        choices = [f"--{name}" for name in flags] + [f"--{name} NAME" for name in valued]
        raise UsageError(f"Cannot read the option {unknown[0]}: use {' or '.join(choices)}.")
    return options, line


def split_calculator_options(line: str, rest: str) -> tuple[str, bool, int | None]:
    """The calculator's text, and the `--steps` and `--digits` of its first line."""
    options, line = split_options(line, ["steps"], ["digits"])
    if not options.get("digits", "0").isdecimal():
        raise UsageError("--digits takes a whole number, such as 10.")
    text = "\n".join(filter(None, (line, rest)))
    if not text.strip():
        raise UsageError("Give an expression, such as 60 miles/hour to m/s.")
    return text, "steps" in options, int(options["digits"]) if "digits" in options else None


def visible_names(magics: Any, local_ns: dict[str, Any]) -> dict[str, Any]:
    """The variables where the magic was typed, which may be inside a function."""
    return {**magics.shell.user_ns, **local_ns}


@contextmanager
def one_line_errors() -> Iterator[None]:
    """Has IPython report bad input with no traceback."""
    from arrayviz.trace.expression import InputError

    try:
        yield
    except InputError as error:
        raise UsageError(str(error)) from None
