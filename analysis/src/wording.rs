//! The sentences of a finding.

use monitor_model::{Cause, Profile, ProfileKind, Symptom, Unit, bytes_text, clip, count_text};

use crate::blame::{Blame, HotSpot};
use crate::libraries::base_name;
use crate::symptoms::Fault;

/// C++ and Rust names can run to pages.
const NAME_LENGTH: usize = 120;
const PATH_LENGTH: usize = 48;

/// One dump of stacks serves two symptoms, and so does a profile that counts waiting as work.
fn cost(symptom: Symptom, profile: &Profile) -> &'static str {
    match symptom {
        Symptom::Tasks => ProfileKind::Tasks.noun(),
        Symptom::Blocked | Symptom::Waiting => ProfileKind::Blocked.noun(),
        _ => profile.kind.noun(),
    }
}

/// What the method behind some stacks shows that they do with memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Deed {
    Keeps(String),
    /// What holds it is known too, but not the line that puts it there.
    AllocatesFor(String),
    Allocates,
    /// No collection has told yet how much of it is garbage.
    AllocatesLately,
    /// A scratch buffer that is always freed can be the first at every page that a leak then takes.
    Touches,
}

/// The finding in one sentence, when there is a culprit.
pub(crate) fn accuse(
    fault: &Fault,
    culprit: &HotSpot,
    profile: &Profile,
    deed: &Deed,
    in_package: Option<&Cause>,
) -> String {
    let mut named = culprit.suspect.clone();
    named.func = clip(&named.func, NAME_LENGTH).into_owned();
    // A build machine's folders say nothing to the reader.
    if let Some(file) = named.file.as_mut().filter(|file| file.starts_with('/') && file.len() > PATH_LENGTH) {
        *file = format!("…/{}", base_name(file));
    }
    let (share, headline) = (named.weight, &fault.headline);
    let through = |word: &str| {
        if let Some(Cause { func, package: Some(package), version: Some(version), .. }) = in_package {
            return format!(", {word} {} of {package} {version}", clip(func, NAME_LENGTH));
        }
        culprit
            .callee
            .as_ref()
            .map(|callee| format!(", {word} {}", clip(callee.func.trim_start_matches("__GI_"), NAME_LENGTH)))
            .unwrap_or_default()
    };
    match fault.symptom {
        Symptom::Memory => match deed {
            Deed::Keeps(keeper) => format!("{headline}: {named} keeps it in {keeper}{}", through("through")),
            Deed::AllocatesFor(keeper) => {
                format!("{headline}: {named} allocates {share:.0}% of it, and {keeper} keeps it")
            }
            Deed::Allocates => {
                format!("{headline}: {named} allocates {share:.0}% of it{}", through("through"))
            }
            Deed::AllocatesLately => {
                format!(
                    "{headline}: {named} allocates {share:.0}% of what is new, some of which may be garbage"
                )
            }
            Deed::Touches => {
                format!("{headline}: {named} is the first to touch {share:.0}% of it{}", through("through"))
            }
        },
        Symptom::Descriptors => format!("{headline}; {named} opens {share:.0}% of them"),
        Symptom::Tasks if profile.kind == ProfileKind::Starts => {
            format!("{headline}: {named} starts {share:.0}% of them")
        }
        Symptom::Tasks => format!("{headline}: {share:.0}% of them wait at {named}"),
        Symptom::Blocked if fault.tasks.is_empty() && profile.kind == ProfileKind::Blocked => {
            format!("{named} has {share:.0}% of the time spent waiting")
        }
        Symptom::Blocked if share < 90.0 => format!("{headline}, at {named} and elsewhere"),
        Symptom::Blocked | Symptom::Crash => format!("{headline}, at {named}"),
        Symptom::Cpu if profile.kind == ProfileKind::Blocked => {
            format!("{headline}: {share:.0}% of that is in {named}{}", through("under it in"))
        }
        _ => format!("{named} takes {share:.0}% of the {}{}", profile.kind.noun(), through("most of it in")),
    }
}

/// The finding in one sentence, when a profile names no one.
pub(crate) fn cannot_tell(fault: &Fault, blame: &Blame, profile: &Profile) -> String {
    let (headline, cost) = (&fault.headline, cost(fault.symptom, profile));
    match blame.spots.first() {
        Some(top) if blame.runtime_share < 50.0 => {
            let (name, share) = (clip(&top.suspect.func, NAME_LENGTH), top.suspect.weight);
            format!("{headline}, but the {cost} is spread thin: the heaviest function, {name}, has {share}%")
        }
        _ => format!("{headline}, but {}", outside_own_code(blame, fault.symptom, profile)),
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
