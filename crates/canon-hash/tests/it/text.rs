//! JSON text. Every expected text and digest here is CPython 3.11's.

use canon_hash::{
    Digest, canonicalize, digest, digest_json, json, parse, parse_non_finite, parse_strict,
};

#[track_caller]
fn assert_canonical(text: &str, expected: &str) {
    assert_eq!(
        canonicalize(text.as_bytes()).unwrap(),
        expected.as_bytes(),
        "{text}"
    );
    assert_eq!(parse(text.as_bytes()).unwrap().to_string(), expected);
}

#[test]
fn published_digests_reproduce() {
    for (text, hex) in [
        (
            r#""approver: dana""#,
            "0841d9c183f1f58bbf01efdc438a65bd62449a2e86ba57dc998d1a7508b13580",
        ),
        (
            r#"{"z": 1, "a": [1.0, 2e-05, -0.0, 100000000000000000000, 1e+16, 0.1, true, null], "\u00e9": "quote\" back\\ nl\n tab\t ctl\u0001 del\u007f \u00b7"}"#,
            "ee0ef1fc994d393077de7ab4eb7ce065c558b9b103a2661f9fd6373b69e83d16",
        ),
        (
            "[0.00003,0.0001,4e-9,2.0,1e16,-0.0]",
            "c8f0745cfb8f40e3764ee6cd783fdcc11468a3163c4391473d2747184b24ceec",
        ),
        (
            r#"{"n":"\u00fc\ud83e\udd80\/\u001F"}"#,
            "8446a0afeb8f29cc32e7eae62246f628cb7db90594700b2ab905c74df26a62ef",
        ),
        (
            r#"{"id":9007199254740995,"big":340282366920938463463374607431768211457}"#,
            "a86149f123c83244fc01a80610ee11b9a2b645234e773c3ede6e5c3ea62939a9",
        ),
        (
            r#"{"$serde_json::private::Number":"7"}"#,
            "a792bb37e3b2b57229d46d10177337d4a1ba9b078aa09ce5e2039abd088af18b",
        ),
    ] {
        let expected: Digest = format!("sha256:{hex}").parse().unwrap();
        assert_eq!(digest_json(text.as_bytes()), Ok(expected), "{text}");
        assert_eq!(
            digest(&parse(text.as_bytes()).unwrap()),
            Ok(expected),
            "{text}"
        );
    }
}

#[test]
fn numbers_are_spelled_as_python_spells_them() {
    assert_canonical(
        "[-0,-0.0,1e-400,1E2,1.50,100.0,0.00]",
        "[0,-0.0,0.0,100.0,1.5,100.0,0.0]",
    );
    assert_canonical(
        "[0.0001,0.00001,-0.000015,1e-9,9e-10,5e-324]",
        "[0.0001,1e-05,-1.5e-05,1e-09,9e-10,5e-324]",
    );
    assert_canonical(
        "[1e15,10000000000000000.0,1e23]",
        "[1000000000000000.0,1e+16,1e+23]",
    );
    assert_canonical(
        "[9.000000000000001,9.000000000000003]",
        "[9.000000000000002,9.000000000000004]",
    );
}

#[test]
fn a_repeated_key_keeps_its_first_place_and_last_value() {
    assert_canonical(
        r#"{"a":1, "b":2, "\u0061":3, "a": {"c":1,"c":[ ]} }"#,
        r#"{"a":{"c":[]},"b":2}"#,
    );
    assert_canonical(r#"{"\n":1,"\u000a":2,"/":3,"\/":4}"#, r#"{"\n":2,"/":4}"#);
}

#[test]
fn a_replaced_value_needs_no_canonical_form() {
    assert_canonical(
        r#"{"a":["\ud800",1E400,NaN,{"\udc00":1}],"a":1}"#,
        r#"{"a":1}"#,
    );
}

#[test]
fn strict_readers_refuse_a_repeated_key() {
    for read in [parse_strict, parse_non_finite] {
        let error = read(br#"{"outcome":"block","outcome":"allow"}"#).unwrap_err();
        assert_eq!(
            error.to_string(),
            "an object has a repeated key at line 1, column 20"
        );
    }
}

#[test]
fn a_saved_file_reads_like_a_clean_one() {
    assert_canonical(
        "\u{feff}\r\n{\r\n\t\"a\" : [ 1 , 2 ]\r\n}\r\n\r\n",
        r#"{"a":[1,2]}"#,
    );
}

#[test]
fn bad_text_is_refused_by_both_paths() {
    let syntax: &[&[u8]] = &[
        b"",
        b"01",
        b"1.",
        b"-",
        b"[1,]",
        b"{\"a\":1,}",
        b"1 2",
        b"\"\n\"",
        b"\"\\x\"",
        b"\"\\u+123\"",
        b"\"a",
    ];
    for (code, texts) in [
        ("invalid_json", syntax),
        (
            "not_finite",
            &[b"NaN", b"[-Infinity]", b"1E400", br#"{"a":1,"a":NaN}"#],
        ),
        (
            "lone_surrogate",
            &[
                br#""\ud800""#,
                br#""\udc00\ud800""#,
                br#"{"\ud800":1,"\ud801":2}"#,
            ],
        ),
        (
            "not_utf8",
            &[b"\"caf\xe9\"", b"\xff\xfe1\0", b"\"\xed\xa0\x80\""],
        ),
    ] {
        for text in texts {
            let error = parse(text).unwrap_err();
            assert_eq!(error.code(), code, "{}", text.escape_ascii());
            assert_eq!(digest_json(text), Err(error));
        }
    }
}

#[test]
fn an_error_counts_columns_in_characters() {
    let error = parse("{\r\n \"é\": oops}".as_bytes()).unwrap_err();
    assert_eq!(
        error.to_string(),
        "invalid JSON: expected a value at line 2, column 7"
    );
}

#[test]
fn non_finite_numbers_can_be_shown_but_not_hashed() {
    let value = parse_non_finite(b"[NaN,Infinity,-Infinity]").unwrap();
    assert_eq!(value.to_string(), r#"["NaN","Infinity","-Infinity"]"#);
    assert_eq!(digest(&value).unwrap_err().code(), "not_finite");
    assert_eq!(value[0].as_f64(), None);
}

#[test]
fn values_are_equal_only_if_their_digests_are() {
    assert_ne!(json!({"a": 1, "b": 2}), json!({"b": 2, "a": 1}));
    assert_ne!(json!(1), json!(1.0));
    assert_ne!(json!(0.0), json!(-0.0));
    assert_eq!(json!([1_u8, -1, 5_i128]), parse(b"[1,-1,5]").unwrap());
}

#[test]
fn a_digest_has_one_spelling() {
    let good = digest("x").unwrap().to_string();
    let hex = &good[7..];
    for bad in [
        hex,
        &good[..70],
        &format!("sha256:{}", hex.to_uppercase()),
        &format!("sha256:0x{hex}"),
    ] {
        assert!(bad.parse::<Digest>().is_err(), "{bad}");
    }
}

#[test]
fn an_empty_document_is_called_that() {
    for text in ["", " \r\n", "\u{feff}"] {
        let error = parse(text.as_bytes()).unwrap_err();
        assert_eq!(error.code(), "invalid_json");
        assert_eq!(error.to_string(), "the document is empty");
    }
}
