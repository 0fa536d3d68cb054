"""Asking for a Decision, and waiting for a person if it is held.

The logic is written once, as generators that yield how many seconds to pause. `finish` runs one on
this thread. `finish_async` pauses on the event loop, so a waiting call holds no thread and can be cancelled.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Generator
from typing import Any, TypeAlias, TypeVar, cast

from ._decision import Decision
from ._errors import ApprovalRequired, Blocked, Invalid, Refused, Unavailable

_T = TypeVar("_T")
Steps: TypeAlias = Generator[float, None, _T]
_POLL_SECONDS = 0.5
_log = logging.getLogger("crux_jev")


class Judge:
    def __init__(
        self,
        govern: Callable[[dict[str, Any]], Decision],
        approval: Callable[[str], dict[str, Any]],
        wait: float,
    ) -> None:
        # `wait=True` would be one second.
        if isinstance(wait, bool) or not isinstance(wait, int | float) or not wait >= 0:
            raise Invalid("wait is not a number of seconds", "bad_tool", "pass one such as 600, or math.inf")
        self._govern = govern
        self._approval = approval
        self._wait = wait

    def ask(self, behavior: dict[str, Any], subject: str, tool_ran: bool) -> Steps[Decision | Refused]:
        """The Decision that allows `behavior`, or else the refusal of `subject`."""
        deadline = time.monotonic() + self._wait
        while (decision := self._govern(behavior)).outcome == "escalate" and decision.approval:
            request_id = decision.approval["request_id"]
            state = yield from self._await_ruling(request_id, deadline)
            if state == "pending":
                fix = f"ask a person to approve {request_id}, then make the same call again"
                return ApprovalRequired(f"{subject} needs approval as request {request_id}", fix, decision, tool_ran)
            # Asking again would open a new request for what nobody has granted.
            if state not in ("approved", "spent", "denied"):
                ended = Blocked(f"{subject} is blocked: request {request_id} is {state}", None, decision, tool_ran)
                ended.code = f"approval_{state}"
                return ended
        return decision if decision.allowed else _blocked(decision, subject, tool_ran)

    def _await_ruling(self, request_id: str, deadline: float) -> Steps[str]:
        if self._wait:
            _log.info("waiting for a ruling on %s", request_id)
        while (left := deadline - time.monotonic()) > 0:
            yield min(left, _POLL_SECONDS)
            try:
                state = self._approval(request_id)["state"]
            except Unavailable as error:
                # The request outlives a restart of the server, and so does the wait.
                _log.info("still waiting for %s: %s", request_id, error)
                continue
            if state != "pending":
                return str(state)
        return "pending"


def _blocked(decision: Decision, subject: str, tool_ran: bool) -> Blocked:
    message = f"{subject} is blocked"
    if decision.reason == "approval_denied" and (approval := decision.approval):
        message += f": a person denied request {approval['request_id']}"
        message += f', saying "{reason}"' if (reason := approval.get("reason")) else ""
    missing = decision.reason == "no_policy_compiled"
    fix = "pass policy=, set CRUX_JEV_POLICY, or run `crux-jev policy init`" if missing else None
    return Blocked(message, fix, decision, tool_ran)


def finish(steps: Steps[_T]) -> _T:
    while not isinstance(step := _advance(steps), StopIteration):
        time.sleep(step)
    return cast("_T", step.value)


async def finish_async(steps: Steps[_T]) -> _T:
    while not isinstance(step := await asyncio.to_thread(_advance, steps), StopIteration):
        await asyncio.sleep(step)
    return cast("_T", step.value)


def _advance(steps: Steps[object]) -> float | StopIteration:
    try:
        return next(steps)
    except StopIteration as end:
        return end
