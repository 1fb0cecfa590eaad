"""Divides one step's rows into files, by device and period.

What a file holds depends on the step alone, so a step that was interrupted finds its own files.
"""

import hashlib
import io
import re
from collections.abc import Iterable, Iterator
from typing import Literal

import polars as pl

from upriver.model.approvals import APPROVED
from upriver.model.notes import SEPARATOR
from upriver.model.readings import WITHDRAWN
from upriver.publish.copies.replacements import ReplacementBatch

Layout = Literal["hour", "day", "month", "year"]

FILE_ROWS = 2**18
_FOLDERS = {"hour": "%Y/%m/%d/%H", "day": "%Y/%m/%d", "month": "%Y/%m", "year": "%Y"}
_PERIODS = {"hour": "1h", "day": "1d", "month": "1mo", "year": "1y"}
_LONGEST_FOLDER = 120
# Tools skip names that start with `.` or `_`, and Windows refuses some more.
_UNSAFE = re.compile(
    r"[^A-Za-z0-9_.-]|^[._]|\.\Z|^(?i:(?=(con|prn|aux|nul|com\d|lpt\d)(\.|\Z))).", re.S
)


def folder_of(device: str) -> str:
    """Returns a device's folder name. A byte that a path may not hold becomes `~` and hex."""
    safe = _UNSAFE.sub(lambda found: "".join(f"~{b:02X}" for b in found[0].encode()), device)
    return safe if len(safe) <= _LONGEST_FOLDER else f"{safe[:_LONGEST_FOLDER]}~~{_digest(device)}"


def _digest(device: str) -> str:
    return hashlib.sha256(device.encode()).hexdigest()[:8]


def changes_in(batch: ReplacementBatch, commit: int) -> pl.DataFrame:
    """Returns the rows of each time that changed, or one marked `withdrawn` if none is left."""
    parts = [part._replace(rows=part.updates(commit)) for part in batch.parts]
    frame = ReplacementBatch(batch.feed, parts, batch.end).frame()
    is_withdrawn = pl.col("flag") == WITHDRAWN
    return frame.with_columns(
        pl.when(~is_withdrawn).then(pl.col("flag", "approval")), withdrawn=is_withdrawn
    ).sort("device", "time", "nanosecond", "channel", "source", "ordinal")


def with_qualifiers_as_reasons(frame: pl.DataFrame) -> pl.DataFrame:
    """Moves to the end of `reason` the qualifiers that `code` lacks, the grade and any approval."""
    qualifiers = pl.col("qualifiers")
    more = pl.when(qualifiers.ne_missing(pl.col("code"))).then(qualifiers)
    approved = pl.when(pl.col("approval") == APPROVED).then(pl.col("approval"))
    parts = [pl.col("reason"), more, "graded " + pl.col("grade"), approved]
    reason = pl.concat_str(*parts, separator=SEPARATOR, ignore_nulls=True).replace("", None)
    return frame.with_columns(reason=reason).drop("qualifiers", "grade", "approval")


def files(
    frames: Iterable[pl.DataFrame], layout: Layout, run: str, step: str
) -> Iterator[tuple[str, bytes]]:
    """Yields each file's name and bytes. The frames must be in order of device and time."""
    for number, rows in _divided(frames, layout):
        device, period = rows["device"][0], rows["time"][0].strftime(_FOLDERS[layout])
        data = io.BytesIO()
        rows.with_columns(batch=pl.lit(step)).write_parquet(data)
        # The digest keeps `Lake` and `lake` apart on a disk that does not.
        name = f"{step}-{_digest(device)}-{number}.parquet"
        yield f"{folder_of(device)}/{period}/{run}/{name}", data.getvalue()


def _divided(frames: Iterable[pl.DataFrame], layout: Layout) -> Iterator[tuple[int, pl.DataFrame]]:
    """Yields each file's number within its folder, and its rows."""
    folder = pl.struct("device", pl.col("time").dt.truncate(_PERIODS[layout]))
    current, held, number = None, pl.DataFrame(), 0
    for frame in frames:
        first = 0
        for length, key in frame.select(folder.rle()).to_series().struct.unnest().iter_rows():
            rows, first = frame.slice(first, length), first + length
            if key == current:
                held = pl.concat([held, rows])
            else:
                if held.height:
                    yield number, held
                current, held, number = key, rows, 0
            while held.height > FILE_ROWS:
                yield number, held.head(FILE_ROWS)
                held, number = held.slice(FILE_ROWS), number + 1
    if held.height:
        yield number, held
