//! The past as another policy would have made it: which calls it would have allowed, and when.
//!
//! An action that could not be judged again may or may not have been allowed. So each question has
//! two answers, one for either case, and a verdict is certain only if both lead to it.

use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;

use super::replay::Past;

#[derive(Default)]
pub(super) struct History {
    uses: HashMap<String, Times>,
    /// Actions that may have counted towards any limit.
    possible_uses: Times,
    sessions: HashMap<Session, Tools>,
}

/// An agent, and its session if it named one.
type Session = (String, Option<String>);

/// Whether to count the fewest or the most actions that could have been allowed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Bound {
    Least,
    Most,
}

#[derive(Default)]
struct Tools {
    certain: BTreeSet<String>,
    possible: BTreeSet<String>,
}

/// Sorted, even where the clock stepped back.
#[derive(Default)]
struct Times(Vec<Timestamp>);

impl History {
    pub(super) fn allowed(&mut self, past: &Past, counters: &[String]) {
        for counter in counters {
            self.uses
                .entry(counter.clone())
                .or_default()
                .add(past.decided_at);
        }
        self.tools(past).certain.extend(past.decision.tool.clone());
    }

    pub(super) fn possibly_allowed(&mut self, past: &Past) {
        self.possible_uses.add(past.decided_at);
        self.tools(past).possible.extend(past.decision.tool.clone());
    }

    pub(super) fn uses(&self, counter: &str, after: Timestamp, bound: Bound) -> u64 {
        let certain = self.uses.get(counter).map_or(0, |times| times.after(after));
        certain
            + if bound == Bound::Most {
                self.possible_uses.after(after)
            } else {
                0
            }
    }

    pub(super) fn session_tools(&self, past: &Past, bound: Bound) -> Vec<String> {
        match self.sessions.get(&session(past)) {
            Some(tools) if bound == Bound::Most => {
                tools.certain.union(&tools.possible).cloned().collect()
            }
            Some(tools) => tools.certain.iter().cloned().collect(),
            None => Vec::new(),
        }
    }

    fn tools(&mut self, past: &Past) -> &mut Tools {
        self.sessions.entry(session(past)).or_default()
    }
}

fn session(past: &Past) -> Session {
    (past.agent_id.clone(), past.decision.session_id.clone())
}

impl Times {
    fn add(&mut self, time: Timestamp) {
        self.0
            .insert(self.0.partition_point(|earlier| *earlier <= time), time);
    }

    fn after(&self, time: Timestamp) -> u64 {
        (self.0.len() - self.0.partition_point(|earlier| *earlier <= time)) as u64
    }
}
