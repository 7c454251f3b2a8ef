"""What the Devices tab can ask. labextension/src/kernel/memory.ts has the types of the messages.

This loads with the extension, so it imports what it needs when it is asked.
"""

import sys

from IPython.core.interactiveshell import InteractiveShell

from arrayviz.jupyter.panel.protocol import Json


class MemoryRequests:
    NAMES = ("memory",)

    def __init__(self, shell: InteractiveShell) -> None:
        self._shell = shell

    def memory(self) -> Json:
        if "numpy" not in sys.modules:
            return {"devices": []}
        from arrayviz.jupyter.panel.memory import memory_report

        return memory_report(self._shell)
