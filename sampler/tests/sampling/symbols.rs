//! Where names and lines come from, and what is said when there are none.

use std::fs;

use monitor_model::{Code, Frame};
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection};

use crate::profiles::*;
use crate::workshop::{GCC, Workshop};

const SPLIT_OFF: &str = "objcopy --only-keep-debug sick sick.debug; strip sick";

#[test]
fn inlined_calls_are_frames_in_every_form_of_dwarf() {
    for more in [
        "",
        "-gdwarf-4 -no-pie",
        "-flto",
        "-gz",
        "-gz=zlib-gnu",
        "; objcopy --compress-debug-sections=zstd sick",
        "; objcopy -R .debug_aranges sick",
        "-gsplit-dwarf",
        "-gsplit-dwarf -gdwarf-4; dwp -e sick; rm *.dwo",
        &format!("; {SPLIT_OFF}; objcopy --add-gnu-debuglink=sick.debug sick"),
        &format!(
            "-Wl,--build-id=none; {SPLIT_OFF}; objcopy --add-gnu-debuglink=sick.debug sick; mkdir .debug; mv sick.debug .debug"
        ),
    ] {
        eprintln!("built with: {more}");
        let Some(shop) = Workshop::building(&format!("{GCC} {more}")) else { continue };
        let sampled = cpu_of(&shop.start("./sick spin").process);
        assert_share(&sampled, 0.9, |stack| is_hot(stack[0], "mix") && is_hot(stack[1], "checksum"));
    }
}

#[test]
fn names_that_dwz_moved_to_a_shared_file_are_found() {
    let build = format!("{GCC}; cp sick twin; dwz -m shared.debug -M shared.debug sick twin");
    let Some(shop) = Workshop::building(&build) else { return };
    assert_blames(&cpu_of(&shop.start("./sick spin").process), "mix");
}

#[test]
fn a_source_path_is_joined_with_the_build_folder_and_normalised() {
    let Some(shop) = Workshop::building("mkdir out; cd out; gcc -O2 -g -pthread -o ../sick ../sick.c -ldl")
    else {
        return;
    };
    let sampled = cpu_of(&shop.start("./sick spin").process);
    assert_share(&sampled, 0.9, |stack| stack[0].file.as_deref() == shop.path("sick.c").to_str());
}

#[test]
fn cpp_and_rust_names_are_demangled() {
    for (build, function) in [
        ("g++ -O2 -g -o app cart.cpp", "shop::Cart::dearest"),
        ("rustc -O -g --edition 2021 -o app ranker.rs", "ranker::best_score"),
    ] {
        let Some(shop) = Workshop::building(build) else { continue };
        // The rest is in the copy, a line above.
        assert_share(&cpu_of(&shop.start("./app").process), 0.4, |stack| has_hot(stack, function));
    }
}

#[test]
fn a_lambda_is_named_after_its_function_whether_or_not_it_is_inlined() {
    for flags in ["noinline", "always_inline", "always_inline -flto", "always_inline -gsplit-dwarf"] {
        eprintln!("built with: {flags}");
        let Some(shop) = Workshop::building(&format!("g++ -O2 -g -o app lambda.cpp -DINLINING={flags}"))
        else {
            return;
        };
        assert_share(&cpu_of(&shop.start("./app").process), 0.9, |stack| {
            &*stack[0].function == "shop::(anonymous namespace)::Till::count::{lambda}"
                && &*stack[1].function == "shop::(anonymous namespace)::Till::count"
        });
    }
}

#[test]
fn a_deleted_or_replaced_binary_keeps_its_names() {
    for change in ["rm sick", "rm sick; cp /bin/true sick"] {
        let Some(shop) = Workshop::building(GCC) else { return };
        let target = shop.start("./sick spin");
        shop.run(change);
        assert_share(&cpu_of(&target.process), 0.9, |stack| {
            is_hot(stack[0], "mix") && stack[0].module.as_deref() == shop.path("sick").to_str()
        });
    }
}

#[test]
fn a_stripped_binary_is_unwound_and_given_no_names_not_even_from_a_stale_debug_file() {
    let stale = "objcopy --add-gnu-debuglink=sick.debug sick; gcc -O1 -g -pthread -o sick.debug sick.c -ldl";
    let Some(shop) = Workshop::building(&format!("{GCC} -rdynamic; {SPLIT_OFF}; {stale}")) else { return };
    let sampled = cpu_of(&shop.start("./sick spin").process);
    assert_share(&sampled, 0.9, |stack| &*stack[0].function == Frame::UNKNOWN && has(stack, "main"));
    let said = limitation(&sampled, Code::MissingSymbols).unwrap();
    assert!(said.contains("/sick, which has no symbols") && said.contains("`-g`"), "{said}");
}

#[test]
fn a_binary_without_debug_information_names_its_functions() {
    let Some(shop) = Workshop::building(&format!("{GCC} -g0")) else { return };
    let sampled = cpu_of(&shop.start("./sick words").process);
    assert_share(&sampled, 0.9, |stack| has(stack, "count_words"));
    assert!(
        limitation(&sampled, Code::MissingSymbols).unwrap().contains("/sick, which has no line information")
    );
}

#[test]
fn damage_to_dwarf_or_to_the_section_table_costs_only_names() {
    let Some(shop) = Workshop::building(GCC) else { return };
    let sound = fs::read(shop.path("sick")).unwrap();
    let elf = ElfFile64::<LittleEndian>::parse(&*sound).unwrap();
    let range_of = |name| {
        elf.section_by_name(name).unwrap().file_range().map(|(at, size)| at as usize..(at + size) as usize)
    };
    let mut parts = [".debug_info", ".debug_abbrev", ".debug_line", ".symtab"]
        .map(|name| range_of(name).unwrap())
        .to_vec();
    parts.push(elf.elf_header().e_shoff.get(LittleEndian) as usize..sound.len());
    for (part, stride) in parts.into_iter().flat_map(|part| [(part.clone(), 1), (part, 37)]) {
        let mut damaged = sound.clone();
        part.step_by(stride).for_each(|at| damaged[at] = (at.wrapping_mul(2_654_435_761) >> 11) as u8);
        fs::write(shop.path("copy"), damaged).unwrap();
        // A file that this process has had open for writing may be held by another test's fork.
        shop.run("cat copy > sick");
        let sampled = cpu_of(&shop.start("./sick words").process);
        assert_share(&sampled, 0.9, |stack| stack.len() >= 4);
    }
}

#[test]
fn generated_code_is_named_by_its_perf_map_and_unwound_by_its_frame_pointer() {
    let Some(shop) = Workshop::building(GCC) else { return };
    let target = shop.start("./sick jit");
    let named = cpu_of(&target.process);
    fs::remove_file(format!("/tmp/perf-{}.map", target.process.pid())).unwrap();
    assert_share(&named, 0.9, |stack| {
        (&*stack[0].function, stack[0].module.as_deref()) == ("generated_loop", Some("[jit]"))
            && is_hot(stack[1], "run_generated")
    });
    assert!(limitation(&cpu_of(&target.process), Code::MissingSymbols).unwrap().contains("perf map"));
}
