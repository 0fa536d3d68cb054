//! Decisions that read and write what a session remembers, in a long session and in a short one.

use anyhow::{Context, Result, ensure};
use canon_hash::json;
use engine::{Engine, LoadedPolicy};
use verdict::{Behavior, Outcome, Policy, templates};

use crate::home::Home;
use crate::measure;
use crate::report::{Figure, Row};
use crate::rig::Rig;

const ROUNDS: usize = 500;

pub(super) fn run(rig: &Rig) -> Result<Vec<Row>> {
    let home = Home::empty(rig)?;
    let engine = home.engine()?;
    let policy = LoadedPolicy::from(Policy::parse(templates::SUPPORT_AGENT)?);
    let long = Session::with_results(&engine, &policy, "long", 1000)?;
    let short = Session::with_results(&engine, &policy, "short", 10)?;
    let (ours, base) =
        measure::by_turns(ROUNDS, |round| long.mail(round), |round| short.mail(round))?;
    let work = "Restore an address and check its origin, in a session of 1,000 results";
    Ok(vec![
        Row::cost(work, Figure::Seconds(ours), "one of 10", base).target(1.5),
    ])
}

struct Session<'a> {
    engine: &'a Engine,
    policy: &'a LoadedPolicy,
    /// A mail to each customer's placeholder, and the address that it must reach.
    mails: Vec<(Behavior, String)>,
}

impl<'a> Session<'a> {
    fn with_results(
        engine: &'a Engine,
        policy: &'a LoadedPolicy,
        id: &str,
        results: usize,
    ) -> Result<Self> {
        let call = |tool, args| Behavior::tool_call("bot", tool, args)?.with_session(id);
        let mut mails = Vec::new();
        for customer in 0..results {
            let address = format!("customer.{customer}@mailhost.example");
            let record = json!({"id": customer, "email": &address, "plan": "gold"});
            let lookup = call("lookup_customer", json!({"id": customer}))?.with_response(record)?;
            let seen = engine.govern(policy, &lookup)?;
            let to = seen.payload().and_then(|it| it["response"].get("email"));
            mails.push((
                call(
                    "send_email",
                    json!({"to": to, "body": "Your order has shipped."}),
                )?,
                address,
            ));
        }
        Ok(Self {
            engine,
            policy,
            mails,
        })
    }

    fn mail(&self, round: usize) -> Result<()> {
        let (mail, address) = self
            .mails
            .get(round * 7 % self.mails.len())
            .context("no mail")?;
        let decision = self.engine.govern(self.policy, mail)?;
        let to = decision
            .payload()
            .and_then(|it| it["args"].get("to")?.as_str());
        ensure!(
            decision.outcome() == Outcome::Allow && to == Some(address),
            "a Decision is wrong"
        );
        Ok(())
    }
}
