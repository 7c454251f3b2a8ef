"""What the Devices tab can ask. labextension/src/messages/memory.ts has the types of the messages.

This loads with the extension, so it imports what it needs when it is asked.
"""

import sys

from IPython.core.interactiveshell import InteractiveShell

from arrayviz.jupyter.panel.comparison_requests import Snapshots
from arrayviz.jupyter.panel.protocol import Json


class MemoryRequests:
    NAMES = ("memory", "release")

    def __init__(self, shell: InteractiveShell, snapshots: Snapshots) -> None:
        self._shell, self._snapshots = shell, snapshots
        # Only an array shows that JAX may be asked for its list of them, so that is remembered.
        self._jax_has_started = False

    def memory(self) -> Json:
        if "numpy" not in sys.modules:
            return {"devices": [], "releasable": {"nbytes": 0, "size": ""}, "complete": True}
        from arrayviz.jupyter.panel.memory import memory_report

        report = memory_report(self._shell, self._jax_has_started, self._snapshots.bytes_by_name())
        self._jax_has_started = report.pop("jax")
        return report

    def release(self) -> Json:
        from arrayviz.jupyter.panel.memory import release

        return release(self._shell)
