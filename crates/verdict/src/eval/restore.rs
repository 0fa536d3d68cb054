//! The first step of evaluation: placeholders become their values, so that every rule sees those.

use std::sync::Arc;

use canon_hash::{Value, json};

use super::{Hit, Prepared, Stance};
use crate::policy::Rule;
use crate::scan::Scan;
use crate::session::{Restored, restore};
use crate::{Findings, Handlers, Obligation, ObligationType, Outcome};

const CANNOT_RESTORE: &str = "It holds a placeholder, and a call cannot be changed here to hold the real value. \
    Ask the user to do this step.";

impl Prepared {
    /// Returns a hit for each rule that restored something. A rule's selectors say where it masks,
    /// and have no bearing on where it restores.
    pub(super) fn restore(&mut self, handlers: &Handlers) -> Vec<Hit> {
        let mut restorations = Vec::new();
        for (rule, scan) in self.policy.clone().reversible_rules() {
            let hit = |stance, evidence| Hit {
                rule: Arc::clone(rule),
                granted: None,
                stance,
                action: Outcome::Block,
                evidence,
            };
            match self.restore_for(rule, scan, handlers) {
                Ok(None) => {}
                Ok(Some((obligation, evidence))) => {
                    self.applied.push(obligation.clone());
                    restorations.push(hit(Stance::Obliges(obligation.into()), evidence));
                }
                Err((reason, evidence)) => self.insert(hit(Stance::Failed(reason), evidence)),
            }
        }
        restorations
    }

    fn restore_for(
        &mut self,
        rule: &Rule,
        scan: &Scan,
        handlers: &Handlers,
    ) -> Result<Option<(Obligation, Value)>, (&'static str, Value)> {
        let Some(Restored { payload, paths }) = restore(&self.behavior, scan, &mut self.issuer)?
        else {
            return Ok(None);
        };
        // A front end that runs what it submitted would send the placeholder.
        if !handlers.can_apply(ObligationType::Redact) {
            return Err((
                "obligation_failed",
                json!({"obligation": "redact", "advice": CANNOT_RESTORE}),
            ));
        }
        let restored = self.behavior.with_payload(payload);
        self.behavior = restored.map_err(|error| {
            (
                "obligation_failed",
                json!({"obligation": "redact", "error": error.to_string()}),
            )
        })?;
        let evidence = json!({"restored": paths.clone()});
        Ok(Some((
            scan.obligation(rule, Findings::default(), paths),
            evidence,
        )))
    }
}
