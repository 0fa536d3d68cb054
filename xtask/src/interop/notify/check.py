"""check.py CRUX_JEV: run in a scratch folder, with CRUX_JEV_HOME and two empty databases."""

import base64
import json
import os
import queue
import shutil
import subprocess
import sys
import threading
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from standardwebhooks import Webhook, WebhookVerificationError

SECRET = "whsec_" + base64.b64encode(os.urandom(32)).decode()
PRIVATE = "zoë's private note"
PATIENCE_SECONDS = 120
# Root could write to the keys whatever their mode.
NOBODY: dict[str, Any] = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
posts: queue.Queue[tuple[bytes, dict[str, str]]] = queue.Queue()


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        self.send_response(204)
        self.end_headers()
        posts.put((body, dict(self.headers)))

    def log_message(self, *_: object) -> None:
        pass


def crux(*args: str, **env: str) -> Any:
    ran = subprocess.run(["./crux-jev", *args], env=os.environ | env, capture_output=True, check=False, **NOBODY)
    return json.loads(ran.stdout)


def mount_keys() -> None:
    """As Kubernetes does: owned by root, and readable by the pod's group."""
    subprocess.run(["./crux-jev", "key", "generate", "home"], capture_output=True, check=True)
    for path in [*Path("home").iterdir(), Path("home")]:
        path.chmod(0o550 if path.is_dir() else 0o440)
        os.chown(path, -1, NOBODY.get("group", -1))


class Server:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        self.process = process
        self.url = self.says("listening on ").split()[-1]

    def says(self, words: str) -> str:
        return next(line for line in self.process.stderr or [] if words in line)

    def ask(self, token: str, order: int) -> str:
        call = {"type": "TOOL_CALL", "payload": {"tool": "refund", "args": {"order": order, "note": PRIVATE}}}
        headers = {"authorization": f"Bearer {token}"}
        request = urllib.request.Request(f"{self.url}/v1/decisions", json.dumps(call).encode(), headers)
        with urllib.request.urlopen(request, timeout=PATIENCE_SECONDS) as reply:
            return str(json.load(reply)["approval"]["request_id"])


@contextmanager
def serving(port: int) -> Iterator[Server]:
    flags = f"--listen 127.0.0.1:0 --public-url https://gate.example.com --notify http://127.0.0.1:{port}/s3cret"
    command = ["./crux-jev", "serve", "--policy", "policy.toml", *flags.split()]
    env = os.environ | {"CRUX_JEV_NOTIFY_SECRET": SECRET}
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True, **NOBODY) as process:
        watchdog = threading.Timer(2 * PATIENCE_SECONDS, process.kill)
        watchdog.start()
        try:
            yield Server(process)
        finally:
            watchdog.cancel()
            process.kill()


def receive() -> str:
    """Checks the next post, and gives its request's id."""
    body, headers = posts.get(timeout=PATIENCE_SECONDS)
    message = Webhook(SECRET).verify(body, headers)
    request_id = str(message["data"]["request_id"])
    assert f"https://gate.example.com/approvals/{request_id}" in message["text"], message
    assert b"private" not in body, message
    try:
        Webhook(SECRET).verify(body.replace(b"refund", b"search"), headers)
    except WebhookVerificationError:
        return request_id
    raise AssertionError("an altered message was accepted")


def main(binary: str) -> None:
    shutil.copy(binary, "crux-jev")
    Path().chmod(0o755)
    Path("policy.toml").write_text('rule = [{id = "ask", kind = "RequireApproval"}]')
    mount_keys()
    assert crux("token", "list")["code"] == "ledger_missing"
    assert crux("audit", "init")["ok"]
    assert crux("audit", "init")["code"] == "ledger_exists"
    assert crux("doctor")["ready"], crux("doctor")
    token = crux("token", "create", "--agent", "support-bot")["token"]

    # The port is ours, and refuses connections until it listens.
    receiver = ThreadingHTTPServer(("127.0.0.1", 0), Receiver, bind_and_activate=False)
    receiver.server_bind()
    with serving(receiver.server_port) as server:
        early = server.ask(token, 0)
        assert "s3cret" not in server.says("notify_failed")
    with serving(receiver.server_port) as first, serving(receiver.server_port) as second:
        receiver.server_activate()
        threading.Thread(target=receiver.serve_forever, daemon=True).start()
        assert receive() == early
        print("a receiver that was down gets the message later, after the server was killed")
        asked = [(first, second)[order % 2].ask(token, order) for order in range(1, 21)]
        assert sorted(receive() for _ in asked) == sorted(asked)
        last = first.ask(token, 21)
        assert receive() == last
        print("two servers post each of 21 requests once, and standardwebhooks accepts them all")

    assert crux("audit", "verify")["verified"]
    assert crux("token", "list", CRUX_JEV_DATABASE_URL=os.environ["EMPTY_DATABASE_URL"])["code"] == "ledger_missing"
    assert crux("key", "rotate")["code"] == "cannot_write"
    print("read-only keys that were made ahead sign one log, and start no second one")


if __name__ == "__main__":
    try:
        main(sys.argv[1])
    finally:
        Path("home").chmod(0o700)
