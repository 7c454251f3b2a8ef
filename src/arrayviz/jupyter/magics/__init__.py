"""One module for each magic. They load with the extension, so they import lazily."""

from importlib import import_module
from pkgutil import iter_modules

from IPython.core.magic import Magics


def magics_classes() -> list[type[Magics]]:
    modules = [import_module(f"{__name__}.{found.name}") for found in iter_modules(__path__)]
    return [
        value
        for module in modules
        for value in vars(module).values()
        if isinstance(value, type)
        and issubclass(value, Magics)
        and value.__module__ == module.__name__
    ]
