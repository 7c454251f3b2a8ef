"""Numbers as they are typed and printed: 1 000 000, 3×10⁸, 1½."""

import math
import re
import unicodedata

from arrayviz.units.calculator.errors import CalculatorError, Placed, out_of_range
from arrayviz.units.calculator.records import Mark
from arrayviz.units.calculator.tree import Measured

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
PLUS_MINUS = r"±|\+/?-"
_ERROR_SIGN = re.compile(rf" *(?:{PLUS_MINUS}) *")
_PERCENT = re.compile(r" *(?:%|percent\b)")
# As in 5.0(2).
_LAST_DIGITS = re.compile(r"( ?)\((\d+)\)", re.ASCII)
_BRACKETED = re.compile(rf"\( *-?[\d.]+ *(?:{PLUS_MINUS}) *[\d.]+ *\)(?=[eE][+-]?\d)", re.ASCII)
_OTHER_BASE = re.compile(r"0[xX][0-9a-fA-F]+|0b[01]+")
_CLOCK = re.compile(r"\d+:\d\d(?::\d\d(?:\.\d*)?)?")
_DATE = re.compile(r"\d{4}-[01]\d-[0-3]\d(?![\d.])")
# GNU units writes a fraction as 1|2.
_BARRED = re.compile(r"(\d{1,9})\|([1-9]\d{0,8})(?![\d.])", re.ASCII)


def read(
    line: str, start: int, end: int, *, in_items: bool, in_exponent: bool
) -> tuple[float, int] | None:
    """The number at `start`, with its uncertainty, and where it ends. None if there is none."""
    if bracketed := _BRACKETED.match(line, start, end):
        return _with_shared_exponent(line, bracketed, end)
    number = _plain(line, start, end, in_items, in_exponent)
    # The uncertainty in `2/3 ± 0.1` and `10^3 ± 5` is that of the whole.
    if not number or in_exponent or re.search(r"\d/$", line[:start]):
        return number
    sign = _ERROR_SIGN.match(line, number[1], end)
    error = sign and sign.end() < end and _plain(line, sign.end(), end, in_items, False)
    if not error or re.match(rf" *(?:\^|\*\*|[⁻{SUPERSCRIPTS}])", line[error[1] : end]):
        return number
    place = Mark(start, error[1])
    if isinstance(number[0], Measured) or isinstance(error[0], Measured):
        raise CalculatorError("This has two uncertainties.", "Write (5 ± 0.1) ± 0.2.", place)
    if re.search("[×xX·]", line[number[1] : error[1]]) and not re.search(
        "[×xX·eE]", line[start : number[1]]
    ):
        cause = "The power of ten could belong to both numbers, or to the uncertainty alone."
        raise CalculatorError(cause, "Write brackets, as in (5.0 ± 0.1)×10^3.", place)
    if percent := _PERCENT.match(line, error[1], end):
        return Measured(number[0], number[0] * error[0] / 100), percent.end()
    return Measured(number[0], error[0]), error[1]


def _with_shared_exponent(
    line: str, bracketed: re.Match[str], end: int
) -> tuple[float, int] | None:
    """As in (5.0 ± 0.1)e3."""
    exponent = _EXPONENT.match(line, bracketed.end(), end)
    numbers = re.split(PLUS_MINUS, bracketed[0][1:-1])
    if not exponent or any(each.count(".") > 1 or not each.strip(" .-") for each in numbers):
        return None
    place = Mark(bracketed.start(), exponent.end())
    return Measured(*(_scaled(each.strip(), exponent[1], place) for each in numbers)), place.end


def _scaled(digits: str, power: str, place: Mark) -> float:
    value = float(f"{digits}e{power}")
    if math.isinf(value) or (value == 0 and digits.strip("-0.")):
        raise out_of_range(place)
    return value


def _plain(
    line: str, start: int, end: int, in_items: bool, in_exponent: bool
) -> tuple[float, int] | None:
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
    if last_digits := _last_digits(digits, line, stop, end):
        stop = last_digits.end()
    exponent = _EXPONENT.match(line, stop, end)
    if not exponent and not in_exponent:
        exponent = _TIMES_TEN.match(line, stop, end)
        if not exponent:
            _refuse_lost_superscript(digits, line, Mark(start, stop))
    power = next(filter(None, exponent.groups())).translate(_LOWERED) if exponent else "0"
    stop = exponent.end() if exponent else stop
    value = _scaled(digits, power, Mark(start, stop))
    if not last_digits:
        return value, stop
    decimals = len(digits.partition(".")[2])
    error = _scaled(last_digits[2], str(int(power) - decimals), Mark(start, stop))
    return Measured(value, error), stop


def _last_digits(digits: str, line: str, start: int, end: int) -> re.Match[str] | None:
    """The uncertainty of `5.0(2)`. `2(3)` is a product."""
    match = _LAST_DIGITS.match(line, start, end)
    if not match or ("." not in digits and (match[1] or len(match[2]) >= len(digits))):
        return None
    if match[1] or "." not in digits:
        raise CalculatorError(
            "This could be an uncertainty in the last digits, or a factor.",
            "Write ± before an uncertainty, or * before a factor.",
            Mark(*match.span()),
        )
    return match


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
    # Nobody writes ten as 10,000.
    if text.count(",") == 1 and "." not in text and not text.endswith(",000"):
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


def _refuse_lost_superscript(digits: str, line: str, place: Mark) -> None:
    lost = _LOST_SUPERSCRIPT.match(line, place.end)
    if lost and ("." in digits or lost[1] not in ("24", "80")):
        raise CalculatorError(
            f"10{lost[1]} may be a power of ten that lost its superscript.",
            f"Write {digits}e{lost[1].strip()}, or {digits} * 10{lost[1].strip()}.",
            Mark(place.start, lost.end()),
        )
