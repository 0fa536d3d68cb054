//! What is kept, encrypted, beside a request, and how it shows whether a policy edit voids it.
//!
//! The first line is the action that a person is shown. The second says which policy asked. If that
//! policy keeps no inputs and changed nothing in the action, the input follows.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use canon_hash::{Value, json};
use diagnostic::Error;
use gate::ApprovalRequest;
use home::keys::Keychain;
use ledger::Slot;
use serde::{Deserialize, Serialize};
use verdict::{Behavior, Policy, Prepared};

use super::Reading;
use crate::LoadedPolicy;

pub(super) struct Held<'a> {
    pub(super) action: &'a [u8],
    source: PolicySource,
    input: Option<&'a [u8]>,
}

/// The policy that asked.
#[derive(Default, Serialize, Deserialize)]
struct PolicySource {
    hash: String,
    path: Option<String>,
    /// Whether it was a server's. The servers of one ledger share a policy, whatever its path.
    is_served: bool,
    /// Whether the fingerprint covers all of it, so that any edit voids the request.
    is_bound: bool,
}

/// The policy files that one read has needed. `None` stands for one that does not load here.
pub(super) type PoliciesInForce = BTreeMap<String, Option<Arc<LoadedPolicy>>>;

/// Names one action as this policy would run it. A grant is found by it.
pub(crate) fn fingerprint(
    keychain: &Keychain,
    policy: &Policy,
    behavior: &Behavior,
    prepared: Option<&Prepared>,
) -> String {
    let basis = match prepared.filter(|it| !is_bound(policy, behavior, it.payload())) {
        Some(prepared) => prepared.approval_basis(),
        None => policy.hash().into(),
    };
    keychain.keyed_hash("fingerprint", &[&behavior.fingerprint_material(&basis)])
}

/// With the original not kept, nothing could show what an edited policy would make of it.
fn is_bound(policy: &Policy, behavior: &Behavior, payload: &Value) -> bool {
    !policy.keep_inputs() && behavior.payload() != payload
}

/// What to keep beside a new request. `payload` is what would run.
pub(crate) fn hold(
    policy: &LoadedPolicy,
    is_served: bool,
    behavior: &Behavior,
    payload: &Value,
    input: &[u8],
) -> Result<Vec<u8>, Error> {
    let source = PolicySource {
        hash: policy.hash().into(),
        path: policy.path().map(|path| path.display().to_string()),
        is_served,
        is_bound: is_bound(policy, behavior, payload),
    };
    let action =
        json!({"type": behavior.kind().as_str(), "cwd": behavior.cwd(), "payload": payload});
    let mut lines = vec![canon_hash::to_vec(&action)?, canon_hash::to_vec(&source)?];
    lines.extend((!policy.keep_inputs() && !source.is_bound).then(|| input.into()));
    Ok(lines.join(&b'\n'))
}

impl<'a> Held<'a> {
    pub(super) fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        let mut lines = bytes.splitn(3, |byte| *byte == b'\n');
        Ok(Self {
            action: lines.next().unwrap_or_default(),
            source: (lines.next().map(canon_hash::from_slice).transpose()?).unwrap_or_default(),
            input: lines.next(),
        })
    }
}

impl Reading<'_, '_> {
    /// Whether the policy in force is known to give this action another fingerprint. Where that is
    /// not known, a grant is still safe: it can be spent only under the fingerprint that it names.
    pub(super) fn is_void(
        &mut self,
        request: &ApprovalRequest,
        held: &Held<'_>,
    ) -> Result<bool, Error> {
        let policy = self.policy_in_force(&held.source);
        let Some(policy) = policy.filter(|policy| policy.hash() != held.source.hash) else {
            return Ok(false);
        };
        if held.source.is_bound {
            return Ok(true);
        }
        let kept = self.reader.attachment(request.index, Slot::Input)?;
        let input = held.input.or(kept.as_deref());
        let again =
            input.and_then(|input| audit::input::prepare_again(input, &policy, self.keychain));
        Ok(again.is_some_and(|(behavior, prepared)| {
            fingerprint(self.keychain, &policy, &behavior, Some(&prepared))
                != request.approval.fingerprint
        }))
    }

    fn policy_in_force(&mut self, source: &PolicySource) -> Option<Arc<LoadedPolicy>> {
        if let Some(served) = self
            .engine
            .served_policy
            .as_ref()
            .filter(|_| source.is_served)
        {
            return Some(served());
        }
        // A policy that came through a pipe cannot be read again, and trying could wait for ever.
        let read = |path: &String| {
            let file = Some(Path::new(path)).filter(|path| path.is_file())?;
            LoadedPolicy::read(file).ok().map(Arc::new)
        };
        let entry = self.policies.entry(source.path.clone()?);
        entry.or_insert_with_key(read).clone()
    }
}
