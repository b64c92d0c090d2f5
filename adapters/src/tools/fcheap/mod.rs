//! fcheap: a second copy of a bundle, in the file.cheap vault.

mod reference;

use std::ffi::OsString;
use std::path::Path;

use monitor_model::{ArtifactRef, Code, INCIDENT_KIND, Limitation, Window, printable};
use serde::Deserialize;

use crate::tools::{Companion, Environment, excerpt};

/// A bundle to save.
#[derive(Clone, Copy, Debug)]
pub struct SaveRequest<'a> {
    /// Its folder, which holds `manifest.json`.
    pub dir: &'a Path,
    /// The stash's name.
    pub name: &'a str,
    /// Labels to find it by. They may hold commas and quotes.
    pub tags: &'a [String],
    /// When the copy expires: `90m`, `24h`, `7d`, `2w` or a date. Empty is never.
    pub ttl: &'a str,
    /// Its tree hash, in hex.
    pub tree_hash: &'a str,
}

/// A stash that exists. Saving again would make a second one, so a limitation is no reason to retry.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Saved {
    /// Its id, fit for `fcheap://stash/<id>`.
    pub stash_id: String,
    /// fcheap's reference to it, if that was valid.
    pub artifact_ref: Option<ArtifactRef>,
    /// What went wrong after the save, and any secrets that fcheap found.
    pub limitation: Option<Limitation>,
}

// {"id":"monitor_…","status":"saved_with_failures","failed":[{"id":"…","stage":"index","error":"<text>"}],
//  "custom":{"secrets_found":"2","secrets_rules":"<names>"}}
#[derive(Debug, Deserialize)]
struct Reply {
    id: String,
    #[serde(default)]
    status: String,
    failed: Option<Vec<FailedStage>>,
    #[serde(default)]
    custom: serde_json::Value,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct FailedStage {
    stage: String,
    error: String,
}

/// Whether there is an `fcheap` on `PATH`. It is not run.
pub fn is_installed() -> bool {
    is_installed_in(&Environment::default())
}

/// [`is_installed`] in another environment.
pub fn is_installed_in(environment: &Environment) -> bool {
    environment.find("fcheap").is_some()
}

/// Saves a copy of a bundle. An error means that no stash is known to exist.
pub fn save(request: &SaveRequest<'_>, window: &Window) -> Result<Saved, Limitation> {
    save_in(&Environment::default(), request, window)
}

/// [`save`] in another environment.
pub fn save_in(
    environment: &Environment,
    request: &SaveRequest<'_>,
    window: &Window,
) -> Result<Saved, Limitation> {
    let fcheap = Companion::open(environment, "fcheap", "keep a copy of the evidence in file.cheap", window)?;
    let output = fcheap.run("save", &save_args(request))?;
    // After `saved_with_failures` the exit status is 1, and yet the stash exists.
    let reply = match fcheap.parse::<Reply>("save", &output) {
        Ok(reply) if reply.status == "saved_with_failures" => reply,
        _ if !output.status.success() => return Err(fcheap.failed("save", &output)),
        Ok(reply) if !matches!(reply.status.as_str(), "saved" | "") => {
            return Err(fcheap.garbled("save", format!("its status is {:?}", reply.status)));
        }
        parsed => parsed?,
    };
    if !reference::is_stash_id(&reply.id) {
        return Err(fcheap.garbled("save", format!("{:?} is not a stash id", reply.id)));
    }

    let reference = refer_to(&fcheap, &reply.id, request.tree_hash);
    let limitations = [reply.secrets(), reply.failures(), reference.as_ref().err().cloned()];
    let limitation = Limitation::join(limitations.into_iter().flatten());
    Ok(Saved { stash_id: reply.id, artifact_ref: reference.ok(), limitation })
}

fn save_args(request: &SaveRequest<'_>) -> Vec<OsString> {
    // A relative folder gets `./`, so that it cannot be read as a flag.
    let mut args = vec!["save".into(), Path::new(".").join(request.dir).into_os_string()];
    args.extend(
        ["--json", "--no-compress", "--name", &printable(request.name), "--tool", "monitor"].map(Into::into),
    );
    for tag in request.tags.iter().filter(|tag| !tag.is_empty()) {
        args.extend(["--tag".into(), csv_field(&printable(tag)).into()]);
    }
    args.extend(["--ttl".into(), request.ttl.into()]);
    args
}

/// fcheap reads each `--tag` as a line of CSV.
fn csv_field(tag: &str) -> String {
    if tag.contains([',', '"']) { format!("\"{}\"", tag.replace('"', "\"\"")) } else { tag.to_owned() }
}

fn refer_to(fcheap: &Companion<'_>, id: &str, tree_hash: &str) -> Result<ArtifactRef, Limitation> {
    let command = "artifact-ref";
    let native_id = tree_hash.get(..16).unwrap_or(tree_hash);
    let flags = [
        ["--kind", INCIDENT_KIND],
        ["--producer-tool", "monitor"],
        ["--native-schema", "urn:monitor.dev:incident:v1"],
        ["--native-id", native_id],
        ["--entrypoint", "manifest.json"],
    ];
    let output = fcheap.run(command, &[&[command, id, "--json"], flags.as_flattened()].concat())?;
    if !output.status.success() {
        return Err(fcheap.failed(command, &output));
    }
    reference::validate(&output.stdout, id, native_id).map_err(|fault| fcheap.garbled(command, fault))
}

impl Reply {
    fn failures(&self) -> Option<Limitation> {
        let stages = self.failed.iter().flatten().map(|failed| format!("{}: {}", failed.stage, failed.error));
        let stages = excerpt(&stages.collect::<Vec<_>>().join(", "));
        (self.status == "saved_with_failures").then(|| {
            Limitation::new(
                Code::CompanionFailed,
                format!("fcheap saved the bundle, but a later stage failed ({stages})"),
                format!("check the copy with `fcheap info {}`", self.id),
            )
        })
    }

    fn secrets(&self) -> Option<Limitation> {
        let field = |name| self.custom.get(name).and_then(serde_json::Value::as_str);
        let count = field("secrets_found")?.parse::<u64>().ok().filter(|&count| count > 0)?;
        let rules = field("secrets_rules").map_or_else(String::new, |rules| format!(" ({})", excerpt(rules)));
        Some(Limitation::new(
            Code::CompanionFailed,
            format!("fcheap saved the bundle, and counts possible secrets in it: {count}{rules}"),
            "read the bundle before you share it",
        ))
    }
}
