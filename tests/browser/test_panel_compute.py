import re

from playwright.sync_api import expect

from tests.browser.panel import JAX

SETUP = """import time
samples = jnp.arange(6, dtype="int8")
calls = []
def counted(a):
    calls.append(1)
    print("called")
    return jnp.sin(a)
"""
OVERFLOWING = """node => [node, ...node.querySelectorAll('*')]
    .filter(each => each.clientWidth && each.scrollWidth > each.clientWidth + 1)
    .map(each => each.textContent.slice(0, 40))"""


def test_compute(panel):
    lab, node, keys = panel.lab, panel.node, panel.page.keyboard
    panel.start(JAX + SETUP)
    panel.show("compute")
    box, outcome = node.get_by_label("Expression"), node.locator(".av-outcome")
    node.get_by_label("Device").select_option("cpu:5")
    box.fill("counted(sampl")
    box.press("Tab")
    expect(box).to_have_value("counted(samples")
    keys.type(") + jnp.cos")
    keys.press("Tab")
    expect(node.get_by_role("option", name="cosh")).to_be_visible()
    for key in ("ArrowDown", "Enter"):
        keys.press(key)
    keys.type("(0.0)\n")
    expect(node.locator(".av-times dd")).to_have_text(["cpu:5", *[re.compile(r"\d .?s")] * 2])
    expect(outcome).to_contain_text("called")
    expect(outcome.locator(".av-card")).to_contain_text("1.841")
    node.get_by_role("tab", name="Promotion").click()
    expect(outcome.locator(".av-card")).to_contain_text("int8")
    node.get_by_role("tab", name="Jaxpr").click()
    expect(outcome).to_contain_text("calls the functions in this expression again")
    assert lab.run("print(len(calls), samples.devices())") == "1 {CpuDevice(id=0)}"
    node.get_by_role("button", name="Trace it").click()
    expect(outcome.locator(".av-card")).to_contain_text("cosh")

    panel.compute("jnp.tanh(samples + 1000)")
    expect(node.get_by_role("tab", name="Promotion ⚠")).to_be_visible()
    expect(outcome.locator(".av-card")).to_contain_text("tanh")
    # Nothing is cut off at the panel's usual width.
    assert outcome.evaluate(OVERFLOWING) == []
    panel.compute("sample")
    expect(outcome.get_by_role("alert")).to_contain_text("Did you mean 'samples'?")
    box.press("ArrowUp")
    expect(box).to_have_value("jnp.tanh(samples + 1000)")
    node.get_by_role("button", name="Insert as a cell").click()
    expect(panel.page.locator(".jp-Cell .cm-content").last).to_have_text(
        "%on cpu:5 jnp.tanh(samples + 1000)"
    )

    stop = node.get_by_role("button", name="Stop")
    panel.compute("print('asleep', flush=True) or time.sleep(1000)")
    expect(outcome.locator(".av-printed")).to_contain_text("asleep")
    stop.click()
    expect(outcome.get_by_role("alert")).to_have_text("Stopped.")

    # Stopping what is queued must neither run it nor interrupt the cell.
    with lab.long_cell(after="finished = True"):
        panel.compute("counted(samples)")
        expect(outcome).to_contain_text("Waiting for the running cell")
        stop.click()
        expect(outcome.get_by_role("alert")).to_have_text("Stopped before it began.")
    assert lab.run("print(finished, len(calls))") == "True 2"


def test_floods_reloads_and_what_cannot_be_stopped(panel):
    lab, node, page = panel.lab, panel.node, panel.page
    panel.start(JAX + SETUP + "import sys")
    lab.command("docmanager:save")
    with page.expect_response(
        lambda reply: reply.request.method == "PUT" and '"tab":"compute"' in reply.request.post_data
    ):
        panel.show("compute")
    outcome, stop = node.locator(".av-outcome"), node.get_by_role("button", name="Stop")

    panel.compute("print('x' * 6_000_000, 'end') or display(samples) or 42")
    expect(outcome.locator(".av-card")).to_have_text([re.compile("int8"), "42"])
    expect(outcome.locator(".av-printed")).to_contain_text("x end")
    # This gets past the panel's capture, and the server drops the reply.
    lab.run("def flood(out=sys.stdout): print('x' * 6_000_000, file=out, flush=True)")
    panel.compute("flood() or 43")
    expect(outcome.locator(".av-card")).to_have_text("43")
    lab.run("flood(); after = samples + 1")
    node.get_by_role("tab", name="Variables").click()
    panel.expect_rows("after", "samples")
    node.get_by_role("tab", name="Compute").click()

    node.get_by_label("Expression").fill("counted(samples), time.sleep(1000)")
    node.get_by_role("button", name="Run", exact=True).dblclick(delay=50)
    expect(outcome.locator(".av-printed")).to_contain_text("called")
    expect(outcome.get_by_role("status")).to_contain_text("Running…")
    page.reload()
    panel.show("compute")
    expect(outcome).to_contain_text("Running… counted(samples), time.sleep(1000)")
    stop.click()
    expect(outcome.get_by_role("alert")).to_have_text("Stopped.")
    # The second click of that double click comes after the button has become Run.
    node.get_by_role("button", name="Run", exact=True).dispatch_event("click", {"detail": 2})
    assert lab.run("print(len(calls))") == "1"
    expect(stop).to_have_count(0)

    lab.run(
        "def go_on(step): jax.debug.print('looping'); return step\n"
        "endless = jax.jit(lambda x: jax.lax.while_loop(lambda x: x > 0, jnp.square, go_on(x)))"
    )
    panel.compute("endless(1.0)")
    expect(outcome.locator(".av-printed")).to_contain_text("looping")
    stop.click()
    outcome.get_by_role("button", name="Restart the kernel").click()
    expect(node).to_contain_text("arrayviz is not loaded")
