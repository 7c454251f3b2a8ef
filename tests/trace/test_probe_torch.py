"""Probes of torch models, and their comparison with ports to JAX."""

import copy

import numpy as np
import pytest

import arrayviz as av
from tests.trace import ported
from tests.trace.test_probe_jax import assert_describes

torch = pytest.importorskip("torch")
nn = torch.nn


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.ln_1, self.ln_2 = nn.LayerNorm(8), nn.LayerNorm(8)
        self.qkv, self.out = nn.Linear(8, 24), nn.Linear(8, 8)
        self.mlp = nn.Sequential(nn.Linear(8, 32), nn.GELU("tanh"), nn.Linear(32, 8))

    def forward(self, x):
        q, k, v = self.qkv(self.ln_1(x)).view(1, 5, 3, 2, 4).permute(2, 0, 3, 1, 4)
        heads = nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.out(heads.transpose(1, 2).reshape(x.shape))
        return x + self.mlp(self.ln_2(x))


@pytest.fixture
def block():
    torch.manual_seed(0)
    return Block()


@pytest.fixture
def x(block):
    return torch.randn(1, 5, 8)


def in_module(probe, path, backward=False):
    return [row for row in probe.rows if row.module == path and row.backward == backward]


def test_rows_have_the_module_and_the_line_forward_and_backward(block, x):
    probe = av.probe(lambda x: block(x).sum().backward(), x)
    (norm,) = in_module(probe, "ln_1")
    assert norm.line == Block.forward.__code__.co_firstlineno + 1
    assert (norm.shape, norm.dtype) == ((1, 5, 8), "float32")
    values = x.double().numpy()
    centred = values - values.mean(-1, keepdims=True)
    assert_describes(norm, centred / np.sqrt(values.var(-1, keepdims=True) + 1e-5))
    (weight,) = [row for row in in_module(probe, "mlp.0", True) if row.shape == (32, 8)]
    assert_describes(weight, block.mlp[0].weight.grad.numpy())
    assert "backward pass" in repr(probe)
    loss = [row for row in probe.rows if not row.backward][-1]
    assert loss.stats.max == pytest.approx(block(x).sum().item())


def test_a_value_is_measured_and_kept_before_it_is_overwritten():
    def f(x):
        y = x - 1
        y.relu_()
        return y

    probe = av.probe(f, torch.arange(3.0), keep=True)
    assert [row.stats.min for row in probe.rows] == [-1, 0]
    assert probe.rows[0].value.tolist() == [-1, 0, 1]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_call_has_one_row_for_its_result_and_a_loop_one_for_each_turn(dtype):
    def f(q):
        heads = nn.functional.scaled_dot_product_attention(q, q, q, is_causal=True)
        for _ in range(3):
            heads = heads * 2
        for weight in weights:
            heads = nn.functional.linear(heads, weight)
        return heads

    weights = [torch.ones(shape, dtype=dtype) for shape in [(3, 4), (2, 3), (1, 2)]]
    probe = av.probe(f, torch.ones(5, 4, dtype=dtype))
    assert [row.stats.max for row in probe.rows] == [1, 2, 4, 8, 32, 96, 192]


@pytest.mark.parametrize("against", [None, "float64"])
def test_state_gradients_and_the_generator_end_as_after_one_plain_call(against):
    def step(model):
        loss = model(torch.randn(5, 4)).square().sum()
        loss.backward()
        return loss

    plain = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.ReLU(True), nn.Dropout())
    probed = copy.deepcopy(plain)
    torch.manual_seed(1)
    expected = step(plain), torch.rand(1)
    torch.manual_seed(1)
    probe = av.probe(step, probed, against=against)
    assert (probe.result, torch.rand(1)) == expected
    torch.testing.assert_close(probed.state_dict(), plain.state_dict(), rtol=0, atol=0)
    assert torch.equal(probed[0].weight.grad, plain[0].weight.grad)
    assert not probe.notes
    assert not against or 0 < in_module(probe, "3")[-1].error < 1e-5


def test_errors_are_those_of_a_separate_wide_run(block, x):
    block, x = block.bfloat16(), x.bfloat16().requires_grad_()
    probe = av.probe(lambda x: torch.autograd.grad(block(x).square().sum(), x)[0], x, against="f32")
    wide = x.detach().float().requires_grad_()
    (truth,) = torch.autograd.grad(block.float()(wide).square().sum(), wide)
    error = (probe.result - truth).abs().max() / truth.abs().max()
    assert probe.rows[-1].error == pytest.approx(error.item(), rel=1e-3)
    assert not probe.notes


def test_an_overflow_under_autocast_is_marked():
    def f(x):
        doubled = x * 2
        with torch.autocast("cpu", torch.float16):
            product = doubled @ doubled
        return product.float() / 1e5

    probe = av.probe(f, torch.full((2, 2), 200.0), against=torch.float32)
    assert probe.grows_at.source == "product = doubled @ doubled"
    assert (probe.grows_at.error, probe.grows_at.stats.inf) == (np.inf, 4)


@pytest.mark.parametrize(
    ("mistake", "line", "module"),
    [
        ({}, None, None),
        ({"epsilon": 1e-6}, "var + epsilon", "ln_1"),
        ({"approximate": False}, "gelu", "mlp.1"),
        ({"epsilon": 1e-6, "approximate": False}, "var + epsilon", "ln_1"),
        ({"transposed": True}, "attended = ", "out"),
    ],
)
def test_a_port_to_jax_parts_at_its_mistake(block, x, mistake, line, module):
    weights = {name: each.numpy() for name, each in block.state_dict().items()}
    port = av.probe(ported.block, weights, x[0].numpy(), keep=True, **mistake)
    found = av.compare(port, av.probe(block, x, keep=True))
    assert found.close == bool(found) == (line is None)
    if line:
        assert line in found.first.actual.row.source and line in repr(found)
        assert found.first.expected.row.module == module
    else:
        assert len(found.pairs) >= 9
