"""RRIV's `correction_control` table: a warm-up and a low cutoff for each meter, and a default."""

from collections.abc import Iterator

from upriver.api.rules.importers.entries import Context, Entry, LogTable, RuleKeys, find_table
from upriver.model.errors import InputError
from upriver.model.rules import is_glob

COLUMNS = ("serial_number", "low_cutoff")
DEFAULT = "DEFAULT"  # as a serial number

_RESTART_SECONDS = 600.0  # of silence; the table does not hold RRIV's figure
# Named, or the default would also mask every other kind of logger that reports this seldom.
_METER_CHANNELS = ["rate", "length"]


def translate(text: str, context: Context) -> list[Entry] | None:
    table = find_table(text, COLUMNS)
    return None if table is None else entries(table, context)


def entries(table: LogTable, context: Context) -> list[Entry]:
    """Returns each row's rules. A null gives no rule, which leaves the default in force."""

    def rules(line: int) -> Iterator[RuleKeys]:
        if not (serial := table.cell(line, "serial_number")):
            raise InputError("it has no serial number")
        if context.device and serial not in (context.device, DEFAULT):
            raise InputError(
                f"it is for {serial}",
                code="other_device",
                advice="leave out {device} to import every device's",
            )
        device = device_of(serial)
        if (seconds := table.number(line, "warmup_prelude_seconds")) is not None:
            gap = table.number(line, "warmup_interval") or _RESTART_SECONDS
            keys = {"channel": context.channel or _METER_CHANNELS, "gap": gap, "duration": seconds}
            yield {"kind": "warmup", "device": device, **keys}
        if (cutoff := table.number(line, "low_cutoff")) is not None:
            keys = {"channel": context.channel or "rate", "cutoff": cutoff}
            yield {"kind": "low_cutoff", "device": device, **keys}

    return table.entries(rules)


def device_of(serial: str) -> str | None:
    """Returns the device that a serial number selects, or None for the default."""
    if is_glob(serial):
        raise InputError(f"the serial number {serial!r} would select several devices")
    return None if serial == DEFAULT else serial
