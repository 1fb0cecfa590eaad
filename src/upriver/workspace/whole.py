"""Every group of verbs, as one class."""

from upriver.workspace.archive.verbs import ArchiveVerbs
from upriver.workspace.charts.image_files import PlotVerbs
from upriver.workspace.charts.verbs import ChartVerbs
from upriver.workspace.hazard.intake import HazardIntakeVerbs
from upriver.workspace.hazard.verbs import HazardEventVerbs
from upriver.workspace.history.tracing import TraceVerbs
from upriver.workspace.history.undoing import UndoVerbs
from upriver.workspace.history.verbs import HistoryVerbs
from upriver.workspace.ingest.verbs import IngestVerbs
from upriver.workspace.query.positions import PositionVerbs
from upriver.workspace.query.verbs import QueryVerbs
from upriver.workspace.rules.importing import ImportVerbs
from upriver.workspace.rules.verbs import RuleVerbs
from upriver.workspace.status.overview import OverviewVerbs
from upriver.workspace.status.verbs import StatusVerbs
from upriver.workspace.tokens import TokenVerbs
from upriver.workspace.upkeep import UpkeepVerbs


class Workspace(
    ArchiveVerbs,
    HazardEventVerbs,
    HazardIntakeVerbs,
    HistoryVerbs,
    ImportVerbs,
    OverviewVerbs,
    PlotVerbs,
    ChartVerbs,
    IngestVerbs,
    PositionVerbs,
    QueryVerbs,
    RuleVerbs,
    StatusVerbs,
    TokenVerbs,
    TraceVerbs,
    UndoVerbs,
    UpkeepVerbs,
):
    """An open workspace, for use by one thread at a time. Many may share one folder."""
