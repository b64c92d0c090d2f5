//! JSON Schemas in the plain form that every client's validator takes.

use std::collections::BTreeMap;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

use crate::Object;
use crate::failure::Failure;

/// No dialect is named, and no `format` such as `uint32`: some validators refuse those that they do not know.
fn generate<T: JsonSchema>(mut settings: SchemaSettings, simplify: fn(&mut Schema)) -> Object {
    settings.meta_schema = None;
    let settings = settings.with_transform(RecursiveTransform(move |schema: &mut Schema| {
        schema.remove("format");
        simplify(schema);
    }));
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("title");
    schema.remove("description");
    std::mem::take(schema.ensure_object())
}

/// The schema of a tool's arguments: one flat object, in which what is optional is simply not required.
pub(crate) fn of_arguments<A: JsonSchema>() -> Object {
    let mut settings = SchemaSettings::draft2020_12();
    settings.inline_subschemas = true;
    let mut schema = generate::<A>(settings, without_null);
    schema.entry("properties").or_insert(json!({}));
    schema.entry("additionalProperties").or_insert(false.into());
    schema
}

fn without_null(schema: &mut Schema) {
    if let Some(Value::Array(types)) = schema.get_mut("type") {
        types.retain(|kind| kind != "null");
        if let [only] = types.as_mut_slice() {
            let only = only.take();
            schema.insert("type".into(), only);
        }
    }
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
}

/// The schema of a result, a refusal or an error: clients check all three against it.
pub(crate) fn of_reply<R: JsonSchema>() -> Object {
    let mut result = generate::<R>(SchemaSettings::draft2020_12().for_serialize(), |_| {});
    let mut schema = Object::from_iter(result.remove_entry("$defs"));
    let [refusal, error] = Failure::schemas();
    schema.insert("type".into(), "object".into());
    schema.insert("properties".into(), json!({"cuts": {"type": "array", "items": {"type": "string"}}}));
    schema.insert("anyOf".into(), json!([result, refusal, error]));
    schema
}

/// A reply's schema without the insides of its fields, which would be most of `tools/list`.
pub(crate) fn outline(whole: &Object) -> Object {
    let mut types: BTreeMap<&str, Vec<&Value>> = BTreeMap::new();
    for (name, field) in
        shapes(whole, whole).into_iter().filter_map(|it| it.get("properties")?.as_object()).flatten()
    {
        let kinds = field.as_object().map(|field| shapes(whole, field)).unwrap_or_default();
        let stated = kinds.iter().filter_map(|kind| kind.get("type"));
        let known = types.entry(name).or_default();
        for kind in stated.flat_map(|kind| kind.as_array().map_or(std::slice::from_ref(kind), Vec::as_slice))
        {
            known.extend((!known.contains(&kind)).then_some(kind));
        }
    }
    let field = |(name, kinds): (&str, Vec<&Value>)| {
        (
            name.to_owned(),
            if let [only] = kinds[..] {
                json!({"type": only})
            } else if kinds.is_empty() {
                json!({})
            } else {
                json!({"type": kinds})
            },
        )
    };
    let properties = Object::from_iter(types.into_iter().map(field));
    Object::from_iter([("type".into(), "object".into()), ("properties".into(), properties.into())])
}

/// A schema, and those that it refers to or chooses among.
pub(crate) fn shapes<'a>(whole: &'a Object, schema: &'a Object) -> Vec<&'a Object> {
    let name = schema.get("$ref").and_then(Value::as_str).and_then(|path| path.strip_prefix("#/$defs/"));
    let referred = name.and_then(|name| whole.get("$defs")?.get(name));
    let choices =
        ["anyOf", "oneOf", "allOf"].into_iter().filter_map(|key| schema.get(key)?.as_array()).flatten();
    let others = referred.into_iter().chain(choices).filter_map(Value::as_object);
    [schema].into_iter().chain(others.flat_map(|other| shapes(whole, other))).collect()
}
