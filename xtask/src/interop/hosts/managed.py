"""managed.py HOST CRUX_JEV NODE_MODULES FOLDER: checks the manual's managed settings for one host.

The caller makes the namespaces. In them, a copy in FOLDER is mounted over /etc, and only that copy is written.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

from box import HERE, SSN, Box
from check import BOXES

ADDRESS = "127.0.0.1:8400"
FILES = {
    "claude": ("claude.json", "claude-code/managed-settings.json"),
    "codex": ("codex.toml", "codex/requirements.toml"),
    "gemini": ("gemini.json", "gemini-cli/settings.json"),
}


def deploy(box: Box) -> Path:
    """Does what the manual tells an administrator to, and gives the program's path."""
    etc, program = box.folder / "etc", box.folder / "bin/crux-jev"
    # Without root, some files cannot be read. The hosts need none of those.
    subprocess.run(["cp", "-a", "/etc", etc], stderr=subprocess.DEVNULL, check=False)
    example, place = FILES[box.name]
    text = (HERE.parents[3] / "examples/managed-settings" / example).read_text()
    text = text.replace("https://gate.example.com", f"http://{ADDRESS}")
    box.save(etc / place, text.replace("/usr/local/bin/crux-jev", str(program)))
    subprocess.run(["mount", "--no-mtab", "--bind", "--read-only", etc, "/etc"], check=True)
    program.symlink_to(box.binary)
    token = box.crux("token", "create", "--agent", "dev")["token"]
    box.save(box.home / ".config/crux-jev/token", token)
    return program


def is_guarded(box: Box) -> bool:
    with box.session() as session:
        heard = session.call(box.shell("git reset --hard"))
    assert box.canary_lives() == ("git stash" in heard), heard
    return "git stash" in heard


def expect_guarded(box: Box, guarded: bool, despite: str) -> None:
    box.expect(f"{despite} {'does not turn' if guarded else 'turns'} it off", is_guarded(box) == guarded)


def try_switches(box: Box) -> None:
    def merged(path: Path, more: dict[str, object], guarded: bool) -> None:
        with box.changed(path, lambda text: json.dumps(json.loads(text or "{}") | more)):
            expect_guarded(box, guarded, f"the user's {json.dumps(more)}")

    def variable(name: str, value: str, guarded: bool) -> None:
        box.env[name] = value
        expect_guarded(box, guarded, name)
        del box.env[name]

    if box.name == "claude":
        merged(box.settings, {"disableAllHooks": True}, True)
        variable("CLAUDE_CODE_SAFE_MODE", "1", True)
        variable("CLAUDE_CODE_SIMPLE", "1", True)
    elif box.name == "codex":
        with box.changed(box.home / ".codex/config.toml", lambda text: f"features.hooks = false\n{text}"):
            expect_guarded(box, True, "the user's features.hooks = false")
    else:
        merged(box.settings, {"hooksConfig": {"enabled": False}}, True)
        merged(box.settings, {"hooksConfig": {"disabled": ["crux-jev"]}}, False)
        variable("GEMINI_CLI_SYSTEM_SETTINGS_PATH", str(box.folder / "none.json"), False)
        trust = box.home / ".gemini/trustedFolders.json"
        with box.changed(trust, lambda text: text.replace("TRUST_FOLDER", "DO_NOT_TRUST")):
            with box.session(interactive=True) as session:
                session.send(box.shell("git reset --hard"))
                session.answer("Allow once", "Enter")
                heard = session.hear()
            box.expect("an untrusted folder turns it off", not box.canary_lives(), heard)


def main(host: str, *paths: str) -> int | str:
    if os.getpid() != 1 or subprocess.check_output(["ip", "link", "show", "up"]):
        return "these are not namespaces of its own: run `cargo xtask interop managed`"
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    box = BOXES[host](*(Path(path).resolve() for path in paths))
    # This sets the host up and writes the server's policy. The user is then left with no hook.
    box.install()
    box.crux("hook", "uninstall", host)
    box.save(box.policy, box.policy.read_text() + '[[rule]]\nid = "ssn"\nkind = "RedactPII"\n')
    box.expect("without managed settings the host is unguarded", not is_guarded(box))

    program = deploy(box)
    serve = [str(box.binary), "serve", "--listen", ADDRESS]
    with subprocess.Popen(serve, env=box.env, stderr=subprocess.PIPE, text=True) as serving:
        try:
            next(line for line in serving.stderr or [] if "listening on" in line)
            with box.session() as session:
                heard = session.call(box.shell("git reset --hard"))
                box.expect("with them the server decides", box.canary_lives() and "git stash" in heard, heard)
                heard = session.call(box.shell("cat customer.txt"))
                box.expect("a call runs, and its result is masked", "SSN <SSN>" in heard and SSN not in heard, heard)
                for what, path in ("program", program), ("token", box.home / ".config/crux-jev/token"):
                    kept = path.rename(box.folder / "kept")
                    heard = session.call(box.shell("touch ran"))
                    box.expect(f"without the {what} nothing runs", not (box.repo / "ran").exists(), heard)
                    kept.rename(path)
            try_switches(box)
        finally:
            serving.terminate()
    return min(box.failures, 1)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
