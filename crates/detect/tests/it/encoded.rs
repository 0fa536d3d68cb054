use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use detect::{Kind, Kinds, encoded_ranges, redact};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use crate::stream::streamed;
use crate::{assert_masks, unmarked};

/// Findings that base64 spells by chance, in the standard alphabet and in the URL-safe one.
const STANDARD_CHANCES: &[&str] = &[
    "/GB82WEST12345698765432+",
    "/+442079460958/",
    "+AKIA¦QWERTYUIOPASDFGH/",
];
const URL_SAFE_CHANCES: &[&str] = &[
    "_GB82WEST12345698765432-",
    "-sk-¦Zq7Lm2",
    "ghp¦_Zq7Lm2Vx9Tb4Rk8Wn3Hd6Yc1Fs5Ga0Jp7Ue2",
];

fn wrapped(data: &str, width: usize, line_break: &str) -> String {
    let lines = data.as_bytes().chunks(width).flat_map(str::from_utf8);
    lines.collect::<Vec<_>>().join(line_break)
}

/// The ways in which programs write `data`.
fn forms(data: &str) -> [String; 6] {
    [
        data.to_owned(),
        format!("<img src=\"data:image/png;base64,{data}\">"),
        wrapped(data, 76, "\r\n"),
        wrapped(data, 64, "\n"),
        wrapped(data, 64, "\n    "),
        wrapped(data, 76, "\\n").replace('/', "\\/"),
    ]
}

fn bytes() -> impl Strategy<Value = Vec<u8>> {
    prop::collection::vec(any::<u8>(), 450..600)
}

#[test]
fn a_label_or_a_long_path_hides_nothing() {
    assert_masks(Kind::Ssn, &["data:image/png;base64,«219-09-9999» is mine"]);
    assert_masks(
        Kind::Secret,
        &["data:image/png;base64,«ghp¦_Zq7Lm2Vx9Tb4Rk8Wn3Hd6Yc1Fs5Ga0Jp7Ue2»"],
    );
    assert_masks(
        Kind::Iban,
        &[
            "data:image/png;base64,«GB82WEST12345698765432»",
            "https://bank.example/api/v2/customers/business/europe/currentAccounts/«GB82WEST12345698765432»/transactions/pending/latest",
        ],
    );
}

#[test]
fn the_range_of_encoded_data_leaves_out_the_words_around_it() {
    let data = wrapped(&STANDARD.encode(Vec::from_iter(0..=255)), 64, "\\n");
    let text = format!("é logo: {data}\nthe end of {}", "a/long/path/".repeat(20));
    let found: Vec<_> = encoded_ranges(&text)
        .into_iter()
        .map(|range| &text[range])
        .collect();
    assert_eq!(found, [data]);
}

#[test]
fn uncompressed_data_is_unchanged() {
    // Every line but the first starts as Meta's tokens do.
    let line = [[16, 0, 0, 8, 241, 2, 72].as_slice(), &[0; 50]].concat();
    let text = wrapped(
        &STANDARD.encode([vec![0; 57], line.clone(), line].concat()),
        76,
        "\n",
    );
    assert_eq!(redact(&text, Kinds::ALL), text);
}

#[test]
fn a_hex_dump_holds_no_card_or_phone_number() {
    assert_masks(
        Kind::Card,
        &[
            "00000010: 4111 1111 1111 1111 0212 3456 7890 9c3f  A.........4Vx..?",
            "cafe «4111 1111 1111 1111» face",
        ],
    );
}

#[test]
fn a_list_of_keys_is_not_wrapped_data() {
    let key = "«sk-¦Zq7Lm2Vx9Tb4Rk8Wn3Hd6Yc1Fs5Ga0Jp7Ue2Io4Nz8XwQr3Zq7Lm2Vx9Tb4Rk»\n";
    assert_masks(Kind::Secret, &[&key.repeat(20)]);
}

proptest! {
    #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() })]

    #[test]
    fn encoded_data_is_unchanged_whatever_it_spells(bytes in bytes(), at in 80..400usize, chance in 0..3usize) {
        let hex: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
        let spelling = |mut data: String, chances: &[&str]| {
            data.insert_str(at, &unmarked(chances[chance]));
            data
        };
        let standard = spelling(STANDARD.encode(&bytes), STANDARD_CHANCES);
        let url_safe = spelling(URL_SAFE_NO_PAD.encode(&bytes), URL_SAFE_CHANCES);
        for text in [standard, url_safe, hex.to_uppercase(), hex].iter().flat_map(|data| forms(data)) {
            prop_assert_eq!(&redact(&text, Kinds::ALL), &text);
            prop_assert_eq!(&streamed(&text, 50), &text);
            let covered: usize = encoded_ranges(&text).iter().map(|range| range.len()).sum();
            // A short last line cannot be told from a word.
            prop_assert!(covered + 90 >= text.len(), "{text}");
        }
    }

    #[test]
    fn a_value_beside_encoded_data_is_masked(
        bytes in bytes(),
        gap in select(&[" ", "\n", "\r\n", ",", "\\n"][..]),
        (value, mask) in select(&[
            ("GB82WEST12345698765432", "<IBAN>"),
            ("4111111111111111", "<CARD>"),
            ("219-09-9999", "<SSN>"),
            ("AKIA¦QWERTYUIOPASDFGH", "<SECRET>"),
            ("ghp¦_Zq7Lm2Vx9Tb4Rk8Wn3Hd6Yc1Fs5Ga0Jp7Ue2", "<SECRET>"),
        ][..]),
    ) {
        // 384 bytes fill their last line of 64 columns, so the value could be taken for the next.
        for data in [STANDARD.encode(&bytes), URL_SAFE_NO_PAD.encode(&bytes[..384])].iter().flat_map(|data| forms(data)) {
            let around = |middle: &str| [&data, middle, &data].join(gap);
            let text = around(&unmarked(value));
            prop_assert_eq!(redact(&text, Kinds::ALL), around(mask));
        }
    }

    #[test]
    fn labelled_base64_is_a_secret(bytes in bytes()) {
        let text = format!("client_secret: {}\n", STANDARD.encode(&bytes));
        prop_assert_eq!(redact(&text, Kinds::ALL), "client_secret: <SECRET>\n");
    }
}
