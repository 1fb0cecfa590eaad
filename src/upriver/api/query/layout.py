"""The rows of several tracks as one table: long, or wide with a column for each."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from upriver.model.approvals import APPROVED, PROVISIONAL
from upriver.model.notes import BOUNDS, SEPARATOR
from upriver.model.periods import Periods
from upriver.model.readings import JSON_MARK, Flag, Track
from upriver.model.spans import Span

FlagStyle = Literal["qartod", "site", "none"]
Role = Literal["value", "unit", "flag", "code", "qualifiers", "grade", "approval", "test"]

_TEXT = pl.col("text").str.strip_prefix(JSON_MARK)
_IS_JSON = pl.col("text").str.starts_with(JSON_MARK).alias("is_json")
_QUALIFIERS = pl.col("qualifiers").cast(pl.String)
_GRADE = pl.col("grade").cast(pl.String)


class WideColumn(NamedTuple):
    """One of the columns that a track has in a wide table."""

    name: str
    role: Role
    test: str = ""  # the check, for the role `test`


@dataclass
class QueryLayout:
    """A query's columns. They are fixed before the first row, so that every batch has the same."""

    tracks: Sequence[Track]
    with_text: set[Track]
    tests: dict[Track, list[str]]
    flags: FlagStyle
    units: dict[Track, str | None]  # if units were asked for, or a channel has several
    qualified: set[Track] = field(default_factory=set)  # those with qualifiers to show
    graded: set[Track] = field(default_factory=set)  # those with grades to show
    drop_failed: bool = False
    # The site's codes that only failures get. In an approved range, they are those of the time.
    failing_codes: dict[Track, Periods[list[str]]] = field(default_factory=dict)
    with_codes: bool = False  # gives a wide table the site's codes as well as QARTOD's flags
    approved: dict[Track, list[Span]] = field(default_factory=dict)  # if any of the device is
    blanks_doubt: bool = True  # that a wide table cannot show. Format 1's answers do not.

    def long(self, frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
        names = list(dict.fromkeys(name for found in self.tests.values() for name in found))
        has_sources = any(track.source for track in self.tracks)
        parts = [
            frame.select_seq(
                "time",
                pl.lit(track.device).alias("device"),
                pl.lit(track.channel).alias("channel"),
                *([pl.lit(track.source or None, pl.String).alias("source")] if has_sources else []),
                "value",
                *([_TEXT, _IS_JSON] if self.with_text else []),
                "flag",
                pl.col("reason").cast(pl.String),
                *([self._unit(track, frame).alias("unit")] if self.units else []),
                *([_site_code().alias("code")] if self.flags == "site" else []),
                *([_QUALIFIERS] if self.qualified else []),
                *([_GRADE] if self.graded else []),
                *([self._approval(track, frame["time"])] if self.approved else []),
                *(check_flags(frame, name).alias(f"test_{name}") for name in names),
            )
            for track, frame in zip(
                self.tracks,
                map(without_failed, frames) if self.drop_failed else frames,
                strict=True,
            )
        ]
        return parts[0] if len(parts) == 1 else pl.concat(parts).sort("time", maintain_order=True)

    def wide(self, frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
        """Returns a table with a column for each track.

        Deliveries that disagree at one time take a row each.
        """
        times, frames = aligned(frames)
        table = [times]
        for track, columns, frame in zip(self.tracks, self.wide_columns, frames, strict=True):
            frame = self._without_hidden_doubt(track, frame)
            if self.approved and self.flags != "none":
                frame = frame.with_columns(self._approval(track, times))
            table += [self._cells(track, column, frame).alias(column.name) for column in columns]
        return pl.DataFrame(table)

    @cached_property
    def wide_columns(self) -> list[list[WideColumn]]:
        """The columns of each track in a wide table."""
        taken, found = {"time"}, list[list[WideColumn]]()
        for track in self.tracks:
            found.append([])
            for column in self._wanted_columns(track):
                name = column.name
                while name in taken:  # The logger has a column of that name too.
                    name += "_"
                taken.add(name)
                found[-1].append(column._replace(name=name))
        return found

    def needs_notes(self, track: Track) -> bool:
        """Tells whether a wide table shows more of a track than its values and QARTOD flags."""
        shows_codes = self.flags == "site" or self.with_codes
        is_noted = track in self.qualified or track in self.graded
        return shows_codes or is_noted or bool(self.tests.get(track))

    def _without_hidden_doubt(self, track: Track, frame: pl.DataFrame) -> pl.DataFrame:
        """Makes the values null that would pass for good in a wide table."""
        if not self.blanks_doubt:
            return without_failed(frame) if self.drop_failed else frame
        if self.flags == "none" and track in self.qualified:
            frame = _blanked(frame, _is_limit(frame))
        if self.drop_failed or self.flags == "none":
            return without_failed(frame)
        if self.flags == "site":
            code, is_told = frame["code"].cast(pl.String), pl.repeat(False, len(frame), eager=True)
            for (start, stop), codes in self.failing_codes.get(track, ()):
                is_inside = frame["time"].to_physical().is_between(start, stop, "left")
                is_told |= is_inside & code.is_in(codes)
            return _blanked(frame, (frame["flag"] == Flag.FAIL) & ~is_told.fill_null(False))
        return frame

    def _wanted_columns(self, track: Track) -> list[WideColumn]:
        name = track.channel + (f" ({track.source})" if track.source else "")
        columns = [WideColumn(name, "value")]
        if self.units.get(track):
            columns.append(WideColumn(f"{name}_unit", "unit"))
        if self.flags != "none":
            columns.append(WideColumn(f"{name}_flag", "code" if self.flags == "site" else "flag"))
        if self.with_codes:
            columns.append(WideColumn(f"{name}_code", "code"))
        if track in self.qualified and self.flags != "none":
            columns.append(WideColumn(f"{name}_qualifiers", "qualifiers"))
        if track in self.graded and self.flags != "none":
            columns.append(WideColumn(f"{name}_grade", "grade"))
        if self.approved and self.flags != "none":
            columns.append(WideColumn(f"{name}_approval", "approval"))
        tests = self.tests.get(track, ())
        return columns + [WideColumn(f"{name}_test_{test}", "test", test) for test in tests]

    def _approval(self, track: Track, times: pl.Series) -> pl.Series:
        """Returns the column that says whether each time is approved."""
        edges = np.array(self.approved.get(track, []), np.int64).ravel()
        is_inside = edges.searchsorted(times.to_numpy(), "right") % 2
        return pl.Series("approval", [PROVISIONAL, APPROVED]).gather(is_inside)

    def _unit(self, track: Track, frame: pl.DataFrame) -> pl.Expr:
        """Returns the column of units. Readings in several units bring their own."""
        if "unit" in frame:
            return pl.col("unit")
        return pl.repeat(self.units[track], pl.len(), dtype=pl.String)

    def _cells(self, track: Track, column: WideColumn, frame: pl.DataFrame) -> pl.Series:
        match column.role:
            case "value" if track not in self.with_text:
                return frame.get_column("value")
            case "flag":
                return flags_of(frame)
            case "approval":
                return frame.get_column("approval")
            case "value":
                cells = pl.coalesce(_TEXT, pl.col("value").cast(pl.String))
            case "unit":
                cells = self._unit(track, frame)
            case "code":
                cells = _site_code(has_flags=self.with_codes)
            case "qualifiers":
                cells = _QUALIFIERS
            case "grade":
                cells = _GRADE
            case "test":
                cells = check_flags(frame, column.test)
        return frame.select_seq(cells).to_series()


def aligned(frames: Sequence[pl.DataFrame]) -> tuple[pl.Series, Sequence[pl.DataFrame]]:
    """Returns all the frames' times in order, and the frames with a row for each of them.

    A time comes as often as any one frame has it. Where a frame has no row, every cell is null.
    """
    own = [frame.get_column("time") for frame in frames]
    if all(times.equals(own[0]) for times in own[1:]):
        return own[0], frames
    distinct = pl.concat(own).unique().sort().to_numpy()
    places = [distinct.searchsorted(times.to_numpy()) for times in own]
    counts = np.zeros(len(distinct), np.intp)
    for place in places:
        np.maximum(counts, np.bincount(place, minlength=len(distinct)), out=counts)
    firsts, total = counts.cumsum() - counts, int(counts.sum())

    def spread(frame: pl.DataFrame, place: np.ndarray) -> pl.DataFrame:
        if len(frame) == total:
            return frame
        rows, source = np.arange(len(place)), np.full(total, -1)
        source[firsts[place] + rows - place.searchsorted(place)] = rows
        return frame.select(pl.all().gather(pl.Series(source).replace(-1, None)))

    return pl.Series("time", distinct.repeat(counts)), [*map(spread, frames, places)]


def with_column(frame: pl.DataFrame, column: pl.Series) -> pl.DataFrame:
    """Replaces the column of that name. `with_columns` would plan a query, which costs more."""
    return frame.clone().replace_column(frame.get_column_index(column.name), column)


def flags_of(frame: pl.DataFrame) -> pl.Series:
    """Returns an aligned frame's flags. Where its track has no row, the value is missing."""
    flags = frame.get_column("flag")
    return flags.fill_null(Flag.MISSING.value) if flags.has_nulls() else flags


def without_failed(frame: pl.DataFrame) -> pl.DataFrame:
    """Makes failed values null. Their flags and reasons stay."""
    return _blanked(frame, frame.get_column("flag") == Flag.FAIL)


def _blanked(frame: pl.DataFrame, rows: pl.Series) -> pl.DataFrame:
    if not rows.any():
        return frame
    return frame.with_columns(pl.when(~rows.fill_null(False)).then(pl.col("value", "text")))


def _is_limit(frame: pl.DataFrame) -> pl.Series:
    """Tells which numbers are limits, as in "<0.01". Alone, one would pass for a measurement."""
    qualifiers = frame.get_column("qualifiers")
    used = qualifiers.drop_nulls().unique()
    limits = [text for text in used if BOUNDS.intersection(text.split(SEPARATOR))]
    return qualifiers.cast(pl.String).is_in(limits)


def _site_code(*, has_flags: bool = True) -> pl.Expr:
    """Returns the column of site codes. A value that no coded rule touched has the code 0.

    In a table without flags, a failed value is left out, and so is its 0.
    """
    is_shown = pl.col("flag") < (Flag.MISSING if has_flags else Flag.FAIL)
    return pl.col("code").cast(pl.String).fill_null(pl.when(is_shown).then(pl.lit("0")))


def check_flags(frame: pl.DataFrame, name: str) -> pl.Expr:
    """Returns the column of one check's own flags. It is null where the check did not run."""
    flags = {tests: json.loads(tests).get(name) for tests in frame["tests"].drop_nulls().unique()}
    return pl.col("tests").cast(pl.String).replace_strict(flags, default=None, return_dtype=pl.Int8)
