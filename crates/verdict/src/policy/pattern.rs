//! Globs over the names of tools, models and agents.

use std::sync::OnceLock;

use detect::masks;
use globset::{Glob, GlobBuilder, GlobMatcher};

use super::Flaw;
use crate::text::{is_hidden, label};

/// Syntax that takes a regular expression to match; `*` alone does not.
const RICH_SYNTAX: [char; 6] = ['?', '[', ']', '{', '}', '\\'];

/// A case-sensitive glob in which `/` is an ordinary character.
#[derive(Debug)]
pub(crate) struct Pattern {
    source: String,
    form: Form,
}

#[derive(Debug)]
enum Form {
    /// With the name as a reason may show it, worked out on first use.
    Exact(OnceLock<String>),
    Stars,
    /// Compiled on first use, as most calls never reach most rules.
    Rich(Box<(Glob, OnceLock<GlobMatcher>)>),
}

impl Pattern {
    pub(crate) fn parse(source: &str) -> Result<Self, Flaw> {
        let unusable = source.is_empty() || source.len() > 256 || source.contains(is_hidden);
        if unusable || source.trim() != source {
            let why = "a name is empty or too long, or has stray spaces or hidden characters";
            return Err(Flaw::never_fires(why, "retype the name"));
        }
        let is_regex =
            source.starts_with(['^', '!']) || source.ends_with('$') || source.contains('|');
        if is_regex || (source.contains(',') && !source.contains('{')) {
            let message = format!("`{}` is not a name or a glob", label(source));
            return Err(Flaw::new(
                message,
                "list each name on its own, as in [\"drop_*\", \"purge\"]",
            ));
        }
        let form = if source.contains(RICH_SYNTAX) {
            let glob = GlobBuilder::new(source)
                .backslash_escape(true)
                .empty_alternates(true)
                .build();
            let glob = glob.map_err(|error| {
                let message = format!("`{}` is not a valid glob: {}", label(source), error.kind());
                Flaw::new(
                    message,
                    "use `*`, `?`, `[abc]` and `{a,b}`, and `\\` before a literal one",
                )
            })?;
            Form::Rich(Box::new((glob, OnceLock::new())))
        } else if source.contains('*') {
            Form::Stars
        } else {
            Form::Exact(OnceLock::new())
        };
        Ok(Self {
            source: source.to_owned(),
            form,
        })
    }

    pub(crate) fn any_matches(patterns: &[Self], name: &str) -> bool {
        patterns.iter().any(|pattern| pattern.matches(name))
    }

    pub(crate) fn matches(&self, name: &str) -> bool {
        match &self.form {
            Form::Exact(_) => self.source == name,
            Form::Stars => match_stars(&self.source, name).is_some(),
            Form::Rich(rich) => rich
                .1
                .get_or_init(|| rich.0.compile_matcher())
                .is_match(name),
        }
    }

    /// Whether it matches a name as the log spells it. Where that is masked, as in `read_<IP>#e7e9…`,
    /// it does unless the text before or after the masks rules it out.
    pub(crate) fn may_match_logged(&self, logged: &str) -> bool {
        let name = logged.rsplit_once('#').map_or("", |(name, _hash)| name);
        let (Some((first, _)), Some((last, _))) = (masks(name).next(), masks(name).last()) else {
            return self.matches(logged);
        };
        // globset lets `**/` match nothing at all, so `/` is no sure part of a name.
        let literals = || (self.source).split(|it| "*/".contains(it) || RICH_SYNTAX.contains(&it));
        let head = literals().next().unwrap_or_default().bytes();
        let tail = literals().next_back().unwrap_or_default().bytes();
        let (before, after) = (name.bytes().take(first.start), name.bytes().skip(last.end));
        let mut ends = head.zip(before).chain(tail.rev().zip(after.rev()));
        self.matches(logged) || ends.all(|(wanted, found)| wanted == found)
    }

    /// The masked form of `name`, if this pattern is that very name. Masking it anew would be most
    /// of the cost of a plain block.
    pub(super) fn label_of(&self, name: &str) -> Option<&str> {
        match &self.form {
            Form::Exact(masked) if self.source == name => Some(masked.get_or_init(|| label(name))),
            _ => None,
        }
    }

    pub(crate) fn source(&self) -> &str {
        &self.source
    }

    pub(crate) fn is_exact(&self) -> bool {
        matches!(self.form, Form::Exact(_))
    }

    /// Pieces of text that every matching name contains.
    pub(super) fn fragments(&self) -> impl Iterator<Item = &str> {
        // Between brackets text is optional, and globset lets `**/` match nothing at all.
        let is_bracket = |character| character != '?' && RICH_SYNTAX.contains(&character);
        let mut pieces = self.source.split(is_bracket);
        let outside = [pieces.next(), pieces.next_back()].into_iter().flatten();
        let is_rich = matches!(self.form, Form::Rich(_));
        let fragments = outside.flat_map(move |piece| {
            piece.split(move |it| it == '*' || (is_rich && matches!(it, '?' | '/')))
        });
        fragments.filter(|fragment| !fragment.is_empty())
    }
}

fn match_stars(pattern: &str, name: &str) -> Option<()> {
    let mut pieces = pattern.split('*');
    let mut rest = name
        .strip_prefix(pieces.next()?)?
        .strip_suffix(pieces.next_back()?)?;
    for piece in pieces {
        rest = rest.split_once(piece)?.1;
    }
    Some(())
}

/// Whether `word` is one of the words of `list`, in any case.
pub(crate) fn is_among(list: &str, word: &str) -> bool {
    let mut words = list.split_ascii_whitespace();
    words.any(|it| it.eq_ignore_ascii_case(word))
}
