"""Tab completion in `%units` lines and `%%units` cells."""

import re
from typing import Any

from IPython.core.completer import CompletionContext, SimpleCompletion, context_matcher
from IPython.core.interactiveshell import InteractiveShell

_LINE_MAGIC = re.compile(r"\s*(?:\w+\s*=\s*)?%%?units\s")
_CELL_MAGIC = re.compile(r"\s*%%units\b")


def units_matcher(shell: InteractiveShell) -> Any:
    @context_matcher(identifier="arrayviz.units")
    def match(context: CompletionContext) -> Any:
        text = context.text_until_cursor
        in_cell = context.cursor_line > 0 and _CELL_MAGIC.match(context.full_text)
        if not in_cell and not _LINE_MAGIC.match(text):
            return {"completions": []}

        from arrayviz.jupyter.namespace import user_variables
        from arrayviz.units.calculator import completions

        found = completions(text, None, user_variables(shell))
        word = text[found[0].start :] if found else ""
        # IPython replaces its own token, which in `3km` or `km/s·M` is longer than the word.
        head = context.token.removesuffix(word) if context.token.endswith(word) else ""
        return {
            "completions": [SimpleCompletion(head + each.text, type=each.role) for each in found],
            "suppress": True,
            "ordered": True,
        }

    return match
