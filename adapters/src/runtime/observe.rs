//! Tries a runtime's profilers in turn, and decodes what the first to serve captured.

use std::net::SocketAddr;
use std::time::Duration;

use monitor_formats::DecodeError;
use monitor_model::{Aspect, Code, Limitation, Observation};

use super::{Capture, Profiler, Request, Runtime};
use crate::native;

/// A profiler that takes over late still gets this long.
const SHORTEST_TURN: Duration = Duration::from_secs(1);

/// An observation, and the bytes that its profile was decoded from.
#[derive(Clone, Debug)]
pub struct Observed {
    /// What was seen.
    pub observation: Observation,
    /// The capture. It is here only if it decoded to a profile that is not empty.
    pub bytes: Option<Vec<u8>>,
    /// How it was taken.
    pub method: Option<&'static str>,
    /// The inspector that served.
    pub address: Option<SocketAddr>,
}

impl Observed {
    /// Nothing, for this reason.
    pub fn nothing(aspect: Aspect, why: impl IntoIterator<Item = Limitation>) -> Self {
        let observation = Observation { limitations: why.into_iter().collect(), ..Observation::of(aspect) };
        Self { observation, bytes: None, method: None, address: None }
    }
}

impl Runtime {
    /// The system's own profilers, whatever the runtime.
    pub fn system() -> &'static Self {
        &native::RUNTIME
    }

    fn profilers_for(&self, aspect: Aspect) -> impl Iterator<Item = &'static Profiler> {
        // An interpreter's page faults and parked threads show the interpreter, and never the user's line.
        let system = if aspect == Aspect::Cpu || self.executable_is_own { native::PROFILERS } else { &[] };
        let system = system.iter().filter(move |_| aspect != Aspect::Stacks || !self.hides_waits);
        self.profilers
            .iter()
            .chain(system)
            .filter(move |profiler| profiler.aspect == aspect)
            .collect::<Vec<_>>()
            .into_iter()
    }

    /// The providers that could capture `aspect`, best first.
    pub fn providers(&self, aspect: Aspect) -> Vec<&'static str> {
        self.profilers_for(aspect).map(|profiler| profiler.provider).collect()
    }

    /// Captures one aspect with the best profiler that works. It never fails: what went wrong is in the
    /// observation's limitations.
    pub fn observe(&self, aspect: Aspect, request: &Request<'_>) -> Observed {
        let mut refusals: Vec<Limitation> = Vec::new();
        for profiler in self.profilers_for(aspect) {
            let whole = request.window;
            if whole.cut_by().is_some() || !request.process.is_alive() {
                break;
            }
            let window = whole.dependant(whole.remaining().max(SHORTEST_TURN.min(whole.length())));
            let captured = (profiler.capture)(&Request { window: &window, ..*request });
            // A runtime may hold its exit until every session has left, so the other captures must hear of it.
            window.cut_by().into_iter().for_each(|reason| whole.cut(reason));
            match captured.and_then(|got| decode(profiler, got)) {
                Ok(mut observed) => {
                    observed.observation.limitations.splice(0..0, refusals);
                    return observed;
                }
                Err(limitation) => refusals.push(limitation),
            }
        }
        if self.providers(aspect).is_empty() {
            let message =
                format!("there is no {} profiler for a {} process here", aspect.as_str(), self.name);
            refusals.push(Limitation::new(
                Code::Unsupported,
                message,
                "`monitor doctor` lists what works here",
            ));
        }
        Observed::nothing(aspect, refusals)
    }
}

fn decode(profiler: &Profiler, capture: Capture) -> Result<Observed, Limitation> {
    let Capture { bytes, series, notes, mut limitations, address } = capture;
    let provider = profiler.provider;
    let profile = match bytes.as_deref().map(monitor_formats::decode).transpose() {
        Ok(decoded) => decoded.map(|decoded| decoded.profile),
        Err(DecodeError::NoSamples { .. }) => {
            let message = format!("{provider} saw nothing to sample in the window");
            limitations.push(Limitation::new(
                Code::TargetIdle,
                message,
                "capture again while the slow work is running",
            ));
            None
        }
        Err(error) => {
            let message = format!("what {provider} captured cannot be read: {error}");
            return Err(Limitation::new(Code::BadCapture, message, "run it again"));
        }
    };
    Ok(Observed {
        bytes: bytes.filter(|_| profile.is_some()),
        observation: Observation {
            aspect: profiler.aspect,
            provider: Some(provider.into()),
            profile,
            series,
            notes,
            limitations,
        },
        method: Some(profiler.method),
        address,
    })
}
