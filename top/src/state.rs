//! What is on the screen, and what each key does to it.

use std::cmp::Reverse;
use std::collections::HashSet;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use monitor_model::{Investigation, KillResult, Overview, ProcessKey, Service, ServiceProcess, mask};
use monitor_report::services::{cells, process_cells};

use crate::jobs::News;

const PAGE: isize = 10;
const LONGEST_FILTER: usize = 100;

/// What a key asks of the engine.
pub(crate) enum Wish {
    Quit,
    Investigate(ProcessKey),
    Stop,
    Kill { process: ProcessKey, force: bool },
}

/// What takes the keys.
pub(crate) enum Mode {
    List,
    Filter,
    /// The process is settled as the question is asked, however the rows move afterwards.
    ConfirmKill {
        process: ProcessKey,
        name: String,
        force: bool,
    },
    Report {
        scroll: u16,
    },
}

#[derive(Clone, Copy)]
pub(crate) enum Order {
    Sickest,
    Cpu,
    Memory,
    Name,
}

/// A service, or one of its processes.
#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    pub(crate) service: &'a Service,
    pub(crate) process: Option<&'a ServiceProcess>,
}

/// A service shares its key with its first process, so the flag says which is meant.
type RowId = (ProcessKey, bool);

impl Row<'_> {
    pub(crate) fn cells(self) -> [String; 7] {
        self.process.map_or_else(|| cells(self.service), |process| process_cells(self.service, process))
    }

    fn id(self) -> RowId {
        let (pid, started) =
            self.process.map_or((self.service.pid, self.service.started), |it| (it.row.pid, it.started));
        (ProcessKey { pid, started }, self.process.is_some())
    }

    /// For a service, the process that it goes by: ending only its wrapper would leave that running.
    fn namesake(self) -> Self {
        let Service { name, deployment, processes, .. } = self.service;
        let named = processes.iter().find(|it| (&it.row.name, &it.row.deployment) == (name, deployment));
        Self { process: self.process.or(named), ..self }
    }

    /// The very process that has its pid. A service may go by another's name.
    fn name(self) -> String {
        let row = self.process.or(self.service.processes.first()).map(|process| &process.row);
        row.map(|row| format!("{} (pid {})", row.deployment.program(&row.name), row.pid)).unwrap_or_default()
    }
}

pub(crate) struct State {
    pub(crate) overview: Overview,
    /// Why the overview is old.
    pub(crate) failure: Option<String>,
    pub(crate) mode: Mode,
    pub(crate) filter: String,
    pub(crate) order: Order,
    pub(crate) investigating: Option<String>,
    pub(crate) report: Option<Investigation>,
    pub(crate) message: String,
    /// It follows the top row until one is chosen.
    chosen: Option<RowId>,
    opened: HashSet<RowId>,
}

impl State {
    pub(crate) fn new(overview: Overview) -> Self {
        Self {
            overview,
            failure: None,
            mode: Mode::List,
            filter: String::new(),
            order: Order::Sickest,
            investigating: None,
            report: None,
            message: String::new(),
            chosen: None,
            opened: HashSet::new(),
        }
    }

    pub(crate) fn is_investigating(&self) -> bool {
        self.investigating.is_some()
    }

    pub(crate) fn rows(&self) -> Vec<Row<'_>> {
        let wanted = self.filter.to_lowercase();
        let passes = |service: &&Service| {
            let own = service.processes.iter().flat_map(|it| process_cells(service, it).into_iter().take(2));
            let ports = service.ports.iter().map(|port| format!(":{port}"));
            cells(service)
                .into_iter()
                .chain(own)
                .chain(ports)
                .any(|text| text.to_lowercase().contains(&wanted))
        };
        let mut services = Vec::from_iter(self.overview.services.iter().filter(passes));
        match self.order {
            Order::Sickest => {}
            Order::Cpu => services.sort_by(|a, b| b.cpu_percent.total_cmp(&a.cpu_percent)),
            Order::Memory => services.sort_by_key(|service| Reverse(service.memory)),
            Order::Name => {
                services.sort_by_cached_key(|it| (it.deployment.program(&it.name).to_lowercase(), it.pid))
            }
        }
        let rows = services.into_iter().flat_map(|service| {
            let row = Row { service, process: None };
            let shown = if self.opened.contains(&row.id()) { &service.processes[..] } else { &[] };
            [row].into_iter().chain(shown.iter().map(move |process| Row { service, process: Some(process) }))
        });
        rows.collect()
    }

    /// The place of the selected row. There is none once the chosen one is gone, so that no key hits another.
    pub(crate) fn selected(&self, rows: &[Row<'_>]) -> Option<usize> {
        rows.iter().position(|row| self.chosen.is_none_or(|chosen| row.id() == chosen))
    }

    pub(crate) fn learn(&mut self, news: News) {
        match news {
            News::Overview(Ok(overview)) => (self.overview, self.failure) = (overview, None),
            News::Overview(Err(error)) => self.failure = Some(mask(&error.to_string()).into()),
            News::Report(Ok(report)) => {
                (self.report, self.investigating) = (Some(*report), None);
                match self.mode {
                    Mode::List | Mode::Report { .. } => self.mode = Mode::Report { scroll: 0 },
                    _ => self.message = "The report is ready: r shows it.".into(),
                }
            }
            News::Report(Err(error)) => {
                (self.message, self.investigating) = (mask(&error.to_string()).into(), None)
            }
            News::Killed(Err(error)) => self.message = mask(&error.to_string()).into(),
            News::Killed(Ok(report)) if report.refused => {
                self.message =
                    format!("Refused, and nothing was signalled: {}", report.safety_warnings.join("; "));
            }
            News::Killed(Ok(report)) => {
                let said = |result: &KillResult| format!("{} {}", result.pid, result.describe());
                self.message = report.results.iter().map(said).collect();
            }
        }
    }

    pub(crate) fn press(&mut self, key: KeyEvent) -> Option<Wish> {
        self.message.clear();
        if key.modifiers.contains(KeyModifiers::CONTROL) {
            return (key.code == KeyCode::Char('c')).then_some(Wish::Quit);
        }
        let step = match key.code {
            KeyCode::Down | KeyCode::Char('j') => 1,
            KeyCode::Up | KeyCode::Char('k') => -1,
            KeyCode::PageDown => PAGE,
            KeyCode::PageUp => -PAGE,
            _ => 0,
        };
        match (&mut self.mode, key.code) {
            (Mode::Filter, KeyCode::Char(letter)) if self.filter.len() < LONGEST_FILTER => {
                self.filter.push(letter)
            }
            (Mode::Filter, KeyCode::Backspace) => drop(self.filter.pop()),
            (Mode::Filter, KeyCode::Esc) => (self.mode, self.filter) = (Mode::List, String::new()),
            (Mode::Filter, KeyCode::Enter | KeyCode::Down | KeyCode::Up) => self.mode = Mode::List,
            (Mode::Filter, _) => {}
            (Mode::ConfirmKill { process, force, .. }, code) => {
                let wish = Wish::Kill { process: *process, force: *force };
                self.mode = Mode::List;
                return (code == KeyCode::Char('y')).then_some(wish);
            }
            (Mode::Report { .. }, KeyCode::Esc | KeyCode::Char('q' | 'r')) => self.mode = Mode::List,
            (Mode::Report { scroll }, _) => *scroll = scroll.saturating_add_signed(step as i16),
            (Mode::List, _) if step != 0 => {
                let rows = self.rows();
                let place = self.selected(&rows).map_or(0, |place| place.saturating_add_signed(step));
                self.chosen = rows.get(place).or(rows.last()).map(|row| row.id());
            }
            (Mode::List, code) => return self.press_in_list(code),
        }
        None
    }

    fn press_in_list(&mut self, code: KeyCode) -> Option<Wish> {
        let rows = self.rows();
        let row = self.selected(&rows).map(|place| rows[place]);
        let victim = row.map(|row| (row.namesake().id().0, row.namesake().name()));
        let row = row.map(|row| (row.id(), Row { process: None, ..row }.id(), row.name()));
        match (code, row) {
            (KeyCode::Char('q'), _) => return Some(Wish::Quit),
            (KeyCode::Esc, _) if self.is_investigating() => return Some(Wish::Stop),
            (KeyCode::Esc, _) => (self.filter, self.chosen) = (String::new(), None),
            (KeyCode::Char('/'), _) => {
                (self.mode, self.filter, self.chosen) = (Mode::Filter, String::new(), None)
            }
            (KeyCode::Char('s'), _) => {
                self.order = match self.order {
                    Order::Sickest => Order::Cpu,
                    Order::Cpu => Order::Memory,
                    Order::Memory => Order::Name,
                    Order::Name => Order::Sickest,
                }
            }
            (KeyCode::Char('r'), _) if self.report.is_some() => self.mode = Mode::Report { scroll: 0 },
            (KeyCode::Char('r'), _) => self.message = "There is no report yet: Enter investigates.".into(),
            (KeyCode::Char('t' | ' '), Some((_, service, _))) => {
                self.chosen = Some(service);
                if !self.opened.remove(&service) {
                    self.opened.insert(service);
                }
            }
            (KeyCode::Enter | KeyCode::Char('i'), Some((id, _, name))) if !self.is_investigating() => {
                (self.chosen, self.investigating) = (Some(id), Some(name));
                return Some(Wish::Investigate(id.0));
            }
            (KeyCode::Char(letter @ ('x' | 'X')), Some((id, ..))) => {
                let (process, name) = victim?;
                (self.chosen, self.mode) =
                    (Some(id), Mode::ConfirmKill { process, name, force: letter == 'X' });
            }
            _ => {}
        }
        None
    }
}
