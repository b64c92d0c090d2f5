//! A Go program's goroutines: from its memory, and through pprof where that cannot be read.

use std::time::Duration;

use monitor_model::Chunk;

use super::endpoint::Endpoint;
use crate::runtimes::{Opened, Pause, Request, looking};

/// Only the full dump has ids and creators, and it stops the world again at each doubling of its buffer.
const DUMP: Pause = Pause { what: "a dump of every goroutine", per_million: Duration::from_secs(200) };

#[cfg(target_os = "linux")]
pub(super) fn from_memory<'a>(request: &'a Request<'a>) -> Opened<'a> {
    let mut sampler = monitor_sampler::Method::Goroutines.open(request.process, request.run)?;
    request.touched.add("read its goroutines from its memory, without stopping it");
    crate::runtimes::taking(move |by| {
        let monitor_sampler::Sampled { profile, timeline, is_new, limitations } = sampler.sample(by)?;
        let dump = Chunk { count: Some(profile.total_weight()), limitations, ..Chunk::of(profile) };
        Ok(crate::runtimes::dumped(dump, timeline, is_new))
    })
}

pub(super) fn through_pprof<'a>(request: &'a Request<'a>) -> Opened<'a> {
    let endpoint = Endpoint::find(request)?;
    request.touched.add(format!("counted its goroutines through pprof on port {}", endpoint.port()));
    // All chunks are of one sort, or their stacks would not compare.
    let mut is_dumped = None;
    looking(move || {
        let census = request.has_rested().then(|| request.spend(|| endpoint.profile("goroutine")).0);
        let Some(census) = census.transpose()?.flatten() else { return Ok(Chunk::default()) };
        let (count, fits) = (census.total_weight(), request.afford(DUMP, census.total_weight()).is_ok());
        if !*is_dumped.get_or_insert(fits) {
            return Ok(Chunk { count: Some(count), ..Chunk::of(census) });
        }
        request.touched.add("dumped every goroutine's stack");
        let dump = fits.then(|| request.pause(DUMP, count, || endpoint.profile("goroutine?debug=2")));
        Ok(Chunk { count: Some(count), profile: dump.transpose()?.flatten(), ..Chunk::default() })
    })
}
