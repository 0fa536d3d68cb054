//! Evidence as files. An export is sent as it is made, so its size does not matter.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use audit::{Extent, Filter};
use axum::body::{Body, Bytes};
use axum::extract::{Path, Query, State};
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use diagnostic::Error;
use engine::Engine;
use hyper::body::Frame;
use tokio::sync::mpsc;

use super::Dashboard;
use super::filters::{ALL, Filters, field_value};
use super::session::Operator;
use crate::problem::Problem;

pub(super) const CSV: &str = "/downloads/records.csv";
pub(super) const BUNDLE: &str = "/downloads/bundle.jsonl";
/// An export that fails within its first chunk gets an error page. A later failure cuts the
/// connection, so that the browser keeps no part of a file as if it were whole.
const CHUNK_BYTES: usize = 1 << 20;

/// The links under a list.
pub(super) struct Offer {
    pub(super) csv: String,
    /// A bundle of the listed records alone, unless they are all of their period.
    pub(super) selection: Option<String>,
    /// A bundle of every record in the list's period.
    pub(super) period: String,
    pub(super) is_whole_log: bool,
}

impl Offer {
    pub(super) fn of(filters: &Filters, filter: &Filter) -> Self {
        // Times in place of `24h`, so that a link gives the period that the page shows.
        let [since, until] = [filter.since, filter.until].map(|it| it.map(field_value));
        let (since, until) = (since.unwrap_or_default(), until.unwrap_or_default());
        let times = [("since", &*since), ("until", &until), ("period", ALL)];
        let everything = Filters {
            kind: ALL.into(),
            ..Filters::default()
        };
        Self {
            csv: filters.link(CSV, &times),
            selection: (Extent::of(filter) == Extent::Selection)
                .then(|| filters.link(BUNDLE, &times)),
            period: everything.link(BUNDLE, &times),
            is_whole_log: filter.since.or(filter.until).is_none(),
        }
    }
}

pub(super) async fn proof(
    State(Dashboard { state, .. }): State<Dashboard>,
    _: Operator,
    Path(id): Path<String>,
) -> Result<Response, Problem> {
    let is_plain = |it: &char| it.is_ascii_alphanumeric() || "_-".contains(*it);
    let name: String = id.chars().filter(is_plain).take(64).collect();
    let proof = state.run(move |engine| audit::prove(engine, &id)).await?;
    Ok(file(&format!("{name}.tlog-proof"), "text/plain", proof))
}

pub(super) async fn csv(
    State(dashboard): State<Dashboard>,
    _: Operator,
    Query(filters): Query<Filters>,
) -> Result<Response, Problem> {
    let body = export(dashboard, filters, |engine, filter, out| {
        audit::export_csv(engine, filter, out, &|_, _| {}).map(drop)
    });
    Ok(file("crux-jev-records.csv", "text/csv", body.await?))
}

pub(super) async fn bundle(
    State(dashboard): State<Dashboard>,
    _: Operator,
    Query(filters): Query<Filters>,
) -> Result<Response, Problem> {
    let body = export(dashboard, filters, |engine, filter, out| {
        audit::export_bundle(engine, filter, out, &|_, _| {}).map(drop)
    });
    Ok(file(
        "crux-jev-bundle.jsonl",
        "application/jsonl",
        body.await?,
    ))
}

fn file(name: &str, media_type: &str, body: impl Into<Body>) -> Response {
    let headers = [
        (CONTENT_TYPE, format!("{media_type}; charset=utf-8")),
        (
            CONTENT_DISPOSITION,
            format!("attachment; filename=\"{name}\""),
        ),
    ];
    (headers, body.into()).into_response()
}

type Chunk = Result<Bytes, Problem>;

async fn export(
    Dashboard { state, .. }: Dashboard,
    filters: Filters,
    write: fn(&Engine, &Filter, &mut Pipe) -> Result<(), Error>,
) -> Result<Body, Problem> {
    let (sender, mut rest) = mpsc::channel(1);
    let mut pipe = Pipe {
        sender: sender.clone(),
        buffer: Vec::new(),
    };
    tokio::spawn(async move {
        let last = state.run_slow(move |engine| {
            write(engine, &filters.read(engine)?.1, &mut pipe)?;
            Ok(pipe.buffer.into())
        });
        sender.send(last.await).await.ok();
    });
    let first = Some(rest.recv().await.ok_or_else(Problem::internal)??);
    Ok(Body::new(Chunks { first, rest }))
}

/// The worker's end. It waits while the browser is behind, and fails once the browser has gone.
struct Pipe {
    sender: mpsc::Sender<Chunk>,
    buffer: Vec<u8>,
}

impl io::Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.buffer.len() >= CHUNK_BYTES {
            let chunk = std::mem::take(&mut self.buffer).into();
            let sent = self.sender.blocking_send(Ok(chunk));
            sent.map_err(|_| io::ErrorKind::BrokenPipe)?;
        }
        self.buffer.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The connection's end.
struct Chunks {
    first: Option<Bytes>,
    rest: mpsc::Receiver<Chunk>,
}

impl hyper::body::Body for Chunks {
    type Data = Bytes;
    type Error = String;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, String>>> {
        let next = match self.first.take() {
            Some(first) => Poll::Ready(Some(Ok(first))),
            None => self.rest.poll_recv(context),
        };
        next.map_ok(Frame::data).map_err(|problem| problem.detail)
    }
}
