//! From a linker's name for a function to the one that stays the same from build to build.

use std::fmt;

use cpp_demangle::{DemangleOptions, Symbol};
use monitor_model::{clip, plain_rust_name};

pub(super) const NAMELESS_NAMESPACE: &str = "(anonymous namespace)";
const LONGEST_NAME: usize = 2048;
const COMPILER_SUFFIXES: [&str; 12] = [
    "constprop",
    "isra",
    "cold",
    "part",
    "llvm",
    "lto_priv",
    "localalias",
    "clone",
    "__uniq",
    "specialized",
    "argprom",
    "abi0",
];

pub(super) fn is_mangled(symbol: &[u8]) -> bool {
    symbol.starts_with(b"_Z") || symbol.starts_with(b"_R")
}

pub(super) fn readable(symbol: &[u8]) -> String {
    let symbol = String::from_utf8_lossy(symbol);
    let unversioned = symbol.split_once('@').map_or(&*symbol, |(name, _)| name);
    let name = without_suffix(unversioned.strip_prefix("__GI_").unwrap_or(unversioned));
    let demangled = match rustc_demangle::try_demangle(name) {
        Ok(rust) => Some(plain_rust_name(&format!("{rust:#}")).into_owned()),
        Err(_) => is_mangled(name.as_bytes()).then(|| demangle_cpp(name)).flatten(),
    };
    tidy(demangled.as_deref().unwrap_or(name))
}

/// Clips a name. `total(int) const::{lambda(int)#2}::operator()` becomes `total::{lambda}`, which is the
/// same whether or not it was inlined, and when another lambda is written before it.
pub(super) fn tidy(name: &str) -> String {
    let name = clip(name, LONGEST_NAME);
    if !name.contains("{lambda") {
        return name.into_owned();
    }
    let (mut plain, mut depth) = (String::new(), 0_usize);
    for (at, c) in name.char_indices() {
        match c {
            '(' if depth == 0
                && (plain.ends_with("operator") || name[at..].starts_with(NAMELESS_NAMESPACE)) =>
            {
                plain.push(c);
            }
            '(' => depth += 1,
            ')' if depth > 0 => depth -= 1,
            '#' | '0'..='9' if plain.ends_with("{lambda") => {}
            _ if depth == 0 => plain.push(c),
            _ => {}
        }
    }
    plain.trim_end_matches(" const").replace(" const::", "::").replace("{lambda}::operator()", "{lambda}")
}

fn without_suffix(name: &str) -> &str {
    let starts_suffix = |&dot: &usize| {
        let word = name[dot + 1..].split('.').next().unwrap_or_default();
        let is_number = !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit());
        // In a Rust name, two dots stand for `::`.
        dot > 0 && !name[..dot].ends_with('.') && (is_number || COMPILER_SUFFIXES.contains(&word))
    };
    name.match_indices('.').map(|(dot, _)| dot).find(starts_suffix).map_or(name, |dot| &name[..dot])
}

fn demangle_cpp(name: &str) -> Option<String> {
    let mut text = Capped(String::new());
    let options = DemangleOptions::new().no_params().no_return_type();
    let outcome = Symbol::new(name.split('.').next()?).ok()?.structured_demangle(&mut text, &options);
    (outcome.is_ok() || text.0.len() > LONGEST_NAME).then(|| text.0.replace("[abi:cxx11]", ""))
}

/// A short symbol can expand without bound, through references to its own parts.
struct Capped(String);

impl fmt::Write for Capped {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > LONGEST_NAME { Err(fmt::Error) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hashes_parameters_and_suffixes_are_removed() {
        for (symbol, name) in [
            ("parse.constprop.0.isra.0", "parse"),
            ("parse.cold", "parse"),
            ("memcpy@@GLIBC_2.14", "memcpy"),
            ("__GI___libc_malloc", "__libc_malloc"),
            ("_ZN4shop4Cart5totalEid.part.0", "shop::Cart::total"),
            ("_ZN4shop3sumIiEET_S1_", "shop::sum<int>"),
            ("_ZN4shop4nameB5cxx11Ev", "shop::name"),
            ("_ZN6ranker4best17h0123456789abcdefE.llvm.42", "ranker::best"),
            ("_ZN25_$LT$app..part..Wheel$GT$4spin17h0123456789abcdefE", "app::part::Wheel::spin"),
            ("_RNvMCs1234_4shopNtB2_4Cart5total", "shop::Cart::total"),
            ("_RNvCs1234_6ranker4best.cold", "ranker::best"),
            ("_ZZNK4shop4Cart5totalEiENKUliE0_clEi", "shop::Cart::total::{lambda}"),
            (
                "_ZZZN12_GLOBAL__N_13runEvENKUlvE_clEvENKUliE_clEi",
                "(anonymous namespace)::run::{lambda}::{lambda}",
            ),
            ("f", "f"),
            ("_Znot_a_name", "_Znot_a_name"),
        ] {
            assert_eq!(readable(symbol.as_bytes()), name);
        }
    }
}
