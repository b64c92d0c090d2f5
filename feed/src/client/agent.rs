//! How monitor reaches a web server that its user named: a feed, or a webhook's receiver.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use ureq::Agent;
use ureq::http::Uri;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// An HTTP client for `uri` that follows no redirect, and waits `patience` for an answer.
pub fn http_agent(uri: &Uri, patience: Duration) -> Agent {
    #[allow(deprecated, reason = "ring lacks only post-quantum key exchange")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let roots = if uri.scheme_str() == Some("https") { trusted_roots() } else { RootCerts::WebPki };
    let config = Agent::config_builder()
        .tls_config(
            TlsConfig::builder().unversioned_rustls_crypto_provider(provider).root_certs(roots).build(),
        )
        .user_agent(concat!("monitor/", env!("CARGO_PKG_VERSION")))
        .http_status_as_error(false)
        .max_redirects(0)
        .timeout_connect(Some(CONNECT_TIMEOUT))
        .timeout_global(Some(patience));
    if uri.host().is_some_and(is_loopback) { config.proxy(None) } else { config }.build().new_agent()
}

/// Those of `SSL_CERT_FILE` and `SSL_CERT_DIR`, else the system's. A bare container has none, and gets Mozilla's.
fn trusted_roots() -> RootCerts {
    let found = rustls_native_certs::load_native_certs().certs;
    let is_chosen = ["SSL_CERT_FILE", "SSL_CERT_DIR"].iter().any(|name| std::env::var_os(name).is_some());
    if found.is_empty() && !is_chosen {
        return RootCerts::WebPki;
    }
    found.iter().map(|root| Certificate::from_der(root).to_owned()).into()
}

fn is_loopback(host: &str) -> bool {
    let name = host.trim_matches(['[', ']']).trim_end_matches('.').to_ascii_lowercase();
    match name.parse::<IpAddr>() {
        Ok(ip) => ip.to_canonical().is_loopback() || ip.is_unspecified(),
        Err(_) => name == "localhost" || name.ends_with(".localhost"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_this_machine_skips_the_proxy() {
        for host in [
            "localhost",
            "LOCALHOST.",
            "a.localhost",
            "127.0.0.1",
            "127.8.0.1",
            "[::1]",
            "[::ffff:127.0.0.1]",
        ] {
            assert!(is_loopback(host), "{host}");
        }
        for host in ["localhost.example", "127.0.0.1.example", "192.0.2.1"] {
            assert!(!is_loopback(host), "{host}");
        }
    }
}
