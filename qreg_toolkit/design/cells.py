"""The cells of a file as numbers, dates, flags or labels, refusing what could be read two ways."""

from __future__ import annotations

import itertools
import re
import unicodedata
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError, warn

# Missing in any column, in any letter case.
MISSING = frozenset(
    {"", "n/a", "nan", "null", "<na>", "nat", "#n/a", "#div/0!", "#value!", "#ref!", "#num!"}
    | {"#name?", "#null!", "#nv"}
)
# Missing among numbers, dates and flags, but possible as labels.
MISSING_UNLESS_TEXT = MISSING | {
    "na",
    "n.a.",
    "none",
    "missing",
    ".",
    "..",
    "?",
    "-",
    "--",
    "–",
    "—",
}

_EXACT_IN_FLOATS = 2**53
_DECORATED = re.compile(
    r"(?P<sign>[-+(]?) ?(?P<before>[$€£¥]?) ?(?P<inner>-?)(?P<digits>[\d.,][\d.,' ]*?)"
    r"(?P<exponent>[eE][-+]?\d+)? ?(?P<after>[%$€£¥]?)(?P<end>[-)]?)"
)
_DIGITS = {
    ".": re.compile(r"(\d+|[1-9]\d{0,2}([,' ])(\d{2,3}\2)*\d{3})(\.\d*)?|\.\d+"),
    ",": re.compile(r"(\d+|[1-9]\d{0,2}([.' ])(\d{3}\2)*\d{3})(,\d*)?|,\d+"),
}
_TWO_READINGS = re.compile(r"[-+]?[1-9]\d{0,2}\.\d{3}")
_TIME = r"(?P<time>[T ]+\d{1,2}:\d\d.*)?"
_YEAR_FIRST = re.compile(r"\d{4}([-/.])\d{1,2}\1\d{1,2}" + _TIME)
_YEAR_LAST = re.compile(
    r"(?P<a>\d\d?)(?P<mark>[-/.])(?P<b>\d\d?)(?P=mark)(?P<year>\d{4}|\d\d)" + _TIME
)
_MONTH_NAMED = re.compile(
    r"(\d\d?[-. ]+[^\W\d]{3,9}|[^\W\d]{3,9}\.? \d\d?)[-., ]+(\d{4}|\d\d)" + _TIME
)
_ZONED = re.compile(r":\d\d(\.\d+)? ?(Z|UTC|[-+]\d\d(:?\d\d)?)$")


@dataclass(frozen=True)
class Conventions:
    """What the caller said about a file, and whether commas separate its fields."""

    decimal: str | None = None
    dayfirst: bool | None = None
    na_values: Collection[str] | None = None
    comma_separated: bool = False
    parsed_mark: str = "."  # The decimal mark of the columns that arrive as numbers.


@dataclass(frozen=True)
class Text:
    """A column's distinct cells, and which of them each row holds; -1 is an empty cell.

    A column that arrives as numbers is a plain array instead, with the same indexing and `tolist`.
    """

    codes: Any
    distinct: Any

    @classmethod
    def of(cls, cells: Any) -> Text:
        codes, distinct = pd.factorize(cells)
        return cls(codes, np.asarray(distinct, object))

    def __getitem__(self, rows: Any) -> Text:
        codes = self.codes[rows]
        present = codes >= 0
        renumbered = np.full_like(codes, -1)
        renumbered[present], used = pd.factorize(codes[present])
        return Text(renumbered, self.distinct[used])

    @cached_property
    def filled(self) -> Any:
        """Whether each row holds anything."""
        filled = [
            not isinstance(cell, str) or cell.strip() != "" for cell in self.distinct.tolist()
        ]
        return np.array([*filled, False])[self.codes]

    def tolist(self) -> list[Any]:
        return [self.distinct[code] if code >= 0 else "" for code in self.codes.tolist()]


@dataclass(frozen=True)
class _Readings:
    """The values of a column under each setting of an option that could explain all its cells."""

    option: str
    values: Mapping[Any, Any]
    example: str = ""
    default: Any = None


def clean(cell: Any) -> Any:
    """Return a cell without padding, with accents in one form."""
    return unicodedata.normalize("NFC", cell.strip()) if isinstance(cell, str) else cell


def is_value(*cells: Any) -> bool:
    """Tell whether a cell is a number or a date in any convention, or several are in the same."""
    return bool(_read_numbers([*cells], Conventions()) or _read_dates([*cells], Conventions()))


def convert_columns(
    columns: Mapping[Any, Any], names: Mapping[Any, str], given: Conventions
) -> dict[Any, Any]:
    """Return each column of cells in its own type.

    A column that can be read in two ways follows the file's other columns, if those agree.
    """
    found = {key: _read_distinct(cells, names[key], given) for key, cells in columns.items()}
    shown: dict[str, set[Any]] = {"decimal": set(), "dayfirst": set()}
    for readings, _ in found.values():
        if len(readings.values) == 1 and None not in readings.values:
            shown[readings.option].update(readings.values)
    converted = {}
    for key, (readings, spread) in found.items():
        settings = set(readings.values)
        if len(settings) > 1:
            settings = shown[readings.option] or {readings.default} - {None}
        if len(settings) != 1:
            raise _ambiguous(names[key], readings)
        converted[key] = spread(readings.values[settings.pop()])
    return converted


def _ambiguous(name: str, readings: _Readings) -> InputError:
    if readings.option == "dayfirst":
        choice = "Pass dayfirst=True if the day comes first, or dayfirst=False if the month does."
    else:
        choice = "Pass decimal='.' or decimal=',' to say which is the decimal mark."
    return InputError(
        f"Column {name!r} is ambiguous: {readings.example!r} can be read two ways. {choice}"
    )


def _read_distinct(
    cells: Any, name: str, given: Conventions
) -> tuple[_Readings, Callable[..., Any]]:
    """Return the readings of a column's distinct cells, and what spreads one over its rows."""
    if not isinstance(cells, Text):
        parsed = {given.parsed_mark: _whole_if_possible(cells, cells)}
        return _Readings("decimal", parsed), lambda values: values
    codes, uniques = cells.codes, cells.distinct
    whole = None if given.na_values else _read_digits(uniques)
    # A missing cell turns integers into floats.
    if whole is not None and (codes.min() >= 0 or whole.values[None].max() < _EXACT_IN_FLOATS):
        return whole, lambda values: pd.api.extensions.take(values, codes, allow_fill=True)
    distinct = [clean(cell) for cell in uniques.tolist()]
    listed = {str(value) for value in given.na_values or ()}
    present = [
        cell not in listed
        and (not isinstance(cell, str) or cell.lower() not in MISSING_UNLESS_TEXT)
        for cell in distinct
    ]
    values = [cell for cell, is_present in zip(distinct, present, strict=True) if is_present]
    readings = _read_numbers(values, given) or _read_flags(values)
    if readings is None and (readings := _read_dates(values, given)):
        _warn_of_century(values, readings, name)
    elif _are_long_codes(values) or _are_open_classes(values):
        readings = None
    if readings is None:
        labels = _read_labels([str(cell) for cell in distinct], name, given)
        readings, present = (
            _Readings("", {None: pd.Series(np.array(labels, dtype=object)).values}),
            [True] * len(labels),
        )
    places = np.r_[np.where(present, np.cumsum(present) - 1, -1), -1].astype(np.int64)[codes]
    return readings, lambda values: pd.api.extensions.take(values, places, allow_fill=True)


def _are_long_codes(cells: list[Any]) -> bool:
    """Tell identifiers that floats would round, so that different ones would become equal."""
    if not all(isinstance(cell, str) and cell.isdecimal() for cell in cells):
        return False
    return any(float(cell) >= _EXACT_IN_FLOATS for cell in cells)


def _are_open_classes(cells: list[Any]) -> bool:
    """Tell classes such as the ages 50-, 55- and 60- from amounts, where 50- is a debit."""
    return bool(cells) and all(re.fullmatch(r"\d+-", str(cell)) for cell in cells)


def _warn_of_century(cells: list[str], readings: _Readings, name: str) -> None:
    """Warn if a year of two digits has landed in the future, as a date of birth can."""
    dates = next(iter(readings.values.values()))
    cell, year = cells[dates.argmax()], dates.max().year
    if year > pd.Timestamp.now().year + 1 and str(year) not in cell:
        warn(f"In {name!r}, {cell!r} is read as in {year}. If it is not, save four-digit years.")


def _read_digits(cells: Any) -> _Readings | None:
    """Read a column of nothing but digits, such as row numbers, without a look at each cell."""
    texts = list(itertools.takewhile(str.isdecimal, map(str, cells)))
    if not 0 < len(texts) == len(cells) or max(map(len, texts)) > 18:
        return None
    return _Readings("decimal", {None: np.array(list(map(int, texts)), np.int64)})


def _whole_if_possible(values: Any, cells: Any) -> Any:
    """Return integers for whole numbers, from the digits themselves where floats would round."""
    for part in values[:20], values:  # The first few nearly always settle it.
        if not len(part) or (part != np.rint(part)).any() or np.abs(part).max() >= 2**63:
            return values
    if all(isinstance(cell, str) and cell.isdecimal() for cell in cells):
        return np.array([int(cell) for cell in cells], dtype=np.int64)
    return values.astype(np.int64)


def _read_numbers(cells: list[Any], given: Conventions) -> _Readings | None:
    texts = [cell for cell in cells if isinstance(cell, str)]
    dotted = [text for text in texts if "." in text]
    if not dotted or (given.decimal != "," and not all(map(_TWO_READINGS.fullmatch, dotted))):
        try:
            # Python reads 2020_1 as a number, which no one means.
            if not any("_" in text for text in texts):
                values = _whole_if_possible(np.array(cells, dtype=np.float64), cells)
                return _Readings("decimal", {"." if dotted else None: values})
        except ValueError:
            pass
    readings = {}
    for mark in given.decimal or ".,":
        if (values := _parse_numbers(cells, mark)) is not None:
            readings[mark] = _whole_if_possible(values, cells)
    if not readings:
        return None
    if len(readings) == 2 and np.array_equal(readings["."], readings[","]):
        return _Readings("decimal", {None: readings["."]})
    example = next((text for text in texts if "." in text or "," in text), "")
    default = "." if given.comma_separated and dotted else None
    return _Readings("decimal", readings, example, default)


def _parse_numbers(cells: list[Any], mark: str) -> Any:
    """Return numbers as people write them, with this decimal mark, or None if a cell is not one."""
    values, units = np.empty(len(cells)), set()
    plain = str.maketrans({**dict.fromkeys(".,' "), mark: "."})
    for position, cell in enumerate(cells):
        if not isinstance(cell, str) or cell.lower().lstrip("+-") in ("inf", "infinity"):
            values[position] = float(cell)
            continue
        text = unicodedata.normalize("NFKC", cell).replace("−", "-").replace("’", "'")
        parts = _DECORATED.fullmatch(text) if len(text) < 400 else None
        if not parts or not _DIGITS[mark].fullmatch(parts["digits"]):
            return None
        signs = parts["sign"] + parts["inner"] + parts["end"]
        if signs not in ("", "+", "-", "()"):
            return None
        value = float(parts["digits"].translate(plain) + (parts["exponent"] or ""))
        values[position] = -value if signs in ("-", "()") else value
        units.add(parts["before"] + parts["after"])
    # Two currencies, or percentages among plain numbers, are not on one scale.
    if len(units - {""}) > 1 or ("%" in units and len(units) > 1):
        return None
    return values / 100 if "%" in units else values


def _read_flags(cells: list[Any]) -> _Readings | None:
    if not all(str(cell).lower() in ("true", "false") for cell in cells):
        return None
    return _Readings("", {None: np.array([cell.lower() == "true" for cell in cells])})


def _read_dates(cells: list[Any], given: Conventions) -> _Readings | None:
    if not all(isinstance(cell, str) for cell in cells):
        return None
    if all(_YEAR_FIRST.fullmatch(cell) or _MONTH_NAMED.fullmatch(cell) for cell in cells):
        values = _parse_dates(cells)
        return None if values is None else _Readings("", {None: values})
    if not all(map(_YEAR_LAST.fullmatch, cells)):
        return None
    dates: list[Any] = [_YEAR_LAST.fullmatch(cell) for cell in cells]
    if any(d["mark"] == "." and len(d["year"]) == 2 and len(d["a"] + d["b"]) < 4 for d in dates):
        return None  # Such as 1.2.10, which is more likely a version or a section.
    readings = {}
    for dayfirst in (True, False) if given.dayfirst is None else (given.dayfirst,):
        if (values := _parse_dates([_as_iso(date, dayfirst) for date in dates])) is not None:
            readings[dayfirst] = values
    example = next((date[0] for date in dates if int(date["a"]) != int(date["b"])), None)
    if readings and example is None:
        readings = {None: next(iter(readings.values()))}  # type: ignore[dict-item]
    default = True if dates[0]["mark"] == "." else None
    return _Readings("dayfirst", readings, example or "", default) if readings else None


def _as_iso(date: re.Match[str], dayfirst: bool) -> str:
    day, month = (date["a"], date["b"]) if dayfirst else (date["b"], date["a"])
    year = date["year"]
    century = "" if len(year) == 4 else "20" if year < "69" else "19"  # As POSIX has it.
    return f"{century}{year}-{month:0>2}-{day:0>2}{date['time'] or ''}"


def _parse_dates(cells: list[str]) -> Any:
    is_iso = all(cell[:4].isdecimal() and cell[-1] not in "mMC" for cell in cells)
    zoned = any(map(_ZONED.search, cells))
    try:
        return pd.to_datetime(cells, format="ISO8601" if is_iso else "mixed", utc=zoned).array
    except (ValueError, OverflowError):
        return None


def _read_labels(cells: list[str], name: str, given: Conventions) -> list[Any]:
    if given.na_values is not None:
        listed = {"", *map(str, given.na_values)}
        return [np.nan if cell in listed else cell for cell in cells]
    missing = {cell for cell in cells if cell.lower() in MISSING}
    if "NA" in cells:
        # Among codes such as EU or APAC it is North America or Namibia. Elsewhere R wrote it.
        if any(re.fullmatch("[A-Z]{2,5}", cell) for cell in set(cells) - missing - {"NA"}):
            warn(f"In {name!r}, NA is kept as a label. If it is missing, pass na_values=['NA'].")
        else:
            missing.add("NA")
            warn(f"In {name!r}, NA is read as missing. If it is a label, pass na_values=[].")
    _warn_of_near_repeats(set(cells) - missing, name)
    return [np.nan if cell in missing else cell for cell in cells]


def _warn_of_near_repeats(labels: set[str], name: str) -> None:
    if len(labels) > 1000:
        return  # Free text, not categories.
    seen: dict[str, str] = {}
    for label in sorted(labels):
        other = seen.setdefault(unicodedata.normalize("NFKC", label).casefold().rstrip("."), label)
        if other != label:
            warn(f"Column {name!r} has both {other!r} and {label!r}, which stay separate labels.")
            return
