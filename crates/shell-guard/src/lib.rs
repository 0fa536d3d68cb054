//! Judges what a shell command would do, without running it.
//!
//! [`analyze`] parses POSIX shell and Bash, follows wrappers, substitutions, variables and
//! pipes to the programs that would run, and reports the dangers and the paths involved.
//! [`analyze_powershell`] does the same for PowerShell, and [`analyze_query`] judges SQL.
//!
//! ```
//! use shell_guard::{Context, PathSet, analyze};
//!
//! let context = Context { cwd: Some("/srv/app"), home: Some("/home/dev") };
//!
//! let analysis = analyze("sudo sh -c 'git reset --hard'", &context)?;
//! assert_eq!(analysis.dangers[0].command, "git reset --hard");
//! assert!(analyze("git commit -m 'never rm -rf ~'", &context)?.dangers.is_empty());
//!
//! let protected = PathSet::new(["~/.ssh"], &context);
//! let analysis = analyze("cd ~/src && echo key >> ../.ssh/config", &context)?;
//! assert_eq!(protected.reached_by(&analysis.touches[0]), Some("~/.ssh"));
//! # Ok::<(), shell_guard::Error>(())
//! ```
//!
//! The result depends only on the arguments: no file, environment variable or clock is read.
//! An empty list of dangers therefore proves only that the *text* asks for nothing known to be
//! destructive. What a script on disk, a build target or an unknown program does is out of sight.

mod danger;
mod invocation;
mod options;
mod paths;
mod powershell;
mod programs;
mod shell;
mod sql;
mod syntax;
mod text;

pub use danger::{Category, Danger, Level};
pub use invocation::{Certainty, Invocation};
pub use paths::{Access, Filter, PathSet, Touch};
pub use sql::{is_sql, starts_like_sql};

/// The longest command that is analysed, in bytes.
pub const MAX_COMMAND_BYTES: usize = 1 << 20;

/// The deepest nesting of groups, substitutions, wrappers and calls that is followed.
pub const MAX_DEPTH: usize = 64;

/// Works out what `command` would run, touch and endanger.
///
/// # Errors
///
/// The command, or a script inside it, is not valid shell or is past a limit. Nothing is then
/// known about it, so a guard must refuse it.
pub fn analyze(command: &str, context: &Context<'_>) -> Result<Analysis, Error> {
    if command.len() > MAX_COMMAND_BYTES {
        return Err(Error::TooLong);
    }
    shell::Shell::new(context).analyze(command)
}

/// Works out what the PowerShell in `command` would run, touch and endanger.
///
/// ```
/// use shell_guard::{Context, analyze_powershell};
///
/// let context = Context { cwd: Some(r"C:\app"), home: Some(r"C:\Users\dev") };
/// let analysis = analyze_powershell("Get-ChildItem src | Remove-Item -Recurse", &context)?;
/// assert_eq!(analysis.dangers[0].id, "recursive_delete");
/// # Ok::<(), shell_guard::Error>(())
/// ```
///
/// # Errors
///
/// As for [`analyze`].
pub fn analyze_powershell(command: &str, context: &Context<'_>) -> Result<Analysis, Error> {
    if command.len() > MAX_COMMAND_BYTES {
        return Err(Error::TooLong);
    }
    let mut shell = shell::Shell::new(context);
    powershell::run(&mut shell, "PowerShell", command, "");
    shell.finish()
}

/// The dangers of a text that is sent to a database: SQL in any dialect, or Redis or MongoDB
/// commands. They are those that [`analyze`] finds when a client is given the same text.
///
/// ```
/// let dangers = shell_guard::analyze_query("SELECT 1; DELETE FROM orders WHERE 1 = 1")?;
/// assert_eq!(dangers[0].command, "DELETE without WHERE");
/// assert!(shell_guard::analyze_query("SELECT 'DROP TABLE orders'")?.is_empty());
/// # Ok::<(), shell_guard::Error>(())
/// ```
///
/// # Errors
///
/// The text is past a limit, so a guard must refuse it. Invalid SQL is not an error.
pub fn analyze_query(query: &str) -> Result<Vec<Danger>, Error> {
    if query.len() > MAX_COMMAND_BYTES {
        return Err(Error::TooLong);
    }
    let mut shell = shell::Shell::new(&Context::default());
    programs::database::judge_query(&mut shell, query);
    Ok(shell.finish()?.dangers)
}

/// Where a command would run. Without these, paths stay relative to `.` and `~`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Context<'a> {
    /// The working directory, which is also taken to be the project.
    pub cwd: Option<&'a str>,
    /// The user's home directory.
    pub home: Option<&'a str>,
}

/// What a command would do, if every branch of it ran.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Analysis {
    /// The reasons to stop it, in the order met and without repeats.
    pub dangers: Vec<Danger>,
    /// The paths that it may read, write or delete, sorted and without repeats.
    pub touches: Vec<Touch>,
    /// The programs that would run. A wrapper such as `sudo` is followed by what it runs.
    pub commands: Vec<Invocation>,
}

/// Why a command could not be analysed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The command, or a script that it hands to a shell, is not valid.
    #[error("the command is not valid shell: expected {expected} on line {line}")]
    Syntax {
        /// What was missing.
        expected: &'static str,
        /// The line, from 1, within the innermost script.
        line: usize,
    },
    /// The command, or a script that it hands to PowerShell, is not valid.
    #[error("the command is not valid PowerShell: expected {expected} on line {line}")]
    PowerShellSyntax {
        /// What was missing.
        expected: &'static str,
        /// The line, from 1, within the innermost script.
        line: usize,
    },
    /// It is longer than [`MAX_COMMAND_BYTES`].
    #[error("the command is longer than {MAX_COMMAND_BYTES} bytes")]
    TooLong,
    /// It nests deeper than [`MAX_DEPTH`].
    #[error("the command nests more than {MAX_DEPTH} levels deep")]
    TooDeep,
    /// Its loops and expansions multiply past the work limit.
    #[error("the command expands to too much to check; split it into smaller commands")]
    TooComplex,
}

impl Error {
    /// A stable name for the kind of error.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Syntax { .. } | Self::PowerShellSyntax { .. } => "shell_syntax",
            Self::TooLong => "shell_too_long",
            Self::TooDeep => "shell_too_deep",
            Self::TooComplex => "shell_too_complex",
        }
    }
}
