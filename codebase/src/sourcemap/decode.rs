//! From a source map's JSON to its mappings, in bounded memory.

use serde::Deserialize;
use serde::de::IgnoredAny;
use sourcemap::DecodedMap;

/// A mapping of two bytes takes 28 once decoded, so a limit on the size alone does not bound memory.
const MAPPING_LIMIT: usize = 8_000_000;
const SOURCE_LIMIT: usize = 100_000;
/// The decoder puts a copy of `sourceRoot` before each source.
const ROOT_COPIES_LIMIT: usize = 32 << 20;

/// The parts of a map that grow when it is decoded.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Shape {
    source_root: Option<String>,
    sources: Option<Vec<IgnoredAny>>,
    sections: Option<Vec<Section>>,
}

#[derive(Deserialize)]
struct Section {
    map: Option<Box<Shape>>,
}

impl Shape {
    /// The sum of `measure` over this map and those in its sections.
    fn total(&self, measure: fn(&Self) -> usize) -> usize {
        let inner = self.sections.iter().flatten().filter_map(|section| section.map.as_ref());
        inner.fold(measure(self), |sum, map| sum.saturating_add(map.total(measure)))
    }

    fn source_count(&self) -> usize {
        self.sources.as_ref().map_or(0, Vec::len)
    }

    fn root_copies(&self) -> usize {
        self.source_root.as_ref().map_or(0, String::len).saturating_mul(self.source_count())
    }
}

pub(super) fn decode(text: &str) -> Result<sourcemap::SourceMap, String> {
    // A first line of `)]}'` keeps a browser from running the map as a script.
    let json = text.strip_prefix(")]}").and_then(|rest| rest.split_once('\n')).map_or(text, |(_, json)| json);
    if json.bytes().filter(|byte| matches!(byte, b',' | b';')).count() > MAPPING_LIMIT {
        return Err(format!("it has more than {MAPPING_LIMIT} mappings"));
    }
    let shape: Shape = serde_json::from_str(json).map_err(|cause| format!("bad json: {cause}"))?;
    if shape.total(Shape::source_count) > SOURCE_LIMIT {
        return Err(format!("it has more than {SOURCE_LIMIT} sources"));
    }
    if shape.total(Shape::root_copies) > ROOT_COPIES_LIMIT {
        return Err("its sourceRoot is too long".to_owned());
    }
    let flattened = || match sourcemap::decode_slice(json.as_bytes())? {
        DecodedMap::Regular(map) => Ok(map),
        DecodedMap::Index(index) => index.flatten(),
        DecodedMap::Hermes(hermes) => Ok(sourcemap::SourceMap::clone(&hermes)),
    };
    // The decoder adds up offsets unchecked, which panics in a build with overflow checks.
    let decoded = std::panic::catch_unwind(flattened).map_err(|_| "its offsets are out of range")?;
    let map = decoded.map_err(|cause| cause.to_string())?;
    if map.get_source_count() == 0 { Err("it names no sources".to_owned()) } else { Ok(map) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_small_map_that_would_decode_to_a_huge_one_is_refused() {
        let map = |root: usize, sources: usize| json!({"version": 3, "sourceRoot": "r".repeat(root), "sources": vec!["a"; sources], "mappings": "AAAA"});
        let refusal = |map: serde_json::Value| decode(&map.to_string()).err();
        assert_eq!(refusal(map(100, 100)), None);
        assert_eq!(refusal(map(1, SOURCE_LIMIT + 1)).unwrap(), "it has more than 100000 sources");
        let section = json!({"offset": {"line": 0, "column": 0}, "map": map(10_000, 2_000)});
        assert_eq!(refusal(json!({"sections": [section, section]})).unwrap(), "its sourceRoot is too long");
    }
}
