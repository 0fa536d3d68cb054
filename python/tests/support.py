"""A loopback server, Jev's side of a call, and the hash as the standard library computes it."""

import hashlib
import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SSN = "219-09-9999"
QUESTIONS = {"block": {"type": "noul", "instructions": "Should this be stopped?"}}


def reference_digest(value):
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), allow_nan=False)
    return "sha256:" + hashlib.sha256(text.encode()).hexdigest()


def prompt_hash(request):
    return reference_digest({"state": request["state"], "questions": request["questions"]})


def tool_call(tool, **args):
    return {"type": "TOOL_CALL", "agent_id": "bot", "payload": {"tool": tool, "args": args}}


def answer(request, noul=0.25):
    """Picks the first option or level of each question."""

    def to(question):
        if question["type"] == "noul":
            return {"type": "noul", "noul": noul}
        options = question["criteria"]
        if question["type"] == "choice":
            picked = {"choice": next(iter(options))}
        else:
            options = {str(level): text for level, text in enumerate(options)}
            picked = {"score": 0.0, "legend": options}
        odds = {name: float(index == 0) for index, name in enumerate(options)}
        return {"type": question["type"], **picked, "probabilities": odds, "confidence": 1.0}

    answers = {name: to(question) for name, question in request["questions"].items()}
    return {"model": "jev-1.13.0", "answers": answers, "usage": {"input_tokens": 1, "output_tokens": 1}}


class Server(ThreadingHTTPServer):
    """`respond(path, body)` gives a status and JSON. `received` holds each body under its request id."""

    def __init__(self, respond):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.respond = respond
        self.received = {}
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,)).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "null")
        request_id = f"req_{uuid.uuid4().hex}"
        self.server.received[request_id] = body
        status, reply = self.server.respond(self.path.partition("?")[0], body)
        text = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(text)))
        self.send_header("x-typesafe-request-id", request_id)
        self.send_header("connection", "close")
        self.end_headers()
        self.wfile.write(text)

    do_GET = do_PUT = do_POST

    def log_message(self, *_):
        pass
