//! Validates an ArtifactRefV1. Other tools will follow it, so nothing doubtful is stored.

use monitor_model::{ArtifactProducer, ArtifactRef, INCIDENT_KIND};

const SCHEMA: &str = "urn:filecheap.dev:artifact-ref:v1";

/// Why a reference was not accepted.
#[derive(Debug, thiserror::Error)]
pub(super) enum Fault {
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error("it has a null or a list where ArtifactRefV1 has none")]
    Shape,
    #[error("its `{0}` is not valid for this stash")]
    Field(&'static str),
}

/// The reference in `json`, if it is well formed and is to the incident `native_id` in the stash `stash_id`.
pub(super) fn validate(json: &[u8], stash_id: &str, native_id: &str) -> Result<ArtifactRef, Fault> {
    // This refuses unknown fields, `web_url` among them, repeated ones, and anything after the value.
    let reference: ArtifactRef = serde_json::from_slice(json)?;
    if serde_json::to_value(&reference)? != serde_json::from_slice::<serde_json::Value>(json)? {
        return Err(Fault::Shape);
    }
    require([
        ("$schema", reference.schema == SCHEMA),
        ("version", reference.version == 1),
        ("provider", reference.provider == "fcheap-local"),
        ("artifact_id", is_stash_id(&reference.artifact_id) && reference.artifact_id == stash_id),
        ("uri", reference.uri.strip_prefix("fcheap://stash/") == Some(stash_id)),
        ("kind", reference.kind == INCIDENT_KIND),
    ])?;
    if let Some(ArtifactProducer { tool, version, native_schema, native_id: id, entrypoint }) =
        &reference.producer
    {
        require([
            ("producer.tool", is_token(tool, "", 64)),
            ("producer.version", version.as_deref().is_none_or(|version| is_token(version, "+", 64))),
            ("producer.native_id", id.as_deref().is_none_or(|id| is_token(id, ":", 160) && id == native_id)),
            ("producer.native_schema", native_schema.as_deref().is_none_or(is_schema_uri)),
            ("producer.entrypoint", entrypoint.as_deref().is_none_or(is_entrypoint)),
        ])?;
    }
    Ok(reference)
}

pub(super) fn is_stash_id(id: &str) -> bool {
    is_token(id, "", 99)
}

fn require<const N: usize>(rules: [(&'static str, bool); N]) -> Result<(), Fault> {
    rules.into_iter().try_for_each(|(field, holds)| if holds { Ok(()) } else { Err(Fault::Field(field)) })
}

fn is_plain(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '.' | '_' | '-')
}

fn is_token(text: &str, also: &str, limit: usize) -> bool {
    text.len() <= limit
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| is_plain(c) || also.contains(c))
}

fn is_schema_uri(uri: &str) -> bool {
    let has_host = |rest: &str| {
        let authority = rest.split(['/', '#']).next().unwrap_or_default();
        !authority.is_empty() && !authority.starts_with(':') && !authority.contains('@')
    };
    let has_body = |rest: &str| !rest.is_empty() && !rest.starts_with(['/', '#']);
    uri.len() <= 256
        && uri.chars().all(|c| c.is_ascii_graphic() && c != '?')
        && (uri.strip_prefix("urn:").is_some_and(has_body)
            || uri.strip_prefix("https://").is_some_and(has_host))
}

fn is_entrypoint(path: &str) -> bool {
    path.len() <= 512
        && path.split('/').all(|part| !matches!(part, "" | "." | "..") && part.chars().all(is_plain))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn good() -> Value {
        json!({"$schema": SCHEMA, "version": 1, "provider": "fcheap-local", "uri": "fcheap://stash/s1",
            "artifact_id": "s1", "kind": "monitor.incident",
            "producer": {"tool": "monitor", "version": "1.0+a", "native_schema": "urn:monitor.dev:incident:v1",
                "native_id": "966c9b9d303aecd3", "entrypoint": "manifest.json"}})
    }

    fn accepts(text: &str) -> bool {
        validate(text.as_bytes(), "s1", "966c9b9d303aecd3").is_ok()
    }

    fn with(field: &str, value: impl Into<Value>) -> String {
        let mut reference = good();
        *field.split('.').fold(&mut reference, |object, name| &mut object[name]) = value.into();
        reference.to_string()
    }

    #[test]
    fn every_allowed_form_is_accepted() {
        let mut bare = good();
        bare.as_object_mut().unwrap().remove("producer");
        for text in [
            format!("{}\n", good()),
            bare.to_string(),
            with("producer", json!({"tool": "m".repeat(64)})),
            with("producer.native_schema", "https://example.com:8443/a@b#v1"),
            with("producer.entrypoint", ".a/b_c-d/..e"),
        ] {
            assert!(accepts(&text), "{text}");
        }
    }

    #[test]
    fn every_broken_rule_is_refused() {
        let broken: [(&str, &[&str]); 13] = [
            ("$schema", &["urn:filecheap.dev:artifact-ref:v2"]),
            ("version", &["1"]),
            ("provider", &["fcheap-cloud", "link"]),
            ("artifact_id", &["s2", ""]),
            ("uri", &["fcheap://stash/s2", "fcheap://stash/s1/", "s1"]),
            ("kind", &["Monitor.incident", "other.kind"]),
            ("web_url", &["https://example.com", ""]),
            ("producer.sha256", &["00"]),
            ("producer.tool", &["", "-m", "a+b", "monitor\n", &"m".repeat(65)]),
            ("producer.version", &["+1", "1:0", &"1".repeat(65)]),
            ("producer.native_id", &["", "0000000000000000"]),
            (
                "producer.native_schema",
                &[
                    "urn:",
                    "urn:a?b",
                    "urn:a b",
                    "urn:é",
                    "http://example.com",
                    "https:///a",
                    "https://:1",
                    "https://me@example.com",
                    &format!("urn:{}", "a".repeat(253)),
                ],
            ),
            ("producer.entrypoint", &["", "/a", "a/", "a/../b", "./a", "a\\b", &"a".repeat(513)]),
        ];
        let shapes = [
            with("version", 2),
            with("producer", json!({})),
            with("producer", json!(["monitor"])),
            with("producer.version", Value::Null),
            format!("{} {{}}", good()),
            good().to_string().replacen('{', r#"{"version":1,"#, 1),
        ];
        let fields = broken.iter().flat_map(|(field, values)| values.iter().map(|value| with(field, *value)));
        for text in fields.chain(shapes) {
            assert!(!accepts(&text), "{text}");
        }
    }

    #[test]
    fn a_stash_id_is_a_short_plain_token() {
        assert!(is_stash_id(&"a".repeat(99)) && is_stash_id("0a._-"));
        assert!(!["", "-a", ".a", "a/b", "a:b", "a\n", &"a".repeat(100)].into_iter().any(is_stash_id));
    }
}
