"""What Tab offers for a Python expression.

A completion request to the kernel would do, but it imports modules on the subshell's thread.
"""

from typing import Any

from IPython.core.completer import provisionalcompleter, rectify_completions

from arrayviz.jupyter.panel.protocol import Json


def python_names(shell: Any, text: str, cursor: int) -> Json:
    with provisionalcompleter():
        found = list(rectify_completions(text, shell.Completer.completions(text, cursor)))
    # An expression has no use for magics and directories.
    matches = [each.text for each in found if each.text[:1] != "%" and each.text[-1:] != "/"]
    return {
        "matches": [{"text": each} for each in matches],
        "start": found[0].start if found else cursor,
        "end": found[0].end if found else cursor,
    }
