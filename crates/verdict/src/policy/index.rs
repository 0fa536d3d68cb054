//! Finds the rules that may concern a tool without looking at the others.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use aho_corasick::AhoCorasick;

use super::{Pattern, Rule};

/// Up to this many globs, trying each is cheaper than building an automaton.
const FEW_GLOBS: usize = 8;

/// Rule positions by tool name. It may offer a rule that does not match, never the reverse.
#[derive(Default)]
pub(super) struct ToolIndex {
    /// Rules with no `tools`, or with a glob that is not indexed.
    always: Vec<usize>,
    by_name: HashMap<String, Vec<usize>>,
    /// An automaton over one fragment of each glob, and the rules behind each fragment.
    by_fragment: Option<(AhoCorasick, Vec<Vec<usize>>)>,
}

impl ToolIndex {
    pub(super) fn new(rules: &[Arc<Rule>]) -> Self {
        let mut index = Self::default();
        let mut globs = Vec::new();
        for rule in rules {
            if rule.tools.is_none() {
                index.always.push(rule.position);
            }
            for pattern in rule.tools.iter().flatten() {
                if pattern.is_exact() {
                    index
                        .by_name
                        .entry(pattern.source().to_owned())
                        .or_default()
                        .push(rule.position);
                } else {
                    globs.push((pattern, rule.position));
                }
            }
        }
        index.add_globs(&globs);
        index.always.sort_unstable();
        index.always.dedup();
        index
    }

    fn add_globs(&mut self, globs: &[(&Pattern, usize)]) {
        let mut uses = HashMap::<&str, usize>::new();
        for fragment in globs.iter().flat_map(|(glob, _)| glob.fragments()) {
            *uses.entry(fragment).or_default() += 1;
        }
        let mut rules = BTreeMap::<&str, Vec<usize>>::new();
        for (glob, position) in globs {
            // The rarest fragment: `mcp__*__drop_a` and `mcp__*__drop_b` share their first.
            let rarest = glob
                .fragments()
                .min_by_key(|it| (uses.get(it).copied(), std::cmp::Reverse(it.len())));
            match rarest {
                Some(fragment) => rules.entry(fragment).or_default().push(*position),
                None => self.always.push(*position),
            }
        }
        match (globs.len() > FEW_GLOBS).then(|| AhoCorasick::new(rules.keys())) {
            Some(Ok(automaton)) => {
                self.by_fragment = Some((automaton, rules.into_values().collect()))
            }
            _ => self.always.extend(rules.into_values().flatten()),
        }
    }

    /// Positions in ascending order, each once.
    pub(super) fn positions(&self, tool: Option<&str>) -> impl Iterator<Item = usize> {
        let mut named: Vec<usize> = Vec::new();
        if let Some(tool) = tool {
            named.extend(self.by_name.get(tool).into_iter().flatten());
            if let Some((automaton, rules)) = &self.by_fragment {
                let found = automaton.find_overlapping_iter(tool);
                named.extend(
                    found
                        .filter_map(|it| rules.get(it.pattern().as_usize()))
                        .flatten(),
                );
            }
        }
        // With nothing named, the usual case, nothing is allocated.
        let always: &[usize] = if named.is_empty() {
            &self.always
        } else {
            named.extend(&self.always);
            named.sort_unstable();
            named.dedup();
            &[]
        };
        always.iter().copied().chain(named)
    }
}

#[cfg(test)]
mod tests {
    use crate::Policy;

    #[test]
    fn rules_about_other_tools_are_never_visited() {
        for shape in [
            "tool_#_x",
            "tool_#_*",
            "*_#_x",
            "mcp__*__tool_#_*",
            "tool_#_{x,y}",
            "t?ol_#_?",
        ] {
            let rule = |n: usize| {
                format!(
                    "[[rule]]\nid='{n}'\nkind='Block'\ntools='{}'\n",
                    shape.replace('#', &n.to_string())
                )
            };
            let policy = Policy::parse(&(0..1000).map(rule).collect::<String>()).unwrap();
            let visited: Vec<_> = policy
                .candidates(Some(if shape.starts_with("mcp") {
                    "mcp__a__tool_7_x"
                } else {
                    "tool_7_x"
                }))
                .map(|rule| rule.position)
                .collect();
            assert_eq!(visited, [7], "{shape}");
        }
    }
}
