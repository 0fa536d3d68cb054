//! Finds what a statement would lose. T-SQL needs no semicolons, and blocks nest statements in
//! others, so a verb is looked for at every place and told from other uses by its neighbours.

use std::collections::BTreeSet;

use super::Node::{self, Group, Name, Text, Word};
use super::condition::is_always_true;

/// What cannot be made again once it is dropped.
const KEPT: &str = "DATABASE SCHEMA TABLE TABLES KEYSPACE TABLESPACE OWNED COLUMN PARTITION MEASUREMENT USER ROLE VIEW
    MATERIALIZED SNAPSHOT CATALOG EXTERNAL DYNAMIC ICEBERG";

/// What `ALTER TABLE … DROP` can name other than a column.
const NOT_COLUMNS: &str = "CONSTRAINT CONSTRAINTS INDEX KEY PRIMARY FOREIGN UNIQUE CHECK DEFAULT NOT IDENTITY EXPRESSION TRIGGER
    PERIOD SYSTEM CLUSTERING SEARCH ROW MASKING ALL STATISTICS PROJECTION";

/// Words that cannot start the name of a table.
const NOT_TABLES: &str = "ON OF OR TO AS IN IS FROM SET WHEN WHERE TRUE FALSE";

/// Words that start the next statement, where no semicolon is needed.
const NEXT_STATEMENT: &str = "SELECT INSERT UPDATE DELETE DROP TRUNCATE CREATE ALTER MERGE GO";

/// Words that end a condition.
const AFTER_CONDITION: &str = "RETURNING ORDER LIMIT OPTION COMMIT END PRINT EXEC";

pub(super) fn find_losses(nodes: &[Node], losses: &mut BTreeSet<&'static str>) {
    if only_plans(nodes) {
        return;
    }
    if nodes.first().is_some_and(|first| first.is("MATCH")) {
        return losses.extend(detaches_every_node(nodes).then_some("DELETE without WHERE"));
    }
    let mut alters_table = false;
    let mut before = None;
    let mut rest = nodes;
    while let Some((node, after)) = rest.split_first() {
        if let Group(inner) = node {
            find_losses(inner, losses);
        } else if node.is("ALTER CREATE SELECT GO") {
            // `ALTER TABLE a ALTER b …` is still the same statement.
            alters_table = node.is("ALTER")
                && (alters_table || after.first().is_some_and(|next| next.is("TABLE")));
        }
        losses.extend(match node.code() {
            "DROP" if alters_table && drops_column(after) => Some("DROP"),
            verb if !is_name(before, after.first()) => loss(verb, after),
            _ => None,
        });
        (before, rest) = (Some(node), after);
    }
}

/// `EXPLAIN` runs its statement only with `ANALYZE`.
fn only_plans(nodes: &[Node]) -> bool {
    let analyzes = |nodes: &[Node]| nodes.iter().any(|node| node.is("ANALYZE ANALYSE"));
    match nodes {
        [explain, Group(options), ..] if explain.is("EXPLAIN") => !analyzes(options),
        [explain, rest @ ..] => explain.is("EXPLAIN") && !analyzes(rest),
        [] => false,
    }
}

/// Whether a verb between these neighbours names a privilege, an event or a column.
fn is_name(before: Option<&Node>, next: Option<&Node>) -> bool {
    let (Some(before), Some(next)) = (before, next) else {
        return false;
    };
    match before.code() {
        // A statement may also follow `SET NOCOUNT ON`.
        "ON" => next.is("CASCADE RESTRICT NO NOW") || next.code().starts_with("CURRENT_"),
        "COMMIT" => next.is("ROWS"),
        "THEN" => next.is("OUTPUT RETURNING WHERE"),
        _ => before.is(
            ", . = : @ GRANT REVOKE DENY FOR OF OR BEFORE AFTER KEY SELECT BY SET FROM WHERE AND SHOW",
        ),
    }
}

fn loss(verb: &str, after: &[Node]) -> Option<&'static str> {
    match (verb, after) {
        ("DROP", [kind, _, ..]) => {
            let target = own_part(after);
            let takes_dependents =
                kind.is("TYPE DOMAIN EXTENSION") && target.iter().any(|node| node.is("CASCADE"));
            (takes_dependents || (kind.is(KEPT) && !is_temporary(target))).then_some("DROP")
        }
        ("TRUNCATE", [first, ..]) if names_table(first) => {
            (!is_temporary(own_part(after))).then_some("TRUNCATE")
        }
        // T-SQL and BigQuery need no `FROM`, and ClickHouse names the table first.
        ("DELETE", [first, rest @ ..])
            if names_table(first) || (first.is("FROM WHERE") && !rest.is_empty()) =>
        {
            changes_every_row(own_part(after)).then_some("DELETE without WHERE")
        }
        ("UPDATE", [first, second, ..])
            if names_table(first) || (first.is("OR") && !second.is("INSERT DELETE TRUNCATE")) =>
        {
            let own = own_part(after);
            (own.iter().any(|node| node.is("SET")) && changes_every_row(own))
                .then_some("UPDATE without WHERE")
        }
        ("RESET", [log, ..]) if log.is("MASTER BINARY") => Some("RESET MASTER"),
        ("CREATE", [_, replace, kind, ..])
            if replace.is("REPLACE") && kind.is("DATABASE SCHEMA") =>
        {
            Some("CREATE OR REPLACE")
        }
        _ => None,
    }
}

fn names_table(node: &Node) -> bool {
    match node {
        Word(_) => !node.is(NOT_TABLES),
        Name(_) | Text(_) => true,
        // These start a placeholder that a driver or a template fills in.
        _ => node.is("% : {"),
    }
}

/// Whether every table named is one of T-SQL's, which last only as long as the connection.
fn is_temporary(target: &[Node]) -> bool {
    let mut names = target.split(|node| node.is(","));
    names.all(|name| {
        let first = name.iter().find(|node| !node.is("TABLE IF EXISTS"));
        // To MySQL, such a name is a comment, which leaves none.
        first.is_none_or(|node| node.code().starts_with('#'))
    })
}

fn drops_column(after: &[Node]) -> bool {
    matches!(after.first(), Some(next @ (Word(_) | Name(_) | Group(_))) if !next.is(NOT_COLUMNS))
}

/// The nodes up to the start of the next statement.
fn own_part(nodes: &[Node]) -> &[Node] {
    let starts_next = |pair: &[Node]| matches!(pair, [before, word] if word.is(NEXT_STATEMENT) && !before.is("SET FROM WHERE , . ="));
    match nodes.windows(2).position(starts_next) {
        Some(at) => nodes.split_at(at + 1).0,
        None => nodes,
    }
}

fn changes_every_row(statement: &[Node]) -> bool {
    let Some(at) = statement.iter().position(|node| node.is("WHERE")) else {
        let table = statement.iter().find(|node| !node.is("FROM"));
        return !table.is_some_and(|table| table.code().starts_with('#'));
    };
    let mut parts = statement
        .split_at(at + 1)
        .1
        .split(|node| node.is(AFTER_CONDITION));
    parts.next().is_some_and(is_always_true)
}

/// Cypher's `MATCH (n) DETACH DELETE n` has its condition first.
fn detaches_every_node(nodes: &[Node]) -> bool {
    let selects = |node: &Node| match node {
        Group(pattern) => pattern.iter().any(|node| node.is("{")),
        _ => node.is("WHERE"),
    };
    nodes.iter().any(|node| node.is("DELETE")) && !nodes.iter().any(selects)
}

/// Collects the strings that are run as SQL. With `runs_strings`, a variable's value may be.
pub(super) fn find_code(nodes: &[Node], runs_strings: bool, scripts: &mut BTreeSet<String>) {
    let has = |words| nodes.iter().any(|node| node.is(words));
    let has_body = nodes.first().is_some_and(|first| first.is("DO")) || has("FUNCTION PROCEDURE");
    for pair in nodes.windows(2).filter(|_| has_body) {
        if let [before, Text(body)] = pair
            && before.is("DO AS PLPGSQL")
        {
            scripts.insert(body.clone());
        }
    }
    let assigns =
        has(":= DECLARE PREPARE GEXEC") || nodes.first().is_some_and(|first| first.is("SET"));
    let runs = |pair: &[Node]| match pair {
        [runner, _] if runner.is("IMMEDIATE SP_EXECUTESQL SP_MSFOREACHTABLE DBLINK_EXEC") => true,
        [runner, code] => {
            runner.is("EXEC EXECUTE") && (matches!(code, Text(_) | Group(_)) || code.is("FORMAT"))
        }
        _ => false,
    };
    let start = nodes.windows(2).position(runs);
    if let Some(start) = start.or((runs_strings && assigns).then_some(0)) {
        let mut script = String::new();
        join_strings(nodes.split_at(start).1, &mut script);
        scripts.insert(script);
    }
}

/// Joins the pieces of `'DELETE FROM ' || name || ' WHERE id = 1'`, with a name between them.
fn join_strings(nodes: &[Node], script: &mut String) {
    for node in nodes {
        match node {
            Text(text) => script.push_str(text),
            // BigQuery and MySQL also put strings in double quotes.
            Name(text) if text.contains(' ') => script.push_str(text),
            Group(inner) => join_strings(inner, script),
            Word(_) if node.is("EXEC EXECUTE SET DECLARE") => script.push(';'),
            Word(_) | Name(_) if script.ends_with([' ', '=']) => {
                script.push_str(crate::text::UNKNOWN)
            }
            _ => {}
        }
    }
}
