"""The panel's requests, for every library."""

import json
import subprocess
import sys

import numpy as np
import pytest

import arrayviz as av
from arrayviz.arrays.source import source_of
from arrayviz.jupyter.panel.protocol import Refusal
from arrayviz.jupyter.panel.requests import Requests
from tests.arrays.truth import normal, planted
from tests.backends.libraries import GPU_LIBRARIES, LIBRARIES, needs

VALUES = planted(normal((4, 6, 7)), ((3, 2, 1), np.nan))
ON_GPU = [pytest.param(name, marks=pytest.mark.gpu) for name in GPU_LIBRARIES]
WITH_DEVICES = [name for name in LIBRARIES if name.startswith(("jax", "torch", "dpnp", "mxnet-np"))]


class Panel:
    """Has each type of request as a method."""

    def __init__(self, shell):
        self.requests = Requests(shell, lambda event: None)

    def __getattr__(self, name):
        return self.requests.handler(name, on_main_shell=True)


@pytest.fixture
def panel(shell):
    return Panel(shell)


@pytest.fixture
def names(shell):
    """The kernel's variables. `keep(...)` in an expression leaves its arguments in `kept`."""
    kept = []
    shell.user_ns["keep"] = lambda *values: kept.extend(values) or values[0]
    shell.user_ns["kept"] = lambda: kept
    return shell.user_ns


def put(library, values=VALUES):
    return (LIBRARIES | GPU_LIBRARIES)[library](values)


def device_of(array):
    return source_of(array).summary.placement.devices[0]


def computed(panel, expression, device):
    reply = panel.compute(expression, device)
    assert reply["error"] is None
    return reply


@pytest.mark.parametrize("library", [*LIBRARIES, *ON_GPU])
def test_rows_cards_and_windows(panel, names, library):
    names["x"] = x = put(library)
    names["tree"] = {"w": x}
    row, tree = panel.variables()["rows"]
    dtype = "sparse float32" if library == "torch-sparse" else "float32"
    assert (row["shape"], row["dtype"], row["viewable"]) == ("(4, 6, 7)", dtype, True)
    assert row["device"] == tree["device"] == ", ".join(av.inspect(x).placement.devices)
    assert panel.children(["tree"], 9)["rows"] == [row | {"name": ".w"}]
    # Dask computes nothing for a row or a card.
    nan = int(not source_of(x).lazy)
    assert [each["nan"] for each in panel.badges([["x"], ["tree"]], [])["badges"]] == [nan] * 2
    card = panel.card(["x"])
    assert ("(4, 6, 7)" in card["html"], card["badges"]["nan"]) == (True, nan)

    view = {"path": ["tree", ".w"], "cut": "1:, ::-1"}
    frame = panel.frame(**view, windows=[[[2, 1, 1], [1, 5, 1], [1, 3, 2]]])
    layout, [window] = frame.result["layout"], frame.result["windows"]
    assert layout["shape"] == (3, 6, 7)
    found = np.frombuffer(frame.buffers[0], window["kind"]).reshape(5, 3)
    np.testing.assert_array_equal(found, VALUES[3, 4::-1, 1::2])
    bad = panel.find(**view, what="bad")
    assert tuple(bad["index"]) == (2, 3, 1)
    json.dumps([row, card, layout, bad, panel.devices(False), panel.memory()], allow_nan=False)


@pytest.mark.parametrize("library", [*WITH_DEVICES, *ON_GPU])
def test_devices_are_listed_once_there_is_an_array_and_named_as_in_cards(panel, names, library):
    x = put(library)
    assert panel.devices(False)["devices"] == []
    names["x"], names["alias"] = x, x
    listed = {each["name"]: each["libraries"] for each in panel.devices(False)["devices"]}
    assert listed[device_of(x)] == [library.partition("-")[0]]
    memory = {each["name"]: each for each in panel.memory()["devices"]}
    placement = av.inspect(x).placement
    holder = "cpu" if placement.is_in_host_memory else device_of(x)
    assert memory.keys() == {*listed, holder}
    assert memory[holder]["variables"]["nbytes"] == placement.nbytes
    for device in listed:
        assert computed(panel, "x + x", device)["device"] == device
    assert names["x"] is x


@pytest.mark.parametrize("library", ["jax", "torch", "dpnp-device", *ON_GPU])
def test_quantities_move(panel, names, library):
    names["q"] = av.Quantity(put(library), "km").to("m")
    home = device_of(names["q"])
    for device in [each["name"] for each in panel.devices(False)["devices"]][-2:]:
        assert computed(panel, "keep(q * 2)", device)["device"] == device
        found = names["kept"]().pop().to_astropy().to_value("m")
        np.testing.assert_allclose(found, VALUES * 2000, rtol=1e-6)
    assert device_of(names["q"]) == home


@pytest.mark.parametrize("library", ["torch", pytest.param("torch-gpu", marks=pytest.mark.gpu)])
def test_torch_graphs_are_left_alone(panel, names, library):
    torch = needs("torch")
    weight = put(library, np.ones((2, 3), "float32")).requires_grad_()
    model = torch.nn.Linear(3, 1).to(weight.device)
    hidden = weight.exp()
    model.last = model(hidden)
    names.update(hidden=hidden, model=model, bias=model.bias, q=av.Quantity(hidden, "m"))
    names["p"] = needs("pint").Quantity(hidden, "m")
    loss = "model(hidden).sum() + q.value.sum() + p.magnitude.sum()"
    computed(panel, f"keep(({loss}).backward(), hidden.grad, bias.grad)", "cpu")
    _, gradient, of_bias = names["kept"]()
    torch.testing.assert_close(gradient, model.weight.detach().cpu().expand(2, 3) + 2)
    assert of_bias.tolist() == [2]
    assert (weight.grad, model.weight.grad, model.bias.grad) == (None, None, None)
    # This raises if the graph's buffers have been freed.
    hidden.sum().backward()
    torch.testing.assert_close(weight.grad, hidden.detach())
    names["weight"] = weight
    computed(panel, "keep(weight.sum().backward(), weight.grad)", "cpu")
    torch.testing.assert_close(names["kept"]()[-1], hidden.detach().cpu() + 1)
    torch.testing.assert_close(weight.grad, hidden.detach())


@pytest.mark.parametrize("device", [None, "cpu"])
def test_torch_variables_stay_as_they_are_and_are_not_offered_to_jax(panel, names, device):
    torch = needs("torch")
    names.update(t=torch.ones(2, 3), norm=torch.nn.BatchNorm1d(3))
    assert not computed(panel, "norm(t.mul_(5))", device)["traceable"]
    assert (names["t"].sum(), names["norm"].running_mean.sum()) == (6, 0)


def test_a_paused_model_keeps_its_weights_and_gradients(panel, names):
    from arrayviz.jupyter.panel.paused_step import PausedStep

    torch = needs("torch")
    names["model"] = model = torch.nn.Sequential(torch.nn.Linear(3, 2))
    model(torch.ones(3)).sum().backward()
    before, paused = av.inspect(model[0].weight), PausedStep(names, [["model"]])
    model[0].weight.data.fill_(torch.nan), model[0].weight.grad.fill_(torch.nan)
    after = av.inspect(paused.at(["model", ".0", ".weight"]))
    assert (after.stats, after.gradient.stats) == (before.stats, before.gradient.stats)


def test_a_device_moves_only_the_arrays_of_its_libraries(panel, names):
    names.update(t=put("torch"), j=put("jax"), ghost=needs("torch").empty(2, device="meta"))
    computed(panel, "keep(j, t, ghost)", "cpu:3")
    computed(panel, "keep(j, t, ghost)", "cpu")
    moved, t, _, j, _, ghost = names["kept"]()
    assert device_of(moved) == "cpu:3"
    assert (device_of(t), device_of(j), ghost is names["ghost"]) == ("cpu", "cpu:0", True)
    with pytest.raises(Refusal, match="no device meta"):
        panel.compute("t", "meta")


def test_dpnp_arrays_of_two_queues_meet_on_the_chosen_device(panel, names):
    dpnp, dpctl = needs("dpnp"), needs("dpctl")
    queues = [dpctl.SyclQueue(), dpctl.SyclQueue()]
    a, b = (dpnp.ones(3, dtype="f4", sycl_queue=each, usm_type="shared") for each in queues)
    names.update(a=a, b=b, qa=av.Quantity(a, "m"), qb=av.Quantity(b, "km"))
    assert panel.compute("a + b", None)["error"]
    computed(panel, "keep(a + b, (qa + qb).value)", device_of(a))
    plain, in_metres = names["kept"]()
    assert (plain.tolist(), plain.usm_type, in_metres.tolist()) == ([2] * 3, "shared", [1001] * 3)
    assert [a.sycl_queue, b.sycl_queue] == queues


def test_mxnet_contexts_and_gradients(panel, names):
    mx = needs("mxnet")
    a, b = mx.nd.ones(3), mx.nd.ones(3, ctx=mx.cpu(1))
    a.attach_grad()
    with mx.autograd.record():
        square = a * a
    names.update(mx=mx, square=square, b=b, sparse=mx.nd.eye(3).tostype("csr"))
    computed(panel, "keep(square + b + mx.nd.ones(3), sparse)", "cpu(1)")
    total, sparse = names["kept"]()
    assert (total.ctx, total.asnumpy().tolist()) == (mx.cpu(1), [3] * 3)
    assert (sparse.ctx, sparse.stype, sparse.asnumpy().trace()) == (mx.cpu(1), "csr", 3)
    names["pinned"] = put("mxnet-nd-pinned")
    assert computed(panel, "pinned", "cpu(1)")["device"] == "cpu(1)"
    assert [each["name"] for each in panel.memory()["devices"]] == [
        "cpu(0)",
        "cpu(1)",
        "cpu",
    ]
    square.backward()
    assert (a.grad.asnumpy().tolist(), square.ctx) == ([2] * 3, mx.cpu())
    names.update(a=a, n=put("mxnet-np"))
    names["n"].attach_grad()
    assert computed(panel, "keep(n.grad, a.grad)", "cpu(1)")["device"] == "cpu(1)"
    assert names["kept"]()[-1].asnumpy().tolist() == [2] * 3


def test_mxnet_is_waited_for(panel, names):
    # MXNet finds the bad scale only when the operation runs.
    names.update(mx=needs("mxnet"), x=put("mxnet-nd-pinned"))
    reply = panel.compute("mx.nd.random.normal(0, -1, (2,))", None)
    assert "scale parameter" in reply["error"]


LOOK = """
import jax, torch
from IPython.core.interactiveshell import InteractiveShell
from arrayviz.jupyter.panel.requests import Requests

shell = InteractiveShell()
shell.user_ns["x"] = torch.ones(3)
requests = Requests(shell, lambda event: None)
ask = lambda name, **params: requests.answer(name, params, True).result
ask("variables"), ask("card", path=["x"]), ask("memory")
ask("moment", parts=[{"type": "scan", "params": {"path": ["x"]}}], pause=True)
assert ask("devices", start=False)["dormant"] == ["jax"]
assert ask("compute", expression="x.add_(1)", device="cpu")["device"] == "cpu"
assert not torch.cuda.is_initialized()
# This raises once JAX's back end has started.
jax.config.update("jax_num_cpu_devices", 3)
"""


def test_torch_on_the_host_starts_neither_cuda_nor_jax(tmp_path, monkeypatch):
    needs("torch"), needs("jax")
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    subprocess.run([sys.executable, "-c", LOOK], check=True, timeout=120)
