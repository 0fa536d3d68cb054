//! Results go to stdout, as JSON or as text for a terminal. Everything else goes to stderr.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use canon_hash::{Map, Value};
use diagnostic::{Error, ErrorKind, printable};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use crate::exit::Exit;

pub(crate) struct Output {
    json: bool,
}

impl Output {
    pub(crate) fn new(force_json: bool) -> Self {
        Self {
            json: force_json || !io::stdout().is_terminal(),
        }
    }

    /// Whether results are JSON, for one that is too large to build in memory.
    pub(crate) fn is_json(&self) -> bool {
        self.json
    }

    /// Prints a result: as one line of JSON, or on a terminal as `view` lays it out.
    pub(crate) fn result<T: Serialize + ?Sized>(
        &self,
        result: &T,
        view: impl FnOnce() -> View,
    ) -> Result<(), Error> {
        let text = if self.json {
            canon_hash::to_string(result)? + "\n"
        } else {
            view().0
        };
        write(text.as_bytes())
    }

    /// Prints a JSON object, on a terminal as one labelled line for each member.
    pub(crate) fn fields(&self, result: &Value) -> Result<(), Error> {
        self.result(result, || View::default().members(result))
    }

    /// Prints a JSON document that is meant to be saved, on a terminal indented.
    pub(crate) fn document(&self, document: &Value) -> Result<(), Error> {
        self.result(document, || View::default().json(document))
    }

    /// Reports the error that ended a command. `flag` is the member that says a result succeeded;
    /// a command without one prints text, and gets no JSON on failure either.
    pub(crate) fn failure(&self, flag: Option<&str>, error: &Error) -> Exit {
        if error.kind() == ErrorKind::ClosedPipe {
            return Exit::ClosedPipe;
        }
        report(error);
        if let Some(flag) = flag.filter(|_| self.json) {
            // The exit code and stderr already say it, should stdout be gone too.
            let _ = write(format!("{}\n", failure_json(flag, error)).as_bytes());
        }
        error.kind().into()
    }
}

pub(crate) fn failure_json(flag: &str, error: &Error) -> Value {
    let mut members = Map::from([
        (flag, false.into()),
        ("error", error.to_string().into()),
        ("code", error.code().into()),
    ]);
    members.extend(error.fix().map(|fix| ("fix".into(), fix.into())));
    members.extend(
        error
            .bad_index()
            .map(|index| ("first_bad_index".into(), index.into())),
    );
    Value::Object(members)
}

/// Writes bytes to stdout as they are.
pub(crate) fn write(bytes: &[u8]) -> Result<(), Error> {
    let mut stdout = io::stdout().lock();
    stdout
        .write_all(bytes)
        .and_then(|()| stdout.flush())
        .map_err(Error::cannot_output)
}

/// Prints an error and its fix on stderr.
pub(crate) fn report(error: &Error) {
    tell("error", error);
}

/// The same for trouble that does not stop the command.
pub(crate) fn warn(trouble: &Error) {
    tell("warning", trouble);
}

fn tell(severity: &str, error: &Error) {
    note(format!("{severity}[{}]: {error}", error.code()));
    if let Some(fix) = error.fix() {
        note(format!("  fix: {fix}"));
    }
}

/// Prints one line on stderr. Unlike `eprintln!`, it survives a closed stream.
pub(crate) fn note(line: impl Display) {
    let _ = writeln!(io::stderr(), "{}", printable(&line.to_string()));
}

/// A progress bar on stderr, hidden unless that is a terminal. It clears itself when dropped.
pub(crate) fn progress(what: &'static str) -> ProgressBar {
    let template = "{msg} {wide_bar} {human_pos}/{human_len}, {eta} left";
    let style =
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::no_length()
        .with_style(style)
        .with_message(what)
}

/// Text for a terminal. All that goes in is made printable, so an agent's text stays text.
#[derive(Default)]
pub(crate) struct View(String);

impl View {
    pub(crate) fn line(mut self, line: impl Display) -> Self {
        self.0 += printable(&line.to_string()).trim_end();
        self.0.push('\n');
        self
    }

    /// A label and its value, in two columns.
    pub(crate) fn field(self, label: &str, value: impl Display) -> Self {
        self.line(format!("{label:<16} {value}"))
    }

    pub(crate) fn field_if(self, label: &str, value: Option<impl Display>) -> Self {
        value
            .into_iter()
            .fold(self, |view, value| view.field(label, value))
    }

    /// A field for each member of an object that is not null.
    pub(crate) fn members(self, object: &Value) -> Self {
        let members = object
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(_, value)| !value.is_null());
        members.fold(self, |view, (name, value)| view.field(name, plain(value)))
    }

    pub(crate) fn json(self, value: &Value) -> Self {
        let text = canon_hash::to_string_pretty(value).unwrap_or_else(|_| value.to_string());
        text.lines().fold(self, Self::line)
    }

    /// Rows under a heading, each column as wide as its widest cell.
    pub(crate) fn table<const N: usize>(
        self,
        heading: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) -> Self {
        let rows: Vec<_> = [heading.map(String::from)]
            .into_iter()
            .chain(rows)
            .map(|row| row.map(|cell| printable(&cell)))
            .collect();
        let mut widths = [0; N];
        for (column, cell) in rows.iter().flat_map(|row| row.iter().enumerate()) {
            if let Some(width) = widths.get_mut(column) {
                *width = cell.chars().count().max(*width);
            }
        }
        rows.iter().fold(self, |view, row| {
            view.line(
                row.iter()
                    .zip(widths)
                    .map(|(cell, width)| format!("{cell:<0$}  ", width.min(64)))
                    .collect::<String>(),
            )
        })
    }
}

/// A string without its quotes, nothing for null, and any other value as JSON.
pub(crate) fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

/// The members of one object, then those of another.
pub(crate) fn merge(mut first: Value, second: Value) -> Value {
    if let (Some(members), Value::Object(more)) = (first.as_object_mut(), second) {
        members.extend(more);
    }
    first
}
