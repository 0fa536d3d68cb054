"""Prints CPython's digest of each document on stdin, or `refused`.

A document is its length in bytes on one line, then those bytes.
"""

import hashlib
import json
import sys


def digest(document: bytes) -> str:
    try:
        # Given bytes, json.loads would also guess at UTF-16 and UTF-32.
        value = json.loads(document.decode("utf-8-sig"))
        text = json.dumps(
            value, ensure_ascii=False, separators=(",", ":"), allow_nan=False
        )
        return "sha256:" + hashlib.sha256(text.encode("utf-8")).hexdigest()
    except ValueError:
        return "refused"


def main() -> None:
    while length := sys.stdin.buffer.readline():
        print(digest(sys.stdin.buffer.read(int(length))))


if __name__ == "__main__":
    main()
