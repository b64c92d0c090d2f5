//! `monitor top`: the engine's overview of a machine, live. It shows and asks, and decides nothing.

mod draw;
mod jobs;
mod state;
mod theme;

use std::io;
use std::time::Duration;

use crossterm::event::{self, Event, KeyEventKind};
use monitor_engine::{Engine, InvestigateOptions};
use monitor_model::{Cut, Investigation, Window};
use ratatui::DefaultTerminal;

use crate::draw::Look;
use crate::jobs::Jobs;
use crate::state::{State, Wish};

const FRAME: Duration = Duration::from_millis(100);

/// The view could not start, or lost its terminal.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages explain the variants")]
pub enum Error {
    #[error(transparent)]
    Engine(#[from] monitor_engine::Error),
    #[error("the terminal cannot be used: {0}; `monitor investigate` prints the same table once")]
    Terminal(#[from] io::Error),
}

/// Shows the view until it is quit or `run` is cut. Returns the last report, once its target has been put back.
pub fn run(
    engine: &Engine,
    options: &InvestigateOptions,
    run: &Window,
) -> Result<Option<Investigation>, Error> {
    let (display, mut survey) = (engine.settings()?.display, engine.survey());
    // What keeps the first overview from coming is said on the ordinary screen.
    let mut state = State::new(survey.advance(run)?);
    let (look, open) =
        (Look::of(display.theme, display.layout, engine.server()), run.dependant(Duration::MAX));
    let mut jobs = Jobs::start(engine, survey, options, &open)?;
    let shown = ratatui::try_init().and_then(|mut terminal| {
        let shown = show(&mut terminal, &mut state, &mut jobs, &look, &open);
        // Dropping it prints an error, and panics, if the terminal has hung up.
        if terminal.show_cursor().is_err() {
            std::mem::forget(terminal);
        }
        shown
    });
    let _ = ratatui::try_restore();
    open.cut(Cut::Interrupted);
    jobs.finish().for_each(|news| state.learn(news));
    shown?;
    Ok(state.report)
}

fn show(
    terminal: &mut DefaultTerminal,
    state: &mut State,
    jobs: &mut Jobs,
    look: &Look,
    open: &Window,
) -> io::Result<()> {
    let keys = jobs::on_a_thread(event::read)?;
    let mut is_stale = true;
    while open.is_open() {
        for news in jobs.news() {
            state.learn(news);
            is_stale = true;
        }
        if std::mem::take(&mut is_stale) || state.is_investigating() {
            terminal.draw(|frame| draw::screen(frame, state, look, jobs.progress()))?;
        }
        let Ok(event) = keys.recv_timeout(FRAME) else { continue };
        is_stale = true;
        match event? {
            Event::Key(key) if key.kind == KeyEventKind::Press => match state.press(key) {
                Some(Wish::Quit) => break,
                Some(Wish::Investigate(process)) => jobs.investigate(process)?,
                Some(Wish::Stop) => jobs.stop_investigating(),
                Some(Wish::Kill { process, force }) => jobs.kill(process, force)?,
                None => {}
            },
            _ => {}
        }
    }
    Ok(())
}
