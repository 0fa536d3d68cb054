//! Reading from the ledger where an action's approval stands.

use diagnostic::Error;
use gate::{ApprovalRequest, RequestState};
use home::keys::Keychain;
use jiff::Timestamp;
use ledger::{Lookup, Writer};
use verdict::{ApprovalState, Verdict};

use super::Evaluation;
use crate::approvals;

/// The fingerprint that a new request would get, and the action's live request.
pub(super) type Found = (String, Option<ApprovalRequest>);

impl Evaluation {
    /// The action's fingerprint, then the one that covers the whole policy, which is what the
    /// requests in a ledger of the first format have.
    fn fingerprints(&self, keychain: &Keychain) -> [String; 2] {
        [Some(&self.prepared), None].map(|prepared| {
            approvals::fingerprint(keychain, &self.policy, &self.behavior, prepared)
        })
    }

    /// What [`Self::observe_approval`] asks of the ledger.
    pub(super) fn approval_lookups(&self, keychain: &Keychain, now: Timestamp) -> [Lookup; 3] {
        let [own, whole] = self.fingerprints(keychain).map(Lookup::Request);
        [
            own,
            whole,
            Lookup::OpenRequests(self.labels.agent.clone(), now),
        ]
    }

    /// What the policy is told. With `anew`, the live request is passed over.
    pub(super) fn observe_approval(
        &self,
        writer: &mut Writer<'_>,
        keychain: &Keychain,
        now: Timestamp,
        anew: bool,
    ) -> Result<(ApprovalState, Found), Error> {
        let [own, whole] = self.fingerprints(keychain);
        let mut live =
            |fingerprint| approvals::live(writer, keychain, fingerprint, now).transpose();
        let request = [&own, &whole]
            .into_iter()
            .filter(|_| !anew)
            .find_map(|it| live(it));
        let request = request.transpose()?;
        let state = match request.as_ref().map(|request| request.state) {
            Some(RequestState::Approved) => ApprovalState::Granted,
            Some(RequestState::Denied) => ApprovalState::Denied,
            Some(_) => ApprovalState::Pending,
            None => {
                let open = writer.open_requests(&self.labels.agent, now)?;
                let pending = open.saturating_sub(self.void_requests.unwrap_or(0));
                match pending < self.policy.max_pending() {
                    true => ApprovalState::None,
                    false => ApprovalState::Capped,
                }
            }
        };
        Ok((state, (own, request)))
    }
}

/// Whether a rule now objects whose approvers the live request did not ask for.
pub(super) fn needs_new_request(verdict: &Verdict, found: Option<&Found>) -> bool {
    let request = found.and_then(|(_, request)| request.as_ref());
    (verdict.approval().zip(request)).is_some_and(|(terms, it)| !terms.are_met_by(&it.approval))
}
