"""`%arrays`."""

from IPython.core.magic import Magics, line_magic, magics_class
from IPython.core.magic_arguments import argument, magic_arguments, parse_argstring

from arrayviz.jupyter.namespace import user_variables
from arrayviz.record import Record


@magics_class
class ArraysMagics(Magics):
    @magic_arguments()
    @argument("-s", "--stats", action="store_true", help="Read the values too: range, NaN and inf.")
    @line_magic
    def arrays(self, line: str) -> Record:
        """List the arrays in the namespace, largest first, with totals for each device.

        Arrays inside containers are listed by their path. Example::

            %arrays --stats
        """
        from arrayviz.arrays.listing import largest_first
        from arrayviz.arrays.summaries import Depth

        assert self.shell
        depth = Depth.STATISTICS if parse_argstring(self.arrays, line).stats else Depth.LAYOUT
        return largest_first(user_variables(self.shell), depth)
