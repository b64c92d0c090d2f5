//! A script of ours that notes things inside the program. It removes itself unless it is asked every few seconds.

use std::time::Duration;

use monitor_model::{Limitation, Window};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::call_sites::{Evaluated, console_evaluation};
use super::v8::Connection;
use super::{ANSWER_TIME, Thread};
use crate::runtimes::Attach;

pub(super) struct Hook<'a> {
    pub(super) v8: Connection<'a>,
    /// The id of the function that `hook.js` returns.
    lister: Value,
}

impl<'a> Hook<'a> {
    /// It is set by the first listing.
    pub(super) fn new(mut v8: Connection<'a>, script: &str, _: Attach) -> Result<Self, Limitation> {
        let mut evaluation = console_evaluation(&format!("({})({script})", include_str!("hook.js")));
        evaluation["returnByValue"] = false.into();
        let made: Value =
            v8.session.call("Runtime.evaluate", evaluation, &v8.request.run.dependant(ANSWER_TIME))?;
        Ok(Self { v8, lister: made["result"]["objectId"].clone() })
    }

    fn listing(&self, goes_on: bool) -> Value {
        let call = format!("function () {{ return this({goes_on}); }}");
        json!({"objectId": self.lister, "functionDeclaration": call, "returnByValue": true, "silent": true})
    }

    pub(super) fn list<T: DeserializeOwned + Default>(&mut self) -> Result<T, Limitation> {
        let (request, listing) = (self.v8.request, self.listing(true));
        let patience = request.run.dependant(ANSWER_TIME);
        let (listed, _) = request.spend(|| {
            self.v8.session.call::<Evaluated<String>>("Runtime.callFunctionOn", listing, &patience)
        });
        let listed = serde_json::from_str(&listed?.result.value).unwrap_or_default();
        self.v8.listen(&Window::of(Duration::ZERO))?;
        Ok(listed)
    }

    pub(super) fn remove(mut self) -> Option<Limitation> {
        let listing = self.listing(false);
        let _ = self.v8.session.send(&Thread::Main, "Runtime.callFunctionOn", listing);
        self.v8.close()
    }
}
