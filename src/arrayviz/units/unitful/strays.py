"""The bare factors that may stand between an angle in degrees and a trigonometric function.

Bare code converts angles by multiplying, and so does unitful. A factor that is a conversion in
disguise would be applied twice, so only those that cannot be one are let through.
"""

from collections.abc import Sequence
from fractions import Fraction

from arrayviz.units.unitful.errors import Refusal
from arrayviz.units.unitful.facts import Fact, Stray

# Harmonics and half angles are below this. The 15 between hours and degrees is not.
_LARGEST_TERM = 12
# 3.1416 counts as π in a conversion, which leaves this much.
_TOLERANCE = 5e-5


def _is_simple(stray: Stray) -> bool:
    ratio = Fraction(stray.factor).limit_denominator(_LARGEST_TERM)
    return 0 < ratio.numerator <= _LARGEST_TERM and abs(ratio / stray.factor - 1) < _TOLERANCE


def worst(facts: Sequence[Fact]) -> Stray | None:
    """What a sum or a choice of these values inherits."""
    return min((fact.stray for fact in facts if fact.stray), key=_is_simple, default=None)


def check(fact: Fact) -> None:
    """For the operand of a trigonometric function."""
    if (stray := fact.stray) and not _is_simple(stray):
        reason = (
            f"{{}}: the bare factor {stray.factor:.6g} on {stray.angle.describe()} may or may"
            " not be a conversion."
        )
        advice = (
            "Remove a conversion, which unitful makes by itself. For a product, write the number as"
            f" av.Quantity({stray.factor:.6g}, '')."
        )
        raise Refusal(reason, [fact], advice).at(stray.site)
