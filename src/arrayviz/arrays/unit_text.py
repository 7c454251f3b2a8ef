"""Units that a file or a labelled array holds as text."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np

_UNIT_KEYS = ("units", "unit", "bunit")


def as_text(value: object) -> str:
    """An attribute as text. HDF5 also gives bytes, and arrays of one string."""
    if isinstance(value, np.ndarray) and value.size == 1:
        value = value.item()
    return (value.decode(errors="replace") if isinstance(value, bytes) else str(value)).strip()


def unit_attribute(attributes: Mapping[Any, Any]) -> object:
    """What is under `units`, `unit` or `BUNIT`, in any case. None if that is absent or blank."""
    keys = {str(key).lower(): key for key in attributes}
    found = (attributes[keys[name]] for name in _UNIT_KEYS if name in keys)
    return next((each for each in found if each is not None and as_text(each)), None)


def unit_in(attributes: Mapping[Any, Any]) -> str | None:
    return None if (given := unit_attribute(attributes)) is None else as_text(given)


@lru_cache(maxsize=256)
def labels_for(text: str | None) -> Mapping[str, Any]:
    """The fields of a summary for this unit. One that cannot be read stays as it was written."""
    if not text:
        return {}
    if text.upper() == "N/A":
        return _as_written(text, "N/A may mean 'not applicable', or newtons per ampere.")
    from arrayviz.arrays.adapters.astropy import unit_labels
    from arrayviz.units.vocabulary import parse_unit

    try:
        return {**unit_labels(parse_unit(text)), "unit_text": text}
    except ValueError as error:
        return _as_written(text, str(error))


def _as_written(text: str, cause: str) -> Mapping[str, Any]:
    return {"unit": text, "unit_text": text, "unit_error": cause}


def title_in(attributes: Mapping[Any, Any], name: object = None) -> str:
    """An array's name, with the description that CF's attributes give."""
    described = (attributes[key] for key in ("long_name", "standard_name") if key in attributes)
    parts = (as_text(each) for each in (name, next(described, None)) if each is not None)
    return ": ".join(dict.fromkeys(filter(None, parts)))
