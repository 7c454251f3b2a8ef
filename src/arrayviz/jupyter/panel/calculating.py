"""The Units mode of the Compute box."""

from typing import Any

from IPython.core.error import UsageError

from arrayviz.jupyter.namespace import user_variables
from arrayviz.jupyter.options import split_calculator_options
from arrayviz.jupyter.panel.protocol import Json, Refusal
from arrayviz.render.display import as_html
from arrayviz.units.calculator import Answer, Calculator, completions


def calculator_of(shell: Any) -> Calculator:
    """That of `%units`, so that `ans` means the same in the panel and in a cell."""
    calculator: Calculator = shell.magics_manager.registry["UnitsMagics"].calculator
    return calculator


def calculate(shell: Any, text: str, steps: bool) -> tuple[Json, list[str]]:
    """The reply, and the names that were assigned. The first line may have the magic's options."""
    first, _, rest = text.partition("\n")
    try:
        text, typed_steps, digits = split_calculator_options(first, rest)
        sheet = calculator_of(shell).run(text, steps=steps or typed_steps, digits=digits)
    except UsageError as error:
        raise Refusal(str(error)) from None
    except KeyboardInterrupt:
        raise Refusal("Stopped.") from None
    assigned = [each.name for each in sheet.outcomes if isinstance(each, Answer) and each.name]
    return {"html": as_html(sheet), "failed": bool(sheet.failures)}, assigned


def names(shell: Any, text: str, cursor: int) -> Json:
    found = completions(text, cursor, user_variables(shell))
    return {
        "matches": [{"text": each.text, "detail": each.detail or each.role} for each in found],
        "start": found[0].start if found else cursor,
        "end": cursor,
    }
