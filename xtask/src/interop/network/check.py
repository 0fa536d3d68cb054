"""Usage: check.py CRUX_JEV, in an empty folder. Sends each HTTP client to a server under a private authority."""

import json
import os
import socket
import ssl
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

DECIDE = json.dumps({"entity": "e", "questions": {"q": {"type": "noul", "instructions": "Is it?"}}})
EVENT = json.dumps({"hook_event_name": "PreToolUse", "session_id": "s", "tool_name": "t", "tool_input": {}})
RESULT = json.dumps({"type": "LLM_CALL", "phase": "post", "agent_id": "a", "payload": {"response": "x"}})
# The variable that holds each client's URL, another that it needs, and a command that uses it.
CLIENTS = [
    ("TYPESAFE_BASE_URL", "TYPESAFE_API_KEY", "decide", DECIDE),
    ("CRUX_BASE_URL", "CRUX_AGENT_TOKEN", "decide --offline-stub", DECIDE),
    ("CRUX_JEV_URL", "CRUX_JEV_TOKEN", "hook claude", EVENT),
    ("CRUX_JEV_REWRITE_URL", "CRUX_JEV_REWRITE_MODEL", "govern --policy policy.toml", RESULT),
]
# Loopback to a resolver, but to the clients a host like any other.
REMOTE = "127.1"
# Both proxies connect from this address, so the server can tell who came through one.
VIA_PROXY, DIRECT = "127.0.0.2", "127.0.0.1"
callers: list[str] = []


class Teapot(BaseHTTPRequestHandler):
    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        callers.append(self.client_address[0])

    def log_message(self, *_: object) -> None:
        pass


def serve(tls: ssl.SSLContext | None) -> int:
    server = ThreadingHTTPServer((DIRECT, 0), Teapot)
    if tls:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server.server_port


def private_authority() -> ssl.SSLContext:
    new = "openssl req -x509 -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc"
    leaf = "-CA roots/ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:localhost"
    Path("roots").mkdir()
    for command in (
        f"{new} -subj /CN=ca -keyout ca.key -out roots/ca.pem",
        f"{new} -subj /CN=server -keyout server.key -out server.pem {leaf}",
        "openssl rehash roots",
    ):
        subprocess.run(command.split(), check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("server.pem", "server.key")
    return tls


def free_port() -> int:
    with socket.create_server((DIRECT, 0)) as listener:
        return int(listener.getsockname()[1])


def start(stack: ExitStack, command: str, port: int) -> None:
    proxy = subprocess.Popen(command.split(), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    stack.callback(proxy.kill)
    for _ in range(600):
        with socket.socket() as probe:
            if probe.connect_ex((DIRECT, port)) == 0:
                return
        time.sleep(0.1)
    raise TimeoutError(command)


def expect(caller: str | None, url: str, **variables: str) -> None:
    """Every client reaches the server from `caller`, or with None does not reach it."""
    for name, needed, command, stdin in CLIENTS:
        callers.clear()
        env = {**os.environ, **variables, name: url, needed: "x"}
        ran = subprocess.run([sys.argv[1], *command.split()], input=stdin, env=env, text=True, capture_output=True)
        assert set(callers) == ({caller} - {None}), (name, url, variables, callers, ran)


def expect_gateway(caller: str | None, url: str, **variables: str) -> None:
    """The same for the gateway, which has a client of its own."""
    callers.clear()
    token = json.loads(subprocess.check_output([sys.argv[1], "token", "create", "--agent", "a"]))["token"]
    serve = [sys.argv[1], "serve", "--listen", f"{DIRECT}:0", "--upstream", f"openai={url}"]
    env = {**os.environ, **variables, "OPENAI_API_KEY": "x"}
    with subprocess.Popen(serve, env=env, stderr=subprocess.PIPE, text=True) as server, ExitStack() as stack:
        stack.callback(server.kill)
        address = next(line for line in server.stderr or [] if "listening on" in line).strip().split("/")[-1]
        client = stack.enter_context(closing(HTTPConnection(address)))
        client.request("GET", "/v1/models", headers={"x-api-key": token})
        reply = client.getresponse().read()
    assert set(callers) == ({caller} - {None}), (url, variables, callers, reply)


Path("policy.toml").write_text("rule = [{id = 'r', kind = 'RewriteResponse', criterion = 'polite'}]")
https, plain = f"https://localhost:{serve(private_authority())}", serve(None)
expect(None, https)
expect(DIRECT, https, SSL_CERT_FILE="roots/ca.pem")
expect(DIRECT, https, SSL_CERT_DIR="roots")
expect(None, https.replace("localhost", DIRECT), SSL_CERT_FILE="roots/ca.pem")
expect_gateway(None, https)
expect_gateway(DIRECT, https, SSL_CERT_FILE="roots/ca.pem")
expect_gateway(None, https.replace("localhost", DIRECT), SSL_CERT_FILE="roots/ca.pem")
# Plain HTTP reads no roots.
expect(DIRECT, f"http://{DIRECT}:{plain}", SSL_CERT_FILE="absent.pem")

with ExitStack() as running:
    socks, web = free_port(), free_port()
    Path("proxy.conf").write_text(f"Listen {DIRECT}\nPort {web}\nBind {VIA_PROXY}\nBasicAuth u p\n")
    start(running, f"microsocks -i {DIRECT} -p {socks} -b {VIA_PROXY}", socks)
    start(running, "tinyproxy -d -c proxy.conf", web)
    remote = f"http://{REMOTE}:{plain}"
    for proxy in (f"socks5://{DIRECT}:{socks}", f"socks5h://{DIRECT}:{socks}", f"u:p@{DIRECT}:{web}"):
        expect(VIA_PROXY, remote, ALL_PROXY=proxy)
        expect(DIRECT, remote, HTTPS_PROXY=proxy)
        expect(DIRECT, remote, ALL_PROXY=proxy, NO_PROXY=REMOTE)
        expect(DIRECT, https, ALL_PROXY=proxy, SSL_CERT_DIR="roots")
    expect_gateway(VIA_PROXY, remote, ALL_PROXY=f"u:p@{DIRECT}:{web}")
    expect_gateway(DIRECT, remote, ALL_PROXY=f"u:p@{DIRECT}:{web}", NO_PROXY=REMOTE)
    expect(None, remote, ALL_PROXY=f"ftp://{DIRECT}:{web}")
print("every client trusts a private authority only when told to, and uses the proxy that it is given")
