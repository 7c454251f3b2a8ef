"""`av.save`."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from arrayviz.files.formats import format_to_write
from arrayviz.files.manifest import contents_of


def save(path: str | os.PathLike[str], tree: object) -> None:
    """Write arrays and quantities to a file that `av.load` and other programs can read.

    Args:
        path: Its suffix chooses the format: .npz, .safetensors, .h5 or .fits.
        tree: An array, a quantity, a number or text, or nested dicts, lists, tuples and pytrees
            of those.

    What would not come back exactly is refused before anything is written, and a save that fails
    leaves an older file of that name whole.

    >>> save("orbit.h5", {"radius": Quantity([1.0, 5.2], "AU"), "steps": 300})
    >>> load("orbit.h5")["radius"]
    Quantity([1. , 5.2], 'AU')
    """
    path = Path(path).expanduser()
    format = format_to_write(path)
    try:
        contents = contents_of(tree, format)
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"Cannot save {path}: {error}") from None
    with _replacing(path) as draft:
        try:
            format.write(draft, contents)
        except Exception as error:
            # For a full disk, each library has an error of its own, which names the draft.
            raise OSError(f"Cannot save {path}, which is left as it was: {error}") from error


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    """A new file that takes the place of `path` in one step, if the block ends well."""
    # A symbolic link stays, and points to the new file.
    target = path.resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "No such folder", str(path.parent))
    if target.is_dir():
        raise IsADirectoryError(errno.EISDIR, "That is a folder", str(path))
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, "The file is read-only", str(path))
    with TemporaryDirectory(prefix=".arrayviz-", dir=target.parent) as folder:
        draft = Path(folder, path.name)
        # safetensors makes its files private, so the mode is noted first.
        draft.touch()
        mode = stat.S_IMODE((target if target.exists() else draft).stat().st_mode)
        draft.unlink()
        yield draft
        draft.chmod(mode)
        draft.replace(target)
