"""A tool's arguments and result as the JSON that is judged, and back again."""

import contextlib
import copy
import dataclasses
import datetime
import decimal
import enum
import ipaddress
import json
import pathlib
import sys
import uuid
from typing import Any

from ._errors import NotJson
from ._json import encode

_TEXTS = (
    datetime.timedelta,
    decimal.Decimal,
    ipaddress.IPv4Address,
    ipaddress.IPv6Address,
    pathlib.PurePath,
    uuid.UUID,
)


def to_json(value: object) -> Any:
    """A copy in plain JSON, which later changes to `value` do not reach."""
    return json.loads(_encode(value), object_pairs_hook=_without_repeats)


def as_judged(original: object, judged: Any) -> Any:
    """A value that says just what was allowed, with as much as possible of the original's types."""
    allowed = encode(judged)
    if _encode(original) == allowed:
        return original
    # A mask in a field can break a computed one, which could also still show what was masked.
    with contextlib.suppress(Exception):
        if _encode(rebuilt := _rebuild(original, judged)) == allowed:
            return rebuilt
    return judged


def _rebuild(original: Any, judged: Any) -> Any:
    if isinstance(original, list | tuple) and isinstance(judged, list):
        return [as_judged(*pair) for pair in zip(original, judged, strict=True)]
    if isinstance(original, dict) and isinstance(judged, dict):
        return {key: as_judged(original.get(key), value) for key, value in judged.items()}
    if _is_pydantic(original, "RootModel"):
        return original.model_copy(update={"root": as_judged(original.root, judged)})
    if _is_pydantic(original, "BaseModel"):
        return original.model_copy(update={name: as_judged(value, judged[name]) for name, value in original})
    if _is_dataclass(original):
        rebuilt = copy.copy(original)
        for field in dataclasses.fields(original):
            object.__setattr__(rebuilt, field.name, as_judged(getattr(original, field.name), judged[field.name]))
        return rebuilt
    return judged


def _encode(value: object) -> bytes:
    return encode(value, default=_simplify)


def _simplify(value: Any) -> object:
    if _is_pydantic(value, "RootModel"):
        return value.root
    if _is_pydantic(value, "BaseModel"):
        # Not `model_dump`: it leaves out excluded fields, which `str` still shows to a model.
        computed = {name: getattr(value, name) for name in type(value).model_computed_fields}
        return {**dict(iter(value)), **computed}
    if _is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, set | frozenset):
        return sorted(value, key=_encode)
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, _TEXTS) or type(value).__module__ in ("pydantic.networks", "pydantic.types"):
        return str(value)
    raise TypeError(f"Object of type {type(value).__name__} is not JSON serializable")


def _is_pydantic(value: object, name: str) -> bool:
    """Whoever holds a model has imported Pydantic, so this package need not."""
    return isinstance(value, getattr(sys.modules.get("pydantic"), name, ()))


def _is_dataclass(value: object) -> bool:
    return dataclasses.is_dataclass(value) and not isinstance(value, type)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise NotJson("two keys of a dict become one", "duplicate_key", "use text for every key")
    return members
