"""Drift logs: `start,end,gap`, with the channel in a column or in a title line."""

from collections.abc import Iterator
from contextlib import suppress

from upriver.api.rules.importers.entries import Context, Entry, RuleKeys, find_table, typed
from upriver.model.errors import InputError

_CHANNEL = ("column", "channel", "variable", "parameter")


def translate(text: str, context: Context) -> list[Entry] | None:
    if (table := find_table(text, ("start", "end", "gap"))) is None:
        return None
    device = context.the_device()
    zone, clock = context.zone_of(device), table.clock(("start", "end"), context.date_order)
    default = context.channel and context.resolve(context.channel)
    for title in table.titles:
        with suppress(InputError):
            default = default or context.resolve(title)
    if not default and not set(_CHANNEL) & set(table.names):
        title = f" is headed {table.titles[0]!r} and" if table.titles else ""
        raise InputError(
            f"the log{title} names no channel of {device}",
            code="no_channel",
            advice="give one with {channel}",
            setting="channel",
            choices=context.channels,
        )

    def rules(line: int) -> Iterator[RuleKeys]:
        if (gap := table.number(line, "gap")) is None:
            raise InputError("the entry has no gap")
        yield {
            "kind": "drift",
            "device": device,
            "channel": context.resolve(table.cell(line, *_CHANNEL) or default or ""),
            "from": typed(clock.time(line, "start", zone)),
            "through": typed(clock.time(line, "end", zone, included=True)),
            "offset": gap,
            "reason": table.cell(line, "notes", "note", "reason"),
        }

    return table.entries(rules)
