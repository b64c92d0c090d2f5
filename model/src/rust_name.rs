//! One spelling for a Rust function, whichever of the compiler's two manglings it came from.

use std::borrow::Cow;

/// `<shop::Cart>::total` as `shop::Cart::total`. A trait's method and any other name stay as they are.
pub fn plain_rust_name(name: &str) -> Cow<'_, str> {
    split_owner(name).map_or(name.into(), |(owner, method)| format!("{owner}::{method}").into())
}

fn split_owner(name: &str) -> Option<(&str, &str)> {
    let inside = name.strip_prefix('<')?;
    let mut depth = 0_usize;
    for (at, c) in inside.char_indices() {
        match c {
            '<' => depth += 1,
            // The arrow of a function type closes nothing.
            '>' if inside[..at].ends_with('-') => {}
            '>' if depth > 0 => depth -= 1,
            '>' => return Some((&inside[..at], inside[at..].strip_prefix(">::")?)).filter(|_| at > 0),
            _ if depth > 0 || c.is_alphanumeric() || "_:{}#".contains(c) => {}
            _ => return None,
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_type_s_own_method_loses_its_brackets() {
        for (name, plain) in [
            ("<std::sys::Mutex>::lock_contended", "std::sys::Mutex::lock_contended"),
            (
                "<shop::Cart<u8, alloc::Vec<u8>>>::total::{closure#0}",
                "shop::Cart<u8, alloc::Vec<u8>>::total::{closure#0}",
            ),
            ("<shop::Lazy<fn() -> u8>>::force", "shop::Lazy<fn() -> u8>::force"),
        ] {
            assert_eq!(plain_rust_name(name), plain);
        }
    }

    #[test]
    fn other_names_stay() {
        for name in [
            "<shop::Cart as Sum>::sum",
            "<[u8]>::sort",
            "<dyn Any>::is",
            "<module>",
            "<>::f",
            "<a<b>::c",
            "f",
        ] {
            assert_eq!(plain_rust_name(name), name);
        }
    }
}
