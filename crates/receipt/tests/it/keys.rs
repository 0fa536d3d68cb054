use receipt::{Keyring, PublicKey, SigningKey};

use crate::{key, reference, text};

/// From `openssl pkey -pubin -inform DER`, given the reference key's `spki_der_hex`.
const PEM: &str = "-----BEGIN PUBLIC KEY-----
MCowBQYDK2VwAyEA6kpsY+KcUgq+9VB7Ey7F+ZVHdq6+vnuSQh7qaRRG0iw=
-----END PUBLIC KEY-----
";

fn saved_on_windows(text: &str) -> String {
    format!("\u{feff}{}\r\n\r\n", text.replace('\n', "\r\n"))
}

#[test]
fn every_form_of_the_reference_key_reproduces() {
    let (reference, public) = (reference(), key().public_key());
    assert_eq!(public.key_id(), text(&reference["key"]["key_id"]));
    assert_eq!(public.to_hex(), text(&reference["key"]["public_key_hex"]));
    assert_eq!(public.to_pem(), PEM);
    assert_eq!(Keyring::new(public).to_value(), reference["key"]["keyring"]);
}

#[test]
fn keys_saved_on_windows_read_the_same() {
    let public = key().public_key();
    assert_eq!(PublicKey::from_pem(&saved_on_windows(PEM)).unwrap(), public);
    assert_eq!(
        PublicKey::from_hex(&saved_on_windows(&public.to_hex().to_uppercase())).unwrap(),
        public
    );
    let keyring = Keyring::new(public);
    let file = saved_on_windows(&canon_hash::to_string_pretty(&keyring.to_value()).unwrap());
    assert_eq!(Keyring::parse(file.as_bytes()).unwrap(), keyring);
}

#[test]
fn a_key_is_added_once() {
    let mut keyring = Keyring::new(key().public_key());
    let other = SigningKey::from_seed(&[8; 32]).public_key();
    assert!(keyring.add(other.clone()));
    assert!(!keyring.add(other.clone()));
    assert_eq!(
        (keyring.keys().len(), keyring.get(&other.key_id())),
        (2, Some(&other))
    );
}

#[test]
fn a_signing_key_does_not_print_its_seed() {
    assert_eq!(
        format!("{:?}", key()),
        "SigningKey(p_0871f3aabc26e4582c508af5c03884e6, [redacted])"
    );
}
