"""`fixtures/gate-suite.json`, on the local ledger and against `crux-jev serve`. Rust's tests run it too."""

import json
import logging
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

import crux_jev
from support import ROOT, SSN, tool_call

SUITE = json.loads((ROOT / "fixtures/gate-suite.json").read_text())
BINARY = os.environ.get("CRUX_JEV_BINARY", ROOT / "target/debug/crux-jev")


@pytest.fixture
def owner(tmp_path):
    """The variables of a home that has the suite's policy."""
    (tmp_path / "owner").mkdir()
    (tmp_path / "owner/policy.toml").write_text("\n".join(SUITE["policy"]))
    return {"CRUX_JEV_HOME": str(tmp_path / "owner")}


@pytest.fixture
def url(owner, tmp_path, home):
    """A server for that home. Its tokens are in the files `agent` and `operator`."""
    for role, name in [("agent", "bot"), ("operator", "on-call")]:
        made = subprocess.check_output([BINARY, "token", "create", f"--{role}", name], env=owner)
        (tmp_path / role).write_text(json.loads(made)["token"] + "\n")
    with subprocess.Popen(
        [BINARY, "serve", "--listen", "127.0.0.1:0"], env=owner, stderr=subprocess.PIPE, text=True
    ) as server:
        yield next(line.split()[-1] for line in server.stderr if line.startswith("listening on"))
        server.kill()
    assert not home.exists()


def holds(result, expected):
    if isinstance(expected, dict):
        return all(holds(result.get(name), value) for name, value in expected.items())
    if isinstance(expected, list):
        return len(result) == len(expected) and all(map(holds, result, expected))
    return repr(result) == repr(expected)


def take(step, agent, operator):
    if step["do"] == "govern":
        decision = agent.govern(tool_call(step["tool"], **step["args"]))
        return {name: getattr(decision, name) for name in ("outcome", "payload", "mandate", "details", "approval")}
    if step["do"] == "list":
        return operator.approvals(only_pending=not step.get("all"), limit=step.get("limit"))
    if step["do"] == "show":
        return operator.approval(step["id"])
    return getattr(operator, step["do"])(step["id"], operator="on-call")


@pytest.mark.parametrize("remote", [False, True])
@pytest.mark.parametrize("case", SUITE["cases"])
def test_the_suite(case, remote, owner, request, monkeypatch):
    assert len(SUITE["cases"]) == SUITE["count"]
    if remote:
        url = request.getfixturevalue("url")
        agent, operator = (crux_jev.Client(url=url, token_file=role) for role in ("agent", "operator"))
    else:
        monkeypatch.delenv("CRUX_JEV_POLICY")
        agent = operator = crux_jev.Client(home=owner["CRUX_JEV_HOME"])
    last = None
    for step in SUITE["cases"][case]:
        if "error" in step:
            with pytest.raises(crux_jev.Invalid, match=f"^{step['error']}:"):
                take({"id": last, **step}, agent, operator)
            continue
        result = take({"id": last, **step}, agent, operator)
        assert holds(result, step["expect"]) if "expect" in step else result.startswith("r_"), (step, result)
        if step["do"] == "govern" and result["approval"]:
            last = result["approval"]["request_id"]


def test_the_default_client_and_its_decorator_follow_the_variables(url, tmp_path, monkeypatch):
    monkeypatch.setenv("CRUX_JEV_URL", url)
    monkeypatch.setenv("CRUX_JEV_TOKEN_FILE", "agent")
    send = crux_jev.governed(agent_id="bot", name="send")(lambda body: body)
    assert send(SSN) == "<SSN>"
    # The local policy allows this tool.
    assert not crux_jev.govern(tool_call("drop_table"))
    assert crux_jev.Client(home=tmp_path / "mine").govern(tool_call("drop_table"))

    held = crux_jev.govern(tool_call("refund")).approval["request_id"]
    for refused, code in [
        (lambda: crux_jev.approve(held, operator="on-call"), "operator_required"),
        (lambda: crux_jev.govern(tool_call("send"), policy="mine.toml"), "policy_with_url"),
        (lambda: crux_jev.Client(home="mine", url=url).govern(tool_call("send")), "home_with_url"),
        (lambda: crux_jev.Client(url=""), "bad_server_url"),
        (lambda: crux_jev.facts("e"), "needs_local_home"),
        (lambda: crux_jev.put_fact("e", "k", "v"), "needs_local_home"),
        (lambda: crux_jev.verify_mandate("t", "a:b:c", action={}), "needs_local_home"),
    ]:
        with pytest.raises(crux_jev.Invalid, match=f"^{code}:"):
            refused()


def test_a_wait_outlasts_a_restart_of_the_server(owner, tmp_path, caplog):
    @contextmanager
    def serving(address):
        command = [BINARY, "serve", "--listen", address]
        with subprocess.Popen(command, env=owner, stderr=subprocess.PIPE, text=True) as server:
            try:
                yield next(line.split()[-1] for line in server.stderr if line.startswith("listening on"))
            finally:
                server.kill()

    def until_logged(words):
        while words not in caplog.text:
            assert not call.done(), call.result()
            time.sleep(0.02)

    (tmp_path / "owner/policy.toml").write_text('rule = [{id = "ask", kind = "RequireApproval"}]')
    made = subprocess.check_output([BINARY, "token", "create", "--agent", "bot"], env=owner)
    (tmp_path / "agent").write_text(json.loads(made)["token"])
    caplog.set_level(logging.INFO, "crux_jev")
    with ThreadPoolExecutor() as pool:
        with serving("127.0.0.1:0") as url:
            client = crux_jev.Client(url=url, token_file="agent")
            call = pool.submit(client.governed(agent_id="bot", name="refund", wait=120)(lambda: "ran"))
            until_logged("waiting for a ruling")
        until_logged("still waiting")
        with serving(url.removeprefix("http://")):
            (request,) = client.approvals()
            subprocess.run([BINARY, "approvals", "approve", request["request_id"]], env=owner, check=True)
            assert call.result() == "ran"
