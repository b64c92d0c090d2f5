//! Finding a monitor's observations that pass some filters, through the narrowest index there is.

use std::collections::BTreeSet;

use super::Tables;
use crate::error::Outcome;
use crate::filter::Filter;
use crate::observation::Observation;

/// Past this many kinds, reading the log in order is cheaper than asking the index for each.
const MAX_KINDS: u32 = 512;
/// About how many index entries are read at a time.
const BATCH: usize = 256;

/// The matches from some seq on, oldest first.
pub(crate) struct Search<'a> {
    tables: Tables<'a>,
    monitor: &'a str,
    filters: &'a [&'a Filter],
    index: Index<'a>,
    /// Whether every candidate is a match.
    is_exact: bool,
    /// Where the next batch begins; `None` after the last.
    from: Option<u64>,
    candidates: std::vec::IntoIter<u64>,
}

enum Index<'a> {
    Monitor,
    Kinds(Vec<i64>),
    Subjects(&'a BTreeSet<String>),
}

impl<'a> Search<'a> {
    pub(crate) fn new(
        tables: Tables<'a>,
        monitor: &'a str,
        filters: &'a [&'a Filter],
        from: u64,
    ) -> Outcome<Self> {
        let mut is_exact = filters.iter().all(|filter| filter.is_decided_by_kind());
        let subjects =
            filters.iter().filter_map(|filter| filter.list("subjects")).min_by_key(|list| list.len());
        let mut index = subjects.map_or(Index::Monitor, Index::Subjects);
        if subjects.is_none() && filters.iter().any(|filter| filter.selects_kinds()) {
            let tallies = tables.tallies(monitor, from, MAX_KINDS)?;
            if tallies.len() < MAX_KINDS as usize {
                let passing =
                    tallies.iter().filter(|it| filters.iter().all(|filter| filter.passes_kind(&it.kind)));
                index = Index::Kinds(passing.map(|tally| tally.id).collect());
            } else {
                is_exact = false;
            }
        }
        Ok(Self {
            tables,
            monitor,
            filters,
            index,
            is_exact,
            from: Some(from),
            candidates: Vec::new().into_iter(),
        })
    }

    pub(crate) fn next_match(&mut self) -> Outcome<Option<Observation>> {
        while let Some(seq) = self.next_candidate()? {
            let found = self.tables.observation_from(seq)?;
            if let Some(found) = found.filter(|it| self.filters.iter().all(|filter| filter.passes(it))) {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    pub(crate) fn count_up_to(mut self, limit: usize) -> Outcome<usize> {
        for count in 0..limit {
            let found =
                if self.is_exact { self.next_candidate()?.is_some() } else { self.next_match()?.is_some() };
            if !found {
                return Ok(count);
            }
        }
        Ok(limit)
    }

    fn next_candidate(&mut self) -> Outcome<Option<u64>> {
        if let (0, Some(from)) = (self.candidates.len(), self.from) {
            self.read_batch(from)?;
        }
        Ok(self.candidates.next())
    }

    // `LIMIT +?`: with a bare parameter there, SQLite plans the statement anew at each use.
    fn read_batch(&mut self, from: u64) -> Outcome<()> {
        let (tables, monitor) = (self.tables, self.monitor);
        let share = |keys: usize| (BATCH / keys.max(1)).max(16);
        let seq = |row: &rusqlite::Row| row.get(0);
        let (each, runs): (usize, Outcome<Vec<Vec<u64>>>) = match &self.index {
            Index::Monitor => {
                let sql = "SELECT seq FROM observations INDEXED BY observations_by_monitor
                           WHERE monitor = ? AND seq >= ? ORDER BY seq LIMIT +?";
                (BATCH, tables.all(sql, (monitor, from, BATCH), seq).map(|run| vec![run]))
            }
            Index::Kinds(kinds) => {
                let sql = "SELECT seq FROM observations INDEXED BY observations_by_kind
                           WHERE kind = ? AND seq >= ? ORDER BY seq LIMIT +?";
                let each = share(kinds.len());
                (each, kinds.iter().map(|kind| tables.all(sql, (kind, from, each), seq)).collect())
            }
            Index::Subjects(subjects) => {
                let sql = "SELECT seq FROM observations INDEXED BY observations_by_subject
                           WHERE monitor = ? AND subject = ? AND seq >= ? ORDER BY seq LIMIT +?";
                let each = share(subjects.len());
                (each, subjects.iter().map(|it| tables.all(sql, (monitor, it, from, each), seq)).collect())
            }
        };
        let runs = runs?;
        // A full run may go on, so the merge is complete only as far as the earliest end of one.
        let complete_through = runs.iter().filter_map(|run| run.get(each - 1)).min().copied();
        let mut merged = runs.concat();
        merged.retain(|seq| complete_through.is_none_or(|last| *seq <= last));
        merged.sort_unstable();
        self.candidates = merged.into_iter();
        self.from = complete_through.map(|last| last + 1);
        Ok(())
    }
}
