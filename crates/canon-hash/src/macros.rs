//! The `json!` macro.

/// Builds a [`Value`](crate::Value) from JSON-like syntax, keeping the members' order.
///
/// A value is `null`, an array, an object, or any expression that is `Into<Value>`. Expressions are
/// moved; borrow one to copy it instead. A key is a literal, a name or a `(parenthesised)` expression.
///
/// ```
/// let tags = vec!["a", "b"];
/// let value = canon_hash::json!({"z": null, "tags": &tags, "more": [{"n": tags.len() + 1}]});
/// assert_eq!(value.to_string(), r#"{"z":null,"tags":["a","b"],"more":[{"n":3}]}"#);
/// ```
#[macro_export]
macro_rules! json {
    // Each step moves one element into the bracketed list. `null`, arrays and objects are tried
    // before `expr`, which would misread them.
    (@items [$($done:expr,)*]) => { ::std::vec![$($done),*] };
    (@items [$($done:expr,)*] $item:tt $(, $($rest:tt)*)?) => {
        $crate::json!(@items [$($done,)* $crate::json!($item),] $($($rest)*)?)
    };
    (@items [$($done:expr,)*] $item:expr $(, $($rest:tt)*)?) => {
        $crate::json!(@items [$($done,)* $crate::Value::from($item),] $($($rest)*)?)
    };
    (@members []) => { $crate::Map::new() };
    (@members [$($done:expr,)*]) => { $crate::Map::from([$($done),*]) };
    (@members [$($done:expr,)*] $key:tt : $value:tt $(, $($rest:tt)*)?) => {
        $crate::json!(@members [$($done,)* ($key.to_string(), $crate::json!($value)),] $($($rest)*)?)
    };
    (@members [$($done:expr,)*] $key:tt : $value:expr $(, $($rest:tt)*)?) => {
        $crate::json!(@members [$($done,)* ($key.to_string(), $crate::Value::from($value)),] $($($rest)*)?)
    };
    (null) => { $crate::Value::Null };
    ([$($items:tt)*]) => { $crate::Value::Array($crate::json!(@items [] $($items)*)) };
    ({$($members:tt)*}) => { $crate::Value::Object($crate::json!(@members [] $($members)*)) };
    ($other:expr) => { $crate::Value::from($other) };
}
