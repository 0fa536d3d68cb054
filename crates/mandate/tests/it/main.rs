//! The public API of `mandate`.
#![cfg(test)]

mod foreign;
mod issued;
mod keys;
mod vectors;

use mandate::{Capability, Expected, Jwks, SigningKey};

const NOW: i64 = 2000;

/// The test key's public point and RFC 7638 thumbprint, as jwcrypto gives them.
const X: &str = "HhhTL9R1TALzBB2cdc6zO4P_2BrHzk_ogsyxyYvFiW4";
const Y: &str = "pGwxHE4v9A3ZajZT5uRURdMt_khuztdcepDGoYiBwKM";
const THUMBPRINT: &str = "gWjt7nmB1udyFpLYVp0SxJnI8lJEvl7q8AFYZRqnGV8";

/// The key whose scalar is the byte 7 repeated.
fn pkcs8() -> Vec<u8> {
    use base64::prelude::*;
    let header =
        b"\x30\x81\x87\x02\x01\x00\x30\x13\x06\x07\x2a\x86\x48\xce\x3d\x02\x01\x06\x08\x2a\x86\x48\
        \xce\x3d\x03\x01\x07\x04\x6d\x30\x6b\x02\x01\x01\x04\x20";
    let [x, y] = [X, Y].map(|text| BASE64_URL_SAFE_NO_PAD.decode(text).unwrap());
    [header, &[7; 32][..], b"\xa1\x44\x03\x42\x00\x04", &x, &y].concat()
}

fn key() -> SigningKey {
    SigningKey::from_pkcs8(&pkcs8()).unwrap()
}

fn jwks() -> Jwks {
    Jwks::new(key().jwk())
}

fn demand(tool: &str) -> Expected {
    Expected {
        capability: Capability::tool_call(tool),
        audience: None,
        action_hash: None,
    }
}

/// `valid`, or the code of the refusal.
fn outcome(token: &str, jwks: &Jwks, expected: &Expected, now: i64) -> &'static str {
    mandate::verify(token, jwks, expected, now).map_or_else(|error| error.code(), |_| "valid")
}
