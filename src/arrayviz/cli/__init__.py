"""The `arrayviz` command."""

import argparse
import gc
import os
import sys
from collections.abc import Sequence

_EXAMPLES = """examples:
  arrayviz units "60 miles/hour to m/s"
  arrayviz units --terse "500 nm to eV"
  arrayviz units < sheet.txt
"""


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns 1 if a line failed."""
    parser = argparse.ArgumentParser(prog="arrayviz")
    units = parser.add_subparsers(dest="command", required=True).add_parser(
        "units",
        help="calculate with units",
        usage="%(prog)s [--steps] [--digits N] [--terse] [EXPRESSION]",
        description="Works out EXPRESSION, or the lines on standard input, or opens a prompt.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
        add_help=False,
    )
    units.add_argument("--help", action="help", help="show this help")
    units.add_argument("--steps", action="store_true", help="show each step with its unit")
    units.add_argument("--digits", type=int, metavar="N", help="significant digits, 1 to 17")
    units.add_argument("--terse", action="store_true", help="print only the results")
    # The expression is what is left, so that it may start with a minus sign.
    options, words = parser.parse_known_args(arguments)
    words = [word for word in words if word != "--"]
    if words == ["-h"]:
        units.print_help()
        return 0
    if unknown := [word for word in words if word.startswith("--") and word[2:3].isalpha()]:
        units.error(f"there is no option {unknown[0]}")

    # Start-up is mostly astropy making objects that never die. Collecting among them, while they
    # are made and again at exit, takes longer than the calculator does.
    gc.disable()
    from arrayviz.cli.terminal import Terminal

    gc.freeze()
    gc.enable()
    terminal = Terminal(options.steps, options.digits, options.terse)
    try:
        if words and words != ["-"]:
            terminal.run(" ".join(words))
        elif sys.stdin.isatty():
            from arrayviz.cli.prompt import converse

            converse(terminal)
            return 0
        else:
            terminal.run_input()
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # Python would complain when it flushes the stream at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return int(terminal.failed)
