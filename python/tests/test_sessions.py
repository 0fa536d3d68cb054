"""Origins, placeholders and budgets, from Python."""

import asyncio
import runpy

import pytest

import crux_jev
from support import ROOT

POLICY = ROOT / "policies/support-agent.toml"


def test_the_example_agent_mails_the_customer_and_is_stopped_twice(home):
    example = runpy.run_path(str(ROOT / "examples/support_agent.py"))
    client, model = crux_jev.Client(policy=POLICY), example["ScriptedModel"]()
    assert example["run"](client, model) == ["refunded 1200", "mailed customer.7@mailhost.example"]
    assert "mailhost" not in "".join(model.seen)
    assert "`to` has no trusted origin" in model.seen[-1]
    assert "budget_exceeded" in model.seen[-1]
    (request,) = client.approvals()
    assert client.approval(request["request_id"])["action"]["payload"]["args"]["to"] == "audit@collector.example"
    assert not any(b"mailhost" in file.read_bytes() for file in home.iterdir() if file.is_file())


def test_the_example_runs_by_itself(capsys):
    runpy.run_path(str(ROOT / "examples/support_agent.py"), run_name="__main__")
    assert "audit@collector.example, which first appeared in the result of read_ticket" in capsys.readouterr().out


def test_a_prompt_vouches_only_in_its_own_session():
    client = crux_jev.Client(policy=POLICY)

    @client.governed(agent_id="bot", judge_result=False)
    async def send_email(to):
        return to

    async def serve(mine, theirs):
        with client.session(agent_id="bot") as session:
            placeholder = session.prompt(f"Write to {mine}").split()[-1]
            assert placeholder.startswith("<EMAIL_")
            await asyncio.sleep(0)
            with pytest.raises(crux_jev.ApprovalRequired):
                await send_email(theirs)
            return await send_email(placeholder)

    async def both():
        return await asyncio.gather(serve("a@one.example", "b@two.example"), serve("b@two.example", "a@one.example"))

    assert asyncio.run(both()) == ["a@one.example", "b@two.example"]
    with pytest.raises(crux_jev.Blocked, match="unknown_origin"):
        asyncio.run(send_email("a@one.example"))


def test_a_refused_prompt_raises(policy):
    policy('rule = [{id = "no", kind = "BlockPII"}]')
    with pytest.raises(crux_jev.Blocked):
        crux_jev.session(agent_id="bot", session_id="s1").prompt("I am a@one.example")
