import pytest
from IPython.core.error import UsageError


@pytest.fixture
def run(shell):
    def run(cell):
        return shell.run_cell(cell, store_history=True)

    run("import jax, jax.numpy as jnp\nx = jnp.array([1.0, -1.0])")
    return run


def test_firstnan_shows_the_cell_and_line(run, shell):
    run("@jax.jit\ndef f(v):\n    return jnp.sqrt(v) + len('<b>')")
    cell = shell.execution_count - 1
    culprit = run("%firstnan f(x)").result
    assert (culprit.primitive, culprit.line, culprit.source) == ("sqrt", 3, "jnp.sqrt(v)")
    assert f"In[{cell}]:3" in repr(culprit)
    assert "<b>" not in culprit._repr_html_()


def test_firstnan_of_an_expression(run):
    assert run("%firstnan jnp.log(x).sum() + 1").result.source == "jnp.log(x)"
    assert "No NaN or infinity in x + 1" in repr(run("%firstnan x + 1").result)
    assert run("y = jnp.log(x)\n%firstnan [2 * v for v in (x, y)]").result.argument == "y"
    assert (
        run("def g(z):\n    found = %firstnan 1 / z\n    return found\ng(x * 0)").result.count == 2
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "Give an expression"),
        ("f(", "Syntax"),
        ("xx", "not defined"),
        ("jnp.log", "Give a call"),
    ],
)
def test_firstnan_refuses(run, shell, line, message):
    with pytest.raises(UsageError, match=message):
        shell.run_line_magic("firstnan", line)


def test_recompiles_runs_the_cell_as_usual(run, shell, capsys):
    run("f = jax.jit(lambda v: v + 1)\nf(x);")
    result = run("%%recompiles report\n\nn = 3\ny = [f(jnp.ones(n)) for _ in 'ab']\n%pwd\nn + 1")
    assert (result.result, len(shell.user_ns["y"])) == (4, 2)
    (build,) = shell.user_ns["report"].functions[0].builds
    assert (build.call.line, build.call.text) == (4, "f(jnp.ones(n))")
    assert build.call.place == f"In[{result.execution_count}]"
    assert "(2,) → (3,)" in capsys.readouterr().out
    assert run("%%recompiles\nn;").result is None


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_recompiles_reports_and_then_fails(run, shell, capsys, error):
    result = run(f"%%recompiles\ndone = jax.jit(lambda v: v)(x)\nraise {error.__name__}")
    assert isinstance(result.error_in_exec, error)
    assert "done" in shell.user_ns
    assert "1 trace, 1 compile" in capsys.readouterr().out


def test_recompiles_refuses_code_on_its_own_line(shell):
    with pytest.raises(UsageError, match="lines below"):
        shell.run_cell_magic("recompiles", "f(x)", "1")
