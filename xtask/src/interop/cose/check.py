"""Checks a statement with scitt-cose. usage: python check.py KEYRING STATEMENT RECEIPT-ID INDEX"""

import base64
import json
import sys
from hashlib import sha256
from pathlib import Path

import cbor2
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from scitt_cose import extract_receipts, parse_signed_statement, verify_receipt


def pem(encoded: str) -> bytes:
    key = Ed25519PublicKey.from_public_bytes(base64.b64decode(encoded)[-32:])
    return key.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)


keyring = json.loads(Path(sys.argv[1]).read_bytes())
RECORD_KEY, LOG_KEY = pem(keyring["keys"][0]["pubKeyBase64"]), pem(keyring["logKeys"][0].split("+", 2)[2])


def is_signed(statement: bytes) -> bool:
    parsed = parse_signed_statement(statement, public_key_pem=RECORD_KEY)
    return parsed["signature_verified"] is True and parsed["subject"] == sys.argv[3]


def is_logged(statement: bytes) -> bool:
    protected, _, body, _ = cbor2.loads(statement).value
    entry = sha256(body).digest() + cbor2.loads(protected)["cruxjev.stamp-sha256"]
    [receipt] = extract_receipts(statement)
    result = verify_receipt(receipt, leaf_entry_hex=entry.hex(), log_public_key_pem=LOG_KEY)
    return bool(result.ok and result.leaf_index == int(sys.argv[4]))


def main(statement: bytes) -> None:
    protected, _, body, signature = cbor2.loads(statement).value
    _, receipt_headers, _, receipt_signature = cbor2.loads(extract_receipts(statement)[0]).value

    def altered(part: bytes) -> bytes:
        return statement.replace(part, part[:-1] + bytes([part[-1] ^ 1]))

    for name, copy, expected in [
        ("the original", statement, (True, True)),
        ("an altered body", altered(body), (False, False)),
        ("an altered stamp hash", altered(cbor2.loads(protected)["cruxjev.stamp-sha256"]), (False, False)),
        ("an altered signature", altered(signature), (False, True)),
        ("an altered path", altered(receipt_headers[396][-1][0]), (True, False)),
        ("an altered log signature", altered(receipt_signature), (True, False)),
    ]:
        if (found := (is_signed(copy), is_logged(copy))) != expected:
            sys.exit(f"{name}: (signed, logged) is {found}, not {expected}")


main(Path(sys.argv[2]).read_bytes())
