import json
import re
import secrets
from pathlib import Path

import nbformat
from playwright.sync_api import expect

from tests.browser.lab import Lab, notebook_of, serve
from tests.browser.panel import JAX, LOAD, Panel

CUBE = """cube = np.arange(4 * 64 * 96, dtype="float32").reshape(4, 64, 96)
cube[1, 40, 7], cube[3, 2, 90], cube[2, 5, 5] = np.nan, np.inf, -8
"""


def copied(panel):
    panel.page.keyboard.press("Control+c")
    expect(panel.viewer).to_contain_text("Copied")
    return panel.page.evaluate("navigator.clipboard.readText()")


def test_grid_and_heat_map(panel):
    viewer, readout, page = panel.viewer, panel.readout, panel.page
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    panel.start(
        JAX + CUBE + "import arrayviz as av\n"
        "sharding = jax.NamedSharding(jax.make_mesh((4, 2), ('a', 'b')), jax.P(None, 'a', 'b'))\n"
        "x = av.Quantity(jax.device_put(cube, sharding), 'm')"
    )
    panel.view("x")
    for button, text in (
        ("Next NaN", "x[1, 40, 7] = nan m"),
        ("Next NaN", "x[3, 2, 90] = inf m"),
        ("Max", "x[3, 63, 95] = 24575 m"),
        ("Min", "x[2, 5, 5] = -8 m"),
    ):
        panel.click(button)
        expect(readout).to_have_text(text)
    page.set_viewport_size({"width": 1040, "height": 900})
    panel.lab.wait_for(lambda: viewer.bounding_box()["width"] < 400, True)
    assert readout.evaluate("node => node.scrollWidth <= node.clientWidth")
    page.set_viewport_size({"width": 1280, "height": 900})
    viewer.get_by_label("Axis 0", exact=True).press("ArrowLeft")
    expect(readout).to_have_text("x[1, 5, 5] = 6629 m")
    panel.enter("Unit", "km")
    expect(readout).to_have_text("x[1, 5, 5] = 6.629 km")
    panel.enter("Unit", "kg")
    expect(viewer.get_by_role("alert")).to_have_text("m cannot be converted to kg.")
    panel.enter("Unit", "")

    panel.enter("Slice", "x[9]")
    expect(viewer.get_by_role("alert")).to_contain_text("out of bounds for axis 0")
    panel.enter("Slice", "-1, 10:20:2, ::-1")
    viewer.get_by_label("Rows").select_option("2")
    viewer.locator(".lm-DataGrid-viewport").click(position={"x": 60, "y": 32})
    expect(readout).to_have_text("x[3, 10, 95] = 19487 m")
    for key in ("Shift+ArrowDown", "Shift+ArrowRight"):
        page.keyboard.press(key)
    assert copied(panel) == "19487\t19679\n19486\t19678"

    panel.enter("Slice", "")
    viewer.get_by_label("Rows").select_option("1")
    panel.click("Heat map", "tab")
    canvas, legend = viewer.locator(".av-heatmap"), viewer.get_by_label("Legend")
    expect(legend).to_have_text("symmetric-2457524575")
    panel.settle()
    canvas.hover()
    expect(readout).to_contain_text("x[0, ")
    index, value = readout.inner_text().removeprefix("x").removesuffix(" m").split(" = ")
    _, row, column = json.loads(index)
    assert float(value) == row * 96 + column
    expect(viewer.locator(".av-footer")).to_contain_text(f"cpu:{row // 16 * 2 + column // 48}")

    def repaints(action):
        before = canvas.evaluate("canvas => canvas.toDataURL()")
        action()
        # A change of theme takes the canvas out of the page for a moment.
        page.wait_for_function(
            "before => (document.querySelector('.av-heatmap')?.toDataURL() ?? before) !== before",
            arg=before,
        )

    for scale, text in (("linear", "linear-824575"), ("log", "log124575")):
        repaints(lambda scale=scale: viewer.get_by_label("Colour scale").select_option(scale))
        expect(legend).to_have_text(text)
    repaints(lambda: panel.click("Shards"))
    repaints(lambda: panel.lab.set_theme("Dark"))
    panel.lab.set_theme("Light")
    panel.click("Fit")
    expect(legend).to_have_text("log, in view16143")
    canvas.hover()
    page.mouse.wheel(0, -300)
    expect(legend).not_to_contain_text("6143")
    canvas.press("0")
    expect(legend).to_contain_text("6143")

    # The grid opens at the cursor.
    panel.click("Max")
    expect(readout).to_have_text("x[3, 63, 95] = 24575 m")
    panel.click("Grid", "tab")
    viewer.locator(".lm-DataGrid-viewport").click(position={"x": 100, "y": 60})
    expect(readout).to_have_text(re.compile(r"x\[3, [56]\d, [89]\d\]"))


def test_exact_values_of_each_kind_and_a_huge_array(panel):
    panel.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    kinds = {
        "np.array([2**62 + 1, -5])": "4611686018427387905\n-5",
        "np.array([0.1, 1e-30], '>f4')": "0.1\n1e-30",
        "np.array([1 / 3, -0.0])": f"{1 / 3}\n-0",
        "np.array([1 - 2j, 0.5j])": "1-2j\n0+0.5j",
        "np.ma.array([True, False], mask=[0, 1])": "True\n--",
        "np.array(['2020-02-29', 'NaT'], 'M8[D]')": "2020-02-29\nNaT",
        "np.array(['=1+1', '<b>\\t'])": "'=1+1'\n'<b>\\t'",
    }
    panel.start(LOAD + "x = np.zeros(2)")
    panel.view("x")
    for code, text in kinds.items():
        panel.lab.run(f"x = {code}")
        panel.settle()
        panel.viewer.locator(".lm-DataGrid-viewport").click(position={"x": 50, "y": 32})
        expect(panel.readout).to_have_text(f"x[0] = {text.splitlines()[0]}")
        panel.page.keyboard.press("Control+a")
        assert copied(panel) == text

    panel.lab.run("x = np.broadcast_to(np.arange(10**6), (10**6, 10**6))")
    expect(panel.readout).to_contain_text("(1000000, 1000000)")
    panel.viewer.locator(".lm-DataGrid-viewport").click(position={"x": 100, "y": 32})
    panel.page.mouse.move(0, 0)
    for key in ("Control+ArrowDown", "Control+ArrowRight"):
        panel.page.keyboard.press(key)
    expect(panel.readout).to_have_text("x[999999, 999999] = 999999")
    panel.page.keyboard.press("Control+Shift+ArrowUp")
    panel.page.keyboard.press("Control+Shift+ArrowLeft")
    panel.click("Copy the selection")
    expect(panel.viewer).to_contain_text("No more than 1,048,576 values")
    panel.click("Heat map", "tab")
    expect(panel.viewer.locator(".av-footer")).to_contain_text("shown")


def test_a_variable_that_changes_while_it_is_viewed(panel):
    lab, viewer = panel.lab, panel.viewer
    panel.start(JAX + "import gc, weakref\nx = jnp.arange(24.0).reshape(2, 3, 4)")
    panel.view("x")
    for _ in range(2):
        panel.click("Max")
        panel.settle()
        expect(panel.readout).to_have_text("x[1, 2, 3] = 23")
    lab.run("x = x * 2")
    expect(panel.readout).to_have_text("x[1, 2, 3] = 46")
    lab.run("x = x.ravel()")
    panel.page.mouse.move(0, 0)
    expect(panel.readout).to_have_text("float32 (24,)")
    lab.run("def step(): return jax.jit(lambda a: a + 1, donate_argnums=0)(x)")
    lab.run("x = jnp.ones(5); y = step()")
    expect(viewer.get_by_role("alert")).to_contain_text("donated or deleted")
    expect(panel.row("x")).to_contain_text("deleted")
    lab.run("x = y; del y")
    expect(panel.readout).to_have_text("float32 (5,)")
    lab.run("reference = weakref.ref(x); del x")
    expect(viewer.get_by_role("alert")).to_have_text("x is not defined.")
    panel.expect_rows()
    lab.wait_for_output("print(reference())", "None")


def test_a_layout_stored_by_the_first_release_opens(panel):
    lab, page = panel.lab, panel.page
    nbformat.write(notebook_of(LOAD + CUBE), lab.server.root / "stored.ipynb")
    stored = json.loads((Path(__file__).parent / "stored" / "format_1.json").read_text())
    name, token = secrets.token_hex(4), f"?token={lab.server.token}"
    workspace = {"data": stored["workspace"], "metadata": {"id": name}}
    assert page.request.put(f"{lab.server.url}/lab/api/workspaces/{name}{token}", data=workspace).ok
    settings = f"{lab.server.url}/lab/api/settings/jupyterlab-arrayviz:panel{token}"
    assert page.request.put(settings, data={"raw": json.dumps(stored["settings"])}).ok
    page.goto(f"{lab.server.url}/lab/workspaces/{name}{token}")
    expect(panel.node).to_contain_text("arrayviz is not loaded")
    assert page.request.put(settings, data={"raw": "{}"}).ok
    lab.run(LOAD + CUBE)
    expect(panel.viewer.get_by_label("Slice")).to_have_value("1:, ::2")
    expect(panel.viewer.get_by_label("Rows")).to_have_value("2")
    expect(panel.viewer.get_by_label("Index on axis 0")).to_have_value("3")
    expect(panel.viewer.get_by_label("Legend")).to_contain_text("log")
    expect(panel.viewer.locator(".av-heatmap")).to_be_visible()
    panel.node.get_by_label("Expression").press("ArrowUp")
    expect(panel.node.get_by_label("Expression")).to_have_value("cube.sum()")
    panel.show("variables")
    expect(panel.node.get_by_label("Sort by")).to_have_value("size")
    lab.run("spoilt = np.array([np.nan])")
    panel.row("cube").click()
    expect(panel.row("cube")).to_contain_text("1 NaN")
    expect(panel.row("spoilt").locator(".av-chip")).to_have_count(0)


def test_the_explorer_widget(panel):
    page = panel.page
    panel.lab.open(notebook_of(LOAD + CUBE + "import arrayviz as av\nav.explore(cube)"))
    panel.lab.run_all()
    expect(page.get_by_alt_text("heat map from -24575 to 24575")).to_be_visible()
    page.get_by_role("button", name="Next NaN").click()
    expect(page.locator(".arrayviz")).to_contain_text("[1, 40, 7] = nan")

    page.set_viewport_size({"width": 640, "height": 900})
    boxes = page.locator(".arrayviz-explorer, .arrayviz-explorer :is(.widget-html, .widget-slider)")
    overflow = "boxes => Math.max(...boxes.map(each => each.scrollWidth - each.clientWidth))"
    panel.lab.wait_for(lambda: boxes.first.bounding_box()["width"] < 400, True)
    assert boxes.evaluate_all(overflow) == 0


def test_notebook_7(browser, tmp_path):
    with serve(tmp_path, "notebook") as server, browser.new_context() as context:
        panel = Panel(Lab(context.new_page(), server))
        nbformat.write(notebook_of(LOAD + CUBE), server.root / "seven.ipynb")
        panel.page.goto(f"{server.url}/notebooks/seven.ipynb?token={server.token}")
        panel.lab.wait_until_idle()
        panel.lab.run_all()
        panel.show()
        panel.view("cube")
        panel.click("Min")
        expect(panel.readout).to_have_text("cube[2, 5, 5] = -8")
        expect(panel.readout).to_be_in_viewport()
