//! Which profilers can work on this machine, for `monitor doctor`.

use std::collections::BTreeMap;

use monitor_model::{Limitation, Signal};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Runtime;

/// Whether a profiler can work here.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ProfilerStatus {
    /// Whether this machine lets it work.
    pub available: bool,
    /// The runtimes that it serves.
    pub runtimes: Vec<String>,
    /// What it needs of the target, or of the call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub needs: Option<String>,
    /// What stands in its way, and what would enable it.
    #[serde(flatten)]
    pub limitation: Option<Limitation>,
}

/// Every profiler of this platform, by the name that it has on a receipt.
pub fn survey() -> BTreeMap<String, ProfilerStatus> {
    let mut statuses = BTreeMap::new();
    for runtime in Runtime::all() {
        for provider in Signal::ALL.into_iter().flat_map(|signal| runtime.providers(signal)) {
            let status = statuses.entry(provider.to_owned()).or_insert_with(|| {
                let limitation = obstacle(provider);
                let needs = needs(provider).map(String::from);
                ProfilerStatus { available: limitation.is_none(), runtimes: Vec::new(), needs, limitation }
            });
            if !status.runtimes.iter().any(|name| name == runtime.name) {
                status.runtimes.push(runtime.name.into());
            }
        }
    }
    statuses
}

fn needs(provider: &str) -> Option<&'static str> {
    Some(match provider {
        "node-inspector" => "a target started with --inspect, or --attach",
        "deno-inspector" | "bun-inspector" => "a target started with --inspect",
        "go-pprof" => "a target that serves net/http/pprof",
        "jvm-attach" | "ptrace" => "--attach",
        "breakpoints" => "--attach, for allocations",
        _ => return None,
    })
}

#[cfg(target_os = "linux")]
fn obstacle(provider: &str) -> Option<Limitation> {
    match provider {
        "perf-events" | "page-faults" | "breakpoints" => monitor_sampler::availability().err(),
        "ptrace" | "py-spy" | "memory" => monitor_host::yama(),
        _ => None,
    }
}

#[cfg(not(target_os = "linux"))]
fn obstacle(provider: &str) -> Option<Limitation> {
    let is_missing = provider == "macos-sample" && !std::path::Path::new("/usr/bin/sample").exists();
    is_missing.then(|| {
        Limitation::new(
            monitor_model::Code::Unsupported,
            "/usr/bin/sample is missing",
            "install the command line tools with `xcode-select --install`",
        )
    })
}
