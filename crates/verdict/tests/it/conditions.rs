use canon_hash::{Value, json};
use verdict::{Behavior, Outcome, Policy};

use crate::support::*;

/// `None` if the condition cannot be evaluated.
fn holds(when: &str, behavior: &Behavior) -> Option<bool> {
    let verdict = judge(
        &policy(&[&format!("kind = 'Block'; when = '''{when} '''")]),
        behavior,
    );
    assert!(
        !verdict.summary().to_string().contains("hunter2"),
        "{}",
        verdict.summary()
    );
    (verdict.reason() != "policy_eval_failed").then(|| verdict.outcome() == Outcome::Block)
}

fn load(when: &str) -> Result<Policy, String> {
    let rule = format!("kind = 'Block'; when = '''{when} '''");
    Policy::parse(&source("", &[&rule])).map_err(|error| error.message().to_owned())
}

fn with_args(json: &str) -> Behavior {
    call("pay", canon_hash::parse(json.as_bytes()).unwrap())
}

#[test]
fn integers_and_floats_compare_with_each_other() {
    for (when, amount, expected) in [
        ("args.n > 500", "500.01", true),
        ("args.n > 500", "500.0", false),
        ("args.n > 499.5", "500", true),
        ("args.n == 500", "500.0", true),
        ("args.n != 500.0", "500", false),
        ("args.n in [1, 2]", "2.0", true),
        ("args.n > 500", "1e300", true),
        ("args.n > 9007199254740992", "9007199254740993", true),
    ] {
        assert_eq!(
            holds(when, &with_args(&format!(r#"{{"n":{amount}}}"#))),
            Some(expected),
            "{when} for {amount}"
        );
    }
}

#[test]
fn a_missing_ill_typed_or_vast_value_blocks() {
    for args in [
        "{}",
        "null",
        r#"{"n":{"v":900}}"#,
        r#"{"n":"hunter2"}"#,
        r#"{"n":[900]}"#,
        r#"{"n":true}"#,
        r#"{"n":9223372036854775808}"#,
    ] {
        for when in [
            "args.n > 500",
            "args.n == 900",
            "args.n != 1",
            "args.n in [900]",
        ] {
            assert_eq!(holds(when, &with_args(args)), None, "{when} for {args}");
        }
    }
    assert_eq!(holds("args.n > 500", &with_args(r#"{"n":null}"#)), None);
    assert_eq!(holds("args.n", &with_args(r#"{"n":"hunter2"}"#)), None);
    assert_eq!(
        holds("args[args.key] == 1", &with_args(r#"{"key":"hunter2"}"#)),
        None
    );
    assert_eq!(
        holds(
            "args.n > 1",
            &with_args(r#"{"n":2,"other":99999999999999999999}"#)
        ),
        Some(true)
    );
}

#[test]
fn every_variable_function_and_macro_works() {
    let pay = with_args(r#"{"to":" Ann@Corp.test","items":[{"n":1},{"n":7}],"none":null}"#);
    for when in [
        "type == 'TOOL_CALL' && phase == 'pre' && agent_id == 'bot' && session_id == 's1' && cwd.startsWith('/home')",
        "tool in ['pay'] && payload.tool == tool && model == null && prompt == null && !subject.approval.granted",
        "has(args.to) && !has(args.cc) && 'to' in args && args.none == null && args.to != null",
        "args.to.trim().lowerAscii().split('@')[1] == 'corp.test' && args.to.upperAscii().contains('ANN')",
        "args.to.matches('(?i)corp') && !matches(tool, '^x') && args.to.endsWith('.test')",
        "args.items.exists(i, i.n > 5) && args.items.all(i, has(i.n)) && args.items.exists_one(i, i['n'] == 1)",
        "args.items.map(i, i.n * 2) == [2, 14] && size(args.items.filter(tool, tool.n > 1)) == 1 && tool.size() == 3",
        "type(args.to) == string && string(args.items[0].n) == '1' && double(1) == 1.0 && uint(1) == 1u && bool('true')",
        "args.map(key, key) == ['items', 'none', 'to']",
        "(tool == 'pay' ? {'a': 1}['a'] : 2) == 1",
        "true",
        "'abc'.matches('^a')",
    ] {
        assert_eq!(holds(when, &pay), Some(true), "{when}");
    }
    assert_eq!(
        holds(
            "tool == 'pay' && args.n > 1",
            &behavior("LLM_CALL", json!({"model": "m"}))
        ),
        Some(false)
    );
}

#[test]
fn each_rule_keeps_its_own_patterns() {
    let policy = policy(&[
        "kind = 'Block'; when = \"tool.matches('^a') && tool.matches('z$')\"",
        "kind = 'Block'; mode = 'shadow'; when = \"'b'.matches('^b')\"",
        "kind = 'Block'; when = \"tool.matches('^c')\"",
    ]);
    for (tool, rule) in [("az", Some("r1")), ("b", None), ("c", Some("r3"))] {
        assert_eq!(judge(&policy, &call(tool, json!({}))).rule_id(), rule);
    }
}

#[test]
fn work_is_bounded_by_size_not_time() {
    let items = |count| Value::Array(vec![Value::from("x"); count]);
    let big = call(
        "t",
        json!({"items": items(2000), "text": "y".repeat(2 << 20)}),
    );
    assert_eq!(holds("args.items.all(i, i == 'x')", &big), Some(true));
    assert_eq!(
        holds(
            "args.items.exists(i, args.text.startsWith(i)) || true",
            &big
        ),
        None
    );
    assert_eq!(holds("args.text.split('').size() > 1", &big), None);
    assert_eq!(
        holds(
            "args.items.all(a, args.items.all(b, true))",
            &call("t", json!({"items": items(400)}))
        ),
        None
    );
}

#[test]
fn arguments_that_tappass_cut_or_numbered_can_be_blocked() {
    let cut = call("pay", json!({"note": "start… [12345 chars]"}));
    assert_eq!(
        (holds("truncated", &cut), holds("positional", &cut)),
        (Some(true), Some(false))
    );
    let numbered = call("pay", json!({"_arg0": 25000, "note": "wait… [many chars]"}));
    assert_eq!(
        (
            holds("truncated", &numbered),
            holds("positional", &numbered)
        ),
        (Some(false), Some(true))
    );
}

#[test]
fn a_result_that_is_not_a_number_blocks() {
    for (when, n, expected) in [
        ("double(args.n) > 500", "NaN", None),
        ("double(args.n) == 500", "nan", None),
        ("double(args.n) * 1.2 + 1.0 == 500", "NaN", None),
        ("double(args.n) * 0.0 == 500", "inf", None),
        ("double(args.n) / double(args.n) == 2", "0", None),
        ("[args.n].exists(x, double(x) == 500)", "NaN", None),
        ("double(args.n) * 1.2 > 500", "450", Some(true)),
        ("args.n + 'b' == 'ab'", "a", Some(true)),
    ] {
        assert_eq!(
            holds(when, &call("pay", json!({"n": n}))),
            expected,
            "{when}"
        );
    }
}

#[test]
fn a_syntax_error_gives_its_column_and_cause() {
    for (when, expected) in [
        ("tool = 'a'", "column 6: token recognition error"),
        ("tool == 'é' & true", "column 13: token recognition error"),
        ("tool == “a”", "column 9: token recognition error"),
        ("tool == 'a", "column 9: token recognition error"),
        ("true &&\n(tool == 'a']", "column 13: mismatched input ']'"),
        ("tool recursion", "column 6: extraneous input 'recursion'"),
        ("has(tool)", "column 5: invalid argument to has()"),
    ] {
        let message = load(when).unwrap_err();
        assert!(message.contains(expected), "{when}: {message}");
    }
}

#[test]
fn times_encoders_and_computed_patterns_are_refused_at_load() {
    for (when, expected) in [
        ("timestamp(args.at) == null", "unknown function"),
        (".timestamp(args.at) == null", "unknown function"),
        (".duration(args.for) == null", "unknown function"),
        ("args.at.getHours() == 1", "unknown method"),
        ("base64.decode(args.s) == null", "unknown method"),
        ("type(tool) == google.protobuf.Duration", "unknown variable"),
        (".matches(tool, args.s)", "pattern written out"),
    ] {
        let message = load(when).unwrap_err();
        assert!(message.contains(expected), "{when}: {message}");
    }
    assert_eq!(holds(".matches(tool, '^p')", &with_args("{}")), Some(true));
}

#[test]
fn brackets_and_chains_may_each_be_16_deep() {
    for (before, after) in [("!(", ")"), ("", "==true"), ("truncated?true:", "")] {
        let nested = |count| before.repeat(count) + "truncated" + &after.repeat(count);
        assert!(load(&nested(16)).is_ok(), "{}", nested(16));
        assert!(load(&nested(18)).unwrap_err().contains("more than 16"));
    }
}

/// Each form is put inside itself, at `@`, until the condition is as long as one may be.
#[test]
fn no_chain_overflows_a_small_stack() {
    let forms = "1+@ @*-1 @==true @.a @[0] @.trim() @.map(x,x) true?true:@ !@ -@ (@) !(@) -(@) [@] {1:@} args[@]
        double(@) (@)!=true !(@)!=true @||false !(@||false) [1].all(x,@) @+, (@+1+1+1+1+1).trim()";
    let run = move || {
        let call = with_args(r#"{"a":1}"#);
        for form in forms.split_whitespace() {
            let (before, after) = form.split_once('@').unwrap();
            let most = 4070 / (form.len() - 1);
            for count in (1..=20).chain([30, 60, most]) {
                let nested = before.repeat(count) + "args.a" + &after.repeat(count);
                match load(&format!("size([{nested}]) == 1")) {
                    Ok(policy) => drop(judge(&policy, &call)),
                    Err(message) if form == "@+," => assert!(message.contains("not valid")),
                    Err(message) => assert!(count > 1 && message.contains("nested"), "{form}"),
                }
            }
        }
    };
    let small = std::thread::Builder::new().stack_size(2 << 20);
    small.spawn(run).unwrap().join().unwrap();
}

/// The expected values are those of RE2 itself, through its Python package `google-re2`.
#[test]
fn matches_reads_a_pattern_as_re2_does() {
    for (pattern, text, expected) in [
        (r"^\w+$", "p\u{430}y", false),
        (r"^\w+$", "pay_1", true),
        (r"^\d+$", "١٢", false),
        (r"^[\d.]+$", "１.2", false),
        (r"\bpay\b", "épay", true),
        (r"é\B", "é", true),
        (r"^\W$", "é", true),
        (r"^[^\w]$", "é", true),
        (r"^[\D]$", "١", true),
        (r"a\sb", "a\u{a0}b", false),
        (r"a\sb", "a\x0bb", false),
        (r"^\S$", "\u{a0}", true),
        (r"^\pL+$", "p\u{430}y", true),
        (r"\<b\>", "<b>", true),
        (r"^\\w$", r"\w", true),
        (r"^.$", "é", true),
        (r"(?i)^É$", "é", true),
        (r"^[[:alpha:]]$", "é", false),
    ] {
        let when = format!("args.s.matches(r'{pattern}')");
        let found = holds(&when, &call("t", json!({"s": text})));
        assert_eq!(found, Some(expected), "{pattern} on {text}");
    }
    for pattern in ["[a-z&&[^x]]", "[a[b]]"] {
        let refusal = load(&format!("tool.matches('{pattern}')")).unwrap_err();
        assert!(refusal.contains("no operations on classes"), "{refusal}");
    }
}
