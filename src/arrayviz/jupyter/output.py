"""Adding to the card of a cell's output how it came about."""

import builtins
import inspect
import linecache
from collections import ChainMap
from types import FrameType

from IPython.core.interactiveshell import InteractiveShell

from arrayviz.record import Record


def with_history(output: object, record: Record, shell: InteractiveShell) -> Record:
    """`record`, which describes the running cell's `output`, with its history if it has one."""
    from arrayviz.arrays.records import Summary
    from arrayviz.trace.history.cell import origin_in

    if not isinstance(record, Summary) or (frame := _running_cell(shell)) is None:
        return record
    source, position = "".join(linecache.getlines(frame.f_code.co_filename)), None
    if shell.ast_node_interactivity == "all":
        place = inspect.getframeinfo(frame, context=0).positions
        position = place and (place.lineno or 0, place.col_offset or 0)
    if (origin := origin_in(source, position)) is None:
        return record
    from arrayviz.trace.history.explaining import explained

    namespace = ChainMap(shell.user_ns, shell.user_global_ns, vars(builtins))
    return explained(output, record, origin, namespace) or record


def _running_cell(shell: InteractiveShell) -> FrameType | None:
    """The innermost of the user's frames, if it is that of a cell and not of a function."""
    frame = inspect.currentframe()
    while frame and frame.f_globals is not shell.user_global_ns:
        frame = frame.f_back
    return frame if frame and not frame.f_code.co_flags & inspect.CO_NEWLOCALS else None
