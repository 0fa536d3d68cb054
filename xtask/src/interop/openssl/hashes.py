"""Recomputes a model receipt's hashes from its request and facts. usage: python hashes.py FOLDER"""

import hashlib
import json
import sys
from pathlib import Path

import cbor2


def digest(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), allow_nan=False)
    return f"sha256:{hashlib.sha256(text.encode()).hexdigest()}"


folder = Path(sys.argv[1])
request, context, decisions = (
    json.loads((folder / f"{name}.json").read_bytes()) for name in ("request", "context", "decisions")
)
[fact], [decision] = context["facts"], decisions["facts"]
text = f"{request['entity']} · {fact['key']}: {fact['value']}"
state = {"trusted_context": [text], "untrusted_input": request["untrusted"]}
recomputed = {
    "prompt_hash": digest({"state": state, "questions": request["questions"]}),
    "retrieval_set_hash": digest([[fact["fact_id"], digest(text)]]),
    "output_hash": digest({"model": "offline-stub", "answers": json.loads(decision["value"])["answers"]}),
}
body = cbor2.loads((folder / "body.cbor").read_bytes())
if different := [name for name, value in recomputed.items() if body[name] != value]:
    sys.exit(f"Python computes another {', '.join(different)}")
print("Python recomputes the three signed hashes")
