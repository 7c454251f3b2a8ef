"""What the Devices tab counts, and what Release frees, in a real kernel."""

import psutil
import pytest

MIB = 2**20


@pytest.fixture
def client(kernel):
    kernel.run("%reset -f\n%reload_ext arrayviz")
    kernel.run("import numpy as np, jax, jax.numpy as jnp, types, arrayviz as av; MIB = 2**20")
    kernel.open()
    yield kernel
    kernel.exchange("comm_close", {"comm_id": kernel.comm, "data": {}})


def held(client, device, group="variables"):
    """The total of a group on a device, and each of its holders."""
    found = {each["name"]: each for each in client.ask("memory")["devices"]}[device][group]
    return found["nbytes"], {each["name"]: each["nbytes"] for each in found["holders"]}


@pytest.mark.parametrize(
    ("make", "device"),
    [("jnp.ones((5000, 5000))", "cpu:0"), ("np.ones((5000, 5000), 'f4')", "cpu")],
)
@pytest.mark.parametrize("then", ["pass", "%reset -f out", "_ = 1"])
def test_release_makes_the_memory_of_the_process_fall(client, make, device, then):
    process = psutil.Process(int(client.run("import os; print(os.getpid())")))
    for cell in (f"big = {make}", "big", "del big", then):
        client.run(cell)
    assert held(client, device, "history")[0] == 10**8
    before = process.memory_info().rss
    released = client.ask("release")
    assert (released["freed"]["nbytes"], released["kept"]["nbytes"]) == (10**8, 0)
    assert before - process.memory_info().rss > 0.9 * 10**8
    assert client.ask("memory")["releasable"]["nbytes"] == 0


def test_release_leaves_other_results_and_variables(client):
    for cell in ("x = np.ones(9); _own = np.ones(3)", "'words'", "x", "{'a': x + 1}"):
        client.run(cell)
    assert client.ask("release")["freed"]["nbytes"] == 72
    assert client.run("print([type(v).__name__ for v in Out.values()], __ is x, repr(_))") == (
        "['str', 'ndarray'] True ''"
    )
    assert held(client, "cpu")[1] == {"x": 72, "_own": 24}
    client.run("42")
    assert client.run("print(_)") == "42"


def test_release_says_what_something_unseen_still_holds(client):
    client.run("types.kept = jnp.ones(10); types.kept")
    released = client.ask("release")
    assert (released["freed"]["nbytes"], released["kept"]["nbytes"]) == (0, 40)
    client.ask("memory")
    client.run("x = jnp.ones(1)")
    client.ask("memory")
    client.run("del x")
    assert held(client, "cpu:0", "others") == (40, {"float32 (10,)": 40})
    client.run("del types.kept")


def test_views_and_plain_objects_count_for_what_they_keep_alive(client):
    client.run(
        "import astropy.units as u, functools\n"
        "a = np.zeros(MIB, 'u1'); view = a[:2]; other = a[9:]; del a\n"
        "class Plain: pass\n"
        "class Slotted: __slots__ = ('w',)\n"
        "plain, slotted = Plain(), Slotted(); plain.me = plain; plain.shell = get_ipython()\n"
        "plain.d = [(np.zeros(100) * u.m)[:1]]; slotted.w = av.Quantity(np.zeros(10), 'm')\n"
        "bound = functools.partial(print, np.zeros(5)); masked = np.ma.array(np.ones(8), mask=1)\n"
        "boxed = np.empty(1, object); boxed[0] = np.zeros(2)\n"
        "seen = np.asarray(jnp.ones(1000))[:1]; wrapped = av.Quantity(jnp.ones(7), 'm')"
    )
    sizes = {"view": MIB, "other": MIB, "plain": 800, "slotted": 80, "bound": 40}
    sizes |= {"masked": 72, "boxed": 24}
    assert held(client, "cpu") == (sum(sizes.values()) - MIB, sizes)
    assert held(client, "cpu:0") == (4028, {"seen": 4000, "wrapped": 28})


def test_objects_that_lead_into_the_kernel_do_not_hide_the_history(client):
    client.run(
        "import logging, sys, ipywidgets, threading\n"
        "log, out, slider = logging.getLogger('x'), sys.stdout, ipywidgets.IntSlider()\n"
        "thread, hook, step = threading.current_thread(), sys.displayhook, jax.jit(lambda a: a)\n"
        "class Config: table = np.ones(3)"
    )
    client.run("step(jnp.ones(100))")
    assert held(client, "cpu:0", "history")[0] == 400
    assert held(client, "cpu") == (24, {"Config": 24})


def test_gradients_and_optimiser_state(client):
    pytest.importorskip("torch")
    client.run(
        "import torch\nmodel = torch.nn.Linear(100, 100, bias=False)\n"
        "adam = torch.optim.Adam(model.parameters())\n"
        "model(torch.ones(100)).sum().backward(); adam.step()\n"
        "data = np.zeros(1000, 'f4'); tail = torch.from_numpy(data[500:])\n"
        "lazy = torch.nn.LazyLinear(3); meta = torch.ones(9, device='meta')"
    )
    # Adam has two moments and a count of steps, and refers to the weights and their gradient.
    sizes = {"adam": 160_004, "model": 80_000, "data": 4000, "tail": 4000}
    assert held(client, "cpu") == (164_004, sizes)


def test_pinned_memory_and_mapped_files_are_not_the_devices(client, tmp_path):
    client.run(
        "to = jax.NamedSharding(jax.make_mesh((1,), ('a',)), jax.P(), memory_kind='pinned_host')\n"
        "pinned = jax.device_put(jnp.ones(1000), to)\n"
        f"mapped = np.memmap({str(tmp_path / 'file')!r}, 'u1', 'w+', shape=MIB)"
    )
    assert held(client, "cpu") == (4000, {"pinned": 4000})
    assert held(client, "cpu:0") == (0, {})
    assert held(client, "files") == (MIB, {"mapped": MIB})


def test_shards_count_once_and_every_holder_is_named(client):
    client.run(
        "mesh = jax.make_mesh((8,), ('a',))\n"
        "x = jax.device_put(np.ones(8000, 'f4'), jax.NamedSharding(mesh, jax.P('a'))); alias = x\n"
        "put = lambda n: jax.device_put(np.ones(n, 'f4'), jax.devices()[7])\n"
        "closure = (lambda kept: lambda: kept)(put(77))\n"
        "def fail(local): raise ValueError\n"
        "try: fail(put(11))\n"
        "except ValueError as error: import sys; sys.last_traceback = error.__traceback__"
    )
    client.ask("card", path=["x"])
    assert held(client, "cpu:7") == (4308, {"x": 4000, "alias": 4000, "closure": 308})
    assert held(client, "cpu:7", "others") == (44, {"the last traceback": 44})
    client.run("del sys.last_traceback")


def test_a_search_that_was_cut_short_says_so(client):
    client.run("many = [0] * 3_000_000 + [np.ones(1)]; x = np.ones(2)")
    assert not client.ask("memory")["complete"]
    assert held(client, "cpu")[1] == {"x": 16}
