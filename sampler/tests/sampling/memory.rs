//! Page faults, as a profile of retained memory.

use monitor_model::{ProfileKind, Unit};
use monitor_sampler::Method;

use crate::profiles::*;
use crate::workshop::{GCC, Running, Workshop};

fn resident_bytes(target: &Running) -> f64 {
    target.statuses("RssAnon")[0].trim_end_matches("kB").trim().parse::<f64>().unwrap() * 1024.0
}

#[test]
fn a_leak_outweighs_sixteen_times_as_much_churn_while_the_cpu_is_sampled_too() {
    let Some(shop) = Workshop::building(GCC) else { return };
    let target = shop.start("./sick leak");
    let sampled = until(
        |sampled| weight(sampled, |stack| has(stack, "keep")) > 12e6,
        |window| {
            std::thread::scope(|scope| {
                let cpu = scope.spawn(|| sample(&target.process, Method::PerfCpu, window));
                let faults = sample(&target.process, Method::PerfPageFaults, window);
                cpu.join().unwrap().and(faults)
            })
        },
    );
    assert_eq!((sampled.profile.kind, sampled.profile.unit), (ProfileKind::Heap, Unit::Bytes));
    assert_blames(&sampled, "keep");
}

#[test]
fn the_weight_is_the_growth_with_huge_pages_too() {
    let Some(shop) = Workshop::building(GCC) else { return };
    let weight_over_growth = |fault: &str| {
        let target = shop.start(&format!("./sick {fault}"));
        let growth = std::cell::Cell::new(0.0);
        let sampled = until(
            |_| growth.get() > 30e6,
            |window| {
                let before = resident_bytes(&target);
                std::thread::scope(|scope| {
                    let sampling = scope.spawn(|| sample(&target.process, Method::PerfPageFaults, window));
                    window.wait(window.length());
                    growth.set(resident_bytes(&target) - before);
                    sampling.join().unwrap()
                })
            },
        );
        sampled.profile.total_weight() / growth.get()
    };
    for fault in ["leak", "huge"] {
        // The weight is an estimate from a few dozen samples. A wrong page size is off by a factor of 512.
        let ratio = weight_over_growth(fault);
        assert!((0.1..10.0).contains(&ratio), "{fault}: the weight is {ratio:.2} of the growth");
    }
}
