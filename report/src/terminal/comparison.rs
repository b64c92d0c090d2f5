//! The view of two profiles.

use monitor_model::{Comparison, FunctionChange, Movement, Outcome};

use super::page::{BAD, BOLD, DIM, GOOD, PLACE, PLAIN, WARN, fit_place};
use super::table::Grid;
use super::{Column, Terminal};
use crate::wording;

const ROWS: usize = 20;

impl Terminal {
    /// What changed, and the functions by change.
    pub fn comparison(&self, comparison: &Comparison) -> String {
        let mut page = self.page();
        let style = match comparison.outcome {
            Outcome::Unchanged => BOLD,
            Outcome::Better => GOOD,
            Outcome::Worse => BAD,
            Outcome::Mixed => WARN.bold(),
        };
        page.line(&[(style, "● "), (style, &wording::outcome(comparison))]);
        page.paragraph(&[(PLAIN, "  ")], PLAIN, &comparison.summary);
        page.gap();
        for (label, side) in [("Before", &comparison.before), ("After", &comparison.after)] {
            let facts = wording::side(comparison, side);
            let (facts, name) = fit_place(&facts, &side.label, page.field_width() - 2);
            page.labelled(label, &[(PLACE, &name), (PLAIN, "  "), (PLAIN, &facts)]);
        }
        page.gap();
        let row = |change: &FunctionChange| {
            vec![
                format!("{:+.1}%", change.change),
                wording::movement(change).into(),
                comparison.cost_text(change.before),
                comparison.cost_text(change.after),
                change.func.clone(),
                wording::location(change.file.as_deref(), change.line).unwrap_or_default(),
            ]
        };
        let rows: Vec<_> = comparison.changes.iter().take(ROWS).map(row).collect();
        if !rows.is_empty() {
            let columns = [
                Column::right("CHANGE"),
                Column::whole(""),
                Column::right("BEFORE"),
                Column::right("AFTER"),
                Column::left("FUNCTION"),
                Column::path("WHERE"),
            ];
            let grid = Grid::begin(&mut page, &columns, &rows);
            for (change, row) in comparison.changes.iter().zip(&rows) {
                let styles = match change.movement {
                    Movement::Displaced => [DIM; 6],
                    Movement::Rose | Movement::Appeared => [BAD, BAD, PLAIN, PLAIN, BOLD, PLACE],
                    Movement::Fell | Movement::Vanished => [GOOD, GOOD, PLAIN, PLAIN, BOLD, PLACE],
                };
                grid.row(&mut page, row, &styles);
            }
        }
        if comparison.changes.len() > ROWS {
            page.line(&[(DIM, &format!("and {} more in --format json", comparison.changes.len() - ROWS))]);
        }
        page.gap();
        page.list("Note", &comparison.notes);
        page.gap();
        page.paragraph(&[], DIM, &wording::changes_legend(comparison));
        page.finish()
            + &comparison
                .by_total
                .iter()
                .map(|by_total| format!("\n{}", self.comparison(by_total)))
                .collect::<String>()
    }
}
