import itertools

import numpy as np
import pytest

import arrayviz as av
from tests.arrays.truth import assert_matches_float64, normal, planted

dpnp = pytest.importorskip("dpnp")
dpctl = pytest.importorskip("dpctl")


def test_device_backend_memory_and_strides():
    array = dpnp.ones((4, 6), dtype="float32", usm_type="shared")[::2, ::-1]
    summary = av.inspect(array)
    assert summary.placement.devices == (array.sycl_device.filter_string,)
    assert (summary.placement.memory, summary.placement.platform) == ("USM shared", "SYCL opencl")
    assert dict(summary.details)["strides"] == "(48, -4)"
    assert summary.stats.count == 12


@pytest.mark.parametrize("cut", [np.s_[7:], np.s_[::-1], np.s_[3:, 5::2], np.s_[9, 4, ...]])
@pytest.mark.parametrize("order", "CF")
def test_views_of_device_memory(cut, order):
    values = np.asarray(planted(normal((2100, 1100)), ((2000, 7), np.nan)), order=order)
    assert_matches_float64(dpnp.asarray(values, order=order, usm_type="device")[cut], values[cut])


def test_two_queues_on_one_device_are_told_apart():
    first, second = dpctl.SyclQueue(), dpctl.SyclQueue()
    traits = [av.inspect(dpnp.ones(3, sycl_queue=queue)).traits for queue in (first, first, second)]
    assert traits[0] == traits[1] != traits[2]


def test_sub_devices():
    summaries = [
        av.inspect(dpnp.arange(5, sycl_queue=dpctl.SyclQueue(part)))
        for part in dpctl.SyclDevice().create_sub_devices(partition=1)[:2]
    ]
    assert [each.stats.mean for each in summaries] == [2, 2]
    assert summaries[0].placement.devices != summaries[1].placement.devices


@pytest.mark.parametrize("usm_type", ["device", "shared", "host"])
def test_work_that_is_still_queued_is_waited_for(usm_type):
    array = dpnp.zeros(5_000_000, usm_type=usm_type)
    for _ in range(20):
        array += 1
    stats = av.inspect(array).stats
    assert (stats.min, stats.max) == (20, 20)


def test_result_type_is_dpnps_in_any_order():
    arrays = [dpnp.ones(2, dtype=name) for name in ("bool", "int8", "uint8", "int64", "float32")]
    for operands in itertools.permutations([*arrays, 1.0], 3):
        assert av.result_type(*operands, library="dpnp") == dpnp.result_type(*operands)


def test_promotion_has_a_dpnp_column(shell):
    shell.push({"a": np.full(2, 100, "int8"), "b": dpnp.full(2, 100, dtype="int8")})
    (step,) = shell.run_line_magic("promote", "--compare a + a").columns["dpnp"].steps
    assert (step.dtype, len(step.hazards)) == ("int8", 1)
    assert "wrap-around" in repr(shell.run_line_magic("promote", "b + b"))


def test_a_broadcast_row_stores_one_row():
    row = dpnp.ones((40, 50), dtype="float32")[7]
    assert av.inspect(dpnp.broadcast_to(row, (9, 50))).placement.nbytes == 200
