-- The tables of ../../sqlite/migrations/2.sql.

CREATE TABLE aliases (
    id       TEXT COLLATE "C" NOT NULL PRIMARY KEY,
    issue_id TEXT COLLATE "C" NOT NULL REFERENCES issues (id)
);

CREATE TABLE likenesses (
    likeness TEXT COLLATE "C" NOT NULL PRIMARY KEY,
    issue_id TEXT COLLATE "C" NOT NULL REFERENCES issues (id),
    placed   BIGINT NOT NULL
);

CREATE INDEX citations_by_occurrence ON citations (seq);
CREATE INDEX events_by_occurrence ON events (occurrence);
