"""The comm, against a real kernel."""

import pytest

from arrayviz.jupyter.panel.protocol import VERSION
from tests.browser.panel import COMMS


@pytest.fixture
def client(kernel):
    kernel.run("%reset -f\n%reload_ext arrayviz")
    kernel.run("import numpy as np, jax, jax.numpy as jnp, weakref, arrayviz as av")
    kernel.open()
    kernel.ask("variables")
    yield kernel
    kernel.exchange("comm_close", {"comm_id": kernel.comm, "data": {}})
    assert kernel.run(f"print({COMMS})") == "0"


def test_looking_starts_no_back_end(client):
    client.run("x = np.ones(3)")
    assert client.ask("devices", start=False)["dormant"] == ["jax"]
    assert [each["name"] for each in client.ask("memory")["devices"]] == ["cpu"]
    assert client.ask("compute", expression="x + 1", device=None)["device"] == "cpu"
    # This raises once the back end has started.
    client.run(
        "jax.config.update('jax_num_cpu_devices', 8); jax.config.update('jax_num_cpu_devices', 9)"
    )
    client.run("jax.config.update('jax_num_cpu_devices', 8)")
    assert len(client.ask("devices", start=True)["devices"]) == 8


def test_what_each_cell_changed(client):
    assert client.changed_by("a = np.zeros(4); b = jnp.zeros(4); c = {'w': b}; n = 1") == [*"abc"]
    for code, changed in {
        "a.sum(), b + 1, c['w']": [],
        "a[0] = 1": ["a"],
        "np.add(a, 1, out=a);": ["a"],
        "def f(): a[0] = 2": [],
        "for _ in range(4): b = b + 1": ["b"],
        "def g(): c['v'] = b; a.resize((2, 2), refcheck=False)": [],
        "g()": ["a", "c"],
        "c = {}; a = None": ["-a", "-c"],
        "q = av.Quantity(jnp.ones(3), 'm')": ["q"],
        "q.value.delete()": ["q"],
        "del b": ["-b"],
        "%time d = np.ones(1)": ["d"],
    }.items():
        assert client.changed_by(code) == changed, code


def test_small_arrays_in_view_get_their_badges_with_the_report(client):
    client.run("a = np.zeros(4); b = jnp.zeros(4); large = np.zeros(2**22); view = a[1:]")
    client.ask("badges", paths=[], watch=["a", "b", "large", "gone"])
    client.run("view.fill(np.nan)")
    assert [(each["name"], each["badges"]["nan"]) for each in client.events[-1]["badges"]] == [
        ("a", 3)
    ]


def test_an_edit_that_keeps_the_statistics_is_reported(client):
    client.run("a = np.arange(4.0); view = a[:]")
    client.ask("badges", paths=[], watch=["a"])
    for code, edited in ("1", False), ("view[:2] = 1, 0", True), ("1", False):
        client.run(code)
        assert [each["edited"] for each in client.events[-1]["badges"]] == [edited]


def test_awkward_variables_are_listed_or_left_alone(client):
    client.run(
        "class Liar:\n    def __getattr__(self, name): raise RuntimeError\n"
        "liar = Liar(); loop = {'x': np.ones(2)}; loop['self'] = loop\n"
        "keys = {'k' * 300 + 'a' + 'k' * 300: np.zeros(1), 'k' * 601: np.ones(5)}\n"
        "key = jax.random.key(0); table = np.zeros(2, [('t', 'f8')]); table['t'][0] = np.nan\n"
        "shape = jax.ShapeDtypeStruct((2,), 'float32'); odd = {'\\ud800': np.ones(1)}"
    )
    rows = {row["name"]: row for row in client.ask("variables")["rows"]}
    assert [*rows] == ["loop", "keys", "key", "table", "shape", "odd"]
    assert (rows["key"]["note"], rows["key"]["viewable"]) == ("PRNG key", False)
    second = client.ask("children", path=["keys"], limit=9)["rows"][1]["name"]
    assert client.ask("frame", path=["keys", second])["layout"]["shape"] == [5]
    assert client.ask("frame", path=["loop", *[".self"] * 50, ".x"])["layout"]["shape"] == [2]
    assert client.ask("children", path=["odd"], limit=9)["rows"]
    badges = client.ask("badges", paths=[["table"], ["table", ".t"], ["gone"]], watch=[])["badges"]
    assert [each and each["nan"] for each in badges] == [1, 1, None]
    assert client.ask("memory")["devices"]
    client.run("loop['j'] = jnp.ones(2)")
    assert client.ask("compute", expression="loop['j'] + 1", device="cpu:2")["device"] == "cpu:2"


def test_malformed_and_oversized_requests_get_errors(client):
    client.run("x = np.zeros((2000, 2000), 'int8'); ran = []")
    for data in (None, [], {}, {"id": 1, "type": ["x"]}, {"id": 1, "type": "ping", "params": 3}):
        assert client.send(data)["content"]["data"]["error"]
    for kind, params, cause in [
        ("handler", {}, "Unknown type"),
        ("card", {}, "missing"),
        ("card", {"path": "x"}, "wrong type"),
        ("card", {"path": []}, "not defined"),
        ("card", {"path": ["x"] * 5000}, "too large"),
        ("card", {"path": ["ran.append(1)"]}, "not defined"),
        ("card", {"path": ["x", ".T"]}, "not defined"),
        ("card", {"path": ["ran"]}, "no array"),
        ("frame", {"path": ["x"], "cut": "ran.append(1)", "unit": ""}, "not an integer"),
        ("frame", {"path": ["x"], "cut": "", "unit": "m"}, "no unit"),
        ("compute", {"expression": "1+" * 10**6, "device": None}, "too large"),
        ("compute", {"expression": "x", "device": "gpu:9"}, "no device gpu:9"),
        ("compute", {"expression": "__import__('sys').exit()", "device": None}, "end the kernel"),
    ]:
        assert cause in client.ask(kind, **params)
    assert client.run("print(ran)") == "[]"


def test_another_version_is_turned_away(client):
    ours = client.comm
    closing = client.open(version=VERSION + 1)[-1]
    assert (closing["msg_type"], closing["content"]["data"]) == ("comm_close", {"version": VERSION})
    client.comm = ours


def test_a_tab_that_vanished_is_let_go(client):
    client.run("import arrayviz.jupyter.panel.server as s; s.PATIENCE_SECONDS = 0")
    ours = client.comm
    client.open()
    client.comm = ours
    for _ in range(20):
        client.run("pass")
        client.ask("ping")
    assert client.run(f"s.PATIENCE_SECONDS = 60; print({COMMS})") == "1"


def test_compute_runs_once_and_moves_nothing(client):
    client.run(
        "import time\ncalls = []; x = jnp.arange(4.0); same = x\n"
        "q = av.Quantity(x, 'm'); tree = {'a': [x]}\n"
        "def f(a): calls.append(1); time.sleep(0.2); return a\n"
        "@jax.jit\ndef slow_to_trace(a): time.sleep(0.3); return a + 1\n"
    )
    expression = "slow_to_trace(f(x := tree['a'][0])) * q"
    first, second = (client.ask("compute", expression=expression, device="cpu:3") for _ in "12")
    assert (first["error"], first["device"], first["pure"]) == (None, "cpu:3", False)
    assert first["compileSeconds"] >= 0.3 > second["compileSeconds"]
    assert first["runSeconds"] >= 0.2
    assert (
        client.run("print(len(calls), x is same, x.device, tree['a'][0].device)")
        == "2 True cpu:0 cpu:0"
    )
    assert (
        client.ask("compute", expression="jnp.ones(2).sum()", device="cpu:6")["device"] == "cpu:6"
    )
    assert client.ask("compute", expression="jnp.sin(x).mean()", device=None)["pure"]
    assert not client.ask("compute", expression="jax.vmap(f)(x)", device=None)["pure"]
    assert client.ask("compute", expression="1 / 0", device=None)["error"].startswith(
        "ZeroDivision"
    )


def test_compute_moves_sharded_arrays_keys_and_dataclasses(client):
    client.run(
        "from dataclasses import *; Box = make_dataclass('Box', ['w']); box = Box(jnp.ones(2))\n"
        "mesh = jax.make_mesh((8,), ('a',)); key = jax.random.key(0)\n"
        "x = jax.device_put(np.ones((8, 2), 'f4'), jax.NamedSharding(mesh, jax.P('a')))\n"
        "donating = jax.jit(lambda a: a + 1, donate_argnums=0)"
    )
    expression = "x.sum(0) + jax.random.normal(key, (2,)) + donating(box.w)"
    result = client.ask("compute", expression=expression, device="cpu:2")
    assert (result["error"], result["device"]) == (None, "cpu:2")
    assert client.ask("compute", expression="x * 2", device=None)["device"] == "cpu:0–7"
    assert client.run("print(box.w)") == "[1. 1.]"


def test_the_calculator_shares_variables_and_ans_with_cells(client):
    client.run("x = av.Quantity(jax.device_put(np.arange(3.0), jax.devices()[4]), 'km')")
    assert not client.ask("calculate", text="y = 2 x to m", steps=False)["failed"]
    [row] = client.events[-1]["rows"]
    assert (row["name"], row["unit"], row["device"]) == ("y", "m", "cpu:4")
    client.ask("calculate", text="max(y)", steps=False)
    assert client.run("%units z = ans to km\nprint(float(z.value))") == "4.0"
    shown = client.run("shown = %units --steps --digits 3 z / 3 s\nprint(shown._repr_html_())")
    assert client.ask("calculate", text="--digits 3 z / 3 s", steps=True)["html"] == shown

    assert client.ask("calculate", text="a = 1 m\nz = 1 m + 1 s", steps=False)["failed"]
    assert [row["name"] for row in client.events[-1]["rows"]] == ["a"]
    assert client.run("del shown; print(z.unit)") == "km"
    for text, cause in {"--digits x 1": "whole", "--stpes 1": "--steps", "--steps": "Give"}.items():
        assert cause in client.ask("calculate", text=text, steps=False)

    client.ask("calculate", text="3 x", steps=False)
    assert client.ask("memory")["devices"][4]["others"]["holders"][0]["name"] == "ans (%units)"
    client.ask("calculate", text="1", steps=False)


@pytest.mark.parametrize("make", ["jnp.ones((9, 9))", "np.ones((9, 9))"])
def test_no_array_is_kept_alive(client, make):
    client.run(f"import gc; gc.collect(); gc.disable(); x = {make}; box = [x]; r = weakref.ref(x)")
    view = {"path": ["x"], "cut": "1:"}
    client.ask("card", path=["box"])
    client.ask("badges", paths=[["x"]], watch=["x"])
    client.ask("frame", **view, windows=[[[0, 2, 1], [0, 3, 3]]], along=1)
    client.ask("frame", **view, unit="m")
    client.ask("find", **view, what="maximum")
    client.ask("memory")
    for expression in ("x", "jnp.sin(x) + 1", "x[99, 0, 0]", "nothing + x"):
        client.ask("compute", expression=expression, device="cpu:0")
        client.ask("jaxpr", expression=expression, inputs="")
    assert client.run("del x, box; print(r()); gc.enable()") == "None"
