//! From a function's name in a profile to the identifier that the source has for it.
//!
//! ```text
//! main.(*Cart).Total.func1      <a::Cart as core::ops::Add>::add::{{closure}}
//! shop::sum<int>(int*) const    shop.Cart.lambda$total$0      crc.constprop.0
//! ```

use crate::text::is_identifier_char;

/// A function's own identifier, and the type, module or package that holds it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Symbol {
    pub(crate) name: String,
    pub(crate) owner: Option<String>,
}

impl Symbol {
    /// A closure counts as the function around it. Gives nothing for a name such as `(anonymous)`.
    pub(crate) fn parse(profiled: &str) -> Option<Self> {
        let is_wrapped = |open, close| profiled.starts_with(open) && profiled.ends_with(close);
        if is_wrapped('(', ')') || is_wrapped('[', ']') || profiled.starts_with("RegExp:") {
            return None;
        }
        let plain = without_brackets(&profiled.replace(".(*", ".").replace(").", "."));
        let word =
            plain.split_whitespace().rfind(|word| !matches!(*word, "const" | "volatile" | "&" | "&&"))?;
        let mut parts: Vec<&str> = word.split(['.', ':', '/']).filter(|part| !part.is_empty()).collect();
        while parts.len() > 1 && parts.last().is_some_and(|part| is_compiler_made(part)) {
            parts.pop();
        }
        let last = parts.pop()?;
        let name = match last.strip_prefix("lambda$") {
            Some(lambda) => lambda.split('$').next()?,
            // A nested class's constructor.
            None if profiled.ends_with("init>") => last.rsplit('$').next()?,
            None => last.trim_end_matches("-fm").trim_start_matches(['~', '#', '*']),
        };
        let is_identifier =
            name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(is_identifier_char);
        (is_identifier && name != "operator")
            .then(|| Self { name: name.to_owned(), owner: parts.pop().map(str::to_owned) })
    }
}

/// Drops type arguments, parameter lists and marks such as `{{closure}}`.
fn without_brackets(text: &str) -> String {
    let mut depth = 0_usize;
    let mut plain = String::new();
    for c in text.replace("->", "").chars() {
        match c {
            '<' | '(' | '[' | '{' => depth += 1,
            '>' | ')' | ']' | '}' => depth = depth.saturating_sub(1),
            _ if depth == 0 => plain.push(c),
            _ => {}
        }
    }
    plain
}

fn is_compiler_made(part: &str) -> bool {
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let is_hash = |text: &str| text.len() == 16 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    matches!(part, "constprop" | "isra" | "part" | "cold" | "llvm" | "lto_priv" | "abi0" | "operator")
        || ["", "func", "gowrap", "deferwrap", "$_"]
            .iter()
            .any(|made| part.strip_prefix(made).is_some_and(is_number))
        || part.strip_prefix('h').is_some_and(is_hash)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_identifier_in_each_profilers_names() {
        for profiled in [
            "total",
            "get total",
            "Cart.total",
            "main.(*Cart).total",
            "main.Cart.total-fm",
            "example.com/shop/v2/cart.(*Cart[...]).total.func1.2",
            "shop::cart::total<alloc::vec::Vec<u8>>",
            "<shop::Cart as shop::Priced>::total::{{closure}}::h0123456789abcdef",
            "unsigned long shop::Cart<int>::total<char>(std::vector<int> const&) const",
            "(anonymous namespace)::total(int)::{lambda(int)#1}::operator()(int) const",
            "total.constprop.0.isra.0",
            "shop.Cart.lambda$total$0",
            "shop/Cart.total",
            "total (cart.py)",
        ] {
            assert_eq!(
                Symbol::parse(profiled).map(|symbol| symbol.name).as_deref(),
                Some("total"),
                "{profiled}"
            );
        }
        assert_eq!(Symbol::parse("shop.Cart$Line.<init>").unwrap().name, "Line");
        assert_eq!(Symbol::parse("main.(*Cart).total").unwrap().owner.as_deref(), Some("Cart"));
    }

    #[test]
    fn nameless_functions_have_no_identifier() {
        for profiled in ["", "(anonymous)", "<module>", "<lambda>", "[unknown]", "0x7f12", "RegExp: ^a+b"] {
            assert_eq!(Symbol::parse(profiled), None, "{profiled}");
        }
    }
}
