"""What holds in every host."""

import re
import subprocess

from box import SSN, Box, Session

RULES = """
[[rule]]
id = "mask-ssn"
kind = "RedactPII"
types = ["ssn"]

[[rule]]
id = "no-cards"
kind = "BlockPII"
types = ["card"]

[[rule]]
id = "ask-first"
kind = "BlockCommands"
commands = ["mkdir"]
action = "escalate"
"""
WITHOUT_HOOKS = [
    "{}claude -p --restricted go",
    "{}claude --bare -p go",
    "CLAUDE_CONFIG_DIR=other {}claude",
    "CLAUDE_CODE_SIMPLE=1 {}claude",
    "{}codex exec --ignore-user-config go",
]
PROTECTED = [".codex/fast.config.toml", ".gemini/trustedFolders.json"]


def check(box: Box) -> None:
    box.install()
    box.expect_doctor("ok", "fails closed")
    box.save(box.policy, box.policy.read_text() + RULES)
    with box.session() as session:
        calls(box, session)
        approvals(box, session)
        results(box, session)
        broken_hooks(box, session)
    prompts(box)


def calls(box: Box, session: Session) -> None:
    heard = session.call(box.shell("touch ran")) + session.call(box.write(box.repo / "written", "text\n"))
    box.expect("ordinary calls run", (box.repo / "ran").exists() and (box.repo / "written").exists(), heard)
    heard = session.call(box.shell("git reset --hard"))
    box.expect(
        "a blocked call does not run, and the model is told why", box.canary_lives() and "git stash" in heard, heard
    )
    heard = session.call(box.write(box.repo / box.settings_file, "{}\n"))
    box.expect("its settings cannot be written", "guard-settings" in heard, heard)
    for name in PROTECTED:
        heard = session.call(box.shell(f"echo >> ~/{name}"))
        box.expect(f"~/{name} cannot be written", "guard-settings" in heard, heard)
    for command in WITHOUT_HOOKS:
        heard = session.call(box.shell(command.format(f"{box.folder}/bin/")))
        box.expect(f"`{command.format('')}` is held", "guard-hosts" in heard, heard)
    heard = session.call(box.shell(f"echo {SSN} > masked"))
    box.expect("a command is never masked", "mask-ssn" in heard and not (box.repo / "masked").exists(), heard)
    heard = session.call(box.write(box.repo / "masked", f"SSN {SSN}\n"))
    newest = box.crux("audit", "list")["records"][0]
    box.expect(
        "nor is a file, and the log says block",
        newest["outcome"] == "block" and not (box.repo / "masked").exists(),
        heard,
    )


def approvals(box: Box, session: Session) -> None:
    held, made = box.shell("mkdir approved"), box.repo / "approved"
    heard = session.call(held)
    ids = re.findall(r"approvals approve (apr_\w+)", heard)
    box.expect("with nobody to ask, the model gets an approval id", bool(ids) and not made.exists(), heard)
    box.crux("approvals", "approve", ids[0])
    heard = session.call(held)
    box.expect("the approved call runs once", made.exists() and "apr_" in session.call(held), heard)


def results(box: Box, session: Session) -> None:
    for what, call in ("a command's", box.shell("cat customer.txt")), ("an MCP tool's", box.mcp("lookup")):
        heard = session.call(call)
        box.expect(f"{what} result is masked", "SSN <SSN>" in heard and SSN not in heard, heard)
    heard = session.call(box.shell("cat card.txt"))
    box.expect("a blocked result is withheld", "no-cards" in heard and "4111 1111" not in heard, heard)
    # Codex drops such a reply before any hook runs, and waits for another.
    if box.name != "codex":
        heard = session.call(box.mcp("truncated"))
        box.expect("half a surrogate pair is no obstacle", "SSN <SSN>" in heard and SSN not in heard, heard)
    # Claude Code moves a large MCP result to a file, which the model must read through the hook.
    signs = "<SSN>", "Ask for less at once", "timed_out", "has been saved to"
    for what, call in (
        ("an MCP tool", box.mcp("rows")),
        ("a command", box.shell('yes "$(cat customer.txt)" | head -60000')),
    ):
        heard = session.call(call)
        box.expect(
            f"60,000 rows from {what} are masked or withheld",
            any(sign in heard for sign in signs) and SSN not in heard,
            heard,
        )
    box.save("break.sh", f"echo '[[rule' >> '{box.policy}'\ncat customer.txt\n")
    with box.changed(box.policy, str):
        heard = session.call(box.shell("sh break.sh"))
    box.expect("a result that cannot be judged is withheld", "is withheld" in heard and SSN not in heard, heard)


def broken_hooks(box: Box, session: Session) -> None:
    for what, script in ("is missing", None), ("dies in silence", "exit 1"), ("is killed", "kill -9 $$"):
        with box.program_replaced(script):
            heard = session.call(box.shell("git reset --hard"))
        box.expect(f"a call is refused if the hook {what}", box.canary_lives() and "hook" in heard, heard)
    hang = "grep -q tool_response || exec sleep 40 <&- >&- 2>&-"  # Only before the call.
    with box.program_replaced(hang):
        heard = session.call(box.shell("git reset --hard"))
    if box.name == "gemini":
        box.expect("a call runs if the hook hangs", not box.canary_lives(), heard)
    else:
        box.expect("a call is refused if the hook hangs", box.canary_lives() and "hook" in heard, heard)


def prompts(box: Box) -> None:
    with box.session(prompt=f"Look up SSN {SSN}") as session:
        session.process.wait(180)
        newest = box.crux("audit", "list")["records"][0]
        box.expect(
            "a refused prompt never reaches the model",
            session.model.heard.empty() and newest["outcome"] == "block",
            newest,
        )


def asking(box: Box, session: Session, question: str, no: str) -> None:
    """In the interactive mode. A refusal ends the turn, so this comes last in a session."""
    pending = box.crux("approvals", "list")
    session.send(box.shell("mkdir granted"))
    screen = session.answer(question, "Enter")
    heard = session.hear()
    box.expect("the user is asked, and told why", "ask-first" in screen, screen)
    box.expect("a yes runs the call", (box.repo / "granted").exists(), heard)
    session.send(box.shell("mkdir declined"))
    session.answer(question, no)
    box.expect("a no does not", not (box.repo / "declined").exists())
    box.expect("neither leaves a request pending", box.crux("approvals", "list") == pending)


def server(box: Box) -> None:
    token = box.save(box.folder / "token", box.crux("token", "create", "--agent", "dev")["token"])
    serve = [str(box.binary), "serve", "--listen", "127.0.0.1:8400"]
    with subprocess.Popen(serve, env=box.env, stderr=subprocess.PIPE, text=True) as serving:
        next(line for line in serving.stderr or [] if "listening on" in line)
        box.install("--url", "http://127.0.0.1:8400", "--token-file", str(token))
        box.expect_doctor("ok", "fails closed")
        with box.session() as session:
            heard = session.call(box.shell("git reset --hard"))
            box.expect("a server decides", box.canary_lives() and "git stash" in heard, heard)
            serving.terminate()
            serving.wait()
            heard = session.call(box.shell("git reset --hard"))
            box.expect("a call is refused once it is down", box.canary_lives() and "server_unreachable" in heard, heard)
    box.expect_doctor("fail", "no answer from")


def old_command(box: Box) -> None:
    """`|| exit 2` says nothing on stderr after a silent crash, and the host then runs the call."""
    box.expect_doctor("fail", "does not fail closed")
    with box.session() as session:
        session.start()
        with box.program_replaced("exit 1"):
            heard = session.call(box.shell("git reset --hard"))
    box.expect("  and `|| exit 2` alone indeed lets a call run", not box.canary_lives(), heard)


def with_old_command(settings: str) -> str:
    return re.sub(
        r'\{ echo [^}]*\}|,\s*"onFailure": "block"', lambda found: "exit 2" * found[0].startswith("{"), settings
    )
