//! Many writers and readers at once.

use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, Ordering};

use monitor_issues::{EventKind, IssueQuery, Store};
use monitor_model::Novelty;

use crate::{new_server, seen};

const WRITERS: usize = 32;
const EACH: usize = 6;

#[test]
fn many_writers_and_a_reader_agree_on_sqlite() {
    let home = tempfile::tempdir().unwrap();
    race(|| Store::open(home.path().join("issues.db")).unwrap());
}

#[test]
fn many_writers_and_a_reader_agree_on_postgres() {
    let Some(server) = new_server() else { return };
    race(|| Store::connect(&server).unwrap());
}

/// All create the store at once and report the same new fault: one capture that they share, then their own.
fn race(open: impl Fn() -> Store + Sync) {
    let (start, finished) = (Barrier::new(WRITERS + 1), AtomicBool::new(false));
    let write = |writer: usize| {
        start.wait();
        let store = open();
        let seconds = [0].into_iter().chain((1..=EACH).map(|round| writer * EACH + round));
        seconds.map(|second| store.record(seen("parse", second as i64)).unwrap().novelty).collect::<Vec<_>>()
    };
    let follow = || {
        start.wait();
        let (store, mut heard) = (open(), Vec::<monitor_issues::IssueEvent>::new());
        loop {
            let was_last = finished.load(Ordering::SeqCst);
            heard.extend(
                store.events_after(heard.last().map_or(0, |event| event.cursor), usize::MAX).unwrap(),
            );
            if was_last {
                return heard;
            }
        }
    };
    let (novelties, heard) = std::thread::scope(|scope| {
        let reader = scope.spawn(follow);
        let writers: Vec<_> = (0..WRITERS).map(|writer| scope.spawn(move || write(writer))).collect();
        let outcomes: Vec<_> = writers.into_iter().map(|writer| writer.join()).collect();
        finished.store(true, Ordering::SeqCst);
        (outcomes.into_iter().flat_map(Result::unwrap).collect::<Vec<_>>(), reader.join().unwrap())
    });

    let total = (WRITERS * EACH + 1) as u64;
    let count = |wanted| novelties.iter().filter(|novelty| **novelty == wanted).count();
    assert_eq!((count(Novelty::New), count(Novelty::AlreadyRecorded)), (1, WRITERS - 1));
    let page = open().list(&IssueQuery::default()).unwrap();
    assert_eq!((page.total, page.issues[0].occurrence_count), (1, total));
    assert_eq!(heard[0].kind, EventKind::Opened);
    assert_eq!(
        heard.iter().map(|event| event.issue.occurrence_count).collect::<Vec<_>>(),
        Vec::from_iter(1..=total)
    );
}
