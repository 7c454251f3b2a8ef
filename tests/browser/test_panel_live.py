"""The panel while a cell runs."""

import re

from playwright.sync_api import expect

from tests.browser.panel import COMMS, JAX

SETUP = """import os, time
train = jax.jit(lambda tree, by: ({'w': tree['w'] + by}, tree['w'].max() + by), donate_argnums=0)
import arrayviz.jupyter.panel.pace as pace
# A busy machine must not make the kernel back off.
pace.BUDGET = 1e9
moments, moment = [], pace.Pace.begin_moment
pace.Pace.begin_moment = lambda self: moments.append(1) or moment(self)
"""
START = "params, step = {'w': jnp.zeros((3, 3)) + 0}, 0"


def test_a_donating_loop_diverges(panel):
    lab, node, page = panel.lab, panel.node, panel.page
    panel.start(JAX + SETUP)
    expect(node).to_contain_text("No arrays yet")
    spoil = lab.server.root / "spoil"
    step = f"params, loss = train(params, np.nan if os.path.exists('{spoil}') else 1.0); step += 1"
    value, card = panel.row("loss").locator(".av-value"), node.locator(".av-card")
    counter = node.get_by_role("group", name="Changing numbers").locator(".av-value")
    pinned = node.get_by_label("Pinned", exact=True)

    with lab.long_cell(START, each_turn=step):
        panel.expect_rows("loss", "params")
        expect(value).to_have_text(re.compile(r"^\d+$"))
        expect(value).not_to_have_text(value.text_content())
        for name in ("loss", "params"):
            panel.row(name).locator(".av-pinner").click()
        expect(pinned.get_by_role("group", name="params")).to_contain_text(re.compile(r"norm \d"))
        expect(pinned.get_by_role("group", name="loss")).to_contain_text("over")
        # What is unfolded in a card stays so from one moment to the next.
        panel.row("params").click()
        card.locator("details:not([open]) > summary").first.click()
        unfolded = card.locator("details[open]").last
        expect(unfolded).not_to_have_text(unfolded.text_content())
        expect(unfolded).to_be_visible()
        panel.row("loss").click()
        expect(card).to_be_visible()

        # Everything on a paused screen is of one step, even what is opened later.
        node.get_by_role("button", name="Pause").click()
        expect(node.locator(".av-live")).to_contain_text(re.compile(r"Paused.*s ago"))
        lab.wait_for(lambda: value.text_content() == counter.text_content().replace(",", ""), True)
        paused = value.text_content()
        expect(card).to_contain_text(paused)
        panel.row("params").locator(".av-caret").click()
        panel.row("params.w").click()
        expect(card).to_contain_text(re.compile(rf"\(3, 3\).*{paused}", re.DOTALL))

        spoil.touch()
        expect(page.locator(".jp-toast-message", has_text="loss has a NaN")).to_be_visible()
        expect(node).not_to_contain_text("NaN")
        expect(value).to_have_text(paused)
        node.get_by_role("button", name="Resume").click()
        expect(panel.row("params.w")).to_contain_text("9 NaN")
        expect(card).to_contain_text("NaN")
        expect(pinned.get_by_role("group", name="loss")).to_contain_text("First NaN seen at")
        expect(node).not_to_contain_text("deleted")
    expect(node.locator(".av-live")).to_have_count(0)
    expect(page.locator(".jp-toast-message", has_text="has a NaN")).to_have_count(2)

    # Out of sight, the kernel is asked nothing. The histories are still there afterwards.
    page.locator(".jp-SideBar [title=Arrays]").click()
    lab.wait_for_output(f"print({COMMS})", "0")
    assert lab.run("moments.clear(); time.sleep(2); print(moments)") == "[]"
    panel.show()
    expect(pinned.get_by_role("group", name="params")).to_contain_text("First NaN seen at")
    lab.on_session("context.restartKernel()")
    lab.run(JAX)
    expect(pinned.get_by_role("group", name="params")).to_contain_text("grows while a cell runs")
