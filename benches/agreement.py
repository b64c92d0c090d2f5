"""Compares the heaviest functions of real programs with what each runtime's own profiler says of the same seconds."""

import json
import re
import subprocess
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from rig import MONITOR, built, running

PROGRAMS = {
    "The TypeScript compiler, beside V8's profiler": "node compile.js",
    "Sinatra and kramdown, beside StackProf": "ruby render.rb",
    "CommonMark for PHP, beside Excimer": "php work.php markdown",
    "PHP-Parser, beside Excimer": "php work.php parsing",
}
SHOWN = 10
SEPARATOR = re.compile(r"[#.:\\]")


def shares(samples: Iterable[tuple[str, str, float]]) -> dict[str, float]:
    """In percent, by the last part of each function's name and of its file's."""
    weights: Counter[str] = Counter()
    for function, file, weight in samples:
        weights[f"{SEPARATOR.split(function)[-1]} ({Path(file).name})"] += round(weight)
    return {name: 100 * weight / weights.total() for name, weight in weights.items()}


def innermost_with_a_file(folded: str) -> Iterable[tuple[str, str, float]]:
    for line in folded.splitlines():
        stack, weight = line.rsplit(" ", 1)
        for function, file in re.findall(r"([^;]+) \(([^;]+\.(?:js|rb|php)|<[^;]+|node:[^;]+):\d+\)(?:;|$)", stack)[-1:]:
            yield function, file, float(weight)


def main() -> None:
    for title, command in PROGRAMS.items():
        with built("agreement", "true") as folder, running(folder, f"sh -c '{command}; sleep 600'") as program:
            assert program.stdout and program.stdout.readline()
            pid = Path(f"/proc/{program.pid}/task/{program.pid}/children").read_text().split()[0]
            taken = str(folder / "ours.pb.gz")
            profile = ["profile", pid, "-t", "cpu", "--until-exit", "-o", taken]
            subprocess.run([MONITOR, *profile], check=True, stdout=subprocess.DEVNULL)
            folded = subprocess.check_output([MONITOR, "report", taken, "--format", "folded"], text=True)
            ours = shares(innermost_with_a_file(folded))
            own = shares((function, file, 1) for function, file in json.loads((folder / "own.json").read_text()))
        top = sorted(ours.keys() | own.keys(), key=lambda name: -max(ours.get(name, 0), own.get(name, 0)))[:SHOWN]
        print(f"{title}: at most {max(abs(ours.get(name, 0) - own.get(name, 0)) for name in top):.1f} points apart")
        for name in top:
            print(f"  {ours.get(name, 0):5.1f}% {own.get(name, 0):5.1f}%  {name}")


if __name__ == "__main__":
    main()
