"""RRIV's `calibration` table, as CSV or as a database client prints it."""

import json
import re
from collections.abc import Iterator

from upriver.api.rules.importers.control_table import device_of
from upriver.api.rules.importers.entries import (
    Context,
    Entry,
    LogTable,
    RuleKeys,
    find_table,
    typed,
)
from upriver.model.errors import InputError

COLUMNS = ("calibration_type", "parameters", "start_date")

_TIMES = ("start_date", "end_date")


def translate(text: str, context: Context) -> list[Entry] | None:
    if (table := find_table(text, COLUMNS)) is None:
        return None
    at = table.names.index("parameters")
    for cells in table.rows.values():  # JSON that was written into a CSV without quotes
        while (
            cells[at:]
            and cells[at].startswith("{")
            and not cells[at].endswith("}")
            and cells[at + 1 :]
        ):
            cells[at : at + 2] = [cells[at] + re.sub(r"^,(\w+):", r',"\1":', "," + cells[at + 1])]
    return entries(table, context)


def entries(table: LogTable, context: Context) -> list[Entry]:
    clock = table.clock(_TIMES, context.date_order)
    serials = {table.cell(line, "serial_number", "device") for line in table.rows} - {None}

    def rules(line: int) -> Iterator[RuleKeys]:
        serial = table.cell(line, "serial_number", "device")
        if context.device and len(serials) > 1 and serial != context.device:
            raise InputError(
                f"it is for {serial}",
                code="other_device",
                advice="leave out {device} to import every device's",
            )
        device = context.device or serial or context.the_device()
        zone = context.zone_of(device)
        channel = table.cell(line, "channel") or context.channel or _only_channel(context, device)
        channel = context.resolve(channel) if context.channels else channel
        start, end = (clock.time(line, name, zone) for name in _TIMES)
        if start is not None and start == end:  # It was closed as soon as it began.
            return
        yield {
            **_equation(
                table.cell(line, "calibration_type") or "", table.cell(line, "parameters") or ""
            ),
            "kind": "calibration",
            "device": context.device or device_of(device),
            "channel": channel,
            "from": typed(start),
            "until": typed(end),
        }

    return table.entries(rules)


def _only_channel(context: Context, device: str) -> str:
    """Returns the channel for a table that names none. RRIV calibrates a meter's `rate`."""
    channels = context.channels_of(device)
    if len(channels) > 1 and "rate" not in channels:
        raise InputError(
            f"{device} has several channels",
            code="no_channel",
            advice="say which is calibrated with {channel}",
            setting="channel",
            choices=channels,
        )
    return channels[0] if len(channels) == 1 else "rate"


def _equation(kind: str, parameters: str) -> RuleKeys:
    try:
        keys = {name.lower(): value for name, value in json.loads(parameters).items()}
    except (ValueError, AttributeError, RecursionError):
        raise InputError(
            f'the parameters {parameters!r} are not JSON such as {{"m": 1, "b": 0}}'
        ) from None
    if not kind.lower().startswith("piecewise"):
        return keys | {"equation": kind}
    # Knots come as `points`, as lists `x` and `y`, or numbered: x0, y0, x1...
    numbers = sorted(int(name[1:]) for name in keys if re.fullmatch(r"x\d{1,3}", name))
    xs, ys = (keys.get(axis) or [keys.get(f"{axis}{n}") for n in numbers] for axis in "xy")
    if not (isinstance(xs, list) and isinstance(ys, list) and len(xs) == len(ys)):
        raise InputError("the knots need as many x as y")
    return {
        "equation": "piecewise_linear",
        "points": keys.get("points") or [*zip(xs, ys, strict=True)],
    }
