//! A policy that masks only SSNs, cards and secrets must deliver other numbers intact.

use detect::{Kind, Kinds, find, find_in_field};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

const KINDS: Kinds = Kinds::SECRETS
    .union(Kinds::of(Kind::Ssn))
    .union(Kinds::of(Kind::Card));

fn iban() -> impl Strategy<Value = String> {
    let countries = select(&[("BE", 12), ("AT", 16), ("DE", 18), ("ES", 20), ("PL", 24)][..]);
    (countries, "[0-9]{24}", any::<bool>()).prop_map(|((country, length), digits, is_spaced)| {
        let account = &digits[..length];
        let letters: String = country.bytes().map(|it| (it - 55).to_string()).collect();
        let rest = format!("{account}{letters}00")
            .bytes()
            .fold(0, |rest, digit| (rest * 10 + u32::from(digit - b'0')) % 97);
        let iban = format!("{country}{:02}{account}", 98 - rest);
        let groups: Vec<_> = iban.as_bytes().chunks(4).flat_map(str::from_utf8).collect();
        groups.join(if is_spaced { " " } else { "" })
    })
}

#[test]
fn an_account_field_holds_no_card() {
    for key in ["account", "account_number", "acctNo", "iban", "phone"] {
        assert_eq!(find_in_field(key, "4111111111111111", KINDS), [], "{key}");
    }
    for (key, value) in [
        ("card_account", "4111111111111111"),
        ("account", "paid by 4111111111111111"),
        ("account", "219-09-9999"),
        (
            "account",
            "4111 1111 1111 1111 1 2 3 4 5 6 7 8 9 1 2 3 4 5 6 7 8 9",
        ),
        ("diff", "+4111111111111111"),
        ("diff", "+219-09-9999 42"),
    ] {
        assert_eq!(find_in_field(key, value, KINDS).len(), 1, "{value}");
    }
}

proptest! {
    #![proptest_config(Config { cases: 2_000, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_part_of_a_contact_is_masked(contact in prop_oneof![
        iban(),
        "\\+[1-9][0-9]{9,13}",
        "\\+[1-9][0-9] [0-9]{3}[ -][0-9]{2,4}[ -][0-9]{4}",
        "\\([2-9][0-9]{2}\\) [0-9]{3}-[0-9]{4}",
        "[a-z]{2,8}[._-]?[a-z0-9]{0,10}@[a-z]{3,9}\\.com",
    ]) {
        prop_assert_eq!(find(&format!("send it to {contact} today"), KINDS), []);
    }
}
