//! Writing any `Serialize`. Expected texts are CPython 3.11's for the matching Python value.

use std::collections::BTreeMap;

use canon_hash::{json, to_string, to_string_pretty, to_value};
use serde::ser::SerializeStruct;
use serde::{Serialize, Serializer};

/// A map with keys of any type, in any order.
struct Keys<K>(Vec<K>);

impl<K: Serialize> Serialize for Keys<K> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|key| (key, 0)))
    }
}

#[test]
fn numbers_keep_their_exact_value() {
    assert_eq!(
        to_string(&(0.1_f32, i128::MIN, u128::MAX)).unwrap(),
        "[0.10000000149011612,-170141183460469231731687303715884105728,340282366920938463463374607431768211455]"
    );
}

#[test]
fn nan_is_an_error_and_never_null() {
    assert_eq!(
        to_string(&[Some(f64::NAN)]).unwrap_err().code(),
        "not_finite"
    );
    assert_eq!(to_value(&f32::INFINITY).unwrap_err().code(), "not_finite");
    assert_eq!(
        to_string(&Keys(vec![f64::NAN])).unwrap_err().code(),
        "not_finite"
    );
}

#[test]
fn keys_are_coerced_as_python_coerces_them() {
    let keys = Keys(vec![
        json!(-1),
        json!(2.0),
        json!(1e-5),
        json!(true),
        json!(null),
        json!("\n"),
    ]);
    assert_eq!(
        to_string(&keys).unwrap(),
        r#"{"-1":0,"2.0":0,"1e-05":0,"true":0,"null":0,"\n":0}"#
    );
    assert_eq!(
        to_string(&Keys(vec![(1, 2)])).unwrap_err().code(),
        "unsupported_key"
    );
}

#[test]
fn keys_that_come_out_equal_are_refused() {
    let keys = Keys(vec![json!(1), json!("b"), json!("1")]);
    assert_eq!(to_string(&keys).unwrap_err().code(), "duplicate_key");
    let nested = BTreeMap::from([("a", Keys(vec!["a", "b"])), ("b", Keys(vec!["a"]))]);
    assert_eq!(
        to_string(&nested).unwrap(),
        r#"{"a":{"a":0,"b":0},"b":{"a":0}}"#
    );
}

#[test]
fn enums_are_tagged_from_outside() {
    #[derive(Serialize)]
    enum Shape {
        Unit,
        Newtype(char),
        Tuple(u8, ()),
        Struct { z: bool, a: [u8; 0] },
    }
    let shapes = [
        Shape::Unit,
        Shape::Newtype('é'),
        Shape::Tuple(1, ()),
        Shape::Struct { z: true, a: [] },
    ];
    assert_eq!(
        to_string(&shapes).unwrap(),
        r#"["Unit",{"Newtype":"é"},{"Tuple":[1,null]},{"Struct":{"z":true,"a":[]}}]"#
    );
}

/// Depending on `serde_json` with these features would turn them on for the whole workspace, so this
/// makes the calls that its `Number` and `RawValue` make.
#[test]
fn serde_json_text_is_written_as_the_value_it_holds() {
    struct Private(&'static str, &'static str);
    impl Serialize for Private {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            let mut wrapper = serializer.serialize_struct(self.0, 1)?;
            wrapper.serialize_field(self.0, self.1)?;
            wrapper.end()
        }
    }
    let number = Private("$serde_json::private::Number", "0.00002");
    let raw = Private("$serde_json::private::RawValue", r#"{ "a": "1" }"#);
    assert_eq!(
        to_string(&(number, raw, "1")).unwrap(),
        r#"[2e-05,{"a":"1"},"1"]"#
    );
}

#[test]
fn pretty_text_is_pythons_indent_of_two() {
    let value = json!({"a": [1.0, {}], "b": {"c": "["}, "d": []});
    let expected =
        "{\n  \"a\": [\n    1.0,\n    {}\n  ],\n  \"b\": {\n    \"c\": \"[\"\n  },\n  \"d\": []\n}";
    assert_eq!(to_string_pretty(&value).unwrap(), expected);
}
