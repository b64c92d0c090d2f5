//! Ways in to the private parsers, for the targets in `fuzz/`. Each returns if nothing panics.

use std::collections::BTreeSet;
use std::hint::black_box;

use axum::http::Uri;
use serde_json::Value;

use super::body;
use crate::filter::Filter;
use crate::params::Params;

/// A filter as JSON. One that is accepted must be accepted again once stored.
pub fn filter(bytes: &[u8]) {
    if let Ok(written) = serde_json::from_slice(bytes) {
        read_filter(written);
    }
}

/// The query string of a pull.
pub fn query(bytes: &[u8]) {
    let Ok(uri) = Uri::try_from([b"/?", bytes].concat()) else { return };
    let Ok(params) = Params::new(body::query(&uri)) else { return };
    _ = black_box((params.seq("cursor"), params.number("wait"), params.number("limit")));
    read_filter(params.value("filter").clone());
}

fn read_filter(written: Value) {
    let known_types = BTreeSet::from(["issue.opened".to_owned()]);
    match Filter::try_from(written) {
        Ok(mut filter) => {
            let stored = Filter::try_from(Value::from(filter.clone())).expect("a stored filter is readable");
            _ = black_box((filter.check_types(&known_types), filter.narrow_to(&stored)));
        }
        Err(flaw) => _ = black_box(flaw.refusal(&known_types)),
    }
}
