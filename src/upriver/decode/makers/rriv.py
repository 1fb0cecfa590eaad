"""The files on an RRIV logger's memory card."""

from dataclasses import replace

import polars as pl

from upriver.decode.decoder import Output
from upriver.decode.table.cells import Table
from upriver.decode.table.found import FoundTable
from upriver.decode.table.layout import Header, Label, Shape
from upriver.decode.table.profile import Profile
from upriver.decode.table.text import TextTable
from upriver.model.errors import InputError

_ABOUT_THE_LOGGER = {"type", "site", "logger", "deployment", "deployed_at", "uid", "uuid", "time.h"}


class Rriv(TextTable):
    """Reads an RRIV logger's CSV, with its bursts of readings and their summaries."""

    signature = r"^\W{0,4}type\W+site\W+logger\W+deployment\W+deployed_at\W+uu?id\W+time\.s"
    other_lines = "debug,"
    profile = Profile(time_column=("time.s",))

    @classmethod
    def label(cls, header: Header) -> list[Label]:
        labels = super().label(header)
        for label in labels:
            label.skip = label.key in _ABOUT_THE_LOGGER
            label.unit = "V" if label.key.endswith(".V") else label.unit
        return labels

    @classmethod
    def adjust(cls, shape: Shape, found: FoundTable, lines: list[str]) -> None:
        for name in _ABOUT_THE_LOGGER & shape.roles.keys():
            shape.roles[name].holds = "strings"

    def read_cells(
        self, table: Table, positions: pl.Series, columns: dict[str, pl.Series]
    ) -> Output:
        if not {"type", "time.s"} <= columns.keys():
            raise InputError("this is not an RRIV logger's file: it lacks `type` or `time.s`")
        cells = {key: column.alias("") for key, column in columns.items()}
        # The firmware prints milliseconds without padding: `.5` is 5 ms.
        stamps = cells["time.s"].cast(pl.String)
        seconds, milliseconds = (stamps.str.extract(p) for p in (r"^([^.]*)", r"\.(\d+)"))
        cells["time.s"] = seconds + "." + milliseconds.fill_null("").str.pad_start(3, "0")
        for name in columns:
            raw = cells.get(name.removesuffix("cal") + "raw")
            if name.endswith("cal") and raw is not None and raw.dtype == pl.String:
                failed = raw.str.strip_chars().eq_missing("Error")
                cells[name] = cells[name].cast(pl.String).set(failed, "Error")

        serial = columns.get("uid", columns.get("uuid", pl.Series([None])))[0]
        is_summary = cells["type"].cast(pl.String).eq_missing("summary")
        # A summary is the mean of the burst before it, not one more reading.
        for suffix, chosen in (("", ~is_summary), (" (summary)", is_summary)):
            if chosen.any():
                labels = [
                    label.model_copy(update={"channel": label.channel + suffix, "serial": serial})
                    for label in table.labels
                ]
                rows = {key: column.filter(chosen) for key, column in cells.items()}
                yield from replace(table, labels=labels).read(positions.filter(chosen), rows)
