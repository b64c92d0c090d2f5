"""Runs the `console` blocks of the guide and the README against sick programs, and writes the output into them.

A comment before a block names the programs that run meanwhile, and may limit the lines that are kept:
`<!-- with: checkout, 12 lines -->`. Everything runs in namespaces of its own, with an empty home, so it needs root.
"""

import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

from rig import MONITOR, ROOT, running

SHOP = Path("/srv/shop")
CLIENT = "while :; do curl -s 127.0.0.1:8080/kettle >/dev/null; done"
PROGRAMS = {
    "checkout": ["python3 stock.py", "python3 checkout.py", *[f"sh -c 'echo ready; {CLIENT}'"] * 4],
    "invoices": ["python3 invoices.py"],
    "mailer": ["python3 mailer.py"],
    "mended": ["python3 mailer.py"],
    "ledger": ["./ledger"],
    "pod": [
        "unshare --uts --net --pid --fork sh -c 'hostname stock-7d9f; ip link set lo up; exec python3 stock.py'",
        f"sh -c 'echo ready; exec nsenter --net --target $(pgrep -xf python3.stock.py) sh -c \"{CLIENT.replace('8080', '9100')}\"'",
    ],
}
BLOCK = re.compile(r"(<!-- with: ([a-z ]*?)(?:, (\d+) lines)? -->\n```console\n)(.*?)(```)", re.DOTALL)
STYLE = re.compile(r"\x1b\[[0-9;?]*[a-zA-Z]")


def on_a_terminal(command: str) -> list[str]:
    """What is left on a terminal, without colours or progress."""
    script = ["script", "-qefc", f"stty cols 100 rows 50; {command}", "/dev/null"]
    shown = subprocess.run(script, cwd=SHOP, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, check=True).stdout
    return [STYLE.sub("", line.split("\r")[-1]).rstrip() for line in shown.decode().rstrip().split("\r\n")]


def rewrite(block: re.Match[str]) -> str:
    opening, names, most, body, closing = block.groups()
    if "mended" in names:
        mailer = SHOP / "mailer.py"
        mailer.write_text(re.sub(r"BLOCKED = \[(.*)\]", r"BLOCKED = {\1}", mailer.read_text()))
    lines: list[str] = []
    with ExitStack() as programs:
        for command in (command for name in names.split() for command in PROGRAMS[name]):
            output = programs.enter_context(running(SHOP, command)).stdout
            assert output and output.readline() == b"ready\n", command
        # A program that has only just started is still loading.
        time.sleep(3 if names else 0)
        for command in re.findall(r"^\$ (.*)", body, re.MULTILINE):
            output_lines = on_a_terminal(command)
            kept = output_lines[: int(most)] if most else output_lines
            lines += [f"$ {command}", *kept, *(["…"] if len(kept) < len(output_lines) else [])]
    return opening + "".join(f"{line}\n" for line in lines) + closing


def main() -> None:
    if os.getpid() != 1:
        namespaces = ["--pid", "--mount", "--net", "--uts", "--fork", "--kill-child", "--mount-proc"]
        os.execvp("unshare", ["unshare", *namespaces, sys.executable, "-B", __file__])
    subprocess.run("mount -t tmpfs none /srv && hostname web-1 && ip link set lo up", shell=True, check=True)
    Path("/srv/bin").mkdir()
    shutil.copy(MONITOR, "/srv/bin")
    for page in (ROOT / "docs/guide.md", ROOT / "README.md"):
        os.environ.clear()
        home = f"/srv/home-{page.stem}"
        os.environ.update(HOME=home, PATH="/srv/bin:/usr/bin:/bin:/usr/sbin", TERM="xterm", LANG="C.UTF-8")
        shutil.rmtree(SHOP, ignore_errors=True)
        shutil.copytree(ROOT / "fixtures/programs/guide", SHOP)
        git = "git -c user.name=maintainers -c user.email=shop@example.com"
        prepare = f"git init -q && git add . && {git} commit -qm 'Release 1.4' && cc -O1 -g -pthread -o ledger ledger.c"
        subprocess.run(prepare, shell=True, cwd=SHOP, check=True)
        page.write_text(BLOCK.sub(rewrite, page.read_text()))


if __name__ == "__main__":
    main()
