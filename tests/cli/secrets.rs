//! No secret of a target's is printed or stored.

use serde_json::json;

use crate::sandbox::Sandbox;
use crate::workload::NODE;

const SECRET: &str = "madeUp7f3a91c2Qx8Lm4Zr6Vb0Tn";
const SPIN: &str = "print('ready', flush=True)\nwhile True:\n    sign(b'x')\n";

/// Investigates a program, and returns all that was shown of it.
fn shown(files: &[(&str, &str)], command: &str) -> String {
    let sandbox = Sandbox::new();
    sandbox.json(&["feed", "subscribe", "agent"]);
    let workload = sandbox.program_of("app", files).start(&format!("env WORD={SECRET} {command}"));
    let report = sandbox.investigate(&workload, &[]);
    assert_ne!(report["finding"]["symptom"], "none");
    let page = sandbox.stdout(&["report", report["issue"]["id"].as_str().unwrap(), "--format", "html"]);
    let shown = format!("{report} {page}");
    assert!(!shown.contains(&SECRET[..12]), "{report:#}");
    assert_eq!(sandbox.files_holding(&SECRET[..12]), [""; 0].map(std::path::PathBuf::from));
    shown
}

#[test]
fn a_key_beside_the_hot_line_or_at_a_call_site_is_masked_even_where_the_line_is_cut() {
    require!("python3");
    let padding = " ".repeat(205);
    let app =
        format!("def sign(body):\n    x = 1;{padding}api_key = '{SECRET}'\n    return pow(3, 20000)\n{SPIN}");
    let deploy = format!("from app import sign\nsign(b'ghp_{SECRET}01234567')\n");
    let shown = shown(&[("app.py", &app), ("deploy.py", &deploy)], "python3 app.py");
    assert!(shown.contains("api_key = '***'") && shown.contains("deploy.py"), "{shown}");
}

#[test]
fn a_password_in_a_threads_name_is_masked() {
    require!("python3");
    let app = "import os, threading\na, b, met = threading.Lock(), threading.Lock(), threading.Barrier(2)\n\
               def both(x, y):\n    with x:\n        met.wait()\n        y.acquire()\n\
               for pair in (a, b), (b, a):\n    \
               threading.Thread(target=both, args=pair, name=f\"amqp://app:{os.environ['WORD']}@mq\").start()\n\
               print('ready', flush=True)\n";
    assert!(shown(&[("app.py", app)], "python3 app.py").contains("amqp://app:***@mq"));
}

#[test]
fn the_source_of_a_data_module_is_masked() {
    require!("node");
    let app = "console.log('ready');\nawait import(`data:text/javascript,const k=\"${process.env.WORD}\";\
               let x=0;setInterval(function tick(){for(let i=0;i<1e7;i++)x+=i},0)`);\n";
    assert!(shown(&[("app.mjs", app)], &format!("{NODE} app.mjs")).contains("data:text/javascript,***"));
}

#[test]
fn a_replayed_file_is_stored_masked_also_where_no_frame_holds_the_secret() {
    let sandbox = Sandbox::new();
    let node = |id: u32, name: &str, url: &str, children: &[u32]| json!({"id": id, "children": children, "callFrame": {"functionName": name, "url": url, "lineNumber": 1}});
    let url = format!("https://app:{SECRET}@cdn.test/a.js?token={SECRET}");
    for (script, comment) in [(&*url, ""), ("file:///srv/a.js", &*url)] {
        let profile = json!({
            "nodes": [node(1, "(root)", "", &[2]), node(2, "parse", script, &[])], "comment": comment,
            "startTime": 0, "endTime": 300, "samples": [2, 2, 2], "timeDeltas": [100, 100, 100],
        });
        let report = sandbox.json(&["replay", &sandbox.write("run.cpuprofile", profile.to_string())]);
        assert_eq!(report["finding"]["culprit"]["func"], "parse");
        assert!(!report.to_string().contains(SECRET) && sandbox.files_holding(SECRET).is_empty(), "{report}");
    }
}

#[test]
fn what_an_earlier_monitor_stored_is_masked_when_shown_and_stays_as_it_is() {
    let sandbox = Sandbox::new();
    let export = crate::sandbox::fixture("exports/v1-with-a-secret.tar.gz");
    let stash = sandbox.json(&["incidents", "import", export.to_str().unwrap()]);
    let uri = stash["uri"].as_str().unwrap();
    for command in [
        &["incidents", "list", "--json"][..],
        &["incidents", "show", uri, "--json"],
        &["report", uri, "--format", "html"],
        &["replay", uri],
    ] {
        let shown = sandbox.stdout(command);
        assert!(shown.contains("***") && !shown.contains(SECRET), "{command:?}: {shown}");
    }
    assert!(sandbox.files_holding(SECRET).iter().all(|file| file.parent().unwrap().ends_with("bundle")));
    assert_eq!(sandbox.json(&["incidents", "verify", uri])["tree_hash"], stash["tree_hash"]);
}
