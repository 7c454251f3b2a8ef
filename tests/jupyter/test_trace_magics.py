import subprocess
import sys

import pytest

from arrayviz.trace.program import Failure, Lowering, Program
from arrayviz.trace.promotion import Comparison, Join, Promotion

SETUP = """\
import jax, jax.numpy as jnp
x, n = jnp.ones(3), jnp.ones(3, "int8")
def f(x, n):
    return x + n
def branching(x):
    return 1 if x[0] else 2
"""


@pytest.fixture
def run(shell):
    shell.run_cell(SETUP, store_history=True).raise_error()
    return lambda cell: shell.run_cell(cell).result


@pytest.mark.parametrize(
    ("cell", "kind", "text"),
    [
        ("%jaxpr f(x, n)", Program, "]:4  return x + n"),
        ("%jaxpr -x + {'a': n}['a']  # a comment", Program, "neg x"),
        ("%jaxpr --lower f(x, n)", Lowering, "peak memory"),
        ("%jaxpr --lower --platform tpu f(x, n)", Lowering, "for tpu"),
        ("%jaxpr f(x, n) --platform=CUDA --lower", Lowering, "for cuda"),
        ("%jaxpr —lower f(x, n)", Lowering, "for cpu"),
        ("%jaxpr branching(x)", Failure, "return 1 if x[0] else 2"),
        ("%promote x * 0.5 + n", Promotion, "A Python float is weak"),
        ("%promote f(x, n)", Promotion, "]:4  x + n"),
        ("%promote --compare n + 1000", Comparison, "wrap-around"),
        ("%promote int8 uint8 --compare", Comparison, "int16"),
        ("%promote int8 float16", Join, "int8 → int16"),
        ("def g(local):\n    p = %promote local + n\n    return p\ng(x)", Promotion, "float32"),
        ("jax.make_jaxpr(f)(x, n)", object, "convert_element_type"),
    ],
)
def test_magics(run, shell, cell, kind, text):
    result = run(cell)
    assert isinstance(result, kind)
    formats, _ = shell.display_formatter.format(result)
    assert text in formats["text/plain"]


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        ("%jaxpr f(x,", "Syntax error"),
        ("%jaxpr g(x)", "name 'g' is not defined"),
        ("%jaxpr", "Give an expression"),
        ("%jaxpr f", "is a function"),
        ("%jaxpr --platform abacus x + 1", "Unknown platform 'abacus'"),
        ("%jaxpr --lowr x + 1", "--lowr: use --lower or --platform NAME"),
        ("%promote x +* n", "Syntax error"),
        ("%promote x + y", "name 'y' is not defined"),
        ("%promote int8 flaot16", "'flaot16' is not a numeric dtype"),
        ("%promote --compare", "Give an expression"),
    ],
)
def test_bad_input_gets_one_line(run, capsys, cell, text):
    assert run(cell) is None
    captured = capsys.readouterr()
    (line,) = (captured.out + captured.err).splitlines()
    assert text in line


def test_explain_fails_with_no_internal_frames(run, capsys):
    run("import arrayviz as av; av.explain(branching, x)")
    output = capsys.readouterr().out
    assert "return 1 if x[0] else 2" in output and "site-packages" not in output


@pytest.mark.parametrize("name", ["jaxpr", "promote"])
def test_help_has_an_example(shell, name):
    assert f"%{name} " in shell.find_line_magic(name).__doc__.partition("Examples")[2]


def test_promoting_numpy_imports_no_other_array_library():
    code = (
        "import sys, numpy as np, arrayviz as av;"
        "repr(av.promotion('a * 300 + 0.5', {'a': np.ones(2, 'int16')}));"
        "assert not {'jax', 'torch', 'astropy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, timeout=60)
