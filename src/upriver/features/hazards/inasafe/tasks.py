"""The tasks that IRD gives InaSAFE Realtime's hazard service. They keep nothing but their files."""

import asyncio
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from upriver.collect.feeds import FeedError
from upriver.collect.http_poll import fetch
from upriver.features.hazards import analysis
from upriver.features.hazards.analysis.inputs import (
    check_choice,
    naming,
    path_part,
    read_input,
    unpack,
)
from upriver.features.hazards.events.inputs import ASH, EARTHQUAKE, FLOOD
from upriver.features.hazards.inasafe.client import FLOOD_SOURCES, IrdSite, Notice, shake_id
from upriver.features.hazards.inasafe.publisher import GRID, SCENARIO, folder_of
from upriver.model.errors import InputError
from upriver.model.files import make_folder, write_durably
from upriver.model.times import HOUR, TimeLike, format_time, parse_time

FROM_IRD = "ird"

_FLOOD_ID = re.compile(r"(\d{4})(\d\d)(\d\d)(\d\d)-(\d)-([a-z]+)", re.A)
_SOURCE_TYPES = {"post-processed": "corrected"}  # as InaSAFE's desktop calls it


class Converted(NamedTuple):
    """The layer that a task wrote, and what to tell IRD of it."""

    path: Path | None  # None where there is no flood
    notice: Notice | None = None


@dataclass
class Tasks:
    """Converts the files that IRD's tasks name."""

    folder: Path
    drops: Sequence[Path]  # other folders whose files a task may name
    flood_url: str
    site: IrdSite | None

    def process_shake(
        self,
        event_id: str | None = None,
        grid_file: str | None = None,
        source_type: str | None = None,
    ) -> Converted:
        """Converts a grid, and writes the layer beside it. IRD is not told of a scenario.

        IRD needs a plain grid.xml there, so any other file is first copied to its event's folder.
        """
        source_type = _SOURCE_TYPES.get(source_type or "", source_type)
        if not grid_file:
            name = path_part(str(event_id or ""), "the event id")
            folder = self.folder / folder_of(EARTHQUAKE, name, source_type)
            older = folder / "output" / GRID
            grid_file = str(older if older.is_file() else folder / GRID)
        grid = self.allowed(grid_file)
        source_type = source_type or analysis.source_type_of(grid)
        with naming(grid):
            plain = unpack(data := read_input(grid))
            layer = analysis.convert_earthquake(plain, source_type=source_type)
        folder = grid.parent
        if grid.name != GRID or plain != data:
            folder = self.folder / folder_of(EARTHQUAKE, shake_id(layer.event_id), source_type)
            make_folder(folder)
            write_durably(folder / GRID, plain)
        converted = _written(layer, folder)
        return converted._replace(notice=None) if SCENARIO in layer.event else converted

    def process_flood(
        self,
        flood_id: str | None = None,
        time_zone: str | None = None,
        data_source: str | None = None,
        data_source_args: Mapping[str, Any] | None = None,
    ) -> Converted:
        """Fetches and converts a flood.

        The feed knows only the present, so an earlier flood is fetched back from IRD.
        """
        now, source = time.time_ns(), data_source or "petabencana"
        check_choice(source, "the data source", (*FLOOD_SOURCES, FROM_IRD))
        flood_id = flood_id or re.sub(r"\D", "", format_time(now))[:10] + "-6-rw"
        if not (parts := _FLOOD_ID.fullmatch(flood_id)):
            raise InputError(f"the flood id is {flood_id!r:.60}, not one like 2017022104-6-rw")
        hour, region = parse_time("{}-{}-{}T{}:00Z".format(*parts.groups())), Notice.region
        if source == "hazard_file":
            data = read_input(self.allowed(str((data_source_args or {}).get("filename", ""))))
        elif source == FROM_IRD or not 0 <= now - hour < 2 * HOUR:
            if not self.site:
                raise InputError(
                    f"only IRD has {flood_id}, so start `upriver hazard worker --ird URL`"
                )
            with self.site.session() as session:
                known = session.flood(flood_id)
            source, region = known.get("source") or "hazard_file", known.get("region") or region
            data = _download(self.site.flood_data_url(flood_id))
        else:
            data = _download(self.flood_url)
        make_folder(folder := self.folder / folder_of(FLOOD, flood_id))
        write_durably(folder / "reply.json", data)
        layer = analysis.convert_flood(
            data,
            time=format_time(hour),
            timezone=time_zone or "Asia/Jakarta",
            duration=int(parts[5]),
            level=parts[6],
            region=region,
            source=FLOOD_SOURCES.get(source, source),
        )
        if not layer.important:
            return Converted(None)
        return _written(layer, folder, flood_source=source, region=region)

    def process_ash(
        self,
        ash_file_path: str,
        volcano_name: str,
        region: str | None,
        latitude: float | None,
        longitude: float | None,
        alert_level: str | None,
        event_time: TimeLike,
        eruption_height: int | None,
        vent_height: float | None,
        forecast_duration: int = 1,
    ) -> Converted:
        """Converts an ash fall, and writes the layer into its event's folder."""
        volcano = analysis.Volcano(volcano_name, latitude, longitude, vent_height, region)
        form = (alert_level, eruption_height or 0, forecast_duration)
        with naming(file := self.allowed(ash_file_path)):
            data = read_input(file)
            layer = analysis.convert_ash(data, analysis.Eruption(volcano, event_time, *form))
        return _written(layer, self.folder / folder_of(ASH, layer.event_id))

    def allowed(self, name: str) -> Path:
        """Returns a file's path, and refuses one outside the worker's folders.

        Otherwise anyone who reaches the broker could have any file sent to IRD.
        """
        path, roots = self.folder / name, (self.folder, *self.drops)
        if not any(path.resolve().is_relative_to(root.resolve()) for root in roots):
            raise InputError(
                "it is outside the folders of `upriver hazard worker --folder --drop`", file=name
            )
        if not path.is_file():
            raise InputError("there is no such file", file=str(path))
        return path


def _download(url: str) -> bytes:
    reply = asyncio.run(fetch(url))
    if reply.failure:
        raise FeedError(reply.failure)
    return reply.body


def _written(layer: analysis.Layer, folder: Path, **flood: Any) -> Converted:
    make_folder(folder)
    for name, data in layer.files().items():
        write_durably(folder / name, data)
    path = folder / layer.name
    hazard, when, now = layer.hazard.key, layer.time or 0, time.time_ns()
    notice = Notice(hazard, layer.event_id, when, layer.event, str(path), now, **flood)
    return Converted(path, notice)
