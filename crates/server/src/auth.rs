//! Who is calling. The token decides, and nothing in the request can say otherwise.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use axum::extract::FromRequestParts;
use axum::http::header;
use axum::http::request::Parts;
use canon_hash::Digest;
use engine::tokens::{Identity, Role, Scope};
use engine::{Error, Lease};

use crate::problem::{Problem, servers_own};
use crate::state::State;

/// The holder of the request's bearer token. A handler that takes one is authenticated.
pub(crate) struct Caller(pub(crate) Arc<Identity>);

/// The latest lookup of each token that has been good.
#[derive(Default)]
pub(crate) struct Lookups(Mutex<HashMap<Digest, Arc<tokio::sync::Mutex<Lookup>>>>);

type Lookup = Lease<Option<Arc<Identity>>>;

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
        identity.map(Self).ok_or_else(Problem::unauthenticated)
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
        let error = Error::invalid("operator_required", "only an operator may do this");
        Err(error
            .with_fix("use a token from `crux-jev token create --operator NAME`")
            .into())
    }
}

impl State {
    /// Whom `token` stands for. Requests share a lookup while its lease lasts, so a revocation holds
    /// from the next request on.
    pub(crate) async fn authenticate(&self, token: &str) -> Result<Option<Arc<Identity>>, Problem> {
        let arrived = Instant::now();
        let key = canon_hash::digest(token).map_err(Error::from)?;
        let known = self.lookups.lock().get(&key).cloned();
        let Some(known) = known else {
            let first = self.look_up(token).await?;
            let found = first.found().clone();
            if found.is_some() {
                self.lookups.lock().insert(key, Arc::new(first.into()));
            }
            return Ok(found);
        };
        let mut latest = known.lock().await;
        if !latest.covers(arrived) {
            *latest = self.look_up(token).await?;
        }
        if latest.found().is_none() {
            self.lookups.lock().remove(&key);
        }
        Ok(latest.found().clone())
    }

    async fn look_up(&self, token: &str) -> Result<Lookup, Problem> {
        let token = token.to_owned();
        let lookup = self.run(move |engine| {
            Lease::take(|| {
                Ok(engine
                    .authenticate(&token)
                    .map_err(servers_own)?
                    .map(Arc::new))
            })
        });
        lookup.await.map_err(Problem::for_strangers)
    }
}

impl Lookups {
    fn lock(&self) -> MutexGuard<'_, HashMap<Digest, Arc<tokio::sync::Mutex<Lookup>>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
