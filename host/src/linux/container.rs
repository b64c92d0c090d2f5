//! Whether what monitor sees is a container, and not the machine.

use std::path::Path;

use super::proc_file::read_text;
use super::process::FIRST_PID_NAMESPACE;

const MARKERS: &[&str] = &[".dockerenv", "run/.containerenv", "run/secrets/kubernetes.io"];
const GROUP_NAMES: &[&str] =
    &["/docker/", "/docker-", "/kubepods", "/libpod-", "/lxc/", "/lxc.payload", "/ecs/"];

/// Whether monitor runs in a container, and so sees only a part of the machine.
pub fn in_container() -> bool {
    is_container(Path::new("/"))
}

pub(super) fn is_container(root: &Path) -> bool {
    let text = |path| read_text(root.join(path)).unwrap_or_default();
    let namespace = root.join("proc/self/ns/pid").read_link();
    let has_own_pids = namespace.is_ok_and(|link| link != Path::new(&format!("pid:[{FIRST_PID_NAMESPACE}]")));
    // WSL gives each distribution a pid namespace, but to its user that is the machine.
    let is_wsl = text("proc/sys/kernel/osrelease").to_lowercase().contains("microsoft");
    let groups = text("proc/1/cgroup");
    MARKERS.iter().any(|marker| root.join(marker).exists())
        || !matches!(text("run/systemd/container").trim(), "" | "wsl")
        || GROUP_NAMES.iter().any(|name| groups.contains(name))
        || (has_own_pids && !is_wsl)
}
