//! SeaweedFS as an S3 server, with keys and TLS. Tests look into it with `curl`, a client that is not ours.

use std::fs;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use rustix::process::Signal;

use crate::site::{Site, output_of};
use crate::{certificates, free_port, installed};

/// The key that may do anything. The key `reader`, with the same secret, may only read and list.
pub const ACCESS_KEY: &str = "s3-access-51d0";
/// Its secret.
pub const SECRET_KEY: &str = "s3-sesame-9b2e";

const BUCKET: &str = "evidence";
const PORTS: [&str; 9] = [
    "s3.port",
    "s3.port.https",
    "s3.port.grpc",
    "master.port",
    "master.port.grpc",
    "volume.port",
    "volume.port.grpc",
    "filer.port",
    "filer.port.grpc",
];

/// A running server with one bucket.
pub struct S3 {
    site: Site,
    ports: [u16; PORTS.len()],
    names: AtomicUsize,
}

impl S3 {
    /// The server of all the tests in this process that leave it running.
    pub fn shared() -> Option<&'static Self> {
        static SHARED: OnceLock<Option<S3>> = OnceLock::new();
        SHARED.get_or_init(Self::start).as_ref()
    }

    /// A server of the caller's own, or `None` if SeaweedFS is not installed.
    pub fn start() -> Option<Self> {
        if !installed(&["weed", "curl", "openssl", "pgrep"]) {
            return None;
        }
        let ports = PORTS.map(|_| free_port());
        let socket = |(flag, port): (&&str, u16)| {
            Some(format!("/tmp/seaweedfs-{}-grpc-{port}.sock", flag.strip_suffix(".port.grpc")?))
        };
        let site = Site::new(&PORTS.iter().zip(ports).filter_map(socket).collect::<Vec<_>>());
        let identity = |key: &str, actions: &str| {
            format!(
                r#"{{"name": "{key}", "actions": [{actions}], "credentials": [{{"accessKey": "{key}", "secretKey": "{SECRET_KEY}"}}]}}"#
            )
        };
        let identities = [
            identity(ACCESS_KEY, r#""Admin", "Read", "List", "Write""#),
            identity("reader", r#""Read", "List""#),
        ];
        fs::write(
            site.folder().join("keys.json"),
            format!(r#"{{"identities": [{}]}}"#, identities.join(",")),
        )
        .unwrap();
        certificates::make(&site);
        let mut server = Self { site, ports, names: AtomicUsize::new(0) };
        server.start_again();
        Some(server)
    }

    /// Starts it after [`kill`](Self::kill), with its objects and on its ports.
    pub fn start_again(&mut self) {
        let folder = self.site.folder().display();
        let mut line = format!(
            "weed server -dir={folder} -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -master.peers=none \
             -master.volumeSizeLimitMB=64 -volume.max=32 -volume.minFreeSpace=0 -filer.localSocket={folder}/filer.sock \
             -s3 -s3.config=keys.json -s3.port.iceberg=0 -s3.localSocket={folder}/s3.sock \
             -s3.cert.file=server.crt -s3.key.file=server.key"
        );
        line.extend(PORTS.iter().zip(self.ports).map(|(flag, port)| format!(" -{flag}={port}")));
        self.site.launch("KILL", &line.split_whitespace().map(str::to_owned).collect::<Vec<_>>());
        self.site.wait_until(|| {
            let _ = self.curl("", &["-X", "PUT"]); // It fails once the bucket exists.
            // Small objects live in the index, and would not show that there is a volume. The first takes 15 s.
            self.curl("/ready", &["-X", "PUT", "--data-binary", &"ready".repeat(999)])
        });
    }

    /// SIGKILL.
    pub fn kill(&mut self) {
        self.site.kill();
    }

    /// While it is frozen, connections are accepted by the kernel and never answered.
    pub fn set_frozen(&self, frozen: bool) {
        self.site.signal(if frozen { Signal::STOP } else { Signal::CONT });
    }

    /// `s3://bucket/prefix`, with a prefix that nobody else has.
    pub fn new_url(&self) -> String {
        format!("s3://{BUCKET}/team-{}", self.names.fetch_add(1, Ordering::Relaxed))
    }

    /// The `AWS_*` variables that reach it over plain HTTP.
    pub fn variables(&self) -> Vec<(&'static str, String)> {
        vec![
            ("AWS_ENDPOINT_URL", format!("http://127.0.0.1:{}", self.ports[0])),
            ("AWS_ACCESS_KEY_ID", ACCESS_KEY.to_owned()),
            ("AWS_SECRET_ACCESS_KEY", SECRET_KEY.to_owned()),
        ]
    }

    /// Its endpoint with TLS, whose certificate `ca.crt` signed.
    pub fn https_endpoint(&self) -> String {
        format!("https://127.0.0.1:{}", self.ports[1])
    }

    /// A file in its folder, which holds the certificates.
    pub fn file(&self, name: &str) -> PathBuf {
        self.site.folder().join(name)
    }

    /// The keys under an `s3://` URL, relative to it.
    pub fn keys(&self, url: &str) -> Vec<String> {
        let prefix = format!("{}/", &key_of(url)[1..]);
        let listing = self.curl(&format!("?list-type=2&prefix={}", prefix.replace('/', "%2F")), &[]).unwrap();
        let keys = listing
            .split("<Key>")
            .skip(1)
            .filter_map(|rest| rest.split_once("</Key>")?.0.strip_prefix(&prefix));
        keys.map(str::to_owned).collect()
    }

    /// The object at an `s3://` URL.
    pub fn read(&self, url: &str) -> Vec<u8> {
        let file = self.scratch();
        self.curl(key_of(url), &["-o", &file]).unwrap();
        fs::read(self.file(&file)).unwrap()
    }

    /// Replaces the object at an `s3://` URL.
    pub fn write(&self, url: &str, bytes: &[u8]) {
        let file = self.scratch();
        fs::write(self.file(&file), bytes).unwrap();
        self.curl(key_of(url), &["-X", "PUT", "--data-binary", &format!("@{file}")]).unwrap();
    }

    fn scratch(&self) -> String {
        format!("scratch-{}", self.names.fetch_add(1, Ordering::Relaxed))
    }

    fn curl(&self, path: &str, arguments: &[&str]) -> Result<String, String> {
        let mut curl = self.site.command("curl");
        curl.args([
            "-fsS",
            "-m",
            "30",
            "--aws-sigv4",
            "aws:amz:us-east-1:s3",
            "-u",
            &format!("{ACCESS_KEY}:{SECRET_KEY}"),
        ]);
        curl.args([
            "-H",
            "x-amz-content-sha256: UNSIGNED-PAYLOAD",
            "-H",
            "content-type: application/octet-stream",
        ]);
        output_of(curl.args(arguments).arg(format!("http://127.0.0.1:{}/{BUCKET}{path}", self.ports[0])))
    }
}

fn key_of(url: &str) -> &str {
    url.strip_prefix("s3://").and_then(|rest| rest.strip_prefix(BUCKET)).unwrap()
}
