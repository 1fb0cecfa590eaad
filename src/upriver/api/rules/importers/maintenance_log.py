"""FLARE's maintenance logs: the current layout with named columns, and the older, numbered one."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from upriver.api.rules.importers import r_fragments
from upriver.api.rules.importers.entries import (
    Context,
    Entry,
    LogTable,
    RuleKeys,
    find_table,
    typed,
)
from upriver.model.errors import InputError
from upriver.model.rules import matches
from upriver.model.spans import BEGINNING, END, Span

_TIMES = ("timestamp_start", "timestamp_end")
_GOOD, _MAINTENANCE, _NEGATIVE, _QUESTIONABLE, _CORRECTED, _MOVED = "0", "1", "3", "5", "6", "8"
_BLANKED = (_MAINTENANCE, "2", "4", "7")


def translate(text: str, context: Context) -> list[Entry] | None:
    table = find_table(text, (*_TIMES, "flag"))
    return None if table is None else table.entries(_MaintenanceLog(table, context).rules)


class _MaintenanceLog:
    """Translates the entries of one log."""

    def __init__(self, table: LogTable, context: Context) -> None:
        self.table, self.context = table, context
        self.device = context.the_device()
        self.zone = context.zone_of(self.device)
        self.clock = table.clock(_TIMES, context.date_order)
        self.is_older = "colnumber" in table.names
        self.moves: list[tuple[Span, str, str]] = []
        for line in table.rows:
            if not self.is_older and self._flag(line) == _MOVED:
                with suppress(InputError):  # It is reported in its turn.
                    self.moves.append((self._span(line), *self._move(line)))
        # A moved sensor's new name is not a column of the logger's table.
        places = {new for _, _, new in self.moves} - {old for _, old, _ in self.moves}
        self.columns = [name for name in context.channels if name not in places]

    def rules(self, line: int) -> Iterator[RuleKeys]:
        flag, span = self._flag(line), self._span(line)
        if flag == _MOVED and not self.is_older:
            old, new = self._move(line)
            yield self._keys(line, [old], span) | {"kind": "channel", "rename": new}
            return
        channels = self._numbered(line) if self.is_older else self._named(line)
        # Entries name a sensor by its column, even while its readings go under another name.
        channels += [
            new for when, old, new in self.moves if old in channels and when.overlaps(span)
        ]
        keys = self._keys(line, channels, span)
        code = self.table.cell(line, "adjustment_code")
        constant = self.table.number(line, "update_value")
        if flag in (_GOOD, _QUESTIONABLE):
            yield keys | {"kind": "flag", "flag": 1 if flag == _GOOD else 3}
        elif constant is not None:
            yield keys | {"kind": "formula", "expression": repr(constant)}
        elif flag in _BLANKED or self.is_older:
            where = code and r_fragments.condition(code, self.context.resolve)
            groups = self._by_settling(channels) if flag == _MAINTENANCE else {0: channels}
            for settle, group in groups.items():
                keys = self._keys(line, group, span.widen(0, settle))
                yield keys | {"kind": "mask", "where": where}
        elif flag == _NEGATIVE or (flag == _CORRECTED and code):
            formula = r_fragments.expression(code, self.context.resolve) if code else "value"
            yield keys | {"kind": "formula", "expression": f"max({formula}, 0)"}
        elif flag == _CORRECTED:
            raise InputError("flag 6 needs an adjustment_code or an update_value")
        else:
            raise InputError(f"flag {flag} has no known meaning")

    def _keys(self, line: int, channels: list[str], span: Span) -> RuleKeys:
        return {
            "device": self.device,
            "channel": list(dict.fromkeys(channels)),
            "from": typed(None if span.start == BEGINNING else span.start),
            "through": typed(None if span.stop == END else span.stop - 1),
            "code": self._flag(line),
            "reason": self.table.cell(line, "notes", "note"),
        }

    def _flag(self, line: int) -> str:
        return (self.table.cell(line, "flag") or "NA").removesuffix(".0")

    def _span(self, line: int) -> Span:
        if len(self.table.rows[line]) <= self.table.names.index("flag"):
            raise InputError(f"the entry has fewer than the header's {len(self.table.names)} cells")
        start = self.clock.time(line, _TIMES[0], self.zone)
        end = self.clock.time(line, _TIMES[1], self.zone, included=True)
        if start is None and end is None:
            raise InputError("the entry has neither a start nor an end")
        return Span(BEGINNING if start is None else start, END if end is None else end + 1)

    def _move(self, line: int) -> tuple[str, str]:
        old = self.table.cell(line, "start_parameter", "end_parameter")
        new = (self.table.cell(line, "adjustment_code") or "").strip("'\"")
        is_one = self.table.cell(line, "end_parameter") in (None, old)
        if not (old and is_one and re.fullmatch(r"[\w.]+", new)):
            raise InputError("flag 8 needs one parameter, and its new name as the adjustment_code")
        return self.context.resolve(old), new

    def _named(self, line: int) -> list[str]:
        cells = (self.table.cell(line, name) for name in ("start_parameter", "end_parameter"))
        places = {new for _, _, new in self.moves}
        ends = [name if name in places else self.context.resolve(name) for name in cells if name]
        if not ends:
            raise InputError("the entry names no parameter")
        if ends[0] == ends[-1]:
            return ends[:1]
        origin = {new: old for _, old, new in self.moves if new not in self.columns}
        first, last = sorted(self.columns.index(origin.get(end, end)) for end in ends)
        return self.columns[first : last + 1]

    def _numbered(self, line: int) -> list[str]:
        """Returns the channels that an entry names by number. 1 is the time, and 2 the record."""
        text = (self.table.cell(line, "colnumber") or "").replace(" ", "")
        if not re.fullmatch(r"(c\()?\d+([:,;]\d+)*\)?", text):
            raise InputError(f"colnumber is {text!r}, not a number or a range such as c(21:39)")
        ranges = re.findall(r"(\d+)(?::(\d+))?", text)
        chosen = [
            name
            for number, name in enumerate(self.columns, 2)
            if name != "RECORD" and any(int(a) <= number <= int(b or a) for a, b in ranges)
        ]
        parameter = self.context.current_name(self.table.cell(line, "parameter") or "")
        if parameter in self.columns and text.isdigit():
            return [parameter]  # Columns shift when a program changes; names do not.
        if not chosen:
            raise InputError(f"{self.device} has no column number {text}")
        return chosen

    def _by_settling(self, channels: list[str]) -> dict[int, list[str]]:
        groups = defaultdict(list)
        for channel in channels:
            lengths = [
                n for pattern, n in self.context.settle.items() if matches([pattern], channel)
            ]
            groups[lengths[-1] if lengths else 0].append(channel)
        return groups
