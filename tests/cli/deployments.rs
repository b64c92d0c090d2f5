//! Programs as they are really deployed.

use serde_json::Value;

use crate::sandbox::{Sandbox, step};
use crate::workload::NODE;

fn expect(build: &str, command: &str, symptom: &str, function: &str) -> Value {
    let sandbox = Sandbox::new();
    let app = sandbox.checkout("deployed-mix").sh(build).start(command);
    let report = sandbox.json(&["investigate", &app.pid().to_string()]);
    app.assert_blamed(&report, symptom, &[function]);
    report
}

/// The report on `hot.py` or `hot.js`, once `build` has put it where `command` finds it.
fn expect_mix(build: &str, command: &str, after_start: &str) -> Value {
    let sandbox = Sandbox::new();
    let app = sandbox.checkout("hot-mix").sh(build).start(command);
    assert!(sandbox.shell(&format!("cd {} && {after_start}", app.folder.display())).status.success());
    let report = sandbox.investigate(&app, &[]);
    let (culprit, source) = (&report["finding"]["culprit"], &report["correlations"][0]["source"]);
    let quoted = source.as_array().into_iter().flatten().find(|quoted| quoted["line"] == culprit["line"]);
    assert!(
        culprit["func"] == "mix" && quoted.is_some_and(|it| it["text"].to_string().contains("CULPRIT")),
        "{report:#}"
    );
    assert!(!report["finding"]["evidence"].to_string().contains("a library's"), "{:#}", report["finding"]);
    report
}

#[test]
fn musl_is_unwound_past_what_earlier_calls_left() {
    require!("musl-gcc");
    for options in ["-O2 -static", "-O0 -static", "-O2"] {
        let build = format!("musl-gcc -g {options} -o app labels.c");
        let report = expect(&build, "./app", "cpu", "label");
        assert!(
            report["finding"]["culprit"]["weight"].as_f64() > Some(95.0),
            "{options}: {:#}",
            report["finding"]
        );
        expect(&build, "./app crossed", "blocked", "crossed");
    }
}

#[test]
fn mini_debug_info_names_functions() {
    require!("gcc", "objcopy", "xz");
    let sandbox = Sandbox::new();
    let build = "gcc -O2 -pthread -o app labels.c; objcopy --only-keep-debug app names; xz names; strip app
        objcopy --add-section .gnu_debugdata=names.xz app";
    let app = sandbox.checkout("deployed-mix").sh(build).start("./app");
    assert_eq!(sandbox.investigate(&app, &[])["finding"]["culprit"]["func"], "label");
}

#[test]
fn kotlins_inlined_code_is_on_the_line_of_its_call() {
    require!("kotlinc");
    expect("kotlinc Tally.kt -include-runtime -d app.jar", "java -jar app.jar", "cpu", "tally");
}

#[test]
fn a_virtual_thread_gives_its_line() {
    let folders = std::env::var("MONITOR_TEST_VERSIONS").unwrap_or_default();
    let newest = folders.lines().rfind(|folder| folder.contains("/openjdk-"));
    let Some(jdk) = newest.or_else(|| monitor_test_support::skip("scripts/test installs the JDK")) else {
        return;
    };
    expect(&format!("{jdk}/bin/javac -g Virtual.java"), &format!("{jdk}/bin/java Virtual"), "cpu", "mix");
}

#[test]
fn c_under_go_is_named_although_pprof_is_open() {
    require!("go", "gcc");
    expect("cd cgo && CC=gcc CGO_ENABLED=1 go build -o ../app .", "./app", "cpu", "stir");
}

#[test]
fn nodes_memory_gives_the_issue_and_the_advice_that_its_inspector_does() {
    require!("node");
    for function in ["check", "join"] {
        let sandbox = Sandbox::new();
        let [read, inspected] = ["node", NODE].map(|node| {
            let app = sandbox.checkout("deployed-mix").start(&format!("{node} regexp.js {function}"));
            let report = sandbox.investigate(&app, &["--duration", "3s"]);
            app.assert_blamed(&report, "cpu", &[function]);
            report
        });
        assert_eq!(step(&read, "profile")["receipt"]["provider"], "memory");
        assert_eq!(read["issue"]["id"], inspected["issue"]["id"]);
        assert_eq!(read["finding"]["advice"].to_string().contains("backtracks"), function == "check");
    }
}

#[test]
fn nodes_interpreter_and_baseline_code_give_lines() {
    require!("node");
    for flags in ["--no-opt --no-sparkplug", "--no-opt --always-sparkplug"] {
        let report = expect_mix("true", &format!("node --no-maglev {flags} hot.js"), "true");
        assert_eq!(
            report["finding"]["call_path"].to_string().matches("digest").count(),
            1,
            "{:#}",
            report["finding"]
        );
    }
}

#[test]
fn an_application_in_site_packages_is_the_users_own() {
    require!("python3");
    let build = "python3 -m venv --without-pip venv; site=$(echo venv/lib/python3*/site-packages); mkdir $site/shop
        sed '/Thread/d' hot.py > $site/shop/cli.py; rm hot.py; printf 'from shop.cli import digest\ndigest()\n' > venv/bin/serve";
    expect_mix(build, "venv/bin/python venv/bin/serve", "true");
}

#[test]
fn the_release_that_runs_is_quoted_after_its_link_has_moved() {
    require!("python3");
    let build = "mkdir -p releases/1 releases/2; mv hot.py releases/1; ln -s releases/1 current; touch .git";
    let deploy =
        "{ echo; echo; echo; cat releases/1/hot.py; } > releases/2/hot.py && ln -sfn releases/2 current";
    let report = expect_mix(build, "python3 $PWD/current/hot.py", deploy);
    assert_eq!(report["finding"]["culprit"]["file"], "releases/1/hot.py");
}

#[test]
fn a_file_that_is_not_the_one_that_ran_is_not_quoted() {
    require!("python3");
    let sandbox = Sandbox::new();
    let app = sandbox.checkout("hot-mix").start("python3 hot.py");
    std::fs::write(app.folder.join("hot.py"), format!("def greet():\n{}", "    pass\n".repeat(20))).unwrap();
    let report = sandbox.investigate(&app, &[]);
    assert!(!report["correlations"].to_string().contains("pass"), "{:#}", report["correlations"]);
    assert!(step(&report, "correlate")["limitation"].to_string().contains("not the one that ran"));
}

#[test]
fn a_sibling_in_a_workspace_is_the_users_own() {
    require!("node");
    let build = r#"mkdir -p api digest node_modules; mv hot.js digest/index.js; ln -s ../digest node_modules/digest
        echo '{"workspaces": ["api", "digest"]}' > package.json; echo '{"name": "api"}' > api/package.json
        echo 'require("digest"); setInterval(() => JSON.stringify(Array(9999).fill(1)), 0)' > api/main.js"#;
    expect_mix(build, "node api/main.js", "true");
}

#[test]
fn python_that_is_linked_into_uwsgi_is_python() {
    require!("uwsgi");
    let command = "uwsgi --socket app.sock --enable-threads --need-app=false --wsgi-file hot.py 2>&1";
    assert_eq!(expect_mix("true", command, "true")["process"]["runtime"], "python");
}

#[test]
fn ruby_threads_that_cross_their_locks_are_blocked_and_idle_ones_are_not() {
    require!("python3", "ruby");
    let sandbox = Sandbox::new();
    let start = |load| {
        sandbox.checkout("waits-mix").start(&format!("python3 rig.py 1 /quick,1,0.2 -- ruby shop.rb {load}"))
    };
    let (stuck, idle) = (start("crossed"), start(""));
    stuck.assert_blamed(&sandbox.investigate(&stuck, &["--duration", "5s"]), "blocked", &["crossed"]);
    let finding = &sandbox.investigate(&idle, &["--duration", "5s"])["finding"];
    assert!(
        finding["symptom"] == "none" && finding["unseen"].as_array().is_none_or(Vec::is_empty),
        "{finding:#}"
    );
}

#[test]
fn an_interpreter_that_cannot_be_read_is_named_with_its_profiler() {
    require!("perl");
    let sandbox = Sandbox::new();
    let app = sandbox
        .checkout("hot-mix")
        .start(r#"perl -e '$| = 1; print "ready\n"; $seen{$n++ % 999} = $n while 1'"#);
    let report = sandbox.investigate(&app, &[]);
    let (finding, all) = (&report["finding"], report.to_string());
    assert!(
        finding["culprit"].is_null() && finding["summary"].to_string().contains("it runs Perl"),
        "{finding:#}"
    );
    assert!(
        all.contains("NYTProf") && !all.contains("dbgsym") && !all.contains("debug information"),
        "{report:#}"
    );
}
