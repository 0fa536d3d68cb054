//! Database clients, the statements handed to them, and frameworks' reset commands.

use super::rules::Table;
use super::{Call, unknown};
use crate::danger::DATABASE;
use crate::shell::Shell;
use crate::text::{entry, listed};

pub(super) const RULES: Table = &[(
    DATABASE,
    "dropdb|pg_dropcluster|pg_resetwal
     pg_restore --clean|-c
     mysqladmin|mariadb-admin drop
     mongorestore|mongoimport --drop
     redis-cli|valkey-cli|keydb-cli flushall|flushdb|shutdown
     etcdctl del|rm --prefix|--from-key|--recursive
     consul kv delete -recurse
     influx delete
     influx bucket|org delete
     kafka-topics|kafka-topics.sh|kafka-consumer-groups|kafka-consumer-groups.sh --delete
     kafka-delete-records|kafka-delete-records.sh
     redis-cli|valkey-cli del|unlink \u{FFFD}**
     redis-cli|valkey-cli cluster|debug reset|segfault
     redis-cli|valkey-cli config set dir|dbfilename
     bq load|query --replace
     rpk topic delete
     nats stream|kv|object rm|del|delete|purge
     rabbitmqctl reset|force_reset|purge_queue|delete_*
     rabbitmqadmin delete|purge
     celery purge
     rails|rake .. db:drop*|db:reset*|db:purge*|db:truncate_all|db:migrate:reset|db:schema:load|db:seed:replant
     prisma migrate reset
     prisma db push --force-reset|--accept-data-loss
     manage.py|django-admin flush|reset_db|reset_schema
     manage.py|django-admin migrate * zero
     artisan migrate:fresh|migrate:reset|migrate:refresh|db:wipe
     console|symfony .. doctrine:database:drop|doctrine:schema:drop
     sequelize|sequelize-cli|typeorm|mikro-orm db:drop|db:migrate:undo:all|schema:drop|schema:fresh
     knex migrate:rollback --all
     alembic downgrade base
     flask db downgrade base
     mix ecto.drop|ecto.reset
     diesel|sqlx database|db reset|drop
     dotnet ef database drop
     flyway|liquibase|dbmate|migrate|goose clean|dropall|drop-all|drop|reset
     supabase|wp db reset|drop|clean
     drush sql-drop|sql:drop",
)];

const CLIENTS: &str = "psql pgcli mysql mariadb mycli sqlite sqlite3 litecli duckdb sqlcmd sqlplus isql usql cqlsh clickhouse
    clickhouse-client cockroach snowsql snow bq trino presto beeline hive spark-sql influx cypher-shell wrangler turso
    invoke-sqlcmd prisma mongo mongosh redis-cli valkey-cli";

pub(super) fn run(shell: &mut Shell, call: &Call<'_>) -> Option<String> {
    // A statement sent to a shell tool by mistake may next be sent to the right one.
    if listed("drop delete", call.program)
        && let Some(wipe) = destructive_sql(&format!("{} {}", call.program, call.args.join(" ")))
    {
        shell.report(DATABASE, wipe);
    }
    let client = entry(CLIENTS, call.program)?;
    let mut scripts = vec![call.stdin.to_owned()];
    for arg in call.args {
        let attached = if arg.starts_with("--") {
            arg.split_once('=').map(|(_, value)| value)
        } else {
            arg.strip_prefix('-').and_then(|option| option.get(1..))
        };
        let text = attached.filter(|_| !arg.starts_with("-- ")).unwrap_or(arg);
        let file = text
            .ends_with(".sql")
            .then(|| shell.known_content(text, ""))
            .flatten();
        scripts.push(file.unwrap_or_else(|| text.to_owned()));
    }
    let in_memory = call
        .args
        .first()
        .is_some_and(|database| database == ":memory:");
    for script in scripts.iter().filter(|_| !in_memory) {
        let wipe = match client {
            "mongo" | "mongosh" => destructive_method(script),
            "redis-cli" | "valkey-cli"
                if script != call.stdin && !script.contains("redis.call") =>
            {
                None
            }
            "redis-cli" | "valkey-cli" if script != call.stdin => {
                script.to_lowercase().contains("flush").then_some("eval")
            }
            "redis-cli" | "valkey-cli" => script.lines().find_map(|line| {
                entry(
                    "flushall flushdb",
                    &line.split_whitespace().next()?.to_lowercase(),
                )
            }),
            _ => destructive_sql(script),
        };
        if let Some(wipe) = wipe {
            shell.report(DATABASE, &format!("{client} {wipe}"));
        }
    }
    Some(unknown(shell, call))
}

/// The first MongoDB call in `script` that drops or empties something.
pub(super) fn destructive_method(script: &str) -> Option<&'static str> {
    let dense: String = script.split_whitespace().collect();
    [
        ".dropDatabase(",
        ".drop_database(",
        ".dropAllUsers(",
        ".dropCollection(",
        ".drop()",
        ".deleteMany({})",
        ".deleteMany()",
        ".delete_many({})",
        ".remove({})",
    ]
    .into_iter()
    .find(|method| dense.contains(method))
}

/// The first statement in `script` that drops something or changes every row.
pub(super) fn destructive_sql(script: &str) -> Option<&'static str> {
    let code = without_data(script).to_uppercase();
    code.split(';').find_map(|statement| {
        let words: Vec<&str> = statement.split(|c: char| c.is_whitespace() || "=()".contains(c)).filter(|word| !word.is_empty()).collect();
        let condition = words.split(|word| *word == "WHERE").nth(1);
        let every_row = matches!(condition, None | Some(["1" | "TRUE"] | ["1", "1"]));
        let drops = |pair: &[&str]| matches!(pair, ["DROP", object] if listed("DATABASE SCHEMA TABLE KEYSPACE TABLESPACE OWNED COLUMN PARTITION MEASUREMENT USER ROLE VIEW MATERIALIZED SNAPSHOT CATALOG", object));
        match *words {
            ["EXPLAIN", next, ..] if next != "ANALYZE" => None,
            _ if words.windows(2).any(drops) => Some("DROP"),
            ["TRUNCATE", _, ..] | ["BEGIN", "TRUNCATE", ..] => Some("TRUNCATE"),
            ["RESET", "MASTER", ..] => Some("RESET MASTER"),
["UPDATE", ..] if every_row && words.contains(&"SET") => Some("UPDATE without WHERE"),
            _ if every_row && words.windows(2).any(|pair| matches!(pair, ["DELETE", "FROM"] | ["DETACH", "DELETE"])) => Some("DELETE without WHERE"),
            _ => None,
        }
    })
}

/// Blanks out quoted text and comments.
fn without_data(script: &str) -> String {
    let mut code = String::new();
    let mut rest = script;
    let spans = [
        ("'", "'", " _ "),
        ("\"", "\"", " _ "),
        ("--", "\n", " "),
        ("/*!", " ", " "),
        ("/*", "*/", " "),
    ];
    while let Some(character) = rest.chars().next() {
        match spans
            .iter()
            .find_map(|(open, close, blank)| Some((rest.strip_prefix(open)?, close, blank)))
        {
            Some((inside, close, blank)) => {
                code.push_str(blank);
                rest = inside.split_once(close).map_or("", |(_, after)| after);
            }
            None => {
                code.push(character);
                (_, rest) = rest.split_at(character.len_utf8());
            }
        }
    }
    code
}
