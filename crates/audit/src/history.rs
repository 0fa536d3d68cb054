//! The past as another policy would have made it: which calls it would have allowed, and when.
//!
//! An action that was not judged again may or may not have been allowed. So each question has
//! two answers, one for either case, and a verdict is certain only if both lead to it.

use std::collections::{BTreeSet, HashMap, HashSet};

use jiff::{SignedDuration, Timestamp};
use ledger::{Limit, Outline, SessionKey};
use verdict::{Amount, Notebook, Origin, OriginQuery, Outcome, Prepared, Verdict};

use super::replay::Past;

#[derive(Default)]
pub(super) struct History {
    uses: HashMap<String, Times>,
    /// For each budget, the time of each amount and the running total, oldest first.
    totals: HashMap<String, Vec<(Timestamp, Amount)>>,
    /// Actions that may have counted towards any limit.
    possible_uses: Times,
    sessions: HashMap<SessionKey, Tools>,
    notebooks: HashMap<SessionKey, Notebook>,
    /// The sessions in which an action may have vouched for anything.
    unknown_sessions: HashSet<SessionKey>,
}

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
    pub(super) fn add(&mut self, past: &Past, prepared: &Prepared, verdict: &Verdict) {
        for (counter, amount) in verdict.amounts() {
            let totals = self.totals.entry(counter.clone()).or_default();
            // A clock that steps back frees nothing.
            let (latest, total) = totals
                .last()
                .copied()
                .unwrap_or((past.decided_at, Amount::ZERO));
            totals.push((latest.max(past.decided_at), total.plus(*amount)));
        }
        if verdict.outcome() != Outcome::Allow {
            return;
        }
        if let Some(note) = prepared.note() {
            self.notebooks
                .entry(session(past))
                .or_default()
                .keep(past.receipt_id.clone(), note);
        }
        for counter in verdict.counters() {
            self.uses
                .entry(counter.clone())
                .or_default()
                .add(past.decided_at);
        }
        let tools = self.sessions.entry(session(past)).or_default();
        tools.certain.extend(past.decision.tool.clone());
    }

    pub(super) fn possibly_allowed(&mut self, action: Outline) {
        self.possible_uses.add(action.at);
        self.unknown_sessions.insert(action.session.clone());
        let tools = self.sessions.entry(action.session).or_default();
        tools.possible.extend(action.tool);
    }

    pub(super) fn uses(&self, limit: &Limit, now: Timestamp, bound: Bound) -> u64 {
        let possible = (bound == Bound::Most).then_some(&self.possible_uses);
        let lists = self.uses.get(&limit.counter).into_iter().chain(possible);
        lists.map(|times| times.covered(limit, now)).sum()
    }

    pub(super) fn spent(
        &self,
        counter: &str,
        window: SignedDuration,
        now: Timestamp,
        bound: Bound,
    ) -> Amount {
        let limit = Limit {
            counter: counter.into(),
            max: 0,
            window,
        };
        if bound == Bound::Most && self.possible_uses.covered(&limit, now) > 0 {
            return Amount::LARGEST;
        }
        let totals = self.totals.get(counter).map_or(&[][..], Vec::as_slice);
        let expired = totals.partition_point(|&(used, _)| used <= now && !limit.covers(used, now));
        let total = |count: usize| Some(totals.get(count.checked_sub(1)?)?.1);
        total(totals.len())
            .unwrap_or_default()
            .minus(total(expired).unwrap_or_default())
    }

    pub(super) fn origins(&self, past: &Past, query: &OriginQuery, bound: Bound) -> Vec<Origin> {
        let notes = self
            .notebooks
            .get(&session(past))
            .map(|it| it.find(&query.keys()));
        let mut origins = query.answer(&notes.unwrap_or_default());
        if bound == Bound::Most && self.unknown_sessions.contains(&session(past)) {
            for origin in &mut origins {
                origin.vouched_by.get_or_insert_default();
            }
        }
        origins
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
}

pub(super) fn outline(past: &Past) -> Outline {
    Outline {
        at: past.decided_at,
        session: session(past),
        tool: past.decision.tool.clone(),
    }
}

fn session(past: &Past) -> SessionKey {
    SessionKey {
        actor: past.agent_id.clone(),
        id: past.decision.session_id.clone().unwrap_or_default(),
    }
}

impl Times {
    fn add(&mut self, time: Timestamp) {
        self.0
            .insert(self.0.partition_point(|earlier| *earlier <= time), time);
    }

    fn covered(&self, limit: &Limit, now: Timestamp) -> u64 {
        let start = (self.0).partition_point(|&used| used <= now && !limit.covers(used, now));
        let end = (self.0).partition_point(|&used| used <= now || limit.covers(used, now));
        (end - start) as u64
    }
}
