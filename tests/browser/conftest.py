import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from tests.browser.lab import Lab, serve
from tests.browser.panel import Panel


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        on_path = filter(None, map(shutil.which, ("chromium", "chromium-browser")))
        executable = next(on_path, playwright.chromium.executable_path)
        if not Path(executable).exists():
            give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
            give_up("no Chromium: put it on PATH, or run `playwright install chromium`")
        browser = playwright.chromium.launch(executable_path=executable)
        yield browser
        browser.close()


@pytest.fixture(scope="session")
def server(browser, tmp_path_factory):
    with serve(tmp_path_factory.mktemp("jupyter")) as server:
        yield server


@pytest.fixture
def lab(browser, server):
    with browser.new_context(viewport={"width": 1280, "height": 900}) as context:
        lab = Lab(context.new_page(), server)
        yield lab
        lab.shut_down_kernels()


@pytest.fixture
def panel(lab):
    """Fails the test if the panel's JavaScript throws."""
    errors = []
    lab.page.on("pageerror", lambda error: errors.append(error.stack or ""))
    yield Panel(lab)
    assert not [stack for stack in errors if "jupyterlab-arrayviz" in stack]


def pytest_itemcollected(item):
    item.add_marker(pytest.mark.browser)
