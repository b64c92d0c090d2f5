"""Builds and starts the programs of fixtures/programs, and runs a release build of monitor on them."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
MONITOR = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")) / "release/monitor"


@contextmanager
def built(program: str, build: str) -> Iterator[Path]:
    """A copy of a program, in a folder that goes afterwards."""
    with tempfile.TemporaryDirectory() as parent:
        folder = Path(shutil.copytree(ROOT / "fixtures/programs" / program, Path(parent) / program))
        subprocess.run(build, shell=True, cwd=folder, check=True)
        yield folder


@contextmanager
def running(folder: Path, command: str) -> Iterator["subprocess.Popen[bytes]"]:
    """It ends afterwards, with all that it started."""
    with subprocess.Popen(
        f"exec {command}",
        shell=True,
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def investigate(pid: int, home: Path, *flags: str) -> Any:
    """The report of one run that keeps its data in `home`."""
    places = {f"XDG_{what}_HOME": str(home) for what in ("DATA", "STATE", "CONFIG")}
    command = [str(MONITOR), "investigate", str(pid), "--json", *flags]
    return json.loads(subprocess.run(command, env=os.environ | places, stdout=subprocess.PIPE, check=False).stdout)
