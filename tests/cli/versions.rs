//! One CPU fault and one wait on each version that `scripts/versions` has installed. It prints a table's rows.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::sandbox::Sandbox;

/// How to build and start a program, with the version's `bin` first on the path.
type Program = (&'static str, &'static str);

/// The folder and the number of each version. That there is none is a skip.
fn installed(package: &str) -> Vec<(String, String)> {
    let folders = std::env::var("MONITOR_TEST_VERSIONS").unwrap_or_default();
    let version_of = |folder: &str| Some(folder.rsplit_once(&format!("/{package}-"))?.1.to_owned());
    let versions = folders.lines().filter_map(|folder| Some((folder.to_owned(), version_of(folder)?)));
    let versions: Vec<_> = versions.filter(|(_, version)| version.starts_with(char::is_numeric)).collect();
    if versions.is_empty() {
        monitor_test_support::skip("scripts/test installs the versions").unwrap_or(());
    }
    versions
}

fn check(package: &str, busy: Program, waiting: Program, (function, flags): (&str, &[&str])) {
    let mut all_are_right = true;
    for (folder, version) in installed(package) {
        let is_right = |fixture, rig: &str, (build, command): Program, symptom, function, flags: &[&str]| {
            let (sandbox, path) = (Sandbox::new(), format!("PATH={folder}/bin:$PATH"));
            let run = || {
                let checkout = sandbox.checkout(fixture).sh(&format!("export {path}; {build}"));
                let app = checkout.start(&format!("{rig} env {path} {command}"));
                let report = sandbox.json(&[&["investigate", &app.pid().to_string()], flags].concat());
                app.assert_blamed(&report, symptom, &[function]);
            };
            if catch_unwind(AssertUnwindSafe(run)).is_ok() { "right" } else { "WRONG" }
        };
        let cpu = is_right("hot-mix", "", busy, "cpu", "mix", &[]);
        let wait =
            is_right("waits-mix", "python3 rig.py 2 /price,6,0 --", waiting, "waiting", function, flags);
        println!("| {package} {version} | {cpu} | {wait} |");
        all_are_right &= [cpu, wait] == ["right"; 2];
    }
    assert!(all_are_right);
}

#[test]
fn node() {
    check(
        "nodejs",
        ("true", "node hot.js"),
        ("true", "node --inspect-port=0 app.js"),
        ("loadProfile", &["--attach"]),
    );
}

#[test]
fn python() {
    for package in ["python", "python-freethreading"] {
        check(package, ("true", "python hot.py"), ("true", "python slow.py threads"), ("fetch", &[]));
    }
}

#[test]
fn go() {
    let busy = ("cd go && go build -ldflags='-s -w' -o ../app .", "./app");
    check("go-nocgo", busy, ("go build -o app plain/plain.go", "./app"), ("ask", &[]));
}

/// An old Go refuses a profile that would outlast the server's `WriteTimeout`, and a new one extends the deadline.
#[test]
fn go_with_a_short_write_timeout_still_gives_its_line() {
    let source = r#"package main
import ("fmt"; "net"; "net/http"; _ "net/http/pprof"; "time")
var sum uint64
func mix() {
	for { sum = sum*31 + 7 } // CULPRIT mix
}
func main() {
	listener, _ := net.Listen("tcp", "127.0.0.1:0")
	go (&http.Server{WriteTimeout: time.Second}).Serve(listener)
	fmt.Println("ready")
	mix()
}"#;
    for (folder, version) in installed("go-nocgo") {
        let sandbox = Sandbox::new();
        let checkout = sandbox.program_of("app", &[("main.go", source), ("go.mod", "module app\ngo 1.18")]);
        let app = checkout.sh(&format!("PATH={folder}/bin:$PATH go build -o app .")).start("./app");
        let report = sandbox.investigate(&app, &["--duration", "3s"]);
        app.assert_blamed(&report, "cpu", &["mix"]);
        let is_refused = report.to_string().contains("a longer WriteTimeout");
        assert_eq!(is_refused, version.as_str() < "1.23", "{version}: {report:#}");
    }
}

#[test]
fn java() {
    // Its lines are exact only where nothing is inlined.
    let busy =
        ("javac -g Hot.java", "java -XX:CompileCommand=quiet -XX:CompileCommand=dontinline,Hot::mix Hot");
    check("openjdk", busy, ("javac -g Plain.java", "java Plain"), ("ask", &["--attach"]));
}

#[test]
fn ruby() {
    check("ruby", ("true", "ruby hot.rb"), ("true", "ruby shop.rb"), ("ask", &[]));
}

#[test]
fn php() {
    check(
        "php",
        ("true", "php hot.php"),
        ("true", "sh -c 'exec php -q -S 127.0.0.1:$PORT shop.php'"),
        ("ask", &[]),
    );
}
