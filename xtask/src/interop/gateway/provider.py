"""provider.py KEY: a provider of the three model APIs, which prints its URL and then serves.

To "Use TOOL ..." it calls each tool. To "Break" it starts a call and breaks off. To all else it says what it heard,
and an SSN. It answers 418 to a request with another key, or with the card number that the clients send.
"""

import json
import sys
import uuid
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]
CARD = "4111 1111 1111 1111"
ARGUMENTS = '{"customer": "Zoë"}'
MODEL = "scripted-2031"


def last_words(item: Any) -> str:
    """The last text of a conversation, in any of the APIs."""
    if isinstance(item, list):
        return last_words(item[-1])
    if isinstance(item, dict):
        return last_words(
            next(item[name] for name in ("messages", "input", "content", "output", "text") if name in item)
        )
    return str(item)


def pieces(text: str) -> list[str]:
    return [text[start : start + 3] for start in range(0, len(text), 3)]


def new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex}"


def chat(text: str, tools: list[str]) -> tuple[Json, Iterator[Json]]:
    calls = [
        {"id": new_id("call"), "type": "function", "function": {"name": it, "arguments": ARGUMENTS}} for it in tools
    ]
    head, stop = {"id": new_id("chatcmpl"), "created": 1, "model": MODEL}, "tool_calls" if tools else "stop"
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
    message = {"role": "assistant", "content": text, **({"tool_calls": calls} if calls else {})}

    def chunk(delta: Json, finish_reason: str | None = None) -> Json:
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        return {**head, "object": "chat.completion.chunk", "choices": [choice]}

    def events() -> Iterator[Json]:
        yield chunk({"role": "assistant", "content": ""})
        yield from (chunk({"content": piece}) for piece in pieces(text))
        for index, (call, tool) in enumerate(zip(calls, tools, strict=True)):
            yield chunk({"tool_calls": [{**call, "index": index, "function": {"name": tool, "arguments": ""}}]})
            for piece in pieces(ARGUMENTS):
                yield chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
        yield chunk({}, stop)
        yield {**chunk({}), "choices": [], "usage": usage}

    choice = {"index": 0, "message": message, "finish_reason": stop}
    return {**head, "object": "chat.completion", "choices": [choice], "usage": usage}, events()


def responses(text: str, tools: list[str]) -> tuple[Json, Iterator[Json]]:
    part = {"type": "output_text", "text": text, "annotations": []}
    items: list[Json] = [
        {"type": "reasoning", "id": new_id("rs"), "summary": [], "encrypted_content": "c2VhbGVk"},
        {"type": "message", "id": new_id("msg"), "role": "assistant", "status": "completed", "content": [part]},
    ]
    for tool in tools:
        call = {"id": new_id("fc"), "call_id": new_id("call"), "name": tool, "arguments": ARGUMENTS}
        items.append({"type": "function_call", "status": "completed", **call})
    details = {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
    usage = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15, **details}
    head = {"id": new_id("resp"), "object": "response", "created_at": 1, "model": MODEL, "error": None, "tools": []}
    whole = {**head, "status": "completed", "output": items, "usage": usage}

    def item_events(item: Json) -> Iterator[tuple[str, Json]]:
        place = {"item_id": item["id"], "content_index": 0}
        if item["type"] == "message":
            yield "output_item.added", {"item": {**item, "content": []}}
            yield "content_part.added", {**place, "part": {**part, "text": ""}}
            yield from (("output_text.delta", {**place, "delta": piece, "logprobs": []}) for piece in pieces(text))
            yield "output_text.done", {**place, "text": text, "logprobs": []}
            yield "content_part.done", {**place, "part": part}
        elif item["type"] == "function_call":
            yield "output_item.added", {"item": {**item, "arguments": ""}}
            for piece in pieces(ARGUMENTS):
                yield "function_call_arguments.delta", {"item_id": item["id"], "delta": piece}
            yield "function_call_arguments.done", {"item_id": item["id"], "arguments": ARGUMENTS}
        else:
            yield "output_item.added", {"item": item}
        yield "output_item.done", {"item": item}

    def events() -> Iterator[Json]:
        yield {"type": "response.created", "response": {**head, "status": "in_progress", "output": []}}
        for index, item in enumerate(items):
            yield from ({"type": f"response.{kind}", "output_index": index, **rest} for kind, rest in item_events(item))
        yield {"type": "response.completed", "response": whole}

    return whole, ({**event, "sequence_number": number} for number, event in enumerate(events()))


def messages(text: str, tools: list[str]) -> tuple[Json, Iterator[Json]]:
    blocks: list[Json] = [
        {"type": "thinking", "thinking": "Hm.", "signature": "c2lnbmVk"},
        {"type": "text", "text": text},
    ]
    blocks += [{"type": "tool_use", "id": new_id("toolu"), "name": it, "input": json.loads(ARGUMENTS)} for it in tools]
    usage, stop = {"input_tokens": 10, "output_tokens": 5}, "tool_use" if tools else "end_turn"
    head = {"id": new_id("msg"), "type": "message", "role": "assistant", "model": MODEL, "usage": usage}
    streamed: dict[str, tuple[Json, list[Json]]] = {
        "thinking": (
            {"thinking": "", "signature": ""},
            [{"type": "thinking_delta", "thinking": "Hm."}, {"type": "signature_delta", "signature": "c2lnbmVk"}],
        ),
        "text": ({"text": ""}, [{"type": "text_delta", "text": it} for it in pieces(text)]),
        "tool_use": ({"input": {}}, [{"type": "input_json_delta", "partial_json": it} for it in pieces(ARGUMENTS)]),
    }

    def events() -> Iterator[Json]:
        yield {"type": "message_start", "message": {**head, "content": [], "stop_reason": None}}
        for index, block in enumerate(blocks):
            empty, deltas = streamed[block["type"]]
            yield {"type": "content_block_start", "index": index, "content_block": {**block, **empty}}
            yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
            yield {"type": "content_block_stop", "index": index}
        yield {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 5}}
        yield {"type": "message_stop"}

    return {**head, "content": blocks, "stop_reason": stop}, events()


APIS = {"/v1/chat/completions": chat, "/v1/responses": responses, "/v1/messages": messages}


class Handler(BaseHTTPRequestHandler):
    def log_message(self, format: str, *args: object) -> None:
        pass

    def start(self, status: int, kind: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("X-Request-Id", new_id("req"))
        self.end_headers()

    def send(self, status: int, body: Json) -> None:
        self.start(status, "application/json")
        self.wfile.write(json.dumps(body).encode())

    def do_GET(self) -> None:
        self.send(200, {"object": "list", "data": [{"id": MODEL}], "has_more": False})

    def do_POST(self) -> None:
        raw, path = self.rfile.read(int(self.headers["Content-Length"])).decode(), self.path.split("?")[0]
        key = self.headers.get("X-Api-Key") or self.headers.get("Authorization", "").removeprefix("Bearer ")
        if key != sys.argv[1] or CARD in raw:
            return self.send(418, {"error": {"message": "the provider got the wrong key, or a card number"}})
        if path.endswith("/count_tokens"):
            return self.send(200, {"input_tokens": 7})
        body = json.loads(raw)
        heard = last_words(body)
        tools = heard.split()[1:] if heard.startswith("Use ") else ["lookup"] * (heard == "Break")
        whole, events = APIS[path]("On it." if tools else f"Heard {heard}, and 219-09-9999.", tools)
        if not body.get("stream"):
            return self.send(200, whole)
        self.start(200, "text/event-stream; charset=utf-8")
        for event in list(events)[: -3 if heard == "Break" else None]:
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event, ensure_ascii=False)}\n\n".encode())
        if path.endswith("/completions") and heard != "Break":
            self.wfile.write(b"data: [DONE]\n\n")


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
