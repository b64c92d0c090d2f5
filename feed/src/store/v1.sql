-- One row.
CREATE TABLE log (head INTEGER NOT NULL, compacted_through INTEGER NOT NULL) STRICT;
INSERT INTO log VALUES (0, 0);

-- One row: the clock as it was when deadlines were last written, in milliseconds.
CREATE TABLE clock (wall INTEGER NOT NULL, uptime INTEGER NOT NULL, boot TEXT NOT NULL) STRICT;
INSERT INTO clock VALUES (0, 0, '');

CREATE TABLE monitors (
    id TEXT PRIMARY KEY,
    head INTEGER NOT NULL DEFAULT 0,
    -- The highest of its own seqs that compaction removed.
    dropped_through INTEGER NOT NULL DEFAULT 0,
    record TEXT NOT NULL
) STRICT;
CREATE INDEX monitors_by_head ON monitors (head, id);

-- Every combination that the retained log has, so that state and most filters need not read the log.
CREATE TABLE kinds (
    id INTEGER PRIMARY KEY,
    monitor TEXT NOT NULL,
    type TEXT NOT NULL,
    actor TEXT NOT NULL,
    tier TEXT NOT NULL,
    origin TEXT NOT NULL,
    verification TEXT NOT NULL,
    horizon TEXT NOT NULL,
    retained INTEGER NOT NULL,
    last_seq INTEGER NOT NULL,
    UNIQUE (monitor, type, actor, tier, origin, verification, horizon)
) STRICT;
CREATE INDEX kinds_by_recency ON kinds (monitor, last_seq);

-- Each index ends in seq, which is the rowid.
CREATE TABLE observations (
    seq INTEGER PRIMARY KEY,
    monitor TEXT NOT NULL,
    kind INTEGER NOT NULL,
    subject TEXT,
    time INTEGER NOT NULL,
    data TEXT NOT NULL
) STRICT;
CREATE INDEX observations_by_monitor ON observations (monitor);
CREATE INDEX observations_by_kind ON observations (kind);
CREATE INDEX observations_by_subject ON observations (monitor, subject) WHERE subject IS NOT NULL;

-- These two outlive compaction.
CREATE TABLE subjects (monitor TEXT, subject TEXT, PRIMARY KEY (monitor, subject)) STRICT, WITHOUT ROWID;
CREATE TABLE dedupe_keys (
    monitor TEXT,
    key TEXT,
    seq INTEGER NOT NULL,
    PRIMARY KEY (monitor, key)
) STRICT, WITHOUT ROWID;

-- How far each outside log was copied into this one.
CREATE TABLE bookmarks (source TEXT PRIMARY KEY, cursor INTEGER NOT NULL, key TEXT NOT NULL) STRICT;

CREATE TABLE subscriptions (
    id TEXT PRIMARY KEY,
    monitor TEXT NOT NULL,
    subscriber TEXT NOT NULL,
    -- Null once retired.
    mute_after INTEGER,
    record TEXT NOT NULL,
    UNIQUE (monitor, subscriber)
) STRICT;
CREATE INDEX subscriptions_by_deadline ON subscriptions (mute_after) WHERE mute_after IS NOT NULL;

CREATE TABLE leases (
    subject TEXT PRIMARY KEY,
    -- Both are null while nobody holds it.
    holder TEXT,
    expires INTEGER,
    record TEXT NOT NULL
) STRICT;
CREATE INDEX leases_by_deadline ON leases (expires) WHERE expires IS NOT NULL;
CREATE INDEX leases_by_holder ON leases (holder) WHERE holder IS NOT NULL;
