"""Writes one workspace's series, values and lineage, inside a transaction."""

import json
from uuid import NAMESPACE_OID, UUID, uuid5

import polars as pl

from upriver.engine.feed import Feed
from upriver.model.approvals import APPROVED
from upriver.model.errors import InputError
from upriver.model.readings import Track
from upriver.model.times import parse_time, to_datetime
from upriver.publish.copies.lineage import PublishedRun, lineage_of, notable_commits, runs_between
from upriver.publish.copies.replacements import ReplacementBatch
from upriver.publish.postgres.extra_tables import ExtraTables
from upriver.publish.postgres.session import SchemaSession, storable, storable_json
from upriver.publish.postgres.settings import PostgresSettings

_IN_OTHER_COLUMNS = ("id", "created_at", "devices")


def _key(track: Track) -> UUID:
    return uuid5(NAMESPACE_OID, json.dumps(track))


class ServingTables:
    """One workspace's rows in the serving tables."""

    def __init__(
        self,
        session: SchemaSession,
        feed: Feed,
        settings: PostgresSettings,
        extra: ExtraTables | None,
        workspace: str,
    ) -> None:
        self._session, self._feed, self._settings = session, feed, settings
        self._extra, self.workspace = extra, workspace
        self._devices_with_new_series: set[str] = set()

    def content_counts(self) -> list[int]:
        """Returns the number of series, then 1 or 0 for whether each table has their rows."""
        own = "FROM series WHERE workspace = :workspace"
        any_row = f"SELECT 1 FROM (SELECT id {own}) own, LATERAL"
        groups = [["series_values"], *([self._extra.value_tables] if self._extra else [])]

        def has_rows(table: str) -> str:
            return f"EXISTS ({any_row} (SELECT FROM {table} WHERE series = id LIMIT 1) r)"

        questions = [
            f"(SELECT count(*) {own})",
            *(" OR ".join(map(has_rows, tables)) for tables in groups),
            """EXISTS (SELECT FROM lineage JOIN device_lineage ON group_lineage = id
                       WHERE workspace = :workspace)""",
            *([f"EXISTS (SELECT FROM {self._extra.record_table})"] if self._extra else []),
        ]
        answers = self._session.run(f"SELECT {', '.join(questions)}", workspace=self.workspace)
        return [*map(int, answers.one())]

    def delete_stale(self) -> None:
        """Deletes the runs, and the series of another selection or of a history that was lost."""
        self._session.run("DELETE FROM lineage WHERE workspace = :id", id=self.workspace)
        with self._feed.open_snapshot() as snapshot:
            tracks = [track for device in snapshot.devices() for track in snapshot.tracks(device)]
        self._session.run(
            """DELETE FROM series WHERE workspace = :workspace
               AND NOT EXISTS (SELECT FROM unnest(CAST(:keys AS uuid[])) own WHERE own = key)""",
            workspace=self.workspace,
            keys=[_key(track) for track in tracks if self._settings.selects(track)],
        )

    def replace(self, batch: ReplacementBatch) -> None:
        """Deletes the rows in a batch's ranges, and loads the new ones."""
        session, ids = self._session, self._series_ids(batch)
        ranges = [(ids[part.track], part.span) for part in batch.parts if part.track in ids]
        frame = batch.frame().with_columns(
            series=batch.each(pl.Series([ids.get(p.track) for p in batch.parts], dtype=pl.Int32))
        )
        session.delete("series_values", ranges)
        stored = frame.with_columns(is_approved=pl.col("approval") == APPROVED)
        session.copy("series_values", stored.drop(*Track._fields, "approval"))
        self._add_live_devices(frame)
        if self._extra:
            for table in self._extra.value_tables:
                session.delete(table, ranges)
            self._extra.add_values(session, batch, frame)

    def add_runs(self, after: int, through: int) -> None:
        for run in runs_between(self._feed, self._settings, after, through):
            self._add_run(run)

    def update_units(self, after: int, through: int) -> None:
        """Updates the series' units, which rules and headers can change without any value."""
        devices = set(self._devices_with_new_series)
        commits = notable_commits(self._feed, after, through)
        with self._feed.open_snapshot() as snapshot:
            if not after or snapshot.revisions_between(after, through):
                devices.update(snapshot.devices())
            else:
                devices.update(snapshot.track(t).device for c in commits for t in c.changes)
            if not devices:
                return
            published = snapshot.at(through)
            units = [
                {
                    "key": _key(Track(device, channel.name, source)),
                    "unit": channel.unit and storable(channel.unit),
                    "workspace": self.workspace,
                }
                for device in devices
                for channel in published.channels(device)
                for source in channel.tracks
            ]
        self._session.run_each(
            """UPDATE series SET unit = :unit
               WHERE key = :key AND workspace = :workspace AND unit IS DISTINCT FROM :unit""",
            units,
        )

    def _series_ids(self, batch: ReplacementBatch) -> dict[Track, int]:
        """Returns the id of each track's series.

        A series is made with its first row, and belongs to the workspace that made it.
        """
        tracks = {_key(part.track): part.track for part in batch.parts}
        filled = {part.track for part in batch.parts if len(part.rows)}
        sql = "SELECT key, id, workspace FROM series WHERE key = ANY(CAST(:keys AS uuid[]))"
        found = self._session.run(sql, keys=[*tracks]).all()
        if new := filled - {tracks[key] for key, _, _ in found}:
            self._add_series(sorted(new))
            found = self._session.run(sql, keys=[*tracks]).all()
        for key, _, owner in found:
            if owner != self.workspace and tracks[key] in filled:
                delete = f"DELETE FROM {self._session.schema}.workspaces WHERE id = '{owner}'"
                if unlimited := self._session.no_decompression_limit():
                    delete = f"BEGIN; {unlimited}; {delete}; COMMIT"
                raise InputError(
                    f"another workspace already publishes {tracks[key]} here; leave it out with "
                    "`device`, or use another `schema`; or, if that workspace is gone, run: "
                    + delete
                )
        return {tracks[key]: id for key, id, owner in found if owner == self.workspace}

    def _add_series(self, tracks: list[Track]) -> None:
        self._devices_with_new_series.update(track.device for track in tracks)
        self._session.run_each(
            """INSERT INTO series (device, channel, source, workspace, key)
               VALUES (:device, :channel, nullif(:source, ''), :workspace, :key)
               ON CONFLICT DO NOTHING""",
            [
                dict(zip(Track._fields, map(storable, track), strict=True))
                | {"workspace": self.workspace, "key": _key(track)}
                for track in tracks
            ],
        )

    def _add_live_devices(self, frame: pl.DataFrame) -> None:
        """Adds devices to the lineage of live runs, which is written before they are known."""
        run, device = pl.col("lineage"), pl.col("device")
        changes = run.ne_missing(run.shift()) | device.ne_missing(device.shift())
        pairs = frame.select(run, device).filter(changes).unique()
        for identifier, devices in pairs.group_by(run).agg(device).rows():
            lineage = lineage_of(self._feed, self._settings, identifier)
            if "devices" not in lineage:
                self._add_run(PublishedRun(identifier, lineage, devices))

    def _add_run(self, run: PublishedRun) -> None:
        attributes = {k: v for k, v in run.lineage.items() if k not in _IN_OTHER_COLUMNS}
        self._session.run(
            """INSERT INTO lineage (id, created_at, attributes, workspace)
               VALUES (:id, :time, CAST(:attributes AS jsonb), :workspace)
               ON CONFLICT DO NOTHING""",
            id=run.id,
            workspace=self.workspace,
            time=to_datetime(parse_time(run.lineage["created_at"])),
            attributes=storable_json(attributes),
        )
        self._session.run_each(
            """INSERT INTO device_lineage (group_lineage, serial_number, attributes)
               VALUES (:id, :device, CAST(:attributes AS jsonb))
               ON CONFLICT DO NOTHING""",
            [
                {"id": run.id, "device": storable(device), "attributes": storable_json(about)}
                for device, about in run.by_device().items()
            ],
        )
