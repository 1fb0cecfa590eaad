"""Writes corrected rows as Signal K deltas. JSON is joined as text, to encode each value once."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from upriver.engine.feed import Fresh
from upriver.model.readings import JSON_MARK, Track
from upriver.model.records import Stream
from upriver.model.rows import Column, Rows
from upriver.model.times import format_time

DERIVED = "derived"  # the source of values that a rule made

_CONTEXT = re.compile(r"(vessels|aircraft|atons?|sar|shore|meteo)\..+", re.S)
_PLAIN = re.compile(
    r"name|mmsi|uuid|url|flag|port|mothershipMmsi|registrations\..+|communication\."
    r"(callsignVhf|callsignHf|phoneNumber|emailHf|email|satPhoneNumber|skipperName|crewNames)"
)
_UPDATES_IN_A_DELTA = 500
_MANY_NUMBERS = 100

as_json = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode


class Entries(NamedTuple):
    """A track's rows, each as an item of an update's `values`."""

    track: Track
    stream: Stream | None
    times: Column
    records: Column
    texts: list[str]


def is_context(device: str) -> bool:
    """Tells whether a device's name is a Signal K context, such as `vessels.…`."""
    return bool(_CONTEXT.fullmatch(device))


def is_plain(path: str) -> bool:
    """Tells whether Signal K keeps a path in a vessel's root, with neither time nor source."""
    return bool(_PLAIN.fullmatch(path))


def source_reference(track: Track, stream: Stream | None) -> str:
    """Returns a track's `$source`, with the characters that Signal K forbids replaced."""
    return _reference(track.source or (stream.collector if stream else DERIVED))


def json_values(rows: Rows) -> list[str]:
    """Encodes each row's value. Signal K has no flags, so a failed value or a limit is null."""
    values = _as_texts(rows.value)
    failed = rows.would_mislead()
    others = (failed | ~np.isfinite(rows.value)).nonzero()[0]
    if len(others):
        texts = np.where(failed[others], np.array(None), rows.text[others]).tolist()
        for row, text in zip(others.tolist(), texts, strict=True):
            values[row] = text[1:] if text and text[0] == JSON_MARK else as_json(text)
    return values


def _as_texts(numbers: Column) -> list[str]:
    """Writes numbers. Of many, each distinct one is written once, as instruments repeat them."""
    if len(numbers) < _MANY_NUMBERS:
        return [repr(number).removesuffix(".0") for number in numbers.tolist()]
    bits, places = np.unique(numbers.view(np.int64), return_inverse=True)
    texts = [repr(number).removesuffix(".0") for number in bits.view(np.float64).tolist()]
    return [*np.array(texts, object)[places].tolist()]


def entries_of(fresh: Fresh) -> Entries:
    before, after = _around_value(fresh.track.channel)
    texts = [
        f'{before}{value}{after},"uuid":"{uuid}"}}' if uuid else f"{before}{value}{after}}}"
        for value, uuid in zip(json_values(fresh.rows), fresh.record_ids, strict=True)
    ]
    return Entries(fresh.track, fresh.stream, fresh.rows.time, fresh.rows.record, texts)


def deltas(parts: Iterable[Entries]) -> Iterator[str]:
    """Yields deltas for Signal K clients: each context's updates in time order, many to a delta."""
    for context, its_parts in _by_context(parts).items():
        updates = _updates(its_parts)
        for first in range(0, len(updates), _UPDATES_IN_A_DELTA):
            yield _delta(context, updates[first : first + _UPDATES_IN_A_DELTA])


def described_deltas(values: Iterable[tuple[Fresh, dict[str, str]]]) -> Iterator[str]:
    """Yields deltas of single values, each with its path's metadata, oldest first."""
    contexts = defaultdict[str, list[str]](list)
    for fresh, meta in sorted(values, key=lambda pair: int(pair[0].rows.time[0])):
        entries, path = entries_of(fresh), fresh.track.channel
        about = "" if is_plain(path) else f',"meta":{as_json([{"path": path, "value": meta}])}'
        contexts[fresh.track.device].append(
            f'{{{_signalk_source(entries)},"timestamp":"{format_time(int(entries.times[0]))}",'
            f'"values":[{entries.texts[0]}]{about}}}'
        )
    return (_delta(context, updates) for context, updates in contexts.items())


def meta_deltas(metas: Mapping[tuple[str, str], dict[str, str]]) -> Iterator[str]:
    """Yields deltas that hold only metadata, which is given by context and path."""
    contexts = defaultdict[str, list[object]](list)
    for (context, path), meta in metas.items():
        if not is_plain(path):
            contexts[context].append({"path": path, "value": meta})
    return (_delta(context, [as_json({"meta": items})]) for context, items in contexts.items())


def _delta(context: str, updates: Iterable[str]) -> str:
    return f'{{"context":{as_json(context)},"updates":[{",".join(updates)}]}}'


def _by_context(parts: Iterable[Entries]) -> dict[str, list[Entries]]:
    contexts = defaultdict[str, list[Entries]](list)
    for part in parts:
        contexts[part.track.device].append(part)
    return contexts


def _updates(parts: Sequence[Entries]) -> list[str]:
    """Returns an update for each time, record and source."""
    heads: dict[str, int] = {}
    numbers = [heads.setdefault(_signalk_source(part), len(heads)) for part in parts]
    keys = np.array(
        [
            np.repeat(numbers, [len(part.texts) for part in parts]),
            np.concatenate([part.records for part in parts]),
            np.concatenate([part.times for part in parts]),
        ]
    )
    order = np.lexsort(keys)
    keys = keys[:, order]
    starts = np.ones(len(order), np.bool_)
    starts[1:] = (keys[:, 1:] != keys[:, :-1]).any(axis=0)
    texts = np.array([text for part in parts for text in part.texts], object)[order].tolist()
    sources, _, times = keys[:, starts].tolist()
    names, stamps = [*heads], {time: format_time(time) for time in set(times)}
    edges = [*starts.nonzero()[0].tolist(), len(texts)]
    return [
        f'{{{names[source]},"timestamp":"{stamps[time]}","values":[{",".join(texts[first:stop])}]}}'
        for source, time, first, stop in zip(sources, times, edges, edges[1:], strict=False)
    ]


def _signalk_source(part: Entries) -> str:
    return f'"$source":"{source_reference(part.track, part.stream)}"'


@lru_cache(4096)
def _reference(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.-]", "_", name)


@lru_cache(4096)
def _around_value(path: str) -> tuple[str, str]:
    """Returns the JSON that comes before and after a path's value."""
    if not is_plain(path):
        return f'{{"path":{as_json(path)},"value":', ""
    keys = path.split(".")
    return '{"path":"","value":' + "".join(f"{{{as_json(key)}:" for key in keys), "}" * len(keys)
