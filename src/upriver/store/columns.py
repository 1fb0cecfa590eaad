"""The SQL columns of the tables whose rows are read and written whole.

Each list is in the order of the fields of the class that its comment names. Some tables and
columns keep older names than their classes, since they are part of the stored format.
"""

# Commit
COMMITS = "id, time, action, summary, author, run, changes"
# StoredRule
RULES = "id, revision, commit_id, author, body, note, origin, reviewer"
# A whole row of `rules`: StoredRule, then IndexEntry
RULE_ROWS = f"{RULES}, kind, device, family, reads_device, scale, start, stop"
# Blob, which leaves out the bytes
BLOBS = "id, kind, size, sha256, tier, object, first_byte, lost"
# Stream
STREAMS = "id, device, collector, holds_readings, name, format, label, size, last_record, context"
# Record
RECORDS = "id, epoch, stream, commit_id, arrival, url, size, sha256, stream_sha256, boot"
# Segment
SEGMENTS = "record, blob, first_byte, stop_byte, size"
# A Batch, which is packed in `blob` or in `data`
BATCHES = "last, first, stream, epoch, blob, data"
# Product
PRODUCTS = "kind, event, stream, record, recipe, facts, error, parent, id, commit_id, withdrawn"
# Decoding, with its progress in brief and then whole
DECODINGS = "stream, through_record, decoder, error, zones, progress, details"
# Track, after its id
TRACKS = "id, device, channel, source"
# StreamExtent, in the table `yields`
STREAM_EXTENTS = "stream, track, start, stop, position, unit, serial, commit_id"
# ColumnHeading, between its id and its commits
HEADINGS = (
    "id, stream, track, record, line, time, position, unit, serial, traits, is_relayed, "
    "from_commit, to_commit"
)
# ChunkSlice, in the table `pieces`
SLICES = (
    "id, level, track, start, stop, blob, row_group, first_row, rows, decimals, live_rows, "
    "repeats, has_text, has_numbers, from_commit, to_commit"
)
# Tombstone, after its slice's id, in the table `cuts`
TOMBSTONES = "piece, commit_id, start, stop, stream, position"
# An Interval that some tracks share
PLANS = "device, step, scale, start, stop, tracks, from_commit, to_commit"
