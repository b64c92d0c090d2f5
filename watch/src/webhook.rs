//! Posts JSON to the user's URL. Nothing here puts that URL in a message: it is usually the credential.

use std::cell::RefCell;
use std::time::Duration;

use monitor_engine::Address;
use monitor_engine::watching::Claim;
use ureq::http::Uri;

use monitor_feed::http_agent;
use ureq::Error;

use crate::delivery::Failure;

const PATIENCE: Duration = Duration::from_secs(15);

pub(crate) struct Post {
    pub(crate) address: Address,
    pub(crate) body: String,
    /// The same in each attempt, so that a receiver can tell a repeat.
    pub(crate) key: String,
    /// Its place on the disk, which it keeps until it has arrived.
    pub(crate) claim: RefCell<Option<Claim>>,
}

pub(crate) fn deliver(post: &Post) -> Result<(), Failure> {
    if post.claim.borrow().as_ref().is_some_and(|claim| !claim.is_wanted()) {
        return Ok(());
    }
    let uri: Uri = (post.address.expose().parse())
        .map_err(|_| Failure { why: "its URL is not valid".into(), retry_after: None })?;
    let request = http_agent(&uri, PATIENCE)
        .post(uri)
        .content_type("application/json")
        .header("idempotency-key", &post.key);
    let response = request
        .send(&post.body)
        .map_err(|error| Failure { why: cause(&error), retry_after: Some(Duration::ZERO) })?;
    let asked = response.headers().get("retry-after").and_then(|seconds| seconds.to_str().ok()?.parse().ok());
    let (status, pause) = (response.status().as_u16(), Duration::from_secs(asked.unwrap_or(0)));
    let why = format!("the receiver answered {status}");
    match status {
        200..300 => {
            post.claim.take().into_iter().for_each(Claim::delivered);
            Ok(())
        }
        300..400 => Err(Failure { why: format!("{why}, and no redirect is followed"), retry_after: None }),
        408 | 425 | 429 | 500.. => Err(Failure { why, retry_after: Some(pause) }),
        _ => Err(Failure { why, retry_after: None }),
    }
}

/// Some of the client's own messages quote the URL.
fn cause(error: &Error) -> String {
    match error {
        Error::Timeout(_) => "the receiver did not answer in time".into(),
        Error::HostNotFound => "the receiver's name was not found".into(),
        Error::Io(cause) => format!("the connection failed: {cause}"),
        Error::Rustls(cause) => format!("TLS failed: {cause}"),
        Error::Protocol(_) => "the receiver does not speak HTTP".into(),
        _ => "the receiver could not be reached".into(),
    }
}
