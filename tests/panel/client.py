"""A real kernel, spoken to as the panel does."""

import textwrap
import time
import uuid
from contextlib import contextmanager

import pytest
from jupyter_client.manager import start_new_kernel

from arrayviz.jupyter.panel.protocol import TARGET, VERSION


def _cell(code):
    # By default the kernel drops cells that arrive just after one has failed or been interrupted.
    return {"code": code, "silent": False, "stop_on_error": False}


class Client:
    def __init__(self, client, manager=None, subshell=None):
        self.client, self.manager, self.subshell = client, manager, subshell
        self.comm, self.events = None, []

    def on_subshell(self, role="slow"):
        """Another comm of the same panel, which is answered while a cell runs."""
        self.client.control_channel.send(self.client.session.msg("create_subshell_request", {}))
        made = self.client.control_channel.get_msg(timeout=60)["content"]["subshell_id"]
        other = Client(self.client, self.manager, made)
        other.open(peer=self.comm, role=role)
        return other

    def post(self, kind, content):
        request = self.client.session.msg(kind, content)
        if self.subshell:
            request["header"]["subshell_id"] = self.subshell
        self.client.shell_channel.send(request)
        return request

    def start(self, code):
        """Gives a function that waits for the cell, and returns the content of its reply."""
        sent = self.post("execute_request", _cell(code))["header"]["msg_id"]

        def finish():
            while True:
                reply = self.client.get_shell_msg(timeout=120)
                if reply["parent_header"]["msg_id"] == sent:
                    return reply["content"]

        return finish

    @contextmanager
    def looping(self, body, folder, before="", after=""):
        """A cell runs `body` over and over within the block. It must not raise."""
        gate = folder / uuid.uuid4().hex
        head = f"import os; {before}\nopen({str(gate)!r}, 'w').close()\n"
        loop = f"while os.path.exists({str(gate)!r}):\n{textwrap.indent(body, '    ')}"
        finish = self.start(f"{head}{loop}\n{after}")
        until(gate.exists)
        try:
            yield
        finally:
            gate.unlink()
            reply = finish()
        assert reply["status"] == "ok", reply

    def moment(self, *parts, pause=False):
        """Each part is a type and its params. Gives each one's result, error or None."""
        asked = [{"type": kind, "params": params} for kind, params in parts]
        reply = self.ask("moment", parts=asked, pause=pause)
        assert isinstance(reply, dict), reply
        self.wait = reply["wait"]
        return [each and each.get("result", each.get("error")) for each in reply["parts"]]

    def exchange(self, kind, content):
        """Everything that the kernel publishes in answer to one message."""
        request = self.post(kind, content)
        found = []
        while True:
            message = self.client.get_iopub_msg(timeout=60)
            if message["parent_header"].get("msg_id") != request["header"]["msg_id"]:
                continue
            if message["content"].get("execution_state") == "idle":
                return found
            assert message["msg_type"] != "error", message["content"]
            assert message["content"].get("name") != "stderr", message["content"]
            found.append(message)
            if message["msg_type"] == "comm_msg" and "event" in message["content"]["data"]:
                self.events.append(message["content"]["data"])

    def run(self, code):
        messages = self.exchange("execute_request", _cell(code))
        return "".join(each["content"].get("text", "") for each in messages).strip()

    def open(self, **changes):
        self.comm = uuid.uuid4().hex
        data = {"version": VERSION, "peer": self.comm, "role": "main"} | changes
        return self.exchange(
            "comm_open", {"comm_id": self.comm, "target_name": TARGET, "data": data}
        )

    def send(self, data):
        found = self.exchange("comm_msg", {"comm_id": self.comm, "data": data})
        return [each for each in found if each["msg_type"] == "comm_msg"][-1]

    def ask(self, kind, **params):
        reply = self.send({"id": 7, "type": kind, "params": params})
        data = reply["content"]["data"]
        assert data["id"] == 7
        return data["error"] if "error" in data else data["result"] | {"buffers": reply["buffers"]}

    def changed_by(self, code):
        self.run(code)
        changes = self.events[-1]
        return [row["name"] for row in changes["rows"]] + [f"-{n}" for n in changes["removed"]]


def until(read, seconds=120):
    """The first true result of `read`."""
    deadline = time.monotonic() + seconds
    while not (found := read()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


@contextmanager
def new_kernel(ipython_dir):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("IPYTHONDIR", str(ipython_dir))
        manager, client = start_new_kernel(startup_timeout=120)
    try:
        yield Client(client, manager)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
