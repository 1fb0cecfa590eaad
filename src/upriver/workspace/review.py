"""The methods that suggest rules, and decide on proposals."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from upriver.model.times import TimeLike
from upriver.workspace.arguments import BUCKETS
from upriver.workspace.base import BaseWorkspace

if TYPE_CHECKING:
    from upriver.api.review.deciding import Adjustment
    from upriver.api.review.previews import DecisionPreview
    from upriver.api.review.proposals import Proposal, ProposalOutcome
    from upriver.api.review.queue import ReviewQueue
    from upriver.api.review.subjects import Subject
    from upriver.engine.change import Change


class ReviewMethods(BaseWorkspace):
    def suggest(
        self,
        device: str,
        *channels: str,
        start: TimeLike | None = None,
        until: TimeLike | None = None,
        propose: bool = False,
    ) -> list[dict[str, Any]]:
        """Finds visits, faults and drift, best first, each with its evidence and a `rule` for it.

        It changes no value. Give an entry to `accept` or `reject`. With `propose`, each is stored
        as a proposal, and has its id in `proposal`.
        """
        from upriver.api.review.proposing import with_proposals
        from upriver.api.suggesting import suggest

        with self._engine.snapshot() as snapshot:
            found = suggest(snapshot, device, channels, start, until)
        return with_proposals(self._engine, found) if propose else found

    def proposals(self, device: str | None = None, *, decided: bool = False) -> list[Proposal]:
        """Lists the proposals that wait, oldest first. With `decided`, it lists all."""
        from upriver.api.review.proposals import list_proposals

        with self._engine.snapshot() as snapshot:
            return list_proposals(snapshot, device, decided=decided)

    def proposal(self, id: int) -> ProposalOutcome:
        """Returns a proposal, with the effect that accepting it would have on today's data."""
        from upriver.api.review.proposals import show_proposal

        return show_proposal(self._engine, id)

    def review(
        self,
        device: str | None = None,
        *,
        start: TimeLike | None = None,
        until: TimeLike | None = None,
        through: TimeLike | None = None,
    ) -> ReviewQueue:
        """Lists a device's proposals, suggestions, runs of failed checks and held changes.

        Without a device, it lists every proposal and held change.
        """
        from upriver.api.review.queue import review

        with self._engine.snapshot() as snapshot:
            return review(snapshot, device, start, until, through)

    def accept(
        self,
        subject: Subject,
        *,
        adjust: Adjustment = None,
        reason: str | None = None,
        stack: bool = False,
        dry_run: bool = False,
    ) -> Change:
        """Applies a proposal, by its id, or an entry of `suggest` or an item of `review`.

        The proposer stays the rules' author, and you are their reviewer. `adjust` has new values
        for some keys of its one rule, or is a list of rules to take instead of its own.
        """
        from upriver.api.review.deciding import accept

        return accept(self._engine, subject, adjust, reason, stack=stack, dry_run=dry_run)

    def reject(
        self, subject: Subject, *, reason: str | None = None, dry_run: bool = False
    ) -> Change:
        """Turns down whatever `accept` takes. It is not listed or suggested again."""
        from upriver.api.review.deciding import reject

        return reject(self._engine, subject, reason, dry_run=dry_run)

    def withdraw(
        self, proposal: int, *, reason: str | None = None, dry_run: bool = False
    ) -> Change:
        """Takes back a proposal of your own. What was suggested may be suggested again."""
        from upriver.api.review.deciding import withdraw

        return withdraw(self._engine, proposal, reason, dry_run=dry_run)

    def preview_acceptance(
        self,
        subject: Subject,
        *,
        adjust: Adjustment = None,
        stack: bool = False,
        zoom: float = 1,
        buckets: int = BUCKETS,
    ) -> DecisionPreview:
        """Does a dry run of `accept`, and draws the values before and after it."""
        from upriver.api.review.previews import preview_decision

        return preview_decision(
            self._engine, subject, adjust, stack=stack, zoom=zoom, buckets=buckets
        )
