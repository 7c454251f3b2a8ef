"""The `%units` and `%%units` magics."""

from collections import ChainMap
from typing import TYPE_CHECKING, Any

from IPython.core.error import UsageError
from IPython.core.magic import (
    Magics,
    line_cell_magic,
    magics_class,
    needs_local_scope,
    no_var_expand,
)
from IPython.display import display

from arrayviz.jupyter.options import split_calculator_options
from arrayviz.record import Record

if TYPE_CHECKING:
    from arrayviz.units.calculator import Calculator


@magics_class
class UnitsMagics(Magics):
    _calculator: "Calculator | None" = None

    @property
    def calculator(self) -> "Calculator":
        """The shell's calculator, which works on the user's variables."""
        if self._calculator is None:
            from arrayviz.units.calculator import Calculator

            self._calculator = Calculator(self.shell.user_ns)  # type: ignore[union-attr]
        return self._calculator

    @no_var_expand
    @needs_local_scope
    @line_cell_magic
    def units(self, line: str, cell: str | None = None, local_ns: Any = None) -> Record | None:
        """Calculate with units, constants and the notebook's own arrays.

        Usage::

          %units [--steps] [--digits N] EXPRESSION [to UNIT]
          %units NAME = EXPRESSION
          %units NAME

        With two percent signs, each line of the cell is one of these. Assignments go to the
        notebook, and `ans` is the last result. A bare unit or constant shows its definition.

        --steps
            Show each step with its unit.
        --digits N
            Show N significant digits.

        Examples::

          %units 60 miles/hour to m/s
          %units v = sqrt(2 G M_earth / R_earth) to km/s
          %units 500 nm to eV
          %units mean(flux[100:]) to mJy
          %units pc
        """
        text, steps, digits = split_calculator_options(line, cell or "")
        calculator, shared = self.calculator, self.calculator.namespace
        if local_ns is not None and local_ns is not shared:
            calculator.namespace = _Locals(local_ns, shared)  # type: ignore[arg-type]
        try:
            sheet = calculator.run(text, steps=steps, digits=digits)
        finally:
            calculator.namespace = shared
        if not sheet.failures:
            return sheet.outcomes[0] if len(sheet.outcomes) == 1 else sheet
        if len(sheet.outcomes) == 1:
            raise UsageError(repr(sheet))
        display(sheet)
        first = sheet.failures[0]
        raise UsageError(f"line {first.line}: {first.cause}" if first.line else first.cause)


class _Locals(ChainMap[str, Any]):
    """Reads a function's variables first. They cannot be set, so it assigns to the notebook."""

    def __setitem__(self, name: str, value: Any) -> None:
        self.maps[-1][name] = value
