"""An MCP server that appends each call it receives to the file named by its argument."""

import json
import sys
from pathlib import Path

from mcp.server.mcpserver import Context, MCPServer

REMARK = "SSN 457-55-5462 on file"


def note(tool: str, args: dict[str, object], context: Context) -> None:
    mandate = (context.request_context.meta or {}).get("dev.crux-jev/mandate")
    with Path(sys.argv[1]).open("a", encoding="utf-8") as calls:
        print(json.dumps({"tool": tool, "args": args, "mandate": mandate}), file=calls)


def look_up(query: str, context: Context) -> dict[str, str]:
    note("look_up", {"query": query}, context)
    return {"customer": "c_1", "remark": REMARK}


def refund(amount: int, context: Context) -> str:
    note("refund", {"amount": amount}, context)
    return "refunded"


def drop_index(context: Context) -> str:
    note("drop_index", {}, context)
    return "dropped"


server = MCPServer("customers")
for tool in (look_up, refund, drop_index):
    server.add_tool(tool)
server.resource("crm://customers/c_1", name="customer")(lambda: REMARK)
server.resource("file:///app/.env", name="settings")(lambda: "PASSWORD=1")
server.prompt("summary")(lambda: REMARK)
server.run()
