"""The methods that report problems, and send alerts."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from upriver.workspace.base import BaseWorkspace

if TYPE_CHECKING:
    from upriver.api.alerts.alerter import AlertsSent
    from upriver.api.connections import ConnectionReport
    from upriver.api.problems.problem import OpenProblem
    from upriver.api.status.overview import DeviceOverview, Overview
    from upriver.api.status.status import Status


class ProblemMethods(BaseWorkspace):
    def status(self) -> Status:
        """Reports gaps, conflicts, bytes that gave no readings, lag, and how the service is."""
        from upriver.api.status.status import status

        with self._engine.snapshot() as snapshot:
            return status(snapshot, self.progress)

    def overview(
        self, cards: Callable[[list[DeviceOverview]], Iterable[DeviceOverview]] | None = None
    ) -> Overview:
        """Reports each device's latest values, and what needs attention in its last week of data.

        `cards` picks, from the list of devices, those whose latest values are wanted.
        """
        from upriver.api.problems.listing import ProblemFinder
        from upriver.api.status.overview import overview

        with self._engine.snapshot() as snapshot:
            finder = ProblemFinder()
            return overview(snapshot, finder.fleet, finder.find(snapshot), cards)

    def problems(self) -> list[OpenProblem]:
        """Lists what needs attention now, the gravest first."""
        from upriver.api.problems.listing import ProblemFinder

        with self._engine.snapshot() as snapshot:
            return ProblemFinder().find(snapshot).problems

    def connections(self) -> list[ConnectionReport]:
        """Lists the collectors and publishers, with their last messages and how those were read."""
        from upriver.api.connections import list_connections

        with self._engine.snapshot() as snapshot:
            return list_connections(snapshot)

    def acknowledge(self, *ids: str, reason: str | None = None) -> list[OpenProblem]:
        """Marks problems as known until they end, by their ids or by globs, and returns them."""
        from upriver.api.problems.acknowledging import acknowledge

        return acknowledge(self._engine, self.problems(), ids, reason)

    def unacknowledge(self, *ids: str) -> list[OpenProblem]:
        """Takes acknowledgements back, and returns their problems."""
        from upriver.api.problems.acknowledging import unacknowledge

        return unacknowledge(self._engine, self.problems(), ids)

    def send_alerts(self) -> AlertsSent:
        """Sends the alerts and heartbeats that are due, unless a service is running to do that."""
        from upriver.api.alerts.sending import send_due

        return send_due(self._engine)

    def send_test_alert(self, name: str | None = None) -> AlertsSent:
        """Sends a test message to one entry `[alert.NAME]`, or to all, and pings heartbeats."""
        from upriver.api.alerts.sending import send_test

        return send_test(self.path, name)
