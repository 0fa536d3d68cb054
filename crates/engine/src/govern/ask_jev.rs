//! `AskJev`: the question goes through `decide`, so its answer has a receipt of its own.

use decide::{Decided, Failure, Layout, Request};
use diagnostic::Error;
use verdict::{JevAnswer, JevQuestion};

use super::Evaluation;
use crate::Engine;

impl Engine {
    /// An answer that was not recorded counts as no answer, which the policy turns into a block.
    pub(super) fn ask_jev(&self, question: JevQuestion, action: &Evaluation) -> JevAnswer {
        let rule_id = question.rule_id.clone();
        match self.decide_for_rule(question, action) {
            Ok(decided) => JevAnswer {
                probability: decided.answers().noul(&rule_id),
                receipt_id: Some(decided.receipt_id().into()),
            },
            Err(error) => {
                self.notify(&error.at(format!("rule {rule_id}")));
                JevAnswer::default()
            }
        }
    }

    fn decide_for_rule(
        &self,
        question: JevQuestion,
        action: &Evaluation,
    ) -> Result<Decided, Error> {
        let mut request = Request {
            questions: canon_hash::from_value(question.questions)?,
            untrusted: question.untrusted,
            state_layout: Layout::SplitV1,
            // The receipt's `prompt_hash` would otherwise let a reader test guesses at the action.
            untrusted_source: format!("agent-action/{}", action.input.salt),
            token_budget: 1000,
            ..Request::new(question.entity)
        };
        request.model = question.model.unwrap_or(request.model);
        decide::decide(
            &decide::LedgerStore::new(self, &action.labels.agent),
            self.jev()?,
            &request,
        )
        .map_err(|failure| match failure {
            Failure::NoAnswer(error) => error,
            Failure::NotRecorded(failure) => Error::unavailable("not_recorded", failure),
        })
    }
}
