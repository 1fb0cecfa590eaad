"""The base of formats that list their stations' readings in a form of their own."""

from abc import abstractmethod
from collections.abc import Iterator
from itertools import chain
from typing import ClassVar, NamedTuple

from upriver.decode.document import Document, Sheet
from upriver.decode.identities import several_devices
from upriver.decode.markup import markup_text
from upriver.decode.table.profile import Profile


class Reading(NamedTuple):
    """A row of a long table, whose columns have these names."""

    time: str
    channel: str
    value: str
    unit: str
    qualifier: str
    station: str


class ListedReadings(Document):
    """Reads a file as a long table. Several stations are a question."""

    takes_older_files = False
    zone: ClassVar[str | None] = None

    @abstractmethod
    def readings(self, text: str) -> Iterator[Reading]: ...

    def sheets(self, data: bytes) -> Iterator[Sheet]:
        rows = [*self.readings("\n".join(markup_text(data, self.settings).splitlines()))]
        stations, settings = {row.station for row in rows}, self.settings
        is_named = settings.device_column or "station" in (settings.keep_rows or ())
        if len(stations) > 1 and not (is_named or settings.accepts("shared_times")):
            raise several_devices("station", stations)
        table = (row if is_named else row[:-1] for row in chain([Reading._fields], rows))
        declared = Profile(
            header_rows=[1], channel_column="channel", decimal=".", timezone=self.zone
        )
        yield Sheet(table, declared)
