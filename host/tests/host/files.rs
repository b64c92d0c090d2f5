//! A target's files are read inside its root, and with no more than its rights.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use monitor_model::Files;
use rustix::fs::{Mode, OFlags, inotify};

use crate::stage::{NOBODY, Stage};

fn text(files: &dyn Files, path: impl AsRef<Path>) -> Result<String, ErrorKind> {
    files
        .read(path.as_ref(), 100)
        .map(|bytes| String::from_utf8(bytes).unwrap())
        .map_err(|error| error.kind())
}

/// Reads as a search does, with the folder held open.
fn listed_text(files: &dyn Files, path: impl AsRef<Path>) -> Result<String, ErrorKind> {
    let (folder, name) = path.as_ref().to_str().unwrap().rsplit_once('/').unwrap();
    let folder = Path::new("/").join(folder);
    let read = || files.opener(&folder)(name).and_then(io::read_to_string).map_err(|error| error.kind());
    let mut confined = None;
    files.confined(&mut |_| confined = Some(read())).unwrap();
    assert_eq!(confined, Some(read()), "a thread with more rights must read no more");
    read()
}

/// Reads as a library would that opens paths itself.
fn confined_text(files: &dyn Files, path: impl AsRef<Path>) -> Result<String, ErrorKind> {
    let (path, mut read) = (path.as_ref().strip_prefix("/").unwrap(), Err(io::Error::other("not run")));
    files.confined(&mut |root| read = fs::read_to_string(root.join(path))).unwrap();
    read.map_err(|error| error.kind())
}

#[test]
fn only_regular_files_within_the_cap_are_read() {
    let Some(stage) = Stage::new() else { return };
    stage.run("printf fine > plain; mkfifo fifo; ln -s /dev/zero device; ln -s plain link");
    let target = stage.start("./subject");
    let files = target.process().files();
    assert_eq!(text(&*files, stage.path("link")), Ok("fine".into()));
    assert_eq!(files.canonical(&stage.path("link")).unwrap(), stage.path("plain"));
    for path in [stage.path("fifo"), stage.path("device"), stage.path(""), "/proc/self/comm".into()] {
        assert_eq!(text(&*files, &path), Err(ErrorKind::InvalidInput), "{path:?}");
        assert_eq!(listed_text(&*files, &path), Err(ErrorKind::InvalidInput), "{path:?}");
    }
    assert_eq!(text(&*files, stage.path("subject.c")), Err(ErrorKind::FileTooLarge));
}

#[test]
fn a_fifo_is_refused_without_being_opened() {
    let Some(stage) = Stage::new() else { return };
    stage.run("mkfifo fifo");
    let target = stage.start("./subject");
    let (files, fifo) = (target.process().files(), stage.path("fifo"));
    let openings = inotify::init(inotify::CreateFlags::NONBLOCK | inotify::CreateFlags::CLOEXEC).unwrap();
    inotify::add_watch(&openings, &fifo, inotify::WatchFlags::OPEN).unwrap();
    let was_opened = || rustix::io::read(&openings, &mut [0; 256]).is_ok();
    drop(rustix::fs::open(&fifo, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).unwrap());
    // Older kernels report a mere look as an opening.
    let reports_looks = was_opened();
    assert!(text(&*files, &fifo).is_err() && listed_text(&*files, &fifo).is_err());
    assert_eq!(was_opened(), reports_looks);
    drop(rustix::fs::open(&fifo, OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty()).unwrap());
    assert!(was_opened());
}

#[test]
fn an_opener_lends_no_rights_to_another_thread() {
    let Some(stage) = Stage::as_root() else { return };
    stage.run("umask 077; printf roots > roots");
    let target = stage.start(&format!("{NOBODY} ./subject"));
    let (files, mut opener) = (target.process().files(), None);
    files.confined(&mut |_| opener = Some(files.opener(&stage.path("")))).unwrap();
    assert_eq!(opener.unwrap()("roots").unwrap_err().kind(), ErrorKind::PermissionDenied);
}

#[test]
fn a_link_does_not_lead_out_of_a_chroot() {
    let Some(stage) = Stage::as_root() else { return };
    stage.run(
        "mkdir jail; printf outside > note; printf inside > jail/note
         ln -s ../note jail/up; ln -s $PWD/note jail/absolute",
    );
    let target = stage.start("./subject chroot jail");
    let files = target.process().files();
    for read in [text, listed_text, confined_text] {
        assert_eq!(read(&*files, "/up"), Ok("inside".into()));
        assert_eq!(read(&*files, "/absolute"), Err(ErrorKind::NotFound));
    }
    assert_eq!(files.canonical(Path::new("/up")).unwrap(), Path::new("/note"));
    assert_eq!(target.process().working_folder(), Some(PathBuf::from("/")));
    assert_eq!(fs::read_to_string(stage.path("note")).unwrap(), "outside", "our own root is as it was");
}

const COVERED: &str = "--mount sh -c 'mount -t tmpfs none app; printf inside > app/note
                       ln -s $PWD/app/note app/link; exec ./subject'";

#[test]
fn a_mount_namespace_is_seen_from_inside_even_after_its_process_exits() {
    let Some(stage) = Stage::as_root() else { return };
    stage.run("mkdir app; printf outside > app/note");
    let target = stage.start(&format!("unshare {COVERED}"));
    let files = target.process().files();
    assert!(!target.process().shares_our_root());
    drop(target);
    for read in [text, listed_text, confined_text] {
        assert_eq!(read(&*files, stage.path("app/link")), Ok("inside".into()));
    }
}

#[test]
fn an_ordinary_user_sees_inside_a_rootless_container() {
    let rootless = format!("{NOBODY} unshare --map-root-user --mount true");
    let Some(stage) = Stage::as_root().and_then(|stage| stage.needing(&rootless)) else { return };
    if !stage.is_second_run() {
        stage.run("mkdir app; printf outside > app/note");
        return stage.run_again_under(NOBODY);
    }
    let target = stage.start(&format!("unshare --map-root-user {COVERED}"));
    let files = target.process().files();
    assert_eq!(text(&*files, stage.path("app/link")), Ok("inside".into()));
    assert_eq!(confined_text(&*files, stage.path("app/note")), Ok("inside".into()));
}

#[test]
fn what_the_target_may_not_read_is_not_read_for_it() {
    let Some(stage) = Stage::as_root() else { return };
    stage.run(
        "umask 077; for name in roots groups others; do printf $name > $name; done
         chmod 640 roots groups; chgrp 4242 groups; chown 4243 others",
    );
    let denied = Err(ErrorKind::PermissionDenied);
    let cases = [
        (format!("{NOBODY} ./subject"), "roots", denied.clone()),
        ("setpriv --reuid=65534 --regid=65534 --groups=4242 ./subject".into(), "groups", Ok("groups".into())),
        ("setpriv --bounding-set=-all --inh-caps=-all ./subject".into(), "others", denied),
        ("./subject".into(), "others", Ok("others".into())),
    ];
    for (command, name, expected) in cases {
        let target = stage.start(&command);
        for read in [text, listed_text, confined_text] {
            assert_eq!(read(&*target.process().files(), stage.path(name)), expected, "{command}");
        }
        assert!(fs::read(stage.path(name)).is_ok(), "our own rights are as they were");
    }
}

#[test]
fn the_other_methods_work_inside_confined() {
    let Some(stage) = Stage::as_root() else { return };
    stage.run("printf fine > plain");
    let target = stage.start(&format!("unshare --mount {NOBODY} ./subject"));
    let (files, mut seen) = (target.process().files(), None);
    let path = stage.path("plain");
    files.confined(&mut |_| seen = Some((text(&*files, &path), files.canonical(&path).ok()))).unwrap();
    assert_eq!(seen, Some((Ok("fine".into()), Some(path))));
}

#[test]
fn our_own_groups_are_not_lent_to_a_target_of_the_same_user() {
    let Some(stage) = Stage::as_root() else { return };
    if !stage.is_second_run() {
        stage.run("printf groups > groups; chown 4243:4242 groups; chmod 640 groups");
        return stage.run_again_under("setpriv --groups=4242");
    }
    let target = stage.start("setpriv --clear-groups --bounding-set=-all --inh-caps=-all ./subject");
    for read in [text, listed_text, confined_text] {
        assert_eq!(read(&*target.process().files(), stage.path("groups")), Err(ErrorKind::PermissionDenied));
    }
}
