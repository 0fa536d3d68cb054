//! The paths that a file tool would touch, and the dangers that the shell would meet in doing so.

use std::borrow::Cow;

use canon_hash::Value;
use percent_encoding::percent_decode_str;
use shell_guard::{Access, Analysis, Context, Filter, Touch};

use super::NamedArgs;
use super::call::{Call, is_unnamed, items, plain};
use crate::behavior::text;
use crate::policy::is_among;

/// Arguments that surely say where a tool works.
const PATH_ARGS: &str = "filepath filepaths path paths notebookpath absolutepath dirpath file
    filename targetfile targetnotebook targetdirectory source destination";
/// Those that name one file.
const FILE_ARGS: &str = "path filepath file filename targetfile notebookpath absolutepath";
const PATH_ENDINGS: &str = "path file filename dir directory directorie folder";
/// Beginnings of names whose paths are only mentioned, and not touched.
const UNTOUCHED: &str = "exclude ignore workdir workingdir findings comments annotations todos";
/// Beginnings of names whose paths are written, whatever the tool does to its others.
const OUTPUTS: &str = "dest dst new output save";
const SOURCES: &str = "source src from";
const CONTENT_ARGS: &str = "content contents filetext filecontent newstring newstr newtext
    newsource codeedit edits diff patch";
/// Longer text in an unnamed argument is content.
const MAX_PATH_BYTES: usize = 4096;

// Words in a tool's name.
const FILES: &str = "file files fs filesystem notebook editor path";
const FOLDERS: &str = "dir dirs directory directories folder folders tree rmdir rmtree recursive";
/// Verbs that are about files even without such a word.
const FILE_VERBS: &str = "write edit replace append patch save overwrite rm unlink";

/// What a tool does to the paths that it is given, gravest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Act {
    Delete,
    Move,
    Write,
    /// It changes a part of a file.
    Edit,
    Copy,
    Search,
    Read,
    /// It sees names and sizes, and no contents.
    List,
    /// Its name does not say. It is taken to write where a path is protected.
    Unknown,
}

/// The words that tell each act. The first row that a tool's name meets counts.
const ACTS: [(&str, Act); 9] = [
    ("delete remove rm rmdir rmtree unlink trash", Act::Delete),
    ("move rename", Act::Move),
    ("write overwrite create save set put", Act::Write),
    (
        "edit editor replace update append insert patch diff modify",
        Act::Edit,
    ),
    ("copy", Act::Copy),
    ("grep search ripgrep many", Act::Search),
    ("read view cat show", Act::Read),
    ("list ls glob stat tree info exists", Act::List),
    ("get find", Act::Read),
];

/// Adds what the path arguments of a tool call would do.
pub(super) fn analyze(
    call: &Call<'_>,
    named: &NamedArgs,
    context: &Context<'_>,
    analysis: &mut Analysis,
) -> Result<(), &'static str> {
    let mut paths = paths(call)?;
    let others = named.paths.iter().flat_map(|path| call.at(path));
    let others = others.flat_map(items).filter_map(Value::as_str);
    paths.extend(others.map(|path| ("path".to_owned(), path.into())));
    let greps = call.tool.to_lowercase().contains("grep") || call.tool == "search_file_content";
    if greps && !paths.iter().any(|(name, _)| is_among(PATH_ARGS, name)) {
        // With no path, it searches the whole working folder.
        paths.push(("path".to_owned(), ".".into()));
    }
    if paths.is_empty() {
        return Ok(());
    }
    let (act, filter) = (act(call), filter(call));
    let is_file_tool = is_file_tool(call);
    let deletes_tree = call.says(FOLDERS) || call.get("recursive").is_some_and(|it| *it != false);
    for (name, path) in &paths {
        let (access, recursive) = match act {
            _ if starts_with(name, OUTPUTS) => (Access::Write, false),
            Act::List => continue,
            Act::Delete | Act::Move => (Access::Delete, is_file_tool || deletes_tree),
            Act::Copy if starts_with(name, SOURCES) => (Access::Read, true),
            Act::Search | Act::Read => (Access::Read, act == Act::Search),
            Act::Write | Act::Edit | Act::Copy | Act::Unknown => (Access::Write, false),
        };
        for path in readings(call, path) {
            let touch = Touch {
                recursive,
                filter: filter.clone(),
                ..Touch::file(&path, access, context)
            };
            // A protected path is kept from whatever a tool might do. A danger needs more proof.
            let mut certain = touch.clone();
            if access != Access::Read && (!is_file_tool || act == Act::Unknown) {
                (certain.access, certain.recursive) = (Access::Read, false);
            } else if access == Access::Delete {
                certain.recursive = act == Act::Delete && deletes_tree;
            }
            analysis.dangers.extend(match act {
                Act::Edit => certain.dangers_of_edit(context),
                _ => certain.dangers(context),
            });
            analysis.touches.push(touch);
        }
    }
    Ok(())
}

/// Whether the call puts text from its arguments into a file.
pub(super) fn writes_file(call: &Call<'_>) -> bool {
    let has_place = call.get(FILE_ARGS).is_some();
    match act(call) {
        Act::Write | Act::Edit if call.says(FILES) || call.says("object blob") => true,
        Act::Write | Act::Edit => has_place && (is_file_tool(call) || has_content(call)),
        Act::Unknown => call.says(FILES) && call.get("files data text body").is_some(),
        _ => false,
    }
}

fn has_content(call: &Call<'_>) -> bool {
    call.get(CONTENT_ARGS).is_some()
}

/// Whether the tool works on files, and not on some other thing with a path, such as a web page.
fn is_file_tool(call: &Call<'_>) -> bool {
    call.is_one_word()
        || call.is_about(FILES)
        || [FOLDERS, FILE_VERBS].iter().any(|words| call.says(words))
        || call.get("filepath filename").is_some()
}

fn act(call: &Call<'_>) -> Act {
    let first = |has: &dyn Fn(&str) -> bool| ACTS.iter().find(|it| has(it.0)).map(|it| it.1);
    let by_name = first(&|words| call.says(words));
    // A tool with many commands, such as Anthropic's editor, names the one to use in an argument.
    let verb = text(call.get("command operation action type")).unwrap_or_default();
    let by_verb = first(&|words| verb.split('_').any(|word| is_among(words, word)));
    let has_many = call.says("editor") || call.tool.ends_with("edit_tool");
    match (by_name, by_verb) {
        // Any other tool may ignore that argument, so there it cannot make a call milder.
        (Some(name), Some(verb)) if !has_many => name.min(verb),
        (_, Some(act)) | (Some(act), None) => act,
        _ if has_content(call) && (call.says(FILES) || call.get(FILE_ARGS).is_some()) => Act::Write,
        _ => Act::Unknown,
    }
}

/// The files that a search is limited to.
fn filter(call: &Call<'_>) -> Filter {
    let mut filter = Filter::default();
    if !call.says("grep search ripgrep") {
        return filter;
    }
    let texts = |names| {
        call.get(names)
            .into_iter()
            .flat_map(items)
            .filter_map(Value::as_str)
    };
    for globs in texts("glob globs include includepattern filepattern") {
        let is_separator = |it: char| it.is_whitespace() || (it == ',' && !globs.contains('{'));
        let globs = globs.split(is_separator).filter(|glob| !glob.is_empty());
        globs.for_each(|glob| filter.glob(glob));
    }
    texts("type filetype").for_each(|name| filter.file_type(name));
    filter
}

type Paths<'a> = Vec<(String, Cow<'a, str>)>;

/// Each path in the arguments, or one object down, with the name of its argument.
fn paths<'a>(call: &'a Call<'_>) -> Result<Paths<'a>, &'static str> {
    let mut paths = Vec::new();
    // Any tool may have an `input`, while `_arg0` stands for a name that is not known.
    let input_is_path = is_file_tool(call) && act(call) != Act::Unknown;
    let mut add = |name: &str, value: &'a Value| {
        let text = value.as_str().filter(|_| name != "input" || input_is_path);
        let found = text.and_then(|text| path(call, name, text));
        paths.extend(found.map(|path| (name.to_owned(), path)));
    };
    for args in &call.groups {
        let has_command = args.get("command cmd commands").is_some();
        for (_, name, value) in args.iter() {
            // Beside a command, a folder is only where it runs.
            let is_workdir = has_command && is_among("dirpath directory", &name);
            if is_workdir || starts_with(&name, UNTOUCHED) {
                continue;
            }
            for item in items(value) {
                // The vaguer names often hold something that is no path at all.
                let is_nested = matches!(item, Value::Object(_) | Value::Array(_));
                if is_nested
                    && is_among(PATH_ARGS, &name)
                    && name.ends_with("path")
                    && name != "path"
                {
                    return Err("a path argument is not a string");
                }
                add(&name, item);
                for (key, value) in item.as_object().into_iter().flatten() {
                    let name = plain(key);
                    items(value).iter().for_each(|item| add(&name, item));
                }
            }
        }
    }
    Ok(paths)
}

/// The path in one value of the argument `name`, if it is one.
fn path<'a>(call: &Call<'_>, name: &str, text: &'a str) -> Option<Cow<'a, str>> {
    let singular = name.strip_suffix('s').unwrap_or(name);
    let has_ending = PATH_ENDINGS.split(' ').any(|it| singular.ends_with(it));
    let is_path = is_among(PATH_ARGS, name)
        || is_among("src dst dest", name)
        || (has_ending && !singular.ends_with("profile"))
        || (name == "include" && call.tool.ends_with("read_many_files"))
        || (is_unnamed(name)
            && text.len() <= MAX_PATH_BYTES
            && !text.contains('\n')
            && !text.starts_with('{'));
    let is_address = singular.ends_with("uri") || singular.ends_with("url");
    if !(is_path || is_address) || starts_with(name, UNTOUCHED) {
        return None;
    }
    file_uri(text).or(is_path.then_some(Cow::Borrowed(text)))
}

/// Each file that a tool may take `path` to mean. Gemini CLI, for one, changes a path after its
/// hook has seen it: it drops NULs and a leading `@`, and decodes escapes.
fn readings(call: &Call<'_>, path: &str) -> Vec<String> {
    let changes: [fn(&str) -> String; 5] = [
        |path| path.replace('\0', "").trim().to_owned(),
        |path| match path.strip_prefix('@') {
            Some(rest) => rest.trim_start_matches(['/', '\\']).to_owned(),
            None => path.to_owned(),
        },
        |path| percent_decode_str(path).decode_utf8_lossy().into_owned(),
        |path| percent_decode_str(path).decode_utf8_lossy().into_owned(),
        |path| path.replace('\\', "/"),
    ];
    let mut readings = vec![path.to_owned()];
    for change in changes {
        let changed: Vec<String> = readings.iter().map(|path| change(path)).collect();
        readings.extend(changed);
        readings.sort_unstable();
        readings.dedup();
    }
    // If no file has a relative path, its `replace` looks for one whose path ends in that text.
    if call.tool == "replace" {
        let is_relative = |path: &&String| !path.starts_with(['/', '~']) && !path.contains(':');
        let anywhere = |path: &String| {
            // As in a shell, `*` does not match a leading dot.
            let starts: &[&str] = if path.contains('/') {
                &["*", ".*"]
            } else {
                &[""]
            };
            starts
                .iter()
                .map(|start| format!("**/{start}{path}"))
                .collect::<Vec<_>>()
        };
        let found: Vec<_> = readings
            .iter()
            .filter(is_relative)
            .flat_map(anywhere)
            .collect();
        readings.extend(found);
    }
    readings
}

fn starts_with(name: &str, beginnings: &str) -> bool {
    beginnings.split(' ').any(|it| name.starts_with(it))
}

/// The path in a `file:` URI.
fn file_uri(text: &str) -> Option<Cow<'_, str>> {
    let (scheme, rest) = text.split_at_checked("file:".len())?;
    if !scheme.eq_ignore_ascii_case("file:") {
        return None;
    }
    let path = rest
        .strip_prefix("//localhost")
        .or(rest.strip_prefix("//"))
        .unwrap_or(rest);
    let path = percent_decode_str(path.split(['?', '#']).next()?).decode_utf8_lossy();
    Some(match path.as_bytes() {
        // A Windows drive.
        [b'/', _, b':', ..] => path.trim_start_matches('/').to_owned().into(),
        _ => path,
    })
}
