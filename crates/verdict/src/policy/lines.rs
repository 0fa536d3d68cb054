//! Line numbers. While a policy loads, they run on from one of its files to the next.

use std::path::Path;

use super::PolicyError;

/// The offsets of the line ends in all of a policy's files, laid end to end.
#[derive(Default)]
pub(super) struct Lines {
    ends: Vec<usize>,
    pub(super) files: IncludedFiles,
}

/// Each included file's path, with the number of the lines before it.
#[derive(Clone, Default)]
pub(crate) struct IncludedFiles(Vec<(usize, String)>);

impl Lines {
    /// Adds a file on a line of its own, and gives the offset at which it starts.
    pub(super) fn append(&mut self, path: &Path, text: &str) -> usize {
        let start = self.ends.last().map_or(0, |end| end + 1);
        if start > 0 {
            let path = path.display().to_string();
            self.files.0.push((self.ends.len(), path));
        }
        let ends = text.match_indices('\n').map(|(end, _)| end);
        self.ends
            .extend(ends.chain([text.len()]).map(|end| start + end));
        start
    }

    pub(super) fn number(&self, offset: usize) -> usize {
        self.ends.partition_point(|end| *end < offset) + 1
    }
}

impl IncludedFiles {
    /// The included file that holds a line, if any does, and the line's number in its own file.
    pub(crate) fn locate(&self, line: usize) -> (Option<String>, usize) {
        let file = self.0.iter().rfind(|(before, _)| *before < line);
        file.map_or((None, line), |(before, path)| {
            (Some(path.clone()), line - before)
        })
    }

    /// As in "line 3 of base.toml".
    pub(super) fn name(&self, line: usize) -> String {
        match self.locate(line) {
            (Some(path), line) => format!("line {line} of {path}"),
            (None, line) => format!("line {line}"),
        }
    }

    pub(super) fn place(&self, error: PolicyError) -> PolicyError {
        let (file, line) = self.locate(error.line);
        PolicyError {
            file,
            line,
            ..error
        }
    }
}
