"""Every notebook with its solutions, and the Python in the docs, runs in a real kernel."""

import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from tests.browser.lab import notebook_of

ROOT = Path(__file__).parents[1]
PYTHON = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
NEEDS_TORCH = re.compile(r"^(import|from) torch\b", re.MULTILINE)
PAGES = {
    page.name: PYTHON.findall(page.read_text())
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
}


def assert_runs_cleanly(notebook, folder):
    if any(NEEDS_TORCH.search(cell.source) for cell in notebook.cells):
        pytest.importorskip("torch")
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": folder}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert not [output.text for output in outputs if output.get("name") == "stderr"]
    assert "could not be read" not in str(outputs)


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_notebook(path, tmp_path, monkeypatch):
    monkeypatch.delenv("JAX_NUM_CPU_DEVICES")
    notebook = nbformat.read(path, 4)
    folded = [cell.source for cell in notebook.cells if "<summary>Solution" in cell.source]
    solutions = PYTHON.findall("\n".join(folded))
    assert len(solutions) >= 3
    notebook.cells += map(nbformat.v4.new_code_cell, solutions)
    assert_runs_cleanly(notebook, tmp_path)


@pytest.mark.parametrize("name", [name for name, examples in PAGES.items() if examples])
def test_page(name, tmp_path):
    assert_runs_cleanly(notebook_of(*PAGES[name]), tmp_path)
