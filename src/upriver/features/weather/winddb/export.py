"""Exports the stations' databases to the tree. One station's failure does not stop the others."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from upriver.features.weather.winddb.configuration import Configuration
from upriver.features.weather.winddb.handlers import HANDLERS, Handler, Window
from upriver.features.weather.winddb.registry import StationEntry, StationRegistry
from upriver.features.weather.winddb.tree import Station, Tree, check_station_id
from upriver.model import computer_clock
from upriver.model.errors import InputError, UpriverError, nearest
from upriver.model.file_batches import FileBatch
from upriver.model.times import SECOND
from upriver.model.wording import plural


@dataclass
class ExportReport:
    """The errors and warnings of an export."""

    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @contextmanager
    def failing(self, *stations: object) -> Iterator[None]:
        """Notes a failure as these stations', and carries on."""
        try:
            yield
        except (UpriverError, OSError) as error:
            self.errors.append(f"{', '.join(map(repr, stations))}: {error}")


class StationGroup:
    """The stations that one database holds. For one thread at a time."""

    def __init__(self, handler: Handler, tree: Tree, minutes: int) -> None:
        self.handler, self._tree, self._minutes = handler, tree, minutes
        self.stations: list[str] = []
        self.capabilities: dict[str, set[str]] = {}  # of those that have been read

    def export(self, report: ExportReport) -> None:
        """Writes the files of all its stations."""
        since, stations, windows = _since(self._minutes), self.stations, dict[str, Window]()
        with report.failing(*stations):
            windows = self.handler.read(stations, since)
        self._write({station: windows.get(station) for station in stations}, since, report)

    def update(self, station: str, report: ExportReport) -> None:
        """Writes one station's files, reading as few rows as it can."""
        since, window = _since(self._minutes), None
        with report.failing(station):
            window = self.handler.read_again(station, since)
            window = window or self.handler.read({station, *self.stations}, since)[station]
        self._write({station: window}, since, report)

    def _write(self, windows: dict[str, Window | None], since: int, report: ExportReport) -> None:
        with report.failing(*windows), FileBatch() as batch:
            for station, window in windows.items():
                self._write_station(station, window, since, report, batch)

    def _write_station(
        self,
        station: str,
        window: Window | None,
        since: int,
        report: ExportReport,
        batch: FileBatch,
    ) -> None:
        with report.failing(station):
            if window is None:
                self._tree.expire(station, since, batch)
                return
            self.capabilities[station] = set(window.capabilities)
            self._tree.write_station(station, window.samples, batch)
            for fault, rows in window.faults.items():
                report.errors.append(f"{station!r}: {fault} in {plural(rows, 'row')}, left out")
            for channel, rows in window.nulls.items():
                report.warnings.append(
                    f"{station!r}: {channel} is null in {plural(rows, 'row')}, left out"
                )
            if not window.samples:
                report.warnings.append(f"{station!r}: no samples in {self._minutes} minutes")


class Exporter:
    """Exports every station: `load` reads the list, then come `groups`, and then the index."""

    def __init__(
        self,
        registry: StationRegistry,
        configuration: Configuration,
        tree: Tree,
        *,
        minutes: int,
        only: Sequence[str] = (),
        index: bool = True,
    ) -> None:
        self._registry, self._configuration, self._tree = registry, configuration, tree
        self._minutes, self._only, self._index = minutes, list(only), index
        self._stations: list[Station] = []
        self._known: dict[tuple[str, str], StationGroup] = {}
        self.group_of: dict[str, StationGroup] = {}

    @property
    def groups(self) -> list[StationGroup]:
        return list(dict.fromkeys(self.group_of.values()))

    def export(self) -> ExportReport:
        report = self.load()
        for group in self.groups:
            group.export(report)
        self.write_index()
        return report

    def load(self) -> ExportReport:
        """Reads the list of stations, and groups them by database."""
        report = ExportReport(warnings=self._configuration.warnings())
        if self._registry.is_blank:
            absent = f"there is no list of stations in {self._registry.path}; name it with -f"
            if self._tree.listed():  # An empty list would remove every station's files.
                raise InputError(absent)
            report.warnings.append(f"{absent}, or add a first station")
        entries = self._registry.entries(self._only)
        for station in sorted(set(self._only) - {entry.station.id for entry in entries}):
            report.errors.append(str(self._registry.unknown(station)))
        stations, members = [], defaultdict[StationGroup, list[str]](list)
        shared: dict[str, StationGroup] = {}
        for entry in entries:
            name, handler = entry.station.id, entry.handler
            report.warnings += [f"{name!r}: {warning}" for warning in entry.warnings]
            if handler not in HANDLERS:
                hint = nearest(str(handler), HANDLERS)
                report.warnings.append(f"{name!r}: left out, as {handler!r} is no handler{hint}")
                continue
            with report.failing(name):
                check_station_id(name)
                stations.append(entry.station)
                group = shared.get(handler) or self._group(entry)
                members[group].append(name)
                if handler != "weewx":
                    shared[handler] = group
        for group, names in members.items():
            group.stations = names
        self._stations = stations
        self.group_of = {name: group for group, names in members.items() for name in names}
        for name in (station.id for station in stations if station.id not in self.group_of):
            with report.failing(name), FileBatch() as batch:
                self._tree.expire(name, _since(self._minutes), batch)
        return report

    def write_index(self) -> None:
        """Writes the index, and removes the files of stations that have left the list."""
        if not self._index or (self._only and not self._stations):
            return
        before = self._tree.listed()
        self._tree.write_index((s, self._capabilities(s.id, before)) for s in self._stations)
        if not self._only:
            for station in before.keys() - {station.id for station in self._stations}:
                self._tree.remove_station(station)

    def close(self) -> None:
        for group in self._known.values():
            group.handler.database.close()

    def _group(self, entry: StationEntry) -> StationGroup:
        database = self._configuration.database(entry.handler, entry.station.id)
        fresh = StationGroup(Handler(entry.handler, database), self._tree, self._minutes)
        return self._known.setdefault((entry.handler, str(database.url)), fresh)

    def _capabilities(self, station: str, before: dict[str, list[str]]) -> set[str]:
        """Returns a station's capabilities. One that cannot be read keeps those that it had."""
        group = self.group_of.get(station)
        if group and station in group.capabilities:
            return group.capabilities[station]
        return set(before.get(station) or (group.handler.usual_capabilities if group else ()))


def _since(minutes: int) -> int:
    return max(computer_clock.now() // SECOND - 60 * minutes, 0)
