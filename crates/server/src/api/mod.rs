//! The JSON routes.

mod decisions;

use axum::Router;
use axum::routing::post;

use crate::state::State;

pub(crate) fn router(state: &State) -> Router {
    Router::new()
        .route("/v1/decisions", post(decisions::create))
        .with_state(state.clone())
}
