//! A host's settings file, edited in place: all but our own entries keeps its spelling.

use std::collections::HashSet;
use std::path::Path;

use canon_hash::Value;
use diagnostic::Error;
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstRootNode};
use jsonc_parser::{ParseOptions, json};

use super::{Host, Machine, Moment};

/// How long an installed hook's host waits for it.
pub const HOST_TIMEOUT_SECONDS: u64 = 30;
/// Turns a crash or a missing program into a refusal. Exit 2 alone, with nothing on stderr, is none.
pub(super) const OR_REFUSE: &str =
    " || { echo 'The crux-jev hook did not allow this.' >&2; exit 2; }";
const BYTE_ORDER_MARK: &str = "\u{feff}";

/// The parsed file. `Display` gives its text.
pub struct Settings {
    host: &'static Host,
    mark: &'static str,
    document: CstRootNode,
    top: CstObject,
}

/// One command that the host runs as a hook, ours or another's.
pub struct Handler {
    /// The host's name for its event.
    pub event: &'static str,
    /// When it runs.
    pub moment: Moment,
    /// The program and its arguments.
    pub words: Vec<String>,
    /// Whether it runs `crux-jev hook` for this host.
    pub is_ours: bool,
    pub(super) json: Value,
    pub(super) matcher: Value,
    /// The index of its group among the event's, and its own index in that group.
    pub(super) position: (usize, usize),
    /// What to remove with it: its group, if it is alone there.
    node: CstObject,
}

/// Our handlers in one settings file.
pub struct Installation<'a> {
    /// The host that reads the file.
    pub host: &'static Host,
    /// The file's absolute path.
    pub path: &'a Path,
    /// Whether the file is a project's, not the user's own.
    pub is_project: bool,
    /// Whether the file starts with a byte order mark.
    pub has_byte_order_mark: bool,
    /// The handlers that run `crux-jev hook`.
    pub handlers: &'a [Handler],
}

impl Settings {
    /// Reads the file's text. An empty file holds no settings.
    ///
    /// # Errors
    /// The host could not read it either, or it is unclear which of two equal keys counts.
    pub fn parse(host: &'static Host, text: &str) -> Result<Self, Error> {
        let (mark, text) = match text.strip_prefix(BYTE_ORDER_MARK) {
            Some(text) => (BYTE_ORDER_MARK, text),
            None => ("", text),
        };
        let document = parse(text, host.settings_allow_comments)?;
        let top = document
            .object_value_or_create()
            .ok_or_else(|| malformed("it is not a JSON object"))?;
        if repeats_key(&top.clone().into()) {
            return Err(malformed("an object in it repeats a key"));
        }
        Ok(Self {
            host,
            mark,
            document,
            top,
        })
    }

    /// Registers `words`, a program and its arguments, for every event, in place of ours if any.
    ///
    /// # Errors
    /// `hooks` has an unexpected shape, or the host would not pass on a word as it is.
    pub fn install(&self, words: &[String]) -> Result<(), Error> {
        let command = shlex::try_join(words.iter().map(String::as_str)).ok();
        let handler = command.and_then(|command| self.host.protocol.handler(&command));
        let handler = handler.ok_or_else(|| {
            let cause = "the host would misread a path in the command";
            Error::invalid("unquotable_path", cause)
                .with_fix("keep the program, the home and the policy in paths without `$`")
        })?;
        // The format without groups requires `version` and `hooks`.
        if !self.host.groups_handlers && self.top.get("version").is_none() {
            self.top.insert(0, "version", json!(1));
        }
        let hooks = self.top.object_value_or_create("hooks");
        let hooks = hooks.ok_or_else(|| malformed("`hooks` is not an object"))?;
        self.remove_handlers();
        for (event, moment) in self.host.events {
            let entries = hooks.array_value_or_create(event);
            let entries = entries.ok_or_else(|| malformed(format!("`{event}` is not a list")))?;
            let group = ("hooks".into(), CstInputValue::Array(vec![handler.clone()]));
            entries.append(match moment {
                _ if !self.host.groups_handlers => handler.clone(),
                Moment::Prompt => CstInputValue::Object(vec![group]),
                _ => CstInputValue::Object(vec![("matcher".into(), "*".into()), group]),
            });
        }
        Ok(())
    }

    /// Removes our entries, and whatever held only them. Says whether there were any.
    pub fn uninstall(&self) -> bool {
        let events = self.remove_handlers();
        let Some(hooks) = self
            .top
            .object_value("hooks")
            .filter(|_| !events.is_empty())
        else {
            return false;
        };
        for event in events {
            if objects(hooks.array_value(event)).is_empty()
                && let Some(member) = hooks.get(event)
            {
                member.remove();
            }
        }
        if hooks.properties().is_empty()
            && self.host.groups_handlers
            && let Some(member) = self.top.get("hooks")
        {
            member.remove();
        }
        true
    }

    /// Every command that runs before a tool, after it or on a prompt.
    pub fn handlers(&self) -> Vec<Handler> {
        let hooks = self.top.object_value("hooks");
        let mut handlers = Vec::new();
        for &(event, moment) in self.host.events {
            let groups = objects(hooks.as_ref().and_then(|hooks| hooks.array_value(event)));
            for (group_index, group) in groups.iter().enumerate() {
                let members = match self.host.groups_handlers {
                    true => objects(group.array_value("hooks")),
                    false => vec![group.clone()],
                };
                for (index, node) in members.iter().enumerate() {
                    let json = value(&node.clone().into());
                    let words = words(&json).unwrap_or_default();
                    handlers.push(Handler {
                        is_ours: matches!(words.as_slice(), [program, hook, host, ..]
                            if is_our_program(program) && hook == "hook" && host == self.host.name),
                        matcher: value(&group.clone().into())["matcher"].clone(),
                        position: (group_index, index),
                        node: if members.len() == 1 { group } else { node }.clone(),
                        event,
                        moment,
                        words,
                        json,
                    });
                }
            }
        }
        handlers
    }

    /// Gives the events that had one of ours.
    fn remove_handlers(&self) -> Vec<&'static str> {
        let ours = self.handlers().into_iter().filter(|it| it.is_ours);
        ours.map(|handler| {
            handler.node.remove();
            handler.event
        })
        .collect()
    }
}

impl std::fmt::Display for Settings {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}{}", self.mark, self.document)
    }
}

impl Installation<'_> {
    /// Checks that the host, started in the working directory, runs nothing without our answer.
    ///
    /// # Errors
    /// It would. The error names a fix, unless the fix is to install again.
    pub fn check(&self, machine: &dyn Machine) -> Result<(), Error> {
        for (event, moment) in self.host.events {
            let sees_all = |it: &Handler| {
                let matcher = it.matcher.as_str().unwrap_or_default();
                it.event == *event && ["", "*", ".*"].contains(&matcher) && it.json["if"].is_null()
            };
            if !self.handlers.iter().any(sees_all) {
                let when = match moment {
                    Moment::Before => "before a tool runs",
                    Moment::After => "about a tool's result",
                    Moment::Prompt => "about a prompt",
                };
                let cause = format!("crux-jev is not always asked {when} ({event})");
                return Err(Error::invalid("hook_broken", cause));
            }
        }
        let protocol = self.host.protocol;
        let fails_open = |it: &&Handler| {
            it.json["async"] == true || hides_failure(&it.json) || !protocol.fails_closed(&it.json)
        };
        if let Some(handler) = self.handlers.iter().find(fails_open) {
            let cause = format!("the {} hook does not fail closed", handler.event);
            return Err(Error::invalid("hook_broken", cause));
        }
        protocol.check(self, machine)
    }
}

/// The error for a hook that is installed, but that the host would not run or not obey.
pub(super) fn not_run(cause: impl ToString, fix: &str) -> Error {
    Error::invalid("hook_broken", cause).with_fix(fix)
}

pub(super) fn turned_off(setting: &str, file: &Path) -> Error {
    let cause = format!("`{setting}` in {} turns the hook off", file.display());
    not_run(cause, "remove that setting")
}

/// Whether the command goes on after a failure with anything but a refusal, as `|| true` does.
fn hides_failure(handler: &Value) -> bool {
    let words = handler["command"].as_str().and_then(shlex::split);
    let words = words.into_iter().flatten();
    let rest: Vec<_> = words.skip_while(|word| word != "||").collect();
    !(rest.is_empty() || rest == ["||", "exit", "2"] || shlex::split(OR_REFUSE) == Some(rest))
}

pub(super) fn ends_in_refusal(handler: &Value) -> bool {
    let command = handler["command"].as_str();
    command.is_some_and(|command| command.ends_with(OR_REFUSE))
}

/// [`HOST_TIMEOUT_SECONDS`] in the host's unit, of which a second has `units`.
pub(super) fn timeout(units: u64) -> CstInputValue {
    CstInputValue::Number((HOST_TIMEOUT_SECONDS * units).to_string())
}

/// A JSON file that may have comments. Null if there is none, or it does not parse.
pub(super) fn read_json(path: &Path, machine: &dyn Machine) -> Value {
    let document = machine.read(path).and_then(|text| parse(&text, true).ok());
    let top = document.and_then(|document| Some(value(&document.value()?)));
    top.unwrap_or_default()
}

fn parse(text: &str, allow_comments: bool) -> Result<CstRootNode, Error> {
    let options = ParseOptions {
        allow_comments,
        allow_loose_object_property_names: false,
        allow_trailing_commas: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        allow_hexadecimal_numbers: false,
        allow_unary_plus_numbers: false,
        allow_bare_decimal_point_numbers: false,
        allow_non_finite_numbers: false,
        allow_extended_string_escapes: false,
    };
    CstRootNode::parse(text, &options).map_err(|error| {
        let (line, column) = (error.line_display(), error.column_display());
        malformed(format!("it is not JSON at line {line}, column {column}"))
    })
}

fn value(node: &CstNode) -> Value {
    if let Some(object) = node.as_object() {
        let members = object.properties().into_iter();
        let members = members.filter_map(|it| Some((it.decoded_name()?, value(&it.value()?))));
        return Value::Object(members.collect());
    }
    match node.as_array() {
        Some(array) => Value::Array(array.elements().iter().map(value).collect()),
        None => canon_hash::parse(node.to_string().as_bytes()).unwrap_or_default(),
    }
}

/// A handler's program and arguments, up to a `||`.
fn words(handler: &Value) -> Option<Vec<String>> {
    let command = handler["command"].as_str()?;
    if let Some(args) = handler["args"].as_array() {
        let args = args.iter().filter_map(Value::as_str);
        return Some([command].into_iter().chain(args).map(Into::into).collect());
    }
    let words = shlex::split(command)?.into_iter();
    Some(words.take_while(|word| word != "||").collect())
}

/// Other tools have a `hook claude` command too, so the name matters.
fn is_our_program(path: &str) -> bool {
    let name = path.rsplit(['/', '\\']).next();
    name.is_some_and(|name| name.starts_with("crux-jev"))
}

fn repeats_key(node: &CstNode) -> bool {
    let members = node.as_object().map(|object| object.properties());
    let mut names = HashSet::new();
    let mut members = members.iter().flatten();
    members.any(|member| !names.insert(member.decoded_name()))
        || node.children().iter().any(repeats_key)
}

fn objects(array: Option<CstArray>) -> Vec<CstObject> {
    let elements = array.iter().flat_map(CstArray::elements);
    elements.filter_map(|it| it.as_object()).collect()
}

fn malformed(cause: impl ToString) -> Error {
    Error::invalid("bad_settings", cause).with_fix("correct the file; it was not changed")
}
