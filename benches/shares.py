"""How far the shares of a slow request's time are from those that the program measured itself."""

import json
import time
from typing import Any

from rig import built, investigate, running

BUILD = "gcc -O1 -g -w -o timed-c timed/c/timed.c && go build -o timed-go ./timed"
PROGRAMS = {"C": "./timed-c", "Go": "./timed-go", "Python": "python3 timed/timed.py"}
RUNS = 5


def reported(finding: Any) -> dict[str, float]:
    """Each part's share, in percent. The two that ask the peer divide its share between them."""
    shares = {share["what"]: share["weight"] for share in finding["time"]}
    at_peer = shares[finding["waits_for"]["peer"]] / 100
    parts = {one["func"].split(".")[-1]: one["weight"] * at_peer for one in [finding["culprit"], *finding["suspects"]]}
    return parts | {"back_off": shares.get("the end of a sleep", 0), "compute": shares["running"]}


def main() -> None:
    with built("waits-mix", BUILD) as folder:
        for name, start in PROGRAMS.items():
            errors = []
            for _ in range(RUNS):
                with running(folder, f"python3 rig.py 0.25 /,1,0 -- {start}") as process:
                    time.sleep(3)
                    parts = reported(investigate(process.pid, folder.parent, "--no-save")["finding"])
                    assert process.stdout
                    lines = process.stdout.peek().splitlines()  # type: ignore[attr-defined]
                spent: dict[str, float] = json.loads([line for line in lines if line.endswith(b"}")][-1])
                truth = {part: 100 * seconds / sum(spent.values()) for part, seconds in spent.items()}
                errors.append(max(abs(parts.get(part, 0) - share) for part, share in truth.items()))
            print(f"{name:7} the worst share of each run is off by {', '.join(f'{error:.1f}' for error in errors)} points")


if __name__ == "__main__":
    main()
