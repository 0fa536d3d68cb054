//! Input at each limit works, and input past it is refused by name.

use canon_hash::*;

#[test]
fn size_is_limited() {
    let mut text = vec![b'a'; MAX_DOCUMENT_BYTES];
    (text[0], text[MAX_DOCUMENT_BYTES - 1]) = (b'"', b'"');
    assert!(canonicalize(&text).unwrap() == text);
    text.push(b' ');
    assert_eq!(
        digest_json(&text).unwrap_err().to_string(),
        "the document is larger than the limit of 32 MiB"
    );
    assert_eq!(parse(&text), Err(Error::TooLarge));
}

#[test]
fn integers_are_limited_and_floats_are_not() {
    let longest = format!("-{}", "9".repeat(MAX_INTEGER_DIGITS));
    assert_eq!(
        to_string(&parse(longest.as_bytes()).unwrap()).unwrap(),
        longest
    );
    assert_eq!(
        digest_json(format!("[{longest}9]").as_bytes())
            .unwrap_err()
            .to_string(),
        "an integer is longer than the limit of 4300 digits at line 1, column 2"
    );
    assert_eq!(
        canonicalize(format!("{longest}9e-4301").as_bytes()).unwrap(),
        b"-1.0"
    );
}

#[test]
fn nesting_is_limited_in_reading_and_writing() {
    assert_eq!(
        digest_json(&[b'['; 100_000]).unwrap_err().to_string(),
        "nesting is deeper than the limit of 512 levels at line 1, column 513"
    );
    let too_deep = (0..=MAX_DEPTH).fold(json!(1), |inner, _| json!([inner]));
    assert_eq!(digest(&too_deep).unwrap_err().code(), "too_deep");
    assert_eq!(
        parse(too_deep.to_string().as_bytes()).unwrap_err().code(),
        "too_deep"
    );
}

#[test]
fn the_deepest_document_fits_half_of_a_default_stack() {
    let exercise = || {
        for (open, close) in [("[", "]"), (r#"{"k":"#, "}"), (r#"{"k":0,"k":"#, "}")] {
            let text = format!("{}1{}", open.repeat(MAX_DEPTH), close.repeat(MAX_DEPTH));
            let value = parse(text.as_bytes()).unwrap();
            assert_eq!(
                digest(&value).unwrap(),
                digest_json(text.as_bytes()).unwrap()
            );
            assert_eq!(to_value(&value).unwrap(), value);
            assert_eq!(from_value::<Value>(value.clone()).unwrap(), value);
            assert_eq!(format!("{value:#?}"), to_string_pretty(&value).unwrap());
        }
    };
    let thread = std::thread::Builder::new().stack_size(1 << 20);
    thread.spawn(exercise).unwrap().join().unwrap();
}

#[test]
fn a_value_is_small() {
    assert!(size_of::<Value>() <= 32);
}

#[test]
fn only_trees_are_limited_in_their_number_of_values() {
    let array = |items: usize| format!("[{}0]", "0,".repeat(items - 1)).into_bytes();
    assert!(canon_hash::parse(&array(canon_hash::MAX_VALUES - 1)).is_ok());
    let past = array(canon_hash::MAX_VALUES);
    assert_eq!(
        canon_hash::parse(&past).unwrap_err().code(),
        "too_many_values"
    );
    assert_eq!(canon_hash::canonicalize(&past).unwrap(), past);
}

#[test]
fn a_clone_of_an_object_shares_its_members_until_one_changes() {
    let original = canon_hash::json!({"kept": {"text": "large"}, "changed": 1});
    let mut copy = original.clone();
    *copy.get_mut("changed").unwrap() = 2.into();
    assert!(original["changed"] == 1 && copy["changed"] == 2);
    assert!(std::ptr::eq(
        &original["kept"]["text"],
        &copy["kept"]["text"]
    ));
}
