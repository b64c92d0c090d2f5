//! libpq's `sslmode`, on rustls.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use monitor_model::{Files, LocalFiles, decode_text};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, ring, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::url::Parameters;

const MAX_PEM_BYTES: u64 = 8 << 20;

/// What the settings ask for. The files are read at each connection, so a renewed one takes effect.
#[derive(Clone)]
pub(super) struct Tls {
    pub(super) mode: SslMode,
    /// `None` accepts any certificate.
    roots: Option<Roots>,
    checks_name: bool,
    /// The client's certificate and its key.
    identity: Option<(PathBuf, PathBuf)>,
}

#[derive(Clone)]
enum Roots {
    System,
    File(PathBuf),
}

impl Tls {
    pub(super) fn from_parameters(parameters: &Parameters, home: Option<&Path>) -> Result<Self, String> {
        let get = |name| parameters.get(name).map(String::as_str);
        let file = |name, usual| {
            let usual = || Some(home?.join(".postgresql").join(usual)).filter(|path| path.exists());
            get(name).map(PathBuf::from).or_else(usual)
        };
        let system = get("sslrootcert") == Some("system");
        let given = file("sslrootcert", "root.crt").map(Roots::File);
        let name = get("sslmode").unwrap_or(if system { "verify-full" } else { "prefer" });
        let (mode, roots) = match name {
            "verify-full" => (SslMode::Require, given.filter(|_| !system).or(Some(Roots::System))),
            // Anybody can have a certificate that the system's roots accept, under some other name.
            _ if system => return Err("sslrootcert=system needs sslmode=verify-full".to_owned()),
            "verify-ca" => (SslMode::Require, Some(given.ok_or("sslmode=verify-ca needs sslrootcert")?)),
            "require" => (SslMode::Require, given),
            "prefer" | "allow" => (SslMode::Prefer, None),
            "disable" => (SslMode::Disable, None),
            _ => {
                return Err(
                    "sslmode must be disable, allow, prefer, require, verify-ca or verify-full".to_owned()
                );
            }
        };
        let identity = match (file("sslcert", "postgresql.crt"), file("sslkey", "postgresql.key")) {
            (Some(_), None) if get("sslcert").is_some() => return Err("sslcert needs sslkey".to_owned()),
            (certificate, key) => certificate.zip(key).filter(|_| mode != SslMode::Disable),
        };
        Ok(Self { mode, roots, checks_name: name == "verify-full", identity })
    }

    pub(super) fn connector(&self) -> Result<MakeRustlsConnect, String> {
        #[allow(deprecated, reason = "ring builds in seconds, with a C compiler alone")]
        let provider = Arc::new(ring::default_provider());
        let verifier = Verifier {
            trust: self.roots.as_ref().map(Trust::load).transpose()?,
            checks_name: self.checks_name,
            algorithms: provider.signature_verification_algorithms,
        };
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(|cause| cause.to_string())?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let config = match &self.identity {
            None => builder.with_no_client_auth(),
            Some((certificate, key)) => {
                let parsed = PrivateKeyDer::from_pem_slice(&read("sslkey", key)?)
                    .map_err(|_| format!("sslkey {} holds no unencrypted PEM key", key.display()))?;
                builder
                    .with_client_auth_cert(certificates("sslcert", certificate)?, parsed)
                    .map_err(|cause| format!("sslcert and sslkey cannot be used: {cause}"))?
            }
        };
        Ok(MakeRustlsConnect::new(config))
    }
}

fn read(parameter: &str, path: &Path) -> Result<Vec<u8>, String> {
    let bytes = LocalFiles.read(path, MAX_PEM_BYTES);
    let bytes = bytes.map_err(|cause| format!("cannot read {parameter} {}: {cause}", path.display()))?;
    Ok(decode_text(&bytes).into_owned().into_bytes())
}

fn certificates(parameter: &str, path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    let parsed: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&read(parameter, path)?).collect();
    let found = parsed.ok().filter(|found| !found.is_empty());
    found.ok_or_else(|| format!("{parameter} {} holds no PEM certificate", path.display()))
}

#[derive(Debug)]
struct Trust {
    roots: RootCertStore,
    certificates: Vec<CertificateDer<'static>>,
}

impl Trust {
    fn load(source: &Roots) -> Result<Self, String> {
        let certificates = match source {
            Roots::System => rustls_native_certs::load_native_certs().certs,
            Roots::File(path) => certificates("sslrootcert", path)?,
        };
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates.iter().cloned());
        if roots.is_empty() {
            return Err("there is no root certificate to trust; set sslrootcert".to_owned());
        }
        Ok(Self { roots, certificates })
    }
}

#[derive(Debug)]
struct Verifier {
    trust: Option<Trust>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let Some(trust) = &self.trust else { return Ok(ServerCertVerified::assertion()) };
        let parsed = ParsedCertificate::try_from(certificate)?;
        match verify_server_cert_signed_by_trust_anchor(
            &parsed,
            &trust.roots,
            intermediates,
            now,
            self.algorithms.all,
        ) {
            // A self-signed certificate that is its own root. rustls objects, once its dates have passed the
            // check, that an authority's certificate is used by a server.
            Err(rustls::Error::InvalidCertificate(CertificateError::Other(_)))
                if trust.certificates.iter().any(|root| root == certificate) => {}
            outcome => outcome?,
        }
        if self.checks_name {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
