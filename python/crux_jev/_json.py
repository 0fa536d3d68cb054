"""Python values as JSON. `json.dumps` does the converting, so the two cannot differ."""

import json
from collections.abc import Callable

from . import _native
from ._errors import NotJson

_CODES = {
    "Out of range float": "not_finite",
    "Circular reference": "circular_reference",
    "Exceeds the limit": "integer_too_long",
    "keys must be": "unsupported_key",
}
_FIX = "pass only dicts, lists, tuples, text, finite numbers, booleans and None"


def digest(value: object) -> str:
    """`sha256:…` of the value's compact JSON, with its keys in their own order."""
    return _native.digest(encode(value))


def encode(value: object, *, allow_nan: bool = False, default: Callable[[object], object] | None = None) -> bytes:
    try:
        text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), allow_nan=allow_nan, default=default)
        return text.encode()
    except RecursionError:
        message, code = "the value is nested too deeply", "too_deep"
    except UnicodeEncodeError:
        message, code = "a string holds a lone surrogate", "lone_surrogate"
    except (TypeError, ValueError) as error:
        message = str(error)
        code = next((code for start, code in _CODES.items() if message.startswith(start)), "not_serializable")
    # Raised out here because the first error, which would be its context, can hold the whole text.
    raise NotJson(message, code, _FIX)
