"""Refusals, and where in the user's source they belong."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from textwrap import shorten
from types import CodeType, FrameType
from typing import NamedTuple

import astropy.units as u
import jax
import jax.numpy as jnp

from arrayviz.record import Record
from arrayviz.source import SourceSpan, user_span
from arrayviz.units.tags import ONE
from arrayviz.units.unitful.facts import Fact, Site

_NAMESPACES = (jnp, jnp.linalg, jnp.fft, jax.nn)


class Provenance(NamedTuple):
    """An operand's unit, and the argument or expression that it came from."""

    unit: str
    argument: str | None
    span: SourceSpan | None


@dataclass(frozen=True, repr=False)
class Mismatch(Record):
    reason: str
    span: SourceSpan | None
    operands: tuple[Provenance, ...] = ()
    advice: str = ""

    @property
    def origins(self) -> list[str]:
        """Where each unit came from, unless that is the underlined expression itself."""
        lines = []
        for unit, argument, span in self.operands:
            if argument:
                lines.append(f"{unit} comes from the argument {argument}")
            elif span and span != self.span and span.text:
                where = f" at {span.place}:{span.line}" if span.place else ""
                lines.append(f"{unit} comes from {shorten(span.text, 80, placeholder=' …')}{where}")
        return lines


class UnitError(u.UnitConversionError, u.UnitTypeError):
    """The units of a function do not work out. `mismatch` says where and why."""

    def __init__(self, mismatch: Mismatch) -> None:
        super().__init__(mismatch)
        self.mismatch = mismatch

    def _render_traceback_(self) -> list[str]:
        return [f"UnitError: {self}"]


class Refusal(Exception):
    """Raised by a rule, which knows no source. `{}` in the reason is the operation's name."""

    def __init__(self, reason: str, operands: Sequence[Fact] = (), advice: str = "") -> None:
        super().__init__(reason)
        self.reason, self.operands, self.advice = reason, operands, advice

    def at(self, site: Site | None) -> UnitError:
        operands = tuple(_provenance(fact) for fact in self.operands if fact.origin)
        reason = self.reason.replace("{}", _operation(site) if site else "The result")
        return UnitError(Mismatch(reason, (site and site.span) or caller(), operands, self.advice))


def describe(fact: Fact) -> str:
    if fact.logs:
        return f"the logarithm of {fact.logs[0][0].describe()}"
    if fact.tag is None and fact.known is not None:
        return f"the bare number {fact.known:.6g} (dimensionless)"
    return (fact.tag or ONE).describe()


def _provenance(fact: Fact) -> Provenance:
    if isinstance(fact.origin, Site):
        return Provenance(describe(fact), None, fact.origin.span)
    return Provenance(describe(fact), fact.origin, None)


def _operation(site: Site) -> str:
    """The primitive, and the JAX function that was called if that is another."""
    name: str = site.equation.primitive.name
    called = [each.lstrip("_") for each in site.jax_functions()]
    public = [each for each in called if any(hasattr(space, each) for space in _NAMESPACES)]
    return f"{name} (in {public[-1]})" if public and name not in public[-1] else name


def caller() -> SourceSpan | None:
    """The user's code that is running now."""

    def frames(frame: FrameType | None) -> Iterator[tuple[CodeType, int]]:
        while frame:
            yield frame.f_code, frame.f_lasti
            frame = frame.f_back

    return user_span(frames(sys._getframe()))
