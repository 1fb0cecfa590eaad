"""What a table must offer to be followed, and what its columns mean."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import polars as pl

from upriver.collect.tables.settings import TableSettings
from upriver.model.errors import InputError, nearest
from upriver.model.table_presets import preset_named

MOST_RULE_ROWS = 500_000

Bound = Any
"""A time as the table itself compares it, which JSON can hold. None is no bound."""


class Chunk(NamedTuple):
    """All the rows from some time until another, in the table's order of time."""

    cells: pl.DataFrame  # as text
    times: Sequence[Bound]
    stop: Bound


@dataclass(frozen=True)
class TableLayout:
    """The role of each column, with its name spelt as the table spells it."""

    columns: tuple[str, ...]  # the keys first
    time: str
    device: str | None
    long: tuple[str, str] | None
    keys: tuple[str, ...]  # Rows that agree in these are stored, and replaced, together.
    channels: tuple[str, ...]
    identity: str | None  # stays the same when a row's time or device is corrected
    is_primary: bool  # whether the identity is the whole primary key


class FollowedTable(Protocol):
    """A table that can be read in order of time.

    Every method blocks, and raises UpriverError if the table cannot be read.
    """

    layout: TableLayout

    def chunks(self, start: Bound, stop: Bound, rows: int) -> Iterator[Chunk]:
        """Yields a range in one or more chunks of about that many rows. No time is in two."""

    def find(self, identities: Sequence[str]) -> pl.DataFrame:
        """Finds the rows with these identities, whatever their times."""


def lay_out(
    settings: TableSettings, names: Sequence[str], primary: Sequence[str], passive: Iterable[str]
) -> TableLayout:
    """Gives each column its role. `passive` ones, such as other times, give no readings."""

    def find_column(name: str) -> str:
        alike = [known for known in names if known.casefold() == name.casefold()]
        if name not in names and len(alike) != 1:
            hint = nearest(name, names) or f"; it has {', '.join(names[:20])}"
            raise InputError(f"the table {settings.table} has no column {name!r}{hint}")
        return name if name in names else alike[0]

    time = find_column(settings.time_column)
    device = settings.device_column and find_column(settings.device_column)
    long = None
    if settings.channel_column and settings.value_column:
        long = find_column(settings.channel_column), find_column(settings.value_column)
    keys = tuple(name for name in (time, device, long and long[0]) if name)
    is_sole = len(primary) == 1 and primary[0] not in keys
    identities = primary if is_sole else [n for n in names if n.lower() == "id" and n not in keys]
    needed = [*keys, *(long or ()), *identities]
    preset = preset_named(settings.preset)
    if preset.system_column:
        needed.append(find_column(preset.system_column))
    chosen = [*map(find_column, settings.columns or names)]

    if preset.channels and not settings.columns:
        channels = [name for name in chosen if name in preset.channels]
    else:
        channels = [name for name in chosen if name not in {*needed, *primary, *passive}]
    if not (channels or long):
        raise InputError(f"the table {settings.table} has no column that holds readings")
    return TableLayout(
        tuple(dict.fromkeys([*keys, *chosen, *needed])),
        time,
        device,
        long,
        keys,
        () if long else tuple(channels),
        next(iter(identities), None),
        is_sole,
    )


def refuse_long_rule_table(name: str, rows: int) -> None:
    if rows > MOST_RULE_ROWS:
        raise InputError(f"{name} has more than the limit of {MOST_RULE_ROWS:,} rows of rules")
