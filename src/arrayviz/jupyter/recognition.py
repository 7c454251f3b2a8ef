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
    if "numpy" not in sys.modules or (not settings.override and _has_printer(cls, formatter)):
        return None
    from arrayviz.arrays.brief import is_array
    from arrayviz.arrays.inspection import record_of
    from arrayviz.arrays.records import Summary
    from arrayviz.arrays.source import keeps_display
    from arrayviz.arrays.summaries import Depth
    from arrayviz.backends.recognition import package_of

    if package_of(cls) in ("jax", "jaxlib") and not is_array(obj):
        from arrayviz.trace.program import program_of

        if program := program_of(obj):
            return program
    if not (settings.cards if is_array(obj) else settings.trees) or _has_own_display(obj):
        return None

    def counts(leaf: object) -> bool:
        """A container of nothing but data frames and the like keeps its repr, as they do."""
        return is_array(leaf) and not keeps_display(type(leaf))

    try:
        return record_of(obj, Depth.PICTURES if settings.pictures else Depth.VALUES, counts)
    except KeyboardInterrupt:
        layout = record_of(obj, Depth.LAYOUT, counts)
        if isinstance(layout, Summary):
            return replace(layout, unread=_INTERRUPTED)
        return layout and replace(layout, incomplete=_INTERRUPTED)


def catch_all_printer(formatter: DisplayFormatter) -> object | None:
    """What draws every object as HTML, if the user has installed such a thing, as treescope is."""
    printer: object = formatter.formatters["text/html"].type_printers.get(object)
    return printer if _is_chosen(printer) else None


def _has_printer(cls: type, formatter: DisplayFormatter) -> bool:
    """Whether the user has registered a printer for the type, itself or by name."""
    registries = (
        formatter.ipython_display_formatter,
        formatter.mimebundle_formatter,
        *formatter.formatters.values(),
    )
    # A text printer for `object` is a fallback, and no reason to go without cards.
    bases = cls.__mro__[:-1]
    return catch_all_printer(formatter) is not None or any(
        _is_chosen(each.type_printers.get(base))
        or _is_chosen(each.deferred_printers.get((base.__module__, base.__name__)))
        for each in registries
        for base in bases
    )


def _has_own_display(obj: object) -> bool:
    """Whether the author of the class has chosen how it looks."""
    from arrayviz.arrays.brief import is_array
    from arrayviz.arrays.source import keeps_display, unadapted_bases

    if keeps_display(type(obj)):
        return True
    # A subclass of an array with its own repr may carry something, such as a unit, that the
    # adapter knows nothing of.
    methods = (*_DISPLAY_METHODS, "__repr__") if is_array(obj) else _DISPLAY_METHODS
    return any(name in vars(base) for base in unadapted_bases(type(obj)) for name in methods)


def _is_chosen(printer: object) -> bool:
    """False for no printer, and for those that come with the shell."""
    module = str(getattr(printer, "__module__", ""))
    return printer is not None and not module.startswith(("IPython.", "google.colab"))
