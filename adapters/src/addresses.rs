//! Names the functions that a recording has only as addresses, from this machine's copies of its libraries.

use std::collections::HashMap;

use monitor_model::{Frame, Profile};

/// `build_ids` has the path and the build id of each library.
pub fn name_addresses(profile: &Profile, build_ids: &[(String, String)]) -> Profile {
    const MOST_LIBRARIES: usize = 2000;
    let offset_of = |frame: &Frame| u64::from_str_radix(frame.function.strip_prefix("0x")?, 16).ok();
    let mut by_library: HashMap<&str, Vec<&Frame>> = HashMap::new();
    for frame in profile.frames().iter().filter(|frame| offset_of(frame).is_some()) {
        by_library.entry(frame.module.as_deref().unwrap_or_default()).or_default().push(frame);
    }
    let (mut named, mut missing) = (HashMap::<&Frame, Vec<Frame>>::new(), Vec::new());
    for (path, build_id) in build_ids.iter().take(MOST_LIBRARIES) {
        let Some(frames) = by_library.remove(&**path) else { continue };
        let offsets: Vec<u64> = frames.iter().filter_map(|frame| offset_of(frame)).collect();
        #[cfg(target_os = "linux")]
        let found = monitor_sampler::frames_in_file(path.as_ref(), build_id, &offsets);
        #[cfg(not(target_os = "linux"))]
        let found: Option<Vec<Vec<Frame>>> = {
            let _ = (build_id, offsets);
            None
        };
        missing.extend((found.is_none() && path.starts_with('/')).then_some(path));
        named.extend(frames.into_iter().zip(found.into_iter().flatten()));
    }
    let mut profile = profile.unfolded(|frame| match named.get(frame) {
        Some(frames) => frames.iter().rev().cloned().collect(),
        None if offset_of(frame).is_some() => {
            vec![Frame { function: Frame::UNKNOWN.into(), ..frame.clone() }]
        }
        None => vec![frame.clone()],
    });
    profile.caveats.extend(missing.first().map(|path| {
        format!("its functions are addresses, and {} is not here as it was built; replay it where it was recorded", monitor_model::mask_and_clip(path, 200))
    }));
    profile.masked().unwrap_or(profile)
}
