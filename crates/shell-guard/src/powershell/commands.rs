//! Finds what a command's name stands for: a function, a cmdlet, a script or a native program.

use std::rc::Rc;

use super::PowerShell;
use super::arguments::{Arguments, Given};
use super::syntax::{Argument, Node};
use super::value::{Block, Item, Value};
use crate::programs::{self, Call, windows};
use crate::text::{UNKNOWN, listed};

/// Cmdlets, each followed by its aliases.
const ALIASES: &str = "remove-item ri rm rmdir rd del erase
    get-childitem gci ls dir
    get-item gi
    get-content gc cat type
    set-content sc
    add-content ac
    clear-content clc
    set-item si
    new-item ni mkdir md
    copy-item cpi cp copy
    move-item mi mv move
    rename-item rni ren
    tee-object tee
    export-csv epcsv
    import-csv ipcsv
    select-string sls
    set-location sl cd chdir
    push-location pushd
    pop-location popd
    get-location gl pwd
    resolve-path rvpa
    foreach-object foreach %
    where-object where ?
    select-object select
    sort-object sort
    measure-object measure
    compare-object compare diff
    group-object group
    format-table ft
    format-list fl
    write-output echo write
    invoke-expression iex
    invoke-command icm
    invoke-item ii
    invoke-webrequest iwr
    invoke-restmethod irm
    import-module ipmo
    start-process saps start
    start-job sajb
    get-process gps ps
    stop-process spps kill
    get-command gcm
    get-ciminstance gcim gwmi get-wmiobject
    remove-ciminstance rcim rwmi remove-wmiobject
    set-alias sal nal new-alias
    set-variable sv set nv new-variable";

/// Variables that, by convention, hold the program of the same name.
const PROGRAM_VARIABLES: &str =
    "python py pip node npm cargo go java git dotnet msbuild cmake docker kubectl pwsh editor";

impl PowerShell<'_> {
    pub(super) fn command(&mut self, name: &Node, arguments: &[Argument], input: &Value) -> Value {
        let names = match name {
            Node::Variable(variable)
                if let program = variable.trim_start_matches("env:")
                    && listed(PROGRAM_VARIABLES, program)
                    && self.get(variable) == Value::unknown() =>
            {
                Value::text(program)
            }
            _ => self.deferred(name),
        };
        let given: Vec<Given> = arguments
            .iter()
            .flat_map(|argument| self.given(argument))
            .collect();
        if let [Item::Block(Block(script))] = &*names.0 {
            return self.call(script, Some(&given), input);
        }
        let cost = Given::words(&given).size() + input.size() + 256;
        let mut outputs = Vec::new();
        let mut locations = Vec::new();
        let start = self.get(super::LOCATION);
        self.in_each_location(|this| {
            for name in names.texts() {
                if this.shell.spend(cost) {
                    this.set(super::LOCATION, start.clone());
                    outputs.push(this.invoke(name, &given, input));
                    locations.push(this.get(super::LOCATION));
                }
            }
        });
        let either = |values: Vec<Value>| values.into_iter().reduce(|one, other| one.or(&other));
        self.set(super::LOCATION, either(locations).unwrap_or(start));
        either(outputs).unwrap_or_default()
    }

    /// The value of `node`, except that a script block is left for the command to run.
    pub(super) fn deferred(&mut self, node: &Node) -> Value {
        match node {
            Node::Script(script) => Item::Block(Block(Rc::clone(script))).into(),
            _ => self.value(node),
        }
    }

    fn given(&mut self, argument: &Argument) -> Vec<Given> {
        match argument {
            Argument::Value(node) => vec![Given::Value(self.deferred(node))],
            Argument::Parameter(name, node) => {
                vec![Given::Parameter(
                    name.clone(),
                    node.as_ref().map(|node| self.value(node)),
                )]
            }
            Argument::Splat(name) => {
                let spread = |item| match item {
                    Item::Table(table) => {
                        let parameter =
                            |(name, texts)| Given::Parameter(name, Some(Value::from_iter(texts)));
                        table.into_iter().map(parameter).collect()
                    }
                    Item::Text(text) if text.starts_with('-') => {
                        vec![Given::Parameter(text.split_at(1).1.to_owned(), None)]
                    }
                    item => vec![Given::Value(item.into())],
                };
                self.value(&Node::Variable(name.clone()))
                    .0
                    .into_iter()
                    .flat_map(spread)
                    .collect()
            }
        }
    }

    pub(super) fn invoke(&mut self, spelt: &str, given: &[Given], input: &Value) -> Value {
        // The definition may not be in force, so whatever else has that name is judged as well.
        let from_function = self
            .functions
            .get_mut(&spelt.to_lowercase())
            .map(|function| {
                function.called = true;
                Rc::clone(&function.script)
            });
        let from_function = from_function.map(|script| self.call(&script, Some(given), input));
        let target = self.aliases.get(&spelt.to_lowercase()).cloned();
        let from_alias =
            target.map(|target| self.nested(|this| this.invoke_builtin(&target, given, input)));
        let from_builtin = self.invoke_builtin(spelt, given, input);
        from_alias.or(from_function).unwrap_or(from_builtin)
    }

    fn invoke_builtin(&mut self, spelt: &str, given: &[Given], input: &Value) -> Value {
        let name = self.canonical_name(spelt, given);
        if let Some(output) = self.cmdlet(&name, given, input) {
            for args in &Given::words(given).spellings() {
                self.shell.record(&Call {
                    program: &name,
                    args,
                    stdin: "",
                });
            }
            return output;
        }
        self.run_blocks(given, input);
        let mut words = Given::words(given);
        if listed("pwsh powershell", name.trim_end_matches(".exe")) {
            // A script block given to PowerShell has just been judged.
            words
                .0
                .iter_mut()
                .filter(|item| matches!(item, Item::Block(_)))
                .for_each(|item| *item = Item::Text(";".to_owned()));
        }
        // A cmdlet, unlike a native program, takes the value of `-Path:a` apart from its name.
        for argument in given.iter().filter(|_| name.contains('-')) {
            if let Given::Parameter(_, Some(value)) = argument {
                words.0.extend(value.0.clone());
            }
        }
        self.native(spelt, &words, &input.lines())
    }

    /// The cmdlet that a name is an alias of, or else the name in lower case.
    pub(super) fn canonical_name(&self, spelt: &str, given: &[Given]) -> String {
        let lower = spelt.to_lowercase();
        let name = lower
            .strip_prefix("microsoft.powershell.")
            .and_then(|rest| rest.split_once('\\'));
        let name = name.map_or(&*lower, |(_, name)| name);
        let has_parameter = |names| {
            let is_listed = |given: &Given| matches!(given, Given::Parameter(name, _) if listed(names, &name.to_lowercase()));
            given.iter().any(is_listed)
        };
        // Windows PowerShell has these aliases, and PowerShell 7 runs the programs.
        if listed("curl wget", name) && has_parameter("uri out* useb* method body infile headers") {
            return "invoke-webrequest".to_owned();
        }
        let entry = ALIASES
            .lines()
            .map(str::trim)
            .find(|entry| entry.split(' ').any(|alias| alias == name));
        entry
            .and_then(|entry| entry.split(' ').next())
            .unwrap_or(name)
            .to_owned()
    }

    /// Runs the script blocks among `given` for each object on the pipeline.
    pub(super) fn run_blocks(&mut self, given: &[Given], input: &Value) -> Option<Value> {
        let passed = Arguments::bind(given, "", "argumentlist args");
        let passed = passed
            .get_or("argumentlist", &passed.get("args"))
            .0
            .into_iter();
        let passed: Vec<_> = passed.map(|item| Given::Value(item.into())).collect();
        let mut output: Option<Value> = None;
        for item in Given::words(given).0 {
            if let Item::Block(Block(script)) = item {
                let more =
                    self.for_each(input, |this, item| this.call(&script, Some(&passed), &item));
                output.get_or_insert_default().0.extend(more.0);
            }
        }
        output
    }

    pub(super) fn native(&mut self, path: &str, words: &Value, stdin: &str) -> Value {
        let run = |args: Vec<String>| {
            let output = windows::run_program(self.shell, path, &args, stdin);
            output.lines().map(str::to_owned).collect()
        };
        let outputs = Value::one_of(words.spellings().into_iter().map(run).collect());
        if outputs.0.is_empty() {
            Value::text(UNKNOWN)
        } else {
            outputs
        }
    }

    /// Runs the POSIX program that does what a cmdlet does.
    pub(super) fn posix(&mut self, words: &[&str]) -> Value {
        let argv: Vec<_> = words.iter().map(|word| (*word).to_owned()).collect();
        Value::text(programs::run(self.shell, &argv, ""))
    }
}
