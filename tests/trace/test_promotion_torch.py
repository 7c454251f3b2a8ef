"""Casts and hazards inside torch's functions and modules."""

import copy
import math

import pytest

import arrayviz as av

torch = pytest.importorskip("torch")
nn = torch.nn
HALF = torch.tensor([1.0, 2.0], dtype=torch.float16)


def inner(text, **names):
    trace = av.promotion(text, {"h": HALF, "torch": torch, **names})
    assert not trace.error, trace
    return [step for step in trace.steps if step.span or step.module]


def faults(text, **names):
    return [(step.source, each.kind) for step in inner(text, **names) for each in step.hazards]


def in_place(x):
    y = x.clone()
    y *= 60000
    return y


@pytest.mark.parametrize(
    ("f", "source", "kind"),
    [
        (lambda x: (x.float() * 1e5).half(), "(x.float() * 1e5).half()", "overflow"),
        (lambda x: (x * 60000).float(), "x * 60000", "overflow"),
        (lambda x: (x * 10).exp().isinf(), "(x * 10).exp()", "overflow"),
        (
            lambda x: x[None] * 200 @ (x[:, None] * 200),
            "x[None] * 200 @ (x[:, None] * 200)",
            "overflow",
        ),
        (lambda x: (x * 30000).sum(), "(x * 30000).sum()", "overflow"),
        (lambda x: (x.float() * 1e-9).to(x.dtype), "(x.float() * 1e-9).to(x.dtype)", "underflow"),
        (lambda x: 1 - x.byte(), "1 - x.byte()", "wrap-around"),
        (lambda x: x.char() + 1000, "x.char() + 1000", "wrap-around"),
        (lambda x: x + torch.tensor([2049, 1]), "x + torch.tensor([2049, 1])", "lost digits"),
        (lambda x: x * x.bfloat16(), "x * x.bfloat16()", "half precision widened"),
        (in_place, "y *= 60000", "overflow"),
    ],
)
@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
def test_a_hazard_is_shown_at_its_line(f, source, kind, mode):
    with mode():
        assert faults("f(h)", f=f) == [(source, kind)]


def test_explicit_and_implicit_casts():
    def f(x):
        y = x * torch.ones(2)
        return y.double()

    steps = [(step.source, step.dtype, step.reason) for step in inner("f(h)", f=f)]
    assert steps == [
        ("x * torch.ones(2)", "float32", "Implicit cast, for multiply."),
        ("y.double()", "float64", "Explicit cast."),
    ]


class Block(nn.Module):
    def __init__(self, size):
        super().__init__()
        self.linear = nn.Linear(2, 2)
        nn.init.constant_(self.linear.weight, size)

    def forward(self, x):
        return self.linear(x).float()


def test_autocast_in_a_module():
    model, x = nn.Sequential(Block(300), Block(300)), torch.ones(1, 2)
    with torch.autocast("cpu", torch.float16):
        steps = inner("net(x)", net=model, x=x)
        assert "Autocast" in av.promotion("x @ x.T", {"x": x}).steps[-1].reason
    assert [(step.module, step.source, step.reason) for step in steps[:2]] == [
        ("net.0.linear", "self.linear(x)", "Autocast, for addmm."),
        ("net.0", "self.linear(x).float()", "Explicit cast."),
    ]
    (fault,) = (step for step in steps if step.hazards)
    assert (fault.module, fault.hazards[0].kind) == ("net.1.linear", "overflow")


def test_a_module_of_torchs_own_is_opened():
    model = nn.Sequential(nn.Linear(2, 2))
    with torch.autocast("cpu", torch.bfloat16):
        trace = av.promotion("model(x)", {"model": model, "x": torch.ones(1, 2)})
    assert (trace.steps[0].module, trace.steps[0].dtype) == ("model.0", "bfloat16")
    assert "model.0" in repr(trace)
    with torch.autocast("cpu", torch.float16):
        steps = inner("(model(x).sum() * 6e4).backward()", model=model, x=torch.ones(2, 2))
    assert any(step.hazards and step.module == "model.0" for step in steps)


def test_the_backward_pass_has_the_forward_line():
    def step(x, scale):
        y = x.clone().requires_grad_().float()
        (y.sum() * scale).backward()

    for scale, kind in ((1e6, "overflow"), (1e-9, "underflow")):
        (fault,) = (each for each in inner("f(h, s)", f=step, s=scale) if each.hazards)
        assert (fault.source, fault.hazards[0].kind) == ("x.clone().requires_grad_().float()", kind)
        assert "backward" in fault.reason
    loss = HALF.clone().requires_grad_().float().sum() * 1e6
    assert av.promotion("loss.backward()", {"loss": loss}).hazards[0].kind == "overflow"


def test_masks_and_unwritten_memory_are_no_hazard():
    def attend(x):
        mask = torch.full((2, 2), -math.inf).triu(1).half()
        spare = torch.empty(4)
        spare[:2] = x
        return (x + mask).masked_fill(mask < 0, -math.inf).softmax(-1), spare.int()

    torch.use_deterministic_algorithms(True)
    try:
        # This setting fills new memory with NaN.
        assert not faults("f(h)", f=attend)
    finally:
        torch.use_deterministic_algorithms(False)


def test_the_model_and_the_generator_end_as_after_a_plain_call():
    model = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2), nn.Dropout())
    states = []
    for run in (lambda m: m(torch.eye(2)), lambda m: inner("m(torch.eye(2))", m=m)):
        torch.manual_seed(0)
        run(own := copy.deepcopy(model))
        states.append([*own.state_dict().values(), torch.get_rng_state()])
    torch.testing.assert_close(*states, rtol=0, atol=0)


def test_an_error_names_the_module():
    model = nn.Sequential(nn.Linear(4, 3), nn.Linear(5, 2))
    trace = av.promotion("model(x)", {"model": model, "x": torch.ones(2, 7, 4)})
    assert trace.steps[-1].module == "model.1"
    assert "x is f32[2,7,4]" in repr(trace)
    assert "input is f32[2,7,3]  self.weight is f32[2,5]" in repr(trace)


def test_a_shape_error_has_the_operands_that_calls_made():
    names = {"f": lambda x: x.relu() + x.sum(-1), "x": torch.ones(2, 7, 4)}
    expected = "add's operand 1 is f32[2,7,4]  add's operand 2 is f32[2,7]"
    assert expected in repr(av.promotion("f(x)", names))


def test_a_cast_in_every_layer_is_shown_once():
    model = nn.Sequential(*(Block(1) for _ in range(50)))
    with torch.autocast("cpu"):
        shown = repr(av.promotion("net(x)", {"net": model, "x": torch.ones(1, 2)}))
    assert shown.count("Autocast") == shown.count("in net.*.linear") == 1
    assert "left out" not in shown
