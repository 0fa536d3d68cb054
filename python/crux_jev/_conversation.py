"""One agent's session: what its origins, placeholders and per-session limits belong to."""

import uuid
from collections.abc import Callable
from contextvars import ContextVar, Token
from typing import Any, cast

from ._decision import Decision
from ._errors import ApprovalRequired, Blocked

_current: ContextVar[str | None] = ContextVar("crux_jev_session", default=None)
_entered: ContextVar[tuple[Token[str | None], ...]] = ContextVar("crux_jev_entered", default=())


def current_session_id() -> str | None:
    """The id of the session whose `with` block this code runs in."""
    return _current.get()


class Session:
    """Inside its `with` block, governed tools that name no `session_id` use this one.

    Tasks that start in the block inherit it. A plain thread does not: give it `contextvars.copy_context()`.
    """

    def __init__(self, govern: Callable[[dict[str, Any]], Decision], agent_id: str, session_id: str | None) -> None:
        self._govern = govern
        self.agent_id = agent_id
        self.id = uuid.uuid4().hex if session_id is None else session_id

    def __enter__(self) -> "Session":
        _entered.set((*_entered.get(), _current.set(self.id)))
        return self

    def __exit__(self, *_: object) -> None:
        *outer, token = _entered.get()
        _current.reset(token)
        _entered.set(tuple(outer))

    def govern(self, behavior: dict[str, Any]) -> Decision:
        """Judges one Behavior as a part of this session."""
        return self._govern({**behavior, "agent_id": self.agent_id, "session_id": self.id})

    def prompt(self, text: str) -> str:
        """Judges what the user said, and returns the text to give the model, with its masks.

        The values in it now have the origin `"prompt"`, so pass only the user's own words.
        Raises `Blocked` or `ApprovalRequired`.
        """
        decision = self.govern({"type": "PROMPT_SUBMIT", "payload": {"prompt": text}})
        if decision.payload is not None:
            return cast("str", decision.payload["prompt"])
        if decision.outcome == "escalate" and (approval := decision.approval):
            fix = f"ask a person to approve {approval['request_id']}, then submit it again"
            raise ApprovalRequired("this prompt needs approval", fix, decision, False)
        raise Blocked("this prompt is blocked", None, decision, False)
