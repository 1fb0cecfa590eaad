"""Options that several commands have."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
DryRun = Annotated[bool, Option("--dry-run", help="Show the effect and change nothing.")]
From = Annotated[str | None, Option("--from", metavar="TIME", help="Start of the range.")]
Until = Annotated[str | None, Option(metavar="TIME", help="End of the range, left out.")]
Through = Annotated[str | None, Option(metavar="TIME", help="End of the range, included.")]
AsOf = Annotated[str | None, Option(metavar="COMMIT|TIME", help="As it was stored then.")]
DateOrder = Annotated[str | None, Option(metavar="dmy|mdy|ymd", help="For ambiguous dates.")]
Propose = Annotated[bool, Option("--propose", help="Only store it for a reviewer to accept.")]
Reason = Annotated[str | None, Option(help="Why. The log keeps it, with your name.")]
Format = Annotated[Literal["table", "csv", "json", "parquet"] | None, Option()]
Output = Annotated[Path | None, Option("-o", "--output", metavar="FILE", help="Write to a file.")]
