"""NumPy code, results of any kind, and state. A comment names the operation that is to blame."""

import math
import types
from collections import UserDict
from functools import partial

import astropy.units as u
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import arrayviz as av
from arrayviz.trace.expression import BadArgument
from arrayviz.trace.nans import first_nan_in_expression
from tests.trace.blaming import Cases, blame

case = Cases()


def numbers():
    return np.array([4.0, -1.0, 0.0, 9.0])


@case(index=(1,), dtype="float64", reaches="result")
def plain(x):
    return np.sqrt(x).sum()  # sqrt


@case(index=(3,))
def masked_by_where(x):
    logs = np.log(x)
    return np.where(x > 0, logs, 0) + np.sqrt(5 - x)  # sqrt


@case(index=(3,))
def masked_by_writes_and_indices(x):
    y = np.sqrt(x)
    y[np.isnan(y)] = 0
    out = np.zeros((2, 4))
    out[0] = np.log(x)
    out[1][:] = y + np.arccos(x / 3.5)  # arccos
    return out.T[[3, 2], 1].mean()


@case()
def masked_by_nansum(x):
    return np.nansum(np.sqrt(x)) * np.log(x[1])  # log


@case(index=(3,))
def masked_row_of_a_product(x):
    rows = np.stack([np.sqrt(x), np.log(8 - x)])  # log
    return (rows @ np.ones((4, 3))).sum(axis=1)[1]


@case(value=math.inf, index=(3,))
def overflow_becomes_nan(x):
    e = np.exp(x * 100)  # exp
    return e / e.sum()


@case(index=(2,))
def in_place(x):
    state = types.SimpleNamespace(y=x * 1)
    state.y /= x  # div
    state.y[2:] *= 2
    return state


@case()
def python_numbers(x):
    total = 0.0
    for value in [float(each) * 1e307 for each in x]:
        total += value * 2  # mul
    return total


def helper(v, *, shift):
    return np.log(v - shift)  # log


class Model:
    def __call__(self, *args, **options):
        return partial(helper, **options)(*args)


@case(index=(1,))
def through_calls(x):
    return max(-Model()(abs(x) + 1, shift=2.5)[1:2])


@case()
def with_units(x):
    return np.sqrt(x * u.m**2).to(u.km)  # sqrt


@case(dtype="float64", index=(1,))
def into_jax(x):
    return jax.jit(jnp.sum)(np.sqrt(x))  # sqrt


@case(dtype="float32", index=(1,))
def out_of_jax(x):
    y = jnp.sqrt(jnp.asarray(x))  # sqrt
    return np.asarray(y).mean() * 2


@case(origin="constant")
def literal(x):
    return np.where(x > 0, x, np.nan) * 2  # where


@case(reaches="x[2]")
def argument_changed_in_place(x):
    np.divide(x, x, out=x)  # div


@pytest.mark.parametrize("name", case)
def test_blame(name):
    case.check(name, numbers())


def test_a_numpy_expression():
    culprit = first_nan_in_expression("np.log(np.array([-1., 1.])).sum()", {"np": np})
    assert (culprit.primitive, culprit.index, culprit.dtype) == ("log", (0,), "float64")
    assert culprit.source == "np.log(np.array([-1., 1.]))"
    assert culprit.operands[0].value == -1
    assert "negative" in culprit.reason


def test_numpy_code_runs_once():
    rng, twin = np.random.default_rng(0), np.random.default_rng(0)
    culprit = blame(lambda: np.log(rng.normal(size=9)).sum())  # log
    assert culprit.operands[0].value == next(each for each in twin.normal(size=9) if each < 0)
    assert rng.random() == twin.random()


def test_code_that_is_rewritten_does_what_it_did():
    order = []

    def noted(value):
        order.append(value if isinstance(value, int) else "array")
        return value

    class Base:
        def scale(self):
            return 2

    class Child(Base):
        __hidden = 3

        def scale(self):
            return super().scale() * self.__hidden

    def awkward(x, *rest, power=2):
        def halves():
            yield (yield x / 2) + 1

        noted(x)[noted(0)] += noted(1)
        noted(x)[noted(1) : 3] = noted(5)
        try:
            x = x + {}["missing"]
        except KeyError:
            x **= power
        match rest:
            case (1 + 0j, *_):
                x -= (n := Child().scale()) - len(f"{n + 1}")
        order.append((sorted(locals()), next(halves()).tolist()))
        return x

    awkward(numbers(), 1)
    expected, order[:] = order[:], []
    assert av.first_nan(awkward, numbers(), 1) is None
    assert order == expected


def test_a_function_without_source_is_blamed_whole():
    scope = {"np": np}
    exec("def hidden(x): return np.log(x) + 1", scope)
    culprit = av.first_nan(scope["hidden"], numbers())
    assert (culprit.primitive, culprit.index) == ("hidden", (1,))
    assert "encountered in log" in culprit.reason


class Slotted:
    __slots__ = ("fit",)

    def __init__(self, fit):
        self.fit = fit


@pytest.mark.parametrize(
    "wrap",
    [
        Slotted,
        lambda y: UserDict(fit=y),
        lambda y: {float(y[1])},
        lambda y: np.array([y, None], object),
        lambda y: y.view([("fit", float)]),
        lambda y: pytest.importorskip("pandas").Series(y),
        lambda y: pytest.importorskip("pandas").DataFrame({"name": list("abcd"), "fit": y}),
        lambda y: pytest.importorskip("xarray").DataArray(y),
    ],
)
def test_results_of_any_kind_are_looked_into(wrap):
    assert blame(lambda x: {"n": 2, "out": wrap(np.sqrt(x))}, numbers()).index == (1,)  # sqrt
    assert av.first_nan(lambda x: {"n": 2, "out": wrap(x)}, numbers()) is None


def test_pandas_columns():
    pd = pytest.importorskip("pandas")
    table = pd.DataFrame({"a": [1.0, math.nan], "b": [1.0, -1.0], "c": [math.nan, 1.0]})
    assert blame(lambda t: np.log(t["b"]) * 2, table).index == (1,)  # log
    culprit = av.first_nan(lambda t: t.c * 2, table)
    assert (culprit.argument, culprit.index) == ("t['c']", (0,))


@pytest.mark.parametrize("text", ["(1.0, (v for v in x))", "[2, map(np.log, x)]", "{'y': lazy}"])
def test_what_cannot_be_read_is_not_called_finite(text):
    names = {"x": numbers(), "np": np}
    if "lazy" in text:
        names["lazy"] = pytest.importorskip("dask.array").zeros(2) * math.nan
    with pytest.raises(BadArgument, match=r"result.* cannot be checked"):
        first_nan_in_expression(text, names)


def distance(w):
    return jnp.linalg.norm(w - w)  # div


def test_the_standard_nnx_step():
    nnx = pytest.importorskip("flax.nnx", exc_type=ImportError)
    model = nnx.Linear(4, 2, rngs=nnx.Rngs(0))
    optimiser = nnx.Optimizer(model, optax.sgd(0.1), wrt=nnx.Param)

    @nnx.jit
    def step(model, optimiser, x):
        loss, grads = nnx.value_and_grad(lambda m: distance(m(x)))(model)
        optimiser.update(model, grads)
        return loss

    x = jnp.ones(4)
    culprit = blame(step, model, optimiser, x)
    assert culprit.backward
    assert culprit.reaches.startswith("model.")
    assert np.isfinite(model.kernel[...]).all()
    assert blame(lambda: step(model, optimiser, x)).backward


def test_state_in_an_object_or_a_closure():
    class Trainer:
        def step(self):
            self.params["w"] -= jax.grad(distance)(self.params["w"])
            return 1.0

    trainer, w = Trainer(), jnp.ones(4)
    trainer.params = {"w": w}
    assert blame(trainer.step).reaches == "<Trainer>.params.w[0]"

    def descend():
        nonlocal w
        w = w - jax.grad(distance)(w)

    assert blame(descend).reaches == "w[0]"


def test_state_in_a_mutable_jax_array():
    total = jax.new_ref(0.0)

    @jax.jit
    def add(x):
        total[...] += jnp.sqrt(x)
        return x

    assert blame(lambda: add(-1.0)).reaches == "total"  # jit


def test_state_that_was_not_finite_before_or_is_so_on_purpose():
    state = {"history": np.full(3, np.nan), "gaps": jnp.array([1, jnp.nan])}

    def record(x):
        state["history"][0] = x.sum()
        state["gaps"] = state["gaps"] + 1
        state["best"] = np.full(2, np.inf)
        return x

    assert av.first_nan(record, numbers()) is None
