"""`av.load(path, like=template)`."""

import astropy.units as u
import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from safetensors.numpy import save_file

import arrayviz as av
from arrayviz import Quantity
from tests.files.trees import assert_same, sample


class Model(eqx.Module):
    length: Quantity
    layers: list
    label: str = eqx.field(static=True)


def model(length, number):
    return Model(length, [{"w": jnp.full(2, number, float)}, jax.nn.relu, number], "pendulum")


@pytest.fixture
def restore(tmp_path):
    def save_and_load(saved, like):
        av.save(tmp_path / "a.npz", saved)
        return av.load(tmp_path / "a.npz", like=like)

    return save_and_load


def test_a_model_comes_back_in_the_units_of_the_template(path):
    av.save(path, model(Quantity(jnp.array([1.5, 2.0]), "km"), 3.0))
    found = av.load(path, like=model(Quantity(jnp.zeros(2), "m"), 0.0))
    assert_same(vars(found), vars(model(Quantity(jnp.array([1500.0, 2000.0]), "m"), 3.0)))
    assert av.load(path)["layers"][1:] == [None, 3.0]


def test_a_tree_is_its_own_template(restore):
    assert_same(restore(sample(), sample()), sample())


def test_the_state_of_an_optimiser(restore):
    state = optax.adam(0.1).init({"x": Quantity(jnp.zeros(2), "m")})
    saved = jax.tree.map(lambda leaf: leaf + 1, state)
    assert_same(restore(saved, state), saved)


def test_a_template_without_values(restore):
    saved = {"key": jax.random.key(1), "x": Quantity(jnp.ones(2), "km")}
    found = restore(saved, jax.eval_shape(lambda: saved | {"x": saved["x"].to("m")}))
    assert found["key"] == saved["key"]
    assert_same(found["x"], Quantity(jnp.full(2, 1000.0, float), "m"))


def test_places_and_weak_types(restore):
    sharding = jax.NamedSharding(jax.sharding.Mesh(jax.devices(), ("x",)), jax.P("x"))
    sharded, placed = (jax.device_put(np.zeros(8), each) for each in (sharding, jax.devices()[3]))
    like = [Quantity(sharded, "g"), placed, jnp.asarray(0.0)]
    mass, values, free = restore([Quantity(np.arange(8.0), "Msun") * 1e9, np.ones(8), 2.0], like)
    assert mass.stored.leaf.sharding == sharding
    np.testing.assert_allclose(mass.to_value("Msun"), np.arange(8) * 1e9, rtol=1e-6)
    assert values.sharding == placed.sharding
    assert (free, free.weak_type, free.committed) == (2, True, False)


def test_a_state_dict_of_torch(path):
    torch = pytest.importorskip("torch")
    saved, fresh = (torch.nn.Sequential(torch.nn.BatchNorm1d(2)).bfloat16() for _ in range(2))
    torch.nn.init.uniform_(saved[0].weight)
    av.save(path, saved.state_dict())
    for like in (None, fresh.state_dict()):
        torch.testing.assert_close(av.load(path, like=like), saved.state_dict(), rtol=0, atol=0)
    with pytest.raises(TypeError, match=r"Pass its state_dict\(\)"):
        av.save(path, saved)
    with pytest.raises(ValueError, match=r"state_dict\(\)"):
        av.load(path, like=fresh)
    with pytest.raises(TypeError, match="sparse"):
        av.save(path, torch.eye(2).to_sparse())


def test_the_flat_names_of_another_program(tmp_path):
    save_file({"layers.0.w": np.ones(2), "HEAD/bias": np.ones(1)}, tmp_path / "a.safetensors")
    like = {"head": {"bias": np.zeros(1)}, "layers": [{"w": np.zeros(2, np.float32)}]}
    assert_same(av.load(tmp_path / "a.safetensors", like=like), jax.tree.map(np.ones_like, like))


EPOCHS = Quantity(2459000 + np.arange(3) / 100, "d")


@pytest.mark.parametrize(
    ("saved", "like", "message"),
    [
        ({"b": 1}, {"c": 1}, r"the file lacks a\[0\].c, and the template lacks a\[0\].b"),
        (np.ones(2), np.ones(3), r"at a\[0\], the file has shape \(2,\) and the template \(3,\)"),
        (Quantity(1, "s"), Quantity(1, "m"), r"at a\[0\], the file has 's' \(time\) and .* 'm'"),
        (Quantity(1, "km"), 1.0, "'km' .* and the template no unit"),
        (1.0, 1 * u.km, "no unit and the template 'km'"),
        (0.5, 1, "float64 values do not fit the template's int64"),
        (np.array(1e50), np.float32(0), "do not fit"),
        (np.array(1e-50), np.float32(0), "do not fit"),
        (np.array(1j), np.float32(0), "do not fit"),
        (np.array(-1), np.uint64(0), "do not fit"),
        (EPOCHS, Quantity(np.zeros(3, np.float32), "d"), "Subtract a reference time"),
        (np.ones(2), None, "the file has an array and the template a NoneType"),
        ("text", np.ones(2), "the file has 'text'"),
    ],
)
def test_a_mismatch_names_the_path(restore, saved, like, message):
    with pytest.raises(ValueError, match=f"Cannot load .*a.npz: .*{message}"):
        restore({"a": [saved, "b"]}, {"a": [like, "b"]})
