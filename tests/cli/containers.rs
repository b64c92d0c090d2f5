//! Targets in other namespaces, and targets that are not to be trusted.

use serde_json::Value;

use crate::sandbox::{AS_NOBODY, Sandbox, files_under, json_of, step, text};
use crate::workload::{Checkout, NODE, Workload, assert_blamed_within};

/// Starts a program as pid 1 of new pid, mount and network namespaces, at a path that only it has.
fn contain(checkout: Checkout, unshare: &str, command: &str) -> Workload {
    let inside = format!(
        "ip link set lo up && mount -t tmpfs none /mnt && cp -r . /mnt/app && cd /mnt/app && exec {command}"
    );
    checkout.start(&format!("{unshare} --pid --mount --net --fork --mount-proc sh -c '{inside}'"))
}

fn expect_from_the_host(program: &str, command: &str, function: &str) {
    let sandbox = Sandbox::new();
    let workload = contain(sandbox.checkout(program).built(), "unshare", command);
    // A young JVM spends its first seconds compiling.
    let window = if program.ends_with("java") { "4s" } else { "2s" };
    let report = sandbox.investigate(&workload, &["--attach", "--duration", window]);
    workload.assert_blamed(&report, "cpu", &[function]);
    assert_eq!(report["process"]["codebase_root"], "/mnt/app");
    assert!(report["correlations"][0]["source"].to_string().contains("CULPRIT"), "{:#}", report["steps"]);
    assert!(
        step(&report, "profile")["limitation"].is_null() || program.ends_with("java"),
        "{:#}",
        report["steps"]
    );
}

#[test]
fn javascript_runtimes_are_reached_inside_their_namespaces() {
    require!("unshare", "ip", "node", "deno", "bun");
    require_root!();
    expect_from_the_host("shop-js", "node server.js render", "renderCatalog");
    expect_from_the_host("billing-ts", "deno run --inspect src/main.ts", "exportLedger");
    expect_from_the_host("billing-ts", "bun --inspect=127.0.0.1:0/x src/main.ts", "exportLedger");
}

#[test]
fn compiled_programs_are_reached_inside_their_namespaces() {
    require!("unshare", "ip", "go", "gcc");
    require_root!();
    expect_from_the_host("gateway-go", "./app route pprof", "matchRoute");
    expect_from_the_host("indexer-c", "./app words", "count_words");
}

#[test]
fn python_and_java_are_reached_inside_their_namespaces() {
    require!("unshare", "ip", "python3", "javac");
    require_root!();
    expect_from_the_host("reports-py", "python3 worker.py report", "build_report");
    expect_from_the_host("search-java", "java -cp classes search.Search tokenize", "tokenize");
}

#[test]
fn an_ordinary_user_reaches_their_own_rootless_container() {
    require!("unshare", "ip", "setpriv", "go");
    require_root!();
    let sandbox = Sandbox::new();
    let workload = contain(
        sandbox.checkout("gateway-go").built(),
        &format!("{AS_NOBODY} unshare --map-root-user"),
        "./app route pprof",
    );
    let report =
        json_of(&sandbox.shell(&format!(
            "chown 65534 $HOME && {AS_NOBODY} $MONITOR investigate {} -d 2s",
            workload.pid()
        )));
    workload.assert_blamed(&report, "cpu", &["matchRoute"]);
    assert_eq!(step(&report, "profile")["receipt"]["provider"], "go-pprof");
}

#[test]
fn inside_a_container_the_application_at_pid_1_can_be_investigated() {
    require!("unshare", "nsenter", "ip", "gcc");
    require_root!();
    let sandbox = Sandbox::new();
    let workload = contain(sandbox.checkout("indexer-c").built(), "unshare", "./app words");
    let script = format!(
        "nsenter --target $(cat /proc/{0}/task/{0}/children) --pid --mount $MONITOR investigate 1 -d 2s",
        workload.pid()
    );
    let report = json_of(&sandbox.shell(&script));
    assert_blamed_within(&workload.folder, 0, &report, "cpu", &["count_words"]);
    assert_eq!(report["pid"], 1);
}

fn assert_nothing_leaked(sandbox: &Sandbox, report: &Value, secret: &str) {
    assert_eq!(report["verdict"], "complete", "{:#}", report["steps"]);
    let stored: String =
        files_under(&sandbox.home()).iter().map(|file| text(&std::fs::read(file).unwrap())).collect();
    assert!(!(stored + &report.to_string()).contains(secret));
}

#[test]
fn root_reads_no_source_that_the_target_could_not() {
    require!("gcc", "setpriv");
    require_root!();
    let secret = "only-root-may-read-this";
    let private = format!("yes {secret} | head -99 > private.c; chmod 600 private.c");
    for swap in [
        &format!("{private}; ln -sf private.c indexer.c"),
        "rm indexer.c; mkfifo indexer.c",
        "ln -sf /dev/zero indexer.c",
    ] {
        let sandbox = Sandbox::new();
        let workload =
            sandbox.checkout("indexer-c").built().sh(swap).start(&format!("{AS_NOBODY} ./app words"));
        let report = sandbox.investigate(&workload, &["--duration", "1s"]);
        assert_eq!(step(&report, "correlate")["limitation_code"], "source_unavailable");
        assert_nothing_leaked(&sandbox, &report, secret);
    }
}

#[test]
fn a_source_map_that_is_private_a_fifo_or_a_device_is_not_read() {
    require!("node", "esbuild", "setpriv");
    require_root!();
    let build = "esbuild src/main.ts --bundle --minify --sourcemap --platform=node --outfile=dist/main.js; cd dist; sed -i s/exportLedger/onlyInTheMap/g main.js.map";
    for swap in
        ["chmod 600 main.js.map", "rm main.js.map; mkfifo main.js.map", "ln -sf /dev/zero main.js.map"]
    {
        let sandbox = Sandbox::new();
        let checkout =
            sandbox.checkout("billing-ts").sh(&format!("cp $(command -v node) .; {build}; {swap}"));
        let report = sandbox.investigate(
            &checkout.start(&format!("{AS_NOBODY} ./{NODE} dist/main.js")),
            &["--duration", "1s"],
        );
        assert_eq!(report["finding"]["culprit"]["file"], "dist/main.js");
        assert_nothing_leaked(&sandbox, &report, "onlyInTheMap");
    }
}

#[test]
fn the_lines_last_commit_is_found_and_the_repositorys_commands_are_not_run() {
    require!("gcc", "git");
    let sandbox = Sandbox::new();
    let script = "git init -q; git add indexer.c; git -c user.name='Test Author' -c user.email=test@example.com commit -qm 'Count words'
        printf '\\n\\n' | cat - indexer.c > moved; mv moved indexer.c
        echo '* filter=run diff=run' > .gitattributes
        for key in core.fsmonitor core.pager filter.run.clean filter.run.smudge diff.run.textconv; do git config $key \"touch $PWD/ran\"; done";
    let workload = sandbox.checkout("indexer-c").sh(script).built().start("./app words");
    let report = sandbox.investigate(&workload, &["--duration", "1s"]);
    let commit = &report["correlations"][0]["last_commit"];
    assert_eq!([&commit["author"], &commit["subject"]], ["Test Author", "Count words"]);
    assert!(!workload.folder.join("ran").exists());
}
