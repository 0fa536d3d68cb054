//! Which files a recursive search opens.

use super::glob::Name;
use super::zones::SOURCE_FILES;
use crate::text::{fits, is_known, listed};

/// ripgrep's names for common file types, with the files that each selects.
const FILE_TYPES: &[(&str, &str)] = &[
    ("py python", "*.py *.pyi"),
    ("js javascript", "*.js *.jsx *.mjs *.cjs *.vue"),
    ("ts typescript", "*.ts *.tsx *.mts *.cts"),
    ("rust", "*.rs"),
    ("go", "*.go"),
    ("c cpp", "*.c *.h *.cc *.cpp *.cxx *.hh *.hpp"),
    ("java", "*.java *.jsp *.properties"),
    ("kotlin", "*.kt *.kts"),
    ("ruby", "*.rb *.rake *.gemspec gemfile rakefile config.ru"),
    ("php", "*.php *.phtml"),
    ("cs csharp", "*.cs"),
    ("swift", "*.swift"),
    ("scala", "*.scala *.sbt"),
    ("dart", "*.dart"),
    ("elixir", "*.ex *.exs *.eex *.heex"),
    ("lua", "*.lua"),
    ("vue", "*.vue"),
    ("svelte", "*.svelte"),
    ("html", "*.html *.htm *.ejs"),
    ("css", "*.css *.scss"),
    ("md markdown", "*.md *.mdx *.markdown"),
    ("sql", "*.sql *.psql"),
    ("json", "*.json *.sarif composer.lock"),
    ("yaml", "*.yaml *.yml"),
    ("toml", "*.toml cargo.lock"),
    ("txt", "*.txt"),
];

/// Past this many globs, a filter selects every file.
const MOST_GLOBS: usize = 64;

/// Which files below a folder a search opens. The default is all of them.
///
/// ```
/// use shell_guard::{Access, Context, Filter, PathSet, Touch};
///
/// let context = Context::default();
/// let mut filter = Filter::default();
/// filter.glob("*.{py,md}");
/// let search = Touch { recursive: true, filter, ..Touch::file(".", Access::Read, &context) };
/// assert_eq!(PathSet::new([".env"], &context).reached_by(&search), None);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Filter {
    skips_hidden: bool,
    /// If there are any, a file's name must match one of these.
    included: Vec<String>,
    excluded_files: Vec<String>,
    excluded_folders: Vec<String>,
}

impl Filter {
    /// Leaves out hidden files and folders, other than those that a glob selects, as ripgrep does.
    pub fn skip_hidden(&mut self) {
        self.skips_hidden = true;
    }

    /// Adds a glob as ripgrep reads it: `*.py` or `src/**/*.{ts,tsx}` selects files, and `!vendor`
    /// leaves out files and folders. A later glob overrides an earlier one.
    pub fn glob(&mut self, glob: &str) {
        let Some(excluded) = glob.strip_prefix('!') else {
            return self.include(glob);
        };
        let excluded = excluded.trim_start_matches("**/");
        let folder = excluded.strip_suffix("/**").or(excluded.strip_suffix('/'));
        self.exclude_folders(folder.unwrap_or(excluded));
        if folder.is_none() {
            self.exclude_files(excluded);
        }
    }

    /// Selects the files of one of ripgrep's types, such as `py`. An unknown type may be any file.
    pub fn file_type(&mut self, name: &str) {
        let known = FILE_TYPES.iter().find(|(names, _)| listed(names, name));
        for glob in known.map_or("*", |(_, globs)| globs).split(' ') {
            self.include(glob);
        }
    }

    /// Every file but those that `globs` name or that lie in a folder that they name.
    pub(crate) fn without<'a>(globs: impl Iterator<Item = &'a str>) -> Self {
        let mut filter = Self::default();
        globs.for_each(|glob| filter.glob(&format!("!{glob}")));
        filter
    }

    pub(crate) fn include(&mut self, glob: &str) {
        let globs = alternatives(glob).filter(|_| self.included.len() < MOST_GLOBS);
        for glob in globs.unwrap_or_else(|| vec!["*".to_owned()]) {
            let name = glob.rsplit('/').next().filter(|name| !name.is_empty());
            let name = name.unwrap_or("*").to_owned();
            let selected = Name::new(&name);
            let stands = |excluded: &String| !selected.intersects(&Name::new(excluded));
            self.excluded_files.retain(stands);
            if !self.included.contains(&name) {
                self.included.push(name);
            }
        }
    }

    pub(crate) fn exclude_files(&mut self, glob: &str) {
        exclude(&mut self.excluded_files, glob);
    }

    pub(crate) fn exclude_folders(&mut self, glob: &str) {
        exclude(&mut self.excluded_folders, glob);
    }

    /// The length of all its globs.
    pub(crate) fn size(&self) -> usize {
        let globs = [&self.included, &self.excluded_files, &self.excluded_folders];
        globs.into_iter().flatten().map(String::len).sum()
    }

    /// The globs that ask for files by name, such as `.env*`, and not only by kind, such as `*.json`.
    pub(super) fn named_files(&self) -> impl Iterator<Item = Name> {
        let named = self.included.iter().filter(|glob| !glob.starts_with('*'));
        named.map(|glob| Name::new(glob))
    }

    /// Whether the search opens anything at `way`, the names that lead down from where it starts.
    pub(super) fn opens(&self, way: &[Name], is_file: bool) -> bool {
        let (file, folders) = match way.split_last() {
            Some((file, folders)) if is_file => (Some(file), folders),
            _ => (None, way),
        };
        let is_selected = |name: &Name| self.included.iter().any(|glob| selects(glob, name));
        let is_skipped = |name: &Name, excluded: &[String]| {
            excluded.iter().any(|glob| fits(glob, &name.text))
                || (self.skips_hidden && name.text.starts_with('.') && !is_selected(name))
        };
        !folders
            .iter()
            .any(|folder| is_skipped(folder, &self.excluded_folders))
            && file.is_none_or(|file| {
                !is_skipped(file, &self.excluded_files)
                    && (self.included.is_empty() || is_selected(file))
            })
    }
}

fn exclude(excluded: &mut Vec<String>, glob: &str) {
    let globs = alternatives(glob).unwrap_or_default().into_iter();
    excluded.extend(globs.filter(|glob| is_known(glob)));
    excluded.truncate(MOST_GLOBS);
}

fn selects(glob: &str, protected: &Name) -> bool {
    // `*.py` and `.env*` both match `.env.py`, but nobody means that file by either.
    let is_code = glob.starts_with("*.")
        && glob != "*.sh"
        && (listed(SOURCE_FILES, glob)
            || listed(
                "*.pyi *.mjs *.cjs *.mts *.cts *.vue *.mdx *.markdown *.html *.css *.scss",
                glob,
            ));
    let is_dotfile_family = protected.text.starts_with('.') && protected.text.ends_with('*');
    !(is_code && is_dotfile_family) && Name::new(glob).intersects(protected)
}

/// `glob` with its braces expanded, unless they are nested, unclosed or too many.
fn alternatives(glob: &str) -> Option<Vec<String>> {
    let Some((start, rest)) = glob.split_once('{') else {
        return Some(vec![glob.to_owned()]);
    };
    let (choices, end) = rest.split_once('}')?;
    let is_plain =
        !rest.contains('{') && glob.len() < 4096 && choices.split(',').count() < MOST_GLOBS;
    is_plain.then(|| {
        let spell = |choice| format!("{start}{choice}{end}");
        choices.split(',').map(spell).collect()
    })
}
