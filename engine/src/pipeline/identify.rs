//! identify: a process's runtime, its codebase and its service.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use monitor_adapters::Runtime;
use monitor_analysis::without_content_hash;
use monitor_codebase::Codebase;
use monitor_host::{Placement, Process};
use monitor_model::{CodeMap, Files, LocalFiles, ProcessIdentity, Profile, RunContext, StepName};

use super::step::Running;
use super::{RunOptions, code_map};
use crate::{Error, context};

const DEADLINE: Duration = Duration::from_secs(15);

/// What the identify step hands on.
#[derive(Clone)]
pub(crate) struct Identified {
    pub(crate) process: Process,
    pub(crate) runtime: &'static Runtime,
    pub(crate) codebase: Option<Codebase>,
    /// Whether the codebase is at the same path for monitor, and not inside a container.
    pub(crate) codebase_is_local: bool,
    /// The files as it sees them. They are opened now, because it may exit during the window.
    pub(crate) files: Arc<dyn Files>,
    pub(crate) identity: ProcessIdentity,
    /// The module or class that it was started with.
    module: Option<String>,
    pub(crate) project: String,
    pub(crate) service: String,
    pub(crate) context: RunContext,
}

impl Identified {
    /// Which of the code in its profiles is the user's.
    pub(crate) fn code_map<'a>(&self, profiles: impl IntoIterator<Item = &'a Profile>) -> CodeMap {
        let (exe, is_own) = (&self.identity.exe, self.runtime.executable_is_own);
        let own = BTreeSet::from_iter(exe.clone().filter(|_| is_own));
        let profiles = Vec::from_iter(profiles);
        CodeMap {
            own_package: super::code::installed_application(
                &profiles,
                self.identity.main_script.as_deref(),
                self.module.as_deref(),
            ),
            interpreter: exe.clone().filter(|_| !is_own),
            ..code_map(profiles, self.codebase.as_ref(), Some(own))
        }
    }
}

/// The one step whose failure ends the run: there is nothing to investigate without it.
pub(crate) fn identify(process: Process, options: &RunOptions) -> Result<Identified, Error> {
    let options = options.clone();
    Running::start(StepName::Identify, DEADLINE, move || describe(process, &options)).wait().0?
}

/// Identifies a target's descendants. Its workers are alike, so each program is looked into only once.
pub(crate) struct Identifier {
    target: u32,
    options: RunOptions,
    known: HashMap<Program, Identified>,
}

#[derive(PartialEq, Eq, Hash)]
struct Program {
    executable: Option<PathBuf>,
    arguments: Vec<OsString>,
    folder: Option<PathBuf>,
    shares_our_root: bool,
    placement: Placement,
}

impl Program {
    fn of(process: &Process) -> Self {
        Self {
            executable: process.executable(),
            arguments: process.arguments(),
            folder: process.working_folder(),
            shares_our_root: process.shares_our_root(),
            placement: Placement::of(process.pid()),
        }
    }
}

impl Identifier {
    pub(crate) fn knowing(target: &Identified, options: &RunOptions) -> Self {
        let known = HashMap::from([(Program::of(&target.process), target.clone())]);
        Self { target: target.process.pid(), options: options.clone(), known }
    }

    pub(crate) fn descendant(&mut self, process: Process) -> Result<Identified, Error> {
        let program = Program::of(&process);
        let alike =
            self.known.get(&program).cloned().map_or_else(|| identify(process.clone(), &self.options), Ok)?;
        self.known.entry(program).or_insert_with(|| alike.clone());
        let (pid, name) = (process.pid(), Some(process.name().into()));
        let identity = ProcessIdentity { pid, name, wrapper_pid: Some(self.target), ..alike.identity };
        Ok(Identified { process, identity, ..alike })
    }
}

fn describe(process: Process, options: &RunOptions) -> Result<Identified, Error> {
    let (runtime, files) = (Runtime::of(&process), process.files());
    let (entry, executable, folder) =
        (runtime.entry_point(&process), process.executable(), process.working_folder());
    let program = entry.script.as_deref().or(executable.as_deref().filter(|_| runtime.executable_is_own));
    let (codebase, codebase_is_local) = match &options.codebase {
        Some(root) => match Codebase::at(Arc::new(LocalFiles), root) {
            Ok(here) => (Some(here), true),
            // It may name a folder inside the target's container.
            Err(error) => (Some(Codebase::at(Arc::clone(&files), root).or(Err(error))?), false),
        },
        None => {
            (Codebase::discover(Arc::clone(&files), program, folder.as_deref()), process.shares_our_root())
        }
    };
    let context = context::from_environment(&options.context);
    let name_of =
        |name: Option<&std::ffi::OsStr>| name.map(|name| without_content_hash(&name.to_string_lossy()));
    let service = (context.service.clone().or(entry.name.clone()))
        .or_else(|| name_of(entry.script.as_deref()?.file_stem()))
        .or_else(|| name_of(executable.as_deref()?.file_name()))
        .unwrap_or_else(|| process.name().to_owned());
    let text = |path: Option<&Path>| path.map(|path| path.to_string_lossy().into_owned());
    let Placement { unit, container } = Placement::of(process.pid());
    let identity = ProcessIdentity {
        pid: process.pid(),
        unit,
        container: container.and_then(|container| container.names().into_iter().next()),
        runtime: runtime.name.into(),
        name: Some(process.name().into()),
        exe: text(executable.as_deref()),
        cwd: text(folder.as_deref()),
        argv_redacted: true,
        main_script: text(entry.script.as_deref()),
        codebase_root: text(codebase.as_ref().map(Codebase::root)),
        inspect_addr: None,
        markers: codebase.iter().flat_map(Codebase::markers).map(String::from).collect(),
        wrapper_pid: None,
        heap: runtime.heap,
    };
    let project =
        context.project.clone().or_else(|| codebase.as_ref()?.project()).unwrap_or_else(|| service.clone());
    Ok(Identified {
        process,
        runtime,
        codebase,
        codebase_is_local,
        files,
        identity,
        module: entry.name,
        project,
        service,
        context,
    })
}
