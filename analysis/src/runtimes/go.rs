//! The functions of Go's library and its usual modules that say what a goroutine waits for.

use monitor_model::Signal;

use super::{NATIVE, Traits};
use crate::waits::marks::Mark;

pub(super) const TRAITS: Traits = Traits {
    tasks: Some((Signal::Tasks, "goroutines")),
    table: &[
        (
            Mark::Idle,
            "*Listener).Accept net/http/pprof.* net/http.(*persistConn).readLoop \
             *serverStream).RecvMsg os/signal.* *websocket. *pq.(*Listener)",
        ),
        (Mark::Lookup, "net.(*Resolver).lookup*"),
        (Mark::Retry, "*/backoff *go-retryablehttp.(*Client).wait */retry-go"),
        (Mark::Pool, "database/sql.(*DB).conn *pgxpool.(*Pool).Acquire *pool.(*ConnPool).waitTurn"),
        (Mark::Child, "os/exec.(*Cmd).Wait os.(*Process).Wait"),
        (Mark::Disk, "os.(*File).Sync syscall.Fsync syscall.Fdatasync"),
        (
            Mark::Query,
            "database/sql.(*DB).* database/sql.(*Tx).* database/sql.(*Stmt).* *pgx/v5.(*Conn). *mongo.(*Collection).",
        ),
        (
            Mark::Client,
            "net/http.(*Transport).roundTrip net/http.(*Client).do *grpc.(*ClientConn).Invoke *redis/v9.(*baseClient).process \
             net.(*Dialer).Dial*",
        ),
        (Mark::Room, "runtime.chansend* *semaphore.(*Weighted).Acquire *rate.(*Limiter).Wait"),
        (Mark::Result, "sync.(*WaitGroup).Wait"),
        (Mark::Stream, "net.(*netFD).Read net.(*netFD).Write net.(*netFD).connect"),
        (Mark::Sleep, "time.Sleep"),
        (Mark::Signal, "runtime.chanrecv* runtime.selectgo sync.(*Cond).Wait runtime.block"),
        (
            Mark::Request,
            "net/http.serverHandler.ServeHTTP net/http.HandlerFunc.ServeHTTP *grpc.(*Server).processUnaryRPC \
             net/rpc.(*service).call *fasthttp.(*Server).serveConn",
        ),
    ],
    ..NATIVE
};
