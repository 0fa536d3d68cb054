"""Decide what an AI agent may do, and prove afterwards what was decided.

The functions here are those of a `Client` that follows the environment, as the command line does.
A result is returned only once its signed record is durable. The record shows what was decided and
why; it does not show that the caller obeyed.
"""

from ._client import ANY_ACTION, Client
from ._conversation import Session
from ._decision import Decision
from ._errors import (
    ApprovalRequired,
    Blocked,
    DecisionNotRecorded,
    Error,
    Invalid,
    NotJson,
    Refused,
    TamperedRequest,
    Unavailable,
    Unverified,
)
from ._jev import Jev
from ._json import digest
from ._native import VERSION as _VERSION
from ._results import Answered, Decided, Fact, PastDecision, Replayed, Verification
from ._tools import current_decision

__version__ = _VERSION

_default = Client()
approval = _default.approval
approvals = _default.approvals
approve = _default.approve
cancel = _default.cancel
decide = _default.decide
deny = _default.deny
facts = _default.facts
govern = _default.govern
governed = _default.governed
history = _default.history
put_fact = _default.put_fact
receipt = _default.receipt
replay = _default.replay
session = _default.session
verify = _default.verify
verify_mandate = _default.verify_mandate

__all__ = [
    "ANY_ACTION",
    "Answered",
    "ApprovalRequired",
    "Blocked",
    "Client",
    "Decided",
    "Decision",
    "DecisionNotRecorded",
    "Error",
    "Fact",
    "Invalid",
    "Jev",
    "NotJson",
    "PastDecision",
    "Refused",
    "Replayed",
    "Session",
    "TamperedRequest",
    "Unavailable",
    "Unverified",
    "Verification",
    "approval",
    "approvals",
    "approve",
    "cancel",
    "current_decision",
    "decide",
    "deny",
    "digest",
    "facts",
    "govern",
    "governed",
    "history",
    "put_fact",
    "receipt",
    "replay",
    "session",
    "verify",
    "verify_mandate",
]
