"""The Python API: one flat class, whose methods only pass their arguments on.

The work is done in `upriver.api` and the features. Each method imports what it needs, so that a
small query does not load the code that ingests.

Each module here has the methods under one heading of docs/reference/python.md.
"""

from upriver.engine.engine import Engine
from upriver.workspace.approval import ApprovalMethods
from upriver.workspace.boats import BoatMethods
from upriver.workspace.charts import ChartMethods
from upriver.workspace.files import FileMethods
from upriver.workspace.hazards import HazardMethods
from upriver.workspace.history import HistoryMethods
from upriver.workspace.packages import PackageMethods
from upriver.workspace.problems import ProblemMethods
from upriver.workspace.review import ReviewMethods
from upriver.workspace.rules import RuleMethods
from upriver.workspace.sites import SiteMethods
from upriver.workspace.tokens import TokenMethods
from upriver.workspace.upkeep import UpkeepMethods
from upriver.workspace.values import ValueMethods


class Workspace(
    FileMethods,
    ValueMethods,
    ChartMethods,
    RuleMethods,
    SiteMethods,
    ReviewMethods,
    ApprovalMethods,
    HistoryMethods,
    ProblemMethods,
    UpkeepMethods,
    TokenMethods,
    BoatMethods,
    HazardMethods,
    PackageMethods,
):
    """An open workspace, for use by one thread at a time. Many may share one folder.

    A time may be a `datetime` or text; one without a zone is in the device's. `start` and `through`
    are included in a range, and `until` is not. `as_of` is a commit's number, or a time that means
    the last commit made by then. With `dry_run`, a method tells what it would do and does nothing.
    """


def engine_of(workspace: Workspace) -> Engine:
    """Returns a workspace's engine, for Upriver's own front ends. It is no part of the API."""
    return workspace._engine  # noqa: SLF001
