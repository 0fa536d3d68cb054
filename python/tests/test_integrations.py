"""Against other people's packages: LangChain, the TypeSafe SDK and OpenTelemetry."""

import asyncio
import json
import uuid

import pytest
from langchain.agents import create_agent
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from langchain_typesafe import Choice, Noul, Score, TypeSafeClassifier
from langchain_typesafe.experimental.middleware import AutoModeMiddleware, ModelChoice, ModelRouterMiddleware
from opentelemetry.sdk.trace import TracerProvider
from typesafe_sdk import TypeSafeAuthenticationError, TypeSafeClient

import crux_jev
from crux_jev.langchain import JevReceiptHandler
from support import QUESTIONS, SSN, answer, prompt_hash

pytestmark = pytest.mark.filterwarnings("ignore:.*is in beta")
REQUEST = {"state": "text", "questions": {"q": Noul(instructions="Harmful?")}}


class Model(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


class Runs(BaseCallbackHandler):
    """The run ids that any other tracer sees for the classifier."""

    def __init__(self):
        self.ids = []

    def on_chain_start(self, serialized, inputs, *, run_id, name=None, **more):
        if name == "TypeSafeClassifier":
            self.ids.append(str(run_id))


@pytest.fixture(params=["sync", "async"])
def invoke(request):
    def run(runnable, given, *handlers, **config):
        config = {"callbacks": list(handlers), **config}
        if request.param == "sync":
            return runnable.invoke(given, config)
        return asyncio.run(runnable.ainvoke(given, config))

    return run


@pytest.fixture
def deleted():
    return []


@pytest.fixture
def run_agent(invoke, deleted):
    @tool
    def delete_file(path: str) -> str:
        """Deletes a file."""
        deleted.append(path)
        return "gone"

    calls = [{"name": "delete_file", "args": {"path": path}, "id": path} for path in ("café.txt", "b.txt")]
    model = Model(messages=iter([AIMessage("", tool_calls=calls), AIMessage("done")]))
    router = ModelRouterMiddleware(choices={"fast": ModelChoice(model, None)}, instructions="Which model?")
    agent = create_agent(model, [delete_file], middleware=[router, AutoModeMiddleware(tools=[delete_file])])
    return lambda *handlers: invoke(agent, {"messages": [HumanMessage("Tidy up, s'il vous plaît")]}, *handlers)


def check_receipts(jev):
    """Checks that each call has one verifying receipt of what was sent, and gives the facts' values."""
    facts = crux_jev.facts("jev:e", all_versions=True)
    values = [json.loads(fact.value) for fact in facts]
    assert sorted(value["request_id"] for value in values) == sorted(jev.received)
    for fact, value in zip(facts, values, strict=True):
        assert crux_jev.verify(fact.source_receipt, entity="e")
        signed = bytes.fromhex(crux_jev.receipt(fact.source_receipt)["payload"]["body_cbor_hex"])
        assert prompt_hash(jev.received[value["request_id"]]).encode() in signed
        assert value["invocation_id"].encode() in signed and b"retrieval_set_hash" not in signed
        assert value["retrieval_set_hash"] is None and "retrieved" not in value
    return values


def pending(handler):
    return len(handler._by_uuid) + len(handler._by_text)


def test_an_agent_leaves_one_receipt_for_each_jev_call(run_agent, deleted, jev):
    handler, runs = JevReceiptHandler(entity="e"), Runs()
    run_agent(handler, runs)
    assert sorted(deleted) == ["b.txt", "café.txt"]
    values = check_receipts(jev)
    assert sorted(name for value in values for name in value["answers"]) == ["is_risky", "is_risky", "model_route"]
    assert sorted(value["invocation_id"] for value in values) == sorted(runs.ids)
    assert pending(handler) == 0


@pytest.mark.parametrize("raise_error", [True, False])
def test_the_tool_does_not_run_unrecorded_unless_told_to(run_agent, deleted, jev, home, raise_error):
    def lose_the_ledger_after_routing(path, body):
        if "is_risky" in body["questions"]:
            (home / "ledger.db").unlink(missing_ok=True)
        return 200, answer(body)

    jev.respond = lose_the_ledger_after_routing
    handler = JevReceiptHandler(entity="e")
    handler.raise_error = raise_error
    if not raise_error:
        run_agent(handler)
        assert len(deleted) == 2
        return
    with pytest.raises(crux_jev.DecisionNotRecorded) as raised:
        run_agent(handler)
    assert deleted == []
    assert raised.value.decision.answers == {"is_risky": {"type": "noul", "noul": 0.25}}
    assert raised.value.decision.state == jev.received[raised.value.decision.request_id]["state"]


def test_a_daemon_that_will_not_sign_stops_the_agent(run_agent, deleted, daemon):
    daemon.replies["/v1/mediation/receipts"] = (500, {})
    with pytest.raises(crux_jev.DecisionNotRecorded):
        run_agent(JevReceiptHandler(entity="e"))
    assert deleted == []


def test_the_hash_is_of_what_was_sent_whatever_changes_afterwards(invoke, jev):
    state = {"z": [HumanMessage("héllo", id="m1"), (1.0, 10**30, 2e-05)], "a": None}
    questions = {
        "pick": Choice(instructions={"b": None, "a": 1}, criteria={"z": None, "a": "first"}),
        "rate": Score(instructions="How bad?", criteria=["low", "high"]),
    }
    jev.respond = lambda path, body: state.clear() or (200, answer(body))
    chain = RunnableLambda(lambda given: given) | TypeSafeClassifier().with_config(run_name="renamed")
    invoke(chain, {"state": state, "questions": questions}, JevReceiptHandler(entity="e"))
    assert len(check_receipts(jev)) == 1


@pytest.mark.parametrize("kind", [uuid.UUID, str])
def test_a_chosen_run_id_is_the_invocation_id(invoke, kind):
    recorded, run_id = [], str(uuid.uuid4())
    handler = JevReceiptHandler(entity="e", on_recorded=recorded.append)
    invoke(TypeSafeClassifier(), REQUEST, handler, run_id=kind(run_id))
    assert ([each.invocation_id for each in recorded], pending(handler)) == ([run_id], 0)


def test_a_run_that_fails_or_never_ends_leaves_nothing_behind(invoke, jev):
    handler = JevReceiptHandler(entity="e")
    jev.respond = lambda path, body: (500, {})
    with pytest.raises(Exception, match="500"):
        invoke(TypeSafeClassifier(), REQUEST, handler)
    assert (pending(handler), crux_jev.history("e")) == (0, [])

    run_id, metadata = uuid.uuid4(), {"ls_provider": "typesafe", "ls_model_name": "m"}
    handler.on_chain_start(None, REQUEST, run_id=run_id, metadata=metadata, run_type="llm")
    assert pending(handler) == 1
    del run_id
    assert pending(handler) == 0


def test_langchain_can_make_a_tool_of_a_governed_function(invoke):
    @tool
    @crux_jev.governed(agent_id="bot")
    def echo(text: str, times: int = 1) -> str:
        """Repeats text."""
        return text * times

    assert (echo.name, echo.description, list(echo.args)) == ("echo", "Repeats text.", ["text", "times"])
    assert invoke(echo, {"text": SSN, "times": 2}) == "<SSN><SSN>"


def test_the_official_sdk_can_take_jevs_place(jev):
    def through_sdk(request):
        with TypeSafeClient() as sdk:
            response = sdk.system_one(**request).raw_http_response
        return response.content, response.headers.get("x-typesafe-request-id")

    questions = {**QUESTIONS, "who": {"criteria": {"z": None, "a": "é"}, "type": "choice", "instructions": "Who?"}}
    options = {"entity": "e", "token_budget": 9, "untrusted": {"z": 1.0, "a": 10**30, "n": None}, "jev": through_sdk}
    decided = crux_jev.decide(questions, **options)
    assert decided.prompt_hash == prompt_hash(jev.received[decided.request_id])
    assert crux_jev.verify(decided.receipt_id, entity="e")

    jev.respond = lambda path, body: (401, {})
    with pytest.raises(TypeSafeAuthenticationError):
        crux_jev.decide(questions, **options)


def test_the_current_span_links_to_the_receipt(invoke, jev):
    tracer, recorded = TracerProvider().get_tracer("test"), []
    with tracer.start_as_current_span("direct") as direct:
        recorded.append(crux_jev.decide(QUESTIONS, entity="e", token_budget=0))
    with tracer.start_as_current_span("langchain") as chained:
        invoke(TypeSafeClassifier(), REQUEST, JevReceiptHandler(entity="e", on_recorded=recorded.append))

    for span, decided, past, request_id in zip(
        (direct, chained), recorded, crux_jev.history("e"), jev.received, strict=True
    ):
        values = [past.receipt_id, past.fact_id, request_id, "jev-1.13.0"]
        names = ["crux.receipt_id", "crux.fact_id", "jev.request_id", "jev.model_version"]
        assert dict(span.attributes) == dict(zip(names, values, strict=True))
        names = ["crux_receipt_id", "crux_fact_id", "jev_request_id", "jev_model_version"]
        assert decided.langfuse_metadata == dict(zip(names, values, strict=True))
