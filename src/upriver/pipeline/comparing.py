"""What differs between the values of two commits."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import polars as pl

from upriver.model.readings import Track
from upriver.model.spans import Span, union, within
from upriver.model.times import format_time
from upriver.pipeline import levels
from upriver.pipeline.rulebook import Rulebook
from upriver.store import Store

COMPARED = ("value", "text", "flag", "reason", "code")


@dataclass
class Effect:
    """How one series changed. A row changes if its value, flag, reason or code does."""

    device: str
    channel: str
    rows_changed: int = 0
    rows_added: int = 0
    rows_removed: int = 0
    values_changed: int = 0
    made_null: int = 0
    uncalibrated: int = 0
    largest_change: float | None = None
    largest_change_at: str | None = None
    flag_transitions: dict[str, int] = field(default_factory=dict)

    def add(self, rows: pl.DataFrame) -> None:
        old_flag, new_flag = pl.col("flag_before"), pl.col("flag")
        both = old_flag.is_not_null() & new_flag.is_not_null()
        differs = [pl.col(n).ne_missing(pl.col(f"{n}_before")) for n in ("value", "text")]
        change = pl.col("value") - pl.col("value_before")
        largest = change.abs().arg_max()
        totals = rows.select(
            rows_changed=both.sum(),
            rows_added=old_flag.is_null().sum(),
            rows_removed=new_flag.is_null().sum(),
            values_changed=(both & pl.any_horizontal(differs)).sum(),
            made_null=((old_flag != 9) & (new_flag == 9)).sum(),
            uncalibrated=pl.col("reason").drop_nulls().cat.starts_with("uncalibrated").sum(),
            row=largest,
        ).row(0, named=True)
        if (row := totals.pop("row")) is not None:
            size = rows["value"][row] - rows["value_before"][row]
            if abs(size) > abs(self.largest_change or 0):
                self.largest_change, self.largest_change_at = size, format_time(rows["time"][row])
        for name, count in totals.items():
            setattr(self, name, getattr(self, name) + count)
        pairs = (rows["flag_before"] * 10 + rows["flag"]).drop_nulls().value_counts()
        moves = {f"{n // 10} to {n % 10}": count for n, count in pairs.rows() if n // 10 != n % 10}
        self.flag_transitions = dict(
            sorted((Counter(self.flag_transitions) + Counter(moves)).items())
        )


def changed_rows(
    store: Store,
    changes: Mapping[int, list[Span]],
    before: int,
    after: int | None,
    rulebook: Rulebook,
) -> Iterator[tuple[Track, pl.DataFrame]]:
    """The rows that differ between two commits, given the ranges that changed between them.

    A channel that `rulebook` renames is compared with what it was under its old name.
    """
    former = {}
    for number in (number for number, spans in changes.items() if spans):
        old = store.catalog.track(number)
        new = old._replace(channel=rulebook.current_name(old.device, old.channel))
        renamed = store.catalog.tracks(old.device).get(new, number) if new != old else number
        if (
            renamed != number
            and renamed not in former
            and not store.chunks.has_rows("decoded", renamed, before)
        ):
            former[renamed] = number
    for number, spans in sorted(changes.items()):
        if number in former.values() or not (spans := union(spans)):
            continue
        earlier, whole = former.get(number, number), spans[0].hull(spans[-1])
        for window in levels.windows_to_compare(store, {number, earlier}, whole, before, after):
            if parts := within(spans, window):
                span = parts[0].hull(parts[-1])
                was = levels.read(store, earlier, "corrected", span, before)
                now = levels.read(store, number, "corrected", span, after)
                if (rows := differences(was.to_frame(), now.to_frame())).height:
                    yield store.catalog.track(number), rows


def effects(changes: Iterator[tuple[Track, pl.DataFrame]]) -> list[Effect]:
    found: dict[tuple[str, str], Effect] = {}
    for (device, channel, _), rows in changes:
        found.setdefault((device, channel), Effect(device, channel)).add(rows)
    return list(found.values())


def differences(old: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    """Rows side by side; one that is absent on a side has no flag there."""
    old = old.select("time", pl.col(COMPARED).name.suffix("_before"))
    new = new.select("time", *COMPARED)
    if old["time"].equals(new["time"]):
        paired = new.hstack(old.drop("time"))
    elif old.is_empty():
        paired = new.hstack(old.drop("time").clear(new.height))
    else:
        # Of the rows at one time. Both sides are in time order, and a window costs far more.
        time = pl.col("time")
        rank = (pl.int_range(pl.len()) - time.search_sorted(time, "left")).alias("rank")
        paired = new.with_columns(rank).join(
            old.with_columns(rank), on=["time", "rank"], how="full", coalesce=True
        )
        paired = paired.sort("time", "rank").drop("rank")
    return paired.filter(
        pl.any_horizontal(pl.col(n).ne_missing(pl.col(f"{n}_before")) for n in COMPARED)
    )
