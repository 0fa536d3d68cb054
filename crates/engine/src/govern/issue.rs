//! Turning a verdict into a signed body and a mandate.

use diagnostic::Error;
use gate::ApprovalRequest;
use home::clock;
use home::keys::{self, Keychain};
use home::record;
use jiff::Timestamp;
use mandate::{Capability, Claims};
use receipt::{Content, GovernDecision};
use uuid::Uuid;
use verdict::{Approval, Decision, EVALUATOR_VERSION, Issued, Outcome, Verdict};

use super::Evaluation;
use super::append::Unrecorded;
use super::observe::Judgment;
use crate::approvals;

/// What a Decision does to an approval request.
#[derive(PartialEq)]
enum Effect {
    Opens,
    Spends,
    /// It joins a pending request, or is blocked by a denied one.
    Names,
}

impl Evaluation {
    pub(super) fn sign(
        &self,
        keychain: &Keychain,
        judgment: Judgment,
        now: Timestamp,
    ) -> Result<Unrecorded, Error> {
        let Judgment {
            verdict,
            observations,
            approval,
        } = judgment;
        let now = clock::to_millisecond(now);
        let effect = effect(&verdict, approval, now)?;
        let [for_behavior, for_pipeline, for_receipt] = ordered_ids(now)?;
        // An id of our own making holds nothing to mask.
        let id_and_label = |given: Option<&str>, fresh: Uuid| match given {
            Some(id) => (id.to_owned(), keychain.label(id)),
            None => {
                let id = fresh.simple().to_string();
                (id.clone(), id)
            }
        };
        let (behavior_id, behavior_label) = id_and_label(self.behavior.behavior_id(), for_behavior);
        let (pipeline_id, pipeline_label) = id_and_label(self.behavior.pipeline_id(), for_pipeline);

        let receipt_id = format!("r_{for_receipt}");
        let (mandate_id, mandate) = self.mint(keychain, &verdict, &receipt_id, now)?.unzip();
        let (effect, approval) = effect.unzip();
        let opened = approval.as_ref().filter(|_| effect == Some(Effect::Opens));
        // The ledger finds the records that change a request's state by `approval_id`.
        let changed = approval.as_ref().filter(|_| effect != Some(Effect::Names));
        let content = Content::GovernDecision(Box::new(GovernDecision {
            behavior_id: behavior_label,
            pipeline_id: pipeline_label,
            session_id: self.labels.session.clone(),
            behavior_type: self.behavior.kind().as_str().into(),
            phase: self.behavior.phase().as_str().into(),
            tool: self.labels.tool.clone(),
            outcome: verdict.outcome(),
            reason: verdict.reason().into(),
            details: verdict.details().clone(),
            obligations: verdict.recorded_obligations(),
            policy_hash: self.policy.hash().into(),
            evaluator: EVALUATOR_VERSION.into(),
            input_commitment: self.input.commitment.clone(),
            observations: canon_hash::to_value(&observations)?,
            counters: verdict.counters().into(),
            amounts: verdict.amounts().clone(),
            mandate_id,
            idempotency_key: self.idempotency.as_ref().map(|it| it.key.clone()),
            approval_id: changed.map(|request| request.request_id.clone()),
            opens_fingerprint: opened.map(|request| request.fingerprint.clone()),
            opens_until: opened.map(|request| clock::milliseconds(request.expires_at)),
            approval: approval.clone(),
            traceparent: self.behavior.traceparent().map(Into::into),
        }));
        let agent = self.labels.agent.clone();
        let body = record::sign(keychain, receipt_id.clone(), agent, content, now)?;
        let action = opened.map(|_| {
            let (payload, input) = (self.prepared.payload(), &self.input.bytes);
            approvals::hold(&self.policy, self.is_served, &self.behavior, payload, input)
        });
        let issued = Issued {
            behavior_id,
            pipeline_id,
            decided_at: now,
            receipt_id,
            mandate,
            approval,
        };
        Ok(Unrecorded {
            body,
            wants_proof: verdict.wants_proof(),
            decision: Decision::new(verdict, issued),
            action: action.transpose()?,
        })
    }

    /// The id and token of an allow's mandate. Only the id is recorded: the token is a credential,
    /// and its `action_hash` would let a reader of the log test guesses at the payload.
    fn mint(
        &self,
        keychain: &Keychain,
        verdict: &Verdict,
        receipt_id: &str,
        now: Timestamp,
    ) -> Result<Option<(String, String)>, Error> {
        let Some(payload) = verdict.payload() else {
            return Ok(None);
        };
        let capabilities = verdict.capabilities();
        let claims = Claims {
            mandate_id: format!("m_{}", Uuid::new_v4().simple()),
            iss: keychain.ledger.log.verifier().name().into(),
            sub: self.labels.agent.clone(),
            aud: self.behavior.audience().map(Into::into),
            iat: now.as_second(),
            exp: now
                .as_second()
                .saturating_add(self.policy.mandate_ttl().as_secs()),
            capabilities: capabilities
                .iter()
                .map(|(family, verb, name)| Capability::new(family, verb, name))
                .collect(),
            policy_hash: self.policy.hash().into(),
            action_hash: canon_hash::digest(payload)?,
            receipt_id: receipt_id.into(),
        };
        let token = keychain.mandate.sign(&claims).map_err(|error| {
            Error::unavailable(error.code(), error).at("cannot sign the mandate")
        })?;
        Ok(Some((claims.mandate_id, token)))
    }
}

fn effect(
    verdict: &Verdict,
    seen: Option<(String, Option<ApprovalRequest>)>,
    now: Timestamp,
) -> Result<Option<(Effect, Approval)>, Error> {
    Ok(match (verdict.outcome(), verdict.approval(), seen) {
        (Outcome::Allow, Some(_), Some((_, Some(request)))) => {
            Some((Effect::Spends, request.approval))
        }
        (Outcome::Escalate, Some(terms), Some((fingerprint, None))) => Some((
            Effect::Opens,
            Approval {
                request_id: format!("apr_{}", Uuid::new_v4().simple()),
                fingerprint,
                tier: terms.tier,
                matched_rule: terms.rule_id.clone(),
                expires_at: now.checked_add(terms.expires_in).unwrap_or(Timestamp::MAX),
                decided_by: None,
                decided_at: None,
                assertion_id: None,
                approvers: terms.approvers.clone(),
                reason: None,
            },
        )),
        (Outcome::Escalate | Outcome::Block, _, Some((_, Some(request)))) => {
            Some((Effect::Names, request.approval))
        }
        (Outcome::Allow, None, _) | (Outcome::Block, ..) => None,
        (Outcome::Allow | Outcome::Escalate, ..) => {
            return Err(Error::unavailable(
                "approval_unobserved",
                "the verdict rests on an approval that was not read",
            ));
        }
    })
}

/// They sort by time, so that the ledger's indexes grow at one end.
fn ordered_ids(now: Timestamp) -> Result<[Uuid; 3], Error> {
    let mut random = [[0; 10]; 3];
    keys::fill_random(random.as_flattened_mut())?;
    let time = now.as_millisecond().unsigned_abs();
    Ok(random.map(|random| uuid::Builder::from_unix_timestamp_millis(time, &random).into_uuid()))
}
