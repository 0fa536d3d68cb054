//! The commands that change the shell itself.

use super::Shell;
use super::variables::{CWD, FOLDER_STACK, NEXT_ELEMENT};
use crate::options::Options;
use crate::programs::Call;
use crate::syntax::name_length;
use crate::text::{UNKNOWN, derived_from, is_known};

impl Shell {
    /// Runs `call` if it is a builtin, and returns its output.
    pub(crate) fn builtin(&mut self, call: &Call<'_>) -> Option<String> {
        let operands = || Options::parse(call.args, "").operands;
        match call.program {
            "eval" => {
                return Some(self.eval(
                    "eval",
                    call.args.join(" ").trim_start_matches("-- "),
                    call.stdin,
                ));
            }
            "source" | "." => {
                let code = self.script_file(operands().first()?, call.stdin);
                return Some(
                    code.map_or_else(|| UNKNOWN.to_owned(), |code| self.eval("source", &code, "")),
                );
            }
            "pwd" => return Some(self.variables.cwd() + "\n"),
            "pushd" => {
                let stack = [self.variables.cwd(), self.variables.get(FOLDER_STACK)];
                self.set_variable(FOLDER_STACK, &stack.join(NEXT_ELEMENT));
                self.change_directory(operands().first().unwrap_or(&UNKNOWN));
            }
            "cd" | "chdir" | "set-location" => match operands().first() {
                None => self.change_directory(&self.variables.get("HOME")),
                Some(&"-") => self.change_directory(&self.variables.get("OLDPWD")),
                Some(folder) => self.change_directory(folder),
            },
            "popd" => {
                let stack = self.variables.get(FOLDER_STACK);
                let (folder, rest) = stack.split_once(NEXT_ELEMENT).unwrap_or((UNKNOWN, UNKNOWN));
                self.set_variable(FOLDER_STACK, rest);
                self.change_directory(folder);
            }
            "trap" => {
                let trap = ((*operands().first()?).to_owned(), self.snapshot());
                self.traps.push(trap);
            }
            "alias" => {
                for (name, code) in call.args.iter().filter_map(|arg| arg.split_once('=')) {
                    self.define_alias(name, code);
                }
            }
            "export" | "local" | "declare" | "typeset" | "readonly"
                if !call.args.iter().any(|arg| arg == "-p") =>
            {
                for (name, value) in call.args.iter().filter_map(|arg| arg.split_once('=')) {
                    self.set_variable(name, value);
                }
                for name in operands().iter().filter(|_| call.program == "export") {
                    self.variables
                        .export(name.split('=').next().unwrap_or(name));
                }
            }
            "unset" => operands()
                .iter()
                .for_each(|name| self.set_variable(name, "")),
            "read" | "mapfile" | "readarray" | "getopts" => self.read_variables(call),
            "set" if !call.args.is_empty() => {
                let (options, rest) = Options::leading(call.args, "-o");
                self.variables.exits_on_error |=
                    options.has("-e") || options.value("-o") == Some("errexit");
                match rest.first() {
                    Some(first) if first.starts_with('+') => {
                        self.variables.exits_on_error &= !first.contains('e')
                    }
                    None if options.separator.is_none() => {}
                    _ => self.variables.set_list("@", rest),
                }
            }
            "shift" => {
                let all = self.variables.get("@");
                self.spend(all.len());
                let rest = all
                    .split_once(NEXT_ELEMENT)
                    .filter(|_| call.args.is_empty());
                self.variables
                    .set("@", rest.map_or(UNKNOWN, |(_, rest)| rest));
            }
            _ => return None,
        }
        Some(String::new())
    }

    /// Judges what an alias stands for, and makes later uses of its name run that.
    fn define_alias(&mut self, name: &str, code: &str) {
        let takes_arguments = !code.is_empty() && !code.contains(['#', ';', '&', '\n', '(']);
        if takes_arguments && !name.is_empty() && name_length(name) == name.len() {
            self.eval(
                "alias",
                &format!("function {name} {{ {code} \"$@\"\n}}"),
                "",
            );
        } else {
            self.eval_in_child("alias", code, &[], "");
        }
    }

    pub(crate) fn change_directory(&mut self, folder: &str) {
        let (old, new) = (self.variables.cwd(), self.resolve(&format!("{folder}/")));
        if !folder.is_empty() {
            self.variables.set("OLDPWD", &old);
            self.variables.set(CWD, &new);
            self.variables.unchecked_cd &= !folder.starts_with('/');
        }
    }

    fn read_variables(&mut self, call: &Call<'_>) {
        let options = Options::parse(call.args, "-a -d -n -N -p -u");
        let unknown = derived_from([call.stdin]);
        for name in options
            .operands
            .iter()
            .copied()
            .chain(options.values("-a"))
            .chain(["REPLY"])
        {
            self.set_variable(name, &unknown);
        }
        if let ("read", [name]) = (call.program, &*options.operands)
            && is_known(call.stdin)
        {
            self.variables
                .set_choices(name, call.stdin.lines().map(str::to_owned).collect());
        }
    }
}
