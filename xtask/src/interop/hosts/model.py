"""A model that makes whichever tool calls a check tells it to, in the three hosts' own APIs."""

import base64
import json
import threading
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from queue import Queue
from typing import Any

Json = dict[str, Any]
SIGNATURE = base64.b64encode(b"mock-signature").decode()


@dataclass
class Call:
    """A tool call. Codex's freeform tools take text for arguments. With no tool, that text ends the model's turn."""

    tool: str
    args: Json | str


class Model(ThreadingHTTPServer):
    """Each request that offers tools goes to `heard`, as what is new in it, and waits for an item of `calls`."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.heard: Queue[str] = Queue()
        self.requests: list[Json] = []
        self.calls: Queue[Call] = Queue()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def turn(self, history: list[Json], is_models: Callable[[Json], bool]) -> Call:
        start = max((place + 1 for place, item in enumerate(history) if is_models(item)), default=0)
        self.heard.put(json.dumps(history[start:]))
        return self.calls.get()


def anthropic(model: Model, body: Json) -> Json | list[Json]:
    message = {
        "id": uuid.uuid4().hex,
        "type": "message",
        "role": "assistant",
        "model": body["model"],
        "content": [],
        "usage": {"input_tokens": 10, "output_tokens": 1},
    }
    if not body.get("stream"):
        return {**message, "content": [{"type": "text", "text": "ok"}], "stop_reason": "end_turn"}
    block: Json = {"type": "text", "text": ""}
    delta, stop = {"type": "text_delta", "text": "ok"}, "end_turn"
    if body.get("tools"):
        call = model.turn(body["messages"], lambda item: item["role"] == "assistant")
        block = {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": call.tool, "input": {}}
        delta, stop = {"type": "input_json_delta", "partial_json": json.dumps(call.args)}, "tool_use"
        if not call.tool:
            block, delta, stop = (
                {"type": "text", "text": ""},
                {"type": "text_delta", "text": str(call.args)},
                "end_turn",
            )
    return [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 5}},
        {"type": "message_stop"},
    ]


def responses(model: Model, body: Json) -> list[Json]:
    call = model.turn(body["input"], lambda item: item.get("type") == "custom_tool_call")
    item: Json = {"type": "custom_tool_call", "call_id": uuid.uuid4().hex, "name": call.tool, "input": call.args}
    if not call.tool:
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": call.args}]}
    response = {"id": uuid.uuid4().hex, "usage": {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": response},
    ]


def gemini(model: Model, body: Json) -> Json:
    part: Json = {"text": "{}"}
    if any(tool.get("functionDeclarations") for tool in body.get("tools", [])):
        call = model.turn(body["contents"], lambda item: item["role"] == "model")
        part = {"functionCall": {"name": call.tool, "args": call.args}, "thoughtSignature": SIGNATURE}
    return {
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": 10, "candidatesTokenCount": 5, "totalTokenCount": 15},
    }


class Handler(BaseHTTPRequestHandler):
    server: Model

    def log_message(self, format: str, *args: object) -> None:
        pass

    def do_POST(self) -> None:
        body, path = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.path.split("?")[0]
        self.server.requests.append(body)
        if path.endswith("/messages"):
            self.send(anthropic(self.server, body))
        elif path.endswith("/responses"):
            self.send(responses(self.server, body))
        elif path.endswith(":streamGenerateContent"):
            self.send([gemini(self.server, body)])
        elif path.endswith(":generateContent"):
            self.send(gemini(self.server, body))
        else:
            self.send_error(404)

    def send(self, reply: Json | list[Json]) -> None:
        """A list is sent as a stream of events."""
        kind, text = "application/json", json.dumps(reply)
        if isinstance(reply, list):
            kind = "text/event-stream"
            text = "".join(
                (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
                for event in reply
            )
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())
