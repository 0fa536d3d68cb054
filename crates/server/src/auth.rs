//! Who is calling. The token decides, and nothing in the request can say otherwise.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderMap, header};
use canon_hash::Digest;
use diagnostic::Error;
use engine::tokens::{Identity, Role, Scope};
use tokio::sync::Mutex;

use crate::problem::{Problem, servers_own};
use crate::state::State;

/// The holder of the request's bearer token. A handler that takes one is authenticated.
pub(crate) struct Caller(pub(crate) Arc<Identity>);

/// For each valid token, when its latest lookup began and what it found.
pub(crate) type Lookups = Mutex<HashMap<Digest, Arc<Mutex<Option<(Instant, Arc<Identity>)>>>>>;

impl FromRequestParts<State> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &State) -> Result<Self, Problem> {
        let token = parts
            .headers
            .get(header::AUTHORIZATION)
            .and_then(|value| value.to_str().ok()?.split_once(' '))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .ok_or_else(Problem::unauthenticated)?;
        let identity = state.authenticate(token.1.trim()).await?;
        // The body, which is read next, counts against this caller's quota.
        parts.extensions.insert(Arc::clone(&identity));
        Ok(Self(identity))
    }
}

impl State {
    /// Whom `token` stands for. Requests share a lookup only if it began after they arrived, so a
    /// revocation holds from the next request on.
    pub(crate) async fn authenticate(&self, token: &str) -> Result<Arc<Identity>, Problem> {
        let (arrived, key) = (
            Instant::now(),
            canon_hash::digest(token).map_err(Error::from)?,
        );
        let shared = self.lookups.lock().await.get(&key).cloned();
        let shared = shared.unwrap_or_default();
        let mut latest = shared.lock().await;
        if let Some((began, identity)) = &*latest
            && arrived < *began
        {
            return Ok(Arc::clone(identity));
        }
        let token = token.to_owned();
        let lookup = self.run(move |engine| {
            let began = Instant::now();
            let found = engine::tokens::authenticate(engine, &token).map_err(servers_own)?;
            Ok(found.map(|identity| (began, Arc::new(identity))))
        });
        *latest = lookup.await.map_err(Problem::for_strangers)?;
        let Some((_, identity)) = &*latest else {
            self.lookups.lock().await.remove(&key);
            return Err(Problem::unauthenticated());
        };
        self.lookups.lock().await.insert(key, Arc::clone(&shared));
        Ok(Arc::clone(identity))
    }
}

/// The session that the caller names in `X-Session-Id`, if any.
pub(crate) fn session_id(headers: &HeaderMap) -> Result<Option<String>, Error> {
    let Some(id) = headers.get("x-session-id").filter(|id| !id.is_empty()) else {
        return Ok(None);
    };
    let id = id.to_str().ok().filter(|id| id.len() <= 256);
    let cause = "X-Session-Id must be at most 256 ASCII characters";
    id.map(|id| Some(id.into()))
        .ok_or_else(|| Error::invalid("bad_session_id", cause))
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
