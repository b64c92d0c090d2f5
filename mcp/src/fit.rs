//! Makes a reply fit a number of bytes, and states each cut in its `cuts`.

use std::collections::BTreeMap;

use serde_json::Value;

/// The room that is kept for `cuts` itself: a little at first, and all that it can take if that was too little.
const ROOMS_FOR_CUTS: [usize; 2] = [300, 900];
const MOST_CUTS: usize = 9;
/// A report's seven steps, and the lines around its culprit, are always all there.
const FIXED_LISTS: [&str; 2] = ["/steps", "/source"];

/// What a reply can best do without. Places are JSON pointers.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Spare {
    /// A field of an object, or of each object of a list from the last.
    Field { of: &'static str, name: &'static str },
    /// All but the first `keep` of a list.
    Tail { of: &'static str, keep: usize },
    /// All but the last of a list.
    Head { of: &'static str },
}

struct Fitting<'a> {
    reply: &'a mut Value,
    limit: usize,
    /// The length of each list before it was cut.
    lengths: BTreeMap<String, usize>,
    cuts: Vec<String>,
    clipped_at: Option<usize>,
}

fn size(value: &Value) -> usize {
    value.to_string().len()
}

/// Gives up the `spares` in order, then the ends of long texts, then the ends of the largest lists.
pub(crate) fn fit(reply: &mut Value, limit: usize, spares: &[Spare]) {
    if size(reply) <= limit {
        return;
    }
    let whole = std::mem::take(reply);
    for room in ROOMS_FOR_CUTS {
        reply.clone_from(&whole);
        cut_to(reply, limit.saturating_sub(room), spares);
        if size(reply) <= limit {
            return;
        }
    }
}

fn cut_to(reply: &mut Value, limit: usize, spares: &[Spare]) {
    let mut fitting = Fitting { reply, limit, lengths: BTreeMap::new(), cuts: Vec::new(), clipped_at: None };
    fitting.clip_texts(1000);
    for spare in spares {
        match *spare {
            Spare::Field { of, name } => fitting.drop_field(of, name),
            Spare::Tail { of, keep } => fitting.shorten(of, keep, false),
            Spare::Head { of } => fitting.shorten(of, 1, true),
        }
    }
    fitting.clip_texts(240);
    while fitting.excess() > 0
        && let Some((_, list)) = largest_list(fitting.reply, "")
    {
        let half = fitting.reply.pointer(&list).and_then(Value::as_array).map_or(0, |items| items.len() / 2);
        fitting.shorten(&list, half, false);
    }
    fitting.clip_texts(80);
    fitting.state_cuts();
}

impl Fitting<'_> {
    fn excess(&self) -> usize {
        size(self.reply).saturating_sub(self.limit)
    }

    fn clip_texts(&mut self, bytes: usize) {
        if self.excess() > 0 && clip_all(self.reply, bytes) {
            self.clipped_at = Some(bytes);
        }
    }

    fn drop_field(&mut self, of: &str, name: &str) {
        let (mut excess, mut dropped) = (self.excess(), 0);
        let Some(place) = self.reply.pointer_mut(of) else { return };
        let (holders, is_list) = match place {
            Value::Array(items) => (items.as_mut_slice(), true),
            one => (std::slice::from_mut(one), false),
        };
        for holder in holders.iter_mut().rev().filter_map(Value::as_object_mut) {
            if let Some(gone) = (excess > 0).then(|| holder.remove(name)).flatten() {
                (excess, dropped) = (excess.saturating_sub(size(&gone)), dropped + 1);
            }
        }
        let among = if is_list { format!(" of the last {dropped}") } else { String::new() };
        self.cuts.extend((dropped > 0).then(|| format!("{}: {name} is left out{among}", dotted(of))));
    }

    fn shorten(&mut self, list: &str, keep: usize, from_start: bool) {
        let mut excess = self.excess();
        let Some(items) = self.reply.pointer_mut(list).and_then(Value::as_array_mut) else { return };
        let before = items.len();
        while excess > 0 && items.len() > keep {
            let gone = items.remove(if from_start { 0 } else { items.len() - 1 });
            excess = excess.saturating_sub(size(&gone) + 1);
        }
        if items.len() == before {
            return;
        }
        self.lengths.entry(list.into()).or_insert(before);
        // The reply's own flag: `<list>_truncated`, or `truncated` beside the list.
        let beside = format!("{}/truncated", list.rsplit_once('/').map_or("", |(parent, _)| parent));
        let flag =
            [format!("{list}_truncated"), beside].into_iter().find(|flag| self.reply.pointer(flag).is_some());
        if let Some(flag) = flag.and_then(|flag| self.reply.pointer_mut(&flag)) {
            *flag = true.into();
        }
    }

    fn state_cuts(mut self) {
        for (list, before) in &self.lengths {
            let left = self.reply.pointer(list).and_then(Value::as_array).map(Vec::len);
            self.cuts.extend(left.map(|left| format!("{}: {left} of {before} are listed", dotted(list))));
        }
        if self.cuts.len() > MOST_CUTS {
            let more = self.cuts.split_off(MOST_CUTS).len();
            self.cuts.push(format!("{more} more lists are shortened"));
        }
        self.cuts.extend(self.clipped_at.map(|bytes| format!("texts longer than {bytes} bytes end in …")));
        if let Some(reply) = self.reply.as_object_mut().filter(|_| !self.cuts.is_empty()) {
            reply.insert("cuts".into(), self.cuts.into());
        }
    }
}

fn dotted(pointer: &str) -> String {
    pointer.trim_start_matches('/').replace('/', ".")
}

/// Cuts each text to `bytes` as JSON writes it. Returns whether any was longer.
fn clip_all(value: &mut Value, bytes: usize) -> bool {
    match value {
        Value::String(text) => {
            let mut written = 0;
            let end = text.char_indices().find(|(_, c)| {
                written += if *c < ' ' { 6 } else { c.len_utf8() + usize::from(matches!(c, '"' | '\\')) };
                written > bytes
            });
            end.map(|(at, _)| text.replace_range(at.., "…")).is_some()
        }
        Value::Array(items) => items.iter_mut().fold(false, |any, item| clip_all(item, bytes) | any),
        Value::Object(fields) => fields.values_mut().fold(false, |any, field| clip_all(field, bytes) | any),
        _ => false,
    }
}

/// The size and the place of the largest list that has more than one item.
fn largest_list(value: &Value, at: &str) -> Option<(usize, String)> {
    match value {
        Value::Array(items) if items.len() > 1 && !FIXED_LISTS.contains(&at) => {
            Some((size(value), at.into()))
        }
        Value::Array(items) => items
            .iter()
            .enumerate()
            .filter_map(|(index, item)| largest_list(item, &format!("{at}/{index}")))
            .max(),
        Value::Object(fields) => {
            let plain = fields.iter().filter(|(name, _)| !name.contains(['/', '~']));
            plain.filter_map(|(name, field)| largest_list(field, &format!("{at}/{name}"))).max()
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_reply_that_fits_is_left_alone() {
        let whole = json!({"text": "x".repeat(3000)});
        let mut reply = whole.clone();
        fit(&mut reply, size(&whole), &[]);
        assert_eq!(reply, whole);
    }

    #[test]
    fn details_go_before_rows_and_the_oldest_first() {
        let row = json!({"id": "i".repeat(80), "finding": "f".repeat(900)});
        let spares = [Spare::Field { of: "/rows", name: "finding" }, Spare::Tail { of: "/rows", keep: 1 }];
        let fitted = |limit| {
            let mut reply = json!({"rows": vec![&row; 20], "rows_truncated": false});
            fit(&mut reply, limit, &spares);
            assert!(size(&reply) <= limit);
            reply
        };
        let roomy = fitted(5400);
        assert_eq!((&roomy["rows"][0], &roomy["rows_truncated"]), (&row, &json!(false)));
        assert_eq!(roomy["cuts"], json!(["rows: finding is left out of the last 17"]));
        let tight = fitted(1400);
        assert_eq!(
            (&tight["rows_truncated"], &tight["cuts"][1]),
            (&json!(true), &json!("rows: 11 of 20 are listed"))
        );
    }

    #[test]
    fn a_history_keeps_its_latest() {
        let mut reply = json!({"alerts": (0..2000).collect::<Vec<_>>(), "truncated": false});
        fit(&mut reply, 2000, &[Spare::Head { of: "/alerts" }]);
        assert_eq!(
            (reply["alerts"].as_array().unwrap().last(), &reply["truncated"]),
            (Some(&json!(1999)), &json!(true))
        );
    }

    #[test]
    fn no_names_or_lists_can_swell_it() {
        for letter in ["\u{1}", "\"", "𝄞", "a"] {
            let text = letter.repeat(3000);
            let lists: crate::Object =
                (0..15).map(|n| (format!("list{n}"), json!(vec![json!({"a": [&text, &text]}); 4]))).collect();
            let mut reply = json!({"steps": vec![&text; 7], "more": lists});
            fit(&mut reply, 4000, &[]);
            assert!(size(&reply) <= 4000, "{}", size(&reply));
            assert_eq!(reply["steps"].as_array().unwrap().len(), 7);
            assert!(reply["cuts"].to_string().contains("end in …"));
        }
    }
}
