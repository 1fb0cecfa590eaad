-- The tables of format 2. Times are UTC nanoseconds; ranges are [start, stop).
-- A table's comment begins with the class that holds one of its rows, if there is one.

-- What happened ------------------------------------------------------------------------------

-- Commit
CREATE TABLE commits (
    id INTEGER PRIMARY KEY,
    time INTEGER NOT NULL,
    action TEXT NOT NULL,
    summary TEXT NOT NULL,
    author TEXT NOT NULL,
    run TEXT,  -- of a tick, empty for that of the last live start
    changes TEXT NOT NULL,  -- JSON [[start, stop, [track, ...]], ...]: where either level may differ
    messages BLOB,  -- From here on: a recent tick's DeferredWrites, to `batches` and `streams`,
    tail BLOB,      -- to `tail`,
    progress BLOB   -- and to `decodings` and `yields`
) STRICT;
CREATE INDEX live_starts ON commits (id) WHERE action = 'serve';

-- Older commits of the live service, which makes up to ten a second.
CREATE TABLE commit_packs (
    last INTEGER PRIMARY KEY,
    first INTEGER NOT NULL,
    first_time INTEGER NOT NULL,
    data BLOB NOT NULL
) STRICT;

-- Where each older format's commits end, in a store that was upgraded.
CREATE TABLE upgrades (format INTEGER PRIMARY KEY, last_commit INTEGER NOT NULL) STRICT;

-- The streams that release 0.1.0 read. They are spared the checks of tables that came later.
-- `open_record` ends in a line without a line ending, which that release read.
CREATE TABLE unchecked_streams (stream INTEGER PRIMARY KEY, open_record INTEGER) STRICT;

-- Citation: a commit whose values must stay readable.
CREATE TABLE citations (
    kind TEXT NOT NULL,  -- of what cites it, such as archive
    name TEXT NOT NULL,
    commit_id INTEGER NOT NULL,
    PRIMARY KEY (kind, name)
) STRICT, WITHOUT ROWID;

-- Horizon: from a commit on, only `first_commit`, later ones and those that are kept can be read.
CREATE TABLE prunings (
    commit_id INTEGER PRIMARY KEY,
    first_commit INTEGER NOT NULL,
    kept TEXT NOT NULL  -- JSON
) STRICT;

-- The commits that erased records, each with the Stage that the work after it has reached.
CREATE TABLE erasures (commit_id INTEGER PRIMARY KEY, stage INTEGER NOT NULL) STRICT;

-- A lineage is packed JSON, since a fleet's repeats itself for each device.
CREATE TABLE runs (id TEXT PRIMARY KEY, lineage BLOB NOT NULL) STRICT;

-- StoredRule
CREATE TABLE rules (
    id INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    commit_id INTEGER NOT NULL,
    author TEXT NOT NULL,
    body TEXT,    -- JSON; null revokes the rule
    note TEXT,    -- why it was revoked
    origin TEXT,  -- JSON: the imported file and entry that the rule came from
    kind TEXT,    -- From here on: the IndexEntry that is made from the body
    device TEXT,
    family INTEGER,
    reads_device INTEGER,
    scale INTEGER,
    start INTEGER,
    stop INTEGER,
    reviewer TEXT,  -- who accepted it, if its author only proposed it
    PRIMARY KEY (id, revision)
) STRICT;
CREATE INDEX rules_by_commit ON rules (commit_id);
CREATE INDEX rules_by_time ON rules (kind, device, scale, start);
CREATE INDEX rules_by_family ON rules (kind, device, family, start);
CREATE INDEX rules_reading_devices ON rules (kind, device, family) WHERE reads_device;

-- StoredProposal
CREATE TABLE proposals (
    id INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    commit_id INTEGER NOT NULL,
    author TEXT NOT NULL,
    change TEXT NOT NULL,  -- JSON: its ProposedChange
    state TEXT NOT NULL,
    reviewer TEXT,
    reason TEXT,
    PRIMARY KEY (id, revision)
) STRICT;
CREATE INDEX proposals_by_commit ON proposals (commit_id);

-- Immutable bytes: small ones here, large ones in a file named after the id ---------------------

-- Blob
CREATE TABLE blobs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL,  -- raw, decoded or corrected
    size INTEGER NOT NULL,
    sha256 BLOB NOT NULL,
    tier INTEGER NOT NULL,  -- above 0 for a chunk that will yet be merged with others
    object TEXT,         -- once it has moved to storage: the object that holds it,
    first_byte INTEGER,  -- and where in that
    lost INTEGER,        -- the commit of the repair that gave it up
    data BLOB
) STRICT;
CREATE INDEX blobs_by_tier ON blobs (kind, tier);
CREATE INDEX local_blobs ON blobs (id) WHERE object IS NULL;
CREATE INDEX lost_blobs ON blobs (lost) WHERE lost NOT NULL;

-- Where blobs were last moved to.
CREATE TABLE storage (id INTEGER PRIMARY KEY CHECK (id = 1), url TEXT NOT NULL) STRICT;

-- The journal --------------------------------------------------------------------------------

-- Stream
CREATE TABLE streams (
    id INTEGER PRIMARY KEY,
    device TEXT NOT NULL,
    collector TEXT NOT NULL,
    holds_readings INTEGER NOT NULL,  -- and not corrections, which become rules
    name TEXT NOT NULL,  -- of the file, or the collector's URL
    format TEXT,         -- as the collector gave it; null for a file
    label TEXT,          -- goes before the sources of its readings
    size INTEGER NOT NULL,
    last_record INTEGER NOT NULL,
    context TEXT         -- JSON: the StreamContext of messages
) STRICT;
CREATE INDEX feeds_by_topic ON streams (collector, context ->> 'topic') WHERE format NOT NULL;
CREATE INDEX streams_by_device ON streams (device);
CREATE INDEX files_by_size ON streams (device, holds_readings, size) WHERE format IS NULL;
CREATE INDEX files_by_name ON streams (name) WHERE format IS NULL;

-- Record
CREATE TABLE records (
    id INTEGER PRIMARY KEY,
    epoch BLOB NOT NULL,
    stream INTEGER NOT NULL REFERENCES streams,
    commit_id INTEGER NOT NULL,
    arrival INTEGER NOT NULL,
    url TEXT NOT NULL,
    size INTEGER NOT NULL,
    sha256 BLOB NOT NULL,
    stream_sha256 BLOB NOT NULL,  -- of the stream from its start through this record
    boot TEXT,  -- of the computer whose clock gave the arrival
    is_screened INTEGER NOT NULL DEFAULT 0  -- whether its file so far has no sign of a password
) STRICT;
CREATE INDEX records_by_stream ON records (stream);
CREATE INDEX records_by_commit ON records (commit_id);
CREATE INDEX records_by_content ON records (stream_sha256);

-- Segment: a part of a file's record.
CREATE TABLE segments (
    record INTEGER NOT NULL REFERENCES records DEFERRABLE INITIALLY DEFERRED,
    blob INTEGER NOT NULL REFERENCES blobs,
    size INTEGER NOT NULL,  -- before compression
    first_byte INTEGER,     -- its part of the blob, which small files share; null for all of it
    stop_byte INTEGER,
    PRIMARY KEY (record, blob)
) STRICT, WITHOUT ROWID;
CREATE INDEX segments_by_blob ON segments (blob);

-- Batch: messages, each a record, many to a row: one tick's, or later many ticks' in a blob.
CREATE TABLE batches (
    last INTEGER PRIMARY KEY,  -- record numbers; other streams' may lie between
    first INTEGER NOT NULL,
    stream INTEGER NOT NULL REFERENCES streams,
    epoch BLOB NOT NULL,
    blob INTEGER REFERENCES blobs,
    data BLOB
) STRICT;
-- Those without a blob are the last rows. No index has them, which saves each tick two pages.
CREATE INDEX batches_by_stream ON batches (stream) WHERE blob IS NOT NULL;
CREATE INDEX batches_by_width ON batches (last - first) WHERE blob IS NOT NULL;
CREATE INDEX batches_by_blob ON batches (blob) WHERE blob IS NOT NULL;

-- An erased record keeps its number and its id. A file's has no checksums, and a message is empty.
CREATE TABLE erased_records (
    record INTEGER PRIMARY KEY,
    stream INTEGER NOT NULL REFERENCES streams,
    commit_id INTEGER NOT NULL,
    size INTEGER NOT NULL,  -- of the message, or of the file through this record
    sha256 BLOB,            -- of that much of the file, while it is to be kept out
    may_have_grown INTEGER NOT NULL  -- whether a longer file that starts so is kept out too
) STRICT;
CREATE INDEX erased_files ON erased_records (stream) WHERE sha256 NOT NULL;

-- The ids that forwarded records came with.
CREATE TABLE forwarded (id BLOB PRIMARY KEY, record INTEGER NOT NULL UNIQUE) STRICT, WITHOUT ROWID;

-- ClockPeriod: a part of one boot in which the computer's clock was left alone.
CREATE TABLE clock_periods (
    id INTEGER PRIMARY KEY,
    boot TEXT NOT NULL,
    booted INTEGER NOT NULL,
    correction INTEGER NOT NULL,
    first_commit INTEGER NOT NULL,
    facts TEXT NOT NULL  -- JSON: all of its fields
) STRICT;

-- Token: an access token of the HTTP server.
CREATE TABLE tokens (
    name TEXT PRIMARY KEY,
    sha256 BLOB NOT NULL UNIQUE,
    scopes TEXT NOT NULL,
    created INTEGER NOT NULL
) STRICT;

-- How far a collector or publisher has come.
CREATE TABLE bookmarks (
    name TEXT PRIMARY KEY,
    purpose TEXT NOT NULL,  -- a digest of the settings that it holds for
    value TEXT NOT NULL     -- JSON
) STRICT;

-- The parts of a bookmark that is too large to write whole, such as a followed table's ledger.
CREATE TABLE bookmark_pages (
    name TEXT NOT NULL,
    purpose TEXT NOT NULL,
    page TEXT NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (name, purpose, page)
) STRICT;

-- Products: files made from records, kept with all their versions ----------------------------

-- Product
CREATE TABLE products (
    kind TEXT NOT NULL,    -- layer or impact
    event TEXT,            -- the id that its file gives; null if the file was refused
    stream INTEGER NOT NULL REFERENCES streams,
    record INTEGER NOT NULL REFERENCES records,  -- the last that it was made from
    recipe TEXT NOT NULL,  -- a digest of all that went into it
    facts TEXT NOT NULL,   -- JSON: what listings need. The lineage is in its commit's run
    error TEXT,
    parent INTEGER REFERENCES products,
    id INTEGER PRIMARY KEY,
    commit_id INTEGER NOT NULL,
    withdrawn INTEGER      -- by this commit
) STRICT;
CREATE INDEX products_by_stream ON products (stream);

-- ProductFile
CREATE TABLE product_files (
    product INTEGER NOT NULL REFERENCES products,
    name TEXT NOT NULL,
    size INTEGER NOT NULL,
    sha256 BLOB NOT NULL,
    blob INTEGER NOT NULL REFERENCES blobs,
    PRIMARY KEY (product, name)
) STRICT;
CREATE INDEX product_files_by_content ON product_files (sha256);
CREATE INDEX product_files_by_blob ON product_files (blob);

-- Everything below is derived from the journal and the rules -----------------------------------

-- Decoding
CREATE TABLE decodings (
    stream INTEGER PRIMARY KEY REFERENCES streams,
    through_record INTEGER NOT NULL,
    decoder TEXT NOT NULL,  -- format/version, or empty while the format is unknown
    error TEXT,
    zones TEXT NOT NULL,    -- JSON: the zones that its times were in
    progress TEXT NOT NULL, -- JSON: the decoder's state and what it has found; with details, in brief
    details BLOB            -- all of that, compressed
) STRICT;
CREATE INDEX decodings_so_far ON decodings (stream, through_record, decoder);
CREATE INDEX troubled_decodings ON decodings (stream) WHERE error NOT NULL
    OR progress -> 'rejects' != '{}' OR progress -> 'end_rejects' != '{}';

-- Track
CREATE TABLE tracks (
    id INTEGER PRIMARY KEY,
    device TEXT NOT NULL,
    channel TEXT NOT NULL,
    source TEXT NOT NULL,
    UNIQUE (device, channel, source)
) STRICT;

-- StreamExtent: the range and the unit of what one stream gave one track.
CREATE TABLE yields (
    stream INTEGER NOT NULL REFERENCES streams,
    track INTEGER NOT NULL REFERENCES tracks,
    start INTEGER NOT NULL,
    stop INTEGER NOT NULL,
    position INTEGER NOT NULL,  -- of the column in the file
    unit TEXT NOT NULL,
    serial TEXT,
    commit_id INTEGER NOT NULL,  -- the first that gave it
    PRIMARY KEY (stream, track, unit)
) STRICT, WITHOUT ROWID;
CREATE INDEX yields_by_track ON yields (track);

-- The tracks that have ever had a missing-value code, or a measurement of that order.
CREATE TABLE coded_tracks (
    track INTEGER NOT NULL,
    seen TEXT NOT NULL,  -- code or near
    PRIMARY KEY (track, seen)
) STRICT, WITHOUT ROWID;

-- ColumnHeading: what a stream says of a track from a line on, while these commits last.
CREATE TABLE headings (
    id INTEGER PRIMARY KEY,
    stream INTEGER NOT NULL REFERENCES streams,
    track INTEGER NOT NULL REFERENCES tracks,
    record INTEGER NOT NULL,
    line INTEGER NOT NULL,
    time INTEGER NOT NULL,
    position INTEGER NOT NULL,
    unit TEXT NOT NULL,
    serial TEXT,
    traits TEXT,  -- JSON
    is_relayed INTEGER NOT NULL,
    from_commit INTEGER NOT NULL,
    to_commit INTEGER NOT NULL
) STRICT;
CREATE INDEX headings_by_stream ON headings (stream, to_commit);
CREATE INDEX headings_by_track ON headings (track, unit);

-- StreamReading: how a stream was read from a commit on. A live stream's range is not followed.
CREATE TABLE stream_history (
    stream INTEGER NOT NULL REFERENCES streams,
    commit_id INTEGER NOT NULL,
    format TEXT NOT NULL,
    zones TEXT NOT NULL,
    start INTEGER NOT NULL,
    stop INTEGER NOT NULL,
    signature INTEGER,  -- of a file: a hash of its headings, format and zones
    PRIMARY KEY (stream, commit_id)
) STRICT, WITHOUT ROWID;
CREATE INDEX files_by_start ON stream_history (signature, start, commit_id DESC);
CREATE INDEX files_by_stop ON stream_history (signature, stop DESC);

-- The signatures that a track's files have ever had, and null if a live stream has fed it.
-- Two drafts may add the same row.
CREATE TABLE signatures (track INTEGER NOT NULL, signature INTEGER) STRICT;
CREATE INDEX signatures_by_track ON signatures (track, signature);

-- ChunkSlice: some rows of one track, in time order, inside a Parquet blob.
CREATE TABLE pieces (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    level TEXT NOT NULL,
    track INTEGER NOT NULL REFERENCES tracks,
    start INTEGER NOT NULL,
    stop INTEGER NOT NULL,
    blob INTEGER NOT NULL REFERENCES blobs,
    row_group INTEGER NOT NULL,
    first_row INTEGER NOT NULL,
    rows INTEGER NOT NULL,
    decimals INTEGER,           -- values are integers over 10^decimals; null: IEEE 754 bits
    live_rows INTEGER NOT NULL,
    repeats INTEGER NOT NULL,   -- whether a time occurs twice
    has_text INTEGER NOT NULL,
    has_numbers INTEGER NOT NULL,
    from_commit INTEGER NOT NULL,
    to_commit INTEGER NOT NULL  -- when its last live row was withdrawn, or else 2^63 - 1
) STRICT;
CREATE INDEX pieces_by_time ON pieces (level, track, stop);
CREATE INDEX pieces_with_text ON pieces (track) WHERE has_text;
CREATE INDEX pieces_by_blob ON pieces (blob);

-- Tail: the rows and tombstones of recent commits, which are not in chunks yet.
CREATE TABLE tail (commit_id INTEGER PRIMARY KEY, data BLOB NOT NULL) STRICT;

-- Tombstone: withdraws a slice's rows in a range, either all or one stream's from a position on.
CREATE TABLE cuts (
    piece INTEGER NOT NULL REFERENCES pieces ON DELETE CASCADE,
    commit_id INTEGER NOT NULL,
    start INTEGER NOT NULL,
    stop INTEGER NOT NULL,
    stream INTEGER,
    position INTEGER NOT NULL
) STRICT;
CREATE INDEX cuts_by_piece ON cuts (piece);

-- Loss: a range whose history before a commit is incomplete.
CREATE TABLE losses (
    track INTEGER NOT NULL REFERENCES tracks,
    commit_id INTEGER NOT NULL,
    start INTEGER NOT NULL,
    stop INTEGER NOT NULL,
    former_times BLOB NOT NULL,  -- packed: those that once had a row, and then no reading
    since_commit INTEGER NOT NULL DEFAULT 0,
    cause TEXT NOT NULL DEFAULT 'repair'  -- or prune, or erase
) STRICT;
CREATE INDEX losses_by_track ON losses (track, commit_id);
CREATE INDEX losses_by_commit ON losses (commit_id);

-- HeldRange: an approved range in which a commit would have changed values.
CREATE TABLE held (
    track INTEGER NOT NULL REFERENCES tracks,
    start INTEGER NOT NULL,
    stop INTEGER NOT NULL,
    commit_id INTEGER NOT NULL,
    is_live INTEGER NOT NULL  -- If so, it stands for many ticks, of which that was the last
) STRICT;
CREATE INDEX held_by_track ON held (track, stop);

-- Interval: a range in which a step is behind the values of some of a device's tracks.
CREATE TABLE plans (
    id INTEGER PRIMARY KEY,
    device TEXT NOT NULL,
    step TEXT NOT NULL,      -- Empty for where values are stored, and only those rows are kept once ended
    scale INTEGER NOT NULL,  -- bounds the range's length
    start INTEGER NOT NULL,
    stop INTEGER NOT NULL,
    tracks TEXT NOT NULL,    -- their ids, with a space on either side of each
    from_commit INTEGER NOT NULL,
    to_commit INTEGER NOT NULL
) STRICT;
CREATE INDEX plans_by_time ON plans (device, scale, start);
CREATE INDEX plans_by_step ON plans (device, step, scale, start);
