"""Checks what tests/vm/init printed on the virtual machine's console."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

PROGRAMS = Path(__file__).parents[2] / "fixtures/programs"
Report = dict[str, Any]


def blames(report: Report, symptom: str, program: str) -> bool:
    """Whether it has the symptom, at a line that is marked as a culprit of the function that it names."""
    finding = report["finding"]
    culprit = finding["culprit"]
    lines = (PROGRAMS / program / Path(culprit["file"]).name).read_text().splitlines()
    mark = "CULPRIT " + culprit["func"].split(".")[-1]
    return finding["symptom"] == symptom and mark in lines[culprit["line"] - 1]


def admits_what_yama_hides(report: Report) -> bool:
    finding = report["finding"]
    is_honest = finding["symptom"] != "none" or finding["confidence"] == "low"
    return is_honest and "ptrace_scope" in str(finding["unseen"]) and "--attach" not in str(finding["next_actions"])


CHECKS: dict[str, Callable[[Report], bool]] = {
    "c-cpu": lambda it: blames(it, "cpu", "indexer-c") and it["process"]["unit"] == "indexer.service",
    "top": lambda it: (it["services"][0]["unit"], it["services"][0]["symptom"]) == ("indexer.service", "cpu"),
    "go-cpu": lambda it: blames(it, "cpu", "gateway-go") and it["process"]["container"] == "4f66ad9a0b2e",
    "c-deadlock": lambda it: blames(it, "blocked", "indexer-c"),
    "go-goroutines": lambda it: blames(it, "tasks", "gateway-go"),
    "c-leak": lambda it: blames(it, "memory", "indexer-c"),
    "c-descriptors": lambda it: it["finding"]["symptom"] == "descriptors",
    "throttled": lambda it: blames(it, "cpu", "indexer-c") and "throttl" in str(it["finding"]["evidence"]),
    "oom": lambda it: (it["alert"]["rule"], it["finding"]["confidence"]) == ("oom_kill", "high"),
    "yama": admits_what_yama_hides,
}


def main() -> int:
    lines = Path(sys.argv[1]).read_text(errors="replace").splitlines()
    results = {words[1]: words[-1] for line in lines if (words := line.split(" ", 2))[0] == "@result"}
    failures = 0
    for name, check in CHECKS.items():
        said = results.get(name, "no result")
        try:
            report = json.loads(said)
            passed, said = check(report), report.get("finding", {}).get("summary", "")
        except (ValueError, LookupError, TypeError):
            passed = False
        failures += not passed
        print(f"{'ok' if passed else 'FAILED':6} {name:14} {said[:400]}")
    return min(failures, 1)


if __name__ == "__main__":
    sys.exit(main())
