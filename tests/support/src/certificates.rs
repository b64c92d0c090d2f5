//! Throwaway certificates, made by `openssl` in a server's folder.

use crate::site::{Site, output_of};

/// Makes `NAME.crt` and `NAME.key`: the authorities `ca` and `stranger`; `server`, for 127.0.0.1, and `client`,
/// for the user `certified`, both signed by `ca`; and `self-signed`, for 127.0.0.1.
pub(crate) fn make(site: &Site) {
    let (authority, address) =
        ("-addext basicConstraints=critical,CA:TRUE", "-addext subjectAltName=IP:127.0.0.1");
    let signed = "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE";
    for (name, subject, more) in [
        ("ca", "ca", authority.to_owned()),
        ("stranger", "stranger", authority.to_owned()),
        ("server", "server", format!("{signed} {address}")),
        ("client", "certified", signed.to_owned()),
        ("self-signed", "server", format!("{authority} {address}")),
    ] {
        let arguments = format!(
            "req -config /dev/null -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
             -subj /CN={subject} -keyout {name}.key -out {name}.crt {more}"
        );
        output_of(site.command("openssl").args(arguments.split_whitespace())).unwrap();
    }
}
