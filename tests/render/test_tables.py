"""What a table shows, checked against the repr that it replaces."""

import base64
import dataclasses
import re
from xml.etree import ElementTree

import astropy.units as u
import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.optimize
import scipy.stats
from hypothesis import given, settings
from hypothesis import strategies as st

import arrayviz as av
from arrayviz.render import fitting
from tests.render.markup import in_view

RNG = np.random.default_rng(0)
COUNTS, NOISE, SQUARE = RNG.integers(0, 28, 500), RNG.normal(size=200), RNG.normal(size=(3, 3))
GRID = np.arange(12).reshape(3, 4)
NUMBER = re.compile(r"(?<![\w.])-?\d+\.?\d*(?:e[-+]?\d+)?")
EVERYDAY_CALLS = {
    "unique": lambda: np.unique(COUNTS, return_counts=True),
    "where": lambda: np.where(COUNTS > 20),
    "histogram": lambda: np.histogram(NOISE),
    "eigh": lambda: np.linalg.eigh(SQUARE @ SQUARE.T),
    "transpose": lambda: (GRID, GRID.T),
    "svd": lambda: np.linalg.svd(NOISE[:15].reshape(5, 3)),
    "qr": lambda: np.linalg.qr(SQUARE),
    "lstsq": lambda: np.linalg.lstsq(NOISE.reshape(100, 2), NOISE[:100]),
    "meshgrid": lambda: np.meshgrid(np.arange(4), np.linspace(0, 1, 3)),
    "split": lambda: np.split(NOISE, 20),
    "nonzero": lambda: np.nonzero(GRID % 5),
    "polyfit": lambda: np.polyfit(NOISE, np.sin(NOISE), 2, cov=True),
    "divmod": lambda: np.divmod(np.arange(12), 5),
    "histogram2d": lambda: np.histogram2d(NOISE, NOISE**2, bins=4),
    "triu_indices": lambda: np.triu_indices(5),
    "eig": lambda: np.linalg.eig(SQUARE),
    "unique_all": lambda: np.unique_all(COUNTS),
    "gradient": lambda: np.gradient(GRID * 0.1),
    "linspace": lambda: np.linspace(0, 1, 11, retstep=True),
    "frexp": lambda: np.frexp(NOISE),
}


def shown(obj):
    return in_view(av.inspect(obj)._repr_html_())


def has_in_order(whole, part):
    remaining = iter(whole)
    return all(item in remaining for item in part)


@pytest.mark.parametrize("name", EVERYDAY_CALLS)
def test_every_number_of_a_small_repr_is_in_view(name):
    result = EVERYDAY_CALLS[name]()
    expected = [float(each) for each in NUMBER.findall(repr(result))]
    assert expected
    for text in (shown(result), repr(av.inspect(result))):
        assert has_in_order(map(float, NUMBER.findall(text)), expected)


@jax.tree_util.register_dataclass
@dataclasses.dataclass
class Fit:
    slope: np.ndarray
    method: str = dataclasses.field(metadata={"static": True})


def test_strings_keys_and_field_names_stay():
    config = {f"option_{i}": i for i in range(60)}
    sentence = "the quick brown fox jumps over the lazy dog " * 4
    text = " ".join(
        shown(
            {
                "config": config,
                "note": sentence,
                "words": np.array([sentence, "two  spaces"]),
                "stars": np.zeros(2, [("right_ascension", "f8"), ("declination", "f8")]),
                "fit": Fit(np.ones(2), "least squares"),
                "line": scipy.stats.linregress(NOISE, NOISE**2),
                "minimum": scipy.optimize.minimize(lambda p: p @ p, np.ones(2)),
            }
        ).split()
    )
    assert repr(config) in text and "right_ascension, declination" in text
    assert text.count(sentence.strip()) == 2
    assert all(part in text for part in ("least squares", "intercept_stderr", "successfully"))
    assert all(key in shown(config | {"x": np.ones(5000)}) for key in config)


def test_scalars_read_as_one_line():
    x = jnp.arange(12.0).reshape(3, 4)
    assert repr(av.inspect((x.shape, x.mean(), x.max()))) == (
        "((3, 4),  5.5,  11.0)  jax float32  cpu:0"
    )
    (line,) = repr(av.inspect({"far": 3 * u.km, "loss": jnp.float32("nan")})).splitlines()
    assert line.startswith("{far: 3.0 km,  loss: nan}") and line.endswith("1 NaN in loss")


def test_a_row_of_a_small_table_unfolds_into_its_card():
    image = RNG.normal(size=(200, 300))
    html = av.inspect({"image": image, "bias": np.ones(3)})._repr_html_()
    assert "zeros" not in in_view(html)
    assert html.count("zeros") == 2 and "<img" in html
    assert "<img" not in av.inspect([image + i for i in range(7)])._repr_html_()


def test_close_numbers_are_told_apart():
    assert "[1.000001, 1.000002]" in shown([np.array([1.000001, 1.000002])])


@pytest.mark.parametrize("wrap", [lambda x: x, lambda x: (x, "text")])
@pytest.mark.parametrize(
    ("options", "array", "said"),
    [
        ({"precision": 2}, np.array([1 / 3, 2 / 3]), "[0.33, 0.67]"),
        ({"precision": 2}, np.array(1 / 3), "0.33"),
        ({"precision": 12}, np.array([1 / 3]), "[0.333333333333]"),
        ({"suppress": True}, np.array([1e-6, 1.0]), "0.000001"),
        ({"formatter": {"float": "<{:.1f}>".format}}, np.array([0.26]), "[<0.3>]"),
        ({"threshold": 2000}, np.arange(1500), " 750,"),
        ({"threshold": 5, "edgeitems": 2}, np.arange(9), "[0, 1, ..., 7, 8]"),
        ({"linewidth": 14}, np.arange(12).reshape(2, 6), "[[ 0,  1,  2,\n"),
    ],
)
def test_print_options_hold(options, array, said, wrap):
    with np.printoptions(**options):
        html = av.inspect(wrap(array))._repr_html_()
    assert re.search(re.escape(said) + r"(?!3)", re.sub(" +\n", "\n", in_view(html, unfold=True)))


def polylines(html):
    svgs = [base64.b64decode(each) for each in re.findall(r'svg\+xml;base64,([^"]+)', html)]
    points = [ElementTree.fromstring(svg).find("{*}polyline").get("points") for svg in svgs]
    return [np.array([pair.split(",") for pair in each.split()], float) for each in points]


LOSSES = np.float32(3 * np.exp(-np.arange(200) / 80) + 0.2 * RNG.random(200))


@pytest.mark.parametrize("scalar", [jnp.asarray, np.array, np.float32, float, lambda x: x * u.m])
def test_losses_are_a_curve(scalar):
    tree = av.inspect([scalar(loss) for loss in LOSSES])
    html = tree._repr_html_()
    ends = f"first {LOSSES[0]:.4g}  last {LOSSES[-1]:.4g}"
    assert f"{ends}  least {LOSSES.min():.4g} at [{LOSSES.argmin()}]" in repr(tree)
    (points,) = polylines(html)
    assert np.corrcoef(points[:, 1], LOSSES)[0, 1] < -0.9999
    assert tree["[:]"].unit == ("m" if isinstance(scalar(1.0), u.Quantity) else None)
    assert len(html) < 12_000


def test_each_metric_has_a_curve_with_its_gaps_and_bad_values():
    steps = [
        {"loss": jnp.asarray(loss), "opt": {"lr": 0.1 / (1 + step)}, "phase": "train"}
        | ({"val": float(loss)} if step % 50 == 49 else {})
        for step, loss in enumerate(LOSSES)
    ]
    steps[150]["loss"] = float("nan")
    tree = av.inspect({"history": steps, "w": np.ones(3)})
    assert list(tree.curves) == [f"history[:].{key}" for key in ("loss", "opt.lr", "val")]
    assert tree["history[:].val"].stats.min == LOSSES[49::50].min()
    assert [len(each) for each in polylines(tree._repr_html_())[:3]] == [199, 200, 4]
    for said in ("1 NaN at [150]", "at 4 of 200 steps", "log scale", "'train' ×200"):
        assert said in repr(tree)


def test_a_long_curve_keeps_its_spike():
    losses = [1.0] * 300_000
    losses[123_456] = 9.0
    (points,) = polylines(av.inspect(losses)._repr_html_())
    assert points[points[:, 1].argmin(), 0] / points[-1, 0] == pytest.approx(0.41, abs=0.01)


def test_steps_in_different_units_are_no_curve():
    assert not av.inspect([1 * u.m] * 10 + [1 * u.km] + [1 * u.m]).curves
    assert not av.inspect([1 * u.m] * 10 + [1.0] + [1 * u.m]).curves


def test_a_model_shows_layers_subtotals_and_repeats():
    model = eqx.nn.MLP(3, 2, 64, 6, key=jax.random.key(0))
    text = " ".join(shown(model).split())
    total = sum(each.size for each in jax.tree.leaves(eqx.filter(model, eqx.is_array)))
    assert f"width_size=64, depth=6) 14 arrays {total:,} parameters" in text
    assert "[1] 4,160 Linear(in_features=64, out_features=64)" in text
    assert f"[2] … [5] {4 * 4160:,} 4 more like [1]" in text
    assert "<function relu>" in text


def test_flax_models_and_lone_parameters():
    nnx = pytest.importorskip("flax.nnx", exc_type=Exception)
    rngs = nnx.Rngs(0)
    model = nnx.Sequential(nnx.Linear(3, 16, rngs=rngs), nnx.relu, nnx.BatchNorm(16, rngs=rngs))
    text = shown(model)
    for said in ("96 parameters and 32 other", "Linear(in_features=3, out_features=16)", "relu"):
        assert said in text
    kernel = model.layers[0].kernel
    summary = av.inspect(kernel)
    assert (summary.kind, summary.shape, summary.stats.max) == ("Param", (3, 16), kernel[...].max())


def test_an_array_used_twice_counts_once():
    weights = jnp.ones((50, 50))
    tree = av.inspect({"embed": weights, "head": weights, "same values": weights + 0})
    assert (tree.size, tree.nbytes) == (5000, 20_000)
    assert repr(tree).count("same as embed") == 1


def catalogue():
    rows = np.zeros(2000, [(f"band{i}", "f4") for i in range(50)])
    rows["band47"][3] = np.nan
    return rows


@pytest.mark.parametrize(
    ("leaf", "said"),
    [
        (np.float32("nan"), "1 NaN in leaf"),
        (np.float64("-inf"), "1 inf in leaf"),
        (jnp.bfloat16.dtype.type("nan"), "1 NaN in leaf"),
        (complex("nan"), "1 NaN in leaf"),
        ({"a": [1, (np.float16("inf"), np.inf)]}, "2 inf in leaf.a[1][0]"),
        ([0.5] * 5000 + [np.nan], "1 NaN in leaf"),
        (catalogue(), "1 NaN in leaf['band47']"),
        (catalogue()[3], "1 NaN in leaf.band47"),
    ],
)
def test_no_bad_value_is_missed(leaf, said):
    assert said in repr(av.inspect({"x": np.ones(3), "leaf": leaf})).splitlines()[0]


@pytest.mark.parametrize("nested", [False, True])
def test_one_inf_among_400_nan_leaves(nested):
    leaves = [np.full(20, np.inf if i == 333 else np.nan) for i in range(401)]
    tree = {
        f"layer{i}": {"w": leaf, "b": np.ones(20)} if nested else leaf
        for i, leaf in enumerate(leaves)
    }
    header, _, rows = shown(tree).partition("shape")
    assert "8,000 NaN in 400 leaves, first in layer0" in header
    assert "20 inf in layer333" in header
    assert "layer333" in rows and "all inf" in rows


def test_a_long_path_keeps_its_layer_number_and_has_a_tooltip():
    path = f"model.{'language_model.' * 4}layers.17.{'self_attention.' * 4}q_proj.weight"
    html = av.inspect({path: np.ones(2000)})._repr_html_()
    assert re.search(r"17\b.*proj\.weight", in_view(html)) and path not in in_view(html)
    assert f'title="{path}"' in html
    sides = {path.replace("layers", f"{side}.layers"): NOISE[:9] + 0 for side in ("left", "right")}
    assert re.findall("left|right", shown(sides)) == ["left", "right"]


@given(st.lists(st.floats() | st.integers(-(10**18), 10**18), max_size=30), st.integers(30, 90))
def test_fitting_cuts_no_number(numbers, width):
    text = repr(numbers)
    whole = set(text.split())
    assert set(fitting.clipped(text, width).removesuffix("…").split()) <= whole
    assert " ".join(fitting.wrapped(text, width, len(text))) == text


@pytest.mark.parametrize(
    ("make", "most"),
    [
        (lambda: {f"layer{i}": np.ones((64, 64)) * i for i in range(100)}, 70_000),
        (lambda: [(NOISE + i, SQUARE + i) for i in range(500)], 120_000),
        (lambda: {f"key{i}": "word " * 500 for i in range(400)} | {"x": NOISE}, 140_000),
        (lambda: [np.full(8, "word " * 100) for _ in range(400)], 220_000),
    ],
)
def test_large_tables_are_bounded(make, most):
    assert len(av.inspect(make())._repr_html_().encode()) < most


LEAVES = st.sampled_from(
    [NOISE, GRID, np.array(np.nan), np.ones(0), np.array(["a"]), 1.5, np.float32(2), None, "<", {}]
)
CONTAINERS = st.recursive(
    LEAVES,
    lambda inner: (
        st.lists(inner, max_size=4)
        | st.dictionaries(st.text(max_size=3), inner, max_size=4)
        | st.builds(lambda item, times: [item] * times, inner, st.sampled_from([12, 30]))
    ),
    max_leaves=6,
)


@settings(max_examples=40)
@given(CONTAINERS)
def test_any_container_has_a_display_and_a_line(container):
    tree = av.inspect([container, SQUARE])
    assert "could not be read" not in repr(tree)
    assert bool(re.search(r"\d NaN", in_view(tree._repr_html_()))) == any(
        each.stats and each.stats.nan for each in (tree.summaries | tree.curves).values()
    )
    assert av.brief(container).isprintable()
