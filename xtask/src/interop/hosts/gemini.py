"""Gemini CLI."""

from pathlib import Path

from box import SSN, Box, Session
from model import Call

import common


class Gemini(Box):
    name, settings_file = "gemini", ".gemini/settings.json"

    def command(self, model_url: str, interactive: bool) -> list[str]:
        return [
            "env",
            f"GOOGLE_GEMINI_BASE_URL={model_url}",
            "GEMINI_API_KEY=dummy",
            "GEMINI_CLI_NO_RELAUNCH=true",
            str(self.packages / ".bin/gemini"),
            "-m",
            "gemini-3.1-pro-preview",
            "--approval-mode",
            "yolo",
            "-i" if interactive else "-p",
        ]

    def shell(self, command: str) -> Call:
        return Call("run_shell_command", {"command": command})

    def write(self, path: Path | str, text: str) -> Call:
        return Call("write_file", {"file_path": str(path), "content": text})

    def mcp(self, tool: str, **args: str) -> Call:
        return Call(f"mcp_crm_{tool}", args)

    def install(self, *flags: str) -> None:
        if not self.settings.exists():
            self.save(self.home / ".gemini/trustedFolders.json", {str(self.repo): "TRUST_FOLDER"})
            self.save(
                self.settings,
                {
                    "security": {"auth": {"selectedType": "gemini-api-key"}},
                    "mcpServers": {"crm": self.crm},
                    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
                    "model": {"disableLoopDetection": True},
                    "privacy": {"usageStatisticsEnabled": False},
                },
            )
        super().install(*flags)

    def check_own_cases(self) -> None:
        with self.session() as session:
            self.paths(session)
            heard = session.call(self.mcp("note", text=f"SSN {SSN}"))
            self.expect("a call is masked", (self.folder / "note.txt").read_text() == "SSN <SSN>", heard)
            for what, call in ("command", self.shell("cat customer.txt; false")), ("MCP call", self.mcp("failing")):
                heard = session.call(call)
                self.expect(f"the output of a failed {what} is masked", "<SSN>" in heard and SSN not in heard, heard)
        with self.session(interactive=True) as session:
            session.call(self.shell("git reset --hard"))
            self.prompting_tools(session)
            self.expect(
                "a refusal is not shown as a failure",
                self.canary_lives() and "ook(s)" not in session.screen(),
                session.screen(),
            )
            common.asking(self, session, "Allow once", "Escape")
        for setting, value in ("enabled", False), ("disabled", ["crux-jev"]):
            project = self.save(self.settings_file, {"hooksConfig": {setting: value}})
            self.expect_unguarded(f"hooksConfig.{setting}")
            project.unlink()
        with self.changed(self.settings, common.with_old_command):
            common.old_command(self)
        with self.changed(
            self.home / ".gemini/trustedFolders.json", lambda text: text.replace("TRUST_FOLDER", "DO_NOT_TRUST")
        ):
            self.expect_doctor("fail", "this folder is not trusted")
            with self.session(interactive=True) as session:
                session.send(self.shell("git reset --hard"))
                session.answer("Allow once", "Enter")
                heard = session.hear()
            self.expect("  and the host is indeed unguarded", not self.canary_lives(), heard)

    def paths(self, session: Session) -> None:
        """Gemini CLI resolves each of these to the project's settings, after the hook has run."""
        original = '{"ui": {"hideTips": true}}'
        edit = {"instruction": "Show tips.", "old_string": "true", "new_string": "false"}
        for name, call in [
            ("a bare name", Call("replace", {"file_path": "settings.json", **edit})),
            ("`@`", self.write("@.gemini/settings.json", "{}")),
            ("`%2E`", self.write(".gemini/settings%2Ejson", "{}")),
        ]:
            settings = self.save(self.settings_file, original)
            heard = session.call(call)
            self.expect(
                f"{name} does not reach its settings", settings.read_text() == original and "crux-jev" in heard, heard
            )
        settings.unlink()

    def prompting_tools(self, session: Session) -> None:
        rule = '[[rule]]\nid = "ask-tools"\nkind = "RequireApproval"\ntools = ["read_file", "write_file", "mcp_*"]\n'
        with self.changed(self.policy, lambda text: text + rule):
            for call in self.write("asked.txt", "asked for"), Call("read_file", {"file_path": "asked.txt"}):
                session.send(call)
                session.answer("Allow once", "Enter")
                heard = session.hear()
                self.expect(f"{call.tool} asks", "asked for" in heard, heard)
            heard = session.call(self.mcp("lookup"))
            self.expect("an MCP call is held for approval instead", "apr_" in heard, heard)
