"""Following a running cell, against a real kernel."""

import re

import pytest

from tests.panel.client import new_kernel, until

SETUP = """import gc, sys, time, weakref
import numpy as np, jax, jax.numpy as jnp, arrayviz as av
train = jax.jit(
    lambda tree: (jax.tree.map(lambda leaf: leaf + 1, tree), tree["w"].max() + 1), donate_argnums=0
)
def fresh(sharded=False):
    rows = jax.NamedSharding(jax.make_mesh((8,), ("a",)), jax.P("a")) if sharded else None
    return {name: jnp.zeros((256, 64), device=rows) + 0 for name in "wb"}
def addresses(tree):
    shards = [each for leaf in jax.tree.leaves(tree) for each in leaf.addressable_shards]
    return {each.data.unsafe_buffer_pointer() for each in shards}
"""
# With no budget to keep to, every part of a moment is read, however slow the machine is.
UNPACED = "import arrayviz.jupyter.panel.pace as pace; pace.BUDGET = 1e9\n"
# Even without arrayviz, XLA's CPU devices can deadlock in an all-reduce if a loop runs ahead.
IN_STEP = "\nloss.block_until_ready()"


@pytest.fixture(scope="module")
def comms(tmp_path_factory):
    with new_kernel(tmp_path_factory.mktemp("ipython")) as main:
        main.run("%load_ext arrayviz")
        main.open()
        yield main, main.on_subshell()


@pytest.fixture
def main(comms):
    assert comms[0].manager.is_alive()
    comms[0].run("%reset -f\n" + SETUP + UNPACED)
    for each in comms[0].ask("variables")["pins"]:
        comms[0].ask("unpin", path=each["path"])
    return comms[0]


@pytest.fixture
def side(comms):
    return comms[1]


def sample(*path):
    return "sample", {"path": list(path)}


def latest(history):
    return dict(
        zip(("age", "value", "low", "high", "nan", "inf"), history["points"][-1], strict=True)
    )


def ranges(side, *paths, count=8):
    """From `count` moments, the lowest and the highest value at each of `paths`."""
    for path in paths:
        side.ask("pin", path=path)
    for _ in range(count):
        found = until(lambda: all(parts := side.moment(*(sample(*p) for p in paths))) and parts)
        assert all(isinstance(each, dict) for each in found), found
        yield [latest(each)[end] for each in found for end in ("low", "high")]


LOOPS = {
    "the usual loop": "params, loss = train(params)",
    "assigned later": "new, loss = train(params)\ntime.sleep(0.01)\nparams = new",
    "with an inner loop between": (
        "new, loss = train(params)\nfor _ in range(3):\n    time.sleep(0.004)\nparams = new"
    ),
    "over several lines": "(params,\n loss) = train(\n    params)",
    "in a comprehension": "(params, loss), _ = [x and train(x) for x in [params, 0]]",
    "in a function": "advance()",
}


@pytest.mark.parametrize("body", LOOPS.values(), ids=LOOPS)
def test_a_donating_loop_is_read_between_its_steps(main, side, tmp_path, body):
    main.run("def advance():\n    global params, loss\n    params, loss = train(params)")
    with main.looping(body, tmp_path, "params, loss = train(fresh())"):
        steps = []
        for found in ranges(side, ["params"], ["loss"]):
            assert len(set(found)) == 1
            steps.append(found[0])
        assert steps == sorted(steps) and steps[0] < steps[-1]
        assert "deleted" not in side.ask("card", path=["params"])["html"]
        assert not any(
            row["note"] for row in side.ask("children", path=["params"], limit=9)["rows"]
        )
    assert main.run("print(sys.gettrace())") == "None"


@pytest.mark.parametrize("sharded", [False, True])
def test_no_donation_is_defeated(main, side, tmp_path, sharded):
    # A step that cannot donate writes to a new buffer.
    body = "params, loss = train(params)\nassert addresses(params) == first"
    body += IN_STEP * sharded
    before = f"params, loss = train(fresh({sharded})); first = addresses(params)"
    side.ask("pin", path=["params"])
    with main.looping(body, tmp_path, f"gc.disable(); {before}"):
        for turn in range(6):
            leaf = {"path": ["params", ".w"]}
            parts = [
                ("card", leaf),
                ("frame", leaf | {"windows": [[[0, 9, 1]] * 2]}),
                ("scan", leaf),
                sample("params"),
                ("rows", {"names": ["loss"]}),
            ]
            found = side.moment(*parts, pause=turn % 2 == 0)
            assert not any(isinstance(each, str) for each in found), found
            side.ask("resume")
            rows = {row["name"]: row for row in side.ask("variables")["rows"]}
            assert rows["params"]["device"] == ("cpu:0–7" if sharded else "cpu:0")
            assert side.ask("memory")["devices"]
    main.run("gc.enable()")


def test_a_step_of_over_a_second_is_waited_for(main, side, tmp_path):
    body = "params = (train(params)[0], time.sleep(1.3))[0]"
    with main.looping(body, tmp_path, "params, _ = train(fresh())"):
        [[low, high]] = ranges(side, ["params"], count=1)
        assert low == high


def test_what_was_donated_for_good_says_so(main, side, tmp_path):
    before = "start = fresh(); gone = start['w']; params, loss = train(start)"
    with main.looping("for _ in range(10**3):\n    params, loss = train(params)", tmp_path, before):
        rows = {row["name"]: row["note"] for row in side.ask("variables")["rows"]}
        assert (rows["gone"], rows["loss"]) == ("deleted", "")
        side.ask("pin", path=["start"])
        assert "donated or deleted" in side.moment(sample("start"))[0]


def test_arrays_edited_in_place_are_from_one_turn(main, side, tmp_path):
    with main.looping("a += 1; b += 1", tmp_path, "a, b = np.zeros((2, 500_000))"):
        assert all(len(set(found)) == 1 for found in ranges(side, ["a"], ["b"]))


def test_a_loop_on_one_line_and_in_a_magic_can_be_interrupted(main, side):
    main.run("params, loss = train(fresh())")
    for prefix in ("", "%%time\n", "%%capture\n"):
        finish = main.start(prefix + "while True: params, loss = train(params)")
        until(lambda: side.ask("variables")["running"])
        assert all(len(set(found)) == 1 for found in ranges(side, ["params"], ["loss"], count=3))
        main.manager.interrupt_kernel()
        finish()
        main.run("params, loss = train(fresh())")


def test_an_interrupt_reaches_a_cell_that_is_being_held(main, side, tmp_path):
    held, free = tmp_path / "held", tmp_path / "free"
    main.run(
        "import os\nclass Slow(dict):\n    def items(self):\n"
        f"        open({str(held)!r}, 'w').close()\n"
        f"        while not os.path.exists({str(free)!r}): time.sleep(0.01)\n"
        "        return super().items()\n_slow = Slow(x=np.ones(1))"
    )
    for cell in ("while True: time.sleep(0.01)", "[time.sleep(0.01) for _ in range(10**5)]"):
        finish = main.start(cell)
        until(lambda: side.ask("variables")["running"])
        request = {"id": 1, "type": "card", "params": {"path": ["_slow"]}}
        side.post("comm_msg", {"comm_id": side.comm, "data": request})
        until(held.exists)
        main.manager.interrupt_kernel()
        assert finish()["ename"] == "KeyboardInterrupt"
        free.touch()
        side.ask("ping")
        held.unlink(), free.unlink()


def test_rows_come_and_go_during_a_cell_and_its_report_has_them_all(main, side, tmp_path):
    main.run("old = np.ones(2); still = jnp.ones(2); step = 0; rate = 0.1")
    before = "new = jnp.ones(3); brief = np.ones(1); history = []; del old"
    with main.looping("step += 1; history[:] = [new]; time.sleep(0.01)", tmp_path, before):
        rows = "rows", {"names": ["still"]}
        [first] = side.moment(rows)
        assert ({"new", "brief"} <= {row["name"] for row in first["rows"]}, first["removed"]) == (
            True,
            ["old"],
        )
        counters = until(lambda: side.moment(rows)[0]["counters"])
        assert [each["name"] for each in counters] == ["step"]
        assert side.moment(rows)[0]["rows"] == []
        assert side.ask("search", text="history")["names"] == ["history"]
    assert main.changed_by("1") == []


def test_a_cell_with_no_loop_is_read_where_it_is(main, side, tmp_path):
    fifo = tmp_path / "fifo"
    finish = main.start(
        f"import os; x = np.arange(3.0); os.mkfifo('{fifo}'); open('{fifo}').read()"
    )
    until(fifo.exists)
    assert [row["name"] for row in side.moment(("rows", {"names": []}))[0]["rows"]] == ["x"]
    fifo.write_text("")
    assert finish()["status"] == "ok"


def test_a_pause_is_one_moment_for_everything(main, side, tmp_path):
    def means(*paths):
        cards = [side.ask("card", path=path) for path in paths]
        assert all(isinstance(each, dict) for each in cards), cards
        return [card["badges"]["digest"] for card in cards]

    main.run(
        "from collections import namedtuple; import astropy.units as u\n"
        "params, loss = train(fresh(True)); a = np.zeros(4) * u.km\n"
        "huge = np.broadcast_to(1.0, 2**26)\n"
        "box = namedtuple('Box', 'x y')([{(1, 2): a.value}], np.ma.masked_equal([1, 2], 1))"
    )
    with main.looping("params, loss = train(params); a += 1 * u.km" + IN_STEP, tmp_path):
        paths = [["params", ".w"], ["loss"], ["a"], ["box", ".x", "[0]", "[(1, 2)]"], ["box", ".y"]]
        side.ask("pin", path=["loss"])
        *cards, then = side.moment(
            *(("card", {"path": p}) for p in paths), sample("loss"), pause=True
        )
        # Pins go on recording.
        until(
            lambda: (
                (now := side.moment(sample("loss"))[0])
                and now["points"][-1][1] > then["points"][-1][1]
            )
        )
        assert means(*paths) == [card["badges"]["digest"] for card in cards]
        assert "cpu:0–7" in side.ask("children", path=["params"], limit=9)["rows"][0]["device"]
        assert re.search(r"\bkm\b", side.ask("card", path=["a"])["html"])
        assert "Box" in side.ask("card", path=["box"])["html"]
        assert "Resume to read it" in side.ask("card", path=["huge"])
        side.ask("resume")
        assert means(["loss"]) != [cards[1]["badges"]["digest"]]
        side.moment(pause=True)
    # The end of the cell ends the pause.
    assert side.ask("card", path=["loss"])["badges"]["value"] == main.run("print(int(loss))")


def test_a_pin_marks_the_first_nan_once_and_keeps_no_array(main, side, tmp_path):
    spoil = tmp_path / "spoil"
    body = f"tree = {{'w': jnp.array([3.0, np.nan if os.path.exists('{spoil}') else -4])}}; n = 0.5"
    side.ask("pin", path=["tree"]), side.ask("pin", path=["n"])
    with main.looping(body, tmp_path, body):
        tree, number = until(lambda: all(both := side.moment(sample("tree"), sample("n"))) and both)
        assert tree["points"][-1][1:] == [pytest.approx(5), -4, 3, 0, 0]
        assert (tree["firstNan"], tree["scalar"], number["scalar"]) == (None, False, True)
        spoil.touch()
        until(lambda: (found := side.moment(sample("tree"))[0]) and found["firstNan"])
        tree = until(lambda: side.moment(sample("tree"))[0])
        assert (tree["alarms"], latest(tree)["nan"]) == (1, 1)
        assert tree["firstNan"]["clean"] > tree["firstNan"]["seen"] > 0
    assert main.run("r = weakref.ref(tree['w']); del tree; print(r())") == "None"
    # A reloaded page finds the histories.
    assert [each["path"] for each in side.ask("variables")["pins"]] == [["tree"], ["n"]]


def test_dear_reads_back_off_and_cheap_ones_do_not(main, side, tmp_path):
    main.run(
        "pace.BUDGET = 0.02; reads = []\nclass Dear(dict):\n    def items(self):\n"
        "        reads.append(1); time.sleep(0.3); return super().items()\n"
        "_dear = Dear(x=np.ones(1)); cheap = 1.0"
    )
    side.ask("pin", path=["_dear"]), side.ask("pin", path=["cheap"])
    with main.looping("time.sleep(0.001)", tmp_path):
        assert all(side.moment(sample("_dear"), sample("cheap")))
        for _ in range(4):
            # On a busy machine, even the cheap one may have to wait a little.
            found = until(
                lambda: any(parts := side.moment(sample("_dear"), sample("cheap"))) and parts
            )
            assert list(map(bool, found)) == [False, True]
        assert all(side.moment(sample("_dear"), sample("cheap"), pause=True))


def test_a_loop_is_charged_for_the_time_that_its_device_idles(main, side, tmp_path):
    main.run(
        "pace.BUDGET = 0.02; x = jnp.ones((1200, 1200))\n"
        "slow = jax.jit(lambda x: jax.lax.fori_loop(0, 8, lambda _, x: x @ x / 1200, x))"
    )
    # The sleep stands for loading a batch, which waiting for the device keeps from overlapping.
    with main.looping("time.sleep(0.1); x = slow(x)", tmp_path):
        until(lambda: side.moment(("scan", {"path": ["x"]})) and side.wait > 2)


def test_one_long_computation_does_not_hold_the_cell(main, side, tmp_path):
    launch = "x = jnp.ones((2000, 2000)); "
    launch += "y = jax.jit(lambda x: jax.lax.fori_loop(0, 40, lambda _, x: x @ x / 2000, x))(x)"
    with main.looping("ready = float(y.is_ready()); time.sleep(0.01)", tmp_path, launch):
        side.ask("pin", path=["ready"])
        for _ in range(3):
            ready, scan = side.moment(sample("ready"), ("scan", {"path": ["y"]}))
            assert (scan, latest(ready)["value"]) == (None, 0)


def test_nothing_is_read_during_a_graph_capture(main, side, tmp_path):
    # There is no GPU here, so this stands in for the two functions of torch.cuda that are asked.
    main.run(
        "import types; capturing = False; x = np.zeros(1)\n"
        "real = sys.modules.get('torch.cuda'); sys.modules['torch.cuda'] = types.SimpleNamespace("
        "is_initialized=lambda: True, is_current_stream_capturing=lambda: capturing)"
    )
    body = "for capturing in (True, True, False, False):\n    x[0] = capturing; time.sleep(0.02)"
    with main.looping(body, tmp_path):
        assert all(found == [0, 0] for found in ranges(side, ["x"], count=12))
    main.run("del sys.modules['torch.cuda']")


def test_a_child_that_is_forked_while_the_cell_is_traced_runs_free(main, side, tmp_path):
    main.run(
        "import os, warnings; x = np.ones(2); warnings.simplefilter('ignore')\n"
        "def fork_once_traced():\n"
        "    if any(time.sleep(0.01) or sys.gettrace() for _ in range(20)):\n"
        "        if not (child := os.fork()):\n"
        "            os._exit((lambda: sys.gettrace() is not None)())\n"
        "        codes.append(os.waitpid(child, 0)[1])\ncodes = []"
    )
    with main.looping("fork_once_traced()", tmp_path):
        list(ranges(side, ["x"], count=3))
    assert main.run("print(set(codes))") == "{0}"


def test_a_debuggers_trace_function_is_left_alone(main, side, tmp_path):
    before = "x = np.ones(2); mine = lambda *_: None; sys.settrace(mine)"
    with main.looping("assert sys.gettrace() is mine; time.sleep(0.01)", tmp_path, before):
        assert list(ranges(side, ["x"], count=1)) == [[1, 1]]
    main.run("sys.settrace(None)")
