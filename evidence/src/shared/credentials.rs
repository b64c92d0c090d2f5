//! Finds credentials where AWS's tools do, but asks a metadata service only when told to.

use std::path::PathBuf;

use monitor_model::{Files, LocalFiles, decode_text};
use object_store::aws::AmazonS3ConfigKey as Key;

const MAX_FILE_BYTES: u64 = 1 << 20;

/// Each is also the name of its variable, in upper case.
const KEYS: [(Key, &str); 3] = [
    (Key::AccessKeyId, "aws_access_key_id"),
    (Key::SecretAccessKey, "aws_secret_access_key"),
    (Key::Token, "aws_session_token"),
];
const WEB_IDENTITY: [(Key, &str); 4] = [
    (Key::WebIdentityTokenFile, "AWS_WEB_IDENTITY_TOKEN_FILE"),
    (Key::RoleArn, "AWS_ROLE_ARN"),
    (Key::RoleSessionName, "AWS_ROLE_SESSION_NAME"),
    (Key::StsEndpoint, "AWS_ENDPOINT_URL_STS"),
];
const METADATA: [(Key, &str); 4] = [
    (Key::ContainerCredentialsRelativeUri, "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"),
    (Key::ContainerCredentialsFullUri, "AWS_CONTAINER_CREDENTIALS_FULL_URI"),
    (Key::ContainerAuthorizationTokenFile, "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"),
    (Key::MetadataEndpoint, "AWS_EC2_METADATA_SERVICE_ENDPOINT"),
];

pub(super) type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;
type Settings = Vec<(Key, String)>;

#[derive(Clone)]
pub(super) enum Credentials {
    /// The secrets themselves.
    Keys(Settings),
    /// Where to ask for them.
    Service(Settings),
}

pub(super) fn find(variable: Variables, may_ask_metadata: bool) -> Result<Option<Credentials>, String> {
    if let Some(keys) = keys(&|name| variable(&name.to_uppercase()))? {
        return Ok(Some(keys));
    }
    let given = |names: [(Key, &str); 4]| {
        names.into_iter().filter_map(|(key, name)| Some((key, variable(name)?))).collect()
    };
    if WEB_IDENTITY.iter().take(2).all(|(_, name)| variable(name).is_some()) {
        return Ok(Some(Credentials::Service(given(WEB_IDENTITY))));
    }
    Ok(from_file(variable)?.or_else(|| may_ask_metadata.then(|| Credentials::Service(given(METADATA)))))
}

fn keys(value_of: Variables) -> Result<Option<Credentials>, String> {
    let values = KEYS.map(|(key, name)| Some((key, value_of(name)?)));
    match &values {
        [None, None, _] => return Ok(None),
        [None, ..] => return Err("there is a secret key, and no AWS_ACCESS_KEY_ID".to_owned()),
        [_, None, _] => return Err("there is an access key, and no AWS_SECRET_ACCESS_KEY".to_owned()),
        _ => {}
    }
    let [id, _, token] = &values;
    // These two go into headers.
    if [id, token].into_iter().flatten().any(|(_, value)| !value.bytes().all(|byte| byte.is_ascii_graphic()))
    {
        return Err("AWS_ACCESS_KEY_ID or AWS_SESSION_TOKEN holds a space or an odd character".to_owned());
    }
    Ok(Some(Credentials::Keys(values.into_iter().flatten().collect())))
}

// [default]
// aws_access_key_id = …
fn from_file(variable: Variables) -> Result<Option<Credentials>, String> {
    let usual = || Some(PathBuf::from(variable("HOME")?).join(".aws/credentials"));
    let path = variable("AWS_SHARED_CREDENTIALS_FILE").map(PathBuf::from).or_else(usual).unwrap_or_default();
    let bytes = match LocalFiles.read(&path, MAX_FILE_BYTES) {
        Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => Vec::new(),
        outcome => outcome.map_err(|cause| format!("cannot read {}: {cause}", path.display()))?,
    };
    let (text, profile) = (decode_text(&bytes), variable("AWS_PROFILE"));
    let heading = format!("[{}]", profile.as_deref().unwrap_or("default"));
    let found = keys(&|name| {
        let lines = text.lines().map(str::trim);
        let section =
            lines.skip_while(|line| *line != heading).skip(1).take_while(|line| !line.starts_with('['));
        let mut pairs = section.filter_map(|line| line.split_once('='));
        Some(pairs.find(|(key, _)| key.trim().eq_ignore_ascii_case(name))?.1.trim().to_owned())
    })?;
    if found.is_none() && profile.is_some() {
        return Err(format!(
            "AWS_PROFILE names {heading}, which has no keys in {}; for other kinds of profile, use the variables \
             from `aws configure export-credentials --format env`",
            path.display()
        ));
    }
    Ok(found)
}
