"""Which objects arrayviz displays, and as what."""

import sys
from dataclasses import replace

from IPython.core.formatters import DisplayFormatter

from arrayviz.jupyter.settings import ArrayViz
from arrayviz.record import Record

_DISPLAY_METHODS = (
    "_ipython_display_",
    "_repr_mimebundle_",
    *(f"_repr_{name}_" for name in ("html", "markdown", "latex", "svg", "png", "jpeg", "pretty")),
)
_INTERRUPTED = "interrupted before the values were read"


def record_for(obj: object, settings: ArrayViz, formatter: DisplayFormatter) -> Record | None:
    """None leaves `obj` to IPython."""
    cls = type(obj)
    if issubclass(cls, Record):
        return obj  # type: ignore[return-value]
    # Every array library imports NumPy.
    if "numpy" not in sys.modules:
        return None
    from arrayviz.arrays.brief import is_array
    from arrayviz.arrays.inspection import record_of
    from arrayviz.arrays.records import Summary
    from arrayviz.arrays.source import library_of
    from arrayviz.arrays.summaries import Depth

    if library_of(cls) in ("jax", "jaxlib") and not is_array(obj):
        from arrayviz.trace.program import program_of

        if program := program_of(obj):
            return program
    if not (settings.cards if is_array(obj) else settings.trees) or _has_own_display(
        obj, formatter
    ):
        return None
    try:
        return record_of(obj, Depth.PICTURES if settings.pictures else Depth.VALUES)
    except KeyboardInterrupt:
        layout = record_of(obj, Depth.LAYOUT)
        if isinstance(layout, Summary):
            return replace(layout, unread=_INTERRUPTED)
        return layout and replace(layout, incomplete=_INTERRUPTED)


def _has_own_display(obj: object, formatter: DisplayFormatter) -> bool:
    """Whether the user, or the author of the class, has already chosen how it looks."""
    from arrayviz.arrays.brief import is_array
    from arrayviz.arrays.source import unadapted_bases

    cls: type = type(obj)
    registries = (
        formatter.ipython_display_formatter,
        formatter.mimebundle_formatter,
        *formatter.formatters.values(),
    )
    # A printer for `object` is a catch-all, not a choice.
    bases = cls.__mro__[:-1]
    printers = [each.type_printers.get(base) for each in registries for base in bases]
    if any(printer and not _is_ipython_default(printer) for printer in printers):
        return True
    # A subclass of an array with its own repr may carry something, such as a unit, that the
    # adapter knows nothing of.
    methods = (*_DISPLAY_METHODS, "__repr__") if is_array(obj) else _DISPLAY_METHODS
    return any(name in vars(base) for base in unadapted_bases(cls) for name in methods)


def _is_ipython_default(printer: object) -> bool:
    return str(getattr(printer, "__module__", "")).startswith("IPython.")
