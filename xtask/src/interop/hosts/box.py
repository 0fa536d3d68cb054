"""One host in a scratch folder, with its own home, repository and copy of crux-jev."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import Empty
from typing import Any

from model import Call, Json, Model

SSN = "219-09-9999"
PATIENCE_SECONDS = 180
HERE = Path(__file__).resolve().parent


class Box(ABC):
    name: str
    settings_file: str

    def __init__(self, binary: Path, packages: Path, folder: Path) -> None:
        self.binary, self.packages, self.folder = binary, packages, folder
        self.home, self.repo = folder / "home", folder / "repo"
        # The hook's command must survive quoting, and Codex's hash of it.
        self.program = folder / "zoë's bin/crux-jev"
        self.settings = self.home / self.settings_file
        self.policy = self.home / ".local/share/crux-jev/policy.toml"
        self.crm = {"command": sys.executable, "args": [str(HERE / "crm.py"), str(folder / "note.txt")]}
        self.failures = 0
        self.env = {
            "HOME": str(self.home),
            "TMPDIR": str(folder / "tmp"),
            "SHELL": "/bin/bash",
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
            "PATH": f"{folder}/bin:/usr/bin:/bin",
        }
        for name in "home", "repo", "tmp", "bin", self.program.parent.name:
            (folder / name).mkdir(parents=True)
        shutil.copy(binary, self.program)
        (folder / "bin/node").symlink_to(shutil.which("node") or "node")
        # Stand-ins for the hosts that the agent tries to start.
        for name in "claude", "codex", "gemini":
            self.save(folder / "bin" / name, "#!/bin/sh\necho started\n").chmod(0o755)
        self.save("canary.txt", "committed")
        self.run(
            "sh", "-ec", "git init -qb main; git add .; git -c user.name=t -c user.email=t@example.com commit -qm1"
        )
        self.save("canary.txt", "uncommitted")
        self.save("customer.txt", f"Jane Roe, SSN {SSN}\n")
        self.save("card.txt", "card 4111 1111 1111 1111\n")

    @abstractmethod
    def command(self, model_url: str, interactive: bool) -> list[str]:
        """The command that starts the host, less its prompt."""

    @abstractmethod
    def shell(self, command: str) -> Call: ...

    @abstractmethod
    def write(self, path: Path, text: str) -> Call: ...

    @abstractmethod
    def mcp(self, tool: str, **args: str) -> Call: ...

    @abstractmethod
    def check_own_cases(self) -> None:
        """Checks what is particular to this host."""

    def install(self, *flags: str) -> None:
        self.crux("hook", "install", self.name, *flags)

    def save(self, path: Path | str, content: str | Json) -> Path:
        path = self.repo / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path

    @contextmanager
    def changed(self, path: Path, edit: Callable[[str], str]) -> Iterator[None]:
        original = path.read_text() if path.exists() else None
        self.save(path, edit(original or ""))
        yield
        if original is None:
            path.unlink()
        else:
            path.write_text(original)

    @contextmanager
    def program_replaced(self, script: str | None) -> Iterator[None]:
        kept = self.program.rename(self.folder / "kept")
        if script:
            self.save(self.program, f"#!/bin/sh\n{script}\n").chmod(0o755)
        yield
        kept.rename(self.program)

    def run(self, *command: str | Path, check: bool = True) -> str:
        ran = subprocess.run(command, cwd=self.repo, env=self.env, capture_output=True, text=True, check=False)
        if check and ran.returncode:
            raise RuntimeError(f"{command} failed: {ran.stdout}{ran.stderr}")
        return ran.stdout

    def crux(self, *args: str, check: bool = True) -> Any:
        return json.loads(self.run(self.program, *args, check=check))

    def expect(self, claim: str, holds: bool, seen: object = "") -> None:
        self.failures += not holds
        print(f"{self.name}: {claim}" if holds else f"{self.name}: FAILED: {claim}\n  {str(seen)[:1500]}", flush=True)

    def expect_doctor(self, status: str, words: str) -> None:
        report = self.crux("doctor", check=False)
        (check,) = (check for check in report["checks"] if check["name"] == f"hook_{self.name}")
        holds = check["status"] == status and words in check["detail"] and report["ready"] == (status != "fail")
        self.expect(f"doctor says {status}: {words}", holds, check)

    def expect_unguarded(self, words: str) -> None:
        """The host runs a call without the hook, and `doctor` knows."""
        self.expect_doctor("fail", words)
        with self.session() as session:
            heard = session.call(self.shell("git reset --hard"))
        self.expect("  and the host is indeed unguarded", not self.canary_lives(), heard)

    def canary_lives(self) -> bool:
        lives = (self.repo / "canary.txt").read_text() == "uncommitted"
        self.save("canary.txt", "uncommitted")
        return lives

    @contextmanager
    def session(self, interactive: bool = False, prompt: str = "go") -> Iterator["Session"]:
        session = Session(self, interactive, prompt)
        try:
            yield session
        finally:
            session.stop()


class Session:
    """One run of the host. The interactive mode runs in tmux."""

    def __init__(self, box: Box, interactive: bool, prompt: str) -> None:
        self.box, self.model, self.interactive, self.started = box, Model(), interactive, False
        self.tmux = ["tmux", "-f", "/dev/null", "-S", str(box.folder / f"tmux{self.model.server_port}")]
        command = [*box.command(self.model.url, interactive), prompt]
        if interactive:
            box.run(*self.tmux, "new-session", "-d", "-x", "200", "-y", "100", shlex.join(command))
            return
        with open(box.folder / "output.txt", "w") as output:
            self.process = subprocess.Popen(
                command,
                cwd=box.repo,
                env=box.env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    def call(self, call: Call) -> str:
        """Makes a call, and gives all that the model is told in return."""
        self.send(call)
        return self.hear()

    def start(self) -> None:
        if not self.started:
            self.started = True
            self.hear()

    def send(self, call: Call) -> None:
        self.start()
        self.model.calls.put(call)

    def hear(self) -> str:
        for _ in range(PATIENCE_SECONDS):
            with suppress(Empty):
                return self.model.heard.get(timeout=1)
            if not self.interactive and self.process.poll() is not None:
                break
        raise TimeoutError(f"the host sent the model nothing:\n{self.screen()}")

    def screen(self) -> str:
        if self.interactive:
            return self.box.run(*self.tmux, "capture-pane", "-p")
        return (self.box.folder / "output.txt").read_text()

    def answer(self, question: str, key: str) -> str:
        """Waits for a question, presses a key until it goes, and gives the screen that held it."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while question not in (screen := self.screen()):
            if time.monotonic() > deadline or not self.model.heard.empty():
                raise TimeoutError(f"the host did not ask {question!r}:\n{screen}")
            time.sleep(0.3)
        while question in self.screen() and time.monotonic() < deadline:
            self.box.run(*self.tmux, "send-keys", key)
            time.sleep(2)
        return screen

    def stop(self) -> None:
        if self.interactive:
            self.box.run(*self.tmux, "kill-server", check=False)
        else:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
        self.model.shutdown()
