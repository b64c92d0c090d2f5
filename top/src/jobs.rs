//! All that can be slow, each on a thread of its own, so that keys are always answered.

use std::io;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::{Builder, JoinHandle};
use std::time::Duration;

use monitor_engine::operations::KillRequest;
use monitor_engine::{Engine, Error, InvestigateOptions, Progress, Survey, Target};
use monitor_model::{Cut, Investigation, KillReport, Overview, ProcessKey, Window};

/// How long after a failure the overview is asked for again.
const RETRY: Duration = Duration::from_secs(5);
/// What a main thread has, so that an investigation can do here whatever it can as a command.
const STACK_BYTES: usize = 8 << 20;

pub(crate) enum News {
    Overview(Result<Overview, Error>),
    Report(Result<Box<Investigation>, Error>),
    Killed(Result<KillReport, Error>),
}

pub(crate) struct Jobs {
    engine: Engine,
    options: InvestigateOptions,
    open: Window,
    investigation: Window,
    sender: Sender<News>,
    news: Receiver<News>,
    /// Those that act on a process, and so must be seen through.
    acting: Vec<JoinHandle<()>>,
}

/// Calls `read` until it fails or nobody listens. A terminal that has hung up can keep a read from returning.
pub(crate) fn on_a_thread<T: Send + 'static>(
    read: fn() -> io::Result<T>,
) -> io::Result<Receiver<io::Result<T>>> {
    let (sender, receiver) = channel();
    Builder::new().name("keys".into()).spawn(move || {
        loop {
            let outcome = read();
            if outcome.is_err() | sender.send(outcome).is_err() {
                break;
            }
        }
    })?;
    Ok(receiver)
}

impl Jobs {
    pub(crate) fn start(
        engine: &Engine,
        mut survey: Survey,
        options: &InvestigateOptions,
        open: &Window,
    ) -> io::Result<Self> {
        let (sender, news) = channel();
        let (theirs, run) = (sender.clone(), open.clone());
        Builder::new().name("survey".into()).spawn(move || {
            while run.is_open() {
                let overview = survey.advance(&run);
                let pause = if overview.is_ok() { Duration::ZERO } else { RETRY };
                let _ = theirs.send(News::Overview(overview));
                run.wait(pause);
            }
        })?;
        let (engine, options, open) = (engine.clone(), options.clone(), open.clone());
        Ok(Self {
            engine,
            options,
            investigation: open.dependant(Duration::ZERO),
            open,
            sender,
            news,
            acting: Vec::new(),
        })
    }

    pub(crate) fn news(&self) -> impl Iterator<Item = News> {
        self.news.try_iter()
    }

    pub(crate) fn progress(&self) -> &Progress {
        &self.options.progress
    }

    pub(crate) fn investigate(&mut self, process: ProcessKey) -> io::Result<()> {
        (self.options.progress, self.investigation) =
            (Progress::default(), self.open.dependant(Duration::MAX));
        let (options, run) = (self.options.clone(), self.investigation.clone());
        self.act(move |engine| {
            News::Report(engine.investigate(&Target::Process(process), &options, &run).map(Box::new))
        })
    }

    pub(crate) fn stop_investigating(&self) {
        self.investigation.cut(Cut::Interrupted);
    }

    pub(crate) fn kill(&mut self, process: ProcessKey, force: bool) -> io::Result<()> {
        let request = KillRequest { targets: vec![Target::Process(process)], force };
        self.act(move |engine| News::Killed(engine.perform(&request, &Window::endless())))
    }

    fn act(&mut self, work: impl FnOnce(&Engine) -> News + Send + 'static) -> io::Result<()> {
        let (engine, sender) = (self.engine.clone(), self.sender.clone());
        self.acting.retain(|thread| !thread.is_finished());
        self.acting
            .push(Builder::new().stack_size(STACK_BYTES).spawn(move || drop(sender.send(work(&engine))))?);
        Ok(())
    }

    /// Waits until every target has been put back, and returns the last news.
    pub(crate) fn finish(&mut self) -> impl Iterator<Item = News> {
        self.acting.drain(..).for_each(|thread| drop(thread.join()));
        self.news()
    }
}
