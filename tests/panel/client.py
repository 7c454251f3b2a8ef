"""A real kernel, spoken to as the panel does."""

import uuid
from contextlib import contextmanager

import pytest
from jupyter_client.manager import start_new_kernel

from arrayviz.jupyter.panel.protocol import TARGET, VERSION


class Client:
    def __init__(self, client):
        self.client, self.comm, self.events = client, None, []

    def exchange(self, kind, content):
        """Everything that the kernel publishes in answer to one message."""
        request = self.client.session.msg(kind, content)
        self.client.shell_channel.send(request)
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
        messages = self.exchange("execute_request", {"code": code, "silent": False})
        return "".join(each["content"].get("text", "") for each in messages).strip()

    def open(self, **changes):
        self.comm = uuid.uuid4().hex
        data = {"version": VERSION, "peer": self.comm, "role": "main"} | changes
        return self.exchange(
            "comm_open", {"comm_id": self.comm, "target_name": TARGET, "data": data}
        )

    def send(self, data):
        return self.exchange("comm_msg", {"comm_id": self.comm, "data": data})[-1]

    def ask(self, kind, **params):
        reply = self.send({"id": 7, "type": kind, "params": params})
        data = reply["content"]["data"]
        assert data["id"] == 7
        return data["error"] if "error" in data else data["result"] | {"buffers": reply["buffers"]}

    def changed_by(self, code):
        self.run(code)
        changes = self.events[-1]
        return [row["name"] for row in changes["rows"]] + [f"-{n}" for n in changes["removed"]]


@contextmanager
def new_kernel(ipython_dir):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("IPYTHONDIR", str(ipython_dir))
        manager, client = start_new_kernel(startup_timeout=120)
    try:
        yield Client(client)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
