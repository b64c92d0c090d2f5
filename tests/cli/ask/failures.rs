//! A provider that fails, and a user who stops an answer.

use serde_json::json;

use super::{APIS, KEY, Scene, requests};

#[test]
fn what_passes_by_itself_is_tried_again() {
    require!("python3");
    for via in APIS {
        let soon = json!({"retry-after": "0"});
        let limited = json!({"status": 429, "headers": soon});
        let steps = json!([
            {"text": "Half of", "ends": "cut"}, limited, {"status": 529, "headers": soon}, {"calls": [["monitor_issues", {}]]},
            {"text": "Half again", "ends": "overloaded_error"}, {"text": "Whole."},
        ]);
        let (answer, warnings) = Scene::new(via, &steps).ask(&[]);
        assert_eq!(
            (&answer["text"], answer["calls"].as_array().unwrap().len()),
            (&json!("Whole."), 1),
            "{answer}"
        );
        for said in ["stream broke", "rate limit", "is overloaded", "overloaded_error"] {
            assert!(warnings.contains(said), "{via}: {warnings}");
        }
    }
}

#[test]
fn what_does_not_pass_is_named_without_the_key_and_the_question_stays() {
    require!("python3");
    for via in APIS {
        for (step, asked, cause) in [
            (json!({"status": 401}), 1, "the key was refused"),
            (json!({"status": 429, "error": "insufficient_quota"}), 1, "quota is used up"),
            (json!({"status": 429, "headers": {"retry-after": "3600"}}), 1, "a wait of 3600 s"),
            (json!({"status": 500, "headers": {"retry-after-ms": "1"}}), 4, "the provider failed"),
            (json!({"status": 307, "headers": {"location": "/v1/messages"}}), 1, "redirects"),
        ] {
            let scene = Scene::new(via, &json!([step]));
            let (answer, warnings) = scene.ask(&["--verbose"]);
            assert!(answer["ending"]["why"].as_str().unwrap().contains(cause), "{answer}");
            assert_eq!(requests(&scene.sandbox).len(), asked);
            assert!(
                !format!("{answer}{warnings}").contains(KEY) && scene.sandbox.files_holding(KEY).is_empty()
            );
            assert_eq!(scene.sandbox.json(&["conversations", "list"])[0]["title"], "why is it slow?");
        }
    }
}

#[test]
fn an_answer_streams_and_ctrl_c_stops_only_that_one() {
    require!("python3");
    for via in APIS {
        let kill = json!({"calls": [["monitor_kill", {"pid": 4_194_305}]]});
        let scene =
            Scene::new(via, &json!([{"text": "So far so", "ends": "hang"}, kill, {"text": "Better."}]));
        let mut screen = scene.sandbox.on_a_terminal("exec $MONITOR ask");
        screen.wait_for(&["Ctrl-D ends"]);
        screen.press("first\n");
        screen.wait_for(&["Send or Quit?"]);
        screen.press("send\n");
        // The last word is held back, since it may be the start of a secret.
        screen.wait_for(&["So far"]);
        let id = scene.sandbox.json(&["conversations", "list"])[0]["id"].as_str().unwrap().to_owned();
        for command in [&["ask", "--continue", "too"][..], &["conversations", "delete", &id, "--yes"]] {
            assert!(scene.sandbox.error(command).contains("is in use"));
        }
        assert!(!scene.sandbox.stdout(&["conversations", "export", &id]).contains("So far"));
        screen.press("\x03");
        screen.wait_for(&["Ended", "it was stopped"]);
        screen.press("second\n");
        screen.wait_for(&["Allow or Deny?"]);
        screen.press("\x03");
        screen.wait_for(&["monitor_kill", "denied"]);
        screen.press("third\n");
        screen.wait_for(&["Better."]);
        screen.press("\x04");
        assert!(screen.finish().success());
        let saved = scene.sandbox.json(&["conversations", "show", &id]);
        let texts =
            saved["messages"].as_array().unwrap().iter().map(|message| message["text"].as_str().unwrap());
        assert_eq!(Vec::from_iter(texts), ["first", "So far so", "second", "", "third", "Better."]);
    }
}
