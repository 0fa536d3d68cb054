//! One record of any kind: what happened, why, and all that was signed.

use askama::Template;
use audit::{Filter, Order};
use axum::extract::{Path, State};
use canon_hash::Value;
use diagnostic::Error;
use engine::Engine;
use receipt::{GovernDecision, Kind};

use super::jev::{self, Consultation};
use super::markup::{self, Markup};
use super::rows::{self, Row};
use super::session::Operator;
use super::{Dashboard, Page, links, member, render};

/// A longer action is cut, since a browser would stall on it.
const MAX_ACTION_BYTES: usize = 1 << 20;
/// How many records are read to find those of the same call to a model.
const MAX_RELATED: usize = 64;
/// How far past a Decision the log is searched for the receipt of its call.
const RECEIPT_REACH: u64 = 100_000;
/// The members that have a place of their own on the page, or that only a verifier needs.
const NOT_LISTED: &str = "schema kind receipt_id tenant_id actor_passport created_at key_id \
    approval_id fingerprint invocation_id session_id decisions";

#[derive(Template)]
#[template(path = "record.html")]
struct RecordPage {
    operator: Operator,
    row: Row,
    /// What is wrong with the things stored beside the signed record.
    faults: Vec<String>,
    action: Action,
    consultations: Vec<Consultation>,
    /// For a model receipt, the Decisions that it was made for. For one of those, the receipt.
    related: Vec<Row>,
    /// The signed members, masked.
    members: Value,
    policy: Option<String>,
}

/// What can be shown of a Decision's input.
enum Action {
    Whole(Markup),
    Start(Markup),
    Gone,
    /// It is not a Decision's record, or its input does not match.
    Nothing,
}

pub(super) async fn show(
    State(Dashboard { state, .. }): State<Dashboard>,
    operator: Operator,
    Path(id): Path<String>,
) -> Page {
    let work = move |engine: &Engine| render(&RecordPage::read(engine, operator, &id)?);
    state.run_slow(work).await
}

impl RecordPage {
    fn read(engine: &Engine, operator: Operator, id: &str) -> Result<Self, Error> {
        let entry = audit::entry(engine, id).map_err(|error| match error.code() {
            "record_not_found" => error.with_fix("check the id, or paste it into the search box"),
            _ => error,
        })?;
        let body = entry.body.clone();
        let mut page = Self {
            operator,
            faults: Vec::new(),
            action: Action::Nothing,
            consultations: Vec::new(),
            related: Vec::new(),
            members: audit::masked(&entry.fields.clone().into()),
            policy: None,
            row: Row {
                body: body.map_err(|why| Error::unverified("record_unreadable", why))?,
                summary: String::new(),
                entry,
            },
        };
        let this_row = Filter {
            receipt_id: Some(id.into()),
            ..Filter::default()
        };
        let listed = audit::entries(engine, &this_row, 1)?.into_iter();
        page.faults.extend(listed.filter_map(|it| it.body.err()));
        // The signed record is shown even if what is kept beside it is damaged.
        for add in [
            Self::add_action,
            Self::add_policy,
            Self::add_jev,
            Self::add_model_call,
        ] {
            let added = add(&mut page, engine);
            page.faults.extend(added.err().map(|it| it.to_string()));
        }
        Ok(page)
    }

    fn add_action(&mut self, engine: &Engine) -> Result<(), Error> {
        if self.row.decision().is_none() {
            return Ok(());
        }
        self.action = match &audit::kept_input(engine, &self.row.entry)? {
            None => Action::Gone,
            Some(input) => {
                let mut shown = input["payload"].clone();
                if let Some(members) = shown.as_object_mut().filter(|_| !input["cwd"].is_null()) {
                    members.entry("cwd".into()).or_insert(input["cwd"].clone());
                }
                match shown.to_string() {
                    json if json.len() <= MAX_ACTION_BYTES => Action::Whole(markup::tree(&shown)),
                    json => {
                        let (start, _) = json.split_at(json.floor_char_boundary(1 << 16));
                        Action::Start(markup::line(start))
                    }
                }
            }
        };
        Ok(())
    }

    fn add_policy(&mut self, engine: &Engine) -> Result<(), Error> {
        if let Some(decision) = self.row.decision() {
            let text = audit::policy_text(engine, &decision.policy_hash)?;
            self.policy = Some(audit::masked_text(&text));
        }
        Ok(())
    }

    fn add_jev(&mut self, engine: &Engine) -> Result<(), Error> {
        let Row { body, entry, .. } = &self.row;
        if let Some(decision) = body.decision() {
            for id in jev::receipts(decision) {
                let consultation = Consultation::read(engine, id, Some(decision))?;
                self.consultations.extend(consultation);
            }
        } else if body.content.kind() == Kind::ModelInvocation {
            let asker = jev::asker(engine, entry.index, body)?;
            let decision = asker.as_ref().and_then(|it| it.decision());
            let consultation = Consultation::read(engine, &body.receipt_id, decision)?;
            self.consultations.extend(consultation);
            if let Some(asker) = &asker {
                self.related.extend(rows::find(engine, &asker.receipt_id)?);
            }
        }
        Ok(())
    }

    /// The gateway's receipt names the Decisions on its call, and is signed after them.
    fn add_model_call(&mut self, engine: &Engine) -> Result<(), Error> {
        let Row { body, entry, .. } = &self.row;
        if let Some(call) = self.row.model_call() {
            for id in call.decisions.iter().take(MAX_RELATED) {
                self.related.extend(rows::find(engine, id)?);
            }
        } else if let Some(session) = self.row.session() {
            let later = Filter {
                kind: Some(Kind::ModelInvocation),
                actor: Some(body.actor_passport.clone()),
                session_id: Some(session.into()),
                from_index: Some(entry.index),
                before_index: Some(entry.index + RECEIPT_REACH),
                ..Filter::default()
            };
            let calls = audit::entries_in(engine, &later, Order::OldestFirst, MAX_RELATED as u64)?;
            let names_it = |row: &Row| {
                row.model_call()
                    .is_some_and(|it| it.decisions.contains(&body.receipt_id))
            };
            let calls = rows::lines(engine, calls)?.into_iter().flatten();
            self.related.extend(calls.filter(names_it));
        }
        Ok(())
    }

    /// The members that the page spells out, where the record has them.
    fn facts(&self) -> Vec<(String, Markup)> {
        let (members, details) = (&self.members, member(&self.members, ["details"]));
        let facts = match self.row.decision() {
            Some(decision) => {
                let mut evidence = details["evidence"].clone();
                // Origins are spelt out, with links.
                evidence.as_object_mut().map(|it| it.remove("origins"));
                let named = [
                    ("Reason", members["reason"].clone()),
                    ("Rule", rule(decision).into()),
                    ("Evidence", evidence),
                    ("Recorded fields", details["recorded"].clone()),
                    ("Obligations", members["obligations"].clone()),
                    ("Shadow rules", details["shadow"].clone()),
                    ("Failed open", details["failed_open"].clone()),
                    ("Trace", members["traceparent"].clone()),
                ];
                Vec::from(named.map(|(label, value)| (label.to_owned(), value)))
            }
            None => {
                let own = members.as_object().into_iter().flatten();
                let own = own.filter(|(name, _)| is_listed(name));
                let label = |name: &str| markup::capitalized(&name.replace('_', " "));
                own.map(|(name, it)| (label(name), it.clone())).collect()
            }
        };
        let shown = |(label, value)| match value {
            Value::Null => None,
            Value::String(text) => Some((label, markup::line(&text))),
            Value::Array(items) if items.is_empty() => None,
            Value::Object(members) if members.is_empty() => None,
            _ => Some((label, markup::tree(&value))),
        };
        facts.into_iter().filter_map(shown).collect()
    }

    fn is_stub(&self) -> bool {
        (self.row.model_call()).is_some_and(|call| call.provider == decide::OFFLINE_STUB)
    }

    fn link_to(&self, receipt_id: &str) -> String {
        links::record(receipt_id)
    }

    fn json(&self) -> String {
        canon_hash::to_string_pretty(&self.members).unwrap_or_default()
    }
}

fn rule(decision: &GovernDecision) -> Option<String> {
    let details = &decision.details;
    let (id, kind) = (details.rule_id.as_ref()?, details.rule_kind.as_ref()?);
    Some(audit::masked_text(&format!("{id} ({kind})")))
}

fn is_listed(name: &str) -> bool {
    !name.ends_with("_hash") && NOT_LISTED.split(' ').all(|other| other != name)
}
