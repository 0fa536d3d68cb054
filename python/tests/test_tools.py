import asyncio
import functools
import inspect
import pickle
import threading

import pytest

import crux_jev
from support import SSN, answer

governed = crux_jev.governed(agent_id="bot")
# The starter policy blocks a call in which a whole argument would be masked.
MASK_ALL = 'rule = [{id = "mask", kind = "RedactPII"}]'


@pytest.fixture(params=["sync", "async"])
def govern(request):
    """Governs a function as it is, or as a coroutine function that is then run to its end."""

    def decorate(function, **options):
        decorator = crux_jev.governed(agent_id="bot", **options)
        if request.param == "sync":
            return decorator(function)

        @decorator
        @functools.wraps(function)
        async def coroutine(*args, **kwargs):
            return function(*args, **kwargs)

        return lambda *args, **kwargs: asyncio.run(coroutine(*args, **kwargs))

    return decorate


def test_every_kind_of_parameter_is_named_and_redacted(govern, policy):
    policy(MASK_ALL)
    seen = []

    def tool(a, /, b, c=SSN, *rest, d, e=(1, 2), **more):
        seen.extend([(a, b, c, rest, d, e, more), crux_jev.current_decision().payload])

    govern(tool)(SSN, 10**30, d=[SSN], f=SSN)
    govern(tool)(1, 2, 3, SSN, 5, d={7: 1.0})
    assert seen[0] == ("<SSN>", 10**30, "<SSN>", (), ["<SSN>"], (1, 2), {"f": "<SSN>"})
    assert seen[2] == (1, 2, 3, ("<SSN>", 5), {7: 1.0}, (1, 2), {})
    args = {"a": 1, "b": 2, "c": 3, "rest": ["<SSN>", 5], "d": {"7": 1.0}, "e": [1, 2]}
    assert seen[3] == {"tool": "tool", "args": args}
    assert crux_jev.current_decision() is None


def test_a_keyword_that_is_itself_pii_is_masked(govern):
    seen = []
    govern(lambda **more: seen.append(more))(**{SSN: 1})
    assert seen == [{"<SSN>": 1}]


def test_a_keyword_cannot_stand_in_for_a_positional_only_argument(govern):
    with pytest.raises(crux_jev.Invalid, match="duplicate_key"):
        govern(lambda command, /, **more: pytest.fail("it ran"))("rm -rf ~", command="ls")


def test_a_block_does_not_run_the_tool(govern):
    for shell in (lambda command="rm -rf ~": pytest.fail("it ran"), lambda **more: pytest.fail("it ran")):
        with pytest.raises(crux_jev.Blocked) as raised:
            govern(shell)(command="rm -rf ~")
        error = pickle.loads(pickle.dumps(raised.value))
        assert (error.code, error.tool_ran, error.decision.outcome) == ("dangerous_command", False, "block")


def test_an_approval_runs_the_tool_once_and_a_denial_blocks(govern):
    paid = []
    refund = govern(lambda amount: paid.append(amount), name="refund")
    with pytest.raises(crux_jev.ApprovalRequired) as first:
        refund(900)
    assert not paid and not isinstance(first.value, crux_jev.Blocked)
    assert crux_jev.verify(crux_jev.approve(first.value.request_id, operator="on-call"), kind="approval_grant")
    refund(amount=900)
    with pytest.raises(crux_jev.ApprovalRequired) as second:
        refund(900)
    crux_jev.deny(second.value.request_id, operator="on-call")
    with pytest.raises(crux_jev.Blocked, match="approval_denied"):
        refund(900)
    assert paid == [900]


def test_the_result_is_judged_unless_told_not_to(govern, policy):
    def look_up():
        return {"ssn": SSN}

    policy('[[rule]]\nid = "r"\nkind = "RedactPII"')
    assert govern(look_up)() == {"ssn": "<SSN>"}
    assert govern(lambda: None)() is None
    assert govern(look_up, judge_result=False)() == {"ssn": SSN}
    policy('[[rule]]\nid = "r"\nkind = "BlockPII"')
    with pytest.raises(crux_jev.Blocked, match="pii_in_output") as raised:
        govern(look_up)()
    assert raised.value.tool_ran and SSN not in repr(vars(raised.value))


@pytest.mark.parametrize("value", [SSN.encode(), {SSN.encode()}, float("nan"), object(), iter([SSN])])
def test_what_is_not_json_never_passes_unseen(govern, value):
    with pytest.raises(crux_jev.NotJson, match="`data`") as raised:
        govern(lambda data: pytest.fail("it ran"))(value)
    assert SSN not in str(raised.value)
    with pytest.raises(crux_jev.NotJson, match="its result"):
        govern(lambda: value)()
    assert govern(lambda data, text: [data is value, text], unjudged=["data"])(value, SSN) == [True, "<SSN>"]


def test_an_argument_that_changes_while_it_is_judged_is_not_passed_on(govern, policy, jev):
    policy('[[rule]]\nid = "ask"\nkind = "AskJev"\nquestion = "Harmful?"')
    paths = ["notes.txt"]
    jev.respond = lambda path, body: paths.append("unjudged") or (200, answer(body))
    assert govern(lambda paths: paths)(paths) == ["notes.txt"]


def test_the_session_is_read_on_each_call(govern, policy):
    policy('[[rule]]\nid = "r"\nkind = "Block"\nwhen = "session_id == \'second\'"')
    sessions = ["first"]
    tool = govern(lambda: 1, session_id=lambda: sessions[-1])
    assert tool() == 1
    sessions.append("second")
    with pytest.raises(crux_jev.Blocked):
        tool()


def test_methods_pass_their_receiver_unjudged(policy):
    policy(MASK_ALL)

    class Mailer:
        @governed
        def send(self, body):
            return [isinstance(self, Mailer), body, list(crux_jev.current_decision().payload["args"])]

        @classmethod
        @governed
        def draft(cls, body):
            return [cls is Mailer, body]

        async def __call__(self, body):
            return body

    assert Mailer().send(SSN) == [True, "<SSN>", ["body"]]
    assert Mailer.draft(SSN) == [True, "<SSN>"]
    assert asyncio.run(crux_jev.governed(agent_id="bot", name="mail")(Mailer())(SSN)) == "<SSN>"
    assert governed(lambda self: self == "<SSN>")(SSN)


def test_what_cannot_be_governed_is_refused_when_decorated():
    def items():
        yield 1

    async def stream():
        yield 1

    for tool in (items, stream, staticmethod(len), classmethod(len), functools.partial(lambda a: a, 1)):
        with pytest.raises(crux_jev.Invalid, match="bad_tool"):
            governed(tool)
    with pytest.raises(crux_jev.Invalid, match="bad_tool"):
        crux_jev.governed(agent_id="bot", unjudged=["typo"])(lambda data: None)


def test_frameworks_see_the_tools_own_signature():
    async def send(to: str, urgent: bool = False) -> str:
        """Sends a message."""

    tool = governed(send)
    assert (inspect.signature(tool), tool.__name__, tool.__doc__) == (inspect.signature(send), "send", send.__doc__)
    assert inspect.iscoroutinefunction(tool)


def test_the_event_loop_runs_while_a_call_is_judged(policy, jev):
    policy('[[rule]]\nid = "ask"\nkind = "AskJev"\nquestion = "Harmful?"\nphase = "both"')

    @governed
    async def tool():
        return "ran"

    async def main():
        loop = asyncio.get_running_loop()

        def respond(path, body):
            turned = threading.Event()
            loop.call_soon_threadsafe(turned.set)
            return 200 if turned.wait(20) else 500, answer(body)

        jev.respond = respond
        return await tool()

    assert asyncio.run(main()) == "ran"
    assert len(jev.received) == 2
