"""What is in an array, where it lives, its unit, and how it got that way.

Public names load on first use, so that importing arrayviz imports no array library.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from arrayviz.record import Record

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell

    from arrayviz.arrays.inspection import inspect as inspect
    from arrayviz.arrays.showing import show as show
    from arrayviz.comparison import compare as compare
    from arrayviz.files import load as load
    from arrayviz.files import save as save
    from arrayviz.jupyter.explorer import explore as explore
    from arrayviz.render.arrays.one_line import brief as brief
    from arrayviz.trace.nans import first_nan as first_nan
    from arrayviz.trace.probe import probe as probe
    from arrayviz.trace.program import explain as explain
    from arrayviz.trace.promotion import promotion as promotion
    from arrayviz.trace.promotion import result_type as result_type
    from arrayviz.units.autodiff import grad as grad
    from arrayviz.units.autodiff import hessian as hessian
    from arrayviz.units.autodiff import jacfwd as jacfwd
    from arrayviz.units.autodiff import jacrev as jacrev
    from arrayviz.units.autodiff import value_and_grad as value_and_grad
    from arrayviz.units.calculator import CalculatorError as CalculatorError
    from arrayviz.units.calculator import calculate as calculate
    from arrayviz.units.covariance import covariance as covariance
    from arrayviz.units.jit import jit as jit
    from arrayviz.units.quantity import Quantity as Quantity
    from arrayviz.units.quantity import with_unit as with_unit
    from arrayviz.units.unitful import diffeqsolve as diffeqsolve
    from arrayviz.units.unitful import unitful as unitful

__version__ = "0.1.0"

_HOMES = {
    "inspect": "arrays.inspection",
    "brief": "render.arrays.one_line",
    "show": "arrays.showing",
    "explore": "jupyter.explorer",
    "Quantity": "units.quantity",
    "with_unit": "units.quantity",
    "calculate": "units.calculator",
    "CalculatorError": "units.calculator",
    "jit": "units.jit",
    "grad": "units.autodiff",
    "value_and_grad": "units.autodiff",
    "jacfwd": "units.autodiff",
    "jacrev": "units.autodiff",
    "hessian": "units.autodiff",
    "unitful": "units.unitful",
    "diffeqsolve": "units.unitful",
    "promotion": "trace.promotion",
    "result_type": "trace.promotion",
    "explain": "trace.program",
    "first_nan": "trace.nans",
    "probe": "trace.probe",
    "compare": "comparison",
    "save": "files",
    "load": "files",
    "covariance": "units.covariance",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'arrayviz' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"arrayviz.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted(__all__)


def load_ipython_extension(shell: "InteractiveShell") -> None:
    from arrayviz.jupyter.extension import load

    load(shell)


def unload_ipython_extension(shell: "InteractiveShell") -> None:
    from arrayviz.jupyter.extension import unload

    unload(shell)


def _display_method(name: str) -> Any:
    return lambda record: getattr(import_module("arrayviz.render.display"), name)(record)


for _method, _renderer in (
    ("__repr__", "as_text"),
    ("_repr_html_", "as_html"),
    ("__rich__", "as_rich"),
):
    setattr(Record, _method, _display_method(_renderer))
