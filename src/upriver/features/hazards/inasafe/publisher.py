"""Puts each hazard layer on a file system that IRD shares, and notifies IRD until it accepts."""

from hashlib import sha256
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator

from upriver.clients.connections import Secret
from upriver.clients.endpoints import web_url
from upriver.engine.engine import Engine
from upriver.engine.snapshot import Snapshot
from upriver.features.hazards.events import grouping
from upriver.features.hazards.events.inputs import ASH, EARTHQUAKE, FLOOD, LAYER, is_polled
from upriver.features.hazards.events.work import lineage_of
from upriver.features.hazards.inasafe.client import (
    IrdSession,
    IrdSite,
    Notice,
    RejectedError,
    shake_id,
)
from upriver.model.commits import Json
from upriver.model.files import local_path, make_folder, write_durably
from upriver.model.products import Product
from upriver.model.rules import Name, matches
from upriver.model.times import SECOND
from upriver.model.wording import plural
from upriver.publish.syncing import Interval, SyncContext, Synced, SyncingPublisher, SyncSettings

SCENARIO = "earthquake_scenario"  # a keyword
GRID = "grid.xml"  # IRD reads it from beside an earthquake's layer, and takes no upload of it.

_FOLDERS = {EARTHQUAKE: "shakemaps", FLOOD: "floodmaps", ASH: "ashmaps"}
_REMOVED = "removed"  # the folder for copies of what is deleted from IRD
_UNANSWERED = -1  # in place of a grid's date, until IRD has confirmed a new event
_ONE_REGION = "not sent, since IRD holds one flood for each hour; choose a region with `device`"
_ASH_STAYS = "it is withdrawn, but IRD's API cannot delete an ash fall; delete it in IRD's admin"


def folder_of(hazard: str, event_id: str, source_type: str | None = None) -> PurePosixPath:
    """Returns an event's folder, as InaSAFE Realtime lays them out."""
    return PurePosixPath(_FOLDERS[hazard] + "-corrected" * (source_type == "corrected"), event_id)


class _Placed(NamedTuple):
    """A layer, and the id that it is sent under."""

    event: grouping.Event
    layer: Product
    name: str

    @property
    def place(self) -> str:
        """Its folder. That has IRD's id, by which IRD asks for an earthquake again."""
        hazard = self.layer.facts["hazard"]
        name = shake_id(self.name) if hazard == EARTHQUAKE else self.name
        return str(folder_of(hazard, name, self.layer.facts["source_type"]))


def _undone(snapshot: Snapshot, sent: dict[str, int]) -> dict[str, _Placed]:
    """Returns those of some sent layers, by folder, of whose event no version stands any more.

    One that the publisher's settings no longer select still stands, and so stays in IRD.
    """
    if not sent:
        return {}
    layers = {p.id: p for p in snapshot.products() if p.kind == LAYER and p.facts.get("important")}
    standing = {(p.event, p.facts["source_type"]) for p in layers.values() if not p.withdrawn}
    found = {}
    for place, number in sent.items():
        layer, name = layers.get(number), place.partition("/")[2]
        if layer and (layer.event, layer.facts["source_type"]) not in standing:
            found[place] = _Placed(grouping.Event(name, [layer]), layer, name)
    return found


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
        # A third number is an earlier layer, whose analysis IRD has not let go of.
        told = dict[str, list[int]](context.recall() or {})
        with context.engine.snapshot() as snapshot:
            placed, unwanted, problems = self._layers(snapshot)
            unwanted |= _undone(snapshot, {p: told[p][0] for p in told if p not in placed})
        due = {place: each for place, each in placed.items() if self._is_due(each, told)}
        due |= {place: each for place, each in unwanted.items() if place in told}
        if not due:
            return Synced(
                "nothing more to tell IRD" if problems else "IRD has every layer", 0, problems
            )
        count = 0
        try:
            with self._site.session() as session:
                for place, each in due.items():
                    if context.stopping.is_set():
                        break
                    if place not in told:
                        # IRD may take it without our hearing so, and a withdrawal must reach it.
                        told[place] = [each.layer.id, _UNANSWERED]
                        context.remember(told)
                    before = told[place]
                    try:
                        if place in unwanted:
                            self._remove(session, each)
                            del told[place]
                        else:
                            self._send(session, context.engine, each, told)
                    except RejectedError as error:
                        problems.append(f"{each.name}: {error}")
                    count += told.get(place) != before
        finally:
            if count:
                context.remember(told)
        return Synced(f"told IRD of {plural(count, 'layer')}", count, problems)

    def _is_due(self, placed: _Placed, told: dict[str, list[int]]) -> bool:
        sent, dated, *outdated = told.get(placed.place, (0, 0))
        if sent != placed.layer.id or outdated or dated == _UNANSWERED:
            return True
        # Release 0.1.0 wrote no grid, so IRD could not analyse what it was told of.
        is_earthquake = placed.layer.facts["hazard"] == EARTHQUAKE
        return is_earthquake and (not dated or self._grid_date(placed.place) not in (0, dated))

    def _grid_date(self, place: str) -> int:
        """Returns when a folder's grid.xml was last written, or 0 if there is none.

        IRD asks for an earthquake again by putting the same grid back in its folder.
        """
        try:
            return (self._shared / place / GRID).stat().st_mtime_ns
        except OSError:
            return 0

    def _layers(
        self, snapshot: Snapshot
    ) -> tuple[dict[str, _Placed], dict[str, _Placed], list[str]]:
        """Returns by folder the layers that IRD should have, those it should not, and any problems.

        Every grid of an event is included, since IRD pairs them itself. But ComCat's grids are
        versions of one, whatever their ids, and keep the id of the first.
        """
        placed, unwanted, left_out = dict[str, _Placed](), dict[str, _Placed](), []
        for event in grouping.events(snapshot):
            for layer in sorted(event.standing, key=event.precedence):
                facts, each = layer.facts, _Placed(event, layer, layer.event or "")
                is_wanted = self.settings.scenarios or SCENARIO not in facts["keywords"]
                if not (is_wanted and matches(self.settings.device, facts["device"])):
                    continue
                if event.listing and facts["source_type"] == "initial":
                    unwanted[each.place] = each
                    if event.deleted:
                        continue
                    each = each._replace(name=event.layers[0].event or "")
                if event.withdrawals:
                    unwanted[each.place] = each
                    continue
                if placed.get(each.place, each).event is not event:
                    left_out.append(placed[each.place].event.id)
                placed[each.place] = each
        unwanted = {place: each for place, each in unwanted.items() if place not in placed}
        return placed, unwanted, [f"{event}: {_ONE_REGION}" for event in left_out]

    def _send(
        self, session: IrdSession, engine: Engine, placed: _Placed, told: dict[str, list[int]]
    ) -> None:
        """Writes a layer's files, tells IRD, and notes in `told` what IRD has now."""
        layer, facts, place, shared = placed.layer, placed.layer.facts, placed.place, self._shared
        sent, _, *outdated = told.get(place, (0, 0))
        removed, refusal = dict[str, Any](), None
        if outdated and sent == layer.id:
            removed, sent, outdated = self._drop_analysis(session, placed), 0, []
        analysed = outdated[0] if outdated else sent
        with engine.snapshot() as snapshot:
            files, lineage = snapshot.read_product(layer), lineage_of(snapshot, layer)
            records = [snapshot.record(part["record"]) for part in lineage["records"]]
            grids = {}  # the SHA-256 of each of an earthquake's, by layer
            if facts["hazard"] == EARTHQUAKE:
                grids = {p.id: snapshot.record(p.record).stream_sha256 for p in placed.event.layers}
                # Grids may be delivered to this very folder, so one that is not stored must stay.
                found = self._grid_checksum(place)
                if found != grids[layer.id] and found in (None, *grids.values()):
                    files[GRID] = b"".join(data for r in records for data in snapshot.raw(r.number))
        make_folder(shared / place)
        for name, data in files.items():
            write_durably(shared / place / name, data)
        dated = self._grid_date(place)
        if analysed in grids and grids[analysed] != grids[layer.id]:
            try:
                removed = self._drop_analysis(session, placed)
            except RejectedError as error:
                refusal = error  # IRD still takes the new magnitude and place.
        path = PurePosixPath(self.settings.folder_in_ird or shared.as_posix(), place, facts["file"])
        notice = Notice(
            hazard=facts["hazard"],
            event_id=placed.name,
            time=facts["time"],
            keywords=facts["keywords"],
            hazard_path=str(path),
            arrival=records[-1].arrival,
            flood_source="petabencana" if is_polled(records[-1].url) else "hazard_file",
            region=lineage["settings"].get("region", Notice.region),
            is_felt=bool(removed.get("felt")),
        )
        session.inform(notice)
        told[place] = [layer.id, dated, analysed] if refusal else [layer.id, dated]
        if refusal:
            raise refusal

    def _drop_analysis(self, session: IrdSession, placed: _Placed) -> Json:
        """Deletes an earthquake whose grid has changed, since IRD analyses one only once."""
        try:
            return self._remove(session, placed)
        except RejectedError as error:
            raise RejectedError(
                f"IRD still shows its analysis of an earlier grid: {error}"
            ) from None

    def _remove(self, session: IrdSession, placed: _Placed) -> Json:
        """Deletes an event, and returns IRD's record of it. Raises for as long as IRD keeps it."""
        facts, copies = placed.layer.facts, self._shared / _REMOVED / placed.place
        if facts["hazard"] == ASH:
            if session.has_ash(facts["keywords"]["volcano_name"], facts["time"]):
                raise RejectedError(_ASH_STAYS)
            return {}
        return session.remove(facts["hazard"], placed.name, facts["source_type"], copies)

    def _grid_checksum(self, place: str) -> bytes | None:
        try:
            return sha256((self._shared / place / GRID).read_bytes()).digest()
        except FileNotFoundError:
            return None
