//! identify: the process that does the work, its runtime, its codebase and its service.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use monitor_adapters::Runtime;
use monitor_analysis::without_content_hash;
use monitor_host::Process;
use monitor_model::{LocalFiles, ProcessIdentity, Receipt, RunContext, Step, StepName, Window};
use monitor_source::Codebase;

use super::step::{Outcome, Running};
use super::{RunOptions, json_bytes};
use crate::error::listed;
use crate::worker::{Found, find_worker};
use crate::{Error, context};

const DEADLINE: Duration = Duration::from_secs(15);

/// What the identify step hands on.
#[derive(Clone)]
pub(crate) struct Identified {
    pub(crate) process: Process,
    pub(crate) runtime: &'static Runtime,
    pub(crate) codebase: Option<Codebase>,
    pub(crate) codebase_is_local: bool,
    pub(crate) identity: ProcessIdentity,
    pub(crate) project: String,
    pub(crate) service: String,
    pub(crate) context: RunContext,
}

/// The one step whose failure ends the run: there is nothing to investigate without it.
pub(crate) fn identify(pid: u32, options: &RunOptions, run: &Window) -> Result<(Identified, Step), Error> {
    let run = run.clone();
    identify_found(move || find_worker(pid, &run), options)
}

/// The same, for whichever process `find` settles on.
pub(crate) fn identify_found(
    find: impl FnOnce() -> Result<Found, Error> + Send + 'static,
    options: &RunOptions,
) -> Result<(Identified, Step), Error> {
    let options = options.clone();
    let (identified, took) =
        Running::start(StepName::Identify, DEADLINE, move || describe(find()?, &options)).wait();
    let identified = identified??;
    let produced = format!("a {} process of the service {}", identified.runtime.name, identified.service);
    let receipt = Receipt::of("host", produced, &json_bytes(&identified.identity));
    Ok((identified, Outcome::ok((), receipt, None).into_step(StepName::Identify, took).1))
}

fn describe(found: Found, options: &RunOptions) -> Result<Identified, Error> {
    let Found { process, wrapper, idle_descendants } = found;
    let runtime = Runtime::of(&process);
    let (entry, executable, folder) =
        (runtime.entry_point(&process), process.executable(), process.working_folder());
    let program = entry.script.as_deref().or(executable.as_deref().filter(|_| runtime.executable_is_own));
    let (codebase, codebase_is_local) = match &options.codebase {
        Some(root) => match Codebase::at(Arc::new(LocalFiles), root) {
            Ok(here) => (Some(here), true),
            // It may name a folder inside the target's container.
            Err(error) => (Some(Codebase::at(process.files(), root).or(Err(error))?), false),
        },
        None => (Codebase::discover(process.files(), program, folder.as_deref()), process.shares_our_root()),
    };
    let context = context::from_environment(&options.context);
    let name_of =
        |name: Option<&std::ffi::OsStr>| name.map(|name| without_content_hash(&name.to_string_lossy()));
    let service = (context.service.clone().or(entry.name))
        .or_else(|| name_of(entry.script.as_deref()?.file_stem()))
        .or_else(|| name_of(executable.as_deref()?.file_name()))
        .unwrap_or_else(|| process.name().to_owned());
    let text = |path: Option<&Path>| path.map(|path| path.to_string_lossy().into_owned());
    let idle_family = format!(
        "none of its descendants looked sick at a glance; investigate one by its pid: {}",
        listed(&idle_descendants)
    );
    let identity = ProcessIdentity {
        pid: process.pid(),
        runtime: runtime.name.into(),
        name: Some(process.name().into()),
        exe: text(executable.as_deref()),
        cwd: text(folder.as_deref()),
        argv_redacted: true,
        main_script: text(entry.script.as_deref()),
        codebase_root: text(codebase.as_ref().map(Codebase::root)),
        inspect_addr: None,
        markers: codebase.iter().flat_map(Codebase::markers).map(String::from).collect(),
        limitations: (!idle_descendants.is_empty()).then_some(idle_family).into_iter().collect(),
        wrapper_pid: wrapper,
        heap: runtime.heap,
    };
    let project = codebase.as_ref().and_then(Codebase::project).unwrap_or_else(|| service.clone());
    Ok(Identified { process, runtime, codebase, codebase_is_local, identity, project, service, context })
}
