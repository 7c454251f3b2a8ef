"""Making the main thread wait, at the top of a loop or wherever it is.

Another thread puts up a `Gate`, and has the interpreter call `KEEPER` on the main thread. That
happens between two instructions, typically just as a call returns and before its result is
assigned. To get from there to the top of a loop, the main thread is traced for a moment.
"""

import ctypes
import os
import sys
import threading
import time
from dataclasses import dataclass, field
from functools import partial
from types import FrameType

from arrayviz.jupyter.panel.stacks import Loop, is_importing, outwards


def _locked() -> threading.Lock:
    """Released once, as a signal. An Event has Python code, in which a thread could be stopped."""
    lock = threading.Lock()
    lock.acquire()
    return lock


@dataclass(eq=False)
class Gate:
    # The loops at whose top the main thread is to wait. With none, it waits wherever it is.
    loops: set[Loop]
    # After this long it goes on regardless, in case it has a lock that the reader needs.
    most_seconds: float
    reader: threading.Thread = field(default_factory=threading.current_thread)
    reached: threading.Lock = field(default_factory=_locked)
    opened: threading.Lock = field(default_factory=_locked)
    # What the main thread found on reaching it.
    reached_at: float | None = None
    loop: Loop | None = None
    is_capturing: bool = False
    # If so it could not be traced, and waits where it was.
    is_debugged: bool = False


class _Gatekeeper:
    def __init__(self) -> None:
        self.gate: Gate | None = None
        # Counts the Python calls that tracing has slowed.
        self.traced_calls = 0
        self._is_summoned = False

    def put_up(self, gate: Gate | None) -> None:
        """Replaces the gate, so that the main thread cannot slip through between the two."""
        old, self.gate = self.gate, gate
        if gate and not self._is_summoned:
            self._is_summoned = True
            # A ctypes callback would swallow a KeyboardInterrupt. This one is plain C, which calls
            # `__bool__` and passes on what that raises.
            api = ctypes.pythonapi
            if api.Py_AddPendingCall(api.PyObject_IsTrue, ctypes.py_object(self)):
                self._is_summoned = False
        if old:
            old.opened.release()

    # The rest runs on the main thread.

    def __bool__(self) -> bool:
        self._is_summoned = False
        self._arrive(sys._getframe().f_back, None)
        return False

    def _arrive(self, frame: FrameType | None, loop: Loop | None) -> None:
        while (gate := self.gate) and gate.reached_at is None:
            gate.is_debugged = self._is_debugged()
            if gate.loops and loop not in gate.loops and not gate.is_debugged:
                self._trace(frame, {each.code for each in gate.loops})
                return
            is_capturing, now = _is_capturing(), time.perf_counter()
            # Any call, such as those above, may have let a pending call reach the gate first.
            if gate.reached_at is not None:
                continue
            gate.loop, gate.is_capturing, gate.reached_at = loop, is_capturing, now
            gate.reached.release()
            while not gate.opened.acquire(timeout=gate.most_seconds) and is_importing(gate.reader):
                pass
            # Another gate at this loop is for its next turn.
            loop = None
        self._trace(frame, set())

    def _is_debugged(self) -> bool:
        return sys.gettrace() not in (None, self._on_call)

    def _trace(self, innermost: FrameType | None, codes: set[int]) -> None:
        """Traces the lines of the frames that run one of `codes`, and no others."""
        if self._is_debugged() or not (codes or sys.gettrace()):
            return
        for frame in outwards(innermost):
            frame.f_trace = self._on_line if id(frame.f_code) in codes else None
        sys.settrace(self._on_call if codes else None)

    def _on_call(self, frame: FrameType, event: str, value: object) -> None:
        self.traced_calls += 1
        if self.gate is None:
            self._trace(frame, set())

    def _on_line(self, frame: FrameType, event: str, value: object) -> None:
        if (gate := self.gate) is None:
            self._trace(frame, set())
        elif event == "line":
            for loop in gate.loops:
                if loop.is_between_turns(frame):
                    self._arrive(frame, loop)


# It lives for ever, since a pending call has no reference of its own to it.
KEEPER = _Gatekeeper()
if hasattr(os, "register_at_fork"):
    # A data loader's worker has no reader to open the gate.
    os.register_at_fork(after_in_child=partial(setattr, KEEPER, "gate", None))


def has_started_cuda() -> bool:
    is_initialized = getattr(sys.modules.get("torch.cuda"), "is_initialized", bool)
    return is_initialized() or "cupy" in sys.modules


def _is_capturing() -> bool:
    """Whether this thread is capturing a CUDA graph, which any read of the device would break."""
    try:
        torch, cupy = sys.modules.get("torch.cuda"), sys.modules.get("cupy.cuda")
        if torch and torch.is_initialized() and torch.is_current_stream_capturing():
            return True
        stream = cupy and cupy.get_current_stream()
        # CuPy's default stream cannot capture, and asking it would start CUDA.
        return bool(stream and stream.ptr and stream.is_capturing())
    except Exception:
        # The library is half imported, or the capture has failed. The cell must not hear of it.
        return True
