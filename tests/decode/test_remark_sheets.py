"""A workbook's sheet of settings and remarks adds no readings, and asks no question."""

import openpyxl
import pytest

SETTINGS = [["Console", "C-1"], ["Head", "H-2"], ["Chamber", "small"], ["Lamp", "red"], ["Gains", "0.1 0.2"]]  # fmt: skip


@pytest.fixture
def ingest(workspace, tmp_path):
    def with_sheet(rows, **options):
        book = openpyxl.Workbook()
        for row in (["time", "flux"], ["2024-05-01 10:00:00", 1.5], ["2024-05-01 10:01:00", 2.5]):
            book.active.append(row)
        sheet = book.create_sheet("Other")
        for row in SETTINGS + rows:
            sheet.append(row)
        book.save(path := tmp_path / "leaf.xlsx")
        [report] = workspace.ingest(path, "d", timezone="UTC", **options).files
        return report, sorted(workspace.series()["channel"])

    return with_sheet


@pytest.mark.parametrize("options", [{}, {"start": "2024-05-01"}])
def test_remarks_are_left_out_and_reported(ingest, options):
    report, channels = ingest([["09:58:14", "Leaf clamped"]], **options)
    assert channels == ["flux"]
    assert "only settings and remarks" in report.skipped[0].cause


@pytest.mark.parametrize("cells", [(1.5, 2.5), ("open", "shut")])
def test_a_table_below_settings_is_read(ingest, cells):
    rows = [["Time", "valve"], *zip(("09:58:14", "09:59:14"), cells, strict=True)]
    assert ingest(rows, start="2024-05-01")[1] == ["flux", "valve"]
