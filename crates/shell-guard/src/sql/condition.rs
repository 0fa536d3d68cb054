//! Whether a `WHERE` condition selects every row.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use super::Node::{self, Group, Name, Number, Sign, Text, Word};
use crate::text::is_known;

/// Words that are not columns, so a condition made only of them is the same for every row.
const CONSTANT: &str =
    "TRUE FALSE NULL NOT AND OR IS IN LIKE BETWEEN EXISTS SELECT BOOL BOOLEAN INT";

pub(super) fn is_always_true(condition: &[Node]) -> bool {
    truth(condition) == Some(true)
}

/// The value that the condition has for every row, if it has one.
fn truth(condition: &[Node]) -> Option<bool> {
    let alternatives: Vec<_> = condition.split(|node| node.is("OR")).collect();
    if covers_null_and_not_null(&alternatives) {
        return Some(true);
    }
    let all = |terms: &&[Node]| {
        // The `AND` of a `BETWEEN` joins no conditions.
        let mut in_range = false;
        let joins = |node: &Node| {
            in_range |= node.is("BETWEEN");
            node.is("AND") && !std::mem::take(&mut in_range)
        };
        combine(terms.split(joins).map(term), false)
    };
    combine(alternatives.iter().map(all), true)
}

/// Three-valued `OR` if `decisive` is true, and `AND` if it is false.
fn combine(values: impl Iterator<Item = Option<bool>>, decisive: bool) -> Option<bool> {
    let mut result = Some(!decisive);
    for value in values {
        match value {
            Some(value) if value == decisive => return Some(decisive),
            Some(_) => {}
            None => result = None,
        }
    }
    result
}

fn covers_null_and_not_null(alternatives: &[&[Node]]) -> bool {
    let tested = |test: &[&str]| -> BTreeSet<&[Node]> {
        let columns = alternatives.iter().filter_map(|nodes| {
            let (column, end) = nodes.split_at(nodes.len().checked_sub(test.len())?);
            end.iter()
                .map(Node::code)
                .eq(test.iter().copied())
                .then_some(column)
        });
        columns.collect()
    };
    !tested(&["IS", "NULL"]).is_disjoint(&tested(&["IS", "NOT", "NULL"]))
}

fn term(nodes: &[Node]) -> Option<bool> {
    let negations = nodes.iter().take_while(|node| node.is("NOT !")).count();
    let value = match nodes.split_at(negations).1 {
        [] => None,
        [Group(inner)] => truth(inner),
        [Number(digits)] => Some(digits.parse() != Ok(0.0)),
        [word] if word.is("FALSE NULL") => Some(false),
        [.., before, like, Text(pattern)] if like.is("LIKE ILIKE") && matches_anything(pattern) => {
            Some(!before.is("NOT"))
        }
        // A constant that is not worked out here is taken to select everything.
        nodes => comparison(nodes).or_else(|| is_constant(nodes).then_some(negations % 2 == 0)),
    };
    value.map(|value| value == (negations % 2 == 0))
}

fn matches_anything(pattern: &str) -> bool {
    !pattern.is_empty() && pattern.chars().all(|character| character == '%')
}

fn comparison(nodes: &[Node]) -> Option<bool> {
    let at = nodes
        .iter()
        .position(|node| node.is("= == <=> <> != < <= > >="))?;
    let (left, rest) = nodes.split_at(at);
    let (operator, right) = rest.split_first()?;
    let order = match (left, right) {
        ([Number(left)], [Number(right)]) => {
            left.parse::<f64>().ok()?.total_cmp(&right.parse().ok()?)
        }
        ([Text(left)], [Text(right)]) if is_known(left) && is_known(right) => left.cmp(right),
        _ if left == right && left.iter().all(is_fixed) => Ordering::Equal,
        _ => return None,
    };
    Some(match order {
        Ordering::Less => operator.is("< <= <> !="),
        Ordering::Equal => operator.is("= == <=> <= >="),
        Ordering::Greater => operator.is("> >= <> !="),
    })
}

/// Whether the same spelling means the same value. Two `?` need not.
fn is_fixed(node: &Node) -> bool {
    match node {
        Name(text) | Text(text) => text != "?" && is_known(text),
        _ => !node.is("? %"),
    }
}

fn is_constant(nodes: &[Node]) -> bool {
    nodes.iter().all(|node| match node {
        Word(_) => node.is(CONSTANT),
        Name(_) => false,
        Group(inner) => is_constant(inner),
        Sign(_) => !node.is("? : {"),
        Number(_) | Text(_) => is_fixed(node),
    })
}
