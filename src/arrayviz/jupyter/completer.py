"""Tab completion in `%units` lines and `%%units` cells."""

import re
from typing import Any

from IPython.core import completer
from IPython.core.interactiveshell import InteractiveShell

_LINE_MAGIC = re.compile(r"\s*(?:\w+\s*=\s*)?%%?units\s")
_CELL_MAGIC = re.compile(r"\s*%%units\b")


def units_matcher(shell: InteractiveShell) -> Any:
    if not hasattr(completer, "context_matcher"):
        # Before 8.6, IPython tells a matcher of one line only, so it cannot know of `%%units`.
        def match_line(token: str) -> list[str]:
            text = shell.Completer.text_until_cursor
            return list(_roles(shell, text, token)) if _LINE_MAGIC.match(text) else []

        return match_line

    @completer.context_matcher(identifier="arrayviz.units")
    def match(context: completer.CompletionContext) -> Any:
        text = context.text_until_cursor
        in_cell = context.cursor_line > 0 and _CELL_MAGIC.match(context.full_text)
        if not in_cell and not _LINE_MAGIC.match(text):
            return {"completions": []}
        roles = _roles(shell, text, context.token)
        found = [completer.SimpleCompletion(each, type=role) for each, role in roles.items()]
        return {"completions": found, "suppress": True, "ordered": True}

    return match


def _roles(shell: InteractiveShell, text: str, token: str) -> dict[str, str]:
    """What could replace the `token` that ends `text`, best first, and the role of each."""
    from arrayviz.jupyter.namespace import user_variables
    from arrayviz.units.calculator import completions

    found = completions(text, None, user_variables(shell))
    word = text[found[0].start :] if found else ""
    # IPython replaces its own token, which in `3km` or `km/s·M` is longer than the word.
    head = token.removesuffix(word) if token.endswith(word) else ""
    return {head + each.text: each.role for each in found}
