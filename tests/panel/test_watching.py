import astropy.units as u
import numpy as np
import pytest

from arrayviz.jupyter.panel import watching
from arrayviz.jupyter.panel.catalogue import Catalogue
from arrayviz.jupyter.panel.watching import checksum, rescan

EDITS = [
    "a[:] = 2",
    "a[:128] = 2",
    "a[:, 3] = 2",
    "a[::2, ::2] = 4",
    "a *= -1",
    "a[5] *= -1",
    "a[7, 7] = np.nextafter(a[7, 7], 9)",
    "a[-1, -1] = np.nan",
    "a[:128] = np.nan",
]


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_edits_that_cancel_in_a_plain_sum_change_the_checksum(dtype):
    for edit in EDITS:
        for order in "CF":
            a = np.zeros((256, 256), dtype, order)
            before = checksum(a)
            assert checksum(a.copy("K")) == before
            exec(edit, {"a": a, "np": np})
            assert checksum(a) != before, edit


def test_any_bit_and_any_shuffle_changes_the_checksum():
    random = np.random.default_rng(0)
    for size in random.integers(2, 60_000, 100):
        a = random.integers(0, 256, size, "uint8")
        seen = {checksum(a)}
        a[random.integers(size)] ^= 1 << random.integers(8)
        seen.add(checksum(a))
        random.shuffle(a)
        assert len(seen | {checksum(a)}) == 3


@pytest.mark.parametrize(
    ("array", "value"),
    [
        (np.zeros((9, 9))[::2, ::-3], 1),
        (np.zeros(()), 1),
        (np.zeros(3, "M8[s]"), 1),
        (np.zeros(3) * u.m, 1 * u.m),
        (np.ma.zeros(3), np.ma.masked),
    ],
)
def test_other_kinds_of_array(array, value):
    before = checksum(array)
    array[...] = value
    assert checksum(array) not in (None, before)


def test_values_are_counted_again_only_after_an_edit(monkeypatch):
    counted, badges_of = [], watching.badges_of
    monkeypatch.setattr(
        watching, "badges_of", lambda *args: counted.extend(args[1]) or badges_of(*args)
    )
    variables = {"a": np.zeros(9), "b": np.zeros(9), "objects": np.zeros(2, object)}
    catalogue, watched = Catalogue(), dict.fromkeys(variables)
    catalogue.update(variables, "")
    rescan(watched, variables, catalogue, ())
    counted.clear()
    variables["b"][:2] = np.nan
    a, b, _ = rescan(watched, variables, catalogue, ())
    assert counted == ["b", "objects"]
    assert [(each["badges"]["nan"], each["edited"]) for each in (a, b)] == [(0, False), (2, True)]
