"""The dates in labels and file names, however they are spelled."""

import datetime
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

WAYS = {"dmy": "the day is first", "mdy": "the month is first", "ymd": "the year is first"}
DAY = 86_400  # seconds

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_NAME = (
    r"(?<![a-z])(?P<m>january|february|march|april|june|july|august|september|sept|october"
    rf"|november|december|{'|'.join(_MONTHS)})(?![a-z])"
)
_GAP = r"[-/._, ]{0,2}"
_NTH = r"(?P<d>\d\d?)(?!\d)(?:st|nd|rd|th)?"
_NTH_BEFORE = rf"(?:(?<![a-z])|(?=\d+[a-z])){_NTH}"  # the 1 of m1_dec30 is no day
_LONG, _SHORT = r"(?P<y>(?:19|20)\d\d)", r"(?P<y>\d\d)"
_END = r"(?!\d)"
_END_OR_CLOCK = r"(?=(?:\d{4}|\d{6})?(?!\d))"
_CLOCK = r"(?P<h>\d\d?){0}(?P<m>\d\d)(?:{0}(?P<s>\d\d(?:\.\d+)?))?(?!\d) ?(?P<half>[ap]m)?"
_CLOCKS_AFTER = [
    re.compile(r"[-_t, ]+(?:at )?" + _CLOCK.format("[-:._hm]")),
    re.compile(r"[-_t ]?(?P<h>\d\d)(?P<m>\d\d)(?P<s>\d\d)?(?!\d) ?(?P<half>[ap]m)?"),
    re.compile(r"[-_, ]+(?P<h>\d\d?)? ?(?P<half>[ap]m)(?![a-z])"),
]
_CLOCK_ANYWHERE = re.compile(_CLOCK.format(":"))


class _Spelling(NamedTuple):
    way: str
    pattern: re.Pattern[str]


def _spelling(way: str, pattern: str) -> _Spelling:
    return _Spelling(way, re.compile(rf"(?<!\d){pattern}"))


def _in_digits(year: str, mark: str, end: str, ways: Sequence[str] = (*WAYS,)) -> list[_Spelling]:
    """A spelling for each way. Only marks between the fields let one drop its leading 0."""
    digits = r"\d\d?" if mark and (year == _LONG or "_" not in mark) else r"\d\d"
    fields = {"d": f"(?P<d>{digits})", "m": f"(?P<m>{digits})", "y": year}
    spellings = []
    for way in ways:
        first, second, third = (fields[letter] for letter in way)
        spellings.append(_spelling(way, f"{first}(?P<mark>{mark}){second}(?P=mark){third}{end}"))
    return spellings


# From the surest to the least sure. The first family that fits every label decides.
_FAMILIES = [
    [
        *_in_digits(_LONG, "[-/._ ]", _END),
        *_in_digits(_LONG, "", _END_OR_CLOCK),
        _spelling("dmy", f"{_NTH_BEFORE}{_GAP}{_NAME}{_GAP}{_LONG}{_END}"),
        _spelling("mdy", rf"{_NAME}{_GAP}{_NTH}(?: [\d:]{{5,8}})?{_GAP}{_LONG}{_END}"),
        _spelling("mdy", rf"{_NAME}(?P<d>\d\d){_LONG}{_END}"),
        _spelling("ymd", f"{_LONG}{_GAP}{_NAME}{_GAP}{_NTH}"),
    ],
    [
        *_in_digits(_SHORT, "[/.]", _END, ("dmy", "mdy")),
        *_in_digits(_SHORT, "-", _END),
        _spelling("dmy", f"{_NTH_BEFORE}{_GAP}{_NAME}{_GAP}{_SHORT}{_END}"),
        _spelling("mdy", f"{_NAME}{_GAP}{_NTH}{_GAP}{_SHORT}{_END}"),
    ],
    [
        *_in_digits(_SHORT, "[/.]", _END, ("ymd",)),
        *_in_digits(_SHORT, "[_ ]", _END),
        *_in_digits(_SHORT, "", _END),
    ],
    [_spelling("mdy", f"{_NAME}{_GAP}{_LONG}{_END}")],
    [_spelling("mdy", f"{_NAME}{_GAP}{_NTH}"), _spelling("dmy", f"{_NTH_BEFORE}{_GAP}{_NAME}")],
]


def date_readings(labels: Sequence[str], way: str | None = None) -> dict[str, np.ndarray]:
    """For each way in which all the labels read as dates, their times in seconds.

    The way that keeps the dates closest together, which is the likeliest, comes first.
    """
    if not labels:
        return {}
    if (times := _standard_times(labels)) is not None:
        return {"ymd": times}
    texts = _with_leading_zeros([label.casefold() for label in labels])
    for family in _FAMILIES:
        readings = {}
        for own in [way] if way else WAYS:
            if (times := _times(texts, family, own)) is not None:
                readings[own] = times
        if readings:
            if "y" not in family[0].pattern.groupindex:
                readings |= _over_new_year(next(iter(readings.values())))
            return _plausible(readings)
    return {}


def _standard_times(labels: Sequence[str]) -> np.ndarray | None:
    """Stamps such as 2024-01-31T10:00+01:00, which may be many and may have time zones."""
    if not all(re.match(r"(19|20)\d\d-\d\d-\d\d($|[T ]\d\d:)", label) for label in labels):
        return None
    stamps = pd.to_datetime(list(labels), format="ISO8601", errors="coerce", utc=True)
    if stamps.isna().any():
        return None
    return np.asarray((stamps - pd.Timestamp(0, tz="UTC")).total_seconds())


def _with_leading_zeros(labels: list[str]) -> list[str]:
    """A spreadsheet turns 01012018 into 1012018."""
    if not all(map(str.isdecimal, labels)):
        return labels
    # Five digits throughout are a spreadsheet's own count of days, which is in order as it is.
    width = 8 if max(map(len, labels)) > 6 else max(map(len, labels))
    return [label.zfill(width) if len(label) == width - 1 else label for label in labels]


def _times(labels: Sequence[str], family: Sequence[_Spelling], way: str) -> np.ndarray | None:
    """The time of every label. Each may have its own spelling, if only one way fits that."""
    times = []
    for label in labels:
        time = _time(label, [s for s in family if s.way == way])
        if time is None:
            others = [s for s in family if s.way != way and _is_clear(s)]
            time = _time(label, others)
        if time is None:
            return None
        times.append(time)
    return np.array(times)


def _is_clear(spelling: _Spelling) -> bool:
    """Whether nobody could take its day for its month."""
    pattern = spelling.pattern.pattern
    return _NAME in pattern or (spelling.way == "ymd" and _LONG in pattern)


def _time(label: str, spellings: Sequence[_Spelling]) -> float | None:
    """The first real date in a label, with its time of day."""
    for spelling in spellings:
        start = 0
        while match := spelling.pattern.search(label, start):
            day = _day(match.groupdict())
            if day is not None:
                return day * DAY + _time_of_day(label, match.end())
            start = match.start() + 1
    return None


def _day(fields: dict[str, str]) -> int | None:
    month = fields["m"]
    year = int(fields.get("y", 2000))  # a leap year, so that every day exists
    if year < 100:
        year += 2000 if year < 69 else 1900
    try:
        number = int(month) if month.isdecimal() else _MONTHS.index(month[:3]) + 1
        return datetime.date(year, number, int(fields.get("d", 1))).toordinal()
    except ValueError:
        return None


def _time_of_day(label: str, date_end: int) -> float:
    after = (pattern.match(label, date_end) for pattern in _CLOCKS_AFTER)
    clock = next(filter(None, after), None) or _CLOCK_ANYWHERE.search(label)
    if clock is None:
        return 0.0
    fields = clock.groupdict()
    hour, minute, second = (float(fields.get(name) or 0) for name in "hms")
    if fields["half"]:
        hour = hour % 12 + (12 if fields["half"] == "pm" else 0)
    if hour >= 24 or minute >= 60:
        return 0.0
    return 3600 * hour + 60 * minute + second


def _over_new_year(times: np.ndarray) -> dict[str, np.ndarray]:
    """Without years, Dec 30 may come before Jan 2."""
    days = np.unique(times)
    gaps = np.diff(days)
    if not len(gaps) or gaps.max() < 183 * DAY:
        return {}
    return {"new year": np.where(times <= days[gaps.argmax()], times + 366 * DAY, times)}


def _plausible(readings: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Without a reading that takes days for years, and so spreads weeks over decades."""
    spans = {way: np.ptp(times) for way, times in readings.items()}
    longest = max(3 * 366 * DAY, 10 * min(spans.values()))
    by_span = sorted(readings, key=lambda way: spans[way])
    return {way: readings[way] for way in by_span if spans[way] <= longest}
