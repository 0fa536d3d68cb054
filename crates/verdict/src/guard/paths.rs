//! The `ProtectPaths` rule.

use canon_hash::{Value, json};
use shell_guard::{Access, Analysis, Context, PathSet, Touch};

use super::{Surroundings, listed};
use crate::Behavior;
use crate::policy::{Fields, Flaw, PolicyError};
use crate::text::label;

const POLICY: &str = "$CRUX_JEV_POLICY";
const PLACEHOLDERS: [&str; 3] = ["$CRUX_JEV_HOME", POLICY, "$HOME"];

#[derive(Debug)]
pub(crate) struct ProtectedPaths {
    patterns: Vec<String>,
    reads: bool,
}

impl ProtectedPaths {
    pub(crate) fn read(fields: &Fields<'_>) -> Result<Self, PolicyError> {
        let patterns = fields.required("paths", |fields, key| fields.list(key, check_pattern))?;
        Ok(Self {
            patterns,
            reads: fields.flag("reads")?.unwrap_or(false),
        })
    }

    /// Evidence of the protected paths that are reached. It names the policy's patterns, not the
    /// agent's paths.
    pub(crate) fn reached(
        &self,
        analysis: &Analysis,
        behavior: &Behavior,
        surroundings: &Surroundings,
    ) -> Option<Value> {
        let mut touches = analysis
            .touches
            .iter()
            .filter(|touch| self.reads || touch.access != Access::Read)
            .peekable();
        touches.peek()?;
        let context = surroundings.context(behavior);
        let compile = |written| {
            let included = surroundings.included_paths.iter().cloned();
            let included = included.filter(|_| written == POLICY);
            let paths = included.chain([resolve(written, surroundings)?]);
            Some((written, PathSet::new(paths, &context)))
        };
        let patterns: Vec<(&str, PathSet)> = self
            .patterns
            .iter()
            .map(String::as_str)
            .filter_map(compile)
            .collect();
        let reached = touches.filter_map(|touch| {
            let (written, _) = patterns.iter().find(|(written, protected)| {
                protected.reached_by(touch).is_some()
                    && (*written != POLICY || may_be_policy(touch, surroundings))
            })?;
            let access = match touch.access {
                Access::Read => "read",
                Access::Write => "write",
                Access::Delete => "delete",
            };
            Some(json!({"pattern": label(written), "access": access}))
        });
        listed("paths", reached)
    }
}

/// A `PathSet` takes any path for a possible folder. The policy is known to be a file, so that
/// `find . -name '*.pyc' -delete` does not reach one that is kept in the project.
fn may_be_policy(touch: &Touch, surroundings: &Surroundings) -> bool {
    let name = |path: &str| format!("/{}", path.rsplit(['/', '\\']).next().unwrap_or(path));
    let files = surroundings
        .policy_path
        .iter()
        .chain(&surroundings.included_paths);
    let policy = PathSet::new(files.map(|path| name(path)), &Context::default());
    touch.recursive
        || policy
            .reached_by(&Touch {
                path: name(&touch.path),
                ..touch.clone()
            })
            .is_some()
}

/// `None` if the pattern names a place that these surroundings do not have.
fn resolve(pattern: &str, surroundings: &Surroundings) -> Option<String> {
    for (name, place) in surroundings.variables() {
        if let Some(rest) = pattern
            .strip_prefix('$')
            .and_then(|pattern| pattern.strip_prefix(name))
        {
            return place.map(|place| format!("{place}{rest}"));
        }
    }
    Some(pattern.to_owned())
}

fn check_pattern(pattern: &str) -> Result<String, Flaw> {
    if pattern.is_empty() || pattern.trim() != pattern || pattern.contains(char::is_control) {
        return Err(Flaw::never_fires(
            "a path is empty or has stray spaces",
            "retype the path",
        ));
    }
    let (first, rest) = pattern.split_at(pattern.find('/').unwrap_or(pattern.len()));
    let first = match first
        .strip_prefix("${")
        .and_then(|name| name.strip_suffix('}'))
    {
        Some(name) => format!("${name}"),
        None => first.to_owned(),
    };
    if first.starts_with('$') && !PLACEHOLDERS.contains(&first.as_str()) {
        return Err(Flaw::unknown("placeholder", &first, PLACEHOLDERS));
    }
    let pattern = first + rest;
    let is_unclosed = pattern
        .rsplit_once('[')
        .is_some_and(|(_, after)| !after.contains(']'));
    if is_unclosed || pattern.contains(['{', '}']) || pattern.starts_with('!') || rest.contains('$')
    {
        let fix = "use `*`, `?`, `[abc]` and `**`, with a placeholder only at the start; list alternatives one by one";
        return Err(Flaw::new(
            format!("`{}` is not a valid path glob", label(&pattern)),
            fix,
        ));
    }
    Ok(pattern)
}
