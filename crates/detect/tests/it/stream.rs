use detect::{Kinds, StreamRedactor, redact};

use crate::laws::examples;

/// The output for `text` cut into pieces of `size` characters.
pub(crate) fn streamed(text: &str, size: usize) -> String {
    let mut stream = StreamRedactor::new(Kinds::ALL);
    let characters: Vec<char> = text.chars().collect();
    let output: String = characters
        .chunks(size)
        .map(|piece| stream.push(&String::from_iter(piece)))
        .collect();
    output + &stream.finish()
}

#[test]
fn every_example_streams_as_it_redacts() {
    for text in examples() {
        assert_eq!(streamed(&text, 1), redact(&text, Kinds::ALL));
    }
}

#[test]
fn a_value_is_masked_wherever_it_is_split() {
    for (text, expected) in [
        ("mail ops@example.com ok", "mail <EMAIL> ok"),
        ("card 5555 5555 5555 4444 done", "card <CARD> done"),
    ] {
        for cut in 0..=text.len() {
            let mut stream = StreamRedactor::new(Kinds::ALL);
            assert_eq!(
                [
                    stream.push(&text[..cut]),
                    stream.push(&text[cut..]),
                    stream.finish()
                ]
                .concat(),
                expected
            );
        }
    }
}

#[test]
fn a_cell_that_only_a_mask_reveals_is_masked() {
    let text = "user,password,role\nada,letmein,a\nbo, in 2029 to:ops@example.com\n";
    assert_eq!(
        streamed(text, 1),
        "user,password,role\nada,<SECRET>,a\nbo, <SECRET>\n"
    );
}

#[test]
fn words_and_lines_are_released_at_once() {
    let mut stream = StreamRedactor::new(Kinds::ALL);
    assert_eq!(stream.push("The key point, in sh"), "The key point, in ");
    assert_eq!(stream.push("ort, is 219-09-9999"), "short, is ");
    assert_eq!(stream.push("\n"), "<SSN>\n");
}

#[test]
fn a_secret_of_any_length_is_one_mask() {
    for repeats in [400, 16_380, 60_000] {
        let body = "aB3x".repeat(repeats);
        assert_eq!(
            streamed(&format!("Authorization: Bearer {body}\nbye"), 16),
            "Authorization: Bearer <SECRET>\nbye"
        );
    }
    let lines = "Zq7Lm2Vx9Tb4Rk8Wn3Hd6Yc1Fs5Ga0Jp7Ue2Io4Nz8XwQr3Zq7Lm2Vx9Tb4Rk8Wn3\n".repeat(2_000);
    let label = "PRIVATE KEY-----";
    assert_eq!(
        streamed(
            &format!("-----BEGIN {label}\n{lines}-----END {label}\nbye"),
            100
        ),
        "<SECRET>\nbye"
    );
}

#[test]
fn text_without_a_pause_is_released_in_bounded_parts() {
    let text = "é,ops@example.com,219-09-9999,".repeat(6_000);
    let mut stream = StreamRedactor::new(Kinds::ALL);
    let (early, rest) = (stream.push(&text), stream.finish());
    assert!(rest.len() <= 64 * 1024);
    assert!(early + &rest == "é,<EMAIL>,<SSN>,".repeat(6_000));
}
