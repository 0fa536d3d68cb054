"""Every exception of the package. None of them allows anything."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._decision import Decision
    from ._results import Answered


class Error(Exception):
    """A stable `code`, the same as in JSON and HTTP, and the `fix` if one is known."""

    def __init__(self, message: str, code: str, fix: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.code = code
        self.fix = fix

    def __str__(self) -> str:
        return f"{self.code}: {self.message}" + (f" (fix: {self.fix})" if self.fix else "")

    def __reduce__(self) -> tuple[Any, ...]:
        # A process pool pickles what its worker raised, and each subclass has its own arguments.
        return Exception.__new__, (type(self),), {**vars(self), "args": self.args}


class Unavailable(Error):
    """A store, a server or Jev failed before any answer."""


class Invalid(Error, ValueError):
    """The request or the configuration is wrong."""


class NotJson(Invalid, TypeError):
    """A value has no JSON form. It is caught as whichever of the two `json.dumps` would raise."""


class Unverified(Error):
    """Evidence, such as a mandate, does not verify."""


class TamperedRequest(Unverified):
    """A stored request or decision is not the one that was signed."""


class DecisionNotRecorded(Error):
    """Jev answered, but the decision is not on record. `decision` keeps the unchecked answers."""

    def __init__(self, message: str, code: str, fix: str | None, decision: Answered) -> None:
        super().__init__(message, code, fix)
        self.decision = decision


class Refused(Error):
    """The policy did not allow a tool's call or, if `tool_ran`, its result."""

    def __init__(self, message: str, fix: str | None, decision: Decision, tool_ran: bool) -> None:
        super().__init__(message, decision.reason, fix)
        self.decision = decision
        self.tool_ran = tool_ran

    @property
    def for_model(self) -> str:
        """What to tell the model in place of the tool's result."""
        rule, evidence = (self.decision.details.get(key) for key in ("rule_id", "evidence"))
        cause = f"{self.code}, rule `{rule}`" if rule else self.code
        if isinstance(evidence, dict) and evidence.get("advice"):
            cause += f": {evidence['advice']}"
        return f"crux-jev: {self.message} ({cause}). {self._next_step()}"

    def _next_step(self) -> str:
        return "Do not try to get round this; tell the user."


class Blocked(Refused):
    """The outcome was `block`."""


class ApprovalRequired(Refused):
    """The outcome was `escalate`. Once a person approves, the same call is allowed once."""

    @property
    def request_id(self) -> str:
        """What to approve or deny."""
        return str((self.decision.approval or {})["request_id"])

    def _next_step(self) -> str:
        return "Give the user the request's id. Once a person has approved it, make exactly the same call again."
