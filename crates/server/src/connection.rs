//! One client's socket, from its first byte to a close that does not lose the last reply.

use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;

use axum::Router;
use axum::http::{HeaderValue, Request, header};
use axum::response::IntoResponse;
use hyper::body::{Body, Incoming};
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio_io_timeout::TimeoutStream;

use crate::problem::Problem;
use crate::state::State;

const HEAD_BYTES: usize = 32 << 10;
const LINGER: Duration = Duration::from_secs(1);

pub(crate) async fn serve(mut stream: TcpStream, router: Router, state: &State) {
    stream.set_nodelay(true).ok();
    let admitted = state.connections.try_acquire().ok();
    exchange(&mut stream, admitted.is_some().then_some(router), state).await;
    drop(admitted);

    // Closing with bytes unread resets the connection, and the client may then never see the
    // refusal. To a client that fails open, a lost refusal is an allow.
    stream.shutdown().await.ok();
    let mut nowhere = tokio::io::sink();
    tokio::time::timeout(LINGER, tokio::io::copy(&mut stream, &mut nowhere))
        .await
        .ok();
}

/// Answers requests until the client is done, too slow, or the server stops. With no router, the
/// first request is refused.
async fn exchange(stream: &mut TcpStream, router: Option<Router>, state: &State) {
    let admitted = router.is_some();
    let routes = router.map(TowerToHyperService::new);
    let service = service_fn(|request: Request<Incoming>| {
        let has_body = !request.body().is_end_stream();
        let answer = routes.as_ref().map(|routes| routes.call(request));
        async move {
            let mut response = match answer {
                Some(answer) => answer.await?,
                None => Problem::overloaded("connections").into_response(),
            };
            // A failed request's body may lie unread, which ends the connection. A client that is
            // not told so would lose its next request on it.
            let failed = response.status().as_u16() >= 400
                || response.extensions().get::<Problem>().is_some();
            let headers = response.headers_mut();
            if has_body && failed {
                headers.insert(header::CONNECTION, HeaderValue::from_static("close"));
            }
            let no_store = HeaderValue::from_static("no-store");
            headers.entry(header::CACHE_CONTROL).or_insert(no_store);
            state.metrics.count_response(response.status());
            Ok::<_, Infallible>(response)
        }
    });

    let mut stream = TimeoutStream::new(stream);
    stream.set_write_timeout(Some(state.limits.idle));
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new())
        .header_read_timeout(if admitted { state.limits.idle } else { LINGER })
        .keep_alive(admitted)
        .max_buf_size(HEAD_BYTES);
    let mut connection = pin!(http.serve_connection(TokioIo::new(Box::pin(stream)), service));
    tokio::select! {
        biased;
        _ = connection.as_mut() => return,
        () = state.stopper.stopped() => connection.as_mut().graceful_shutdown(),
    }
    connection.await.ok();
}
