"""Writes corrected rows as mapped messages, with the keys of both of GOSK's dialects."""

from collections import defaultdict
from collections.abc import Iterable

from upriver.engine.feed import Fresh
from upriver.features.marine.deltas import as_json, json_values
from upriver.features.marine.gosk_values import IN_VESSEL_INFO, is_readable, source_of
from upriver.model.times import format_time


def mapped_messages(found: Iterable[Fresh]) -> list[str]:
    """Returns a message for each raw record, context and time, in time order.

    A value that GOSK may not read gets a message to itself, so that GOSK keeps the others.
    """
    messages = defaultdict[tuple[int, int, str, str, str, str], list[str]](list)
    for fresh in found:
        context, path, rows = fresh.track.device, fresh.track.channel, fresh.rows
        origin = fresh.stream.device if fresh.stream else context
        head = f'"context":{as_json(context)},"origin":{as_json(origin)}'
        source = as_json(source_of(fresh.stream))[1:-1]
        before, after = f'"path":{as_json(path)},"value":', ""
        if path in IN_VESSEL_INFO:
            before, after = f'"path":"","value":{{"{path}":', "}"
        columns = rows.time.tolist(), rows.record.tolist(), json_values(rows), fresh.record_ids
        for time, record, value, uuid in zip(*columns, strict=True):
            link, apart = f',"uuid":"{uuid}"' if uuid else "", "" if is_readable(value) else path
            entries = messages[time, record, head, source, link, apart]
            entries.append(f"{{{before}{value}{after}{link}}}")
    return [
        f'{{{head},"updates":[{{"source":{{{source}{link}}},'
        f'"timestamp":"{format_time(time)}","values":[{",".join(entries)}]}}]}}'
        for (time, _, head, source, link, _), entries in sorted(messages.items())
    ]
