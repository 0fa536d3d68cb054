"""usage: receipts.py KEYRING FILE

Makes the checks of `crux-jev verify --file` on Decision records, and lists the lines that fail. It is written for
speed: unlike the reference verifier in fixtures/, it takes whatever CBOR and JSON its libraries take.
"""

import base64
import json
import sys
import time
from pathlib import Path
from typing import Any

import cbor2
from blake3 import blake3
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False)
REQUIRED = ("receipt_id", "tenant_id", "actor_passport", "created_at")


def holds(record: dict[str, Any], keys: dict[str, Ed25519PublicKey], bodies: dict[str, int]) -> bool:
    payload, receipt = record["payload"], record.pop("receipt")
    sig, data = payload["sig"], bytes.fromhex(payload["body_cbor_hex"])
    key, record_hash = keys[sig["key_id"]], blake3(ENCODER.encode(record).encode())
    key.verify(bytes.fromhex(sig["signature_hex"]), data)
    key.verify(bytes.fromhex(receipt["signature"]), record_hash.digest())
    body = cbor2.loads(data)
    return bool(
        bodies.setdefault(payload["receipt_id"], hash(data)) == hash(data)
        and sig["alg"] == receipt["alg"] == "ed25519"
        and sig["schema"] == "cuecrux.receipt.sig.v1"
        and isinstance(sig["signed_at"], str)
        and body["schema"] == payload["body_schema"] == "cruxjev.record.body.v1"
        and body["kind"] == payload["kind"] == record["kind"] == "govern_decision"
        and all(isinstance(body[name], str) for name in REQUIRED)
        and body["receipt_id"] == payload["receipt_id"]
        and body["tenant_id"] == "local"
        and body["actor_passport"] == record["principal"]
        and payload["body_hash"] == "blake3:" + blake3(data).hexdigest()
        and receipt["body_hash"] == "blake3:" + record_hash.hexdigest()
        and receipt["signed_by"] == sig["key_id"]
    )


def failures(path: Path, keys: dict[str, Ed25519PublicKey]) -> dict[str, Any]:
    failed, number = [], 0
    bodies: dict[str, int] = {}
    with path.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            try:
                if not holds(json.loads(line), keys, bodies):
                    failed.append(number)
            except (InvalidSignature, KeyError, ValueError):
                failed.append(number)
    return {"records": number, "failed": failed}


if __name__ == "__main__":
    pinned = {
        key["keyId"]: Ed25519PublicKey.from_public_bytes(base64.b64decode(key["pubKeyBase64"]))
        for key in json.loads(Path(sys.argv[1]).read_bytes())["keys"]
    }
    start = time.perf_counter()
    result = failures(Path(sys.argv[2]), pinned)
    print(json.dumps({"seconds": time.perf_counter() - start, "result": result}))
