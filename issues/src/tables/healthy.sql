-- Version 2, in the SQL that both databases speak: runs that found nothing are no longer open issues.

UPDATE issues
SET status = 'healthy', record = replace(record, '"status":"' || status || '"', '"status":"healthy"')
WHERE record LIKE '%"kind":"investigation"%'
    AND (record LIKE '%"symptom":"none"%' OR record LIKE '%"symptom":"unknown"%');

UPDATE occurrences
SET record = replace(replace(replace(record,
    '"novelty":"new"', '"novelty":"healthy"'),
    '"novelty":"recurred"', '"novelty":"healthy"'),
    '"novelty":"regressed"', '"novelty":"healthy"')
WHERE issue_id IN (SELECT id FROM issues WHERE status = 'healthy');

DELETE FROM events WHERE occurrence IN (
    SELECT seq FROM occurrences WHERE issue_id IN (SELECT id FROM issues WHERE status = 'healthy')
);

DELETE FROM issue_counts;
INSERT INTO issue_counts (label, project, service, status, count)
SELECT label, project, service, status, count(*)
FROM issues JOIN (
    SELECT id AS issue_id, '' AS label FROM issues
    UNION SELECT issue_id, 'host:' || host FROM places
    UNION SELECT issue_id, 'release:' || release FROM places
    UNION SELECT issue_id, 'environment:' || environment FROM places
) AS labels ON issue_id = id
GROUP BY label, project, service, status;
