//! A shell that runs nothing: it walks every branch of a script and notes what would happen.

mod builtins;
mod effects;
mod expand;
mod simple;
mod variables;
mod walk;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use crate::danger::{self, Harm};
use crate::paths::{Places, Touch};
use crate::syntax::{self, Command};
use crate::text::{DOWNLOADED, UNKNOWN};
use crate::{Analysis, Context, Error, MAX_DEPTH};
use variables::Variables;

/// The work allowed for one command, in bytes of text handled.
const WORK_LIMIT: usize = 24 << 20;

/// What one command or field costs on top of its text.
const STEP: usize = 64;

/// The most arguments that one program is followed with.
const MOST_ARGUMENTS: usize = 4096;

/// The state of the walk.
///
/// Methods that stand for running something take its standard input and return its standard
/// output, both as [partly known text](crate::text). The first failure is kept and ends the walk.
pub(crate) struct Shell {
    pub(crate) places: Places,
    variables: Variables,
    functions: BTreeMap<String, Function>,
    /// The functions being called, each with the value of `forks` when it was entered.
    calls: Vec<(String, usize)>,
    /// How many pipelines and background jobs enclose the current command.
    forks: usize,
    /// How many substitutions and pipes take its output.
    captures: usize,
    /// What the command itself has put into files, by path.
    files: BTreeMap<String, String>,
    /// The links that it has made, with their targets.
    links: BTreeMap<String, String>,
    /// The copies that it has made, with their sources.
    copies: BTreeMap<String, String>,
    /// Where it has moved files that are worth keeping.
    moved: Vec<String>,
    /// The code of each `trap`, with the variables as they were when it was set.
    traps: Vec<(String, Variables)>,
    /// The standard input of the command being expanded, which its substitutions inherit.
    stdin: Rc<str>,
    touches: BTreeSet<Touch>,
    analysis: Analysis,
    work: usize,
    depth: usize,
    failure: Option<Error>,
}

struct Function {
    body: Rc<Command>,
    called: bool,
}

impl Shell {
    pub(crate) fn new(context: &Context<'_>) -> Self {
        let places = Places::new(context);
        Self {
            variables: Variables::new(&places),
            places,
            functions: BTreeMap::new(),
            calls: Vec::new(),
            forks: 0,
            captures: 0,
            files: BTreeMap::new(),
            links: BTreeMap::new(),
            copies: BTreeMap::new(),
            moved: Vec::new(),
            traps: Vec::new(),
            stdin: Rc::from(""),
            touches: BTreeSet::new(),
            analysis: Analysis::default(),
            work: 0,
            depth: 0,
            failure: None,
        }
    }

    pub(crate) fn analyze(mut self, command: &str) -> Result<Analysis, Error> {
        if command.contains('\0') {
            return Err(Error::Syntax {
                expected: "text without NUL bytes",
                line: 1,
            });
        }
        self.source(&plain_lines(command.trim_start_matches('\u{FEFF}')), "");
        // An agent's shell may live on, so a function that is only defined could be called next.
        let uncalled = self
            .functions
            .iter()
            .filter(|(_, function)| !function.called);
        for name in uncalled.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
            self.call_function(&name, &[UNKNOWN.to_owned()], "");
        }
        self.run_traps(0);
        self.finish()
    }

    /// Ends the walk with an error, unless it has already failed.
    pub(crate) fn fail(&mut self, error: Error) {
        self.failure.get_or_insert(error);
    }

    pub(crate) fn finish(self) -> Result<Analysis, Error> {
        match self.failure {
            Some(error) => Err(error),
            None => Ok(Analysis {
                touches: self.touches.into_iter().collect(),
                ..self.analysis
            }),
        }
    }

    /// Runs text that `runner`, such as `eval`, was given as shell code.
    pub(crate) fn eval(&mut self, runner: &str, code: &str, stdin: &str) -> String {
        if code.contains(DOWNLOADED) {
            self.report(danger::DOWNLOAD_RUN, runner);
        } else if code.trim_start().starts_with(UNKNOWN) {
            self.report(danger::UNKNOWN_SCRIPT, runner);
        } else {
            return self.source(&code.replace('\0', ""), stdin);
        }
        UNKNOWN.to_owned()
    }

    /// Runs `code` in a new shell process. `args` start at `$1`.
    pub(crate) fn eval_in_child(
        &mut self,
        runner: &str,
        code: &str,
        args: &[String],
        stdin: &str,
    ) -> String {
        self.in_child(|shell| {
            shell.variables.set_list("@", args);
            let inherited = shell.traps.len();
            let output = shell.eval(runner, code, stdin);
            shell.run_traps(inherited);
            output
        })
    }

    /// A trap may fire at any time after it is set, so it sees its variables both then and now.
    fn run_traps(&mut self, from: usize) {
        while self.traps.len() > from
            && self.spend(STEP * STEP)
            && let Some((code, earlier)) = self.traps.pop()
        {
            self.in_child(|shell| {
                let copied = shell.variables.include(&earlier);
                shell.spend(copied);
                shell.eval("trap", &code, "")
            });
        }
    }

    fn source(&mut self, code: &str, stdin: &str) -> String {
        if !self.spend(code.len()) {
            return String::new();
        }
        match syntax::parse(code, self.depth) {
            Ok(script) => self.script(&script, stdin),
            Err(error) => {
                self.failure = Some(error);
                String::new()
            }
        }
    }

    /// Runs something whose changes to variables and the working directory do not last.
    pub(crate) fn in_child<T>(&mut self, run: impl FnOnce(&mut Self) -> T) -> T {
        let saved = self.snapshot();
        let result = run(self);
        self.variables = saved;
        result
    }

    fn snapshot(&mut self) -> Variables {
        self.spend(self.variables.len() * 8);
        self.variables.clone()
    }

    /// Goes one level deeper, and says whether the limits allow it. If so, [`Self::ascend`] must follow.
    pub(crate) fn descend(&mut self) -> bool {
        if self.depth >= MAX_DEPTH {
            self.fail(Error::TooDeep);
        }
        let allowed = self.spend(STEP);
        self.depth += usize::from(allowed);
        allowed
    }

    pub(crate) fn ascend(&mut self) {
        self.depth -= 1;
    }

    /// Runs something one level deeper, if the limits allow.
    pub(crate) fn nested(&mut self, run: impl FnOnce(&mut Self) -> String) -> String {
        if !self.descend() {
            return String::new();
        }
        let output = run(self);
        self.ascend();
        if self.spend(output.len()) {
            output
        } else {
            String::new()
        }
    }

    /// Accounts for work, and says whether the walk may go on.
    pub(crate) fn spend(&mut self, bytes: usize) -> bool {
        self.work = self.work.saturating_add(bytes);
        if self.work > WORK_LIMIT {
            self.failure.get_or_insert(Error::TooComplex);
        }
        self.failure.is_none()
    }

    /// Accounts for starting a program.
    pub(crate) fn spend_on(&mut self, argv: &[String], stdin: &str) -> bool {
        if self.failure.is_some() {
            return false;
        }
        let arguments: usize = argv.iter().map(|arg| arg.len() + STEP).sum();
        self.spend(if argv.len() > MOST_ARGUMENTS {
            WORK_LIMIT
        } else {
            arguments + stdin.len() + 8 * STEP
        })
    }

    /// Runs something whose output goes to another program, and is not shown.
    fn captured(&mut self, run: impl FnOnce(&mut Self) -> String) -> String {
        self.captures += 1;
        let output = run(self);
        self.captures -= 1;
        output
    }

    /// Has `command` print a credential, which is a danger unless another program takes it.
    pub(crate) fn print_credential(&mut self, command: &str) {
        if self.captures == 0 {
            self.report(danger::READ_CREDENTIALS, command);
        }
    }

    /// Forgets the variables that a new process would not inherit.
    pub(crate) fn start_process(&mut self) {
        self.variables.keep_exported();
    }

    /// Notes a danger. `command` must come from a table, never from the command line.
    pub(crate) fn report(&mut self, harm: &Harm, command: &str) {
        let danger = harm.by(command);
        if !self.analysis.dangers.contains(&danger) {
            self.analysis.dangers.push(danger);
        }
    }
}

/// Reads a script saved with CRLF as if it had LF. A shell takes CR for an ordinary character,
/// so the reading must not join lines, or end a here-document, where the shell would not.
fn plain_lines(command: &str) -> String {
    if command.matches('\n').count() != command.matches("\r\n").count() {
        return command.to_owned();
    }
    command.replace("\\\r\n", "\\\r\r\n").replace("\r\n", "\n")
}
