//! The commonest condition, `args.amount > 500`, answered without converting the arguments for CEL.

use std::cmp::Ordering;

use cel::IdedExpr;
use cel::common::ast::{Expr, LiteralValue, operators};

use super::scope::Variable;
use crate::Behavior;

/// One argument, set against an integer.
#[derive(Debug)]
pub(super) struct Threshold {
    argument: String,
    accepts: fn(Ordering) -> bool,
    limit: i64,
}

impl Threshold {
    /// `None` if the checked expression has any other shape.
    pub(super) fn of(expression: &IdedExpr) -> Option<Self> {
        let Expr::Call(call) = &expression.expr else {
            return None;
        };
        let accepts = match call.func_name.as_str() {
            operators::LESS => Ordering::is_lt,
            operators::LESS_EQUALS => Ordering::is_le,
            operators::GREATER => Ordering::is_gt,
            operators::GREATER_EQUALS => Ordering::is_ge,
            _ => return None,
        };
        let [left, right] = call.args.as_slice() else {
            return None;
        };
        let (Expr::Select(select), Expr::Literal(LiteralValue::Int(limit))) =
            (&left.expr, &right.expr)
        else {
            return None;
        };
        let is_argument = !select.test
            && matches!(&select.operand.expr, Expr::Ident(name) if *name == Variable::Args.binding());
        is_argument.then(|| Self {
            argument: select.field.clone(),
            accepts,
            limit: *limit.inner(),
        })
    }

    /// `None` unless the argument is an integer. CEL judges all else, and words the errors.
    pub(super) fn holds(&self, behavior: &Behavior) -> Option<bool> {
        let value = behavior.args()?.get(&self.argument)?.as_i64()?;
        Some((self.accepts)(value.cmp(&self.limit)))
    }
}

#[cfg(test)]
mod tests {
    use crate::Behavior;
    use crate::condition::{Compiler, Scope};

    #[test]
    fn it_answers_as_cel_does_or_not_at_all() {
        let integers = "499 500 501 -500 -9223372036854775808 9223372036854775807";
        let others = "500.0 500.5 9223372036854775808 \"501\" null [501]";
        for operator in ["<", "<=", ">", ">="] {
            let mut compiler = Compiler::default();
            let when = compiler
                .compile(&format!("args.n {operator} 500"))
                .ok()
                .unwrap();
            let runtime = compiler.finish().unwrap();
            for (values, is_answered) in [(integers, true), (others, false)] {
                for value in values.split(' ') {
                    let json = format!(
                        r#"{{"type":"TOOL_CALL","agent_id":"a","payload":{{"tool":"t","args":{{"n":{value}}}}}}}"#
                    );
                    let behavior = Behavior::parse(json.as_bytes()).unwrap();
                    let by_cel = Scope::new(&runtime, &behavior).holds(&when, false).ok();
                    let expected = by_cel.filter(|_| is_answered);
                    assert_eq!(when.shortcut(&behavior), expected, "{value} {operator} 500");
                }
            }
        }
    }

    #[test]
    fn other_shapes_are_left_to_cel() {
        for source in [
            "payload.n > 5",
            "args.a.n > 5",
            "args.n > 5.5",
            "args.n > 5 || true",
        ] {
            let when = Compiler::default().compile(source).ok().unwrap();
            assert!(when.threshold.is_none(), "{source}");
        }
    }
}
