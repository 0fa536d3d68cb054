//! The shell commands and database queries in an action, whatever its arguments are called.
//!
//! A name such as `cmd` or `query` does not say what a tool does with the text, so the words of the
//! tool's name are weighed too. A rule can name further arguments: see [`NamedArgs`].

use canon_hash::Value;
use shell_guard::{Access, Context, Touch, is_sql, starts_like_sql};

use super::call::{Args, Call, is_unnamed, items};
use super::{NamedArgs, python};
use crate::Behavior;
use crate::behavior::text;
use crate::policy::is_among;
use crate::policy::sha256;

// Words in the name of a tool or its server.
const SHELL_TOOLS: &str =
    "bash sh zsh shell terminal ssh pwsh powershell subprocess tmux iterm commandline";
const RUNNERS: &str = "run exec execute spawn command commands cmd process cli stdin";
/// Tools that type into a running program, which need not be a shell.
const TYPISTS: &str = "send write interact type";
const DATABASES: &str = "db database sql psql pg postgres postgresql mysql mariadb sqlite mssql
    sqlserver oracle snowflake bigquery redshift athena duckdb motherduck clickhouse databricks
    trino supabase neon planetscale turso d1 cockroachdb dbhub warehouse mongo mongodb redis";
const SEARCHES: &str = "search find grep lookup doc docs documentation web google wiki wikipedia
    ask retrieve retriever rag knowledge";
/// Databases that are searched with prose.
const INDEXES: &str = "vector vectors embedding embeddings chroma qdrant pinecone weaviate";
/// Programs that tools are named after, which take the rest of the command line as an argument.
const PROGRAMS: &str = "git gh kubectl helm docker podman terraform pulumi aws gcloud az npm";

// Names of arguments.
const COMMAND_ARGS: &str =
    "command commands cmd cmds commandline cmdline shellcommand bashcommand remotecommand argv";
const PROGRAM_ARGS: &str = "program executable exe binary";
const ARGUMENT_ARGS: &str = "args arguments argv";
const CODE_ARGS: &str = "script code sourcecode";
const TYPED_ARGS: &str = "chars keys keystrokes line query stdin text bash sh shell exec run";
const LANGUAGE_ARGS: &str = "language lang runtime interpreter shell";
const SQL_ARGS: &str = "sql sqls sqlquery sqlqueries sqlstatement sqlstatements sqltext ddl";
const QUERY_ARGS: &str = "q query queries querystring querytext statement statements stmt";
/// The arguments with which hosts move one command to another folder.
const FOLDER_ARGS: &str = "workdir cwd workingdirectory workingdir directory dirpath";

/// Each command costs an analysis of its own.
const MAX_COMMANDS: usize = 1024;
const MAX_BYTES: usize = 4 * shell_guard::MAX_COMMAND_BYTES;
const TOO_MUCH: &str = "the call holds more than 1,024 commands or 4 MiB of them";

const OPERATORS: &str = "&& || | ; & > >> <";
const ILL_TYPED: &str = "a command is neither a string nor a list of strings";

/// One text that the action would run.
pub(super) struct Script {
    pub(super) text: String,
    pub(super) reading: Reading,
    /// The folder that it starts in, if that is not the Behavior's `cwd`.
    folder: Option<String>,
}

impl Script {
    pub(super) fn folder(&self, context: &Context<'_>) -> Option<String> {
        Some(Touch::file(self.folder.as_ref()?, Access::Read, context).path)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reading {
    /// A shell command. One that cannot be read is refused.
    Shell,
    PowerShell,
    /// Perhaps a shell command. It is judged only if it parses as one.
    MaybeShell,
    /// SQL, or a command for Redis or MongoDB.
    Query,
}

type Scripts = Result<Vec<(Reading, String)>, &'static str>;

/// The source of a `CODE_EXEC`, if it is in a language that the guards read.
pub(super) fn of_code(behavior: &Behavior) -> Result<Option<Script>, &'static str> {
    let member = |name| text(behavior.payload().get(name));
    let Some(reading) = member("runtime").and_then(Reading::of_language) else {
        return Ok(None);
    };
    // TapPass's hook for Claude Code sends a hash of the command, and its own name as the source.
    let is_label = |source: &str| {
        let is_other = |hash: &str| !sha256(source).ends_with(&hash.to_lowercase());
        !source.contains(char::is_whitespace) && member("command_hash").is_some_and(is_other)
    };
    match behavior.payload().get("source").and_then(Value::as_str) {
        Some(source) if !is_label(source) => Ok(Some(Script {
            text: source.to_owned(),
            reading,
            folder: None,
        })),
        _ => Err("the `CODE_EXEC` does not hold its command in `source`, so it cannot be judged"),
    }
}

/// Every script in a tool call.
pub(super) fn of_call(call: &Call<'_>, named: &NamedArgs) -> Result<Vec<Script>, &'static str> {
    let mut scripts = Vec::new();
    let usual_folder = call.get(FOLDER_ARGS);
    let (mut commands_left, mut bytes_left) = (MAX_COMMANDS, MAX_BYTES);
    let mut add = |found: Vec<(Reading, String)>, folder: Option<&Value>| {
        let folder = text(folder.or(usual_folder));
        for (reading, text) in found {
            let (count, bytes) = (
                usize::from(reading != Reading::Query),
                text.len() + folder.map_or(0, str::len),
            );
            commands_left = commands_left.checked_sub(count).ok_or(TOO_MUCH)?;
            bytes_left = bytes_left.checked_sub(bytes).ok_or(TOO_MUCH)?;
            scripts.push(Script {
                text,
                reading,
                folder: folder.map(str::to_owned),
            });
        }
        Ok::<_, &str>(())
    };
    for args in &call.groups {
        let folder = args.get(FOLDER_ARGS);
        for (_, name, value) in args.iter() {
            add(of_arg(call, args, &name, value)?, folder)?;
        }
    }
    for value in named.commands.iter().flat_map(|path| call.at(path)) {
        let commands = commands(value, true, None).ok_or(ILL_TYPED)?;
        add(read_as(Reading::Shell, commands), None)?;
    }
    for value in named.queries.iter().flat_map(|path| call.at(path)) {
        add(read_as(Reading::Query, texts(value)), None)?;
    }
    add(read_as(Reading::MaybeShell, of_program(call)), None)?;
    // Claude Code's own way to do the same.
    if call.tool == "ExitWorktree" && call.get("discardchanges").is_some_and(|it| *it != false) {
        let command = "git worktree remove --force .".to_owned();
        add(vec![(Reading::Shell, command)], None)?;
    }
    Ok(scripts)
}

/// The command line of a tool that is named after its program, as in `git(args = "reset --hard")`,
/// or of a runner that has only a list of words.
fn of_program(call: &Call<'_>) -> Vec<String> {
    let program = PROGRAMS.split(' ').find(|program| call.is_about(program));
    let (command, arguments) = (call.get("command subcommand"), call.get(ARGUMENT_ARGS));
    let start = match program {
        Some(program) => {
            let rest = text(command).unwrap_or_default();
            format!("{program} {}", rest.strip_prefix(program).unwrap_or(rest))
        }
        None if runs(call) && command.is_none() && call.get(PROGRAM_ARGS).is_none() => {
            String::new()
        }
        None => return Vec::new(),
    };
    let commands = command
        .or(arguments)
        .and_then(|_| commands(&start.into(), false, arguments));
    commands.unwrap_or_default()
}

/// Whether this argument is surely run: as a command, a query, or code in any language.
pub(super) fn is_run(call: &Call<'_>, args: &Args<'_>, name: &str, value: &Value) -> bool {
    let is_sure = |(reading, _): &(Reading, String)| *reading != Reading::MaybeShell;
    let follows_program = || args.get(COMMAND_ARGS).or(args.get(PROGRAM_ARGS)).is_some();
    is_among(CODE_ARGS, name)
        || is_among(COMMAND_ARGS, name)
        || is_among(PROGRAM_ARGS, name) && runs(call)
        || (is_among(ARGUMENT_ARGS, name) && follows_program())
        || of_arg(call, args, name, value).is_ok_and(|found| found.iter().any(is_sure))
}

fn of_arg(call: &Call<'_>, args: &Args<'_>, name: &str, value: &Value) -> Scripts {
    if value.is_null() {
        Ok(Vec::new())
    } else if is_among(SQL_ARGS, name) {
        Ok(read_as(Reading::Query, texts(value)))
    } else if is_among(COMMAND_ARGS, name) || (is_among(PROGRAM_ARGS, name) && runs(call)) {
        of_command(call, args, name, value)
    } else if is_unnamed(name)
        || [CODE_ARGS, QUERY_ARGS, TYPED_ARGS]
            .iter()
            .any(|it| is_among(it, name))
    {
        let read = |script: String| Some((guess(call, args, name, &script)?, script));
        Ok(texts(value).into_iter().filter_map(read).collect())
    } else {
        Ok(Vec::new())
    }
}

/// An argument that is called a command holds shell, unless the tool or the text says SQL.
fn of_command(call: &Call<'_>, args: &Args<'_>, name: &str, value: &Value) -> Scripts {
    let arguments = args.get(ARGUMENT_ARGS).filter(|_| name != "argv");
    let commands = match commands(value, name.ends_with('s'), arguments) {
        None if name == "command" || is_shell(call) => return Err(ILL_TYPED),
        commands => commands.unwrap_or_default(),
    };
    let mut scripts = Vec::new();
    for command in commands {
        let is_sql = !is_shell(call) && (is_sql(&command) || is_capital_sql(&command));
        let readings: &[Reading] = match (call.is_about(DATABASES), is_sql) {
            (true, true) => &[Reading::Query],
            (true, false) | (false, true) => &[Reading::Query, Reading::MaybeShell],
            _ if runs(call) || name == "command" => &[shell_of(call, args)],
            _ => &[Reading::MaybeShell],
        };
        scripts.extend(readings.iter().map(|reading| (*reading, command.clone())));
    }
    Ok(scripts)
}

/// How the tool would run an argument with a vaguer name, if at all.
fn guess(call: &Call<'_>, args: &Args<'_>, name: &str, text: &str) -> Option<Reading> {
    let (is_code, is_query) = (is_among(CODE_ARGS, name), is_among(QUERY_ARGS, name));
    if let Some(language) = args
        .get(LANGUAGE_ARGS)
        .and_then(Value::as_str)
        .filter(|_| is_code)
    {
        return Reading::of_language(language);
    }
    // Text that wraps arguments is read as those arguments.
    if call.says(SEARCHES)
        || call.is_about(INDEXES)
        || (is_unnamed(name) && python::literal(text).is_some())
    {
        return None;
    }
    let is_whole_input = is_code || matches!(name, "input" | "arg0");
    if is_shell(call) && is_whole_input && !call.says(TYPISTS) {
        return Some(shell_of(call, args));
    }
    let queries = runs(call) || call.says("query sql");
    let is_sql = match (is_query, is_whole_input) {
        (true, _) => {
            call.is_about(DATABASES) || ((queries || is_capital_sql(text)) && is_sql(text))
        }
        (_, true) => queries && (call.is_about(DATABASES) || is_sql(text)),
        _ => false,
    };
    if is_sql {
        return Some(Reading::Query);
    }
    // A runner's `code` is mostly Python or JavaScript.
    (is_shell(call) || (runs(call) && !is_query && !name.ends_with("code")))
        .then_some(Reading::MaybeShell)
}

fn is_shell(call: &Call<'_>) -> bool {
    !call.is_about(DATABASES) && call.is_about(SHELL_TOOLS)
}

fn runs(call: &Call<'_>) -> bool {
    is_shell(call) || call.says(RUNNERS)
}

fn shell_of(call: &Call<'_>, args: &Args<'_>) -> Reading {
    let named = text(args.get(LANGUAGE_ARGS)).and_then(Reading::of_language);
    let tool = call.tool.to_lowercase();
    if named == Some(Reading::PowerShell) || tool.contains("powershell") || tool.contains("pwsh") {
        Reading::PowerShell
    } else {
        Reading::Shell
    }
}

/// Whether `text` opens as people write SQL, with a keyword in capitals. Prose and shell do not.
fn is_capital_sql(text: &str) -> bool {
    let first = text.split_whitespace().next().unwrap_or_default();
    starts_like_sql(text) && !first.contains(|it: char| it.is_lowercase() || it == '=')
}

/// Each way in which a tool may run `value`, with these further `arguments`. `None` if it is not text.
fn commands(value: &Value, is_plural: bool, arguments: Option<&Value>) -> Option<Vec<String>> {
    // LangChain's shell tool also takes its list as JSON text.
    let parsed = value
        .as_str()
        .filter(|_| is_plural)
        .and_then(python::literal);
    let value = parsed.as_ref().unwrap_or(value);
    let words = items(value).iter();
    // An object in a list of commands is a group of arguments of its own.
    let words = words.filter(|item| !(is_plural && item.as_object().is_some()));
    let words: Vec<&str> = words.map(Value::as_str).collect::<Option<_>>()?;
    let mut commands = match words.as_slice() {
        [] => Vec::new(),
        [script] => vec![(*script).to_owned()],
        [first, ..] if first.contains(' ') && is_plural => Vec::new(),
        argv => command_lines("", argv),
    };
    if words.len() > 1 && (is_plural || words.first()?.contains(' ')) {
        // Some tools run each alone, and others all in one shell.
        commands.extend(words.iter().map(|&script| script.to_owned()));
        commands.push(words.join("\n"));
    }
    // Further arguments follow one program, and not each of a list of commands.
    let arguments = arguments.filter(|_| commands.len() <= 2);
    let with_arguments = |command: String| match arguments {
        Some(Value::String(rest)) => vec![format!("{command} {rest}")],
        Some(Value::Array(rest)) => {
            let spell = |it: &Value| it.as_str().map_or_else(|| it.to_string(), str::to_owned);
            command_lines(&command, &rest.iter().map(spell).collect::<Vec<_>>())
        }
        _ => vec![command],
    };
    Some(commands.into_iter().flat_map(with_arguments).collect())
}

/// `start` followed by these words. If one is an operator such as `&&`, the tool may hand the words
/// to a shell, so that reading is given too.
fn command_lines(start: &str, words: &[impl AsRef<str>]) -> Vec<String> {
    let line = |has_operators: bool| {
        let spell = |word: &str| match word {
            "~" => " ~".to_owned(),
            _ if has_operators && is_among(OPERATORS, word) => format!(" {word}"),
            _ => format!(" {}", quote(word)),
        };
        let rest: String = words.iter().map(AsRef::as_ref).map(spell).collect();
        start.to_owned() + &rest
    };
    let inner = words
        .get(..words.len().saturating_sub(1))
        .unwrap_or_default();
    let has_operator = inner.iter().any(|word| is_among(OPERATORS, word.as_ref()));
    let lines = [Some(line(false)), has_operator.then(|| line(true))];
    lines.into_iter().flatten().collect()
}

fn texts(value: &Value) -> Vec<String> {
    let texts = items(value).iter().filter_map(Value::as_str);
    texts.map(str::to_owned).collect()
}

fn read_as(reading: Reading, texts: Vec<String>) -> Vec<(Reading, String)> {
    texts.into_iter().map(|text| (reading, text)).collect()
}

pub(super) fn quote(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}

impl Reading {
    /// From a language or runtime, such as `/bin/bash` or `postgres:16`.
    fn of_language(name: &str) -> Option<Self> {
        let program = name.rsplit(['/', '\\']).next()?;
        let program = program.split([' ', ':', '.']).next()?;
        let languages = [
            ("sh bash zsh dash ash ksh fish shell posix", Self::Shell),
            ("pwsh powershell", Self::PowerShell),
            (DATABASES, Self::Query),
        ];
        let known = languages.iter().find(|(names, _)| is_among(names, program));
        known.map(|(_, reading)| *reading)
    }
}
