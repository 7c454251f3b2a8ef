"""Telling a variable that is between two steps from one whose buffer is gone for good."""

from collections.abc import Iterable, Iterator
from itertools import islice
from weakref import WeakValueDictionary

from arrayviz.arrays.containers import children, is_container
from arrayviz.backends import imported
from arrayviz.backends.recognition import bare

# A tree is donated whole, so its first few items tell.
_MOST_ITEMS = 24


class Donations:
    def __init__(self) -> None:
        self._seen: WeakValueDictionary[int, object] = WeakValueDictionary()

    def are_new(self, values: Iterable[object], remember: bool) -> bool:
        """Whether `values` hold a deleted array that has not been remembered."""
        deleted = {id(each): each for value in values for each in _deleted_in(value)}
        are_new = any(key not in self._seen for key in deleted)
        if remember:
            self._seen.update(deleted)
        return are_new


def _deleted_in(value: object) -> list[object]:
    # Only JAX donates.
    tests = [library.is_deleted for library in imported() if library.name == "jax"]
    try:
        return [each for test in tests for each in filter(test, islice(_items(value), _MOST_ITEMS))]
    except Exception:
        # Its own code for listing children has failed.
        return []


def _items(value: object) -> Iterator[object]:
    yield (value := bare(value))
    if is_container(type(value)):
        for _, child in children(value):
            yield from _items(child)
