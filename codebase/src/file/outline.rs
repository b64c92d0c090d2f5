//! The functions of a file, as a flat list in source order.

use std::ops::Range;

use monitor_model::clip;
use tree_sitter::{Node, Tree};

use super::Definition;
use super::naming::{self, Role};
use crate::language::Language;

const NAME_LIMIT: usize = 200;
const QUALIFIER_LIMIT: usize = 16;

/// A function, or a type or module that qualifies the names inside it.
#[derive(Debug)]
pub(crate) struct Scope {
    pub(crate) name: Option<String>,
    /// Where the name is written.
    pub(crate) name_offset: Option<usize>,
    pub(crate) bytes: Range<usize>,
    pub(crate) start_line: u32,
    end_line: u32,
    /// The type that the definition itself names: a Go receiver, or `Cart` in `Cart::total`.
    owner: Option<String>,
    role: Role,
    parent: Option<usize>,
}

#[derive(Debug)]
pub(crate) struct Outline {
    scopes: Vec<Scope>,
    separator: &'static str,
}

impl Outline {
    /// Walks with a cursor, since a tree can be deeper than the stack.
    pub(super) fn of(tree: &Tree, text: &str, language: Language) -> Self {
        let mut scopes: Vec<Scope> = Vec::new();
        let mut open: Vec<usize> = Vec::new();
        let mut ancestors: Vec<Node<'_>> = Vec::new();
        let mut cursor = tree.walk();
        loop {
            let node = cursor.node();
            if let Some(scope) = naming::scope(node, &ancestors, text) {
                while open.pop_if(|outer| scopes[*outer].bytes.end <= node.start_byte()).is_some() {}
                let spelling = |node: Node<'_>| {
                    let spelt = text.get(node.byte_range())?.trim_matches(['"', '\'']);
                    Some(clip(spelt.trim_end_matches(".prototype"), NAME_LIMIT).into_owned())
                };
                scopes.push(Scope {
                    name: scope.name.and_then(spelling),
                    name_offset: scope.name.map(|name| name.start_byte()),
                    bytes: node.byte_range(),
                    start_line: line_number(node.start_position().row),
                    end_line: line_number(node.end_position().row),
                    owner: scope.owner.and_then(spelling),
                    role: scope.role,
                    parent: open.last().copied(),
                });
                open.push(scopes.len() - 1);
            }
            if cursor.goto_first_child() {
                ancestors.push(node);
                continue;
            }
            while !cursor.goto_next_sibling() {
                if !cursor.goto_parent() {
                    return Self { scopes, separator: language.separator() };
                }
                ancestors.pop();
            }
        }
    }

    /// The innermost function around a byte, named or not.
    pub(crate) fn at(&self, offset: usize) -> Option<&Scope> {
        let last_begun = self.scopes.partition_point(|scope| scope.bytes.start <= offset).checked_sub(1)?;
        self.outwards(self.scopes.get(last_begun)?)
            .find(|scope| scope.is_function() && scope.bytes.contains(&offset))
    }

    pub(super) fn on_line(&self, line: u32) -> Option<&Scope> {
        let mut holders: Vec<&Scope> = self
            .scopes
            .iter()
            .filter(|scope| scope.is_function() && (scope.start_line..=scope.end_line).contains(&line))
            .collect();
        if holders.iter().any(|function| function.name.is_some()) {
            holders.retain(|function| function.name.is_some());
        }
        // Of functions that begin on one line, only the outermost is sure to hold what runs there.
        let latest_start = holders.last()?.start_line;
        holders.retain(|function| function.start_line == latest_start);
        let (outermost, last) = (holders.first()?, holders.last()?);
        if latest_start < line {
            return Some(last);
        }
        (last.bytes.end <= outermost.bytes.end).then_some(outermost)
    }

    pub(super) fn defines(&self, name: &str) -> bool {
        self.scopes.iter().any(|scope| scope.name.as_deref() == Some(name))
    }

    /// The name of the type that a function lies directly in.
    pub(crate) fn type_of(&self, function: &Scope) -> Option<&str> {
        self.scopes.get(function.parent?).filter(|outer| outer.role == Role::Type)?.name.as_deref()
    }

    pub(super) fn describe(&self, function: &Scope) -> Definition {
        let name = function.name.as_deref().unwrap_or("(anonymous)");
        let outer = self.outwards(function).skip(1).flat_map(|scope| [&scope.name, &scope.owner]);
        let qualifiers = [&function.owner].into_iter().chain(outer).filter_map(Option::as_deref);
        let mut parts: Vec<&str> = [name].into_iter().chain(qualifiers.take(QUALIFIER_LIMIT)).collect();
        parts.reverse();
        let is_method = function.role == Role::Method || self.type_of(function).is_some();
        Definition {
            name: name.to_owned(),
            qualified_name: parts.join(self.separator),
            kind: if is_method { "method" } else { "function" },
            start_line: function.start_line,
            end_line: function.end_line,
        }
    }

    fn outwards<'a>(&'a self, scope: &'a Scope) -> impl Iterator<Item = &'a Scope> {
        std::iter::successors(Some(scope), |scope| self.scopes.get(scope.parent?))
    }
}

impl Scope {
    fn is_function(&self) -> bool {
        matches!(self.role, Role::Function | Role::Method)
    }
}

fn line_number(row: usize) -> u32 {
    u32::try_from(row + 1).unwrap_or(u32::MAX)
}
