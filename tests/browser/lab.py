"""A real JupyterLab, and a page that drives it."""

import json
import os
import secrets
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import nbformat
from playwright.sync_api import expect

TIMEOUT_SECONDS = 120
SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    # Every cell stays in the page, in view or not.
    "notebook-extension/tracker": {"windowingMode": "none"},
}

expect.set_options(timeout=TIMEOUT_SECONDS * 1000)


@dataclass
class Server:
    url: str
    token: str
    root: Path


@contextmanager
def serve(home, application="jupyterlab"):
    """JupyterLab or Notebook 7 ("notebook") on 127.0.0.1, with all its files under `home`."""
    root = home / "root"
    root.mkdir()
    for plugin, values in SETTINGS.items():
        path = home / "settings" / "@jupyterlab" / f"{plugin}.jupyterlab-settings"
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps(values))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    token = secrets.token_hex()
    folders = {
        "JUPYTER_CONFIG_DIR": "config",
        "JUPYTER_DATA_DIR": "data",
        "JUPYTERLAB_SETTINGS_DIR": "settings",
        "JUPYTERLAB_WORKSPACES_DIR": "workspaces",
        "IPYTHONDIR": "ipython",
    }
    environment = {name: str(home / folder) for name, folder in folders.items()}
    command = [
        *(sys.executable, "-m", application, "--no-browser", "--allow-root", "--ip=127.0.0.1"),
        *(f"--port={port}", "--expose-app-in-browser", "--LabApp.extension_manager=readonly"),
    ]
    with (home / "server.log").open("w") as log:
        process = subprocess.Popen(
            command,
            cwd=root,
            env=os.environ | environment | {"JUPYTER_TOKEN": token},
            stdout=log,
            stderr=log,
        )
    try:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not _listening(port):
            alive = process.poll() is None and time.monotonic() < deadline
            assert alive, (home / "server.log").read_text()
            time.sleep(0.2)
        yield Server(f"http://127.0.0.1:{port}", token, root)
    finally:
        process.terminate()
        process.wait()


def _listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def notebook_of(*sources):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(each) for each in sources])
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    return notebook


class Lab:
    def __init__(self, page, server):
        self.page, self.server = page, server
        page.set_default_timeout(TIMEOUT_SECONDS * 1000)

    def open(self, notebook, name=None):
        """Saves `notebook` and opens it in a workspace of its own, with its kernel ready."""
        name = name or f"{secrets.token_hex(4)}.ipynb"
        nbformat.write(notebook, self.server.root / name)
        workspace = secrets.token_hex(4)
        self.page.goto(
            f"{self.server.url}/lab/workspaces/{workspace}/tree/{name}?token={self.server.token}"
        )
        self.wait_until_idle()

    def wait_until_idle(self):
        self.page.wait_for_function("window.jupyterapp?.restored.then(() => true)")
        self.page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status"
            " === 'idle'"
        )

    def command(self, name, **arguments):
        self.page.wait_for_function(
            "name => window.jupyterapp?.commands.hasCommand(name)", arg=name
        )
        self._evaluate("void await jupyterapp.commands.execute(...args)", name, arguments)

    def _evaluate(self, expression, *args):
        """Playwright itself would wait for a promise for ever."""
        late = f"new Promise((_, fail) => setTimeout(fail, {TIMEOUT_SECONDS * 1000}, 'timed out'))"
        script = f"args => Promise.race([(async () => {expression})(), {late}])"
        return self.page.evaluate(script, list(args))

    def run_all(self):
        self.command("notebook:run-all-cells")
        expect(self.page.locator(".jp-InputPrompt", has_text="*")).to_have_count(0)

    def set_theme(self, theme):
        """`theme` is "Light" or "Dark"."""
        self.command("apputils:change-theme", theme=f"JupyterLab {theme}")
        expect(self.page.locator("body")).to_have_attribute(
            "data-jp-theme-name", f"JupyterLab {theme}"
        )
        expect(self.page.locator("#jupyterlab-splash")).to_have_count(0)

    def shut_down_kernels(self):
        self.page.evaluate("window.jupyterapp?.serviceManager.sessions.shutdownAll()")

    def run(self, code, wait=True):
        """Runs `code` as a cell of the first notebook, and gives what it printed."""
        return self._evaluate(f"({_RUN})(args)", code, wait)

    def wait_for_output(self, code, expected):
        """Runs `code` until it prints `expected`."""
        self.wait_for(lambda: self.run(code), expected)

    def wait_for(self, read, expected):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while (found := read()) != expected:
            assert time.monotonic() < deadline, found
            self.page.wait_for_timeout(100)

    @contextmanager
    def long_cell(self, before="", after="", each_turn="pass"):
        """A cell is running within the block, and has been let go after it."""
        gate = self.server.root / secrets.token_hex(4)
        gate.touch()
        loop = (
            f"import os, time\nwhile os.path.exists({str(gate)!r}): {each_turn}; time.sleep(0.05)"
        )
        self.run(f"{before}\n{loop}\n{after}", wait=False)
        yield
        gate.unlink()

    def on_session(self, script):
        """Evaluates JavaScript in which `context` is the first notebook's session context."""
        return self._evaluate(f"{{ {_CONTEXT} return {script}; }}")


_CONTEXT = (
    "const context = [...jupyterapp.shell.widgets('main')]"
    ".find(each => each.sessionContext).sessionContext;"
)
_RUN = f"""async ([code, wait]) => {{
    {_CONTEXT}
    await context.ready;
    const future = context.session.kernel.requestExecute({{code}});
    let printed = '';
    const begun = new Promise(resolve => future.onIOPub = ({{content}}) => {{
        printed += content.text ?? '';
        if (content.code) resolve();
    }});
    if (!wait) return void await begun;
    const {{content}} = await future.done;
    if (content.status !== 'ok') throw new Error(`${{content.ename}}: ${{content.evalue}}`);
    return printed.trim();
}}"""
