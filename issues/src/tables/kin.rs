//! The tables `aliases` and `likenesses`: the other ways that lead to an issue.

use std::ops::Range;

use super::Tables;
use crate::Likeness;
use crate::failure::Failure;
use crate::rules::lifecycle::Life;

impl Tables<'_> {
    /// The issues into which those with these ids were merged.
    pub(crate) fn heirs_in(&self, ids: &Range<String>, limit: usize) -> Result<Vec<Life>, Failure> {
        let condition = format!(
            "id IN (SELECT issue_id FROM aliases WHERE id >= ?1 AND id < ?2) ORDER BY id LIMIT {limit}"
        );
        self.lives(&condition, &[(&ids.start).into(), (&ids.end).into()])
    }

    pub(crate) fn save_alias(&self, id: &str, issue_id: &str) -> Result<(), Failure> {
        self.execute(
            "INSERT INTO aliases (id, issue_id) VALUES (?1, ?2)
             ON CONFLICT (id) DO UPDATE SET issue_id = excluded.issue_id",
            &[id.into(), issue_id.into()],
        )
    }

    /// The issue of a likeness, and whether it was placed there.
    pub(crate) fn issue_alike(&self, likeness: &str) -> Result<Option<(Life, bool)>, Failure> {
        let sql = "SELECT issue_id, placed FROM likenesses WHERE likeness = ?1";
        let found = self
            .rows(sql, &[likeness.into()], |row| Ok((row.text(0)?.to_owned(), row.integer(1)? == 1)))?
            .pop();
        found.map_or(Ok(None), |(id, was_placed)| Ok(self.issue(&id)?.map(|life| (life, was_placed))))
    }

    /// A likeness stays with the first issue that had it.
    pub(crate) fn offer_likeness(&self, likeness: &Likeness, issue_id: &str) -> Result<(), Failure> {
        self.execute(
            "INSERT INTO likenesses (likeness, issue_id, placed) VALUES (?1, ?2, ?3)
             ON CONFLICT (likeness) DO UPDATE SET placed = 1 WHERE likenesses.issue_id = ?2 AND ?3 = 1",
            &[(&likeness.hash).into(), issue_id.into(), i64::from(likeness.is_placed).into()],
        )
    }
}
