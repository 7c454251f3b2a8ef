import re
from html.parser import HTMLParser

import astropy.units as u
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from astropy import constants
from astropy.table import Column
from astropy.utils.masked import Masked
from hypothesis import given, settings
from hypothesis.extra import numpy as hnp

import arrayviz as av
from tests.render.pixels import pictures

RNG = np.random.default_rng(0)
HOSTILE = '<img src=x onerror="alert(1)">\x1b[2J'


def attributes(html):
    found = set()
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, pairs: found.update([tag, *dict(pairs)])
    parser.feed(html)
    return found


def test_a_tiny_array_reads_as_before():
    assert repr(av.inspect(jnp.array([1, 2, 3]))).splitlines() == [
        "jax  int32  (3,)  12 B  cpu:0",
        "[1, 2, 3]",
        "range 1 … 3  mean 2  std 0.8165  zeros 0",
    ]


@pytest.mark.parametrize(
    ("make", "start"),
    [
        (lambda: jnp.float32(0.1), "0.1  jax float32"),
        (lambda: jnp.asarray(2), "2  jax weak int32"),
        (lambda: np.array(1 / 3), "0.3333333333333333"),
        (lambda: np.array("text"), "'text'"),
        (lambda: np.ma.masked, "masked"),
        (lambda: 3 * u.km, "3.0  km length"),
        (lambda: constants.G, "6.6743e-11  ± 1.5e-15  m3 / (kg s2)  Gravitational constant"),
    ],
)
def test_a_scalar_is_one_line(make, start):
    (line,) = repr(av.inspect(make())).splitlines()
    assert line.startswith(start)


@pytest.mark.parametrize(
    ("array", "said"),
    [
        (np.full(20, np.nan), "all NaN"),
        (np.ma.masked_all((3, 3)), "all masked"),
        (np.zeros((0, 3)), "empty"),
        (np.array([1, np.inf, np.inf]), "2 inf, first at [1]"),
        (np.full(3, 60000, "float16"), "mean 60000"),
        (np.float32([999_995.2, 1_000_005.1]), "range 999995.19 … 1000005.1"),
        (2**60 + np.arange(400), "1152921504606846976 … 1152921504606847375"),
        (np.array(["2020-01-01", "2021-02-03"], "M8[D]"), "2020-01-01 … 2021-02-03"),
        (np.array([1, 90], "m8[s]"), "1 seconds … 90 seconds"),
        (np.broadcast_to(np.float32(1), (10**6, 10**6)), "3.64 TiB (4 B stored)"),
        (np.arange(1000), "998, 999]"),
        (np.arange(2000).reshape(40, 50), "[1950, 1951, 1952, ..., 1997, 1998, 1999]]"),
        (np.ma.masked_equal([1.5, 1e9], 1e9), "[1.5,  --]"),
        (np.ma.array([(1, [0.1, 3])], mask=[(1, [0, 1])], dtype="i4,(2,)f4"), "[(--, [0.1, --])]"),
        (np.array([np.arange(2), None], object), "[array([0, 1]), None]"),
    ],
)
def test_the_card_says(array, said):
    assert said in repr(av.inspect(array))


def on_eight(values, *spec):
    mesh = jax.make_mesh((2, 2, 2), ("a", "b", "c"))
    return jax.device_put(values, jax.NamedSharding(mesh, jax.P(*spec)))


def test_the_sharding_diagram_names_blocks_axes_and_replicas():
    text = repr(av.inspect(on_eight(np.ones((4, 6, 8), "float32"), "a", None, "b")))
    for said in (
        "cpu:6, cpu:7 [2:4, :, 4:8]",
        "P('a', None, 'b')",
        "replicated over c",
        "per device 192 B",
        "in all 1.5 KiB",
    ):
        assert said in text


def catalogue(values, prefix):
    return values.view([(f"{prefix}{i}", values.dtype) for i in range(values.shape[1])])[:, 0]


def gappy(shape):
    return RNG.choice([np.nan, np.inf, 0, 0, 0, 0], shape) + RNG.uniform(-1, 1, shape) * 1e-200


@pytest.mark.parametrize(
    "make",
    [
        lambda: RNG.uniform(-1, 1, (3000, 3000)),
        lambda: on_eight(RNG.uniform(-1, 1, (8, 800, 800)), "a", "b", "c"),
        lambda: on_eight(RNG.uniform(-1, 1, 800) * 1e-20, ("a", "b", "c")),
        lambda: on_eight(RNG.random((32, 3, 200, 200)), "a", None, "b", "c"),
        lambda: on_eight(RNG.random((200, 128, 128)), "a", "b", "c"),
        lambda: on_eight(gappy((8, 5000)), "a", ("b", "c")),
        lambda: RNG.integers(256, size=(700, 1400, 4), dtype="uint8"),
        lambda: np.ma.masked_less(gappy((5, 5, 99, 99)), 0),
        lambda: gappy((124, 8)) * (1 + 1j),
        lambda: gappy((8, 3000)) * (1 + 1j),
        lambda: gappy((30, 5, 6)),
        lambda: gappy((8, 5, 5, 5)),
        lambda: RNG.normal(size=(900, 900, 2)).view(complex),
        lambda: gappy(700),
        lambda: gappy(10**6),
        lambda: gappy((500, 500)),
        lambda: RNG.normal(size=1000) * (1e-100 + 1j),
        lambda: np.ones((1,) * 60 + (30, 30)),
        lambda: np.full((40, 40), "<&>'🙂" * 500),
        lambda: np.full(999, "<"),
        lambda: np.ones(900, [(f"<{'&' * 90}{i}>", "f8") for i in range(500)]),
        lambda: catalogue(RNG.normal(size=(45, 40)), "aperture_corrected_flux_"),
        lambda: catalogue(RNG.normal(size=(45, 40)), "名" * 80),
        lambda: Masked(catalogue(gappy((45, 40)), "flux") << u.Jy, RNG.random(45) < 0.1),
        lambda: np.full((), "<" * 80, [(name, "U80", 12) for name in "abcdefghijkl"]),
        lambda: np.zeros((), [("image", "f8", (1000, 1000))]),
        lambda: Column(np.ones(900), name="<" * 10**5, description="&" * 10**5, unit="<" * 10**4),
    ],
)
def test_html_is_at_most_32_kb(make):
    assert len(av.inspect(make())._repr_html_().encode()) <= 32_000


@pytest.mark.parametrize(
    "thing",
    [
        np.array([HOSTILE]),
        np.array([HOSTILE], object),
        np.zeros(2, [(HOSTILE, "f4")]),
        Column([1.0], name=HOSTILE, unit=HOSTILE),
        {HOSTILE: np.ones(2), "note": HOSTILE},
    ],
)
def test_users_text_stays_text(thing):
    record = av.inspect(thing)
    assert "onerror" not in attributes(record._repr_html_())
    assert "&lt;img" in record._repr_html_()
    assert "\x1b" not in repr(record)


ANY_DTYPE = hnp.scalar_dtypes() | hnp.nested_dtypes(max_leaves=3) | hnp.unicode_string_dtypes()


@settings(max_examples=400)
@given(hnp.arrays(ANY_DTYPE, hnp.array_shapes(min_dims=0, max_dims=4, min_side=0)))
def test_any_array_has_a_card(array):
    summary = av.inspect(array)
    html = summary._repr_html_()
    assert not summary.unread
    assert "could not be read" not in repr(summary)
    assert not {"script", "svg"} & attributes(html)
    assert not any(re.search(r"[ \"Mv]-?nan\b", each) for each in pictures(html))


def test_a_quantity_shows_unit_physical_type_and_placement():
    speeds = av.Quantity(on_eight(np.arange(16, dtype="float32"), "a"), "km/s")
    assert repr(av.inspect(speeds)).startswith(
        "jax Quantity  float32  (16,)  km / s speed/velocity  64 B  cpu:0–7"
    )
    assert av.inspect({"v": speeds})["v"].stats.max == 15


def test_a_quantity_beyond_its_dtype_still_shows():
    masses = av.Quantity(jnp.arange(1.0, 31.0) * 1e6, "Msun").to("g")
    summary, truth = av.inspect(masses), (np.arange(1.0, 31.0) * 1e6 * u.Msun).to_value("g")
    assert (summary.stats.max, summary.stats.std) == pytest.approx((truth.max(), truth.std()))
    np.testing.assert_allclose(summary.thumbnail.lanes[0].curves[0].highs, truth, rtol=1e-6)
    assert repr(av.inspect(masses[0])).startswith("1.98841e+39  g mass")


def test_a_traced_quantity_says_so():
    texts = []
    jax.jit(lambda q: texts.append(repr(av.inspect(q))))(av.Quantity(jnp.ones(3), "m"))
    assert texts[0].startswith("jax Quantity tracer  float32  (3,)  m length")


@pytest.mark.parametrize("shape", [(2000,), (40, 50)])
def test_pictures_ignore_the_users_floating_point_traps(shape):
    bell = 3 * np.exp(-(np.linspace(-40, 40, 2000) ** 2)).reshape(shape)
    with np.errstate(all="raise"):
        assert len(pictures(av.inspect(bell)._repr_html_())) == 2
