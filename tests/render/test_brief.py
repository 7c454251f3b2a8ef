import astropy.units as u
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra import numpy as hnp

import arrayviz as av
from arrayviz.arrays.glance import glance
from arrayviz.arrays.source import source_of

RAMP = np.arange(100.0)


@pytest.mark.parametrize(
    ("make", "line"),
    [
        (lambda: jnp.arange(100), "int32 (100,)  0 … 99  mean 49.5  std 28.87  cpu:0"),
        (lambda: RAMP * u.km, "float64 (100,) km  0 … 99  mean 49.5  std 28.87  cpu"),
        (lambda: np.array([1.5, np.inf]), "float64 (2,)  [1.5, inf]  1 inf at [1]  cpu"),
        (lambda: np.zeros((5, 5)), "float64 (5, 5)  all 0  cpu"),
        (lambda: RAMP > 89, "bool (100,)  10 true  90 false  cpu"),
        (lambda: RAMP * np.nan, "float64 (100,)  no finite values  100 NaN, first at [0]  cpu"),
        (lambda: np.ma.masked_less(RAMP, 99), "float64 (100,)  otherwise 99  99 masked  cpu"),
        (lambda: np.ones((0, 3)), "float64 (0, 3)  cpu"),
        (lambda: np.float32(0.1), "0.1"),
        (lambda: {"loss": jnp.float32(0.25), "step": 7}, "{loss: 0.25, step: 7}"),
        (lambda: (np.ones(2), "a\nb"), "(float64 (2,)  [1., 1.], 'a\\nb')"),
        (lambda: list(RAMP), "100 steps  first 0  last 99  least 0 at [0]  greatest 99 at [99]"),
    ],
)
def test_the_line(make, line):
    assert av.brief(make()) == line


def test_a_large_container_gives_totals_and_its_first_bad_leaf():
    gradients = {f"layer{i}": jnp.full(100, i / 10) for i in range(10)}
    norm = np.linalg.norm(np.concatenate(list(gradients.values())))
    assert av.brief(gradients) == (
        f"dict  10 arrays  1,000 elements  3.91 KiB on cpu:0  floats 0 … 0.9  norm {norm:.4g}"
    )
    gradients["layer4"] = gradients["layer4"].at[3].set(jnp.nan)
    assert av.brief(gradients).endswith("norm nan  1 NaN in layer4")
    assert "norm" not in av.brief([RAMP * unit for unit in (u.m, u.s, u.kg, u.K, u.A)])


@given(
    hnp.arrays(
        hnp.floating_dtypes() | hnp.integer_dtypes() | hnp.unsigned_integer_dtypes(),
        hnp.array_shapes(min_side=1, max_side=20),
    )
)
def test_the_short_cut_agrees_with_the_card(array):
    for view in (array, array.T):
        with np.errstate(all="ignore"):
            quick = glance(source_of(view))
        full = av.inspect(view).stats
        for name in ("count", "nan", "inf", "zeros", "min", "max", "first_nan", "first_inf"):
            assert getattr(quick, name) == getattr(full, name)
        largest = max(abs(full.min or 0), abs(full.max or 0))
        for ours, theirs in ((quick.mean, full.mean), (quick.std, full.std)):
            assert ours == pytest.approx(theirs, abs=1e-6 * largest)


def test_values_show_inside_eager_differentiation_only():
    lines = []

    def loss(x):
        lines.append((av.brief(2 * x), repr(av.inspect({"x": x}))))
        return (x**2).sum()

    x = jnp.array([1.0, 2.0])
    for transformed in (jax.grad(loss), jax.hessian(loss), lambda x: jax.jvp(loss, (x,), (x,))):
        transformed(x)
        line, table = lines.pop()
        assert line == "float32 (2,)  [2., 4.]  cpu:0" and "[1., 2.]" in table
    np.testing.assert_array_equal(jax.grad(loss)(x), 2 * x)
    jax.jit(jax.grad(loss))(x)
    assert lines.pop()[0].startswith("float32 (2,)  tracer: it stands for a value")


def test_a_deleted_array_has_a_line():
    x = jnp.ones(100) + 1
    x.delete()
    assert "deleted" in av.brief(x)
    assert "1 not read" in av.brief([x, *(RAMP + i for i in range(5))])
