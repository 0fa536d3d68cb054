"""The decorator under real agent frameworks, with a scripted model."""

import asyncio
import dataclasses
import datetime
import decimal
import math
import pickle
import threading
import time

import agents
import pydantic
import pytest
from langchain_core.messages import AIMessage
from langchain_core.tools import tool as langchain_tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from openai import AsyncOpenAI

import crux_jev
from support import SSN, Server

ASK = 'rule = [{id = "ask", kind = "RequireApproval", expires_in = %d}]'
MASK = 'rule = [{id = "mask", kind = "RedactPII"}]'


def under_openai_agents(function, arguments):
    """What the model is sent as the tool's result."""
    call = {"id": "c1", "type": "function", "function": {"name": function.__name__, "arguments": arguments}}

    def respond(path, body):
        last = body["messages"][-1]
        message = {"content": last["content"]} if last["role"] == "tool" else {"tool_calls": [call]}
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", **message}}
        return 200, {"id": "1", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice]}

    with Server(respond) as server:
        model = agents.OpenAIChatCompletionsModel("m", AsyncOpenAI(base_url=server.url, api_key="loopback"))
        agent = agents.Agent(name="support", model=model, tools=[agents.function_tool(function)])
        run = agents.Runner.run(agent, "go", run_config=agents.RunConfig(tracing_disabled=True))
        return asyncio.run(run).final_output


def under_langgraph(function, arguments):
    graph = StateGraph(MessagesState).add_node("tools", ToolNode([langchain_tool(function)])).add_edge(START, "tools")
    call = {"id": "c1", "name": function.__name__, "args": pydantic.TypeAdapter(dict).validate_json(arguments)}
    app, state = graph.compile(), {"messages": [AIMessage("", tool_calls=[call])]}
    state = asyncio.run(app.ainvoke(state)) if asyncio.iscoroutinefunction(function) else app.invoke(state)
    return state["messages"][-1].content


@pytest.fixture(params=[under_openai_agents, under_langgraph])
def run(request):
    return request.param


def when_pending(act):
    """Acts on the first request, from another thread, once it appears."""

    def watch():
        while not (pending := crux_jev.approvals()):
            time.sleep(0.02)
        act(pending[0]["request_id"], operator="on-call")

    threading.Thread(target=watch, daemon=True).start()


def refund(amount: int) -> str:
    """Refunds an order."""
    return f"refunded {amount}"


async def refund_async(amount: int) -> str:
    """Refunds an order."""
    return refund(amount)


@pytest.mark.parametrize(
    ("run", "function", "options"),
    [
        (under_langgraph, refund, {}),
        (under_langgraph, refund_async, {}),
        (under_langgraph, refund, {"on_refusal": "return"}),
        (under_openai_agents, refund_async, {}),
        (under_openai_agents, refund, {"on_refusal": "return"}),
    ],
)
def test_the_model_gets_the_reason_and_the_requests_id(run, function, options):
    tool = crux_jev.governed(agent_id="bot", name="refund", **options)(function)
    heard = run(tool, '{"amount": 900}')
    (request,) = crux_jev.approvals()
    assert all(word in heard for word in (request["request_id"], request["reason"], request["matched_rule"]))
    crux_jev.deny(request["request_id"], operator="on-call", reason="too much")
    heard = run(tool, '{"amount": 900}')
    assert request["request_id"] in heard and "approval_denied" in heard and "too much" in heard


def test_code_inside_a_frameworks_tool_still_gets_the_exception(run):
    inner = crux_jev.governed(agent_id="bot")(refund)

    def outer(amount: int) -> str:
        """Refunds an order."""
        for call in (lambda: inner(amount), lambda: langchain_tool(inner).invoke({"amount": amount})):
            with pytest.raises(crux_jev.ApprovalRequired) as raised:
                call()
            assert pickle.loads(pickle.dumps(raised.value)).for_model == raised.value.for_model
        return "both raised"

    assert run(outer, '{"amount": 900}') == "both raised"


def test_an_async_tool_that_awaits_another_still_gets_the_exception(run):
    async def outer(amount: int) -> str:
        """Refunds an order."""
        with pytest.raises(crux_jev.ApprovalRequired):
            await crux_jev.governed(agent_id="bot", name="refund")(refund_async)(amount)
        return "it raised"

    assert run(outer, '{"amount": 900}') == "it raised"


def test_raise_keeps_a_refusal_from_the_model():
    tool = crux_jev.governed(agent_id="bot", name="refund", on_refusal="raise")(refund_async)
    assert under_openai_agents(tool, '{"amount": 900}').startswith("An error occurred")
    with pytest.raises(crux_jev.ApprovalRequired):
        under_langgraph(tool, '{"amount": 900}')


@pytest.mark.parametrize("act", ["approve", "deny", "cancel"])
def test_a_rulings_reason_is_kept_masked(act):
    with pytest.raises(crux_jev.ApprovalRequired) as raised:
        crux_jev.governed(agent_id="bot")(refund)(900)
    getattr(crux_jev, act)(raised.value.request_id, operator="on-call", reason=f"for {SSN}")
    assert crux_jev.approval(raised.value.request_id)["ruling_reason"] == "for <SSN>"


def test_the_model_gets_a_rules_advice():
    with pytest.raises(crux_jev.Blocked) as raised:
        crux_jev.governed(agent_id="bot")(lambda ssn: pytest.fail("it ran"))(SSN)
    assert raised.value.decision.details["evidence"]["advice"] in raised.value.for_model


def test_a_call_that_waits_goes_on_once_it_is_approved(run):
    when_pending(crux_jev.approve)
    assert run(crux_jev.governed(agent_id="bot", wait=120)(refund), '{"amount": 900}') == "refunded 900"
    assert [request["state"] for request in crux_jev.approvals(only_pending=False)] == ["spent"]


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize(("act", "code"), [("deny", "denied"), ("cancel", "cancelled"), (None, "expired")])
def test_a_wait_ends_with_its_request_and_opens_no_other(policy, is_async, act, code):
    policy(ASK % (600 if act else 1))
    tool = crux_jev.governed(agent_id="bot", wait=math.inf)(refund_async if is_async else refund)
    if act:
        when_pending(getattr(crux_jev, act))
    with pytest.raises(crux_jev.Blocked) as raised:
        asyncio.run(tool(1)) if is_async else tool(1)
    assert raised.value.code == f"approval_{code}"
    assert [request["state"] for request in crux_jev.approvals(only_pending=False)] == [code]


def test_a_wait_ends_once_an_edit_voids_its_request(policy, tmp_path):
    policy('include = "base.toml"')
    base, edited = tmp_path / "base.toml", tmp_path / "edited.toml"
    base.write_text(ASK % 600)
    edited.write_text(ASK % 900)
    when_pending(lambda id, operator: edited.replace(base))
    with pytest.raises(crux_jev.Blocked, match="approval_void"):
        crux_jev.governed(agent_id="bot", wait=120)(refund)(1)


def test_a_wait_that_runs_out_or_is_cancelled_leaves_the_request_pending(policy):
    policy(ASK % 600)
    with pytest.raises(crux_jev.ApprovalRequired) as raised:
        crux_jev.governed(agent_id="bot", wait=0.1)(refund)(1)
    tool = crux_jev.governed(agent_id="bot", name="refund", wait=math.inf)(refund_async)
    with pytest.raises(asyncio.TimeoutError):
        asyncio.run(asyncio.wait_for(tool(1), 0.7))
    assert [request["request_id"] for request in crux_jev.approvals()] == [raised.value.request_id]


def test_what_runs_after_a_wait_is_what_was_approved(policy):
    policy(ASK % 600)
    paths = ["notes.txt"]
    when_pending(lambda id, operator: (paths.append("unseen"), crux_jev.approve(id, operator=operator)))
    assert crux_jev.governed(agent_id="bot", wait=120)(lambda paths: paths)(paths) == ["notes.txt"]


@pytest.mark.parametrize("options", [{"wait": True}, {"wait": -1}, {"wait": math.nan}, {"on_refusal": "ignore"}])
def test_unusable_options_are_refused(options):
    with pytest.raises(crux_jev.Invalid, match="bad_tool"):
        crux_jev.governed(agent_id="bot", **options)(refund)


@dataclasses.dataclass(frozen=True, slots=True)
class Order:
    total: decimal.Decimal
    note: str


class Customer(pydantic.BaseModel, frozen=True, extra="allow"):
    since: datetime.date
    site: pydantic.HttpUrl
    tags: set[str]
    orders: list[Order]
    ssn: str = pydantic.Field(exclude=True)


def customer(ssn):
    orders = [Order(decimal.Decimal("9.90"), f"for {ssn}")]
    return Customer(since="2024-05-01", site="https://example.com", tags={"b", "a"}, orders=orders, ssn=ssn, more=ssn)


def test_models_and_dataclasses_keep_their_types_and_lose_what_is_masked(policy):
    policy(MASK)
    governed = crux_jev.governed(agent_id="bot")
    clean, private = customer("none"), customer(SSN)
    assert governed(lambda: clean)() is clean
    assert governed(lambda: {"found": [private]})() == {"found": [customer("<SSN>")]}
    assert governed(lambda who: who == customer("<SSN>"))(private)
    assert governed(lambda: pydantic.RootModel[list[str]]([SSN]))().root == ["<SSN>"]
    assert private == customer(SSN)


def test_a_model_that_would_still_show_a_masked_value_becomes_plain_json(policy):
    class Hidden(pydantic.BaseModel):
        _ssn: str = SSN

        @pydantic.computed_field
        def ssn(self) -> str:
            return self._ssn

    policy(MASK)
    assert crux_jev.governed(agent_id="bot")(lambda: Hidden())() == {"ssn": "<SSN>"}


def test_the_model_reads_a_masked_model(run, policy):
    def look_up(order: Order) -> Customer:
        """Finds who placed an order."""
        assert order == Order(decimal.Decimal(5), "<SSN>")
        return customer(SSN)

    policy(MASK)
    heard = run(crux_jev.governed(agent_id="bot")(look_up), f'{{"order": {{"total": 5, "note": "{SSN}"}}}}')
    assert "for <SSN>" in heard and SSN not in heard
