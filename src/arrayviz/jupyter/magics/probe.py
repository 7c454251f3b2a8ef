"""The `%probe` magic."""

from typing import Any

from IPython.core.error import UsageError
from IPython.core.magic import Magics, line_magic, magics_class, needs_local_scope, no_var_expand

from arrayviz.jupyter.options import one_line_errors, split_options, visible_names
from arrayviz.record import Record


@magics_class
class ProbeMagics(Magics):
    @no_var_expand
    @needs_local_scope
    @line_magic
    def probe(self, line: str, local_ns: dict[str, Any]) -> Record:
        """Run an expression once, and show the arrays that each source line made.

        Usage::

          %probe [--against float32|float64] [--keep] EXPRESSION

        Each row has the shape, dtype, unit, range, mean, standard deviation, zeros and bad values.
        It sees inside jit, vmap, scan and gradients, and inside torch's modules.

        --against DTYPE
          Compute every value in this wider dtype too, and show the error of each line.
        --keep
          Keep the values, so that av.compare can tell where two probes part.

        Examples::

          %probe model(x)
          %probe --against float32 jax.grad(loss)(params, batch)
          ported = %probe --keep block(params, x)
        """
        options, expression = split_options(line, ["keep"], ["against"])
        if not expression:
            raise UsageError("Give an expression, as in %probe f(x).")

        from arrayviz.trace.probe import probe_expression

        names = visible_names(self, local_ns)
        with one_line_errors():
            return probe_expression(expression, names, options.get("against"), "keep" in options)
