//! From a busy process to its line, in every runtime.

use serde_json::Value;

use crate::sandbox::{AS_NOBODY, Sandbox, json_of, step};
use crate::workload::{CLOSED_NODE, Checkout, NODE, assert_blamed_within};

fn provider(report: &Value) -> &Value {
    &step(report, "profile")["receipt"]["provider"]
}

/// Starts a busy program and expects its marked line, from the given profiler, with every step done.
fn expect(
    sandbox: &Sandbox,
    checkout: Checkout,
    command: &str,
    flags: &[&str],
    function: &str,
    profiler: &str,
) -> Value {
    let workload = checkout.start(command);
    let report = sandbox.investigate(&workload, flags);
    workload.assert_blamed(&report, "cpu", &[function]);
    assert_eq!((provider(&report).as_str(), report["verdict"].as_str()), (Some(profiler), Some("complete")));
    report
}

fn expect_built(program: &str, command: &str, flags: &[&str], function: &str, profiler: &str) -> Value {
    let sandbox = Sandbox::new();
    expect(&sandbox, sandbox.checkout(program).built(), command, flags, function, profiler)
}

fn expect_node(arguments: &str, function: &str) -> Value {
    expect_built("shop-js", &format!("{NODE} {arguments}"), &[], function, "node-inspector")
}

#[test]
fn node_gives_the_line_with_its_source_and_all_seven_steps() {
    require!("node");
    let report = expect_node("server.js render", "renderCatalog");
    let steps: Vec<_> =
        report["steps"].as_array().unwrap().iter().map(|step| [&step["step"], &step["status"]]).collect();
    let names = ["identify", "snapshot", "profile", "correlate", "semantic", "stash", "issue"];
    assert_eq!(serde_json::json!(steps), serde_json::json!(names.map(|name| [name, "ok"])));
    assert_eq!((&report["project"], &report["service"]), (&"shop".into(), &"server".into()));
    assert!(report["correlations"][0]["source"].to_string().contains("JSON.stringify(catalog)"));
    assert!(report["semantic_hits"].to_string().contains("etag() + renderCatalog()"));
}

#[test]
fn node_names_the_line_that_calls_a_library() {
    require!("node");
    assert_eq!(expect_node("server.js audit", "auditCatalog")["finding"]["callee"], "deepStrictEqual");
}

#[test]
fn node_answers_with_a_stuck_event_loop() {
    require!("node");
    expect_node("server.js stuck", "renderCatalog");
}

#[test]
fn node_tells_two_calls_of_one_package_apart_in_an_es_module() {
    require!("node");
    assert_eq!(expect_node("module.mjs", "rebuild")["finding"]["callee"], "slugify");
}

#[test]
fn node_workers_are_profiled_and_the_applications_port_is_left_alone() {
    require!("node");
    let sandbox = Sandbox::new();
    for (command, flags, profiler) in [
        ("env NODE_OPTIONS=--inspect=127.0.0.1:0 node-unread workers.js", &[][..], "node-inspector"),
        ("node-unread --inspect-port=0 workers.js", &["--attach"], "node-inspector"),
        ("node workers.js", &[], "memory"),
    ] {
        let report = expect(&sandbox, sandbox.checkout("shop-js"), command, flags, "resizeImage", profiler);
        assert!(
            !std::path::Path::new(report["process"]["cwd"].as_str().unwrap()).join("knocks.log").exists()
        );
    }
}

#[test]
fn a_node_whose_memory_makes_no_sense_says_so_and_what_attaching_adds_and_then_does_it() {
    require!("node");
    let sandbox = Sandbox::new();
    let workload = sandbox.start("shop-js", &format!("{CLOSED_NODE} server.js coupon"));
    let observed = sandbox.investigate(&workload, &[]);
    assert_eq!((&observed["finding"]["culprit"], provider(&observed)), (&Value::Null, &"perf-events".into()));
    let finding = observed["finding"].to_string();
    assert!(
        finding.contains("is not laid out as") && finding.contains("--attach"),
        "{:#}",
        observed["finding"]
    );
    let attached = sandbox.investigate(&workload, &["--attach"]);
    workload.assert_blamed(&attached, "cpu", &["validateCoupon"]);
    assert!(attached["touched"].to_string().contains("closed the inspector again"));
}

#[test]
fn node_is_not_signalled_when_the_inspectors_port_is_taken() {
    require!("node");
    let (sandbox, taken) = (Sandbox::new(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let command =
        format!("node-unread --inspect-port={} server.js render", taken.local_addr().unwrap().port());
    let report = sandbox.investigate(&sandbox.start("shop-js", &command), &["--attach"]);
    assert!(step(&report, "profile")["limitation"].to_string().contains("is taken"), "{:#}", report["steps"]);
    assert!(!report["touched"].to_string().contains("SIGUSR1"));
    taken.set_nonblocking(true).unwrap();
    assert!(taken.accept().is_err(), "the port's real owner was contacted");
}

#[test]
fn node_with_a_perf_map_gets_one_issue_from_its_memory_the_map_and_its_inspector() {
    require!("node", "node-unread");
    let sandbox = Sandbox::new();
    let options = "--inspect-port=0 --perf-basic-prof --interpreted-frames-native-stack server.js render";
    let mut issues = Vec::new();
    for (node, flags, profiler) in [
        ("node", &[][..], "memory"),
        ("node-unread", &[], "perf-events"),
        ("node-unread", &["--attach"], "node-inspector"),
    ] {
        let workload = sandbox.start("shop-js", &format!("{node} {options}"));
        let report = sandbox.investigate(&workload, flags);
        std::fs::remove_file(format!("/tmp/perf-{}.map", workload.pid())).unwrap();
        assert_eq!(provider(&report), profiler, "{:#}", report["steps"]);
        issues.push(report["issue"]["id"].clone());
    }
    assert!(issues.iter().all(|issue| issue.is_string() && *issue == issues[0]), "{issues:?}");
}

#[test]
fn a_minified_bundle_is_blamed_in_its_typescript_source() {
    require!("node", "esbuild");
    for map in ["--sourcemap", "--sourcemap=inline"] {
        let sandbox = Sandbox::new();
        let build =
            format!("esbuild src/main.ts --bundle --minify {map} --platform=node --outfile=dist/main.js");
        let workload = sandbox.checkout("billing-ts").sh(&build).start(&format!("{NODE} dist/main.js"));
        assert_blamed_within(
            &workload.folder,
            1,
            &sandbox.investigate(&workload, &[]),
            "cpu",
            &["exportLedger"],
        );
    }
}

#[test]
fn a_corrupt_source_map_costs_names_and_not_the_run() {
    require!("node", "esbuild");
    let sandbox = Sandbox::new();
    let build = "esbuild src/main.ts --bundle --sourcemap --platform=node --outfile=dist/main.js; echo '{' > dist/main.js.map";
    let report = sandbox
        .investigate(&sandbox.checkout("billing-ts").sh(build).start(&format!("{NODE} dist/main.js")), &[]);
    assert_eq!(
        (&report["verdict"], &report["finding"]["culprit"]["file"]),
        (&"complete".into(), &"dist/main.js".into())
    );
    assert!(step(&report, "profile")["limitation"].to_string().contains("main.js"), "{:#}", report["steps"]);
}

#[test]
fn deno_gives_the_typescript_line() {
    require!("deno");
    expect_built(
        "billing-ts",
        "deno run --inspect=127.0.0.1:0 src/main.ts",
        &["--attach"],
        "exportLedger",
        "deno-inspector",
    );
}

#[test]
fn deno_gives_the_function_of_a_call_that_was_inlined() {
    require!("deno");
    let sandbox = Sandbox::new();
    let workload = sandbox.checkout("shop-js").built().start("deno run -A --inspect=127.0.0.1:0 module.mjs");
    let report = sandbox.investigate(&workload, &["--attach"]);
    // V8 answers for its stack at a loop's head too, and a crowded machine gets few answers.
    crate::workload::assert_blamed_within(&workload.folder, 1, &report, "cpu", &["rebuild"]);
    assert_eq!(provider(&report), "deno-inspector");
}

#[test]
fn without_attach_deno_stays_optimised_and_is_never_blamed_with_high_confidence() {
    require!("deno");
    let sandbox = Sandbox::new();
    let workload = sandbox.start("shop-js", "deno run -A --inspect=127.0.0.1:0 module.mjs");
    let report = sandbox.investigate(&workload, &["--max-pause", "5s", "--duration", "4s"]);
    let finding = &report["finding"];
    assert!(
        finding["confidence"] != "high" && finding["next_actions"].to_string().contains("--attach"),
        "{finding:#}"
    );
    assert!(!report["touched"].to_string().contains("discarded"));
}

#[test]
fn bun_gives_the_typescript_line() {
    require!("bun");
    let report = expect_built(
        "billing-ts",
        "bun --inspect=127.0.0.1:0/hidden-path src/main.ts",
        &[],
        "exportLedger",
        "bun-inspector",
    );
    assert!(!report.to_string().contains("hidden-path"));
}

#[test]
fn deno_and_bun_are_never_signalled() {
    require!("deno", "bun");
    for command in ["deno run src/main.ts", "bun src/main.ts"] {
        let sandbox = Sandbox::new();
        let report =
            sandbox.investigate(&sandbox.start("billing-ts", command), &["--attach", "--duration", "1s"]);
        assert_eq!(step(&report, "profile")["limitation_code"], "no_profiling_port");
    }
}

#[test]
fn go_finds_pprof_among_its_ports() {
    require!("go");
    expect_built("ledger-go", "./app json", &[], "encodeEntries", "go-pprof");
}

#[test]
fn go_is_one_issue_through_pprof_and_stripped_through_the_sampler() {
    require!("go");
    let sandbox = Sandbox::new();
    let served = expect(
        &sandbox,
        sandbox.checkout("gateway-go").built(),
        "./app route pprof",
        &[],
        "matchRoute",
        "go-pprof",
    );
    let stripped = sandbox.checkout("gateway-go").sh("go build -trimpath -ldflags='-s -w' -o app .");
    let sampled = expect(&sandbox, stripped, "./app route", &[], "matchRoute", "perf-events");
    assert_eq!(served["issue"]["id"], sampled["issue"]["id"]);
}

#[test]
fn go_that_does_not_link_pprof_is_not_asked() {
    require!("go");
    let sandbox = Sandbox::new();
    let unlinked = sandbox.checkout("ledger-go").sh("sed -i '/http\\/pprof/d' main.go").built();
    let report = expect(&sandbox, unlinked, "./app json", &[], "encodeEntries", "perf-events");
    assert!(!report["touched"].to_string().contains("port"), "{}", report["touched"]);
}

#[test]
fn a_pprof_address_of_another_process_is_refused() {
    require!("go");
    let (sandbox, other) = (Sandbox::new(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let flags = ["--pprof-addr", &other.local_addr().unwrap().to_string()];
    let report = expect(
        &sandbox,
        sandbox.checkout("ledger-go").built(),
        "./app json",
        &flags,
        "encodeEntries",
        "perf-events",
    );
    assert_eq!(step(&report, "profile")["limitation_code"], "port_not_owned");
    other.set_nonblocking(true).unwrap();
    assert!(other.accept().is_err(), "the port's real owner was contacted");
}

#[test]
fn c_is_charged_for_its_time_in_libc_after_its_binary_is_replaced() {
    require!("gcc");
    let sandbox = Sandbox::new();
    let workload = sandbox.start("indexer-c", "./app rows");
    std::fs::remove_file(workload.folder.join("app")).unwrap();
    std::fs::copy("/bin/true", workload.folder.join("app")).unwrap();
    workload.assert_blamed(&sandbox.investigate(&workload, &[]), "cpu", &["format_rows"]);
}

#[test]
fn c_without_debug_information_names_the_function_and_says_what_to_do() {
    require!("gcc");
    let sandbox = Sandbox::new();
    let workload = sandbox.checkout("indexer-c").sh("gcc -O2 -pthread -o app indexer.c").start("./app words");
    let report = sandbox.investigate(&workload, &[]);
    let culprit = &report["finding"]["culprit"];
    assert_eq!([&culprit["func"], &culprit["precision"]], ["count_words", "function"]);
    assert_eq!(step(&report, "profile")["limitation_code"], "missing_symbols");
}

#[test]
fn rust_is_blamed_in_an_inlined_function_on_threads_that_start_late() {
    require!("rustc");
    expect_built("ranker-rs", "./app", &[], "best_score", "perf-events");
}

#[test]
fn python_is_charged_for_its_time_in_the_standard_library() {
    require!("python3");
    expect_built("reports-py", "python3 worker.py report", &[], "build_report", "py-spy");
}

#[test]
fn java_is_found_in_its_source_tree() {
    require!("javac");
    expect_built(
        "search-java",
        "java -cp classes search.Search tokenize",
        &["--duration", "4s"],
        "tokenize",
        "memory",
    );
}

#[test]
fn where_perf_events_are_denied_a_jvm_is_sampled_by_dumps() {
    require!("gcc", "javac");
    let sandbox = Sandbox::new();
    let jail = sandbox.checkout("no-perf-c").built().folder.join("app");
    let app = sandbox.start("search-java", "java -cp classes search.Search tokenize");
    let report = json_of(&sandbox.shell(&format!(
        "{} $MONITOR investigate {} -d 10s --attach",
        jail.display(),
        app.pid()
    )));
    let finding = &report["finding"];
    // On a crowded machine the dumps are few, and the thread that they stop may not pass for saturated.
    let first =
        if finding["culprit"].is_null() { &report["profile"]["symbols"] } else { &finding["call_path"] };
    assert!(provider(&report) == "jvm-attach" && first.to_string().contains(".java"), "{finding:#}");
}

#[test]
fn an_ordinary_user_can_investigate_their_own_process() {
    require!("gcc", "setpriv");
    require_root!();
    let sandbox = Sandbox::new();
    let workload = sandbox.start("indexer-c", &format!("{AS_NOBODY} ./app words"));
    let script =
        format!("chown 65534 $HOME && {AS_NOBODY} $MONITOR investigate {} --duration 2s", workload.pid());
    let report = json_of(&sandbox.shell(&script));
    workload.assert_blamed(&report, "cpu", &["count_words"]);
    assert_eq!(report["verdict"], "complete");
}

#[test]
fn where_perf_events_are_denied_it_says_why_and_attaching_samples_by_ptrace() {
    require!("gcc");
    let sandbox = Sandbox::new();
    let jail = sandbox.checkout("no-perf-c").built().folder.join("app");
    let workload = sandbox.start("indexer-c", "./app words");
    let investigate = |flag| {
        json_of(&sandbox.shell(&format!(
            "{} $MONITOR investigate {} -d 2s {flag}",
            jail.display(),
            workload.pid()
        )))
    };
    let denied = investigate("");
    assert_eq!(
        [&denied["verdict"], &step(&denied, "profile")["limitation_code"]],
        ["partial", "permission_denied"]
    );
    let attached = investigate("--attach");
    workload.assert_blamed(&attached, "cpu", &["count_words"]);
    assert_eq!(provider(&attached), "ptrace");
    workload.assert_running_freely();
}
