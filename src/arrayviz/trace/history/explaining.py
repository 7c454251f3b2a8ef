"""From the output of a cell to its history, or to the offer of a magic."""

import ast
import sys
import warnings
from collections.abc import Mapping
from itertools import islice
from typing import Any, NamedTuple

from arrayviz.arrays.records import Summary
from arrayviz.source import register_expression
from arrayviz.trace.expression import Expression
from arrayviz.trace.history.cell import Origin
from arrayviz.trace.history.lookups import has_adapter, looked_up
from arrayviz.trace.history.records import History, Offer, Outcome, OutOfReach
from arrayviz.trace.history.rehearsal import Rehearsal
from arrayviz.trace.history.script import Script, script_of
from arrayviz.trace.promotion.operands import operand_of
from arrayviz.trace.promotion.records import Operand, Step

MOST_OPERATIONS = 16
_MOST_CHARACTERS = 600
_OPERATORS = (ast.BinOp, ast.UnaryOp, ast.Compare)
_LIBRARIES = ("jax", "numpy", "torch")
_MOST_REMEMBERED = 64


class _Remembered(NamedTuple):
    settings: list[object]
    outcome: Outcome


# Cells are run again and again. The least recently used comes first.
_recent: dict[str, _Remembered] = {}


def explained(
    output: object, summary: Summary, origin: Origin, namespace: Mapping[str, Any]
) -> History | Offer | None:
    """None if the output was not computed from arrays, as for `params["w"]` or `np.load(path)`."""
    real = operand_of(output)
    if real is None or real.library not in _LIBRARIES or len(origin.text) > _MOST_CHARACTERS:
        return None
    tree = ast.parse(origin.text, mode="eval").body
    found = looked_up(tree, namespace)
    if tree in found:
        return None
    operations = [each for each in ast.walk(tree) if isinstance(each, (ast.Call, *_OPERATORS))]
    is_over_arrays = isinstance(tree, _OPERATORS) or (
        bool(operations) and any(map(_holds_array, found.values()))
    )
    try:
        if origin.staleness:
            raise OutOfReach(origin.staleness)
        if len(operations) > MOST_OPERATIONS:
            raise OutOfReach(f"it has more than {MOST_OPERATIONS} operations")
        expression = Expression(origin.text, register_expression(origin.text), tree, {})
        called = {each.func for each in operations if isinstance(each, ast.Call)}
        with warnings.catch_warnings(action="ignore"):
            steps, program = _rehearsed(script_of(expression, found, called), real.library)
        _check(steps[-1], real)
    except Exception as error:
        reason = str(error) if isinstance(error, OutOfReach) else "it could not be followed"
        text = "" if origin.staleness else origin.text
        return Offer(summary, text, reason, real.library == "jax") if is_over_arrays else None
    return History(summary, steps, program) if any(map(_is_telling, steps)) else None


def _holds_array(value: Any, depth: int = 3) -> bool:
    """Looks at the first few items of Python's own containers."""
    cls = type(value)
    base = next((each for each in (dict, list, tuple) if issubclass(cls, each)), None)
    if base is None or not depth:
        return has_adapter(value)
    items = dict.values(value) if base is dict else base.__iter__(value)  # type: ignore[attr-defined]
    return any(_holds_array(each, depth - 1) for each in islice(items, 4))


def _rehearsed(script: Script, library: str) -> Outcome:
    key, settings = script.key(), _settings()
    if key in _recent and _recent[key].settings == settings:
        _recent[key] = _recent.pop(key)
        return _recent[key].outcome
    if library == "jax" or script.needs_jax:
        from arrayviz.trace.history.tracing import traced

        outcome = traced(script)
    else:
        outcome = Outcome(Rehearsal(script).run().steps)
    if key:
        _recent[key] = _Remembered(settings, outcome)
        if len(_recent) > _MOST_REMEMBERED:
            del _recent[next(iter(_recent))]
    return outcome


def _settings() -> list[object]:
    """What decides dtypes and programs, apart from the operands."""
    settings: list[object] = []
    if jax := sys.modules.get("jax"):
        settings += [jax.config.values, jax.sharding.get_abstract_mesh()]
    if torch := sys.modules.get("torch"):
        settings += [torch.get_default_dtype(), torch.is_autocast_enabled("cpu")]
    return settings


def _check(last: Step, real: Operand) -> None:
    if last.error:
        name, _, message = last.error.partition(": ")
        raise OutOfReach(message if name == OutOfReach.__name__ else f"{last.source} needs values")
    facts = ("library", "dtype", "shape", "unit", "weak")
    if not last.result or any(getattr(last.result, each) != getattr(real, each) for each in facts):
        raise OutOfReach("its result depends on more than shapes and dtypes")


def _is_telling(step: Step) -> bool:
    """`np.ones(3)` alone has no history."""
    return bool(step.hazards) or any(each.form in ("array", "0-d") for each in step.operands)
