"""The `%jaxpr` magic."""

from typing import Any

from IPython.core.error import UsageError
from IPython.core.magic import Magics, line_magic, magics_class, needs_local_scope, no_var_expand

from arrayviz.jupyter.options import one_line_errors, split_options, visible_names
from arrayviz.record import Record


@magics_class
class JaxprMagics(Magics):
    @no_var_expand
    @needs_local_scope
    @line_magic
    def jaxpr(self, line: str, local_ns: dict[str, Any]) -> Record:
        """Show the program that JAX would run for an expression, beside its source.

        Usage::

          %jaxpr [--lower] [--platform cpu|cuda|rocm|tpu] EXPRESSION

        The arrays that the expression names become the program's inputs. Nothing is executed.
        Each line gets its FLOPs and bytes, and the values at the peak of memory are named. A
        sharded program is compiled, to show partition specs and what the devices exchange.

        --lower
            Show the StableHLO that each line becomes. For the default device, also compile it
            and show XLA's fusions and peak memory.
        --platform NAME
            Lower for this platform, whether or not the machine has one.

        Examples::

          %jaxpr jax.grad(loss)(params, x)
          %jaxpr --lower --platform tpu jnp.linalg.cholesky(a)
          program = %jaxpr jnp.tanh(x @ w)
        """
        options, text = split_options(line, ["lower"], ["platform"])
        if not text:
            raise UsageError("Give an expression, as in %jaxpr f(x).")

        from arrayviz.trace.program import TraceError, explain_expression

        with one_line_errors():
            try:
                program = explain_expression(text, visible_names(self, local_ns))
                return program.lower(options.get("platform")) if options else program
            except TraceError as error:
                return error.failure
