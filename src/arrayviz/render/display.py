"""From a record to its view, and from a view to HTML or text."""

from functools import singledispatch
from importlib import import_module
from typing import TYPE_CHECKING

from arrayviz.record import Record
from arrayviz.render import html, text
from arrayviz.render.nodes import Block

if TYPE_CHECKING:
    from rich.text import Text


@singledispatch
def view(record: Record) -> Block:
    """The nodes that show `record`. Views add themselves with `@view.register`.

    The views of a package's records are in the module of `render` with that package's name
    (`trace.promotion` has `render.promotion`), which is imported on first use.
    """
    import_module(f"arrayviz.render.{type(record).__module__.split('.')[-2]}")
    registered = view.dispatch(type(record))
    if registered is view.dispatch(object):
        raise TypeError(f"{type(record).__name__} has no view")
    return registered(record)


def _nodes(shown: Record | Block) -> Block:
    return view(shown) if isinstance(shown, Record) else shown


def as_html(shown: Record | Block) -> str:
    return html.document(_nodes(shown))


def as_text(shown: Record | Block) -> str:
    lines = text.draw(_nodes(shown))
    return "\n".join("".join(piece for piece, _ in line).rstrip() for line in lines)


def as_rich(shown: Record | Block) -> "Text":
    from rich.text import Text

    lines = [Text.assemble(*line) for line in text.draw(_nodes(shown))]
    for line in lines:
        line.rstrip()
    return Text("\n").join(lines)


def as_terminal(shown: Record | Block) -> str:
    """Text with the colours that standard output supports."""
    from rich.console import Console

    console = Console(force_jupyter=False)
    with console.capture() as capture:
        console.print(as_rich(shown), end="", soft_wrap=True)
    return capture.get()
