//! Go, through its own tables.

use monitor_model::Code;
use monitor_sampler::Method;

use crate::profiles::*;
use crate::workshop::Workshop;

fn built_with(flags: &str) -> Option<Workshop> {
    Workshop::building(&format!(
        "cd gateway; CGO_ENABLED=1 CC=gcc go build -buildvcs=false {flags} -o ../app ."
    ))
}

#[test]
fn an_inlined_function_is_named_however_the_binary_was_linked() {
    for flags in [
        "",
        "-ldflags='-s -w'",
        "-ldflags='-s -w' -buildmode=pie",
        "-tags native -ldflags='-s -w -linkmode=external' -buildmode=pie",
    ] {
        eprintln!("built with: {flags}");
        let Some(shop) = built_with(flags) else { return };
        let sampled = cpu_of(&shop.start("./app route").process);
        // The rest is the garbage collector's.
        assert_share(&sampled, 0.3, |stack| {
            matches!(stack, [.., callee, inlined, main, outermost]
                if &*callee.function == "regexp.MustCompile"
                    && is_hot(inlined, "main.matchRoute")
                    && (&*main.function, &*outermost.function) == ("main.main", "runtime.main"))
        });
        assert_eq!(limitation(&sampled, Code::MissingSymbols), None);
    }
}

#[test]
fn a_trimmed_path_starts_with_the_module() {
    let Some(shop) = built_with("-trimpath -ldflags='-s -w'") else { return };
    assert_share(&cpu_of(&shop.start("./app leaf").process), 0.8, |stack| {
        stack[0].file.as_deref() == Some("example.com/gateway/main.go")
    });
}

#[test]
fn callers_are_found_above_frameless_leaves_other_stacks_and_c() {
    let Some(shop) = built_with("-tags native") else { return };
    for (fault, caller) in
        [("leaf", "main.callLeaf"), ("clock", "main.readClock"), ("native", "main.callNative")]
    {
        assert_blames(&cpu_of(&shop.start(&format!("./app {fault}")).process), caller);
    }
    assert_share(&cpu_of(&shop.start("./app deep").process), 0.7, |stack| stack.len() > 120);
}

#[test]
fn a_leak_is_found_without_pprof() {
    let Some(shop) = built_with("-ldflags='-s -w'") else { return };
    let target = shop.start("./app leak");
    let sampled = until(
        |it| it.profile.total_weight() > 8e6,
        |window| sample(&target.process, Method::PerfPageFaults, window),
    );
    assert_share(&sampled, 0.7, |stack| has(stack, "main.cacheResponse"));
}
