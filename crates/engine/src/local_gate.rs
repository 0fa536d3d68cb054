use std::sync::Arc;

use diagnostic::Error;
use gate::{ApprovalRequest, Gate, Rewrite, Ruling, ToolQuery, VisibleTools};
use verdict::{Behavior, Decision, Handlers};

use crate::tools::{self, Reporter};
use crate::{Engine, GovernOptions, LoadedPolicy, approvals};

/// An engine and a policy, as a [`Gate`].
pub struct LocalGate {
    engine: Arc<Engine>,
    policy: Arc<LoadedPolicy>,
}

impl LocalGate {
    /// Several gates may share one engine.
    pub fn new(engine: impl Into<Arc<Engine>>, policy: impl Into<Arc<LoadedPolicy>>) -> Self {
        Self {
            engine: engine.into(),
            policy: policy.into(),
        }
    }
}

impl Gate for LocalGate {
    fn govern(&self, behavior: &Behavior, rewrite: Rewrite) -> Result<Decision, Error> {
        let none = (rewrite == Rewrite::Impossible).then(Handlers::empty);
        let options = GovernOptions {
            handlers: none.as_ref(),
            ..GovernOptions::default()
        };
        self.engine.govern_with(&self.policy, behavior, options)
    }

    fn visible_tools(&self, agent: &str, query: &ToolQuery) -> Result<VisibleTools, Error> {
        tools::visible(&self.engine, &self.policy, agent, Reporter::Agent, query)
    }

    fn approvals(&self, only_pending: bool, limit: u64) -> Result<Vec<ApprovalRequest>, Error> {
        approvals::list(&self.engine, only_pending, None, limit)
    }

    fn approval(&self, request_id: &str) -> Result<ApprovalRequest, Error> {
        approvals::find(&self.engine, request_id)
    }

    fn rule_on(
        &self,
        request_id: &str,
        ruling: Ruling,
        operator: &str,
        reason: Option<&str>,
    ) -> Result<(ApprovalRequest, String), Error> {
        let operator = approvals::Operator::local(operator);
        let ruling = approvals::NewRuling::new(ruling, &operator, reason);
        approvals::record(&self.engine, request_id, ruling)
    }

    fn check_rewriter(&self) -> Result<(), Error> {
        self.policy
            .check_rewriter(self.engine.config.rewriter.as_ref())
    }
}
