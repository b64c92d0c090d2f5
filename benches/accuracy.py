"""How often monitor is right, on sick and healthy programs, on a quiet machine and on a loaded one."""

import argparse
import gzip
import os
import re
import socket
import statistics
import subprocess
import time
import tomllib
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from rig import ROOT, built, investigate, running

BUILDS = {
    "c": "gcc -O2 -g -fomit-frame-pointer -pthread -w -o app *.c",
    "go": "go build -o app .",
    "java": "javac -g -d classes src/main/java/search/*.java",
    "mix": "go build -o app-go ./shop && gcc -O2 -g -pthread -o app-c proxy.c && rustc -O -g -o app-rs pool.rs"
    " && javac -g Shop.java",
}
NODE, PYTHON = "node --inspect=127.0.0.1:0", "python3 service.py"
WARM_UP = 1.5
TOOLS = os.environ["MONITOR_DEV_TOOLS"]
ATTACH = ("--attach",)
THREADS, TASKS = f"{TOOLS}/python/bin/python slow.py", f"{TOOLS}/python/bin/python tasks.py"


class Case(NamedTuple):
    name: str
    program: str
    start: str
    symptom: str = "none"
    culprit: str = ""
    flags: tuple[str, ...] = ()
    # A package to install first, as pip or npm spells it, and the functions in it that may be named as the cause.
    package: str = ""
    cause: str = ""


def slow(name: str, rig: str, start: str, culprit: str, *flags: str, symptom: str = "waiting") -> Case:
    """`rig` is the peer's delay, and the load as a path, a number of clients and their pause."""
    return Case(name, "waits-mix", f"python3 rig.py {rig} -- {start}", symptom, culprit, flags)


def healthy(name: str, load: str, start: str, *flags: str) -> Case:
    return slow(f"healthy-{name}", f"1 {load}", start, "", *flags, symptom="none")


def real_bugs() -> Iterator[Case]:
    """Each with the version of its package that has the bug, and with the one that does not."""
    for name, bug in tomllib.loads((ROOT / "fixtures/programs/bugs-real/bugs.toml").read_text()).items():
        is_python = bug["driver"].endswith(".py")
        start = "env PYTHONPATH=site-packages python3" if is_python else "node --inspect-port=0"
        case = Case(name, "bugs-real", f"{start} {bug['driver']}", flags=() if is_python else (*ATTACH, *bug.get("flags", [])))
        cause = "|".join(bug.get("cause", []))
        yield case._replace(name=f"bug-{name}", symptom=bug["symptom"], culprit=bug["culprit"], package=bug["broken"], cause=cause)
        yield case._replace(name=f"healthy-fixed-{name}", package=bug["fixed"])


def install(package: str, folder: Path) -> None:
    pip = f"{TOOLS}/python/bin/pip install --quiet --target site-packages"
    installer = pip if "==" in package else "npm install --silent --ignore-scripts --no-save --prefix ."
    subprocess.run(f"rm -rf site-packages node_modules && {installer} {package}", shell=True, cwd=folder, check=True)


CASES = [
    Case("c-cpu", "indexer-c", "./app words", "cpu", "count_words"),
    Case("c-deadlock", "indexer-c", "./app deadlock", "blocked", "flush_index|rotate_log"),
    Case("c-leak", "indexer-c", "./app leak", "memory", "cache_segment"),
    Case("c-descriptors", "indexer-c", "./app descriptors", "descriptors"),
    Case("go-cpu", "gateway-go", "./app route", "cpu", "matchRoute"),
    Case("go-goroutines", "gateway-go", "./app goroutines", "tasks", "awaitReply"),
    Case("node-cpu", "shop-js", f"{NODE} server.js render", "cpu", "renderCatalog"),
    Case("node-leak", "shop-js", f"{NODE} server.js leak", "memory", "rememberSession", ("--attach",)),
    Case("java-cpu", "search-java", "java -cp classes search.Search cpu", "cpu", "tokenize", ("--attach",)),
    Case("python-deadlock", "reports-py", "python3 worker.py deadlock", "blocked", "transfer|reconcile"),
    Case("python-one-hot-worker", "service-py", f"{PYTHON} one_hot_worker", "cpu", "price_rows|genexpr"),
    Case("python-short-children", "service-py", f"{PYTHON} short_children", "cpu"),
    Case("healthy-c-pool", "pool-c", "./app parked"),
    Case("healthy-c-turns", "pool-c", "./app turns"),
    Case("healthy-c-warm-up", "pool-c", "./app warmup"),
    Case("healthy-go-garbage", "ledger-go", "./app sawtooth"),
    Case("healthy-node-idle", "shop-js", f"{NODE} server.js idle"),
    Case("healthy-python-load", "service-py", f"{PYTHON} ordinary_load"),
    Case("healthy-python-workers", "service-py", f"{PYTHON} idle_workers 3"),
    Case("healthy-python-consumers", "service-py", f"{PYTHON} consumers"),
    Case("healthy-python-future", "service-py", f"{PYTHON} server_in_a_future"),
    Case("healthy-python-pool-fills", "service-py", f"{PYTHON} pool_that_fills"),
    slow("slow-python-threads", "1 /price,6,0", f"{THREADS} threads", "fetch"),
    slow("slow-python-queue", "0.1 /price,8,0", f"{THREADS} single", "fetch"),
    slow("slow-python-round-trips", "1 /basket,2,0", f"{THREADS} threads", "fetch"),
    slow("slow-python-hung-peer", "1 /hung,3,0", f"{THREADS} threads", "fetch"),
    slow("slow-python-convoy", "0.1 /rate,8,0", f"{THREADS} threads", "rate"),
    slow("slow-python-child", "1 /thumbnail,3,0", f"{THREADS} threads", "thumbnail"),
    slow("slow-python-file-lock", "1 /journal,6,0", f"{THREADS} threads", "journal"),
    slow("slow-python-unix-peer", "1 /local,4,0", f"{THREADS} threads", "local"),
    slow("slow-python-chain", "chain /price,4,0", f"{THREADS} threads", "fetch"),
    slow("slow-python-batch", "0.8 -", f"{THREADS} batch", "fetch"),
    slow("slow-flask-retries", "1 /charge,4,0", f"{THREADS} flask", "retry_charge"),
    slow("slow-gevent", "1 /price,10,0", f"{THREADS} greenlets", "application"),
    slow("slow-asyncio-streams", "1 /price,10,0", f"{TASKS} streams", "ask"),
    slow("slow-aiohttp", "1 /price,10,0", f"{TASKS} aiohttp", "forward"),
    slow("slow-tornado-blocking", "1 /export,3,0", f"{TASKS} tornado", "get"),
    slow("slow-go-worker-pool", "0.5 /job,12,0", "./app-go", "ask"),
    slow("slow-go-fan-out", "1 /search,4,0", "./app-go", "shard"),
    slow("slow-go-semaphore", "0.2 /render,12,0", "./app-go", "render|ask"),
    slow("slow-rust-convoy", "0.1 /rate,8,0", "./app-rs", "rate"),
    slow("slow-c-event-loop", "1 /price,8,0", "./app-c", "^$"),
    slow("slow-node-callbacks", "1 /callback,8,0", "node app.js", "^$"),
    slow("slow-node-nested-await", "1 /price,8,0", "node --inspect-port=0 app.js", "loadProfile", *ATTACH),
    slow("slow-node-stall", "1 /quick,1,0.1", f"{NODE} app.js stall", "rebuildIndex", symptom="cpu"),
    slow("slow-java-client", "1 /price,8,0", "java Shop", "ask", *ATTACH),
    slow("slow-java-virtual", "1 /price,8,0", f"{TOOLS}/jdk/bin/java Shop virtual", "ask", *ATTACH),
    slow("slow-java-no-attach", "1 /price,8,0", "java Shop", "^$"),
    slow("asyncio-deadlock", "1 -", f"{TASKS} deadlock", "transfer", symptom="blocked"),
    healthy("python-quick-peer", "/quick,3,0.05", f"{THREADS} threads"),
    slow("healthy-python-brief-waits", "0.2 /price,2,0", f"{THREADS} threads", "", symptom="none"),
    healthy("python-event-stream", "/events,5,0", f"{THREADS} threads"),
    healthy("python-long-polls", "/updates,10,0", f"{THREADS} threads"),
    healthy("python-config-watch", "/quick,1,0.2", f"{THREADS} watcher"),
    healthy("python-redis-consumer", "-", f"{THREADS} redis_worker"),
    healthy("flask", "/quick,3,0.05", f"{THREADS} flask"),
    healthy("gevent", "/quick,3,0.05", f"{THREADS} greenlets"),
    healthy("asyncio-idle-workers", "/quick,3,0.05", f"{TASKS} streams"),
    healthy("aiohttp", "/quick,5,0.02", f"{TASKS} aiohttp"),
    healthy("go-quick-peer", "/quick,5,0.02", "./app-go"),
    healthy("go-long-polls", "/updates,20,0", "./app-go"),
    healthy("rust-shared-receiver", "/quick,3,0.05", "./app-rs"),
    healthy("c-subscription", "/quick,3,0.05", "./app-c"),
    healthy("node-quick-peer", "/quick,5,0.02", "node --inspect-port=0 app.js", *ATTACH),
    healthy("java-quick-peer", "/quick,2,0.1", "java Shop", *ATTACH),
    *real_bugs(),
]


def grade(case: Case, finding: Any) -> str:
    if case.symptom == "none":
        return "right" if finding["symptom"] == "none" else "false alarm"
    blamed = (finding["culprit"] or {}).get("func", "")
    is_same = finding["symptom"] == case.symptom
    if is_same and re.search(case.culprit, blamed):
        cause = finding.get("cause") or {}
        has_cause = re.search(case.cause, cause.get("func", "")) and case.package.endswith(cause.get("version") or "?")
        return "right" if has_cause or not case.cause else "no cause"
    return "missed" if finding["confidence"] == "low" or (is_same and not blamed) else "wrong"


def keep(case: Case, folder: Path, report: Any) -> None:
    """Stores the run's recording for the tests of the rules, less what tells of this machine."""
    text = (Path(report["stash"]["local_path"]) / "recording.json").read_text()
    text = text.replace(str(folder.parent), "/srv").replace(f'"{socket.gethostname()}"', '"web-1"')
    text = re.sub(r'"/[^"]*?/((?:lib/python|bin/|lib/libpython)[^"]*")', r'"/usr/\1', text).replace(str(Path.home()), "/opt")
    (ROOT / f"fixtures/windows/{case.name}.json.gz").write_bytes(gzip.compress(text.encode(), mtime=0))


def run(case: Case, folder: Path, should_keep: bool) -> tuple[str, float]:
    with running(folder, case.start) as process:
        assert process.stdout and process.stdout.readline(), f"{case.name} did not start"
        time.sleep(WARM_UP)
        report = investigate(process.pid, folder.parent / str(process.pid), *case.flags)
    verdict = grade(case, report["finding"])
    if verdict != "right":
        print(f"  {verdict}, {case.name}: {report['finding']['summary']} ({report['finding'].get('cause')})", flush=True)
    elif should_keep:
        keep(case, folder, report)
    return verdict, report["window"]["seconds"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="?", default="", help="a regular expression for their names")
    parser.add_argument("--rounds", type=int, default=10, help="runs of each case, quiet and again under load")
    parser.add_argument("--at-once", type=int, default=1, help="how many runs of a case overlap")
    parser.add_argument("--keep", action="store_true", help="rewrite fixtures/windows from quiet runs")
    parser.add_argument("--alone", action="store_true", help="leave out the runs under load")
    options = parser.parse_args()
    total: Counter[str] = Counter()
    folders: dict[str, Path] = {}
    with ExitStack() as programs:
        for case in (case for case in CASES if re.search(options.cases, case.name)):
            if case.program not in folders:
                build = BUILDS.get(case.program.split("-")[-1], "true")
                folders[case.program] = programs.enter_context(built(case.program, build))
            folder = folders[case.program]
            if case.package:
                install(case.package, folder)
            for state, spinners in [("quiet", 0)] if options.keep or options.alone else [("quiet", 0), ("loaded", 2)]:
                with ExitStack() as load, ThreadPoolExecutor(options.at_once) as pool:
                    for _ in range(spinners):
                        load.enter_context(running(folder, "sh -c 'while :; do :; done'"))
                    started = [pool.submit(run, case, folder, options.keep) for _ in range(options.rounds)]
                    results = [one.result() for one in started]
                verdicts = Counter(verdict for verdict, _ in results)
                total += verdicts
                seconds = statistics.median(seconds for _, seconds in results)
                print(f"{case.name:30} {state:6} {seconds:5.1f} s  {dict(verdicts)}", flush=True)
    print({verdict: total[verdict] for verdict in ("right", "no cause", "missed", "wrong", "false alarm")})


if __name__ == "__main__":
    main()
