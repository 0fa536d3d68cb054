import math
import pickle

import pytest

import crux_jev
from support import QUESTIONS, answer, prompt_hash, reference_digest


def decide(**options):
    return crux_jev.decide(QUESTIONS, entity="e", token_budget=1000, **options)


def test_a_fact_becomes_context_and_the_receipt_verifies(jev):
    crux_jev.put_fact("e", "shell", "Anything goes.")
    fact_id = crux_jev.put_fact("e", "shell", "No downloads.")
    untrusted = {"z": 10**30, "a": 1.0, "text": "private"}
    decided = decide(untrusted=untrusted)

    sent = jev.received[decided.request_id]
    assert (
        sent["state"]
        == decided.state
        == {"trusted_context": ["e · shell: No downloads."], "untrusted_input": untrusted}
    )
    assert repr(decided.state["untrusted_input"]) == repr(untrusted)
    assert "private" not in repr(decided)
    assert decided.prompt_hash == prompt_hash(sent)
    assert decided.output_hash == reference_digest({"model": "jev-1.13.0", "answers": answer(sent)["answers"]})
    assert decided.retrieval_set_hash == reference_digest([[fact_id, reference_digest("e · shell: No downloads.")]])
    assert crux_jev.verify(decided.receipt_id, entity="e", kind="model_invocation")
    assert [(past.key, past.answers) for past in crux_jev.history("e")] == [(decided.key, decided.answers)]
    assert [fact.version for fact in crux_jev.facts("e")] == [2]
    assert [fact.version for fact in crux_jev.facts("e", all_versions=True)] == [1, 2]


def test_every_option_reaches_jev_or_the_receipt(jev):
    crux_jev.put_fact("other", "k", "zebra")
    options = {"model": "jev-preview", "provider": "gateway", "crux_query": "zebra", "untrusted_source": "ci-log"}
    decided = decide(untrusted="x", state_layout="split-v1", **options)
    sent = jev.received[decided.request_id]
    assert (sent["model"], sent["state"]["trusted_context"]) == ("jev-preview", ["other · k: zebra"])
    assert sent["state"]["untrusted_inputs"] == {"source": "ci-log", "content": "x"}
    assert crux_jev.verify(decided.receipt_id).receipts[0]["provider"] == "gateway"


@pytest.mark.parametrize("demand", [{"actor": "other"}, {"tenant": "other"}, {"kind": "erasure"}, {"entity": "other"}])
def test_an_unmet_demand_gives_a_false_verification(demand):
    assert not crux_jev.verify(decide().receipt_id, **demand)


def test_an_unknown_receipt_gives_a_false_verification():
    result = crux_jev.verify(decide().receipt_id, "r_none")
    assert not result
    assert [entry["verified"] for entry in result.receipts] == [True, False]


def test_the_stub_is_labelled_and_never_a_fallback(jev, caplog):
    decided = decide(offline_stub=True)
    assert crux_jev.verify(decided.receipt_id).receipts[0]["provider"] == decided.model_version == "offline-stub"
    assert "canned" in caplog.text and not jev.received

    jev.respond = lambda path, body: (401, {})
    with pytest.raises(crux_jev.Unavailable) as raised:
        decide()
    assert "check the key" in raised.value.fix
    assert len(crux_jev.history("e")) == 1


@pytest.mark.parametrize("exception", [LookupError("mine"), KeyboardInterrupt()])
def test_the_callables_exception_propagates_as_itself(exception):
    def failing(request):
        raise exception

    with pytest.raises(type(exception)) as raised:
        decide(jev=failing)
    assert raised.value is exception
    assert crux_jev.history("e") == []


@pytest.mark.parametrize("returned", [None, {"answers": {}}, ({}, "id"), ("<html>", None), ({"answers": {1j}}, None)])
def test_a_callable_that_returns_no_answers_is_an_error(returned):
    with pytest.raises(crux_jev.Unavailable) as raised:
        decide(jev=lambda request: returned)
    assert raised.value.code == "jev_bad_reply"


def test_nan_is_kept_but_not_recorded():
    with pytest.raises(crux_jev.DecisionNotRecorded) as raised:
        decide(untrusted="NaN", jev=lambda request: (answer(request, math.nan), "req_1"))
    error = pickle.loads(pickle.dumps(raised.value))
    assert math.isnan(error.decision.answers["block"]["noul"])
    assert (error.code, error.decision.request_id, error.decision.receipt_id) == ("not_finite", "req_1", None)
    assert error.decision.state["untrusted_input"] == "NaN"
    assert crux_jev.history("e") == []


@pytest.mark.parametrize(
    "options", [{"untrusted": math.nan}, {"state_layout": "v9"}, {"model": " "}, {"jev": print, "offline_stub": True}]
)
def test_a_bad_request_calls_nobody_and_makes_no_home(options, jev, home):
    with pytest.raises(crux_jev.Invalid) as raised:
        decide(**options)
    assert raised.value.fix and not jev.received and not home.exists()


def test_a_configured_daemon_is_used_unless_the_ledger_is_asked_for(daemon, home):
    decided = decide()
    assert (decided.store, decided.receipt_id, decided.state["trusted_context"]) == ("daemon", "r_1", ["e · k: v"])
    assert not home.exists()
    assert crux_jev.Client(ledger=True).decide(QUESTIONS, entity="e", token_budget=1).store == "ledger"


@pytest.mark.parametrize(("route", "receipt_id"), [("/v1/mediation/receipts", None), ("/v1/facts", "r_1")])
def test_a_failed_write_keeps_the_answers(daemon, jev, route, receipt_id):
    daemon.replies[route] = (500, {})
    with pytest.raises(crux_jev.DecisionNotRecorded) as raised:
        decide()
    kept = raised.value.decision
    assert (kept.receipt_id, kept.fact_id, [kept.request_id]) == (receipt_id, None, list(jev.received))
    assert kept.answers["block"]["noul"] == 0.25


def test_replay_sends_the_same_request_and_writes_nothing(jev):
    decided = decide(untrusted={"b": 1.0, "a": 10**30}, store_state=True)
    jev.respond = lambda path, body: (200, answer(body, 0.75))
    replayed = crux_jev.replay("e", decided.key, model="jev-next")
    again = jev.received[replayed.request_id]
    assert (prompt_hash(again), again["model"]) == (decided.prompt_hash, "jev-next")
    assert (replayed.old_answers, replayed.changed, replayed.moved) == (decided.answers, True, True)
    assert not crux_jev.replay("e", decided.key, threshold=0.9).moved
    assert len(crux_jev.history("e")) == 1


def test_an_edited_decision_is_neither_replayed_nor_verified(jev):
    decided = decide(store_state=True)
    edited = crux_jev.facts("jev:e")[0].value.replace("0.25", "0.01")
    crux_jev.put_fact("jev:e", decided.key, edited, source_receipt=decided.receipt_id)
    with pytest.raises(crux_jev.TamperedRequest):
        crux_jev.replay("e", decided.key)
    assert len(jev.received) == 1
    assert not crux_jev.verify(decided.receipt_id, entity="e")
