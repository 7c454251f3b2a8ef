"""Labels: a number beside each element that says where its NaN or infinity was made.

Events are numbered by a clock as the program runs. An element computed from several labelled
ones takes the least label, so the bits are in order of blame, from the highest down:

    2 bits   a NaN; an infinity that was computed; an infinity that was given, as masks are
    1 bit    clear if the event is the one in focus
    28 bits  the event's time or, for the event in focus, the element's number in it
    1 bit    set once the element has passed through a backward pass

In place of an array of labels, a value has None if it is finite throughout, and `CONSTANT` if it
is a constant that is not, and that no line of the user's has read yet.
"""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

NAN = np.uint32(0)
COMPUTED_INF = np.uint32(1 << 30)
GIVEN_INF = np.uint32(2 << 30)
FINITE = np.uint32(0xFFFFFFFF)
UNFOCUSED = np.uint32(1 << 29)
BACKWARD = np.uint32(1)
END_OF_TIME = (1 << 28) - 1


@jax.tree_util.register_static
@dataclass(frozen=True)
class _Constant:
    pass


CONSTANT = _Constant()


def number_in(label: int) -> int:
    """The time, or the element's number."""
    return label >> 1 & END_OF_TIME


def is_inexact(value: Any) -> bool:
    dtype = getattr(value, "dtype", None)
    if dtype is None:
        return isinstance(value, float | complex)
    return bool(jnp.issubdtype(dtype, jnp.inexact))


def has_non_finite(value: Any) -> bool:
    if isinstance(value, jax.Ref) or not is_inexact(value):
        return False
    if isinstance(value, jax.Array) and next(iter(value.devices())).platform != "cpu":
        return not jnp.isfinite(value).all()
    return not np.isfinite(np.asarray(value)).all()


def label_of_constant(value: Any) -> Any:
    return CONSTANT if has_non_finite(value) else None


def filled(xp: Any, label: Any, value: Any) -> Any:
    """`label` as an array. `xp` is NumPy for values that are known, and `jax.numpy` otherwise."""
    if label is not None:
        return label
    if xp is np:
        return np.broadcast_to(FINITE, np.shape(value))
    return jnp.full_like(value, FINITE, np.uint32)


def settled(xp: Any, value: Any, inherited: Any, event: Any, infinity: Any) -> Any:
    """The labels of a result: inherited where they account for an element, else this event's.

    An infinity does not account for a NaN, so that the event that turns one into the other is
    found too.
    """
    nan = xp.isnan(value)
    label = xp.where(nan, NAN, infinity) | event
    if inherited is not None:
        label = xp.where(inherited < xp.where(nan, COMPUTED_INF, FINITE), inherited, label)
    return xp.where(xp.isfinite(value), FINITE, label)
