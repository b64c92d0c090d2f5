//! Units and containers, from control groups and from the files of container runtimes.

use std::fs::File;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};
use serde_json::Value;

use super::proc_file::{proc_path, read_bytes, read_text};
use super::rights::{on_spare_thread, shares_namespace};
use crate::{Container, Placement, hostname};

const CONTAINERD_TASKS: [&str; 2] =
    ["run/containerd/io.containerd.runtime.v2.task", "run/k3s/containerd/io.containerd.runtime.v2.task"];
/// The annotations of containerd and of CRI-O that name a pod and its container.
const POD_KEYS: [[&str; 2]; 2] = [
    ["io.kubernetes.cri.sandbox-name", "io.kubernetes.cri.container-name"],
    ["io.kubernetes.pod.name", "io.kubernetes.container.name"],
];

static OURS: LazyLock<Placement> =
    LazyLock::new(|| from_groups(&read_text("/proc/self/cgroup").unwrap_or_default()));

pub(crate) fn placement(pid: u32) -> Placement {
    let mut found = from_groups(&read_text(proc_path(pid, "cgroup")).unwrap_or_default());
    found.container.take_if(|container| OURS.container.as_ref() == Some(container));
    // A unit with `ProtectHostname` has a host name of its own, and is no container.
    let may_be_one = found
        .container
        .as_ref()
        .map_or(found.unit.is_none() || found.unit == OURS.unit, |it| it.name.is_none());
    if let Some(name) = may_be_one.then(|| own_host_name(pid)).flatten() {
        found.container.get_or_insert_default().name = Some(name);
    }
    found
}

fn own_host_name(pid: u32) -> Option<String> {
    let namespace = File::open(proc_path(pid, "ns/uts")).ok().filter(|_| !shares_namespace(pid, "uts"))?;
    let inside = on_spare_thread(|| {
        move_into_link_name_space(namespace.as_fd(), Some(LinkNameSpaceType::HostNameAndNISDomainName))?;
        Ok(hostname())
    });
    inside.ok().filter(|name| *name != hostname())
}

// 0::/kubepods.slice/kubepods-pod1a2b.slice/cri-containerd-<64 digits>.scope
// 1:name=systemd:/docker/<64 digits>
fn from_groups(groups: &str) -> Placement {
    let paths = groups.lines().filter_map(|line| line.splitn(3, ':').nth(2));
    let placements = paths.map(|path| path.split('/').fold((Placement::default(), ""), step).0);
    placements.max_by_key(|it| (it.container.is_some(), it.unit.is_some())).unwrap_or_default()
}

/// Goes down one folder of a group's path.
fn step<'a>((above, parent): (Placement, &str), folder: &'a str) -> (Placement, &'a str) {
    let stem = folder.trim_end_matches(".scope");
    let id = stem
        .rsplit(['-', ':'])
        .next()
        .filter(|id| id.len() == 64 && id.bytes().all(|it| it.is_ascii_hexdigit()));
    let name = (folder.strip_prefix("lxc.payload."))
        .or_else(|| folder.strip_prefix("systemd-nspawn@")?.strip_suffix(".service"))
        .or((parent == "lxc").then_some(folder));
    let container = Container { id: id.map(String::from), name: name.map(String::from) };
    let here = if (id.is_some() && !folder.contains("conmon")) || name.is_some() {
        // The unit above a container is its runtime's.
        Placement { unit: None, container: Some(container) }
    } else if folder.ends_with(".service") && !folder.starts_with("user@") {
        Placement { unit: Some(folder.replace(r"\x2d", "-")), ..above }
    } else {
        above
    };
    (here, folder)
}

pub(crate) fn container_names(id: &str) -> Vec<String> {
    let home = std::env::home_dir().map(|home| home.join(".local/share"));
    names_under(Path::new("/"), std::env::var_os("XDG_DATA_HOME").map(PathBuf::from).or(home), id)
}

/// `own_data` is where a runtime that runs without root keeps its files.
fn names_under(root: &Path, own_data: Option<PathBuf>, id: &str) -> Vec<String> {
    let json = |path: PathBuf| serde_json::from_slice::<Value>(&read_bytes(path)?).ok();
    let text = |value: &Value| value.as_str().map(|name| name.trim_start_matches('/').to_owned());
    let data = || [root.join("var/lib")].into_iter().chain(own_data.clone());
    let docker = || {
        let moved =
            json(root.join("etc/docker/daemon.json")).and_then(|it| Some(root.join(text(&it["data-root"])?)));
        let mut folders = moved.into_iter().chain(data().map(|folder| folder.join("docker")));
        let config =
            folders.find_map(|folder| json(folder.join("containers").join(id).join("config.v2.json")))?;
        let labels = &config["Config"]["Labels"];
        let others = [&config["Name"], &labels["com.docker.compose.service"]].map(text).into_iter().flatten();
        Some(pod_names(labels).into_iter().chain(others).collect())
    };
    let annotated = || {
        let spaces =
            CONTAINERD_TASKS.iter().flat_map(|tasks| root.join(tasks).read_dir()).flatten().flatten();
        let cri_o = root.join("run/containers/storage/overlay-containers").join(id).join("userdata");
        let mut bundles = spaces.map(|space| space.path().join(id)).chain([cri_o]);
        let notes = &bundles.find_map(|bundle| json(bundle.join("config.json")))?["annotations"];
        Some(Vec::from_iter(pod_names(notes).into_iter().chain(text(&notes["nerdctl/name"]))))
            .filter(|it| !it.is_empty())
    };
    let podman = || {
        let mut lists =
            data().filter_map(|it| json(it.join("containers/storage/overlay-containers/containers.json")));
        lists.find_map(|list| {
            let listed = list.as_array()?.iter().find(|container| container["id"] == id)?;
            Some(listed["names"].as_array()?.iter().filter_map(text).collect())
        })
    };
    docker().or_else(annotated).or_else(podman).unwrap_or_default()
}

fn pod_names(labels: &Value) -> Vec<String> {
    let names =
        POD_KEYS.iter().find_map(|[pod, container]| labels[pod].as_str().zip(labels[container].as_str()));
    names.map_or(Vec::new(), |(pod, container)| {
        vec![format!("{pod}/{container}"), pod.into(), container.into()]
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const ID: &str = "4f66ad9a0b2e5c1d7788990011223344556677889900aabbccddeeff00112233";

    #[test]
    fn a_group_tells_the_unit_and_the_container() {
        for (groups, unit, container) in [
            ("0::/system.slice/shop.service", Some("shop.service"), None),
            (
                r"0::/system.slice/system-a.slice/mail@eu\x2d1.service/payload",
                Some("mail@eu-1.service"),
                None,
            ),
            ("0::/user.slice/user-1000.slice/session-3.scope", None, None),
            ("0::/user.slice/user-1000.slice/user@1000.service/app.slice/vte-spawn-1.scope", None, None),
            (
                "0::/user.slice/user-1000.slice/user@1000.service/app.slice/sync.service",
                Some("sync.service"),
                None,
            ),
            ("0::/system.slice/docker-ID.scope", None, Some(ID)),
            (
                "5:memory:/docker/ID\n1:name=systemd:/docker/ID\n0::/system.slice/containerd.service",
                None,
                Some(ID),
            ),
            ("0::/kubepods.slice/kubepods-pod1a_2b.slice/cri-containerd-ID.scope", None, Some(ID)),
            ("0::/system.slice/containerd.service/kubepods-pod1.slice:cri-containerd:ID", None, Some(ID)),
            ("0::/machine.slice/libpod-ID.scope/container", None, Some(ID)),
            ("0::/machine.slice/libpod-conmon-ID.scope", None, None),
            ("0::/lxc.payload.db/system.slice/redis.service", Some("redis.service"), Some("db")),
            ("0::/", None, None),
        ] {
            let found = from_groups(&groups.replace("ID", ID));
            let name = found.container.and_then(|it| it.id.or(it.name));
            assert_eq!((found.unit.as_deref(), name.as_deref()), (unit, container), "{groups}");
        }
    }

    #[test]
    fn each_runtime_has_the_name_in_its_files() {
        let docker = r#"{"Name":"/shop-web-1","Config":{"Labels":{"com.docker.compose.service":"web"}}}"#;
        let pod = r#"{"annotations":{"io.kubernetes.cri.sandbox-name":"shop-7d9","io.kubernetes.cri.container-name":"api"}}"#;
        let podman = r#"[{"id":"1","names":["other"]},{"id":"ID","names":["shop"]}]"#;
        for (file, content, expected) in [
            ("var/lib/docker/containers/ID/config.v2.json", docker, "shop-web-1 web"),
            ("data/docker/containers/ID/config.v2.json", docker, "shop-web-1 web"),
            (
                "run/containerd/io.containerd.runtime.v2.task/k8s.io/ID/config.json",
                pod,
                "shop-7d9/api shop-7d9 api",
            ),
            ("home/containers/storage/overlay-containers/containers.json", podman, "shop"),
            ("var/lib/docker/containers/ID/config.v2.json", "{\"Name\":", ""),
        ] {
            let root = tempfile::tempdir().unwrap();
            for (file, content) in
                [(file, content), ("etc/docker/daemon.json", r#"{"data-root":"/data/docker"}"#)]
            {
                let path = root.path().join(file.replace("ID", ID));
                std::fs::create_dir_all(path.parent().unwrap()).unwrap();
                std::fs::write(path, content.replace("ID", ID)).unwrap();
            }
            assert_eq!(
                names_under(root.path(), Some(root.path().join("home")), ID).join(" "),
                expected,
                "{file}"
            );
        }
    }
}
