"""What a user does next. The release did it too, on a copy, and its results are in the fixtures."""

from releases import corrections, logger_files
from releases.answers import values_computed
from releases.peers import replace_in


def grow_files(workspace, folder):
    """Brings the rest of each growing file, and returns the reports by device."""
    reports = {}
    for device, file in logger_files.GROWING.items():
        (folder / device).write_bytes(file.whole)
        [reports[device]] = workspace.ingest(folder / device, device).files
    return reports


def grow_pond(workspace, folder):
    """Adds a row, and returns how many values that made the run work out."""
    (folder / "pond").write_bytes(corrections.pond(12))
    return values_computed(workspace, workspace.ingest(folder / "pond", "pond").commit)


def release_again(workspace):
    """Builds the data package's next revision, and returns what it says has changed."""
    replace_in(workspace.path / "archive.toml", "edi.7.1", "edi.7.2")
    return workspace.archive().changes
