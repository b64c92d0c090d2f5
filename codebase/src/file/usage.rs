//! What an identifier is doing where it stands.

use monitor_model::Window;
use tree_sitter::Node;

use super::SourceFile;
use crate::text::is_identifier_char;

const DEFINING_WORDS: &[&str] = &["def", "defp", "fn", "fun", "func", "function", "proc", "sub", "void"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Usage {
    Called,
    /// Handed to another function, as a callback is.
    Passed,
    /// A definition, an import, a comment, a string and all else.
    Other,
}

impl SourceFile {
    /// The use of the identifier at `start..end`: by the syntax tree, or without one by its line.
    pub(crate) fn usage(&self, start: usize, end: usize, window: &Window) -> Usage {
        match self.tree(window) {
            Some(tree) => tree.root_node().descendant_for_byte_range(start, end).and_then(usage_in_tree),
            None => usage_in_line(&self.text, start, end),
        }
        .unwrap_or(Usage::Other)
    }
}

fn usage_in_tree(identifier: Node<'_>) -> Option<Usage> {
    if !identifier.kind().ends_with("identifier") {
        return None;
    }
    let mut node = identifier;
    loop {
        let parent = node.parent()?;
        let is = |field| parent.child_by_field_name(field) == Some(node);
        match parent.kind() {
            "call_expression" | "call" if is("function") => return Some(Usage::Called),
            "new_expression" | "object_creation_expression" if is("constructor") || is("type") => {
                return Some(Usage::Called);
            }
            "method_invocation" | "jsx_opening_element" | "jsx_self_closing_element" if is("name") => {
                return Some(Usage::Called);
            }
            // The arguments of a Rust macro are bare tokens.
            "token_tree" => {
                let is_call = node.next_sibling()?.child(0)?.kind() == "("
                    && node.prev_sibling().is_none_or(|before| before.kind() != "fn");
                return is_call.then_some(Usage::Called);
            }
            "arguments" | "argument_list" => return Some(Usage::Passed),
            "keyword_argument" if is("value") => return Some(Usage::Passed),
            // The last part of a path stands for the whole of it.
            "member_expression"
            | "selector_expression"
            | "field_expression"
            | "attribute"
            | "scoped_identifier"
            | "qualified_identifier"
            | "method_reference"
            | "await_expression"
                if parent.end_byte() == node.end_byte() => {}
            "generic_function" | "template_function" | "template_method" | "generic_type"
                if parent.start_byte() == node.start_byte() => {}
            _ => return None,
        }
        node = parent;
    }
}

fn usage_in_line(text: &str, start: usize, end: usize) -> Option<Usage> {
    let before = text.get(..start)?.rsplit('\n').next()?;
    let is_quoted = ['"', '\''].iter().any(|quote| before.matches(*quote).count() % 2 == 1);
    let is_comment = ["//", "/*", "# ", "-- "].iter().any(|mark| before.contains(mark));
    let is_call =
        text.get(end..)?.starts_with('(') && !is_quoted && !is_comment && !Usage::is_ruled_out(before);
    is_call.then_some(Usage::Called)
}

impl Usage {
    /// Whether the start of a line already shows that the identifier after it is not being used.
    pub(crate) fn is_ruled_out(before: &str) -> bool {
        let before = before.trim();
        let last_word = before.rsplit(|c| !is_identifier_char(c)).next().unwrap_or_default();
        ["//", "# ", "* "].iter().any(|mark| before.starts_with(mark)) || DEFINING_WORDS.contains(&last_word)
    }
}
