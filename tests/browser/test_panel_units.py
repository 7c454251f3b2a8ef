from playwright.sync_api import expect

from tests.browser.panel import LOAD

SETUP = "import astropy.units as u\nwavelength = np.linspace(400, 700, 50) * u.nm"


def test_units_mode(panel):
    lab, node, keys = panel.lab, panel.node, panel.page.keyboard
    panel.start(LOAD + SETUP)
    panel.show("compute")
    box, latest = node.get_by_label("Expression"), node.locator(".av-calculation").first
    cell = panel.page.locator(".jp-Cell .cm-content").last
    box.fill("wavelength.max()")
    node.get_by_role("tab", name="Units").click()

    box.fill("60 miles/hour to m/s")
    box.press("Enter")
    expect(latest).to_contain_text("26.8224 m/s")
    expect(box).to_have_value("")
    keys.type("ans * 10 s to parse")
    keys.press("Tab")
    expect(box).to_have_value("ans * 10 s to parsec")
    box.fill("ans * 10 s to kilom")
    keys.press("Tab")
    node.get_by_role("option", name="kilometer length").click()
    keys.press("Enter")
    expect(latest).to_contain_text("0.268224 km")

    node.get_by_label("Steps").check()
    panel.compute("energy = h c / wavelength to eV")
    expect(latest).to_contain_text("steps")
    assert lab.run("print(round(float(energy.value[0]), 3), energy.unit)") == "3.1 eV"
    node.get_by_role("button", name="Insert as a cell").click()
    expect(cell).to_have_text("%units --steps energy = h c / wavelength to eV")
    node.get_by_label("Steps").uncheck()

    panel.compute("energy = 3 km + 2 s <b>")
    expect(latest).to_have_attribute("data-failed", "true")
    expect(latest).to_contain_text("2 s <b>")
    expect(latest).to_contain_text("^")
    expect(box).to_have_value("energy = 3 km + 2 s <b>")
    box.press("ArrowUp")
    expect(box).to_have_value("energy = h c / wavelength to eV")

    panel.compute("%%units\nr = 2 km\nr to m")
    expect(latest).to_contain_text("2000 m")
    node.get_by_role("button", name="Insert as a cell").click()
    expect(cell.locator(".cm-line")).to_have_text(["%%units", "r = 2 km", "r to m"])

    # Names complete during a cell, and a line that is stopped while it waits never runs.
    with lab.long_cell():
        box.fill("never = wavel")
        box.press("Tab")
        expect(box).to_have_value("never = wavelength")
        box.press("Enter")
        node.get_by_role("button", name="Stop").click()
        expect(latest).to_have_text("Stopped before it began.")
        expect(box).to_have_value("never = wavelength")

    node.get_by_role("tab", name="Python").click()
    expect(box).to_have_value("wavelength.max()")
    node.get_by_role("tab", name="Units").click()
    panel.show("variables")
    panel.expect_rows("energy", "r", "wavelength")
    expect(panel.row("energy")).to_contain_text("eV")

    with panel.page.expect_response(
        lambda reply: reply.request.method == "PUT" and '"tab":"compute"' in reply.request.post_data
    ):
        panel.show("compute")
    panel.page.reload()
    box.press("ArrowUp")
    expect(box).to_have_value("never = wavelength")
