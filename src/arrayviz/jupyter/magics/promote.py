"""The `%promote` magic."""

from typing import Any

from IPython.core.error import UsageError
from IPython.core.magic import Magics, line_magic, magics_class, needs_local_scope, no_var_expand

from arrayviz.jupyter.options import one_line_errors, split_options, visible_names
from arrayviz.record import Record


@magics_class
class PromoteMagics(Magics):
    @no_var_expand
    @needs_local_scope
    @line_magic
    def promote(self, line: str, local_ns: dict[str, Any]) -> Record:
        """Show why an expression has its dtype, and what was lost on the way.

        Usage::

          %promote [--compare] EXPRESSION
          %promote [--compare] DTYPE DTYPE ...

        The expression is evaluated once, with your own objects. A function that is given JAX
        arrays also shows the casts inside it. Bare dtypes are drawn on JAX's promotion lattice.

        --compare
            Run it in JAX (x64 off, on, and strict), NumPy, torch and the Array API standard.

        Examples::

          %promote a * 0.5 + b
          %promote loss(params, x)
          %promote --compare counts + 1000
          %promote int8 float16
        """
        options, text = split_options(line, ["compare"])
        if not text:
            raise UsageError("Give an expression or dtypes: %promote a + b, %promote int8 float16.")

        from arrayviz.trace.promotion import answer

        with one_line_errors():
            return answer(text, visible_names(self, local_ns), compare="compare" in options)
