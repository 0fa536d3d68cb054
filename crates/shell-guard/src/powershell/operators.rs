//! Operators and properties, as far as they build paths and commands.

use super::PowerShell;
use super::syntax::{Node, Step};
use super::value::{Item, Value};
use crate::paths::file_name;
use crate::programs::windows;
use crate::text::{UNKNOWN, is_known, listed};

/// Properties whose value stands for the object itself.
const IDENTITIES: &str = "fullname path pspath providerpath source definition content id processid";

impl PowerShell<'_> {
    pub(super) fn steps(&mut self, first: &Node, steps: &[Step]) -> Value {
        let mut value = self.value(first);
        let mut steps = steps.iter();
        while let Some(step) = steps.next().filter(|_| self.shell.spend(value.size())) {
            value = match step {
                Step::Property(name) => {
                    let name = self.value(name).lines().to_lowercase();
                    self.property(&value, &name)
                }
                Step::Index(key) => {
                    let key = self.value(key).lines().to_lowercase();
                    self.element(&value, &key)
                }
                Step::Method(name, arguments) => {
                    let name = self.value(name).lines().to_lowercase();
                    let takes_block = listed("foreach where", &name);
                    let argument = |node| {
                        if takes_block {
                            self.deferred(node)
                        } else {
                            self.value(node)
                        }
                    };
                    let arguments: Vec<Value> = arguments.iter().map(argument).collect();
                    let output = self.method_in_each_location(&value, &name, &arguments);
                    if let (Node::Variable(list), "add" | "addrange" | "append" | "insert") =
                        (first, &*name)
                    {
                        let added = arguments.into_iter().flat_map(|argument| argument.0);
                        self.set(list, Value(value.0.into_iter().chain(added).collect()));
                    }
                    output
                }
                Step::Operator(operator, None) => match &**operator {
                    "[void]" => Value::default(),
                    "-join" => Value::text(value.texts().concat()),
                    _ if operator == ","
                        || (operator.starts_with('[') && !operator.contains("char")) =>
                    {
                        value
                    }
                    _ => Value::derived([&value]),
                },
                Step::Operator(operator, Some(operand)) => {
                    let operand = self.value(operand);
                    self.operate(value, operator, &operand)
                }
            };
        }
        value
    }

    fn method_in_each_location(
        &mut self,
        object: &Value,
        name: &str,
        arguments: &[Value],
    ) -> Value {
        let mut output: Option<Value> = None;
        self.in_each_location(|this| {
            let value = this.method(object, name, arguments);
            output = Some(
                output
                    .take()
                    .map_or_else(|| value.clone(), |earlier| earlier.or(&value)),
            );
        });
        output.unwrap_or_default()
    }

    pub(super) fn operate(&mut self, left: Value, operator: &str, right: &Value) -> Value {
        match operator {
            "+" if left.0.len() == 1 && !matches!(*left.0, [Item::Table(_)]) => {
                self.concat(&left, right)
            }
            "+" => Value([left.0, right.0.clone()].concat()),
            "-join" | "-f" if !self.shell.spend(left.size() * right.size() / 3) => Value::default(),
            "-join" => Value::text(left.texts().join(&right.lines())),
            "-f" => left.map(|format| fill(format, &right.texts())),
            "?" => right.clone(),
            ":" | "??" => left.or(right),
            "-as" => left,
            _ => Value::derived([&left, right]),
        }
    }

    fn element(&mut self, value: &Value, key: &str) -> Value {
        match (&*value.0, key.parse::<usize>()) {
            ([Item::Table(_)], _) => self.property(value, key),
            // One text may be a string, whose elements are its characters.
            ([Item::Text(text)], _) if is_known(text) => Value::derived([value]),
            (items, Ok(at)) if let Some(item) = items.get(at) => item.clone().into(),
            _ => Value::one_of(
                value
                    .owned_texts()
                    .into_iter()
                    .map(|text| vec![text])
                    .collect(),
            ),
        }
    }

    pub(super) fn property(&mut self, object: &Value, name: &str) -> Value {
        match (&*object.0, name) {
            ([Item::Table(table)], _) if let Some(texts) = table.get(name) => {
                texts.iter().cloned().collect()
            }
            ([Item::Table(_)], _) => Value::derived([object]),
            _ if listed(IDENTITIES, name) => object.clone(),
            (_, "name") => object.map(|path| file_name(&path.replace('\\', "/")).to_owned()),
            (_, "parent" | "directory" | "directoryname") => {
                object.map(|path| format!("{path}/.."))
            }
            ([Item::Text(class)], "currentdirectory") if class == "[environment]" => {
                self.get("pwd")
            }
            ([Item::Text(class)], "userprofile") if class.starts_with('[') => Value::text(name),
            _ => Value::derived([object]),
        }
    }

    /// Where `[Environment]::GetFolderPath` says that a special folder is.
    pub(super) fn special_folder(&mut self, name: &str) -> String {
        let (variable, below) = match name {
            "userprofile" => (name, ""),
            "desktop" => ("userprofile", "/Desktop"),
            "mydocuments" | "personal" => ("userprofile", "/Documents"),
            "applicationdata" => ("appdata", ""),
            "localapplicationdata" => ("localappdata", ""),
            _ => return UNKNOWN.to_owned(),
        };
        windows::environment(self.shell, variable) + below
    }
}

/// Puts `values` in the place of `{0}`, `{1}` and so on.
fn fill(format: &str, values: &[&str]) -> String {
    let mut pieces = format.split('{');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (index, after) = piece.split_once('}').unwrap_or(("", piece));
        text += index
            .parse()
            .ok()
            .and_then(|at: usize| values.get(at))
            .unwrap_or(&UNKNOWN);
        text += after;
    }
    text
}
