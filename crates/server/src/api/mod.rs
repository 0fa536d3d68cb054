//! The JSON routes.
//!
//! `openapi.json` is generated from the table below and the handlers' types. After changing either,
//! run `cargo test -p cruxjev-server --features schema --lib openapi`, which rewrites it.

mod approvals;
mod audit;
mod crux;
mod decide;
mod decisions;
#[cfg(all(test, feature = "schema"))]
mod openapi;
mod status;
mod tappass;

use axum::Router;
use axum::extract::{FromRequestParts, Query};
use axum::http::request::Parts;
use axum::middleware::{from_fn_with_state, map_response};
use axum::routing::{self, MethodRouter};
use diagnostic::Error;
use serde::de::DeserializeOwned;

use crate::problem::Problem;
use crate::state::State;

const OPENAPI: &str = include_str!("openapi.json");

/// Makes both the router and the OpenAPI document from one table.
///
/// A group is a tag. A route is a doc comment, whose first line is its summary, then its method,
/// path, operation id and handler. Either may end with a function that wraps its handlers.
macro_rules! routes {
    ($($tag:ident $(, $wrap_all:ident)? {
        $($(#[doc = $line:literal])+ $method:ident $path:literal $id:ident => $handler:path $(, $wrap:ident)?;)+
    })+) => {
        pub(crate) fn router(state: &State) -> Router {
            let mut router = Router::new();
            $(for (path, route) in [$(($path, {
                let route: MethodRouter<State> = routing::$method($handler);
                $(let route = $wrap(route, state);)?
                route
            })),+] {
                $(let route = $wrap_all(route);)?
                router = router.route(path, route);
            })+
            router.with_state(state.clone())
        }

        #[cfg(all(test, feature = "schema"))]
        fn describe(document: &mut openapi::Document) {
            $($(document.add(
                [stringify!($tag), stringify!($method), $path, stringify!($id)],
                &[$($line),+],
                $handler,
            );)+)+
        }
    };
}

routes! {
    Govern {
        /// Judge an action and record the Decision.
        /// Every outcome is a 200. On an allow, run the Decision's payload, not the one that was
        /// sent.
        post "/v1/decisions" createDecision => decisions::create;
        /// Which of these tools the policy shows the caller.
        /// A definition that is new or has changed is recorded, for this caller alone.
        post "/v1/tools/visible" visibleTools => decisions::visible_tools;
        /// Check a mandate without spending it.
        post "/v1/tokens/verify" verifyMandate => decisions::check_mandate;
    }
    Decide {
        /// Ask Jev and record the answers.
        /// Needs decide:run, and query:read for any entity but agent:NAME or for crux_query.
        /// Answers that were not recorded come in the `result` of a 502.
        post "/v1/decide" decide => decide::ask;
    }
    TapPass {
        /// Judge an action for a client that applies no obligation.
        /// A call whose payload would have to change is blocked. The reply is never a 5xx.
        post "/v1/govern" govern => tappass::govern, fail_closed;
        /// Acknowledge execution reports and drop them.
        post "/v1/events" reportEvents => tappass::events;
        /// Always empty: mandates only expire.
        get "/v1/mandates/revoked" revokedMandates => tappass::revoked;
    }
    Approvals {
        /// Approval requests, newest first.
        get "/v1/me/approvals" listApprovals => approvals::list;
        /// One request.
        get "/v1/me/approvals/{id}" getApproval => approvals::show;
        /// Wait until a request is settled; 408 while it is pending.
        get "/v1/me/approvals/{id}/wait" waitForApproval => approvals::wait;
        /// Approve or deny, as an operator.
        /// 409 if it is settled or void, 403 if it needs a passkey or another approver, 422 for a
        /// standing grant.
        post "/v1/me/approvals/{id}/decide" ruleOnApproval => approvals::decide;
        /// Deny every open request, or those of one agent, as an operator.
        post "/v1/me/approvals/deny-all" denyAllApprovals => approvals::deny_all;
        /// Withdraw a request or an unspent grant.
        post "/v1/me/approvals/{id}/cancel" cancelApproval => approvals::cancel;
        /// Approve the open request for one tool call, as an operator.
        post "/v1/govern/approve" approveCall => approvals::approve_call;
    }
    Audit {
        /// Records, newest first.
        get "/v1/audit" listRecords => audit::list;
        /// One record, checked.
        get "/v1/audit/{id}" getRecord => audit::show;
        /// A C2SP tlog-proof that holds the record.
        get "/v1/audit/{id}/proof" proveRecord => audit::proof;
        /// The signed checkpoint.
        get "/v1/checkpoint" getCheckpoint => audit::checkpoint;
        /// Prove that the log extends an earlier checkpoint; 409 if it does not.
        post "/v1/checkpoint/consistency" proveGrowth => audit::consistency;
    }
    Server {
        /// The keys that sign mandates.
        get "/.well-known/jwks.json" getJwks => status::jwks;
        /// The keyring of records and checkpoints, current key first.
        get "/v1/receipts/signing-keys" getSigningKeys => status::signing_keys;
        /// The release and its capabilities.
        get "/v1/version" getVersion => status::version;
        /// The same, with TapPass's protocol version.
        get "/health" getTapPassHealth => status::tappass_health;
        /// Liveness, and the state of the policy.
        get "/healthz" getHealth => status::alive;
        /// Whether the ledger can be read; 503 if not.
        get "/readyz" getReadiness => status::ready;
        /// Prometheus metrics (metrics:read).
        get "/metrics" getMetrics => status::metrics;
        /// This document.
        get "/openapi.json" getOpenApi => status::openapi;
    }
    Crux, in_crux_codes {
        /// Write the next version of a fact (facts:write).
        put "/v1/facts" putFact => crux::put_fact;
        /// Write several facts, all or none (facts:write).
        put "/v1/facts/bulk" putFacts => crux::put_facts;
        /// Search facts (query:read).
        get "/v1/facts" searchFacts => crux::search_facts;
        /// One version of a fact (query:read).
        get "/v1/facts/{id}" getFact => crux::fact;
        /// Every version of an entity's facts (query:read).
        get "/v1/facts/entity/{*entity}" listFacts => crux::facts;
        /// Trusted context within a budget (query:read).
        get "/v1/context" getContext => crux::context;
        /// The same, with its parameters in the body (query:read).
        post "/v1/context" postContext => crux::posted_context;
        /// Sign a model_invocation draft (facts:write and sessions:write).
        /// 409 RECEIPT_ID_CONFLICT for an id in use, 422 for any other kind.
        post "/v1/mediation/receipts" mintReceipt => crux::mint;
        /// Whole records, newest first (query:read).
        get "/v1/observations/aggregate" newestObservations => crux::newest;
        /// Whole records, oldest first (query:read).
        get "/v1/sessions/{id}/observations" oldestObservations => crux::oldest;
        /// Always 422 RESERVED_OBSERVATION_KIND.
        post "/v1/sessions/{id}/observations" observe => crux::observe;
        /// One whole record, of any age (receipts:read).
        get "/v1/receipts/{id}" getReceipt => crux::receipt;
        /// The server's check of a record (receipts:read).
        get "/v1/receipts/{id}/verification" verifyReceipt => crux::verification;
    }
}

fn fail_closed(route: MethodRouter<State>, state: &State) -> MethodRouter<State> {
    route.route_layer(from_fn_with_state(state.clone(), tappass::fail_closed))
}

fn in_crux_codes(route: MethodRouter<State>) -> MethodRouter<State> {
    route.layer(map_response(crux::respell))
}

/// The query string, with a bad one refused as a problem document.
struct Params<T>(T);

impl<T: DeserializeOwned> FromRequestParts<State> for Params<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &State) -> Result<Self, Problem> {
        let query = Query::try_from_uri(&parts.uri).map_err(|rejection| {
            // The parser's message may quote the value. Only the name in front of it is kept.
            let message = rejection.body_text();
            let cause = message.split(": ").nth(1).unwrap_or_default();
            Error::invalid(
                "bad_query",
                format!("the query string is not acceptable: {cause:.64}"),
            )
            .with_fix("see /openapi.json for this route's parameters")
        })?;
        Ok(Self(query.0))
    }
}
