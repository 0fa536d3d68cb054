"""The verdict on one action."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import Any, Literal, cast

from ._results import build


@dataclass(frozen=True)
class Decision:
    """A recorded verdict, true only if it allows. Its dicts and lists are new copies on each access."""

    outcome: Literal["allow", "block", "escalate"]
    reason: str
    receipt_id: str
    behavior_id: str
    pipeline_id: str
    decided_at: str
    policy_hash: str
    mandate: str | None = field(repr=False)
    proof: str | None = field(repr=False)
    _json: str = field(repr=False)

    @classmethod
    def _parse(cls, text: str) -> Decision:
        return build(cls, {**json.loads(text), "_json": text})

    def __bool__(self) -> bool:
        return self.allowed

    @property
    def allowed(self) -> bool:
        """Whether the action may run, as `payload`."""
        return self.outcome == "allow"

    @property
    def payload(self) -> dict[str, Any] | None:
        """On an allow, what may run: the action after redaction and any other obligation."""
        return self.to_dict().get("payload")

    @property
    def details(self) -> dict[str, Any]:
        """The rule and its evidence, exactly as recorded."""
        return cast("dict[str, Any]", self.to_dict()["details"])

    @property
    def obligations(self) -> list[dict[str, Any]]:
        """What was applied to the payload, and what the policy demands besides."""
        return cast("list[dict[str, Any]]", self.to_dict()["obligations"])

    @property
    def approval(self) -> dict[str, Any] | None:
        """The request that is pending, denied or now spent."""
        return self.to_dict().get("approval")

    def to_dict(self) -> dict[str, Any]:
        """The Decision as the command line prints it."""
        return cast("dict[str, Any]", json.loads(self._json))
