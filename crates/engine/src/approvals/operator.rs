//! Who rules, and whether a rule's `approvers` include them.

use std::collections::BTreeMap;

use diagnostic::Error;
use gate::ApprovalRequest;
use serde::{Deserialize, Serialize};
use verdict::Authority;

use crate::tokens::{Identity, Role};

/// Whoever rules on a request, and what vouches for their name and groups.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Operator {
    name: String,
    groups: Vec<String>,
    authority: Authority,
}

const LOCAL: &str = "local";

impl Operator {
    /// Someone who can open the home and claims this name. They match no `approvers`.
    pub fn local(name: &str) -> Self {
        Self::new(name, Vec::new(), LOCAL)
    }

    /// Someone whom an OpenID Connect provider vouched for. The caller has verified its token.
    pub fn signed_in(issuer: &str, subject: &str, name: &str, groups: Vec<String>) -> Self {
        let mut operator = Self::new(name, groups, "oidc");
        operator.authority.issuer = Some(issuer.into());
        operator.authority.subject = Some(subject.into());
        operator
    }

    /// The holder of a token. An agent, which may only withdraw its own requests, keeps the name
    /// that its Decisions carry.
    pub fn holding(token: &Identity) -> Self {
        let [label, _] = &token.labels;
        let name = match token.role {
            Role::Operator => &token.name,
            Role::Agent => label,
        };
        let mut operator = Self::new(name, token.groups.clone(), "token");
        operator.authority.token_id = Some(token.id.clone());
        operator
    }

    fn new(name: &str, groups: Vec<String>, method: &str) -> Self {
        Self {
            name: name.into(),
            groups,
            authority: Authority {
                method: method.into(),
                token_id: None,
                issuer: None,
                subject: None,
                matched: BTreeMap::new(),
            },
        }
    }

    /// The name on their rulings.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The first of these names and `group:` entries that stands for them.
    pub fn entry_in<'a>(&self, list: &'a [String]) -> Option<&'a String> {
        let matches = |entry: &&String| match entry.strip_prefix("group:") {
            Some(group) => self.groups.iter().any(|own| own == group),
            None if entry.contains('@') => entry.eq_ignore_ascii_case(&self.name),
            None => **entry == self.name,
        };
        (list.iter().find(matches)).filter(|_| self.authority.method != LOCAL)
    }

    /// The authority on which they would grant `request`.
    ///
    /// # Errors
    /// A rule that holds it names approvers, and they are not among them (`not_an_approver`).
    pub fn authority_to_grant(&self, request: &ApprovalRequest) -> Result<Authority, Error> {
        let mut authority = self.authority.clone();
        for (rule, list) in &request.approval.approvers {
            let entry = self.entry_in(list).ok_or_else(|| {
                let message = format!("the rule `{rule}` lets only {} approve", list.join(" or "));
                Error::forbidden("not_an_approver", message).with_fix(match &*authority.method {
                    LOCAL => "nothing checks a name given here, so use the dashboard, or set CRUX_JEV_URL and an approver's CRUX_JEV_TOKEN",
                    _ => "ask one of them",
                })
            })?;
            authority.matched.insert(rule.clone(), entry.clone());
        }
        Ok(authority)
    }

    /// What vouches for them, which is all that a denial or a withdrawal needs.
    pub(super) fn authority(&self) -> Authority {
        self.authority.clone()
    }
}
