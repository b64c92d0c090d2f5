//! The screen. Text from a process is made printable on its way in.

use ansi_to_tui::IntoText;
use monitor_engine::Progress;
use monitor_model::{Confidence, Investigation, Overview, bytes_text, printable};
use monitor_report::services::HEADERS;
use monitor_report::terminal::Terminal;
use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Color, Style};
use ratatui::text::{Line, Text};
use ratatui::widgets::{self, Block, Borders, LineGauge, Paragraph, Table, TableState, Wrap};

use crate::state::{Mode, Order, Row, State};
use crate::theme::Theme;

const KEYS: &str = "enter investigate  r report  t tree  / filter  s sort  x kill  q quit";
const WIDEST_REPORT: u16 = 120;
const DETAIL_LINES: u16 = 5;

/// What does not change while the view is open.
pub(crate) struct Look {
    theme: Theme,
    layout: &'static str,
    server: Option<String>,
}

impl Look {
    pub(crate) fn of(theme: &str, layout: &'static str, server: Option<&str>) -> Self {
        Self { theme: Theme::named(theme), layout, server: server.map(String::from) }
    }
}

fn line(text: &str, style: Style) -> Line<'static> {
    Line::styled(printable(text).into_owned(), style)
}

pub(crate) fn screen(frame: &mut Frame<'_>, state: &mut State, look: &Look, progress: &Progress) {
    let (theme, whole) = (&look.theme, frame.area());
    frame.render_widget(Block::new().style(theme.plain), whole);
    let footer = footer(state, theme, progress);
    // A word that does not fit goes to the next line, so a long text needs one to spare.
    let lines = footer.width().div_ceil(whole.width.max(1).into()) as u16;
    let [body, bottom] = Layout::vertical([Fill(1), Length(lines + u16::from(lines > 1))]).areas(whole);
    frame.render_widget(Paragraph::new(footer).wrap(Wrap { trim: false }), bottom);
    if let (Mode::Report { scroll }, Some(run)) = (&mut state.mode, &state.report) {
        return report(frame, body, run, scroll, theme);
    }
    let heights = match look.layout {
        "dashboard" => [1, 1, DETAIL_LINES],
        "vertical" => [1, 0, body.height / 3],
        "horizontal" => [1, 0, 0],
        _ => [0; 3],
    };
    let [title, meters, below] = heights.map(Length);
    let [title, meters, mut list, below] = Layout::vertical([title, meters, Fill(1), below]).areas(body);
    let mut pane = (below, Borders::TOP);
    if look.layout == "horizontal" {
        let [left, right] = Layout::horizontal([Fill(2), Fill(1)]).areas(list);
        (list, pane) = (left, (right, Borders::LEFT));
    }
    let rows = state.rows();
    let selected = state.selected(&rows);
    frame.render_widget(heading(state, look), title);
    gauges(frame, meters, &state.overview, theme);
    table(frame, list, &rows, selected, theme);
    let block = Block::new().borders(pane.1).border_style(theme.dim);
    let detail = selected.map(|place| detail(rows[place], theme)).unwrap_or_default();
    frame.render_widget(Paragraph::new(detail).wrap(Wrap { trim: false }).block(block), pane.0);
}

fn heading(state: &State, look: &Look) -> Line<'static> {
    let Overview { hostname, services, .. } = &state.overview;
    let sick = services.iter().filter(|service| service.symptom.is_fault()).count();
    let order = match state.order {
        Order::Sickest => "the sickest first",
        Order::Cpu => "by CPU",
        Order::Memory => "by memory",
        Order::Name => "by name",
    };
    let filter = if state.filter.is_empty() { String::new() } else { format!(" · only {:?}", state.filter) };
    let host = look.server.as_ref().unwrap_or(hostname);
    line(
        &format!("{host} · {sick} of {} services with a symptom · {order}{filter}", services.len()),
        look.theme.accent,
    )
}

fn gauges(frame: &mut Frame<'_>, area: Rect, overview: &Overview, theme: &Theme) {
    let (busy, cores) =
        (overview.services.iter().map(|it| it.cpu_percent / 100.0).sum::<f64>(), overview.cores);
    let cpu = (format!("CPU {:.1} of {cores} cores", busy.abs()), busy / cores.max(1) as f64);
    let memory = overview.memory_used.zip(overview.memory_total).map(|(used, total)| {
        let (used, total) = (used as f64, total.max(1) as f64);
        (format!("Memory {} of {}", bytes_text(used), bytes_text(total)), used / total)
    });
    let halves: [Rect; 2] = Layout::horizontal([Fill(1); 2]).spacing(2).areas(area);
    for ((label, share), half) in [cpu].into_iter().chain(memory).zip(halves) {
        let gauge = LineGauge::default().label(label).ratio(share.clamp(0.0, 1.0)).filled_symbol("━");
        frame.render_widget(gauge.filled_style(theme.accent).unfilled_style(theme.dim), half);
    }
}

fn style_of(row: Row<'_>, theme: &Theme) -> Style {
    match row.process.map_or(row.service.symptom, |process| process.symptom).is_fault() {
        true if row.service.confidence > Confidence::Low => theme.sick,
        true => theme.unsure,
        false => theme.plain,
    }
}

fn table(frame: &mut Frame<'_>, area: Rect, rows: &[Row<'_>], selected: Option<usize>, theme: &Theme) {
    let aligned = |cells: [&str; 7]| {
        let cells = cells.into_iter().map(|text| line(text, Style::new()));
        let is_number = [true, false, false, true, true, false, false];
        widgets::Row::new(
            cells.zip(is_number).map(|(cell, is_number)| if is_number { cell.right_aligned() } else { cell }),
        )
    };
    let cells = Vec::from_iter(rows.iter().map(|row| row.cells()));
    let widest = |column: usize| {
        cells
            .iter()
            .map(|row| line(&row[column], Style::new()).width())
            .fold(HEADERS[column].len(), usize::max) as u16
    };
    let widths = [
        Length(7),
        Fill(1),
        Length(widest(2)),
        Length(5),
        Length(9),
        Length(widest(5)),
        Length(widest(6).min(area.width / 5)),
    ];
    let body = cells
        .iter()
        .zip(rows)
        .map(|(cells, row)| aligned(cells.each_ref().map(String::as_str)).style(style_of(*row, theme)));
    let table = Table::new(body, widths).header(aligned(HEADERS).style(theme.dim)).column_spacing(2);
    let table = table.row_highlight_style(Style::new().reversed());
    frame.render_stateful_widget(table, area, &mut TableState::new().with_selected(selected));
}

fn detail(row: Row<'_>, theme: &Theme) -> Text<'static> {
    let service = row.service;
    let user = service.processes.first().and_then(|first| first.row.user.as_ref());
    let user = user.map(|user| format!("user {user}"));
    let ports = service.ports.iter().map(|port| format!(":{port}"));
    let names = [&*service.name].into_iter().chain(service.deployment.names()).map(String::from);
    let summary = format!("{} ({} confidence)", service.summary, service.confidence.as_str());
    Text::from(vec![
        line(&Vec::from_iter(names.chain(user).chain(ports)).join(" · "), theme.accent),
        line(&summary, style_of(Row { process: None, ..row }, theme)),
    ])
}

fn report(frame: &mut Frame<'_>, area: Rect, run: &Investigation, scroll: &mut u16, theme: &Theme) {
    let terminal = Terminal { width: area.width.min(WIDEST_REPORT).into(), now: jiff::ZonedDateTime::now() };
    let mut text = terminal.investigation(run).into_text().unwrap_or_default();
    for span in text.lines.iter_mut().flat_map(|line| &mut line.spans) {
        let themed = match span.style.fg {
            Some(Color::Red) => theme.sick,
            Some(Color::Yellow) => theme.unsure,
            Some(Color::Cyan | Color::Green) => theme.accent,
            _ => theme.plain,
        };
        (span.style.fg, span.style.bg) = (themed.fg, themed.bg);
    }
    *scroll = (*scroll).min((text.height() as u16).saturating_sub(area.height));
    frame.render_widget(Paragraph::new(text).scroll((*scroll, 0)), area);
}

fn footer(state: &State, theme: &Theme, progress: &Progress) -> Line<'static> {
    match (&state.mode, &state.investigating, &state.failure) {
        (Mode::Filter, ..) => line(&format!("/{}▏", state.filter), theme.accent),
        (Mode::ConfirmKill { name, force, .. }, ..) => {
            let signal = if *force { "SIGKILL" } else { "SIGTERM" };
            line(&format!("Send {signal} to {name}? y does; any other key does not."), theme.sick)
        }
        _ if !state.message.is_empty() => line(&state.message, theme.unsure),
        (Mode::Report { .. }, ..) => line("↑↓ scroll  esc back", theme.dim),
        (_, Some(name), _) => {
            let doing = progress.now().map(|(elapsed, _, why)| format!(" {} s · {why}", elapsed.as_secs()));
            line(&format!("Investigating {name}…{} (esc ends it)", doing.unwrap_or_default()), theme.accent)
        }
        (_, _, Some(failure)) => line(&format!("Not up to date: {failure}"), theme.sick),
        _ => line(KEYS, theme.dim),
    }
}
