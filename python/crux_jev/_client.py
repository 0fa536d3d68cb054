"""One home and one policy, or one server."""

import enum
import json
import os
from collections.abc import Callable, Collection
from typing import Any, Final, Literal, TypeAlias, TypeVar, cast

from . import _jev, _tools
from ._conversation import Session, current_session_id
from ._decision import Decision
from ._errors import Invalid
from ._jev import Jev
from ._json import encode
from ._judge import Judge
from ._native import Session as Native
from ._results import Decided, Fact, PastDecision, Replayed, Verification, build
from ._sessions import call

_Path: TypeAlias = str | os.PathLike[str]
_Tool = TypeVar("_Tool", bound=Callable[..., Any])


class _AnyAction(enum.Enum):
    ANY_ACTION = enum.auto()


ANY_ACTION: Final = _AnyAction.ANY_ACTION
"""As the `action` of `verify_mandate`: the mandate need vouch only for the tool, not its arguments."""


class Client:
    """Governs and decides. It holds only settings, so threads and processes can share it.

    What is not given follows the environment at the time of each call. With `ledger`, Jev's
    decisions go to the home's ledger even if a Crux daemon or a server is configured.

    With `url`, or `CRUX_JEV_URL`, that server judges actions and keeps the approvals. It takes the
    agent's or operator's name from the token. A `home` selects the local ledger instead.
    """

    def __init__(
        self,
        *,
        home: _Path | None = None,
        policy: _Path | None = None,
        ledger: bool = False,
        url: str | None = None,
        token_file: _Path | None = None,
    ) -> None:
        if url == "":
            raise Invalid("the server's URL is empty", "bad_server_url", "write it as https://HOST:PORT")
        self._place = (_absolute(home), url, _absolute(token_file), ledger)
        self._policy = _absolute(policy)

    def govern(self, behavior: dict[str, Any], *, policy: _Path | None = None) -> Decision:
        """Judges one Behavior. A block or an escalation is returned, not raised."""
        return Decision._parse(call(self._place, Native.govern, encode(behavior), _absolute(policy) or self._policy))

    def session(self, *, agent_id: str, session_id: str | None = None) -> Session:
        """A new session of this agent, or with `session_id` an earlier one. Use it in a `with` block."""
        return Session(self.govern, agent_id, session_id)

    def governed(
        self,
        *,
        agent_id: str,
        name: str | None = None,
        session_id: str | Callable[[], str | None] | None = None,
        audience: str | None = None,
        policy: _Path | None = None,
        judge_result: bool = True,
        unjudged: Collection[str] = (),
        wait: float = 0,
        on_refusal: Literal["raise", "return"] | None = None,
    ) -> Callable[[_Tool], _Tool]:
        """A decorator that runs a sync or async tool only as the policy allows.

        The tool gets the redacted arguments, and its caller the redacted result. A refusal raises
        `Blocked` or `ApprovalRequired`. The parameters in `unjudged`, such as a connection that a
        framework injects, are passed on without being shown to the policy.

        A held call waits up to `wait` seconds for a ruling. LangGraph tells the model of a refusal, and so
        does the OpenAI Agents SDK if the tool is async. Elsewhere, `on_refusal="return"` returns that text.
        With `"raise"`, no framework is given it.
        """
        policy = _absolute(policy)

        def govern(behavior: dict[str, Any]) -> Decision:
            session = session_id() if callable(session_id) else session_id
            session = current_session_id() if session is None else session
            caller = {"agent_id": agent_id, "session_id": session, "audience": audience}
            return self.govern({**behavior, **{key: id for key, id in caller.items() if id is not None}}, policy=policy)

        def decorate(tool: _Tool) -> _Tool:
            judge = Judge(govern, self.approval, wait)
            return cast("_Tool", _tools.GovernedTool(tool, judge, name, judge_result, unjudged, on_refusal).wrapper())

        return decorate

    def approve(self, request_id: str, *, operator: str, reason: str | None = None) -> str:
        """Lets a held action run once, and returns the ruling's receipt id. `operator` is only a claim."""
        return call(self._place, Native.rule_on, request_id, "approve", operator, reason)

    def deny(self, request_id: str, *, operator: str, reason: str | None = None) -> str:
        """Blocks a held action until its request expires, and returns the ruling's receipt id."""
        return call(self._place, Native.rule_on, request_id, "deny", operator, reason)

    def cancel(self, request_id: str, *, operator: str, reason: str | None = None) -> str:
        """Withdraws a request or an unspent grant, and returns the ruling's receipt id."""
        return call(self._place, Native.rule_on, request_id, "cancel", operator, reason)

    def approvals(self, *, only_pending: bool = True, limit: int | None = None) -> list[dict[str, Any]]:
        """The approval requests, newest first."""
        return cast("list[dict[str, Any]]", json.loads(call(self._place, Native.approvals, only_pending, limit)))

    def approval(self, request_id: str) -> dict[str, Any]:
        """One approval request, with the exact `action` that would run."""
        return cast("dict[str, Any]", json.loads(call(self._place, Native.approval, request_id)))

    def verify_mandate(
        self,
        token: str | None,
        capability: str,
        *,
        action: dict[str, Any] | _AnyAction | None,
        audience: str | None = None,
        jwks: dict[str, Any] | _Path | None = None,
        once: _Path | None = None,
    ) -> dict[str, Any]:
        """Returns the claims if the mandate grants `capability` for exactly `action`, or raises `Unverified`.

        `jwks` is the issuer's key set or its file, by default the home's. `once` is a folder of
        spent mandates, which makes a second use fail in any process that shares it.
        """
        query = {
            "token": token or "",
            "capability": capability,
            # A missing action must not pass for any action. No payload is `false`, so that fails.
            "action": None if action is ANY_ACTION else False if action is None else action,
            "audience": audience,
        }
        if not isinstance(capability, str):
            raise Invalid("capability is not text", "invalid_capability", "pass one such as tool:call:search")
        keys = encode(jwks if isinstance(jwks, dict) else _absolute(jwks))
        claims = call(self._place, Native.verify_mandate, encode(query), keys, _absolute(once))
        return cast("dict[str, Any]", json.loads(claims))

    def decide(
        self,
        questions: dict[str, Any],
        *,
        entity: str,
        token_budget: int,
        untrusted: object = None,
        crux_query: str | None = None,
        model: str | None = None,
        provider: str = "typesafe",
        store_state: bool = False,
        state_layout: Literal["v0", "split-v1"] = "v0",
        untrusted_source: str = "caller",
        jev: Jev | None = None,
        offline_stub: bool = False,
    ) -> Decided:
        """Asks Jev about `entity`'s facts and the `untrusted` input, and records the answers.

        Raises `DecisionNotRecorded` if there were answers but they are not on record, and whatever
        `jev` raises as itself.
        """
        request = {
            "entity": entity,
            "questions": questions,
            "untrusted": untrusted,
            "token_budget": token_budget,
            "crux_query": crux_query,
            "model": model,
            "provider": provider,
            "store_state": store_state,
            "state_layout": state_layout,
            "untrusted_source": untrusted_source,
        }
        caller = _jev.choose(jev, offline_stub)
        return _jev.conclude(call(self._place, Native.decide, encode(request), caller, offline_stub))

    def replay(
        self,
        entity: str,
        key: str,
        *,
        model: str | None = None,
        threshold: float = 0.5,
        jev: Jev | None = None,
        offline_stub: bool = False,
    ) -> Replayed:
        """Asks a stored request again, and writes nothing. Raises `TamperedRequest` before any call."""
        if not 0 <= threshold <= 1:
            raise Invalid("threshold is not a probability", "bad_request", "pass a number from 0 to 1")
        query = encode({"entity": entity, "key": key, "model": model, "threshold": float(threshold)})
        replayed = call(self._place, Native.replay, query, _jev.choose(jev, offline_stub), offline_stub)
        return build(Replayed, json.loads(replayed))

    def verify(
        self,
        receipt_id: str,
        /,
        *more: str,
        entity: str | None = None,
        actor: str | None = None,
        tenant: str = "local",
        kind: str | None = None,
        keyring: _Path | None = None,
    ) -> Verification:
        """Checks receipts against pinned keys, and with `entity` their facts too. A failure is a false result."""
        demands = {"entity": entity, "actor": actor, "tenant": tenant, "kind": kind, "keyring": _absolute(keyring)}
        query = encode({"ids": [receipt_id, *more], **demands})
        return build(Verification, json.loads(call(self._place, Native.verify, query)))

    def receipt(self, receipt_id: str) -> dict[str, Any]:
        """The self-contained record, for an auditor. It is not verified here."""
        return cast("dict[str, Any]", json.loads(call(self._place, Native.receipt, receipt_id)))

    def put_fact(self, entity: str, key: str, value: str, *, source_receipt: str | None = None) -> str:
        """Writes the next version of a piece of trusted context, and returns its id."""
        return call(self._place, Native.put_fact, entity, key, value, source_receipt)

    def facts(self, entity: str, *, all_versions: bool = False) -> list[Fact]:
        """The newest version of each of `entity`'s facts, by key."""
        return [build(Fact, fact) for fact in json.loads(call(self._place, Native.facts, entity, all_versions))]

    def history(self, entity: str) -> list[PastDecision]:
        """Jev's decisions about `entity`, oldest first."""
        return [build(PastDecision, past) for past in json.loads(call(self._place, Native.history, entity))]

    def _record(self, invocation: dict[str, Any], response: dict[str, Any]) -> Decided:
        return _jev.conclude(call(self._place, Native.record, encode(invocation), encode(response, allow_nan=True)))


def _absolute(path: _Path | None) -> str | None:
    """Fixed now, so that a tool which changes directory cannot choose another policy or home."""
    return None if path is None else os.path.abspath(os.path.expanduser(path))
