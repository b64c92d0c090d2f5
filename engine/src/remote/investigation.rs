//! An investigation on a server. Only its bundle comes back: the finding, the fingerprint and the occurrence are
//! made here from the verified evidence, so servers with different versions of monitor still share an issue.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use monitor_codebase::Codebase;
use monitor_evidence::{Archive, Bundle, Ttl};
use monitor_model::{Investigation, LocalFiles, RunContext, Window, clip};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Link;
use super::far_side::scratch_folder;
use super::wire::Answer;
use crate::pipeline::{self, Capture};
use crate::{Engine, Error, InvestigateOptions, RunOptions, Target, context};

/// The documents of a bundle are parsed whole, and parts of them go into the issue store.
const MAX_DOCUMENT_BYTES: u64 = 64 << 20;
const NAME_LENGTH: usize = 200;

/// An option that a server does not know is refused, and not ignored.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct InvestigateRequest {
    target: Target,
    duration: Option<Duration>,
    #[serde(default)]
    until_exit: bool,
    #[serde(default)]
    attach: bool,
    max_pause: Option<Duration>,
    pprof_address: Option<SocketAddr>,
    #[serde(default)]
    record_screen: bool,
    codebase: Option<PathBuf>,
    ttl: Option<Ttl>,
    #[serde(default)]
    context: RunContext,
    /// The host of the occurrence.
    host: String,
}

impl InvestigateRequest {
    pub(super) const NAME: &str = "investigate";

    /// On the server: the steps that need the process or its source, and their bundle as the attachment.
    pub(super) fn answer(engine: &Engine, request: Self, run: &Window) -> Result<Answer, Error> {
        let Self {
            target,
            duration,
            until_exit,
            attach,
            max_pause,
            pprof_address,
            record_screen,
            codebase,
            ttl,
            context,
            host,
        } = request;
        let options = InvestigateOptions {
            run: RunOptions { codebase, ttl, context, ..RunOptions::default() },
            duration,
            until_exit,
            attach,
            max_pause,
            pprof_address,
            record_screen,
            ..InvestigateOptions::default()
        };
        options.check()?;
        // A folder that cannot be had is found out before the target is touched.
        let folder = scratch_folder()?;
        let mut capture = options.watch(&target, run)?;
        (capture.host, capture.server) = (Some(host), engine.voice.server.clone());
        let (archive, mut attachment) = (Archive::at(folder.path()), Vec::new());
        let stash = archive.write(pipeline::hand_over(engine, capture, &options.run, run)?)?;
        archive.open(&stash.uri)?.export(&mut attachment)?;
        Ok(Answer { result: Value::Null, attachment })
    }
}

impl Link {
    pub(crate) fn investigate(
        &self,
        engine: &Engine,
        target: &Target,
        options: &InvestigateOptions,
        run: &Window,
    ) -> Result<Investigation, Error> {
        target.check_for_server()?;
        // A folder that this machine lacks can only be meant as the server's.
        let (here, there) = match &options.run.codebase {
            Some(root) if root.exists() || root.is_relative() => {
                (Some(Codebase::at(Arc::new(LocalFiles), root)?), None)
            }
            theirs => (None, theirs.clone()),
        };
        let request = InvestigateRequest {
            target: target.clone(),
            duration: options.duration,
            until_exit: options.until_exit,
            attach: options.attach,
            max_pause: options.max_pause,
            pprof_address: options.pprof_address,
            record_screen: options.record_screen,
            codebase: there,
            ttl: options.run.ttl,
            context: context::from_environment(&options.run.context),
            host: self.host.clone(),
        };
        let (folder, started_at) = (scratch_folder()?, Timestamp::now());
        let answer = self.call(
            InvestigateRequest::NAME,
            &request,
            options.length().unwrap_or(Duration::from_secs_f64(monitor_analysis::LONGEST_SECONDS)),
            run,
        )?;
        let quarantine = Archive::at(folder.path());
        let stash = quarantine.import(&answer.attachment[..]).map_err(|error| match error {
            monitor_evidence::Error::BadImport(flaw) => {
                self.bad_answer(format!("its bundle does not verify: {flaw}"))
            }
            error @ monitor_evidence::Error::NewerSchema { .. } => self.bad_answer(error),
            error => error.into(),
        })?;
        let bundle = quarantine.open(&stash.uri)?;
        drop(answer);
        let capture = received(bundle, request, started_at).map_err(|why| self.bad_answer(why))?;
        let mut capture = Capture { server: Some(self.name.clone()), ..capture };
        if let Some(checkout) = here {
            let filled = pipeline::fill_in(engine, capture, checkout, &options.run, run)?;
            capture = Capture::from_bundle(quarantine.open(&quarantine.write(filled)?.uri)?)?;
        }
        drop(folder);
        pipeline::take_over(engine, capture, &options.run, run)
    }
}

/// A server's bundle as a capture. Where and when it was seen, and its labels, are this machine's to say.
fn received(bundle: Bundle, request: InvestigateRequest, started_at: Timestamp) -> Result<Capture, String> {
    let manifest = bundle.manifest().clone();
    let mut documents = manifest.artifacts.iter().filter(|file| file.name.ends_with(".json"));
    if let Some(large) = documents.find(|file| file.size_bytes > MAX_DOCUMENT_BYTES) {
        return Err(format!("its bundle's {} is over {} MiB", large.name, MAX_DOCUMENT_BYTES >> 20));
    }
    let mut capture = Capture::from_bundle(bundle).map_err(|error| error.to_string())?;
    let is_as_asked = request.ttl.is_none_or(|ttl| manifest.ttl == Some(ttl))
        && capture.host.as_ref() == Some(&request.host);
    if capture.recording.is_file || capture.capture_id.len() != 64 || !is_as_asked {
        return Err("its bundle is not of the investigation that was asked for".into());
    }
    capture.project = clip(&capture.project, NAME_LENGTH).into_owned();
    capture.service =
        request.context.service.clone().unwrap_or_else(|| clip(&capture.service, NAME_LENGTH).into_owned());
    capture.context = RunContext { service: Some(capture.service.clone()), ..request.context };
    // A server's clock that runs behind would hide a regression.
    capture.started_at = started_at;
    Ok(capture)
}
