"""`%probe`, the display of a probe, and the comparison of two."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from IPython.core.error import UsageError

import arrayviz as av

X = np.random.default_rng(0).normal(size=(4, 6)).astype(np.float32)


def test_the_magic(shell):
    shell.run_cell("import jax.numpy as jnp\nx = jnp.bfloat16([1, 300])").raise_error()
    shell.run_cell("def f(x):\n    y = x + 1\n    return y - x  # <b>", True).raise_error()
    probe = shell.run_line_magic("probe", "--keep f(x) --against FP32")
    assert [row.source for row in probe.rows] == ["y = x + 1", "return y - x  # <b>"]
    assert probe.rows[1].value.tolist() == [1, 0]
    assert "error grows" in repr(probe) and probe.grows_at is probe.rows[1]
    assert "&lt;b&gt;" in probe._repr_html_() and "# <b>" not in probe._repr_html_()
    assert "No array here is narrower" in repr(
        shell.run_line_magic("probe", "--against float32 jnp.ones(2) + 1")
    )
    for line, cause in [
        ("", "Give an expression"),
        ("f", "call it"),
        ("g(x)", "not defined"),
        ("--against int8 f(x)", "float32 or float64"),
        ("--kep f(x)", "Cannot read the option"),
    ]:
        with pytest.raises(UsageError, match=cause):
            shell.run_line_magic("probe", line)


def test_a_long_run_shows_its_first_nan_in_bounded_room():
    def f(x):
        for step in range(800):
            x = x + (np.nan if step == 400 else 1.0)
        return x

    probe = av.probe(f, jnp.zeros(2))
    assert len(probe.rows) == 800
    assert "first NaN" in repr(probe) and "left out" in repr(probe) and "all 400" in repr(probe)
    assert len(probe._repr_html_()) < 100_000


def layers(x, wrong=None):
    for number in range(4):
        x = jnp.sin(x * (1.001 if number == wrong else 1.0) + number)
    return x


def scanned(x):
    return jax.lax.scan(lambda x, number: (jnp.sin(x + number), None), x.T, jnp.arange(4.0))[0]


def test_a_scan_pairs_with_a_python_loop_in_another_layout():
    x = jnp.asarray(X)
    probe = av.probe(scanned, x, keep=True)
    assert av.compare(probe, av.probe(layers, x, keep=True)).close
    wrong = av.probe(layers, x, wrong=2, keep=True)
    found = av.compare(probe, wrong)
    assert found.first.actual.run == 2 and "turn 2" in repr(found)
    truth = np.linalg.norm(found.first.actual.value.T - wrong.rows[2].value)
    assert found.first.error == pytest.approx(truth / np.linalg.norm(wrong.rows[2].value), rel=1e-4)
    assert "they part" in found._repr_html_()
    assert av.compare(probe, wrong, rtol=0.01).close and av.compare(probe, wrong, atol=0.01).close


def kept(function, x=X):
    return av.probe(function, jnp.asarray(x), keep=True)


@pytest.mark.parametrize(
    "other",
    [
        lambda x: jnp.cos(x),
        lambda x: jnp.sin(x).at[3, 1].set(np.nan),
        lambda x: jnp.sin(x).at[3, 1].add(0.001),
        lambda x: jnp.sin(x)[0],
    ],
    ids=["unrelated", "one NaN", "one element", "nothing to pair"],
)
def test_different_functions_never_agree(other):
    found = av.compare(kept(other), kept(jnp.sin))
    assert not found.close and "agree" not in repr(found)


def test_agreeing_on_the_way_is_not_enough():
    def ending(end):
        def f(x):
            first = jnp.sin(x)
            second = jnp.exp(first)
            return end(first, second)

        return kept(f)

    expected = ending(lambda a, b: b)
    assert av.compare(ending(lambda a, b: {"more": a.sum(), "out": b.T}), expected)
    for end in (lambda a, b: a), (lambda a, b: b * 2):
        found = av.compare(ending(end), expected)
        assert not found and found.first.actual.row.source == "the result"
    assert "b * 2" in repr(found)
    twice, once = (ending(lambda a, b, n=n: (None, "loss", n * b.sum().item())) for n in (2, 1))
    assert av.compare(once, once) and not av.compare(twice, once)
    found = av.compare(ending(lambda a, b: b.sum()), expected)
    assert not found and "the results differ" in repr(found)


def test_units_are_converted_and_must_match():
    def doubled(value, unit):
        return av.probe(lambda q: q * 2, av.Quantity(jnp.asarray(value), unit), keep=True)

    assert av.compare(doubled(X, "km"), doubled(X * 1000, "m")).close
    assert not av.compare(doubled(X, "km"), doubled(X, "m")).close
    assert not av.compare(doubled(X, "s"), doubled(X, "m")).close


def test_bad_comparisons():
    with pytest.raises(ValueError, match=r"expected probe.*keep=True"):
        av.compare(kept(jnp.sin), av.probe(jnp.sin, jnp.asarray(X)))
    with pytest.raises(TypeError, match="two probes"):
        av.compare(kept(jnp.sin), X)
    with pytest.raises(ValueError, match="rtol"):
        av.compare(kept(jnp.sin), kept(jnp.sin), rtol=-1)
