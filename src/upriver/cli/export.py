"""Writes tables of values to a file or to standard output."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from upriver.api.query.file_formats import ENCODERS, Encoder, Frames, heads_of, in_slices, rows_of
from upriver.cli.terminal import table_lines
from upriver.model.errors import InputError
from upriver.model.files import local_path


def export(frames: Frames, format: str | None, output: Path | None, zone: str = "UTC") -> None:
    """Writes frames in a format. By default that is the file's extension, or else a table."""
    suffix = output.suffix.lower().lstrip(".") if output else "table"
    if format is None and suffix not in (*_WRITERS, "txt", ""):
        raise InputError(f"cannot write .{suffix}; use .csv, .json or .parquet, or give --format")
    name = format or (suffix if suffix in _WRITERS else "csv")
    if name == "parquet" and output is None and sys.stdout.isatty():
        raise InputError("Parquet is binary; give a file with -o")
    with writing_to(output) as file:
        file.writelines(_WRITERS[name](frames, zone))


@contextmanager
def writing_to(output: Path | None) -> Iterator[BinaryIO]:
    """Yields a file to write, or standard output.

    A file is replaced only once the new one is whole.
    """
    if output is None:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    elif output.exists() and not output.is_file():
        with output.open("wb") as device:
            yield device
    else:
        output = local_path(output).resolve()
        if not output.parent.is_dir():
            raise InputError(f"there is no folder {output.parent}")
        unfinished = output.with_name(f".{output.name}.part")
        try:
            with unfinished.open("wb") as file:
                yield file
            unfinished.replace(output)
        finally:
            unfinished.unlink(missing_ok=True)


def _as_table(frames: Frames, zone: str) -> Iterator[bytes]:
    for index, frame in enumerate(in_slices(frames)):
        rows = ([*row.values()] for row in rows_of(frame, zone, parse_json=False))
        lines = list(table_lines(heads_of(frame), rows))
        yield "".join(f"{line}\n" for line in lines[bool(index) :]).encode()


_WRITERS: dict[str, Encoder] = {"table": _as_table, **ENCODERS}
