import json
import sys

from playwright.sync_api import expect

from tests.browser.lab import Lab, notebook_of
from tests.browser.panel import COMMS, LOAD, Panel

LAUNCH = "from ipykernel.kernelapp import launch_new_instance; launch_new_instance()"
KERNEL = "from ipykernel.ipkernel import IPythonKernel as K\n"
VARIANTS = {
    "bare": "import sys\n"
    "class Hide:\n"
    "    def find_spec(name, *_):\n"
    "        if name == 'arrayviz': raise ModuleNotFoundError(f'No module named {name!r}')\n"
    "sys.meta_path.insert(0, Hide)\n",
    "foreign": KERNEL + "K.language_info = {'name': 'julia'}\n",
    "single": KERNEL + "info = K.kernel_info.fget\n"
    "K.kernel_info = property(lambda self: info(self) | {'supported_features': []})\n",
}


def subshells(lab):
    return lab.on_session(
        "(await context.session.kernel.requestListSubshell({}).done).content.subshell_id.length"
    )


def test_restart_death_and_shutdown(panel):
    lab = panel.lab
    panel.start(LOAD + "x = np.arange(3.0)")
    panel.view("x")

    def die():
        with lab.long_cell(after="os._exit(1)"):
            pass

    for end in (lambda: lab.on_session("context.restartKernel()"), die):
        end()
        expect(panel.node).to_contain_text("arrayviz is not loaded")
        expect(panel.viewer).to_contain_text("arrayviz is not loaded")
        lab.run(LOAD + "x = np.arange(5.0)")
        expect(panel.row("x")).to_contain_text("(5,)")
        expect(panel.readout).to_contain_text("(5,)")
        lab.wait_for(lambda: (lab.run(f"print({COMMS})"), subshells(lab)), ("3", 2))
    lab.on_session("context.session.kernel.reconnect()")
    lab.run("y = x")
    panel.expect_rows("x", "y")
    lab.wait_for_output(f"print({COMMS})", "3")
    lab.on_session("context.shutdown()")
    expect(panel.node).to_contain_text("No kernel")


def test_switching_to_other_kinds_of_kernel(panel):
    lab = panel.lab
    for name, prelude in VARIANTS.items():
        folder = lab.server.root.parent / "data" / "kernels" / name
        folder.mkdir(parents=True)
        argv = [sys.executable, "-c", prelude + LAUNCH, "-f", "{connection_file}"]
        spec = {"argv": argv, "display_name": name, "language": name}
        (folder / "kernel.json").write_text(json.dumps(spec))
    panel.start(LOAD + "x = np.ones(2)")
    panel.expect_rows("x")

    lab.on_session("void await context.changeKernel({name: 'foreign'})")
    expect(panel.node).to_contain_text("This kernel runs julia")
    lab.on_session("void await context.changeKernel({name: 'bare'})")
    panel.node.get_by_role("button", name="Load arrayviz").click()
    expect(panel.node).to_contain_text("arrayviz is not installed in this kernel")

    lab.on_session("void await context.changeKernel({name: 'single'})")
    lab.run(LOAD + "y = np.arange(3.0)")
    panel.expect_rows("y")
    with lab.long_cell():
        panel.row("y").click()
        expect(panel.node).to_contain_text("Waiting for the running cell")
    expect(panel.node.locator(".av-card")).to_contain_text("float64")
    expect(panel.node).not_to_contain_text("Waiting")


def test_browsing_and_reloading_during_a_long_cell(panel):
    lab, page = panel.lab, panel.page
    panel.start(LOAD + "x = np.arange(12.0).reshape(3, 4)")
    lab.run("events = []; get_ipython().events.register('post_execute', lambda: events.append(1))")
    lab.command("docmanager:save")
    with lab.long_cell("events.clear()", "later = x + 1; fired = len(events)"):
        panel.view("x")
        panel.click("Max")
        expect(panel.readout).to_have_text("x[2, 3] = 11")
        expect(page.locator(".jp-Notebook-ExecutionIndicator")).to_have_attribute(
            "data-status", "busy"
        )

        with page.expect_request(lambda sent: '"cut":"1:"' in (sent.post_data or "")) as saving:
            panel.enter("Slice", "1:")
        saving.value.response()
        page.reload()
        expect(panel.viewer.get_by_label("Slice")).to_have_value("1:")
        expect(panel.readout).to_have_text("float64 (2, 4)")
        panel.expect_rows("x")
    panel.expect_rows("later", "x")
    assert lab.run("print(fired)") == "0"
    lab.wait_for_output(f"print({COMMS})", "3")
    lab.wait_for(lambda: subshells(lab), 2)


def test_two_notebooks_a_console_and_two_tabs(panel):
    lab, page = panel.lab, panel.page
    panel.start(LOAD + "first = np.ones(2)")
    path = lab.on_session("context.path")
    other = Panel(Lab(page.context.new_page(), lab.server))
    other.lab.open(notebook_of(LOAD + "second = np.ones(3)"))
    other.show()
    other.lab.run_all()
    other.expect_rows("second")
    other.lab.command("docmanager:open", path=path)
    other.expect_rows("first")
    lab.run("shared = first * 2")
    for each in (panel, other):
        each.expect_rows("first", "shared")
    lab.wait_for_output(f"print({COMMS})", "6")

    # Some restarts lose the first request of the other tab.
    for _ in range(4):
        lab.on_session("context.restartKernel()")
        expect(other.node).to_contain_text("arrayviz is not loaded")
        lab.run(LOAD + "again = np.ones(1)")
        other.expect_rows("again")
    other.page.evaluate("jupyterapp.shell.currentWidget.dispose()")
    other.expect_rows("second")
    lab.wait_for_output(f"print({COMMS})", "3")

    lab.command("notebook:create-console", activate=True)
    expect(panel.node.locator(".av-host")).to_have_text(path)
    lab.command("console:create", activate=True, kernelPreference={"name": "python3"})
    expect(panel.node.locator(".av-host")).to_contain_text("Console")
    panel.node.get_by_role("button", name="Load arrayviz").click()
    expect(panel.node).to_contain_text("No arrays yet")
    panel.show("compute")
    panel.compute("6 * 7")
    expect(panel.node.locator(".av-card")).to_have_text("42")
    panel.node.get_by_role("button", name="Insert as a cell").click()
    expect(page.locator(".jp-CodeConsole-promptCell", has_text="6 * 7")).to_be_visible()
