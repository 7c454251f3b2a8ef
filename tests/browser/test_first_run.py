"""What a new user sees first. `.ci/check-install` runs this in each kind of installation."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import expect

from tests.browser.panel import Panel

ROOT = Path(__file__).parents[2]
WORKSPACE = ROOT / "binder" / "workspace.json"


def test_the_binder_workspace_opens_the_tour_beside_the_panel(lab):
    server, panel = lab.server, Panel(lab)
    shutil.copytree(ROOT / "notebooks", server.root / "notebooks")
    subprocess.run(
        [sys.executable, "-m", "jupyterlab", "workspaces", "import", WORKSPACE],
        env=os.environ | {"JUPYTERLAB_WORKSPACES_DIR": str(server.root.parent / "workspaces")},
        check=True,
    )
    lab.page.goto(f"{server.url}/lab?token={server.token}")
    expect(lab.page.locator("h1", has_text="A tour of arrayviz")).to_be_visible()
    expect(panel.node).to_be_visible()
    lab.wait_until_idle()
    lab.run_all()
    expect(lab.page.locator(".jp-Notebook .arrayviz").last).to_contain_text("namespace")
    expect(panel.row("sharded")).to_contain_text("cpu:0–7")
