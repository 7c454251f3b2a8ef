"""The `%%recompiles` magic."""

import ast
import keyword
from typing import Any

from IPython.core.error import UsageError
from IPython.core.magic import Magics, cell_magic, magics_class, no_var_expand
from IPython.display import display

from arrayviz.source import cells_of_magics


@magics_class
class RecompilesMagics(Magics):
    @no_var_expand
    @cell_magic
    def recompiles(self, line: str, cell: str) -> Any:
        """Run a cell, and list what JAX or torch.compile compiled: how often, how long, and why.

        Usage::

          %%recompiles [NAME]

        The reason is what changed since the time before: a shape, dtype, weak type, unit,
        sharding or static argument, a new function object, or torch's failed guard. The list is
        shown even if the cell fails or is interrupted. With NAME, it is also kept in that variable.

        Example::

          %%recompiles
          for batch in batches:
              params = step(params, batch)
        """
        name = line.partition("#")[0].strip()
        if name and (not name.isidentifier() or keyword.iskeyword(name)):
            raise UsageError(
                "Put the code on the lines below %%recompiles. Its own line takes only a name "
                "for the report."
            )
        shell: Any = self.shell
        # The blank line stands for the magic's, so that line numbers are those of the cell.
        blank = "\n" * (1 + cell[: len(cell) - len(cell.lstrip())].count("\n"))
        source = blank + shell.transform_cell(cell)
        # Whether the shell's own count includes the running cell depends on IPython's version.
        running = shell.displayhook.exec_result
        number = (running and running.execution_count) or shell.execution_count - 1
        file = shell.compile.cache(source, number, raw_code=blank + cell)
        cells_of_magics[file] = number
        statements = shell.transform_ast(shell.compile.ast_parse(source, file)).body
        last = statements.pop() if statements and _is_shown(statements[-1], source) else None
        code = shell.compile(ast.Module(statements, []), file, "exec")
        result = last and shell.compile(ast.Expression(last.value), file, "eval")

        from arrayviz.trace.recompiles import Watch

        watch = Watch()
        try:
            with watch:
                exec(code, shell.user_global_ns, shell.user_ns)
                return result and eval(result, shell.user_global_ns, shell.user_ns)
        finally:
            if name:
                shell.user_ns[name] = watch.report
            display(watch.report)


def _is_shown(statement: ast.stmt, source: str) -> bool:
    """Whether it is an expression with no semicolon after it, which IPython 7 would overlook."""
    line = source.encode().splitlines()[(statement.end_lineno or 0) - 1]
    rest = line[statement.end_col_offset :].lstrip()
    return isinstance(statement, ast.Expr) and not rest.startswith(b";")
