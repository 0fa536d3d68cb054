//! A host's settings file, edited in place: all but our own entries keeps its spelling.

use std::collections::HashSet;

use engine::Error;
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstRootNode};
use jsonc_parser::{ParseOptions, json};

use super::{Host, Moment};

/// How long an installed hook's host waits for it.
pub const HOST_TIMEOUT_SECONDS: u64 = 30;
/// For hosts with no fail-closed setting: the shell turns a crash or a missing program into a refusal.
const OR_REFUSE: &str = " || exit 2";
const BYTE_ORDER_MARK: &str = "\u{feff}";

/// The parsed file. `Display` gives its text.
pub struct Settings {
    host: Host,
    mark: &'static str,
    document: CstRootNode,
    top: CstObject,
}

/// One command that the host runs as a hook, ours or another's.
pub struct Handler {
    /// When it runs.
    pub moment: Moment,
    /// The program and its arguments.
    pub words: Vec<String>,
    /// Whether it runs `crux-jev hook` for this host.
    pub is_ours: bool,
    /// Whether the action is refused if the program cannot answer.
    pub fails_closed: bool,
    /// Whether no matcher keeps some tools from it.
    pub sees_all_tools: bool,
    node: CstObject,
    /// The `{matcher, hooks}` entry around it, for hosts that have one.
    group: Option<CstObject>,
}

impl Settings {
    /// Reads the file's text. An empty file holds no settings.
    ///
    /// # Errors
    /// The host could not read it either, or it is unclear which of two equal keys counts.
    pub fn parse(host: Host, text: &str) -> Result<Self, Error> {
        let (mark, text) = match text.strip_prefix(BYTE_ORDER_MARK) {
            Some(text) => (BYTE_ORDER_MARK, text),
            None => ("", text),
        };
        let options = ParseOptions {
            allow_comments: matches!(host, Host::Gemini | Host::Cursor),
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
        let document = CstRootNode::parse(text, &options).map_err(|error| {
            let (line, column) = (error.line_display(), error.column_display());
            malformed(format!("it is not JSON at line {line}, column {column}"))
        })?;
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
        let handler = self.handler(words)?;
        if self.host == Host::Cursor && self.top.get("version").is_none() {
            self.top.insert(0, "version", json!(1));
        }
        let hooks = self.top.object_value_or_create("hooks");
        let hooks = hooks.ok_or_else(|| malformed("`hooks` is not an object"))?;
        self.remove_handlers();
        for moment in Moment::ALL {
            let event = self.host.event(moment);
            let entries = hooks.array_value_or_create(event);
            let entries = entries.ok_or_else(|| malformed(format!("`{event}` is not a list")))?;
            let group = ("hooks".into(), CstInputValue::Array(vec![handler.clone()]));
            entries.append(match (self.host, moment) {
                (Host::Cursor, _) => handler.clone(),
                (_, Moment::Prompt) => CstInputValue::Object(vec![group]),
                _ => CstInputValue::Object(vec![("matcher".into(), "*".into()), group]),
            });
        }
        Ok(())
    }

    /// Removes our entries, and whatever held only them. Says whether there were any.
    pub fn uninstall(&self) -> bool {
        let emptied = self.remove_handlers();
        let Some(hooks) = self
            .top
            .object_value("hooks")
            .filter(|_| !emptied.is_empty())
        else {
            return false;
        };
        for event in emptied.into_iter().map(|moment| self.host.event(moment)) {
            if elements(hooks.array_value(event)).is_empty()
                && let Some(member) = hooks.get(event)
            {
                member.remove();
            }
        }
        // Cursor's file must have `hooks`.
        if hooks.properties().is_empty()
            && self.host != Host::Cursor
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
        for moment in Moment::ALL {
            let event = self.host.event(moment);
            let entries = hooks.as_ref().and_then(|hooks| hooks.array_value(event));
            for entry in objects(entries) {
                if self.host == Host::Cursor {
                    handlers.extend(self.read_handler(moment, entry, None));
                    continue;
                }
                for node in objects(entry.array_value("hooks")) {
                    handlers.extend(self.read_handler(moment, node, Some(entry.clone())));
                }
            }
        }
        handlers
    }

    /// The setting that turns all hooks off, if the file has it.
    pub fn disabled_by(&self) -> Option<&'static str> {
        match self.host {
            Host::Claude => flag(&self.top, "disableAllHooks")?.then_some("disableAllHooks"),
            Host::Gemini => {
                let enabled = flag(&self.top.object_value("hooksConfig")?, "enabled")?;
                (!enabled).then_some("hooksConfig.enabled")
            }
            Host::Codex | Host::Cursor => None,
        }
    }

    fn handler(&self, words: &[String]) -> Result<CstInputValue, Error> {
        // Gemini CLI expands variables in its settings before any shell sees the quotes.
        let expands = self.host == Host::Gemini && words.iter().any(|word| word.contains('$'));
        let command = shlex::try_join(words.iter().map(String::as_str));
        let command = command.ok().filter(|_| !expands).ok_or_else(|| {
            Error::invalid(
                "unquotable_path",
                "the host would misread a path in the command",
            )
            .with_fix("keep the program, the home and the policy in paths without `$`")
        })?;
        let guarded = format!("{command}{OR_REFUSE}");
        let seconds = || CstInputValue::Number(HOST_TIMEOUT_SECONDS.to_string());
        let milliseconds = CstInputValue::Number((HOST_TIMEOUT_SECONDS * 1000).to_string());
        Ok(match self.host {
            Host::Claude => {
                json!({"type": "command", "command": command, "timeout": (seconds()), "onFailure": "block"})
            }
            Host::Codex => json!({"type": "command", "command": guarded, "timeout": (seconds())}),
            Host::Cursor => json!({"command": command, "timeout": (seconds()), "failClosed": true}),
            Host::Gemini => {
                json!({"name": "crux-jev", "type": "command", "command": guarded, "timeout": milliseconds})
            }
        })
    }

    fn read_handler(
        &self,
        moment: Moment,
        node: CstObject,
        group: Option<CstObject>,
    ) -> Option<Handler> {
        let command = text(&node.get("command")?.value()?)?;
        let words: Vec<String> = match node.array_value("args") {
            Some(args) => {
                let args = args.elements().into_iter().filter_map(|arg| text(&arg));
                [command.clone()].into_iter().chain(args).collect()
            }
            None => shlex::split(command.strip_suffix(OR_REFUSE).unwrap_or(&command))?,
        };
        let is_ours = matches!(words.as_slice(), [program, hook, host, ..]
            if is_our_program(program) && hook == "hook" && host == self.host.name());
        let on_failure = node.get("onFailure").and_then(|it| text(&it.value()?));
        let matcher = group.as_ref().unwrap_or(&node).get("matcher");
        let matcher = matcher.and_then(|it| text(&it.value()?));
        Some(Handler {
            sees_all_tools: matches!(matcher.as_deref(), None | Some("" | "*" | ".*")),
            fails_closed: match self.host {
                Host::Claude => on_failure.as_deref() == Some("block"),
                Host::Cursor => flag(&node, "failClosed") == Some(true),
                Host::Codex | Host::Gemini => command.ends_with(OR_REFUSE),
            },
            moment,
            words,
            is_ours,
            node,
            group,
        })
    }

    /// Gives the moments that had one of ours.
    fn remove_handlers(&self) -> Vec<Moment> {
        let ours = self.handlers().into_iter().filter(|it| it.is_ours);
        ours.map(|handler| {
            match handler.group {
                Some(group) if elements(group.array_value("hooks")).len() == 1 => group.remove(),
                _ => handler.node.remove(),
            }
            handler.moment
        })
        .collect()
    }
}

impl std::fmt::Display for Settings {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}{}", self.mark, self.document)
    }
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

fn elements(array: Option<CstArray>) -> Vec<CstNode> {
    array.map(|array| array.elements()).unwrap_or_default()
}

fn objects(array: Option<CstArray>) -> impl Iterator<Item = CstObject> {
    elements(array)
        .into_iter()
        .filter_map(|element| element.as_object())
}

fn text(node: &CstNode) -> Option<String> {
    node.as_string_lit()?.decoded_value().ok()
}

fn flag(object: &CstObject, name: &str) -> Option<bool> {
    Some(object.get(name)?.value()?.as_boolean_lit()?.value())
}

fn malformed(cause: impl ToString) -> Error {
    Error::invalid("bad_settings", cause).with_fix("correct the file; it was not changed")
}
