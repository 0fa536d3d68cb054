//! Cmdlets that run code, use the network, or stop processes.

use super::PowerShell;
use super::arguments::{Arguments, Given};
use super::value::{Item, Value};
use crate::danger;
use crate::programs::windows;
use crate::text::{DOWNLOADED, PROCESSES, UNKNOWN, derived_from, listed};

/// Stands for the volumes' shadow copies.
const SNAPSHOTS: &str = "\u{FFFD}snapshots";

/// Cmdlets that change no file, so that their arguments need no judging.
const HARMLESS: &str = "get-* test-* write-* measure-* compare-* group-* convertto-* convertfrom-* format-table format-list
    format-wide out-null out-host out-default out-gridview start-sleep read-host clear-host add-member join-string :";

impl PowerShell<'_> {
    /// Judges a cmdlet and returns its output, or `None` if it is not known here.
    pub(super) fn cmdlet(&mut self, name: &str, given: &[Given], input: &Value) -> Option<Value> {
        if let Some(output) = self.pipeline_cmdlet(name, given, input) {
            return Some(output);
        }
        let is_cmdlet = name == ":" || (name.contains('-') && !name.contains(['.', '/', '\\']));
        if !is_cmdlet {
            return None;
        }
        let previews = listed(
            "remove-* clear-* stop-* restart-* set-* move-* copy-* rename-* format-*",
            name,
        ) && Arguments::bind(given, "", "").only_previews();
        let output = if previews {
            Value::default()
        } else {
            self.file_cmdlet(name, given, input)
                .or_else(|| self.other_cmdlet(name, given, input))?
        };
        self.run_blocks(given, input);
        Some(output)
    }

    fn other_cmdlet(&mut self, name: &str, given: &[Given], input: &Value) -> Option<Value> {
        let bind = |positional, others| Arguments::bind(given, positional, others);
        let words = Given::words(given);
        Some(match name {
            "invoke-expression" => {
                let code = bind("command", "").get_or("command", input);
                self.eval_each("Invoke-Expression", &code)
            }
            "invoke-webrequest" | "invoke-restmethod" => {
                let valued = "method body headers outfile infile form contenttype useragent timeoutsec token websession";
                self.request(&bind("uri", valued), input)
            }
            "start-bitstransfer" => {
                let target = bind("source destination", "").get("destination");
                self.write(
                    "Start-BitsTransfer",
                    &target,
                    &Value::text(DOWNLOADED),
                    false,
                );
                Value::unknown()
            }
            "start-process" | "invoke-item" => {
                let valued = "args path verb workingdirectory windowstyle redirectstandardoutput redirectstandarderror redirectstandardinput";
                self.start_process(&bind("filepath argumentlist", valued))
            }
            "new-object" => {
                let arguments = bind("typename argumentlist", "comobject");
                let class = arguments.get("typename").lines().to_lowercase();
                self.method(
                    &Value::text(format!("[{}]", class.trim_start_matches("system."))),
                    "new",
                    &[arguments.get("argumentlist")],
                )
            }
            "new-guid" => self.method(&Value::text("[guid]"), "newguid", &[]),
            "get-command" => bind("name", "commandtype module")
                .get("name")
                .map(|name| name.replace('*', UNKNOWN)),
            "set-alias" => {
                let arguments = bind("name value", "scope option");
                self.aliases.insert(
                    arguments.get("name").lines().to_lowercase(),
                    arguments.get("value").lines(),
                );
                Value::default()
            }
            "set-variable" => {
                let arguments = bind("name value", "scope option");
                self.set(
                    &arguments.get("name").lines().to_lowercase(),
                    arguments.get_or("value", input),
                );
                Value::default()
            }
            "get-process" => match bind("name", "id pid") {
                arguments if arguments.has("id") || arguments.has("pid") => Value::unknown(),
                arguments => Value::text(format!(
                    "{PROCESSES}{}",
                    arguments.get("name").texts().join(" ")
                )),
            },
            "get-ciminstance" => match words.lines().to_lowercase() {
                query if query.contains("win32_process") && !query.contains("processid") => {
                    Value::text(PROCESSES)
                }
                query if query.contains("win32_shadowcopy") => Value::text(SNAPSHOTS),
                _ => Value::unknown(),
            },
            "stop-process" => {
                let arguments = bind("id", "name processname inputobject");
                let names = arguments.get_or("name", &arguments.get("processname"));
                let by_name = names.map(|name| format!("{PROCESSES}{name}"));
                for targets in [&by_name, &words, input] {
                    self.remove_objects("Stop-Process", targets);
                }
                Value::default()
            }
            "remove-ciminstance" | "invoke-cimmethod"
                if name.starts_with("remove")
                    || words.lines().to_lowercase().contains("terminate") =>
            {
                self.remove_objects(name, input);
                Value::default()
            }
            _ if listed(HARMLESS, name) => Value::derived([&words, input]),
            _ => return None,
        })
    }

    /// Runs each script that `code` may be.
    pub(super) fn eval_each(&mut self, runner: &str, code: &Value) -> Value {
        let run = |lines: Vec<String>| {
            self.nested(|this| this.eval(runner, &lines.join("\n"), &[]))
                .0
        };
        Value(code.spellings().into_iter().flat_map(run).collect())
    }

    /// Judges the end of whichever processes or snapshots are among `targets`.
    pub(super) fn remove_objects(&mut self, command: &str, targets: &Value) {
        for target in targets.texts() {
            if let Some((_, names)) = target.rsplit_once(PROCESSES) {
                names
                    .split(' ')
                    .for_each(|name| windows::kill_by_name(self.shell, command, name));
            } else if target == SNAPSHOTS {
                self.shell.report(danger::BACKUP_DELETE, command);
            }
        }
    }

    /// A web request is judged as the `curl` command that makes the same one.
    fn request(&mut self, arguments: &Arguments, input: &Value) -> Value {
        let sent = Value::derived([&arguments.get_or("body", input), &arguments.get("form")]);
        let mut words = vec!["curl".to_owned(), "--data-raw".to_owned(), sent.lines()];
        for (option, name) in [("-X", "method"), ("-o", "outfile"), ("-T", "infile")] {
            for value in arguments.get(name).texts() {
                words.extend([option.to_owned(), windows::path(self.shell, value)]);
            }
        }
        if let [Item::Table(headers)] = &*arguments.get("headers").0 {
            for (name, texts) in headers {
                let value = derived_from(texts.iter().map(String::as_str));
                words.extend(["-H".to_owned(), format!("{name}: {value}")]);
            }
        }
        words.extend(arguments.get("uri").owned_texts());
        self.posix(&words.iter().map(String::as_str).collect::<Vec<_>>())
    }

    fn start_process(&mut self, arguments: &Arguments) -> Value {
        for stream in ["redirectstandardoutput", "redirectstandarderror"] {
            self.write(
                "Start-Process",
                &arguments.get(stream),
                &Value::unknown(),
                false,
            );
        }
        for folder in arguments.get("workingdirectory").texts() {
            let folder = windows::path(self.shell, folder);
            self.shell.change_directory(&folder);
        }
        let programs = arguments.get_or("filepath", &arguments.get("path"));
        self.launch(
            &programs,
            &arguments.get_or("argumentlist", &arguments.get("args")),
        );
        Value::unknown()
    }

    /// Starts a program whose arguments are joined into one line, which it splits again.
    pub(super) fn launch(&mut self, programs: &Value, arguments: &Value) {
        let split = |words: Vec<String>| windows::split_arguments(&words.join(" "));
        let words = Value::one_of(arguments.spellings().into_iter().map(split).collect());
        for program in programs
            .texts()
            .into_iter()
            .filter(|program| !program.contains("://"))
        {
            self.native(program, &words, "");
        }
    }
}
