"""Upriver keeps every raw byte, and derives every number from those bytes and dated rules."""

from __future__ import annotations

from importlib import import_module
from os import PathLike
from typing import TYPE_CHECKING

from upriver.model.errors import ErrorDetails, InputError, NotFoundError, StoreError, UpriverError
from upriver.model.version import __version__

if TYPE_CHECKING:
    from upriver.api.alerts.alerter import AlertsSent
    from upriver.api.approving import Approved, ApprovedRange, HeldChart
    from upriver.api.charts.charts import Chart, Course, Preview
    from upriver.api.conflicts.settling import ConflictRun, Settled
    from upriver.api.erasing import Erased
    from upriver.api.files.listing import StoredFile
    from upriver.api.history.log import Difference
    from upriver.api.ingest.reports import FileReport, Ingested
    from upriver.api.problems.problem import OpenProblem
    from upriver.api.pruning import Pruned
    from upriver.api.ratings.fitting import RatingFit
    from upriver.api.ratings.report import RatingReport
    from upriver.api.review.previews import DecisionPreview
    from upriver.api.review.proposals import Proposal, ProposalOutcome
    from upriver.api.review.queue import ReviewQueue
    from upriver.api.review.subjects import ReviewItem
    from upriver.api.rules.importing import Imported
    from upriver.api.sites import DeploymentPeriod
    from upriver.api.status.overview import Overview
    from upriver.api.status.status import Status
    from upriver.api.visits.comparisons import Residual
    from upriver.api.visits.entering import EnteredVisit
    from upriver.api.visits.listing import FieldVisit
    from upriver.api.water_year.summary import WaterYear
    from upriver.engine.approvals.holding import HeldChange
    from upriver.engine.change import Change
    from upriver.engine.comparing import Effect
    from upriver.engine.streams.counting import ReadingCounts
    from upriver.engine.tracing import Trace
    from upriver.engine.upkeep import Verification
    from upriver.features.edi.building import BuiltPackage
    from upriver.features.edi.pasta import PackageEvaluation
    from upriver.features.hazards.api.events import HazardDetail, HazardEvent
    from upriver.workspace import Workspace

__all__ = [
    "AlertsSent",
    "Approved",
    "ApprovedRange",
    "BuiltPackage",
    "Change",
    "Chart",
    "ConflictRun",
    "Course",
    "DecisionPreview",
    "DeploymentPeriod",
    "Difference",
    "Effect",
    "EnteredVisit",
    "Erased",
    "ErrorDetails",
    "FieldVisit",
    "FileReport",
    "HazardDetail",
    "HazardEvent",
    "HeldChange",
    "HeldChart",
    "Imported",
    "Ingested",
    "InputError",
    "NotFoundError",
    "OpenProblem",
    "Overview",
    "PackageEvaluation",
    "Preview",
    "Proposal",
    "ProposalOutcome",
    "Pruned",
    "RatingFit",
    "RatingReport",
    "ReadingCounts",
    "Residual",
    "ReviewItem",
    "ReviewQueue",
    "Settled",
    "Status",
    "StoreError",
    "StoredFile",
    "Trace",
    "UpriverError",
    "Verification",
    "WaterYear",
    "Workspace",
    "__version__",
    "demo",
    "init",
    "open",
    "restore",
]

# These and the imports inside the functions wait, so that `upriver --help` loads no heavy library.
_TYPES = {
    "Approved": "api.approving",
    "ApprovedRange": "api.approving",
    "AlertsSent": "api.alerts.alerter",
    "BuiltPackage": "features.edi.building",
    "Change": "engine.change",
    "Chart": "api.charts.charts",
    "ConflictRun": "api.conflicts.settling",
    "Course": "api.charts.charts",
    "DecisionPreview": "api.review.previews",
    "DeploymentPeriod": "api.sites",
    "Difference": "api.history.log",
    "Effect": "engine.comparing",
    "EnteredVisit": "api.visits.entering",
    "Erased": "api.erasing",
    "FieldVisit": "api.visits.listing",
    "FileReport": "api.ingest.reports",
    "HazardDetail": "features.hazards.api.events",
    "HazardEvent": "features.hazards.api.events",
    "HeldChange": "engine.approvals.holding",
    "HeldChart": "api.approving",
    "Imported": "api.rules.importing",
    "Ingested": "api.ingest.reports",
    "OpenProblem": "api.problems.problem",
    "Overview": "api.status.overview",
    "PackageEvaluation": "features.edi.pasta",
    "Preview": "api.charts.charts",
    "Proposal": "api.review.proposals",
    "ProposalOutcome": "api.review.proposals",
    "Pruned": "api.pruning",
    "RatingFit": "api.ratings.fitting",
    "RatingReport": "api.ratings.report",
    "ReadingCounts": "engine.streams.counting",
    "Residual": "api.visits.comparisons",
    "ReviewItem": "api.review.subjects",
    "ReviewQueue": "api.review.queue",
    "Settled": "api.conflicts.settling",
    "Status": "api.status.status",
    "StoredFile": "api.files.listing",
    "Trace": "engine.tracing",
    "Verification": "engine.upkeep",
    "WaterYear": "api.water_year.summary",
    "Workspace": "workspace",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> type:
        if name not in _TYPES:
            raise AttributeError(f"module 'upriver' has no attribute {name!r}")
        return getattr(import_module(f"upriver.{_TYPES[name]}"), name)


def open(path: str | PathLike[str] | None = None, *, author: str | None = None) -> Workspace:
    """Opens the workspace in a folder; without one, the nearest from here upward."""
    from upriver.workspace import Workspace

    return Workspace(path, author=author)


def init(path: str | PathLike[str] = ".", *, author: str | None = None) -> Workspace:
    """Creates a workspace and opens it. One that exists already is left as it is."""
    from upriver.engine import folder
    from upriver.workspace import Workspace

    return Workspace(folder.create(path), author=author)


def restore(
    source: str | PathLike[str],
    path: str | PathLike[str] = ".",
    *,
    number: int | None = None,
    **keys: object,
) -> Workspace:
    """Makes a workspace from the newest backup or a numbered one, checks it, and opens it.

    `keys` are those of `[backup.NAME]` that say how to reach S3.
    """
    from upriver.api.backups import restoring

    restoring.restore(source, path, number, keys)
    return open(path)


def demo(path: str | PathLike[str] = "demo") -> Workspace:
    """Creates a workspace of simulated data, with some corrections, and opens it."""
    from upriver.features.demo.creating import create_demo

    return create_demo(path)
