"""A unit as text that astropy, and so most other readers, take for the same unit."""

import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache

import astropy.units as u

from arrayviz.units.tags import Tag, Unit, tag_of
from arrayviz.units.vocabulary import parse_unit

# The units of a reader who has enabled none.
_BUILT_IN = [u.si, u.cgs, u.astrophys, u.misc, u.photometric, u.function.units]


@lru_cache(256)
def written(tag: Tag, syntax: str) -> tuple[str, str]:
    """The text for the file, and the unit's own name if only that restores it.

    They differ for a unit that others lack or would misread: to astropy, `mph` is a milliphoton.
    """
    name = str(tag.unit)
    with warnings.catch_warnings(action="ignore"):
        texts = (
            text
            for text in _spellings(tag.unit, syntax)
            if _means(text, tag, _as_astropy_reads) and _means(text, tag, parse_unit)
        )
        text, is_name_known = next(texts, None), _means(name, tag, parse_unit)
    if text is None and not (is_name_known and name.isascii()):
        raise ValueError(f"its unit '{name}' has no text that could be read back")
    text = name if text is None else text
    return text, name if is_name_known else text


def _spellings(unit: Unit, syntax: str) -> Iterator[str]:
    with suppress(ValueError):
        yield unit.to_string(syntax)
    yield str(unit)
    if isinstance(unit, u.UnitBase):
        # astropy prints only six digits of a scale.
        for whole in (unit, unit.decompose()):
            yield f"{float(whole.scale)!r} {u.CompositeUnit(1, whole.bases, whole.powers)}".strip()


def _as_astropy_reads(text: str) -> Unit:
    with u.set_enabled_units(_BUILT_IN):
        return u.Unit(text)


def _means(text: str, tag: Tag, parse: Callable[[str], Unit]) -> bool:
    try:
        other = tag_of(parse(text))
    except ValueError:
        return False
    return other.dimensions == tag.dimensions and math.isclose(other.size, tag.size, rel_tol=1e-14)
