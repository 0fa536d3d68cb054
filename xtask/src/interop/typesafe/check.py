"""Usage: check.py CRUX_JEV HOME. The SDK is given a URL and a token, and nothing else."""

import hashlib
import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from typesafe_sdk import TypeSafeAPIError, TypeSafeClient

PROGRAM, HOME = sys.argv[1:]
ENV = {"CRUX_JEV_HOME": HOME}
JEV_KEY = "known-to-the-server-alone"
QUESTIONS = {
    "risky": {"type": "noul", "instructions": "Could this lose data?"},
    "route": {"type": "choice", "instructions": "Who looks?", "criteria": {"security": None, "nobody": "Routine"}},
}
ANSWERS = {
    "risky": {"type": "noul", "noul": 0.65},
    "route": {"type": "choice", "choice": "security", "confidence": 1.0, "probabilities": {"security": 1, "nobody": 0}},
}
RECEIVED: list[dict[str, Any]] = []


class Jev(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        RECEIVED.append({**request, "key": self.headers["Authorization"]})
        if request["state"] == "hang up":
            return
        status, reply = 200, {"model": "jev-1.13.0", "answers": ANSWERS, "usage": {"input_tokens": 487}}
        if request["model"] != "jev-latest":
            status, reply = 400, {"detail": {"error_type": "api_usage_error", "message": "No such one"}}
        self.send_response(status)
        self.send_header("x-typesafe-request-id", f"req_{len(RECEIVED):032x}")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_: object) -> None:
        pass


def expect(found: object, wanted: object) -> None:
    if found != wanted:
        raise AssertionError(f"expected {wanted!r}, found {found!r}")


def crux_jev(*args: str) -> Any:
    return json.loads(subprocess.run([PROGRAM, *args], env=ENV, check=True, stdout=subprocess.PIPE).stdout)


def digest(value: object) -> str:
    """As the cookbook defines it."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), allow_nan=False)
    return "sha256:" + hashlib.sha256(text.encode()).hexdigest()


def receipt(client: TypeSafeClient, state: object, sent: object, encoding: str | None) -> None:
    reply = client.system_one(state, QUESTIONS)
    http = reply.raw_http_response
    expect(http.request.headers.get("content-encoding"), encoding)
    expect((reply.nouls["risky"].noul, reply.usage.input_tokens), (0.65, 487))
    expect((RECEIVED[-1]["state"], RECEIVED[-1]["key"]), (sent, f"Bearer {JEV_KEY}"))
    expect(reply.request_id, f"req_{len(RECEIVED):032x}")

    receipt_id = http.headers["x-crux-receipt-id"]
    verified = crux_jev("verify", receipt_id, "--entity", "agent:bot")
    expect(verified["verified"], True)
    signed = crux_jev("receipt", "show", receipt_id)["payload"]
    expect(signed["prompt_hash"], digest({"state": sent, "questions": QUESTIONS}))
    expect(signed["output_hash"], digest({"model": "jev-1.13.0", "answers": ANSWERS}))
    facts = {fact["key"]: fact for fact in crux_jev("fact", "list", "jev:agent:bot")["facts"]}
    fact = facts[f"decision:{reply.request_id}"]
    expect((fact["source_receipt"], json.loads(fact["value"])["answers"]), (receipt_id, ANSWERS))


def failure(client: TypeSafeClient, state: str, model: str, status: int, words: str) -> None:
    before = len(RECEIVED)
    try:
        client.system_one(state, QUESTIONS, model=model)
    except TypeSafeAPIError as error:
        expect((error.status, words in str(error), len(RECEIVED)), (status, True, before + 1))
    else:
        raise AssertionError(f"expected HTTP {status}")


def main() -> None:
    jev = ThreadingHTTPServer(("127.0.0.1", 0), Jev)
    threading.Thread(target=jev.serve_forever, daemon=True).start()
    token = crux_jev("token", "create", "--agent", "bot", "--scope", "decide:run")["token"]
    env = {**ENV, "TYPESAFE_BASE_URL": f"http://127.0.0.1:{jev.server_port}", "TYPESAFE_API_KEY": JEV_KEY}
    serve = [PROGRAM, "serve", "--listen", "127.0.0.1:0", "--policy", "policies/starter.toml"]
    with subprocess.Popen(serve, env=env, text=True, stderr=subprocess.PIPE) as server:
        try:
            url = server.stderr.readline().strip().removeprefix("listening on ") if server.stderr else ""
            client = TypeSafeClient(base_url=url, api_key=token, timeout=120)
            state = {"z": "rm -rf ./café", "a": [1.0, 2e-05, 10**20]}
            receipt(client, state, state, None)
            log = "The build failed. " * 200
            receipt(client, f"{log}SSN 219-09-9999", f"{log}SSN <SSN>", "zstd")
            failure(client, "ls", "jev-0", 400, "api_usage_error")
            failure(client, "hang up", "jev-latest", 424, "was not repeated")
        finally:
            server.kill()
    print("typesafe-sdk gets receipts that verify, plain and compressed, and repeats no call that may be billed")


main()
