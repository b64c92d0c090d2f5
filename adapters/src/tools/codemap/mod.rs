//! codemap: the definition, callers and tests of each hot spot, from a call graph.

mod client;
mod enrich;
mod failure;
mod wire;

use std::path::{Component, Path};

use monitor_model::{Code, Correlation, Limitation, Window};

use self::client::{Codemap, Position};
use crate::tools::{Companion, Environment, resolve_root};

/// The most hot spots that codemap is asked about.
const SPOT_LIMIT: usize = 12;
const LANGUAGES: &str = "Go, TypeScript, JavaScript, Vue, Python, Ruby, Lua and GDScript";
const EXTENSIONS: [&str; 15] =
    ["go", "ts", "tsx", "mts", "cts", "js", "jsx", "mjs", "cjs", "vue", "py", "pyw", "rb", "lua", "gd"];

/// `spots`, in the same order, with what a fresh index of `root` knows about them.
///
/// A spot that codemap cannot place keeps its fields, and its `limitation` says why. When no spot could be
/// asked about, the code is `Unsupported` (their language) or `NothingToDo`.
pub fn correlate(
    root: &Path,
    spots: &[Correlation],
    window: &Window,
) -> Result<Vec<Correlation>, Limitation> {
    correlate_in(&Environment::default(), root, spots, window)
}

/// [`correlate`] in another environment.
pub fn correlate_in(
    environment: &Environment,
    root: &Path,
    spots: &[Correlation],
    window: &Window,
) -> Result<Vec<Correlation>, Limitation> {
    let adds = "add callers and tests from a call graph";
    let companion = Companion::open(environment, "codemap", adds, window)?;
    let root = resolve_root(root)?;

    let mut spots = spots.to_vec();
    let (mut asked, mut positions, mut other_language) = (Vec::new(), Vec::new(), false);
    for spot in &mut spots {
        match position_of(spot, &root) {
            None => enrich::note(spot, "codemap needs a file and line inside the codebase"),
            Some(position) if !may_be_indexed(&position.file) => {
                other_language = true;
                enrich::note(spot, "codemap does not index this language");
            }
            Some(_) if positions.len() == SPOT_LIMIT => {
                enrich::note(spot, &format!("codemap is asked about {SPOT_LIMIT} hot spots at most"));
            }
            Some(position) => {
                asked.push(spot);
                positions.push(position);
            }
        }
    }
    if positions.is_empty() {
        return Err(nothing_to_ask(other_language));
    }

    let answers = Codemap::ready(companion, root)?.look_up(&positions)?;
    asked.into_iter().zip(answers).for_each(|(spot, answer)| enrich::apply(spot, answer));
    Ok(spots)
}

fn position_of(spot: &Correlation, root: &Path) -> Option<Position> {
    let file = Path::new(spot.file.as_deref().filter(|file| !file.is_empty() && !file.contains('\0'))?);
    let file = file.strip_prefix(root).unwrap_or(file);
    let inside = file.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    let line = spot.line.filter(|&line| inside && line > 0)?;
    Some(Position { file: file.to_owned(), line })
}

/// A script with no extension may be in any language.
fn may_be_indexed(file: &Path) -> bool {
    file.extension().is_none_or(|found| EXTENSIONS.iter().any(|known| found.eq_ignore_ascii_case(known)))
}

fn nothing_to_ask(other_language: bool) -> Limitation {
    if other_language {
        let message = format!("codemap indexes only {LANGUAGES}");
        Limitation::new(Code::Unsupported, message, "use the callers from the sampled stacks")
    } else {
        let message = "no hot spot has a file and line inside the codebase for codemap to look up";
        Limitation::new(Code::NothingToDo, message, "name the program's source with --codebase")
    }
}
