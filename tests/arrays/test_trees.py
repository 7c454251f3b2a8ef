import dataclasses
from collections import OrderedDict, namedtuple

import astropy.units as u
import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from astropy.coordinates import SkyCoord

import arrayviz as av

Point = namedtuple("Point", "x y")


@dataclasses.dataclass
class Run:
    losses: np.ndarray
    name: str
    token: str = dataclasses.field(repr=False, default="hunter2")


def test_paths_keep_the_users_order():
    one = np.ones(20)
    tree = av.inspect(
        {"z": [one, (one,)], "a b": Point(one, 2), 3: OrderedDict(k=one), "run": Run(one, "first")}
    )
    assert [leaf.path for leaf in tree.leaves] == [
        *("z[0]", "z[1][0]", "['a b'].x", "['a b'].y", "[3].k", "run.losses", "run.name")
    ]
    assert "'first'" in repr(tree)
    assert "hunter2" not in repr(tree)


def test_models_and_optimiser_states_have_all_their_leaves():
    model = eqx.nn.MLP(3, 2, 8, 2, key=jax.random.key(0))
    for pytree in (model, optax.adam(1e-3).init(eqx.filter(model, eqx.is_array))):
        arrays = [leaf for leaf in jax.tree.leaves(pytree) if eqx.is_array(leaf)]
        tree = av.inspect(pytree)
        assert [each.shape for each in tree.summaries.values()] == [each.shape for each in arrays]
        assert tree.nbytes == sum(each.nbytes for each in arrays)
    assert av.inspect(model)["layers[1].bias"].stats.max == model.layers[1].bias.max()


def test_shared_memory_counts_once():
    base, weights = np.zeros(1000), jnp.zeros(10)
    tree = av.inspect([base, base[:500], base.reshape(10, 100), weights, weights])
    assert tree.bytes_by_device == {"cpu": 8000, "cpu:0": 40}


def test_small_leaves_show_their_values_and_unit():
    text = repr(av.inspect((np.array([3, 1, 2]), [1.5] * u.km)))
    assert all(part in text for part in ("[3, 1, 2]", "[1.5]", "km"))


def test_cycles():
    cyclic = {"x": np.ones(2)}
    cyclic["self"] = [cyclic]
    assert [leaf.text for leaf in av.inspect(cyclic).leaves] == ["", "cycle back to the top"]


def test_ten_thousand_leaves_are_all_read_and_bad_ones_stay_in_view():
    leaves = {f"leaf{i}": np.full(20, 1.0) for i in range(10_000)}
    leaves["leaf9876"][3] = np.nan
    tree = av.inspect(leaves)
    html = tree._repr_html_()
    assert len(tree.leaves) == 10_000
    assert len(html) < 250_000
    assert "9876" in html.partition("<details")[0]
    assert "9,700 not listed" in html


def test_five_thousand_levels():
    nested = np.ones(3)
    for _ in range(5000):
        nested = {"inner": nested}
    (summary,) = av.inspect(nested).summaries.values()
    assert summary.stats.count == 3
    assert len(repr(av.inspect(nested))) < 1000


def test_exponentially_many_paths_are_cut_short():
    doubled = [np.ones(1)]
    for _ in range(100):
        doubled = [doubled, doubled]
    assert "only the first 200,000" in av.inspect(doubled).incomplete


def test_an_array_after_much_plain_data_is_found():
    tree = av.inspect({"rows": [[1, 2.0, "x"]] * 300_000, "x": np.ones(3)})
    assert (list(tree.summaries), tree.incomplete) == (["x"], "")


def test_a_broken_part_does_not_hide_the_rest():
    @jax.tree_util.register_pytree_node_class
    class Broken:
        def tree_flatten(self):
            raise RuntimeError("no leaves today")

        @classmethod
        def tree_unflatten(cls, *_):
            return cls()

        def __repr__(self):
            raise RuntimeError

    assert av.inspect([Broken(), np.ones(2)])["[1]"].stats.count == 2


def test_missing_path():
    with pytest.raises(KeyError):
        av.inspect({"a": np.ones(1)})["b"]


def test_the_unit_of_an_unknown_subclass_is_shown():
    class Lengths(np.ndarray):
        units = "furlong"

    assert av.inspect([np.ones(3).view(Lengths)])["[0]"].unit == "furlong"


def test_paths_that_read_alike_lose_no_array():
    long = "x" * 300
    keys = {"a.b": np.ones(1), f"{long}1{long}": np.ones(3), f"{long}2{long}": np.ones(4)}
    tree = av.inspect(keys | {"a": {"b": np.ones(2)}})
    assert sorted(each.size for each in tree.summaries.values()) == [1, 2, 3, 4]
    assert (tree["a.b"].size, tree["a.b (2)"].size) == (1, 2)


def test_a_repr_of_several_lines_takes_one_row():
    tree = av.inspect({"x": np.ones(1), "where": SkyCoord(1, 2, unit="deg").frame})
    assert tree.leaves[1].text == "<ICRS Coordinate: (ra, dec) in deg (1., 2.)>"


def test_windows_and_views_of_one_buffer_count_once():
    base, buffer = np.zeros(1000), bytes(800)
    windows = np.lib.stride_tricks.sliding_window_view(base[10:], 5)
    assert av.inspect([base, windows]).bytes_by_device == {"cpu": 8000}
    views = [np.frombuffer(buffer), np.frombuffer(buffer), np.frombuffer(buffer, count=1)]
    for ordered in (views, views[::-1]):
        assert av.inspect(ordered).bytes_by_device == {"cpu": 800}


def test_a_long_list_does_not_hide_the_arrays_beside_it():
    tree = av.inspect({"losses": [0.5] * 250_000, "weights": [np.ones(3)]})
    assert (list(tree.summaries), tree.incomplete) == (["weights[0]"], "")


def test_a_quantity_is_never_flattened():
    @jax.tree_util.register_dataclass
    @dataclasses.dataclass
    class Private:
        _mass: object

    mass = av.Quantity(jnp.float32([2e20]), "g") * 1e20
    with pytest.raises(OverflowError):
        jax.tree.leaves(mass)
    tree = av.inspect({"mass": mass, "inside": Private(mass * 2)})
    assert [each.stats.max for each in tree.summaries.values()] == pytest.approx([2e40, 4e40])


def test_a_large_memory_map_is_read_only_when_asked(tmp_path):
    # The file is sparse, and takes no room on the disk.
    mapped = np.memmap(tmp_path / "huge", "f4", "w+", shape=(250_000, 100_000))
    mapped[0, 5] = np.nan
    for lazy in (mapped, mapped[:-1].T, u.Quantity(mapped, "m", copy=False)):
        for record in (av.inspect(lazy), av.inspect([lazy])["[0]"]):
            assert record.stats is None and "compute=True" in record.unread
    assert "not read" in av.brief(mapped)
    assert av.inspect(mapped[:2]).stats.first_nan == (0, 5)
    # Few elements, but a page of the file for each.
    scattered = mapped[:3000, ::1024]
    assert av.inspect(scattered).stats is None
    assert av.inspect(scattered, compute=True).stats.zeros == scattered.size


def test_a_class_is_a_leaf_like_any_other():
    assert av.inspect({"dtype": np.float32, "x": np.ones(2)}).leaves[0].text == repr(np.float32)
