//! What a Python thread is doing, by the standard library's functions that it is in.

use monitor_model::{Frame, Profile, Signal, Stream, Task, Track};

use super::{Activity, Traits, by_frames};
use crate::waits::marks::Mark;

pub(super) const TRAITS: Traits = Traits {
    tasks: Some((Signal::Threads, "Python threads")),
    has_global_lock: true,
    polls_locks: false,
    tells_generations: false,
    takes_snapshots: false,
    shares_a_port: false,
    is_event_loop: false,
    awaits: Some(("asyncio tasks and greenlets", has_tasks)),
    table: &[
        (
            Mark::Idle,
            "/socket.py#accept /websockets/#* starlette/websockets.py#* aiohttp/web_ws.py#* /kombu/#_get_many gevent/hub.py#run \
             multiprocessing/queues.py#get pymongo/#_run /change_stream.py#*",
        ),
        (Mark::Lookup, "/socket.py#getaddrinfo asyncio/base_events.py#getaddrinfo"),
        (Mark::Retry, "urllib3/util/retry.py#sleep tenacity/nap.py#sleep"),
        (
            Mark::Pool,
            "urllib3/connectionpool.py#_get_conn sqlalchemy/util/queue.py#get psycopg_pool/#getconn asyncpg/pool.py#_acquire \
             httpcore/#wait_for_connection aiohttp/connector.py#_wait_for_available_connection",
        ),
        (Mark::Child, "/subprocess.py#communicate /subprocess.py#wait"),
        (Mark::Lock, "asyncio/locks.py#Lock.acquire asyncio/locks.py#=acquire"),
        (
            Mark::Query,
            "/psycopg/#* /asyncpg/#* /pymysql/#* /MySQLdb/#* /pymongo/#* django/db/backends/#* sqlalchemy/engine/#*",
        ),
        (
            Mark::Client,
            "http/client.py#getresponse /httpcore/#* /aiohttp/client#* /redis/#execute_command grpc/_channel.py#_blocking /smtplib.py#*",
        ),
        (
            Mark::Room,
            "/queue.py#put asyncio/queues.py#put /threading.py#Semaphore.acquire asyncio/locks.py#Semaphore.acquire anyio/#acquire",
        ),
        (
            Mark::Result,
            "futures/_base.py#result futures/_base.py#wait futures/_base.py#as_completed /threading.py#join anyio/#run_sync_in_worker_thread",
        ),
        (
            Mark::Stream,
            "asyncio/streams.py#* asyncio/selector_events.py#sock_recv gevent/_socket#* gevent/ssl.py#read /socket.py#readinto /ssl.py#read",
        ),
        (Mark::Sleep, "asyncio/tasks.py#sleep gevent/hub.py#sleep"),
        (Mark::Signal, "/threading.py#wait asyncio/locks.py#wait asyncio/queues.py#get"),
        (
            Mark::Request,
            "gunicorn/workers/#handle_request django/core/handlers/#* flask/app.py#wsgi_app http/server.py#handle_one_request \
             /socketserver.py#finish_request wsgiref/handlers.py#run waitress/task.py#service gevent/pywsgi.py#run_application \
             eventlet/wsgi.py#handle_one_response uvicorn/protocols/http/#run_asgi starlette/routing.py#handle \
             aiohttp/web_protocol.py#_handle_request tornado/web.py#_execute sanic/app.py#handle_request \
             quart/app.py#handle_request grpc/_server.py#_call_behavior celery/app/trace.py#trace_task rq/job.py#perform \
             dramatiq/worker.py#process_message",
        ),
        (Mark::Job, "futures/thread.py#run anyio/_backends/_asyncio.py#run multiprocessing/pool.py#worker"),
        (Mark::Loop, "asyncio/events.py#_run uvicorn/protocols/http/#run_asgi"),
    ],
    activity: |task: &Task, frames| in_library(frames).unwrap_or_else(|| by_frames(task, &[])),
};

/// cProfile has frames for what is built in.
pub(super) const IN_FILES: crate::waits::marks::Table = &[(Mark::Sleep, "time.sleep")];

pub(super) const FREE_THREADED: Traits = Traits { has_global_lock: false, ..TRAITS };

pub(super) fn is_free_threaded(track: &Track) -> bool {
    track
        .stream(Signal::OnCpu)
        .and_then(|it| it.source.as_ref())
        .is_some_and(|it| it.method == "free_threaded")
}

fn has_tasks(track: &Track) -> bool {
    let frames =
        track.stream(Signal::Threads).into_iter().flat_map(Stream::profiles).flat_map(Profile::frames);
    let mut files = frames.filter_map(|frame| frame.file.as_deref());
    files.any(|file| {
        ["/asyncio/", "/trio/", "/gevent/", "/eventlet/"].iter().any(|folder| file.contains(folder))
    })
}

fn in_library(frames: &[&Frame]) -> Option<Activity> {
    let mut known = None;
    // Each caller that is known says more exactly what the wait is for: `wait`, under `Queue.put`.
    for frame in frames {
        let function = frame.function.rsplit('.').next().unwrap_or_default();
        known = Some(match (library_module(frame), function, &known) {
            (
                Some("threading"),
                "wait" | "wait_for" | "join" | "_wait_for_tstate_lock" | "_shutdown",
                None,
            ) => Activity::Signalled,
            (Some("threading"), "__enter__" | "_acquire_restore", None) => {
                return Some(Activity::Locking("the lock of a Condition".into()));
            }
            (Some("threading"), "acquire", Some(_)) => return Some(Activity::Other),
            (Some("queue"), "put", Some(_)) => return Some(Activity::Awaiting("room in a full queue")),
            (Some("concurrent/futures/_base"), "result" | "exception", Some(_)) => {
                return Some(Activity::Awaiting("the result of a Future"));
            }
            (Some("queue"), "get", Some(_))
            | (Some("concurrent/futures/thread"), "_worker", None)
            | (Some("selectors"), "select", None)
            | (Some("socket"), "accept", None) => Activity::Idle,
            _ => break,
        });
    }
    known
}

/// `queue`, for `/usr/lib/python3.11/queue.py`.
fn library_module(frame: &Frame) -> Option<&str> {
    let (_, in_version) = frame.file.as_deref()?.rsplit_once("/python")?;
    let (version, path) = in_version.split_once('/')?;
    path.strip_suffix(".py").filter(|_| version.starts_with(|c: char| c.is_ascii_digit()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_users_module_is_not_taken_for_the_librarys() {
        let wait_in = |file: &str| in_library(&[&Frame::named("Condition.wait").at(file, 1)]);
        assert_eq!(wait_in("/usr/lib/python3.11/threading.py"), Some(Activity::Signalled));
        assert_eq!(wait_in("/srv/python-shop/threading.py"), None);
    }
}
