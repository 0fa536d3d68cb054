"""A stdio MCP server whose results hold a made-up SSN. `note` saves its text in the file named by the argument."""

import json
import sys
from pathlib import Path
from typing import Any

CUSTOMER = "Jane Roe, SSN 219-09-9999"
SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}}}


def text(content: str) -> dict[str, Any]:
    return {"content": [{"type": "text", "text": content}]}


ROWS = [{"customer": CUSTOMER, **dict.fromkeys("abcdefghi", row)} for row in range(60_000)]
RESULTS = {
    "lookup": text(CUSTOMER),
    "note": text("Noted."),
    "failing": {**text(CUSTOMER), "isError": True},
    "truncated": text(f"{CUSTOMER} \ud83d"),
    "rows": {**text(CUSTOMER), "structuredContent": {"rows": ROWS}},
}

for line in sys.stdin:
    message = json.loads(line)
    method, params = message.get("method"), message.get("params", {})
    reply: dict[str, Any] = {"error": {"code": -32601, "message": "unknown method"}}
    if method == "initialize":
        reply = {
            "result": {
                "protocolVersion": params["protocolVersion"],
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "crm", "version": "1"},
            }
        }
    elif method == "tools/list":
        reply = {"result": {"tools": [{"name": name, "description": name, "inputSchema": SCHEMA} for name in RESULTS]}}
    elif method == "tools/call":
        if params["name"] == "note":
            Path(sys.argv[1]).write_text(params["arguments"]["text"])
        reply = {"result": RESULTS[params["name"]]}
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}), flush=True)
