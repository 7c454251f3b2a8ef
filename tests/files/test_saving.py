"""What `av.save` writes comes back exactly, and the format's own library reads it too."""

import json
from collections import OrderedDict, namedtuple
from pathlib import Path

import astropy.units as u
import h5py
import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from astropy.io import fits
from astropy.nddata import CCDData
from astropy.table import Column, Table
from astropy.uncertainty import Distribution
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors import safe_open

import arrayviz as av
from arrayviz import Quantity
from tests.files.trees import SUFFIXES, assert_same, sample


def assert_comes_back(path, tree):
    av.save(path, tree)
    assert_same(av.load(path), tree)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_file_of_format_1_still_opens(suffix):
    assert_same(av.load(Path(__file__).parent / "stored" / f"format_1.{suffix}"), sample())


def test_a_mixed_tree(path):
    assert_comes_back(path, sample())


def test_every_dtype_at_its_limits(path):
    tree = {name: np.array([np.iinfo(name).min, np.iinfo(name).max], name) for name in "bBhHiIqQ"}
    for name in ("float16", "float32", "float64", "bfloat16", "float8_e4m3fn", "float8_e5m2"):
        limits = ml_dtypes.finfo(name)
        tree[name] = np.array([limits.max, limits.smallest_subnormal, -0.0, np.nan], name)
    tree["int4"] = np.array([-8, 7], ml_dtypes.int4)
    assert_comes_back(path, tree)


def test_every_layout(path):
    block = np.arange(24.0).reshape(2, 3, 4)
    views = [block.T, block[::-1, ::2], np.broadcast_to(block[0, 0], (3, 4)), block[:, :0]]
    assert_comes_back(
        path, [*views, np.array(1.0), np.float32(1), np.ones(1), np.ones(0, np.uint16)]
    )
    av.save(path, block.astype(">f8"))
    assert_same(av.load(path), block)


def test_any_top_level(path):
    for tree in (
        {},
        [],
        None,
        2.5,
        True,
        2**70,
        [1, 2.0],
        np.eye(2),
        Quantity(3, "km"),
        [{}, [[]]],
    ):
        assert_comes_back(path, tree)


def test_awkward_keys(path):
    keys = ["a", "A", "a.b", "a/b", "a_b", "a ", "", ".", "..", "λ", "μ", "it's", "x" * 300, "\0"]
    keys += ["x" * 301, 1, "1", 2.5, None, ("t", 1), "PRIMARY", "file", "a.npy", "a.units", "a~2"]
    keys += ["__arrayviz__", "__units__", "__metadata__", "\ud800", "a.__table_column_meta__"]
    tree = {key: Quantity(np.array([float(n)]), "ms"[n % 2]) for n, key in enumerate(keys)}
    assert_comes_back(path, tree)
    assert_comes_back(path, {"a": {"b": 1.0}, "a.b": 2.0, "a/b": 3.0, 1: {"b": 4.0}, "1": 5.0})


KEYS = st.text("aA./ '&é", max_size=2) | st.integers(0, 1)
TREES = st.recursive(
    st.floats() | st.integers() | st.text("a '&\"\\\n\x7fé") | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)


@pytest.mark.parametrize("suffix", SUFFIXES)
@settings(max_examples=15)
@given(tree=TREES)
def test_any_tree(tmp_path_factory, suffix, tree):
    assert_comes_back(tmp_path_factory.getbasetemp() / f"any_tree.{suffix}", tree)


def read_by_its_library(path):
    """By name, each array and the text of its unit."""
    if path.suffix == ".npz":
        with np.load(path) as file:
            return {name: (file[name], x) for name, x in json.loads(str(file["__units__"])).items()}
    if path.suffix == ".safetensors":
        with safe_open(path, "numpy") as file:
            units = {key[:-6]: x for key, x in file.metadata().items() if key.endswith(".units")}
            return {name: (file.get_tensor(name), unit) for name, unit in units.items()}
    if path.suffix == ".h5":
        with h5py.File(path) as file:
            return {name: (each[()], each.attrs["units"]) for name, each in file.items()}
    with fits.open(path, memmap=False) as hdus:
        hdus.verify("exception")
        return {hdu.name: (hdu.data, hdu.header["BUNIT"]) for hdu in hdus[1:]}


def test_other_programs_read_true_values_and_units(path):
    units = ["km/s", "Jy/beam", "1e-17 erg/(s cm2 Angstrom)", "mph", "kWh", "mag(AB)", "%", "degC"]
    units += ["Δ°C", "ft", u.erg / u.A, u.Unit(np.pi * u.m), u.def_unit("smoot", 1.7018 * u.m)]
    tree = {f"q{n}": Quantity(np.array([1.0, 2.0]), unit) for n, unit in enumerate(units)}
    tree |= {"heavy": sample()["mass"], "half": Quantity(jnp.array([1.5], jnp.bfloat16), "m")}
    av.save(path, tree)
    theirs, ours = read_by_its_library(path), av.load(path)
    for name, quantity in tree.items():
        values, text = theirs[name]
        assert u.Unit(text) == quantity.unit == ours[name].unit
        np.testing.assert_array_equal(values.astype(float), quantity.to_astropy().value)


def test_a_lone_image_is_one_that_ccddata_reads(tmp_path):
    av.save(tmp_path / "a.fits", Quantity(jnp.eye(2), "electron/s"))
    assert CCDData.read(tmp_path / "a.fits", memmap=False).unit == u.electron / u.s


def test_units_that_astropy_lacks(path):
    assert_comes_back(path, [Quantity(1.0, each) for each in ("TFLOP", "token/s", "degF", "")])


def test_elements_that_float32_has_lost(path):
    spread = Quantity(jnp.array([1e-30, 1.0]), "m") * 1e-20
    av.save(path, spread)
    assert av.load(path).dtype == np.float32
    assert av.load(path).to_astropy().value[0] == spread.to_astropy().value[0] > 0


def test_sharded_arrays_keys_and_weak_types(path):
    mesh = jax.sharding.Mesh(jax.devices(), ("x",))
    sharded = jax.device_put(np.arange(16.0), jax.NamedSharding(mesh, jax.P("x")))
    av.save(path, [Quantity(sharded, "m"), jax.random.key(5), jnp.asarray(1.0)])
    length, key, weak = av.load(path)
    assert_same(length, Quantity(sharded, "m"))
    assert key == jax.random.key(5)
    assert weak.weak_type


def test_other_containers_come_back_as_dicts(path):
    point = namedtuple("point", "x y")(1.0, Column([1, 2], unit="m"))
    av.save(path, OrderedDict(p=point))
    assert_same(av.load(path), {"p": {"x": 1.0, "y": Quantity(np.array([1.0, 2.0]), "m")}})


def test_integers_of_astropy_stay_whole(path):
    assert_comes_back(path, u.Quantity([2**62 + 1], "ns", dtype=np.int64))


@pytest.mark.parametrize(
    ("values", "suffixes"),
    [
        (np.array([1 + 2j], np.complex64), "npz safetensors h5"),
        (np.array([1 + 2j]), "npz h5"),
        (np.array(["α", "beta"], "U9"), "npz h5"),
        (np.array([b"ab", b"\xff"]), "npz h5"),
        (np.array([(1, 2.0)], "i2,f4"), "npz h5"),
        (np.array(["2020-01-01"], "M8[D]"), "npz"),
        (np.array([{}]), ""),
    ],
    ids=str,
)
def test_a_dtype_comes_back_or_is_refused(path, values, suffixes):
    if path.suffix[1:] in suffixes:
        assert_comes_back(path, {"x": values})
        return
    with pytest.raises(TypeError, match="at x, this format has no place for its dtype"):
        av.save(path, {"x": values})
    assert not list(path.parent.iterdir())


def deleted():
    array = jnp.ones(2)
    array.delete()
    return array


def cycle():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: np.ma.masked_equal([1, 2], 1), r"at a\[0\], it has masked entries"),
        (lambda: CCDData([[1.0]], unit="adu"), r"CCDData.*av.Quantity\(x\)"),
        (lambda: Table({"x": [1]}), r"dict\(table\)"),
        (lambda: fits.BinTableHDU(Table({"x": [1]})).data, "FITS_rec"),
        (lambda: Distribution(np.ones((2, 3)) * u.m), "x.distribution"),
        (lambda: len, "builtin_function"),
        (lambda: {frozenset(): 1}, "the key frozenset"),
        (lambda: Quantity(1, u.def_unit("widget")), "its unit 'widget'"),
        (deleted, "deleted"),
        (cycle, "holds itself"),
    ],
)
def test_what_would_not_come_back_is_refused(tmp_path, make, message):
    with pytest.raises((TypeError, ValueError), match=f"Cannot save .*x.h5.*{message}"):
        av.save(tmp_path / "x.h5", {"fine": np.ones(2), "a": [make()]})
    assert not list(tmp_path.iterdir())


def test_a_traced_value_is_refused(tmp_path):
    with pytest.raises(ValueError, match="traced"):
        jax.make_jaxpr(lambda x: av.save(tmp_path / "x.npz", x))(1.0)


@pytest.mark.parametrize("name", ["A.NPZ", "a.b.HDF5", "a.Fit", "a.FITS.GZ", "é a.fits.gz"])
def test_other_spellings_of_a_suffix(tmp_path, name):
    assert_comes_back(str(tmp_path / name), {"x": Quantity(np.ones(2), "m")})
    assert [each.name for each in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize("name", ["a", "a.pkl", "a.npy", "a.nc"])
def test_an_unknown_suffix(tmp_path, name):
    with pytest.raises(ValueError, match=r"must end in \.npz, \.safetensors"):
        av.save(tmp_path / name, np.ones(2))


def test_a_full_disk_leaves_the_old_file(path):
    resource = pytest.importorskip("resource")
    av.save(path, [1.0])
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**22, limits[1]))
    try:
        with pytest.raises(OSError, match=f"Cannot save .*{path.name}"):
            av.save(path, np.ones(2**20))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert av.load(path) == [1.0]
    assert list(path.parent.iterdir()) == [path]


def test_a_link_and_a_mode_are_kept(path):
    (ordinary := path.with_name("ordinary")).touch()
    av.save(path, 1)
    assert path.stat().st_mode == ordinary.stat().st_mode
    path.chmod(0o640)
    (link := path.with_stem("link")).symlink_to(path)
    av.save(link, 2)
    assert (link.is_symlink(), av.load(path), path.stat().st_mode & 0o777) == (True, 2, 0o640)


def test_what_was_loaded_does_not_depend_on_the_file(path):
    av.save(path, np.ones(5000, np.uint8))
    values = av.load(path)
    with path.open("r+b") as file:
        file.write(bytes(path.stat().st_size))
    values += 1
    assert (values == 2).all()
