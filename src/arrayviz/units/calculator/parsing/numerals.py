"""Numbers as they are typed and printed: 1 000 000, 3×10⁸, 1½."""

import math
import re
import unicodedata

from arrayviz.units.calculator.errors import CalculatorError, Mark, Placed, out_of_range

SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
FRACTIONS = "¼½¾⅐⅑⅒⅓⅔⅕⅖⅗⅘⅙⅚⅛⅜⅝⅞"
_LOWERED = str.maketrans(SUPERSCRIPTS + "⁻⁺ᐟ·", "0123456789-+/.")

_MIXED = re.compile(
    rf"(?:(\d+) ?)?([{FRACTIONS}])|(\d+) (\d\d?)/([1-9]\d?)(?![\d.^{SUPERSCRIPTS}])", re.ASCII
)
_DIGITS = re.compile(
    r"""(?: [1-9]\d{0,2} (?P<gap>[ ']) \d{3} (?:(?P=gap)\d{3})* (?![\d"]) | \d+(?:_\d+)* )
        (?: \. (?: (?:\d{3}\ )+ (?!10\^) \d{1,4}(?!\d) | \d+(?:_\d+)* | (?!\.) ) )?
      | \.\d+""",
    re.VERBOSE | re.ASCII,
)
_WITH_COMMAS = re.compile(r"\d[\d.]*(?:,\d[\d.]*)+", re.ASCII)
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(?:,\d{3})+(?:\.\d*)?")
_EXPONENT = re.compile(r" ?[eE] ?([+-]?\d+)|D([+-]?\d\d+|[+-]\d)|d([+-]\d\d+)", re.ASCII)
_TIMES_TEN = re.compile(
    rf""" \ *[×xX·]\ *10 (?: \ ?(?:\^|\*\*)\ ?(?: ([+-]?\d+) | [({{]([+-]?\d+)[)}}] )
                           | ([⁻⁺-]?[{SUPERSCRIPTS}]+) | \ ?(-\d+) )
         (?![\d^{SUPERSCRIPTS}]|\.\d|\*\*)""",
    re.VERBOSE | re.ASCII,
)
_LOST_SUPERSCRIPT = re.compile(r" *[×xX] *10( ?[1-9]\d?)(?![\d.])", re.ASCII)
_UNCERTAINTY = re.compile(r" ?\(\d+\)")
_OTHER_BASE = re.compile(r"0[xX][0-9a-fA-F]+|0b[01]+")
_CLOCK = re.compile(r"\d+:\d\d(?::\d\d(?:\.\d*)?)?")
_DATE = re.compile(r"\d{4}-[01]\d-[0-3]\d(?![\d.])")
# GNU units writes a fraction as 1|2.
_BARRED = re.compile(r"(\d{1,9})\|([1-9]\d{0,8})(?![\d.])", re.ASCII)


def read(
    line: str, start: int, end: int, *, in_items: bool, in_exponent: bool
) -> tuple[float, int] | None:
    """The number at `start` and where it ends, if there is one."""
    if line[start] not in "0123456789." + FRACTIONS:
        return None
    if barred := _BARRED.match(line, start, end):
        return int(barred[1]) / int(barred[2]), barred.end()
    if mixed := _MIXED.match(line, start, end):
        if mixed[2]:
            return float(mixed[1] or 0) + unicodedata.numeric(mixed[2]), mixed.end()
        if not in_exponent and int(mixed[4]) < int(mixed[5]):
            return float(mixed[3]) + int(mixed[4]) / int(mixed[5]), mixed.end()
    if other_base := _OTHER_BASE.match(line, start, end):
        cause = "The calculator reads decimal numbers only."
        raise CalculatorError(cause, "Write it in base 10.", Mark(*other_base.span()))
    if not in_items:
        _refuse_times(line, start, end)
    match = None if in_items else _WITH_COMMAS.match(line, start, end)
    if match:
        _check_commas(match)
    elif not (match := _DIGITS.match(line, start, end)):
        return None
    digits, stop = re.sub("[ ',_]", "", match[0]), match.end()
    _check_digits(digits, line, Mark(start, stop), in_items)
    exponent = _EXPONENT.match(line, stop, end)
    if not exponent and not in_exponent:
        exponent = _TIMES_TEN.match(line, stop, end)
        if not exponent:
            _refuse_lost_superscript(digits, line, Mark(start, stop))
    power = next(filter(None, exponent.groups())).translate(_LOWERED) if exponent else "0"
    stop = exponent.end() if exponent else stop
    value = float(f"{digits}e{power}")
    if math.isinf(value) or (value == 0 and digits.strip("0.")):
        raise out_of_range(Mark(start, stop))
    return value, stop


def superscript(text: str, place: Placed) -> float:
    top, _, bottom = text.translate(_LOWERED).partition("/")
    if bottom and not float(bottom):
        raise CalculatorError("This divides by zero.", "Check the exponent.", place)
    return float(top) / float(bottom or 1)


def _refuse_times(line: str, start: int, end: int) -> None:
    if clock := _CLOCK.match(line, start, end):
        parts = clock[0].split(":")
        hours, degrees = ("".join(map(str.__add__, parts, units)) for units in ("hms", "°′″"))
        raise CalculatorError(
            f"With colons, {clock[0]} could be hours, degrees or a ratio.",
            f"Write {hours} or {degrees}, or use / for a ratio.",
            Mark(*clock.span()),
        )
    if date := _DATE.match(line, start, end):
        suggestion = "To subtract, put spaces around the signs."
        raise CalculatorError("The calculator does not read dates.", suggestion, Mark(*date.span()))


def _check_commas(match: re.Match[str]) -> None:
    text, place = match[0], Mark(*match.span())
    decimal = text.replace(".", "").replace(",", ".")
    if not _THOUSANDS.fullmatch(text):
        if text.count(",") > 1 or "." in text.partition(",")[2]:
            raise CalculatorError(
                f"The commas in {text} do not separate thousands.",
                f"Write {text.replace(',', '')}, or [{text.replace(',', ', ')}] for a list.",
                place,
            )
        cause = f"{text} has a decimal comma, and decimals are written with a point."
        raise CalculatorError(cause, f"Write {decimal}.", place)
    if text.count(",") == 1 and "." not in text:
        raise CalculatorError(
            f"The comma in {text} could separate thousands or be a decimal comma.",
            f"Write {text.replace(',', '')} or {decimal}.",
            place,
        )


def _check_digits(digits: str, line: str, place: Mark, in_items: bool) -> None:
    if more := re.match(r"(?:\.\d+)+", line[place.end :]):
        whole = line[place.start : place.end + more.end()]
        raise CalculatorError(
            f"{whole} has more than one decimal point.",
            f"If they separate thousands, write {whole.replace('.', '')}.",
            Mark(place.start, place.end + more.end()),
        )
    if in_items and re.match(r",0\d\d", line[place.start - 1 :]):
        cause = "Inside these brackets a comma separates items, not thousands."
        raise CalculatorError(cause, "Write the number without commas.", place)
    if "." in digits and (doubt := _UNCERTAINTY.match(line, place.end)):
        raise CalculatorError(
            "This looks like an uncertainty, which the calculator does not carry.",
            f"Remove {doubt[0].strip()}, or put * before it to multiply.",
            Mark(*doubt.span()),
        )


def _refuse_lost_superscript(digits: str, line: str, place: Mark) -> None:
    lost = _LOST_SUPERSCRIPT.match(line, place.end)
    if lost and ("." in digits or lost[1] not in ("24", "80")):
        raise CalculatorError(
            f"10{lost[1]} may be a power of ten that lost its superscript.",
            f"Write {digits}e{lost[1].strip()}, or {digits} * 10{lost[1].strip()}.",
            Mark(place.start, lost.end()),
        )
