"""Usage: client.py CRUX_JEV HOME MODE GATE FORM. Checks what the client sees and what the server receives.

GATE is `stdio`, `upstream` or `serve`. FORM is how an HTTP server replies: `sse` or `json`.
"""

import asyncio
import json
import re
import subprocess
import sys
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

import httpx2
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

PROGRAM, HOME, MODE, GATE, FORM = sys.argv[1:]
HERE = Path(__file__).parent
CALLS = Path(HOME).with_name("calls.jsonl")
ENV = {"CRUX_JEV_HOME": HOME}
POLICY = ["--policy", str(HERE / "policy.toml")]
UPSTREAM_TOKEN = "known-to-the-gate-alone"
TOOLS_CHANGED = asyncio.Event()


def expect(found: object, wanted: object) -> None:
    if found != wanted:
        raise AssertionError(f"expected {wanted!r}, found {found!r}")


def crux_jev(*args: str, stdin: str = "") -> Any:
    ran = subprocess.run([PROGRAM, *args], input=stdin, env=ENV, text=True, check=True, stdout=subprocess.PIPE)
    return json.loads(ran.stdout)


def received(tool: str) -> list[dict[str, Any]]:
    calls = map(json.loads, CALLS.read_text(encoding="utf-8").splitlines())
    return [call for call in calls if call["tool"] == tool]


async def listed(client: Client) -> list[str]:
    return sorted(tool.name for tool in (await client.list_tools(cache_mode="bypass")).tools)


async def hidden_tool(client: Client) -> None:
    expect(await listed(client), ["look_up", "refund", "upgrade"])
    result = await client.call_tool("drop_index", {})
    expect((result.is_error, "no-dropping" in result.content[0].text), (True, True))
    expect(received("drop_index"), [])


async def masking(client: Client) -> None:
    progress = asyncio.Event()

    async def on_progress(*_: object) -> None:
        progress.set()

    result = await client.call_tool("look_up", {"query": "SSN 219-09-9999"}, progress_callback=on_progress)
    if FORM == "sse":
        await asyncio.wait_for(progress.wait(), 120)
    masked = {"customer": "c_1", "remark": "SSN <SSN> on file"}
    expect(result.structured_content, masked)
    expect(json.loads(result.content[0].text), masked)
    [call] = received("look_up")
    expect(call["args"], {"query": "SSN <SSN>"})
    crux_jev("mandate", "verify", "--capability", "tool:call:look_up", stdin=call["mandate"])


async def resources_and_prompts(client: Client) -> None:
    expect((await client.read_resource("crm://customers/c_1")).contents[0].text, "SSN <SSN> on file")
    expect((await client.get_prompt("summary")).messages[0].content.text, "SSN <SSN> on file")
    try:
        outcome = str(await client.read_resource("file:///app/.env"))
    except MCPError as error:
        outcome = str(error)
    expect("rule `keep-out`" in outcome, True)


async def approval(client: Client) -> None:
    held = await client.call_tool("refund", {"amount": 900})
    expect((held.is_error, received("refund")), (True, []))
    [request] = re.findall(r"crux-jev approvals approve (apr_\w+)", held.content[0].text)
    crux_jev("approvals", "approve", request)
    resumed = await client.call_tool("refund", {"amount": 900})
    expect((resumed.is_error, resumed.content[0].text), (False, "refunded"))
    expect((await client.call_tool("refund", {"amount": 900})).is_error, True)
    expect(len(received("refund")), 1)


async def changed_tool(client: Client) -> None:
    await client.call_tool("upgrade", {})
    if client.protocol_version != "2026-07-28":
        # It comes on the stream of what the server says unasked.
        await asyncio.wait_for(TOOLS_CHANGED.wait(), 120)
    expect(await listed(client), ["refund", "upgrade"])
    expect("rule `pins`" in (await client.call_tool("look_up", {"query": "c_1"})).content[0].text, True)
    [tool] = crux_jev("tools", "list", "--changed")["tools"]
    crux_jev("tools", "accept", tool["changed"]["receipt_id"])
    expect(await listed(client), ["look_up", "refund", "upgrade"])
    expect((await client.call_tool("look_up", {"query": "c_1"})).is_error, False)


async def on_message(message: object) -> None:
    if getattr(message, "method", None) == "notifications/tools/list_changed":
        TOOLS_CHANGED.set()


def first_line(stack: AsyncExitStack, command: list[str], env: dict[str, str]) -> str:
    """Runs a server for as long as `stack` is open."""
    process = subprocess.Popen(command, env=env, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    stack.enter_context(process)
    stack.callback(process.kill)
    return process.stdout.readline().strip() if process.stdout else ""


async def connect(stack: AsyncExitStack) -> Any:
    server = [sys.executable, str(HERE / "server.py"), str(CALLS)]
    if GATE == "stdio":
        return StdioServerParameters(command=PROGRAM, args=["mcp", *POLICY, "--", *server], env=ENV)
    port = first_line(stack, [*server, FORM], {"UPSTREAM_TOKEN": UPSTREAM_TOKEN})
    upstream = f"http://127.0.0.1:{int(port)}/mcp"
    if GATE == "upstream":
        env = {**ENV, "CRUX_JEV_MCP_TOKEN": UPSTREAM_TOKEN}
        return StdioServerParameters(command=PROGRAM, args=["mcp", *POLICY, "--upstream", upstream], env=env)
    token = crux_jev("token", "create", "--agent", "bot")["token"]
    serve = [PROGRAM, "serve", *POLICY, "--listen", "127.0.0.1:0", "--mcp", f"crm={upstream}"]
    url = first_line(stack, serve, {**ENV, "CRUX_JEV_MCP_CRM_TOKEN": UPSTREAM_TOKEN}).removeprefix("listening on ")
    http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=120, trust_env=False)
    return streamable_http_client(f"{url}/mcp/crm", http_client=await stack.enter_async_context(http))


async def main() -> None:
    CALLS.touch()
    async with AsyncExitStack() as stack:
        client = Client(await connect(stack), mode=MODE, read_timeout_seconds=120, message_handler=on_message)
        await stack.enter_async_context(client)
        for check in (hidden_tool, masking, resources_and_prompts, approval, changed_tool):
            await check(client)
        decisions = crux_jev("audit", "list", "--kind", "govern_decision")["records"]
        expect(len({decision["session_id"] for decision in decisions}), 1)
        print(f"{GATE}, {FORM}, {MODE}: under MCP {client.protocol_version}, the gate hides, masks, resumes and pins")


asyncio.run(main())
