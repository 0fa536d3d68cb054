//! The requests that wait for a person, and rulings on them.

use askama::Template;
use audit::Filter;
use axum::extract::{Path, Query, State};
use axum::response::{AppendHeaders, IntoResponse, Redirect, Response};
use canon_hash::{Map, Value};
use diagnostic::Error;
use engine::Engine;
use engine::passkeys::Purpose;
use gate::{ApprovalRequest, RequestState, Ruling};
use jiff::{SignedDuration, Timestamp};
use receipt::Kind;
use serde::Deserialize;
use verdict::Tier;

use super::markup::{self, Markup};
use super::session::{Bare, Operator, Posted};
use super::{Dashboard, Page, passkeys, render};
use crate::problem::Problem;
use crate::reply::Json;

pub(super) const PATH: &str = "/approvals";
const PAGE: usize = 20;
/// A longer action is shown, and can be approved, only on its own page. None is shown in part.
const LISTED_BYTES: usize = 1200;
/// A longer one is on no page. Nobody reads it there, and its markup can be forty times its size.
const SHOWN_BYTES: usize = 1 << 20;

/// One request, as a page shows it.
struct Card {
    request: ApprovalRequest,
    action: Option<Markup>,
    /// The action's size as JSON, if it is kept.
    bytes: Option<usize>,
}

impl Card {
    fn new(request: ApprovalRequest, max_bytes: usize) -> Self {
        let action = request.action.as_ref();
        let bytes = request.action_bytes;
        let shown = action.filter(|_| bytes <= Some(max_bytes));
        let action = shown.map(|action| markup::tree(&flattened(action)));
        Self {
            request,
            action,
            bytes,
        }
    }

    fn fits_a_page(&self) -> bool {
        self.bytes.is_some_and(|bytes| bytes <= SHOWN_BYTES)
    }

    fn id(&self) -> &str {
        &self.request.approval.request_id
    }

    /// The tool's name where that is short, since the action itself is shown below it.
    fn title(&self) -> &str {
        let action = self.request.action.as_ref().unwrap_or(&Value::Null);
        let payload = &action["payload"];
        let tool = payload["tool"].as_str();
        tool.filter(|tool| (1..=128).contains(&tool.len()))
            .or(action["type"].as_str())
            .unwrap_or(&self.request.approval.matched_rule)
    }

    fn is_pending(&self) -> bool {
        self.request.state == RequestState::Pending
    }

    fn is_open(&self) -> bool {
        self.is_pending() || self.request.state == RequestState::Approved
    }

    fn needs_passkey(&self) -> bool {
        self.request.approval.tier == Tier::Signed
    }

    fn settled_at(&self) -> Timestamp {
        let approval = &self.request.approval;
        approval.decided_at.unwrap_or(approval.expires_at)
    }

    fn standing(&self) -> &'static str {
        match self.request.state {
            RequestState::Pending => "Still waiting.",
            RequestState::Approved => "It may run once, when the agent sends it again.",
            RequestState::Spent => {
                "Approved, and allowed once. Another run needs another approval."
            }
            RequestState::Denied => "It is blocked until the request expires.",
            RequestState::Cancelled => "The agent may ask again.",
            RequestState::Expired => "Expired before it ran. The agent may ask again.",
        }
    }
}

/// The action with its payload's members at the top, unless one could pass for `type` or `cwd`.
fn flattened(action: &Value) -> Value {
    let payload = action["payload"].as_object();
    let Some(payload) = payload.filter(|it| it.get("type").or(it.get("cwd")).is_none()) else {
        return action.clone();
    };
    let mut members = Map::from([
        ("type", action["type"].clone()),
        ("cwd", action["cwd"].clone()),
    ]);
    members.retain(|_, value| !value.is_null());
    members.extend(payload.clone());
    Value::Object(members)
}

#[derive(Template)]
#[template(path = "approvals.html")]
struct ListPage {
    operator: Operator,
    has_passkey: bool,
    ruled: Option<Card>,
    cards: Vec<Card>,
    older: Option<u64>,
    recent: Vec<Card>,
}

#[derive(Deserialize)]
pub(super) struct Listing {
    before: Option<u64>,
    ruled: Option<String>,
}

pub(super) async fn list(
    State(Dashboard { state, .. }): State<Dashboard>,
    operator: Operator,
    Query(listing): Query<Listing>,
) -> Result<Response, Problem> {
    let work = move |engine: &Engine| {
        let pending = engine::approvals::list(engine, true, listing.before, PAGE as u64 + 1)?;
        let last = pending.get(PAGE - 1).filter(|_| pending.len() > PAGE);
        let older = last.map(|request| request.index);
        let cards = pending.into_iter().take(PAGE);
        let ruled = listing
            .ruled
            .and_then(|id| engine::approvals::find(engine, &id).ok());
        let page = ListPage {
            has_passkey: !engine::passkeys::list(engine, Some(&operator.name))?.is_empty(),
            operator,
            ruled: ruled.map(|request| Card::new(request, 0)),
            cards: cards
                .map(|request| Card::new(request, LISTED_BYTES))
                .collect(),
            older,
            recent: recently_settled(engine)?,
        };
        // Only an empty list: a new request must never slide under a pointer that is about to click.
        let refresh = page
            .cards
            .is_empty()
            .then_some(("refresh", "10; url=/approvals"));
        Ok((AppendHeaders(refresh), render(&page)?).into_response())
    };
    state.run(work).await
}

fn recently_settled(engine: &Engine) -> Result<Vec<Card>, Error> {
    let requests = engine::approvals::list(engine, false, None, 2 * PAGE as u64)?.into_iter();
    let mut cards: Vec<_> = requests.map(|request| Card::new(request, 0)).collect();
    cards.retain(|card| !card.is_pending());
    cards.sort_by_key(|card| std::cmp::Reverse(card.settled_at()));
    cards.truncate(PAGE / 2);
    Ok(cards)
}

#[derive(Template)]
#[template(path = "approval.html")]
struct RequestPage {
    operator: Operator,
    has_passkey: bool,
    card: Card,
    details: Value,
    ruling: Option<String>,
}

pub(super) async fn show(
    State(Dashboard { state, .. }): State<Dashboard>,
    operator: Operator,
    Path(id): Path<String>,
) -> Page {
    let work = move |engine: &Engine| {
        let request = engine::approvals::find(engine, &id)?;
        render(&RequestPage {
            has_passkey: !engine::passkeys::list(engine, Some(&operator.name))?.is_empty(),
            operator,
            details: canon_hash::to_value(&request.details)?,
            ruling: ruling_record(engine, &request)?,
            card: Card::new(request, SHOWN_BYTES),
        })
    };
    state.run(work).await
}

/// The id of the record of the last ruling on a request.
fn ruling_record(engine: &Engine, request: &ApprovalRequest) -> Result<Option<String>, Error> {
    let Some(at) = request.approval.decided_at else {
        return Ok(None);
    };
    let kind = match request.state {
        RequestState::Denied => Kind::ApprovalDenial,
        RequestState::Cancelled => Kind::ApprovalCancellation,
        _ => Kind::ApprovalGrant,
    };
    let filter = Filter {
        kind: Some(kind),
        since: Some(at),
        until: at.checked_add(SignedDuration::from_millis(1)).ok(),
        ..Filter::default()
    };
    let mut rulings = audit::entries(engine, &filter, PAGE as u64)?
        .into_iter()
        .flat_map(|entry| entry.body);
    let ruling = rulings.find(|it| it.content.approval_id() == Some(&request.approval.request_id));
    Ok(ruling.map(|body| body.receipt_id))
}

#[derive(Deserialize)]
pub(super) struct RulingForm {
    ruling: Ruling,
    signed: Option<String>,
}

pub(super) async fn rule(
    State(Dashboard { state, site }): State<Dashboard>,
    Path(id): Path<String>,
    Posted(operator, form): Posted<RulingForm>,
) -> Result<Redirect, Problem> {
    let work = move |engine: &Engine| {
        let (request, _) = match (form.ruling, form.signed) {
            (Ruling::Approve, Some(json)) => {
                let (request, signed) = (
                    engine::approvals::find(engine, &id)?,
                    passkeys::answer(&json)?,
                );
                let assertion = engine::passkeys::verify_assertion(
                    engine,
                    &site.party,
                    &operator.name,
                    &request,
                    &signed,
                )?;
                engine::approvals::approve_signed(engine, &id, assertion, &operator.name)?
            }
            (ruling, _) => engine::approvals::rule_on(engine, &id, ruling, &operator.name)?,
        };
        let id = request.approval.request_id;
        Ok(Redirect::to(&format!("{PATH}?ruled={id}")))
    };
    state.run(work).await
}

pub(super) async fn challenge(
    State(Dashboard { state, site }): State<Dashboard>,
    Path(id): Path<String>,
    Posted(operator, _): Posted<Bare>,
) -> Result<Json, Problem> {
    let work = move |engine: &Engine| {
        let request = engine::approvals::find(engine, &id)?;
        if request.state != RequestState::Pending {
            let why = format!("the request is already {}", request.state.as_str());
            return Err(Error::invalid("approval_settled", why));
        }
        let challenge =
            engine::passkeys::challenge(engine, &operator.name, Purpose::Approve(&request))?;
        passkeys::ask(challenge, &site, &operator)
    };
    state.run(work).await
}
