"""The methods that draw values."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from upriver.engine.folder import PathName
from upriver.engine.snapshot import CommitLike
from upriver.model.times import TimeLike
from upriver.workspace.arguments import BUCKETS, range_options
from upriver.workspace.base import BaseWorkspace

if TYPE_CHECKING:
    from upriver.api.charts.charts import Chart, Course
    from upriver.api.charts.pairs import Pairs


class ChartMethods(BaseWorkspace):
    def plot(
        self,
        device: str,
        *channels: str,
        output: PathName,
        start: TimeLike | None = None,
        until: TimeLike | None = None,
        through: TimeLike | None = None,
        as_of: CommitLike | None = None,
        timezone: str | None = None,
    ) -> Path:
        """Writes a PNG, SVG or PDF with a panel for each series: decoded, corrected and flags."""
        from upriver.api.charts.image_files import plot

        options = range_options(start, until, through, as_of, timezone)
        return plot(self._engine, device, channels, options, output)

    def chart(
        self,
        device: str,
        *channels: str,
        start: TimeLike | None = None,
        until: TimeLike | None = None,
        through: TimeLike | None = None,
        last: str | None = None,
        as_of: CommitLike | None = None,
        buckets: int = BUCKETS,
    ) -> Chart:
        """Returns the points that draw some channels, before and after their rules.

        Each of `buckets` nearly equal stretches of time keeps its first, lowest, highest and last
        row, and one with each of the flags 3, 4 and 9. `last="7d"` shows the data's last week.
        """
        from upriver.api.charts.charts import chart

        options = range_options(start, until, through, as_of)
        with self._engine.snapshot() as snapshot:
            return chart(snapshot, device, channels, options, last=last, buckets=buckets)

    def pairs(
        self,
        x: Sequence[Any],
        y: Sequence[Any],
        *,
        start: TimeLike | None = None,
        through: TimeLike | None = None,
        as_of: CommitLike | None = None,
    ) -> Pairs:
        """Pairs two series' values by time, and fits a line. Failed values and limits are left out.

        Each is a device and a channel, and optionally a source and a unit to convert to.
        """
        from upriver.api.charts.pairs import PairedSeries, pairs

        options = range_options(start, None, through, as_of)
        with self._engine.snapshot() as snapshot:
            return pairs(snapshot, PairedSeries(*x), PairedSeries(*y), options)

    def course(
        self,
        device: str,
        *,
        start: TimeLike | None = None,
        through: TimeLike | None = None,
        as_of: CommitLike | None = None,
        buckets: int = BUCKETS,
    ) -> Course:
        """Returns `positions`, thinned to the ends and the furthest fixes of each bucket."""
        from upriver.api.charts.charts import course

        with self._engine.snapshot() as snapshot:
            return course(snapshot, device, range_options(start, None, through, as_of), buckets)
