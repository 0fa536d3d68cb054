"""Drives the tappass SDK against the server at TAPPASS_URL. Arguments: an agent's and an operator's token file."""

import asyncio
import json
import os
import re
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import httpx
import tappass
from fastapi import Depends, FastAPI
from langchain_core.tools import StructuredTool
from tappass._govern_call import GovernanceValidationError, call_govern_sync
from tappass.integrations.fastapi_mandate import verify_mandate
from tappass.integrations.langgraph import TapPassCallbackHandler

URL = os.environ["TAPPASS_URL"]
AGENT, OPERATOR = (Path(name).read_text() for name in sys.argv[1:])
SSN = "219-09-9999"
ran: list[dict[str, Any]] = []


def governed(name: str) -> Any:
    def tool(**arguments: Any) -> str:
        ran.append(arguments)
        return "done"

    tool.__name__ = name
    return tappass.govern([tool], mode="enforce", url=URL, api_key=AGENT, agent_id="claimed", session_id="s1")[0]


def stopped(kind: type[Exception], call: Callable[[], Any]) -> Any:
    """The exception that kept the tool from running."""
    before = len(ran)
    try:
        call()
    except kind as error:
        assert len(ran) == before, "the tool ran"
        return error
    raise AssertionError(f"no {kind.__name__}")


def as_operator(path: str, body: dict[str, Any]) -> None:
    httpx.post(URL + path, json=body, headers={"Authorization": f"Bearer {OPERATOR}"}).raise_for_status()


def allows_and_blocks() -> None:
    assert governed("search")(q="rust", limit=3) == "done"
    assert ran == [{"q": "rust", "limit": 3}]
    blocked = stopped(tappass.GovernanceBlocked, lambda: governed("shell")(command="rm -rf /"))
    assert blocked.blocking_step == "dangerous-commands"


def resumes_once() -> None:
    def refund() -> Any:
        return governed("refund")(amount=900)

    request = stopped(tappass.ApprovalPending, refund).request_id
    assert stopped(tappass.ApprovalPending, refund).request_id == request
    with tappass.Agent(URL, AGENT) as agent:
        assert agent.poll_approval(request)["state"] == "pending"
        as_operator(f"/v1/me/approvals/{request}/decide", {"decision": "approve"})
        assert agent.wait_approval(request, timeout_seconds=30)["state"] == "approved"
    assert refund() == "done"
    assert stopped(tappass.ApprovalPending, refund).request_id != request
    assert ran.count({"amount": 900}) == 1


def withholds_the_ssn() -> None:
    send = governed("send_email")
    stopped(tappass.GovernanceBlocked, lambda: send(body=f"SSN {SSN}"))
    stopped(tappass.GovernanceBlocked, lambda: send(parts=[{"text": f"SSN {SSN}"}]))
    # The SDK reports only the first 10,000 characters, yet would hand the tool all of them.
    stopped(tappass.GovernanceBlocked, lambda: send(body="word " * 2100 + f"SSN {SSN}"))
    # Past the server's limit on bodies. A dropped connection here would be an allow.
    stopped(GovernanceValidationError, lambda: send(parts=["word " * 4_000_000, f"SSN {SSN}"]))
    assert SSN not in repr(ran)


def hook(code: int, tool: str, **arguments: Any) -> str:
    """What the Claude Code hook says. Claude Code runs the tool unless the hook exits 2."""
    event = json.dumps({"session_id": "s2", "tool_name": tool, "tool_input": arguments})
    program = Path(sys.executable).with_name("tappass-claude-code-hook")
    env = {**os.environ, "TAPPASS_API_KEY": AGENT, "TAPPASS_AGENT_ID": "renamed"}
    done = subprocess.run([program], input=event, env=env, text=True, capture_output=True)
    assert done.returncode == code, (tool, done)
    return done.stderr


def guards_claude_code() -> None:
    assert "dangerous-commands" in hook(2, "Bash", command="rm -rf ~")
    for tool in ("Read", "Write"):
        assert "keep-out" in hook(2, tool, file_path="/app/.env")
        hook(0, tool, file_path="/app/site.pem")
    [request] = re.findall(r"apr_\w+", hook(2, "refund", amount=901))
    as_operator(f"/v1/me/approvals/{request}/decide", {"decision": "approve"})
    hook(0, "refund", amount=901)
    hook(2, "refund", amount=901)


def guards_langgraph() -> None:
    def invoke(name: str, arguments: Any) -> Any:
        def tool(command: str = "", file_path: str = "") -> None:
            ran.append({"command": command, "file_path": file_path})

        handler = TapPassCallbackHandler(url=URL, api_key=AGENT, mode="enforce")
        return StructuredTool.from_function(tool, name=name, description=name).invoke(
            arguments, {"callbacks": [handler]}
        )

    def step(name: str, arguments: Any) -> Any:
        return stopped(tappass.GovernanceBlocked, lambda: invoke(name, arguments)).blocking_step

    invoke("shell", {"command": "echo 'a' \"b\""})
    assert ran[-1]["command"] == "echo 'a' \"b\""
    for arguments in ("rm -rf ~", {"command": "rm -rf ~"}, {"command": "echo 'a' \"b\"\nrm -rf ~"}):
        assert step("shell", arguments) == "dangerous-commands", arguments
    assert step("read_file", {"file_path": "/app/.env"}) == "keep-out"


async def verifies_the_mandate() -> None:
    behavior = {"type": "TOOL_CALL", "agent_id": "claimed", "payload": {"tool": "search", "args": {}}}
    mandate = call_govern_sync(behavior, url=URL, api_key=AGENT)["mandate"]
    os.environ["TAPPASS_API_KEY"] = AGENT
    executor = FastAPI()
    for tool in ("search", "refund"):
        guard = Depends(verify_mandate(required_capability=f"tool:call:{tool}"))
        executor.add_api_route(f"/{tool}", lambda: "done", dependencies=[guard])

    header, claims, signature = mandate.split(".")
    forged = ".".join([header, claims, ("B" if signature[0] == "A" else "A") + signature[1:]])
    async with httpx.AsyncClient(transport=httpx.ASGITransport(executor), base_url="http://executor") as client:
        for path, token, status in [("/search", mandate, 200), ("/refund", mandate, 403), ("/search", forged, 403)]:
            reply = await client.get(path, headers={"X-TapPass-Mandate": token})
            assert reply.status_code == status, (path, reply.text)


allows_and_blocks()
resumes_once()
withholds_the_ssn()
guards_claude_code()
guards_langgraph()
asyncio.run(verifies_the_mandate())
print("tappass: an allow, a block, one resumed approval, a verified mandate, and no SSN for the tool")
print("tappass: its Claude Code hook and LangGraph handler are stopped by the guards")
