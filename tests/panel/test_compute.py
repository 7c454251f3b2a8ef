"""What Compute does to the variables, and where its output goes, against a real kernel."""

import pytest

from tests.panel.client import new_kernel, until

SETUP = """%reset -f
import time, numpy as np, jax, jax.numpy as jnp, arrayviz as av
x = jnp.arange(4.0); a = np.array([3, 1, 2]); tree = {'w': x, 'a': a}; q = av.Quantity(x, 'm')
sharded = jax.device_put(np.ones(8), jax.NamedSharding(jax.make_mesh((8,), 'a'), jax.P('a')))
weak, key, masked = jnp.asarray(2.0), jax.random.key(0), np.ma.masked_equal([3, 1, 2], 1)
donating = jax.jit(lambda tree: jax.tree.map(lambda leaf: leaf + 1, tree), donate_argnums=0)
"""


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    with new_kernel(tmp_path_factory.mktemp("ipython")) as client:
        client.run("%load_ext arrayviz")
        client.open()
        yield client


@pytest.fixture
def client(kernel):
    kernel.run(SETUP)
    return kernel


def computed(client, expression, device=None):
    reply = client.ask("compute", expression=expression, device=device)
    assert isinstance(reply, dict) and reply["error"] is None, reply
    return reply


@pytest.mark.parametrize("device", [None, "cpu:0", "cpu:5"])
def test_variables_stay_as_they_are_on_every_device(client, device):
    client.run("huge = np.zeros(2**26)")
    for expression in (
        *("donating(x)", "donating(tree)", "donating(q)", "donating(sharded)", "x.delete()"),
        *("a.sort()", "tree['a'].fill(0)", "tree.clear()", "masked.fill(0)"),
        *("np.negative(a, a)", "a.max(out=a[:1].reshape(()))"),
    ):
        computed(client, expression, device)
    assert "read-only" in client.ask("compute", expression="huge.fill(1)", device=device)["error"]
    state = "x, a, len(tree), sharded.sum(), masked, huge[0]"
    assert client.run(f"print({state})") == "[0. 1. 2. 3.] [3 1 2] 2 8.0 [3 -- 2] 0.0"
    facts = "print(weak.weak_type, jax.random.key_data(key), tree['w'] is x, q.unit)"
    assert computed(client, facts, device)["printed"] == "True [0 0] True m\n"


@pytest.mark.parametrize("device", [None, "cpu:0", "cpu:5"])
def test_a_flax_module_keeps_its_state(client, device):
    pytest.importorskip("flax.nnx", exc_type=ImportError)
    client.run("from flax import nnx; norm = nnx.BatchNorm(4, rngs=nnx.Rngs(0))")
    computed(client, "norm(x[None] + 1)", device)
    assert client.run("print(norm.mean[...].any())") == "False"


def test_what_only_reads_is_not_copied(client):
    address = client.run("print(a.ctypes.data)")
    assert address in computed(client, "a.ctypes.data + 0 * int(a.sum())")["html"]
    assert address not in computed(client, "a.ctypes.data + (a.sort() or 0)")["html"]
    assert computed(client, "print(x.committed)")["printed"] == "False\n"


def test_a_plain_number_says_where_it_was_computed(client):
    assert computed(client, "float(x.sum())", "cpu:5")["device"] == "cpu:5"
    assert computed(client, "1 + 1", "cpu:5")["device"] == ""


def test_the_magic_runs_as_compute_does(client):
    client.run("far = jax.device_put(x, jax.devices()[2]) + 0; near = jax.device_put(x, x.device)")
    assert client.run("y = %on cpu:5 donating(far + near)\nprint(y.device, y)") == (
        "cpu:5 [1. 3. 5. 7.]"
    )
    assert client.run("%%on cpu:3\nprint(jnp.ones(1).device,\n {1})") == "cpu:3 {1}"
    assert "no device gpu:9" in client.start("%on gpu:9 x")()["evalue"]


def test_the_jaxpr_says_if_its_data_is_not_the_results(client):
    client.run("n = 2\ndef f(v): return v * n")
    for expression, cell, stale in [
        ("jnp.sin(x) * n", "unrelated = 1", False),
        ("jnp.sin(x) * n", "n = 3", True),
        ("jnp.sin(x)", "x = jnp.ones((2, 2), 'int8')", True),
        ("x[0, 0] * a", "a[0] = 9", True),
        ("f(x)", "n = 4", True),
        ("f(x)", None, False),
    ]:
        inputs = computed(client, expression)["inputs"]
        if cell:
            client.run(cell)
        assert client.ask("jaxpr", expression=expression, inputs=inputs)["stale"] is stale, cell
    client.ask("jaxpr", expression="(a.sort(), x + 1)", inputs="")
    assert client.run("print(a)") == "[9 1 2]"


def test_a_flood_of_output_is_cut_in_the_kernel(client):
    expression = "[print('x' * 999, flush=True) for _ in range(6000)] and print('end')"
    request = {"id": 1, "type": "compute", "params": {"expression": expression, "device": None}}
    messages = client.exchange("comm_msg", {"comm_id": client.comm, "data": request})
    assert sum(len(str(each["content"])) for each in messages) < 100_000
    result = client.ask("run")["run"]["result"]
    assert (result["cut"], result["printed"][-6:]) == (True, "x\nend\n")


def test_figures_and_displays_go_to_the_panel_and_not_to_a_later_cell(client):
    client.run("%matplotlib inline\nimport matplotlib.pyplot as plt")
    shown = computed(client, "display(x), display('<b>'), plt.plot(a)")["displays"]
    assert [each["type"] for each in shown] == ["text/html", "text/plain", "image/png"]
    later = client.exchange("execute_request", {"code": "pass", "silent": False})
    assert not any(each["msg_type"] == "display_data" for each in later)


def test_a_running_expression_is_known_to_a_new_panel_and_can_be_stopped(client):
    side = client.on_subshell()
    client.run(
        "big = jnp.ones((1500, 1500))\n"
        "slow = jax.jit(lambda m, n: jax.lax.fori_loop(0, n, lambda _, m: m @ m / 1500, m))\n"
        "slow(big, 0).block_until_ready()\n"
        "from arrayviz.jupyter.panel.stacks import stack_of; import threading\n"
        "class Spy(dict):\n    def items(self):\n"
        "        names = [each.f_code.co_name for each in stack_of(threading.main_thread())]\n"
        "        return [(name, a) for name in names if name in ('nap', '_timed', 'poll')]\n"
        "_spy = Spy()\ndef nap(): time.sleep(1000)"
    )
    for expression, within, error in [
        ("nap()", {".nap"}, "Stopped."),
        ("slow(big, 60)", {".poll", "._timed"}, "the compiled program runs on"),
    ]:
        params = {"expression": expression, "device": None}
        request = {"id": 1, "type": "compute", "params": params}
        client.post("comm_msg", {"comm_id": client.comm, "data": request})

        def has_begun(within=within):
            rows = side.ask("children", path=["_spy"], limit=9)["rows"]
            return within <= {row["name"] for row in rows}

        until(has_begun)
        assert side.ask("run")["run"] == {"type": "compute", "text": expression}
        client.manager.interrupt_kernel()
        assert error in until(lambda: side.ask("run")["run"].get("error"))
