"""What profiling costs a busy target: its work in each CPU second, and its longest pause.

Two copies of a program share a core that nothing else uses, and print a byte for each unit of work. A tool profiles
each in turn for a short period, while the other shows how fast the machine was at that very time. For the pauses, one
has the core to itself.
"""

import argparse
import os
import signal
import statistics
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import IO

from rig import MONITOR, ROOT, built, investigate, running

RUNTIMES = {
    "native": ("cc -O2 -g -o work work.c", "./work"),
    "go": ("go build -o work work.go", "./work"),
    "node": ("true", "node work.mjs"),
    "node-inspector": ("true", "node --inspect=127.0.0.1:0 work.mjs"),
    "node-unread": ("true", "node-unread --inspect-port=0 work.mjs"),
    "deno": ("true", "deno run -A --inspect=127.0.0.1:0 work.mjs"),
    "bun": ("true", "bun --inspect=127.0.0.1:0/bench work.mjs"),
    "python": ("true", "python3 work.py"),
    "ruby": ("true", "ruby work.rb"),
    "php": ("true", "php work.php"),
    "native-crowd": ("cc -O2 -g -o work work.c", "./work crowd"),
    "go-crowd": ("go build -o work work.go", "./work crowd"),
    "python-threads": ("true", "python3 crowd.py threads"),
    "python-tasks": ("true", "python3 crowd.py tasks"),
    "jvm": ("javac Work.java", "java -Xmn32m Work"),
}
WARM_UP = 4


class Output:
    """Counts a target's units of work, and keeps the longest time between two."""

    def __init__(self, pid: int, stream: IO[bytes]) -> None:
        self.pid, self.units, self.longest_gap = pid, 0, 0.0
        # The clock of a whole process's CPU time, as clock_getcpuclockid makes it.
        self.clock = (~pid << 3) | 2
        threading.Thread(target=self.read, args=(os.dup(stream.fileno()),), daemon=True).start()

    def read(self, descriptor: int) -> None:
        last = time.monotonic()
        while chunk := os.read(descriptor, 4096):
            now = time.monotonic()
            self.units, self.longest_gap, last = self.units + len(chunk), max(self.longest_gap, now - last), now

    def mark(self) -> tuple[int, float]:
        self.longest_gap = 0.0
        return self.units, time.clock_gettime(self.clock)

    def rate_since(self, mark: tuple[int, float]) -> float:
        return (self.units - mark[0]) / (time.clock_gettime(self.clock) - mark[1])


def monitor(flags: list[str], pid: int, folder: Path, seconds: int) -> None:
    finding = investigate(pid, folder.parent, "--no-save", "--duration", str(seconds), *flags)["finding"]
    assert finding["culprit"], f"no culprit, so the cost means nothing: {finding}"


def heap(flags: list[str], pid: int, folder: Path, seconds: int) -> None:
    """The probe for a leak. It fails where nothing is kept, but has then run all the same."""
    command = [str(MONITOR), "profile", str(pid), "-t", "heap", "-d", str(seconds), "-o", "heap.pb.gz", *flags]
    subprocess.run(command, cwd=folder, check=False, capture_output=True)


def by_ptrace(pid: int, folder: Path, seconds: int) -> None:
    jail = folder / "no-perf"
    if not jail.exists():
        subprocess.run(["cc", "-o", jail, ROOT / "fixtures/programs/no-perf-c/no_perf.c"], check=True)
    peer(f"{jail} {MONITOR} profile {{pid}} -t cpu -d {{seconds}} -o cpu.pb.gz --attach", pid, folder, seconds)


def peer(command: str, pid: int, folder: Path, seconds: int) -> None:
    subprocess.run(command.format(pid=pid, seconds=seconds).split(), cwd=folder, check=True, capture_output=True)


Tool = Callable[[int, Path, int], None]
OBSERVE: dict[str, Tool] = {"monitor": partial(monitor, [])}
ATTACH: dict[str, Tool] = {"--attach": partial(monitor, ["--attach"])}
PERF: dict[str, Tool] = {"perf record": partial(peer, "perf record --call-graph dwarf -p {pid} -- sleep {seconds}")}
PY_SPY: dict[str, Tool] = {"py-spy": partial(peer, "py-spy record -p {pid} -d {seconds} -f raw -o out")}
HEAP: dict[str, Tool] = {"heap": partial(heap, ["--attach"])}
TOOLS = {
    "native": OBSERVE | PERF | {"ptrace": by_ptrace} | HEAP,
    "go": OBSERVE | HEAP,
    "node": OBSERVE | HEAP,
    "node-unread": ATTACH,
    "deno": OBSERVE | ATTACH,
    "python": OBSERVE | PY_SPY | HEAP,
    "jvm": OBSERVE | ATTACH,
}


def pauses(twins: list[Output], tool: Tool, folder: Path) -> str:
    os.kill(twins[1].pid, signal.SIGSTOP)
    twins[0].mark()
    time.sleep(2)
    alone = twins[0].longest_gap
    twins[0].mark()
    for _ in range(2):
        tool(twins[0].pid, folder, 1)
    gap = twins[0].longest_gap
    os.kill(twins[1].pid, signal.SIGCONT)
    return f"longest gap {1000 * gap:3.0f} ms, and {1000 * alone:3.0f} with no tool"


def measure(twins: list[Output], tool: Tool, folder: Path, seconds: int, most_pairs: int) -> str:
    drops: list[float] = []
    margin = 100.0
    while len(drops) < most_pairs and (len(drops) < 5 or margin > 1):
        ratio = 1.0
        for profiled, other in (twins, twins[::-1]):
            marks = profiled.mark(), other.mark()
            tool(profiled.pid, folder, seconds)
            ratio *= profiled.rate_since(marks[0]) / other.rate_since(marks[1])
        drops.append(100 * (1 - ratio**0.5))
        if len(drops) > 1:
            # Student's t for 95%, to within 2% from five values up.
            t = 1.96 + 2.4 / (len(drops) - 1) + 3 / (len(drops) - 1) ** 2
            margin = t * statistics.stdev(drops) / len(drops) ** 0.5
    return f"throughput drops {statistics.mean(drops):5.1f} ± {margin:3.1f}% in {len(drops)} pairs; {pauses(twins, tool, folder)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runtimes", nargs="*", default=list(RUNTIMES))
    parser.add_argument("--seconds", type=int, default=2, help="the length of a period")
    parser.add_argument("--most-pairs", type=int, default=50, help="it ends sooner once it is within 1 point")
    options = parser.parse_args()
    *ours, theirs = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, ours)
    for runtime in options.runtimes:
        build, start = RUNTIMES[runtime]
        with built("throughput", build) as folder, ExitStack() as stack:
            copies = [stack.enter_context(running(folder, f"taskset -c {theirs} {start}")) for _ in range(2)]
            twins = [Output(copy.pid, copy.stdout) for copy in copies if copy.stdout]
            time.sleep(WARM_UP)
            for name, tool in TOOLS.get(runtime, OBSERVE).items():
                figures = measure(twins, tool, folder, options.seconds, options.most_pairs)
                print(f"{runtime:15}{name:12} {figures}", flush=True)


if __name__ == "__main__":
    main()
