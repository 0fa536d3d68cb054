import enum
import random
import struct
from collections import OrderedDict

import pytest

import crux_jev
from support import reference_digest


class Level(enum.IntEnum):
    HIGH = 3


def nested(depth):
    value = []
    for _ in range(depth - 1):
        value = [value]
    return value


def cycle():
    value = []
    value.append(value)
    return value


def test_the_published_value():
    expected = "sha256:0841d9c183f1f58bbf01efdc438a65bd62449a2e86ba57dc998d1a7508b13580"
    assert crux_jev.digest("approver: dana") == expected


def test_values_hash_as_json_dumps_writes_them():
    values = [1, 1.0, True, -0.0, 2e-05, 1e16, 10**400, -(2**64), "é\x01\x7f😀", (1, [2]), Level.HIGH, nested(512)]
    values += [{"b": 1, "a": 2}, OrderedDict(a=2, b=1), {2: 0, 1.5: 0, True: 0, None: 0}]
    digests = [crux_jev.digest(value) for value in values]
    assert digests == [reference_digest(value) for value in values]
    assert len(set(digests)) == len(values)


def test_any_finite_float_hashes_as_json_dumps_writes_it():
    floats = [each for (each,) in struct.iter_unpack("d", random.Random(7).randbytes(40_000)) if each - each == 0]
    assert crux_jev.digest(floats) == reference_digest(floats)


REFUSED = [
    (lambda: float("nan"), ValueError, "not_finite"),
    (lambda: [float("-inf")], ValueError, "not_finite"),
    (cycle, ValueError, "circular_reference"),
    (lambda: nested(513), ValueError, "too_deep"),
    (lambda: nested(100_000), ValueError, "too_deep"),
    (lambda: 10**4300, ValueError, "integer_too_long"),
    (lambda: "\ud800", ValueError, "lone_surrogate"),
    (lambda: {1: "a", "1": "b"}, ValueError, "duplicate_key"),
    (lambda: {(1,): 0}, TypeError, "unsupported_key"),
    (lambda: b"bytes", TypeError, "not_serializable"),
]


@pytest.mark.parametrize(("make", "kind", "code"), REFUSED)
def test_a_value_with_no_single_json_form_is_refused(make, kind, code):
    with pytest.raises(kind) as raised:
        crux_jev.digest(make())
    assert (raised.value.code, raised.value.__context__) == (code, None)
