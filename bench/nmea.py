"""An NMEA 0183 log of 1.16 million lines, from the file to a committed workspace."""

import shutil
import tempfile
from pathlib import Path

from bench.measure import Work, judge, measure, print_table
from bench.sailing import BOAT, PARSER, parser_cost, plaka

COPIES = 10


def with_upriver(log: Path, folder: Path) -> Work:
    import upriver
    import upriver.api.ingest.ingesting  # Imports are not timed, and this one waits for first use.

    shutil.rmtree(folder, ignore_errors=True)
    workspace = upriver.init(folder)

    def work() -> None:
        [report] = workspace.ingest(log, BOAT, start="2014-08-15").files
        workspace.close()
        assert report.readings > COPIES * 50_000

    return work


def main() -> None:
    content = plaka() * COPIES
    lines = content.count(b"\n")
    with tempfile.TemporaryDirectory() as scratch:
        log = Path(scratch, "plaka.log")
        log.write_bytes(content)
        ours, theirs = measure(with_upriver, log, Path(scratch, "w")), parser_cost(log)
    costs = {"Upriver: decodes and stores": ours, f"{PARSER}: only decodes": theirs}
    print_table(
        ["Program", "Lines per CPU s", "Peak MB"],
        ([name, lines / cost.seconds, cost.megabytes] for name, cost in costs.items()),
    )
    print()
    judge("300,000 lines a CPU second", lines / ours.seconds >= 300_000)
