//! The JSON routes. `openapi.json` describes exactly those of [`routes`].

mod approvals;
mod audit;
mod crux;
mod decide;
mod decisions;
mod status;
mod tappass;

use axum::Router;
use axum::extract::{FromRequestParts, Query};
use axum::handler::Handler;
use axum::http::request::Parts;
use axum::middleware::{from_fn_with_state, map_response};
use axum::routing::{MethodFilter, MethodRouter, on};
use diagnostic::Error;
use serde::de::DeserializeOwned;

use crate::problem::Problem;
use crate::state::State;

const OPENAPI: &str = include_str!("openapi.json");
const GET: MethodFilter = MethodFilter::GET;
const POST: MethodFilter = MethodFilter::POST;
const PUT: MethodFilter = MethodFilter::PUT;

struct Route {
    path: &'static str,
    handler: MethodRouter<State>,
    #[cfg(test)]
    method: MethodFilter,
}

pub(crate) fn router(state: &State) -> Router {
    let add = |router: Router<State>, route: Route| router.route(route.path, route.handler);
    let all = routes(state).into_iter().fold(Router::new(), add);
    all.with_state(state.clone())
}

fn routes(state: &State) -> Vec<Route> {
    let fail_closed = from_fn_with_state(state.clone(), tappass::fail_closed);
    let mut routes = vec![
        route(POST, "/v1/decisions", decisions::create),
        route(POST, "/v1/tools/visible", decisions::visible_tools),
        route(POST, "/v1/tokens/verify", decisions::check_mandate),
        route(POST, "/v1/decide", decide::ask),
        route(POST, "/v1/govern", tappass::govern.layer(fail_closed)),
        route(POST, "/v1/events", tappass::events),
        route(GET, "/v1/mandates/revoked", tappass::revoked),
        route(GET, "/v1/me/approvals", approvals::list),
        route(GET, "/v1/me/approvals/{id}", approvals::show),
        route(GET, "/v1/me/approvals/{id}/wait", approvals::wait),
        route(POST, "/v1/me/approvals/{id}/decide", approvals::decide),
        route(POST, "/v1/me/approvals/{id}/cancel", approvals::cancel),
        route(POST, "/v1/govern/approve", approvals::approve_call),
        route(GET, "/v1/audit", audit::list),
        route(GET, "/v1/audit/{id}", audit::show),
        route(GET, "/v1/audit/{id}/proof", audit::proof),
        route(GET, "/v1/checkpoint", audit::checkpoint),
        route(POST, "/v1/checkpoint/consistency", audit::consistency),
        route(GET, "/.well-known/jwks.json", status::jwks),
        route(GET, "/v1/receipts/signing-keys", status::signing_keys),
        route(GET, "/v1/version", status::version),
        route(GET, "/health", status::tappass_health),
        route(GET, "/healthz", status::alive),
        route(GET, "/readyz", status::ready),
        route(GET, "/metrics", status::metrics),
        route(GET, "/openapi.json", status::openapi),
    ];
    let in_crux_codes = |route: Route| Route {
        handler: route.handler.layer(map_response(crux::respell)),
        ..route
    };
    routes.extend(crux_routes().map(in_crux_codes));
    routes
}

fn crux_routes() -> impl Iterator<Item = Route> {
    [
        route(PUT, "/v1/facts", crux::put_fact),
        route(PUT, "/v1/facts/bulk", crux::put_facts),
        route(GET, "/v1/facts", crux::search_facts),
        route(GET, "/v1/facts/{id}", crux::fact),
        route(GET, "/v1/facts/entity/{*entity}", crux::facts),
        route(GET, "/v1/context", crux::context),
        route(POST, "/v1/context", crux::posted_context),
        route(POST, "/v1/mediation/receipts", crux::mint),
        route(GET, "/v1/observations/aggregate", crux::newest),
        route(GET, "/v1/sessions/{id}/observations", crux::oldest),
        route(POST, "/v1/sessions/{id}/observations", crux::observe),
        route(GET, "/v1/receipts/{id}", crux::receipt),
        route(GET, "/v1/receipts/{id}/verification", crux::verification),
    ]
    .into_iter()
}

fn route<T: 'static>(
    method: MethodFilter,
    path: &'static str,
    handler: impl Handler<T, State>,
) -> Route {
    Route {
        path,
        handler: on(method, handler),
        #[cfg(test)]
        method,
    }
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

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use engine::Engine;
    use home::Env;

    use super::*;
    use crate::Config;
    use crate::policy::Watcher;

    #[test]
    fn the_openapi_document_describes_every_route_and_no_other() {
        let home = tempfile::tempdir().unwrap();
        let engine = Engine::from_env(&Env::default().with("CRUX_JEV_HOME", home.path())).unwrap();
        let config = Config::default();
        let status = Watcher::start(&engine, &config).unwrap().current();
        let name = |method| {
            [(GET, "get"), (POST, "post"), (PUT, "put")]
                .into_iter()
                .find(|it| it.0 == method)
        };
        let served: BTreeSet<_> = routes(&State::new(engine, status, config.limits).unwrap())
            .iter()
            .map(|route| {
                format!(
                    "{} {}",
                    name(route.method).unwrap().1,
                    route.path.replace('*', "")
                )
            })
            .collect();

        let document = canon_hash::parse_strict(OPENAPI.as_bytes()).unwrap();
        let mut described = BTreeSet::new();
        for (path, methods) in document["paths"].as_object().unwrap() {
            let methods = methods.as_object().unwrap().keys();
            described.extend(methods.map(|method| format!("{method} {path}")));
        }
        assert_eq!(served, described);

        for reference in OPENAPI.split("\"#/").skip(1) {
            let path = reference.split('"').next().unwrap();
            let target = path.split('/').fold(&document, |value, name| &value[name]);
            assert!(!target.is_null(), "{path}");
        }
    }
}
