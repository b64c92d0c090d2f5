//! What a tool's handler works with.

use std::cell::Cell;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use monitor_engine::operations::Operation;
use monitor_engine::{Engine, InvestigateOptions, Target};
use monitor_model::{Investigation, Window};

use crate::arguments::Count;
use crate::failure::Failure;
use crate::session::Session;

/// The size of a reply whose caller said how much it wants.
const ASKED_FOR_BYTES: usize = 1 << 20;

/// What a call shares with the task that reports its progress and cancels it.
#[derive(Clone)]
pub(crate) struct Handle {
    pub(crate) window: Window,
    /// About how long it will take, once that is known.
    pub(crate) length: Arc<OnceLock<Duration>>,
}

/// One call of a tool, or one read of a resource.
pub(crate) struct Call<'a> {
    pub(crate) session: &'a Session,
    pub(crate) handle: &'a Handle,
    /// The size of the reply, if not the tool's usual one.
    pub(crate) bytes: Cell<Option<usize>>,
    /// The engine of the server that the call names.
    pub(crate) on_server: Option<Engine>,
}

impl<'a> Call<'a> {
    pub(crate) fn new(session: &'a Session, handle: &'a Handle) -> Self {
        Self { session, handle, bytes: Cell::new(None), on_server: None }
    }

    /// For what is kept here: issues, bundles and settings.
    pub(crate) fn engine(&self) -> &Engine {
        self.on_server.as_ref().unwrap_or(&self.session.engine)
    }

    /// Every tool that looks at a machine, or acts on one, goes through this or [`Self::investigate`].
    pub(crate) fn perform<O: Operation>(&self, operation: &O) -> Result<O::Output, Failure> {
        self.handle.length.get_or_init(|| operation.length());
        Ok(self.engine().perform(operation, &self.handle.window)?)
    }

    pub(crate) fn investigate(
        &self,
        target: &Target,
        options: &InvestigateOptions,
    ) -> Result<Investigation, Failure> {
        self.handle.length.get_or_init(|| options.duration.unwrap_or(Duration::from_secs(30)));
        Ok(self.engine().investigate(target, options, &self.handle.window)?)
    }

    /// The limit that was asked for, clamped; 0 is none. A caller that names one gets room for it.
    pub(crate) fn limit(&self, asked: Option<Count>, most: usize) -> Option<usize> {
        let Count(asked) = asked.filter(|Count(asked)| *asked > 0)?;
        self.bytes.set(Some(ASKED_FOR_BYTES));
        Some(asked.min(most))
    }

    /// For a reply that is meant to be whole.
    pub(crate) fn lift_size_limit(&self) {
        self.bytes.set(Some(usize::MAX));
    }
}
