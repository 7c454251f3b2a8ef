"""The user's own variables."""

from IPython.core.interactiveshell import InteractiveShell


def user_variables(shell: InteractiveShell) -> dict[str, object]:
    """What `%who` lists."""
    hidden, missing = shell.user_ns_hidden, object()
    return {
        name: value
        for name, value in list(shell.user_ns.items())
        if not name.startswith("_") and value is not hidden.get(name, missing)
    }
