import base64
import io
import json
import re
import secrets
from pathlib import Path

import astropy.units as u
import nbformat
from PIL import Image
from playwright.sync_api import expect

from tests.browser.lab import Lab, notebook_of, serve
from tests.browser.panel import JAX, LOAD, Panel

NO_BACKING_OFF = "import arrayviz.jupyter.panel.pace as pace; pace.BUDGET = 1e9\n"
CUBE = """cube = np.arange(4 * 64 * 96, dtype="float32").reshape(4, 64, 96)
cube[1, 40, 7], cube[3, 2, 90], cube[2, 5, 5] = np.nan, np.inf, -8
"""


def click_cell(panel, row, **options):
    """In the first column."""
    place = {"x": 50, "y": 32 + 22 * row}
    panel.viewer.locator(".lm-DataGrid-viewport").click(position=place, **options)


def colours_on(canvas):
    """How many pixels of each colour a picture has."""
    png = base64.b64decode(canvas.evaluate("canvas => canvas.toDataURL()").partition(",")[2])
    return {colour[:3]: n for n, colour in Image.open(io.BytesIO(png)).getcolors(2**24)}


def reload_once_saved(panel, key):
    """JupyterLab saves a workspace a moment after it changes."""
    page, name = panel.page, re.search("workspaces/(\\w+)", panel.page.url)[1]
    url = f"{panel.lab.server.url}/lab/api/workspaces/{name}?token={panel.lab.server.token}"
    panel.lab.wait_for(lambda: key in page.request.get(url).text(), True)
    page.reload()


def test_grid_and_heat_map(panel):
    viewer, readout, page = panel.viewer, panel.readout, panel.page
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    panel.start(
        JAX + CUBE + "import arrayviz as av\n"
        "sharding = jax.NamedSharding(jax.make_mesh((4, 2), ('a', 'b')), jax.P(None, 'a', 'b'))\n"
        "x = av.Quantity(jax.device_put(cube, sharding), 'm')"
    )
    panel.view("x")
    panel.click("Grid", "tab")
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
    assert panel.copied() == "19487\t19679\n19486\t19678"

    panel.enter("Slice", "")
    viewer.get_by_label("Rows").select_option("1")
    panel.click("Heat map", "tab")
    canvas, legend = viewer.get_by_label("Heat map."), viewer.get_by_label("Legend")
    expect(legend).to_have_text("linear-824575")
    viewer.get_by_label("Axis 0", exact=True).press("Home")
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
            "before => (document.querySelector('.av-picture')?.toDataURL() ?? before) !== before",
            arg=before,
        )

    for scale, text in (("symmetric", "symmetric-2457524575"), ("log", "log124575")):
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
    panel.click("Grid", "tab")
    panel.settle()
    click_cell(panel, 0)
    panel.page.keyboard.press("Control+a")
    for code, text in kinds.items():
        panel.lab.run(f"x = {code}")
        expect(panel.readout).to_have_text(f"x[0] = {text.splitlines()[0]}")
        assert panel.copied() == text

    conversions = [
        ("[1700000000123456789, 5], 'ns', dtype=int", "ns", "1700000000123456789\n5"),
        ("[1700000000123456789, 5], 'ns', dtype=int", "s", "1700000000.123456789\n5e-9"),
        ("[16777215, 0.1], 'm', dtype='f4'", "km", "16777.215\n0.0001"),
        ("[0.1 + 0.2, -1e300], 'm'", "mm", "300.00000000000004\n-1e+303"),
        ("[1, 7], 's'", "min", f"{(1 * u.s).to_value('min')}\n{(7 * u.s).to_value('min')}"),
    ]
    for arguments, unit, text in conversions:
        panel.lab.run(f"import astropy.units as u; x = u.Quantity({arguments})")
        panel.enter("Unit", unit)
        expect(panel.readout).to_have_text(
            re.compile(rf"= {re.escape(text[:12].split()[0])}.* {unit}$")
        )
        click_cell(panel, 0)
        panel.page.keyboard.press("Control+a")
        assert panel.copied() == text
    panel.enter("Unit", "")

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


def test_the_bottom_line_and_copy_follow_the_selection(panel):
    page, readout = panel.page, panel.readout
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    panel.start(LOAD + "import astropy.units as u\nx = np.arange(6000).reshape(2, 1000, 3) * u.m")
    panel.view("x")
    panel.click("Grid", "tab")
    panel.enter("Slice", "0")
    panel.viewer.get_by_label("Rows").select_option("1")
    panel.viewer.get_by_label("Columns").select_option("2")
    panel.settle()
    click_cell(panel, 0)
    expect(readout).to_have_text("x[0, 0, 0] = 0 m")
    # The pointer stays where it is.
    for key in ("ArrowDown", "ArrowRight"):
        page.keyboard.press(key)
    expect(readout).to_have_text("x[0, 1, 1] = 4 m")
    click_cell(panel, 3, modifiers=["Control"])
    click_cell(panel, 5, modifiers=["Control"])
    assert panel.copied() == "\t4\n9\t\n15\t"
    expect(panel.viewer).to_contain_text("Copied 3 values.")
    page.mouse.wheel(0, 22 * 100)
    expect(readout).to_have_text("x[0, 105, 0] = 315 m")

    page.set_viewport_size({"width": 1024, "height": 680})
    unfold, surface = panel.viewer.get_by_title("All controls"), panel.viewer.locator(".av-surface")
    expect(unfold).to_be_visible()
    assert surface.bounding_box()["height"] > 8 * 22
    unfold.click()
    expect(panel.viewer.get_by_label("Columns")).to_be_in_viewport()


def test_the_first_picture_is_that_of_the_card(panel):
    lab, viewer = panel.lab, panel.viewer
    legend = viewer.get_by_label("Legend")
    panel.start(LOAD + "x = np.zeros((3, 40, 60), 'uint8'); x[0] = 200; x[2, :, 20:] = 90")
    panel.view("x")
    image = viewer.get_by_label("Image.")
    lab.wait_for(lambda: {(200, 0, 0), (200, 0, 90)} <= colours_on(image).keys(), True)
    image.hover()
    expect(panel.readout).to_have_text(re.compile(r"x\[:, \d+, \d+\] = \[200, 0, (9)?0\]"))

    lab.run("x = np.random.default_rng(0).normal(100, 5, (64, 64)); x[3, 3] = 60_000")
    expect(legend).to_contain_text("clipped")
    lab.wait_for(lambda: len(colours_on(viewer.get_by_label("Heat map."))) > 150, True)

    lab.run("x = np.zeros((1500, 1000), 'f4'); x[751, 502] = 1")
    expect(viewer).to_contain_text("shown, and outliers")
    lab.wait_for(lambda: (248, 230, 50) in colours_on(viewer.get_by_label("Heat map.")), True)

    lab.run("x = np.zeros(10**6); x[12_345::100_000] = np.arange(11, 21); x[7] = np.nan")
    line = viewer.get_by_label("Line plot.")
    expect(line).to_be_visible()
    lab.wait_for(lambda: (255, 0, 200) in colours_on(line), True)
    box = line.bounding_box()
    line.hover(position={"x": 76 + (box["width"] - 86) * 0.912345, "y": 30})
    expect(panel.readout).to_have_text("x[912345] = 20")
    expect(viewer).not_to_contain_text("shown")


def test_a_viewer_survives_a_rename_and_simple_mode(panel):
    lab, page = panel.lab, panel.page
    panel.start(LOAD + "x = np.arange(6).reshape(2, 3)")
    panel.view("x")
    lab.command("docmanager:save")
    name = f"renamed-{secrets.token_hex(4)}.ipynb"
    lab.on_session(f"void await jupyterapp.serviceManager.contents.rename(context.path, {name!r})")
    reload_once_saved(panel, f'"session": "{name}"')
    expect(panel.readout).to_have_text("int64 (2, 3)")

    panel.enter("Slice", "1:")
    lab.command("application:set-mode", mode="single-document")
    page.wait_for_url("**/doc/**")
    expect(panel.readout).to_have_text("int64 (1, 3)")
    page.reload()
    expect(panel.readout).to_have_text("int64 (1, 3)")
    lab.command("application:set-mode", mode="multiple-document")
    expect(page.locator(".lm-TabBar-tab", has_text=re.compile("^x$"))).to_have_count(1)
    expect(panel.readout).to_have_text("int64 (1, 3)")


def test_a_running_cell_is_followed_and_can_be_paused(panel):
    lab, page, viewer = panel.lab, panel.page, panel.viewer
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    panel.start(LOAD + NO_BACKING_OFF + "x = np.zeros((2000, 2), int); x[1:] = 1")
    panel.view("x")
    panel.click("Grid", "tab")
    panel.settle()
    click_cell(panel, 0)

    def step():
        """That of the screen, whose bottom line and legend must agree."""
        value, legend = viewer.evaluate(
            "node => ['strong', '.av-legend'].map(each => node.querySelector(each).textContent)"
        )
        assert legend == f"linear{value}{int(value) + 1}"
        return int(value)

    with lab.long_cell(each_turn="x[:1000] += 2; time.sleep(0.002); x[1000:] += 2"):
        for _ in range(2):
            last = step()
            lab.wait_for(lambda last=last: step() > last, True)
        page.keyboard.press("Control+a")
        first, *rest = map(int, panel.copied().split()[1:])
        assert set(rest) == {first + 1}

        viewer.get_by_title("Pause").click()
        expect(viewer.get_by_title("Resume")).to_be_visible()
        panel.settle()
        click_cell(panel, 0)
        page.keyboard.press("Control+a")
        paused = step()
        assert panel.copied().split() == [str(paused)] * 2 + [str(paused + 1)] * 3998
        page.keyboard.press("Control+ArrowDown")
        expect(panel.readout).to_have_text(f"x[1999, 0] = {paused + 1}")
        panel.click("Min")
        expect(panel.readout).to_have_text(f"x[0, 0] = {paused}")
        viewer.get_by_title("Resume").click()
        lab.wait_for(lambda: step() > paused, True)
    expect(panel.readout).to_have_text(f"x[0, 0] = {lab.run('print(x[0, 0])')}")
    expect(viewer.get_by_title("Pause")).to_have_count(0)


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
    expect(panel.viewer.get_by_label("Heat map.")).to_be_visible()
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
    expect(page.get_by_alt_text("heat map from -8 to 24575")).to_be_visible()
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
        panel.lab.command("docmanager:save")
        panel.page.reload()
        expect(panel.readout).to_have_text("float32 (4, 64, 96)")
        expect(panel.viewer.get_by_label("Index on axis 0")).to_have_value("2")
        expect(panel.readout).to_be_in_viewport()
