//! What a Java thread is doing, by its state in a dump and the functions that it is in.

use monitor_model::{Frame, Signal, Task, Track};

use super::{Activity, Traits};
use crate::waits::marks::Mark;

pub(super) const TRAITS: Traits = Traits {
    tasks: Some((Signal::Threads, "Java threads")),
    has_global_lock: false,
    polls_locks: true,
    tells_generations: true,
    takes_snapshots: false,
    shares_a_port: false,
    is_event_loop: false,
    awaits: Some(("virtual threads", has_virtual_threads)),
    table: &[
        (
            Mark::Idle,
            "java.util.concurrent.ThreadPoolExecutor.getTask java.util.concurrent.ForkJoinPool.awaitWork *ServerSocket.accept *ServerSocketChannelImpl.accept",
        ),
        (Mark::Lookup, "java.net.InetAddress.getAllByName*"),
        (Mark::Retry, "org.springframework.retry.backoff.* *RetryImpl$ContextImpl.waitIntervalAfterFailure"),
        (
            Mark::Pool,
            "com.zaxxer.hikari.pool.HikariPool.getConnection *GenericObjectPool.borrowObject \
             *ConnectionPool.borrowConnection *AbstractConnPool.getPoolEntryBlocking",
        ),
        (Mark::Child, "java.lang.ProcessImpl.waitFor java.lang.Process$PipeInputStream.read"),
        (
            Mark::Lock,
            "java.util.concurrent.locks.ReentrantLock.lock *ReentrantReadWriteLock$ReadLock.lock \
             *ReentrantReadWriteLock$WriteLock.lock",
        ),
        (Mark::Query, "*Statement.execute com.mongodb.client.internal.*"),
        (
            Mark::Client,
            "sun.net.www.protocol.http.HttpURLConnection.getInputStream jdk.internal.net.http.HttpClientImpl.send \
             okhttp3.* org.apache.http.impl.* org.apache.hc.client5.* io.grpc.stub.ClientCalls.blockingUnaryCall \
             redis.clients.jedis.Connection.*",
        ),
        (Mark::Room, "java.util.concurrent.Semaphore.acquire* *BlockingQueue.put"),
        (
            Mark::Result,
            "java.util.concurrent.FutureTask.get java.util.concurrent.CompletableFuture.get \
             java.util.concurrent.CompletableFuture.join java.util.concurrent.ForkJoinTask.join java.lang.Thread.join \
             reactor.core.publisher.Mono.block",
        ),
        (
            Mark::Stream,
            "sun.nio.ch.NioSocketImpl.read sun.nio.ch.NioSocketImpl.connect sun.nio.ch.SocketChannelImpl.read",
        ),
        (Mark::Sleep, "java.lang.Thread.sleep*"),
        (
            Mark::Signal,
            "*ConditionObject.await java.lang.Object.wait* java.util.concurrent.CountDownLatch.await",
        ),
        (
            Mark::Request,
            "com.sun.net.httpserver.Filter$Chain.doFilter *servlet.http.HttpServlet.service *ApplicationFilterChain.doFilter \
             org.eclipse.jetty.server.Server.handle io.undertow.server.Connectors.executeRootHandler \
             *UnaryServerCallListener.onHalfClose",
        ),
        (
            Mark::Job,
            "java.util.concurrent.ThreadPoolExecutor.runWorker java.util.concurrent.ForkJoinTask.doExec",
        ),
        (Mark::Loop, "io.netty.channel.nio.NioEventLoop.run io.netty.channel.epoll.EpollEventLoop.run"),
    ],
    activity,
};

/// The JVM starts threads of these names with the first virtual one.
fn has_virtual_threads(track: &Track) -> bool {
    track.measurements.threads.iter().any(|thread| thread.name.starts_with("VirtualThread-"))
}

/// Whether a stack, innermost first, is in a `Lock` that the JDK does not take for itself, as its queues do.
pub(super) fn calls_lock(frames: &[&Frame]) -> bool {
    let caller = frames.iter().position(|frame| {
        !frame.function.starts_with("java.")
            && !frame.function.starts_with("jdk.")
            && !frame.function.starts_with("sun.")
    });
    let called = caller.and_then(|caller| frames.get(caller.checked_sub(1)?));
    called.is_some_and(|it| {
        it.function.starts_with("java.util.concurrent.locks.Reentrant") && it.function.contains(".lock")
    })
}

fn activity(task: &Task, _: &[&Frame]) -> Activity {
    let lock = task.waits_for.as_deref().unwrap_or("a lock");
    let class = lock.strip_prefix("java.util.concurrent.locks.").unwrap_or_default();
    // Conditions and latches are how threads idle.
    let is_parked_on_lock =
        task.state == "WAITING" && (class.starts_with("Reentrant") || class.starts_with("StampedLock"));
    let has_holder = task.held_by.is_some() && task.state != "TIMED_WAITING";
    match task.state == Task::BLOCKED
        || has_holder
        || is_parked_on_lock
        || lock.starts_with("the initialization of ")
    {
        true => Activity::Locking(lock.into()),
        false => Activity::Other,
    }
}
