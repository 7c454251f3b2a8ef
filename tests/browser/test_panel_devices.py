from playwright.sync_api import expect

from tests.browser.panel import LOAD


def test_a_count_during_a_cell_has_its_age_and_the_history_can_be_released(panel):
    node = panel.node
    panel.start(LOAD + "big = np.ones(2**17); held = []", "big", "del big")
    panel.show("devices")
    expect(node).to_contain_text("1 MiB is held only by the results of earlier cells.")
    with panel.lab.long_cell("held.append(np.ones(2**18))"):
        expect(node).to_contain_text("Counted")
        node.get_by_title("Count again").click()
        expect(node.get_by_label("Variables", exact=True)).to_contain_text("held2 MiB")
        node.get_by_role("button", name="Release").click()
        expect(node).to_contain_text("Freed 1 MiB.")
        expect(node.get_by_label("Output history")).to_have_count(0)
