//! Who is calling. The token decides, and nothing in the request can say otherwise.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::header;
use axum::http::request::Parts;
use diagnostic::Error;
use engine::tokens::{Identity, Role, Scope};

use crate::problem::{Problem, servers_own};
use crate::state::State;

/// The holder of the request's bearer token. A handler that takes one is authenticated.
pub(crate) struct Caller(pub(crate) Arc<Identity>);

impl FromRequestParts<State> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &State) -> Result<Self, Problem> {
        let token = parts
            .headers
            .get(header::AUTHORIZATION)
            .and_then(|value| value.to_str().ok()?.split_once(' '))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .ok_or_else(Problem::unauthenticated)?;
        // Every request reads the ledger, so a revocation holds from the next request on.
        let token = token.1.trim().to_owned();
        let lookup = state
            .run(move |engine| engine::tokens::authenticate(engine, &token).map_err(servers_own));
        let identity = lookup.await.map_err(Problem::for_strangers)?;
        let identity = Arc::new(identity.ok_or_else(Problem::unauthenticated)?);
        // The body, which is read next, counts against this caller's quota.
        parts.extensions.insert(Arc::clone(&identity));
        Ok(Self(identity))
    }
}

impl Caller {
    pub(crate) fn require(&self, scope: Scope) -> Result<(), Problem> {
        let held = self.0.may(scope).then_some(());
        held.ok_or_else(|| Problem::missing_scope(scope))
    }

    pub(crate) fn require_operator(&self) -> Result<(), Problem> {
        if self.0.role == Role::Operator {
            return Ok(());
        }
        let error = Error::forbidden("operator_required", "only an operator may do this");
        Err(error
            .with_fix("use a token from `crux-jev token create --operator NAME`")
            .into())
    }
}
