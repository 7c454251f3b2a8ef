import re
import warnings

import numpy as np
import pytest

import arrayviz as av
from arrayviz.backends import library_named
from tests.arrays.devices import force_device_path, force_kernels
from tests.arrays.truth import assert_matches_float64, normal, planted

torch = pytest.importorskip("torch")
DENSE = planted(normal((30, 40)) * (normal((30, 40)) > 1), ((7, 9), np.nan))
FINITE = np.nan_to_num(DENSE)

ODD = {
    "COO": lambda: torch.tensor(DENSE).to_sparse(),
    "COO, uncoalesced": lambda: torch.sparse_coo_tensor([[2, 0, 2]], [1.0, 5.0, 3.0], (4,)),
    "COO, empty": lambda: torch.zeros(3, 4).to_sparse(),
    "CSR": lambda: torch.tensor(DENSE).to_sparse_csr(),
    "CSC": lambda: torch.tensor(DENSE).to_sparse_csc(),
    "BSR": lambda: torch.tensor(DENSE).to_sparse_bsr((5, 5)),
    "quantized": lambda: torch.quantize_per_tensor(torch.tensor(FINITE), 0.1, 10, torch.quint8),
    "quantized by channel": lambda: torch.quantize_per_channel(
        torch.tensor(FINITE), torch.linspace(0.1, 0.2, 30), torch.zeros(30), 0, torch.qint8
    ),
    "float8": lambda: torch.tensor(DENSE).to(torch.float8_e4m3fn),
    "bfloat16, transposed": lambda: torch.tensor(DENSE).bfloat16().T,
    "conj": lambda: (torch.tensor(FINITE) * 1j).conj(),
    "neg": lambda: (torch.tensor(FINITE) * 1j).conj().imag,
    "complex32": lambda: (torch.tensor(FINITE) * 1j).to(torch.complex32),
    "expanded": lambda: torch.tensor(DENSE[7]).expand(50, 40),
}


@pytest.mark.parametrize("name", ODD)
@pytest.mark.parametrize("force", [None, force_device_path, force_kernels])
def test_unusual_tensors(name, force, monkeypatch):
    if force:
        force(monkeypatch, "torch")
    with warnings.catch_warnings(action="ignore"):
        tensor = ODD[name]()
        dense = tensor.dequantize() if tensor.is_quantized else tensor.to_dense()
        wide = dense.to(torch.complex64 if dense.is_complex() else torch.float32)
    values = wide.numpy(force=True)
    assert_matches_float64(tensor, values)
    excerpt = av.inspect(tensor).excerpt.values.astype(values.dtype)
    np.testing.assert_array_equal(excerpt[..., :3][:3], values[..., :3][:3])
    assert "<img" in av.inspect(tensor)._repr_html_()


def test_tensors_without_values():
    assert "meta" in repr(av.inspect(torch.empty(3, 4, device="meta")))
    assert "no shape yet" in repr(av.inspect(torch.nn.LazyLinear(2).weight))
    assert av.inspect(torch.ones(3, 4).to_mkldnn()).shape == (3, 4)


@pytest.mark.parametrize("left", [0, 396])
@pytest.mark.parametrize("on_device", [False, True])
def test_a_freed_storage_is_not_read(left, on_device, monkeypatch):
    if on_device:
        force_kernels(monkeypatch, "torch")
    layer = torch.nn.Linear(10, 10)
    layer(torch.ones(10)).sum().backward()
    views = layer.weight[9], layer.weight.T
    for tensor in (layer.weight, layer.bias.grad):
        tensor.untyped_storage().resize_(min(left, tensor.nbytes - 1))
    for tensor in (layer.weight, *views, layer.bias.grad):
        summary = av.inspect(tensor)
        assert (summary.stats, summary.shape) == (None, tensor.shape)
        assert "storage freed" in repr(summary)
        assert "storage freed" in av.brief(tensor)
    tree = av.inspect(layer)
    assert "storage freed" in repr(tree)
    assert tree["weight"].stats is tree["bias"].gradient.stats is None
    assert tree["bias"].stats.count == 10
    assert tree.bytes_by_device == {"cpu": left + 40}
    with pytest.raises(ValueError, match="freed"):
        library_named("torch").copied(layer.weight, None)


@pytest.fixture
def fetches(monkeypatch):
    """The sizes of the transfers to the host, each of which waits for the device."""
    force_device_path(monkeypatch, "torch")
    sizes = []
    monkeypatch.setattr(torch.Tensor, "cpu", lambda self: sizes.append(self.nbytes) or self)
    return sizes


def test_a_table_is_fetched_at_once(fetches):
    dtypes = [torch.float32, torch.bfloat16, torch.int8, torch.float64]
    table = [torch.full((number + 1, 3), number, dtype=dtypes[number % 4]) for number in range(100)]
    table[0].grad = torch.full((1, 3), 7.0)
    summaries = list(av.inspect(table).summaries.values())
    assert [each.stats.mean for each in summaries] == list(range(100))
    assert summaries[0].gradient.stats.mean == 7
    assert len(fetches) == 1


def test_a_table_of_large_tensors_is_fetched_at_once_and_again_for_nans(fetches):
    table = [torch.full((2**18 + 1,), float(number)) for number in range(20)]
    assert [each.stats.max for each in av.inspect(table).summaries.values()] == list(range(20))
    assert len(fetches) == 1
    assert sum(fetches) < 1000
    table[3][5] = table[9][6] = torch.nan
    assert av.inspect(table)["[9]"].stats.first_nan == (6,)
    assert len(fetches) == 3


def test_subnormals_on_a_device(monkeypatch):
    force_kernels(monkeypatch, "torch")
    stats = av.inspect(torch.tensor([1, 0, -1e-40, 1e-42, 0])).stats
    assert (stats.zeros, stats.min, stats.min_at) == (2, np.float32(-1e-40), (2,))


def test_stored_bytes_of_views():
    tensor = torch.zeros(100, 100)
    assert av.inspect(tensor[0].expand(100, 100)).placement.nbytes == 400
    assert av.inspect([tensor, tensor.numpy(), tensor[0].numpy()]).bytes_by_device == {
        "cpu": 40_000
    }


def test_looking_leaves_the_graph_and_the_tensor_alone():
    weights = torch.arange(20.0, requires_grad=True)
    squares = weights**2
    version = squares._version
    assert av.inspect(squares).traits == ("requires_grad", "PowBackward0")
    assert av.inspect(weights).stats.max == 19
    assert (squares._version, weights.grad) == (version, None)
    squares.sum().backward()
    assert weights.grad[3] == 6
    plain = torch.ones(4)
    av.inspect(plain)
    assert plain.resize_(1000).shape == (1000,)


def test_modules_and_state_dicts_are_trees():
    model = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.ReLU(), torch.nn.BatchNorm1d(4))
    tree = av.inspect(model)
    assert list(tree.summaries) == list(model.state_dict())
    assert list(av.inspect(model.state_dict()).summaries) == list(model.state_dict())
    assert "ReLU()" in repr(tree)
    assert av.inspect([model, model.state_dict()]).bytes_by_device == {"cpu": tree.nbytes}


def tied_model():
    embedding, head = torch.nn.Embedding(50, 8), torch.nn.Linear(8, 50, bias=False)
    head.weight = embedding.weight
    shared = torch.nn.Linear(8, 8)
    blocks = [torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.Dropout(0.25)) for _ in range(4)]
    return torch.nn.Sequential(embedding, torch.nn.Sequential(*blocks), shared, shared, head)


def test_a_model_shows_its_structure_and_counts_tied_weights_once():
    model = tied_model()
    parameters = sum(each.numel() for each in model.parameters())
    text = " ".join(repr(av.inspect(model)).split())
    for said in (
        f"{parameters:,} parameters",
        "0 400 Embedding(50, 8)",
        "Dropout(p=0.25, inplace=False)",
        "1 … 3 216 3 more like 0",
        "same as 0.weight",
        "same as 2.bias",
    ):
        assert said in text
    assert av.inspect(model.state_dict()).size == parameters


def test_gradients_show_their_norm_and_bad_values():
    model = tied_model()
    model(torch.arange(5)).square().sum().backward()
    weight = model[1][2][0].weight
    total = torch.nn.utils.get_total_norm([each.grad for each in model.parameters()])
    norms = re.search(r"grad norm (\S+)", repr(av.inspect(model)))[1], total
    own = re.search(r"grad  norm (\S+)", repr(av.inspect(weight)))[1], weight.grad.norm()
    for shown, truth in (norms, own):
        assert float(shown) == pytest.approx(truth.item(), rel=1e-3)
    weight.grad[2, 3] = torch.inf
    assert "1 inf in grad of 1.2.0.weight" in repr(av.inspect(model)).splitlines()[0]
    assert "1 inf at [2, 3]" in repr(av.inspect(weight))
    assert "grad: 1 inf at [2, 3]" in av.brief(weight)


def test_named_results_keep_their_field_names():
    tree = av.inspect(torch.topk(torch.arange(20.0), 10))
    assert list(tree.summaries) == ["values", "indices"]
    assert "[19, 18, 17, 16, 15, 14, 13, 12, 11, 10]" in repr(tree)


def test_losses_that_are_still_in_a_graph_are_a_curve():
    weight = torch.ones((), requires_grad=True)
    assert av.inspect([weight * step for step in range(30)])["[:]"].stats.max == 29


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_pinned_memory():
    assert av.inspect(torch.ones(3).pin_memory()).placement.memory == "pinned_host"
