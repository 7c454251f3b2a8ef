"""Units that a file or a labelled array holds as text."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np

_UNIT_KEYS = ("units", "unit", "bunit")
# Whoever types one of these means the unit. Whoever wrote a file may not have.
_TWO_MEANINGS = {
    "N/A": "'not applicable', or newtons per ampere",
    "GPM": "geopotential metres, or gallons per minute",
}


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


def parse_label(text: str) -> Any:
    """The unit that a file's text names. Raises a ValueError with the cause."""
    from arrayviz.units.vocabulary import parse_unit

    if meanings := _TWO_MEANINGS.get(text.upper()):
        raise ValueError(f"The unit '{text}' may mean {meanings}.")
    return parse_unit(text)


@lru_cache(maxsize=256)
def labels_for(text: str | None) -> Mapping[str, Any]:
    """The fields of a summary for this unit. One that cannot be read stays as it was written."""
    if not text:
        return {}
    from arrayviz.arrays.adapters.astropy import unit_labels

    try:
        return {**unit_labels(parse_label(text)), "unit_text": text}
    except ValueError as error:
        return {"unit": text, "unit_text": text, "unit_error": str(error)}


def title_in(attributes: Mapping[Any, Any], name: object = None) -> str:
    """An array's name, with the description that CF's attributes give."""
    described = (attributes[key] for key in ("long_name", "standard_name") if key in attributes)
    parts = (as_text(each) for each in (name, next(described, None)) if each is not None)
    return ": ".join(dict.fromkeys(filter(None, parts)))
