"""Numbers as text, and users' text made safe for each place that we write it to."""

from __future__ import annotations

import html
import math
import numbers
import re
import unicodedata
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import pandas as pd

DIGITS = 5


class Number(str):
    """A formatted number. Writers align it and never escape it; CSV gets its full `value`."""

    __slots__ = ("value",)
    value: Any

    def __new__(cls, text: str, value: Any = None) -> Self:
        number = str.__new__(cls, text)
        number.value = value
        return number


def format_number(value: float, digits: int = DIGITS, *, trim: bool = False) -> Number:
    """Write at least `digits` significant digits; `trim` drops the zeros that end a fraction."""
    if isinstance(value, int | np.integer):
        return Number(f"{value:,}", int(value))
    value = float(value)
    if not math.isfinite(value) or value == 0:
        return Number("NaN" if math.isnan(value) else f"{value + 0.0:g}", value)
    mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
    suffix = f"e{exponent}"
    if -4 <= int(exponent) < 9:
        mantissa, suffix = f"{value:.{max(0, digits - 1 - int(exponent))}f}", ""
    if trim and "." in mantissa:
        mantissa = mantissa.rstrip("0").rstrip(".")
    return Number(mantissa + suffix, value)


def format_decimals(value: float, decimals: int) -> Number:
    """Write a number that has no unit, such as a t statistic, to a fixed number of places."""
    if abs(value) < 1e9:
        return Number(f"{value:z.{decimals}f}", float(value))
    return format_number(value, 3)


def format_statistic(value: Any, digits: int = DIGITS, *, trim: bool = True) -> str:
    """Write any value, keeping one decimal of a large number, as comparing AICs needs."""
    large = isinstance(value, float) and 10 ** (digits - 1) <= abs(value) < 1e9
    if large and not value.is_integer():
        return format_decimals(value, 1)
    return format_value(value, digits, trim=trim)


def format_pvalue(value: float) -> Number:
    """Write a p-value to three places, but never as zero."""
    return Number("<0.001", float(value)) if value < 0.001 else format_decimals(value, 3)


def format_percent(share: float) -> str:
    """Write a level or a coverage as it was typed: 0.975 is "97.5%"."""
    return f"{100 * share:.10g}%"


def format_value(value: Any, digits: int = DIGITS, *, trim: bool = True) -> str:
    """Write any scalar, or a list of them, on one line."""
    if isinstance(value, float):  # The commonest, in a long table.
        return format_number(value, digits, trim=trim)
    if value is None or value is pd.NA or value is pd.NaT:
        return ""
    if isinstance(value, Number):
        return value
    if isinstance(value, bool | np.bool_):
        return str(value)
    if isinstance(value, np.datetime64 | pd.Timestamp):
        return str(pd.Timestamp(value)).replace(" 00:00:00", "")
    if isinstance(value, np.timedelta64 | pd.Timedelta):
        return str(pd.Timedelta(value)).removesuffix(" 00:00:00")
    if isinstance(value, numbers.Real):
        return format_number(value, digits, trim=trim)  # type: ignore[arg-type]
    if isinstance(value, list | tuple | np.ndarray | pd.Series | pd.Index):
        return ", ".join(format_value(item, digits) for item in np.ravel(np.array(value, object)))
    return one_line(value)


def format_column(values: Iterable[Any], digits: int = DIGITS) -> list[str]:
    """Write values alike, without trailing zeros if all are as round as levels or counts are."""
    cells = list(values)
    floats = [cell for cell in cells if isinstance(cell, float) and math.isfinite(cell)]
    trim = all(cell.is_integer() or float(f"{cell:.3g}") == cell for cell in floats)
    return [format_value(cell, digits, trim=trim) for cell in cells]


def format_list(items: Iterable[Any], conjunction: str = "and") -> str:
    """Write "a, b and c"."""
    *others, last = map(str, items)
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def one_line(text: Any) -> str:
    """Replace line breaks, tabs and terminal control codes by a space."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+", " ", str(text))


def text_width(text: str) -> int:
    """Return the number of terminal cells that `text` takes."""
    if text.isascii():
        return len(text)
    visible = (character for character in text if not unicodedata.combining(character))
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in visible)


def escape_html(text: Any) -> str:
    """Return text that HTML shows as it is."""
    return html.escape(str(text))


def escape_markdown(text: Any) -> str:
    """Return text that Markdown shows as it is, inside a table too."""
    if isinstance(text, Number):
        return text.replace("*", r"\*")
    escaped = re.sub(r"[\\`*_\[\]|]", r"\\\g<0>", html.escape(one_line(text), quote=False))
    # Not every dialect lets a backslash escape these two.
    return escaped.replace("$", "&#36;").replace("~", "&#126;")


def escape_csv(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if isinstance(cell, Number):
        return str(cell) if cell.value is None else cell.value
    if isinstance(cell, str) and re.match(r"[\t\r]|\s*[=+\-@]", cell):
        return f"'{cell}"
    return cell


def escape_plot(text: Any) -> str:
    """Return text that matplotlib draws as it is: never as mathematics, nor hidden in a legend."""
    from matplotlib import rcParams

    if rcParams["text.usetex"]:
        return "\n".join(map(escape_latex, str(text).split("\n")))
    literal = str(text).replace("$", r"\$") if rcParams["text.parse_math"] else str(text)
    return "\N{ZERO WIDTH SPACE}" + literal if literal.startswith("_") else literal


_GREEK = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon varphi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
)
_SYMBOLS = "mu le ge ne approx pm mp times cdot infty to sim"
_LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    # At the start of a row these would be read as an argument of the line break before.
    **{character: f"{{{character}}}" for character in "[]*"},
    **{
        character: f"$\\{name}$"
        for characters, names in [
            ("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ", _GREEK),
            ("µ≤≥≠≈±∓×·∞→~", _SYMBOLS),
        ]
        for character, name in zip(characters, names.split(), strict=True)
    },
    **{character: f"$^{digit}$" for digit, character in enumerate("⁰¹²³⁴⁵⁶⁷⁸⁹")},
    **{character: f"$_{digit}$" for digit, character in enumerate("₀₁₂₃₄₅₆₇₈₉")},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    "−": "$-$",
}
# What pdfLaTeX can set in its default font encoding, beside accented Latin letters.
_PLAIN = "ßæÆœŒøØłŁı¡¿£€¥¢§°©®½¼¾‰–—‘’“”…\N{NO-BREAK SPACE}"
_ACCENTED = re.compile("[A-Za-z][\u0300-\u0304\u0306-\u0308\u030a-\u030c\u0327]")


def escape_latex(text: Any) -> str:
    """Return text that LaTeX sets as it is, with no package."""
    if isinstance(text, Number):
        formula = re.sub(r"e([+-]\d+)", lambda found: rf"\times10^{{{int(found[1])}}}", text)
        formula = re.sub(r"\*+", r"{}^{\g<0>}", formula.replace(",", "{,}").replace("%", r"\%"))
        formula = formula.replace("inf", r"\infty").replace("NaN", r"\mathrm{NaN}")
        return "$" + formula.replace("<", "{<}") + "$"
    characters = unicodedata.normalize("NFC", one_line(text))
    return re.sub(r"-(?=-)", "-{}", "".join(map(_latex_character, characters)))


def _latex_character(character: str) -> str:
    if character in _LATEX:
        return _LATEX[character]
    if character.isascii() or character in _PLAIN:
        return character
    if character < "\u0180" and _ACCENTED.fullmatch(unicodedata.normalize("NFD", character)):
        return character
    # XeLaTeX and LuaLaTeX set any character. pdfLaTeX would stop, so it gets the code point.
    return rf"\ifdefined\Umathcode {character}\else{{[U+{ord(character):04X}]}}\fi{{}}"
