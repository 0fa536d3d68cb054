"""What asking Jev and reading a store give back."""

from dataclasses import dataclass, field, fields
from typing import Any, TypeVar

_T = TypeVar("_T")


@dataclass(frozen=True)
class Answered:
    """All that is known of a call that Jev answered, whether or not it was recorded."""

    answers: dict[str, Any]
    # It holds the untrusted input, and results get logged.
    state: Any = field(repr=False)
    model_version: str | None
    request_id: str | None
    invocation_id: str
    receipt_id: str | None
    fact_id: str | None
    prompt_hash: str | None
    retrieval_set_hash: str | None
    output_hash: str | None
    context_items: int
    context_truncated: bool
    store: str | None

    @property
    def key(self) -> str:
        """The key of the decision's fact, which `replay` takes."""
        return f"decision:{self.request_id or self.invocation_id}"

    @property
    def trace_attributes(self) -> dict[str, str]:
        """The span attributes that link a trace to the receipt. An unknown one is empty."""
        return {
            "crux.receipt_id": self.receipt_id or "",
            "crux.fact_id": self.fact_id or "",
            "jev.request_id": self.request_id or "",
            "jev.model_version": self.model_version or "",
        }

    @property
    def langfuse_metadata(self) -> dict[str, str | None]:
        """The same four, under the names used in Langfuse."""
        return {name.replace(".", "_"): value or None for name, value in self.trace_attributes.items()}


@dataclass(frozen=True)
class Decided(Answered):
    """Good answers that are on record."""

    model_version: str
    receipt_id: str
    fact_id: str
    prompt_hash: str
    output_hash: str
    store: str


@dataclass(frozen=True)
class Replayed:
    """The signed answers and the new ones. `changed` is any difference; `moved` is another verdict."""

    key: str
    receipt_id: str
    signature_checked_by: str
    old_answers: dict[str, Any]
    new_answers: dict[str, Any]
    old_model_version: str | None
    new_model_version: str | None
    request_id: str | None
    changed: bool
    moved: bool
    questions: list[dict[str, Any]]


@dataclass(frozen=True)
class Verification:
    """The checks on each receipt, in order. It is true only if all of them held."""

    verified: bool
    keyring: str
    store: str
    receipts: list[dict[str, Any]]

    def __bool__(self) -> bool:
        return self.verified


@dataclass(frozen=True)
class Fact:
    """One version of a piece of trusted context."""

    fact_id: str
    key: str
    value: str
    version: int
    source_receipt: str | None
    stored_at: str


@dataclass(frozen=True)
class PastDecision:
    """A decision as its fact tells it. Only `verify` shows that the fact is the signed one."""

    key: str
    fact_id: str
    receipt_id: str | None
    version: int
    stored_at: str
    request_id: str | None
    model_version: str | None
    answers: dict[str, Any] | None


def build(kind: type[_T], members: dict[str, Any]) -> _T:
    """The dataclass `kind`, from those of the members that it has. One that is missing is None."""
    return kind(**{each.name: members.get(each.name) for each in fields(kind)})  # type: ignore[arg-type]
