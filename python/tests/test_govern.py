import dataclasses
import json
import os
import shutil

import pytest

import crux_jev
from support import SSN, tool_call

SEND = "tool:call:send"


def test_an_allow_is_redacted_and_recorded_with_its_order_and_numbers():
    decision = crux_jev.govern(tool_call("send", z=10**30, body=f"SSN {SSN}", a=1.0))
    assert repr(decision.payload["args"]) == repr({"z": 10**30, "body": "SSN <SSN>", "a": 1.0})
    assert decision and decision.details["rule_id"] == "mask-pii" and decision.obligations[0]["type"] == "redact"
    assert crux_jev.verify(decision.receipt_id).receipts[0]["outcome"] == "allow"
    assert decision.mandate not in repr(decision)


def test_a_decision_cannot_be_changed():
    decision = crux_jev.govern(tool_call("send", to="a"))
    with pytest.raises(dataclasses.FrozenInstanceError):
        decision.outcome = "block"
    decision.payload["args"]["to"] = "b"
    assert decision.payload["args"] == {"to": "a"}


def test_no_policy_blocks_until_the_home_has_one(monkeypatch, home):
    monkeypatch.delenv("CRUX_JEV_POLICY")
    decision = crux_jev.govern(tool_call("send"))
    assert (bool(decision), decision.reason, decision.payload) == (False, "no_policy_compiled", None)
    (home / "policy.toml").write_text('default = "allow"')
    assert crux_jev.govern(tool_call("send"))


def test_an_edit_takes_effect_even_with_the_same_size_and_time(policy, tmp_path):
    path = tmp_path / "policy.toml"
    policy('default = "allow"')
    assert crux_jev.govern(tool_call("send")) and crux_jev.govern(tool_call("send"))
    before = path.stat()
    policy('default = "block"')
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert not crux_jev.govern(tool_call("send"))
    for spoil in (lambda: policy("default = 7"), path.unlink):
        spoil()
        with pytest.raises(crux_jev.Invalid, match=r"policy\.toml"):
            crux_jev.govern(tool_call("send"))


def test_a_clients_paths_do_not_move_with_the_directory(tmp_path, monkeypatch):
    (tmp_path / "p.toml").write_text('default = "block"')
    client = crux_jev.Client(home="mine", policy="p.toml")
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere/p.toml").write_text('default = "allow"')
    monkeypatch.chdir("elsewhere")
    assert not client.govern(tool_call("send"))
    assert (tmp_path / "mine/ledger.db").exists()


def test_nothing_is_written_to_a_ledger_that_was_removed(home):
    first = crux_jev.govern(tool_call("send"))
    shutil.rmtree(home)
    second = crux_jev.govern(tool_call("send"))
    assert crux_jev.verify(second.receipt_id) and not crux_jev.verify(first.receipt_id)
    (home / "ledger.db").unlink()
    with pytest.raises(crux_jev.Unavailable):
        crux_jev.govern(tool_call("send"))


def test_why_jev_did_not_answer_a_rule_is_logged(policy, jev, caplog):
    policy('[[rule]]\nid = "ask"\nkind = "AskJev"\nquestion = "Harmful?"')
    assert crux_jev.govern(tool_call("send"))
    jev.respond = lambda path, body: (500, {})
    assert not crux_jev.govern(tool_call("send"))
    assert "500" in caplog.text


def test_a_mandate_holds_for_its_exact_action_only(tmp_path, home):
    decision = crux_jev.govern({**tool_call("send", n=1), "audience": "mailer"})
    good = {"token": decision.mandate, "capability": SEND, "action": decision.payload, "audience": "mailer"}
    jwks = home / "jwks.json"
    for change in ({}, {"action": crux_jev.ANY_ACTION}, {"jwks": jwks}, {"jwks": json.loads(jwks.read_text())}):
        assert crux_jev.verify_mandate(**good | change)["receipt_id"] == decision.receipt_id

    crux_jev.Client(home=tmp_path / "other").govern(tool_call("send"))
    for change, code in [
        ({"action": {"tool": "send", "args": {"n": 1.0}}}, "wrong_action"),
        ({"action": None}, "wrong_action"),
        ({"capability": "tool:call:refund"}, "capability_not_granted"),
        ({"audience": None}, "wrong_audience"),
        ({"token": None}, "malformed"),
        ({"jwks": tmp_path / "other/jwks.json"}, "unknown_key"),
    ]:
        with pytest.raises(crux_jev.Unverified) as raised:
            crux_jev.verify_mandate(**good | change)
        assert raised.value.code == code


def test_a_mandate_is_spent_once_and_only_by_a_good_use(tmp_path):
    decision = crux_jev.govern(tool_call("send"))

    def use(action=decision.payload, once="spent"):
        return crux_jev.verify_mandate(decision.mandate, SEND, action=action, once=once)

    with pytest.raises(crux_jev.Unverified, match="wrong_action"):
        use(action={})
    assert use()
    with pytest.raises(crux_jev.Unverified, match="already_used"):
        use()
    (tmp_path / "file").touch()
    with pytest.raises(crux_jev.Unavailable, match="store_failed"):
        use(once="file")
