//! Lines of `KEY=value`. Other tools share the file, so only our own keys are looked at.

use std::path::PathBuf;

use diagnostic::Error;
use home::text;

use super::settings::Setting;

pub(super) struct EnvFile {
    path: PathBuf,
    text: String,
}

impl EnvFile {
    pub(super) fn read(path: PathBuf) -> Result<Self, Error> {
        let text = text::read_file(&path)?;
        Ok(Self { path, text })
    }

    /// The last value given to `name`, as in a shell.
    pub(super) fn get(&self, name: &str) -> Result<Option<Setting<String>>, Error> {
        let source = format!("{name} in {}", self.path.display());
        let mut found = None;
        for line in self.text.split(['\r', '\n']).map(str::trim) {
            let line = line.strip_prefix("export").map_or(line, str::trim_start);
            // It is another shell's syntax, so it is refused below and not passed over.
            let after_set = line.strip_prefix("set ").map(str::trim_start);
            let Some(rest) = after_set.unwrap_or(line).strip_prefix(name) else {
                continue;
            };
            if rest.starts_with(|next: char| next.is_alphanumeric() || next == '_') {
                continue;
            }
            let value = rest.trim_start().strip_prefix('=').and_then(unquote);
            let value = value.filter(|_| after_set.is_none());
            found = Some(value.ok_or_else(|| {
                Error::invalid(
                    "bad_env_file",
                    format!("{source} is not of the form KEY=value"),
                )
                .with_fix("write it as KEY=value, with no `set`, and with matching quotes or none")
            })?);
        }
        Ok(found
            .filter(|value| !value.is_empty())
            .map(|value| Setting {
                value: value.into(),
                source,
            }))
    }
}

/// A value without its quotes or a comment after it. `None` if the quotes do not match.
fn unquote(value: &str) -> Option<&str> {
    let is_comment = |rest: &str| rest.is_empty() || rest.starts_with('#');
    match value.trim_start().split_at_checked(1) {
        Some((quote @ ("\"" | "'"), rest)) => {
            let (inside, after) = rest.split_once(quote)?;
            is_comment(after.trim()).then_some(inside)
        }
        _ => value.split(" #").next()?.split("\t#").next().map(str::trim),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn value_in(text: &str) -> Result<Option<String>, &'static str> {
        let file = EnvFile {
            path: "env".into(),
            text: text.into(),
        };
        Ok(file
            .get("URL")
            .map_err(|error| error.code())?
            .map(|setting| setting.value))
    }

    #[test]
    fn env_file_lines_read_as_a_shell_would_read_them() {
        for text in [
            "URL=a#b=$c",
            "export URL=a#b=$c\r\n",
            "  export\tURL = \"a#b=$c\"  # why\n",
            "URL='a#b=$c'\rOTHER=\"unclosed",
            "URL=old\n\n# URL=comment\nURL=a#b=$c # why\nURL_2=other\nnot a setting",
        ] {
            assert_eq!(value_in(text), Ok(Some("a#b=$c".into())), "{text:?}");
        }
    }

    #[test]
    fn an_empty_value_is_unset() {
        for text in [
            "",
            "set -a",
            "URL=",
            "URL=''",
            "URL=a\nURL=",
            "URL= # later",
        ] {
            assert_eq!(value_in(text), Ok(None), "{text:?}");
        }
    }

    #[test]
    fn a_garbled_setting_of_ours_is_never_skipped() {
        for text in [
            "URL: a",
            "set URL=a",
            "URL",
            "URL=\"a",
            "URL='a\"",
            "URL=\"a\"b",
        ] {
            assert_eq!(value_in(text), Err("bad_env_file"), "{text:?}");
        }
    }
}
