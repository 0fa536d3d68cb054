//! Methods of .NET and COM objects. An object's class is rarely known, so most go by name alone.

use super::PowerShell;
use super::arguments::Given;
use super::value::{Block, Item, Value};
use crate::danger;
use crate::programs::windows;
use crate::text::{DOWNLOADED, PROCESSES, SECRET, UNKNOWN, listed};

impl PowerShell<'_> {
    /// Calls a method, whose name is in lower case. A class is the text `[io.file]`.
    pub(super) fn method(&mut self, object: &Value, name: &str, arguments: &[Value]) -> Value {
        let class = match &*object.0 {
            [Item::Text(text)] => text
                .strip_prefix('[')
                .and_then(|text| text.strip_suffix(']')),
            _ => None,
        };
        let known = match class {
            Some(class) => {
                self.static_method(class.rsplit('.').next().unwrap_or(class), name, arguments)
            }
            None => self.instance_method(object, name, arguments),
        };
        known.unwrap_or_else(|| Value::derived(arguments.iter().chain([object])))
    }

    fn static_method(&mut self, class: &str, name: &str, arguments: &[Value]) -> Option<Value> {
        let nothing = Value::default();
        let argument = |at: usize| arguments.get(at).unwrap_or(&nothing);
        let (first, second) = (argument(0), argument(1));
        match (class, name) {
            ("file", "delete") | ("filesystem", "deletefile") => {
                self.delete("File.Delete", first, false)
            }
            ("directory", "delete") | ("filesystem", "deletedirectory") => {
                self.delete("Directory.Delete", first, !second.is_false())
            }
            ("file" | "directory", "move") => self.copy(&["mv"], first, second),
            ("file", "copy" | "replace") => self.copy(&["cp"], first, second),
            ("file", _) if listed("write* append* create* open openwrite", name) => {
                self.write("File.Write", first, second, !name.starts_with(['w', 'c']));
            }
            ("streamwriter" | "filestream", "new") => {
                self.write("File.Write", first, &Value::unknown(), true)
            }
            ("file", _) if listed("read* open*", name) => return Some(self.read(first)),
            ("streamreader", "new") => return Some(Value::derived([&self.read(first), first])),
            ("fileinfo" | "directoryinfo", "new") | ("path", "getfullpath") => {
                return Some(self.items(first));
            }
            ("directory", _) if listed("getfiles getdirectories enumerate*", name) => {
                let folders = self.items(first);
                return Some(self.matches(&folders, second, arguments.len() > 2));
            }
            ("path", "combine" | "join") => {
                return Some(self.join_path(first, arguments.get(1..)?));
            }
            ("path", "gettemppath") => {
                return Some(Value::text(windows::environment(self.shell, "temp") + "/"));
            }
            ("path", "gettempfilename") => return Some(Value::text(self.temporary_file())),
            // The fixed start shows that this is one new name, and not any folder.
            ("guid", "newguid") | ("path", "getrandomfilename") => {
                return Some(Value::text(format!("0{UNKNOWN}")));
            }
            ("environment", "getfolderpath") => {
                return Some(Value::text(
                    self.special_folder(&first.lines().to_lowercase()),
                ));
            }
            ("environment", "getenvironmentvariable") => {
                return Some(self.get(&format!("env:{}", first.lines().to_lowercase())));
            }
            ("environment", "getenvironmentvariables") => return Some(Value::text(SECRET)),
            ("environment", "setenvironmentvariable") => self.set(
                &format!("env:{}", first.lines().to_lowercase()),
                second.clone(),
            ),
            ("process", "start") => self.launch(first, second),
            ("process", "getprocessesbyname") => {
                return Some(first.map(|name| format!("{PROCESSES}{name}")));
            }
            ("convert", "frombase64string") => return Some(first.map(decode)),
            ("scriptblock", "create") => {
                self.eval_each("ScriptBlock.Create", first);
                // It has been judged, so running it does nothing more.
                return Some(Value::text(":"));
            }
            _ => return None,
        }
        Some(Value::default())
    }

    fn instance_method(
        &mut self,
        object: &Value,
        name: &str,
        arguments: &[Value],
    ) -> Option<Value> {
        let nothing = Value::default();
        let argument = |at: usize| arguments.get(at).unwrap_or(&nothing);
        let (first, second) = (argument(0), argument(1));
        let given = || {
            arguments
                .iter()
                .cloned()
                .map(Given::Value)
                .collect::<Vec<_>>()
        };
        match name.trim_end_matches("async").trim_end_matches("task") {
            "foreach" => return self.run_blocks(&given(), object),
            "where" => {
                self.run_blocks(&given(), object);
                return Some(self.selection(&given(), object));
            }
            "invoke" if let [Item::Block(Block(script))] = &*object.0 => {
                return Some(self.call(script, Some(&given()), &nothing));
            }
            "invokescript" | "addscript" | "newscriptblock" => {
                return Some(self.eval_each("InvokeScript", first));
            }
            "tostring" | "trim" | "getresult" | "getawaiter" if arguments.is_empty() => {
                return Some(object.clone());
            }
            "getstring"
                if !object.lines().contains(DOWNLOADED) && !first.lines().contains("://") =>
            {
                return Some(first.clone());
            }
            "kill" | "terminate" => self.remove_objects("Process.Kill", object),
            // Many classes have a `Delete`. That of a file takes nothing, and that of a folder a flag.
            "delete" => {
                self.remove_objects("Delete", object);
                let recursive = listed("True 1", &first.lines());
                if recursive || first.is_false() {
                    self.delete("FileSystemInfo.Delete", object, recursive);
                }
            }
            "deletefolder" | "deletefile" => {
                self.delete("FileSystemObject.Delete", first, name == "deletefolder")
            }
            "moveto" => self.copy(&["mv"], object, first),
            "copyto" if matches!(*object.0, [Item::File(_)]) => self.copy(&["cp"], object, first),
            "downloadfile" => self.write("DownloadFile", second, &Value::text(DOWNLOADED), false),
            call if listed("download* upload* getstring getbytearray post", call) => {
                let file = arguments
                    .last()
                    .filter(|_| call == "uploadfile")
                    .map(|path| self.read(path));
                if Value::derived(arguments.iter().chain(&file))
                    .lines()
                    .contains(SECRET)
                {
                    self.shell.report(danger::SEND_CREDENTIALS, "WebClient");
                }
                return Some(Value::text(DOWNLOADED));
            }
            _ => return None,
        }
        Some(Value::unknown())
    }
}

/// The text in some base64, whether it was UTF-8 or the ASCII range of UTF-16.
fn decode(encoded: &str) -> String {
    match crate::programs::decode_base64(encoded) {
        Some(bytes) => String::from_utf8_lossy(&bytes).replace('\0', ""),
        None => crate::text::derived_from([encoded]),
    }
}
