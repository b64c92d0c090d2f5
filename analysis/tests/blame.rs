//! Whose fault a stack is.
#![allow(clippy::unwrap_used)]

use std::collections::BTreeSet;
use std::time::Duration;

use monitor_analysis::assess;
use monitor_model::{
    Chunk, Code, CodeMap, Confidence, Finding, Frame, Limitation, Measurements, ProfileBuilder, ProfileKind,
    Reading, Recording, Signal, Stream, Track, Unit,
};

/// `function`, then optionally ` @file` and ` #module`.
fn frame(text: &str) -> Frame {
    let (text, module) =
        text.split_once(" #").map_or((text, None), |(text, module)| (text, Some(module.into())));
    let placed = text
        .split_once(" @")
        .map_or_else(|| Frame::named(text), |(name, file)| Frame::named(name).at(file, 7));
    Frame { module, ..placed }
}

fn finding(kind: ProfileKind, code: &CodeMap, stacks: &[(&str, u64)]) -> Finding {
    let mut builder = ProfileBuilder::new(kind, Unit::Count);
    for (frames, samples) in stacks {
        let stack = builder.stack_of(frames.split(';').map(frame));
        builder.add(stack, *samples as f64, *samples);
    }
    assess(&Recording::of_file(builder.finish(), "folded", code.clone())).unwrap().finding
}

fn culprit(code: &CodeMap, stack: &str) -> Option<String> {
    finding(ProfileKind::Cpu, code, &[(stack, 500)]).culprit.map(|culprit| culprit.func)
}

#[test]
fn time_in_any_languages_libraries_is_charged_to_the_caller() {
    for stack in [
        "mine @/app/a.js;map @/app/node_modules/lodash/map.js;emit @node:events;stringify",
        "mine @/app/a.py;get @/venv/lib/python3.12/site-packages/requests/api.py;loads @/usr/lib/python3.12/json/__init__.py",
        "mine @/app/a.go;github.com/lib/pq.Open @/go/pkg/mod/github.com/lib/pq@v1.1.0/conn.go;net/http.Get @/sdk/src/net/http/client.go",
        "mine @/app/a.rs;regex::new @/home/dev/.cargo/registry/src/index/regex-1.0/lib.rs;core::sort @/rustc/ab/library/core/src/sort.rs",
        "mine @/app/a.cc;std::sort @/usr/include/c++/12/algorithm;deflate #/usr/lib/libz.so.1;memcpy @string/memcpy.S #/lib/libc.so.6",
        "mine @shop/A.java;java.util.HashMap.get @java/util/HashMap.java",
        "mine;std::vec::push;__memmove_avx;[unknown]",
    ] {
        assert_eq!(culprit(&CodeMap::default(), stack).as_deref(), Some("mine"), "{stack}");
    }
}

#[test]
fn a_callback_of_the_users_under_a_library_is_the_innermost() {
    let stack = "serve @/app/a.js;map @/app/node_modules/lodash/map.js;format @/app/b.js";
    assert_eq!(culprit(&CodeMap::default(), stack).as_deref(), Some("format"));
}

#[test]
fn with_the_source_at_hand_a_file_that_is_not_in_it_is_a_librarys() {
    let code =
        CodeMap { files: [("shop/A.java".into(), "src/shop/A.java".into())].into(), ..CodeMap::default() };
    let blamed =
        finding(ProfileKind::Cpu, &code, &[("shop.A.run @shop/A.java;org.acme.B.go @org/acme/B.java", 500)]);
    assert_eq!(
        blamed.summary,
        "shop.A.run (src/shop/A.java:7) takes 100% of the CPU time, most of it in org.acme.B.go"
    );
}

#[test]
fn an_interpreters_own_code_is_never_the_culprit() {
    let code = CodeMap {
        own_modules: Some(BTreeSet::new()),
        interpreter: Some("/bin/node".into()),
        ..CodeMap::default()
    };
    assert_eq!(
        culprit(&code, "run @/build/deps/uv/timer.c #/bin/node;[unknown] #[jit];Stringify #/bin/node"),
        None
    );
}

#[test]
fn a_stripped_program_names_the_library_that_takes_its_time() {
    let code = CodeMap { own_modules: Some(["/bin/app".into()].into()), ..CodeMap::default() };
    let blamed = finding(
        ProfileKind::Cpu,
        &code,
        &[(
            "main #/bin/app;[unknown] #/bin/app;[unknown] #/usr/lib/libcodec.so.8;memcpy #/lib/libc.so.6",
            500,
        )],
    );
    assert_eq!(
        (blamed.culprit.map(|culprit| culprit.func), blamed.confidence),
        (Some("[libcodec.so.8]".into()), Confidence::Medium)
    );
}

#[test]
fn confidence_follows_the_samples_and_the_lead() {
    let confidence = |first, second| {
        finding(ProfileKind::Cpu, &CodeMap::default(), &[("a", first), ("b", second)]).confidence
    };
    assert_eq!(
        [confidence(900, 100), confidence(45, 5), confidence(9, 1), confidence(510, 490)],
        [Confidence::High, Confidence::Medium, Confidence::Low, Confidence::Low]
    );
}

#[test]
fn waiting_threads_of_a_wall_clock_profile_are_not_blamed() {
    let blamed =
        finding(ProfileKind::Wall, &CodeMap::default(), &[("idle;__psynch_cvwait", 9000), ("encode", 500)]);
    assert_eq!(blamed.culprit.map(|culprit| (culprit.func, culprit.weight)), Some(("encode".into(), 100.0)));
}

#[test]
fn a_module_of_the_users_may_be_called_deps() {
    let code = CodeMap {
        files: [("/app/src/deps/mod.rs".into(), "src/deps/mod.rs".into())].into(),
        ..CodeMap::default()
    };
    assert_eq!(
        culprit(&code, "main @/app/src/main.rs;resolve @/app/src/deps/mod.rs").as_deref(),
        Some("resolve")
    );
}

#[test]
fn long_type_arguments_do_not_crowd_out_the_function() {
    let stack =
        "geo::Index<std::basic_string<char, std::char_traits<char>>, std::vector<int>>::count @/app/a.cc";
    assert_eq!(culprit(&CodeMap::default(), stack).as_deref(), Some("geo::Index<…>::count"));
}

#[test]
fn a_profile_that_saw_little_of_the_work_blames_no_one_and_says_why() {
    let summary = |limitations| {
        let mut builder = ProfileBuilder::new(ProfileKind::Cpu, Unit::Nanoseconds);
        let stack = builder.stack_of([frame("accept_jobs @app.c")]);
        builder.add(stack, 1e8, 30);
        let mut profile = builder.finish();
        profile.duration = Some(Duration::from_secs(3));
        let mut stream = Stream::of(Signal::OnCpu);
        stream.add(Chunk { limitations, ..Chunk::of(profile) });
        let busy = |at_seconds| Reading { at_seconds, cpu_seconds: at_seconds, ..Reading::default() };
        let measurements = Measurements { readings: [0.0, 3.0].map(busy).into(), ..Measurements::default() };
        let tracks = vec![Track { measurements, streams: vec![stream], ..Track::default() }];
        let finding = assess(&Recording { tracks, seconds: 3.0, ..Recording::default() }).unwrap().finding;
        assert_eq!(finding.culprit, None);
        finding.summary
    };
    assert!(summary(Vec::new()).ends_with("such as its pool or collector"));
    let brief = Limitation::new(Code::LostSamples, "brief threads are missed", "keep them in a pool");
    assert!(summary(vec![brief]).ends_with("but brief threads are missed"));
}

#[test]
fn the_cause_is_the_deepest_function_with_most_of_the_cost_or_the_native_one_that_loops_over_it() {
    let cause = |module: &str, in_scan: u64| {
        let library = format!(" @/home/dev/.cargo/registry/src/index/md-1.0/lib.rs{module}");
        let scan = format!("mine @/app/a.rs;md::parse{library};md::scan{library}");
        let stacks = [(&*format!("{scan};md::next{library}"), 500 - in_scan), (&scan, in_scan)];
        finding(ProfileKind::Cpu, &CodeMap::default(), &stacks).cause.unwrap().func
    };
    assert_eq!(
        [cause(" #/app/a", 5), cause(" #/app/a", 120), cause("", 120)],
        ["md::next", "md::scan", "md::next"]
    );
    assert_eq!(cause("", 300), "md::scan");
}
