import pytest


@pytest.fixture
def read(workspace, write):
    """Ingests some content as the device `d`, and returns the file's report."""

    def ingest(content, format, **options):
        [report] = workspace.ingest(write(content, "file"), "d", **options).files
        assert report.format == format
        return report

    return ingest


@pytest.fixture
def series(workspace):
    """Returns what `series` says of a channel."""
    return lambda channel: next(r for r in workspace.series().to_dicts() if r["channel"] == channel)
