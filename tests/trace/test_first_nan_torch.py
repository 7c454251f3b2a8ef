"""Each case marks the line that is to blame with a comment that names the operation."""

import copy
import gc
import math
import warnings
import weakref

import numpy as np
import pytest

import arrayviz as av
from arrayviz.trace.nans import first_nan_in_expression
from tests.trace.blaming import Cases, blame

torch = pytest.importorskip("torch")
nn, F = torch.nn, torch.nn.functional
case = Cases()


def numbers():
    return torch.tensor([4.0, -1.0, 0.0, 9.0])


@case(index=(1,), count=1, reaches="result.loss", dtype="float32")
def in_a_dict(x):
    return {"loss": x.sqrt().sum(), "n": 2}  # sqrt


@case(index=(3,))
def masked_by_where(x):
    safe = torch.where(x > 0, x.log(), 0.0)
    return safe + torch.sqrt(5 - x)  # sqrt


@case(index=(3,), count=2)
def one_of_two_elements_is_masked(x):
    y = torch.acos(x / 3.5)  # acos
    return y[1:].sum()


@case()
def masked_by_nansum(x):
    early = x.sqrt()
    return torch.stack([early, torch.full((4,), 3e38)]).nansum()  # nansum


@case(index=(3,))
def masked_by_a_write(x):
    y = x.sqrt()
    y[1] = 0
    return y + (8 - x).log_()  # log


@case(index=(3,))
def masked_by_gather_and_cat(x):
    early = x.sqrt()
    late = torch.log(8 - x)  # log
    return F.pad(torch.cat([early, late])[torch.tensor([7, 0])], (1, 1)).flip(0)


@case(index=(3,))
def masked_row_of_a_product(x):
    rows = torch.stack([x.sqrt(), torch.log(8 - x)])  # log
    return F.layer_norm(rows @ torch.ones(4, 3), (3,))[1]


@case(index=(3,), reaches="result[0]")
def written_over_a_tensor_full_of_nan(x):
    full = x.sqrt().sum() * torch.ones(2, 4)
    full[1] = torch.log(8 - x)  # log
    return full[1].flip(0)


@case(value=math.inf, index=(3,))
def overflow_becomes_nan(x):
    e = torch.exp(x * 10)  # exp
    return e / e.sum()


@case()
def harmless_attention_mask(x):
    scores = x.expand(4, 4).masked_fill(torch.ones(4, 4).triu(1).bool(), -math.inf)
    return scores.softmax(-1) @ x.sqrt()  # sqrt


@case(index=(0, 0))
def fully_masked_row(x):
    scores = x + torch.full((4, 4), -math.inf).triu()
    return scores.softmax(-1)  # softmax


@case()
def overflow_beside_a_mask(x):
    mask = torch.where(x > 0, 0, -math.inf)
    return (mask + torch.where(x > 0, torch.exp(x * 10), 0)).softmax(0)  # exp


@case(origin="constant")
def literal(x):
    return x.masked_fill(x < 0, math.nan) * 2  # masked_fill


@case(index=(1,))
def uninitialised_memory_is_overwritten(x):
    torch.full((1000,), math.nan)
    buffer = torch.empty(1000)
    torch.sqrt(x, out=buffer[:4])  # sqrt
    return buffer[:4]


@case(dtype="float16", primitive="to")
def cast(x):
    return (x * 1e4).half()  # to


@case(dtype="float16")
def under_autocast(x):
    with torch.autocast("cpu", torch.float16):
        return (x * 100)[None] @ (x * 100)[:, None]  # mm


@case(backward=True, index=(1,), reaches="result[0][1]")
def where_trap(x):
    roots = x.requires_grad_().sqrt()  # sqrt
    return torch.autograd.grad(torch.where(x > 0, roots, 0).sum(), x)


@case(backward=True, derivative_of="sqrt", reaches="x.grad[2]")
def gradient_left_in_an_argument(x):
    loss = x.requires_grad_().pow(2).sqrt().sum()  # div
    loss.backward()
    return loss


@case(backward=True, index=(2,))
def functional_gradient(x):
    return torch.func.vmap(torch.func.grad(lambda v: v.abs().sqrt()))(x)  # div


@case(backward=True)
def checkpointed(x):
    def block(v):
        return (v * v).sqrt()  # div

    torch.utils.checkpoint.checkpoint(
        block, x.requires_grad_(), use_reentrant=False
    ).sum().backward()


@case(backward=True, derivative_of="sqrt")
def checkpointed_reentrantly(x):
    def block(v):
        square = v * v
        return square.sqrt()  # div

    torch.utils.checkpoint.checkpoint(
        block, x.requires_grad_(), use_reentrant=True
    ).sum().backward()


@case(backward=True, derivative_of=None)
def custom_derivative(x):
    class Twice(torch.autograd.Function):
        @staticmethod
        def forward(_, v):
            return v * 2

        @staticmethod
        def backward(_, gradient):
            return gradient * x.sqrt()  # sqrt

    Twice.apply(x.requires_grad_()).sum().backward()


@case(backward=True)
def gradient_hook(x):
    y = x.requires_grad_() * 2
    y.register_hook(lambda gradient: torch.log(-gradient))  # log
    y.sum().backward()


@case(backward=True, index=(2,))
def second_derivative_through_zeros_without_memory(x):
    size = x.requires_grad_().abs()
    (slope,) = torch.autograd.grad(size.sum(), x, create_graph=True)
    return torch.autograd.grad((slope + size.sqrt()).sum(), x)  # div


@case()
def through_nested_tensors(x):
    with warnings.catch_warnings(action="ignore"):
        nested = torch.nested.as_nested_tensor([x[:2], x[1:]])
    return (nested.sqrt() * 2).to_padded_tensor(0)  # sqrt


@case(index=(1,), decides="argmax")
def chosen_by_argmax(x):
    return torch.cat([torch.arange(2), x.sqrt().softmax(0).argmax()[None]])  # sqrt


@case(index=(1,), decides="a cast")
def cast_to_integers(x):
    return x.sqrt().long()  # sqrt


@case(index=(1,), reaches="")
def refused_by_an_operator(x):
    return torch.multinomial(x.sqrt().softmax(0), 1)  # sqrt


@case(index=(3,), reaches="")
def refused_by_a_library(x):
    unused = x.sqrt()
    return torch.distributions.Normal(torch.log(8 - x), 1, validate_args=True), unused  # log


@case()
def through_python_and_numpy(x):
    y = x.log()  # log
    return {"mean": np.mean(y.numpy()) + 1, "last": y[1].item()}


@case(index=(1,), reaches="result[0][1]")
def as_a_list(x):
    return x.sqrt()[None].tolist()  # sqrt


@case()
def through_an_operator_with_branches(x):
    return torch.cond(x[0] > 0, torch.sin, torch.cos, (x.sqrt(),))  # sqrt


@case(dtype="float64", index=(1,))
def from_numpy(x):
    data = np.sqrt(np.array([1.0, -1.0, 1.0, 1.0]))  # sqrt
    return torch.from_numpy(data) * x


@case(dtype="complex64")
def complex_numbers(x):
    return torch.view_as_real(torch.fft.fft(torch.log(x + 0j)))  # log


@case(dtype="bfloat16")
def in_inference_mode(x):
    with torch.inference_mode():
        return F.linear(x.bfloat16().sqrt(), torch.ones(2, 4).bfloat16()).softmax(0)  # sqrt


@case()
def compiled(x):
    return torch.compile(lambda v: v.sqrt() + 1, backend="eager")(x)  # sqrt


@pytest.mark.parametrize("name", case)
def test_blame(name):
    pytest.importorskip("torch.utils.checkpoint")
    case.check(name, numbers())


class Root(nn.Module):
    def forward(self, x):
        return x.sqrt()  # sqrt


def test_the_module_and_the_line():
    model = nn.Sequential(nn.Identity(), nn.Sequential(nn.Tanh(), Root()), nn.Linear(4, 2))
    culprit = first_nan_in_expression("net(x).sum()", {"net": model, "x": numbers()})
    assert (culprit.module, culprit.source, culprit.index) == ("net.1.1", "x.sqrt()", (1,))
    assert "net.1.1" in repr(culprit)
    assert blame(lambda x: model(x), numbers()).module == "model.1.1"


def test_a_weight_is_named_with_its_own_index():
    model = nn.Sequential(nn.Linear(4, 3))
    model[0].weight.data[2, 1] = math.nan
    culprit = first_nan_in_expression("model(x)", {"model": model, "x": torch.ones(5, 4)})
    assert (culprit.argument, culprit.index) == ("model.0.weight", (2, 1))
    assert (culprit.origin, culprit.module) == ("argument", "model.0")


def test_masks_and_unwritten_memory_are_no_fault():
    layer = nn.TransformerEncoderLayer(4, 2, 8, batch_first=True)
    mask = nn.Transformer.generate_square_subsequent_mask(3)

    def step(x):
        layer.mask = torch.full((3, 3), -math.inf).triu(1)
        layer.cache = torch.full((64,), math.nan).new_empty(64)
        layer.cache[:4] = x[0, 0]
        loss = layer(x, src_mask=mask).sum()
        loss.backward()
        return loss

    assert av.first_nan(step, torch.ones(1, 3, 4)) is None


def test_integers_that_no_nan_decided_are_no_fault():
    def choose(x):
        return x.log().isnan().sum(), torch.where(x >= 0, x.log(), -math.inf).argmax()

    assert av.first_nan(choose, numbers()) is None


def test_unwritten_memory_that_is_returned_is_named():
    torch.use_deterministic_algorithms(True)
    try:
        # This setting fills new memory with NaN.
        assert "never written" in av.first_nan(lambda: torch.empty(3) + 1).reason
    finally:
        torch.use_deterministic_algorithms(False)


def train(model, optimiser, x):
    optimiser.zero_grad()
    y = model(x)
    loss = (y[:, None] - y).pow(2).sum(-1).sqrt().mean()  # div
    loss.backward()
    optimiser.step()
    return loss.item()


@pytest.mark.parametrize("options", [{"foreach": False}, {"foreach": True}, {"fused": True}])
def test_a_training_step_ends_as_a_plain_one_does(options):
    def outcome(run, model):
        torch.manual_seed(0)
        found = run(train, model, torch.optim.Adam(model.parameters(), **options), torch.eye(3))
        return found, [*model.state_dict().values(), torch.get_rng_state()]

    model = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Dropout(), nn.Linear(4, 2))
    loss, expected = outcome(lambda f, *args: f(*args), copy.deepcopy(model))
    culprit, state = outcome(blame, model)
    assert math.isfinite(loss)
    assert culprit.reaches.startswith("model.")
    assert (culprit.backward, culprit.becomes_nan is not None) == (True, True)
    torch.testing.assert_close(state, expected, rtol=0, atol=0, equal_nan=True)


def test_random_operations_after_a_nan_draw_once():
    def noisy(x):
        y = torch.stack([x.sqrt(), (x - 1).log()])[None]  # sqrt
        return F.scaled_dot_product_attention(y, y, y, dropout_p=0.5), F.rrelu(y, training=True)

    states = []
    for run in (blame, lambda f, x: f(x)):
        torch.manual_seed(0)
        run(noisy, numbers())
        states.append(torch.get_rng_state())
    assert torch.equal(*states)


@pytest.mark.parametrize("foreach", [False, True])
def test_the_optimiser_can_be_at_fault(foreach):
    weight = nn.Parameter(torch.ones(2))
    weight.grad = torch.tensor([1.0, 0.0])
    optimiser = torch.optim.Adam([weight], eps=0, foreach=foreach)
    culprit = first_nan_in_expression("adam.step()", {"adam": optimiser})
    assert (culprit.primitive, culprit.index) == ("addcdiv", (1,))
    assert "0 / 0" in culprit.reason


def test_a_backward_pass_whose_forward_pass_ran_before():
    weight = torch.zeros(2, requires_grad=True)
    culprit = first_nan_in_expression("loss.backward()", {"loss": weight.sqrt().sum()})
    assert culprit.backward
    assert culprit.reaches.endswith(".grad[0]")


def test_running_statistics_are_state():
    norm = nn.BatchNorm1d(2)
    culprit = av.first_nan(lambda x: norm(x).shape, torch.tensor([[1.0, math.nan], [2.0, 3.0]]))
    assert (culprit.argument, culprit.index) == ("x", (0, 1))
    assert culprit.reaches == "norm.running_mean[1]"


def test_overflow_has_the_true_size():
    assert "9e+04" in blame(cast, numbers()).reason
    assert "9.8e+05" in blame(under_autocast, numbers()).reason
    assert "bfloat16 or float32" in blame(cast, numbers()).advice[0]


def test_a_tensor_without_values_is_not_called_finite():
    with pytest.raises(TypeError, match="cannot be checked"):
        av.first_nan(torch.log, torch.ones(2, device="meta"))


def test_an_error_is_shown_with_its_nan_or_else_raised():
    assert "RuntimeError: probability tensor" in repr(blame(refused_by_an_operator, numbers()))
    with pytest.raises(RuntimeError, match="size"):
        av.first_nan(lambda x: (x.sqrt(), x + torch.ones(3)), numbers())


def test_anomaly_mode_does_not_end_the_run():
    with warnings.catch_warnings(action="ignore"), torch.autograd.set_detect_anomaly(True):
        assert blame(where_trap, numbers())
        assert torch.is_anomaly_enabled()


def test_adam_in_half_precision():
    weight = nn.Parameter(torch.ones(2).half())
    weight.grad = torch.zeros(2).half()
    assert "eps" in av.first_nan(torch.optim.Adam([weight]).step).advice[0]


def test_keeps_no_tensor_alive():
    x = numbers()
    reference = weakref.ref(x)
    culprit = blame(masked_row_of_a_product, x)
    del x
    gc.collect()
    assert culprit
    assert reference() is None
