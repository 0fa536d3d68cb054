"""The Python SDKs, which find the gateway and their token in their own environment variables."""

import asyncio
import json
from collections.abc import Callable
from functools import partial
from typing import Any

import agents
import anthropic
import openai
import tappass
from provider import CARD, MODEL

# The text of a reply, its calls, and what the client would send next to give each call a result.
Turn = tuple[str, list[tuple[str, Any]], list[Any]]
HEARD = "Heard <CARD>, and <SSN>."
ZOE = {"customer": "Zoë"}


def user(text: str) -> list[Any]:
    return [{"role": "user", "content": text}]


def chat(messages: list[Any], is_streamed: bool) -> Turn:
    api = openai.OpenAI().chat.completions
    if is_streamed:
        with api.stream(model="m", messages=messages) as stream:
            choice = stream.get_final_completion().choices[0]
    else:
        choice = api.create(model="m", messages=messages).choices[0]
    calls = choice.message.tool_calls or []
    assert choice.finish_reason == ("tool_calls" if calls else "stop")
    results = [{"role": "tool", "tool_call_id": call.id, "content": CARD} for call in calls]
    made = [(call.function.name, json.loads(call.function.arguments)) for call in calls]
    return choice.message.content, made, [choice.message, *results]


def responses(items: list[Any], is_streamed: bool) -> Turn:
    api = openai.OpenAI().responses
    if is_streamed:
        with api.stream(model="m", input=items) as stream:
            deltas = [event.delta for event in stream if event.type == "response.output_text.delta"]
            reply = stream.get_final_response()
        assert "".join(deltas) == reply.output_text
    else:
        reply = api.create(model="m", input=items)
    assert reply.output[0].encrypted_content == "c2VhbGVk"
    calls = [item for item in reply.output if item.type == "function_call"]
    results = [{"type": "function_call_output", "call_id": call.call_id, "output": CARD} for call in calls]
    return reply.output_text, [(call.name, json.loads(call.arguments)) for call in calls], [*reply.output, *results]


def claude(messages: list[Any], is_streamed: bool) -> Turn:
    api = anthropic.Anthropic().messages
    if is_streamed:
        with api.stream(model="m", max_tokens=99, messages=messages) as stream:
            reply = stream.get_final_message()
    else:
        reply = api.create(model="m", max_tokens=99, messages=messages)
    calls = [block for block in reply.content if block.type == "tool_use"]
    assert (reply.content[0].signature, reply.stop_reason) == ("c2lnbmVk", "tool_use" if calls else "end_turn")
    results = [{"type": "tool_result", "tool_use_id": call.id, "content": CARD} for call in calls]
    text = "".join(block.text for block in reply.content if block.type == "text")
    more = [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]
    return text, [(call.name, call.input) for call in calls], more


def raises(kind: type[Exception], words: str, attempt: Callable[[], object]) -> None:
    try:
        attempt()
    except kind as error:
        assert words in str(error), error
    else:
        raise AssertionError(f"there was no {kind.__name__}")


def check_api(ask: Callable[[list[Any], bool], Turn], sdk: Any, is_streamed: bool) -> None:
    assert ask(user(CARD), is_streamed)[:2] == (HEARD, [])
    text, calls, more = ask(user("Use wipe lookup"), is_streamed)
    assert "`no-wipes`" in text and calls == [("lookup", ZOE)], (text, calls)
    assert ask(user("Use wipe lookup") + more, is_streamed)[0] == HEARD
    assert ask(user("Use wipe"), is_streamed)[1] == []
    raises(sdk.PermissionDeniedError, "`no-codename`", partial(ask, user("Bluebird"), is_streamed))
    if is_streamed:
        raises(sdk.APIError, "broke off", partial(ask, user("Break"), is_streamed))


async def check_agents() -> None:
    ran = []

    def lookup(customer: str) -> str:
        ran.append(customer)
        return CARD

    def wipe(customer: str) -> str:
        ran.append(f"wiped {customer}")
        return "done"

    tools = [agents.function_tool(lookup), agents.function_tool(wipe)]
    for model in "m", agents.OpenAIChatCompletionsModel("m", openai.AsyncOpenAI()):
        agent = agents.Agent(name="support", instructions="Help.", model=model, tools=tools)
        assert (await agents.Runner.run(agent, "Use wipe lookup")).final_output == HEARD
        streamed = agents.Runner.run_streamed(agent, "Use wipe lookup")
        assert [event async for event in streamed.stream_events()] and streamed.final_output == HEARD
    agent = agents.Agent(name="support", model="m", tools=tools)
    assert (await agents.Runner.run(agent, "Use wipe lookup", auto_previous_response_id=True)).final_output == HEARD
    assert ran == ["Zoë"] * 5, ran


def check_tappass() -> None:
    agent = tappass.Agent()
    assert agent.chat(CARD).content == HEARD
    assert "".join(chunk.delta for chunk in agent.stream(CARD)) == HEARD
    assert [call.name for call in agent.chat("Use wipe lookup").tool_calls] == ["lookup"]
    raises(tappass.PolicyBlockError, "", lambda: agent.chat("Bluebird"))
    raises(tappass.PolicyBlockError, "", lambda: list(agent.stream("Bluebird")))


def main() -> None:
    for ask, sdk in (chat, openai), (responses, openai), (claude, anthropic):
        for is_streamed in False, True:
            check_api(ask, sdk, is_streamed)
    for client in openai.OpenAI(), anthropic.Anthropic():
        assert [model.id for model in client.models.list()] == [MODEL]
    assert anthropic.Anthropic().messages.count_tokens(model="m", messages=user(CARD)).input_tokens == 7
    asyncio.run(check_agents())
    check_tappass()
    print("Python: openai, anthropic, openai-agents and tappass work through the gateway")


if __name__ == "__main__":
    main()
