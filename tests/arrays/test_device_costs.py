"""Compiles, transfers and waits on the path that accelerators take, forced on CPU devices."""

from dataclasses import dataclass, field
from types import SimpleNamespace

import array_api_compat.numpy
import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from jax import NamedSharding, P

import arrayviz as av
from arrayviz.adapter import ArrayApiEngine, DevicePart
from arrayviz.arrays.adapters import jax_engine
from arrayviz.backends.jax import device_name
from arrayviz.jupyter.panel.viewing import View
from arrayviz.render.arrays.labels import devices_label
from tests.arrays.devices import force_device_path, force_kernels
from tests.arrays.truth import normal, planted


@dataclass
class Costs:
    compiles: int = 0
    waits: int = 0
    nbytes: int = 0
    devices: set = field(default_factory=set)


@pytest.fixture
def costs_of(monkeypatch):
    """Calls a function, and gives its result with what that cost."""
    force_device_path(monkeypatch)
    spent, device_get = [Costs()], jax.device_get

    def listen(event, seconds, **_):
        spent[-1].compiles += event.endswith("backend_compile_duration")

    def fetch(results):
        leaves = jax.tree.leaves(results)
        spent[-1].waits += 1
        spent[-1].nbytes += sum(each.nbytes for each in leaves)
        spent[-1].devices |= {device for each in leaves for device in each.devices()}
        return device_get(results)

    def measure(function, *args):
        spent.append(costs := Costs())
        result = function(*args)
        spent.append(Costs())
        return result, costs

    monkeypatch.setattr(jax, "device_get", fetch)
    jax_engine._run.clear_cache()
    jax_engine._gather.clear_cache()
    jax.monitoring.register_event_duration_secs_listener(listen)
    yield measure
    jax.monitoring.unregister_event_duration_listener(listen)


def sharded(values, *spec, **options):
    mesh = jax.make_mesh((8,), ("x",))
    return jax.device_put(values, NamedSharding(mesh, P(*spec), **options))


@pytest.mark.parametrize(
    "make",
    [
        lambda: jax.device_put(normal(3)),
        lambda: jax.device_put(planted(normal((512, 512)), ((3, 4), np.nan))),
        lambda: sharded(normal((800, 2000)), "x"),
        lambda: [sharded(normal((8 * rows, 50)), "x") for rows in range(1, 7)],
    ],
)
def test_small_shards_cost_one_wait_and_no_compile(make, costs_of):
    record, costs = costs_of(av.inspect, make())
    assert (costs.compiles, costs.waits) == (0, 1)
    assert "could not be read" not in repr(record)


def test_a_history_of_losses_is_not_fetched_step_by_step(costs_of):
    tree, costs = costs_of(av.inspect, [jax.device_put(np.float32(step)) for step in range(200)])
    assert (tree["[:]"].stats.max, costs.compiles) == (199, 0)
    assert costs.waits <= 2


@pytest.mark.parametrize("shards", [1, 8])
def test_large_shards_compile_once_for_all_devices(shards, costs_of):
    values = planted(normal((shards * 503, 601)), ((-2, 5), np.nan), ((7, 7), 50))
    array = sharded(values, "x") if shards > 1 else jax.device_put(values)
    summary, costs = costs_of(av.inspect, array)
    # Plain statistics, careful ones, the picture, the extremes' places, and single elements.
    assert costs.compiles == 5
    assert costs.waits <= 7 + 2 * shards
    assert costs.nbytes < values.nbytes / 2
    truth = av.inspect(values)
    assert (summary.stats.first_nan, summary.stats.max_at) == (truth.stats.first_nan, (7, 7))
    assert summary.stats.std == pytest.approx(truth.stats.std, rel=1e-5)
    ours, theirs = (each.thumbnail.planes[0].values for each in (summary, truth))
    np.testing.assert_allclose(ours, theirs, atol=1e-5)
    assert costs_of(av.inspect, array)[1].compiles == 0


def test_a_table_of_large_arrays_waits_once(costs_of):
    table = [sharded(normal((8, 2**18 + 1)) + number, "x") for number in range(7)]
    tree, costs = costs_of(av.inspect, table)
    assert (costs.compiles, costs.waits) == (1, 1)
    assert [round(each.stats.mean) for each in tree.summaries.values()] == list(range(7))


@pytest.mark.parametrize("spec", [(), (None, "x")])
def test_a_second_click_on_next_nan_compiles_nothing(spec, costs_of):
    places = [(0, 4000), (3, 2), (3, 4799), (250, 600), (499, 4799)]
    values = planted(normal((500, 4800)), *((place, np.nan) for place in places))
    view = View(sharded(values, *spec))
    found, costs = costs_of(view.find, "bad")
    assert found == places[0]
    assert costs.compiles <= 2
    for expected in [*places[1:], places[0]]:
        found, costs = costs_of(view.find, "bad", found)
        assert (found, costs.compiles, costs.waits) == (expected, 0, 1)


@pytest.mark.parametrize("size", [10, 300_000])
def test_an_uncommitted_array_is_read_where_it_is(size, costs_of):
    with jax.default_device(jax.devices()[5]):
        array = jnp.arange(size)
    summary, costs = costs_of(av.inspect, array)
    assert (summary.placement.committed, summary.stats.max) == (False, size - 1)
    assert costs.devices == {jax.devices()[5]}


def test_pinned_memory_is_charged_to_the_host():
    pinned = sharded(normal(800), memory_kind="pinned_host")
    beside = jax.device_put(normal(10), jax.devices()[1])
    assert av.inspect([pinned, beside]).bytes_by_device == {"cpu": 8 * 3200, "cpu:1": 40}


@pytest.mark.parametrize(
    "values",
    [
        np.float32([0, -0.0, 1e-40, -1e-42, 1, -1]),
        np.float32([1e-42, 0.5, 1, np.nan]),
        np.float32([-np.inf, -1, -1e-40, -1e-42, -3e-42]),
        np.float32([1e-40, 3e-40, -2e-41, 0]),
        np.float64([1e-310, 0, 2]),
        np.complex64([1e-40j, 0, 1]),
        np.float32([1e-39, 0, 1]).astype(ml_dtypes.bfloat16),
    ],
)
def test_subnormals_are_not_zeros(values, monkeypatch):
    force_kernels(monkeypatch)
    with jax.enable_x64(True):
        ours, truth = av.inspect(jax.device_put(values)).stats, av.inspect(values).stats
    assert ours.zeros == np.count_nonzero(values == 0)
    assert (ours.min, ours.max, ours.min_at) == (truth.min, truth.max, truth.min_at)
    assert ours.mean == pytest.approx(truth.mean, abs=1e-6 * truth.max)


def test_probabilities_that_underflow_stay_on_the_device(costs_of):
    values = np.exp(-np.linspace(0, 100, 10**6)).astype("float32")
    tree, costs = costs_of(av.inspect, [jax.device_put(values), *np.ones((7, 2))])
    assert tree["[0]"].stats.min == values[-1] > 0
    assert costs.nbytes < values.nbytes / 4


def test_bfloat16_in_a_library_that_uses_numpys_dtypes():
    values = np.arange(100).astype(ml_dtypes.bfloat16)
    engine = ArrayApiEngine(array_api_compat.numpy, values, np.asarray)
    stats = DevicePart(engine, (0,), values.shape).tally().stats()
    assert (stats.max, stats.mean, stats.zeros) == (99, 49.5, 1)


def test_tpu_cores_have_short_names():
    cores = [SimpleNamespace(platform="tpu", id=number) for number in range(4)]
    assert devices_label(list(map(device_name, cores))) == "tpu:0–3"
