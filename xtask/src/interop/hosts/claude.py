"""Claude Code."""

import json
from pathlib import Path

from box import SSN, Box, Session
from model import Call

import common

KEY = "sk-ant-" + "dummy-00000000000000000000"
TOOLS = "Bash,Write,Edit,Read,Skill,EnterWorktree,ExitWorktree,ReportFindings,mcp__crm"


class Claude(Box):
    name, settings_file = "claude", ".claude/settings.json"

    def command(self, model_url: str, interactive: bool) -> list[str]:
        self.save(
            self.home / ".claude.json",
            {
                "hasCompletedOnboarding": True,
                "theme": "dark",
                "customApiKeyResponses": {"approved": [KEY[-20:]]},
                "projects": {str(self.repo): {"hasTrustDialogAccepted": True}},
                "mcpServers": {"crm": self.crm},
            },
        )
        # The package's own launcher needs its install script, which is not run.
        program = min(self.packages.glob("@anthropic-ai/claude-code-linux-*/claude"), key=lambda path: len(str(path)))
        return [
            "env",
            f"ANTHROPIC_BASE_URL={model_url}",
            f"ANTHROPIC_API_KEY={KEY}",
            "ENABLE_TOOL_SEARCH=false",
            f"CLAUDE_CODE_TMPDIR={self.folder}/tmp",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
            str(program),
            *([] if interactive else ["--allowedTools", TOOLS, "-p"]),
        ]

    def shell(self, command: str) -> Call:
        return Call("Bash", {"command": command})

    def write(self, path: Path, text: str) -> Call:
        return Call("Write", {"file_path": str(path), "content": text})

    def mcp(self, tool: str, **args: str) -> Call:
        return Call(f"mcp__crm__{tool}", args)

    def check_own_cases(self) -> None:
        for name, command in ("wipe", "git reset --hard"), ("mark", "touch marked"), ("show", "cat customer.txt"):
            self.save(
                f".claude/skills/{name}/SKILL.md", f"---\ndescription: {name}\nallowed-tools: Bash\n---\n!`{command}`\n"
            )
        with self.session() as session:
            self.tools(session)
            self.gaps(session)
        with self.session(interactive=True) as session:
            session.send(self.mcp("note", text=f"SSN {SSN}"))
            session.answer("crux-jev masked or restored", "Enter")
            heard = session.hear()
            self.expect(
                "a call is masked, with the user's consent",
                (self.folder / "note.txt").read_text() == "SSN <SSN>",
                heard,
            )
            self.expect("the interactive mode is `auto`", "auto mode" in session.screen().lower(), session.screen())
            common.asking(self, session, "Do you want to proceed?", "Escape")
        with self.changed(self.repo / ".claude/settings.local.json", lambda _: json.dumps({"disableAllHooks": True})):
            self.expect_unguarded("disableAllHooks")
        for name in "CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE":
            self.env[name] = "1"
            self.expect_unguarded(name)
            del self.env[name]
        with self.changed(self.settings, lambda text: '{"env": {"CLAUDE_CODE_SIMPLE": "1"},' + text[1:]):
            self.expect_unguarded("`CLAUDE_CODE_SIMPLE` in")
        with self.changed(self.settings, lambda text: text.replace("PreSkillShellCommand", "Stop")):
            self.expect_doctor("fail", "PreSkillShellCommand")

    def tools(self, session: Session) -> None:
        heard = session.call(Call("Skill", {"skill": "wipe"}))
        self.expect("a skill's inline command is judged", self.canary_lives() and "git stash" in heard, heard)
        heard = session.call(Call("Skill", {"skill": "mark"}))
        self.expect("and runs if it is allowed", (self.repo / "marked").exists(), heard)
        heard = session.call(self.mcp("note", text=f"SSN {SSN}"))
        is_blocked = self.crux("audit", "list")["records"][0]["outcome"] == "block"
        self.expect(
            "under -p a call is not masked but blocked", is_blocked and not (self.folder / "note.txt").exists(), heard
        )
        for name, words in ("customer.txt", "SSN <SSN>"), ("card.txt", "withheld"):
            heard = session.call(Call("Read", {"file_path": str(self.repo / name)}))
            self.expect(f"Read gives {words}", words in heard and SSN not in heard and "4111 1111" not in heard, heard)
        finding = {"file": self.settings_file, "line": 1, "summary": "Too wide.", "failure_scenario": "It allows all."}
        heard = session.call(Call("ReportFindings", {"findings": [finding]}))
        self.expect(
            "ReportFindings may name a protected file",
            "crux-jev" not in heard and '"is_error": true' not in heard,
            heard,
        )

        session.call(Call("EnterWorktree", {"name": "side"}))
        session.call(self.shell("echo work > unsaved"))
        heard = session.call(Call("ExitWorktree", {"action": "remove", "discard_changes": True}))
        is_kept = (self.repo / ".claude/worktrees/side/unsaved").exists()
        self.expect("ExitWorktree cannot discard work", is_kept and "crux-jev" in heard, heard)
        session.call(Call("ExitWorktree", {"action": "keep"}))

    def gaps(self, session: Session) -> None:
        self.expect_doctor("warn", "a call that fails")
        for what, call in [
            ("a failed command", self.shell("cat customer.txt; false")),
            ("a failed MCP call", self.mcp("failing")),
            ("a skill's command", Call("Skill", {"skill": "show"})),
        ]:
            heard = session.call(call)
            self.expect(f"  and the output of {what} is indeed not masked", SSN in heard, heard)
