"""Tables that have a column for each time, and a line for each channel."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest

from upriver.decode.decoder import HEAD_BYTES
from upriver.decode.document import Document, Sheet
from upriver.decode.formats import decoder_for, detect
from upriver.decode.markup import markup_text
from upriver.decode.table.found import JUDGED_CELLS
from upriver.decode.table.locate import SURVEYED_LINES, check_width, separators
from upriver.decode.table.profile import Profile
from upriver.decode.table.questions import places_of_dates
from upriver.decode.table.rows import split_line
from upriver.model.errors import InputError
from upriver.model.table_rows import MOST_COLUMNS


class Transposed(Document):
    """Reads the lines from that with the dates on. Their cells before the first date name them."""

    def sheets(self, data: bytes) -> Iterator[Sheet]:
        is_found = False
        for sheet in self._as_written(data):
            if rows := _turned(sheet.rows):
                is_found = True
                yield Sheet(rows, Profile(header_rows=[1]), sheet.name)
        if not is_found:
            raise InputError("no line has several dates")

    def _as_written(self, data: bytes) -> Iterator[Sheet]:
        document = decoder_for(detect(data[:HEAD_BYTES]))
        if issubclass(document, Document):
            yield from document({}, self.settings, None).sheets(data)
            return
        lines = markup_text(data, self.settings).split("\n")
        separator = self.settings.separator or separators(lines[:SURVEYED_LINES])[0]
        yield Sheet(split_line(line, separator) for line in lines)


def _turned(lines: Iterable[Sequence[str]]) -> Iterator[Sequence[str]] | None:
    """Returns a row for each date in the first line that has several, under a row of names."""
    rest = iter(lines)
    for heading in islice(rest, SURVEYED_LINES):
        if len(dated := places_of_dates(heading[:JUDGED_CELLS])) > 1:
            rows = [*islice(chain([heading], rest), MOST_COLUMNS + 1)]
            check_width(len(rows))
            named = [[" ".join(filter(None, r[: dated[0]])), *r[dated[0] :]] for r in rows]
            named[0][0] = "year" if heading[dated[0]].isdigit() else "date"
            return zip_longest(*(row for row in named if any(row[1:])), fillvalue="")
    return None
