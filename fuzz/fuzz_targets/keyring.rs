//! Whatever is read as a key or a set of keys is written so that it reads the same.
#![no_main]

use mandate::Jwks;
use receipt::{Keyring, PublicKey};
use tlog::Verifier;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(keyring) = Keyring::parse(bytes) {
        let written = keyring.to_value().to_string();
        assert_eq!(Keyring::parse(written.as_bytes()).unwrap(), keyring);
        assert!(!keyring.keys().is_empty());
        for key in keyring.keys() {
            assert_eq!(keyring.get(&key.key_id()), Some(key));
        }
    }
    if let Ok(jwks) = Jwks::parse(bytes) {
        let written = jwks.to_value().to_string();
        assert_eq!(Jwks::parse(written.as_bytes()).unwrap(), jwks);
    }

    let Ok(text) = str::from_utf8(bytes) else {
        return;
    };
    if let Ok(verifier) = text.parse::<Verifier>() {
        assert_eq!(verifier.to_string().parse(), Ok(verifier));
    }
    let readers = [
        PublicKey::from_hex,
        PublicKey::from_base64,
        PublicKey::from_pem,
    ];
    for key in readers.iter().filter_map(|read| read(text).ok()) {
        let forms = [key.to_hex(), key.to_base64(), key.to_pem()];
        for (read, form) in readers.iter().zip(forms) {
            assert_eq!(read(&form).unwrap(), key);
        }
    }
});
