"""The rows of a WeeWX archive, each of which says which of three unit systems it is in."""

import polars as pl

from upriver.decode.decoder import Block, Content, Output, Survey
from upriver.decode.table.cells import rejected
from upriver.decode.table_rows import Cells, TableRows
from upriver.features.weather.stations import (
    WEEWX_SCALES,
    WEEWX_SYSTEM,
    WEEWX_SYSTEMS,
    weewx_traits,
    weewx_unit,
)
from upriver.model.descriptions import FormatSettings
from upriver.model.errors import InputError
from upriver.model.meaning import Traits
from upriver.model.table_rows import MARK, SQLITE_FILE, Heading

_DIGITS = 12  # More would only show the noise of converting.


class Weewx(TableRows):
    """The decoder of an archive's rows, which gives all readings in one system of units."""

    ends_interval = True

    @classmethod
    def recognises(cls, head: bytes) -> bool:
        heading = head.partition(b"\n")[0] if head.startswith(MARK.encode()) else b""
        return head.startswith(SQLITE_FILE) or b'"preset":"weewx"' in heading

    @classmethod
    def survey(cls, content: Content, settings: FormatSettings) -> Survey:
        # An archive that can be read comes here as its rows.
        if content.head.startswith(SQLITE_FILE):
            raise InputError(
                "this SQLite file is damaged, or has no WeeWX `archive` table with rows in it; "
                "other tables are read by a collector, with a `url` such as sqlite:///FILE"
            )
        return super().survey(content, settings)

    @classmethod
    def traits(cls, channel: str) -> Traits | None:
        return weewx_traits(channel)

    def unit_of(self, heading: Heading, channel: str) -> str | None:
        return weewx_unit(channel, heading.system) if heading.system in WEEWX_SYSTEMS else None

    def adjust(self, heading: Heading, block: Block, cells: Cells) -> Output:
        """Converts the rows in other systems than the archive's first."""
        if heading.deleted:
            return
        systems = cells.get(WEEWX_SYSTEM, block.position.clear(len(block.position)))
        systems = systems.cast(pl.Float64, strict=False).fill_null(0)
        known = systems.is_in([*map(float, WEEWX_SYSTEMS)])
        yield from rejected(f"{WEEWX_SYSTEM} is not 1, 16 or 17", block.position, ~known)
        others = [int(system) for system in systems.filter(known).unique()]
        for column in block.columns:
            column.present = None if known.all() else known
            for system in others:
                unit = weewx_unit(column.channel, system)
                if unit and column.unit and unit != column.unit:
                    converted = _convert(column.value, unit, column.unit)
                    column.value = converted.zip_with(systems == system, column.value)


def _convert(values: pl.Series, unit: str, target: str) -> pl.Series:
    (zero, size), (its_zero, its_size) = (WEEWX_SCALES.get(n, (0, 1)) for n in (unit, target))
    return ((values - zero) * (size / its_size) + its_zero).round_sig_figs(_DIGITS)
