//! Rules on how much a process holds.

use monitor_model::{ProcessDetails, Severity, count_text};

use super::{Remark, Table, has};

const MANY_THREADS: u32 = 500;
const TOO_MANY_THREADS: u32 = 1000;
const MANY_DESCRIPTORS: u32 = 1000;
const THREADED: &str = "chrome firefox code idea java dotnet python node mysqld mariadb postgres xorg dockerd \
    windowserver containerd kubelet clickhouse mongod varnish beam qemu sqlservr ceph httpd apache";
const CONNECTED: &str = "mysql mariadb postgres nginx httpd apache chrome firefox code java dotnet dockerd \
    containerd haproxy envoy redis valkey mongod clickhouse beam";

pub(super) fn threads(process: &ProcessDetails, _: &Table<'_>) -> Remark {
    let count = process.threads.filter(|count| *count >= MANY_THREADS && !has(process, THREADED))?;
    let severity = if count > TOO_MANY_THREADS { Severity::Critical } else { Severity::Warning };
    Some((severity, format!("it has {} threads", count_text(count.into()))))
}

pub(super) fn descriptors(process: &ProcessDetails, _: &Table<'_>) -> Remark {
    let count = process.descriptors.filter(|count| *count >= MANY_DESCRIPTORS && !has(process, CONNECTED))?;
    Some((Severity::Info, format!("it has {} open files and sockets", count_text(count.into()))))
}
