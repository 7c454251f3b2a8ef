"""The adapter protocol: how an array library tells arrayviz about its arrays."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from importlib import import_module
from itertools import chain, takewhile
from typing import Any, Protocol, TypeAlias, TypeVar

from arrayviz.arrays.grid import Grid
from arrayviz.arrays.records import UNKNOWN, Index, Placement, Summary, Values, changed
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
    # The columns of a table or of a structured array.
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
    # For an axis, an array with the coordinate of each index.
    coords: Mapping[int, object] = field(default_factory=dict)
    # By name, the coordinates that have no axis, as after selecting one time.
    scalar_coords: Mapping[str, object] = field(default_factory=dict)
    # Gives the astropy WCS, or None. It takes milliseconds to make, so that waits for a need.
    wcs: Callable[[], object] | None = None
    # If each element is a distribution, its standard deviation. The values are the means.
    spread: object = None
    # For a table that is kept row by row, how many rows to read at a time.
    batch_rows: int = 0

    def relabelled(self, **changes: Any) -> "Source":
        return changed(self, summary=changed(self.summary, **changes))

    def in_unit_of(self, inner: object) -> "Source":
        """For an array that is made of others, such as `inner`, which may be quantities."""
        cls: type = type(inner)
        if not adapter_for(cls):
            return self
        summary = source_of(inner).summary
        return self.relabelled(unit=summary.unit, physical_type=summary.physical_type)


Adapter: TypeAlias = Callable[[Any], Source]
_AdapterT = TypeVar("_AdapterT", bound=Adapter)

# Gives each member of a group with the step that leads to it, and reads no values.
Opener: TypeAlias = Callable[[Any], Iterator[tuple[str, object]]]
_OpenerT = TypeVar("_OpenerT", bound=Opener)

CLOSED = "its file is closed"


class ClosedFile(ValueError):
    """The members of a group cannot be listed any more."""


# A source stands for itself, as a table's column or an archive's member that is no object yet.
_adapters: dict[type | str, Adapter] = {Source: lambda source: source}
_openers: dict[type | str, Opener] = {}
_self_displaying: set[type | str] = set()
# An adapter module is imported when a type from its library is first met, never before.
_MODULES = {
    **{name: name for name in ("numpy", "jax", "astropy", "torch", "cupy", "mxnet", "dask")},
    **dict.fromkeys(("dpnp", "dpctl"), "sycl"),
    **dict.fromkeys(("arrayviz", "unxt", "pint", "saiunit"), "quantities"),
    "jaxlib": "jax",
    **{name: name for name in ("xarray", "pandas", "h5py", "zarr")},
    **dict.fromkeys(("scipy.sparray", "scipy.spmatrix"), "scipy"),
    "numpy.NpzFile": "npz",
    **{f"astropy.{name}": "astropy_data" for name in ("Table", "SkyCoord", "NDData")},
    **{f"astropy.{name}": "astropy_time" for name in ("Time", "TimeDelta")},
    **{f"astropy.{name}": "fits" for name in ("PrimaryHDU", "ImageHDU", "HDUList")},
    **{f"astropy.{name}": "fits_tables" for name in ("BinTableHDU", "TableHDU", "FITS_rec")},
}


def adapts(*types: type | str, keeps_display: bool = False) -> Callable[[_AdapterT], _AdapterT]:
    """Makes the decorated function the adapter for `types` and their subclasses.

    A type that should not be imported can be given as "package.ClassName", without the modules
    between the two. With `keeps_display`, the end of a cell shows the type as it would without
    arrayviz.
    """

    def register(adapter: _AdapterT) -> _AdapterT:
        _adapters.update(dict.fromkeys(types, adapter))
        _self_displaying.update(types if keeps_display else ())
        adapter_for.cache_clear()
        return adapter

    return register


def opens(*types: type | str, keeps_display: bool = False) -> Callable[[_OpenerT], _OpenerT]:
    """As `adapts`, for a group of arrays, such as an HDF5 file, which becomes a container."""

    def register(opener: _OpenerT) -> _OpenerT:
        _openers.update(dict.fromkeys(types, opener))
        _self_displaying.update(types if keeps_display else ())
        opener_for.cache_clear()
        return opener

    return register


def _keys(cls: type) -> list[type | str]:
    """`cls` and its bases, each also by name. The modules that register them are imported."""
    keys: list[type | str] = []
    for base in cls.__mro__:
        package = package_of(base)
        keys += [base, name := f"{package}.{base.__name__}"]
        if module := _MODULES.get(name) or _MODULES.get(package):
            import_module(f"arrayviz.arrays.adapters.{module}")
    return keys


@lru_cache(maxsize=512)
def opener_for(cls: type) -> Opener | None:
    return next((_openers[key] for key in _keys(cls) if key in _openers), None)


def is_group(cls: type) -> bool:
    return opener_for(cls) is not None


def keeps_display(cls: type) -> bool:
    return not _self_displaying.isdisjoint(_keys(cls))


@lru_cache(maxsize=512)
def adapter_for(cls: type) -> Adapter | None:
    """Goes by the type alone, since an object's attributes can lie or raise."""
    if adapter := next((_adapters[key] for key in _keys(cls) if key in _adapters), None):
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


def without_values(array: object, why: str) -> Source:
    """For an object of which nothing is known but its type."""
    cls = type(array)
    blank = Summary(package_of(cls), (), UNKNOWN, 0, Placement(), kind=cls.__name__, unread=why)
    return Source(blank)


def source_of(array: object) -> Source:
    cls: type = type(array)
    adapter = adapter_for(cls)
    if adapter is None:
        raise TypeError(
            "expected an array or a quantity (JAX, NumPy, astropy, torch, ...), or a container "
            f"with one in it, but got {cls.__name__}"
        )
    return adapter(array)
