//! The open feed, and the one entry point that every transport shares.

use std::path::Path;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::clock::Reading;
use crate::error::Outcome;
use crate::notes::Notes;
use crate::params::Params;
use crate::protocol::{Caller, Method, Note, Pull, Request, Settings, Standing};
use crate::reply::NOT_FOUND;
use crate::store::{Store, Survives, Tables};
use crate::wakeups::Wakeups;
use crate::{Cancel, Error, Reply};

/// Compaction lets other writers in after this many observations.
const COMPACTION_STEP: u64 = 10_000;

/// A feed store. Clones share it, and any number of threads and processes can use one file at once.
#[derive(Clone)]
pub struct Feed {
    pub(crate) store: Arc<Store>,
    notes: Arc<Notes>,
    pub(crate) wakeups: Arc<Wakeups>,
    pub(crate) settings: Arc<Settings>,
}

/// What was appended after some seq.
#[derive(Debug, Clone, PartialEq)]
pub struct Appended {
    /// The highest seq now: wait after this one next.
    pub head: u64,
    /// The monitors that grew. A new monitor is among them, since its creation is logged.
    pub monitors: Vec<String>,
}

/// How far a call got without waiting.
pub(crate) enum Step {
    Done(Reply),
    Waiting(Box<Pull>),
}

impl Feed {
    /// Opens the store at `path`, and creates it with mode 0600 if need be. A leading `~` is expanded.
    pub fn open(path: &Path) -> Result<Self, Error> {
        Self::new(Store::open(path)?)
    }

    /// Opens the store if there is one, and creates nothing.
    pub fn open_existing(path: &Path) -> Result<Option<Self>, Error> {
        Store::open_existing(path)?.map(Self::new).transpose()
    }

    fn new(store: Store) -> Result<Self, Error> {
        let store = Arc::new(store);
        let wakeups = Arc::new(Wakeups::start(Arc::clone(&store)).map_err(Error::System)?);
        Ok(Self { store, notes: Arc::default(), wakeups, settings: Arc::default() })
    }

    /// Calls a method by its JSON-RPC name, such as `feeds/pull`. The token is `bearer`, else
    /// `params._meta["ai.mentu/bearer"]`, else `params.bearer`. A store that fails answers 503.
    pub fn call(&self, method: &str, params: Value, bearer: Option<&str>) -> Reply {
        let caller = Caller { bearer: bearer.map(str::to_owned), standing: Standing::Stranger };
        self.call_as(caller, method, params, &Cancel::new())
    }

    /// A waiting pull returns what there is once `cancel` is given.
    pub(crate) fn call_as(&self, caller: Caller, method: &str, params: Value, cancel: &Cancel) -> Reply {
        match self.begin(caller, method, params) {
            Step::Done(reply) => reply,
            Step::Waiting(mut pull) => {
                let (monitor, wait) = (pull.monitor.clone(), pull.time_left());
                self.wait(Some(&monitor), wait, cancel, |is_last| self.look(&mut pull, is_last))
            }
        }
    }

    pub(crate) fn begin(&self, mut caller: Caller, method: &str, params: Value) -> Step {
        let begin = || {
            let unknown = || Error::Refused(NOT_FOUND.because(format!("there is no method {method:?}")));
            let method = Method::named(method).ok_or_else(unknown)?;
            let mut params = Params::new(params).map_err(Error::Refused)?;
            let in_params = params.take_bearer();
            caller.bearer = caller.bearer.take().or(in_params);
            self.sweep()?;
            Ok(match method {
                Method::Read(handle) => Step::Done(self.read(&caller, |request| handle(request, &params))?),
                Method::Write(handle) => Step::Done(self.write(&caller, |request| handle(request, &params))?),
                Method::Pull => {
                    let mut pull = self.read(&caller, |request| Pull::new(request, params))?;
                    let is_last = pull.time_left().is_zero();
                    self.look(&mut pull, is_last).map_or_else(|| Step::Waiting(Box::new(pull)), Step::Done)
                }
            })
        };
        begin().unwrap_or_else(|error: Error| Step::Done(error.into()))
    }

    /// The last look always has a reply.
    pub(crate) fn look(&self, pull: &mut Pull, is_last: bool) -> Option<Reply> {
        self.look_together(&mut [pull], is_last).pop().flatten()
    }

    /// A look for each pull, all in one read and one write.
    pub(crate) fn look_together(&self, pulls: &mut [&mut Pull], is_last: bool) -> Vec<Option<Reply>> {
        let mut notes = Vec::new();
        let mut look = |tables: Tables, pull: &mut Pull| {
            let caller = pull.caller.clone();
            let look = match pull.look(&self.request(tables, &caller), is_last) {
                Ok(look) => look,
                Err(failure) => return Some(failure.at(&self.store.path).into()),
            };
            let was_announced = std::mem::replace(&mut pull.is_announced, true);
            notes.extend((look.is_some() || !was_announced).then(|| pull.note(look.as_ref())));
            look.map(|look| look.reply)
        };
        let replies = self.store.read(|tables| Ok(pulls.iter_mut().map(|pull| look(tables, pull)).collect()));
        let save = |notes: &[Note]| {
            Ok(self.transact(Survives::Kill, &Caller::default(), |request| request.save_notes(notes))?)
        };
        let noted =
            replies.map_err(Reply::from).and_then(|replies| self.notes.commit(notes, save).map(|()| replies));
        noted.unwrap_or_else(|outage| vec![Some(outage); pulls.len()])
    }

    /// The highest seq of any monitor; 0 for a new store.
    pub fn head(&self) -> Result<u64, Error> {
        self.store.read(|tables| tables.head())
    }

    /// Waits until any process has appended after `seq`. `None` if `timeout` or `cancel` came first.
    pub fn wait_for_append(
        &self,
        seq: u64,
        timeout: Duration,
        cancel: &Cancel,
    ) -> Result<Option<Appended>, Error> {
        self.wait(None, timeout, cancel, |is_last| {
            let appended = self.store.heads_above(seq).map(|moved| {
                let head = moved.iter().map(|(_, head)| *head).max()?;
                Some(Appended { head, monitors: moved.into_iter().map(|(monitor, _)| monitor).collect() })
            });
            (is_last || !matches!(appended, Ok(None))).then_some(appended)
        })
    }

    /// Tries `look` now and after each append. It must answer when told that the look is the last.
    fn wait<T>(
        &self,
        monitor: Option<&str>,
        timeout: Duration,
        cancel: &Cancel,
        mut look: impl FnMut(bool) -> Option<T>,
    ) -> T {
        let began = Instant::now();
        let (wake, woken) = mpsc::sync_channel(1);
        let wake = move || _ = wake.try_send(());
        let _listening = self.wakeups.listen(monitor, wake.clone());
        let _armed = cancel.on_cancel(wake);
        loop {
            if let Some(found) = look(cancel.is_cancelled() || began.elapsed() >= timeout) {
                return found;
            }
            _ = woken.recv_timeout(timeout.saturating_sub(began.elapsed()));
        }
    }

    /// Drops every observation up to and including `seq`. Returns how many, and the new retention floor.
    pub fn compact(&self, seq: u64) -> Result<(usize, u64), Error> {
        let last = seq.min(self.head()?);
        let mut dropped = 0;
        loop {
            let (count, floor) = self.store.write(Survives::PowerLoss, |tables| {
                let count = tables.drop_through(last.min(tables.floor()? + COMPACTION_STEP))?;
                Ok((count, tables.floor()?))
            })?;
            dropped += count;
            if floor > last || last == 0 {
                return Ok((dropped, floor));
            }
            // A waiting writer gets the lock only if it is left free for a moment.
            std::thread::sleep(Duration::from_millis(2));
        }
    }

    /// In a transaction of its own, so that it is kept even when the call after it is refused.
    pub(crate) fn sweep(&self) -> Result<(), Error> {
        let nobody = Caller::default();
        if self.read(&nobody, |request| request.is_sweep_due())? {
            self.write(&nobody, |_| Ok(()))?;
        }
        Ok(())
    }

    pub(crate) fn read<T>(
        &self,
        caller: &Caller,
        work: impl FnOnce(&Request) -> Outcome<T>,
    ) -> Result<T, Error> {
        self.store.read(|tables| work(&self.request(tables, caller)))
    }

    /// It sweeps first: a lease can lapse while the lock is awaited.
    pub(crate) fn write<T>(
        &self,
        caller: &Caller,
        work: impl FnOnce(&Request) -> Outcome<T>,
    ) -> Result<T, Error> {
        let outcome = self.transact(Survives::PowerLoss, caller, |request| {
            request.sweep()?;
            work(request)
        })?;
        self.wakeups.announce(&self.store);
        Ok(outcome)
    }

    /// No deadline is written or judged before the others have followed the clock.
    fn transact<T>(
        &self,
        survives: Survives,
        caller: &Caller,
        work: impl FnOnce(&Request) -> Outcome<T>,
    ) -> Result<T, Error> {
        self.store.write(survives, |tables| {
            let request = self.request(tables, caller);
            tables.follow_clock(&request.clock)?;
            work(&request)
        })
    }

    fn request<'a>(&'a self, tables: Tables<'a>, caller: &'a Caller) -> Request<'a> {
        let clock = Reading::now();
        Request { tables, settings: &self.settings, caller, now: clock.wall, clock }
    }
}
