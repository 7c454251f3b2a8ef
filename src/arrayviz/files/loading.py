"""`av.load`."""

import os
from pathlib import Path
from typing import Any

from arrayviz.files.formats import format_to_read
from arrayviz.files.leaves import Loaded, restored
from arrayviz.files.manifest import tree_of
from arrayviz.files.templates import filled


def load(path: str | os.PathLike[str], *, like: object = None) -> Any:
    """Read a file of `av.save`, or another program's .npy, .npz, .safetensors, HDF5 or FITS file.

    Args:
        path: The file. Nothing in it is ever unpickled.
        like: A tree, such as a model, whose classes, units, dtypes and devices the result takes.
            Its paths and shapes must be those of the file.

    Without `like`, the result is the tree that was saved, or a dict of another program's arrays.
    An array that has a unit is a quantity.

    >>> save("track.npz", {"length": Quantity([1.5], "km")})
    >>> load("track.npz", like={"length": Quantity([0.0], "m")})
    {'length': Quantity([1500.], 'm')}
    """
    path = Path(path).expanduser()
    format = format_to_read(path)
    try:
        tree = tree_of(format.read(path))
    except MemoryError as error:
        raise MemoryError(f"Cannot load {path}: {error}") from None
    except Exception as error:
        # For a damaged file, these libraries raise errors of nearly every class.
        cause = (
            error if type(error) is ValueError else f"it is damaged, truncated or foreign: {error}"
        )
        raise ValueError(f"Cannot load {path}: {str(cause).rstrip('.')}.") from error
    return _restored(tree) if like is None else filled(like, tree, path)


def _restored(node: Any) -> object:
    if type(node) is dict:
        return {key: _restored(child) for key, child in node.items()}
    if type(node) in (list, tuple):
        return type(node)(map(_restored, node))
    return restored(node) if type(node) is Loaded else node
