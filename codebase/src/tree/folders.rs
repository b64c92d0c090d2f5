//! Folders that belong to the system, a user or a tool, and so to no one project.

use std::path::Path;

const SYSTEM: &[&str] = &[
    "/",
    "/Applications",
    "/Library",
    "/Users",
    "/Volumes",
    "/boot",
    "/dev",
    "/dev/shm",
    "/etc",
    "/home",
    "/lib",
    "/lib64",
    "/media",
    "/mnt",
    "/nix",
    "/nix/store",
    "/opt",
    "/private",
    "/private/tmp",
    "/private/var",
    "/run",
    "/snap",
    "/srv",
    "/tmp",
    "/usr",
    "/usr/include",
    "/usr/lib",
    "/usr/lib64",
    "/usr/local",
    "/usr/local/lib",
    "/usr/share",
    "/var",
    "/var/lib",
    "/var/log",
    "/var/tmp",
];
const SYSTEM_TREES: &[&str] = &[
    "/System",
    "/bin",
    "/proc",
    "/sbin",
    "/sys",
    "/usr/bin",
    "/usr/libexec",
    "/usr/local/bin",
    "/usr/local/sbin",
    "/usr/sbin",
];
const USER_BINS: &[&str] = &[".bun/bin", ".cargo/bin", ".deno/bin", ".local/bin", "go/bin"];
const TOOL_HOMES: &[&str] = &[
    ".asdf",
    ".fnm",
    ".goenv",
    ".jenv",
    ".linuxbrew",
    ".nodenv",
    ".nvm",
    ".pyenv",
    ".rbenv",
    ".rustup",
    ".rvm",
    ".sdkman",
    ".volta",
    "opt/homebrew",
    "opt/pyenv",
    "usr/local/Homebrew",
    "usr/local/nvm",
];
const PACKAGE_FOLDERS: &[&str] = &["dist-packages", "node_modules", "site-packages"];

pub(super) fn is_system(folder: &Path) -> bool {
    SYSTEM.iter().any(|system| folder == Path::new(system)) || is_in_system_tree(folder)
}

fn is_in_system_tree(folder: &Path) -> bool {
    SYSTEM_TREES.iter().any(|tree| folder.starts_with(tree))
}

pub(super) fn is_home(folder: &Path) -> bool {
    folder == Path::new("/root")
        || folder.parent().is_some_and(|homes| homes == Path::new("/home") || homes == Path::new("/Users"))
        || std::env::home_dir().is_some_and(|own| own == folder)
}

pub(super) fn is_shared(folder: &Path) -> bool {
    is_system(folder) || is_home(folder)
}

/// A version or package manager's own folder, which is often a clone of that tool.
pub(super) fn is_tool_home(folder: &Path) -> bool {
    TOOL_HOMES.iter().any(|home| folder.ends_with(home))
}

pub(super) fn holds_commands(folder: &Path) -> bool {
    is_in_system_tree(folder) || USER_BINS.iter().any(|bin| folder.ends_with(bin))
}

pub(super) fn holds_packages(folder: &Path) -> bool {
    PACKAGE_FOLDERS.iter().any(|packages| folder.ends_with(packages))
}
