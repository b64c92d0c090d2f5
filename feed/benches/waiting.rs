//! How soon a waiting pull is woken, and what 200 waiters cost. The server runs in a process of its own.

use std::error::Error;
use std::io::{self, BufRead, BufReader, Lines, Write};
use std::path::Path;
use std::process::{ChildStdin, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use monitor_feed::{Cancel, Client, Feed, ServeOptions};
use rustix::time::{ClockId, clock_gettime};
use serde_json::{Value, json};

type Outcome<T = ()> = Result<T, Box<dyn Error + Send + Sync>>;

const LIMIT: Duration = Duration::from_millis(50);
const WAITERS: usize = 200;
const RUNS: u64 = 50;
const CROWD_RUNS: usize = 10;

fn main() -> Outcome {
    if let Some(state) = env::args().skip_while(|argument| argument != "--serve").nth(1) {
        return run_server(Path::new(&state));
    }
    let folder = tempfile::tempdir()?;
    let state = folder.path().join("feed.db");
    let mut command = Command::new(env::current_exe()?);
    let mut child =
        command.arg("--serve").arg(&state).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let (input, output) = child.stdin.take().zip(child.stdout.take()).ok_or("the server has no pipes")?;
    let outcome = measure(&state, ServerProcess { input, output: BufReader::new(output).lines() });
    child.wait()?;
    outcome
}

/// Prints its address, then its CPU seconds for each line of input, and ends with the input.
fn run_server(state: &Path) -> Outcome {
    let options = ServeOptions { port: 0, ..ServeOptions::default() };
    let shutdown = Cancel::new();
    let theirs = shutdown.clone();
    thread::spawn(move || {
        for _ in io::stdin().lines().map_while(Result::ok) {
            let used = clock_gettime(ClockId::ProcessCPUTime);
            println!("{}.{:09}", used.tv_sec, used.tv_nsec);
        }
        theirs.cancel();
    });
    let announce = |lines: Vec<String>| println!("{}", lines[0].split([' ', ',']).nth(1).unwrap_or_default());
    Ok(options.listen()?.serve(Feed::open(state)?, announce, &shutdown)?)
}

struct ServerProcess {
    input: ChildStdin,
    output: Lines<BufReader<ChildStdout>>,
}

impl ServerProcess {
    fn line(&mut self) -> Outcome<String> {
        Ok(self.output.next().ok_or("the server ended")??)
    }

    fn cpu_seconds(&mut self) -> Outcome<f64> {
        writeln!(self.input)?;
        Ok(self.line()?.parse()?)
    }
}

fn measure(state: &Path, mut server: ServerProcess) -> Outcome {
    let base = server.line()?;
    let feed = Feed::open(state)?;
    let created = feed.call("monitors/create", json!({"id": "bench", "types": ["bench.tick"]}), None).body;
    let token = text(&created["owner_token"])?;
    let subscribe = |name: usize| -> Outcome<_> {
        let params =
            json!({"monitor": "bench", "subscriber": name.to_string(), "filter": {"types": ["bench.tick"]}});
        let body = feed.call("feeds/subscribe", params, Some(token)).body;
        Ok((Client::new(&base, text(&body["token"])?)?, text(&body["subscription"]["id"])?.to_owned()))
    };
    let readers = (0..WAITERS).map(subscribe).collect::<Outcome<Vec<_>>>()?;
    let owner = Client::new(&base, token)?;
    let tick = json!({"id": "bench", "type": "bench.tick"});
    let over_http = || Ok(owner.post(&["monitors", "bench", "observations"], &tick).map(drop)?);
    let directly = || {
        let reply = feed.call("monitors/publish", tick.clone(), Some(token));
        if reply.is_error() { Err(reply.message().into()) } else { Ok(()) }
    };

    println!(
        "{:<44}{:>10}{:>10}{:>16}",
        "from the start of a publish to the reply", "median", "worst", "median / 50 ms"
    );
    for (name, publish) in
        [("through the server", &over_http as &dyn Fn() -> Outcome), ("by another process", &directly)]
    {
        let mut times = Vec::new();
        for run in 0..RUNS {
            // The pause varies, to meet the server's polling at every phase.
            times.extend(wake(&feed, &readers[..1], publish, || {
                thread::sleep(Duration::from_millis(50 + run));
                Ok(())
            })?);
        }
        report(&format!("one waiter, published {name}"), times);
    }
    let mut share = 0.0;
    wake(&feed, &readers, &over_http, || {
        thread::sleep(Duration::from_secs(3));
        let (before, began) = (server.cpu_seconds()?, Instant::now());
        thread::sleep(Duration::from_secs(10));
        share = (server.cpu_seconds()? - before) / began.elapsed().as_secs_f64();
        Ok(())
    })?;
    let (mut busy, mut each, mut last) = (0.0, Vec::new(), Vec::new());
    for _ in 0..CROWD_RUNS {
        let times = wake(&feed, &readers, &over_http, || {
            thread::sleep(Duration::from_secs(1));
            busy -= server.cpu_seconds()?;
            Ok(())
        })?;
        busy += server.cpu_seconds()?;
        last.extend(times.iter().max());
        each.extend(times);
    }
    report(&format!("{WAITERS} waiters at once, each"), each);
    report(&format!("{WAITERS} waiters at once, the last of them"), last);
    println!("waking them all takes the server {:.1} ms of CPU", busy * 1e3 / CROWD_RUNS as f64);
    println!("{WAITERS} waiters cost the server {:.2}% of a core", share * 100.0);
    Ok(())
}

/// How long after the publish each reader had its reply.
fn wake(
    feed: &Feed,
    readers: &[(Client, String)],
    publish: &dyn Fn() -> Outcome,
    meanwhile: impl FnOnce() -> Outcome,
) -> Outcome<Vec<Duration>> {
    let cursor = feed.head()? + 1;
    for (client, id) in readers {
        client.post(&["subscriptions", id, "ack"], &json!({"cursor": cursor}))?;
    }
    let pull = |(client, id): &(Client, String)| -> Outcome<Instant> {
        let reply = client.pull(id, None, 50, 1)?;
        reply.body["observations"].get(0).map(|_| Instant::now()).ok_or_else(|| reply.body.to_string().into())
    };
    thread::scope(|scope| {
        let waiting: Vec<_> = readers.iter().map(|reader| scope.spawn(|| pull(reader))).collect();
        meanwhile()?;
        let began = Instant::now();
        publish()?;
        waiting.into_iter().map(|it| Ok(it.join().map_err(|_| "a reader panicked")?? - began)).collect()
    })
}

fn report(name: &str, mut times: Vec<Duration>) {
    times.sort();
    let (median, worst) = (times[times.len() / 2], times[times.len() - 1]);
    println!("{name:<44}{median:>10.1?}{worst:>10.1?}{:>15.2}x", median.div_duration_f64(LIMIT));
}

fn text(value: &Value) -> Outcome<&str> {
    Ok(value.as_str().ok_or("the call was refused")?)
}
