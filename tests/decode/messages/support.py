"""Runs a message decoder by itself, over a file's bytes or over live messages."""

import gzip
import json
import math
from collections import defaultdict
from functools import reduce
from operator import xor
from typing import NamedTuple

from upriver.decode.decoder import HEAD_BYTES, Content, Readings
from upriver.decode.formats import FORMATS
from upriver.model.descriptions import FormatSettings
from upriver.model.readings import JSON_MARK
from upriver.model.times import SECOND, format_time, parse_time

ARRIVAL = parse_time("2024-05-01T12:00:00Z")


class Row(NamedTuple):
    position: int
    time: int
    device: str
    channel: str
    source: str
    value: object


class Decoded:
    def __init__(self):
        self.rows, self.rejects = [], defaultdict(list)

    def take(self, outputs):
        for output in outputs:
            if isinstance(output, Readings):
                self.rows += [
                    Row(p, t, *track, _unwrapped(v)) for p, t, track, v in _listed(output.rows)
                ]
            else:
                self.rejects[output.cause] += output.positions

    @property
    def values(self):
        return {row.channel: row.value for row in self.rows}

    @property
    def times(self):
        return [format_time(row.time) for row in self.rows]

    def __eq__(self, other):
        return (self.rows, self.rejects) == (other.rows, other.rejects)


def _listed(rows):
    if isinstance(rows, list):
        return rows
    assert sorted(set(rows.track.tolist())) == [*range(len(set(rows.tracks)))]
    texts = [None] * len(rows) if rows.text is None else rows.text
    cells = (t if math.isnan(v) else v for v, t in zip(rows.value.tolist(), texts, strict=True))
    tracks = (rows.tracks[n] for n in rows.track)
    return zip(rows.position.tolist(), rows.time.tolist(), tracks, cells, strict=True)


def _unwrapped(value):
    """Also holds every decoder to what a reading may be."""
    if isinstance(value, str):
        value.encode()
        return json.loads(value[1:], parse_constant=int) if value.startswith(JSON_MARK) else value
    assert value is None or (type(value) is float and math.isfinite(value))
    return value


def _reopened(decoder):
    state = json.loads(json.dumps(decoder.state(), sort_keys=True, allow_nan=False))
    again = type(decoder)(decoder.layout, decoder.settings, state)
    again.arrival = decoder.arrival
    return again


def _pieces(whole, cuts):
    edges = [0, *sorted(cut % (len(whole) + 1) for cut in cuts), len(whole)]
    return map(slice, edges, edges[1:])


def from_file(name, content, cuts=(), **keys):
    """At each cut the decoder is saved as JSON and made anew."""
    content = content.encode() if isinstance(content, str) else content
    kind, settings, result = FORMATS[name], FormatSettings(**keys), Decoded()
    parts = [content[piece] for piece in _pieces(content, cuts)]
    survey = kind.survey(Content(content[:HEAD_BYTES], len(content), lambda: iter(parts)), settings)
    decoder = kind(survey.layout, settings, None)
    decoder.arrival = ARRIVAL
    for part in parts:
        result.take(decoder.feed(part))
        decoder = _reopened(decoder)
    result.take(decoder.finish())
    return result


def live(name, messages, cuts=(), **keys):
    """The messages arrive a second apart."""
    messages = [m.encode() if isinstance(m, str) else m for m in messages]
    arrivals = [ARRIVAL + n * SECOND for n in range(len(messages))]
    decoder, result = FORMATS[name]({}, FormatSettings(**keys), None), Decoded()
    for piece in _pieces(messages, cuts):
        result.take(decoder.receive(messages[piece], arrivals[piece]))
        decoder = _reopened(decoder)
    return result


def sample(data, name):
    content = (data / "marine" / name).read_bytes()
    return gzip.decompress(content) if name.endswith(".gz") else content


def sentence(body, start="$"):
    return f"{start}{body}*{reduce(xor, body.encode('latin_1'), 0):02X}"


def close(a, b):
    """Numbers agree at relative 1e-6, however deep they lie."""
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(close(a[key], b[key]) for key in a)
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(close, a, b))
    if type(a) in (int, float) and type(b) in (int, float):
        return math.isclose(a, b, rel_tol=1e-6)
    return type(a) is type(b) and a == b
