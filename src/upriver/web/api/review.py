"""Routes for reviewing: suggestions, proposals, the queue of both, and the decisions on them."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Self

from fastapi import APIRouter, Body, Query, Request
from pydantic import BaseModel, ConfigDict

from upriver.api.charts.charts import Chart
from upriver.api.review.deciding import pass_on
from upriver.api.review.previews import DecisionPreview, ViewName
from upriver.api.review.proposals import Proposal, ProposalOutcome
from upriver.api.review.queue import ReviewQueue
from upriver.api.review.subjects import ReviewItem
from upriver.web.api.charts import Buckets, Channels, Through
from upriver.web.api.routing import From, Number, Previewed, Stack, Until, api_router
from upriver.web.api.worded import WordedChange, WordedChart
from upriver.web.rule_words import RuleWording, word_rule
from upriver.web.wording import channel_title
from upriver.web.workspaces import Workspaces
from upriver.workspace import Workspace, engine_of
from upriver.workspace.arguments import BUCKETS

Adjust = dict[str, Any] | list[dict[str, Any]] | None
Reason = Annotated[str | None, Query(description="Why. The log keeps it.")]

_MOST_WORDED = 20  # of an item's rules


class DecisionBody(BaseModel):
    """An item of `/review` or an entry of `/suggestions`, and how to adjust its rules."""

    model_config = ConfigDict(extra="forbid")

    item: dict[str, Any]
    adjust: Adjust = None

    def rules(self) -> list[dict[str, Any]]:
        """The rules whose forms have the words for a refusal."""
        return self.adjust if isinstance(self.adjust, list) else []


@dataclass
class WordedItem(ReviewItem):
    """Something that waits for a decision."""

    titles: list[str] | None = None  # of its channels
    rule_wording: list[RuleWording] | None = None  # of its first rules

    @classmethod
    def of(cls, item: ReviewItem) -> Self:
        bodies = (
            {k: v for k, v in rule.items() if k != "id"} for rule in item.rules[:_MOST_WORDED]
        )
        titles = [*map(channel_title, item.channels)]
        return cls(**vars(item), titles=titles, rule_wording=[*map(word_rule, bodies)])


@dataclass
class WordedQueue(ReviewQueue):
    """What waits for a decision in a period of a device."""

    items: list[WordedItem] = field(default_factory=list)  # type: ignore[assignment]


@dataclass
class WordedView:
    """One view of a change."""

    name: ViewName
    before: Chart | None
    after: WordedChart


@dataclass
class WordedDecision:
    """What accepting something would change, and its charts."""

    change: WordedChange
    interval: float | None
    views: list[WordedView]

    @classmethod
    def of(cls, preview: DecisionPreview) -> Self:
        drawn = (series for view in preview.views[:1] for series in view.after.series)
        units = {(series.device, series.channel): series.unit for series in drawn}
        views = [WordedView(it.name, it.before, WordedChart.of(it.after)) for it in preview.views]
        return cls(WordedChange.of(preview.change, units), preview.interval, views)


def routes(workspaces: Workspaces) -> APIRouter:
    router = api_router("review")
    _add_proposals(router, workspaces)
    _add_queue(router, workspaces)

    @router.get("/suggestions")
    async def list_suggestions(
        request: Request, device: str, channel: Channels, start: From = None, until: Until = None
    ) -> list[dict[str, Any]]:
        """Gives rules for what seems wrong, best first, each with its evidence."""
        return await workspaces.call(
            request, lambda w: w.suggest(device, *channel, start=start, until=until)
        )

    @router.post("/suggestions")
    async def propose_suggestions(
        request: Request, device: str, channel: Channels, start: From = None, until: Until = None
    ) -> list[dict[str, Any]]:
        """Stores each suggestion as a proposal, and gives them with their ids in `proposal`."""
        return await workspaces.call(
            request, lambda w: w.suggest(device, *channel, start=start, until=until, propose=True)
        )

    return router


def _add_proposals(router: APIRouter, workspaces: Workspaces) -> None:
    @router.get("/proposals")
    async def list_proposals(
        request: Request, device: str | None = None, decided: bool = False
    ) -> list[Proposal]:
        """Gives the proposals that wait, or with `decided` all, oldest first."""
        return await workspaces.call(request, lambda w: w.proposals(device, decided=decided))

    @router.get("/proposals/{proposal}")
    async def get_proposal(request: Request, proposal: Number) -> ProposalOutcome:
        """Gives a proposal, with the effect that accepting it would have on today's data."""
        return await workspaces.call(request, lambda w: w.proposal(proposal))

    @router.post("/proposals/{proposal}/accept")
    async def accept_proposal(
        request: Request,
        proposal: Number,
        adjust: Annotated[Adjust, Body()] = None,
        reason: Reason = None,
        stack: Stack = False,
        dry_run: bool = False,
        preview: Previewed = None,
    ) -> WordedChange:
        """Applies a proposal. A body has new keys for its one rule, or rules to take instead."""
        change = await workspaces.call(
            request,
            lambda w: w.accept(
                proposal, adjust=adjust, reason=reason, stack=stack, dry_run=dry_run
            ),
            preview,
        )
        return WordedChange.of(change)

    @router.post("/proposals/{proposal}/reject")
    async def reject_proposal(
        request: Request, proposal: Number, reason: Reason = None, dry_run: bool = False
    ) -> WordedChange:
        """Turns a proposal down."""
        change = await workspaces.call(
            request, lambda w: w.reject(proposal, reason=reason, dry_run=dry_run)
        )
        return WordedChange.of(change)

    @router.post("/proposals/{proposal}/withdraw")
    async def withdraw_proposal(
        request: Request, proposal: Number, reason: Reason = None, dry_run: bool = False
    ) -> WordedChange:
        """Takes back a proposal of one's own."""
        change = await workspaces.call(
            request, lambda w: w.withdraw(proposal, reason=reason, dry_run=dry_run)
        )
        return WordedChange.of(change)


def _add_queue(router: APIRouter, workspaces: Workspaces) -> None:
    @router.get("/review")
    async def get_queue(
        request: Request,
        device: str | None = None,
        start: From = None,
        until: Until = None,
        through: Through = None,
    ) -> WordedQueue:
        """Gives a device's proposals, suggestions, runs of failed checks and held changes."""
        queue = await workspaces.call(
            request, lambda w: w.review(device, start=start, until=until, through=through)
        )
        return replace(WordedQueue(**vars(queue)), items=[*map(WordedItem.of, queue.items)])

    @router.post("/review/preview")
    async def preview_item(
        request: Request,
        body: DecisionBody,
        stack: Stack = False,
        zoom: Annotated[float, Query(description="Above 1, it shows more on either side.")] = 1,
        buckets: Buckets = BUCKETS,
    ) -> WordedDecision:
        """Gives what accepting an item would change, with its charts. Nothing is stored."""

        def drawn(workspace: Workspace) -> DecisionPreview:
            return workspace.preview_acceptance(
                body.item, adjust=body.adjust, stack=stack, zoom=zoom, buckets=buckets
            )

        request.state.rules = body.rules()
        return WordedDecision.of(await workspaces.call(request, drawn))

    @router.post("/review/accept")
    async def accept_item(
        request: Request,
        body: DecisionBody,
        reason: Reason = None,
        stack: Stack = False,
        dry_run: bool = False,
        preview: Previewed = None,
    ) -> WordedChange:
        """Applies an item's rules, or reopens the range of a held change."""
        request.state.rules = body.rules()
        change = await workspaces.call(
            request,
            lambda w: w.accept(
                body.item, adjust=body.adjust, reason=reason, stack=stack, dry_run=dry_run
            ),
            preview,
        )
        return WordedChange.of(change)

    @router.post("/review/reject")
    async def reject_item(
        request: Request, body: DecisionBody, reason: Reason = None, dry_run: bool = False
    ) -> WordedChange:
        """Turns an item down, so that it is not listed again."""
        change = await workspaces.call(
            request, lambda w: w.reject(body.item, reason=reason, dry_run=dry_run)
        )
        return WordedChange.of(change)

    @router.post("/review/propose")
    async def propose_item(request: Request, body: DecisionBody) -> WordedChange:
        """Stores a suggested item as a proposal, with its evidence."""
        request.state.rules = body.rules()
        change = await workspaces.call(
            request, lambda w: pass_on(engine_of(w), body.item, body.adjust)
        )
        return WordedChange.of(change)
