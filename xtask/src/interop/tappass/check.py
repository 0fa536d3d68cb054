"""Drives the tappass SDK against the server at TAPPASS_URL. Arguments: an agent's and an operator's token file."""

import asyncio
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import httpx
import tappass
from fastapi import Depends, FastAPI
from tappass._govern_call import GovernanceValidationError, call_govern_sync
from tappass.integrations.fastapi_mandate import verify_mandate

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
asyncio.run(verifies_the_mandate())
print("tappass: an allow, a block, one resumed approval, a verified mandate, and no SSN for the tool")
