"""Puts each hazard layer on a file system that IRD shares, and notifies IRD until it accepts."""

from pathlib import Path, PurePosixPath
from typing import Annotated

from pydantic import AfterValidator

from upriver.clients.connections import Secret
from upriver.clients.endpoints import web_url
from upriver.engine.engine import Engine
from upriver.engine.snapshot import Snapshot
from upriver.features.hazards.events import grouping
from upriver.features.hazards.events.inputs import ASH, EARTHQUAKE, FLOOD, is_polled
from upriver.features.hazards.events.work import lineage_of
from upriver.features.hazards.inasafe.client import IrdSession, IrdSite, Notice, RejectedError
from upriver.model.files import local_path, make_folder, write_durably
from upriver.model.products import Product
from upriver.model.rules import Name, matches
from upriver.model.text import plural
from upriver.model.times import SECOND
from upriver.publish.syncing import Interval, SyncContext, Synced, SyncingPublisher, SyncSettings

SCENARIO = "earthquake_scenario"  # a keyword

_FOLDERS = {EARTHQUAKE: "shakemaps", FLOOD: "floodmaps", ASH: "ashmaps"}
_ONE_REGION = "not sent, since IRD holds one flood for each hour; choose a region with `device`"


def folder_of(hazard: str, event_id: str, source_type: str | None = None) -> PurePosixPath:
    """Returns an event's folder, as InaSAFE Realtime lays them out."""
    return PurePosixPath(_FOLDERS[hazard] + "-corrected" * (source_type == "corrected"), event_id)


class IrdSettings(SyncSettings):
    """The keys of a publisher of type `ird`."""

    url: Annotated[str, AfterValidator(web_url)]
    username: Name
    password: Secret
    folder: Path
    folder_in_ird: Name | None = None
    every: Interval = 15 * SECOND
    scenarios: bool = False  # IRD would show an exercise to the public as an earthquake.
    channel: None = None  # Layers have none.

    def purpose(self) -> str:
        return self.fingerprint(include={"url", "folder", "folder_in_ird"})


class IrdPublisher(SyncingPublisher[IrdSettings]):
    """Sends IRD each layer that it does not have yet."""

    Settings = IrdSettings

    def __init__(self, settings: IrdSettings, folder: Path) -> None:
        super().__init__(settings, folder)
        self._site = IrdSite(settings.url, settings.username, settings.password.reveal(folder))
        self._shared = (folder / local_path(settings.folder)).absolute()

    def sync(self, context: SyncContext) -> Synced:
        # For each folder, the layer that IRD was told of, and the date of the grid there then.
        told = dict[str, list[int]](context.recall() or {})
        with context.engine.snapshot() as snapshot:
            layers, problems = self._layers(snapshot)
        due = {}
        for place, layer in layers.items():
            sent, dated = told.get(place, (0, 0))
            grid = self._grid_date(place)
            if grid not in (0, dated) or sent != layer.id:
                due[place] = layer, grid
        if not due:
            return Synced(
                "nothing more to tell IRD" if problems else "IRD has every layer", 0, problems
            )
        count = 0
        try:
            with self._site.session() as session:
                for place, (layer, grid) in due.items():
                    if context.stopping.is_set():
                        break
                    try:
                        self._send_layer(session, context.engine, layer, place)
                    except RejectedError as error:
                        problems.append(f"{layer.event}: {error}")
                    else:
                        told[place], count = [layer.id, grid], count + 1
        finally:
            if count:
                context.remember(told)
        return Synced(f"told IRD of {plural(count, 'layer')}", count, problems)

    def _grid_date(self, place: str) -> int:
        """Returns when a folder's grid.xml was last written, or 0 if there is none.

        IRD asks for an earthquake again by putting the same grid back in its folder.
        """
        try:
            return (self._shared / place / "grid.xml").stat().st_mtime_ns
        except OSError:
            return 0

    def _layers(self, snapshot: Snapshot) -> tuple[dict[str, Product], list[str]]:
        """Returns the layers to publish by folder, the latest event first, and any problems.

        Every grid of an event is included, since IRD pairs them itself.
        """
        layers, event_in, left_out = {}, dict[str, str](), []
        for event in grouping.events(snapshot):
            for layer in sorted(event.standing, key=grouping.precedence):
                facts = layer.facts
                is_wanted = self.settings.scenarios or SCENARIO not in facts["keywords"]
                if is_wanted and matches(self.settings.device, facts["device"]):
                    place = str(folder_of(facts["hazard"], layer.event or "", facts["source_type"]))
                    if event_in.get(place, event.id) != event.id:
                        left_out.append(event_in[place])
                    layers[place], event_in[place] = layer, event.id
        return layers, [f"{event}: {_ONE_REGION}" for event in left_out]

    def _send_layer(self, session: IrdSession, engine: Engine, layer: Product, place: str) -> None:
        facts, grid = layer.facts, None
        with engine.snapshot() as snapshot:
            files, lineage = snapshot.read_product(layer), lineage_of(snapshot, layer)
            records = [snapshot.record(part["record"]) for part in lineage["records"]]
            if facts["hazard"] == EARTHQUAKE:
                grid = b"".join(block for part in records for block in snapshot.raw(part.number))
        shared = self._shared
        make_folder(shared / place)
        for name, data in files.items():
            write_durably(shared / place / name, data)
        path = PurePosixPath(self.settings.folder_in_ird or shared.as_posix(), place, facts["file"])
        notice = Notice(
            hazard=facts["hazard"],
            event_id=layer.event or "",
            time=facts["time"],
            keywords=facts["keywords"],
            hazard_path=str(path),
            arrival=records[-1].arrival,
            flood_source="petabencana" if is_polled(records[-1].url) else "hazard_file",
            region=lineage["settings"].get("region", Notice.region),
        )
        session.inform(notice, grid)
