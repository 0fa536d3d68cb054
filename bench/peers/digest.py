"""usage: digest.py FILE ROUNDS REPEATS"""

import hashlib
import json
import sys
from pathlib import Path

from timing import report

ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False)


def digest(document: bytes) -> str:
    return "sha256:" + hashlib.sha256(ENCODER.encode(json.loads(document)).encode()).hexdigest()


if __name__ == "__main__":
    data = Path(sys.argv[1]).read_bytes()
    report(lambda: digest(data), int(sys.argv[2]), int(sys.argv[3]))
