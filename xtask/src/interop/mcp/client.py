"""Usage: client.py CRUX_JEV HOME MODE. Checks what the client sees and what the server receives."""

import asyncio
import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

from mcp import Client, MCPError, StdioServerParameters

PROGRAM, HOME, MODE = sys.argv[1:]
HERE = Path(__file__).parent
CALLS = Path(HOME).with_name("calls.jsonl")
ENV = {"CRUX_JEV_HOME": HOME}


def expect(found: object, wanted: object) -> None:
    if found != wanted:
        raise AssertionError(f"expected {wanted!r}, found {found!r}")


def crux_jev(*args: str, stdin: str = "") -> None:
    subprocess.run([PROGRAM, *args], input=stdin, env=ENV, text=True, check=True, stdout=subprocess.DEVNULL)


def received(tool: str) -> list[dict[str, Any]]:
    calls = map(json.loads, CALLS.read_text(encoding="utf-8").splitlines())
    return [call for call in calls if call["tool"] == tool]


async def hidden_tool(client: Client) -> None:
    expect([tool.name for tool in (await client.list_tools()).tools], ["look_up", "refund"])
    result = await client.call_tool("drop_index", {})
    expect((result.is_error, "no-dropping" in result.content[0].text), (True, True))
    expect(received("drop_index"), [])


async def masking(client: Client) -> None:
    result = await client.call_tool("look_up", {"query": "SSN 219-09-9999"})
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


async def main() -> None:
    CALLS.touch()
    server = [sys.executable, str(HERE / "server.py"), str(CALLS)]
    gate = ["mcp", "--policy", str(HERE / "policy.toml"), "--", *server]
    command = StdioServerParameters(command=PROGRAM, args=gate, env=ENV)
    async with Client(command, mode=MODE, read_timeout_seconds=120) as client:
        for check in (hidden_tool, masking, resources_and_prompts, approval):
            await check(client)
        print(f"{MODE}: under MCP {client.protocol_version}, the gate hides, masks and resumes once")


asyncio.run(main())
