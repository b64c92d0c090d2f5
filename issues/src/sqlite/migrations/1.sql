-- `record` holds the whole issue or occurrence as JSON; the other columns exist to find it.
-- Times are nanoseconds since 1970. Names that match in any case are stored in lower case.

CREATE TABLE store (id TEXT NOT NULL) STRICT;
INSERT INTO store VALUES (lower(hex(randomblob(16))));

-- One row. `moment`, `latest` and `resolved` are this clock's microseconds plus `made_up`, and give the order of events.
CREATE TABLE clock (last_read INTEGER NOT NULL, made_up INTEGER NOT NULL) STRICT;
INSERT INTO clock VALUES (0, 0);

CREATE TABLE issues (
    number    INTEGER PRIMARY KEY,
    id        TEXT NOT NULL UNIQUE,
    status    TEXT NOT NULL,
    project   TEXT NOT NULL,
    service   TEXT NOT NULL,
    last_seen INTEGER NOT NULL,
    latest    INTEGER NOT NULL,
    resolved  INTEGER NOT NULL,
    words     TEXT NOT NULL,
    record    TEXT NOT NULL
) STRICT;
CREATE INDEX issues_by_time ON issues (last_seen, id);
CREATE INDEX issues_by_status ON issues (status, last_seen, id);
CREATE INDEX issues_by_project ON issues (project, last_seen, id);
CREATE INDEX issues_by_service ON issues (service, last_seen, id);

-- Finds any part of `words` of three characters or more.
CREATE VIRTUAL TABLE issue_words USING fts5 (
    words, content = issues, content_rowid = number, columnsize = 0, tokenize = 'trigram case_sensitive 1'
);
CREATE TRIGGER issue_added AFTER INSERT ON issues BEGIN
    INSERT INTO issue_words (rowid, words) VALUES (new.number, new.words);
END;
CREATE TRIGGER issue_reworded AFTER UPDATE OF words ON issues WHEN new.words <> old.words BEGIN
    INSERT INTO issue_words (issue_words, rowid, words) VALUES ('delete', old.number, old.words);
    INSERT INTO issue_words (rowid, words) VALUES (new.number, new.words);
END;

-- `seq` orders occurrences of the same moment.
CREATE TABLE occurrences (
    seq         INTEGER PRIMARY KEY,
    issue_id    TEXT NOT NULL REFERENCES issues (id),
    capture_id  TEXT NOT NULL UNIQUE,
    observed_at INTEGER NOT NULL,
    moment      INTEGER NOT NULL,
    record      TEXT NOT NULL
) STRICT;
CREATE INDEX occurrences_by_issue ON occurrences (issue_id, moment, seq);
CREATE INDEX occurrences_by_time ON occurrences (issue_id, observed_at);

CREATE TABLE citations (
    seq         INTEGER NOT NULL REFERENCES occurrences (seq),
    tree_hash   TEXT NOT NULL,
    issue_id    TEXT NOT NULL,
    moment      INTEGER NOT NULL,
    live        INTEGER NOT NULL,
    PRIMARY KEY (tree_hash, seq)
) STRICT, WITHOUT ROWID;
CREATE INDEX live_citations ON citations (issue_id, moment, seq) WHERE live = 1;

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
