//! One pass over a parsed condition: it refuses unknown names, and swaps in the strict, ordered and
//! metered operations of [`functions`](super::functions).

use cel::IdedExpr;
use cel::common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, LiteralValue, operators};

use super::functions::{CONTAINS, EQUALS, METERED, NOT_NAN, ORDERED, SPLITTABLE, matcher_name};
use super::variable::{VARIABLES, Variable, Variables};
use crate::BehaviorKind;
use crate::policy::Flaw;

/// Names and argument counts. `replace` and the like are absent: their results can be vast.
const FUNCTIONS: [(&str, usize); 8] = [
    ("size", 1),
    ("int", 1),
    ("uint", 1),
    ("double", 1),
    ("string", 1),
    ("bool", 1),
    ("type", 1),
    ("matches", 2),
];
const METHODS: [(&str, usize); 9] = [
    ("size", 0),
    ("contains", 1),
    ("startsWith", 1),
    ("endsWith", 1),
    ("matches", 1),
    ("lowerAscii", 0),
    ("upperAscii", 0),
    ("trim", 0),
    ("split", 1),
];
/// The parser expands these, so a call that remains has the wrong arguments.
const MACROS: [&str; 6] = ["has", "all", "exists", "exists_one", "map", "filter"];
const TYPE_NAMES: [&str; 8] = [
    "int",
    "uint",
    "double",
    "string",
    "bool",
    "list",
    "map",
    "null_type",
];
const MAX_DEPTH: usize = 64;

#[derive(Default)]
pub(super) struct Checked {
    pub(super) reads: Variables,
    pub(super) patterns: Vec<String>,
    first_regex: usize,
    /// The variables of the enclosing macros.
    locals: Vec<String>,
    depth: usize,
}

/// Regular expressions are numbered from `first_regex`.
pub(super) fn check(expression: &mut IdedExpr, first_regex: usize) -> Result<Checked, Flaw> {
    let mut checked = Checked {
        first_regex,
        ..Checked::default()
    };
    checked.operand(expression)?;
    Ok(checked)
}

impl Checked {
    /// Checks a value that something consumes. In a loop, reading input is paid for by its size.
    fn operand(&mut self, node: &mut IdedExpr) -> Result<(), Flaw> {
        let reads_input = is_read(node);
        self.visit(node)?;
        if reads_input && !self.locals.is_empty() {
            wrap(node, METERED);
        }
        Ok(())
    }

    fn visit(&mut self, node: &mut IdedExpr) -> Result<(), Flaw> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(Flaw::new(
                "`when` is nested too deeply",
                "split it over several rules",
            ));
        }
        if !self.locals.iter().any(|local| local == "subject") && is_subject(node)? {
            self.reads.insert(Variable::Subject);
            node.expr = Expr::Ident(Variable::Subject.binding());
        } else {
            self.visit_parts(node)?;
        }
        self.depth -= 1;
        Ok(())
    }

    fn visit_parts(&mut self, node: &mut IdedExpr) -> Result<(), Flaw> {
        match &mut node.expr {
            Expr::Literal(_) => Ok(()),
            Expr::Ident(name) => self.name(name),
            Expr::Select(select) => self.visit(&mut select.operand),
            Expr::Call(call) => {
                let negated = call.func_name == operators::NOT_EQUALS;
                self.call(call)?;
                if may_be_nan(call) {
                    // NaN survives arithmetic, so one check of the last result is enough.
                    call.args.iter_mut().for_each(drop_nan_check);
                    wrap(node, NOT_NAN);
                } else if negated {
                    wrap(node, operators::LOGICAL_NOT);
                }
                Ok(())
            }
            Expr::Comprehension(comprehension) => self.comprehension(comprehension),
            Expr::List(list) => list
                .elements
                .iter_mut()
                .try_for_each(|element| self.operand(element)),
            Expr::Map(map) => map
                .entries
                .iter_mut()
                .try_for_each(|entry| match &mut entry.expr {
                    EntryExpr::MapEntry(entry) => self
                        .operand(&mut entry.key)
                        .and_then(|()| self.operand(&mut entry.value)),
                    EntryExpr::StructField(_) => Err(unsupported()),
                }),
            Expr::Struct(_) | Expr::Unspecified => Err(unsupported()),
        }
    }

    fn name(&mut self, name: &mut String) -> Result<(), Flaw> {
        if name.starts_with('@')
            || self.locals.contains(name)
            || TYPE_NAMES.contains(&name.as_str())
        {
            return Ok(());
        }
        let Some((_, variable)) = VARIABLES.iter().find(|(known, _)| known == name) else {
            return Err(Flaw::unknown(
                "variable",
                name,
                VARIABLES.map(|(name, _)| name),
            ));
        };
        self.reads.insert(*variable);
        *name = variable.binding();
        Ok(())
    }

    fn call(&mut self, call: &mut CallExpr) -> Result<(), Flaw> {
        // A leading dot names CEL's own function, and CEL is built without these.
        if matches!(&*call.func_name, ".duration" | ".matches" | ".timestamp") {
            call.func_name.remove(0);
        }
        if call.func_name.starts_with(char::is_alphabetic) {
            check_signature(call)?;
        }
        match call.func_name.as_str() {
            "matches" => self.precompile(call)?,
            operators::EQUALS | operators::NOT_EQUALS => {
                check_type_names(&call.args)?;
                call.func_name = EQUALS.to_owned();
            }
            operators::IN => {
                check_type_names(&call.args)?;
                call.func_name = CONTAINS.to_owned();
            }
            _ => {}
        }
        let is_index = call.func_name == operators::INDEX;
        let mut operands = call.target.as_deref_mut().into_iter().chain(&mut call.args);
        if is_index && let Some(container) = operands.next() {
            self.visit(container)?;
        }
        operands.try_for_each(|operand| self.operand(operand))?;
        if call.func_name == "split"
            && let Some(text) = &mut call.target
        {
            wrap(text, SPLITTABLE);
        }
        Ok(())
    }

    /// A pattern is compiled once, at load, and can never come from the agent.
    fn precompile(&mut self, call: &mut CallExpr) -> Result<(), Flaw> {
        let Some(Expr::Literal(LiteralValue::String(pattern))) =
            call.args.pop().map(|last| last.expr)
        else {
            return Err(Flaw::new(
                "`matches` needs its pattern written out",
                "write it as args.to.matches('@example[.]com$')",
            ));
        };
        call.func_name = matcher_name(self.first_regex + self.patterns.len());
        call.args.extend(call.target.take().map(|target| *target));
        self.patterns.push(String::from(&*pattern));
        Ok(())
    }

    fn comprehension(&mut self, it: &mut ComprehensionExpr) -> Result<(), Flaw> {
        self.operand(&mut it.iter_range)?;
        wrap(&mut it.iter_range, ORDERED);
        // The other parts are the macro's own; only the step holds what the author wrote.
        self.locals.push(it.iter_var.clone());
        self.operand(&mut it.loop_step)?;
        self.locals.pop();
        Ok(())
    }
}

pub(super) fn may_be_boolean(node: &IdedExpr) -> bool {
    use operators::{ADD, DIVIDE, MODULO, MULTIPLY, NEGATE, SUBSTRACT};
    match &node.expr {
        Expr::List(_) | Expr::Map(_) => false,
        Expr::Call(call) => !matches!(
            &*call.func_name,
            ADD | SUBSTRACT | MULTIPLY | DIVIDE | MODULO | NEGATE | "size"
        ),
        _ => true,
    }
}

fn may_be_nan(call: &CallExpr) -> bool {
    use operators::{ADD, DIVIDE, MULTIPLY, SUBSTRACT};
    // A macro's own sum adds to a list or a count.
    let is_accumulator = |it: &IdedExpr| matches!(&it.expr, Expr::Ident(name) if name == "@result");
    matches!(
        &*call.func_name,
        "double" | ADD | SUBSTRACT | MULTIPLY | DIVIDE
    ) && !call.args.iter().any(is_accumulator)
}

fn drop_nan_check(node: &mut IdedExpr) {
    if let Expr::Call(call) = &mut node.expr
        && call.func_name == NOT_NAN
        && let Some(checked) = call.args.pop()
    {
        *node = checked;
    }
}

fn wrap(node: &mut IdedExpr, function: &str) {
    let args = vec![std::mem::take(node)];
    node.expr = Expr::Call(CallExpr {
        func_name: function.to_owned(),
        target: None,
        args,
    });
}

/// Whether this is a variable or a part of one, as opposed to something computed.
fn is_read(node: &IdedExpr) -> bool {
    match &node.expr {
        Expr::Ident(name) => !name.starts_with('@'),
        Expr::Select(select) => !select.test,
        Expr::Call(call) => call.func_name == operators::INDEX,
        _ => false,
    }
}

/// Whether this is `subject.approval.granted`. Any other use of `subject` is a fault.
fn is_subject(mut node: &IdedExpr) -> Result<bool, Flaw> {
    let mut fields = Vec::new();
    while let Expr::Select(select) = &node.expr {
        fields.push((select.field.as_str(), select.test));
        node = &select.operand;
    }
    if !matches!(&node.expr, Expr::Ident(name) if name == "subject") {
        return Ok(false);
    }
    if fields == [("granted", false), ("approval", false)] {
        return Ok(true);
    }
    Err(Flaw::new(
        "`subject` has only one member",
        "write `subject.approval.granted`, which is always true or false",
    ))
}

fn check_signature(call: &CallExpr) -> Result<(), Flaw> {
    let name = call.func_name.as_str();
    let (what, known) = if call.target.is_some() {
        ("method", &METHODS[..])
    } else {
        ("function", &FUNCTIONS[..])
    };
    match known.iter().find(|(known, _)| *known == name) {
        Some((_, count)) if *count == call.args.len() => Ok(()),
        Some((_, count)) => Err(Flaw::new(
            format!("`{name}` has the wrong number of arguments"),
            format!("give it {count}"),
        )),
        None if MACROS.contains(&name) => Err(Flaw::new(
            format!("`{name}` has the wrong arguments"),
            "write has(args.to), or args.items.exists(x, x > 0)",
        )),
        None if METHODS.iter().any(|(method, _)| *method == name) => Err(Flaw::new(
            format!("`{name}` is a method, not a function"),
            format!("write it as text.{name}(…)"),
        )),
        None => Err(Flaw::unknown(
            what,
            name,
            known.iter().map(|(name, _)| *name).chain(MACROS),
        )),
    }
}

/// `type == 'TOOLCALL'` would be false for ever, and nobody would know.
fn check_type_names(operands: &[IdedExpr]) -> Result<(), Flaw> {
    let compares = |variable: &str| {
        operands
            .iter()
            .any(|it| matches!(&it.expr, Expr::Ident(name) if name == variable))
    };
    let (what, known) = match (compares("type"), compares("phase")) {
        (true, _) => (
            "Behavior type",
            BehaviorKind::ALL.map(BehaviorKind::as_str).to_vec(),
        ),
        (_, true) => ("phase", vec!["pre", "post"]),
        _ => return Ok(()),
    };
    let items = operands.iter().flat_map(|operand| match &operand.expr {
        Expr::List(list) => list.elements.as_slice(),
        _ => std::slice::from_ref(operand),
    });
    for item in items {
        if let Expr::Literal(LiteralValue::String(name)) = &item.expr
            && !known.contains(&name.inner())
        {
            return Err(Flaw::unknown(what, name, known));
        }
    }
    Ok(())
}

fn unsupported() -> Flaw {
    Flaw::new(
        "`when` builds a message, which policies do not have",
        "use maps, lists and plain values",
    )
}
