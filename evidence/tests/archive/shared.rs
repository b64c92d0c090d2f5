//! The bucket: holds, outages and credentials.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use monitor_evidence::{Bucket, Error, SharedArchive, SharedError};
use monitor_model::{Cut, Window};
use monitor_test_support::{ACCESS_KEY, S3, SECRET_KEY};

use crate::{PATIENCE, at, bucket, bundle, made, shared_at};

/// Whether every operation works. An error is checked to hold no credential.
fn check(url: &str, variables: &[(&str, String)]) -> Result<(), String> {
    let bucket = bucket(url, variables);
    let shared = bucket.as_ref().ok().map(|bucket| SharedArchive::open(bucket, PATIENCE, &Window::endless()));
    let shown = format!("{bucket:?} {shared:?}");
    let outcome = bucket.map_err(Error::from).and_then(|_| shared.unwrap()?.check());
    let shown = format!("{shown} {outcome:?} {:?}", outcome.as_ref().map_err(Error::to_string));
    assert!(!shown.contains("sesame") && !shown.contains(ACCESS_KEY), "{shown}");
    outcome.map_err(|error| error.to_string())
}

#[track_caller]
fn assert_refused(outcome: Result<(), String>, cause: &str) {
    let error = outcome.unwrap_err();
    assert!(error.contains(cause), "{error}");
}

/// A double for the faults that a real server cannot be made to have. `answer` turns a request's head into a
/// status and a body. Returns its URL, and the requests that it gets.
fn double(answer: fn(&str) -> (u16, String)) -> (String, Receiver<String>) {
    let (listener, (log, requests)) = (TcpListener::bind("127.0.0.1:0").unwrap(), channel());
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten().map(BufReader::new) {
            let head: Vec<_> =
                (&mut stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            let _ = stream.read_exact(&mut vec![0; length.unwrap_or(0)]);
            let (status, body) = answer(&head.join(" "));
            let _ = log.send(head.join(" "));
            let headers = format!("etag: \"1\"\r\nconnection: close\r\ncontent-length: {}", body.len());
            let _ = write!(stream.get_mut(), "HTTP/1.1 {status} \r\n{headers}\r\n\r\n{body}");
        }
    });
    (url, requests)
}

fn keys_for(endpoint: &str) -> Vec<(&'static str, String)> {
    let keys = [
        ("AWS_ACCESS_KEY_ID", ACCESS_KEY),
        ("AWS_SECRET_ACCESS_KEY", SECRET_KEY),
        ("AWS_SESSION_TOKEN", "sesame-token"),
    ];
    keys.into_iter()
        .chain([("AWS_ENDPOINT_URL", endpoint)])
        .map(|(name, value)| (name, value.to_owned()))
        .collect()
}

#[test]
fn a_bundle_goes_with_its_last_hold_and_leaves_nothing() {
    let Some(s3) = S3::shared() else { return };
    let (url, bundle) = (s3.new_url(), made(bundle(0)));
    let (shared, mut renewed) = (shared_at(s3, &url), bundle.entry().clone());
    assert_eq!([shared.upload(&bundle).unwrap(), shared.upload(&bundle).unwrap()], [true, false]);
    renewed.expires_at = Some(at(7_200));
    for (entry, owner) in [(bundle.entry(), "ours"), (&renewed, "ours"), (bundle.entry(), "theirs")] {
        shared.hold(entry, owner).unwrap();
    }
    let due = |owner, second| shared.due(owner, at(second), 9).unwrap();
    assert_eq!(due("stranger", 9_999), []);
    let [first, second] = due("ours", 7_200).try_into().unwrap();
    assert_eq!([&first, &second].map(|hold| shared.is_renewed(hold).unwrap()), [true, false]);
    assert!(!shared.release(&first).unwrap() && !shared.release(&due("theirs", 3_600)[0]).unwrap());

    shared.postpone(&second, at(7_200)).unwrap();
    assert_eq!((due("ours", 7_200).len(), due("ours", 7_200 + 86_400).len()), (0, 1));
    assert!(shared.contains(&second.id).unwrap());
    let [postponed] = shared.expired("ours", at(7_200)).unwrap().try_into().unwrap();
    assert!(shared.release(&postponed).unwrap());
    assert_eq!(s3.keys(&url), [""; 0]);
}

#[test]
fn a_bucket_of_version_1_opens_whole_and_a_hold_postponed_by_a_wrong_clock_is_found() {
    let Some(s3) = S3::shared() else { return };
    let (url, tree_hash) = (s3.new_url(), "85420e7c24791bafa738f20a804953022d7789d943ba8b023824c601beba9526");
    s3.write(&format!("{url}/bundles/85420e7c2479.tar.gz"), crate::EXPORT_1);
    s3.write(&format!("{url}/holds/85420e7c2479/ours_001767229200"), b"");
    s3.write(&format!("{url}/expiry/ours/001767229200_001767229200_{tree_hash}"), b"");
    let shared = shared_at(s3, &url);
    assert_eq!(shared.download("8542").unwrap().entry().tree_hash, tree_hash);
    assert_eq!(shared.due("ours", at(3_599), 9).unwrap(), []);
    shared.postpone(&shared.due("ours", at(3_600), 9).unwrap()[0], at(999_999_999)).unwrap();
    let [hold] = shared.expired("ours", at(3_600)).unwrap().try_into().unwrap();
    assert!(shared.release(&hold).unwrap());
    assert_eq!(s3.keys(&url), [""; 0]);
}

#[test]
fn a_store_that_is_down_is_an_error_and_works_when_it_is_back() {
    let Some(mut s3) = S3::start() else { return };
    let (url, bundles) = (s3.new_url(), [0, 1].map(|number| made(bundle(number))));
    let (shared, id) = (shared_at(&s3, &url), &bundles[0].entry().id);
    shared.upload(&bundles[0]).unwrap();

    s3.set_frozen(true);
    let (bucket, run) = (bucket(&url, &s3.variables()).unwrap(), Window::endless());
    let hasty = SharedArchive::open(&bucket, Duration::from_millis(200), &run).unwrap();
    assert!(hasty.upload(&bundles[1]).unwrap_err().to_string().contains("no answer within 0.2 s"));
    run.cut(Cut::Interrupted);
    assert!(matches!(hasty.download(id), Err(Error::Shared(SharedError::Interrupted))));

    s3.kill();
    let failures =
        [shared.upload(&bundles[1]).err(), shared.download(id).err(), shared.download(&id[..4]).err()];
    for error in failures {
        assert!(
            matches!(&error, Some(Error::Shared(SharedError::Unreachable { cause, .. })) if cause.contains("refused")),
            "{error:?}"
        );
    }
    s3.start_again();
    assert_eq!(bundles.each_ref().map(|bundle| shared.upload(bundle).unwrap()), [false, true]);
}

#[test]
fn wrong_settings_are_named_and_right_ones_work() {
    let Some(s3) = S3::shared() else { return };
    let url = s3.new_url();
    let with = |changes: &[(&str, &str)]| {
        let changes = changes.iter().map(|(name, value)| (*name, (*value).to_owned()));
        check(&url, &changes.chain(s3.variables()).collect::<Vec<_>>())
    };
    with(&[("AWS_ACCESS_KEY_ID", &format!("{ACCESS_KEY}\r\n"))]).unwrap();
    check(&format!("{url}/año 1/"), &s3.variables()).unwrap();
    assert_refused(with(&[("AWS_SECRET_ACCESS_KEY", "sesame-wrong")]), "SignatureDoesNotMatch");
    assert_refused(with(&[("AWS_ACCESS_KEY_ID", "sesame-unknown")]), "InvalidAccessKeyId");
    assert_refused(with(&[("AWS_ACCESS_KEY_ID", "reader")]), "AccessDenied");
    assert_refused(with(&[("AWS_SECRET_ACCESS_KEY", "")]), "no AWS_SECRET_ACCESS_KEY");
    assert_refused(with(&[("AWS_SESSION_TOKEN", "sesame\nsesame")]), "AWS_SESSION_TOKEN");
    assert_refused(with(&[("AWS_REGION", "eu west")]), "AWS_REGION");
    assert_refused(with(&[("AWS_ALLOW_HTTP", "false")]), "plain http");
    assert_refused(
        with(&[("AWS_ENDPOINT_URL", &s3.https_endpoint().replace("//", "//me:sesame@"))]),
        "no keys in it",
    );
    assert_refused(check("s3://missing/team", &s3.variables()), "create the bucket");
    for url in [
        "s3://me:sesame@evidence",
        "s3://me/sesame@evidence",
        "s3://evidence?sesame",
        "s3://",
        "sesame",
        "s3://a/../b",
    ] {
        assert_refused(check(url, &s3.variables()), "MONITOR_EVIDENCE_STORE");
    }

    let (endpoint, file) = (s3.https_endpoint(), |name| s3.file(name).display().to_string());
    with(&[("AWS_ENDPOINT_URL_S3", &endpoint), ("AWS_CA_BUNDLE", &file("ca.crt"))]).unwrap();
    assert_refused(
        with(&[("AWS_ENDPOINT_URL_S3", &endpoint), ("AWS_CA_BUNDLE", &file("stranger.crt"))]),
        "UnknownIssuer",
    );

    let profiles = format!(
        "[default]\r\n[ci]\r\naws_access_key_id = {ACCESS_KEY}\r\naws_secret_access_key={SECRET_KEY}\r\n"
    );
    std::fs::write(file("profiles"), profiles).unwrap();
    let no_keys = [
        ("AWS_ACCESS_KEY_ID", ""),
        ("AWS_SECRET_ACCESS_KEY", ""),
        ("AWS_SHARED_CREDENTIALS_FILE", &file("profiles")),
    ];
    with(&[&no_keys[..], &[("AWS_PROFILE", "ci")]].concat()).unwrap();
    assert_refused(with(&[&no_keys[..], &[("AWS_PROFILE", "default")]].concat()), "has no keys");
    assert_eq!(s3.keys(&url), [""; 0]);
}

#[test]
fn a_metadata_service_is_asked_only_when_the_settings_say_so() {
    let (endpoint, requests) = double(|_| (403, String::new()));
    let variables =
        ["AWS_ENDPOINT_URL", "AWS_EC2_METADATA_SERVICE_ENDPOINT"].map(|name| (name, endpoint.clone()));
    assert_refused(check("s3://evidence", &variables), "there are no credentials");
    assert!(requests.try_recv().is_err());

    let variable =
        |name: &str| variables.iter().find(|(key, _)| *key == name).map(|(_, value)| value.clone());
    let bucket = Bucket::from_url("s3://evidence", variable, true).unwrap();
    SharedArchive::open(&bucket, PATIENCE, &Window::endless()).unwrap().check().unwrap_err();
    assert!(requests.try_recv().unwrap().contains("/latest/api/token"));
}

#[test]
fn an_error_that_quotes_the_request_is_not_repeated() {
    let (endpoint, requests) =
        double(|head| (403, format!("<Error><Code>SignatureDoesNotMatch</Code>{head}</Error>")));
    assert_refused(check("s3://evidence", &keys_for(&endpoint)), "403 SignatureDoesNotMatch");
    assert!(requests.try_recv().unwrap().contains("sesame-token"));
}

#[test]
fn an_upload_that_is_acknowledged_and_not_kept_is_a_failure() {
    let loses: fn(&str) -> (u16, String) = |head| {
        if head.starts_with("PUT") { (200, String::new()) } else { (404, "<Code>NoSuchKey</Code>".into()) }
    };
    let garbles = |_: &str| (200, "something else".to_owned());
    for (answer, cause) in [(loses, "did not keep the upload"), (garbles, "does not verify")] {
        let bucket = bucket("s3://evidence", &keys_for(&double(answer).0)).unwrap();
        let shared = SharedArchive::open(&bucket, PATIENCE, &Window::endless()).unwrap();
        assert_refused(shared.upload(&made(bundle(0))).map(drop).map_err(|error| error.to_string()), cause);
    }
}
