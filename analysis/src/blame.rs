//! Charges each stack's cost to the innermost frame of the user's own code.

use std::hash::Hash;

use foldhash::HashMap;
use monitor_model::{CallStep, CodeMap, Frame, FrameId, Precision, Profile, Suspect, percent};

use crate::origin::{Origin, origins};

const HOT_SPOTS: usize = 12;
const CALLERS: usize = 5;
const LONG_NAME: usize = 60;
const PATH_STEPS: usize = 12;

/// A function, and all the cost that is charged to it.
#[derive(Clone, Debug, PartialEq)]
pub struct HotSpot {
    /// The function, at its heaviest line.
    pub suspect: Suspect,
    /// Each of its lines' share of the whole, in percent.
    pub lines: Vec<(u32, f64)>,
    /// Its callers, heaviest first.
    pub callers: Vec<String>,
    /// False when it is a dependency's, and none of the user's code is on its stacks.
    pub is_own: bool,
    /// The library function that takes most of its cost.
    pub(crate) callee: Option<CallStep>,
    /// The heaviest path to it, outermost first.
    pub(crate) path: Vec<CallStep>,
}

/// Where the cost of a profile goes.
#[derive(Clone, Debug, Default)]
pub(crate) struct Blame {
    /// Heaviest first.
    pub(crate) spots: Vec<HotSpot>,
    /// The share of stacks that hold nothing but the runtime, in percent.
    pub(crate) runtime_share: f64,
    /// The function that takes most of that.
    pub(crate) runtime_top: Option<String>,
}

/// Sums weights by key.
pub(crate) struct Tally<K>(HashMap<K, f64>);

impl<K> Default for Tally<K> {
    fn default() -> Self {
        Self(HashMap::default())
    }
}

impl<K: Hash + Ord> Tally<K> {
    pub(crate) fn add(&mut self, key: K, weight: f64) {
        *self.0.entry(key).or_default() += weight;
    }

    /// Heaviest first. Ties go by key, so that the same profile always gives the same report.
    pub(crate) fn ranked(self) -> Vec<(K, f64)> {
        let mut ranked: Vec<_> = self.0.into_iter().collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
        ranked
    }
}

/// What a frame is called in a report. Code with no symbols goes by its module.
pub(crate) fn display_name(frame: &Frame) -> String {
    let name = frame.name();
    name.strip_prefix(Frame::STARTED_BY).unwrap_or(&name).to_owned()
}

/// The same, with type arguments left out where they would crowd out the function.
pub(crate) fn short_name(frame: &Frame) -> String {
    let name = display_name(frame);
    if name.len() <= LONG_NAME || name.contains("operator") || name.contains("->") {
        return name;
    }
    let (mut short, mut depth) = (String::new(), 0_usize);
    for c in name.chars() {
        match c {
            '<' if depth > 0 || short.ends_with(char::is_alphanumeric) => depth += 1,
            '>' if depth > 0 => {
                depth -= 1;
                short.push_str(if depth == 0 { "<…>" } else { "" });
            }
            _ if depth == 0 => short.push(c),
            _ => {}
        }
    }
    short
}

pub(crate) fn display_file(frame: &Frame, code: &CodeMap) -> Option<String> {
    code.file_of(frame).map(str::to_owned)
}

/// A number for each frame that is equal for the lines of one function, and ordered by name.
pub(crate) fn function_numbers(profile: &Profile) -> Vec<u32> {
    fn key(frame: &Frame) -> (&str, Option<&str>, Option<u32>, Option<&str>) {
        (&frame.function, frame.file.as_deref(), frame.declared_line, frame.module.as_deref())
    }
    let mut keys: Vec<_> = profile.frames().iter().map(key).collect();
    keys.sort_unstable();
    keys.dedup();
    profile.frames().iter().map(|frame| keys.partition_point(|other| *other < key(frame)) as u32).collect()
}

/// A callback with no name, on the very line that is running it, goes by the function that it is written in.
fn is_part_of(frame: &Frame, caller: &Frame) -> bool {
    let is_nameless = &*frame.function == Frame::ANONYMOUS || frame.function.ends_with("{closure}");
    is_nameless
        && frame.line.is_some()
        && (&frame.file, frame.line, frame.declared_line) == (&caller.file, caller.line, caller.line)
}

/// Who pays for the stacks that end at one node.
#[derive(Clone, Copy)]
struct Charge {
    payer: u32,
    origin: Origin,
    /// The first named frame under the payer.
    callee: Option<FrameId>,
}

/// A profile whose frames have been sorted into the user's and everyone else's.
pub(crate) struct Ledger<'a> {
    profile: &'a Profile,
    code: &'a CodeMap,
    origins: Vec<Origin>,
    charges: Vec<Charge>,
}

impl<'a> Ledger<'a> {
    pub(crate) fn of(profile: &'a Profile, code: &'a CodeMap) -> Self {
        let origins = origins(profile, code);
        let is_named = |frame: &Frame| ![Frame::UNKNOWN, Frame::ANONYMOUS].contains(&&*frame.function);
        let named: Vec<bool> = profile.frames().iter().map(is_named).collect();
        let mut charges: Vec<Charge> = Vec::with_capacity(profile.nodes().len());
        for (index, node) in (0..).zip(profile.nodes()) {
            let origin = origins[node.frame.index()];
            charges.push(match node.parent.index().map(|parent| charges[parent]) {
                Some(above) if above.origin > origin => {
                    let callee = above.callee.filter(|callee| named[callee.index()]).or(Some(node.frame));
                    Charge { callee, ..above }
                }
                Some(above)
                    if is_part_of(
                        profile.frame(node.frame),
                        profile.frame(profile.nodes()[above.payer as usize].frame),
                    ) =>
                {
                    above
                }
                _ => Charge { payer: index, origin, callee: None },
            });
        }
        Self { profile, code, origins, charges }
    }

    fn frame_at(&self, node: u32) -> FrameId {
        self.profile.nodes()[node as usize].frame
    }

    pub(crate) fn origin(&self, frame: FrameId) -> Origin {
        self.origins[frame.index()]
    }

    /// The stacks whose cost goes to the user's function of a suspect, with their weights.
    pub(crate) fn stacks_charged_to(&self, suspect: &Suspect) -> Vec<(monitor_model::NodeId, f64)> {
        let mut is_its: HashMap<FrameId, bool> = HashMap::default();
        let stacks = self.profile.stacks().filter(|(stack, _)| {
            let payer = stack.index().map(|index| self.frame_at(self.charges[index].payer));
            payer.is_some_and(|payer| {
                *is_its.entry(payer).or_insert_with(|| {
                    let step = self.step(payer);
                    step.own && (&step.func, &step.file) == (&suspect.func, &suspect.file)
                })
            })
        });
        stacks.collect()
    }

    /// The frame that a stack is charged to, unless it holds only the runtime.
    pub(crate) fn payer_of(&self, stack: monitor_model::NodeId) -> Option<CallStep> {
        let charge = self.charges[stack.index()?];
        (charge.origin != Origin::Runtime).then(|| self.step(self.frame_at(charge.payer)))
    }

    fn step(&self, id: FrameId) -> CallStep {
        let frame = self.profile.frame(id);
        CallStep {
            func: short_name(frame),
            file: display_file(frame, self.code),
            line: frame.line.or(frame.declared_line),
            own: self.origins[id.index()] == Origin::Own,
        }
    }

    fn weighted_charges(&self) -> impl Iterator<Item = (Charge, f64)> + '_ {
        let weights = self.profile.nodes().iter().map(|node| node.weight);
        self.charges.iter().copied().zip(weights).filter(|(_, weight)| *weight > 0.0)
    }

    pub(crate) fn blame(&self) -> Blame {
        let (total, numbers) = (self.profile.total_weight(), function_numbers(self.profile));
        let number_of = |charge: &Charge| numbers[self.frame_at(charge.payer).index()];
        let (mut functions, mut runtime) = (Tally::default(), Tally::default());
        for (charge, weight) in self.weighted_charges() {
            match charge.origin {
                Origin::Runtime => runtime.add(self.frame_at(charge.payer), weight),
                _ => functions.add(number_of(&charge), weight),
            }
        }
        let leaders: Vec<u32> =
            functions.ranked().into_iter().take(HOT_SPOTS).map(|(number, _)| number).collect();
        let mut charged: Vec<Vec<(Charge, f64)>> = vec![Vec::new(); leaders.len()];
        for (charge, weight) in self.weighted_charges().filter(|(charge, _)| charge.origin != Origin::Runtime)
        {
            if let Some(rank) = leaders.iter().position(|leader| *leader == number_of(&charge)) {
                charged[rank].push((charge, weight));
            }
        }
        let runtime = self.by_name(runtime.ranked());
        Blame {
            spots: charged.iter().filter_map(|charges| self.hot_spot(charges, total)).collect(),
            runtime_share: percent(runtime.iter().map(|(_, weight)| weight).sum(), total),
            runtime_top: runtime.into_iter().next().map(|(name, _)| name),
        }
    }

    fn by_name(&self, frames: impl IntoIterator<Item = (FrameId, f64)>) -> Vec<(String, f64)> {
        let mut names = Tally::default();
        for (frame, weight) in frames {
            names.add(short_name(self.profile.frame(frame)), weight);
        }
        names.ranked()
    }

    fn hot_spot(&self, charges: &[(Charge, f64)], total: f64) -> Option<HotSpot> {
        let [mut callers, mut callees] = [Tally::default(), Tally::default()];
        let [mut lines, mut payers] = [Tally::default(), Tally::default()];
        for &(charge, weight) in charges {
            let node = self.profile.nodes()[charge.payer as usize];
            payers.add(charge.payer, weight);
            self.profile.frame(node.frame).line.into_iter().for_each(|line| lines.add(line, weight));
            self.profile.frames_of(node.parent).take(1).for_each(|caller| callers.add(caller, weight));
            charge.callee.into_iter().for_each(|callee| callees.add(callee, weight));
        }
        let weight: f64 = charges.iter().map(|(_, weight)| weight).sum();
        let lines = lines.ranked();
        // A line that a few samples happen to carry does not speak for the many that carry none.
        let unlined = weight - lines.iter().map(|(_, weight)| weight).sum::<f64>();
        let line = lines.first().filter(|(_, heaviest)| *heaviest >= unlined).map(|(line, _)| *line);
        let on_the_line =
            |payer: &u32| line.is_none() || self.profile.frame(self.frame_at(*payer)).line == line;
        let payer = payers.ranked().into_iter().map(|(payer, _)| payer).find(on_the_line)?;
        let frame = self.profile.frame(self.frame_at(payer));
        let callees = callees.ranked();
        let callee = self.by_name(callees.iter().copied()).into_iter().next().filter(|(name, share)| {
            *share > weight / 2.0 && ![Frame::UNKNOWN, Frame::ANONYMOUS].contains(&name.as_str())
        });
        let callee = callee.and_then(|(name, _)| {
            callees.iter().map(|(id, _)| self.step(*id)).find(|step| step.func == name)
        });
        Some(HotSpot {
            suspect: Suspect {
                func: short_name(frame),
                file: display_file(frame, self.code),
                line: line.or(frame.declared_line),
                weight: percent(weight, total),
                precision: if line.is_some() { Precision::Line } else { Precision::Function },
            },
            lines: lines.into_iter().map(|(line, weight)| (line, percent(weight, total))).collect(),
            callers: self.by_name(callers.ranked()).into_iter().take(CALLERS).map(|(name, _)| name).collect(),
            is_own: self.charges[payer as usize].origin == Origin::Own,
            callee,
            path: self.path_to(payer),
        })
    }

    /// The innermost steps, with each run of other people's frames, and each recursion, shown once.
    fn path_to(&self, payer: u32) -> Vec<CallStep> {
        let node = self.profile.nodes()[payer as usize];
        let mut path: Vec<CallStep> = Vec::new();
        for frame in std::iter::once(node.frame).chain(self.profile.frames_of(node.parent)) {
            let mut step = self.step(frame);
            if self.profile.frame(frame).function.starts_with(Frame::STARTED_BY) {
                step.func.insert_str(0, Frame::STARTED_BY);
            }
            if path.last().is_none_or(|last| (last.own || step.own) && *last != step) {
                path.push(step);
            }
            if path.len() == PATH_STEPS {
                break;
            }
        }
        path.reverse();
        path
    }
}
