//! What a value's place says about it: the names that stand near it, and what to look for there.

use std::borrow::Cow;
use std::rc::Rc;

use detect::{Kind, Kinds, Span};

use super::coverage::Coverage;
use super::siblings::{ROW_KEYS, SECRET_KEYS, Siblings, VALUE_KEYS};
use crate::policy::is_among;

/// Each hint costs one more search of the value.
pub(super) const MAX_HINTS: usize = 6;
pub(super) const MAX_COLUMNS: usize = 2048;
const MAX_NAME_BYTES: usize = 128;

#[derive(Clone, Default)]
pub(super) struct Label<'a> {
    key: Cow<'a, str>,
    /// Other names, which count only where they reveal more than the key does.
    hints: Vec<String>,
    role: Role,
    coverage: Coverage<'a>,
}

#[derive(Clone, Default)]
enum Role {
    #[default]
    Plain,
    /// The rows, or one row, of a table with these columns.
    Table(Rc<[String]>),
    /// The data of a Kubernetes Secret, all of which is secret whatever it looks like.
    Secret,
}

impl<'a> Label<'a> {
    pub(super) fn root(coverage: Coverage<'a>) -> Self {
        Self {
            coverage,
            ..Self::default()
        }
    }

    /// The label of a key of the object that has this label.
    pub(super) fn of_key(&self) -> Self {
        Self::root(Coverage::of(self.kinds()))
    }

    /// The label of a member of the object that has this label.
    pub(super) fn member(&self, key: Cow<'a, str>, siblings: Option<&Siblings>) -> Self {
        let mut hints = Vec::new();
        if is_among(VALUE_KEYS, &key) {
            let is_telling = |name: &&str| !name.is_empty() && !is_among(VALUE_KEYS, name);
            let named = siblings.iter().flat_map(|it| &it.names).map(String::as_str);
            let names = named.chain(self.names().filter(is_telling));
            hints.extend(names.take(MAX_HINTS).map(hint));
        }
        let role = match (&self.role, siblings) {
            (Role::Secret, _) => Role::Secret,
            (_, Some(it)) if it.is_secret && is_among(SECRET_KEYS, &key) => Role::Secret,
            (_, Some(it)) if !it.columns.is_empty() && is_among(ROW_KEYS, &key) => {
                Role::Table(it.columns.as_slice().into())
            }
            _ => Role::Plain,
        };
        Self {
            coverage: self.coverage.member(&key),
            key,
            hints,
            role,
        }
    }

    /// The label of an item of the list that has this label, given the [`option`] before it. A
    /// string or number comes with its `text`.
    pub(super) fn item(&self, index: usize, option: Option<String>, text: Option<&str>) -> Self {
        if let (Role::Table(columns), Some(_)) = (&self.role, text)
            && let Some(column) = columns.get(index)
        {
            return self.member(column.clone().into(), None);
        }
        let option = option.filter(|_| !text.is_some_and(|text| text.starts_with('-')));
        let mut item = self.clone();
        item.hints.splice(..0, option);
        item.hints.truncate(MAX_HINTS);
        item
    }

    /// Takes this list for a table with these columns, unless its columns are declared.
    pub(super) fn assume_columns(&mut self, headings: Vec<String>) {
        if matches!(self.role, Role::Plain) && !headings.is_empty() {
            self.role = Role::Table(headings.into());
        }
    }

    pub(super) fn kinds(&self) -> Kinds {
        self.coverage.kinds()
    }

    pub(super) fn is_secret(&self) -> bool {
        matches!(self.role, Role::Secret) && self.kinds().contains(Kind::Secret)
    }

    /// The sorted, disjoint findings in a string with this label.
    pub(super) fn find(&self, text: &str) -> Vec<Span> {
        let find = |name: &str| {
            let mut spans = if self.is_secret() {
                let (kind, start, end) = (Kind::Secret, 0, text.len());
                vec![Span { kind, start, end }]
            } else {
                detect::find_in_field(&name_of(name), text, self.kinds())
            };
            // `password=<SECRET>` is the result of redaction, not a new finding.
            let is_mask =
                |found: &str| detect::masks(found).any(|(mask, _)| mask.len() == found.len());
            let is_new = |found: &str| !found.is_empty() && !is_mask(found);
            spans.retain(|span| text.get(span.start..span.end).is_some_and(is_new));
            spans
        };
        let size = |spans: &Vec<Span>| spans.iter().map(|it| it.end - it.start).sum::<usize>();
        let larger = |most, spans| {
            if size(&spans) > size(&most) {
                spans
            } else {
                most
            }
        };
        self.names().map(find).reduce(larger).unwrap_or_default()
    }

    pub(super) fn kind_of_number(&self, written: &str) -> Option<Kind> {
        let find = |name| detect::find_in_number(&name_of(name), written, self.kinds()).pop();
        let found = self.names().find_map(find).map(|span| span.kind);
        self.is_secret().then_some(Kind::Secret).or(found)
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        std::iter::once(&*self.key).chain(self.hints.iter().map(String::as_str))
    }
}

/// What a key says about its value. A mask in it says nothing: `<SECRET>` does not announce a
/// secret. Only its end is read, since one long key can stand over many values.
fn name_of(key: &str) -> Cow<'_, str> {
    let key = key
        .get(key.ceil_char_boundary(key.len().saturating_sub(MAX_NAME_BYTES))..)
        .unwrap_or(key);
    if !key.contains('<') {
        return key.into();
    }
    let masks = detect::masks(key).filter_map(|(mask, _)| key.get(mask));
    masks
        .fold(key.to_owned(), |key, mask| key.replace(mask, " "))
        .into()
}

pub(super) fn hint(name: &str) -> String {
    name_of(name).into_owned()
}

/// The hint that a list's item gives about the next, if it is an option that may take a value,
/// or a header that holds a secret, as in a list of pairs.
pub(super) fn option(item: &str) -> Option<String> {
    let is_option =
        item.starts_with('-') && !item.starts_with("--no-") && !item.contains(['=', ' ']);
    let is_header = is_among(
        "cookie set-cookie authorization proxy-authorization x-api-key",
        item,
    );
    (is_option || is_header).then(|| hint(item))
}

/// Whether a cell of a list's first row reads as a column's name and not as data.
pub(super) fn is_heading(index: usize, cell: &str) -> bool {
    let is_wordy = |it: char| it.is_alphanumeric() || " _-.#()/?'".contains(it);
    index < MAX_COLUMNS
        && cell.len() <= MAX_NAME_BYTES / 2
        && cell.chars().all(is_wordy)
        && cell.bytes().filter(u8::is_ascii_digit).count() <= 4
        && !cell.starts_with('-')
}
