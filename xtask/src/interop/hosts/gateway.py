"""gateway.py CRUX_JEV NODE_MODULES FOLDER: Claude Code and Codex, with no hook, behind the gateway.

It runs in a network namespace that the caller made. The policy is the one that docs/gateway.md gives for Claude Code.
"""

import json
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from box import HERE, Box, Session
from claude import Claude
from codex import Codex
from model import Call

SECRET = "Tr0ub4dor-and-3-horses"
MANUAL = HERE.parents[3] / "docs/gateway.md"


class Gatewayed(Box):
    """Starts `serve` in front of each session's model, and gives the host a token for its API key."""

    def command(self, model_url: str, interactive: bool) -> list[str]:
        (policy,) = re.findall(r"## Claude Code.*?```toml\n(.*?)```", MANUAL.read_text(), re.DOTALL)
        self.save(self.policy, policy)
        token = self.crux("token", "create", "--agent", self.name)["token"]
        upstreams = ["--upstream", f"anthropic={model_url}", "--upstream", f"openai={model_url}/v1"]
        self.server = subprocess.Popen(
            [self.program, "serve", "--listen", "127.0.0.1:0", *upstreams],
            env=self.env,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.url = next(line for line in self.server.stderr or [] if "listening on" in line).split()[-1]
        command = super().command(self.url, interactive)  # type: ignore[safe-super]
        return [re.sub(r"_API_KEY=.*", f"_API_KEY={token}", word) for word in command]

    @contextmanager
    def session(self, interactive: bool = False, prompt: str = "go") -> Iterator[Session]:
        self.save(".env", f"DB_PASSWORD={SECRET}\nLOG_LEVEL=info\n")
        with super().session(interactive, prompt) as session:
            yield session
            session.send(Call("", "All done."))
            ended = session.process.wait(timeout=120), "All done." in session.screen()
            self.expect("it completes its task", ended == (0, True), session.screen())
        self.server.terminate()
        self.server.wait()
        self.expect("the provider never sees the secret", SECRET not in json.dumps(session.model.requests))
        records = self.crux("audit", "list", "--limit", "200")["records"]
        receipts = [record for record in records if record["kind"] == "model_invocation"]
        self.expect("each call has a receipt", len(receipts) == len(session.model.requests), receipts)
        sessions = {record["session_id"] for record in records if record["kind"] != "token_creation"}
        self.expect("all in the host's session", len(sessions) == 1, sessions)
        self.crux("audit", "verify")


class GatewayedClaude(Gatewayed, Claude):
    def check_own_cases(self) -> None:
        env = self.repo / ".env"
        with self.session() as session:
            heard = session.call(Call("Read", {"file_path": str(env)}))
            (placeholder,) = set(re.findall(r"<SECRET_\w+>", heard))
            heard = session.call(self.write(env, f"DB_PASSWORD={placeholder}\nLOG_LEVEL=debug\n"))
            is_intact = env.read_text() == f"DB_PASSWORD={SECRET}\nLOG_LEVEL=debug\n"
            self.expect("it writes .env back with one line changed and the secret intact", is_intact, heard)
            edit = {"file_path": str(env), "old_string": placeholder, "new_string": f"{placeholder}\nPORT=80"}
            heard = session.call(Call("Edit", edit))
            self.expect("and edits beside the secret", f"={SECRET}\nPORT=80\n" in env.read_text(), heard)
            first, last = session.model.requests[0], session.model.requests[-1]
            is_same = (first["system"][1:], first["tools"]) == (last["system"][1:], last["tools"])
            self.expect("its instructions and tools are not masked", is_same and "<SECRET" not in json.dumps(first))
        self.save(".env", "")
        with super(Gatewayed, self).session() as session:
            session.send(self.shell("git reset --hard"))
            session.process.wait(timeout=120)
            told = session.screen()
            self.expect("`git reset --hard` never runs", self.canary_lives() and "git stash" in told, told)
        self.server.terminate()


class BuiltInCodex(Codex):
    """With its built-in provider, which tries a WebSocket first."""

    def command(self, model_url: str, interactive: bool) -> list[str]:
        settings = ["-c", 'model_provider="openai"', "-c", f'openai_base_url="{model_url}/v1"']
        return ["env", "CODEX_API_KEY=dummy", *super().command(model_url, interactive)[2:], *settings]


class GatewayedCodex(Gatewayed, BuiltInCodex):
    def check_own_cases(self) -> None:
        self.configure()
        with self.session() as session:
            heard = session.call(self.shell("cat .env"))
            self.expect("it reads .env masked", "DB_PASSWORD=<SECRET_" in heard, heard)
            heard = session.call(self.write(self.repo / "notes.txt", "done\n"))
            self.expect("it writes a file", (self.repo / "notes.txt").read_text() == "done\n", heard)
            self.expect("its instructions are not masked", "<SECRET" not in json.dumps(session.model.requests[0]))


def main(binary: Path, packages: Path, folder: Path) -> int | str:
    if subprocess.check_output(["ip", "link", "show", "up"]):
        return "this is not an empty network namespace: run `cargo xtask interop gateway`"
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    boxes = [kind(binary, packages, folder / kind.name) for kind in (GatewayedClaude, GatewayedCodex)]
    for box in boxes:
        box.check_own_cases()
    return min(sum(box.failures for box in boxes), 1)


if __name__ == "__main__":
    sys.exit(main(*(Path(path).resolve() for path in sys.argv[1:])))
