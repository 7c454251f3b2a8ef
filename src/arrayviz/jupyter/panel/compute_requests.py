"""What the Compute tab can ask.

This loads with the extension, so it imports what it needs when it is asked.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from arrayviz.jupyter.panel.protocol import Json, Refusal, explained, has_no_arrays

if TYPE_CHECKING:
    from arrayviz.jupyter.panel.requests import Requests


@dataclass
class LatestRun:
    """Kept for a panel that has lost the reply, to a reload or to the server's rate limit."""

    # Its `type` and `text`, and once it has ended, its `result` or its `error`.
    report: Json = field(default_factory=dict)


class ComputeRequests:
    NAMES = ("devices", "compute", "jaxpr", "calculate", "run", "names", "complete")

    def __init__(self, requests: "Requests", latest: LatestRun) -> None:
        self._requests, self._shell, self._latest = requests, requests.shell, latest
        self._may_start_jax = False

    def run(self) -> Json:
        return {"run": dict(self._latest.report) or None}

    def devices(self, start: bool) -> Json:
        if has_no_arrays():
            return {"devices": [], "dormant": []}
        from arrayviz.jupyter.panel.memory import device_choices

        self._may_start_jax |= start
        return device_choices(self._shell, self._may_start_jax)

    def compute(self, expression: str, device: str | None) -> Json:
        def run() -> Json:
            from arrayviz.jupyter.panel.compute import compute
            from arrayviz.jupyter.panel.memory import offers_in

            offers = {} if device is None else offers_in(self._shell, self._may_start_jax)
            return compute(expression, self._shell, device, offers)

        try:
            return self._run("compute", expression, run)
        finally:
            self._requests.report_changes(expression)

    def jaxpr(self, expression: str, inputs: str) -> Json:
        """`inputs` is from the result that it is to go with."""

        def run() -> Json:
            from arrayviz.jupyter.panel.compute import jaxpr

            return jaxpr(expression, self._shell, inputs)

        return self._run("jaxpr", expression, run)

    def calculate(self, text: str, steps: bool) -> Json:
        assigned: list[str] = []

        def run() -> Json:
            from arrayviz.jupyter.panel.calculating import calculate

            reply, assigned[:] = calculate(self._shell, text, steps)
            return reply

        try:
            return self._run("calculate", text, run)
        finally:
            self._requests.report_changes("\n".join(assigned))

    def _run(self, kind: str, text: str, run: Callable[[], Json]) -> Json:
        report: Json = {"type": kind, "text": text}
        self._latest.report = report
        try:
            self._requests.tell({"event": "started"})
            result = report["result"] = run()
        except KeyboardInterrupt:
            report["error"] = "Stopped."
            raise Refusal("Stopped.") from None
        except Exception as error:
            report["error"] = explained(error)
            raise
        return result

    def names(self, text: str, cursor: int) -> Json:
        from arrayviz.jupyter.panel.calculating import names

        return names(self._shell, text, cursor)

    def complete(self, text: str, cursor: int) -> Json:
        from arrayviz.jupyter.panel.completing import python_names

        return python_names(self._shell, text, cursor)
