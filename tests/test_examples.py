"""Every notebook with its solutions, and the Python in the docs, runs in a real kernel.

A page states a value in one of three ways, and each is checked: a `text` block straight after a
`python` block, a `pycon` block, or a comment that starts with an arrow, as in `1 + 1  # → 2`.
"""

import doctest
import re
from importlib.util import find_spec
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import nbformat
import pytest
from nbclient import NotebookClient

from tests.browser.lab import notebook_of
from tests.stated import first_missing

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```(python|pycon)\n(.*?)^```\n?(?:\n```text\n(.*?)^```)?", re.S | re.M)
ARROW = re.compile(r"^( *)(\S.*?) +# → (.*)$", re.M)
NEEDS_TORCH = re.compile(r"^(import|from) torch\b", re.M)
HAS_TORCH = find_spec("torch") is not None


class Example(NamedTuple):
    code: str
    stated: str


def shown_by(line):
    indent, code, _ = line.groups()
    return indent + (code if code.startswith(("%", "print(")) else f"display({code})")


def examples_in(text):
    for language, code, output in BLOCK.findall(text):
        if language == "pycon":
            parsed = doctest.DocTestParser().get_examples(code)
            yield from (Example(each.source, each.want) for each in parsed)
        else:
            stated = [line[3] for line in ARROW.finditer(code)]
            yield Example(ARROW.sub(shown_by, code), "\n".join([*stated, output]))


PAGES = {
    page.name: list(examples_in(page.read_text()))
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
}


def text_of(output):
    if output.output_type == "error":
        return f"{output.ename}: {output.evalue}"
    return output.get("text") or output.get("data", {}).get("text/plain", "")


def assert_runs_cleanly(notebook, folder):
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": folder}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert not [output.text for output in outputs if output.get("name") == "stderr"]
    assert "could not be read" not in str(outputs)


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_notebook(path, tmp_path, monkeypatch):
    monkeypatch.delenv("JAX_NUM_CPU_DEVICES")
    notebook = nbformat.read(path, 4)
    if any(NEEDS_TORCH.search(cell.source) for cell in notebook.cells):
        pytest.importorskip("torch")
    folded = [cell.source for cell in notebook.cells if "<summary>Solution" in cell.source]
    solutions = list(examples_in("\n".join(folded)))
    assert len(solutions) >= 3
    notebook.cells += [nbformat.v4.new_code_cell(each.code) for each in solutions]
    assert_runs_cleanly(notebook, tmp_path)


@pytest.mark.parametrize("name", [name for name, examples in PAGES.items() if examples])
def test_page(name, tmp_path):
    # Without torch, a page runs as far as its first import of it.
    examples = list(takewhile(lambda e: HAS_TORCH or not NEEDS_TORCH.search(e.code), PAGES[name]))
    notebook = notebook_of(*(each.code for each in examples))
    for cell, example in zip(notebook.cells, examples, strict=True):
        if re.match(r"\s*\w+Error:", example.stated):
            cell.metadata.tags = ["raises-exception"]
    assert_runs_cleanly(notebook, tmp_path)
    for cell, example in zip(notebook.cells, examples, strict=True):
        shown = "\n".join(map(text_of, cell.outputs))
        assert first_missing(example.stated, shown) is None, f"{example.code}\n{shown}"


@pytest.mark.parametrize(
    ("stated", "shown", "missing"),
    [
        ("1.0, 11.86 yr", "Quantity([ 1.0000187, 11.858 ], 'yr')", None),
        ("11.87 yr", "11.858 yr", "11.87"),
        ("3.56e22 N", "3.5596e+22 N", None),
        ("2 m", "2.4 m", "2"),
        ("2 m", "-2 m", "2"),
        ("2 m", "2 km", "m"),
        ("1, 2", "2, 1", "2"),
    ],
)
def test_a_wrong_statement_is_caught(stated, shown, missing):
    assert first_missing(stated, shown) == missing
