"""Pins' histories and the pace of reading, with no kernel."""

import jax.numpy as jnp
import numpy as np
import optax
import pytest
from hypothesis import given
from hypothesis import strategies as st

import arrayviz as av
from arrayviz.jupyter.panel.history import MOST_POINTS, History, measure
from arrayviz.jupyter.panel.pace import BUDGET, Pace
from arrayviz.jupyter.panel.protocol import Refusal


def test_a_trees_norm_and_range_are_those_of_its_finite_floats():
    random = np.random.default_rng(0)
    w, b = random.normal(3, 2, (50, 7)).astype("f4"), random.normal(size=9).astype("f4")
    w[0, :3] = np.nan, np.inf, -np.inf
    values = np.concatenate([w.ravel()[3:], b]).astype("f8")
    sample = measure({"w": jnp.asarray(w), "b": b, "tied": b, "count": jnp.array(999)}).sample
    assert sample == pytest.approx((np.linalg.norm(values), values.min(), values.max(), 1, 2), 1e-6)
    assert measure(optax.adam(1).init({"b": jnp.ones(2)})).sample.value == 0


def test_scalars_keep_their_sign_and_units_are_not_mixed():
    for value in (-2.5, np.float32(-2.5), jnp.array(-2.5), np.array([-2.5])):
        assert (measure(value).sample.value, measure(value).is_scalar) == (-2.5, True)
    metres, seconds = (av.Quantity(np.array([3.0, np.nan]), unit) for unit in "ms")
    assert measure([metres]).unit == "m"
    assert measure([metres, seconds]).sample == (None, None, None, 2, 0)
    with pytest.raises(Refusal, match="no numbers"):
        measure("text")


def test_a_history_is_bounded_and_keeps_its_ends_and_its_first_nan():
    history = History()
    for step in range(5 * MOST_POINTS):
        history.add(measure(float("nan") if step == 333 else float(step)), run=1)
    values = [point[1] for point in history.report()["points"]]
    assert (len(values), values[0], values[-1]) == (MOST_POINTS, 0, 5 * MOST_POINTS - 1)
    assert values[values.index(None) - 1] == 332
    assert history.alarms == 1


def test_a_history_starts_again_only_in_a_cell_that_changes_the_variable():
    history = History()
    for value, run in (1.0, 1), (float("nan"), 1), (float("nan"), 2):
        history.add(measure(value), run)
    assert len(history.points) == 2
    history.add(measure(3.0), 3)
    assert (len(history.points), history.first_nan) == (1, None)
    history.add(measure(float("nan")), 3)
    assert history.alarms == 2


@given(st.lists(st.floats(1e-6, 10), min_size=1, max_size=40))
def test_all_reads_together_keep_to_the_budget(costs):
    pace = Pace()
    for key, seconds in enumerate(costs):
        pace.charge(key, seconds)
    pace.begin_moment()
    spent = sum(seconds / pace.interval(key) for key, seconds in enumerate(costs))
    assert spent == pytest.approx(min(BUDGET, sum(costs)))
    cheap = [key for key, seconds in enumerate(costs) if seconds <= BUDGET / len(costs)]
    assert all(pace.is_due(key) for key in cheap)
