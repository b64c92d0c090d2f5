//! Bundles, and their files, as resources.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use monitor_model::{INCIDENT_URI_PREFIX, clip};
use rmcp::model::{Resource, ResourceContents, ResourceTemplate};

use crate::call::Call;
use crate::failure::Failure;
use crate::fit::fit;

const JSON: &str = "application/json";
const LISTED: usize = 50;
const OVERVIEW_BYTES: usize = 32_000;
const FILE_BYTES: usize = 4 << 20;

pub(super) fn templates() -> Vec<ResourceTemplate> {
    vec![
        ResourceTemplate::new(format!("{INCIDENT_URI_PREFIX}{{id}}"), "bundle")
            .with_description(
                "An investigation's evidence, verified as it is read: its finding and its files.",
            )
            .with_mime_type(JSON),
        ResourceTemplate::new(format!("{INCIDENT_URI_PREFIX}{{id}}/{{file}}"), "bundle file")
            .with_description("One file of a bundle, of at most 4 MiB."),
    ]
}

/// The newest. The others are reached through their issues.
pub(super) fn list(call: &Call<'_>) -> Result<Vec<Resource>, Failure> {
    let resources = call.engine().incidents()?.rows.into_iter().take(LISTED).map(|row| {
        Resource::new(&row.uri, &row.entry.name)
            .with_description(format!("{}: {}", row.entry.created_at, clip(row.about(), 120)))
            .with_mime_type(JSON)
    });
    Ok(resources.collect())
}

pub(super) fn read(uri: &str, call: &Call<'_>) -> Option<Result<ResourceContents, Failure>> {
    let rest = uri.strip_prefix(INCIDENT_URI_PREFIX)?;
    let (id, file) = rest.split_once('/').unwrap_or((rest, ""));
    // The engine also opens a bundle by its folder, which a URI must not lead to.
    if id.is_empty() || id.len() > 64 || !id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return None;
    }
    let bundle = format!("{INCIDENT_URI_PREFIX}{id}");
    Some(if file.is_empty() { overview(&bundle, uri, call) } else { one_file(&bundle, file, uri, call) })
}

fn overview(bundle: &str, uri: &str, call: &Call<'_>) -> Result<ResourceContents, Failure> {
    let mut overview =
        serde_json::to_value(call.engine().verify_incident(bundle.as_ref())?).map_err(Failure::internal)?;
    fit(&mut overview, OVERVIEW_BYTES, &[]);
    Ok(ResourceContents::text(overview.to_string(), uri).with_mime_type(JSON))
}

fn one_file(bundle: &str, name: &str, uri: &str, call: &Call<'_>) -> Result<ResourceContents, Failure> {
    Ok(match String::from_utf8(call.engine().incident_file(bundle.as_ref(), name, FILE_BYTES)?) {
        Ok(text) => ResourceContents::text(text, uri).with_mime_type(if name.ends_with(".json") {
            JSON
        } else {
            "text/plain"
        }),
        Err(binary) => ResourceContents::blob(STANDARD.encode(binary.as_bytes()), uri)
            .with_mime_type("application/octet-stream"),
    })
}
