"""Routes for field visits, and for comparing references with the record."""

from dataclasses import dataclass
from typing import Annotated, Literal, Self

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, ConfigDict, Field

from upriver.api.visits.comparisons import Residual
from upriver.api.visits.entering import EnteredVisit
from upriver.api.visits.listing import FieldVisit
from upriver.model.rules import Number
from upriver.web.api.routing import AsOf, Device, From, Previewed, Stack, Until, api_router
from upriver.web.wording import ChangeWording, EffectWording, number, word_change
from upriver.web.workspaces import Workspaces
from upriver.workspace import Workspace

ChannelNames = Annotated[list[str] | None, Query(description="Names or globs.")]


class ChannelReadings(BaseModel):
    """What was read of one channel, in its published unit or else in `unit`."""

    model_config = ConfigDict(extra="forbid")

    dirty: Number | None = None
    clean: Number | None = None
    reference_before: Number | None = None
    reference_after: Number | None = None
    standards: list[Number] = []
    readings: list[Number] = []
    sample: Number | None = None
    form: Literal["offset", "percent"] = "offset"
    unit: str | None = None


class VisitForm(BaseModel):
    """One visit. A time without a zone is in `timezone`, or else in the device's."""

    model_config = ConfigDict(extra="forbid")

    device: str = Field(min_length=1, examples=["simulated_buoy"])
    start: str = Field(examples=["2025-06-07T10:00:00Z"])
    end: str = Field(examples=["2025-06-07T10:40:00Z"])
    channels: dict[str, ChannelReadings] = Field(examples=[{"water_temp": {}}])
    notes: str | None = None
    timezone: str | None = None


@dataclass(kw_only=True)
class WordedVisit(EnteredVisit):
    """What entering a visit did, or on a dry run what it would do."""

    wording: ChangeWording

    @classmethod
    def of(cls, entered: EnteredVisit) -> Self:
        wording = word_change(entered)
        found = [EffectWording(it.channel, _findings(it)) for it in entered.visits]
        wording.effects[:0] = [each for each in found if each.outcome]
        return cls(**vars(entered), wording=wording)


def routes(workspaces: Workspaces) -> APIRouter:
    router = api_router("visits")

    @router.get("/visits")
    async def list_visits(
        request: Request,
        device: Device,
        channel: ChannelNames = None,
        start: From = None,
        until: Until = None,
        as_of: AsOf = None,
    ) -> list[FieldVisit]:
        """Gives visits in time order, each with the errors that it found and the grade it gave."""
        return await workspaces.call(
            request,
            lambda w: w.visits(device, *channel or (), start=start, until=until, as_of=as_of),
        )

    @router.post("/visits")
    async def add_visit(
        request: Request,
        visit: VisitForm,
        stack: Stack = False,
        dry_run: bool = False,
        preview: Previewed = None,
    ) -> WordedVisit:
        """Stores a visit as a record, and masks, corrects and grades by it."""
        channels = {n: it.model_dump(exclude_defaults=True) for n, it in visit.channels.items()}

        def enter(workspace: Workspace) -> EnteredVisit:
            return workspace.add_visit(
                visit.device, visit.start, visit.end, channels, notes=visit.notes,
                timezone=visit.timezone, stack=stack, dry_run=dry_run,
            )  # fmt: skip

        return WordedVisit.of(await workspaces.call(request, enter, preview))

    @router.get("/residuals")
    async def list_residuals(
        request: Request,
        device: Device,
        channel: ChannelNames = None,
        start: From = None,
        until: Until = None,
        as_of: AsOf = None,
    ) -> list[Residual]:
        """Gives each reference reading and grab sample beside the nearest corrected value."""
        return await workspaces.call(
            request,
            lambda w: w.residuals(device, *channel or (), start=start, until=until, as_of=as_of),
        )

    return router


def _findings(visit: FieldVisit) -> str:
    """Words what a visit found of one channel."""
    parts = []
    if visit.fouling is not None:
        parts.append(f"fouling {_signed(visit.fouling)}")
    if visit.standards:
        checks = (f"{_signed(it.correction)} at {number(it.standard)}" for it in visit.standards)
        parts.append(f"drift {' and '.join(checks)}")
    if visit.grade:
        parts.append(f"graded {visit.grade} at worst")
    return ", ".join(parts)


def _signed(value: float) -> str:
    return "+" * (value > 0) + number(value)
