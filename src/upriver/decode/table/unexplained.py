"""Asks about what a layout leaves unexplained in a table's opening.

A layout is found by known names and forms. These checks go by the cells' own patterns, so they also
hold for names and makers that Upriver has never met.
"""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain, pairwise
from statistics import fmean

from upriver.decode.identities import IDENTIFIER
from upriver.decode.table import dates
from upriver.decode.table.found import JUDGED_CELLS, FoundTable, Row, is_digits, is_value
from upriver.decode.table.layout import Label, Shape
from upriver.decode.table.time_names import TIME_NAME, TIME_OF_DAY_WORDS, Sample
from upriver.model.descriptions import FormatSettings
from upriver.model.errors import InputError

REMARK = re.compile(r"note|annot|comment|mark|event|message|flag|status|error|alarm|qual|^$", re.I)

_JUDGED_ROWS, _JUDGED_CHANNELS = 200, 8
_FEWEST_LIKE_ROWS, _FEWEST_OTHER_ROWS = 3, 20
_MOST_CODES = 10
_FEWEST_TURNS = 4  # of each name
_LONGEST_CYCLE = 8
_NUMBERED_NAME = re.compile(r"(?=.*\d)(?=.*[^\W\d])(?![-+]?[\d.,]+ ?[^\s\d]+$)[^:.]+")
# of a board, a radio or a 1-Wire probe
_ADDRESS = re.compile(r"(?=.*[-:a-f])((eui|28)-)?[\da-f]{2}([-:]?[\da-f]{2}){5,7}", re.I)
_MOST_NOTES = 20
_LONGEST_CAPTION = 3  # words
_DIGITS = re.compile(r"[-+]?\d+([.,]\d+)?")
_PLAIN_NUMBER = re.compile(r"-?\d{1,15}([.,]\d+)?", re.A)
# A number with decimals that stands by itself, or any number before a unit.
_MEASURED = re.compile(r"(?<![\w.])\d+[.,]\d+(?![.\d])|^[-+]?\d+( [^\d-]+|[°%]\D*)$")
_OF_MISSING = re.compile(
    r"missing|no.?data|not available|\bnil\b|invalid|fehl|l[üu]cke|manquant|falt|ontbre|brak", re.I
)
_CODE = re.compile(r"(?<![\w.:/-])(?:-[0-9]+|99+)(?:\.[0-9]+)?(?![\w:/-])")
_OF_DATES = re.compile(r"(date|datum|fecha)\b", re.I)
_DESCRIPTIVE = re.compile(r"version|firmware|file|url|descr|name|text|summary|raw|metar", re.I)
# Letters in places where no Western language has them: Przep³yw, Ciœnienie, Smìr, Hõmérséklet,
# Èas, Prùtok, Sýcaklýk, Äàòà, and the degree signs of DOS and of old Macs.
_GARBLED = re.compile(
    r"[a-z]{3}[³¹¿¶±¾][a-zæê]|[œ¶][æcnrw]|[ìù][a-z]|øí|\bpø[eí]|[À-ÖØ-öø-ÿ]{4}|(?<![a-z])[ø¡][CF]\b|"
    r"\b[Èè][aei]|èn[ií]|õ(?![ehi])[gmr]|û(?![lrt])[a-z]|êd|ñ(?![aeiouáéíóú])|ý[kðþ]|[a-z][þº][a-z]"
)
_UTF_8_AS_1252 = re.compile("Â[°µ²³]|Ã[\xa0-\xbf]")


def account_for_all(
    found: FoundTable,
    labels: Sequence[Label],
    shape: Shape,
    sample: Sample,
    settings: FormatSettings,
    *,
    of_objects: bool,
) -> None:
    """Checks that each line and column is what the layout takes it for.

    What is sure is put right in `shape`, and the rest raises.
    """
    _refuse_rows_above(found, settings)
    shape.suspected_codes = _codes_in_prose(found)
    shape.ignore_column += [] if of_objects else _side_notes(shape, sample)
    _refuse_times_as_names(shape, settings)
    for key in (label.key for label in labels if label.skip and label.key in shape.roles):
        shape.roles[key].is_no_counter = not _counts_rows(sample[key])
    if not of_objects:  # whose cells each have a name and a type
        _refuse_shifted_names(shape, sample, settings)
        _refuse_numbers_as_text(shape, sample, settings)


def _side_notes(shape: Shape, sample: Sample) -> list[str]:
    """Returns the columns of a short list of labels and values, past a gap beside a long table."""
    keys = [*sample]
    for place, (gap, labels) in enumerate(pairwise(keys), 1):
        if not gap.startswith("column ") or any(sample[gap]) or len(keys) > place + 2:
            continue
        rows = min(_MOST_NOTES, len(sample[gap]) // 5)
        words = [cell for cell in sample[labels] if cell]
        are_labels = 1 < len(words) == len(set(words)) and not any(map(is_value, words))
        notes = keys[place:]
        if are_labels and all(shape.is_channel(n) and not any(sample[n][rows:]) for n in notes):
            return notes
    return []


def _counts_rows(column: Sequence[str]) -> bool:
    """Tells whether a column only numbers its rows, or repeats their times."""
    cells = [cell for cell in column[:_JUDGED_ROWS] if cell]
    counts = [int(float(cell)) for cell in cells if re.fullmatch(r"[0-9]{1,12}(\.0)?", cell)]
    if 10 * len(counts) < 9 * len(cells):
        return dates.is_date(cells[0])
    steps = [b - a for a, b in pairwise(counts)]
    return len(set(counts)) == len(counts) or 2 * steps.count(1) >= len(steps) or not any(steps)


def _refuse_rows_above(found: FoundTable, settings: FormatSettings) -> None:
    """Raises if the lines that are passed over as a preamble hold rows of data."""
    if found.is_given or settings.first_row or settings.accepts("second_table"):
        return
    dated = [row for row in found.preamble if _is_dated_row(row)]
    alike = [row for row in dated if _form(row) == _form(found.data[0])]
    if len(alike) >= _FEWEST_LIKE_ROWS or len(dated) >= _FEWEST_OTHER_ROWS:
        raise InputError(
            f"{len(dated):,} lines above the table look like rows of data, and would be left out",
            line=dated[0].line,
            code="second_table",
            advice="to read them, say where their table is with {header_rows}; to read only the "
            "later one, give {choices}",
            setting="accept",
            choices=["second_table"],
        )


def _is_dated_row(row: Row) -> bool:
    cells = row.cells[:JUDGED_CELLS]
    return any(map(dates.is_date, cells)) and any(map(is_digits, cells))


def _form(row: Row) -> tuple[int, list[bool]]:
    return len(row.cells), [*map(dates.is_date, row.cells[:JUDGED_CELLS])]


def names_are_a_setting(found: FoundTable) -> bool:
    """Tells whether the supposed names are one of several lines such as `Mode:,Sum,Average`."""
    if found.is_given or not found.names:
        return False

    def has_caption(row: Row) -> bool:
        words = row.cells[: _LONGEST_CAPTION if found.is_spaced else 1]
        return any(word.endswith(":") for word in words)

    names, below = found.names, found.below_names[:1]
    if any(map(TIME_NAME.search, names.cells)):  # as in `Time zone: local`, if more settings follow
        has_value = has_caption(names) and not names.cells[-1].endswith(":")
        return found.is_spaced and has_value and any(map(has_caption, below))
    return has_caption(names) and any(map(has_caption, [*found.preamble[-1:], *below]))


def is_list_of_settings(found: FoundTable, lines: Sequence[str]) -> bool:
    """Tells whether the supposed rows are the few settings in a list that have a date as value."""
    names = found.names.cells if found.names else []
    if found.is_given or any(row.filled != 2 for row in found.data[:_JUDGED_ROWS]):
        return False
    pairs = [[*filter(None, row.cells)] for row in found.data[:_JUDGED_ROWS]]
    are_labelled = all(not is_value(label) and dates.is_date(cell) for label, cell in pairs)
    others = sum(bool(line.strip(" \t,;")) for line in lines[: found.data[-1].line])
    return are_labelled and others > 2 * len(found.data) and not any(map(TIME_NAME.search, names))


def _codes_in_prose(found: FoundTable) -> list[float]:
    """Returns the odd numbers in those lines above a table that speak of missing values."""
    lines = (" ".join(row.cells)[:500] for row in found.preamble)
    codes = {
        float(code) for line in filter(_OF_MISSING.search, lines) for code in _CODE.findall(line)
    }
    return sorted(codes)[:_MOST_CODES]


def _refuse_times_as_names(shape: Shape, settings: FormatSettings) -> None:
    """Raises if a channel would be named by a date or a time of day."""
    if settings.columns or settings.wide or settings.accepts("numeric_names"):
        return
    unfolded = shape.crosstab.columns if shape.crosstab else {}
    for key in shape.roles:
        is_time = key[:1].isdigit() and (dates.is_date(key) or dates.is_clock(key))
        if is_time and key not in unfolded and shape.is_channel(key):
            raise InputError(
                f"a channel would be named {key!r}, which is a time",
                code="numeric_names",
                advice="give the header's lines with {header_rows} or the names with {columns}, "
                "or keep these names with {choices}",
                setting="accept",
                choices=["numeric_names"],
            )


def refuse_garbled_text(names: Sequence[str], rows: list[Row], settings: FormatSettings) -> None:
    """Raises if text that was read as Windows-1252 is spelt as no Western language is."""
    if settings.encoding or settings.is_unchecked:
        return
    subject, choices = "", ["cp1250", "iso8859_2", "cp1251", "cp1254", "cp850", "mac_roman"]
    if name := next(filter(_GARBLED.search, names), None):
        subject = f"the name {name!r} seems"
    elif letters := _UTF_8_AS_1252.search(" ".join(chain(names, *(row.cells for row in rows)))):
        subject, choices = f"the letters {letters[0]!r} seem", ["utf-8"]
    if subject:
        raise InputError(
            f"{subject} to be in another encoding than Windows-1252",
            code="unknown_encoding",
            advice="say which, as with {choices}",
            setting="encoding",
            choices=[*choices, "cp1252"],
        )


def _refuse_shifted_names(shape: Shape, sample: Sample, settings: FormatSettings) -> None:
    """Raises if dates or times stand one column away from the name that announces them."""
    if settings.columns or settings.time_column:
        return
    firsts = {key: cells[0] for key, cells in sample.items()}
    ends_blank = not any(sample[[*sample][-1]])
    for one, other in pairwise(firsts):
        for named, dated in ((one, other), (other, one)):
            is_misplaced = _OF_DATES.match(named) and not TIME_NAME.search(dated)
            if is_misplaced and dates.is_date(firsts[dated]) and dates.is_clock(firsts[named]):
                raise _shifted(f"the dates are under {dated!r} and not under {named!r}")
        # One cell for two names leaves the last name without any.
        is_one_cell = shape.clock.columns == [one] and ":" in firsts[one] and ends_blank
        is_announced = _OF_DATES.fullmatch(one) and re.fullmatch(TIME_OF_DAY_WORDS, other, re.I)
        if is_one_cell and is_announced and _MEASURED.search(firsts[other]):
            raise _shifted(f"the times of day are under {one!r} and not under {other!r}")


def _shifted(cause: str) -> InputError:
    return InputError(
        f"{cause}, so the names may not line up with the cells",
        code="names_do_not_fit",
        advice="name each column with {columns}",
        setting="columns",
    )


def _refuse_numbers_as_text(shape: Shape, sample: Sample, settings: FormatSettings) -> None:
    """Raises if a column of text is the same words in each row, around numbers that change."""
    if settings.accepts("numbers_as_text"):
        return
    for key, role in shape.roles.items():
        is_read = shape.is_channel(key) or key == shape.long.get("value")
        is_words = any(pattern.search(key) for pattern in (REMARK, IDENTIFIER, _DESCRIPTIVE))
        if role.holds == "numbers" or not is_read or is_words:
            continue
        cells = [cell for cell in sample[key][:_JUDGED_ROWS] if cell]
        numbered = [c for c in cells if len(c) < 200 and _MEASURED.search(c) and not _is_read(c)]
        forms = Counter(_DIGITS.sub("0", cell) for cell in numbered)
        usual = sum(count for _, count in forms.most_common(3))
        if 2 * usual > len(cells) and len(set(numbered)) > len(forms) + 1:
            raise InputError(
                f"the numbers in {key!r}, such as {numbered[0]!r}, would be kept as text",
                code="numbers_as_text",
                advice="if the cells are cut wrongly, give {separator}; leave the column out with "
                "{ignore_column}, or keep the text with {choices}",
                setting="accept",
                choices=["numbers_as_text"],
            )


def _is_read(cell: str) -> bool:
    return is_value(cell) or bool(re.search(r"\d:\d\d", cell))


def taking_turns(columns: Sequence[Sequence[str]]) -> int | None:
    """Returns the index of a column whose few names or whole numbers interleave several series.

    Rows of one name are then far more like each other than neighbouring rows are. Names such as
    `probe1` and `probe2` need only come in a fixed order.
    """
    for index, column in enumerate(columns):
        names = column[:_JUDGED_ROWS]
        if len(names) < 2 * _FEWEST_TURNS or ("." in names[0] and is_digits(names[0])):
            continue
        are_few = 1 < len(set(names)) <= len(names) / _FEWEST_TURNS
        if are_few and all(map(_ADDRESS.fullmatch, set(names))) and _recur(names):
            return index
        if not are_few or "" in names or 2 * sum(a != b for a, b in pairwise(names)) < len(names):
            continue
        is_fixed = is_cycle(names)
        if is_fixed and all(map(_NUMBERED_NAME.fullmatch, set(names))):
            return index
        others = (cells[:_JUDGED_ROWS] for cells in columns if cells is not column)
        verdicts: list[bool] = []
        for cells in others:
            if (verdict := _is_smoother_apart(names, cells, 2 if is_fixed else 4)) is not None:
                verdicts.append(verdict)
            if len(verdicts) == _JUDGED_CHANNELS:
                break
        if 2 * sum(verdicts) > len(verdicts):
            return index
    return None


def _recur(names: Sequence[str]) -> bool:
    return sum(a != b for a, b in pairwise(names)) > len(set(names))


def is_cycle(names: Sequence[str]) -> bool:
    """Tells whether a few names nearly always come in one order, as a logger's probes do."""
    count, followers = len(set(names)), Counter(pairwise(names))
    usual = followers.most_common(count)
    is_usual = 10 * sum(n for (a, b), n in usual if a != b) >= 9 * (len(names) - 1)
    return count <= min(_LONGEST_CYCLE, len(names) / _FEWEST_TURNS) and is_usual


def _is_smoother_apart(names: Sequence[str], cells: Sequence[str], factor: int) -> bool | None:
    """Compares steps within each name with those between rows. None if the cells cannot tell."""
    rows = [
        (name, float(cell.replace(",", ".")))
        for name, cell in zip(names, cells, strict=True)
        if _PLAIN_NUMBER.fullmatch(cell)
    ]
    values = [value for _, value in rows]
    if 2 * len(rows) < len(names) or values == sorted(values):  # a counter
        return None
    latest: dict[str, float] = {}
    within = []
    for name, value in rows:
        within += [abs(value - latest[name])] if name in latest else []
        latest[name] = value
    if not any(within):  # only another spelling of the name
        return None
    return factor * fmean(within) < fmean(abs(b - a) for a, b in pairwise(values))
