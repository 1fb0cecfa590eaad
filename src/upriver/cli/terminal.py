"""Prints results, messages, tables and progress."""

from __future__ import annotations

import dataclasses
import json
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import typer

from upriver.cli.wording import with_flags
from upriver.model.errors import DetailedMessage

if TYPE_CHECKING:
    from upriver.model.progress import Progress

SHOW_PROGRESS_AFTER = 0.5  # seconds; quicker commands show no bar
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


@contextmanager
def progress_bar() -> Iterator[Progress]:
    from rich import progress as bars
    from rich.console import Console

    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeElapsedColumn(),
    )
    bar = bars.Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    )
    task, started = bar.add_task(""), time.monotonic()

    def update(name: str, done: int, total: int) -> None:
        bar.update(task, description=escape_controls(name), completed=done, total=total or 1)
        if time.monotonic() - started > SHOW_PROGRESS_AFTER:
            bar.start()

    try:
        yield update
    finally:
        if bar.live.is_started:
            bar.stop()


def escape_controls(text: str) -> str:
    """Escapes control characters, so that text from a file cannot steer the terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def show(text: str = "") -> None:
    """Prints a result on standard output."""
    typer.echo(escape_controls(text))


def say(text: str) -> None:
    """Prints a message on standard error."""
    typer.echo(escape_controls(text), err=True)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        say(f"warning: {with_flags(warning)}")


def fail_on(problems: Sequence[str]) -> None:
    """Prints the problems and exits with status 1, if there are any."""
    for problem in problems:
        say(f"error: {with_flags(problem)}")
    if problems:
        raise typer.Exit(1)


def show_json(result: object) -> None:
    typer.echo(json.dumps(result, indent=2, default=_fields))


def _fields(result: Any) -> dict[str, object]:
    """Returns a dataclass's fields, with the messages among them worded with flags."""

    def worded(value: object) -> object:
        if isinstance(value, list):
            return [*map(worded, value)]
        return with_flags(value) if isinstance(value, DetailedMessage) else value

    return {field.name: worded(getattr(result, field.name)) for field in dataclasses.fields(result)}


def show_table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for line in table_lines(heads, rows):
        show(line)


def table_lines(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """Yields a table's aligned lines. No cell is cut short, so it can be searched and copied."""
    rows = list(rows)
    numeric = [any(isinstance(row[n], int | float) for row in rows) for n in range(len(heads))]
    lines = [heads, *([cell_text(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = zip(line, widths, numeric, strict=True)
        yield "  ".join(
            c.rjust(width) if right else c.ljust(width) for c, width, right in cells
        ).rstrip()


def cell_text(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.10g}"
    return "" if cell is None else escape_controls(" ".join(str(cell).splitlines()))
