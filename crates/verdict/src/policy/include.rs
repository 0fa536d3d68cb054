//! `include`: several files are merged into one table, which then loads like a single file.
//!
//! Included rules come first, so their obligations apply first. Most rules can only object, and
//! adding one loosens nothing. What could loosen another file is refused here: a weaker setting, an
//! `Allow` that widens its allow-list, a second source of routes, and a `restore` of its masks.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use jiff::SignedDuration;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::fields::to_json;
use super::lines::Lines;
use super::{Fields, Flaw, Policy, PolicyError, keys};
use crate::Outcome;

const MAX_FILES: usize = 64;

/// One file of a policy, as its caller read it.
#[derive(Clone, Debug, Default)]
pub struct PolicyFile {
    /// The path that errors show, and that its own `include` is relative to.
    pub path: PathBuf,
    /// The same for every path to this file, so that it is included once.
    pub identity: PathBuf,
    /// What it holds.
    pub text: String,
}

/// Reads an included file, or says why it cannot.
pub(super) type ReadFile<'a> = dyn FnMut(&Path) -> Result<PolicyFile, String> + 'a;

/// Gives `compile` the merged table. Any error is placed in the file that it belongs to.
pub(super) fn merge(
    root: PolicyFile,
    read: &mut ReadFile<'_>,
    compile: impl FnOnce(&DeTable<'_>, &Lines) -> Result<Policy, PolicyError>,
) -> Result<Policy, PolicyError> {
    let texts = [const { OnceCell::new() }; MAX_FILES];
    let mut merger = Merger {
        texts: &texts,
        lines: Lines::default(),
        parts: Vec::new(),
        settings: DeTable::new(),
        rules: Vec::new(),
    };
    let policy = merger.add(root, read).and_then(|()| {
        merger.check_rules()?;
        let rules = DeValue::Array(merger.rules.drain(..).collect());
        let key = Spanned::new(0..0, "rule".into());
        merger.settings.insert(key, Spanned::new(0..0, rules));
        compile(&merger.settings, &merger.lines)
    });
    policy.map_err(|error| merger.lines.files.place(error))
}

struct Merger<'a> {
    /// Each file's text, which its parsed values borrow.
    texts: &'a [OnceCell<String>],
    lines: Lines,
    /// The files in the order in which they were opened. The first is the root.
    parts: Vec<Part>,
    settings: DeTable<'a>,
    rules: Vec<Spanned<DeValue<'a>>>,
}

/// What one file says that bears on the others.
#[derive(Default)]
struct Part {
    path: PathBuf,
    identity: PathBuf,
    /// Itself and all that it includes, as indexes of `parts`. Empty until those are read.
    covers: BTreeSet<usize>,
    blocks_by_default: bool,
    mandate_ttl: Option<SignedDuration>,
    /// The lines of its first rule of each of these sorts.
    first_allow: Option<usize>,
    first_route: Option<usize>,
    first_reversible: Option<usize>,
    first_restore: Option<usize>,
}

impl<'a> Merger<'a> {
    fn add(&mut self, file: PolicyFile, read: &mut ReadFile<'_>) -> Result<(), PolicyError> {
        let index = self.parts.len();
        let (table, offset) = self.parse(&file)?;
        self.parts.push(Part {
            path: file.path.clone(),
            identity: file.identity,
            ..Part::default()
        });

        let fields = Fields::new(&table, offset, &self.lines);
        super::check_keys(&fields)?;
        let names = fields.list("include", |name| Ok(name.to_owned()))?;
        if index > 0 && names.is_none() && !fields.has("default") {
            super::check_has_rules(fields.tables("rule")?.len(), fields.line())?;
        }
        let line = fields.line_of("include");
        let mut covers = BTreeSet::new();
        for name in names.into_iter().flatten() {
            let path = file.path.parent().unwrap_or(Path::new("")).join(name);
            covers.extend(self.include(&path, line, read)?);
        }

        let mut part = self.describe(&Fields::new(&table, offset, &self.lines), &covers)?;
        covers.insert(index);
        self.absorb(table, index, &part)?;
        if let Some(slot) = self.parts.get_mut(index) {
            (part.path, part.identity) = (file.path, std::mem::take(&mut slot.identity));
            *slot = Part { covers, ..part };
        }
        Ok(())
    }

    /// Parses a file, with its offsets counted on from those of the files before it.
    fn parse(&mut self, file: &PolicyFile) -> Result<(DeTable<'a>, usize), PolicyError> {
        let slot = self.texts.get(self.parts.len());
        // TOML keeps the line ends of multi-line strings, which would then reach the hash.
        let text = slot.map_or("", |it| it.get_or_init(|| file.text.replace("\r\n", "\n")));
        let offset = self.lines.append(&file.path, text);
        if offset + file.text.len() > Policy::MAX_BYTES {
            let fix = "merge similar rules with globs";
            let flaw = Flaw::new("the policy is larger than 4 MiB", fix);
            return Err(flaw.at(self.lines.number(offset)));
        }
        let table = DeTable::parse(text)
            .map_err(|error| super::syntax_error(&error, text, offset, &self.lines))?
            .into_inner();
        Ok(match offset {
            0 => (table, 0),
            _ => (shift_table(table, offset), offset),
        })
    }

    /// Adds the file unless it is there already, and gives all that it covers.
    fn include(
        &mut self,
        path: &Path,
        line: usize,
        read: &mut ReadFile<'_>,
    ) -> Result<BTreeSet<usize>, PolicyError> {
        let refuse = |message: String, fix: &str| Flaw::new(message, fix).at(line);
        let file = read(path)
            .map_err(|cause| refuse(cause, "name a policy file, by a path relative to this one"))?;
        let known = self
            .parts
            .iter()
            .position(|it| it.identity == file.identity);
        let index = known.unwrap_or(self.parts.len());
        if index == MAX_FILES {
            let message = format!("the policy has more than {MAX_FILES} files");
            return Err(refuse(message, "join some of them"));
        }
        if known.is_none() {
            self.add(file, read)?;
        }
        let covers = self.parts.get(index).map(|part| part.covers.clone());
        covers.filter(|it| !it.is_empty()).ok_or_else(|| {
            let message = format!("{} includes itself", path.display());
            refuse(message, "remove one `include` of the circle")
        })
    }

    /// Reads a file's own settings, and refuses any that is looser than one in `included`.
    fn describe(
        &self,
        fields: &Fields<'_>,
        included: &BTreeSet<usize>,
    ) -> Result<Part, PolicyError> {
        let default = fields.choice("default", &keys::DEFAULTS)?;
        let mandate_ttl = fields.duration("mandate_ttl")?;
        for other in included.iter().filter_map(|index| self.parts.get(*index)) {
            let key = if other.blocks_by_default && default == Some(Outcome::Allow) {
                "default"
            } else if other.mandate_ttl.is_some() && mandate_ttl > other.mandate_ttl {
                "mandate_ttl"
            } else {
                continue;
            };
            let message = format!("this would loosen `{key}` of {}", other.path.display());
            return Err(fields.fault(key, Flaw::new(message, "remove this line")));
        }
        let rules = fields.tables("rule")?;
        let first =
            |test: fn(&Fields<'_>) -> bool| rules.iter().find(|it| test(it)).map(Fields::line);
        Ok(Part {
            blocks_by_default: default == Some(Outcome::Block),
            mandate_ttl,
            first_allow: first(|rule| rule.text("kind") == Ok(Some("Allow"))),
            first_route: first(|rule| rule.text("kind") == Ok(Some("RouteToModel"))),
            first_reversible: first(|rule| rule.flag("reversible") == Ok(Some(true))),
            first_restore: first(|rule| rule.has("restore")),
            ..Part::default()
        })
    }

    /// Takes in a file's rules, and those of its settings that are the strictest so far.
    fn absorb(&mut self, table: DeTable<'a>, index: usize, part: &Part) -> Result<(), PolicyError> {
        let shortest = self.parts.iter().filter_map(|it| it.mandate_ttl).min();
        for (key, value) in table {
            let known = self.settings.get(key.get_ref().as_ref());
            let counts = match (key.get_ref().as_ref(), known) {
                ("rule", _) => {
                    if let DeValue::Array(rules) = value.into_inner() {
                        self.rules.extend(rules);
                    }
                    continue;
                }
                ("include", _) => false,
                ("name" | "description" | "version" | "test", _) => index == 0,
                (_, None) => true,
                ("default", _) => part.blocks_by_default,
                ("mandate_ttl", _) => part.mandate_ttl < shortest,
                (_, Some(known)) if to_json(known.get_ref()) == to_json(value.get_ref()) => false,
                (name, Some(known)) => {
                    let other = self.lines.files.name(self.lines.number(known.span().start));
                    let flaw = Flaw::new(
                        format!("`{name}` has another value on {other}"),
                        "remove this line, or make the two the same",
                    );
                    return Err(flaw.at(self.lines.number(value.span().start)));
                }
            };
            if counts {
                self.settings.insert(key, value);
            }
        }
        Ok(())
    }

    fn check_rules(&self) -> Result<(), PolicyError> {
        for strict in self.parts.iter().filter(|part| part.blocks_by_default) {
            let outside = (0..).zip(&self.parts);
            let mut outside = outside.filter(|(index, _)| !strict.covers.contains(index));
            if let Some(line) = outside.find_map(|(_, part)| part.first_allow) {
                let path = strict.path.display();
                let message = format!("this `Allow` would let in what {path} blocks by default");
                let fix = "move it into that file; to let in less, write a `Block` rule";
                return Err(Flaw::new(message, fix).at(line));
            }
        }
        for part in &self.parts {
            let mut others = self.parts.iter().filter(|it| it.identity != part.identity);
            if let Some(line) = part.first_restore
                && let Some(other) = others.find_map(|it| it.first_reversible)
            {
                let other = self.lines.files.name(other);
                let message = format!("this rule's `restore` could undo the masks on {other}");
                return Err(Flaw::new(message, "keep all reversible rules in one file").at(line));
            }
        }
        // Only one route is ever taken, so a route in one file could displace another's.
        let mut routes = self.parts.iter().filter_map(|part| part.first_route);
        if let (Some(line), Some(other)) = (routes.next(), routes.next()) {
            let other = self.lines.files.name(other);
            let message = format!("this `RouteToModel` could displace the one on {other}");
            return Err(Flaw::new(message, "keep all routes in one file").at(line));
        }
        Ok(())
    }
}

fn shift_table(table: DeTable<'_>, by: usize) -> DeTable<'_> {
    let members = table.into_iter();
    members
        .map(|(key, value)| (shift(key, by, |key| key), shift_value(value, by)))
        .collect()
}

fn shift_value(value: Spanned<DeValue<'_>>, by: usize) -> Spanned<DeValue<'_>> {
    shift(value, by, |value| match value {
        DeValue::Table(table) => DeValue::Table(shift_table(table, by)),
        DeValue::Array(items) => {
            DeValue::Array(items.into_iter().map(|it| shift_value(it, by)).collect())
        }
        scalar => scalar,
    })
}

fn shift<T>(spanned: Spanned<T>, by: usize, inside: impl FnOnce(T) -> T) -> Spanned<T> {
    let span = spanned.span();
    Spanned::new(span.start + by..span.end + by, inside(spanned.into_inner()))
}
