//! What a Ruby thread is doing, by the methods that it is in.

use monitor_model::{Frame, Signal, Task};

use super::{Activity, NATIVE, Traits};
use crate::waits::marks::Mark;

pub(super) const TRAITS: Traits = Traits {
    tasks: Some((Signal::Threads, "Ruby threads")),
    has_global_lock: true,
    table: &[
        (
            Mark::Idle,
            "accept accept_nonblock /socket.rb#accept puma/reactor.rb#* puma/server.rb#handle_servers sidekiq/fetch.rb#retrieve_work unicorn/http_server.rb#master_sleep",
        ),
        (Mark::Lookup, "getaddrinfo /resolv.rb#*"),
        (
            Mark::Pool,
            "connection_pool/timed_stack.rb#pop active_record/connection_adapters/abstract/connection_pool/queue.rb#*",
        ),
        (Mark::Child, "system waitpid wait2 ` /open3.rb#*"),
        (
            Mark::Query,
            "/lib/pg/#* /mysql2/#* /trilogy#* active_record/connection_adapters/#* /sequel/#* /mongo/#* exec_params async_exec",
        ),
        (
            Mark::Client,
            "/net/http#* /faraday#* /excon/#* /httpx/#* /redis_client#* /redis/client.rb#* /net/smtp.rb#*",
        ),
        (Mark::Result, "join value concurrent/ivar.rb#* concurrent/promises.rb#wait_until_resolved"),
        (Mark::Stream, "/net/protocol.rb#* wait_readable readpartial"),
        (Mark::Signal, "pop shift deq wait wait_for_cond"),
        (Mark::Sleep, "sleep"),
        (
            Mark::Request,
            "puma/request.rb#handle_request puma/response.rb#handle_request unicorn/http_server.rb#process_client \
             pitchfork/http_server.rb#process_client webrick/httpserver.rb#service sidekiq/processor.rb#execute_job \
             active_job/execution.rb#perform_now resque/job.rb#perform",
        ),
    ],
    activity,
    ..NATIVE
};

fn activity(_: &Task, frames: &[&Frame]) -> Activity {
    // Ruby's own methods have no file, or an internal one.
    let is_rubys = |frame: &&&Frame| frame.file.as_deref().is_none_or(|file| file.starts_with("<internal:"));
    let mut own = frames.iter().take_while(is_rubys).map(|frame| &*frame.function);
    match (own.next().unwrap_or_default(), own.next().unwrap_or_default()) {
        ("lock" | "synchronize" | "enter" | "mon_enter" | "mon_synchronize", _) => {
            Activity::Locking("a Mutex".into())
        }
        ("push" | "enq" | "<<", _) => Activity::Awaiting("room in a full queue"),
        ("pop" | "shift" | "deq", _) | ("sleep", "wait") => Activity::Idle,
        _ => Activity::Other,
    }
}
