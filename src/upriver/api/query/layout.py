"""The rows of several tracks as one table: long, or wide with a column for each."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import polars as pl

from upriver.model.readings import JSON_MARK, Flag, Track

FlagStyle = Literal["qartod", "site", "none"]


_TEXT = pl.col("text").str.strip_prefix(JSON_MARK)
_IS_JSON = pl.col("text").str.starts_with(JSON_MARK).alias("is_json")


@dataclass
class QueryLayout:
    """A query's columns. They are fixed before the first row, so that every batch has the same."""

    tracks: Sequence[Track]
    with_text: set[Track]
    tests: dict[Track, list[str]]
    flags: FlagStyle
    units: dict[Track, str | None]  # if units were asked for

    def long(self, frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
        names = list(dict.fromkeys(name for found in self.tests.values() for name in found))
        has_sources = any(track.source for track in self.tracks)
        parts = [
            frame.select(
                "time",
                pl.lit(track.device).alias("device"),
                pl.lit(track.channel).alias("channel"),
                *([pl.lit(track.source or None, pl.String).alias("source")] if has_sources else []),
                "value",
                *([_TEXT, _IS_JSON] if self.with_text else []),
                "flag",
                pl.col("reason").cast(pl.String),
                *([pl.lit(self.units[track], pl.String).alias("unit")] if self.units else []),
                *([_site_code().alias("code")] if self.flags == "site" else []),
                *(_test_flag(frame, name).alias(f"test_{name}") for name in names),
            )
            for track, frame in zip(self.tracks, frames, strict=True)
        ]
        return parts[0] if len(parts) == 1 else pl.concat(parts).sort("time", maintain_order=True)

    def wide(self, frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
        """Returns a table with a column for each track.

        Deliveries that disagree at one time take a row each.
        """
        if all(frame["time"].equals(frames[0]["time"]) for frame in frames):
            times, aligned = frames[0].select("time"), frames
        else:
            keys = ["time", "rank"]
            ranked = [f.with_columns(rank=pl.int_range(pl.len()).over("time")) for f in frames]
            times = pl.concat(frame.select(keys) for frame in ranked).unique().sort(keys)
            aligned = [times.join(f, on=keys, how="left", maintain_order="left") for f in ranked]

        columns = {"time": times["time"]}
        for track, frame in zip(self.tracks, aligned, strict=True):
            name = track.channel + (f" ({track.source})" if track.source else "")
            value = (
                pl.coalesce(_TEXT, pl.col("value").cast(pl.String))
                if track in self.with_text
                else pl.col("value")
            )
            flag = (
                _site_code()
                if self.flags == "site"
                else pl.col("flag").fill_null(Flag.MISSING.value)
            )
            own = {name: value}
            if unit := self.units.get(track):
                own[f"{name}_unit"] = pl.repeat(unit, pl.len())
            own |= {} if self.flags == "none" else {f"{name}_flag": flag}
            own |= {
                f"{name}_test_{test}": _test_flag(frame, test) for test in self.tests.get(track, ())
            }
            for title, column in zip(own, frame.select_seq(**own), strict=True):
                while title in columns:  # The logger has a column of that name too.
                    title += "_"
                columns[title] = column
        return pl.DataFrame(columns)


def _site_code() -> pl.Expr:
    """Returns the column of site codes. A value that no coded rule touched has the code 0."""
    return (
        pl.col("code")
        .cast(pl.String)
        .fill_null(pl.when(pl.col("flag") != Flag.MISSING).then(pl.lit("0")))
    )


def _test_flag(frame: pl.DataFrame, name: str) -> pl.Expr:
    flags = {tests: json.loads(tests).get(name) for tests in frame["tests"].drop_nulls().unique()}
    return pl.col("tests").cast(pl.String).replace_strict(flags, default=None, return_dtype=pl.Int8)
