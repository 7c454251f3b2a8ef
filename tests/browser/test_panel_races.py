"""Acting before the panel has finished with the previous step."""

from playwright.sync_api import expect

from tests.browser.lab import notebook_of
from tests.browser.panel import JAX, LOAD

# Requests of one type wait in the kernel until the test lets them go.
HOLD = """import threading
from arrayviz.jupyter.panel.requests import Requests
held, free = threading.Event(), threading.Event()
def hold(name):
    handler = Requests.handler
    def holding(self, kind, *rest):
        if kind == name:
            held.set()
            free.wait()
        return handler(self, kind, *rest)
    Requests.handler = holding
"""


def test_a_double_click_whose_first_click_opens_the_card_over_the_row(panel):
    panel.start(LOAD + "globals().update({f'v{i}': np.full(3, i) for i in range(40)})")
    expect(panel.row("v15")).to_be_visible()
    box = panel.row("v15").bounding_box()
    mouse = panel.page.mouse
    mouse.click(box["x"] + 100, box["y"] + 20)
    expect(panel.node.locator(".av-card")).to_be_visible()
    mouse.down(click_count=2)
    mouse.up(click_count=2)
    expect(panel.page.locator(".lm-TabBar-tab.lm-mod-current", has_text="v15")).to_be_visible()


def test_a_run_before_the_devices_are_listed_keeps_the_chosen_one(panel):
    node = panel.node
    panel.start(JAX + HOLD + "x = jnp.ones(2)")
    panel.show("compute")
    node.get_by_label("Device").select_option("cpu:5")
    node.get_by_role("tab", name="Variables").click()
    panel.lab.run("hold('devices')")
    node.get_by_role("tab", name="Compute").click()
    panel.compute("x + 1")
    panel.lab.run("free.set()")
    expect(node.locator(".av-times dd").first).to_have_text("cpu:5")


def test_a_jump_straight_after_typing_a_slice(panel):
    lab = panel.lab
    panel.start(LOAD + HOLD + "x = np.arange(12.0).reshape(3, 4)")
    panel.view("x")
    # Leaving the box commits the slice, so the click comes before its frame does.
    lab.run("hold('frame')")
    panel.viewer.get_by_label("Slice").fill(":2")
    panel.click("Max")
    lab.run("free.set()")
    expect(panel.readout).to_have_text("x[1, 3] = 7")


def test_the_last_jump_wins_and_lands_in_the_plane_now_on_show(panel):
    lab = panel.lab
    panel.start(LOAD + HOLD + "x = np.arange(12.0).reshape(3, 4); x[0, 2] = -1; hold('find')")
    panel.view("x")
    panel.click("Max")
    lab.run("held.wait()")
    panel.click("Min")
    panel.viewer.get_by_label("Rows").select_option("1")
    lab.run("free.set()")
    expect(panel.readout).to_have_text("x[0, 2] = -1")


def test_showing_the_panel_focuses_its_box_once_the_kernel_has_answered(panel):
    panel.lab.open(notebook_of(LOAD + "x = np.ones(2)"))
    panel.lab.run_all()
    panel.show()
    expect(panel.node.get_by_label("Filter variables")).to_be_focused()
    panel.show("compute")
    expect(panel.node.get_by_label("Expression")).to_be_focused()
