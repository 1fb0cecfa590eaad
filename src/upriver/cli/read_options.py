"""The options that say how to read a file, for each command that takes them."""

import csv
import inspect
import re
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer
from typer import Option


def _answer(metavar: str, help: str) -> Any:
    """Returns an option that says what a file cannot say about itself."""
    return Option(metavar=metavar, help=help, rich_help_panel="If Upriver asks, or misreads a file")


def _layout(metavar: str, help: str, *names: str) -> Any:
    """Returns an option that gives one part of a table's layout."""
    return Option(
        *names, metavar=metavar or None, help=help, rich_help_panel="The layout of an unusual table"
    )


def _read_options(
    timezone: Annotated[
        str | None, Option(metavar="ZONE", help="Of the logger's clock: UTC-05:00, Europe/Oslo.")
    ] = None,
    format: Annotated[str | None, _answer("FORMAT", "Default: detected from the content.")] = None,
    start: Annotated[str | None, _answer("DATE", "For times without a date.")] = None,
    missing: Annotated[
        list[str] | None, _answer("[CHANNEL=]CODE", "Also means no measurement. Repeatable.")
    ] = None,
    date_order: Annotated[str | None, _answer("dmy|mdy|ymd", "For ambiguous dates.")] = None,
    decimal: Annotated[str | None, _answer(".|,", "For ambiguous numbers.")] = None,
    time_column: Annotated[
        list[str] | None, _answer("NAME", "Where the time is. Repeatable.")
    ] = None,
    device_column: Annotated[
        str | None, _answer("NAME", "The column that names each row's device.")
    ] = None,
    columns: Annotated[str | None, _answer("NAME,...", "The names of all columns.")] = None,
    later_columns: Annotated[
        str | None, _answer("NAME,...", "For rows of another width than the header.")
    ] = None,
    station: Annotated[
        str | None, _answer("NAME", "Confirms that this station is the device.")
    ] = None,
    array: Annotated[
        list[str] | None, _answer("ID=NAME,...", "A Campbell array's fields. Repeatable.")
    ] = None,
    encoding: Annotated[str | None, _layout("NAME", "Such as cp1250 or shift_jis.")] = None,
    separator: Annotated[
        str | None, _layout("SIGN", "Between cells: a sign, tab or space.")
    ] = None,
    header_rows: Annotated[
        str | None, _layout("LINE,...", "With names and units; 0 for none.")
    ] = None,
    first_row: Annotated[int | None, _layout("LINE", "Where the data starts.")] = None,
    rows_path: Annotated[str | None, _layout("PATH", "To the rows in JSON: data.*.values.")] = None,
    time_format: Annotated[
        str | None, _layout("FORMAT", "Such as '%d.%m.%Y %H:%M' or unix.")
    ] = None,
    force_timezone: Annotated[str | None, _layout("ZONE", "Overrules the file's own zone.")] = None,
    wide: Annotated[bool, _layout("", "Each column is a channel.", "--wide")] = False,
    channel_column: Annotated[str | None, _layout("NAME", "Names a long table's channels.")] = None,
    value_column: Annotated[str | None, _layout("NAME", "Has a long table's values.")] = None,
    unit_column: Annotated[str | None, _layout("NAME", "Has a long table's units.")] = None,
    ignore_column: Annotated[list[str] | None, _layout("NAME", "Is left out. Repeatable.")] = None,
    keep_rows: Annotated[
        list[str] | None, _layout("NAME=CELL", "Rows to read. Repeatable.")
    ] = None,
    units: Annotated[list[str] | None, _layout("NAME=UNIT", "A column's. Repeatable.")] = None,
    multipliers: Annotated[list[str] | None, _layout("NAME=X", "A column's. Repeatable.")] = None,
    accept: Annotated[
        list[str] | None, _answer("DOUBT", "Answers a question with yes. Repeatable.")
    ] = None,
) -> dict[str, Any]:
    from upriver.api.ingest.read_options import by_column

    return dict(
        timezone=timezone, format=format, start=start, missing=missing or (),
        date_order=date_order, decimal=decimal, time_column=time_column or None,
        device_column=device_column, columns=_split(columns), encoding=encoding,
        separator=separator, header_rows=_lines(header_rows), first_row=first_row,
        rows_path=rows_path, time_format=time_format, force_timezone=force_timezone,
        wide=wide or None, channel_column=channel_column, value_column=value_column,
        unit_column=unit_column, ignore_column=ignore_column or None, accept=accept or None,
        station=station, later_columns=_split(later_columns),
        **by_column(keep_rows or (), units or (), multipliers or (), array or ()),
    )  # fmt: skip


def with_read_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command these options, in place of its parameter `options`, which receives them."""
    shared = inspect.signature(_read_options).parameters

    @wraps(command)
    def with_options(**given: Any) -> None:
        options = _read_options(**{name: given.pop(name) for name in shared})
        command(**given, options=options)

    parameters = [
        parameter.replace(kind=parameter.KEYWORD_ONLY)
        for own in inspect.signature(command).parameters.values()
        for parameter in (shared.values() if own.name == "options" else [own])
    ]
    # Typer reads both.
    vars(with_options)["__signature__"] = inspect.Signature(parameters)
    with_options.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_options


def _split(names: str | None) -> list[str] | None:
    """Splits a list at its commas. A name that has one is in double quotes."""
    return next(csv.reader([" ".join(names.splitlines())])) if names else None


def _lines(text: str | None) -> list[int] | None:
    if text is not None and not re.fullmatch(r"[0-9]{1,9}(, ?[0-9]{1,9})*", text):
        raise typer.BadParameter("give lines by number, such as 3,4", param_hint="--header-rows")
    return [*map(int, text.split(","))] if text else None
