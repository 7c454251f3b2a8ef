"""The Arrays panel and its viewer, as a user reaches them."""

import json

from playwright.sync_api import expect

from tests.browser.lab import notebook_of

LOAD = "%load_ext arrayviz\nimport numpy as np\n"
JAX = LOAD + "import jax, jax.numpy as jnp\n"
COMMS = "[c.target_name for c in get_ipython().kernel.comm_manager.comms.values()]"
COMMS += ".count('arrayviz.panel')"


class Panel:
    def __init__(self, lab):
        self.lab, self.page = lab, lab.page
        self.node = self.page.locator("#arrayviz-panel")
        self.viewer = self.page.locator(".av-viewer:visible")
        self.readout = self.viewer.locator(".av-readout")

    def start(self, *cells):
        """Opens a notebook and the panel, and runs the cells."""
        self.lab.open(notebook_of(*cells))
        self.show()
        self.lab.run_all()
        return self

    def show(self, tab="variables"):
        self.lab.command("arrayviz:show-panel", tab=tab)

    def row(self, path):
        return self.node.locator(f"[data-path={json.dumps(path)}]")

    def expect_rows(self, *paths):
        rows = self.node.locator("[data-path]")
        script = "rows => rows.map(row => row.dataset.path)"
        self.lab.wait_for(lambda: rows.evaluate_all(script), list(paths))

    def view(self, path):
        self.row(path).dblclick()
        expect(self.page.locator(".lm-TabBar-tab.lm-mod-current", has_text=path)).to_be_visible()
        expect(self.viewer.locator(".av-footer")).to_be_visible()

    def close_viewer(self, path):
        self.page.get_by_role("tab", name=path).locator(".lm-TabBar-tabCloseIcon").click()
        expect(self.viewer).to_have_count(0)

    def click(self, name, role="button"):
        self.viewer.get_by_role(role, name=name, exact=True).click()

    def enter(self, label, text):
        self.viewer.get_by_label(label, exact=True).fill(text)
        self.page.keyboard.press("Enter")
        self.settle()

    def settle(self):
        expect(self.viewer.locator(".av-progress")).to_have_attribute("data-active", "false")

    def compute(self, expression):
        self.node.get_by_label("Expression").fill(expression)
        self.node.get_by_role("button", name="Run", exact=True).click()

    def copied(self):
        page = self.page
        page.evaluate("navigator.clipboard.writeText('')")
        page.keyboard.press("Control+c")
        self.lab.wait_for(lambda: page.evaluate("navigator.clipboard.readText()") != "", True)
        return page.evaluate("navigator.clipboard.readText()")
