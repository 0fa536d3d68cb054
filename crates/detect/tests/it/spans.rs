use detect::{Kind, Kinds, Span, find, find_in_field, find_in_number, mask, redact};

fn span(kind: Kind, start: usize, end: usize) -> Span {
    Span { kind, start, end }
}

#[test]
fn spans_count_utf8_bytes_of_the_original() {
    assert_eq!(
        find("🚀🚀 write to ops@example.com today", Kinds::PII),
        [span(Kind::Email, 18, 33)]
    );
    assert_eq!(
        find("taxpayer SSN 219‑09‑9999 on file", Kinds::PII),
        [span(Kind::Ssn, 13, 28)]
    );
    assert_eq!(
        find("SSN: 219-09-9999Status active", Kinds::PII),
        [span(Kind::Ssn, 5, 16)]
    );
}

#[test]
fn overlapping_spans_become_one_mask() {
    let spans = [
        span(Kind::Card, 8, 12),
        span(Kind::Ssn, 4, 10),
        span(Kind::Phone, 7, 14),
    ];
    assert_eq!(mask("ref ABCDEFGHIJ, ok", &spans), "ref <SSN>, ok");
}

#[test]
fn a_careless_span_is_widened_or_ignored() {
    let spans = [
        span(Kind::Ip, 1, 2),
        span(Kind::Ssn, 5, 99),
        span(Kind::Card, 4, 3),
    ];
    assert_eq!(mask("🚀 ab", &spans), "<IP> <SSN>");
}

#[test]
fn only_the_kinds_asked_for_are_masked() {
    let text = "ops@example.com 203.0.113.7 password=hunter2";
    assert_eq!(
        redact(text, Kinds::PII),
        "<EMAIL> 203.0.113.7 password=hunter2"
    );
    assert_eq!(
        redact(text, Kinds::SECRETS),
        "ops@example.com 203.0.113.7 password=<SECRET>"
    );
    assert_eq!(redact(text, Kinds::NONE), text);
}

#[test]
fn kinds_are_read_back_from_their_names() {
    let kinds: Result<Kinds, _> = Kind::ALL
        .iter()
        .map(|kind| kind.name().parse::<Kind>())
        .collect();
    assert_eq!(kinds, Ok(Kinds::ALL.union(Kinds::BY_FIELD)));
    assert_eq!(
        "passport".parse::<Kind>().unwrap_err().code(),
        "unknown_kind"
    );
}

#[test]
fn a_field_name_says_what_its_value_is() {
    for (key, value, expected) in [
        ("password", "open sesame", "<SECRET>"),
        ("dbPassword", "letmein", "<SECRET>"),
        ("api_key", "abcdef", "<SECRET>"),
        ("pwd", "letmein", "<SECRET>"),
        ("Authorization", "Basic dXNlcjpwYXNz", "Basic <SECRET>"),
        ("social_security_number", "219099999", "<SSN>"),
        ("phone", "4155552671", "<PHONE>"),
        ("password", "${DB_PASSWORD}", "${DB_PASSWORD}"),
        ("password", "", ""),
        ("pw", "letmein", "<SECRET>"),
        ("pass", "ok", "ok"),
        (
            "Cookie",
            "sid=p8ix4ea4q9; theme=dark",
            "sid=<SECRET>; theme=dark",
        ),
        ("session_id", "p8ix4ea4q9om4894", "p8ix4ea4q9om4894"),
        ("password_hint", "first pet", "first pet"),
        ("key", "user:42", "user:42"),
        ("order_id", "219099999", "219099999"),
    ] {
        let masked = mask(value, &find_in_field(key, value, Kinds::ALL));
        assert_eq!(masked, expected, "{key}");
        assert_eq!(find_in_field(key, &masked, Kinds::ALL), []);
    }
}

#[test]
fn a_json_number_is_judged_whole() {
    for (key, number, expected) in [
        ("card_number", "5555555555554444", Some(Kind::Card)),
        ("", "5555555555554444.0", Some(Kind::Card)),
        ("ssn", "219099999", Some(Kind::Ssn)),
        ("phone", "14155552671", Some(Kind::Phone)),
        ("password", "123456", Some(Kind::Secret)),
        ("qty", "2", None),
        ("seen_ms", "1798612345676", None),
        ("ratio", "0.5555555555554444", None),
    ] {
        let expected = Vec::from_iter(expected.map(|kind| span(kind, 0, number.len())));
        assert_eq!(find_in_number(key, number, Kinds::ALL), expected, "{key}");
    }
}

#[test]
fn interface_text_is_no_password_but_a_passphrase_is() {
    for text in [
        "This field is required.",
        "This field may not be blank.",
        "Ensure this field has at least 8 characters.",
        "This password is too common.",
        "is too short (minimum is 6 characters)",
        "can't be blank",
        "Forgot your password?",
        "Passwords do not match",
        "Must contain an uppercase letter, a number and a symbol",
        "Dieses Feld ist erforderlich.",
        "Mot de passe",
    ] {
        assert_eq!(find_in_field("password", text, Kinds::ALL), [], "{text}");
    }
    for text in [
        "correct horse battery staple",
        "secret",
        "special",
        "this is my secret",
        "My dog has fleas.",
        "purple field under winter moon",
        "your llama is eating here",
        "The password is hunter2.",
    ] {
        let whole = span(Kind::Secret, 0, text.len());
        assert_eq!(
            find_in_field("password", text, Kinds::ALL),
            [whole],
            "{text}"
        );
    }
}
