"""The files on an RRIV logger's memory card."""

from dataclasses import replace

import polars as pl

from upriver.decode.decoder import Output
from upriver.decode.table.cells import Table
from upriver.decode.table.header import Header
from upriver.decode.table.locate import Located
from upriver.decode.table.shape import Label, Shape
from upriver.decode.table.text import TextTable

_ABOUT_THE_LOGGER = {"type", "site", "logger", "deployment", "deployed_at", "uid", "uuid", "time.h"}


class Rriv(TextTable):
    signature = r"^\W{0,4}type\W+site\W+logger\W+deployment\W+deployed_at\W+uu?id\W+time\.s"
    other_lines = "debug,"
    time_columns = ("time.s",)

    @classmethod
    def label(cls, header: Header) -> list[Label]:
        labels = super().label(header)
        for label in labels:
            label.skip = label.key in _ABOUT_THE_LOGGER
            label.unit = "V" if label.key.endswith(".V") else label.unit
        return labels

    @classmethod
    def adjust(cls, shape: Shape, found: Located, lines: list[str]) -> None:
        for name in _ABOUT_THE_LOGGER & shape.roles.keys():
            shape.roles[name].holds = "strings"

    def read_cells(
        self, table: Table, positions: pl.Series, columns: dict[str, pl.Series]
    ) -> Output:
        cells = pl.DataFrame(columns)
        # The firmware prints milliseconds without padding: `.5` is 5 ms.
        seconds, milliseconds = (pl.col("time.s").str.extract(p) for p in (r"^([^.]*)", r"\.(\d+)"))
        cells = cells.with_columns(seconds + "." + milliseconds.fill_null("").str.pad_start(3, "0"))
        for name in columns:
            raw = name.removesuffix("cal") + "raw"
            if name.endswith("cal") and raw in columns and columns[raw].dtype == pl.String:
                failed = pl.col(raw).str.strip_chars() == "Error"
                cells = cells.with_columns(
                    pl.when(failed).then(pl.lit("Error")).otherwise(pl.col(name)).alias(name)
                )

        serial = columns.get("uid", columns.get("uuid", pl.Series([None])))[0]
        is_summary = (columns["type"] == "summary").fill_null(False)
        # A summary is the mean of the burst before it, not one more reading.
        for suffix, chosen in (("", ~is_summary), (" (summary)", is_summary)):
            if chosen.any():
                labels = [
                    label.model_copy(update={"channel": label.channel + suffix, "serial": serial})
                    for label in table.labels
                ]
                rows = cells.filter(chosen).to_dict()
                yield from replace(table, labels=labels).read(positions.filter(chosen), rows)
