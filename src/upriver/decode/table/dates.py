"""Reads dates and times of day in all their spellings, a column at a time."""

import re
from collections.abc import Iterable, Mapping
from typing import Literal

import numpy as np
import polars as pl

from upriver.model import times
from upriver.model.errors import InputError

DateOrder = Literal["dmy", "mdy", "ymd"]
ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")
NEAR_FUTURE_YEAR = 2028  # No short year before it is doubted, whatever the computer's clock says.
FIRST_SHORT_YEAR = 1970  # Unless something says otherwise, 70 is this year and 69 is 2069.

_MONTH_NAMES = (
    "jan january jän jänner januar januari janv janvier janeiro ene enero gen gennaio",
    "feb february februar februari févr février fév fev fevr fevrier fevereiro febrero febbraio",
    "mar march mär märz maerz mrz mars mrt maart maret marzo março",
    "apr april avr avril abr abril aprile",
    "may mai maj mag maggio mei mayo maio",
    "jun june juni juin giu giugno junio junho",
    "jul july juli juil juillet lug luglio julio julho",
    "aug august augusti augustus agustus août aout aoû aou ago agosto",
    "sep sept september septembre septiembre set setembro settembre",
    "oct october octobre octubre okt oktober ott ottobre out outubro",
    "nov november novembre noviembre novembro",
    "dec december dez dezember dezembro déc décembre decembre dic diciembre dicembre des desember",
)  # fmt: skip
_MONTHS = {name: n for n, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}
_MONTH = "|".join(sorted(_MONTHS, key=len, reverse=True))

# These patterns are matched in lower case, by Python's engine and by Polars'.
_DATE = (
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?"
    rf"(?P<a>[0-9]{{1,4}}|{_MONTH})(?:st|nd|rd|th)?(?P<mark>[-/. ]) ?"
    rf"(?P<b>[0-9]{{1,2}}|{_MONTH})(?:st|nd|rd|th)?\.?[-/., ] ?(?P<c>[0-9]{{4}}|[0-9]{{1,2}})"
)
_CLOCK = (
    r"(?P<hour>[0-9]{1,2})[:.h](?P<minute>[0-9]{2})"
    r"(?:[:.'](?P<second>[0-9]{2})(?:[.,](?P<fraction>[0-9]{1,9})[0-9]*)?)?"
    r"(?: ?(?P<half>[ap])(?:\.? ?m\.?)?)?"
)
_ZONE = r"(?: ?(?P<zone>z|(?:utc|gmt)? ?[-+][0-9]{1,2}(?::?[0-9]{2})?|[a-z]{2,3}[tc]))?"
_STAMP = (
    rf"^{_DATE}(?:(?:t|_|,? +(?:(?:-|at|à|às|um|om|alle|a las|kl\.|klo) )?|, ?){_CLOCK}{_ZONE})?$"
)
_CLOCK_ALONE = rf"^{_CLOCK}{_ZONE}$"

# Spellings without separators, rewritten before matching.
_RESPELLINGS = (
    (r"^([0-9]{4})([0-9]{2})([0-9]{2})[t_ :-]?([0-9]{2})([0-9]{2})([0-9]{2})", "1-2-3 4:5:6"),
    (r"^([0-9]{4})([0-9]{2})([0-9]{2})[t_ :-]?([0-9]{2})([0-9]{2})", "1-2-3 4:5"),
    (r"^([0-9]{4})([0-9]{2})([0-9]{2})[t_ -]?([0-9]{2})$", "1-2-3 4:00"),
    (r"^([0-9]{4})([0-9]{2})([0-9]{2})", "1-2-3"),
    (rf"^([0-9]{{1,4}})({_MONTH})([0-9]{{2,4}})", "1-2-3"),
)
_OTHER_FORMS = (
    (r"(:[0-9]{2}|z)\[[a-z_/]+\]$", r"\1"),  # Java
    (r" [(\[]((?:utc|gmt)[-+0-9:]*)[)\]]$", r" \1"),  # Aquarius
    ("[\u00a0\u202f]", " "),
    (r" (?:fm|dop\.|vorm\.|ap\.|de\.|π\.μ\.|öö)$", " am"),
    (r" (?:em|odp\.|nachm\.|ip\.|du\.|μ\.μ\.|ös)$", " pm"),
    ("^([0-9]{4}-[0-9-]{5}t[^/]+)/(?:[0-9]{4}-|p).+$", r"\1"),  # An interval counts from its start.
    ("^([0-9]{1,2}:[0-9]{2}) - [0-9]{1,2}:[0-9]{2}$", r"\1"),  # Without spaces, it is an offset.
    ("([0-9]+)[年년] ?([0-9]+)[月월] ?([0-9]+)[日일]", r"\1-\2-\3"),
    (r"^([0-9]{4})\. ?([0-9]{1,2})\. ?([0-9]{1,2})\.( |$)", r"\1-\2-\3\4"),
    ("([0-9]) de ([a-zç]+) del? ([0-9]{4})", r"\1 \2 \3"),
    ("^([0-9]{4}-[0-9]{2}-[0-9]{2}[t ][0-9]{2})(z?)$", r"\1:00\2"),
    ("^([0-9]{4})([0-9]{2})([0-9]{2})t([0-9]{2})z$", r"\1-\2-\3 \4:00z"),
    ("^([0-9]{8})/([0-9]{4})$", r"\1 \2"),
    ("^([0-9]{2})([0-9]{2}) ?(utc|gmt|z)$", r"\1:\2 \3"),
    (r"^([0-9]{2}):([0-9]{2}):((?:19|20)[0-9]{2})\b", r"\1-\2-\3"),  # AERONET
    ("([0-9]):([0-9]):([0-9])", r"\1:0\2:\3"),  # Home-made loggers leave out the zeros.
    (r"([0-9]:[0-9]{2}):([0-9])\b", r"\1:0\2"),
    ("([/.][0-9]+ [0-9]{1,2}):([0-9])$", r"\1:0\2"),
    ("(:[0-9.]+ [-+][0-9]{4}) [a-z]{3,4}$", r"\1"),  # Go
    ("(:[0-9]{2}) (?:uhr|hrs?|h)$", r"\1"),
    ("([0-9]:[0-9]{2}) - [0-9]+[-/.][-/.0-9]+ [0-9:]+$", r"\1"),
    (r"^([0-9]{8,14})\.0$", r"\1"),
    ("(:[0-9]{2}:[0-9]{2}):([0-9]{3})$", r"\1.\2"),  # LI-COR's milliseconds
    ("([0-9]+)[时時]([0-9]+)分([0-9]+)秒", r"\1:\2:\3"),
    ("( [0-9]{1,2})[时時]$", r"\1:00"),
    ("(?:上午|午前|오전) ?([0-9:]+)", r"\1 am"),
    ("(?:下午|午後|오후) ?([0-9:]+)", r"\1 pm"),
    ("([0-9])h([0-9]{2})min([0-9]{2})s", r"\1:\2:\3"),
    ("([0-9][t_ ][0-9]{2})-([0-9]{2})-([0-9]{2}z?)$", r"\1:\2:\3"),  # as in file names
    ("([a-z]/?[0-9]{4}):([0-9]{2}:)", r"\1 \2"),  # SAS, and web servers
    (r"(gmt[-+][0-9]{4}) \(.*\)$", r"\1"),  # JavaScript
    ("^([a-z]{3} [a-z]{3}) +([0-9]+) ([0-9:.]+(?: [a-z]+)?) ([0-9]{4})$", r"\1 \2 \4 \3"),  # C
    ("^([0-9]+:[0-9:.]+(?: ?[ap]m)?),? +([0-9]+[-/.][0-9a-z]+[-/.][0-9]+)$", r"\2 \1"),
    (  # As of 11:00 PM, Thu Sep 27 2018
        "^(?:[a-z ]{2,20}:? )?([0-9]+:[0-9:]+(?: ?[ap]m)?(?: [a-z]{2,3}[tc])?),? (?:on )?"
        "((?:[a-z]+,? )?(?:[a-z]+ [0-9]+|[0-9]+ [a-z]+),? [0-9]{4})$",
        r"\2 \1",
    ),
    ("^as (?:of|at) ", ""),
    (r"^([0-9]{2}\.[0-9]{2}\.[0-9]{2})([0-9]{2}:[0-9]{2}:[0-9]{2})$", r"\1 \2"),  # PreSens
)
_OTHER_FORM = re.compile("|".join(pattern for pattern, _ in _OTHER_FORMS))
_RUN_TOGETHER = re.compile(rf"(19|20)[0-9]{{6}}([t_ :-]?[0-9]{{2}}|$)|[0-9]{{1,4}}({_MONTH})[0-9]")
# Most cells are one of these, which are far quicker to tell. Two numbers, as `1 2.5`, are no date.
_USUAL_CELL = re.compile(
    r"(?P<date>\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d)|-?\d*\.?\d*|\d+ \d+\.\d+|\d+\.\d+ \d\d?|"
    r"\d\.\d\d?\.\d|\d\d?\.0\.\d\d?",  # Nor is a version, as `3.1.3`.
    re.A,
)

_ISO_FORMS = [
    f"%Y-%m-%d{joint}%H:%M{seconds}{zone}"
    for joint in " T"
    for seconds in (":%S", "")
    for zone in ("", "Z")
]
_STAMP_PATTERN, _CLOCK_PATTERN = re.compile(_STAMP), re.compile(_CLOCK_ALONE)


def is_date(cell: str) -> bool:
    """Tells whether a cell is a date, with or without a time. Digits alone do not count."""
    if usual := _USUAL_CELL.fullmatch(cell):
        return bool(usual["date"])
    text = _plain_cell(cell)
    if _RUN_TOGETHER.match(text) and not text.isdigit():
        return not _fields(pl.Series([text]))["a"].has_nulls()
    return bool(_STAMP_PATTERN.match(text))


def is_clock(cell: str) -> bool:
    """Tells whether a cell is a time of day."""
    return (cell.count(".") != 1 or ":" in cell) and bool(_CLOCK_PATTERN.match(_plain_cell(cell)))


def month_number(name: str) -> int | None:
    """Returns the number of the month that a word names, if any."""
    return _MONTHS.get(name.lower().removesuffix("."))


def iso_form(cell: str) -> str | None:
    """Returns any strptime format that fits the cell. It reads such cells many times faster."""
    sample = pl.Series([cell])
    as_long = (form for form in _ISO_FORMS if len(cell) == len(form) + 2)
    return next((form for form in as_long if not _read_iso(sample, form).has_nulls()), None)


def read_stamps(cells: pl.Series, order: DateOrder | None, form: str | None) -> pl.DataFrame:
    """Reads dates into the columns `written` and `offset`. Unreadable ones are null."""
    quick = (
        _read_iso(cells, form) if form else pl.repeat(None, len(cells), dtype=pl.Int64, eager=True)
    )
    zulu = 0 if form and form.endswith("Z") else None
    stamps = quick.to_frame("written").with_columns(offset=pl.lit(zulu, pl.Int64))
    if not quick.has_nulls():
        return stamps
    rest = quick.is_null().arg_true()
    fields = _fields(cells.gather(rest))
    clock = _clock(fields)
    written = _midnights(fields, order) + clock["written"].zip_with(
        fields["hour"].is_not_null(), pl.zeros(len(rest), pl.Int64, eager=True)
    )
    return stamps.with_columns(
        stamps["written"].clone().scatter(rest, written),
        stamps["offset"].clone().scatter(rest, clock["offset"]),
    )


def read_clocks(cells: pl.Series) -> pl.DataFrame:
    """Reads times of day into the columns `written` and `offset`."""
    return _clock(_plain(cells).str.extract_groups(_CLOCK_ALONE).struct.unnest())


def read_offsets(cells: pl.Series) -> pl.Series:
    """Returns a zone's offset for each cell that names a fixed one."""
    offsets = {}
    for name in cells.drop_nulls().unique():
        try:
            offsets[name] = times.fixed_offset(times.zone_name(name))
        except InputError:
            offsets[name] = None
    return cells.replace_strict(offsets, default=None, return_dtype=pl.Int64)


def month_numbers(cells: pl.Series) -> pl.Series:
    """Returns the cells with numbers in place of the names of months."""
    numbers = {name: str(number) for name, number in _MONTHS.items()}
    return cells.str.to_lowercase().str.strip_suffix(".").replace(numbers)


def midnights(year: pl.Series, month: pl.Series, day: pl.Series) -> pl.Series:
    """Returns the start of each day, or null if there is no such day."""
    y, m, d = (part.fill_null(-1).to_numpy().astype(np.int64) for part in (year, month, day))
    y = np.where((y >= 0) & (y < 100), FIRST_SHORT_YEAR + (y - FIRST_SHORT_YEAR) % 100, y)
    valid = (y >= times.FIRST_YEAR) & (y < times.LAST_YEAR) & (m >= 1) & (m <= 12) & (d >= 1)
    months = np.where(valid, (y - 1970) * 12 + m - 1, 0).astype("datetime64[M]")
    first, following = ((months + n).astype("datetime64[D]").astype(np.int64) for n in (0, 1))
    valid &= d <= following - first
    return pl.Series((first + d - 1) * times.DAY).set(pl.Series(~valid), None)


def need_an_order(cells: pl.Series) -> bool:
    """Tells whether any date depends on the order of day and month."""
    return not _fields(cells).filter(_depends_on_order()).is_empty()


def are_several(cells: pl.Series) -> bool:
    """Tells whether the cells hold more than one date."""
    return len(_counted_dates([cells])) > 1


def fitting_orders(columns: Iterable[pl.Series]) -> list[DateOrder]:
    """Lists the orders in which the most dates exist. It is empty if none depends on the order."""
    return [*_fitting(_counted_dates(columns))]


def _counted_dates(columns: Iterable[pl.Series]) -> pl.DataFrame:
    """Returns the fields of each date that depends on the order, and how many rows have it."""
    fields = ("a", "b", "c", "mark")
    counted = [_fields(cells).group_by(*fields, maintain_order=True).len() for cells in columns]
    return (
        pl.concat(counted).group_by(*fields, maintain_order=True).sum().filter(_depends_on_order())
    )


def _fitting(dates: pl.DataFrame) -> dict[DateOrder, pl.Series]:
    read = {order: _midnights(dates, order) for order in ORDERS if len(dates)}
    most = max((days.count() for days in read.values()), default=0)
    return {order: days for order, days in read.items() if most and days.count() == most}


def possible_orders(
    columns: Iterable[pl.Series], *, may_guess: bool = False, needs_evidence: bool = False
) -> dict[DateOrder, str]:
    """Returns the orders that the dates could be in, each with how it reads one disputed date.

    One entry means that the dates settle it. No entry means that no date depends on the order.
    By custom a year of two digits comes last, or between dashes first. The custom counts unless
    the year would then change more often than the day. With `may_guess`, that decides alone.
    So it does if the dates are in order only with their year first.
    With `needs_evidence`, one date such as 24/03/14 is left open if its year could be the later.
    """
    dates = _counted_dates(columns)
    fitting = _fitting(dates)
    if len(fitting) > 1 and "ymd" in fitting:
        first, last = dates["a"].n_unique(), dates["c"].n_unique()
        is_dashed, has_full_days = dates["mark"][0] == "-", dates["len"].sum() > len(dates)
        a, c, mark = dates.select(_number("a"), _number("c"), "mark").row(0)
        may_lead = is_dashed or (needs_evidence and not may_guess and mark == "/" and a > c)
        in_order = [order for order, days in fitting.items() if is_in_order(days)]
        if last > first and (may_guess or (is_dashed and has_full_days) or in_order == ["ymd"]):
            fitting = {"ymd": fitting["ymd"]}
        elif first > last or (first == last and not may_lead):
            del fitting["ymd"]
    table = pl.DataFrame({str(order): days for order, days in fitting.items()})
    disputed = (
        table.filter(pl.min_horizontal(pl.all()) != pl.max_horizontal(pl.all()))
        if fitting
        else table
    )
    if len(fitting) > 1 and disputed.is_empty():
        return {}
    # A damaged date may exist in only some of the orders.
    examples = pl.concat([disputed.drop_nulls(), table.drop_nulls(), table])
    return {order: times.format_written(examples[order].drop_nulls()[0])[:10] for order in fitting}


def is_in_order(written: pl.Series) -> bool:
    """Tells whether some times run one way, forward or back."""
    steps = written.drop_nulls().diff()
    return not ((steps < 0).any() and (steps > 0).any())


def _plain(cells: pl.Series) -> pl.Series:
    text = cells.str.strip_chars("' ").str.to_lowercase()
    if text.str.contains(_OTHER_FORM.pattern).any():
        for pattern, plain in _OTHER_FORMS:
            text = text.str.replace_all(pattern, re.sub(r"\\(\d)", r"${\1}", plain))
    return text


def _plain_cell(cell: str) -> str:
    text = cell.strip("' ").lower()
    if not text.isascii() or (len(text) < 100 and _OTHER_FORM.search(text)):
        for pattern, plain in _OTHER_FORMS:
            text = re.sub(pattern, plain, text)
    return text


def _fields(cells: pl.Series) -> pl.DataFrame:
    text = _plain(cells)
    if text.str.contains(rf"^[0-9]{{8}}|^[0-9]+(?:{_MONTH})").any():
        for pattern, parts in _RESPELLINGS:
            text = text.str.replace(pattern, re.sub("[1-6]", r"${\g<0>}", parts))
    return text.str.extract_groups(_STAMP).struct.unnest()


def _read_iso(cells: pl.Series, form: str) -> pl.Series:
    micro = cells.str.to_datetime(form, time_unit="us", strict=False, cache=False).to_physical()
    whole = cells.str.len_bytes() == len(form) + 2
    usable = whole & micro.is_between(times.EARLIEST // 1000, times.LATEST // 1000)
    return (
        micro * 1000
        if usable.all(ignore_nulls=False)
        else micro.set(~usable.fill_null(False), None) * 1000
    )


def _number(field: str) -> pl.Expr:
    return pl.col(field).cast(pl.Int64, strict=False)


def _depends_on_order() -> pl.Expr:
    return (
        (pl.col("a").str.len_bytes() <= 2) & _number("a").is_not_null() & _number("b").is_not_null()
    )


def _midnights(fields: pl.DataFrame, order: DateOrder | None) -> pl.Series:
    a, b, c = map(_number, "abc")
    a_month, b_month = (pl.col(f).replace_strict(_MONTHS, default=None) for f in "ab")
    year_first = a.is_not_null() & ((pl.col("a").str.len_bytes() == 4) | (order == "ymd"))
    month_first = a_month.is_not_null() | (_depends_on_order() & (order == "mdy"))
    known = ~_depends_on_order() | (a == b) | ((a == c) & (a > 12)) | (order is not None)
    short_last = pl.col("c").str.len_bytes() == 1
    parts = fields.select(
        year=pl.when(year_first).then(a).when(known & ~short_last).then(c),
        month=pl.when(month_first).then(pl.coalesce(a_month, a)).otherwise(pl.coalesce(b_month, b)),
        day=pl.when(year_first).then(c).when(month_first).then(b).otherwise(a),
    )
    return midnights(*parts)


def _clock(fields: pl.DataFrame) -> pl.DataFrame:
    hour, minute, second = _number("hour"), _number("minute"), _number("second").fill_null(0)
    fraction = pl.col("fraction").str.pad_end(9, "0").cast(pl.Int64).fill_null(0)
    half = pl.col("half")
    hours = pl.when(half.is_null()).then(hour).when(hour <= 12).then(hour % 12 + 12 * (half == "p"))
    total = hours * times.HOUR + minute * times.MINUTE + second * times.SECOND + fraction
    valid = (minute < 60) & (second <= 60) & (total <= times.DAY)
    return fields.select(written=pl.when(valid).then(total), offset=read_offsets(fields["zone"]))


def ambiguous_order(subject: str, orders: Mapping[DateOrder, object]) -> InputError:
    """Returns the error that asks which of several possible orders some dates are in."""
    readings = " or ".join(f"{day} ({order})" for order, day in orders.items())
    return InputError(
        f"{subject} are ambiguous: one could be {readings}",
        code="ambiguous_date_order",
        advice="say which with {choices}",
        setting="date_order",
        choices=[*orders],
    )
