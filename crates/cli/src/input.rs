use std::io::{self, IsTerminal, Read};
use std::path::PathBuf;

use engine::{Error, text};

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
}

/// Parses a flag's value as a probability.
pub(crate) fn probability(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|number| (0.0..=1.0).contains(number))
        .ok_or("it must be a number from 0 to 1")
}
