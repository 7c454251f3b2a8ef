import gc
import html
import logging
import random
import re
import tracemalloc
import warnings
import weakref

import jax
import numpy as np
import pytest

import arrayviz as av
from arrayviz.jupyter import formatter
from arrayviz.trace.history.records import History, Offer

SETUP = """
import collections, dataclasses, functools, math, types, typing
import astropy.units as u, jax, jax.numpy as jnp, numpy as np, arrayviz as av
x, w, i8 = jnp.ones((4, 6), "bfloat16"), jnp.ones((6, 4)), jnp.ones(4, "int8")
a, h, n8 = np.ones((20, 30)), np.ones((20, 30), "float16"), np.ones(30, "int8")
ran = []
"""
TORCH = "import torch; t = torch.ones(20, 30); th, t8 = t.half(), t.char()"


class Output:
    """What a cell displayed last."""

    def __init__(self, record, bundle):
        self.record, self.html, self.text = record, bundle["text/html"], bundle["text/plain"]
        self.words = html.unescape(re.sub("<[^>]+>", "", self.html))
        self.steps = getattr(record, "steps", ())
        self.hazards = [hazard.kind for step in self.steps for hazard in step.hazards]


@pytest.fixture
def run(shell, monkeypatch):
    records, outputs = [], []

    def noted(*args, original=formatter.with_history):
        records.append(original(*args))
        return records[-1]

    def write(bundle, metadata=None):
        outputs.append(Output(records.pop() if records else None, bundle))

    def run(cell):
        outputs.clear()
        shell.run_cell(cell).raise_error()
        return outputs[-1] if outputs else None

    run.outputs = outputs
    monkeypatch.setattr(formatter, "with_history", noted)
    monkeypatch.setattr(shell.displayhook, "write_format_data", write)
    monkeypatch.setattr(shell.displayhook, "update_user_ns", lambda result: None)
    monkeypatch.setattr(shell, "config", shell.config.copy())
    shell.run_line_magic("config", "ArrayViz.pictures = False")
    run(SETUP)
    return run


def test_a_widened_bfloat16_shows_its_badge_steps_and_jaxpr(run):
    for cell in ("x * np.float32(2)", "y = (x  # scale\n * np.float32(2))\ny", "y: int = x * k\ny"):
        output = run(f"k = np.float32(2)\n{cell}")
        assert "half precision widened" in output.text.splitlines()[0]
        assert "dtype steps" in output.words and "is not weak" in output.words
        assert "v1: f32[4,6] = convert_element_type x" in output.words
        assert "<details open" not in output.html


def test_a_jaxpr_has_units_and_the_text_of_each_step(run):
    run("q, s = av.Quantity(w, 'km'), av.Quantity(w, 's')")
    output = run("(q / s).to('m/s').astype('float16')")
    assert [step.unit for step in output.steps] == ["km / s", "m / s", "m / s"]
    assert "(q: f32[6,4] km, s: f32[6,4] s) → f16[6,4] m / s" in output.words
    equations = [(each.source, each.unit, each.role) for each in output.record.program.equations]
    assert equations[:2] == [
        ("q / s", "km / s", None),
        ("(q / s).to('m/s')", "m / s", "unit conversion"),
    ]


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")
def test_hazards_that_need_no_values(run):
    cases = {
        "i8 + 1000": ["wrap-around"],
        "x.astype('float64')": ["narrowed"],
        "jnp.asarray(a)": ["narrowed"],
        "jnp.asarray(np.array([2**40 + 1]))": ["wrap-around"],
        "h * np.sqrt(2)": ["half precision widened"],
        "h + 1e-10": ["underflow"],
        "np.where(a > 0, h, -1e9)": ["overflow"],
        "n8 + 1.0 + h": ["depends on order"],
        "x * float(np.sqrt(2))": [],
        "jnp.asarray(a, 'float32')": [],
        # These would be a stand-in's zeros, or the values of the arrays.
        "h + a.max()": ["half precision widened"],
        "n8 * 100 * 100": [],
        "i8**200": [],
        "(h * 300) ** 2": [],
    }
    outputs = {cell: run(cell) for cell in cases}
    assert all(type(each.record) is History for each in outputs.values())
    assert {cell: each.hazards for cell, each in outputs.items()} == cases
    assert "%promote checks the values" in outputs["n8 * 100 * 100"].words


def facts(steps):
    on_arrays = (each for each in steps if each.result and each.result.library != "python")
    return [(each.source, each.dtype, each.result.shape, each.reason) for each in on_arrays]


def test_steps_are_those_of_a_real_evaluation(run, shell):
    run("""
rows, km = np.arange(7), a * u.km
Layer = collections.namedtuple("Layer", "w")
model = types.SimpleNamespace(layers=[Layer(w)], scales={"a": 2})
""")
    for cell in (
        "jnp.tanh(x @ model.layers[-1].w).sum(axis=0) / math.sqrt(x.shape[1])",
        "x.at[0, 1:].set(model.scales['a']).reshape(*x.shape, 1)",
        "jnp.linalg.qr(w).R + jnp.split(w, [4])[0]",
        "w * np.sqrt(a[:6, :4]).max()",
        "np.concatenate([a, h], axis=1).ravel()[::7]",
        "np.stack([n8, n8, n8, n8, n8], 1).T @ h.T",
        "np.diff(a[rows]).astype(np.int32).cumsum(0)",
        "np.linalg.inv(a @ a.T + np.eye(20))",
        "(km / (2 * u.s)).to('m/s').mean(0)",
    ):
        assert facts(run(cell).steps) == facts(av.promotion(cell, shell.user_ns).steps)


def random_expression(rng, leaves, forms, depth=2):
    if not depth:
        return rng.choice(leaves)
    parts = [random_expression(rng, leaves, forms, depth - 1) for _ in range(2)]
    return rng.choice(forms).format(*parts)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_random_expressions_agree_with_a_real_evaluation(run, shell, library):
    leaves, forms = ["a", "h", "n8"], ["np.maximum({}, {})", "np.sqrt({})", "{}.astype('f4')"]
    if library == "torch":
        pytest.importorskip("torch")
        run(TORCH)
        leaves, forms = ["t", "th", "t8"], ["torch.maximum({}, {})", "{}.sqrt()", "{}.double()"]
    forms += ["({} + {})", "({} / {})", "({} * 2.5)", "({} * {}.sum())", "{}[..., :1]", "{}[None]"]
    rng = random.Random(0)
    for _ in range(40):
        cell = random_expression(rng, leaves, forms)
        assert facts(run(cell).steps) == facts(av.promotion(cell, shell.user_ns).steps)


def test_a_sharded_array(run):
    run("mesh = jax.make_mesh((2,), ('rows',), devices=jax.devices()[:2])")
    output = run("split = jax.device_put(w, jax.NamedSharding(mesh, jax.P('rows')))\nsplit")
    assert "device_put w" in output.words
    assert run("(split * 2).sum(1)").steps[-1].result.shape == (6,)


def test_torch(run):
    torch = pytest.importorskip("torch")
    run(f"{TORCH}; layer = torch.nn.Linear(30, 8)")
    state = torch.get_rng_state()
    assert run("t8 + 1000").hazards == ["wrap-around"]
    # torch multiplies in float32, so this is right for small values.
    assert run("(th / 100) * 1e5").hazards == []
    output = run("torch.relu(t @ layer.weight.T).to('cpu', torch.bfloat16).flatten()")
    assert output.steps[-1].dtype == "bfloat16" and "jaxpr" not in output.words
    assert torch.equal(state, torch.get_rng_state())
    for cell in ("layer(t)", "t.add_(1)", "t + torch.rand(30)", "torch.add(t, 1, out=t)"):
        assert type(run(cell).record) is Offer
    assert run("t[0, 0]").text.startswith("3")


def test_none_of_the_users_code_runs_again(run, shell):
    run("""
def note(value=2.0):
    ran.append(1)
    return value
class Mine:
    scale = property(lambda self: note())
    __getitem__ = __getattr__ = __call__ = __rmul__ = __mul__ = lambda self, other: note(a)
    __array_ufunc__ = None
class Sub(np.ndarray):
    def __mul__(self, other): return note(a)
class Table(dict):
    def __getitem__(self, key): return note()
class Number(float):
    def __rmul__(self, other): return note(other)
    __array_ufunc__ = None
class Pair(typing.NamedTuple):
    first: float
    def __getitem__(self, index): return note()
mine, sub, table, number, pair = Mine(), a.view(Sub), Table(k=1.0), Number(2), Pair(1.0)
posing = functools.wraps(jnp.sqrt)(lambda x: note(x))
ufunc, numbers = np.frompyfunc(note, 1, 1), (note() for _ in range(9))
""")
    for cell in (
        *("note(a)", "a * note()", "a * mine.scale", "a * mine[0]", "a * mine.other", "mine(a)"),
        *("mine * a", "a * mine", "sub * 2", "a * table['k']", "a * number", "a * pair[0]"),
        *("posing(x)", "ufunc(n8[:1]).astype(float)", "a * next(numbers)", "a * (k := note())"),
        *("a * [note() for _ in 'a'][0]", "np.apply_along_axis(note, 0, n8)"),
        *("jax.vmap(note)(x)", "jax.lax.map(lambda row: note(row), w)"),
    ):
        output = run(f"ran.clear()\n{cell}")
        assert (cell, shell.user_ns["ran"], type(output.record)) == (cell, [1], Offer)
        assert "%promote" in output.text.splitlines()[-1] and "dtype steps" not in output.words


def test_no_state_changes(run, shell):
    run("rng, twin = np.random.default_rng(0), np.random.default_rng(0)")
    run("np.add(a, 1, a)")
    run("a * rng.random()")
    names = shell.user_ns
    assert names["rng"].random() == names["twin"].random(2)[1]
    assert (names["a"] == 2).all()


def test_a_rebound_name_is_not_used(run):
    for cell in ("x = x * np.float32(2)\nx", "a *= 2\na", "y = h * 2\nh = a\ny"):
        output = run(cell)
        assert type(output.record) is Offer and "No steps" in output.text


def test_what_was_not_computed_from_arrays_has_a_plain_card(run):
    run("params = {'w': w}; y = x * 2")
    for cell in ("y", "params['w']", "np.ones(3)", "np.random.rand(3)", "%time x * 2", "z = x\nz"):
        assert not re.search("%promote|steps", run(cell).words)


def test_only_the_output_itself_has_a_history(run, shell):
    shell.push({"bundles": [], "format": shell.display_formatter.format})
    assert run("bundles.append(format(x)[0])\nx * 2").steps
    assert "steps" not in shell.user_ns["bundles"][0]["text/html"]


def test_other_choices_of_what_is_displayed(run, shell, monkeypatch):
    monkeypatch.setattr(shell, "ast_node_interactivity", "all")
    run("a * 2; h * 2\ny = a * 3\ny")
    assert [each.steps[-1].source for each in run.outputs] == ["a * 2", "h * 2", "a * 3"]
    monkeypatch.setattr(shell, "ast_node_interactivity", "last_expr_or_assign")
    assert run("y = a * 4").steps[-1].source == "a * 4"


def test_a_jitted_function_shows_its_cached_trace(run, shell):
    run("""
@jax.jit
def scaled(params, x):
    ran.append(1)
    return x * np.float32(2) + params["b"]
""")
    for _ in range(2):
        output = run("scaled({'b': 1.0}, x).block_until_ready()")
        assert output.hazards == ["half precision widened"]
        assert (output.steps[0].source, output.steps[0].line) == ("x * np.float32(2)", 4)
        assert "jit[scaled]" in output.words and shell.user_ns["ran"] == [1]
    with jax.disable_jit():
        assert type(run("scaled({'b': 1.0}, x)").record) is Offer
    assert shell.user_ns["ran"] == [1, 1]


def test_a_jitted_function_is_never_traced_again(run, shell):
    run("f = jax.jit(lambda x: ran.append(1) or x + 1)")
    run("""
@jax.tree_util.register_dataclass
@dataclasses.dataclass
class Box:
    inside: object
    def __post_init__(self): ran.append(2)
boxed = jax.jit(lambda x: [x + 1, Box(x)])
""")
    run("boxed(x); ran.clear()")
    assert type(run("boxed(x)[0]").record) is Offer
    assert shell.user_ns["ran"] == [2]
    # The cache is emptied between the call and its card.
    original = shell.displayhook.compute_format_data
    shell.displayhook.compute_format_data = lambda y: shell.ev("f.clear_cache()") or original(y)
    try:
        assert type(run("f(x)").record) is Offer
    finally:
        shell.displayhook.compute_format_data = original
    assert shell.user_ns["ran"] == [2, 1]


def test_a_cell_that_is_run_again_follows_its_values_and_settings(run):
    assert run("k = 100\ni8 + k").hazards == []
    assert run("k = 1000\ni8 + k").hazards == ["wrap-around"]
    assert run("jnp.asarray(n8 + 1.0).astype('float32')").hazards == ["narrowed"]
    with jax.enable_x64():
        assert run("jnp.asarray(n8 + 1.0).astype('float32')").hazards == []
    assert run("(h + n8).astype('f4')").steps[0].dtype == "float16"
    assert run("h = a\n(h + n8).astype('f4')").steps[0].dtype == "float64"


def test_steps_that_disagree_with_the_result_are_not_shown(run, shell):
    assert type(run("np.emath.sqrt(-a)").record) is Offer
    assert type(run("a[a > 0]").record) is Offer
    assert type(run("a[: a.argmax() + 2]").record) is Offer
    run("""
import ast
class Floats(ast.NodeTransformer):
    def visit_Constant(self, node): return ast.Constant(float(node.value))
get_ipython().ast_transformers.append(Floats())
""")
    try:
        assert type(run("n8 + 1").record) is Offer
    finally:
        shell.ast_transformers.pop()


def test_no_array_is_kept_alive(run, shell):
    run("f = jax.jit(lambda x: x + 1)")
    gc.disable()
    try:
        for cell in ("b * c", "f(b)", "np.sqrt(c)", "b[b > 0]", "np.exp(b)", "(lambda: b)() * 2"):
            run("b, c = jnp.ones(3) * 2, np.ones(3)")
            references = [weakref.ref(shell.user_ns[name]) for name in "bc"]
            run(cell)
            run("del b, c")
            alive = [each() is not None for each in references]
            assert (cell, alive) == (cell, [False, False])
    finally:
        gc.enable()


def test_nothing_is_logged_or_warned(run, caplog):
    run("w * 3 + w")
    with jax.log_compiles(), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        with caplog.at_level(logging.WARNING):
            assert run("w * 4 + w").steps and run("np.log(a / a.sum())").steps
    assert not caught and not caplog.records


def test_the_cost_does_not_grow_with_the_arrays(run, shell, monkeypatch):
    peaks = []

    def measured(*args, original=formatter.with_history):
        tracemalloc.start()
        try:
            return original(*args)
        finally:
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()

    cell = "np.concatenate([big.T.ravel(), np.sqrt(big).flatten()]).reshape(2, -1).max(1)"
    run(f"big = a\n{cell}")
    monkeypatch.setattr(formatter, "with_history", measured)
    shell.push({"big": np.ones((1000, 1001))})
    assert run(cell).steps[-2].result.shape == (2, 1001000)
    assert peaks[0] < 200_000


def test_the_folds_fit_in_8_kB_and_can_be_switched_off(run, shell):
    name = "a_rather_long_name_" * 2
    run(f"{name} = x; f = jax.jit(lambda x: functools.reduce(jnp.add, [x * np.float32(2)] * 90))")
    cells = [" + ".join([f"{name} * np.float32(2)"] * 5), "f(x)", "w[0, 0] + '<b>'.count('b')"]
    outputs = [run(cell) for cell in cells]
    assert outputs[0].hazards and "left out" in outputs[1].words and "&lt;b&gt;" in outputs[2].html
    shell.run_line_magic("config", "ArrayViz.history = False")
    for cell, output in zip(cells, outputs, strict=True):
        plain = run(cell)
        assert not re.search("%promote|steps", plain.words)
        assert 0 < len(output.html.encode()) - len(plain.html.encode()) <= 8000
