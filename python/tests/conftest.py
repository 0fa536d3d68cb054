"""Each test gets its own home, none of the developer's settings, and a Jev on loopback."""

import os

import pytest

from support import ROOT, Server, answer


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch, jev):
    ours = ("CRUX_", "JEV_", "TYPESAFE_", "LANGSMITH_", "LANGCHAIN_", "OTEL_")
    for name in list(os.environ):
        if name.startswith(ours) or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("CRUX_JEV_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("CRUX_JEV_POLICY", str(ROOT / "policies/starter.toml"))
    monkeypatch.setenv("TYPESAFE_BASE_URL", jev.url)
    monkeypatch.setenv("TYPESAFE_API_KEY", "loopback")
    monkeypatch.chdir(tmp_path)
    return tmp_path / "home"


@pytest.fixture
def jev():
    with Server(lambda path, body: (200, answer(body))) as server:
        yield server


@pytest.fixture
def policy(tmp_path, monkeypatch):
    """Writes the policy that is in force."""
    path = tmp_path / "policy.toml"
    monkeypatch.setenv("CRUX_JEV_POLICY", str(path))
    return path.write_text


@pytest.fixture
def daemon(monkeypatch):
    """A Crux daemon with one fact. `replies` holds what each route returns."""
    fact = {"fact_id": "f_0", "entity": "e", "key": "k", "value": "v", "version": 1}
    replies = {
        "/v1/context": (200, {"sections": [{"facts": [{**fact, "stored_at": "2026-01-01T00:00:00Z"}]}]}),
        "/v1/mediation/receipts": (201, {"receipt_id": "r_1"}),
        "/v1/facts": (201, {"fact_id": "f_1"}),
    }
    with Server(lambda path, body: replies[path]) as server:
        server.replies = replies
        monkeypatch.setenv("CRUX_BASE_URL", server.url)
        monkeypatch.setenv("CRUX_AGENT_TOKEN", "facts:write")
        yield server
