//! The log: appending, reading one entry, and compaction.

use monitor_model::mask_json;
use rusqlite::Row;

use super::Tables;
use crate::error::Outcome;
use crate::observation::{Kind, Observation};
use crate::time::Millis;
use crate::{Bookmark, ISSUES};

/// A kind, and how much of the retained log has it.
pub(crate) struct Tally {
    pub(super) id: i64,
    pub(crate) kind: Kind,
    pub(crate) retained: u64,
    pub(crate) last_seq: u64,
}

fn kind(row: &Row) -> rusqlite::Result<Kind> {
    Ok(Kind {
        monitor: row.get(0)?,
        type_name: row.get(1)?,
        actor: row.get(2)?,
        tier: row.get(3)?,
        origin: row.get(4)?,
        verification: row.get(5)?,
        horizon: row.get(6)?,
    })
}

impl Tables<'_> {
    /// The highest seq of any monitor.
    pub(crate) fn head(self) -> Outcome<u64> {
        self.value("SELECT head FROM log", [])
    }

    pub(crate) fn floor(self) -> Outcome<u64> {
        self.value("SELECT iif(head = 0, 0, compacted_through + 1) FROM log", [])
    }

    pub(crate) fn append(
        self,
        kind: Kind,
        subject: Option<&str>,
        time: Millis,
        data: String,
    ) -> Outcome<Observation> {
        let seq: u64 = self.value("UPDATE log SET head = head + 1 RETURNING head", [])?;
        let Kind { monitor, type_name, actor, tier, origin, verification, horizon } = &kind;
        let kind_id: i64 = self.value(
            "INSERT INTO kinds VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?6, ?7, 1, ?8)
             ON CONFLICT DO UPDATE SET retained = retained + 1, last_seq = ?8 RETURNING id",
            (monitor, type_name, actor, tier, origin, verification, horizon, seq),
        )?;
        let row = (seq, monitor, kind_id, subject, time, &data);
        self.run("INSERT INTO observations VALUES (?, ?, ?, ?, ?, ?)", row)?;
        self.run("UPDATE monitors SET head = ? WHERE id = ?", (seq, monitor))?;
        Ok(Observation { seq, kind, subject: subject.map(str::to_owned), time, data })
    }

    /// The first retained observation of any monitor from `seq` on.
    pub(crate) fn observation_from(self, seq: u64) -> Outcome<Option<Observation>> {
        let sql =
            "SELECT kinds.monitor, type, actor, tier, origin, verification, horizon, seq, subject, time, data
                   FROM observations CROSS JOIN kinds ON kinds.id = kind WHERE seq >= ? ORDER BY seq";
        self.first(sql, [seq], |row| {
            let (kind, seq, subject, time, data): (_, _, _, _, String) =
                (kind(row)?, row.get(7)?, row.get(8)?, row.get(9)?, row.get(10)?);
            // An earlier monitor may have published a secret. What clients publish is theirs.
            let data = if kind.monitor == ISSUES { mask_json(&data).into_owned() } else { data };
            Ok(Observation { seq, kind, subject, time, data })
        })
    }

    /// The kinds that a monitor has from `seq` on, at most `limit` of them.
    pub(crate) fn tallies(self, monitor: &str, seq: u64, limit: u32) -> Outcome<Vec<Tally>> {
        let sql = "SELECT monitor, type, actor, tier, origin, verification, horizon, id, retained, last_seq
                   FROM kinds WHERE monitor = ? AND last_seq >= ? LIMIT +?";
        self.all(sql, (monitor, seq, limit), |row| {
            Ok(Tally { kind: kind(row)?, id: row.get(7)?, retained: row.get(8)?, last_seq: row.get(9)? })
        })
    }

    /// It hops from type to type, since one type can have any number of actors.
    pub(crate) fn logged_types(self, monitor: &str) -> Outcome<Vec<String>> {
        let sql = "SELECT min(type) FROM kinds WHERE monitor = ? AND type > ?";
        let mut types = Vec::new();
        while let Some(next) = self.value(sql, [monitor, types.last().map_or("", String::as_str)])? {
            types.push(next);
        }
        Ok(types)
    }

    pub(crate) fn save_subject(self, monitor: &str, subject: &str) -> Outcome<()> {
        self.run("INSERT OR IGNORE INTO subjects VALUES (?, ?)", [monitor, subject]).map(drop)
    }

    pub(crate) fn has_subject(self, monitor: &str, subject: &str) -> Outcome<bool> {
        self.value("SELECT count(*) FROM subjects WHERE monitor = ? AND subject = ?", [monitor, subject])
    }

    pub(crate) fn save_dedupe_key(self, monitor: &str, key: &str, seq: u64) -> Outcome<()> {
        self.run("INSERT INTO dedupe_keys VALUES (?, ?, ?)", (monitor, key, seq)).map(drop)
    }

    pub(crate) fn seq_of_dedupe_key(self, monitor: &str, key: &str) -> Outcome<Option<u64>> {
        self.first("SELECT seq FROM dedupe_keys WHERE monitor = ? AND key = ?", [monitor, key], |row| {
            row.get(0)
        })
    }

    pub(crate) fn save_bookmark(self, it: &Bookmark) -> Outcome<()> {
        self.run("REPLACE INTO bookmarks VALUES (?, ?, ?)", (&it.source, it.cursor, &it.key)).map(drop)
    }

    pub(crate) fn bookmark(self, source: &str) -> Outcome<Option<Bookmark>> {
        self.first("SELECT cursor, key FROM bookmarks WHERE source = ?", [source], |row| {
            Ok(Bookmark { source: source.to_owned(), cursor: row.get(0)?, key: row.get(1)? })
        })
    }

    /// Deletes a subject's observations, or those of one occurrence. Their seqs stay used.
    pub(crate) fn forget(self, monitor: &str, subject: &str, occurrence: Option<&str>) -> Outcome<()> {
        let sql = "DELETE FROM observations
               WHERE monitor = ?1 AND subject = ?2 AND (?3 IS NULL OR data ->> 'occurrence_id' = ?3) RETURNING kind";
        for kind in self.all(sql, (monitor, subject, occurrence), |row| row.get::<_, i64>(0))? {
            self.run(
                "UPDATE kinds SET retained = retained - 1,
                 last_seq = (SELECT coalesce(max(seq), 0) FROM observations WHERE kind = ?1) WHERE id = ?1",
                [kind],
            )?;
            self.run("DELETE FROM kinds WHERE id = ? AND retained = 0", [kind])?;
        }
        if occurrence.is_none() {
            self.run("DELETE FROM subjects WHERE monitor = ? AND subject = ?", [monitor, subject])?;
            self.delete_lease(subject)?;
        }
        Ok(())
    }

    /// Drops every observation up to and including `seq`, and returns how many there were.
    pub(crate) fn drop_through(self, seq: u64) -> Outcome<usize> {
        let sql = "SELECT kind, monitor, count(*), max(seq) FROM observations NOT INDEXED WHERE seq <= ? GROUP BY 1";
        let dropped: Vec<(i64, String, u64, u64)> = self.all(sql, [seq], |row| row.try_into())?;
        for (kind, monitor, count, last) in dropped {
            self.run("UPDATE kinds SET retained = retained - ? WHERE id = ?", (count, kind))?;
            self.run("DELETE FROM kinds WHERE id = ? AND retained = 0", [kind])?;
            self.run(
                "UPDATE monitors SET dropped_through = max(dropped_through, ?) WHERE id = ?",
                (last, monitor),
            )?;
        }
        self.run("UPDATE log SET compacted_through = max(compacted_through, ?)", [seq])?;
        self.run("DELETE FROM observations WHERE seq <= ?", [seq])
    }
}
