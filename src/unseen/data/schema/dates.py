"""Parsing of dates in their common written forms."""

import re

import polars as pl

from unseen.exceptions import InputError

DATETIME = pl.Datetime("us")

_UNIX_EPOCH_SERIAL = 25_569  # Spreadsheets count days from 1899-12-30.
_SERIAL_RANGE = (3_000, 110_000)  # 1908 to 2201. It excludes years, and digits such as 202301.

_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]{0,6}\.?"
_DAY = r"[0-9]{1,2}(?:st|nd|rd|th)?"
_YEAR = r"(?:[0-9]{4}|[0-9]{2})"
_WEEKDAY = r"(?:(?i:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_TIME_OF_DAY = (
    r"(?:(?:T|,? +)(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})"
    r"(?::(?P<second>[0-9]{2})(?:[.,](?P<fraction>[0-9]+))?)? ?(?P<meridiem>[AaPp][Mm])?"
    r" ?(?:Z|UTC|GMT)?(?:(?P<zone_hour>[-+][0-9]{2}):?(?P<zone_minute>[0-9]{2})?)?)?"
)
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTH_NUMBERS = {
    spelling: number
    for number, name in enumerate(_MONTH_NAMES.split(), start=1)
    for spelling in (name, name[:3], name[:4], str(number), f"{number:02}")
}


def _build_pattern(date_pattern: str) -> str:
    """Anchor `date_pattern`, and allow a weekday before it and a time of day after it."""
    return f"^{_WEEKDAY}{date_pattern}{_TIME_OF_DAY}$"


def _build_numeric_pattern(first: str, second: str) -> str:
    return _build_pattern(
        rf"(?P<{first}>[0-9]{{1,2}})[-/.] ?(?P<{second}>[0-9]{{1,2}})[-/.] ?(?P<year>{_YEAR})"
    )


DAY_FIRST_PATTERN = _build_numeric_pattern("day", "month")
MONTH_FIRST_PATTERN = _build_numeric_pattern("month", "day")
_UNAMBIGUOUS_PATTERNS = [
    _build_pattern(
        rf"(?P<year>[0-9]{{4}})[-/.](?P<month>[0-9]{{1,2}}|{_MONTH})[-/.](?P<day>[0-9]{{1,2}})"
    ),
    _build_pattern(rf"(?P<day>{_DAY})\.?[- /]?(?P<month>{_MONTH}),?[- /]?(?P<year>{_YEAR})"),
    _build_pattern(rf"(?P<month>{_MONTH})[- ](?P<day>{_DAY}),?[- ](?P<year>{_YEAR})"),
    r"^(?P<year>(?:19|20)[0-9]{2})[-/](?P<month>[0-9]{2})$",
    r"^(?P<month>[0-9]{1,2})/(?P<year>(?:19|20)[0-9]{2})$",
    rf"^(?P<month>{_MONTH})[- ](?P<year>[0-9]{{4}})$",
]
ANY_DATE_PATTERN = "|".join(
    re.sub(r"\?P<\w+>", "?:", pattern) for pattern in [*_UNAMBIGUOUS_PATTERNS, DAY_FIRST_PATTERN]
)


def is_date(cell: str) -> bool:
    """Return whether `cell` has the form of a date."""
    return re.match(ANY_DATE_PATTERN, cell) is not None


def parse_unambiguous_dates(text: pl.Series) -> pl.Series:
    """Parse the dates whose day and month cannot be confused, with null for the other cells."""
    dates = pl.repeat(None, len(text), dtype=DATETIME, eager=True).alias(text.name)
    for pattern in _UNAMBIGUOUS_PATTERNS:
        if dates.null_count() > text.null_count() and text.str.contains(pattern).any():
            dates = dates.fill_null(parse_with_pattern(text, pattern))
    return dates


def parse_iso_dates(text: pl.Series) -> pl.Series | None:
    """The fast path: parse cells that all have one ISO 8601 format, or else return None."""
    first_cell = text.head(100).drop_nulls().first()
    match = re.fullmatch(r"\d{4}-\d\d-\d\d(?:([ T])\d\d:\d\d:\d\d)?", str(first_cell))
    if not match or (text.str.len_bytes() != len(match[0])).any():
        return None
    time_separator = match[1]
    date_format = f"%Y-%m-%d{time_separator}%H:%M:%S" if time_separator else "%Y-%m-%d"
    dates = text.str.to_datetime(date_format, time_unit="us", strict=False, cache=False)
    return dates if dates.null_count() == text.null_count() else None


def convert_serial_numbers(numbers: pl.Series) -> pl.Series:
    """Convert a spreadsheet's serial numbers to dates, with null for implausible ones."""
    days = numbers.cast(pl.Float64)
    days = days.set(~days.is_between(*_SERIAL_RANGE).fill_null(False), None)
    seconds = ((days - _UNIX_EPOCH_SERIAL) * 86_400).round().cast(pl.Int64)
    return (seconds * 1_000_000).cast(DATETIME)


def parse_with_format(text: pl.Series, date_format: str) -> pl.Series:
    """Parse `text` with the `strptime` format `date_format`, with null where it does not match."""
    try:
        dates = text.str.to_datetime(date_format, time_unit="us", strict=False)
    except pl.exceptions.PolarsError as error:
        raise InputError("date-format-invalid", date_format=date_format) from error
    # %Y reads "23" as the year 23.
    has_two_digit_year = (dates.dt.year() < 100).fill_null(False)
    return dates.dt.replace_time_zone(None).set(has_two_digit_year, None)


def parse_with_pattern(text: pl.Series, pattern: str) -> pl.Series:
    """Build dates from the named groups of `pattern`, in UTC where a cell has an offset."""
    groups = text.str.extract_groups(pattern).struct.unnest()

    def get_group(name: str) -> pl.Expr:
        return pl.col(name) if name in groups.columns else pl.lit(None, pl.String)

    def get_integer(name: str, default: int = 0) -> pl.Expr:
        return get_group(name).str.extract("([0-9]+)").cast(pl.Int64).fill_null(default)

    year = get_integer("year")
    century = pl.when(year >= 100).then(0).when(year >= 69).then(1900).otherwise(2000)
    month_name = get_group("month").str.to_lowercase().str.strip_chars(".")
    month = month_name.replace_strict(_MONTH_NUMBERS, default=None, return_dtype=pl.Int64)
    meridiem = get_group("meridiem").str.to_lowercase()
    written_hour = get_integer("hour")
    hour = (
        pl.when(meridiem == "pm")
        .then(written_hour % 12 + 12)
        .when(meridiem == "am")
        .then(written_hour % 12)
        .otherwise(written_hour)
    )
    iso_text = pl.format(
        "{}-{}-{} {}:{}:{}",
        year + century,
        month,
        get_integer("day", default=1),
        hour,
        get_integer("minute"),
        get_integer("second"),
    )
    local_time = iso_text.str.to_datetime("%Y-%m-%d %H:%M:%S", time_unit="us", strict=False)

    offset_sign = pl.when(get_group("zone_hour").str.starts_with("-")).then(-1).otherwise(1)
    offset_minutes = offset_sign * (60 * get_integer("zone_hour") + get_integer("zone_minute"))
    microseconds = get_group("fraction").str.pad_end(6, "0").str.head(6).cast(pl.Int64).fill_null(0)
    dates = local_time + pl.duration(minutes=-offset_minutes, microseconds=microseconds)
    return groups.select(dates.alias(text.name)).to_series()


def detect_date_order(text: pl.Series) -> str | None:
    """Return the day-first or month-first pattern, if it gives more valid dates than the other."""
    numeric_dates = text.filter(text.str.contains(DAY_FIRST_PATTERN)).unique()
    if numeric_dates.is_empty():
        return None
    day_first_count = parse_with_pattern(numeric_dates, DAY_FIRST_PATTERN).count()
    month_first_count = parse_with_pattern(numeric_dates, MONTH_FIRST_PATTERN).count()
    if day_first_count == month_first_count:
        return None
    return DAY_FIRST_PATTERN if day_first_count > month_first_count else MONTH_FIRST_PATTERN


def get_format_order(date_format: str) -> str | None:
    """Return the pattern that a format such as %d/%m/%Y implies for other numeric dates."""
    return {"%d": DAY_FIRST_PATTERN, "%m": MONTH_FIRST_PATTERN}.get(date_format[:2])
