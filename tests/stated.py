"""Whether output bears out what the docs state of it."""

import re
from decimal import Decimal

_NUMBER = r"-?\d+(?:\.\d*)?(?:e[-+]?\d+)?"
_TOKEN = re.compile(rf"(?<![\w.]){_NUMBER}(?!\w)|\w+")


def _tokens(text):
    return _TOKEN.findall(re.sub(r"(?<=\d),(?=\d{3}\b)", "", text.replace("−", "-")))


def _agrees(stated, shown):
    if not (re.fullmatch(_NUMBER, stated) and re.fullmatch(_NUMBER, shown)):
        return stated == shown
    last_digit = Decimal(1).scaleb(Decimal(stated).as_tuple().exponent)
    # A whole number is meant exactly, but for the rounding of float32.
    is_whole = re.fullmatch(r"-?\d+", stated)
    allowed = abs(Decimal(stated)) / 10**5 if is_whole else last_digit / 2
    return abs(Decimal(stated) - Decimal(shown)) <= allowed


def first_missing(stated, shown):
    """The first word or number of `stated` that `shown` lacks, taking them in order, or None.

    Punctuation does not count, and a number need agree only to the digits that are stated.
    """
    rest = iter(_tokens(shown))
    missing = (each for each in _tokens(stated) if not any(_agrees(each, other) for other in rest))
    return next(missing, None)
