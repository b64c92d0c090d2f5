//! Finds a script's source map, and the sources that it names.
//!
//! ```text
//! //# sourceMappingURL=server.js.map
//! //# sourceMappingURL=data:application/json;charset=utf-8;base64,eyJ2ZXJzaW9uIjozfQ==
//! ```

use std::path::{Path, PathBuf};

use data_encoding::BASE64_NOPAD;
use monitor_model::{Files, clip};
use percent_encoding::percent_decode_str;

use super::decode::decode;
use super::{Source, SourceMap, SourceMapError};
use crate::file::{self, SourceFile};
use crate::{paths, text};

const SIZE_LIMIT: u64 = 64 << 20;
/// For all the sources that a map does not embed, together.
const DISK_SOURCES_LIMIT: usize = 32 << 20;
const DISK_SOURCE_COUNT_LIMIT: u32 = 20_000;

pub(super) fn read(files: &dyn Files, path: &Path) -> Result<String, SourceMapError> {
    let bytes = files.read(path, SIZE_LIMIT);
    Ok(text::decode(&bytes.map_err(|cause| SourceMapError::Unreadable { path: path.to_owned(), cause })?))
}

/// The URL in the comments that end a script. One with code after it is in a string, or is a bundled file's.
pub(super) fn url_in(script: &str) -> Option<&str> {
    for line in script.lines().rev().map(str::trim).filter(|line| !line.is_empty()) {
        if let Some((before, url)) = line.rsplit_once(" sourceMappingURL=")
            && ["//#", "//@", "/*#", "/*@"].iter().any(|opening| before.ends_with(opening))
        {
            return Some(url.trim_end_matches("*/").trim()).filter(|url| !url.contains(['"', '\'', '`']));
        }
        if !line.starts_with("//") && !line.starts_with("/*") {
            break;
        }
    }
    None
}

pub(super) fn from_url(files: &dyn Files, script: &Path, url: &str) -> Result<SourceMap, SourceMapError> {
    let corrupt = |reason: String| SourceMapError::Corrupt {
        script: script.to_owned(),
        reason: clip(&reason, 200).into(),
    };
    let (json, location) = match url.strip_prefix("data:") {
        Some(data) => (inline_json(data).map_err(corrupt)?, script.to_owned()),
        None => {
            let path =
                local_path(files, script, url).ok_or(SourceMapError::Remote { script: script.to_owned() })?;
            (read(files, &path)?, path)
        }
    };
    let mut map = decode(&json).map_err(corrupt)?;
    drop(json);
    let sources = take_sources(files, &mut map, &location);
    let lacks_a_source = sources.iter().any(|source| source.content.is_none());
    let generated = lacks_a_source.then(|| files.read(script, file::SIZE_LIMIT).ok()).flatten();
    let generated = generated.map(|bytes| SourceFile::parse("generated.js", text::decode(&bytes)));
    Ok(SourceMap { map, sources, generated })
}

fn inline_json(data: &str) -> Result<String, String> {
    if data.len() as u64 > SIZE_LIMIT {
        return Err(format!("it is larger than the limit of {SIZE_LIMIT} bytes"));
    }
    let (media_type, payload) = data.split_once(',').ok_or("its data URL has no content")?;
    let bytes = if media_type.ends_with(";base64") {
        // Either alphabet is read, padded or not.
        let payload = payload.trim_end_matches('=').replace('-', "+").replace('_', "/");
        BASE64_NOPAD.decode(payload.as_bytes()).map_err(|cause| format!("its base64 is damaged ({cause})"))?
    } else {
        percent_decode_str(payload).collect()
    };
    Ok(text::decode(&bytes))
}

/// Moves the embedded sources out of the map, and reads the others from disk.
fn take_sources(files: &dyn Files, map: &mut sourcemap::SourceMap, location: &Path) -> Vec<Source> {
    let mut read_from_disk = 0;
    (0..map.get_source_count())
        .map(|id| {
            let written = map.get_source(id).unwrap_or_default();
            let local = local_path(files, location, written).filter(|_| !written.is_empty());
            let path = local.as_ref().map_or(written.into(), |path| path.to_string_lossy()).into_owned();
            let content = map.get_source_contents(id).map(str::to_owned).or_else(|| {
                let path =
                    local.filter(|_| read_from_disk < DISK_SOURCES_LIMIT && id < DISK_SOURCE_COUNT_LIMIT)?;
                file::read_source(files, &path).ok().inspect(|text| read_from_disk += text.len())
            });
            map.set_source_contents(id, None);
            let content =
                content.map(|text| SourceFile::parse(path.split('?').next().unwrap_or(&path), text));
            Source { path, content }
        })
        .collect()
}

/// The file that `reference`, written in the file `base`, means on this machine.
fn local_path(files: &dyn Files, base: &Path, reference: &str) -> Option<PathBuf> {
    if let Some(path) = paths::file_url_path(reference) {
        return Some(paths::normalise(Path::new(&path)));
    }
    let is_on_a_drive = matches!(reference.as_bytes(), [_, b':', b'/' | b'\\', ..]);
    if paths::split_scheme(reference).is_some() || reference.starts_with("//") || is_on_a_drive {
        return None;
    }
    let beside = |path: &str| paths::normalise(&base.parent().unwrap_or(base).join(path.replace('\\', "/")));
    // It should be a URL, but many tools write a plain path.
    let plain = beside(reference);
    let is_plain = !reference.contains(['%', '?', '#']) || files.exists(&plain);
    Some(if is_plain { plain } else { beside(&paths::url_path(reference)) })
}
