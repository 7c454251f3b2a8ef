"""The `%on` magic."""

from typing import Any

from IPython.core.error import UsageError
from IPython.core.magic import (
    Magics,
    line_cell_magic,
    magics_class,
    needs_local_scope,
    no_var_expand,
)

from arrayviz.jupyter.options import one_line_errors, visible_names


@magics_class
class OnMagics(Magics):
    @no_var_expand
    @needs_local_scope
    @line_cell_magic
    def on(self, line: str, cell: str = "", local_ns: dict[str, Any] | None = None) -> object:
        """Evaluate an expression on a device, as the panel's Compute box does.

        Usage::

          %on DEVICE EXPRESSION

        The expression gets copies, on that device, of the arrays that it names. Devices have the
        names that cards give them. With `%%on DEVICE`, the expression is the rest of the cell.

        Examples::

          %on cpu:5 x @ w
          y = %on cuda:0 model(batch)
        """
        device, _, text = line.strip().partition(" ")
        if not (text := f"{text}\n{cell}".strip()):
            raise UsageError("Give a device and an expression, as in %on cpu:0 f(x).")

        from arrayviz.jupyter.panel.compute import evaluate_on
        from arrayviz.jupyter.panel.protocol import Refusal

        with one_line_errors():
            try:
                return evaluate_on(device, text, visible_names(self, local_ns or {}))
            except Refusal as error:
                raise UsageError(str(error)) from None
