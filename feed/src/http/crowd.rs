//! One publish can wake hundreds of pulls. They are looked at in batches, each on one thread and one connection.

use tokio::sync::{mpsc, oneshot};

use crate::protocol::Pull;
use crate::{Feed, Reply};

/// The replies of one batch are sent while the next is read.
const BATCH: usize = 64;

type Looked = (Option<Reply>, Box<Pull>);
type Waiter = (Box<Pull>, oneshot::Sender<Looked>);

pub(super) struct Crowd(mpsc::UnboundedSender<Waiter>);

impl Crowd {
    /// The future does the work, until the crowd is dropped.
    pub(super) fn new(feed: Feed) -> (Self, impl Future<Output = ()>) {
        let (sender, mut waiters) = mpsc::unbounded_channel();
        let work = async move {
            let mut batch = Vec::new();
            while waiters.recv_many(&mut batch, BATCH).await > 0 {
                let (feed, batch) = (feed.clone(), std::mem::take(&mut batch));
                _ = tokio::task::spawn_blocking(move || answer(&feed, batch)).await;
            }
        };
        (Self(sender), work)
    }

    /// `None` if the batch was cut short.
    pub(super) async fn look(&self, pull: Box<Pull>) -> Option<Looked> {
        let (sender, looked) = oneshot::channel();
        self.0.send((pull, sender)).ok()?;
        looked.await.ok()
    }
}

fn answer(feed: &Feed, mut batch: Vec<Waiter>) {
    // What nobody is there to receive must not be noted as delivered.
    batch.retain(|(_, sender)| !sender.is_closed());
    let replies =
        feed.look_together(&mut batch.iter_mut().map(|(pull, _)| &mut **pull).collect::<Vec<_>>(), false);
    for ((pull, sender), reply) in batch.into_iter().zip(replies) {
        _ = sender.send((reply, pull));
    }
}
