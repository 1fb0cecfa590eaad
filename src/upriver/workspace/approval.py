"""The methods that approve values, and reopen them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from upriver.engine.snapshot import CommitLike
from upriver.model.times import TimeLike
from upriver.workspace.arguments import BUCKETS
from upriver.workspace.base import BaseWorkspace

if TYPE_CHECKING:
    from upriver.api.approving import Approved, ApprovedRange, HeldChart
    from upriver.engine.approvals.holding import HeldChange
    from upriver.engine.change import Change


class ApprovalMethods(BaseWorkspace):
    def approve(
        self,
        device: str,
        *channels: str,
        start: TimeLike,
        until: TimeLike | None = None,
        through: TimeLike | None = None,
        reason: str,
        as_of: CommitLike | None = None,
        dry_run: bool = False,
    ) -> Approved:
        """Keeps the values of a range as they are, or as they were `as_of`, until it is reopened.

        Without channels it approves the whole device. Changes that would reach it are held.
        """
        from upriver.api.approving import ChosenRange, approve

        chosen = ChosenRange(device, channels, start, until, through)
        return approve(self._engine, chosen, reason, as_of, dry_run=dry_run)

    def reopen(
        self,
        device: str,
        *channels: str,
        start: TimeLike,
        until: TimeLike | None = None,
        through: TimeLike | None = None,
        reason: str,
        dry_run: bool = False,
    ) -> Change:
        """Makes all or part of an approved range provisional, and applies what was held there."""
        from upriver.api.approving import ChosenRange, reopen

        chosen = ChosenRange(device, channels, start, until, through)
        return reopen(self._engine, chosen, reason, dry_run=dry_run)

    def approvals(
        self, device: str | None = None, *, as_of: CommitLike | None = None
    ) -> list[ApprovedRange]:
        """Lists the approved ranges, with who approved each and why."""
        from upriver.api.approving import list_approvals

        with self._engine.snapshot() as snapshot:
            return list_approvals(snapshot.at(as_of), device)

    def held(self, device: str | None = None, *channels: str) -> list[HeldChange]:
        """Lists the changes that approvals hold back, with the effect that each would have."""
        from upriver.api.approving import list_held

        with self._engine.snapshot() as snapshot:
            return list_held(snapshot, device, channels)

    def held_chart(
        self,
        device: str,
        *channels: str,
        start: TimeLike,
        until: TimeLike | None = None,
        through: TimeLike | None = None,
        buckets: int = BUCKETS,
    ) -> HeldChart:
        """Does a dry run of `reopen`, and draws the range before and after."""
        from upriver.api.approving import ChosenRange, held_chart

        return held_chart(
            self._engine, ChosenRange(device, channels, start, until, through), buckets
        )
