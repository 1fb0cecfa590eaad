"""The stored forms of a decoding's progress: compressed whole, and in brief for SQL to search."""

import json
import zlib
from typing import Any

from upriver.model.errors import StoreError

# What most streams' progress has in common, which is most of it. It is part of the store's format.
COMMON = (
    b'{"format": "csv", "layout": {"encoding": "utf_8", "encoding_is_open": true, "separator": '
    b'",", "first_line": 2, "header": {"names": ["time", "TIMESTAMP", "RECORD"], "units": [], '
    b'"below_units": [], "groups": [], "joined": [], "about": [], "written": ["time", ""], '
    b'"lines": [1], "rows_below": 0}, "rows_below_names": 0, "has_units": false, "preamble": [], '
    b'"extents": [], "zone": null, "shape": {"clock": {"parts": {"stamp": "time"}, "order": null, '
    b'"iso_form": "%Y-%m-%dT%H:%M:%SZ", "six_digits": false, "format": null, "joined": [], '
    b'"start": null, "carries_date": false, "ranges": null, "midnight_ends_day": false, '
    b'"is_local": false, "takes_unix": true, "first_year": null}, "roles": {"": {"holds": '
    b'"numbers", "decimal": ".", "is_open": false, "unit_in_cells": null, "label_in_cells": null, '
    b'"often_blank": false, "looks_like_qartod": false, "mark_in_cells": null, "is_no_counter": '
    b'false}}, "long": {}, "about_the_value": [], "device": null, "depth": null, "crosstab": null,'
    b' "split_decimal": false, "joins_decimals": false, "unit_columns": {}, "has_side_notes": '
    b'false, "decimal": ".", "decimal_is_open": false, "newest_first": false, "suspected_codes": '
    b'[], "origins": {}, "ignore_column": [], "keep_rows": {}, "units": {}, "missing": {}, '
    b'"multipliers": {}, "offsets": {}, "traits": {}, "serial": null}}, "settled": false, '
    b'"decoder": {"lines": {"encoding": "utf_8", "next_line": 1, "pending": "", "after_return": '
    b'false, "codec_state": ["", 0]}, "header": {}, "about": [], "last_cells": [""], "carried": '
    b'[null, null], "start": null}, "folds": {}, "days": {}, "positions": 0, "written": '
    b'[1000000000, 1000000001], "needs_zone": false, "may_continue": false, "rejects": {}, '
    b'"end_position": null, "end_spans": [], "end_rejects": {}, "error_line": null, '
    b'"read_through": null, "columns_wanted": null, "typical_cells": [], "is_doubted": false, '
    b'"has_stated_zone": false, "findings": {"rows": 1, "has_readings": true, "lost": {}, '
    b'"mendable": [], "revisits": 0, "periods": {"": [1]}, "channels": {"": [1, {}, {}]}, '
    b'"devices": {}, "order": {"last": [1, null], "rows": 1, "steps_back": 0, "kinds": {}, '
    b'"labels": {}}, "lines": [2, 1], "other_names": [], "future_rows": 0, "starts_in_future": '
    b'false, "has_serial": false}, "error_details": null, "reject_details": {}, "last_read_row": '
    b'1, "last_lost_row": 0, "last_arrival": null, "last_reading": null, "last_refused": 0, '
    b'"last_reject": null}'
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
