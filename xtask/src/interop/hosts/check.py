"""check.py HOST CRUX_JEV NODE_MODULES FOLDER: checks one host, in a network namespace that the caller made."""

import subprocess
import sys
from pathlib import Path

from box import Box
from claude import Claude
from codex import Codex
from gemini import Gemini

import common

BOXES: dict[str, type[Box]] = {"claude": Claude, "codex": Codex, "gemini": Gemini}


def main(host: str, *paths: str) -> int | str:
    if subprocess.check_output(["ip", "link", "show", "up"]):
        return "this is not an empty network namespace: run `cargo xtask interop hosts`"
    for folder in "/etc/claude-code", "/etc/codex", "/etc/gemini-cli":
        if Path(folder).exists():
            return f"the hosts would use this machine's settings in {folder}: run this step on another machine"
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    box = BOXES[host](*(Path(path).resolve() for path in paths))
    common.check(box)
    box.check_own_cases()
    common.server(box)
    box.crux("audit", "verify")
    return min(box.failures, 1)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
