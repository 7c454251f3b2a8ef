"""Holding the main thread still while a subshell reads.

A read beside running code would see buffers that are being donated and arrays that are half
updated, its views would defeat a donation, and its imports would race with the user's. So reads
take turns with each other, and the main thread waits during each.
"""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from arrayviz.arrays import progress
from arrayviz.jupyter.namespace import user_variables
from arrayviz.jupyter.panel.gates import KEEPER, Gate, has_started_cuda
from arrayviz.jupyter.panel.protocol import Refusal
from arrayviz.jupyter.panel.running_cell import is_running
from arrayviz.jupyter.panel.stacks import Loop, is_importing, loops_of_cell

if TYPE_CHECKING:
    from arrayviz.jupyter.panel.donations import Donations

# How long to wait for the top of a loop. A slower loop is read wherever it is, unless a variable
# has been donated and not yet assigned again.
_TOP_SECONDS, _TOP_SECONDS_IF_DONATED = 1.0, 15.0
# A main thread that does not answer within this is in C code, and will wait when it comes back.
_ANSWER_SECONDS = 0.05
# The longest that a read may keep a running cell, and one that is about to start.
_MOST_HELD_SECONDS, _MOST_HELD_IDLE_SECONDS = 60.0, 2.0
_GIVE_UP_SECONDS = 60.0
# What tracing adds to a Python call and the code in it.
_TRACED_CALL_SECONDS = 1e-6


class Holder:
    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._turn = threading.Lock()
        self._reader: threading.Thread | None = None
        # More than one only while a long read lets another go first.
        self._reads = 0
        self._is_main_reading = False
        self._donations: Donations | None = None

    @contextmanager
    def holding(self, *, anywhere: bool = False) -> Iterator[None]:
        """Keeps the user's code from running, at the top of its loop unless `anywhere` will do."""
        if threading.current_thread() is threading.main_thread():
            with self._reading_on_main():
                yield
            return
        with self._turn:
            self._reads += 1
            self._reader = threading.current_thread()
            try:
                if self._reads == 1:
                    self._stop_main(anywhere)
                with progress.task(0):
                    yield
            finally:
                self._reads -= 1
                self._reader = None
                if not self._reads:
                    KEEPER.put_up(None)

    def seconds_lost(self) -> float:
        """What the present hold has cost the cell so far."""
        gate = KEEPER.gate
        waited = time.perf_counter() - gate.reached_at if gate and gate.reached_at else 0
        return waited + KEEPER.traced_calls * _TRACED_CALL_SECONDS

    def time_a_turn(self, most_seconds: float) -> float:
        """Lets the held loop go round once. Nothing may be read afterwards."""
        gate, start = KEEPER.gate, time.perf_counter()
        if gate is None or gate.loop is None or self._reads > 1:
            return most_seconds
        again = self._stop_at_top({gate.loop}, min(most_seconds, _TOP_SECONDS))
        return again.reached_at - start if again and again.reached_at else most_seconds

    def give_way(self, share: float | None) -> None:
        """Lets another read go first. It listens to progress, which no import is under way at."""
        if (reader := self._reader) is threading.current_thread():
            self._turn.release()
            time.sleep(0.001)
            self._turn.acquire()
            self._reader = reader

    @contextmanager
    def _reading_on_main(self) -> Iterator[None]:
        before, self._is_main_reading = self._is_main_reading, True
        try:
            yield
        finally:
            self._is_main_reading = before

    def _stop_main(self, anywhere: bool) -> None:
        KEEPER.traced_calls = 0
        deadline = time.monotonic() + _GIVE_UP_SECONDS
        loops, patience = set() if anywhere else self._loops(), _TOP_SECONDS
        while True:
            gate = self._stop_at_top(loops, patience) or self._stop_anywhere()
            is_late = time.monotonic() > deadline
            if hindrance := self._hindrance(gate):
                if is_late:
                    raise Refusal(f"Nothing can be read while the kernel {hindrance}.")
                KEEPER.put_up(None)
                time.sleep(_ANSWER_SECONDS)
                loops = set() if anywhere else self._loops()
                continue
            # In an inner loop too, the outer one may be between donating and assigning.
            will_do = anywhere or is_late or gate.is_debugged
            loops = set() if will_do else self._loops() - {gate.loop}
            has_waited = gate.loop is not None or patience == _TOP_SECONDS_IF_DONATED
            if not loops or not self._has_new_donations(remember=has_waited):
                return
            patience = _TOP_SECONDS if has_waited else _TOP_SECONDS_IF_DONATED

    def _loops(self) -> set[Loop]:
        return loops_of_cell(self._shell.user_ns) if is_running(self._shell) else set()

    def _stop_at_top(self, loops: set[Loop], patience: float) -> Gate | None:
        if not loops:
            return None
        KEEPER.put_up(gate := Gate(loops, _MOST_HELD_SECONDS))
        deadline = time.monotonic() + patience
        while not gate.reached.acquire(timeout=_ANSWER_SECONDS):
            if time.monotonic() > deadline or not is_running(self._shell):
                return None
        return gate

    def _stop_anywhere(self) -> Gate:
        running = is_running(self._shell)
        KEEPER.put_up(
            gate := Gate(set(), _MOST_HELD_SECONDS if running else _MOST_HELD_IDLE_SECONDS)
        )
        if running:
            gate.reached.acquire(timeout=_ANSWER_SECONDS)
        return gate

    def _hindrance(self, gate: Gate) -> str:
        if self._is_main_reading:
            return "answers another request"
        if is_importing(threading.main_thread()):
            return "imports a module"
        # Only the main thread can tell whether it is capturing.
        is_unknown = gate.reached_at is None and is_running(self._shell) and has_started_cuda()
        return "may be capturing a CUDA graph" if gate.is_capturing or is_unknown else ""

    def _has_new_donations(self, remember: bool) -> bool:
        if "jax" not in sys.modules:
            return False
        from arrayviz.jupyter.panel.donations import Donations

        self._donations = self._donations or Donations()
        return self._donations.are_new(user_variables(self._shell).values(), remember)
