"""The stored forms of a decoding's progress: compressed whole, and in brief for SQL to search."""

import json
import zlib
from typing import Any

from upriver.model.errors import StoreError

# What most streams' progress has in common, which is most of it. It is part of the store's format.
COMMON = (
    b'{"format": "csv", "layout": {"encoding": "utf_8", "encoding_is_open": true, "separator": ",",'
    b' "first_line": 2, "header": {"names": ["time", "TIMESTAMP", "RECORD"], "units": [], '
    b'"below_units": [], "groups": [], "joined": [], "about": [], "written": ["time", ""], '
    b'"lines": [1], "rows_below": 0}, "rows_below_names": 0, "has_units": false, "preamble": [], '
    b'"zone": null, "shape": {"clock": {"parts": {"stamp": "time"}, "order": null, "iso_form": '
    b'"%Y-%m-%dT%H:%M:%SZ", "six_digits": false, "format": null, "joined": [], "start": null, '
    b'"carries_date": false}, "roles": {"": {"holds": "numbers", "decimal": ".", "is_open": false, '
    b'"unit_in_cells": null, "often_blank": false, "looks_like_qartod": false}}, "long": {}, '
    b'"about_the_value": [], "device": null, "depth": null, "split_decimal": false, "decimal": ".",'
    b' "decimal_is_open": false, "newest_first": false, "origins": {}, "ignore_column": [], '
    b'"keep_rows": {}, "units": {}, "missing": {}, "multipliers": {}, "offsets": {}}}, "settled": '
    b'false, "decoder": {"lines": {"encoding": "utf_8", "next_line": 1, "pending": "", '
    b'"after_return": false, "codec_state": ["", 0]}, "header": {}, "about": [], "last_cells": '
    b'[""], "carried": [null, null], "start": null}, "folds": {}, "days": {}, "positions": 0, '
    b'"written": [1000000000, 1000000001], "needs_zone": false, "may_continue": false, "rejects": '
    b'{}, "end_position": null, "end_spans": [], "end_rejects": {}, "error_line": null, '
    b'"read_through": null, "columns_wanted": null, "typical_cells": [], "is_doubted": false, '
    b'"has_stated_zone": false, "findings": {"rows": 1, "has_readings": true, "lost": {}, '
    b'"revisits": 0, "periods": {"": [1]}, "channels": {"": [1, {}]}}, "error_details": null, '
    b'"reject_details": {}}'
)
WINDOW_BYTES = 2**13
_WINDOW = -13  # bits; negative for a stream without a header


def in_brief(progress: dict[str, Any]) -> str:
    """Returns the JSON that queries search. It stays the same while a live stream goes well."""
    brief = {key: 1 for key in ("needs_zone", "rejects", "end_rejects") if progress.get(key)}
    stated = {key: progress.get(key) for key in ("format", "read_through")}
    brief |= {key: value for key, value in stated.items() if value is not None}
    return json.dumps(brief, separators=(",", ":"))


def compress(text: bytes, like: bytes = COMMON) -> bytes:
    """Compresses some text by what it shares with another."""
    level = 6 if len(text) < WINDOW_BYTES else 1
    packer = zlib.compressobj(level, wbits=_WINDOW, memLevel=5, zdict=like)
    return packer.compress(text) + packer.flush()


def decompress(packed: bytes, like: bytes = COMMON) -> bytes:
    try:
        return zlib.decompressobj(_WINDOW, like).decompress(packed)
    except zlib.error as error:
        raise StoreError("a row in the store's database is damaged; restore a backup") from error
