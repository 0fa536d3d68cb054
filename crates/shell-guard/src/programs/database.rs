//! Database clients and the statements handed to them.

use super::rules::Table;
use super::{Call, unknown};
use crate::danger::DATABASE;
use crate::shell::Shell;
use crate::sql;
use crate::text::{entry, listed};

pub(super) const RULES: Table = &[(
    DATABASE,
    "dropdb|pg_dropcluster
     pg_resetwal|pg_resetxlog !-n
     pgbench -i|--initialize
     pg_restore --clean|-c !-f|--file|-l|--list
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
     celery purge",
)];

const CLIENTS: &str = "psql pgcli mysql mariadb mycli sqlite sqlite3 litecli duckdb sqlcmd sqlplus isql usql cqlsh clickhouse
    clickhouse-client cockroach snowsql snow bq trino presto beeline hive spark-sql influx cypher-shell wrangler turso
    invoke-sqlcmd prisma mongo mongosh redis-cli valkey-cli";

/// Tools that are database clients only when given one of the words that follow.
const PLATFORMS: &str = "aws gcloud heroku supabase databricks dolt pscale";
const SQL_ARGUMENTS: &str =
    "--sql --sql=* --sqls --query-string* --statement* pg:psql psql query sql shell";

/// MongoDB's calls and commands that drop or empty something, without blanks or quotes.
const MONGO_LOSSES: &str = ".dropDatabase( .drop_database( .dropAllUsers( .dropCollection( .drop_collection( .drop() .drop({
    .deleteMany({}) .deleteMany({}, .deleteMany() .delete_many({}) .remove({}) .updateMany({}, .update_many({},
    {dropDatabase: runCommand({drop:";

pub(super) fn run(shell: &mut Shell, call: &Call<'_>) -> Option<String> {
    // A statement sent to a shell tool by mistake may next be sent to the right one.
    if listed("drop delete", call.program) && call.args.len() > 1 {
        let statement = format!("{} {}", call.program, call.args.join(" "));
        judge_sql(shell, "", &statement);
    }
    let carries_sql = call.args.iter().any(|arg| listed(SQL_ARGUMENTS, arg));
    let client =
        entry(CLIENTS, call.program).or(entry(PLATFORMS, call.program).filter(|_| carries_sql))?;
    let in_memory = call.args.first().is_some_and(|name| name == ":memory:");
    let is_preview = client == "bq" && super::rules::only_previews(call);
    let mut scripts = vec![call.stdin.to_owned()];
    for arg in call.args {
        let attached = if arg.starts_with("--") {
            arg.split_once('=').map(|(_, value)| value)
        } else {
            arg.strip_prefix('-').and_then(|option| option.get(1..))
        };
        // A script may itself start with `--`, which opens a comment.
        let is_comment = arg.starts_with("--") && arg.contains('\n');
        scripts.extend(is_comment.then(|| arg.clone()));
        let text = attached.filter(|_| !arg.starts_with("-- ")).unwrap_or(arg);
        let file = text
            .ends_with(".sql")
            .then(|| shell.known_content(text, ""))
            .flatten();
        scripts.push(file.unwrap_or_else(|| text.to_owned()));
    }
    for script in scripts.iter().filter(|_| !in_memory && !is_preview) {
        match client {
            "mongo" | "mongosh" => judge_mongo(shell, client, script),
            "redis-cli" | "valkey-cli" if script == call.stdin => judge_redis(shell, script),
            "redis-cli" | "valkey-cli" => judge_lua(shell, client, script),
            _ => judge_sql(shell, client, script),
        }
    }
    Some(unknown::run(shell, call))
}

/// Judges a text for a database of unknown kind.
pub(crate) fn judge_query(shell: &mut Shell, query: &str) {
    judge_sql(shell, "", query);
    // In SQL, their words can only be data. But `SELECT 1` also chooses a Redis database.
    let second = query.split_whitespace().nth(1).unwrap_or_default();
    if second.parse::<u8>().is_ok() || !sql::is_sql(query) {
        judge_mongo(shell, "", query);
        judge_redis(shell, query);
    }
}

fn report(shell: &mut Shell, client: &str, loss: &str) {
    shell.report(DATABASE, format!("{client} {loss}").trim_start());
}

pub(crate) fn judge_sql(shell: &mut Shell, client: &str, script: &str) {
    if !shell.spend(script.len() * 8) {
        return;
    }
    match sql::losses(script) {
        Ok(losses) => losses.iter().for_each(|loss| report(shell, client, loss)),
        Err(error) => shell.fail(error),
    }
}

fn judge_mongo(shell: &mut Shell, client: &str, script: &str) {
    let dense = script.replace(|c: char| c.is_whitespace() || c == '"' || c == '\'', "");
    let mut losses = MONGO_LOSSES.split_ascii_whitespace();
    if let Some(loss) = losses.find(|loss| dense.contains(loss)) {
        report(shell, client, loss);
    } else if dense.starts_with("{drop:") {
        report(shell, client, "drop");
    }
}

/// Each line is one command, which gets the verdict of the same words after `redis-cli`.
fn judge_redis(shell: &mut Shell, script: &str) {
    for line in script.lines() {
        let words = line.split(|c: char| c.is_whitespace() || "\"';\u{FEFF}".contains(c));
        let args: Vec<_> = words
            .filter(|word| !word.is_empty())
            .take(3)
            .map(str::to_lowercase)
            .collect();
        match args.first().map(String::as_str) {
            Some("eval") => judge_lua(shell, "redis-cli", line),
            Some("flushall" | "flushdb" | "shutdown" | "config" | "cluster" | "debug") => {
                let program = "redis-cli";
                super::rules::judge(
                    shell,
                    &Call {
                        program,
                        args: &args,
                        stdin: "",
                    },
                );
            }
            _ => {}
        }
    }
}

fn judge_lua(shell: &mut Shell, client: &str, script: &str) {
    let script = script.to_ascii_lowercase();
    if script.contains("redis.") && script.contains("call") && script.contains("flush") {
        report(shell, client, "eval");
    }
}
