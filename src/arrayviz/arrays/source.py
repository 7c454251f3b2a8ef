"""The adapter protocol: how an array library tells arrayviz about its arrays."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from importlib import import_module
from itertools import chain, takewhile
from typing import Any, Protocol, TypeAlias, TypeVar

from arrayviz.arrays.grid import Grid
from arrayviz.arrays.records import Index, Summary, Values
from arrayviz.arrays.tally import Tally
from arrayviz.backends.recognition import package_of


class Part(Protocol):
    """A block of an array that lives in one place, at index `start` of the whole."""

    @property
    def start(self) -> Index: ...

    @property
    def shape(self) -> Index: ...

    def tally(self, grid: Grid | None = None) -> Tally:
        """Statistics of every element, worked out where they are, with the part's own indices.

        In the same pass, it sends the blocks of a picture to `grid`.
        """

    def gather(self, indices: Sequence[Values]) -> Values:
        """A host copy of the elements at `indices`: one array for each axis, which broadcast."""


@dataclass(frozen=True)
class Source:
    """An array as arrayviz reads it. Making one reads no values."""

    summary: Summary
    # The distinct blocks within reach. None if there are no values: `summary.unread` says why.
    parts: Callable[[], Sequence[Part]] | None = None
    # Arrays with the same owner share memory: its address or id, and its size in bytes.
    owner: tuple[int, int] | None = None
    # The columns of a structured array.
    fields: Mapping[str, object] = field(default_factory=dict)
    # What stored values are multiplied by to give the real ones.
    scale: float = 1
    # Whether reading runs a computation, which only happens when the user asks.
    lazy: bool = False
    # For a wrapper, the library of the array inside.
    inner_library: str = ""
    # Equal for objects that are one and the same view of memory, as tied weights are.
    identity: Hashable = None
    # The array in which the library has accumulated this one's gradient, as in torch's `.grad`,
    # or its source once that has been read ahead.
    gradient: object = None

    def relabelled(self, **changes: Any) -> "Source":
        return replace(self, summary=replace(self.summary, **changes))

    def in_unit_of(self, inner: object) -> "Source":
        """For an array that is made of others, such as `inner`, which may be quantities."""
        cls: type = type(inner)
        if not adapter_for(cls):
            return self
        summary = source_of(inner).summary
        return self.relabelled(unit=summary.unit, physical_type=summary.physical_type)


Adapter: TypeAlias = Callable[[Any], Source]
_AdapterT = TypeVar("_AdapterT", bound=Adapter)

_adapters: dict[type | str, Adapter] = {}
# An adapter module is imported when a type from its library is first met, never before.
_MODULES = {
    **{name: name for name in ("numpy", "jax", "astropy", "torch", "cupy", "mxnet", "dask")},
    **dict.fromkeys(("dpnp", "dpctl"), "sycl"),
    **dict.fromkeys(("arrayviz", "unxt", "pint", "saiunit"), "quantities"),
    "jaxlib": "jax",
}


def adapts(*types: type | str) -> Callable[[_AdapterT], _AdapterT]:
    """Makes the decorated function the adapter for `types` and their subclasses.

    A type that should not be imported can be given as "package.ClassName", without the modules
    between the two.
    """

    def register(adapter: _AdapterT) -> _AdapterT:
        _adapters.update(dict.fromkeys(types, adapter))
        adapter_for.cache_clear()
        return adapter

    return register


@lru_cache(maxsize=512)
def adapter_for(cls: type) -> Adapter | None:
    """Goes by the type alone, since an object's attributes can lie or raise."""
    for base in cls.__mro__:
        if module := _MODULES.get(package_of(base)):
            import_module(f"arrayviz.arrays.adapters.{module}")
    if adapter := next(filter(None, map(_own_adapter, cls.__mro__)), None):
        return adapter
    names = {name for base in cls.__mro__ for name in vars(base)}
    if "__array_namespace__" not in names:
        return None
    # Read as a bare array, an unknown kind of quantity would lose its unit.
    annotated = {name for base in cls.__mro__ for name in getattr(base, "__annotations__", ())}
    if not {"unit", "units"} & (names | annotated):
        from arrayviz.arrays.adapters.array_api import adapt

        return adapt
    return None


def _own_adapter(cls: type) -> Adapter | None:
    return _adapters.get(cls) or _adapters.get(f"{package_of(cls)}.{cls.__name__}")


def unadapted_bases(cls: type) -> list[type]:
    """`cls` and its bases, short of the first from the library whose adapter reads it."""
    adapted = (base for base in cls.__mro__ if _own_adapter(base))
    standard = (base for base in cls.__mro__ if "__array_namespace__" in vars(base))
    library = package_of(next(chain(adapted, standard), object))
    return list(takewhile(lambda base: package_of(base) != library, cls.__mro__))


def source_of(array: object) -> Source:
    cls: type = type(array)
    adapter = adapter_for(cls)
    if adapter is None:
        raise TypeError(
            "expected an array or a quantity (JAX, NumPy, astropy, torch, ...), or a container "
            f"with one in it, but got {cls.__name__}"
        )
    return adapter(array)
