"""The `%firstnan` magic."""

from typing import Any

from IPython.core.error import UsageError
from IPython.core.magic import Magics, line_magic, magics_class, needs_local_scope, no_var_expand

from arrayviz.jupyter.options import one_line_errors, visible_names
from arrayviz.record import Record


@magics_class
class FirstNanMagics(Magics):
    @no_var_expand
    @needs_local_scope
    @line_magic
    def firstnan(self, line: str, local_ns: dict[str, Any]) -> Record:
        """Run an expression, and find the operation that put a NaN or an infinity in its result.

        Usage::

          %firstnan EXPRESSION

        Shows the source line, the primitive, the loop iteration, the index and the operands
        there. It sees through jit, scan, while, cond and gradients. A NaN that is masked before
        it reaches the result is not blamed.

        Examples::

          %firstnan jnp.log(x - x.mean())
          %firstnan jax.grad(loss)(params, batch)
          culprit = %firstnan simulate(state, steps=10_000)
        """
        if not line.strip():
            raise UsageError("Give an expression, as in %firstnan f(x).")

        from arrayviz.trace.nans import first_nan_in_expression

        with one_line_errors():
            return first_nan_in_expression(line, visible_names(self, local_ns))
