//! Ordinary users, seccomp filters and namespaces.

use std::fs;
use std::os::unix::process::{CommandExt, parent_id};
use std::sync::atomic::{AtomicU32, Ordering};

use monitor_host::Process;
use monitor_model::{Code, Frame};
use monitor_sampler::{Method, availability};

use crate::profiles::*;
use crate::workshop::{GCC, Workshop, skip};

const AGAIN: &str = "SAMPLER_TEST_RESTRICTED";
/// Locked memory is counted per user, so each test gets a user id of its own.
static USERS: AtomicU32 = AtomicU32::new(0);

fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

/// Runs the calling test again behind `prefix`, as an ordinary user. Returns true in that second run.
fn is_restricted(prefix: &str) -> bool {
    if std::env::var_os(AGAIN).is_some() {
        return true;
    }
    let copy = format!("gcc -o no_perf no_perf.c; cp '{}' tests", std::env::current_exe().unwrap().display());
    let Some(shop) = Workshop::building(&copy) else { return false };
    let mut again =
        shop.shell(&format!("{prefix} ./tests --exact {}", std::thread::current().name().unwrap()));
    if is_root() {
        let user = 40_000 + std::process::id() % 2500 * 8 + USERS.fetch_add(1, Ordering::Relaxed);
        again.uid(user).gid(user).env_remove("TMPDIR").env("PATH", "/usr/local/bin:/usr/bin:/bin");
    }
    let output = again.env(AGAIN, "1").output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(report.contains("1 passed"), "{report}{}", String::from_utf8_lossy(&output.stderr));
    false
}

#[test]
fn an_ordinary_user_samples_both_events_at_once_with_little_locked_memory_and_few_descriptors() {
    let locked = if is_root() { "ulimit -l 64;" } else { "" };
    if !is_restricted(&format!("{locked} ulimit -Sn 256; exec")) {
        return;
    }
    let Some(shop) = Workshop::building(GCC) else { return };
    let target = shop.start("./sick crowd 300");
    std::thread::scope(|scope| {
        let faults = scope.spawn(|| sample(&target.process, Method::PerfPageFaults, &moment()));
        let sampled = cpu_of(&target.process);
        assert_blames(&sampled, "mix");
        assert!(!limitation(&sampled, Code::LostSamples).is_some_and(|said| said.contains("descriptors")));
        assert_eq!(faults.join().unwrap().unwrap().limitations, []);
    });
}

#[test]
fn system_calls_are_charged_to_their_caller_or_reported_as_unseen() {
    let Some(shop) = Workshop::building(GCC) else { return };
    let target = shop.start("./sick zeros");
    let is_reported =
        |it: &_| limitation(it, Code::PermissionDenied).is_some_and(|said| said.contains("in the kernel"));
    let sampled = until(
        |it| is_reported(it) || it.profile.samples() > 150,
        |window| sample(&target.process, Method::PerfCpu, window),
    );
    if !is_reported(&sampled) {
        assert_blames(&sampled, "read_zeros");
    }
    drop(target);
    is_restricted("exec");
}

#[test]
fn a_replaced_library_is_still_unwound_and_never_named_after_its_replacement() {
    let Some(shop) = Workshop::building(&format!("{GCC}; gcc -O2 -g -shared -fPIC -o a.so plugin.c")) else {
        return;
    };
    let target = shop.start("./sick library ./a.so");
    shop.run("gcc -O2 -g -shared -fPIC -DOTHER -o b.so plugin.c; mv b.so a.so");
    let sampled = cpu_of(&target.process);
    assert_blames(&sampled, "run_plugin");
    match limitation(&sampled, Code::MissingSymbols) {
        None => assert_blames(&sampled, "first_plugin"),
        Some(said) => {
            assert!(said.contains("a.so, which was deleted or replaced"), "{said}");
            assert_share(&sampled, 0.8, |stack| &*stack[0].function == Frame::UNKNOWN);
        }
    }
    drop(target);
    is_restricted("exec");
}

#[test]
fn another_users_process_is_refused_with_the_missing_permission() {
    if std::env::var_os(AGAIN).is_none() && !is_root() {
        return eprintln!("skipped: only root can be two users");
    }
    if is_restricted("exec") {
        let roots = Process::open(parent_id()).unwrap();
        for outcome in [sample(&roots, Method::PerfCpu, &moment()), waiting_stacks(&roots)] {
            let refusal = outcome.unwrap_err();
            assert_eq!(refusal.code, Code::PermissionDenied);
            assert!(refusal.to_string().contains("CAP_SYS_PTRACE"), "{refusal}");
        }
    }
}

#[test]
fn under_a_seccomp_filter_the_filter_is_named_and_ptrace_serves() {
    if !is_restricted("exec ./no_perf") {
        return assert_eq!(availability(), Ok(()));
    }
    let Some(shop) = Workshop::building(GCC) else { return };
    let target = shop.start("./sick words");
    let refusal = availability().unwrap_err();
    assert!(refusal.code == Code::PermissionDenied && refusal.message.contains("seccomp"), "{refusal}");
    assert_eq!(sample(&target.process, Method::PerfCpu, &moment()).unwrap_err(), refusal);
    let sampled =
        until(|it| it.profile.samples() >= 20, |window| sample(&target.process, Method::Ptrace, window));
    assert_blames(&sampled, "count_words");
}

#[test]
fn a_target_in_other_namespaces_has_its_perf_map_and_build_id_file_read_through_its_root() {
    let build =
        format!("{GCC} -Wl,--build-id=0xabcdef01; objcopy --only-keep-debug sick sick.debug; strip sick");
    let Some(shop) = Workshop::building(&build) else { return };
    let user = if is_root() { "" } else { "--map-root-user" };
    let unshare = format!("unshare {user} --pid --mount --net --fork --kill-child");
    if !shop.shell(&format!("{unshare} true")).status().unwrap().success() {
        skip::<()>("namespaces cannot be made here");
        return;
    }
    // A root of its own, which has the only copy of each file at the path that the target knows.
    let inside = "mkdir -p root/tmp root/usr/lib/debug/.build-id/ab
        mv sick.debug root/usr/lib/debug/.build-id/ab/cdef01.debug
        cp --parents $(ldd sick | grep -o '/[^ ]*') root
        mv sick root";
    shop.run(inside);
    let outer = shop.start(&format!("{unshare} --root root /sick jit"));
    let children =
        fs::read_to_string(outer.process.proc_path(&format!("task/{}/children", outer.process.pid())));
    let target = Process::open(children.unwrap().trim().parse().unwrap()).unwrap();
    assert_eq!(target.inner_pid(), 1);
    assert_share(&cpu_of(&target), 0.9, |stack| {
        &*stack[0].function == "generated_loop" && is_hot(stack[1], "run_generated")
    });
}
