//! PowerShell that runs nothing: it walks every branch of a script and tells the [`Shell`] what
//! would happen, so that a delete or a download gets one verdict in either language.

mod arguments;
mod cmdlets;
mod commands;
mod dotnet;
mod files;
mod operators;
mod pipeline;
mod syntax;
mod value;
mod walk;

use std::collections::BTreeMap;
use std::rc::Rc;

use crate::danger;
use crate::paths::anchored;
use crate::programs::Call;
use crate::shell::Shell;
use crate::text::{DOWNLOADED, UNKNOWN};
use arguments::Given;
use syntax::Script;
use value::Value;

/// The working directory, kept among the variables under a name that no script writes.
const LOCATION: &str = "\0location";

/// The state of the walk.
struct PowerShell<'a> {
    shell: &'a mut Shell,
    variables: Variables,
    functions: BTreeMap<String, Function>,
    aliases: BTreeMap<String, String>,
    /// The script blocks and functions being run.
    calls: Vec<Rc<Script>>,
    /// A `Set-Location` may have failed without stopping the script.
    is_adrift: bool,
}

type Variables = BTreeMap<Rc<str>, Rc<Value>>;

struct Function {
    script: Rc<Script>,
    called: bool,
}

/// Runs `code`, which `runner` was given, in a new PowerShell process, and returns its output.
pub(crate) fn run(shell: &mut Shell, runner: &str, code: &str, stdin: &str) -> String {
    start(shell, |powershell| {
        powershell.set("input", Value::text(stdin));
        powershell.eval(runner, code, &[])
    })
}

/// Runs a cmdlet whose words a POSIX shell has already split.
pub(crate) fn run_cmdlet(shell: &mut Shell, call: &Call<'_>) -> String {
    let given = |arg: &String| match arg.strip_prefix('-') {
        Some(name) => Given::Parameter(name.to_owned(), None),
        None if arg.contains(' ') => Given::Value(Value::text(arg)),
        None => Given::Value(arg.split(',').map(str::to_owned).collect()),
    };
    let given: Vec<_> = call.args.iter().map(given).collect();
    let input = call
        .stdin
        .lines()
        .map(|line| line.replace(UNKNOWN, "\u{FFFD}**"))
        .collect();
    start(shell, |powershell| {
        let name = powershell.canonical_name(call.program, &given);
        powershell.cmdlet(&name, &given, &input).unwrap_or_default()
    })
}

fn start(shell: &mut Shell, run: impl FnOnce(&mut PowerShell<'_>) -> Value) -> String {
    shell.in_child(|shell| {
        let location = Value::text(anchored(&shell.resolve(".")));
        let mut powershell = PowerShell {
            shell,
            variables: Variables::from([(LOCATION.into(), location.into())]),
            functions: BTreeMap::new(),
            aliases: BTreeMap::new(),
            calls: Vec::new(),
            is_adrift: false,
        };
        let output = run(&mut powershell);
        // An agent's session may live on, so a function that is only defined could be called next.
        let uncalled = powershell
            .functions
            .values()
            .filter(|function| !function.called);
        for script in uncalled
            .map(|function| Rc::clone(&function.script))
            .collect::<Vec<_>>()
        {
            powershell.call(&script, None, &Value::unknown());
        }
        output.lines()
    })
}

impl PowerShell<'_> {
    /// Runs text that `runner`, such as `Invoke-Expression`, was given as code.
    fn eval(&mut self, runner: &str, code: &str, given: &[Given]) -> Value {
        if code.contains(DOWNLOADED) {
            self.shell.report(danger::DOWNLOAD_RUN, runner);
        } else if code.trim_start().starts_with(UNKNOWN) {
            self.shell.report(danger::UNKNOWN_SCRIPT, runner);
        } else if self.shell.spend(code.len() * 4) {
            match syntax::parse(code) {
                Ok(script) => return self.run_script(&script, Some(given)),
                Err(error) => self.shell.fail(error),
            }
        }
        Value::unknown()
    }
}
