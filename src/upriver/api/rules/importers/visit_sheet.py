"""Visit sheets: a row for each channel at each visit, with what the monitor and the meters read."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from difflib import get_close_matches
from functools import partial
from itertools import permutations

from upriver.api.rules.importers.entries import Context, Entry, RuleKeys, attempt, typed
from upriver.api.rules.importers.field_sheets import FieldSheet, find_sheet
from upriver.correct.visit import SINGLE_READINGS, VisitRule
from upriver.engine.planning.rulebook import Rulebook
from upriver.engine.planning.visits import rivals_of
from upriver.model.errors import InputError
from upriver.model.times import DAY

_NUMERIC = re.compile(rf"{'|'.join(SINGLE_READINGS)}|sample|(standard|reading)_\d+")
_PAIRS = (("dirty", "clean"), ("reference_before", "reference_after"))
_TIMES = ("start", "end")
_DATES = ("date", "start_date", "end_date")
_EVERY_CHANNEL = ("*", "all")
_FORMS = {"offset": "offset", "percent": "percent", "percentage": "percent", "%": "percent"}
_LONGEST_USUAL = 2 * DAY


def translate(text: str, context: Context) -> list[Entry] | None:
    required = _TIMES if context.channel else ("channel", *_TIMES)
    if (sheet := find_sheet(text, context, required, _TIMES, _NUMERIC.fullmatch)) is None:
        return None
    if not any("device" in row or "site" in row for row in sheet.rows.values()):
        context.the_device()
    _refuse_misspelt(sheet)
    taken = dict(_share_times(sheet))
    entries = [_entry(sheet, line, context) for line in sheet.rows]
    _refuse_repeats(entries)
    for entry in entries:
        if above := taken.get(entry.line or 0):
            entry.warnings.append(
                f"line {entry.line} has no times, and takes those of line {above}"
            )
    for entry in entries[:1]:
        entry.warnings += sheet.unread_numbers()
    return entries


def refuse_known_visits(rulebook: Rulebook, entries: list[Entry], own: Collection[int]) -> None:
    """Leaves out each row whose visit has other readings from elsewhere, such as the form.

    `own` are the rules from earlier versions of the sheet.
    """
    for entry in entries:
        if not (visit := _visit_in(entry)):
            continue
        for rival in (rulebook.stored[n] for n in rivals_of(rulebook, visit) if n not in own):
            if rival.body != visit.body():
                source = (rival.origin or {}).get("file") or rival.author
                entry.rules = []
                entry.problem = (
                    f"rule {rival.id}, from {source}, has other readings of this visit; "
                    "revoke it to take these"
                )


def _refuse_misspelt(sheet: FieldSheet) -> None:
    """Raises if a column that is not read looks like the missing half of a pair of readings."""
    filled = {name for row in sheet.rows.values() for name in row}
    lacking = [
        b for pair in _PAIRS for a, b in permutations(pair) if a in filled and b not in filled
    ]
    for name in sheet.unread_columns():
        for meant in get_close_matches(name, lacking, n=1, cutoff=0.5):
            raise InputError(
                f"the column {name!r} has numbers, and is not read; if it is {meant!r}, "
                "head it so, and otherwise give it a name less like that"
            )


def _share_times(sheet: FieldSheet) -> Iterator[tuple[int, int]]:
    """Gives the times of a visit's first row to the rows for its other channels, below it.

    Yields each such row's line with that of the first. Merged cells are read like this too.
    """
    first, channels = 0, set[str | None]()
    for line, row in sheet.rows.items():
        channel = sheet.text(line, "channel")
        if row.keys() & {*_TIMES, *_DATES}:
            first, channels = line, {channel}
        elif first and channel and channel not in channels:
            shared = (*_TIMES, *_DATES, "timezone", "device", "site")
            row |= {
                n: cell for n, cell in sheet.rows[first].items() if n in shared and n not in row
            }
            channels.add(channel)
            yield line, first


def _entry(sheet: FieldSheet, line: int, context: Context) -> Entry:
    entry = attempt(line, partial(_rules, sheet, line))
    if visit := _visit_in(entry):
        try:
            entry.warnings += [f"line {line}: {doubt}" for doubt in context.check_visit(visit)]
        except InputError as error:
            entry.problem = error.details.message()
    if entry.problem:
        # The sensor was still cleaned then, so the next visit's corrections must not reach past it.
        entry.rules = attempt(line, lambda: [_occasion(sheet, line, end_needed=False)]).rules
    if (visit := _visit_in(entry)) and visit.span.length > _LONGEST_USUAL:
        entry.warnings.append(f"line {line} masks {visit.span.length / DAY:.0f} days")
    return entry


def _occasion(sheet: FieldSheet, line: int, *, end_needed: bool = True) -> RuleKeys:
    """Returns the keys of a row's visit that say when and to what it was."""
    start, end = sheet.time(line, "start"), sheet.time(line, "end", included=True)
    if start is None or (end is None and end_needed):
        raise InputError(f"the visit has no {'start' if start is None else 'end'}")
    if end is not None and end < start:
        first, last = (sheet.text(line, column) for column in _TIMES)
        raise InputError(f"it ends ({last}) before it starts ({first})")
    is_of_all = (sheet.text(line, "channel") or "").casefold() in _EVERY_CHANNEL
    return {
        "kind": "visit",
        "device": sheet.device(line),
        "channel": None if is_of_all else sheet.channel(line)[0],
        "from": typed(start),
        "through": typed(start if end is None else end),
        "reason": sheet.text(line, "notes"),
    }


def _rules(sheet: FieldSheet, line: int) -> Iterator[RuleKeys]:
    keys = _occasion(sheet, line)
    values, unit = sheet.measures(line, sheet.channel(line)[1] if keys["channel"] else None)
    form = sheet.text(line, "form") or "offset"
    if form.casefold() not in _FORMS:
        raise InputError(f"form is {form!r}, and neither offset nor percent")
    readings = {name: values.get(name) for name in SINGLE_READINGS}
    yield keys | readings | _standards(values) | {"form": _FORMS[form.casefold()], "unit": unit}
    if "sample" in values:
        sample = {"kind": "sample", "at": keys["from"], "value": values["sample"], "unit": unit}
        yield sample | {"device": keys["device"], "channel": keys["channel"]}


def _standards(values: dict[str, float]) -> RuleKeys:
    """Pairs `standard_1` with `reading_1`, and so on."""
    places = sorted({name.partition("_")[2] for name in values if name[-1].isdigit()}, key=int)
    for place in places:
        for given, lacking in (("standard", "reading"), ("reading", "standard")):
            if f"{lacking}_{place}" not in values:
                raise InputError(f"there is a {given}_{place}, but no {lacking}_{place}")
    return {f"{n}s": [values[f"{n}_{place}"] for place in places] for n in ("standard", "reading")}


def _refuse_repeats(entries: list[Entry]) -> None:
    """Leaves out each row that has readings of a channel and a visit that an earlier row has."""
    seen = defaultdict[object, list[tuple[int | None, VisitRule]]](list)
    for entry in entries:
        if not (visit := _visit_in(entry)) or not visit.has_readings:
            continue
        earlier = seen[visit.device, visit.channel]
        if lines := [line for line, other in earlier if other.span.overlaps(visit.span)]:
            entry.rules, entry.problem = [], f"it overlaps the visit on line {lines[0]}"
        else:
            earlier.append((entry.line, visit))


def _visit_in(entry: Entry) -> VisitRule | None:
    return next((rule for rule in entry.rules if isinstance(rule, VisitRule)), None)
