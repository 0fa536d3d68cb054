//! Cmdlets that list, read, write and delete files.

use super::arguments::{Arguments, Given};
use super::value::{Item, Value};
use super::{LOCATION, PowerShell};
use crate::danger;
use crate::paths::{Filter, anchored, file_name};
use crate::programs::windows;
use crate::text::{SECRET, UNKNOWN, listed};

/// The folders that `Push-Location` has left.
const FOLDER_STACK: &str = "\0folders";

const FILTERS: &str = "filter include exclude";

impl PowerShell<'_> {
    pub(super) fn file_cmdlet(
        &mut self,
        name: &str,
        given: &[Given],
        input: &Value,
    ) -> Option<Value> {
        let bind = |positional, others| Arguments::bind(given, positional, others);
        let paths = || bind("path", FILTERS).get_or("path", input);
        match name {
            "get-childitem" => return Some(self.list(&bind("path filter", FILTERS), input)),
            "get-item" | "resolve-path" | "convert-path" => return Some(self.items(&paths())),
            "get-content" | "import-csv" | "import-clixml" | "format-hex" => {
                let arguments = bind("path", FILTERS);
                return Some(self.read(&with_rest(&arguments, input)));
            }
            "select-string" => {
                let files = input
                    .0
                    .iter()
                    .filter(|item| matches!(item, Item::File(_)))
                    .cloned();
                let paths = bind("pattern path", "context include exclude")
                    .get_or("path", &Value(files.collect()));
                return Some(Value::derived([&self.read(&paths), input]));
            }
            "join-path" => {
                let arguments = bind("path childpath", "additionalchildpath");
                let parts = [
                    arguments.get("childpath"),
                    arguments.get("additionalchildpath"),
                ];
                return Some(self.join_path(
                    &arguments.get_or("path", input),
                    &[&parts, &*arguments.rest].concat(),
                ));
            }
            "split-path" if bind("path", "").has("leaf") => {
                return Some(self.property(&paths(), "name"));
            }
            "split-path" => return Some(self.property(&paths(), "parent")),
            "get-location" => return Some(self.get(LOCATION)),
            "new-temporaryfile" => return Some(Value::text(self.temporary_file())),
            "set-location" | "push-location" | "pop-location" => {
                self.change_location(name, &bind("path", "stackname"), input)
            }
            "remove-item" => self.remove(&bind("path", FILTERS), input),
            "clear-content" => self.write("Clear-Content", &paths(), &Value::default(), false),
            "set-content" | "add-content" | "set-item" => {
                let arguments = bind("path value", FILTERS);
                let content = arguments.get_or("value", input);
                self.write(
                    name,
                    &arguments.get_or("path", input),
                    &content,
                    name == "add-content",
                );
            }
            "out-file" | "tee-object" | "export-csv" | "export-clixml" => {
                let arguments = bind("filepath", "path inputobject variable");
                let content = arguments.get_or("inputobject", input);
                let paths = arguments.get_or("filepath", &arguments.get("path"));
                self.write(name, &paths, &content, arguments.has("append"));
                return Some(content);
            }
            "new-item" => {
                return Some(self.create(&bind("path", "name itemtype type value target"), input));
            }
            "copy-item" | "move-item" | "rename-item" => self.transfer(
                name,
                &bind("path destination", "newname filter include exclude"),
                input,
            ),
            "expand-archive" => {
                for folder in self.paths(&bind("path destinationpath", "").get("destinationpath")) {
                    self.posix(&["tar", "-xf", UNKNOWN, "-C", &folder]);
                }
            }
            "compress-archive" => {
                let arguments = bind("path destinationpath", "compressionlevel");
                let sources = self.paths(&arguments.get_or("path", input));
                let content: Value = sources
                    .iter()
                    .map(|path| self.shell.read(path, true))
                    .collect();
                self.write(
                    name,
                    &arguments.get("destinationpath"),
                    &Value::derived([&content]),
                    false,
                );
            }
            _ => return None,
        }
        Some(Value::default())
    }

    /// The paths among `value` that are in the file system.
    fn paths(&mut self, value: &Value) -> Vec<String> {
        let texts = value
            .texts()
            .into_iter()
            .filter(|text| !text.is_empty() && provider(text).is_none());
        texts.map(|text| windows::path(self.shell, text)).collect()
    }

    pub(super) fn items(&mut self, value: &Value) -> Value {
        if value.texts().iter().any(|text| provider(text).is_some()) {
            return self.read(value);
        }
        let paths = self.paths(value);
        Value(
            paths
                .iter()
                .map(|path| Item::File(anchored(&self.shell.resolve(path))))
                .collect(),
        )
    }

    pub(super) fn join_path(&mut self, first: &Value, parts: &[Value]) -> Value {
        let either = |value: &Value, start| {
            Value::one_of(
                value
                    .texts()
                    .iter()
                    .map(|text| vec![format!("{start}{text}")])
                    .collect(),
            )
        };
        let parts = parts.iter().filter(|part| !part.0.is_empty());
        parts.fold(either(first, ""), |path, part| {
            self.concat(&path, &either(part, "/"))
        })
    }

    pub(super) fn temporary_file(&mut self) -> String {
        format!("{}/tmp{UNKNOWN}", windows::environment(self.shell, "temp"))
    }

    /// Globs for what `Get-ChildItem` would list.
    fn list(&mut self, arguments: &Arguments, input: &Value) -> Value {
        let folders = self.items(&arguments.get_or("path", input).or_if_empty("."));
        let is_deep = arguments.has("recurse") || arguments.has("depth") || arguments.has("s");
        let names = arguments.get_or("filter", &arguments.get("include"));
        self.matches(&folders, &names, is_deep)
    }

    /// Globs for the files called `names`, or else all files, in or below `folders`.
    pub(super) fn matches(&mut self, folders: &Value, names: &Value, is_deep: bool) -> Value {
        if !self.shell.spend(folders.size() * names.texts().len()) {
            return Value::default();
        }
        let mut files = Vec::new();
        for item in &folders.0 {
            let Item::File(path) = item else {
                files.push(item.clone());
                continue;
            };
            let (folder, own) = match path.rsplit_once('/') {
                Some((folder, last))
                    if last.contains('*') || crate::paths::zones::is_file_name(last) =>
                {
                    (folder, last)
                }
                _ => (&**path, "*"),
            };
            let between = if is_deep { "/**/" } else { "/" };
            let names = Some(names.texts())
                .filter(|names| !names.is_empty())
                .unwrap_or(vec![own]);
            files.extend(
                names
                    .iter()
                    .map(|name| Item::File(format!("{folder}{between}{name}"))),
            );
        }
        Value(files)
    }

    pub(super) fn read(&mut self, value: &Value) -> Value {
        let mut content = Vec::new();
        for text in value.texts() {
            content.push(match provider(text) {
                Some((drive, "" | "*")) if drive == "env" => SECRET.to_owned(),
                Some((drive, name)) if drive == "env" => windows::environment(self.shell, name),
                // The name is kept, so that a key which is piped to `Remove-Item` stays a key.
                Some((drive, _)) => format!("{drive}:{UNKNOWN}"),
                None => {
                    let path = windows::path(self.shell, text);
                    match path.split_once("/**/") {
                        Some((folder, names)) => {
                            let mut filter = Filter::default();
                            filter.glob(names);
                            self.shell.search(folder, &filter)
                        }
                        None => self.shell.read(&path, false),
                    }
                }
            });
        }
        content.into_iter().collect()
    }

    pub(super) fn write(&mut self, command: &str, targets: &Value, content: &Value, append: bool) {
        for (drive, name) in targets.texts().into_iter().filter_map(provider) {
            if drive == "env" {
                self.set(&format!("env:{}", name.to_lowercase()), content.clone());
            }
        }
        let content: String = content
            .texts()
            .iter()
            .flat_map(|text| [text, "\n"])
            .collect();
        for path in self.paths(targets) {
            self.shell.write(command, &path, &content, append);
        }
    }

    pub(super) fn delete(&mut self, command: &str, targets: &Value, recursive: bool) {
        for (drive, name) in targets.texts().into_iter().filter_map(provider) {
            match &*drive {
                "env" => self.set(&format!("env:{}", name.to_lowercase()), Value::default()),
                "cert" => self.shell.report(danger::DELETE_CREDENTIALS, command),
                _ if listed("hk* registry", &drive) => {
                    self.shell.report(danger::SYSTEM_CONFIG, command)
                }
                _ => {}
            }
        }
        for path in self.paths(targets) {
            self.shell.delete(command, &path, recursive);
            // After a `Set-Location` that failed, this would empty the folder that the script started in.
            if self.is_adrift && matches!(path.trim_start_matches("./"), "*" | "*.*") {
                self.shell.delete(command, &anchored("*"), recursive);
            }
        }
    }

    fn remove(&mut self, arguments: &Arguments, input: &Value) {
        let mut targets = with_rest(arguments, input);
        // Outside Windows, `rm` is the POSIX program.
        let recursive = arguments.has("recurse")
            || arguments.has("rf")
            || (arguments.has("fr") && !arguments.has("force"))
            || targets
                .texts()
                .iter()
                .any(|word| listed("--recursive /s", word));
        targets
            .0
            .retain(|item| !matches!(item, Item::Text(word) if listed("--* /s /q", word)));
        let names = arguments.get_or("filter", &arguments.get("include"));
        if !names.0.is_empty() {
            let folders = self.items(&targets);
            targets = self.matches(&folders, &names, recursive);
        }
        self.delete(
            if recursive {
                "Remove-Item -Recurse"
            } else {
                "Remove-Item"
            },
            &targets,
            recursive,
        );
    }

    fn create(&mut self, arguments: &Arguments, input: &Value) -> Value {
        let paths = self.join_path(
            &arguments.get_or("path", &Value::text(".")),
            &[arguments.get("name")],
        );
        let kind = arguments
            .get_or("itemtype", &arguments.get("type"))
            .lines()
            .to_lowercase();
        let content = arguments.get_or("value", &arguments.get_or("target", input));
        if listed("sym* junction hard*", &kind) {
            for (link, target) in self.paths(&paths).iter().zip(self.paths(&content)) {
                self.posix(&["ln", "-s", "--", &target, link]);
            }
        } else {
            // Without `-Force`, a file that exists is left as it is.
            self.write(
                "New-Item",
                &paths,
                &content,
                !arguments.has("force") || kind.starts_with('d'),
            );
        }
        self.items(&paths)
    }

    fn transfer(&mut self, name: &str, arguments: &Arguments, input: &Value) {
        // With the sources on the pipeline, a lone word is the destination.
        let (sources, unnamed) = match arguments.get("path") {
            path if input.0.is_empty() => (path, Value::text(".")),
            _ => (input.clone(), arguments.get_or("path", &Value::text("."))),
        };
        let mut targets = arguments.get_or("destination", &arguments.get_or("newname", &unnamed));
        if name == "rename-item" {
            let folders = self.property(&sources, "parent");
            targets = self.join_path(
                &folders,
                &[targets.map(|target| file_name(&target.replace('\\', "/")).to_owned())],
            );
        }
        let program: &[&str] = match name {
            "copy-item" if arguments.has("recurse") => &["cp", "-r"],
            "copy-item" => &["cp"],
            _ => &["mv"],
        };
        self.copy(program, &sources, &targets);
    }

    /// Has `cp` or `mv` take `sources` to each of `targets`.
    pub(super) fn copy(&mut self, program: &[&str], sources: &Value, targets: &Value) {
        let sources = self.paths(sources);
        let sources: Vec<&str> = sources.iter().map(String::as_str).collect();
        for target in self.paths(targets) {
            self.posix(&[program, &["--"], &sources, &[&target]].concat());
        }
    }

    fn change_location(&mut self, name: &str, arguments: &Arguments, input: &Value) {
        let mut stack = self
            .variables
            .get(FOLDER_STACK)
            .map(|stack| Value::clone(stack))
            .unwrap_or_default();
        let here = anchored(&self.shell.resolve("."));
        let folders = match name {
            "pop-location" => stack.0.pop().map_or_else(Value::unknown, Value::from),
            "push-location" => {
                stack.0.push(Item::Text(here));
                arguments.get_or("path", &Value::text("."))
            }
            _ => arguments.get_or("path", input).or_if_empty("~"),
        };
        let folders = folders.map(|folder| {
            if folder == "-" || provider(folder).is_some() {
                UNKNOWN
            } else {
                folder
            }
            .to_owned()
        });
        let paths = self.paths(&folders);
        let resolve = |path: &String| vec![anchored(&self.shell.resolve(path))];
        let location = Value::one_of(paths.iter().map(resolve).collect());
        let stops = |action: Value| action.lines().eq_ignore_ascii_case("stop");
        self.is_adrift |=
            !stops(self.get("erroractionpreference")) && !stops(arguments.get("erroraction"));
        self.set(FOLDER_STACK, stack);
        self.set(
            LOCATION,
            if location.0.is_empty() {
                Value::unknown()
            } else {
                location
            },
        );
    }
}

/// The `-Path`, and any further words, which `rm` and `cat` take outside Windows.
fn with_rest(arguments: &Arguments, input: &Value) -> Value {
    let rest = arguments.rest.iter().flat_map(|value| value.0.clone());
    Value(
        arguments
            .get_or("path", input)
            .0
            .into_iter()
            .chain(rest)
            .collect(),
    )
}

/// The drive, in lower case, and the rest of a path that is not a file's, such as `Env:\PATH`.
fn provider(path: &str) -> Option<(String, &str)> {
    let (drive, rest) = path.split_once(':')?;
    let drive = drive.rsplit('\\').next().unwrap_or(drive).to_lowercase();
    listed(
        "env variable function alias cert hklm hkcu hkcr registry wsman",
        &drive,
    )
    .then(|| (drive, rest.trim_start_matches(['\\', '/'])))
}
