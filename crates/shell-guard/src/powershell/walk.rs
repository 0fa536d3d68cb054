//! Control flow and variables: every branch is taken, and what the branches leave is merged.

use std::rc::Rc;

use super::arguments::{Arguments, Given};
use super::syntax::{Node, Script, Step};
use super::value::{Block, Item, Value};
use super::{Function, LOCATION, PowerShell, Variables};
use crate::programs::windows;
use crate::text::UNKNOWN;

impl PowerShell<'_> {
    pub(super) fn value(&mut self, node: &Node) -> Value {
        self.run(node, &Value::default())
    }

    /// Runs `node` with `input` on the pipeline.
    pub(super) fn run(&mut self, node: &Node, input: &Value) -> Value {
        let value = match node {
            Node::Text(text) => Value::text(text),
            Node::Type(name) => Value::text(format!("[{name}]")),
            Node::Variable(name) => self.get(name),
            _ => self.nested(|this| this.compound(node, input)),
        };
        if self.shell.spend(value.size() + 16) {
            value
        } else {
            Value::default()
        }
    }

    /// Goes one level deeper, if the limits allow.
    pub(super) fn nested(&mut self, run: impl FnOnce(&mut Self) -> Value) -> Value {
        if !self.shell.descend() {
            return Value::default();
        }
        let value = run(self);
        self.shell.ascend();
        value
    }

    fn compound(&mut self, node: &Node, input: &Value) -> Value {
        match node {
            Node::Text(_) | Node::Type(_) | Node::Variable(_) => self.run(node, input),
            Node::Joined(pieces) => pieces.iter().fold(Value::text(""), |start, piece| {
                let end = self.value(piece);
                self.concat(&start, &end)
            }),
            Node::List(nodes) => Value(nodes.iter().flat_map(|node| self.value(node).0).collect()),
            Node::Table(entries) => self.table(entries),
            Node::Script(script) => {
                // Whatever gets the block may run it, with any arguments.
                self.call(script, None, &Value::unknown());
                Item::Block(Block(Rc::clone(script))).into()
            }
            Node::Steps(first, steps) => self.steps(first, steps),
            Node::Assignment {
                target,
                operator,
                value,
            } => {
                let value = self.value(value);
                self.assign(target, operator, value);
                Value::default()
            }
            Node::Command(name, arguments) => self.command(name, arguments, input),
            Node::Pipeline(elements) => elements
                .iter()
                .fold(input.clone(), |input, element| self.run(element, &input)),
            Node::Redirected {
                source,
                target,
                append,
            } => {
                let (output, target) = (self.run(source, input), self.value(target));
                self.in_each_location(|this| this.write("redirection", &target, &output, *append));
                // Only some streams may have gone to the file.
                output
            }
            Node::Chain(pipelines) => self.chain(pipelines),
            Node::Branches(arms) => self.branches(arms),
            Node::Loop(body) => self.repeat(body),
            Node::ForEach { name, items, body } => {
                let items = self.value(items);
                self.for_each(&items, |this, item| {
                    this.set(name, item);
                    this.value(body)
                })
            }
            Node::Function(name, script) => {
                let function = Function {
                    script: Rc::clone(script),
                    called: false,
                };
                // The earlier definition may be the one in force.
                if let Some(earlier) = self.functions.insert(name.clone(), function) {
                    self.call(&earlier.script, None, &Value::unknown());
                }
                Value::default()
            }
        }
    }

    fn table(&mut self, entries: &[(Node, Node)]) -> Value {
        let entry = |(key, value)| {
            (
                self.value(key).lines().to_lowercase(),
                self.value(value).owned_texts(),
            )
        };
        Item::Table(
            entries
                .iter()
                .map(|(key, value)| (key, value))
                .map(entry)
                .collect(),
        )
        .into()
    }

    pub(super) fn concat(&mut self, start: &Value, end: &Value) -> Value {
        let cost = (start.size() * end.texts().len() + end.size() * start.texts().len()) / 4;
        if self.shell.spend(cost) {
            start.concat(end)
        } else {
            Value::default()
        }
    }

    fn chain(&mut self, pipelines: &[Node]) -> Value {
        let mut output = Value::default();
        let mut stopped = Vec::new();
        let was_adrift = self.is_adrift;
        let mut ends_adrift = was_adrift;
        for pipeline in pipelines {
            self.is_adrift = was_adrift;
            output.0.extend(self.value(pipeline).0);
            ends_adrift |= self.is_adrift;
            stopped.push(self.snapshot());
        }
        self.is_adrift = ends_adrift;
        stopped.iter().for_each(|state| self.merge(state));
        output
    }

    fn branches(&mut self, arms: &[Node]) -> Value {
        let start = self.snapshot();
        let mut end: Option<(Variables, Value)> = None;
        for arm in arms {
            self.variables.clone_from(&start);
            let mut output = self.value(arm);
            if let Some((variables, earlier)) = &end {
                self.merge(variables);
                output = output.or(earlier);
            }
            end = Some((self.snapshot(), output));
            if !self.shell.spend(0) {
                break;
            }
        }
        end.map(|(_, output)| output).unwrap_or_default()
    }

    /// A second round sees what the first one assigned.
    fn repeat(&mut self, body: &Node) -> Value {
        let before = self.snapshot();
        let mut output = self.value(body);
        if self.variables != before {
            let first = self.snapshot();
            output.0.extend(self.value(body).0);
            self.merge(&first);
            self.merge(&before);
        }
        output
    }

    /// Runs `body` for each of `items`. Any round may be the last.
    pub(super) fn for_each(
        &mut self,
        items: &Value,
        mut body: impl FnMut(&mut Self, Value) -> Value,
    ) -> Value {
        let each = |item: &Item| match item {
            Item::OneOf(_) => Value::from(item.clone())
                .owned_texts()
                .into_iter()
                .map(Item::Text)
                .collect(),
            other => vec![other.clone()],
        };
        let mut items: Vec<Item> = items.0.iter().flat_map(each).collect();
        if items.is_empty() {
            items.push(Item::Text(UNKNOWN.to_owned()));
        }
        let mut output = Value::default();
        let mut ends = vec![self.snapshot()];
        for item in items {
            output.0.extend(body(self, item.into()).0);
            ends.push(self.snapshot());
        }
        ends.iter().for_each(|state| self.merge(state));
        output
    }

    /// Runs a function or a script block. With no `given`, its arguments are unknown.
    pub(super) fn call(
        &mut self,
        script: &Rc<Script>,
        given: Option<&[Given]>,
        input: &Value,
    ) -> Value {
        if self.calls.iter().any(|active| Rc::ptr_eq(active, script)) {
            return Value::unknown();
        }
        let before = self.snapshot();
        self.calls.push(Rc::clone(script));
        self.set("input", input.clone());
        self.set("_", input.clone());
        let output = self.run_script(script, given);
        self.calls.pop();
        let parameters = script.parameters.iter().map(|parameter| &*parameter.name);
        for name in parameters.chain(["_", "input", "args"]) {
            match before.get(name) {
                Some(value) => self.variables.insert(name.into(), Rc::clone(value)),
                None => self.variables.remove(name),
            };
        }
        // Its assignments may have been local.
        self.merge(&before);
        output
    }

    pub(super) fn run_script(&mut self, script: &Script, given: Option<&[Given]>) -> Value {
        let valued = script
            .parameters
            .iter()
            .filter(|parameter| !parameter.is_switch);
        let valued = valued
            .map(|parameter| &*parameter.name)
            .collect::<Vec<_>>()
            .join(" ");
        let count = given.map_or(0, <[Given]>::len);
        if !self
            .shell
            .spend((script.parameters.len() + 1) * (count + 1) * 16)
        {
            return Value::default();
        }
        let arguments = given.map(|given| Arguments::bind(given, &valued, ""));
        for parameter in &script.parameters {
            let default = parameter.default.as_ref().map(|node| self.value(node));
            let passed = arguments
                .as_ref()
                .map(|arguments| arguments.get(&parameter.name));
            let value = match passed {
                Some(value) if value.0.is_empty() => default,
                passed => passed,
            };
            self.set(&parameter.name, value.unwrap_or_else(Value::unknown));
        }
        let rest = given.filter(|given| !given.is_empty()).map(Given::words);
        self.set("args", rest.unwrap_or_else(Value::unknown));
        self.value(&script.body)
    }

    fn assign(&mut self, target: &Node, operator: &str, value: Value) {
        match target {
            Node::Variable(name) => {
                let old = self.get(name);
                let new = match operator {
                    "=" => value,
                    // One text may be a string, or an array that has only one element so far.
                    "+=" if old.texts().len() == 1 && !name.starts_with("env:") => {
                        let joined = self.concat(&old, &value);
                        joined.or(&Value([old.0, value.0].concat()))
                    }
                    "+=" => self.operate(old, "+", &value),
                    _ => old.or(&value),
                };
                self.set(name, new);
            }
            Node::List(targets) => {
                let part = Value::derived([&value]);
                targets
                    .iter()
                    .for_each(|target| self.assign(target, operator, part.clone()));
            }
            Node::Steps(base, steps) => match (&**base, &**steps) {
                (_, [Step::Operator(..)]) => self.assign(base, operator, value),
                (Node::Variable(name), [Step::Property(key) | Step::Index(key)]) => {
                    let (key, mut whole) = (self.value(key).lines().to_lowercase(), self.get(name));
                    match &mut *whole.0 {
                        [Item::Table(table)] => _ = table.insert(key, value.owned_texts()),
                        _ => whole = whole.or(&value),
                    }
                    self.set(name, whole);
                }
                _ => _ = self.value(target),
            },
            _ => _ = self.value(target),
        }
    }

    pub(super) fn get(&mut self, name: &str) -> Value {
        let name = if name == "psitem" { "_" } else { name };
        if let Some(value) = self.variables.get(name) {
            return Value::clone(value);
        }
        match name {
            "null" => Value::default(),
            "true" => Value::text("True"),
            "false" => Value::text("False"),
            "pwd" => self.get(LOCATION),
            "home" => Value::text(&self.shell.places.home),
            "profile" => Value::text("~/Documents/PowerShell/Microsoft.PowerShell_profile.ps1"),
            _ => match name.strip_prefix("env:") {
                Some(name) => Value::text(windows::environment(self.shell, name)),
                // `${C:\notes.txt}` is the content of that file.
                None if name.contains(":\\") => self.read(&Value::text(name)),
                None => Value::unknown(),
            },
        }
    }

    pub(super) fn set(&mut self, name: &str, value: Value) {
        if let Some(name) = name.strip_prefix("env:") {
            self.shell
                .export_variable(&name.to_uppercase(), &value.lines());
        } else if name.contains(":\\") {
            self.write("an assignment", &Value::text(name), &value, false);
        }
        if name != "null" && self.shell.spend(value.size()) {
            self.variables.insert(name.into(), value.into());
        }
    }

    fn snapshot(&mut self) -> Variables {
        let may_go_on = self.shell.spend(self.variables.len() * 8);
        if may_go_on {
            self.variables.clone()
        } else {
            Variables::new()
        }
    }

    /// Allows for the script having come by the branch that left `other`.
    fn merge(&mut self, other: &Variables) {
        if !self.shell.spend((self.variables.len() + other.len()) * 8) {
            return;
        }
        let differs = |name: &&Rc<str>| match (self.variables.get(*name), other.get(*name)) {
            (Some(ours), Some(theirs)) => !Rc::ptr_eq(ours, theirs),
            _ => true,
        };
        let names = self.variables.keys().chain(other.keys()).filter(differs);
        for name in names.cloned().collect::<std::collections::BTreeSet<_>>() {
            let side = |variables: &Variables| {
                variables
                    .get(&name)
                    .cloned()
                    .unwrap_or_else(|| Value::unknown().into())
            };
            let merged = side(&self.variables).or(&side(other));
            self.shell.spend(merged.size());
            self.variables.insert(name, merged.into());
        }
    }

    /// Does `act` once in each folder that the script may be in.
    pub(super) fn in_each_location(&mut self, mut act: impl FnMut(&mut Self)) {
        for location in self.get(LOCATION).texts() {
            self.shell.change_directory(location);
            act(self);
        }
    }
}
