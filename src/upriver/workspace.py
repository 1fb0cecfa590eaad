"""Every group of verbs, as one class."""

from upriver.api.charts.image_files import PlotVerbs
from upriver.api.charts.verbs import ChartVerbs
from upriver.api.history.tracing import TraceVerbs
from upriver.api.history.undoing import UndoVerbs
from upriver.api.history.verbs import HistoryVerbs
from upriver.api.ingest.verbs import IngestVerbs
from upriver.api.query.positions import PositionVerbs
from upriver.api.query.verbs import QueryVerbs
from upriver.api.rules.importing import ImportVerbs
from upriver.api.rules.verbs import RuleVerbs
from upriver.api.status.overview import OverviewVerbs
from upriver.api.status.verbs import StatusVerbs
from upriver.api.tokens import TokenVerbs
from upriver.api.upkeep import UpkeepVerbs
from upriver.features.edi.verbs import ArchiveVerbs
from upriver.features.hazards.api.intake import HazardIntakeVerbs
from upriver.features.hazards.api.verbs import HazardEventVerbs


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
