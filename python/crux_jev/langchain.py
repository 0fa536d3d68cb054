"""Receipts for the Jev calls that `langchain-typesafe` makes. Needs the `langchain` extra."""

import json
import sys
from collections.abc import Callable, MutableMapping
from datetime import datetime, timezone
from typing import Any
from uuid import UUID
from weakref import WeakKeyDictionary

from langchain_core.callbacks import BaseCallbackHandler
from langchain_typesafe import ClassifierResponse

# The classifier's own conversion, so that the hash is of what it sends.
from langchain_typesafe._state import serialize_state

from ._client import Client
from ._errors import DecisionNotRecorded, Error, Invalid
from ._json import encode
from ._results import Answered, Decided, build

__all__ = ["JevReceiptHandler"]


class JevReceiptHandler(BaseCallbackHandler):
    """Records each call of a `TypeSafeClassifier`, the middlewares' included, under `entity`.

    A call that cannot be recorded raises `DecisionNotRecorded` out of the classifier, so the tool
    that it guards does not run. With `raise_error` off, LangChain logs that and carries on.
    `on_recorded` is told of each recorded call.
    """

    def __init__(
        self,
        client: Client | None = None,
        *,
        entity: str,
        provider: str = "typesafe",
        raise_error: bool = True,
        on_recorded: Callable[[Decided], object] | None = None,
    ) -> None:
        if sys.version_info < (3, 11):
            raise Invalid(
                "before Python 3.11, an async agent's Jev calls never reach a handler and would go unrecorded",
                "python_too_old",
                "use Python 3.11 or later",
            )
        if not entity.strip():
            raise Invalid("entity is blank", "bad_request", "name the entity, such as agent:build-bot")
        self.client = client or Client()
        self.entity = entity
        self.provider = provider
        self.raise_error = raise_error
        self.on_recorded = on_recorded
        # A run that is cancelled as it starts reports no end. Its entry goes when its id does.
        self._by_uuid: WeakKeyDictionary[UUID, bytes] = WeakKeyDictionary()
        self._by_text: dict[str, bytes] = {}

    def on_chain_start(
        self,
        serialized: dict[str, Any] | None,
        inputs: dict[str, Any],
        *,
        run_id: UUID,
        metadata: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        """Keeps a classifier's request as text, since the agent goes on changing the objects in it."""
        if not metadata or metadata.get("ls_provider") != "typesafe" or kwargs.get("run_type") != "llm":
            return
        questions = inputs["questions"].items()
        self._runs(run_id)[run_id] = encode(
            {
                "model": metadata["ls_model_name"],
                "state": serialize_state(inputs["state"]),
                "questions": {name: each.model_dump(mode="json", exclude_none=True) for name, each in questions},
                "started_at": _now(),
            }
        )

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **kwargs: Any) -> None:
        """Writes the receipt and the fact before the classifier returns."""
        if started := self._runs(run_id).pop(run_id, None):
            decided = self._record(json.loads(started), outputs, str(run_id))
            if self.on_recorded:
                self.on_recorded(decided)

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        """A call with no answer has nothing to record."""
        self._runs(run_id).pop(run_id, None)

    def _runs(self, run_id: object) -> MutableMapping[Any, bytes]:
        # LangChain lets a caller name a run by a string, which cannot be held weakly.
        return self._by_uuid if isinstance(run_id, UUID) else self._by_text

    def _record(self, started: dict[str, Any], response: ClassifierResponse, run_id: str) -> Decided:
        reply = json.loads(json.dumps(response.model_dump(include={"model", "answers"})))
        invocation = {
            **started,
            "entity": self.entity,
            "provider": self.provider,
            "invocation_id": run_id,
            "request_id": response.request_id,
            "completed_at": _now(),
        }
        try:
            return self.client._record(invocation, reply)
        except DecisionNotRecorded:
            raise
        except Error as error:
            known = {"answers": reply["answers"], "model_version": response.model}
            answered = build(Answered, {**invocation, **known, "context_items": 0, "context_truncated": False})
            message = f"Jev answered, but the decision is not recorded: {error.message}"
            raise DecisionNotRecorded(message, error.code, error.fix, answered) from error


def _now() -> str:
    return datetime.now(timezone.utc).isoformat()
