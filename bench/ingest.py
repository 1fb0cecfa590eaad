"""A 20-million-reading TOA5 file, from the file to a committed workspace."""

import shutil
import tempfile
from pathlib import Path

from bench.measure import Work, apart, judge, measure, megabytes_in, print_table

READINGS = 20_000_000


def with_upriver(source: Path, folder: Path) -> Work:
    import upriver
    import upriver.api.ingest.ingesting  # Imports are not timed, and this one waits for first use.

    shutil.rmtree(folder, ignore_errors=True)
    workspace = upriver.init(folder)

    def work() -> None:
        [report] = workspace.ingest(source, "logger", timezone="UTC").files
        workspace.close()
        assert report.readings == READINGS

    return work


def with_pandas(source: Path, target: Path) -> Work:
    import pandas as pd
    import pyarrow.parquet  # noqa: F401  Imports are not timed.

    options = {"skiprows": [0, 2, 3], "na_values": "NAN", "parse_dates": ["TIMESTAMP"]}
    return lambda: pd.read_csv(source, **options).to_parquet(target)


def main() -> None:
    from bench.series import write_toa5

    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        source, folder, parquet = (Path(scratch, name) for name in ("t.dat", "w", "t.parquet"))
        for channels in (40, 4):
            apart(write_toa5, source, READINGS // channels, channels)
            ours, theirs = (
                measure(with_upriver, source, folder),
                measure(with_pandas, source, parquet),
            )
            for name, cost, path in (("Upriver", ours, folder), ("pandas", theirs, parquet)):
                rows.append(
                    [
                        channels,
                        name,
                        READINGS / cost.seconds / 1e6,
                        theirs.seconds / cost.seconds,
                        cost.megabytes,
                        megabytes_in(path) / megabytes_in(source),
                    ]
                )
    heads = [
        "Channels",
        "Program",
        "M readings per CPU s",
        "Times pandas",
        "Peak MB",
        "Size / file",
    ]
    print_table(heads, rows)
    print()
    judge("3M readings a CPU second", all(row[2] >= 3 for row in rows[::2]))
    judge("under 400 MB", all(row[4] < 400 for row in rows[::2]))
    judge(
        "a workspace, raw copy included, no larger than the file",
        all(row[5] <= 1 for row in rows[::2]),
    )
