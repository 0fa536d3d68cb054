//! `RateLimit`: a number of calls in a window, or with `sum` a budget.

use canon_hash::Value;
use jiff::SignedDuration;

use super::{Effect, Fields, Flaw, PolicyError, keys};
use crate::Amount;
use crate::condition::{Compiler, Condition};

/// Who shares one rate limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Per {
    Agent,
    Session,
    All,
}

#[derive(Debug)]
pub(crate) struct Budget {
    pub(crate) sum: Condition,
    pub(crate) max: Amount,
    pub(crate) window: SignedDuration,
    pub(crate) per: Per,
}

fn scope(fields: &Fields<'_>) -> Result<(SignedDuration, Per), PolicyError> {
    let per = fields.choice("per", &keys::SCOPES)?.unwrap_or(Per::Agent);
    Ok((fields.required("window", Fields::duration)?, per))
}

pub(super) fn read_count(fields: &Fields<'_>) -> Result<Effect, PolicyError> {
    let max = fields.required("max", Fields::count)?;
    let (window, per) = scope(fields)?;
    Ok(Effect::RateLimit { max, window, per })
}

pub(super) fn read_budget(
    fields: &Fields<'_>,
    sum: &str,
    compiler: &mut Compiler,
) -> Result<Effect, PolicyError> {
    let (window, per) = scope(fields)?;
    let sum = compiler
        .compile_sum(sum)
        .map_err(|flaw| fields.fault("sum", flaw))?;
    let max = match fields.required("max", Fields::json)? {
        Value::Number(max) if max.is_integer() => max.as_u64().map(Amount::from),
        max => max.as_f64().and_then(|max| max.to_string().parse().ok()),
    };
    let flaw = || {
        Flaw::new(
            "`max` must be a number from 0 to 1e18",
            "write it as max = 2000",
        )
    };
    let max = max
        .filter(|max| *max <= Amount::LARGEST)
        .ok_or_else(|| fields.fault("max", flaw()))?;
    let budget = Budget {
        sum,
        max,
        window,
        per,
    };
    if budget.is_measured_afterwards() && fields.has("phase") {
        let why = "this `sum` is counted after each call, and checked before the next";
        return Err(fields.fault("phase", Flaw::new(why, "remove `phase`")));
    }
    Ok(Effect::Budget(budget))
}

impl Budget {
    /// Whether the amount is known only from the result, as the tokens that a model used are.
    pub(crate) fn is_measured_afterwards(&self) -> bool {
        self.sum.reads_usage() || self.sum.reads_response()
    }

    /// Whether a call of this `amount` must be stopped. One that is not yet measured is stopped
    /// once nothing is left.
    pub(crate) fn is_passed(&self, spent: Amount, amount: Option<Amount>) -> bool {
        amount.map_or(spent >= self.max, |amount| spent.plus(amount) > self.max)
    }
}
