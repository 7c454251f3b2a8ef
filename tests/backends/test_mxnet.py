import numpy as np
import pytest

import arrayviz as av
from tests.arrays.truth import assert_matches_float64, normal

mx = pytest.importorskip("mxnet")


def test_context():
    assert av.inspect(mx.np.ones(3, ctx=mx.cpu(1))).placement.devices == ("cpu(1)",)
    assert av.inspect(mx.nd.ones(3, ctx=mx.cpu_pinned())).placement.memory == "pinned_host"


@pytest.mark.parametrize("storage", ["default", "csr", "row_sparse"])
def test_storage_types(storage):
    values = normal((20, 30)) * (normal((20, 30)) > 2)
    array = mx.nd.array(values).tostype(storage)
    assert_matches_float64(array, values)
    assert f"storage type {storage}" in repr(av.inspect(array))
    np.testing.assert_array_equal(av.inspect(array).excerpt.values, values)


def test_an_alias_counts_once():
    array = mx.np.ones(10)
    assert av.inspect([array, {"again": array}]).bytes_by_device == {"cpu(0)": 40}


def test_csr_bytes_include_the_row_pointers():
    array = mx.nd.array(np.eye(4)).tostype("csr")
    buffers = (array.data, array.indices, array.indptr)
    assert av.inspect(array).placement.nbytes == sum(each.asnumpy().nbytes for each in buffers)


def test_bfloat16_is_named_and_not_read():
    summary = av.inspect(mx.nd.amp_cast(mx.nd.ones(3), dtype=np.dtype([("bfloat16", "u2")])))
    assert (summary.dtype, summary.nbytes, summary.stats) == ("bfloat16", 6, None)
