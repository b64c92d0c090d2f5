//! Columns that share a width.

use anstyle::Style;
use monitor_model::Service;

use super::Terminal;
use super::page::{BAD, DIM, PLAIN, Page, fit, fit_path, width_of};
use crate::services::{HEADERS, cells};

const GAP: usize = 2;
/// A column gives up room down to this, before those that should keep theirs are asked.
const NARROW: usize = 8;

/// A table's column: its header, its alignment, and how it gives way.
#[derive(Clone, Copy, Debug)]
pub struct Column<'a> {
    header: &'a str,
    layout: Layout,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Layout {
    Left,
    Path,
    Whole,
    Right,
}

impl<'a> Column<'a> {
    /// Text, which loses its end when room is short.
    pub const fn left(header: &'a str) -> Self {
        Self { header, layout: Layout::Left }
    }

    /// Paths, which lose their start.
    pub const fn path(header: &'a str) -> Self {
        Self { header, layout: Layout::Path }
    }

    /// Ids and other text that is of no use when cut. It gives way last.
    pub const fn whole(header: &'a str) -> Self {
        Self { header, layout: Layout::Whole }
    }

    /// Numbers, aligned right. They give way last.
    pub const fn right(header: &'a str) -> Self {
        Self { header, layout: Layout::Right }
    }
}

impl Terminal {
    /// A table that fits the width. Cells are plain text; missing ones are empty.
    pub fn table(&self, columns: &[Column<'_>], rows: &[Vec<String>]) -> String {
        let mut page = self.page();
        let grid = Grid::begin(&mut page, columns, rows);
        rows.iter().for_each(|row| grid.row(&mut page, row, &[]));
        page.finish()
    }

    /// The table of services, and what is wrong with those that are sick.
    pub fn services(&self, services: &[&Service]) -> String {
        use Layout::{Left, Right, Whole};
        let columns = HEADERS.into_iter().zip([Right, Left, Whole, Right, Right, Whole, Left]);
        let columns = Vec::from_iter(columns.map(|(header, layout)| Column { header, layout }));
        let (rows, mut page) = (Vec::from_iter(services.iter().map(|it| cells(it).to_vec())), self.page());
        let grid = Grid::begin(&mut page, &columns, &rows);
        for (row, service) in rows.iter().zip(services) {
            grid.row(&mut page, row, &[PLAIN, PLAIN, if service.symptom.is_fault() { BAD } else { DIM }]);
        }
        page.gap();
        for sick in services.iter().filter(|service| service.symptom.is_fault()) {
            page.field(&sick.pid.to_string(), PLAIN, &sick.summary);
        }
        page.finish()
    }
}

/// Columns whose widths are settled.
pub(super) struct Grid(Vec<(Layout, usize)>);

impl Grid {
    /// Settles the widths for `rows`, and writes the headers.
    pub(super) fn begin(page: &mut Page, columns: &[Column<'_>], rows: &[Vec<String>]) -> Self {
        let wanted = |(index, column): (usize, &Column<'_>)| {
            let cells = rows.iter().filter_map(|row| row.get(index)).map(|cell| width_of(cell));
            (column.layout, cells.fold(width_of(column.header), usize::max).min(page.width))
        };
        let mut grid: Vec<_> = columns.iter().enumerate().map(wanted).collect();
        let needed = grid.iter().map(|(_, width)| width + GAP).sum::<usize>();
        for _ in page.width + GAP..needed {
            let gives_way = |layout, width| matches!(layout, Layout::Left | Layout::Path) && width > NARROW;
            let widest = grid.iter_mut().max_by_key(|(layout, width)| (gives_way(*layout, *width), *width));
            widest.into_iter().for_each(|(_, width)| *width = width.saturating_sub(1));
        }
        let headers: Vec<_> = columns.iter().map(|column| column.header.to_owned()).collect();
        let grid = Self(grid);
        grid.row(page, &headers, &vec![DIM; headers.len()]);
        grid
    }

    pub(super) fn row(&self, page: &mut Page, cells: &[String], styles: &[Style]) {
        let mut spans = Vec::new();
        for (index, (&(layout, width), cell)) in self.0.iter().zip(cells).enumerate() {
            let text = if layout == Layout::Path { fit_path(cell, width) } else { fit(cell, width) };
            let spare = width.saturating_sub(width_of(&text));
            let (before, after) = if layout == Layout::Right { (spare, 0) } else { (0, spare) };
            spans.push((PLAIN, " ".repeat(before + if index == 0 { 0 } else { GAP })));
            spans.push((styles.get(index).copied().unwrap_or(PLAIN), text));
            spans.push((PLAIN, " ".repeat(after)));
        }
        page.line(&spans.iter().map(|(style, text)| (*style, text.as_str())).collect::<Vec<_>>());
    }
}
