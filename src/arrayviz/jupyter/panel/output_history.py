"""IPython's references to the results of cells.

`%reset -f out` leaves the last three in the hidden namespace, so it often frees nothing.
"""

from typing import Any

_LATEST = ("_", "__", "___")
_ABSENT = object()


def is_history_name(shell: Any, name: str) -> bool:
    """Whether IPython bound `name`. After `_, s, _ = svd(a)`, `_` is the user's."""
    value = shell.user_ns.get(name, _ABSENT)
    return _is_result_name(name) and value is shell.user_ns_hidden.get(name, _ABSENT)


def _is_result_name(name: str) -> bool:
    return name in _LATEST or (name.startswith("_") and name[1:].isdigit())


def results(shell: Any) -> dict[str, object]:
    """Each result that IPython holds, once, under the name that the user knows best."""
    hidden = {
        name if is_history_name(shell, name) else f"an earlier {name}": value
        for name, value in dict(shell.user_ns_hidden).items()
        if _is_result_name(name)
    }
    held = [
        *((f"Out[{count}]", value) for count, value in dict(_out(shell)).items()),
        *hidden.items(),
        *((f"a recent result ({name})", getattr(shell.displayhook, name)) for name in _LATEST),
        ("the last result", getattr(shell.last_execution_result, "result", None)),
    ]
    first_names = {id(value): name for name, value in reversed(held)}
    return {name: value for name, value in held if first_names[id(value)] == name}


def forget(shell: Any, ids: set[int]) -> None:
    """Drops IPython's every reference to the results with these ids, and none of the user's."""
    out, hook = _out(shell), shell.displayhook
    for count in [count for count, value in dict(out).items() if id(value) in ids]:
        out.pop(count, None)
    for name, value in dict(shell.user_ns_hidden).items():
        if _is_result_name(name) and id(value) in ids:
            is_ipythons = is_history_name(shell, name)
            for namespace in (shell.user_ns_hidden, *[shell.user_ns] * is_ipythons):
                if name in _LATEST:
                    # What they are before the first result.
                    namespace[name] = ""
                else:
                    namespace.pop(name, None)
    for name in _LATEST:
        if id(getattr(hook, name)) in ids:
            setattr(hook, name, "")
    if (last := shell.last_execution_result) and id(last.result) in ids:
        last.result = None


def _out(shell: Any) -> dict[int, object]:
    out: dict[int, object] = shell.user_ns.get("_oh", {})
    return out
