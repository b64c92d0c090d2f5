//! The server's side of a call. It runs no program and writes no file that the caller names, and keeps nothing.

use std::io::{self, BufReader, Read, Write};
use std::os::unix::fs::PermissionsExt;

use monitor_model::{Cut, Files, LocalFiles, Window};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::investigation::InvestigateRequest;
use super::wire::{self, Answer, Call, Greeting, PROTOCOL, Reply, Unread, VERSION};
use crate::operations::*;
use crate::{Engine, Error, ErrorKind};

/// What a caller may ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Whatever this user could do here.
    Full,
    /// Nothing that needs confirmation.
    ReadOnly,
}

/// An operation that a server answers.
#[diagnostic::on_unimplemented(note = "add it to the list in engine/src/remote/far_side.rs")]
pub trait Served {
    /// Whether it acts on a process or changes something, and so needs the user's confirmation.
    const ACTS: bool;
}

/// The one list of what a server answers: each request, whether it acts, and its handler.
macro_rules! served {
    ($($request:ty, $acts:literal, $handler:expr;)+) => {
        $(impl Served for $request { const ACTS: bool = $acts; })+

        fn dispatch(engine: &Engine, call: Call, access: Access, run: &Window) -> Result<Answer, Reply> {
            $(if call.operation == <$request>::NAME {
                return $handler(engine, admit::<$request>(call, access)?, run).map_err(failed);
            })+
            Err(Reply::Unsupported { why: format!("it has no operation {:?}", call.operation) })
        }
    };
}

served! {
    InvestigateRequest, true, InvestigateRequest::answer;
    ProfileRequest, true, profile;
    RecordRequest, true, record;
    KillRequest, true, plain;
    AlertHistoryRequest, false, plain;
    AnalyzeRequest, false, plain;
    DoctorRequest, false, plain;
    GaugesRequest, false, plain;
    OverviewRequest, false, plain;
    PortsRequest, false, plain;
    ProcessAlertsRequest, false, plain;
    ProcessInfoRequest, false, plain;
    ProcessesRequest, false, plain;
    RankingRequest, false, plain;
    ScanRequest, false, plain;
    SearchRequest, false, plain;
    SnapshotRequest, false, plain;
    StatusRequest, false, plain;
    SummaryRequest, false, plain;
}

impl Engine {
    /// Answers one call of another monitor. The end of `input` cuts `run`, so a caller that is interrupted
    /// or gone ends the window, and the target is put back.
    pub fn answer(
        &self,
        input: impl Read + Send + 'static,
        mut output: impl Write,
        access: Access,
        run: &Window,
    ) -> io::Result<()> {
        wire::write_marked(&mut output, &Greeting { protocol: PROTOCOL, version: VERSION.into() }, &[])?;
        let mut input = BufReader::new(input);
        let answer = match wire::read_call(&mut input) {
            Ok(call) if call.protocol == PROTOCOL => {
                let cut = run.clone();
                std::thread::Builder::new().name("caller".into()).spawn(move || {
                    let _ = io::copy(&mut input, &mut io::sink());
                    cut.cut(Cut::Interrupted);
                })?;
                dispatch(&Self { voice: call.voice.clone(), ..self.clone() }, call, access, run)
            }
            Ok(_) => Err(Reply::Unsupported { why: format!("it speaks protocol {PROTOCOL}") }),
            Err(Unread::Ended | Unread::TimedOut) => return Ok(()),
            Err(Unread::TooLong(limit)) => {
                Err(refusal(ErrorKind::InvalidArgument, format!("the call is over {limit} bytes")))
            }
            Err(Unread::Garbled(why)) => {
                Err(refusal(ErrorKind::InvalidArgument, format!("the call cannot be read: {why}")))
            }
        };
        match answer {
            Ok(Answer { result, attachment }) => {
                let reply = Reply::Done { result, attachment_bytes: attachment.len() as u64 };
                wire::write_marked(&mut output, &reply, &attachment)
            }
            Err(reply) => wire::write_marked(&mut output, &reply, &[]),
        }
    }
}

/// The request of a call that has passed the gate.
fn admit<R: Served + DeserializeOwned>(call: Call, access: Access) -> Result<R, Reply> {
    let Call { operation, confirm, request, .. } = call;
    if R::ACTS && access == Access::ReadOnly {
        let message =
            format!("refused: this login is read-only, and {operation} is not; use a key with full access");
        return Err(Reply::Failed {
            code: json!(ErrorKind::Refused).into(),
            message,
            detail: json!({"read_only": true}),
        });
    }
    if R::ACTS && !confirm {
        return Err(refusal(ErrorKind::Refused, format!("refused: {operation} needs confirm=true")));
    }
    serde_json::from_value(request)
        .map_err(|error| Reply::Unsupported { why: format!("it cannot read this {operation}: {error}") })
}

fn refusal(kind: ErrorKind, message: String) -> Reply {
    Reply::Failed { code: json!(kind).into(), message, detail: Value::Null }
}

fn failed(error: Error) -> Reply {
    Reply::Failed { code: json!(error.kind()).into(), message: error.to_string(), detail: error.detail() }
}

fn with_attachment(result: &impl Serialize, attachment: Vec<u8>) -> Result<Answer, Error> {
    let result = serde_json::to_value(result).map_err(|error| Error::InvalidArgument(error.to_string()))?;
    Ok(Answer { result, attachment })
}

fn plain<O: Operation>(engine: &Engine, request: O, run: &Window) -> Result<Answer, Error> {
    with_attachment(&request.run(engine, run)?, Vec::new())
}

fn profile(engine: &Engine, request: ProfileRequest, run: &Window) -> Result<Answer, Error> {
    let folder = scratch_folder()?;
    let file = folder.path().join("profile");
    let capture = ProfileRequest { output: Some(file.clone()), ..request }.run(engine, run)?;
    let bytes = capture.artifact.as_ref().map(|_| LocalFiles.read(&file, wire::MAX_ATTACHMENT_BYTES));
    let unread = |cause| Error::unreadable(&file, cause);
    with_attachment(&capture, bytes.transpose().map_err(unread)?.unwrap_or_default())
}

fn record(_: &Engine, _: RecordRequest, _: &Window) -> Result<Answer, Error> {
    Err(Error::InvalidArgument(
        "a screen recording alone would stay on the server; `monitor investigate --record` brings one back in its \
         bundle"
            .into(),
    ))
}

/// A private folder that goes when it is dropped.
pub(super) fn scratch_folder() -> Result<tempfile::TempDir, Error> {
    let mut builder = tempfile::Builder::new();
    builder.prefix("monitor-ssh-").permissions(PermissionsExt::from_mode(0o700));
    // A sick server's disk may be full or read-only.
    builder
        .tempdir()
        .or_else(|cause| builder.tempdir_in("/dev/shm").or(Err(cause)))
        .map_err(|cause| Error::unwritable(&std::env::temp_dir(), cause))
}
