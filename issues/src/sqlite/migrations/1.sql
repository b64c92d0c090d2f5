-- `record` holds the whole issue or occurrence as JSON; the other columns exist to find it.
-- Times are nanoseconds since 1970. Names that match in any case are stored in lower case.

CREATE TABLE store (id TEXT NOT NULL) STRICT;
INSERT INTO store VALUES (lower(hex(randomblob(16))));

CREATE TABLE issues (
    id        TEXT NOT NULL PRIMARY KEY,
    status    TEXT NOT NULL,
    project   TEXT NOT NULL,
    service   TEXT NOT NULL,
    last_seen INTEGER NOT NULL,
    words     TEXT NOT NULL,
    record    TEXT NOT NULL
) STRICT;
CREATE INDEX issues_by_time ON issues (last_seen, id);
CREATE INDEX issues_by_status ON issues (status, last_seen, id);
CREATE INDEX issues_by_project ON issues (project, last_seen, id);
CREATE INDEX issues_by_service ON issues (service, last_seen, id);

-- `seq` orders occurrences of the same moment.
CREATE TABLE occurrences (
    seq         INTEGER PRIMARY KEY,
    issue_id    TEXT NOT NULL REFERENCES issues (id),
    capture_id  TEXT NOT NULL UNIQUE,
    observed_at INTEGER NOT NULL,
    record      TEXT NOT NULL
) STRICT;
CREATE INDEX occurrences_by_issue ON occurrences (issue_id, observed_at, seq);

CREATE TABLE citations (
    seq         INTEGER NOT NULL REFERENCES occurrences (seq),
    tree_hash   TEXT NOT NULL,
    issue_id    TEXT NOT NULL,
    observed_at INTEGER NOT NULL,
    live        INTEGER NOT NULL,
    PRIMARY KEY (tree_hash, seq)
) STRICT, WITHOUT ROWID;
CREATE INDEX live_citations ON citations (issue_id, observed_at, seq) WHERE live = 1;

-- Where each fingerprint's last near tie went.
CREATE TABLE ties (
    fingerprint TEXT NOT NULL PRIMARY KEY,
    issue_id    TEXT NOT NULL REFERENCES issues (id)
) STRICT, WITHOUT ROWID;

-- The outbox. `seq` is the readers' cursor.
CREATE TABLE events (
    seq        INTEGER PRIMARY KEY,
    occurrence INTEGER NOT NULL,
    record     TEXT NOT NULL
) STRICT;

CREATE TABLE alerts (
    seq      INTEGER PRIMARY KEY AUTOINCREMENT,
    fired_at INTEGER NOT NULL,
    record   TEXT NOT NULL
) STRICT;
CREATE INDEX alerts_by_time ON alerts (fired_at, seq);

-- The remaining tables are running totals, so that no read has to count a long history.

-- `label` is empty for all issues, and such as 'host:web-1' for those that were seen there.
CREATE TABLE issue_counts (
    label   TEXT NOT NULL,
    project TEXT NOT NULL,
    service TEXT NOT NULL,
    status  TEXT NOT NULL,
    count   INTEGER NOT NULL,
    PRIMARY KEY (label, project, service, status)
) STRICT, WITHOUT ROWID;

CREATE TABLE hourly_counts (
    issue_id TEXT NOT NULL,
    hour     INTEGER NOT NULL,
    count    INTEGER NOT NULL,
    PRIMARY KEY (issue_id, hour)
) STRICT, WITHOUT ROWID;

CREATE TABLE sightings (
    issue_id   TEXT NOT NULL,
    facet      TEXT NOT NULL,
    name       TEXT NOT NULL,
    count      INTEGER NOT NULL,
    first_seen INTEGER NOT NULL,
    last_seen  INTEGER NOT NULL,
    PRIMARY KEY (issue_id, facet, name)
) STRICT, WITHOUT ROWID;
CREATE INDEX sightings_by_time ON sightings (issue_id, facet, last_seen, name);

-- Each combination of labels that an issue was seen under. A missing label is empty.
CREATE TABLE places (
    issue_id    TEXT NOT NULL,
    host        TEXT NOT NULL,
    release     TEXT NOT NULL,
    environment TEXT NOT NULL,
    last_seen   INTEGER NOT NULL,
    PRIMARY KEY (issue_id, host, release, environment)
) STRICT, WITHOUT ROWID;
CREATE INDEX places_by_host ON places (host, issue_id);
CREATE INDEX places_by_release ON places (release, issue_id);
CREATE INDEX places_by_environment ON places (environment, issue_id);
