//! The synchronous core, called from the runtime. A pull holds no thread while it waits.

use std::sync::Arc;

use serde_json::Value;
use tokio::sync::Notify;

use super::Server;
use crate::feed::Step;
use crate::protocol::{Caller, Pull};
use crate::{Error, Feed, Reply};

impl Server {
    pub(super) async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Feed) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Reply> {
        let feed = self.feed.clone();
        let outcome = tokio::task::spawn_blocking(move || work(&feed)).await;
        Ok(outcome.map_err(|_| cut_short())??)
    }

    pub(super) async fn call(&self, caller: Caller, method: &str, params: Value) -> Reply {
        let method = method.to_owned();
        match self.blocking(move |feed| Ok(feed.begin(caller, &method, params))).await {
            Ok(Step::Waiting(pull)) => {
                self.finish(pull).await.map_or_else(|failed| failed, |(reply, _)| reply)
            }
            Ok(Step::Done(reply)) | Err(reply) => reply,
        }
    }

    /// Waits for the pull's reply, and hands the pull back for a stream to go on with.
    pub(super) async fn finish(&self, mut pull: Box<Pull>) -> Result<(Reply, Box<Pull>), Reply> {
        let appended = Arc::new(Notify::new());
        let notify = Arc::clone(&appended);
        let _listening = self.feed.wakeups.listen(Some(&pull.monitor), move || notify.notify_one());
        let mut is_last = false;
        loop {
            let reply;
            (reply, pull) = if pull.is_quick() && !is_last {
                self.crowd.look(pull).await.ok_or_else(cut_short)?
            } else {
                self.blocking(move |feed| Ok((feed.look(&mut pull, is_last), pull))).await?
            };
            if let Some(reply) = reply {
                return Ok((reply, pull));
            }
            is_last = tokio::select! {
                biased;
                () = self.stopping() => true,
                () = tokio::time::sleep(pull.time_left()) => true,
                () = appended.notified() => pull.time_left().is_zero(),
            };
        }
    }
}

fn cut_short() -> Reply {
    Reply::outage("the request was cut short; send it again".to_owned())
}
