"""No default export gives a failed value without saying so beside it."""

import json

import openpyxl
import polars as pl
import pytest
from helpers import table

READERS = {
    "csv": lambda path: pl.read_csv(path).rows(),
    "parquet": lambda path: pl.read_parquet(path).rows(),
    "json": lambda path: [[*row.values()] for row in json.loads(path.read_text())],
    "xlsx": lambda path: [*openpyxl.load_workbook(path).worksheets[0].values],
}


@pytest.mark.parametrize("wide", [False, True])
def test_a_failed_value_has_its_flag_in_the_next_cell(workspace, write, tmp_path, wide):
    workspace.ingest(write(table([10.5, 85.5, 11.5])), "d")
    workspace.add_rules({"kind": "check", "test": "gross_range", "fail_span": [0, 40]})
    for suffix, read in READERS.items():
        path = workspace.export("d", output=tmp_path / f"values.{suffix}", wide=wide)
        [row] = (row for row in read(path) if 85.5 in row)
        assert str(row[row.index(85.5) + 1]).lower().startswith(("4", "fail")), (suffix, row)
