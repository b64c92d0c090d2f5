//! Posts JSON to the user's URL. Nothing here puts that URL in a message: it is usually the credential.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use monitor_engine::Address;
use ureq::http::Uri;
use ureq::tls::TlsConfig;
use ureq::{Agent, Error};

use crate::courier::Failure;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const PATIENCE: Duration = Duration::from_secs(15);

pub(crate) struct Post {
    pub(crate) address: Address,
    pub(crate) body: String,
    /// The same in each attempt, so that a receiver can tell a repeat.
    pub(crate) key: String,
}

pub(crate) fn deliver(post: &Post) -> Result<(), Failure> {
    let uri: Uri = (post.address.expose().parse())
        .map_err(|_| Failure { why: "its URL is not valid".into(), retry_after: None })?;
    let request = agent(&uri).post(uri).content_type("application/json").header("idempotency-key", &post.key);
    let response = request
        .send(&post.body)
        .map_err(|error| Failure { why: cause(&error), retry_after: Some(Duration::ZERO) })?;
    let asked = response.headers().get("retry-after").and_then(|seconds| seconds.to_str().ok()?.parse().ok());
    let (status, pause) = (response.status().as_u16(), Duration::from_secs(asked.unwrap_or(0)));
    let why = format!("the receiver answered {status}");
    match status {
        200..300 => Ok(()),
        300..400 => Err(Failure { why: format!("{why}, and no redirect is followed"), retry_after: None }),
        408 | 425 | 429 | 500.. => Err(Failure { why, retry_after: Some(pause) }),
        _ => Err(Failure { why, retry_after: None }),
    }
}

fn agent(uri: &Uri) -> Agent {
    #[allow(deprecated, reason = "ring lacks only post-quantum key exchange")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config = Agent::config_builder()
        .tls_config(TlsConfig::builder().unversioned_rustls_crypto_provider(provider).build())
        .user_agent(concat!("monitor/", env!("CARGO_PKG_VERSION")))
        .http_status_as_error(false)
        .max_redirects(0)
        .timeout_connect(Some(CONNECT_TIMEOUT))
        .timeout_global(Some(PATIENCE));
    let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
    let is_local =
        host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
    if is_local { config.proxy(None) } else { config }.build().new_agent()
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
