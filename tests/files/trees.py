"""What the tests of files share."""

import astropy.units as u
import jax.numpy as jnp
import numpy as np

from arrayviz import Quantity

SUFFIXES = ("npz", "safetensors", "h5", "fits")


def assert_same(found, expected):
    assert type(found) is type(expected)
    if isinstance(expected, dict):
        assert_same(list(found.items()), list(expected.items()))
    elif isinstance(expected, (list, tuple)):
        for pair in zip(found, expected, strict=True):
            assert_same(*pair)
    elif isinstance(expected, Quantity):
        assert (str(found.unit), found.stored.scale) == (str(expected.unit), expected.stored.scale)
        assert_same(found.stored.leaf, expected.stored.leaf)
    elif hasattr(expected, "dtype"):
        assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
        assert getattr(found, "unit", None) == getattr(expected, "unit", None)
        assert np.asarray(found).tobytes() == np.asarray(expected).tobytes()
    else:
        assert repr(found) == repr(expected)


def sample():
    """What the files in `stored` hold. They are of format 1, and are never written again."""
    return {
        "speed": Quantity(jnp.array([1.5, -2.0]), "mph"),
        "mass": Quantity(jnp.array([1.0, 2.0]), "kg") * 2.0**140,
        "layers": [{"w": jnp.ones((2, 3), jnp.bfloat16) / 3, 7: np.array([True, False])}, ()],
        "a/b.Å": (np.array(2**64 - 1, np.uint64), 20 * u.deg_C, None),
        "step": 300,
        "losses": [0.5, 0.25],
        "note": "it's text & more",
    }
