"""The layers of torch, equinox and flax NNX models: their settings and their parameters."""

import dataclasses
import inspect
import sys
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from arrayviz.arrays.brief import brief, is_array
from arrayviz.arrays.containers import children, children_with_static_fields, is_torch_module
from arrayviz.arrays.records import Summary


def _is_from(cls: type, module_name: str, class_name: str) -> bool:
    """No object can be of a library's class before that library is imported."""
    module = sys.modules.get(module_name)
    return issubclass(cls, getattr(module, class_name, ()))


def is_layer(obj: object) -> bool:
    cls = type(obj)
    return (
        is_torch_module(cls)
        or _is_from(cls, "equinox", "Module")
        or _is_from(cls, "flax.nnx", "Module")
    )


def boxed_array(obj: object) -> object | None:
    """The array in an NNX variable, such as a `Param`. None for anything else."""
    if not _is_from(type(obj), "flax.nnx", "Variable"):
        return None
    return next((child for _, child in children(obj) if is_array(child)), None)


def is_parameter(array: object, summary: Summary, box: object | None) -> bool:
    """Whether an array in a layer is trained. `box` is the NNX variable around it, if any."""
    if box is not None:
        return _is_from(type(box), "flax.nnx", "Param")
    if summary.library == "torch":
        return _is_from(type(array), "torch.nn", "Parameter")
    return "float" in summary.dtype or "complex" in summary.dtype


def listed_children(container: Any) -> Iterator[tuple[str, object]]:
    """The children that get rows in a table. A layer's static fields are in its label instead."""
    if _is_from(type(container), "flax.nnx", "List"):
        # Its functions, such as activations, are static, and so not among its children.
        return children(list(container))
    return children(container) if is_layer(container) else children_with_static_fields(container)


def label(layer: Any, with_children: bool = False) -> str:
    """The type of a layer and its settings: `Linear(in_features=3, out_features=4)`."""
    name = type(layer).__name__
    try:
        if not is_torch_module(type(layer)):
            settings = ", ".join(_settings(layer, with_children))
        elif next(layer.children(), None) is None or with_children:
            # Some layers have a repr of their own in place of an `extra_repr`.
            return " ".join(repr(layer).split())
        else:
            settings = " ".join(layer.extra_repr().split())
    except Exception:
        return name
    return f"{name}({settings})" if settings else name


def _settings(layer: Any, with_children: bool) -> Iterator[str]:
    """Those attributes that the constructor takes or the repr prints, if not at their default."""
    cls: type = type(layer)
    defaults = _defaults(cls)
    names = list(defaults)
    if dataclasses.is_dataclass(layer):
        names = [field.name for field in dataclasses.fields(layer) if field.repr]
    listed = set() if with_children else {step for step, _ in children(layer)}
    for name in names:
        value = vars(layer).get(name)
        if value is not None and f".{name}" not in listed:
            text = _setting(value)
            if name not in defaults or text != _setting(defaults[name]):
                yield f"{name}={text}"


def _setting(value: object) -> str:
    return (
        str(getattr(value, "__name__", None) or brief(value)) if callable(value) else brief(value)
    )


@lru_cache(maxsize=256)
def _defaults(cls: Any) -> Mapping[str, object]:
    parameters = inspect.signature(cls.__init__).parameters
    return {name: parameter.default for name, parameter in parameters.items()}
