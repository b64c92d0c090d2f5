//! What calls of some functions return, and from where, by hardware breakpoints. No code of the target is changed.
//!
//! A thread has only four. So the functions' entries are watched first, to learn where they return to, and those
//! places then take turns.

use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use monitor_host::Process;
use monitor_model::{Code, Limitation, Window};

use super::event::Event;
use super::record::Sample;
use super::session::Session;
use crate::binary::u64_at;
use crate::recorder::Recorder;
use crate::registers::{ARGUMENTS, LINK};

const BREAKPOINTS: usize = 4;
/// So many hits may come at once.
const BURST: f64 = 1000.0;
const SEARCH_TIME: Duration = Duration::from_millis(600);
/// A function that is seldom called is sought this many times.
const SEARCHES: usize = 5;
const TURN: Duration = Duration::from_millis(250);
const LOOK: Duration = Duration::from_millis(3);
const MOST_SITES: usize = 24;

/// A place that one of the functions returns to.
#[derive(Clone, Debug, Default)]
pub(super) struct Site {
    address: u64,
    pub(super) function: &'static str,
    /// How far above the stack pointer its first argument points, after the return.
    pub(super) argument_at: u64,
    calls: f64,
    /// The sum of what its calls asked for.
    amount: f64,
    /// How long it has had a breakpoint.
    pub(super) watched: Duration,
}

impl Site {
    pub(super) fn mean_amount(&self) -> f64 {
        self.amount / self.calls
    }
}

/// A function by its name, and how much a call asks for by its first two arguments.
pub(super) type Function = (&'static str, fn([u64; 2]) -> f64);

pub(super) enum Hit<'a> {
    Returned {
        site: usize,
        of: &'a Site,
        sample: &'a Sample<'a>,
    },
    /// One of the functions that are always watched was called with this argument.
    Released(u64),
}

pub(super) struct Calls {
    pub(super) session: Session,
    pub(super) sites: Vec<Site>,
    /// The breakpoints that take turns, and their addresses.
    set: (Vec<u64>, Vec<Vec<OwnedFd>>),
    most_hits_a_second: f64,
    releases: Vec<(u64, Vec<OwnedFd>)>,
    next_site: usize,
    /// The hits that the budget still allows, and when that was worked out.
    allowance: (f64, Instant),
}

impl Calls {
    pub(super) fn find(
        process: &Process,
        functions: &[Function],
        most_hits_a_second: f64,
        patience: &Window,
    ) -> Result<Self, Limitation> {
        let mut calls = Self {
            session: Session::idle(process, Event::Execute(Self::find as *const () as u64), 1)?,
            sites: Vec::new(),
            set: Default::default(),
            most_hits_a_second,
            releases: Vec::new(),
            next_site: 0,
            allowance: (BURST, Instant::now()),
        };
        let entries = functions
            .iter()
            .filter_map(|function| Some((calls.session.recorder.space.function(function.0)?.0, *function)));
        let (entries, mut sites) = (entries.collect::<HashMap<_, _>>(), HashMap::<u64, Site>::default());
        let addresses: Vec<u64> = entries.keys().copied().collect();
        for _ in 0..SEARCHES {
            for group in addresses.chunks(BREAKPOINTS) {
                calls.watch(group, false, &patience.dependant(SEARCH_TIME), |_, sample| {
                    let registers = sample.registers;
                    let address = LINK.map(|link| registers.get(link)).or_else(|| u64_at(sample.stack, 0));
                    if let Some((address, (function, amount))) = address.zip(entries.get(&registers.pc())) {
                        let arguments = ARGUMENTS.map(|number| registers.get(number));
                        let returned_sp = registers.sp().wrapping_add(if LINK.is_some() { 0 } else { 8 });
                        let argument_at = arguments[0].wrapping_sub(returned_sp);
                        let site = sites.entry(address).or_insert(Site {
                            address,
                            function,
                            argument_at,
                            ..Site::default()
                        });
                        site.calls += 1.0;
                        site.amount += amount(arguments);
                    }
                })?;
            }
            if !sites.is_empty() {
                break;
            }
        }
        calls.sites = sites.into_values().collect();
        calls.sites.sort_by(|a, b| b.amount.total_cmp(&a.amount));
        calls.sites.truncate(MOST_SITES);
        let none = || {
            Limitation::new(
                Code::TargetIdle,
                format!("it did not call {} or the like", functions.first().map_or("open", |it| it.0)),
                "none is known",
            )
        };
        Some(calls).filter(|calls| !calls.sites.is_empty()).ok_or_else(none)
    }

    /// Watches the entry of a function from now on.
    pub(super) fn release_by(&mut self, name: &str) -> Result<(), Limitation> {
        let missing =
            || Limitation::new(Code::MissingSymbols, format!("its {name} was not found"), "none is known");
        let (address, _) = self.session.recorder.space.function(name).ok_or_else(missing)?;
        self.releases.push((address, self.session.set(Event::Execute(address))?));
        Ok(())
    }

    /// Fails, with every breakpoint gone, once they would cost the target too much.
    fn watch(
        &mut self,
        addresses: &[u64],
        stay: bool,
        by: &Window,
        mut each: impl FnMut(&mut Recorder, &Sample<'_>),
    ) -> Result<(), Limitation> {
        if self.set.0 != addresses {
            let set = addresses.iter().map(|it| self.session.set(Event::Execute(*it)));
            self.set = (addresses.into(), set.collect::<Result<_, _>>()?);
        }
        loop {
            let is_last = !by.is_open();
            if !is_last {
                self.session.wait(&by.dependant(LOOK));
            } else if !stay {
                self.set = Default::default();
            }
            let (mut hits, lost) = (0.0, self.session.recorder.lost_samples);
            self.session.drain_raw(|recorder, sample| {
                hits += 1.0;
                each(recorder, sample);
            });
            let (left, since) = std::mem::replace(&mut self.allowance, (0.0, Instant::now()));
            self.allowance.0 =
                (left + self.most_hits_a_second * since.elapsed().as_secs_f64()).min(BURST) - hits;
            // A release that was lost would leave its memory looking kept.
            if self.allowance.0 < 0.0 || self.session.recorder.lost_samples > lost {
                (self.releases, self.set) = Default::default();
                let message = format!(
                    "its calls come too fast to follow: the budget is {} a second",
                    self.most_hits_a_second
                );
                return Err(Limitation::new(
                    Code::OverBudget,
                    message,
                    "try it on an instance with less load",
                ));
            }
            if is_last {
                return Ok(());
            }
        }
    }

    pub(super) fn take_turns(&self) -> bool {
        self.sites.len() + self.releases.len() > BREAKPOINTS
    }

    /// Gives the sites their turns until `by` ends.
    pub(super) fn follow(
        &mut self,
        by: &Window,
        mut each: impl FnMut(&mut Recorder, Hit<'_>),
    ) -> Result<(), Limitation> {
        let releases: Vec<u64> = self.releases.iter().map(|(address, _)| *address).collect();
        let at_once = (BREAKPOINTS - releases.len()).min(self.sites.len());
        while by.is_open() {
            let turn: Vec<usize> =
                (0..at_once).map(|offset| (self.next_site + offset) % self.sites.len()).collect();
            let (addresses, window) = (
                turn.iter().map(|site| self.sites[*site].address).collect::<Vec<_>>(),
                by.dependant(TURN.min(by.remaining())),
            );
            self.next_site += at_once;
            let sites = self.sites.clone();
            self.watch(&addresses, !self.take_turns(), &window, |recorder, sample| {
                let pc = sample.registers.pc();
                if releases.contains(&pc) {
                    each(recorder, Hit::Released(sample.registers.get(ARGUMENTS[0])));
                } else if let Some(place) = addresses.iter().position(|address| *address == pc) {
                    each(recorder, Hit::Returned { site: turn[place], of: &sites[turn[place]], sample });
                }
            })?;
            turn.iter().for_each(|site| self.sites[*site].watched += window.elapsed());
        }
        Ok(())
    }
}
