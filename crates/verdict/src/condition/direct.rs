//! Common conditions, answered from the Behavior itself. Converting it for CEL would cost several
//! times the rest of an evaluation.
//!
//! An answer is always the one that CEL would give. Whatever is missing, ill-typed or not known here
//! gets no answer, so that CEL judges it and words the error.

use std::cmp::Ordering;

use canon_hash::Value;
use cel::IdedExpr;
use cel::common::ast::{CallExpr, Expr, LiteralValue, operators};

use super::functions::{CONTAINS, EQUALS};
use super::variable::{Datum, Variable};
use crate::Behavior;

#[derive(Debug)]
pub(super) enum Term {
    Literal(Value),
    Variable(Variable),
    Field(Box<Self>, String),
    Has(Box<Self>, String),
    Not(Box<Self>),
    /// `||` or `&&`, with the value of the left side that settles it.
    Logic(bool, Box<(Self, Self)>),
    Test(Test, Box<(Self, Self)>),
    In(Box<Self>, Vec<Self>),
    /// Left to CEL, if the evaluation gets this far.
    Other,
}

type Test = fn(Datum<'_>, Datum<'_>) -> Option<bool>;

impl Term {
    /// Translates a checked expression.
    pub(super) fn of(node: &IdedExpr) -> Self {
        match &node.expr {
            Expr::Literal(LiteralValue::Null) => Self::Literal(Value::Null),
            Expr::Literal(LiteralValue::Boolean(it)) => Self::Literal((*it.inner()).into()),
            Expr::Literal(LiteralValue::Int(it)) => Self::Literal((*it.inner()).into()),
            Expr::Literal(LiteralValue::Double(it)) => Self::Literal((*it.inner()).into()),
            Expr::Literal(LiteralValue::String(it)) => Self::Literal(it.inner().into()),
            Expr::Ident(name) => Variable::bound_to(name).map_or(Self::Other, Self::Variable),
            Expr::Select(select) => {
                let access = if select.test { Self::Has } else { Self::Field };
                access(Self::of(&select.operand).into(), select.field.clone())
            }
            Expr::Call(call) => Self::of_call(call),
            _ => Self::Other,
        }
    }

    fn of_call(call: &CallExpr) -> Self {
        let operands = call.target.as_deref().into_iter().chain(&call.args);
        let (left, right) = match operands.collect::<Vec<_>>()[..] {
            [only] if call.func_name == operators::LOGICAL_NOT => {
                return Self::Not(Self::of(only).into());
            }
            [left, right] => (left, right),
            _ => return Self::Other,
        };
        let both = || Box::new((Self::of(left), Self::of(right)));
        match (call.func_name.as_str(), &right.expr) {
            (operators::LOGICAL_OR, _) => Self::Logic(true, both()),
            (operators::LOGICAL_AND, _) => Self::Logic(false, both()),
            (operators::INDEX, Expr::Literal(LiteralValue::String(key))) => {
                Self::Field(Self::of(left).into(), key.inner().to_owned())
            }
            (CONTAINS, Expr::List(list)) => {
                let items = list.elements.iter().map(Self::of);
                Self::In(Self::of(left).into(), items.collect())
            }
            (name, _) => test_named(name).map_or(Self::Other, |test| Self::Test(test, both())),
        }
    }

    pub(super) fn holds(&self, behavior: &Behavior, granted: bool) -> Option<bool> {
        match self.value(behavior, granted)? {
            Datum::Bool(holds) => Some(holds),
            _ => None,
        }
    }

    fn value<'a>(&'a self, behavior: &'a Behavior, granted: bool) -> Option<Datum<'a>> {
        let value = |term: &'a Self| {
            let value = term.value(behavior, granted);
            value.filter(|it| !matches!(it, Datum::OutOfRange))
        };
        let member = |term: &'a Self, name: &str| match value(term)? {
            Datum::Map(members) => Some(members.and_then(|members| members.get(name))),
            _ => None,
        };
        Some(match self {
            Self::Literal(literal) => literal.into(),
            Self::Variable(variable) => variable.read(behavior, granted),
            Self::Field(term, name) => member(term, name)??.into(),
            Self::Has(term, name) => Datum::Bool(member(term, name)?.is_some()),
            Self::Not(term) => Datum::Bool(!term.holds(behavior, granted)?),
            Self::Logic(settles, sides) => Datum::Bool(match sides.0.holds(behavior, granted)? {
                left if left == *settles => left,
                _ => sides.1.holds(behavior, granted)?,
            }),
            Self::Test(test, sides) => Datum::Bool(test(value(&sides.0)?, value(&sides.1)?)?),
            Self::In(item, list) => {
                let item = value(item)?;
                let look = |found, other| Some(equals(item, value(other)?)? || found);
                Datum::Bool(list.iter().try_fold(false, look)?)
            }
            Self::Other => return None,
        })
    }
}

fn test_named(name: &str) -> Option<Test> {
    Some(match name {
        EQUALS => equals,
        operators::LESS => |left, right| order(left, right).map(Ordering::is_lt),
        operators::LESS_EQUALS => |left, right| order(left, right).map(Ordering::is_le),
        operators::GREATER => |left, right| order(left, right).map(Ordering::is_gt),
        operators::GREATER_EQUALS => |left, right| order(left, right).map(Ordering::is_ge),
        "startsWith" => |whole, part| Some(text(whole)?.starts_with(text(part)?)),
        "endsWith" => |whole, part| Some(text(whole)?.ends_with(text(part)?)),
        "contains" => |whole, part| Some(text(whole)?.contains(text(part)?)),
        _ => return None,
    })
}

fn equals(left: Datum<'_>, right: Datum<'_>) -> Option<bool> {
    match (left, right) {
        (Datum::Null, other) | (other, Datum::Null) => Some(matches!(other, Datum::Null)),
        (Datum::Bool(left), Datum::Bool(right)) => Some(left == right),
        _ => order(left, right).map(Ordering::is_eq),
    }
}

/// As in CEL, an integer that meets a double is rounded to one.
fn order(left: Datum<'_>, right: Datum<'_>) -> Option<Ordering> {
    match (left, right) {
        (Datum::Int(left), Datum::Int(right)) => Some(left.cmp(&right)),
        (Datum::Int(left), Datum::Double(right)) => (left as f64).partial_cmp(&right),
        (Datum::Double(left), Datum::Int(right)) => left.partial_cmp(&(right as f64)),
        (Datum::Double(left), Datum::Double(right)) => left.partial_cmp(&right),
        (Datum::Text(left), Datum::Text(right)) => Some(left.cmp(right)),
        _ => None,
    }
}

fn text(datum: Datum<'_>) -> Option<&str> {
    match datum {
        Datum::Text(text) => Some(text),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::{RngSeed, TestRunner};

    use crate::Behavior;
    use crate::condition::{Compiler, Scope};

    const NUMBERS: &str =
        "0 -0.0 500 500.0 500.5 -501 9007199254740992.0 9007199254740993 9223372036854775807";
    const TEXTS: &str = r#""" "EUR" "EU" "UR" "é" "500""#;

    fn one_of(words: &'static str) -> BoxedStrategy<String> {
        let words = select(words.split(' ').collect::<Vec<_>>());
        words.prop_map(str::to_owned).boxed()
    }

    /// Mostly of the expected type, so that CEL has an answer to compare with.
    fn mostly(usual: &'static str, odd: &'static str) -> BoxedStrategy<String> {
        prop_oneof![6 => one_of(usual), 1 => one_of(odd)].boxed()
    }

    fn condition() -> impl Strategy<Value = String> {
        let odd = "args.none args.n.n args.deep args args.odd args.odd[0] model null true 1u int size(tool) args.n args.s";
        let operands =
            |paths, literals| prop_oneof![3 => mostly(paths, odd), 2 => one_of(literals)];
        let number = operands("args.n args['n'] args.deep.n payload.args.n", NUMBERS);
        let text = operands("args.s tool agent_id", TEXTS);
        let compare = |it: BoxedStrategy<String>| {
            let comparison = (it.clone(), one_of("< <= > >= == !="), it.clone());
            let membership = (it.clone(), prop::collection::vec(it, 0..3));
            prop_oneof![
                3 => comparison.prop_map(|(left, sign, right)| format!("{left} {sign} {right}")),
                1 => membership.prop_map(|(item, list)| format!("{item} in [{}]", list.join(","))),
            ]
        };
        let search = (
            text.clone(),
            one_of("startsWith endsWith contains"),
            text.clone(),
        );
        let leaf = prop_oneof![
            4 => compare(number.boxed()),
            3 => compare(text.boxed()),
            1 => compare(one_of(odd)),
            2 => search.prop_map(|(whole, method, part)| format!("({whole}).{method}({part})")),
            2 => mostly("has(args.n) has(args.none) has(args.odd.n) args.odd!=null truncated subject.approval.granted", odd),
        ];
        leaf.prop_recursive(3, 6, 2, |inner| {
            (one_of("( !("), inner.clone(), one_of("&& ||"), inner)
                .prop_map(|(open, left, sign, right)| format!("{open}{left} {sign} {right})"))
        })
    }

    fn behavior() -> impl Strategy<Value = Behavior> {
        let odd = r#"null true false [] [500] {} {"n":1} 9223372036854775808 "500" 500"#;
        let number = mostly(NUMBERS, odd);
        let args = (number.clone(), number, mostly(TEXTS, odd), one_of(odd));
        let args = args.prop_map(|(n, deep, s, odd)| {
            format!(r#"{{"n":{n},"deep":{{"n":{deep}}},"s":{s},"odd":{odd}}}"#)
        });
        prop_oneof![9 => args, 1 => one_of("null {}")].prop_map(|args| {
            let payload = format!(r#"{{"tool":"EUR","args":{args}}}"#);
            let json = format!(r#"{{"type":"TOOL_CALL","agent_id":"EU","payload":{payload}}}"#);
            Behavior::parse(json.as_bytes()).unwrap()
        })
    }

    #[test]
    fn each_common_form_is_answered() {
        let json = r#"{"type":"TOOL_CALL","agent_id":"a","payload":{"tool":"pay","args":{"n":900,"to":{"s":"EUR"}}}}"#;
        let behavior = Behavior::parse(json.as_bytes()).unwrap();
        for source in [
            "args.n > 500 && args.to.s == 'EUR'",
            "args.n < -1 || args['n'] >= 899.5 && args.n <= 900",
            "!has(args.cc) && model == null && tool != 'x' && subject.approval.granted",
            "tool in ['pay', 'refund'] || tool.matches('never reached')",
            "tool.startsWith('p') && tool.endsWith('y') && tool.contains('a')",
        ] {
            let when = Compiler::default().compile(source).unwrap();
            assert_eq!(when.direct.holds(&behavior, true), Some(true), "{source}");
        }
    }

    #[test]
    fn it_answers_as_cel_does_or_not_at_all_and_answers_often() {
        let mut runner = TestRunner::new(ProptestConfig {
            cases: 1000,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        });
        let (by_cel, directly) = (Cell::new(0), Cell::new(0));
        let calls = prop::collection::vec((behavior(), any::<bool>()), 8);
        let agrees = |(source, calls): (String, Vec<(Behavior, bool)>)| {
            let mut compiler = Compiler::default();
            // Some can never fire.
            let Ok(when) = compiler.compile(&source) else {
                return Ok(());
            };
            let runtime = compiler.finish();
            for (behavior, granted) in calls {
                let expected = Scope::new(&runtime, &behavior).ask_cel(&when, granted);
                by_cel.update(|count| count + u32::from(expected.is_ok()));
                if let Some(answer) = when.direct.holds(&behavior, granted) {
                    prop_assert_eq!(Ok(answer), expected, "{}", behavior.payload());
                    directly.update(|count| count + 1);
                }
            }
            Ok(())
        };
        runner.run(&(condition(), calls), agrees).unwrap();
        let (by_cel, directly) = (by_cel.get(), directly.get());
        assert!(
            by_cel > 4000 && directly > by_cel * 3 / 4,
            "{directly} of {by_cel}"
        );
    }
}
