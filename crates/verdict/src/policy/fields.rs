//! Typed reading of a TOML table, where every fault knows its line.

use canon_hash::{Map, Value};
use jiff::{SignedDuration, Span, SpanRelativeTo};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::keys::Key;
use super::lines::Lines;
use super::{Flaw, Pattern, PolicyError, argument_path};
use crate::Placeholders;
use crate::text::is_hidden;

const LONGEST_DURATION: SignedDuration = SignedDuration::from_hours(366 * 24);

/// One table of a policy file.
pub(crate) struct Fields<'a> {
    table: &'a DeTable<'a>,
    offset: usize,
    pub(super) lines: &'a Lines,
}

/// `None` when the key is absent.
type Read<T> = Result<Option<T>, PolicyError>;

impl<'a> Fields<'a> {
    pub(super) fn new(table: &'a DeTable<'a>, offset: usize, lines: &'a Lines) -> Self {
        Self {
            table,
            offset,
            lines,
        }
    }

    /// The line of the table's heading.
    pub(crate) fn line(&self) -> usize {
        self.lines.number(self.offset)
    }

    /// Places a flaw at `key`, or at the heading if the key is absent.
    pub(crate) fn fault(&self, key: &str, flaw: Flaw) -> PolicyError {
        flaw.at(self.line_of(key))
    }

    pub(super) fn line_of(&self, key: &str) -> usize {
        let offset = self.get(key).map(|value| value.span().start);
        self.lines.number(offset.unwrap_or(self.offset))
    }

    pub(crate) fn has(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    /// Refuses the first key, in file order, that is not one of these.
    pub(crate) fn allow_only<'k>(
        &self,
        keys: impl IntoIterator<Item = &'k Key> + Clone,
    ) -> Result<(), PolicyError> {
        let known = || keys.clone().into_iter().map(|key| key.name);
        let unknown = self
            .table
            .keys()
            .filter(|key| known().all(|known| known != key.get_ref()));
        match unknown.min_by_key(|key| key.span().start) {
            Some(key) => Err(Flaw::unknown("key", key.get_ref(), known())
                .at(self.lines.number(key.span().start))),
            None => Ok(()),
        }
    }

    /// Reads `key` with one of the methods below, and refuses its absence.
    pub(crate) fn required<T>(
        &self,
        key: &str,
        read: impl FnOnce(&Self, &str) -> Read<T>,
    ) -> Result<T, PolicyError> {
        let missing = || {
            Flaw::new(
                format!("`{key}` is missing"),
                format!("add `{key} = …` under this heading"),
            )
        };
        read(self, key)?.ok_or_else(|| self.fault(key, missing()))
    }

    pub(crate) fn text(&self, key: &str) -> Read<&'a str> {
        let read = |value: &'a DeValue<'a>| value.as_str().filter(|text| !text.trim().is_empty());
        self.read(key, "text that is not blank", "\"…\"", read)
    }

    /// Short text that goes into Decisions and records as it is.
    pub(crate) fn name(&self, key: &str) -> Read<&'a str> {
        let is_name =
            |text: &&str| !text.trim().is_empty() && text.len() <= 256 && !text.contains(is_hidden);
        self.read(
            key,
            "one line of text, of at most 256 bytes",
            "\"…\"",
            |value| value.as_str().filter(is_name),
        )
    }

    pub(crate) fn flag(&self, key: &str) -> Read<bool> {
        self.read(key, "true or false", "true", DeValue::as_bool)
    }

    pub(crate) fn count(&self, key: &str) -> Read<u64> {
        self.read(key, "a whole number that is not negative", "1", |value| {
            to_json(value)?.as_u64()
        })
    }

    pub(crate) fn probability(&self, key: &str) -> Read<f64> {
        let read = |value| {
            to_json(value)?
                .as_f64()
                .filter(|number| (0.0..=1.0).contains(number))
        };
        self.read(key, "a number from 0 to 1", "0.5", read)
    }

    pub(crate) fn duration(&self, key: &str) -> Read<SignedDuration> {
        let usable = |it: &SignedDuration| {
            it.as_secs() >= 1 && it.subsec_nanos() == 0 && *it <= LONGEST_DURATION
        };
        let expected = "a duration in whole seconds, from 1s to 366d";
        self.read(
            key,
            expected,
            "\"90s\", \"15m\", \"2h\" or \"7d\"",
            |value| to_duration(value).filter(usable),
        )
    }

    /// The value of a key that takes a flag or a duration, and is not a flag.
    pub(crate) fn duration_for_flag(&self, key: &str) -> Read<SignedDuration> {
        // A bare number is refused: whoever writes 30 means days, and would lose inputs in seconds.
        let read = |value: &DeValue<'_>| value.as_str().and(self.duration(key).ok()?);
        self.read(
            key,
            "true, false or a duration from 1s to 366d",
            "\"30d\"",
            read,
        )
    }

    pub(crate) fn json(&self, key: &str) -> Read<Value> {
        self.read(
            key,
            "a value that JSON can hold",
            "\"…\", with dates in quotes",
            to_json,
        )
    }

    /// One of a few words, in any case.
    pub(crate) fn choice<T: Copy>(&self, key: &str, choices: &[(&'static str, T)]) -> Read<T> {
        let chosen = self
            .text(key)?
            .map(|word| choose(&format!("`{key}` value"), word, choices));
        chosen.transpose().map_err(|flaw| self.fault(key, flaw))
    }

    /// A list of strings, or one string, each put through `parse`. An empty list is refused.
    pub(crate) fn list<T>(
        &self,
        key: &str,
        parse: impl Fn(&'a str) -> Result<T, Flaw>,
    ) -> Read<Vec<T>> {
        let Some(items) = self.items(key)? else {
            return Ok(None);
        };
        let parse_item = |item: &'a Spanned<DeValue<'a>>| {
            let not_text = || {
                Flaw::new(
                    format!("`{key}` must list strings"),
                    format!("write {key} = [\"…\", \"…\"]"),
                )
            };
            let parsed = item
                .get_ref()
                .as_str()
                .ok_or_else(not_text)
                .and_then(&parse);
            parsed.map_err(|flaw| flaw.at(self.lines.number(item.span().start)))
        };
        items
            .iter()
            .map(parse_item)
            .collect::<Result<_, _>>()
            .map(Some)
    }

    /// The table's canonical text, with one key left out.
    pub(super) fn canonical_without(&self, key: &str) -> String {
        super::canonical::table_without(self.table, key)
    }

    /// Dotted paths into a call's arguments. There are none if the key is absent.
    pub(crate) fn argument_paths(&self, key: &str) -> Result<Vec<String>, PolicyError> {
        Ok(self.list(key, argument_path)?.unwrap_or_default())
    }

    /// Refuses a placeholder in a rule that was copied from the dashboard, as no value would match it.
    /// Each of those has a digit, which tells it from a word such as `<EMAIL_redacted>`.
    pub(super) fn check_no_placeholder(&self) -> Result<(), PolicyError> {
        let holds_one = |key: &&str| {
            let value = self.get(key).and_then(|it| to_json(it.get_ref()));
            let found = Placeholders::named_in(&value.unwrap_or_default().to_string());
            (found.iter().flat_map(|it| it.bytes())).any(|it| it.is_ascii_digit())
        };
        let keys = self.table.keys().map(|key| &**key.get_ref());
        let Some(key) = keys
            .filter(|key| !matches!(*key, "description" | "replacement"))
            .find(holds_one)
        else {
            return Ok(());
        };
        let message = "a placeholder stands here for a value that was masked";
        Err(self.fault(key, Flaw::new(message, "write the value itself")))
    }

    /// A list whose items are words or tables, or one such item. It is empty if the key is absent.
    pub(crate) fn words_or_tables<T>(
        &self,
        key: &str,
        word: impl Fn(&str) -> Result<T, Flaw>,
        table: impl Fn(&Self) -> Result<T, PolicyError>,
    ) -> Result<Vec<T>, PolicyError> {
        let read = |item: &'a Spanned<DeValue<'a>>| match self.nested(item) {
            Some(fields) => table(&fields),
            None => word(item.get_ref().as_str().unwrap_or_default())
                .map_err(|flaw| flaw.at(self.lines.number(item.span().start))),
        };
        self.items(key)?
            .unwrap_or_default()
            .iter()
            .map(read)
            .collect()
    }

    /// The items of a list, or any other value alone. An empty list is refused.
    fn items(&self, key: &str) -> Read<&'a [Spanned<DeValue<'a>>]> {
        let Some(value) = self.get(key) else {
            return Ok(None);
        };
        let items = value
            .get_ref()
            .as_array()
            .map_or(std::slice::from_ref(value), |items| &**items);
        if items.is_empty() {
            let flaw = Flaw::new(
                format!("`{key}` is empty, so nothing would match it"),
                "list at least one, or remove the key",
            );
            return Err(self.fault(key, flaw));
        }
        Ok(Some(items))
    }

    pub(crate) fn patterns(&self, key: &str) -> Read<Vec<Pattern>> {
        self.list(key, Pattern::parse)
    }

    /// The table at `key`, or `None` if anything else is there.
    pub(crate) fn table(&self, key: &str) -> Option<Self> {
        self.nested(self.get(key)?)
    }

    /// Every `[[key]]` table.
    pub(crate) fn tables(&self, key: &str) -> Result<Vec<Self>, PolicyError> {
        let Some(value) = self.get(key) else {
            return Ok(Vec::new());
        };
        let tables = value
            .get_ref()
            .as_array()
            .and_then(|items| items.iter().map(|item| self.nested(item)).collect());
        let flaw = || {
            Flaw::new(
                format!("`{key}` must be a list of tables"),
                format!("start each with `[[{key}]]`, in double brackets"),
            )
        };
        tables.ok_or_else(|| self.fault(key, flaw()))
    }

    fn nested(&self, value: &'a Spanned<DeValue<'a>>) -> Option<Self> {
        Some(Self::new(
            value.get_ref().as_table()?,
            value.span().start,
            self.lines,
        ))
    }

    fn get(&self, key: &str) -> Option<&'a Spanned<DeValue<'a>>> {
        self.table.get(key)
    }

    fn read<T>(
        &self,
        key: &str,
        expected: &str,
        example: &str,
        convert: impl FnOnce(&'a DeValue<'a>) -> Option<T>,
    ) -> Read<T> {
        let flaw = || {
            Flaw::new(
                format!("`{key}` must be {expected}"),
                format!("write it as {key} = {example}"),
            )
        };
        let converted = self.get(key).map(|value| convert(value.get_ref()));
        converted
            .map(|value| value.ok_or_else(|| self.fault(key, flaw())))
            .transpose()
    }
}

pub(crate) fn choose<T: Copy>(
    what: &str,
    word: &str,
    choices: &[(&'static str, T)],
) -> Result<T, Flaw> {
    let chosen = choices
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case(word));
    chosen
        .map(|(_, value)| *value)
        .ok_or_else(|| Flaw::unknown(what, word, choices.iter().map(|(name, _)| *name)))
}

/// `None` for dates, and for numbers that are out of range or not finite.
pub(super) fn to_json(value: &DeValue<'_>) -> Option<Value> {
    Some(match value {
        DeValue::String(text) => Value::from(&**text),
        DeValue::Integer(number) => i64::from_str_radix(number.as_str(), number.radix())
            .ok()?
            .into(),
        DeValue::Float(number) => number
            .as_str()
            .parse::<f64>()
            .ok()
            .filter(|it| it.is_finite())?
            .into(),
        DeValue::Boolean(flag) => (*flag).into(),
        DeValue::Datetime(_) => return None,
        DeValue::Array(items) => Value::Array(
            items
                .iter()
                .map(|item| to_json(item.get_ref()))
                .collect::<Option<_>>()?,
        ),
        DeValue::Table(table) => {
            let members = table
                .iter()
                .map(|(key, value)| Some((key.get_ref().to_string(), to_json(value.get_ref())?)));
            Value::Object(members.collect::<Option<Map>>()?)
        }
    })
}

fn to_duration(value: &DeValue<'_>) -> Option<SignedDuration> {
    let Some(text) = value.as_str() else {
        return to_json(value)?.as_i64().map(SignedDuration::from_secs);
    };
    match text.parse() {
        Ok(seconds) => Some(SignedDuration::from_secs(seconds)),
        Err(_) => text
            .parse::<Span>()
            .ok()?
            .to_duration(SpanRelativeTo::days_are_24_hours())
            .ok(),
    }
}
