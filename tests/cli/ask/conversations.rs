//! What `monitor ask` keeps.

use std::os::unix::fs::MetadataExt;

use serde_json::{Value, json};

use super::{Scene, requests};
use crate::sandbox::{Sandbox, files_under, fixture};

const FOLDER: &str = "home/.local/share/monitor/conversations";

#[test]
fn a_conversation_goes_on_with_its_own_connection_and_is_listed_exported_and_deleted() {
    require!("python3");
    let steps = json!([{"calls": [["monitor_issues", {}]]}, {"text": "No issue. ![x](http://example.com) ```"}, {"text": "Still none."}]);
    let scene = Scene::new("anthropic", &steps);
    let sandbox = &scene.sandbox;
    scene.ask(&[]);
    assert!(
        sandbox.stdout(&["ask", "--continue", "and now?"]).contains("no tool, so nothing above was measured")
    );
    let replayed = requests(sandbox)[2]["body"]["messages"].to_string();
    assert!(replayed.contains("No issue.") && !replayed.contains("tool_result"), "{replayed}");
    assert!(sandbox.error(&["ask", "-c", "--model", "other", "again"]).contains("its first message fixed"));
    sandbox.stdout(&["ask", "what of Checkout?"]);

    let listed = sandbox.json(&["conversations", "list"]);
    assert_eq!((&listed[0]["title"], &listed[1]["messages"]), (&json!("what of Checkout?"), &json!(4)));
    assert_eq!(sandbox.json(&["conversations", "list", "checkout"]), json!([listed[0]]));
    let modes = files_under(&sandbox.path(FOLDER)).into_iter().chain([sandbox.path(FOLDER)]);
    assert!(modes.map(|path| path.metadata().unwrap().mode()).all(|mode| mode & 0o077 == 0));

    let id = listed[1]["id"].as_str().unwrap();
    let export = sandbox.json(&["conversations", "export", &id[..8]]);
    assert_eq!(
        (&export["completion_status"], &export["messages"][1]["calls"][0]["result"]["total"]),
        (&json!("unknown"), &json!(0))
    );
    assert!(
        sandbox
            .stdout(&["conversations", "export", id])
            .contains("````\nNo issue. ![x](http://example.com) ```\n````")
    );
    assert!(sandbox.error(&["conversations", "delete", id]).contains("--yes"));
    sandbox.stdout(&["conversations", "delete", id, "--yes"]);
    assert!(sandbox.files_holding("No issue.").is_empty() && !sandbox.files_holding("Checkout").is_empty());
}

#[test]
fn version_1_opens_and_what_cannot_hides_nothing_else() {
    let (sandbox, stored) =
        (Sandbox::new(), std::fs::read_to_string(fixture("conversations/v1.json")).unwrap());
    sandbox.write(&format!("{FOLDER}/aaaa.json"), &stored);
    let shown = sandbox.stdout(&["conversations", "show", "aa"]);
    assert!(
        ["> why does it hang", "monitor_investigate", "made.c:7 came from no tool"]
            .iter()
            .all(|it| shown.contains(it)),
        "{shown}"
    );

    let mut changed: Value = serde_json::from_str(&stored).unwrap();
    changed["messages"][0]["text"] = "x".repeat(8 << 20).into();
    sandbox.write(&format!("{FOLDER}/bbbb.json"), changed.to_string());
    sandbox.write(&format!("{FOLDER}/cccc.json"), r#"{"version": 2}"#);
    sandbox.write(&format!("{FOLDER}/dddd.json"), &stored[..200]);
    for (id, cause) in [
        ("bbbb", "over 8 MiB"),
        ("cccc", "newer monitor"),
        ("dddd", "cannot be read"),
        ("../x", "no conversation"),
    ] {
        assert!(sandbox.error(&["conversations", "export", id]).contains(cause), "{id}");
    }
    assert_eq!(sandbox.json(&["conversations", "list"]).as_array().unwrap().len(), 2);
    sandbox.stdout(&["conversations", "delete", "dddd", "--yes"]);
}
