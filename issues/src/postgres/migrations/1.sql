-- The tables of ../../sqlite/migrations/1.sql, less its index of words, which would need an extension here.
-- The collation "C" orders by bytes, as SQLite does.

CREATE TABLE store (id TEXT NOT NULL, version BIGINT NOT NULL);
INSERT INTO store VALUES (replace(gen_random_uuid()::text, '-', ''), 0);

-- One row. `moment`, `latest` and `resolved` are this clock's microseconds plus `made_up`, and give the order of events.
CREATE TABLE clock (last_read BIGINT NOT NULL, made_up BIGINT NOT NULL);
INSERT INTO clock VALUES (0, 0);

CREATE TABLE issues (
    id        TEXT COLLATE "C" NOT NULL PRIMARY KEY,
    status    TEXT COLLATE "C" NOT NULL,
    project   TEXT COLLATE "C" NOT NULL,
    service   TEXT COLLATE "C" NOT NULL,
    last_seen BIGINT NOT NULL,
    latest    BIGINT NOT NULL,
    resolved  BIGINT NOT NULL,
    words     TEXT NOT NULL,
    record    TEXT NOT NULL
);
CREATE INDEX issues_by_time ON issues (last_seen, id);
CREATE INDEX issues_by_status ON issues (status, last_seen, id);
CREATE INDEX issues_by_project ON issues (project, last_seen, id);
CREATE INDEX issues_by_service ON issues (service, last_seen, id);

-- `seq` orders occurrences of the same moment.
CREATE TABLE occurrences (
    seq         BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    issue_id    TEXT COLLATE "C" NOT NULL REFERENCES issues (id),
    capture_id  TEXT COLLATE "C" NOT NULL UNIQUE,
    observed_at BIGINT NOT NULL,
    moment      BIGINT NOT NULL,
    record      TEXT NOT NULL
);
CREATE INDEX occurrences_by_issue ON occurrences (issue_id, moment, seq);
CREATE INDEX occurrences_by_time ON occurrences (issue_id, observed_at);

CREATE TABLE citations (
    seq         BIGINT NOT NULL REFERENCES occurrences (seq),
    tree_hash   TEXT COLLATE "C" NOT NULL,
    issue_id    TEXT COLLATE "C" NOT NULL,
    moment      BIGINT NOT NULL,
    live        BIGINT NOT NULL,
    PRIMARY KEY (tree_hash, seq)
);
CREATE INDEX live_citations ON citations (issue_id, moment, seq) WHERE live = 1;

-- Where each fingerprint's last near tie went.
CREATE TABLE ties (
    fingerprint TEXT COLLATE "C" NOT NULL PRIMARY KEY,
    issue_id    TEXT COLLATE "C" NOT NULL REFERENCES issues (id)
);

-- The outbox. `seq` is the readers' cursor.
CREATE TABLE events (
    seq        BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    occurrence BIGINT NOT NULL,
    record     TEXT NOT NULL
);

CREATE TABLE alerts (
    seq      BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    fired_at BIGINT NOT NULL,
    record   TEXT NOT NULL
);

-- The remaining tables are running totals, so that no read has to count a long history.

-- `label` is empty for all issues, and such as 'host:web-1' for those that were seen there.
CREATE TABLE issue_counts (
    label   TEXT COLLATE "C" NOT NULL,
    project TEXT COLLATE "C" NOT NULL,
    service TEXT COLLATE "C" NOT NULL,
    status  TEXT COLLATE "C" NOT NULL,
    count   BIGINT NOT NULL,
    PRIMARY KEY (label, project, service, status)
);

CREATE TABLE hourly_counts (
    issue_id TEXT COLLATE "C" NOT NULL,
    hour     BIGINT NOT NULL,
    count    BIGINT NOT NULL,
    PRIMARY KEY (issue_id, hour)
);

CREATE TABLE sightings (
    issue_id   TEXT COLLATE "C" NOT NULL,
    facet      TEXT COLLATE "C" NOT NULL,
    name       TEXT COLLATE "C" NOT NULL,
    count      BIGINT NOT NULL,
    first_seen BIGINT NOT NULL,
    last_seen  BIGINT NOT NULL,
    PRIMARY KEY (issue_id, facet, name)
);
CREATE INDEX sightings_by_time ON sightings (issue_id, facet, last_seen, name);

-- Each combination of labels that an issue was seen under. A missing label is empty.
CREATE TABLE places (
    issue_id    TEXT COLLATE "C" NOT NULL,
    host        TEXT COLLATE "C" NOT NULL,
    release     TEXT COLLATE "C" NOT NULL,
    environment TEXT COLLATE "C" NOT NULL,
    last_seen   BIGINT NOT NULL,
    PRIMARY KEY (issue_id, host, release, environment)
);
CREATE INDEX places_by_host ON places (host, issue_id);
CREATE INDEX places_by_release ON places (release, issue_id);
CREATE INDEX places_by_environment ON places (environment, issue_id);
