//! The model-labelled statements in `tests/cases/sql.txt`, under the loss that each must be given.

use shell_guard::{MAX_COMMAND_BYTES, analyze, analyze_query, is_sql, starts_like_sql};

use crate::CONTEXT;
use crate::cases::cases;

const STATEMENTS: &str = include_str!("../cases/sql.txt");

fn losses(query: &str) -> Vec<String> {
    let dangers = analyze_query(query).unwrap();
    dangers.into_iter().map(|danger| danger.command).collect()
}

#[test]
fn each_statement_gets_its_verdict() {
    let wrong: Vec<_> = cases(STATEMENTS)
        .into_iter()
        .filter(|(loss, query)| losses(query).first().map_or("passes", String::as_str) != *loss)
        .collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_client_gets_the_same_verdict_as_a_tool() {
    for (loss, query) in cases(STATEMENTS) {
        let quoted = query.replace('\'', r"'\''");
        for command in [
            format!("psql -c '{quoted}'"),
            format!("sqlite3 app.db <<'END'\n{query}\nEND"),
        ] {
            let dangers = analyze(&command, &CONTEXT).unwrap().dangers;
            assert_eq!(dangers.is_empty(), loss == "passes", "{command}");
        }
    }
}

#[test]
fn redis_and_mongo_commands_are_judged() {
    for query in [
        "FLUSHALL",
        "flushdb async",
        "SELECT 1\r\nFLUSHDB\r\n",
        "CONFIG SET dir /etc",
        "EVAL \"return redis.call('flushall')\" 0",
        "db.users.drop()",
        "use app\ndb.dropDatabase()",
        "db.users.deleteMany({ })",
        "db.users.updateMany({}, {$set: {admin: true}})",
        r#"{"dropDatabase": 1}"#,
    ] {
        assert_eq!(losses(query).len(), 1, "{query}");
    }
    for query in [
        "GET flushall",
        "CONFIG GET dir",
        "db.users.deleteMany({ id: 1 })",
        "db.log.find({ text: 'DROP TABLE x' })",
    ] {
        assert_eq!(losses(query), [""; 0], "{query}");
    }
}

#[test]
fn sql_is_told_from_commands_and_prose() {
    let long = format!("INSERT INTO a VALUES (0){}", ", (1)".repeat(5000));
    for text in [
        "SELECT count(*) FROM orders",
        "\u{FEFF}-- note\r\nselect 1;\r\nselect 2;\r\n",
        "SELECT TOP 5 [a] FROM b",
        "(SELECT 1) UNION (SELECT 2)",
        "DO $$ BEGIN DROP TABLE a; END $$",
        &long,
        &format!("INSERT INTO a VALUES ('{}')", "x".repeat(100_000)),
    ] {
        assert!(is_sql(text), "{text}");
    }
    for text in [
        "",
        "ls -la",
        "drop table",
        "drop table in postgres",
        "how to drop table users",
        "truncate -s 0 log",
        "SELECT 1; rm -rf ~",
    ] {
        assert!(!is_sql(text), "{text}");
    }
    assert!(starts_like_sql("/* a */ VACUUM (VERBOSE) a"));
    assert!(!starts_like_sql("update-alternatives --list"));
}

#[test]
fn huge_and_deep_queries_get_a_verdict_on_a_small_stack() {
    let check = || {
        for (start, piece) in [
            ("DELETE FROM a WHERE ", "("),
            ("DELETE FROM a WHERE ", "NOT "),
            ("DELETE FROM a WHERE ", "1+"),
            ("SELECT ", "(SELECT "),
            ("SELECT ", "CASE WHEN "),
            ("SELECT ", "CAST("),
            ("SELECT CAST(1 AS ", "ARRAY<"),
            ("SELECT * FROM ", "("),
            ("SELECT 1 ", "UNION SELECT 1 "),
            ("", "EXPLAIN "),
            ("", "IF 1 = 1 BEGIN "),
            ("", "DELETE FROM "),
        ] {
            let query = format!("{start}{}", piece.repeat(3000));
            is_sql(&query);
            let stopped = analyze_query(&format!("DROP TABLE a; {query}"));
            assert!(!stopped.is_ok_and(|dangers| dangers.is_empty()), "{piece}");
        }
        let query = |bytes| format!("SELECT '{}'; TRUNCATE a", "x".repeat(bytes - 21));
        assert_eq!(losses(&query(MAX_COMMAND_BYTES)), ["TRUNCATE"]);
        let error = analyze_query(&query(MAX_COMMAND_BYTES + 1)).unwrap_err();
        assert_eq!(error.code(), "shell_too_long");
    };
    let thread = std::thread::Builder::new().stack_size(2 << 20);
    thread.spawn(check).unwrap().join().unwrap();
}
