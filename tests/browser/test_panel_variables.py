from playwright.sync_api import expect

from tests.browser.lab import notebook_of
from tests.browser.panel import COMMS, JAX, LOAD

MARKUP = "<img src=x onerror=alert(1)>"


def test_loads_with_one_button_and_costs_nothing_when_closed(panel):
    lab = panel.lab
    lab.open(notebook_of("import numpy as np\nx = np.zeros((2, 3))"))
    lab.run_all()
    hooks = "print([len(each) for each in get_ipython().events.callbacks.values()])"
    before = lab.run(hooks)
    lab.command("apputils:activate-command-palette")
    panel.page.locator(".lm-CommandPalette-input").fill("Show Arrays")
    panel.page.locator(".lm-CommandPalette-itemLabel", has_text="Show Arrays").first.click()
    panel.node.get_by_role("button", name="Load arrayviz").click()
    expect(panel.row("x")).to_contain_text("float64(2, 3)")
    assert lab.run("import sys; print('jax' in sys.modules)") == "False"
    assert lab.run(hooks) != before

    panel.page.locator(".jp-SideBar [title=Arrays]").click()
    lab.wait_for_output(hooks, before)
    assert lab.run(f"print({COMMS})") == "0"
    lab.run("y = x + 1")
    panel.page.keyboard.press("Alt+Shift+A")
    panel.expect_rows("x", "y")

    lab.run("%unload_ext arrayviz")
    expect(panel.node).to_contain_text("arrayviz is not loaded")
    lab.run("%load_ext arrayviz")
    panel.expect_rows("x", "y")


def test_the_list_and_the_devices(panel):
    lab, node, keys = panel.lab, panel.node, panel.page.keyboard
    panel.start(
        JAX + "import arrayviz as av\n"
        "mesh = jax.make_mesh((8,), ('a',))\n"
        "big = jax.device_put(jnp.ones((512, 512)), jax.NamedSharding(mesh, jax.P('a')))\n"
        "speed = av.Quantity(jnp.array([1, jnp.nan, jnp.inf]), 'm/s')\n"
        f"tree = {{'w': np.arange(4.0), 'n': 3, {MARKUP!r}: [np.ones(2)]}}\n"
        "number = 3",
        "jnp.zeros(2**20)",
    )
    panel.expect_rows("big", "speed", "tree")
    for text in ("float32", "(512, 512)", "cpu:0–7", "1 MiB"):
        expect(panel.row("big")).to_contain_text(text)
    expect(panel.row("speed").locator(".av-chip")).to_have_text(["m / s", "1 NaN", "1 inf"])

    node.get_by_label("Sort by").select_option("size")
    panel.expect_rows("big", "tree", "speed")
    node.get_by_label("Filter variables").fill("FLOAT32 512x512")
    panel.expect_rows("big")
    node.get_by_label("Filter variables").fill("tree")
    keys.press("ArrowDown")
    expect(panel.row("tree")).to_have_attribute("aria-selected", "true")
    keys.press("ArrowRight")
    panel.expect_rows("tree", "tree.w", f"tree[{MARKUP!r}]")
    expect(node.get_by_role("tree").locator("img")).to_have_count(0)
    keys.press("ArrowDown")
    expect(node.get_by_label("Card", exact=True)).to_contain_text("mean 1.5")
    node.get_by_label("Filter variables").fill("")

    changed = node.locator("[data-changed=true]")
    lab.run("big = big + 1")
    expect(changed).to_have_attribute("data-path", "big")
    lab.run("def spoil(): tree['w'][0] = np.nan")
    expect(changed).to_have_count(0)
    expect(node.locator(".av-details .av-progress")).to_have_attribute("data-active", "false")
    lab.run("spoil()")
    expect(panel.row("tree.w")).to_contain_text("1 NaN")
    expect(panel.row("tree.w")).to_have_attribute("data-changed", "true")
    expect(node.get_by_label("Card", exact=True)).to_contain_text("1 NaN")

    node.get_by_role("tab", name="Devices").click()
    expect(node.locator("[data-device^='cpu:']")).to_have_count(8)
    first = node.locator("[data-device='cpu:0']")
    expect(first.get_by_label("Variables")).to_contain_text("big128 KiB")
    expect(first.get_by_label("Output history")).to_contain_text("Out[2]4 MiB")
    node.get_by_role("button", name="Release").click()
    expect(node).to_contain_text("Freed 4 MiB.")
    expect(first).not_to_contain_text("Out[2]")


def test_five_thousand_variables(panel):
    panel.start(LOAD + "globals().update({f'v{i}': np.full(3, i) for i in range(5000)})")
    panel.row("v0").click()
    assert panel.node.get_by_role("treeitem").count() < 40
    panel.page.keyboard.press("End")
    expect(panel.row("v4999")).to_be_in_viewport()
    expect(panel.node.locator(".av-card")).to_contain_text("4999")
    panel.lab.run("v4998 = np.array([np.nan]); many = [np.ones(1)] * 700")
    expect(panel.row("v4998")).to_contain_text("1 NaN")
    panel.node.get_by_label("Filter variables").fill("many")
    panel.expect_rows("many")
    panel.row("many").dblclick()
    expect(panel.row("many[0]")).to_be_visible()
    panel.page.keyboard.press("End")
    expect(panel.node.get_by_role("tree").locator("> div")).to_have_css("height", f"{701 * 40}px")
    panel.node.get_by_label("Filter variables").fill("many[699]")
    panel.expect_rows("many", "many[699]")


def test_a_filter_typed_before_more_children_are_read(panel):
    panel.start(LOAD + "many = [np.ones(1)] * 700")
    panel.row("many").dblclick()
    expect(panel.row("many[0]")).to_be_visible()
    # In one task, so that no request can go out between the two.
    panel.node.evaluate(
        """node => {
            const end = new KeyboardEvent('keydown', {key: 'End', bubbles: true});
            node.querySelector('[role=tree]').dispatchEvent(end);
            node.querySelector('[type=search]').focus();
            document.execCommand('insertText', false, 'many[699]');
        }"""
    )
    expect(panel.node.get_by_label("Filter variables")).to_have_value("many[699]")
    panel.expect_rows("many", "many[699]")


def test_the_filter_looks_inside_folded_containers(panel):
    node, box = panel.node, panel.node.get_by_label("Filter variables")
    panel.start(
        LOAD + "params = {f'layer{i}': {'w': np.ones((2, 2))} for i in range(5)}\n"
        "params['layer3']['bias'] = np.array([np.nan]); many = [np.ones(1)] * 700"
    )
    box.fill("bias")
    panel.expect_rows("params", "params.layer3", "params.layer3.bias")
    expect(panel.row("params.layer3.bias")).to_contain_text("1 NaN")
    panel.row("params.layer3").dblclick()
    panel.expect_rows("params", "params.layer3")
    panel.lab.run("bias = np.ones(1); params['layer0']['bias'] = bias")
    panel.expect_rows("bias", "params", "params.layer0", "params.layer0.bias", "params.layer3")
    expect(node).not_to_contain_text("cut short")
    box.fill("float64")
    expect(node).to_contain_text("cut short")
    box.fill("nothing")
    expect(node).to_contain_text("No match")
    box.fill("")
    panel.expect_rows("bias", "many", "params")
