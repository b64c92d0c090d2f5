-- The ids of issues that were merged into others.
CREATE TABLE aliases (
    id       TEXT NOT NULL PRIMARY KEY,
    issue_id TEXT NOT NULL REFERENCES issues (id)
) STRICT, WITHOUT ROWID;

-- What a fault looks like whatever its project, and whether it was seen in a codebase that has a name.
CREATE TABLE likenesses (
    likeness TEXT NOT NULL PRIMARY KEY,
    issue_id TEXT NOT NULL REFERENCES issues (id),
    placed   INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TRIGGER issue_deleted AFTER DELETE ON issues BEGIN
    INSERT INTO issue_words (issue_words, rowid, words) VALUES ('delete', old.number, old.words);
END;

-- Without these, deleting an occurrence reads every citation and every event.
CREATE INDEX citations_by_occurrence ON citations (seq);
CREATE INDEX events_by_occurrence ON events (occurrence);
