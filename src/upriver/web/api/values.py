"""Values as a table or a file: all of them as a stream, or a page at a time.

Either way every piece is read as of one commit, so new data and rules cannot shift it, and no
snapshot stays open while a slow client reads.
"""

import asyncio
import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Literal
from urllib.parse import quote

import polars as pl
from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse

from upriver.api.query.file_formats import ENCODERS, About, Frames
from upriver.api.query.options import QueryOptions, place_in_time
from upriver.model import times
from upriver.model.errors import InputError
from upriver.model.spans import BEGINNING, END
from upriver.web.api.routing import AsOf, Device, From, Until, api_router
from upriver.web.workspaces import Workspaces
from upriver.workspace import Workspace, engine_of

LONGEST_PAGE = 1_000_000

Format = Literal["json", "csv", "parquet"]

_MEDIA_TYPES = {
    "json": "application/json",
    "csv": "text/csv",
    "parquet": "application/vnd.apache.parquet",
}
# The formats that are written whole: each one's media type and extension.
_FILES = {
    "netcdf": ("application/x-netcdf", "nc"),
    "xlsx": ("application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", "xlsx"),
    "excel_csv": ("text/csv", "csv"),
}
_BLOCK_BYTES = 2**20
_FEWEST_ROWS = 50_000  # After fewer, it is worth seeing at once whether they were the last.
_TIME = pl.col("time").to_physical()
TABLE: dict[int | str, dict[str, Any]] = {
    200: {
        "description": "Rows in time order, with the columns of `upriver query`",
        "content": {
            "application/json": {"schema": {"type": "array", "items": {"type": "object"}}},
            "text/csv": {},
            _MEDIA_TYPES["parquet"]: {},
        },
    }
}
_WITH_METADATA = {"schema": {"type": ["array", "object"], "items": {"type": "object"}}}
_FILE_TYPES: dict[str, Any] = {media_type: {} for media_type, _ in _FILES.values()}
_TABLE_OR_FILE: dict[int | str, dict[str, Any]] = {
    200: TABLE[200]
    | {"content": TABLE[200]["content"] | _FILE_TYPES | {"application/json": _WITH_METADATA}}
}


def table_reply(
    frames: Frames, format: Format, zone: str, name: str, description: About = None
) -> Response:
    """Replies with a table. A list of frames is encoded at once, and an iterator as it is sent."""
    about = {} if format == "json" else _saved_as(f"{name}.{format}"), _MEDIA_TYPES[format]
    encoded = ENCODERS[format](frames, zone, description)
    if isinstance(frames, list):
        return Response(b"".join(encoded), 200, *about)
    return StreamingResponse(encoded, 200, *about)


def _saved_as(name: str) -> dict[str, str]:
    given = f'filename="{name}"' if name.isascii() else f"filename*=UTF-8''{quote(name)}"
    return {"Content-Disposition": f"attachment; {given}"}


def _file_name(workspace: Workspace, device: str, options: QueryOptions) -> str:
    """Names an answer for its device, its range in the answer's zone, and its period."""
    with engine_of(workspace).snapshot() as snapshot:
        device = snapshot.device_name(device)
        _, (start, stop), zone = place_in_time(snapshot, device, options)
    pattern = "%Y-%m-%d" if stop - start >= times.DAY else "%Y-%m-%dT%H%M"
    parts = [device[:80]]
    for word, time, is_open in (("from", start, start == BEGINNING), ("to", stop - 1, stop == END)):
        if not is_open:
            local = times.to_datetime(time).astimezone(times.zone_info(zone))
            parts += [word, local.strftime(pattern)]
    return re.sub(r"[^\w.-]+", "_", "_".join(filter(None, [*parts, options.get("every")])))


def _file_reply(
    workspace: Workspace, device: str, channels: list[str], options: QueryOptions, format: str
) -> Response:
    """Replies with a file that must be whole on a disk before any of it can be sent."""
    media_type, extension = _FILES[format]

    def blocks() -> Iterator[bytes]:
        with TemporaryDirectory() as folder:
            path = Path(folder, "values")
            workspace.export(device, channels, output=path, format=format, **options)
            with path.open("rb") as file:
                yield from iter(partial(file.read, _BLOCK_BYTES), b"")

    headers = _saved_as(f"{_file_name(workspace, device, options)}.{extension}")
    rest = blocks()
    first = next(rest)  # The workspace is only ours until the reply starts.
    return StreamingResponse(chain([first], rest), 200, headers, media_type)


@dataclass
class _PagedQuery:
    """A query that is read in pieces."""

    device: str
    channels: list[str]
    options: QueryOptions
    is_finished: bool = False

    def rows(self, workspace: Workspace, after: int | None, enough: int) -> pl.DataFrame:
        """Reads at least `enough` rows if there are that many, and never part of one time's."""
        options, found = self.options | {"after": after}, list[pl.DataFrame]()
        with contextlib.closing(
            workspace.query_batches(self.device, self.channels, **options)
        ) as batches:
            for batch in batches:
                found.append(batch)
                if sum(map(len, found)) >= max(enough, _FEWEST_ROWS):
                    break
            else:
                self.is_finished = True
        return pl.concat(found)


def routes(workspaces: Workspaces) -> APIRouter:
    router = api_router("values")

    @router.get("/values", responses=_TABLE_OR_FILE)
    async def get_values(
        request: Request,
        device: Device,
        channel: Annotated[list[str] | None, Query(description="Names or globs.")] = None,
        start: From = None,
        until: Until = None,
        through: Annotated[str | None, Query(description="The range's end, included.")] = None,
        level: Literal["corrected", "decoded"] = "corrected",
        as_of: AsOf = None,
        every: Annotated[str | None, Query(description="A period, such as 1h.")] = None,
        agg: Annotated[list[str] | None, Query(description="Statistics, such as max.")] = None,
        anchor: Annotated[str | None, Query(description="When periods start.")] = None,
        min_coverage: Annotated[str | None, Query(description="From 0 to 1.")] = None,
        keep_empty: Annotated[bool, Query(description="Keeps periods without readings.")] = False,
        closing: Annotated[bool | None, Query(description="Extremes take in the end.")] = None,
        speed: Annotated[str | None, Query(description="The channel to weight by.")] = None,
        units: Annotated[list[str] | None, Query(description="UNIT or CHANNEL=UNIT.")] = None,
        timezone: Annotated[str | None, Query(description="For times and days.")] = None,
        wide: bool = False,
        flags: Literal["qartod", "site", "none"] = "qartod",
        tests: bool = False,
        drop_failed: Annotated[bool, Query(description="Makes failed values null.")] = False,
        min_grade: Annotated[str | None, Query(description="The worst grade to give.")] = None,
        approved: Annotated[bool, Query(description="Leaves out provisional values.")] = False,
        format: Literal["json", "csv", "parquet", "netcdf", "xlsx", "excel_csv"] = "json",
        metadata: Annotated[bool, Query(description="Describes CSV or JSON rows.")] = False,
        limit: Annotated[int | None, Query(ge=1, le=LONGEST_PAGE)] = None,
        page: Annotated[str | None, Query(pattern=r"^[0-9]{1,15}_-?[0-9]{1,19}$")] = None,
    ) -> Response:
        """Returns values. `Upriver-Commit` names the commit read; `Link` leads to any next page."""
        pinned, resume = map(int, page.split("_")) if page else (None, None)
        options = QueryOptions(
            start=start, until=until, through=through, level=level, every=every, agg=agg,
            speed=speed, units=units, timezone=timezone, wide=wide, flags=flags, tests=tests,
            drop_failed=drop_failed, anchor=anchor, min_coverage=min_coverage,
            keep_empty=keep_empty, closing=closing, min_grade=min_grade,
            approved=approved,
        )  # fmt: skip
        reading, loop = _PagedQuery(device, channel or [], options), asyncio.get_running_loop()

        def answer(workspace: Workspace) -> Response:
            commit = workspace.commit_number(as_of if pinned is None else pinned, device)
            options["as_of"], zone = commit, workspace.zone(device, timezone, as_of=commit)
            if format == "netcdf" or format == "xlsx" or format == "excel_csv":
                if limit or page:
                    raise InputError(
                        f"the format {format} has no pages", advice="leave out {limit}"
                    )
                reply = _file_reply(workspace, device, reading.channels, options, format)
                reply.headers["Upriver-Commit"] = str(commit)
                return reply
            about = None
            if metadata or format == "parquet":
                about = workspace.describe(device, reading.channels, **options)
            rows = reading.rows(workspace, resume, (limit or 0) + 1)
            has_more = limit is not None and len(rows) > limit
            if has_more:
                rows = rows.filter(_last_time(rows[:limit]) >= _TIME)
            # Streaming costs more than a short answer does.
            is_short = (limit or reading.is_finished) and len(rows) < _FEWEST_ROWS
            frames = [rows] if is_short else iter([rows]) if limit else whole(rows)
            name = "" if format == "json" else _file_name(workspace, device, options)
            reply = table_reply(frames, format, zone, name, about)
            reply.headers["Upriver-Commit"] = str(commit)
            if has_more:
                url = request.url.include_query_params(page=f"{commit}_{_last_time(rows)}")
                reply.headers["Link"] = f'<{url.path}?{url.query}>; rel="next"'
            return reply

        def whole(rows: pl.DataFrame) -> Iterator[pl.DataFrame]:
            """Yields these rows and all that follow.

            It runs in the thread that encodes the reply.
            """
            columns = rows.columns
            yield rows
            while not reading.is_finished:
                more = partial(reading.rows, after=_last_time(rows), enough=1)
                rows = asyncio.run_coroutine_threadsafe(
                    workspaces.call(request, more), loop
                ).result()
                if len(rows):
                    yield rows.select(columns)  # A logger's later file may reorder them.

        return await workspaces.call(request, answer)

    return router


def _last_time(rows: pl.DataFrame) -> int:
    return int(rows["time"].to_physical()[-1])
