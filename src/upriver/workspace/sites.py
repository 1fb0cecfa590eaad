"""The methods that keep a station's record: deployments, visits and ratings."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from upriver.engine.snapshot import CommitLike
from upriver.model.times import TimeLike
from upriver.workspace.base import BaseWorkspace

if TYPE_CHECKING:
    from upriver.api.maps.stations import StationPosition
    from upriver.api.ratings.fitting import RatingFit
    from upriver.api.ratings.report import RatingReport
    from upriver.api.sites import DeploymentPeriod
    from upriver.api.visits.comparisons import Residual
    from upriver.api.visits.entering import EnteredVisit
    from upriver.api.visits.listing import FieldVisit
    from upriver.api.water_year.summary import WaterYear


class SiteMethods(BaseWorkspace):
    def stations(self) -> list[StationPosition]:
        """Lists the devices and sites, each with the position that a rule or its last fix gives."""
        from upriver.api.maps.stations import stations

        with self._engine.snapshot() as snapshot:
            return stations(snapshot)

    def deployments(
        self,
        name: str | None = None,
        *,
        at: TimeLike | None = None,
        as_of: CommitLike | None = None,
    ) -> list[DeploymentPeriod]:
        """Lists what stood at a site, or where an instrument has been; without a name, all.

        With `at`, it lists only the deployments of that time.
        """
        from upriver.api.sites import list_deployments

        with self._engine.snapshot() as snapshot:
            return list_deployments(snapshot, name, at, as_of)

    def add_visit(
        self,
        device: str,
        start: TimeLike,
        end: TimeLike,
        channels: Mapping[str, Mapping[str, Any]],
        *,
        notes: str | None = None,
        timezone: str | None = None,
        stack: bool = False,
        dry_run: bool = False,
    ) -> EnteredVisit:
        """Records one visit, as the form does. The entry is stored as a record.

        `channels` has each visited channel's readings, with any of the keys `dirty`, `clean`,
        `reference_before`, `reference_after`, `standards`, `readings`, `form`, `unit` and `sample`.
        Entering a visit again with the same start revises it. `stack` takes readings that look
        like a slip, and corrects values that a drift corrects too.
        """
        from upriver.api.visits.entering import add_visit

        return add_visit(
            self._engine, device, start, end, channels, notes=notes, timezone=timezone,
            stack=stack, dry_run=dry_run,
        )  # fmt: skip

    def visits(
        self,
        device: str,
        *channels: str,
        start: TimeLike | None = None,
        until: TimeLike | None = None,
        as_of: CommitLike | None = None,
    ) -> list[FieldVisit]:
        """Lists visits in time order, each with the errors that it found and the grade it gave."""
        from upriver.api.visits.listing import list_visits, selection

        with self._engine.snapshot() as snapshot:
            return list_visits(*selection(snapshot, device, channels, start, until, as_of))

    def residuals(
        self,
        device: str,
        *channels: str,
        start: TimeLike | None = None,
        until: TimeLike | None = None,
        as_of: CommitLike | None = None,
    ) -> list[Residual]:
        """Sets each reference reading and grab sample beside the nearest corrected value."""
        from upriver.api.visits.comparisons import list_residuals
        from upriver.api.visits.listing import selection

        with self._engine.snapshot() as snapshot:
            return list_residuals(*selection(snapshot, device, channels, start, until, as_of))

    def rating(
        self, device: str, channel: str = "discharge", *, as_of: CommitLike | None = None
    ) -> RatingReport:
        """Lists a channel's ratings and shifts, and sets each gauging against its rating."""
        from upriver.api.ratings.report import rating_report

        with self._engine.snapshot() as snapshot:
            return rating_report(snapshot.at(as_of), device, channel)

    def fit_rating(
        self,
        device: str,
        stage: str,
        *,
        channel: str = "discharge",
        start: TimeLike | None = None,
        until: TimeLike | None = None,
        offset: float | None = None,
        valid_from: TimeLike | None = None,
        unit: str | None = None,
    ) -> RatingFit:
        """Fits c · (stage - e) ^ beta to the gaugings in a range. `offset` fixes e.

        It changes nothing. Give its `rule`, which starts at `valid_from`, to `add_rules`.
        """
        from upriver.api.ratings.fitting import fit_rating

        with self._engine.snapshot() as snapshot:
            return fit_rating(
                snapshot, device, stage, channel=channel, start=start, until=until, offset=offset,
                valid_from=valid_from, unit=unit,
            )  # fmt: skip

    def water_year(
        self,
        device: str,
        *channels: str,
        year: int | None = None,
        first_month: int = 10,
        timezone: str | None = None,
        as_of: CommitLike | None = None,
    ) -> WaterYear:
        """Sums up a station's year: deployments, visits, ratings, and each channel's daily values.

        A year is named for its end; by default it is the latest. Days are in the device's zone.
        """
        from upriver.api.water_year.summary import water_year

        with self._engine.snapshot() as snapshot:
            then = snapshot.at(as_of, snapshot.rules.zone_of(snapshot.device_name(device)))
            return water_year(then, device, channels, year, first_month, timezone)
