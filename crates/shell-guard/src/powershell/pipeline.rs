//! Cmdlets that pass on, select or go through the objects on the pipeline.

use super::PowerShell;
use super::arguments::{Arguments, Given};
use super::syntax::{Node, Step};
use super::value::{Block, Item, Value};
use crate::text::{DOWNLOADED, PROCESSES, UNKNOWN, listed};

const COMPARISONS: &str = "eq ieq ceq like ilike clike in";

impl PowerShell<'_> {
    pub(super) fn pipeline_cmdlet(
        &mut self,
        name: &str,
        given: &[Given],
        input: &Value,
    ) -> Option<Value> {
        Some(match name {
            "foreach-object" | "invoke-command" | "start-job" | "start-threadjob" => {
                self.run_blocks(given, input).unwrap_or_else(|| {
                    // `ForEach-Object Name` reads a property, and `ForEach-Object Delete` calls a method.
                    let arguments = Arguments::bind(given, "membername", "");
                    let member = arguments.get("membername").lines().to_lowercase();
                    if member.contains(DOWNLOADED) {
                        self.eval_each(name, &arguments.get("membername"));
                    }
                    self.method(input, &member, &arguments.rest);
                    self.property(input, &member)
                })
            }
            "where-object" => {
                self.run_blocks(given, input);
                self.selection(given, input)
            }
            "select-object" | "sort-object" | "get-unique" | "out-string" => {
                self.run_blocks(given, input);
                match Arguments::bind(given, "", "expandproperty")
                    .get("expandproperty")
                    .texts()[..]
                {
                    [property] => self.property(input, &property.to_lowercase()),
                    _ => input.clone(),
                }
            }
            "write-output" => {
                self.run_blocks(given, input);
                Value([input.0.clone(), Given::words(given).0].concat())
            }
            _ => return None,
        })
    }

    /// What is left of `input` after a filter. Only a test of the name, extension or id narrows it.
    pub(super) fn selection(&mut self, given: &[Given], input: &Value) -> Value {
        let test = match given {
            [
                Given::Value(property),
                Given::Parameter(operator, None),
                Given::Value(wanted),
            ] if listed(COMPARISONS, &operator.to_lowercase()) => {
                Some((property.lines(), wanted.clone()))
            }
            [.., Given::Value(Value(items))] if let [Item::Block(Block(script))] = &**items => {
                required_test(&script.body)
                    .map(|(property, wanted)| (property.to_owned(), self.value(wanted)))
            }
            _ => None,
        };
        let Some((property, wanted)) =
            test.filter(|(_, wanted)| self.shell.spend(wanted.size() * input.size()))
        else {
            return input.clone();
        };
        let property = property.to_lowercase();
        let narrow = |item: &Item| match (item, &*property) {
            (Item::File(path), "name" | "extension")
                if let Some(folder) = path.strip_suffix("/*") =>
            {
                let stem = if property == "name" { "" } else { "*" };
                let file = |end: &str| Item::File(format!("{folder}/{stem}{end}"));
                wanted.texts().into_iter().map(file).collect()
            }
            (Item::Text(text), "id" | "processid") if text.contains(PROCESSES) => {
                vec![Item::Text(UNKNOWN.to_owned())]
            }
            _ => vec![item.clone()],
        };
        Value(input.0.iter().flat_map(narrow).collect())
    }
}

/// The property and the value in a filter such as `$_.Name -eq 'dist' -and …`.
fn required_test(filter: &Node) -> Option<(&str, &Node)> {
    let Node::Steps(first, steps) = filter else {
        return None;
    };
    let mut terms = vec![("-and", &**first)];
    for step in steps {
        match step {
            Step::Operator(operator, Some(operand)) if !listed("-or -xor ? ??", operator) => {
                terms.push((operator, operand))
            }
            _ => return None,
        }
    }
    terms.push(("-and", first));
    terms.windows(3).find_map(|run| match run {
        [
            ("-and", Node::Steps(object, members)),
            (operator, wanted),
            ("-and", _),
        ] if listed(COMPARISONS, operator.trim_start_matches('-'))
            && matches!(&**object, Node::Variable(name) if name == "_")
            && let [Step::Property(Node::Text(property))] = &**members =>
        {
            Some((property.as_str(), *wanted))
        }
        _ => None,
    })
}
