"""Displays in a narrow window, without their styles, and in JupyterLab's own export."""

import re

import nbformat
from playwright.sync_api import expect

from tests.browser.lab import notebook_of

SETUP = """%load_ext arrayviz
import equinox as eqx, jax, jax.numpy as jnp, numpy as np
import arrayviz as av
rng = np.random.default_rng(0)
mesh = jax.NamedSharding(jax.make_mesh((2, 4), ("a", "b")), jax.P("a", "b"))"""
CELLS = (
    "np.arange(12).reshape(3, 4)",
    "jax.device_put(jnp.arange(4096.0).reshape(64, 64), mesh)",
    "av.explain(lambda x: jax.lax.map(jnp.sin, x) * 2 + 1, jnp.ones(8))",
    "np.histogram(rng.normal(size=500), 30)",
    "[{'loss': jnp.float32(1 / step), 'accuracy': step / 200} for step in range(1, 201)]",
    "eqx.nn.MLP(3, 2, 64, 6, key=jax.random.key(0))",
    "{'config': {f'option_{i}': i / 7 for i in range(30)}, 'w': rng.normal(size=(9, 9))}",
    "{f'model.language_model.decoder.layers.{i}.self_attention.query_key_value.weight':"
    " rng.normal(size=(30, 40)) * 1e-5 * (np.nan if i == 20 else 1) for i in range(40)}",
)
OVERFLOWS = """elements => elements.filter(each =>
    each.checkVisibility() && each.clientWidth && each.scrollWidth > each.clientWidth + 1
).map(each => each.textContent.slice(0, 80))"""


def assert_keeps_its_layout(page):
    displays = page.locator(".arrayviz")
    assert "[[ 0,  1,  2,  3],\n [ 4,  5,  6,  7]," in displays.nth(0).inner_text()
    first, beside, below = (
        displays.nth(1).get_by_text(f"cpu:{device}", exact=True).bounding_box()
        for device in (0, 1, 4)
    )
    assert first["y"] == beside["y"] < below["y"] and first["x"] < beside["x"]
    assert re.search(r"= mul .*\n.*= add ", displays.nth(2).inner_text())


def export(lab, sanitise):
    """The page that File ▸ Save and Export Notebook As ▸ HTML gives."""
    page = lab.page
    page.evaluate("void jupyterapp.commands.execute('notebook:export-to-format', {format: 'html'})")
    checkbox = page.locator(".jp-Dialog input[type=checkbox]")
    expect(checkbox).to_be_checked()
    checkbox.set_checked(sanitise)
    with page.context.expect_event("request", lambda each: "/nbconvert/html" in each.url) as asked:
        page.locator(".jp-Dialog .jp-mod-accept").click()
    return page.request.get(f"{asked.value.url}&token={lab.server.token}").text()


def test_displays_fit_the_window_and_survive_sharing(lab):
    page = lab.page
    lab.open(notebook_of(SETUP, *CELLS))
    lab.run_all()
    displays = page.locator(".arrayviz")
    expect(displays).to_have_count(len(CELLS))
    assert displays.locator("div, pre").evaluate_all(OVERFLOWS) == []
    assert_keeps_its_layout(page)

    picture = displays.nth(3).locator("img").first
    expect(picture).to_be_hidden()
    displays.nth(3).get_by_title("Unfold").first.click()
    expect(picture).to_be_visible()
    pictures = displays.locator("img").count()

    saved = nbformat.reads(page.evaluate("jupyterapp.shell.currentWidget.model.toString()"), 4)
    markup = "".join(cell.outputs[0].data["text/html"] for cell in saved.cells[1:])
    sanitised, whole = export(lab, sanitise=True), export(lab, sanitise=False)
    with page.context.new_page() as reader:
        reader.route("**/*", lambda request: request.abort())
        reader.set_content(re.sub(r' style="[^"]*"', "", markup))
        assert_keeps_its_layout(reader)

        reader.set_content(sanitised)
        assert_keeps_its_layout(reader)
        text = "\n".join(reader.locator(".arrayviz").all_inner_texts())
        assert not re.findall(r"base64|</\w+>|<(?:img|details|summary|t[hdr]|br)\b", text)
        for said in ("corner values", "4.095e+03", "= sin", "least 0.005", "4 more like [1]"):
            assert said in text

        reader.set_content(whole)
        expect(reader.locator(".arrayviz img")).to_have_count(pictures)
        expect(reader.locator(".arrayviz").nth(1).locator("img").first).to_be_visible()
