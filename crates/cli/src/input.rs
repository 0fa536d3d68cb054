use std::io::{self, IsTerminal, Read};
use std::path::PathBuf;

use diagnostic::Error;
use home::text;

/// A file to read, or stdin when it is left out or is `-`.
#[derive(Debug, Clone, Default)]
pub(crate) struct Input(Option<PathBuf>);

impl Input {
    pub(crate) fn new(path: Option<PathBuf>) -> Self {
        Self(path.filter(|path| path.as_os_str() != "-"))
    }

    /// What errors call it.
    pub(crate) fn name(&self) -> String {
        self.0
            .as_ref()
            .map_or("stdin".into(), |path| path.display().to_string())
    }

    pub(crate) fn open(&self) -> Result<Box<dyn Read + Send>, Error> {
        if let Some(path) = &self.0 {
            return Ok(Box::new(text::open(path)?));
        }
        if io::stdin().is_terminal() {
            crate::output::note("reading from the terminal: end with Ctrl-D, or see --help");
        }
        Ok(Box::new(io::stdin()))
    }

    /// All of it, as one document.
    pub(crate) fn read(&self) -> Result<String, Error> {
        text::read(self.open()?, &self.name())
    }

    /// All of it as one JSON document, for a command that also has `--lines`.
    pub(crate) fn parse<T>(&self, parse: impl Fn(&str) -> Result<T, Error>) -> Result<T, Error> {
        let json = self.read()?;
        parse(&json).map_err(|error| {
            let error = error.at(self.name());
            if starts_with_a_line_of_json(&json) {
                error.with_fix("add --lines to read one JSON value from each line")
            } else {
                error
            }
        })
    }

    /// Gives `each` what `parse` makes of every line, until `each` fails or the input does.
    pub(crate) fn parse_lines<T>(
        &self,
        parse: impl Fn(&str) -> Result<T, Error>,
        mut each: impl FnMut(Result<T, Error>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.each_line(|line| each(self.parse_line(&line, &parse)))
    }

    /// Gives `each` every line that is not blank, until `each` fails or the input does.
    pub(crate) fn each_line(
        &self,
        mut each: impl FnMut(Line) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let name = self.name();
        for (index, line) in text::lines(self.open()?, &name).enumerate() {
            let line = line?;
            if index == 0 && matches!(line.1.trim_ascii(), "{" | "[") {
                let error = Error::invalid("invalid_json", "a JSON value spans several lines");
                return Err(error.at(&name).with_fix(ONE_TO_A_LINE));
            }
            each(line)?;
        }
        Ok(())
    }

    /// What `parse` makes of one line. An error names the line.
    pub(crate) fn parse_line<T>(
        &self,
        (number, json): &Line,
        parse: impl Fn(&str) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let json = json.trim_ascii_end();
        parse(json)
            .map_err(|error| in_line(error, json).at(format!("{}, line {number}", self.name())))
    }
}

/// A line's number and text.
pub(crate) type Line = (u64, String);

const ONE_TO_A_LINE: &str = "leave out --lines, or put each value on one line, as `jq -c` does";

/// Whether the first line is a whole JSON value, and more follows.
fn starts_with_a_line_of_json(text: &str) -> bool {
    let split = text.trim_ascii().split_once(['\r', '\n']);
    split.is_some_and(|(first, _)| canon_hash::parse(first.as_bytes()).is_ok())
}

/// The parser was given one line, so its own count of lines would mislead.
fn in_line(error: Error, line: &str) -> Error {
    let message = error
        .to_string()
        .replace(" at line 1, column ", " at column ");
    let fix = match error.code() {
        "invalid_json" if starts_with_a_line_of_json(line) => {
            Some("end each line with LF or CRLF, not with CR alone")
        }
        "invalid_json" if line.ends_with([',', '{', '[']) => Some(ONE_TO_A_LINE),
        _ => error.fix(),
    };
    let placed = Error::new(error.kind(), error.code(), message);
    fix.into_iter().fold(placed, Error::with_fix)
}

/// Parses a flag's value as a probability.
pub(crate) fn probability(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|number| (0.0..=1.0).contains(number))
        .ok_or("it must be a number from 0 to 1")
}
