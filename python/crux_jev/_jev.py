"""The way to a callable in Jev's place, and the way back from a call that was answered."""

import functools
import json
import logging
from collections.abc import Callable
from typing import Any, TypeAlias

from ._errors import DecisionNotRecorded, Invalid, NotJson, Unavailable
from ._json import encode
from ._results import Answered, Decided, build

Jev: TypeAlias = Callable[[dict[str, Any]], tuple[dict[str, Any] | str | bytes, str | None]]
"""Takes the request body. Returns the response, parsed or as JSON text, and the request id."""

_Native: TypeAlias = Callable[[str], tuple[bytes, str | None]]


def choose(jev: Jev | None, offline_stub: bool) -> _Native | None:
    if offline_stub and jev is not None:
        raise Invalid("both jev and offline_stub are given", "bad_request", "pass one of them")
    if offline_stub:
        logging.getLogger("crux_jev").warning("offline-stub: these answers are canned and do not come from Jev")
    return None if jev is None else functools.partial(_call, jev)


def _call(jev: Jev, request: str) -> tuple[bytes, str | None]:
    match jev(json.loads(request)):
        case (bytes() as reply, (str() | None) as request_id):
            return reply, request_id
        case (str() as text, (str() | None) as request_id):
            return text.encode(errors="surrogatepass"), request_id
        case (dict() as response, (str() | None) as request_id):
            try:
                return encode(response, allow_nan=True), request_id
            except NotJson as error:
                raise _bad_reply(error.message) from None
    raise _bad_reply("jev did not return a pair of a response and a request id")


def _bad_reply(message: str) -> Unavailable:
    return Unavailable(message, "jev_bad_reply", "return (response JSON, request id or None) from a plain function")


def conclude(answered: tuple[str, str, str]) -> Decided:
    """Links the current span to the receipt. Raises unless the decision is on record."""
    result, answers, state = map(json.loads, answered)
    decision = build(Decided if result["recorded"] else Answered, {**result, "answers": answers, "state": state})
    if current_span := _find_opentelemetry():
        current_span().set_attributes(decision.trace_attributes)
    if not isinstance(decision, Decided):
        raise DecisionNotRecorded(result["error"], result["code"], result["fix"], decision)
    return decision


@functools.cache
def _find_opentelemetry() -> Callable[[], Any] | None:
    try:
        from opentelemetry import trace
    except ImportError:
        return None
    current_span: Callable[[], Any] = trace.get_current_span
    return current_span
