"""A picture of channels before and after their rules."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from upriver.api.charts import charts
from upriver.api.charts.series import ChartPoints, ChartSeries
from upriver.api.query.options import QueryOptions, zone_named
from upriver.engine.engine import Engine
from upriver.engine.folder import PathName
from upriver.model.clocks import local_times
from upriver.model.errors import InputError
from upriver.model.files import local_path, replacing

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_PANELS = 12
_BUCKETS = 2000
# Each flag has a shape as well as a colour.
_MARKS = {3: ("suspect", "^", "#E69F00"), 4: ("fail", "x", "#D55E00")}


def plot(
    engine: Engine, device: str, channels: Sequence[str], options: QueryOptions, output: PathName
) -> Path:
    """Writes a PNG, SVG or PDF with a panel for each series: decoded, corrected and flags."""
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
    from matplotlib.figure import Figure

    if (path := local_path(output)).suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"{output} should end in .png, .svg or .pdf")
    with engine.snapshot() as snapshot:
        zone = zone_named(snapshot, device, options.get("timezone"))
        chart = charts.chart(
            snapshot, device, channels, options, buckets=_BUCKETS, most_channels=MOST_PANELS
        )
    if not chart.series:
        raise InputError(f"{chart.device} has no values to plot")
    figure = Figure(figsize=(11, 0.8 + 2.6 * len(chart.series)), layout="constrained")
    panels = figure.subplots(len(chart.series), sharex=True, squeeze=False)[:, 0]
    for series, panel in zip(chart.series, panels, strict=True):
        _draw(panel, series, zone)
        source = f" ({series.source})" if series.source else ""
        title = f"{chart.device}: {series.channel}{source}"
        panel.set_title(title, loc="left", fontsize=11, parse_math=False)
        panel.set_ylabel(series.unit or "", parse_math=False)
    locator = AutoDateLocator()  # type: ignore[no-untyped-call]
    panels[-1].xaxis.set_major_locator(locator)
    panels[-1].xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    panels[-1].set_xlabel(f"time ({zone})")
    with replacing(path) as (unfinished, _):
        figure.savefig(unfinished, dpi=130, format=path.suffix[1:].lower())
    return path


def _frame(points: ChartPoints, zone: str) -> pl.DataFrame:
    time = pl.Series("time", points.time, pl.String).str.to_datetime("%+", time_unit="ns")
    numbers = [None if isinstance(cell, str) else cell for cell in points.value]
    return pl.DataFrame(
        [
            local_times(time.to_physical(), zone),
            pl.Series("value", numbers, pl.Float64),
            pl.Series("flag", points.flag, pl.Int8),
        ]
    )


def _draw(panel: "Axes", series: ChartSeries, zone: str) -> None:
    corrected = _frame(series.corrected, zone)
    decoded = _frame(series.decoded, zone) if series.decoded else corrected.clear()
    same_unit = series.unit == series.decoded_unit or decoded.is_empty()
    behind = panel if same_unit else panel.twinx()
    handles = [
        *(
            behind.plot(*_line(decoded), color="#AAAAAA", linewidth=1.6, label="raw")
            if decoded.height
            else ()
        ),
        *panel.plot(*_line(corrected), color="#0072B2", linewidth=0.9, label="corrected"),
    ]
    for flag, (label, marker, colour) in _MARKS.items():
        if (rows := corrected.filter(pl.col("flag") == flag)).height:
            handles += panel.plot(
                rows["time"], rows["value"], marker, color=colour, markersize=4, label=label
            )
    if (rows := corrected.filter(pl.col("flag") == 9)).height:
        foot = panel.get_xaxis_transform()
        handles += panel.plot(
            rows["time"],
            [0.02] * rows.height,
            "|",
            color="black",
            transform=foot,
            label="masked or missing",
        )
    if not same_unit:
        behind.set_ylabel("raw")
        panel.set(zorder=1, facecolor="none")
    kept = corrected.drop_nulls("value")
    if same_unit and kept["value"].n_unique() > 1:
        # Masked readings are often far out. They run off the panel rather than flatten the rest.
        unmasked = decoded.join(corrected.filter(pl.col("flag") == 9), on="time", how="anti")
        shown = pl.concat([kept["value"], unmasked["value"]]).drop_nulls().to_numpy()
        margin = (shown.max() - shown.min()) / 12
        panel.set_ylim(shown.min() - margin, shown.max() + margin)
    panel.grid(alpha=0.25)
    panel.legend(
        handles=handles,
        loc="lower right",
        bbox_to_anchor=(1, 1),
        ncols=5,
        frameon=False,
        fontsize=9,
        borderaxespad=0,
    )


def _line(rows: pl.DataFrame) -> Sequence[pl.Series]:
    """Returns a line's points, broken at long gaps so that those do not look like data."""
    step = pl.col("time").diff().to_physical()
    breaks = rows.filter(step > 5 * step.quantile(0.99)).with_columns(
        value=pl.lit(None, pl.Float64)
    )
    joined = pl.concat([breaks, rows]).sort("time", maintain_order=True)
    return joined["time"], joined["value"]
