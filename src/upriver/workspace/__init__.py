"""The Python API. The command line is a thin layer over it."""

from upriver.workspace.archiving import ArchiveVerbs
from upriver.workspace.charts import ChartVerbs
from upriver.workspace.hazard_events import HazardEventVerbs
from upriver.workspace.hazard_intake import HazardIntakeVerbs
from upriver.workspace.history import HistoryVerbs
from upriver.workspace.importing import ImportVerbs
from upriver.workspace.ingesting import IngestVerbs
from upriver.workspace.overview import OverviewVerbs
from upriver.workspace.plotting import PlotVerbs
from upriver.workspace.positions import PositionVerbs
from upriver.workspace.querying import QueryVerbs
from upriver.workspace.rules import RuleVerbs
from upriver.workspace.status import StatusVerbs
from upriver.workspace.tokens import TokenVerbs
from upriver.workspace.upkeep import UpkeepVerbs


class Workspace(
    ArchiveVerbs,
    HazardEventVerbs,
    HazardIntakeVerbs,
    ChartVerbs,
    IngestVerbs,
    OverviewVerbs,
    PlotVerbs,
    PositionVerbs,
    QueryVerbs,
    RuleVerbs,
    ImportVerbs,
    HistoryVerbs,
    StatusVerbs,
    TokenVerbs,
    UpkeepVerbs,
):
    """An open workspace, for use by one thread at a time. Many may share one folder."""
