//! Which syntax nodes define something, and where its name is. The grammars' node kinds do not clash,
//! so one table serves them all.

use std::iter::successors;

use tree_sitter::Node;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Function,
    Method,
    Type,
    Module,
}

pub(super) struct Named<'t> {
    pub(super) role: Role,
    pub(super) name: Option<Node<'t>>,
    pub(super) owner: Option<Node<'t>>,
}

/// What `node` defines, if anything. `ancestors` ends with its parent.
pub(super) fn scope<'t>(node: Node<'t>, ancestors: &[Node<'t>], text: &str) -> Option<Named<'t>> {
    if !node.is_named() || node.child_count() == 0 {
        return None;
    }
    let field = |name| node.child_by_field_name(name);
    let named = |role| Named { role, name: field("name"), owner: None };
    let named_or_assigned = |role| match field("name") {
        Some(_) => named(role),
        None => assigned(role, ancestors, text),
    };
    Some(match node.kind() {
        "function_definition" => field("declarator").map_or_else(|| named(Role::Function), declared),
        "function_declaration" | "generator_function_declaration" | "function_item" => named(Role::Function),
        "method_declaration" => {
            Named { owner: field("receiver").and_then(receiver_type), ..named(Role::Method) }
        }
        "method_definition" | "constructor_declaration" | "compact_constructor_declaration" => {
            named(Role::Method)
        }
        "arrow_function" | "function_expression" | "generator_function" => named_or_assigned(Role::Function),
        // Profilers of these languages name a local closure after the function around it, not its variable.
        "func_literal" | "closure_expression" | "lambda" | "lambda_expression" => {
            let is_local = ancestors.iter().rev().take(8).any(|outer| outer.kind() == "block");
            if is_local { named(Role::Function) } else { assigned(Role::Function, ancestors, text) }
        }
        "class" => named_or_assigned(Role::Type),
        "class_declaration"
        | "abstract_class_declaration"
        | "class_definition"
        | "interface_declaration"
        | "enum_declaration"
        | "record_declaration"
        | "trait_item" => named(Role::Type),
        "class_specifier" | "struct_specifier" | "union_specifier" if field("body").is_some() => {
            named(Role::Type)
        }
        "impl_item" => Named { name: field("type").map(bare_type), ..named(Role::Type) },
        "namespace_definition" | "mod_item" | "internal_module" => named(Role::Module),
        _ => return None,
    })
}

/// A function expression takes the name of what it is assigned to.
fn assigned<'t>(role: Role, ancestors: &[Node<'t>], text: &str) -> Named<'t> {
    let is_wrapping = |node: &&Node<'_>| {
        matches!(
            node.kind(),
            "parenthesized_expression" | "as_expression" | "satisfies_expression" | "expression_list"
        )
    };
    let target = ancestors.iter().rev().find(|node| !is_wrapping(node)).and_then(|holder| {
        holder.child_by_field_name(match holder.kind() {
            "variable_declarator" | "public_field_definition" | "var_spec" => "name",
            "assignment_expression" | "assignment" => "left",
            "field_definition" => "property",
            "pair" => "key",
            _ => return None,
        })
    });
    match target {
        Some(member) if member.kind() == "member_expression" => {
            let is_type =
                |object: &Node<'_>| text.get(object.byte_range()).is_some_and(|o| o.ends_with(".prototype"));
            let owner = member.child_by_field_name("object").filter(is_type);
            let role = if owner.is_some() { Role::Method } else { role };
            Named { role, name: member.child_by_field_name("property"), owner }
        }
        _ => {
            let name = target.filter(|name| name.kind().ends_with("identifier") || name.kind() == "string");
            Named { role, name, owner: None }
        }
    }
}

/// In C and C++ the name lies inside pointers, parameter lists and qualifiers: `*Cart::total(int)`.
fn declared(declarator: Node<'_>) -> Named<'_> {
    let mut owner = None;
    let name = successors(Some(declarator), |node| match node.kind() {
        "qualified_identifier" => {
            owner = node.child_by_field_name("scope").map(bare_type);
            node.child_by_field_name("name")
        }
        "template_function" => node.child_by_field_name("name"),
        "reference_declarator" | "parenthesized_declarator" | "attributed_declarator" => node.named_child(0),
        "operator_cast" => None,
        _ => node.child_by_field_name("declarator"),
    })
    .last();
    Named { role: if owner.is_some() { Role::Method } else { Role::Function }, name, owner }
}

/// `Cart` in Go's `(c *Cart[T])`.
fn receiver_type(receiver: Node<'_>) -> Option<Node<'_>> {
    Some(bare_type(receiver.named_child(0)?.child_by_field_name("type")?))
}

/// A type without its pointers and arguments.
fn bare_type(written: Node<'_>) -> Node<'_> {
    successors(Some(written), |node| match node.kind() {
        "pointer_type" | "generic_type" | "template_type" => node.named_child(0),
        "reference_type" => node.child_by_field_name("type"),
        _ => None,
    })
    .last()
    .unwrap_or(written)
}
