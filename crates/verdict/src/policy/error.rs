/// Why a policy does not load: the line, the fault and the fix.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}line {line}: {message}", file.as_ref().map_or(String::new(), |file| format!("{file}: ")))]
pub struct PolicyError {
    pub(super) file: Option<String>,
    pub(super) line: usize,
    pub(super) message: String,
    pub(super) fix: String,
}

impl PolicyError {
    /// A stable name for the fault.
    pub fn code(&self) -> &'static str {
        "invalid_policy"
    }

    /// The file at fault, if it is an included one.
    pub fn file(&self) -> Option<&str> {
        self.file.as_deref()
    }

    /// The line at fault, counting from 1.
    pub fn line(&self) -> usize {
        self.line
    }

    /// What is wrong there.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// What to do about it.
    pub fn fix(&self) -> &str {
        &self.fix
    }
}

/// A fault in a value, from code that does not know its line.
#[derive(Debug)]
pub(crate) struct Flaw {
    pub(super) message: String,
    pub(super) fix: String,
}

impl Flaw {
    pub(crate) fn new(message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            fix: fix.into(),
        }
    }

    pub(crate) fn unknown<'a>(
        what: &str,
        given: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        let message = format!("unknown {what} `{}`", crate::text::label(given));
        Self::new(message, crate::text::suggest(given, known))
    }

    pub(crate) fn never_fires(why: &str, fix: impl Into<String>) -> Self {
        Self::new(format!("this rule could never fire: {why}"), fix)
    }

    /// The same flaw of an expression, for the key `sum`.
    pub(crate) fn about_sum(self) -> Self {
        Self::new(self.message.replace("`when`", "`sum`"), self.fix)
    }

    pub(super) fn at(self, line: usize) -> PolicyError {
        PolicyError {
            file: None,
            line,
            message: self.message,
            fix: self.fix,
        }
    }
}

impl From<PolicyError> for diagnostic::Error {
    fn from(error: PolicyError) -> Self {
        Self::invalid(error.code(), &error)
            .with_fix(error.fix())
            .with_source(error)
    }
}
