"""A picture of channels before and after their rules."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from upriver.model.clocks import local_times
from upriver.model.errors import InputError
from upriver.model.times import TimeLike
from upriver.workspace.base import CommitLike
from upriver.workspace.folder import PathName
from upriver.workspace.query.verbs import QueryOptions, QueryVerbs

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_PANELS = 12
_BUCKETS = 2000
# Each flag has a shape as well as a colour.
_MARKS = {3: ("suspect", "^", "#E69F00"), 4: ("fail", "x", "#D55E00")}


class PlotVerbs(QueryVerbs):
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
        """Writes a PNG, SVG or PDF with a panel for each channel: decoded, corrected and flags."""
        from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
        from matplotlib.figure import Figure

        if (path := Path(output)).suffix.lower() not in (".png", ".svg", ".pdf"):
            raise InputError(f"{output} should end in .png, .svg or .pdf")
        zone = self.zone(device, timezone)
        options = QueryOptions(
            start=start, until=until, through=through, as_of=as_of, timezone=timezone
        )
        with self._store.reading():
            found = self._prepare(device, list(channels), options).channels
            if not 0 < len(found) <= MOST_PANELS:
                raise InputError(
                    f"a plot shows 1 to {MOST_PANELS} channels, not {len(found)}; name some"
                )
            figure = Figure(figsize=(11, 0.8 + 2.6 * len(found)), layout="constrained")
            panels = figure.subplots(len(found), sharex=True, squeeze=False)[:, 0]
            for channel, panel in zip(found, panels, strict=True):
                decoded, corrected = (
                    _thinned(
                        self.query_batches(
                            device, channel.name, **options | QueryOptions(level=level)
                        ),
                        zone,
                    )
                    for level in ("decoded", "corrected")
                )
                _draw(panel, decoded, corrected, channel.unit == channel.decoded_unit)
                panel.set_title(
                    f"{channel.device}: {channel.name}", loc="left", fontsize=11, parse_math=False
                )
                panel.set_ylabel(channel.unit or "", parse_math=False)
        locator = AutoDateLocator()  # type: ignore[no-untyped-call]
        panels[-1].xaxis.set_major_locator(locator)
        panels[-1].xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
        panels[-1].set_xlabel(f"time ({zone})")
        figure.savefig(path, dpi=130)
        return path


def _thinned(batches: Iterable[pl.DataFrame], zone: str) -> pl.DataFrame:
    """Keeps each stretch's lowest and highest value for every flag, so no spike is lost."""
    parts = []
    for batch in batches:
        rows = batch.select(
            local_times(batch["time"].to_physical(), zone), "value", "flag", "reason"
        )
        if rows.height > 4 * _BUCKETS:
            value, row = pl.col("value"), pl.col("index")
            stretches = rows.with_row_index().group_by(
                (row // (rows.height // _BUCKETS)).alias("stretch"), "flag"
            )
            picks = stretches.agg(low=row.sort_by(value).first(), high=row.sort_by(value).last())
            rows = rows[pl.concat([picks["low"], picks["high"]]).unique().sort()]
        parts.append(rows)
    return pl.concat(parts)


def _draw(panel: "Axes", decoded: pl.DataFrame, corrected: pl.DataFrame, same_unit: bool) -> None:
    same_unit |= decoded.is_empty()
    behind = panel if same_unit else panel.twinx()
    # A code such as -9999 would flatten everything else.
    from_code = corrected.filter(pl.col("reason").str.starts_with("missing-value code"))["time"]
    codes = decoded.filter(pl.col("time").is_in(from_code.implode()))["value"].unique()
    decoded = decoded.with_columns(pl.when(~pl.col("value").is_in(codes.implode())).then("value"))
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
    """Broken at long silences, so that a gap does not look like data."""
    step = pl.col("time").diff().to_physical()
    breaks = rows.filter(step > 5 * step.quantile(0.99)).with_columns(
        value=pl.lit(None, pl.Float64)
    )
    joined = pl.concat([breaks, rows]).sort("time", maintain_order=True)
    return joined["time"], joined["value"]
