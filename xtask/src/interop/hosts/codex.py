"""Codex CLI. Its default model runs every tool from a script."""

import json
import subprocess
from pathlib import Path

from box import SSN, Box
from model import Call

import common

CONFIG = """model_provider = "mock"
check_for_update_on_startup = false
analytics.enabled = false
features.daemon_auto_start = false
features.daemon_updates = false
features.plugins = false
model_providers.mock = { name = "mock", env_key = "OPENAI_API_KEY", wire_api = "responses" }
"""


def script(tool: str, args: object) -> Call:
    patient = '// @exec: {"yield_time_ms": 120000}'
    return Call("exec", f"{patient}\ntext(await tools.{tool}({json.dumps(args)}))")


class Codex(Box):
    name, settings_file = "codex", ".codex/hooks.json"

    def command(self, model_url: str, interactive: bool) -> list[str]:
        return [
            "env",
            "OPENAI_API_KEY=dummy",
            str(self.packages / ".bin/codex"),
            "exec",
            "-s",
            "danger-full-access",
            "-c",
            f'model_providers.mock.base_url="{model_url}/v1"',
        ]

    def shell(self, command: str) -> Call:
        return script("exec_command", {"cmd": command})

    def write(self, path: Path, text: str) -> Call:
        return script("apply_patch", f"*** Begin Patch\n*** Add File: {path}\n+{text}*** End Patch")

    def mcp(self, tool: str, **args: str) -> Call:
        return script(f"mcp__crm__{tool}", args)

    def install(self, *flags: str) -> None:
        super().install(*flags)
        self.trust()

    def configure(self, more: str = "") -> Path:
        server = {**self.crm, "required": True, "startup_timeout_sec": 120, "default_tools_approval_mode": "approve"}
        lines = [f"mcp_servers.crm.{name} = {json.dumps(value)}\n" for name, value in server.items()]
        lines.append(f'projects."{self.repo}".trust_level = "trusted"\n')
        return self.save(self.home / ".codex/config.toml", CONFIG + "".join(lines) + more)

    def trust(self) -> None:
        """Does what /hooks does, with the keys and hashes that Codex itself reports."""
        self.configure()
        requests = [
            {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "check", "version": "1"}}},
            {"id": 2, "method": "hooks/list", "params": {"cwds": [str(self.repo)]}},
        ]
        with subprocess.Popen(
            [self.packages / ".bin/codex", "app-server"],
            cwd=self.repo,
            env=self.env,
            text=True,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        ) as server:
            print(*map(json.dumps, requests), sep="\n", file=server.stdin, flush=True)
            listing = next(reply for reply in map(json.loads, server.stdout or []) if reply.get("id") == 2)
            server.communicate()
        self.configure(
            "".join(
                f'[hooks.state."{hook["key"]}"]\ntrusted_hash = "{hook["currentHash"]}"\n'
                for hook in listing["result"]["data"][0]["hooks"]
            )
        )

    def check_own_cases(self) -> None:
        self.scripts()
        config = self.home / ".codex/config.toml"
        with self.changed(config, lambda text: text.split("[hooks.state")[0]):
            self.expect_unguarded("you have not trusted it")
        with self.changed(self.settings, lambda text: text.replace('"timeout": 30', '"timeout": 31')):
            self.expect_unguarded("has changed since")
        with self.changed(config, lambda text: text.replace("trusted_hash", "enabled = false\ntrusted_hash")):
            self.expect_unguarded("turned it off")
        with self.changed(config, lambda text: f"features.hooks = false\n{text}"):
            self.expect_unguarded("features.hooks")
        with self.changed(self.settings, lambda text: f"\ufeff{text}"):
            self.expect_unguarded("a byte order mark")
        with self.changed(self.settings, lambda text: '{"$schema": "",' + text[1:]):
            self.expect_unguarded("a member it does not know")
        with self.changed(self.settings, common.with_old_command), self.changed(config, str):
            self.trust()
            common.old_command(self)

    def scripts(self) -> None:
        read, then = "await tools.exec_command({cmd: 'cat customer.txt'})", "text('went' + ' on')"
        with self.session() as session:
            heard = session.call(self.mcp("note", text=f"SSN {SSN}"))
            self.expect(
                "a call is not masked but blocked",
                "mask-ssn" in heard and not (self.folder / "note.txt").exists(),
                heard,
            )
            heard = session.call(Call("exec", f"{read}; {then}"))
            self.expect(
                "a masked result ends a script, and says so",
                "unless you catch" in heard and "went on" not in heard,
                heard,
            )
            heard = session.call(Call("exec", f"try {{ {read} }} catch (masked) {{ text(String(masked)) }}; {then}"))
            self.expect(
                "a script that catches it goes on", "<SSN>" in heard and "went on" in heard and SSN not in heard, heard
            )

            self.expect_doctor("warn", "still running")
            slow = script("exec_command", {"cmd": "cat customer.txt; sleep 30", "yield_time_ms": 4000})
            for what, call in ("early output", slow), ("an MCP error", self.mcp("failing")):
                heard = session.call(call)
                self.expect(f"  and {what} is indeed not masked", SSN in heard, heard)
