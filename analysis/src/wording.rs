//! The sentences of a finding.

use monitor_model::{Profile, ProfileKind, Symptom, Unit, bytes_text, clip, count_text};

use crate::blame::{Blame, HotSpot};
use crate::libraries::base_name;
use crate::symptoms::Sign;

/// C++ and Rust names can run to pages.
const NAME_LENGTH: usize = 120;
const PATH_LENGTH: usize = 48;

/// One dump of stacks serves two symptoms, and so does a profile that counts waiting as work.
fn cost(symptom: Symptom, profile: &Profile) -> &'static str {
    match symptom {
        Symptom::Tasks => ProfileKind::Tasks.noun(),
        Symptom::Blocked => ProfileKind::Blocked.noun(),
        _ => profile.kind.noun(),
    }
}

/// The finding in one sentence, when there is a culprit.
pub(crate) fn accuse(sign: &Sign, culprit: &HotSpot, profile: &Profile) -> String {
    let mut named = culprit.suspect.clone();
    named.func = clip(&named.func, NAME_LENGTH).into_owned();
    // A build machine's folders say nothing to the reader.
    if let Some(file) = named.file.as_mut().filter(|file| file.starts_with('/') && file.len() > PATH_LENGTH) {
        *file = format!("…/{}", base_name(file));
    }
    let (share, headline) = (named.weight, &sign.headline);
    let through = |word: &str| {
        culprit
            .callee
            .as_ref()
            .map(|callee| format!(", {word} {}", clip(callee.func.trim_start_matches("__GI_"), NAME_LENGTH)))
            .unwrap_or_default()
    };
    match sign.symptom {
        Symptom::Memory => format!("{headline}: {named} allocates {share:.0}% of it{}", through("through")),
        Symptom::Tasks => format!("{headline}: {share:.0}% of them wait at {named}"),
        Symptom::Blocked if sign.tasks.is_empty() && profile.kind == ProfileKind::Blocked => {
            format!("{named} has {share:.0}% of the time spent waiting")
        }
        Symptom::Blocked if share < 90.0 => format!("{headline}, at {named} and elsewhere"),
        Symptom::Blocked => format!("{headline}, at {named}"),
        _ => format!("{named} takes {share:.0}% of the {}{}", profile.kind.noun(), through("most of it in")),
    }
}

/// The finding in one sentence, when a profile names no one.
pub(crate) fn cannot_tell(sign: &Sign, blame: &Blame, profile: &Profile) -> String {
    let (headline, cost) = (&sign.headline, cost(sign.symptom, profile));
    match blame.spots.first() {
        Some(top) if blame.runtime_share < 50.0 => {
            let (name, share) = (clip(&top.suspect.func, NAME_LENGTH), top.suspect.weight);
            format!("{headline}, but the {cost} is spread thin: the heaviest function, {name}, has {share}%")
        }
        _ => format!("{headline}, but {}", outside_own_code(blame, sign.symptom, profile)),
    }
}

pub(crate) fn outside_own_code(blame: &Blame, symptom: Symptom, profile: &Profile) -> String {
    let (share, cost) = (blame.runtime_share, cost(symptom, profile));
    let led_by = blame.runtime_top.as_ref().map(|top| format!(", led by {}", clip(top, NAME_LENGTH)));
    format!(
        "{share:.0}% of the {cost} is on stacks that show none of your code{}",
        led_by.unwrap_or_default()
    )
}

/// What a recording holds, in place of the measurements that a replay lacks.
pub(crate) fn recording(profile: &Profile) -> String {
    let total = profile.total_weight();
    match (profile.kind, profile.unit) {
        (ProfileKind::Heap, Unit::Bytes) => format!("the profile holds {}", bytes_text(total)),
        (ProfileKind::Tasks, _) => format!("the dump holds {} tasks", count_text(total as u64)),
        _ => format!("the profile holds {}", samples(profile)),
    }
}

pub(crate) fn samples(profile: &Profile) -> String {
    let lost = Some(profile.lost_samples)
        .filter(|lost| *lost > 0)
        .map(|lost| format!(", and {} lost", count_text(lost)));
    let plural = if profile.samples() == 1 { "" } else { "s" };
    format!("{} sample{plural}{}", count_text(profile.samples()), lost.unwrap_or_default())
}
