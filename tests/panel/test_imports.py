"""The panel's threads import nothing beside each other, or beside the user's code."""

import uuid

from tests.panel.client import new_kernel, until

# Every import that begins is slow, and those that overlap on two threads are noted.
WATCH = """import sys, threading, time
from arrayviz.jupyter.panel.stacks import is_importing
import arrayviz.jupyter.panel.holding as holding
# However slow the machine is, a cell that is about to start waits for the read.
holding._MOST_HELD_IDLE_SECONDS = 60
overlaps = []
class Watch:
    def find_spec(name, *_):
        others = (each for each in threading.enumerate() if each is not threading.current_thread())
        overlaps.extend([name] * any(map(is_importing, others)))
        time.sleep(0.002)
sys.meta_path.insert(0, Watch)
"""


def post(comm, kind, **params):
    request = {"id": 1, "type": kind, "params": params}
    comm.post("comm_msg", {"comm_id": comm.comm, "data": request})


def test_imports_take_turns(tmp_path):
    with new_kernel(tmp_path) as main:
        main.run("%load_ext arrayviz\n" + WATCH)
        main.open()
        quick, slow = main.on_subshell("quick"), main.on_subshell("slow")

        # As after a restart, with a viewer and Devices open.
        post(quick, "frame", path=["x"])
        post(slow, "memory")
        assert "not defined" in quick.ask("card", path=["x"])
        assert slow.ask("variables")["rows"] == []
        assert main.run("print('numpy' in sys.modules)") == "False"

        begun = tmp_path / uuid.uuid4().hex
        finish = main.start(f"open('{begun}', 'w').close(); import numpy as np; x = np.ones(3)")
        until(begun.exists)
        until(lambda: post(slow, "memory") or quick.ask("variables")["rows"])
        assert finish()["status"] == "ok"

        # A cell that starts while the first card imports its own modules.
        post(quick, "card", path=["x"])
        post(slow, "complete", text="x.su", cursor=4)
        main.run("import numpy.ma, numpy.polynomial, PIL.Image")
        quick.ask("ping"), slow.ask("ping")
        assert main.run("print(overlaps)") == "[]"
