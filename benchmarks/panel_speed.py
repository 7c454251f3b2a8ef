"""The panel in a real JupyterLab and Chromium, beside jupyterlab-variableInspector.

The peer would be active in every JupyterLab of its environment, so it is not in the `bench`
extra. Its rows appear if `lckr-jupyterlab-variableinspector` is installed.
"""

import shutil
import statistics
import tempfile
from importlib.util import find_spec
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from benchmarks.timing import duration, print_table
from tests.browser.lab import Lab, notebook_of, serve
from tests.browser.panel import JAX, Panel

CELLS, WINDOWS = 15, 15
QUIET_SECONDS = 0.001
PEER = "lckr_jupyterlab_variableinspector"
# The browser's time from moving the slider until the new values are on the page.
SLIDE = """async ([index, text]) => {
    const slider = document.querySelector('.av-viewer [type=range]');
    const readout = document.querySelector('.av-readout');
    const shown = new Promise(resolve => new MutationObserver(() => {
        if (readout.textContent.endsWith(text)) requestAnimationFrame(resolve);
    }).observe(readout, {subtree: true, childList: true, characterData: true}));
    const start = performance.now();
    Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, 'value').set.call(slider, index);
    slider.dispatchEvent(new Event('input', {bubbles: true}));
    await shown;
    return (performance.now() - start) / 1000;
}"""


def seconds_per_cell(lab, cells=CELLS):
    """The kernel's CPU time on all threads, from each cell until all that it set off has ended."""
    kernel = lab.run("print(__import__('os').getpid())")

    def when_quiet():
        earlier, used = -1, _cpu_seconds(kernel)
        while used - earlier > QUIET_SECONDS:
            lab.page.wait_for_timeout(400)
            earlier, used = used, _cpu_seconds(kernel)
        return used

    times, before = [], when_quiet()
    for _ in range(cells):
        lab.page.evaluate(
            "() => { const {content} = jupyterapp.shell.currentWidget;"
            " content.activeCellIndex = content.widgets.length - 1; }"
        )
        lab.command("notebook:run-cell")
        after = when_quiet()
        times.append(after - before)
        before = after
    return statistics.median(times)


def _cpu_seconds(pid):
    """From Linux's scheduler, since the usual counters go in steps of 10 ms."""
    tasks = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(task.read_text().split()[0]) for task in tasks) / 1e9


def cell_costs(lab, library, side):
    arrays = (
        f"globals().update({{f'a{{i}}': {library}.ones(({side}, {side})) * i for i in range(200)}})"
    )
    lab.open(notebook_of(JAX + arrays, "a0 = a0 + 1"))
    lab.run_all()
    closed = seconds_per_cell(lab)
    panel = Panel(lab)
    panel.show()
    expect(panel.row("a0")).to_be_visible()
    ours = seconds_per_cell(lab) - closed
    lab.page.locator(".jp-SideBar [title=Arrays]").click()
    row = [f"{library}, {side}×{side}", duration(closed), duration(ours)]
    if find_spec(PEER):
        notebook = lab.page.evaluate("jupyterapp.shell.currentWidget.id")
        lab.command("variableinspector:open")
        tab = lab.page.locator(".lm-TabBar-tab", has_text="Variable Inspector")
        expect(tab).to_be_visible()
        lab.page.evaluate("id => jupyterapp.shell.activateById(id)", notebook)
        theirs = seconds_per_cell(lab, cells=5) - closed
        row += [duration(theirs), f"{theirs / ours:.0f}×"]
    lab.shut_down_kernels()
    return row


def window_times(lab):
    billion = "jnp.broadcast_to(jnp.arange(WINDOWS + 1, dtype='float32')[:, None, None], SHAPE)"
    setup = f"WINDOWS = {WINDOWS}; SHAPE = (WINDOWS + 1, 7906, 7906)\nx = {billion}"
    panel = Panel(lab).start(JAX + setup)
    panel.view("x")
    for mode, surface in (("Grid", ".lm-DataGrid-viewport"), ("Heat map", ".av-picture")):
        panel.click(mode, "tab")
        panel.enter("Index on axis 0", "0")
        expect(panel.node.locator(".av-card")).to_be_visible()
        panel.viewer.locator(surface).hover()
        expect(panel.readout).to_contain_text("= 0")
        times = [lab.page.evaluate(SLIDE, [i, f"= {i} "]) for i in range(1, WINDOWS + 1)]
        yield mode, duration(statistics.median(times)), duration(max(times))


def main():
    with (
        tempfile.TemporaryDirectory() as home,
        serve(Path(home)) as server,
        sync_playwright() as playwright,
    ):
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        lab = Lab(browser.new_page(viewport={"width": 1440, "height": 900}), server)
        header = ["200 arrays", "a cell, panel closed", "added by the open panel"]
        header += ["added by variableInspector", "ratio"] * bool(find_spec(PEER))
        cases = (("jnp", 30), ("jnp", 256), ("np", 256))
        print_table("Kernel CPU time", header, [cell_costs(lab, *case) for case in cases])
        print_table(
            "From moving a slider to a drawn window, 1e9 float32 elements",
            ["view", "median", "slowest"],
            list(window_times(lab)),
        )


if __name__ == "__main__":
    main()
