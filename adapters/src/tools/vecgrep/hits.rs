//! From vecgrep's chunks to a short list of [`SemanticHit`]s.

use std::collections::HashSet;
use std::path::{Component, Path};

use monitor_model::{SemanticHit, mask_and_clip};
use serde::Deserialize;

const HIT_LIMIT: usize = 12;
const TEXT_LIMIT: usize = 200;
const PATH_LIMIT: usize = 4096;

// {"file_path":"/app/src/cart.js","relative_path":"src/cart.js","content":"function total(items) {}",
//  "start_line":30,"end_line":55,"chunk_type":"function","symbol_name":"total","language":"javascript","score":0.79}
#[derive(Debug, Deserialize)]
pub(super) struct Hit {
    #[serde(default)]
    file_path: String,
    relative_path: String,
    content: String,
    start_line: u32,
    end_line: u32,
    chunk_type: String,
    symbol_name: Option<String>,
    language: String,
    score: f64,
}

/// Whether `file` is a relative path that stays inside its root.
pub(super) fn lies_inside(file: &str) -> bool {
    let descends = |part| matches!(part, Component::Normal(_) | Component::CurDir);
    (1..=PATH_LIMIT).contains(&file.len())
        && !file.contains('\0')
        && Path::new(file).components().all(descends)
}

/// The hits that lie inside the codebase.
pub(super) fn convert(hits: Vec<Hit>, source: &str, root: &Path) -> Vec<SemanticHit> {
    let short = |text: &str| mask_and_clip(text.trim(), TEXT_LIMIT);
    let convert = |hit: Hit| {
        // `relative_path` starts at vecgrep's project, which in a monorepo is above the codebase.
        let within_root = Path::new(&hit.file_path).strip_prefix(root).ok().and_then(Path::to_str);
        let is_elsewhere = within_root.is_none()
            && root.ancestors().any(|above| above.join(&hit.relative_path) == Path::new(&hit.file_path));
        let file = within_root.unwrap_or(&hit.relative_path);
        (lies_inside(file) && !is_elsewhere).then(|| SemanticHit {
            source: source.to_owned(),
            file: file.to_owned(),
            start_line: hit.start_line,
            end_line: hit.end_line,
            score: hit.score.clamp(0.0, 1.0),
            symbol: short(hit.symbol_name.as_deref().unwrap_or_default()),
            chunk_type: short(&hit.chunk_type),
            language: short(&hit.language),
            snippet: short(&hit.content),
        })
    };
    hits.into_iter().filter_map(convert).collect()
}

/// The first hit for each chunk, up to the limit. Scores of different calls do not compare, so the order stays.
pub(super) fn distinct(hits: impl Iterator<Item = SemanticHit>) -> Vec<SemanticHit> {
    let mut seen = HashSet::new();
    hits.filter(|hit| seen.insert((hit.file.clone(), hit.start_line))).take(HIT_LIMIT).collect()
}
