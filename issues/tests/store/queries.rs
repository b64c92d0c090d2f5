//! Listing, showing and counting.

use std::time::Duration;

use monitor_issues::{Error, IssueQuery, NewOccurrence, Store};
use monitor_model::IssueStatus::{Ignored, Open, Resolved};
use monitor_model::Symptom;

use crate::{at, seen, suspect};

on_both_databases!(
    a_label_that_many_issues_have_gives_the_newest_of_them,
    one_occurrence_must_match_all_the_labels_and_the_time,
    a_search_finds_every_word_as_it_is_typed,
    labels_of_any_length_and_content_stay_distinct,
    a_list_is_filtered_counted_and_newest_first,
    an_id_is_found_by_a_unique_prefix_and_nothing_else,
    a_healthy_finding_is_info_and_an_unmeasurable_weight_reads_back,
    history_counts_each_occurrence_in_its_bucket_and_under_its_labels,
);

fn a_list_is_filtered_counted_and_newest_first(store: &Store) {
    store.record(seen("a", 2)).unwrap();
    store.record(NewOccurrence { service: "it's 100%".into(), ..seen("b", 1) }).unwrap();
    let c = store.record(NewOccurrence { project: "Blog".into(), ..seen("c", 3) }).unwrap().issue.id;
    store.set_status(&c, Resolved, at(4)).unwrap();
    let list = |query| {
        let page = store.list(&query).unwrap();
        (page.issues.into_iter().map(|issue| issue.title).collect::<String>(), page.total, page.truncated)
    };
    let all = IssueQuery::default;
    assert_eq!(list(all()), ("cab".into(), 3, false));
    assert_eq!(list(IssueQuery { limit: 2, ..all() }), ("ca".into(), 3, true));
    assert_eq!(list(IssueQuery { statuses: vec![Open, Ignored, Open], ..all() }), ("ab".into(), 2, false));
    assert_eq!(list(IssueQuery { project: Some("blog".into()), ..all() }), ("c".into(), 1, false));
    assert_eq!(list(IssueQuery { service: Some("it's 100%".into()), ..all() }), ("b".into(), 1, false));
    assert_eq!(list(IssueQuery { service: Some("%".into()), ..all() }), (String::new(), 0, false));
}

fn an_id_is_found_by_a_unique_prefix_and_nothing_else(store: &Store) {
    for (start, second) in [("ab1", 0), ("abf", 1), ("abf", 2)] {
        store.record(NewOccurrence { fingerprint: format!("{start:f<64}"), ..seen("a", second) }).unwrap();
    }
    for typed in ["ISS-ABFFFFFFFFFFFFFF", "iss-abf", " abF "] {
        let detail = store.show(typed, 1).unwrap();
        assert_eq!(detail.issue.id, "ISS-ABFFFFFFFFFFFFFF");
        assert_eq!((detail.occurrences.len(), detail.occurrences_truncated), (1, true));
    }
    assert!(matches!(store.show("ab", 1), Err(Error::Ambiguous { matches, .. }) if matches.len() == 2));
    for typed in ["", "ISS-", "%", "a_1", "ab1%", "ac", "' OR 1 --"] {
        assert!(matches!(store.set_status(typed, Resolved, at(3)), Err(Error::NotFound { .. })), "{typed}");
    }
}

fn a_healthy_finding_is_info_and_an_unmeasurable_weight_reads_back(store: &Store) {
    let mut new = seen("a", 0);
    (new.finding.symptom, new.finding.culprit) = (Symptom::None, None);
    new.finding.suspects = vec![suspect("b", f64::NAN)];
    let recorded = store.record(new).unwrap();
    assert_eq!((&*recorded.issue.severity, &*recorded.issue.exception_type), ("info", "none"));
    assert_eq!(store.show(&recorded.issue.id, 1).unwrap().occurrences, [recorded.occurrence]);
}

fn history_counts_each_occurrence_in_its_bucket_and_under_its_labels(store: &Store) {
    let seconds = [90_000, 0, 1, 3_599, 3_600, 3_601, 7_200, 10_799, 10_800, 40_000, 86_400];
    for second in seconds {
        let mut new = NewOccurrence { host: Some("web-1".into()), ..seen("a", second) };
        new.context.release = Some(if second < 7_200 { "1.3" } else { "1.4" }.into());
        store.record(new).unwrap();
    }
    let id = store.record(seen("a", 0)).unwrap().issue.id;
    for (now, buckets, span) in
        [(86_400, 24, 86_400), (86_400, 8, 86_400), (95_000, 7, 99_999), (3_601, 3, 3)]
    {
        let history = store.history(&id, at(now), buckets, Duration::from_secs(span)).unwrap();
        let ends = (history.buckets[0].start, history.buckets[buckets - 1].end);
        assert_eq!(ends, (at(now - span as i64), at(now)));
        for bucket in history.buckets {
            let inside =
                seconds.map(at).into_iter().filter(|time| bucket.start < *time && *time <= bucket.end);
            assert_eq!(bucket.count, inside.count() as u64, "{bucket:?}");
        }
    }
    let history = store.history(&id, at(99_999), 1, Duration::MAX).unwrap();
    let issues = store.list(&IssueQuery::default()).unwrap().issues;
    assert_eq!(
        store.histories(&issues, at(99_999), 1, Duration::MAX).unwrap(),
        std::slice::from_ref(&history)
    );
    let releases: Vec<_> =
        history.releases.iter().map(|one| (&*one.name, one.count, one.first_seen, one.last_seen)).collect();
    assert_eq!(releases, [("1.4", 6, at(7_200), at(90_000)), ("1.3", 5, at(0), at(3_601))]);
    assert_eq!((history.buckets[0].count, history.hosts[0].count, history.environments.len()), (11, 11, 0));
}

fn titles(store: &Store, query: IssueQuery) -> String {
    let page = store.list(&query).unwrap();
    assert_eq!(page.total, page.issues.len() as u64);
    page.issues.into_iter().map(|issue| issue.title).collect()
}

fn one_occurrence_must_match_all_the_labels_and_the_time(store: &Store) {
    for (func, second, host, release) in [
        ("a", 5, "Web-1", "1.3"),
        ("a", 30, "web-2", "1.4"),
        ("b", 20, "web-1", "1.4"),
        ("b", 1, "web-1", "1.4"),
    ] {
        let mut new = NewOccurrence { host: Some(host.into()), ..seen(func, second) };
        new.context.release = Some(release.into());
        new.context.environment = (func == "a").then(|| "Producción".into());
        store.record(new).unwrap();
    }
    store.record(seen("c", 10)).unwrap();
    let (all, some) = (IssueQuery::default, |text: &str| Some(text.to_owned()));
    for (query, expected) in [
        (IssueQuery { host: some("WEB-1"), ..all() }, "ab"),
        (IssueQuery { host: some("web"), ..all() }, ""),
        (IssueQuery { release: some("1.3"), ..all() }, "a"),
        (IssueQuery { environment: some("PRODUCCIÓN"), ..all() }, "a"),
        (IssueQuery { host: some("web-1"), release: some("1.4"), ..all() }, "b"),
        (IssueQuery { since: Some(at(20)), ..all() }, "ab"),
        (IssueQuery { since: Some(at(20)), host: some("web-1"), ..all() }, "b"),
        (IssueQuery { since: Some(at(20)), statuses: vec![Resolved], ..all() }, ""),
    ] {
        assert_eq!(titles(store, query.clone()), expected, "{query:?}");
    }
    let page = store.list(&IssueQuery { host: some("web-1"), limit: 1, ..all() }).unwrap();
    assert_eq!((page.total, page.truncated), (2, true));

    store.set_status(&page.issues[0].id, Resolved, at(40)).unwrap();
    let on = |host, status| titles(store, IssueQuery { host: some(host), statuses: vec![status], ..all() });
    assert_eq!([on("web-1", Open), on("web-1", Resolved), on("web-2", Open)], ["b", "a", ""]);
    store.record(NewOccurrence { host: some("web-3"), ..seen("a", 50) }).unwrap();
    assert_eq!([on("web-1", Open), on("web-1", Resolved), on("web-3", Open)], ["ab", "", "a"]);
}

fn a_search_finds_every_word_as_it_is_typed(store: &Store) {
    for (func, second, summary) in
        [("a", 2, "Ärger takes 96% in JSON.stringify"), ("b", 1, "read_all? waits! C:\\x")]
    {
        let mut new = seen(func, second);
        new.finding.summary = summary.into();
        store.record(new).unwrap();
    }
    let query = |text: &str| IssueQuery { text: Some(text.into()), ..IssueQuery::default() };
    for (text, expected) in [
        ("json ÄRGER", "a"),
        ("json waits", ""),
        ("server.js:10", "ab"),
        (" ", "ab"),
        ("%", "a"),
        ("_", "b"),
        ("!", "b"),
        ("all?", "b"),
        ("\\", "b"),
        ("' OR 1=1 --", ""),
        ("json\0", "a"),
        ("tringif 96", "a"),
        ("c:\\x", "b"),
        ("\"json\"", ""),
        ("json OR waits", ""),
        ("jso*", ""),
    ] {
        assert_eq!(titles(store, query(text)), expected, "{text}");
    }
    assert_eq!(titles(store, query(&"a ".repeat(250))), "ab");
    assert!(matches!(store.list(&query(&"a".repeat(501))), Err(Error::TextTooLong)));

    let mut reworded = seen("a", 3);
    reworded.finding.summary = "says \"waits\"".into();
    store.record(reworded).unwrap();
    assert_eq!(["json", "waits", "\"waits\""].map(|text| titles(store, query(text))), ["", "ab", "a"]);
    assert_eq!(titles(store, IssueQuery { since: Some(at(3)), ..query("waits") }), "a");
}

fn labels_of_any_length_and_content_stay_distinct(store: &Store) {
    let long: String = (0..200u8).map(|byte| monitor_model::sha256_hex(&[byte]) + "é").collect();
    for (func, label) in
        [("a", format!("{long}a")), ("b", format!("{long}b")), ("c", "x\0y".into()), ("d", "x y".into())]
    {
        let mut new = NewOccurrence { capture_id: label.clone(), project: label.clone(), ..seen(func, 0) };
        (new.host, new.context.release) = (Some(label.clone()), Some(label.clone()));
        let recorded = store.record(new).unwrap();
        assert_eq!(store.find_capture(&label).unwrap().unwrap().occurrence, recorded.occurrence);
        assert_eq!(titles(store, IssueQuery { host: Some(label.clone()), ..IssueQuery::default() }), func);
        assert_eq!(titles(store, IssueQuery { project: Some(label), ..IssueQuery::default() }), func);
    }
}

fn a_label_that_many_issues_have_gives_the_newest_of_them(store: &Store) {
    for second in 0..1_003 {
        let host = Some(if second == 1_001 { "other" } else { "web-1" }.into());
        store.record(NewOccurrence { host, ..seen(&second.to_string(), second) }).unwrap();
    }
    for (since, total) in [(None, 1_002), (Some(at(1)), 1_001)] {
        let page = store
            .list(&IssueQuery { host: Some("web-1".into()), since, limit: 2, ..IssueQuery::default() })
            .unwrap();
        assert_eq!((&*page.issues[0].title, &*page.issues[1].title, page.total), ("1002", "1000", total));
    }
    let page = store
        .list(&IssueQuery { text: Some("server.js".into()), limit: 1, ..IssueQuery::default() })
        .unwrap();
    assert_eq!((&*page.issues[0].title, page.total), ("1002", 1_003));
}
