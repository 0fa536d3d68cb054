//! Request bodies, read whole within limits of size, total memory, time and the agent's quota.

use std::marker::PhantomData;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::{Bytes, HttpBody};
use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use axum::middleware::{self, Next};
use canon_hash::Value;
use diagnostic::Error;
use engine::tokens::{Identity, Role};
use http_body_util::BodyExt;
use serde::de::DeserializeOwned;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::problem::Problem;
use crate::state::State;

/// This much of a body is bounded by the number of connections alone, so that large uploads
/// cannot crowd out ordinary requests.
const FREE_BYTES: usize = 16 << 10;
const PAGE_BODY_BYTES: usize = 2 << 20;

/// A request's bytes, which should hold a `T`. They count against the total until they are dropped.
pub(crate) struct Body<T> {
    holds: PhantomData<fn() -> T>,
    bytes: Vec<u8>,
    share: Option<OwnedSemaphorePermit>,
}

/// Marks a [`Body`] as text rather than JSON.
pub(crate) enum PlainText {}

/// The memory that one group of routes may fill with bodies.
#[derive(Clone)]
pub(crate) struct Buffers {
    each: usize,
    total: Arc<Semaphore>,
    time: Duration,
}

impl<T: DeserializeOwned> Body<T> {
    /// The body as JSON, in which no key repeats. Call it on a worker: it may be large.
    pub(crate) fn json(&self) -> Result<Value, Error> {
        let json = self.bytes.strip_prefix("\u{feff}".as_bytes());
        Ok(canon_hash::parse_strict(json.unwrap_or(&self.bytes))?)
    }

    /// [`Body::json`], as a `T`.
    pub(crate) fn parse(&self) -> Result<T, Error> {
        Ok(canon_hash::from_value(self.json()?)?)
    }
}

impl<T> AsRef<[u8]> for Body<T> {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl<T> FromRequest<State> for Body<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &State) -> Result<Self, Problem> {
        let (head, body) = request.into_parts();
        let body: Self = state.buffers.read(body).await?;
        let caller = head.extensions.get::<Arc<Identity>>();
        if let Some(agent) = caller.filter(|caller| caller.role == Role::Agent) {
            (state.quota).charge(&agent.name, body.bytes.len(), Instant::now())?;
        }
        Ok(body)
    }
}

/// Bounds the bodies of routes that anyone can reach, apart from the API's own memory.
pub(crate) fn bounded(pages: Router, state: &State) -> Router {
    let buffers = Buffers::new(PAGE_BODY_BYTES, 4 * PAGE_BODY_BYTES, state.limits.body_time);
    pages.layer(middleware::from_fn(move |request: Request, next: Next| {
        let buffers = buffers.clone();
        async move {
            let (head, body) = request.into_parts();
            let body = Bytes::from_owner(buffers.read::<()>(body).await?);
            Ok::<_, Problem>(next.run(Request::from_parts(head, body.into())).await)
        }
    }))
}

impl Buffers {
    pub(crate) fn new(each: usize, total: usize, time: Duration) -> Self {
        let total = Arc::new(Semaphore::new(total));
        Self { each, total, time }
    }

    async fn read<T>(&self, source: axum::body::Body) -> Result<Body<T>, Problem> {
        let read = tokio::time::timeout(self.time, self.collect(source)).await;
        read.map_err(|_| {
            let detail = format!("the body took longer than {:?} to arrive", self.time);
            Problem::new(StatusCode::REQUEST_TIMEOUT, "body_too_slow", detail)
        })?
    }

    async fn collect<T>(&self, mut source: axum::body::Body) -> Result<Body<T>, Problem> {
        self.check_size(source.size_hint().lower().try_into().unwrap_or(usize::MAX))?;
        let mut body = Body {
            holds: PhantomData,
            bytes: Vec::new(),
            share: None,
        };
        while let Some(frame) = source.frame().await {
            let frame =
                frame.map_err(|_| Error::invalid("body_incomplete", "the body was cut short"))?;
            if let Some(data) = frame.data_ref() {
                self.make_room(&mut body, data.len())?;
                body.bytes.extend_from_slice(data);
            }
        }
        Ok(body)
    }

    /// Room is taken as bytes arrive, so that merely announcing a large body reserves nothing.
    fn make_room<T>(&self, body: &mut Body<T>, more: usize) -> Result<(), Problem> {
        let size = body.bytes.len() + more;
        self.check_size(size)?;
        if size > FREE_BYTES {
            let more = more.try_into().unwrap_or(u32::MAX);
            let share = Arc::clone(&self.total).try_acquire_many_owned(more);
            let share = share.map_err(|_| Problem::overloaded("large bodies"))?;
            match &mut body.share {
                Some(held) => held.merge(share),
                none => *none = Some(share),
            }
        }
        Ok(())
    }

    fn check_size(&self, size: usize) -> Result<(), Problem> {
        if size <= self.each {
            return Ok(());
        }
        let detail = format!("the body is larger than {} bytes", self.each);
        Err(Problem::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            "body_too_large",
            detail,
        ))
    }
}
