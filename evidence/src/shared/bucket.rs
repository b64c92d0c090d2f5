//! Where the shared archive is, and how to log in to it.

use std::fmt;

use monitor_model::{Files, LocalFiles, decode_text, printable};
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key};
use object_store::path::Path;
use object_store::{Certificate, ClientOptions};
use url::Url;

use super::SharedError;
use super::credentials::{self, Credentials, Variables};

const MAX_PEM_BYTES: u64 = 8 << 20;
const ENDPOINTS: [&str; 3] = ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"];
/// Settings of object_store that are passed on as they are.
const PASSED_ON: [&str; 4] = [
    "AWS_VIRTUAL_HOSTED_STYLE_REQUEST",
    "AWS_SERVER_SIDE_ENCRYPTION",
    "AWS_SSE_KMS_KEY_ID",
    "AWS_REQUEST_PAYER",
];

/// A bucket and a prefix in it. `Display` and `Debug` show those two alone.
#[derive(Clone)]
pub struct Bucket {
    name: String,
    pub(super) prefix: Path,
    /// `None` must never reach object_store, which would go to the metadata service.
    credentials: Option<Credentials>,
    endpoint: Option<Url>,
    settings: Vec<(Key, String)>,
    ca_bundle: Option<String>,
}

impl Bucket {
    /// Reads `s3://bucket/prefix`. `variable` gives `HOME` and the `AWS_*` variables. Nothing is contacted, and
    /// a cloud's metadata service never is unless `may_ask_metadata`.
    pub fn from_url(
        url: &str,
        variable: impl Fn(&str) -> Option<String>,
        may_ask_metadata: bool,
    ) -> Result<Self, SharedError> {
        let variable = |name: &str| Some(variable(name)?.trim().to_owned()).filter(|value| !value.is_empty());
        let read = || {
            let (name, prefix) = name_and_prefix(url)?;
            Ok(Self {
                name,
                prefix,
                credentials: credentials::find(&variable, may_ask_metadata)?,
                endpoint: endpoint(&variable)?,
                settings: settings(&variable)?,
                ca_bundle: variable("AWS_CA_BUNDLE"),
            })
        };
        read().map_err(|reason| SharedError::BadSetting { reason })
    }

    pub(super) fn builder(&self) -> Result<AmazonS3Builder, SharedError> {
        let Some(Credentials::Keys(login) | Credentials::Service(login)) = &self.credentials else {
            return Err(SharedError::NoCredentials { store: self.to_string() });
        };
        let options = self.client_options().map_err(|reason| SharedError::BadSetting { reason })?;
        let mut builder = AmazonS3Builder::new().with_client_options(options).with_bucket_name(&self.name);
        if let Some(endpoint) = &self.endpoint {
            builder = builder.with_endpoint(endpoint.as_str().trim_end_matches('/'));
        }
        Ok(login
            .iter()
            .chain(&self.settings)
            .fold(builder, |builder, (key, value)| builder.with_config(*key, value)))
    }

    /// `text` without the secrets, should a server have put one where its errors' code belongs.
    pub(super) fn redact(&self, text: String) -> String {
        let Some(Credentials::Keys(keys)) = &self.credentials else { return text };
        let secrets = keys.iter().map(|(_, secret)| secret).filter(|secret| secret.len() >= 6);
        secrets.fold(text, |text, secret| text.replace(secret, "…"))
    }

    fn client_options(&self) -> Result<ClientOptions, String> {
        let is_plain = self.endpoint.as_ref().is_some_and(|endpoint| endpoint.scheme() == "http");
        // A small container has no root certificates, and needs none for this.
        let needs_no_roots = is_plain && matches!(self.credentials, Some(Credentials::Keys(_)));
        let options = ClientOptions::new().with_timeout_disabled().with_allow_http(is_plain);
        let Some(path) = &self.ca_bundle else {
            return Ok(options.with_no_system_certificates(needs_no_roots));
        };
        let pem = LocalFiles.read(path.as_ref(), MAX_PEM_BYTES);
        let pem = pem.map_err(|cause| format!("cannot read AWS_CA_BUNDLE {path}: {cause}"))?;
        let roots = Certificate::from_pem_bundle(decode_text(&pem).as_bytes());
        let roots = roots.ok().filter(|roots| !roots.is_empty());
        let roots = roots.ok_or_else(|| format!("AWS_CA_BUNDLE {path} holds no PEM certificate"))?;
        Ok(roots
            .into_iter()
            .fold(options.with_no_system_certificates(true), ClientOptions::with_root_certificate))
    }
}

fn name_and_prefix(url: &str) -> Result<(String, Path), String> {
    let Some((_, rest)) =
        url.trim().split_once("://").filter(|(scheme, _)| scheme.eq_ignore_ascii_case("s3"))
    else {
        return Err(
            "it must look like s3://bucket/prefix; a server's address goes in AWS_ENDPOINT_URL".to_owned()
        );
    };
    let (name, prefix) = rest.split_once('/').unwrap_or((rest, ""));
    if !name.starts_with(|c: char| c.is_ascii_alphanumeric())
        || !is_word(name)
        || rest.contains(['@', '?', '#'])
    {
        return Err(
            "it must be s3://bucket/prefix alone; keys and the endpoint go in the AWS_* variables".to_owned()
        );
    }
    let prefix =
        Path::parse(prefix).map_err(|_| "its prefix has an empty part, a dot part or a control character")?;
    Ok((name.to_owned(), prefix))
}

fn endpoint(variable: Variables) -> Result<Option<Url>, String> {
    let Some((name, text)) = ENDPOINTS.iter().find_map(|name| Some((name, variable(name)?))) else {
        return Ok(None);
    };
    let is_bare = |url: &Url| {
        let is_web = matches!(url.scheme(), "http" | "https") && url.as_str().parse::<http::Uri>().is_ok();
        is_web && !text.contains(['@', '?', '#'])
    };
    let url = Url::parse(&text).ok().filter(is_bare);
    let url = url.ok_or_else(|| format!("{name} must look like https://host:port, with no keys in it"))?;
    if url.scheme() == "http"
        && variable("AWS_ALLOW_HTTP").is_some_and(|allowed| allowed.eq_ignore_ascii_case("false"))
    {
        return Err(format!("{name} is plain http, which AWS_ALLOW_HTTP=false forbids"));
    }
    Ok(Some(url))
}

fn settings(variable: Variables) -> Result<Vec<(Key, String)>, String> {
    let region = variable("AWS_REGION").or_else(|| variable("AWS_DEFAULT_REGION"));
    if region.as_deref().is_some_and(|region| !is_word(region)) {
        return Err("AWS_REGION must be a name such as eu-west-1".to_owned());
    }
    let passed_on =
        PASSED_ON.iter().filter_map(|name| Some((name.to_lowercase().parse().ok()?, variable(name)?)));
    Ok(passed_on.chain(region.map(|region| (Key::Region, region))).collect())
}

fn is_word(text: &str) -> bool {
    text.len() <= 255 && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
}

impl fmt::Display for Bucket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&printable(format!("s3://{}/{}", self.name, self.prefix).trim_end_matches('/')))
    }
}

impl fmt::Debug for Bucket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Bucket({self})")
    }
}
