from pathlib import Path

import nbformat
from nbconvert import HTMLExporter
from playwright.sync_api import expect

from tests.browser.lab import notebook_of

TOUR = Path(__file__).parents[2] / "notebooks" / "01_tour.ipynb"
# What a reader sees of each card: its text, which pictures loaded, and its styling.
APPEARANCE = """cards => cards.map(card => [
    card.textContent,
    [...card.querySelectorAll('img')].map(img => img.naturalWidth),
    [...card.querySelectorAll('[style]')].map(node => node.style.cssText),
])"""


def appearance(page):
    page.wait_for_function("[...document.querySelectorAll('.arrayviz img')].every(i => i.complete)")
    return page.locator(".arrayviz").evaluate_all(APPEARANCE)


def test_the_tour_looks_the_same_trusted_untrusted_and_exported(lab):
    page = lab.page
    lab.open(nbformat.read(TOUR, 4), "tour.ipynb")
    lab.run_all()
    expect(page.locator("[data-mime-type='application/vnd.jupyter.stderr']")).to_have_count(0)
    expect(page.locator(".arrayviz", has_text="arcsec").first).to_be_visible()
    expect(page.locator(".arrayviz", has_text="sharded into 8 blocks").first).to_contain_text(
        "cpu:7"
    )
    expect(page.locator(".arrayviz").last).to_contain_text("namespace")
    trusted = appearance(page)
    widths = [width for _, pictures, _ in trusted for width in pictures]
    assert len(widths) > 8
    assert all(widths)

    executed = nbformat.reads(page.evaluate("jupyterapp.shell.currentWidget.model.toString()"), 4)
    for cell in executed.cells:
        cell.metadata.pop("trusted", None)
    # A changed notebook has no signature, so it opens untrusted.
    executed.metadata["title"] = "from a stranger"
    lab.open(executed)
    assert page.evaluate(
        "!jupyterapp.shell.currentWidget.content.widgets"
        ".some(cell => cell.model.trusted && cell.model.outputs?.length)"
    )
    expect(page.locator(".arrayviz")).to_have_count(len(trusted))
    assert appearance(page) == trusted

    exported, _ = HTMLExporter().from_notebook_node(executed)
    with page.context.new_page() as export:
        export.route("**/*", lambda request: request.abort())
        export.set_content(exported)
        assert appearance(export) == trusted


def test_text_is_neither_markup_nor_mathematics(lab):
    lab.open(
        notebook_of(
            "%load_ext arrayviz\nimport numpy",
            "numpy.array(['<b>$x$</b>'])",
            "from IPython.display import HTML\nHTML('$y$')",
        )
    )
    lab.run_all()
    expect(lab.page.locator("mjx-container")).to_have_count(1)
    expect(lab.page.locator(".arrayviz")).to_contain_text("'<b>$x$</b>'")


def test_a_long_read_shows_progress_and_can_be_interrupted(lab):
    endless = "numpy.lib.stride_tricks.sliding_window_view(numpy.ones(130_000, 'float16'), 65_000)"
    lab.open(notebook_of("%load_ext arrayviz\nimport numpy", f"[{endless} for _ in range(50)]"))
    lab.page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
    outputs = lab.page.locator(".jp-OutputArea").last
    expect(outputs).to_contain_text("Reading values")
    lab.command("notebook:interrupt-kernel")
    expect(outputs).to_contain_text("interrupted before the values were read")
    expect(outputs).not_to_contain_text("Reading values")
